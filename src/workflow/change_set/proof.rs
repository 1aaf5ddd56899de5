//! Shows that the new code, with its moves, plans just what the old code does.

use anyhow::{Result, bail};

use super::Baseline;
use crate::base::error::{Error, ErrorKind, NextCommand};
use crate::base::text::words::listed;
use crate::code::Symbol;
use crate::model::plan::Plan;
use crate::rewrite::convert::{Moves, Refusal};
use crate::system::interrupt::was_interrupted;
use crate::system::terraform::sandbox::Files;
use crate::workflow::plan_diff::PlanDiff;

pub const BY_HAND: &str = "Edit the code by hand, and then find the moves:";

/// Plans a private copy that has these files.
pub fn plan(old: &Baseline<'_>, files: Files, moves: &Moves, activity: &str) -> Result<Plan> {
    let environment = old.environment;
    let new_code = environment.sandbox_with(files.clone()).and_then(|(sandbox, files)| sandbox.read(&files))?;
    let has_for_each = |block: &&Symbol| new_code.repetition(block).is_some_and(|repetition| !repetition.is_count);
    // An absolute link leads out of the copy, to the old code. That would pass every check below.
    if let Some(block) = moves.blocks.iter().find(|block| !has_for_each(block)) {
        let advice = "Give the module's source as a path without an absolute link in it.";
        bail!(Refusal::new(format!("the private copy does not have the new code of {block}"), advice));
    }
    let new = environment.plan(files, activity);
    let refusal = Refusal::new("the new code does not plan", BY_HAND).suggest(NextCommand::Plan);
    new.map_err(|error| refusal_if_plan_failed(error, refusal))
}

pub fn compare(old: &Baseline<'_>, new: &Plan, moves: &Moves) -> Result<()> {
    let diff = PlanDiff::between(&old.plan, new, |address| moves.carry(address));
    if diff.is_empty() && !new.errored && !new.is_partial {
        return Ok(());
    }
    bail!(
        Refusal::at(
            diff.objects.first().and_then(|change| old.environment.code().position(&change.address)),
            format!("the new code would change {}", listed(diff.names(), 5)),
            BY_HAND
        )
        .suggest(NextCommand::Plan)
    )
}

/// If Terraform rejects code that tfrekey has written, that is a reason to refuse. Any other failure stays an error.
pub fn refusal_if_plan_failed(error: anyhow::Error, refusal: Refusal) -> anyhow::Error {
    match error.downcast_ref::<Error>() {
        Some(failure) if failure.kind() == ErrorKind::CommandFailed && !was_interrupted() => {
            Refusal { problem: format!("{}: {}\n", refusal.problem, failure.problem()), ..refusal }.into()
        }
        _ => error,
    }
}
