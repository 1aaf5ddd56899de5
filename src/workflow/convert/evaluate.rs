//! Has Terraform say, in the old code, which key each index stands for.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::pool::Pool;
use super::users::ListUsers;
use super::{applied, committed, ignored, other_inputs, owners, secret_keys, test_files};
use crate::address::ModulePath;
use crate::model::plan::Plan;
use crate::rewrite::convert::{Facts, Group, Orders, Refusal};
use crate::rewrite::probe::{self, Probe};
use crate::system::terraform::sandbox::{Files, Sandbox};
use crate::workflow::change_set::{Baseline, OpenEnvironment, Question, refusal_if_plan_failed};
use crate::workflow::each::a_few_at_a_time;

/// What the plan of the old code says about the groups in one environment.
pub struct Evaluation<'e> {
    pub baseline: Baseline<'e>,
    pub groups: &'e [Group<'e>],
    /// The members of each group in each instance of its module, by that instance and the group's number.
    pools: BTreeMap<(ModulePath, usize), Pool<'e>>,
    pub users: ListUsers<'e>,
}

impl<'e> Evaluation<'e> {
    /// The plans answer `questions` too.
    pub fn of_each(
        environments: &'e [OpenEnvironment],
        groups: &'e [Group<'e>],
        questions: &[Question<'_>],
    ) -> Result<Vec<Self>> {
        environments.iter().try_for_each(|environment| secret_keys::check_code(environment, groups))?;
        let evaluate =
            |environment: &'e OpenEnvironment| environment.name_in_error(Self::of(environment, groups, questions));
        a_few_at_a_time(environments.iter().collect(), evaluate).into_iter().collect()
    }

    fn of(environment: &'e OpenEnvironment, groups: &'e [Group<'e>], questions: &[Question<'_>]) -> Result<Self> {
        let users = ListUsers::of(environment, groups);
        users.check_code_is_readable()?;
        let plan = plan_with_probes(environment, groups, questions)?;
        let users = users.with_objects_of(&plan);
        if environment.is_applied() {
            applied::check(environment, &plan, &users)?;
        }
        let mut pools = BTreeMap::new();
        let by_number: BTreeMap<_, _> = groups.iter().map(|group| (group.number, group)).collect();
        for (number, address, answer) in probe::results(&plan) {
            let (Some(&group), module) = (by_number.get(&number), address.module.clone()) else { continue };
            let facts = group.facts(address, answer, &plan.secrets)?;
            pools.insert((module.clone(), number), Pool::new(module, group, facts, &plan));
        }
        Ok(Self { baseline: Baseline { environment, plan }, groups, pools, users })
    }

    /// Refuses keys that are secret, that would name another member's object, or that work only with today's inputs.
    pub fn check_keys(&self) -> Result<()> {
        let check = || {
            // Later refusals show keys, so this one comes first.
            self.pools().try_for_each(|pool| secret_keys::check_values(self, pool))?;
            if self.environment().is_applied() {
                self.check_list_is_the_applied_one()?;
            }
            test_files::check(self)?;
            other_inputs::check(self)
        };
        self.environment().name_in_error(check())
    }

    fn check_list_is_the_applied_one(&self) -> Result<()> {
        ignored::check(self)?;
        let mut unconfirmed = Vec::new();
        for pool in self.pools().filter(|pool| !pool.keys().is_empty()) {
            let is_confirmed = owners::check(self, pool)?;
            unconfirmed.extend((!is_confirmed).then_some(pool));
        }
        committed::check(self, &unconfirmed)
    }

    pub fn environment(&self) -> &'e OpenEnvironment {
        self.baseline.environment
    }

    pub fn plan(&self) -> &Plan {
        &self.baseline.plan
    }

    /// The pools of an outer module come before those of the modules inside it.
    pub fn pools(&self) -> impl Iterator<Item = &Pool<'e>> {
        self.pools.values()
    }

    pub fn pool(&self, group: &Group<'_>, module: &ModulePath) -> Option<&Pool<'e>> {
        self.pools.get(&(module.clone(), group.number))
    }

    /// The facts about a group in every instance of its module.
    pub fn facts_of(&self, group: &Group<'_>) -> Vec<Facts> {
        self.pools().filter(|pool| pool.group.number == group.number).map(|pool| pool.facts.clone()).collect()
    }

    /// Each group, with each module path that leads to its folder in this environment.
    pub fn modules(&self) -> impl Iterator<Item = (&'e ModulePath, &'e Group<'e>)> {
        modules_of(self.environment(), self.groups)
    }
}

/// Each group, with each module path that leads to its folder. Two calls with the same source give two paths.
pub fn modules_of<'e>(
    environment: &'e OpenEnvironment,
    groups: &'e [Group<'e>],
) -> impl Iterator<Item = (&'e ModulePath, &'e Group<'e>)> {
    groups.iter().flat_map(|group| environment.modules_in(group.folder).map(move |module| (module, group)))
}

fn plan_with_probes(
    environment: &OpenEnvironment,
    groups: &[Group<'_>],
    questions: &[Question<'_>],
) -> Result<Arc<Plan>> {
    let mut files = probe_files(environment, &environment.sandbox(), groups, |group| {
        let order = Orders::of(group).probe().map(|probe| (order_probe(group), probe));
        let referrers = group.referrers_probe().map(|probe| (referrers_probe(group), probe));
        [keys_probe(group), Vec::from_iter(order), Vec::from_iter(referrers)].into_iter().flatten().collect()
    });
    files.extend(questions.iter().flat_map(|question| question.files(environment)));
    environment.plan_old_code(files).map_err(|error| match format!("{error:#}") {
        _ if error.is::<Refusal>() => error,
        text if text.contains(probe::PREFIX) => refusal_if_plan_failed(
            error,
            Refusal::new("the keys cannot be evaluated", "Check that --key is an expression that the block could use."),
        ),
        _ => error,
    })
}

/// The files that add probes to the module of each group. `probes` gives those of one group, each with its name.
pub fn probe_files(
    environment: &OpenEnvironment,
    sandbox: &Sandbox<'_>,
    groups: &[Group<'_>],
    probes: impl Fn(&Group<'_>) -> Vec<(String, Probe)>,
) -> Files {
    let mut files = Files::new();
    for group in groups {
        for (name, probe) in probes(group) {
            files.extend(
                environment.modules_in(group.folder).filter_map(|module| sandbox.probe_file(module, &name, &probe)),
            );
        }
    }
    files
}

/// The probe that asks for a group's keys. It is named by the group's number.
pub fn keys_probe(group: &Group<'_>) -> Vec<(String, Probe)> {
    vec![(group.number.to_string(), group.probe())]
}

/// The name of the probe that asks in which order a group reads its list.
pub fn order_probe(group: &Group<'_>) -> String {
    format!("group_{}_order", group.number)
}

/// The name of the probe that asks which instances of a group other blocks take.
pub fn referrers_probe(group: &Group<'_>) -> String {
    format!("group_{}_referrers", group.number)
}
