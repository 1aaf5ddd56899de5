//! Checks the objects that get no move. It is safe to destroy one only if nothing suggests that it should be kept.
//!
//! - `removed.rs` finds the objects that are evidently meant to go, with the facts from `newcomers.rs`.
//! - This file reports the others as ambiguous, if a free instance may be meant for them.
//! - `same_objects.rs`, `successors.rs` and `shifts.rs` each look for one kind of [`Suspicion`]. `handovers.rs` helps
//!   the last of them.

mod handovers;
mod newcomers;
mod removed;
mod same_objects;
mod shifts;
mod successors;

use rustc_hash::{FxHashMap, FxHashSet};

use super::groups::groups;
use super::lookup::{only, with_equal_values};
use super::modules::ModuleMapping;
use super::{Assignment, Candidates, Group, PlannedId, PriorId, Suspicion};
use crate::model::value::Path;

#[derive(Default)]
pub struct Unpaired {
    /// The objects and instances that may belong together, although nothing shows which belongs where.
    pub ambiguous: Vec<Candidates>,
    pub suspicions: Vec<(PriorId, Suspicion)>,
    /// For each unpaired object: the object and attribute that a person would recognise its member by. For a password,
    /// that may be the `name` of the user that refers to it.
    pub recognised_by: FxHashMap<PriorId, (PriorId, Path)>,
}

/// `known_removals` are the objects that a hint or the old code shows are meant to go. `replaced` are those that a
/// second plan has replaced even after a move.
pub fn judge<'a>(
    assignment: &Assignment<'a>,
    mapping: &ModuleMapping<'a>,
    known_removals: &FxHashSet<PriorId>,
    replaced: &[PriorId],
) -> Unpaired {
    let mut removed = removed::find(assignment, known_removals);
    removed.extend(replaced);
    let ambiguous = ambiguous(assignment, &groups(assignment, mapping), &removed);

    // `SameObject` is reported even if the user gave `--removed`, since the real object is still needed. The other
    // suspicions are raised only for an object that is not accounted for yet.
    let mut suspicions = same_objects::find(assignment, &ambiguous);
    let mut accounted_for: FxHashSet<PriorId> = ambiguous.iter().flat_map(|group| &group.priors).copied().collect();
    accounted_for.extend(known_removals.iter().chain(replaced).chain(suspicions.iter().map(|(prior, _)| prior)));
    let more = successors::find(assignment, &removed).into_iter().chain(shifts::find(assignment, &removed));
    suspicions.extend(more.filter(|(prior, _)| accounted_for.insert(*prior)));
    suspicions.sort_by_key(|(prior, _)| *prior);
    Unpaired { ambiguous, suspicions, recognised_by: recognised_by(assignment) }
}

/// Sorts the remaining objects and instances into sets of candidates. Those with equal values are collected first,
/// because that gives small sets, which one short hint can settle.
fn ambiguous<'a>(assignment: &Assignment<'a>, groups: &[Group<'a>], removed: &FxHashSet<PriorId>) -> Vec<Candidates> {
    let instances = assignment.instances;
    let (mut found, mut used_priors, mut used_planned) = (Vec::new(), removed.clone(), FxHashSet::default());
    for needs_equal_values in [true, false] {
        for group in groups {
            let mut rest = group.unpaired(assignment);
            rest.priors.retain(|&prior| {
                // If a block loses one object and keeps others, that object is not meant for a block with another name.
                let stays_with_block = group.is_across_names() && instances.old_block(prior).keeps_an_address;
                !used_priors.contains(&prior) && !instances[prior].is_untouched() && !stays_with_block
            });
            rest.planned.retain(|&planned| !used_planned.contains(&planned) && !instances[planned].is_untouched());
            let sets =
                if needs_equal_values { with_equal_values(instances, &rest.priors, &rest.planned) } else { vec![rest] };
            for set in sets.into_iter().flat_map(|set| split(assignment, set)) {
                used_priors.extend(set.priors.iter().copied());
                used_planned.extend(set.planned.iter().copied());
                found.push(set);
            }
        }
    }
    found.sort_by_key(|set| set.priors[0]);
    found
}

/// Splits candidates into the parts between which no pair is possible. An object that fits no instance is left out.
fn split(assignment: &Assignment<'_>, mut rest: Candidates) -> Vec<Candidates> {
    if !rest.is_small() {
        return vec![rest];
    }
    let instances = assignment.instances;
    let is_possible = |prior: PriorId, planned: PlannedId| {
        // An object that no value identifies is a candidate even for an instance with another provider configuration.
        // For any other object, `successors.rs` reports the instance that has its name.
        let is_anonymous = || assignment.identities.recognised_by(prior).is_none_or(|(role, _)| !role.identifies());
        (instances.are_compatible(prior, planned) || is_anonymous())
            && !instances.is_toggle(prior, planned)
            && !assignment.check_references(prior, planned).refutes()
    };
    let mut parts = Vec::new();
    while let Some(first) = rest.priors.pop() {
        // The part takes the instances that its objects fit, then the objects that fit those, until it stops growing.
        let (mut part, mut size) = (Candidates { priors: vec![first], planned: Vec::new() }, 0);
        while size < part.priors.len() {
            size = part.priors.len();
            part.planned
                .extend(rest.planned.extract_if(.., |&mut new| part.priors.iter().any(|&old| is_possible(old, new))));
            part.priors
                .extend(rest.priors.extract_if(.., |&mut old| part.planned.iter().any(|&new| is_possible(old, new))));
        }
        part.priors.sort_unstable();
        part.planned.sort_unstable();
        // An object whose only candidate is its present address simply stays.
        let stays = only(&part.planned)
            .is_some_and(|&planned| instances[planned].occupant.is_some_and(|occupant| part.priors == [occupant]));
        parts.extend((!part.planned.is_empty() && !stays).then_some(part));
    }
    parts
}

/// An object is recognised by its name, or else by a name in its member, or else by the best value that it has.
fn recognised_by(assignment: &Assignment<'_>) -> FxHashMap<PriorId, (PriorId, Path)> {
    let (mut recognised_by, mut member_names, mut unnamed) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
    for prior in assignment.unpaired() {
        let best = assignment.identities.recognised_by(prior);
        recognised_by.extend(best.map(|(_, path)| (prior, (prior, path))));
        match best {
            Some((role, path)) if role.may_be_name() => {
                member_names.entry(assignment.members.first_of_member[prior]).or_insert((prior, path));
            }
            _ => unnamed.push(prior),
        }
    }
    recognised_by.extend(
        unnamed
            .into_iter()
            .filter_map(|prior| Some((prior, *member_names.get(&assignment.members.first_of_member[prior])?))),
    );
    recognised_by
}
