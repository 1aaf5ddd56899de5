//! Puts a pair into words, as far as its values may be shown.

use super::{Grounds, Move};
use crate::matching::board::{Basis, Pair};
use crate::matching::cast::{Cast, OldId, PlaceId};
use crate::value::compare::each_difference;
use crate::value::{Mask, Value};

/// Longer values are named, not shown.
const LONGEST_SHOWN: usize = 120;

pub fn describe(cast: &Cast<'_>, pair: &Pair) -> Move {
    let old = &cast.olds[pair.old];
    let unknown = cast.shape(pair.place).gaps.iter().filter(|gap| gap.is_argument).map(|gap| gap.path);
    let evidence = evidence(cast, pair);
    let reason = &pair.reason;
    Move {
        from: old.source.clone(),
        to: cast.places[pair.place].address().clone(),
        confidence: pair.reason.confidence,
        because: reason.doubt.as_ref().map_or_else(|| evidence.clone(), |doubt| format!("{evidence}; {doubt}")),
        changes: changes(cast, pair.old, pair.place),
        redirected_to: old.change.previous.as_ref().map(|_| old.address().clone()),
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
fn evidence(cast: &Cast<'_>, pair: &Pair) -> String {
    let (secrets, place) = (&cast.plan.secrets, cast.places[pair.place].address());
    let deciding: Mask = pair.reason.deciding.iter().copied().collect();
    let mut leaves = Vec::<(String, Option<String>)>::new();
    if !deciding.is_empty() {
        cast.olds[pair.old].value().each_leaf(Mask::NONE, |trail, leaf: &Value| {
            if trail.is_under(&deciding) {
                let name = secrets.name(place, trail);
                match leaves.iter_mut().find(|(known, _)| *known == name) {
                    // One item of a list would mislead.
                    Some((_, shown)) => *shown = Some(String::new()),
                    None => leaves.push((name, secrets.reveal(place, trail, leaf))),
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
pub fn changes(cast: &Cast<'_>, old: OldId, place: PlaceId) -> Vec<String> {
    let new = &cast.places[place];
    // Another occupant's computed values say nothing about this object.
    let skipped = if new.keeps_occupant() && new.occupant != Some(old) { cast.skipped(place) } else { Mask::NONE };
    let mut names = Vec::new();
    each_difference(cast.olds[old].value(), new.value(), skipped, |trail| {
        names.push(cast.plan.secrets.name(new.address(), trail))
    });
    names.dedup();
    names
}
