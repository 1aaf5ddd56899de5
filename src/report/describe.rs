//! Puts a pair into words, as far as its values may be shown.

use super::{Grounds, Move};
use crate::matching::assignment::{Basis, Pair};
use crate::matching::instances::{Instances, PlannedId, PriorId};
use crate::value::compare::each_difference;
use crate::value::{Mask, Value};

/// Longer values are named, not shown.
const LONGEST_SHOWN: usize = 120;

pub fn describe(instances: &Instances<'_>, pair: &Pair) -> Move {
    let prior = &instances.priors[pair.prior];
    let unknown = instances.mask(pair.planned).unknowns.iter().filter(|gap| gap.is_argument).map(|gap| gap.path);
    let evidence = evidence(instances, pair);
    let reason = &pair.reason;
    Move {
        from: prior.source.clone(),
        to: instances.planned[pair.planned].address().clone(),
        confidence: pair.reason.confidence,
        because: reason.doubt.as_ref().map_or_else(|| evidence.clone(), |doubt| format!("{evidence}; {doubt}")),
        changes: changes(instances, pair.prior, pair.planned),
        redirected_to: prior.change.previous.as_ref().map(|_| prior.address().clone()),
        grounds: Grounds {
            evidence: reason.doubt.is_some().then_some(evidence),
            is_by_own_values: reason.basis == Basis::Values,
            is_tied: !reason.rests_on.is_empty(),
            may_be_edit: reason.may_be_edit,
            unknown: unknown.collect(),
        },
    }
}

/// The deciding values, as far as they may be shown, then the remark.
fn evidence(instances: &Instances<'_>, pair: &Pair) -> String {
    let (secrets, planned) = (&instances.plan.secrets, instances.planned[pair.planned].address());
    let deciding: Mask = pair.reason.deciding.iter().copied().collect();
    let mut leaves = Vec::<(String, Option<String>)>::new();
    if !deciding.is_empty() {
        instances.priors[pair.prior].value().each_leaf(Mask::NONE, |trail, leaf: &Value| {
            if trail.is_under(&deciding) {
                let name = secrets.name(planned, trail);
                match leaves.iter_mut().find(|(known, _)| *known == name) {
                    // One item of a list would mislead.
                    Some((_, shown)) => *shown = Some(String::new()),
                    None => leaves.push((name, secrets.reveal(planned, trail, leaf))),
                }
            }
        });
    }
    let clause = |(name, shown): (String, Option<String>)| match shown {
        Some(value) if (1..=LONGEST_SHOWN).contains(&value.len()) => format!("{name} = {value}"),
        None if secrets.are_marked => format!("same {name} (sensitive)"),
        _ => format!("same {name}"),
    };
    let values = leaves.into_iter().map(clause).collect::<Vec<_>>().join(", ");
    match (values.is_empty(), pair.reason.remark.is_empty()) {
        (false, false) => format!("{values}; {}", pair.reason.remark),
        (false, true) => values,
        (true, _) => pair.reason.remark.to_string(),
    }
}

/// The attributes that differ, ignored ones too.
pub fn changes(instances: &Instances<'_>, prior: PriorId, planned: PlannedId) -> Vec<String> {
    let new = &instances.planned[planned];
    // Another occupant's computed values say nothing about this object.
    let skipped =
        if new.keeps_occupant() && new.occupant != Some(prior) { instances.skipped(planned) } else { Mask::NONE };
    let mut names = Vec::new();
    each_difference(instances.priors[prior].value(), new.value(), skipped, |trail| {
        names.push(instances.plan.secrets.name(new.address(), trail))
    });
    names.dedup();
    names
}
