//! Verifies moves where plans run remotely. No scratch state can go there, but a copy of the code with `moved` blocks can.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::planning::PLAN;
use super::scratch::Unplanned;
use super::workspace::Workspace;
use crate::base::error::{Error, ErrorKind};
use crate::model::address::Address;
use crate::model::moves::MoveSet;
use crate::model::order::Step;
use crate::model::plan::Plan;
use crate::rewrite::blocks::{Blocks, obstacle, start_of};
use crate::system::links::relink;
use crate::system::overlay::Overlay;
use crate::system::platform::create_private_folders;
use crate::system::temp::PrivateFolder;

const MOST_COPIED_BYTES: u64 = 1 << 30;
/// No run needs these.
const NOT_COPIED: [&str; 4] = [".git", ".terraform", ".terragrunt-cache", ".tfrekey"];

impl Workspace {
    /// The plan that the state would give with `moves` made. `first` is the one that it gives now.
    pub fn plan_remotely_moved(&self, first: &Plan, moves: &MoveSet) -> Result<Plan, Unplanned<anyhow::Error>> {
        let impossible = |cause: &str| Unplanned::Impossible(format!("plans run remotely, and {cause}"));
        if self.run_by_terragrunt().is_some() {
            return Err(impossible("a copy of the code would lack Terragrunt's inputs"));
        }
        let blocks =
            blocks(first, moves).map_err(|cause| impossible(&format!("moved blocks cannot make them: {cause}")))?;
        let folder = PrivateFolder::new().map_err(Unplanned::Failed)?;
        let copy = self.copy_with(&blocks, &folder).map_err(|error| impossible(&format!("{error:#}")))?;
        let plan = self.engine.call(&copy, PLAN).env("TF_DATA_DIR", &self.data_folder);
        let finished = self.speculate(plan, "Verifying: planning remotely with the moves as moved blocks");
        match finished.and_then(|finished| self.fetch_plan(finished)) {
            Ok(plan) => {
                as_if_made(plan, first, moves).ok_or_else(|| impossible("the run did not obey the moved blocks"))
            }
            Err(error) => Err(match error.downcast_ref().and_then(complaint_about_blocks) {
                Some(summary) => impossible(&format!("the run rejects them as moved blocks: {summary}")),
                None => Unplanned::failed(error),
            }),
        }
    }

    /// Returns the copy's working directory. What is uploaded must be real files: Terraform would follow a link out of
    /// the upload, where `.terraformignore` no longer applies.
    fn copy_with(&self, blocks: &str, folder: &PrivateFolder) -> Result<PathBuf> {
        let here = self.working_folder.canonicalize()?;
        let uploaded = self.uploaded_folder.get().unwrap_or(&here);
        let copy = || {
            let overlay = Overlay::new(folder.path().canonicalize()?.join("code"), &here)?;
            let mut room = MOST_COPIED_BYTES;
            copy_tree(uploaded, &overlay.remove(uploaded)?, &mut room)?;
            if let Ok(modules) = self.data_folder.join("modules").strip_prefix(&self.working_folder)
                && here.join(modules).is_dir()
            {
                copy_tree(&here.join(modules), &overlay.remove(&here.join(modules))?, &mut room)?;
            }
            let name = (0..u32::MAX).map(|n| here.join(format!("tfrekey-moves-{n}.tf"))).find(|path| !path.exists());
            overlay.write(&name.ok_or(io::ErrorKind::AlreadyExists)?, blocks.as_bytes())?;
            io::Result::Ok(overlay.path(&here))
        };
        copy().with_context(|| format!("{} cannot be copied", uploaded.display()))
    }
}

/// Links stay as they are. What cannot be read is left out, since the first run did without it.
fn copy_tree(from: &Path, to: &Path, room: &mut u64) -> io::Result<()> {
    create_private_folders(to)?;
    for entry in fs::read_dir(from).into_iter().flatten().flatten() {
        let (path, target, kind) = (entry.path(), to.join(entry.file_name()), entry.metadata()?);
        if NOT_COPIED.iter().any(|name| entry.file_name() == *name) {
            continue;
        } else if kind.is_symlink() {
            relink(&path, &path.read_link()?, &target)?;
        } else if kind.is_dir() {
            // TMPDIR may lie in the folder.
            if !to.starts_with(&path) {
                copy_tree(&path, &target, room)?;
            }
        } else if kind.is_file() && fs::File::open(&path).is_ok() {
            *room = room.checked_sub(kind.len()).ok_or_else(|| io::Error::other("it is larger than 1 GiB"))?;
            fs::copy(&path, &target)?;
        }
    }
    Ok(())
}

/// One block for each instance, or why there can be none. A run that would be of no use is not queued.
fn blocks(first: &Plan, moves: &MoveSet) -> Result<String, String> {
    if first.predates_moved {
        return Err("they need Terraform 1.1".into());
    }
    let redirected: FxHashMap<&Address, &Address> =
        first.already_moved().map(|(stored, change)| (stored, &change.address)).collect();
    let mut steps = Vec::new();
    for (from, to) in moves.iter() {
        let redirected_to = redirected.get(from).copied();
        let start = start_of(from, redirected_to, &first.sources);
        // Where Terraform's own move has put it there, the object is not in its own way.
        if let Some(cause) = obstacle(first, start, to).filter(|_| redirected_to != Some(to)) {
            return Err(cause);
        }
        steps.extend((start != to).then(|| Step::of(start, to)));
    }
    Ok(Blocks::sure(steps).to_string())
}

/// Takes the moves out of a plan that has them as blocks. `None` unless it has moved just those objects, just so.
fn as_if_made(mut plan: Plan, first: &Plan, moves: &MoveSet) -> Option<Plan> {
    for change in plan.changes.iter_mut().filter(|change| change.is_in_state()) {
        let source = change.stored_at();
        match moves.destination(source) {
            Some(to) if *to == change.address => change.previous = None,
            Some(_) => return None,
            None if change.is_deposed => {}
            None => {
                let earlier = first.change_at(&change.address);
                if earlier.map_or(!first.errored && change.previous.is_some(), |own| own.previous != change.previous) {
                    return None;
                }
            }
        }
    }
    Some(plan)
}

/// The summary of an error such as `Moved object still exists`.
fn complaint_about_blocks(error: &Error) -> Option<&str> {
    let is_about_moves = |summary: &&str| {
        summary.split(' ').any(|word| word.eq_ignore_ascii_case("move") || word.eq_ignore_ascii_case("moved"))
    };
    let summaries = error.problem().lines().filter_map(|line| Some(line.split_once("Error: ")?.1));
    summaries.filter(|_| error.kind() == ErrorKind::CommandFailed).find(is_about_moves)
}
