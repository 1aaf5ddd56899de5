//! `tfrekey tidy`: removes the `moved` blocks that no selected environment needs any more, and on request the backups.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::across::unfinished;
use super::change_set::{Baseline, ChangeSet, OpenEnvironment, ProvedChanges};
use super::each::a_few_at_a_time;
use super::unselected::keys::KeyInputs;
use super::unselected::{self, Root};
use crate::address::Target;
use crate::code::moved::MovedBlock;
use crate::code::{Block, File, Symbol};
use crate::model::change::Action;
use crate::model::plan::Plan;
use crate::render::tidy::Summary;
use crate::rewrite::convert::{Moves, Refusal};
use crate::rewrite::pools::{Edits, NewText};
use crate::system::code::roots::has_examples;
use crate::system::code::shown_path;
use crate::system::files::folder_of;
use crate::system::terraform::sandbox::Files;

/// A block, by the real path of its file and its offset there. Several environments may read the same one.
type Place = (PathBuf, usize);

pub struct Request {
    pub removes_backups: bool,
    /// This is false if the user has said that there are no other environments.
    pub seeks_other_environments: bool,
}

pub fn prove(environments: &[OpenEnvironment], request: &Request) -> Result<(ProvedChanges, Summary)> {
    let (mut own, mut shared, mut needed) = (BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
    for environment in environments {
        for block in environment.code().moved.iter().filter(|block| !block.is_downloaded) {
            if is_own(block, environment) { &mut own } else { &mut shared }.insert(place(block));
        }
        let ahead = environment.code().blocks_ahead_of(environment.state.objects.keys());
        needed.insert(environment.index, ahead.into_iter().map(place).collect::<BTreeSet<_>>());
    }
    let spent =
        |needed: &BTreeMap<_, BTreeSet<Place>>| needed.values().fold(own.clone(), |spent, needed| &spent - needed);
    let mut proved = ProvedChanges::default();
    if !spent(&needed).is_empty() {
        check_each_root_is_applied(environments, &own)?;
        let baselines = a_few_at_a_time(environments.iter().collect(), |environment| {
            environment
                .name_in_error(environment.plan_old_code(Files::new()))
                .map(|plan| Baseline { environment, plan })
        });
        let baselines = baselines.into_iter().collect::<Result<Vec<_>>>()?;
        for Baseline { environment, plan } in &baselines {
            needed.entry(environment.index).or_default().extend(stopping_implicit_moves(environment, plan).map(place));
        }
        proved = prove_removal(&baselines, &spent(&needed), request)?;
    }
    if request.removes_backups {
        proved.backups = backups(environments)?;
    }
    let still_needed = environments
        .iter()
        .map(|environment| (environment.name.clone(), needed[&environment.index].intersection(&own).count()));
    let summary = Summary {
        spent: spent(&needed).len(),
        needed: still_needed.filter(|(_, blocks)| *blocks > 0).collect(),
        shared: shared.difference(&own).count(),
        environments: environments.iter().filter_map(|environment| environment.name.clone()).collect(),
        backups: proved.backups.iter().map(|folder| shown_path(folder)).collect(),
        has_kept_backups: !request.removes_backups && environments.iter().flat_map(backup_folders).next().is_some(),
    };
    Ok((proved, summary))
}

fn place(block: &MovedBlock) -> Place {
    (real_path(&block.position.file), block.start)
}

fn real_path(name: &str) -> PathBuf {
    Path::new(name).canonicalize().unwrap_or_else(|_| name.into())
}

/// Whether a block is the root's or the unit's own. A module may have callers that nobody here can see.
fn is_own(block: &MovedBlock, environment: &OpenEnvironment) -> bool {
    let folder = folder_of(Path::new(&block.position.file)).canonicalize();
    block.module.is_empty() && folder.is_ok_and(|folder| folder == environment.root) && !has_examples(&environment.root)
}

/// Without a state every block looks spent, and the likeliest cause is a wrong workspace or backend.
fn check_each_root_is_applied(environments: &[OpenEnvironment], own: &BTreeSet<Place>) -> Result<()> {
    for environment in environments {
        let has_blocks = environment.code().moved.iter().any(|block| own.contains(&place(block)));
        if has_blocks && !environments.iter().any(|other| other.root == environment.root && other.is_applied()) {
            bail!(Refusal::new(
                format!(
                    "{} has no state, so nothing shows that its moved blocks are spent",
                    environment.workspace.title()
                ),
                "Select one that has been applied, with -C or --workspace."
            ));
        }
    }
    Ok(())
}

/// Terraform moves `a` to `a[0]` by itself, unless a block names `a`. Removing such a block would change the plan.
fn stopping_implicit_moves<'e>(environment: &'e OpenEnvironment, plan: &Plan) -> impl Iterator<Item = &'e MovedBlock> {
    let deleted = plan.objects().filter(|object| object.action == Action::Delete).map(|object| &object.address);
    let stopped = deleted.filter(|object| object.implicit_move().is_some_and(|twin| plan.is_declared(&twin)));
    let resources: BTreeSet<_> = stopped.map(Symbol::of_resource).collect();
    environment.code().moved.iter().filter(move |block| {
        let is_stopped = |end: &Target| resources.contains(&Symbol::of(end));
        is_stopped(&block.step.from) || is_stopped(&block.step.to)
    })
}

fn prove_removal(baselines: &[Baseline<'_>], spent: &BTreeSet<Place>, request: &Request) -> Result<ProvedChanges> {
    let environments = || baselines.iter().map(|baseline| baseline.environment);
    let files = environments().flat_map(|environment| environment.code().root_files()).unique_by(|file| &file.name);
    let texts: Vec<_> = files.map(|file| without_blocks(file, spent)).flatten_ok().collect::<Result<_>>()?;
    if texts.is_empty() {
        return Ok(ProvedChanges::default());
    }
    let (no_moves, no_blocks) = (vec![Moves::default(); baselines.len()], BTreeMap::new());
    let change_set = ChangeSet::new(&texts, &no_moves, Some(&no_blocks), Some(&baselines[0].environment.workspace))?;
    if request.seeks_other_environments {
        let roots = environments()
            .into_group_map_by(|environment| &environment.root)
            .into_iter()
            .sorted_by_key(|(root, _)| *root);
        let roots = roots.map(|(folder, selected)| {
            let is_changed = selected[0].code().moved.iter().any(|block| spent.contains(&place(block)));
            Root {
                folder: folder.clone(),
                selected: selected.iter().map(|environment| (&environment.options, &*environment.workspace)).collect(),
                // Any state may still need a block, whatever its keys are.
                keys: if is_changed { KeyInputs::unknown() } else { KeyInputs::default() },
            }
        });
        unselected::check(&Vec::from_iter(roots), &change_set.paths())?;
    }
    change_set.without_empty_files().prove(baselines, None)
}

/// `None` if the file has no spent block. If it has nothing else, its new text is empty.
fn without_blocks(file: &File, spent: &BTreeSet<Place>) -> Result<Option<NewText>> {
    let (path, mut edits) = (real_path(&file.name), Edits::default());
    let starts: BTreeSet<_> = spent.iter().filter(|(file, _)| *file == path).map(|(_, start)| start).collect();
    let is_spent = |block: &Block| block.kind == "moved" && starts.contains(&block.span.start);
    edits.add(file, file.remove_unlabelled(is_spent));
    let mut texts = edits.into_texts().with_context(|| format!("cannot take the blocks out of {}", file.name))?;
    let has_other_json = || {
        let json: BTreeMap<String, serde_json::Value> = serde_json::from_str(&file.text).unwrap_or_default();
        json.keys().any(|key| key != "moved" && key != "//")
    };
    let is_emptied = file.blocks.iter().all(is_spent) && !has_other_json();
    Ok(texts.remove(&file.name).map(|new| NewText {
        name: file.name.clone(),
        old: file.text.to_string(),
        new: if is_emptied { String::new() } else { new },
    }))
}

/// The real `.tfrekey` folders in an environment's directory, and beside its local state.
fn backup_folders(environment: &OpenEnvironment) -> impl Iterator<Item = PathBuf> {
    let of_state = environment.store.as_ref().map(|store| store.backups(&environment.state).root().to_owned());
    let folders = of_state.into_iter().chain([environment.root.join(".tfrekey")]).filter(|folder| folder.is_dir());
    folders.filter_map(|folder| Some(folder_of(&folder).canonicalize().ok()?.join(folder.file_name()?)))
}

fn backups(environments: &[OpenEnvironment]) -> Result<Vec<PathBuf>> {
    for environment in environments {
        let Some(store) = &environment.store else { continue };
        if let Some(transfer) =
            unfinished(store, &environment.state)?.and_then(|journal| journal.transfers.into_iter().next())
        {
            bail!(Refusal::new(
                format!("the move of {} to another state has begun, and the backups have its journal", transfer.from),
                "Finish it with `tfrekey apply --across`, or take it back with `tfrekey undo --across`."
            ));
        }
    }
    Ok(environments.iter().flat_map(backup_folders).unique().collect())
}
