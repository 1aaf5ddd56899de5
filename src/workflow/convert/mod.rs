//! `tfrekey convert`: finds the key of each instance, checks those keys, and has the code rewritten with `for_each`.
//!
//! The blocks that count the same list are a [`Group`], and get the same keys. Each file below answers one question
//! about those keys, and refuses the conversion if the answer is bad:
//!
//! | File | Question |
//! | --- | --- |
//! | `evaluate` | Which key does each index stand for? |
//! | `applied`, `ignored`, `committed` | Is the list still the one that was applied? |
//! | `owners` | Does the state say that an object belongs to another key? |
//! | `secret_keys` | Would a key show a secret? |
//! | `other_inputs`, `test_files` | Do the keys work with other inputs than today's? |
//! | `other_environments` | Does the change reach an environment that is not selected? |

mod applied;
mod committed;
mod evaluate;
mod groups;
mod ignored;
mod moves;
mod other_environments;
mod other_inputs;
mod owners;
mod pool;
mod secret_keys;
pub mod survey;
mod test_files;
mod users;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;

use super::Ui;
use super::change_set::{ChangeSet, OpenEnvironment, ProvedChanges};
use super::options::Options;
use super::plan_diff::has_changes;
use crate::address::Target;
use crate::code::Symbol;
use crate::render::convert::Summary;
use crate::rewrite::convert::{Group, Moves, Rewritten, rewrite};
use evaluate::Evaluation;

pub struct Request {
    pub addresses: Vec<Target>,
    /// The expression from `--key`, written as the old block would write it.
    pub key: Option<String>,
    pub adds_moved: bool,
    /// This is false if the user has said that there are no other environments.
    pub seeks_other_environments: bool,
}

/// Works out the conversion and proves it. An error that is a `Refusal` needs a person.
pub fn prove(selected: &[Options], request: &Request, ui: &Arc<dyn Ui>) -> Result<(ProvedChanges, Summary)> {
    let environments = OpenEnvironment::open_all(selected, ui)?;
    let (as_counted, as_read);
    as_counted = groups::named_in(request, &environments)?;
    let (mut groups, mut evaluations) = (&as_counted, Evaluation::of_each(&environments, &as_counted)?);
    if let Some(reordered) = groups::in_order_of_reading(groups, &evaluations)? {
        as_read = reordered;
        (groups, evaluations) = (&as_read, Evaluation::of_each(&environments, &as_read)?);
    }
    groups.iter().try_for_each(Group::check_has_all_named_blocks)?;
    evaluations.iter().try_for_each(Evaluation::check_keys)?;

    let moves: Vec<Moves> = evaluations.iter().map(moves::needed).collect();
    let moved_blocks = request.adds_moved.then(|| moves::by_root(&environments, &moves)).transpose()?;
    let rewritten = rewrite_modules(groups, &evaluations, &moves)?;
    let summary = summary(&evaluations, &moves, &rewritten);
    let change_set = ChangeSet::new(&rewritten.files, moves, moved_blocks, &environments[0].workspace)?;
    committed::check_not_ignored(&environments[0], &change_set.paths())?;
    if request.seeks_other_environments {
        other_environments::check(selected, &evaluations, &change_set.paths(), request.adds_moved)?;
    }
    let baselines = evaluations.into_iter().map(|evaluation| evaluation.baseline).collect();
    Ok((change_set.prove(baselines)?, summary))
}

/// Rewrites each module that has a group. Each root module is gone through too, since it may import a converted block.
fn rewrite_modules(groups: &[Group<'_>], evaluations: &[Evaluation<'_>], moves: &[Moves]) -> Result<Rewritten> {
    let mut modules: BTreeMap<_, _> =
        groups.iter().map(|group| (group.folder, (group.module, BTreeSet::new()))).collect();
    for (environment, moves) in evaluations.iter().map(Evaluation::environment).zip(moves) {
        let Some(root) = environment.code().module(&[]) else { continue };
        modules.entry(&environment.root).or_insert((root, BTreeSet::new())).1.extend(moves.blocks.iter().cloned());
    }
    let mut all = Rewritten::default();
    for (folder, (module, importable)) in modules {
        let facts_of = |group| evaluations.iter().flat_map(|evaluation| evaluation.facts_of(group)).collect();
        let here: Vec<_> =
            groups.iter().filter(|group| group.folder == folder).map(|group| (group, facts_of(group))).collect();
        let rewritten = rewrite(module, &here, &importable, test_files::local_names_in(folder))?;
        all.files.extend(rewritten.files);
        all.positional.extend(rewritten.positional);
    }
    Ok(all)
}

fn summary(evaluations: &[Evaluation<'_>], moves: &[Moves], rewritten: &Rewritten) -> Summary {
    let modules = evaluations.iter().flat_map(Evaluation::modules);
    let left_out = modules.flat_map(|(module, group)| group.left_out.iter().map(|name| Symbol::new(module, name)));
    Summary {
        blocks: moves.iter().flat_map(|moves| &moves.blocks).map(Symbol::to_string).collect(),
        left_out: left_out.map(|block| block.to_string()).collect(),
        moves: moves.iter().map(|moves| moves.steps.len()).sum(),
        has_pending_changes: evaluations.iter().any(|evaluation| has_changes(evaluation.plan())),
        environments: evaluations.iter().filter_map(|evaluation| evaluation.environment().name.clone()).collect(),
        positional: rewritten.positional.clone(),
    }
}
