//! The first half of `convert` and `retire`: the checked keys, their moves, and a draft of the code with `for_each`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::evaluate::Evaluation;
use super::{Request, committed, groups, moves, other_environments, test_files};
use crate::address::{Address, Key, ModulePath};
use crate::code::Symbol;
use crate::model::plan::Plan;
use crate::model::value::Value;
use crate::model::value::parse::Parser;
use crate::render::convert::Summary;
use crate::rewrite::convert::{Group, Moves, Refusal, rewrite};
use crate::rewrite::pools::{Draft, Pool, Root, with_keys_of};
use crate::system::git::Repository;
use crate::workflow::change_set::{Baseline, ChangeSet, OpenEnvironment, Question};
use crate::workflow::plan_diff::{contradicts, has_changes};
use crate::workflow::unselected;

pub struct Conversion<'e> {
    /// One for each environment.
    pub baselines: Vec<Baseline<'e>>,
    pub moves: Vec<Moves>,
    /// The `moved` blocks for the file of each root. `None` with `--no-moved`.
    moved_blocks: Option<BTreeMap<PathBuf, Moves>>,
    /// The code as it is on disk.
    pub original: Draft,
    /// The code with `for_each`. It still goes by position wherever the old code did.
    pub draft: Draft,
    /// One for each converted group, and one for each named block that had `for_each` already.
    pub pools: Vec<Pool>,
    pub instances: Vec<PoolInstance>,
    /// The blocks with the same count that the keys do not fit.
    pub left_out: BTreeSet<Symbol>,
    /// The blocks whose code is to stay by position.
    pub unfreed: Vec<(PathBuf, String)>,
    /// `None` if the user has said that there are no other environments.
    roots: Option<Vec<unselected::Root<'e>>>,
}

/// A pool in one instance of its module, in one environment.
pub struct PoolInstance {
    /// The indexes of the pool and of the environment.
    pub pool: usize,
    pub environment: usize,
    /// The path after the moves.
    pub module: ModulePath,
    /// The keys in the order of the list.
    pub keys: Vec<String>,
}

impl<'e> Conversion<'e> {
    pub fn of(environments: &'e [OpenEnvironment], request: &Request) -> Result<Self> {
        let mut original = read_draft(environments, request.keeps_inputs);
        let (as_counted, mut keyed) = groups::named_in(request, environments)?;
        let mut walked = BTreeSet::new();
        keyed.retain(|pool| walked.insert((pool.folder.clone(), pool.blocks(&original))));
        let questions = keyed.iter().enumerate().map(|(number, pool)| Question {
            folder: &pool.folder,
            number,
            expression: pool.keys_expression(&original).unwrap_or_else(|| "[]".into()),
        });
        let questions: Vec<_> = questions.collect();
        let as_read;
        let (mut groups, mut evaluations) = (&as_counted, Evaluation::of_each(environments, &as_counted, &questions)?);
        if let Some(reordered) = groups::in_order_of_reading(groups, &evaluations)? {
            as_read = reordered;
            (groups, evaluations) = (&as_read, Evaluation::of_each(environments, &as_read, &questions)?);
        }
        groups.iter().try_for_each(Group::check_has_all_named_blocks)?;
        evaluations.iter().try_for_each(Evaluation::check_keys)?;

        for (root, evaluation) in original.roots.iter_mut().zip(&evaluations) {
            if evaluation.environment().workspace.hosted_name().is_some() {
                root.given.extend(set_by_service(root, evaluation.plan()));
            }
        }
        let moves: Vec<Moves> = evaluations.iter().map(moves::needed).collect();
        let instances = instances(&evaluations, &moves, &questions);
        let converted = groups.iter().map(|group| Pool {
            folder: group.folder.into(),
            block: group.named().name.clone(),
            keys: Vec::new(),
        });
        let left_out = evaluations
            .iter()
            .flat_map(Evaluation::modules)
            .flat_map(|(module, group)| group.left_out.iter().map(|name| Symbol::new(module, name)));
        let mut conversion = Self {
            draft: with_for_each(&original, groups, &evaluations, &moves)?,
            pools: converted.chain(keyed.iter().cloned()).collect(),
            left_out: left_out.collect(),
            unfreed: environments
                .iter()
                .cartesian_product(&request.keeping_positions)
                .filter_map(|(environment, block)| {
                    Some((environment.folders.get(&block.module)?.clone(), block.name.clone()))
                })
                .collect(),
            roots: request
                .seeks_other_environments
                .then(|| other_environments::roots(environments, &evaluations, request.adds_moved)),
            baselines: evaluations
                .into_iter()
                .zip(environments)
                .map(|(evaluation, environment)| Baseline { environment, plan: evaluation.baseline.plan })
                .collect(),
            moved_blocks: None,
            moves,
            original,
            instances,
        };
        conversion.pass_keys_to(&request.followers);
        for instance in &conversion.instances {
            let pool = &mut conversion.pools[instance.pool];
            if instance.keys.len() > pool.keys.len() {
                pool.keys.clone_from(&instance.keys);
            }
        }
        conversion.moved_blocks =
            request.adds_moved.then(|| moves::by_root(environments, &conversion.moves)).transpose()?;
        Ok(conversion)
    }

    /// Gives each follower that has only its indexes as keys the keys of the pool that it follows.
    fn pass_keys_to(&mut self, followers: &[Symbol]) {
        for (at, follower) in
            self.pools.iter().enumerate().filter(|(_, pool)| followers.iter().any(|block| block.name == pool.block))
        {
            let mut leaders = self.pools.iter().enumerate();
            let Some((leader, draft)) =
                leaders.find_map(|(at, leader)| Some((at, with_keys_of(&self.draft, follower, leader)?)))
            else {
                continue;
            };
            let keys_for = |instance: &PoolInstance| {
                let is_caller = |other: &&PoolInstance| {
                    (other.pool, other.environment) == (leader, instance.environment)
                        && instance.module.starts_with(&other.module)
                };
                let keys = &self.instances.iter().find(is_caller)?.keys;
                (keys.len() == instance.keys.len()).then(|| keys.clone())
            };
            let rekeyed = self.instances.iter().enumerate().filter(|(_, instance)| instance.pool == at);
            let Some(rekeyed) =
                rekeyed.map(|(at, instance)| Some((at, keys_for(instance)?))).collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let blocks = follower.blocks(&self.draft);
            for (at, keys) in rekeyed {
                let instance = &mut self.instances[at];
                for (from, to) in &mut self.moves[instance.environment].steps {
                    let key = from.key().index().and_then(|index| keys.get(index as usize));
                    if let Some(key) =
                        key.filter(|_| *from.parent() == *instance.module && blocks.contains(&Symbol::of(from).name))
                    {
                        *to = to.with_key(Key::Name(key.as_str().into()));
                    }
                }
                instance.keys = keys;
            }
            self.draft = draft;
        }
    }

    /// Whether any block had a `count`.
    pub fn has_groups(&self) -> bool {
        self.moves.iter().any(|moves| !moves.blocks.is_empty())
    }

    /// The files of a draft as they would be written, and the `moved` blocks.
    pub fn change_set(&self, draft: &Draft) -> Result<ChangeSet<'_>> {
        let formatter = &self.baselines[0].environment.workspace;
        ChangeSet::new(&draft.changes(), &self.moves, self.moved_blocks.as_ref(), Some(formatter))
    }

    /// The same for a draft that is only planned.
    pub fn unformatted(&self, draft: &Draft) -> Result<ChangeSet<'_>> {
        ChangeSet::new(&draft.changes(), &self.moves, self.moved_blocks.as_ref(), None)
    }

    /// Refuses files that would not be committed together, or that an unselected environment reads.
    /// `changes_members` says that they change a variable or remove a member.
    pub fn check_reach(&self, paths: &BTreeSet<PathBuf>, changes_members: bool) -> Result<()> {
        committed::check_not_ignored(self.baselines[0].environment, paths)?;
        self.roots.iter().try_for_each(|roots| other_environments::check(roots, paths, changes_members))
    }

    /// What a draft does, but for the drop test.
    pub fn summary(&self, draft: &Draft) -> Summary {
        let new_lists = self.pools.iter().filter(|pool| pool.retired_list(&self.original).is_none());
        let (applied, fresh): (Vec<_>, Vec<_>) =
            self.baselines.iter().partition(|baseline| baseline.environment.is_applied());
        let is_published =
            |pool: &&Pool| self.original.is_published(&pool.folder) && pool.blocks(&self.original).is_empty();
        Summary {
            without_state: fresh.iter().map(|baseline| baseline.environment.options.name().into()).collect(),
            published: self.pools.iter().filter(is_published).flat_map(|pool| pool.blocks(&self.draft)).collect(),
            blocks: self.moves.iter().flat_map(|moves| &moves.blocks).map(Symbol::to_string).collect(),
            left_out: self.left_out.iter().map(Symbol::to_string).collect(),
            moves: applied.iter().map(|baseline| self.moves[baseline.environment.index].steps.len()).sum(),
            has_pending_changes: applied.iter().any(|baseline| has_changes(&baseline.plan)),
            environments: self.baselines.iter().filter_map(|baseline| baseline.environment.name.clone()).collect(),
            changed_variables: draft.changed_variables(&self.original),
            retired_lists: new_lists.filter_map(|pool| pool.retired_list(draft)).collect(),
            edits_tests: draft.changes().iter().any(|file| file.name.ends_with("test.hcl")),
            not_converted: Vec::new(),
            removal: None,
        }
    }
}

pub fn read_draft(environments: &[OpenEnvironment], keeps_inputs: bool) -> Draft {
    let root = |environment: &OpenEnvironment| {
        let (workspace, variable_files) = (&environment.workspace, environment.variable_files.clone());
        let given = environment
            .code()
            .module(&[])
            .into_iter()
            .flat_map(|root| root.names_after("var."))
            .filter(|name| environment.is_given(name))
            .map(Into::into)
            .collect();
        let variable_files = variable_files.unwrap_or_default();
        let repository = (!variable_files.is_empty())
            .then(|| Repository::around(&environment.root, &workspace.program).ok())
            .flatten();
        let is_private = |name: &String| {
            Path::new(name).canonicalize().ok().zip(repository.as_ref()).is_some_and(|(path, git)| git.ignores(&path))
        };
        Root {
            code: environment.code().clone(),
            folders: environment.folders.clone(),
            published: environment
                .folders
                .values()
                .filter(|folder| environment.is_published(folder))
                .cloned()
                .collect(),
            private_files: variable_files.iter().map(|file| file.name.clone()).filter(is_private).collect(),
            variable_files,
            given,
            is_unit: environment.is_unit(),
            is_test: false,
            workspace: workspace.name.clone(),
        }
    };
    let tests = environments.iter().flat_map(|environment| &environment.tests.roots);
    let parts = |run: &&Root| {
        let files = run.variable_files.iter().map(|file| (file.name.clone(), file.kind.part));
        (run.folders.clone(), Vec::from_iter(files))
    };
    let roots = environments.iter().map(root).chain(tests.unique_by(parts).cloned());
    Draft::new(roots.collect(), &environments.iter().map(test_files::unplanned_text).collect::<String>(), keeps_inputs)
}

/// The variables that have another value in the plan than in the files. HCP Terraform keeps those.
///
/// One that it keeps with the same value is not found here. A change of it then fails its proof, which is a real run.
fn set_by_service(root: &Root, plan: &Plan) -> Vec<String> {
    let is_as_written = |name: &str, planned: &Value| {
        let written = root.value_of(&[], &format!("var.{name}"))?.written.node.constant()?;
        Some(!contradicts(&Parser::default().parse(&written.to_string()).ok()?, planned))
    };
    let others = plan.variables.iter().filter(|(name, planned)| is_as_written(name, planned) != Some(true));
    others.map(|(name, _)| name.clone()).collect()
}

/// The instances of the converted groups, and those of the pools whose keys `questions` ask for.
fn instances(evaluations: &[Evaluation<'_>], moves: &[Moves], questions: &[Question<'_>]) -> Vec<PoolInstance> {
    let mut instances = Vec::new();
    for (environment, (evaluation, moves)) in evaluations.iter().zip(moves).enumerate() {
        let positions: BTreeMap<_, _> = evaluation.groups.iter().map(|group| group.number).zip(0..).collect();
        let counted =
            evaluation.pools().map(|pool| (positions[&pool.group.number], pool.module.clone(), pool.keys().to_vec()));
        let keyed = questions.iter().flat_map(|question| {
            question.answers(evaluation.plan()).into_iter().map(|(module, keys)| {
                let keys = if let Value::List(keys) = &keys { &keys[..] } else { &[] };
                let keys = keys.iter().filter_map(|key| Some(key.scalar()?.strip_prefix('=')?.to_owned()));
                (evaluation.groups.len() + question.number, module, keys.collect())
            })
        });
        instances.extend(counted.chain(keyed).map(|(pool, module, keys)| {
            let module = moves.carry(&Address::of_block(module, "".into(), "".into())).module;
            PoolInstance { pool, environment, module, keys }
        }));
    }
    instances
}

/// Rewrites each module that has a group. Each root module is gone through too, since it may import a converted block.
fn with_for_each(
    draft: &Draft,
    groups: &[Group<'_>],
    evaluations: &[Evaluation<'_>],
    moves: &[Moves],
) -> Result<Draft> {
    let mut modules: BTreeMap<_, _> =
        groups.iter().map(|group| (group.folder, (group.module, BTreeSet::new()))).collect();
    for (environment, moves) in evaluations.iter().map(Evaluation::environment).zip(moves) {
        let Some((root, folder)) = environment.code().module(&[]).zip(environment.folders.get(&[][..])) else {
            continue;
        };
        modules.entry(folder).or_insert((root, BTreeSet::new())).1.extend(moves.blocks.iter().cloned());
    }
    let mut texts = BTreeMap::new();
    for (folder, (module, importable)) in modules {
        let facts_of = |group| evaluations.iter().flat_map(|evaluation| evaluation.facts_of(group)).collect();
        let here: Vec<_> =
            groups.iter().filter(|group| group.folder == folder).map(|group| (group, facts_of(group))).collect();
        // The draft may know a file by the path of another call.
        let same = |name: &str| {
            let files = draft.module(folder).into_iter().flat_map(|module| &module.files);
            let namesakes = files.filter(|file| Path::new(&file.name).file_name() == Path::new(name).file_name());
            namesakes.min_by_key(|file| file.name != name)
        };
        let rewritten = rewrite(module, &here, &importable, test_files::local_names_in(folder))?;
        for (name, text) in rewritten.into_iter().filter_map(|(name, text)| Some((&same(&name)?.name, text))) {
            if texts.insert(name.clone(), text).is_some() {
                let problem = format!("{name} tests several modules that would be converted");
                bail!(Refusal::new(problem, "Convert them one after the other."));
            }
        }
    }
    let files = draft.modules().flat_map(|(_, module)| &module.files);
    if let Some(file) = files.filter(|file| file.kind.is_downloaded).find(|file| texts.contains_key(&file.name)) {
        bail!(Refusal::new(
            format!("{} would have to change, but it is generated or downloaded", file.name),
            "Move what it says about the block into the module's own code, and convert again."
        ));
    }
    draft.with_texts(&texts).context("the new code does not parse")
}
