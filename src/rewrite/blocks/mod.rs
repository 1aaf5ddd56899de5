//! `moved` blocks. Terraform follows them as chains and checks them against the code, so they cannot say everything.

mod write;

use rustc_hash::{FxHashMap, FxHashSet};
use unicode_normalization::is_nfc;

use crate::base::error::{Error, ErrorKind, Result};
use crate::model::address::{Address, Key, Target};
use crate::model::moves::MoveSet;
use crate::model::order::{Step, whole_modules};
use crate::model::plan::Plan;
use crate::model::sources::{Engine, Sources};
use crate::report::{Move, Purpose, Report};

pub use write::Blocks;

const OTHER_WAYS: &str =
    "Change the state instead, or write a script that does:\n  tfrekey apply\n  tfrekey plan --format script";

/// The blocks that `sources` lacks. There are none, with the reason, if any move cannot be a block.
pub fn blocks(report: &Report, plan: &Plan, sources: &Sources) -> Result<Blocks> {
    let refuse = |cause: String| Error::of_kind(ErrorKind::NotExpressibleAsBlocks, cause).advise(OTHER_WAYS);
    if let Some(cause) = report.moves.iter().find_map(|found| too_old_for(plan, found)) {
        return Err(refuse(cause));
    }
    let planned_at = |found| planned_at(found, sources);
    let mut occupied: Vec<&Address> =
        plan.changes.iter().filter(|change| change.has_object()).map(|change| &change.address).collect();
    occupied.extend(report.set_aside().map(|found| &found.from));
    let set_aside: FxHashSet<&Address> = report.set_aside().map(|found| &found.from).collect();
    for found in &report.moves {
        let from = &planned_at(found);
        if *from == found.to {
            continue;
        }
        if *from != found.from && found.redirected_to.is_some() && plan.is_declared(from) {
            return Err(Error::new(
                format!("an existing moved block sends {} to {from}, but it belongs at {}", found.from, found.to),
                "Delete the wrong blocks, plan again, and ask for new ones. Or change the state:\n  tfrekey apply",
            ));
        }
        let in_the_way = || set_aside.contains(&found.to).then(|| format!("another object is at {}", found.to));
        if let Some(cause) = obstacle(plan, from, &found.to).or_else(in_the_way) {
            return Err(refuse(cause));
        }
    }
    // Any block that names a resource turns off Terraform's own move between `a` and `a[0]`.
    let implicit = report
        .supporting_moves
        .iter()
        .filter(|found| found.purpose == Purpose::MovedBlock && found.from.is_implicit_move(&found.to));
    let moves = report.moves.iter().map(|found| (planned_at(found), end_of(found).clone()));
    let moves = MoveSet::new(moves.chain(implicit.map(|found| (found.from.clone(), found.to.clone()))))?;
    let lasting: FxHashSet<_> = plan.declared().flat_map(Address::module_prefixes).collect();
    let (mut steps, rest) = whole_modules(&moves, &occupied, |module| !lasting.contains(module));
    steps.extend(rest.into_iter().map(|(from, to)| Step::of(from, to)));

    let keyed: FxHashSet<Address> = plan
        .changes
        .iter()
        .map(|change| &change.address)
        .filter(|address| address.key != Key::None)
        .map(Address::resource)
        .collect();
    let is_whole_resource = |step: &&Step| matches!(&step.from, Target::Resource(from) if keyed.contains(from) && *step.to.key() == Key::None);
    if let Some(step) = steps.iter().find(is_whole_resource) {
        return Err(refuse(format!("a block from {} to {} would take its other instances along", step.from, step.to)));
    }
    steps.splice(..0, report.type_changes());
    drop_existing(&mut steps, sources)?;
    let doubted = report.doubted_targets();
    let is_likely: Vec<bool> = steps.iter().map(|step| doubted.contains(&step.to)).collect();
    Ok(Blocks(steps.into_iter().zip(is_likely).collect()))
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

/// Where a new block must start for the object that is stored at `from`: where the existing ones end. Terraform's own
/// move between `a` and `a[0]` is no block, and stops once a block names the resource.
pub fn start_of<'a>(from: &'a Address, redirected_to: Option<&'a Address>, sources: &Sources) -> &'a Address {
    redirected_to.filter(|to| !from.is_implicit_move(to) || sources.block_moving(from).is_some()).unwrap_or(from)
}

/// Where a new block must end. A module's block for a change of type goes the rest of the way, unless it has been
/// followed already.
fn end_of(found: &Move) -> &Address {
    found.before_type_block.as_ref().filter(|_| found.redirected_to.is_none()).unwrap_or(&found.to)
}

/// A change of type has a block of its own, which comes first.
fn planned_at(found: &Move, sources: &Sources) -> Address {
    match found.needs_type_block() {
        true => found.to.with_key(found.from.key.clone()),
        false => start_of(&found.from, found.redirected_to.as_ref(), sources).clone(),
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
        .then(|| format!("{what} {engine} {}.{}, and this plan is older", needed.0, needed.1))
}

/// Terraform rejects two blocks that share one end but not the other.
fn drop_existing(steps: &mut Vec<Step>, sources: &Sources) -> Result<()> {
    let mut known = FxHashSet::default();
    let by_end = |end: fn(&Step) -> &Target| -> FxHashMap<_, _> {
        sources.moved.iter().map(|block| ((&block.module, end(&block.step)), block)).collect()
    };
    let (by_from, by_to) = (by_end(|step| &step.from), by_end(|step| &step.to));
    let modules: FxHashSet<_> = sources.moved.iter().map(|block| &block.module).collect();
    for (position, step) in steps.iter().enumerate() {
        for &module in &modules {
            let (from, to) = (step.from.within(module), step.to.within(module));
            let same_from = from.as_ref().and_then(|from| by_from.get(&(module, from)));
            let Some(block) = same_from.or_else(|| by_to.get(&(module, to.as_ref()?))) else { continue };
            if from.as_ref() != Some(&block.step.from) || to.as_ref() != Some(&block.step.to) {
                let problem = format!(
                    "{}: this moved block conflicts with the move from {} to {}",
                    block.position, step.from, step.to
                );
                return Err(Error::new(
                    problem,
                    "Delete or correct it and plan again. Or change the state:\n  tfrekey apply",
                ));
            }
            known.insert(position);
        }
    }
    let mut positions = 0..;
    steps.retain(|_| positions.next().is_some_and(|position| !known.contains(&position)));
    Ok(())
}
