//! Finds the destroyed objects whose name turns up in a created instance, of any block or type. That instance is the
//! object's *successor*. It may be meant to be the same object, although the evidence was not enough for a move.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::matching::identity::AttributeValue;
use crate::matching::limits::MAX_SUCCESSORS;
use crate::matching::secrets::is_different_secret;
use crate::matching::{Assignment, PlannedId, PriorId, Suspicion};
use crate::model::value::Value;
use crate::model::value::compare::loose_digest;

pub fn find(assignment: &Assignment<'_>, removed: &FxHashSet<PriorId>) -> Vec<(PriorId, Suspicion)> {
    let (instances, identities) = (assignment.instances, assignment.identities);
    let mut new_values = FxHashMap::<u64, Vec<(PlannedId, &AttributeValue<'_>)>>::default();
    for planned in assignment.free() {
        for value in identities.of_planned(planned).iter().filter(|value| value.is_unique) {
            new_values.entry(loose_digest(value.leaf)).or_default().push((planned, value));
        }
    }
    let suspicion = |prior: PriorId| {
        let successors = identities.of_prior(prior).iter().filter(|before| before.is_unique).filter_map(|before| {
            let mut with_value = new_values.get(&loose_digest(before.leaf))?.iter().copied().take(MAX_SUCCESSORS);
            Some((before, with_value.find(|&after| is_successor(assignment, (prior, before), after, removed))?))
        });
        let (before, (planned, after)) = successors.min_by_key(|(before, _)| before.strongest_first())?;
        Some(Suspicion::Successor {
            successor: instances[planned].address().clone(),
            attribute: instances.attribute_name(prior, before.path),
            // It may be only the new code that shows that a value such as `account-2` is made from the position.
            is_by_name: before.may_be_name() && !before.role_with(after).is_index(),
            can_move: instances.are_compatible(prior, planned),
        })
    };
    assignment.unpaired().filter_map(|prior| Some((prior, suspicion(prior)?))).collect()
}

/// Whether this value, which both have, is a reason to stop.
fn is_successor(
    assignment: &Assignment<'_>,
    (prior, before): (PriorId, &AttributeValue<'_>),
    (planned, after): (PlannedId, &AttributeValue<'_>),
    removed: &FxHashSet<PriorId>,
) -> bool {
    let (instances, identities) = (assignment.instances, assignment.identities);
    let (object, instance) = (&instances[prior], &instances[planned]);
    // `blue[0]` is switched off and `green[0]` on. Such alternatives share many values, so only a name counts for them.
    let is_toggle = instances.is_toggle(prior, planned) && !before.is_called_name();
    if object.planned_at == Some(planned) || is_toggle || is_different_secret(instances, prior, planned) {
        return false;
    }
    // In another attribute or another type, the value must be exactly the same, and look like a name on both sides.
    if before.digest != after.digest || object.address().type_name != instance.address().type_name {
        // If one member is removed while the rest of its block is kept, it has not turned into another type.
        let mut siblings = instances.old_block(prior).priors.iter().take(MAX_SUCCESSORS);
        let is_only_one_removed = removed.contains(&prior) && siblings.any(|&sibling| !assignment.is_unpaired(sibling));
        return before.leaf == after.leaf && before.may_be_name() && after.may_be_name() && !is_only_one_removed;
    }
    let role = before.role_with(after);
    if role.is_index() {
        // `name = "db-1"` turns up under a key, where no index can have produced it.
        matches!(before.leaf, Value::Text(_)) && instance.address().key_names().next().is_some()
    } else if role.is_number() {
        // A new member may take over a port. That is no reason to stop if the keys show that it is another member.
        let mut conflicts = identities.conflicts(prior, planned).into_iter().chain(identities.lost_name(prior));
        !conflicts.any(|conflict| conflict.role.is_in_key())
    } else {
        role.may_be_name()
    }
}
