//! Plans moves where plans run remotely. A remote run cannot be given a state, but it can be given a copy of the code
//! that has the moves as `moved` blocks.

use anyhow::{Result, anyhow};
use rustc_hash::FxHashMap;

use super::{Changes, Content, Files, Sandbox, Unsupported};
use crate::address::{Address, Step};
use crate::base::error::{Error, ErrorKind};
use crate::model::change::Change;
use crate::model::moves::MoveSet;
use crate::model::plan::Plan;
use crate::rewrite::blocks::{Blocks, obstacle, start_of};
use crate::system::temp::PrivateFolder;

impl Sandbox<'_> {
    pub(super) fn plan_remotely(&self, changes: &Changes<'_>, folder: &PrivateFolder, activity: &str) -> Result<Plan> {
        let workspace = self.workspace;
        let unsupported = |cause: &str| anyhow!(Unsupported(format!("plans run remotely, and {cause}")));
        let (first, moves) = changes.moves.ok_or_else(|| unsupported("a run cannot be given a scratch state"))?;
        if workspace.run_by_terragrunt().is_some() {
            return Err(unsupported("a copy of the code would lack Terragrunt's inputs"));
        }
        let blocks =
            blocks(first, moves).map_err(|cause| unsupported(&format!("moved blocks cannot make them: {cause}")))?;
        let names = (0..u32::MAX).map(|number| self.directory.join(format!("tfrekey-moves-{number}.tf")));
        let files: Files = names.filter(|path| !path.exists()).zip([Content::File(blocks.into())]).collect();
        let copy = self.copy_for_upload(&files, folder).map_err(|error| unsupported(&format!("{error:#}")))?;
        let arguments = [workspace.environment.arguments.clone(), changes.plan_options()].concat();
        let plan = self.upload(&copy, &arguments, activity).map_err(|error| {
            match error.downcast_ref().and_then(complaint_about_blocks) {
                Some(summary) => unsupported(&format!("the run rejects them as moved blocks: {summary}")),
                None => error,
            }
        })?;
        as_if_made(plan, first, moves).ok_or_else(|| unsupported("the run did not obey the moved blocks"))
    }
}

/// The code of one block for each move. The error says why blocks cannot make the moves, which saves queuing a run.
fn blocks(first: &Plan, moves: &MoveSet) -> Result<String, String> {
    if first.predates_moved {
        return Err("they need Terraform 1.1".into());
    }
    let redirected: FxHashMap<&Address, &Address> =
        first.already_moved().map(|(stored, change)| (stored, &change.address)).collect();
    let mut steps = Vec::new();
    for (from, to) in moves.iter() {
        let redirected_to = redirected.get(from).copied();
        let start = start_of(from, redirected_to, &first.code);
        // If the first plan has moved the object to `to` already, it is this object that occupies the address.
        if let Some(cause) = obstacle(first, start, to).filter(|_| redirected_to != Some(to)) {
            return Err(cause);
        }
        steps.extend((start != to).then(|| Step::of(start, to)));
    }
    Ok(Blocks::sure(steps).to_string())
}

/// Turns a plan that makes `moves` by blocks into the plan of a state in which they are made already.
///
/// `None` if the plan takes one of those objects elsewhere, or moves any other object differently than `first` does.
fn as_if_made(mut plan: Plan, first: &Plan, moves: &MoveSet) -> Option<Plan> {
    for change in plan.changes.iter_mut().filter(|change| change.is_in_state()) {
        let source = change.stored_at();
        match moves.destination(source) {
            Some(to) if *to == change.address => change.previous = None,
            Some(_) => return None,
            None if change.is_deposed => {}
            None => {
                let is_moved_differently = |earlier: &Change| earlier.previous != change.previous;
                // A first plan that failed may have left the object out.
                let is_moved_anew = !first.errored && change.previous.is_some();
                if first.change_at(&change.address).map_or(is_moved_anew, is_moved_differently) {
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
