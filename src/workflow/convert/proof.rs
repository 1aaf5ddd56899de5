//! Shows that the new code, with its moves, plans just what the old code does.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::evaluate::OldPlan;
use super::files::Files;
use super::site::Site;
use crate::base::error::{Error, ErrorKind};
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::model::address::{Address, Target};
use crate::model::change::{Action, Change};
use crate::model::plan::Plan;
use crate::rewrite::convert::{Moves, Refusal};
use crate::rewrite::probe::is_probe;
use crate::system::interrupt::was_interrupted;

const BY_HAND: &str = "Make this edit by hand, and then find the moves:\n  tfrekey plan";

pub fn prove(site: &Site, files: &Files, old: &OldPlan, moves: &Moves) -> Result<()> {
    let copy = site.copy(&files.replacements())?;
    let has_for_each = |block: &&String| {
        let body = block.parse::<Target>().ok().and_then(|block| copy.sources.block(&block));
        body.is_some_and(|body| body.has_attribute("for_each"))
    };
    // The old code would pass every check below.
    if let Some(block) = moves.blocks.iter().find(|block| !has_for_each(block)) {
        let advice = "Give the module's source as a path without an absolute link in it.";
        bail!(Refusal::new(format!("the private copy does not have the new code of {block}"), advice));
    }
    let new = copy.plan(&old.state.text, "Proving the new code");
    let new = new.map_err(|error| refusal_if_plan_failed(error, "the new code does not plan", BY_HAND))?;
    site.check_is_of_copy(&new)?;
    let (objects, outputs) = differences(&old.plan, &new, moves);
    if objects.is_empty() && outputs.is_empty() && !new.errored && !new.is_partial {
        return Ok(());
    }
    let position = objects.first().and_then(|address| site.workspace.sources.position(address)).cloned();
    let names =
        objects.iter().map(Address::to_string).chain(outputs.iter().map(|name| format!("output {}", printable(name))));
    bail!(Refusal {
        position,
        problem: format!("the new code would change {}", listed(names, 5)),
        advice: BY_HAND.into()
    })
}

/// Whether an apply would change an object or an output.
pub fn has_changes(plan: &Plan) -> bool {
    plan.changes.iter().any(|change| change.action != Action::NoOp && !is_probe(&change.address))
        || plan.outputs.values().any(|output| output.is_changed)
}

/// The objects and the outputs that the plans treat differently. A change that was pending before may stay so.
fn differences<'p>(old: &'p Plan, new: &'p Plan, moves: &Moves) -> (BTreeSet<Address>, BTreeSet<&'p String>) {
    let exists = |change: &Change| !change.before.entries().is_empty() && !change.is_import;
    let fate = |change: &'p Change| {
        (change.action, change.is_import, exists(change).then(|| change.stored_at()), &change.after)
    };
    let expected = old.changes.iter().filter(|change| !is_probe(&change.address));
    let expected: BTreeMap<_, _> =
        expected.map(|change| ((moves.carry(&change.address), change.is_deposed), fate(change))).collect();
    let planned: BTreeMap<_, _> = new
        .changes
        .iter()
        .filter(|change| !is_probe(&change.address))
        .map(|change| ((change.address.clone(), change.is_deposed), fate(change)))
        .collect();
    let objects = expected.keys().chain(planned.keys()).filter(|key| expected.get(key) != planned.get(key));
    let value = |plan: &'p Plan, name: &String| plan.outputs.get(name).map(|output| (output.is_changed, &output.after));
    let outputs = old.outputs.keys().chain(new.outputs.keys()).filter(|name| value(old, name) != value(new, name));
    (objects.map(|(address, _)| address.clone()).collect(), outputs.collect())
}

/// Terraform's verdict on code of ours is a reason to refuse. Any other failure stays an error.
pub fn refusal_if_plan_failed(error: anyhow::Error, problem: &str, advice: &str) -> anyhow::Error {
    match error.downcast_ref::<Error>() {
        Some(failure) if failure.kind() == ErrorKind::CommandFailed && !was_interrupted() => {
            Refusal::new(format!("{problem}: {}\n", failure.problem()), advice).into()
        }
        _ => error,
    }
}
