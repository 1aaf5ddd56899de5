//! Every value that the plan knows equals the old one, in one old object only.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Evidence, MOST_DECIDING};
use crate::matching::assignment::{Assignment, Basis, Pair, Reason};
use crate::matching::census::{is_name, key_spells, value_counts, value_digest};
use crate::matching::instances::{Instances, PlannedId, PriorId};
use crate::matching::lookalikes::sole_matches;
use crate::matching::modules::Origin;
use crate::matching::scope::{Breadth, Group};
use crate::report::Confidence;
use crate::value::{Path, Value};

pub struct Attributes;

impl Evidence for Attributes {
    fn can_relax(&self) -> bool {
        true
    }

    fn propose<'a>(&self, assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
        let instances = assignment.instances;
        let mut matches = sole_matches(instances, &group.priors, &group.planned);
        let is_one_instance = group.breadth == Breadth::Block && group.is_one_instance(assignment);
        let is_carried = is_one_instance && group.origin != Origin::SameAddress;
        // An object that also agrees with the planned instance that it has needs more than values to leave it.
        let is_content = |prior: PriorId, planned| {
            instances.priors[prior].planned_at.is_some_and(|own| own != planned && instances.agree(prior, own))
        };
        matches.retain(|&(prior, planned)| {
            assignment.allows(prior, planned) && (is_carried || !is_content(prior, planned))
        });
        if matches.is_empty() {
            return Vec::new();
        }
        let counts = value_counts(instances, &group.priors);
        let is_alone = group.priors.len() == 1;
        let mut pairs = Vec::new();
        for (prior, planned) in matches {
            let (deciding, has_text) = deciding(instances, &counts, group.priors.len(), planned);
            // Any two anonymous objects are alike, so only a shared block and module instance ties them.
            let is_weak = !has_text && !is_one_instance && (is_alone || group.breadth != Breadth::Block);
            let mut reason = match () {
                () if is_weak && !assignment.is_relaxed => continue,
                () if is_weak => {
                    Reason::new(Confidence::Likely, Basis::Alone, "the only one like it, but nothing names it")
                }
                () if is_alone && is_carried => {
                    Reason::new(Confidence::Certain, Basis::Context, "moves with its module instance")
                }
                () if is_alone => {
                    Reason::new(Confidence::Certain, Basis::Alone, "the only one, and every known value agrees")
                }
                () if deciding.is_empty() => {
                    Reason::new(Confidence::Certain, Basis::Values, "the only one with these values")
                }
                () => Reason::new(Confidence::Certain, Basis::Values, ""),
            };
            reason.deciding = deciding;
            group.underpin(&mut reason);
            pairs.push(Pair { prior, planned, reason });
        }
        pairs
    }
}

/// The fewest and most readable attributes that tell the planned instance from the others, and whether it has any text at all.
fn deciding(
    instances: &Instances<'_>,
    counts: &FxHashMap<u64, usize>,
    rivals: usize,
    planned: PlannedId,
) -> (Vec<Path>, bool) {
    let (mut ranked, mut has_text) = (Vec::new(), false);
    let address = instances.planned[planned].address();
    instances.planned[planned].value().each_leaf(&instances.mask(planned).hidden, |trail, leaf| {
        has_text |= matches!(leaf, Value::Text(_));
        let count = counts.get(&value_digest(trail.path, leaf)).copied().unwrap_or(rivals);
        if count < rivals || (rivals == 1 && key_spells(address, leaf)) {
            ranked.push(((count, Reverse(key_spells(address, leaf)), Reverse(is_name(leaf))), trail.path));
        }
    });
    ranked.sort_by_key(|(rank, _)| *rank);
    let is_unique = ranked.first().is_some_and(|((count, ..), _)| *count == 1);
    let mut paths: Vec<Path> = ranked.into_iter().map(|(_, path)| path).collect();
    paths.dedup();
    paths.truncate(if is_unique { 1 } else { MOST_DECIDING });
    (paths, has_text)
}
