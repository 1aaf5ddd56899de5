//! What git says about a conversion: whether the list has been edited, and whether the new files would be committed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::evaluate::{Evaluation, keys_probe, probe_files};
use super::pool::Pool;
use crate::code::FileKind;
use crate::model::plan::Plan;
use crate::rewrite::convert::Refusal;
use crate::rewrite::probe;
use crate::system::code::shown_path;
use crate::system::git::{Commit, Repository};
use crate::system::interrupt;
use crate::system::terraform::sandbox::{Changes, Content, Files, Sandbox};
use crate::workflow::change_set::OpenEnvironment;

/// Refuses a list that the last commit has with other items, if the state fits that one just as well.
///
/// If a pool has only passwords and provisioners, a reordered list plans clean, and no value tells the members apart.
pub fn check(evaluation: &Evaluation<'_>, unconfirmed: &[&Pool<'_>]) -> Result<()> {
    if unconfirmed.is_empty() {
        return Ok(());
    }
    if Sandbox::new(&evaluation.environment().workspace).check_can_change_files().is_err() {
        return check_texts(evaluation, unconfirmed);
    }
    // Without git, or with a commit that does not plan, there is no other list to go by.
    let plan = plan_last_commit(evaluation).ok().flatten();
    interrupt::check()?;
    let Some(plan) = plan else { return Ok(()) };
    for (number, address, answer) in probe::results(&plan) {
        let Some(pool) = unconfirmed.iter().find(|pool| pool.group.number == number && pool.module == address.module)
        else {
            continue;
        };
        let Ok(committed) = pool.group.facts(address, answer, &plan.secrets) else { continue };
        if committed.keys.len() == pool.keys().len() && committed.keys != pool.keys() {
            bail!(refusal(pool));
        }
    }
    Ok(())
}

/// Where the last commit cannot be planned, a file that now names the keys in another order is taken for such an edit.
fn check_texts(evaluation: &Evaluation<'_>, unconfirmed: &[&Pool<'_>]) -> Result<()> {
    let files = changes_since_commit(evaluation.environment()).ok().flatten().map(|(_, files)| files);
    for (path, content) in files.iter().flatten().filter(|(path, _)| may_hold_a_list(path)) {
        let Content::File(then) = content else { continue };
        let (then, now) = (String::from_utf8_lossy(then), std::fs::read_to_string(path).unwrap_or_default());
        for pool in unconfirmed {
            let keys_in = |text: &str| -> Vec<usize> {
                text.split(['"', ',', '\n']).flat_map(|piece| pool.key_finder.find(piece)).unique().collect()
            };
            let committed = keys_in(&then);
            ensure!(committed.is_empty() || committed == keys_in(&now), refusal(pool));
        }
    }
    Ok(())
}

fn refusal(pool: &Pool<'_>) -> Refusal {
    pool.group.refuse(
        "counts a list that differs from the last commit's, and nothing in the state says which was applied",
        "Take the edit back, convert, and then make it again. If the objects were made for today's list, commit it first.",
    )
}

/// Refuses a new file that git ignores. The code would be merged without its `moved` blocks.
pub fn check_not_ignored(environment: &OpenEnvironment, paths: &BTreeSet<PathBuf>) -> Result<(), Refusal> {
    let Ok(repository) = Repository::around(&environment.root, &environment.workspace.program) else { return Ok(()) };
    let is_code = |path: &PathBuf| path.file_name().and_then(|name| FileKind::of(name.to_str()?)).is_some();
    let (ignored, tracked): (Vec<_>, Vec<_>) =
        paths.iter().filter(|path| is_code(path)).partition(|path| repository.ignores(path));
    let Some(path) = ignored.first().filter(|_| !tracked.is_empty()) else { return Ok(()) };
    Err(Refusal::new(
        format!("git ignores {}, so the other files would be committed without it", shown_path(path)),
        "Take it out of .gitignore, and convert again.",
    ))
}

fn may_hold_a_list(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    FileKind::of(&name).is_some()
        || [".tfvars", ".hcl", ".json", ".yaml", ".yml", ".csv", ".txt"].iter().any(|end| name.ends_with(end))
}

/// The last commit, and the files that turn the working tree into it. `None` if none of those may hold a list.
fn changes_since_commit(environment: &OpenEnvironment) -> Result<Option<(Commit, Files)>> {
    let repository = Repository::around(&environment.root, &environment.workspace.program)?;
    let Some(commit) = repository.commit("HEAD")? else { return Ok(None) };
    let files = repository.changes_back_to(&commit)?;
    Ok(files.keys().any(|path| may_hold_a_list(path)).then_some((commit, files)))
}

/// Plans the probes of the keys in the last commit. `None` if the working tree has that commit's code and data.
fn plan_last_commit(evaluation: &Evaluation<'_>) -> Result<Option<Plan>> {
    let environment = evaluation.environment();
    let Some((commit, files)) = changes_since_commit(environment)? else { return Ok(None) };
    let sandbox = Sandbox::isolated(&environment.workspace, files)?;
    let probes = probe_files(environment, &sandbox, evaluation.groups, keys_probe);
    let changes = Changes { files: probes, state: &environment.state.text, ..Changes::default() };
    sandbox.plan(&changes, &format!("Reading the list of commit {}", commit.name)).map(Some)
}
