//! Which `moved` blocks make the moves of a report.
//!
//! Blocks cannot make every move. Terraform rejects a block whose `from` the code still declares, and ignores one whose
//! `to` is occupied. So a shift such as `a[1]` to `a[0]` needs a change of the state instead.

use rustc_hash::{FxHashMap, FxHashSet};
use unicode_normalization::is_nfc;

use super::{Block, Blocks};
use crate::address::{Address, Key, Step, Target};
use crate::base::error::{Error, ErrorKind, NextCommand, Result};
use crate::code::{Code, Engine};
use crate::model::moves::MoveSet;
use crate::model::order::whole_modules;
use crate::model::plan::Plan;
use crate::report::{Move, Purpose, Report};

/// The blocks that the code does not have yet. If any move cannot be a block, the error says why.
pub fn blocks(report: &Report, plan: &Plan, code: &Code) -> Result<Blocks> {
    let refuse = |cause: String| {
        let error = Error::of_kind(ErrorKind::NotExpressibleAsBlocks, cause);
        error
            .advise("Change the state instead, or write a script that does:")
            .suggest(NextCommand::Apply)
            .suggest(NextCommand::WriteScript)
    };
    if let Some(cause) = report.moves.iter().find_map(|found| too_old_for(plan, found)) {
        return Err(refuse(cause));
    }
    let planned_at = |found| planned_at(found, code);
    let mut occupied: Vec<&Address> =
        plan.changes.iter().filter(|change| change.has_object()).map(|change| &change.address).collect();
    occupied.extend(report.displaced().map(|found| &found.from));
    let displaced: FxHashSet<&Address> = report.displaced().map(|found| &found.from).collect();
    for found in &report.moves {
        let from = &planned_at(found);
        if *from == found.to {
            continue;
        }
        if *from != found.from && found.redirected_to.is_some() && plan.is_declared(from) {
            return Err(Error::new(
                format!("an existing moved block sends {} to {from}, but it belongs at {}", found.from, found.to),
                "Delete the wrong blocks, plan again, and ask for new ones. Or change the state:",
            )
            .suggest(NextCommand::Apply));
        }
        let in_the_way = || displaced.contains(&found.to).then(|| format!("another object is at {}", found.to));
        if let Some(cause) = obstacle(plan, from, &found.to).or_else(in_the_way) {
            return Err(refuse(cause));
        }
    }
    // Terraform moves `a` to `a[0]` by itself, but only while no block names `a`. So that move needs a block too.
    let implicit = report
        .supporting_moves
        .iter()
        .filter(|found| found.purpose == Purpose::MovedBlock && found.from.is_implicit_move(&found.to));
    let moves = report.moves.iter().map(|found| (planned_at(found), end_of(found).clone()));
    let moves = MoveSet::new(moves.chain(implicit.map(|found| (found.from.clone(), found.to.clone()))))?;
    let declared_modules: FxHashSet<_> = plan.declared().flat_map(Address::module_prefixes).collect();
    let (mut steps, rest) = whole_modules(&moves, &occupied, |module| !declared_modules.contains(module));
    steps.extend(rest.into_iter().map(|(from, to)| Step::of(from, to)));

    // A block from `a` to `b`, without keys, moves every instance of `a` and not only the one that has no key.
    let keyed: FxHashSet<Address> = plan
        .changes
        .iter()
        .map(|change| &change.address)
        .filter(|address| address.key != Key::None)
        .map(Address::resource)
        .collect();
    let is_whole_resource = |step: &&Step| {
        *step.to.key() == Key::None && matches!(&step.from, Target::Resource(from) if keyed.contains(from))
    };
    if let Some(step) = steps.iter().find(is_whole_resource) {
        return Err(refuse(format!("a block from {} to {} would move its other instances too", step.from, step.to)));
    }
    steps.splice(..0, report.type_changes());
    let doubted = report.doubted_targets();
    let steps = without_existing(steps, code)?.into_iter();
    Ok(Blocks(steps.map(|step| Block { is_likely: doubted.contains(&step.to), step }).collect()))
}

/// Why Terraform would not obey a block from `from` to `to`.
pub fn obstacle(plan: &Plan, from: &Address, to: &Address) -> Option<String> {
    let is_taken = plan.change_at(to).is_some_and(|change| change.has_object());
    match () {
        () if plan.is_declared(from) => Some(format!("the code still declares {from}")),
        () if is_taken => Some(format!("another object is at {to}")),
        () => (!is_nfc(&from.to_string())).then(|| format!("HCL cannot spell the key of {from}")),
    }
}

/// The `from` of a new block, for the object that the state has at `from`.
///
/// If an existing block already moves the object to `redirected_to`, the new block continues from there. Terraform's
/// automatic move between `a` and `a[0]` does not count, because it stops as soon as a block names the resource.
pub fn start_of<'a>(from: &'a Address, redirected_to: Option<&'a Address>, code: &Code) -> &'a Address {
    redirected_to.filter(|to| !from.is_implicit_move(to) || code.block_moving(from).is_some()).unwrap_or(from)
}

/// The `to` of a new block. If the destination module has a block that changes the object's type, the new block stops
/// where that one starts, unless the plan has applied it already.
fn end_of(found: &Move) -> &Address {
    found.before_type_block.as_ref().filter(|_| found.redirected_to.is_none()).unwrap_or(&found.to)
}

/// Where the object is before its new block applies. A change of type has a separate block, which comes first.
fn planned_at(found: &Move, code: &Code) -> Address {
    match found.needs_type_block() {
        true => found.to.with_key(found.from.key.clone()),
        false => start_of(&found.from, found.redirected_to.as_ref(), code).clone(),
    }
}

/// Why the release that made the plan would reject a block for this move.
fn too_old_for(plan: &Plan, found: &Move) -> Option<String> {
    let is_terraform = plan.engine == Engine::Terraform;
    let is_downloaded =
        |address: &Address| address.module_prefixes().any(|path| plan.configuration.is_downloaded(path));
    let (needed, what) = match () {
        () if plan.predates_moved => ((1, 1), "they need"),
        () if found.needs_type_block() => (if is_terraform { (1, 8) } else { (1, 10) }, "a change of type needs"),
        () if is_terraform && (is_downloaded(&found.from) || is_downloaded(&found.to)) => {
            ((1, 3), "a move in a downloaded module needs")
        }
        () => return None,
    };
    let engine = if is_terraform { "Terraform" } else { "OpenTofu" };
    plan.release
        .is_some_and(|release| release < needed)
        .then(|| format!("{what} {engine} {}.{}, and this plan was made by an older version", needed.0, needed.1))
}

/// Leaves out the steps that the code already has as blocks. It is an error if an existing block has the same `from`
/// but another `to`, or the reverse, because Terraform rejects that.
fn without_existing(steps: Vec<Step>, code: &Code) -> Result<Vec<Step>> {
    let by_end = |end: fn(&Step) -> &Target| -> FxHashMap<_, _> {
        code.moved.iter().map(|block| ((&block.module, end(&block.step)), block)).collect()
    };
    let (by_from, by_to) = (by_end(|step| &step.from), by_end(|step| &step.to));
    let modules: FxHashSet<_> = code.moved.iter().map(|block| &block.module).collect();
    let mut missing = Vec::new();
    for step in steps {
        let mut exists = false;
        for &module in &modules {
            let (from, to) = (step.from.within(module), step.to.within(module));
            let same_from = from.as_ref().and_then(|from| by_from.get(&(module, from)));
            let Some(block) = same_from.or_else(|| by_to.get(&(module, to.as_ref()?))) else { continue };
            if from.as_ref() != Some(&block.step.from) || to.as_ref() != Some(&block.step.to) {
                let (position, Step { from, to }) = (&block.position, &step);
                return Err(Error::new(
                    format!("{position}: this moved block conflicts with the move from {from} to {to}"),
                    "Delete or correct it and plan again. Or change the state:",
                )
                .suggest(NextCommand::Apply));
            }
            exists = true;
        }
        missing.extend((!exists).then_some(step));
    }
    Ok(missing)
}
