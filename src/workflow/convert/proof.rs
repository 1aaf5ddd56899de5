//! Shows that the new code, with its moves, plans just what the old code does.

use anyhow::{Result, bail};

use super::evaluate::OldPlan;
use super::files::Files;
use super::site::Site;
use crate::base::error::{Error, ErrorKind};
use crate::base::text::words::listed;
use crate::model::address::Target;
use crate::rewrite::convert::{Moves, Refusal};
use crate::system::interrupt::was_interrupted;
use crate::system::terraform::sandbox::Sandbox;
use crate::workflow::plan_diff::PlanDiff;

const BY_HAND: &str = "Make this edit by hand, and then find the moves:\n  tfrekey plan";

pub fn prove(site: &Site, files: &Files, old: &OldPlan, moves: &Moves) -> Result<()> {
    let files = files.replacements();
    let new_code = Sandbox::new(&site.workspace).read(&files)?;
    let has_for_each = |block: &&String| {
        let body = block.parse::<Target>().ok().and_then(|block| new_code.block(&block));
        body.is_some_and(|body| body.argument("for_each").is_some())
    };
    // An absolute link leads out of the copy, to the old code. That would pass every check below.
    if let Some(block) = moves.blocks.iter().find(|block| !has_for_each(block)) {
        let advice = "Give the module's source as a path without an absolute link in it.";
        bail!(Refusal::new(format!("the private copy does not have the new code of {block}"), advice));
    }
    let new = site.plan(files, &old.state, "Proving the new code");
    let new = new.map_err(|error| refusal_if_plan_failed(error, "the new code does not plan", BY_HAND))?;
    let diff = PlanDiff::between(&old.plan, &new, |address| moves.carry(address));
    if diff.is_empty() && !new.errored && !new.is_partial {
        return Ok(());
    }
    bail!(Refusal {
        position: diff.objects.first().and_then(|change| site.workspace.sources.position(&change.address)),
        problem: format!("the new code would change {}", listed(diff.names(), 5)),
        advice: BY_HAND.into()
    })
}

/// If Terraform rejects code that tfrekey has written, that is a reason to refuse. Any other failure stays an error.
pub fn refusal_if_plan_failed(error: anyhow::Error, problem: &str, advice: &str) -> anyhow::Error {
    match error.downcast_ref::<Error>() {
        Some(failure) if failure.kind() == ErrorKind::CommandFailed && !was_interrupted() => {
            Refusal::new(format!("{problem}: {}\n", failure.problem()), advice).into()
        }
        _ => error,
    }
}
