//! Frees a conversion's draft from positions, and has Terraform show what the removal of members from it would do.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::conversion::Conversion;
use super::effects;
use crate::model::plan::Plan;
use crate::render::removal::Removal;
use crate::rewrite::convert::Refusal;
use crate::rewrite::pools::{self, Answer, Draft, Member, Pool};
use crate::system::terraform::sandbox::Files;
use crate::workflow::change_set::Question;
use crate::workflow::each::a_few_at_a_time;

/// An expression, with the real folder of its module.
type Asked = (PathBuf, String);

/// How Terraform and OpenTofu head the error of a failed `validation`, `precondition` or `postcondition`.
const FAILED_CONDITIONS: [&str; 3] = ["Invalid value for variable", "precondition failed", "postcondition failed"];

/// Separates a refusal, after which another draft is worth a try, from an error, which ends the run.
pub fn unless_refused<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if !error.is::<Refusal>() => Err(error),
        result => Ok(result),
    }
}

impl Conversion<'_> {
    /// The draft without positions. The pools in `with_lists` get a retired list, and the others the best that they can.
    pub fn freed(&self, with_lists: &[&Pool]) -> Result<Draft> {
        let is_to_free = |pool: &&Pool| !self.unfreed.contains(&(pool.folder.clone(), pool.block.clone()));
        let (failure, batch) = (RefCell::new(None), OnceCell::new());
        let ask = |draft: &Draft, folder: &Path, expression: &str| {
            let question = (folder.to_owned(), expression.to_owned());
            let answers = || match batch.get_or_init(|| self.ask_for_every_pool()).get(&question) {
                Some(answers) => Ok(answers.clone()),
                None => self.ask(draft, &[question.clone()].into()).map(|answers| answers.into_values().concat()),
            };
            unless_refused(answers()).map(Result::unwrap_or_default).unwrap_or_else(|error| {
                failure.replace(Some(error));
                Vec::new()
            })
        };
        let free = |draft: Draft, pool: &Pool| match with_lists.iter().any(|listed| std::ptr::eq(*listed, pool)) {
            true => pools::with_retired_list(&draft, pool).unwrap_or(draft),
            false => pools::free(&draft, pool, &ask),
        };
        let draft = pools::without_needless_locals(
            &self.original,
            self.pools.iter().filter(is_to_free).fold(self.draft.clone(), free),
        );
        let is_edited = !draft.changes().is_empty();
        let draft = self.pools.iter().filter(|_| is_edited).fold(draft, pools::without_repeats);
        failure.into_inner().map_or(Ok(draft), Err)
    }

    /// Answers in one plan what each pool would ask if it were the only one. It answers nothing if that plan fails.
    fn ask_for_every_pool(&self) -> BTreeMap<Asked, Vec<Answer>> {
        let asked = RefCell::new(BTreeSet::new());
        let note = |_: &Draft, folder: &Path, expression: &str| {
            asked.borrow_mut().insert((folder.to_owned(), expression.to_owned()));
            Vec::new()
        };
        self.pools.iter().for_each(|pool| drop(pools::free(&self.draft, pool, &note)));
        let asked = Some(asked.into_inner()).filter(|asked| asked.len() > 1);
        asked.and_then(|asked| self.ask(&self.draft, &asked).ok()).unwrap_or_default()
    }

    fn ask(&self, draft: &Draft, asked: &BTreeSet<Asked>) -> Result<BTreeMap<Asked, Vec<Answer>>> {
        let change_set = self.unformatted(draft)?;
        let questions = asked.iter().enumerate();
        let questions: Vec<_> = questions
            .map(|(number, (folder, expression))| Question { folder, number, expression: expression.clone() })
            .collect();
        let plans = a_few_at_a_time(self.baselines.iter().collect(), |baseline| {
            let files = questions.iter().flat_map(|question| question.files(baseline.environment));
            change_set.plan(baseline, files.collect(), "Working out each member's values")
        });
        let plans = plans.into_iter().collect::<Result<Vec<_>>>()?;
        let answers = |question: &Question<'_>| {
            let answers = plans.iter().enumerate().flat_map(|(environment, plan)| {
                question.answers(plan).into_iter().map(move |(module, value)| Answer { environment, module, value })
            });
            answers.collect()
        };
        Ok(asked.iter().cloned().zip(questions.iter().map(answers)).collect())
    }

    /// The first member of each pool, which is the one whose removal shifts the most. All are in one environment.
    pub fn first_members(&self) -> Vec<Member<'_>> {
        // The only member of a pool shifts nothing, and the members of other pools may need it.
        let fewest = self.instances.iter().map(|instance| instance.keys.len().min(2)).max().unwrap_or(0);
        let largest_first =
            self.instances.iter().filter(|instance| instance.keys.len() >= fewest).sorted_by_key(|instance| {
                let is_applied = self.baselines[instance.environment].environment.is_applied();
                (!is_applied, instance.pool, Reverse(instance.keys.len()))
            });
        let members = largest_first.filter_map(|instance| {
            let (pool, baseline) = (&self.pools[instance.pool], &self.baselines[instance.environment]);
            let objects = effects::objects_by_key(
                &baseline.plan,
                &self.moves[instance.environment],
                &self.draft,
                pool,
                &instance.module,
            );
            let key = instance.keys.iter().find(|key| objects.contains_key(*key))?.clone();
            Some(Member { pool, environment: instance.environment, module: instance.module.clone(), key })
        });
        let mut first = None;
        members
            .filter(|member| *first.get_or_insert(member.environment) == member.environment)
            .dedup_by(|a, b| std::ptr::eq(a.pool, b.pool))
            .collect()
    }

    /// What it would do to take these members out of a draft by hand. `None` if there are none, or no way to.
    pub fn drop_test(&self, draft: &Draft, members: &[Member<'_>]) -> Result<Option<Removal>> {
        // A person may edit an input, even where tfrekey has been told not to.
        let mut draft = draft.clone();
        draft.keeps_inputs = false;
        let removed = pools::remove(&draft, members).filter(|_| !members.is_empty());
        removed.map(|removed| self.removal(&removed, members)).transpose()
    }

    /// Plans a draft that lacks these members, and says what that changes. They are all in one environment.
    pub fn removal(&self, removed: &Draft, members: &[Member<'_>]) -> Result<Removal> {
        let baseline = &self.baselines[members[0].environment];
        let change_set = self.unformatted(&removed.without_prevent_destroy())?;
        let plan: Result<Plan> = unless_refused(change_set.plan(baseline, Files::new(), "Planning the removal"))?;
        let failure = |problem: &str| Removal {
            members: effects::names_of(members),
            failure: Some(problem.into()),
            is_forbidden: FAILED_CONDITIONS.iter().any(|summary| problem.contains(summary)),
            ..Removal::default()
        };
        Ok(match plan {
            Ok(plan) if plan.errored || plan.is_partial => failure("the plan is incomplete"),
            Ok(plan) => effects::of(baseline, &self.moves[members[0].environment], removed, members, &plan),
            Err(error) => failure(error.downcast_ref::<Refusal>().map_or("", |refusal| refusal.problem.trim_end())),
        })
    }
}
