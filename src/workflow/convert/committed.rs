//! What git says about a conversion: whether the list has been edited, and whether the new files would be committed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::evaluate::{Evaluation, keys_probe, probe_files};
use super::pool::Pool;
use crate::code::FileKind;
use crate::model::plan::Plan;
use crate::rewrite::convert::Refusal;
use crate::rewrite::probe;
use crate::system::code::shown_path;
use crate::system::git::Repository;
use crate::system::interrupt;
use crate::system::terraform::sandbox::{Changes, Sandbox};
use crate::workflow::change_set::OpenEnvironment;

/// Refuses a list that the last commit has with other items, if the state fits that one just as well.
///
/// If a pool has only passwords and provisioners, a reordered list plans clean, and no value tells the members apart.
pub fn check(evaluation: &Evaluation<'_>, unconfirmed: &[&Pool<'_>]) -> Result<()> {
    if unconfirmed.is_empty() {
        return Ok(());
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
            bail!(pool.group.refuse(
                "counts a list that differs from the last commit's, and nothing in the state says which was applied",
                "Take the edit back, convert, and then make it again. If the objects were made for today's list, commit it first.",
            ));
        }
    }
    Ok(())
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

/// Plans the probes of the keys in the last commit. `None` if the working tree has that commit's code and data.
fn plan_last_commit(evaluation: &Evaluation<'_>) -> Result<Option<Plan>> {
    let environment = evaluation.environment();
    let repository = Repository::around(&environment.root, &environment.workspace.program)?;
    let Some(commit) = repository.commit("HEAD")? else { return Ok(None) };
    let files = repository.changes_back_to(&commit)?;
    let may_hold_a_list = |name: &str| {
        FileKind::of(name).is_some()
            || [".tfvars", ".json", ".yaml", ".yml", ".csv", ".txt"].iter().any(|end| name.ends_with(end))
    };
    if !files.keys().filter_map(|path| path.file_name()?.to_str()).any(may_hold_a_list) {
        return Ok(None);
    }
    let sandbox = Sandbox::isolated(&environment.workspace, files)?;
    let probes = probe_files(environment, &sandbox, evaluation.groups, keys_probe);
    let changes = Changes { files: probes, state: &environment.state.text, ..Changes::default() };
    sandbox.plan(&changes, &format!("Reading the list of commit {}", commit.name)).map(Some)
}
