//! Finds created objects that have a destroyed one's identifying value, under any name or type.

use rustc_hash::{FxHashMap, FxHashSet};

use super::is_another_secret;
use crate::matching::assignment::Assignment;
use crate::matching::doubt::Suspicion;
use crate::matching::identity::{Feature, Role};
use crate::matching::instances::{PlannedId, PriorId};
use crate::matching::limits::MOST_SUCCESSORS;
use crate::model::value::Value;
use crate::model::value::compare::loose_digest;

pub fn find(assignment: &Assignment<'_>, removed: &FxHashSet<PriorId>) -> Vec<(PriorId, Suspicion)> {
    let (instances, identities) = (assignment.instances, assignment.identities);
    let mut created = FxHashMap::<u64, Vec<(PlannedId, &Feature<'_>)>>::default();
    for planned in instances.planned.indices().filter(|&own| assignment.is_free(own)) {
        for own in identities.of_planned(planned).iter().filter(|own| own.is_unique) {
            created.entry(loose_digest(own.leaf)).or_default().push((planned, own));
        }
    }
    let suspect = |prior: PriorId| {
        let shared = identities.of_prior(prior).iter().filter(|own| own.is_unique).filter_map(|before| {
            let holders = created.get(&loose_digest(before.leaf))?.iter().take(MOST_SUCCESSORS);
            holders
                .copied()
                .find(|&(planned, after)| suggests(assignment, (prior, before), (planned, after), removed))
                .map(|(planned, after)| (before, planned, after))
        });
        let (before, planned, after) =
            shared.max_by_key(|(before, ..)| (before.role_with(before), std::cmp::Reverse(before.position)))?;
        Some((
            prior,
            Suspicion::Successor {
                successor: instances.planned[planned].address().clone(),
                attribute: instances.attribute_name(prior, before.path),
                // Only the new code may show that a value such as `account-2` is made from the position.
                is_by_name: before.may_name() && !before.role_with(after).is_index(),
                can_move: instances.are_compatible(prior, planned),
            },
        ))
    };
    instances.priors.indices().filter(|&prior| assignment.is_open(prior)).filter_map(suspect).collect()
}

fn suggests(
    assignment: &Assignment<'_>,
    (prior, before): (PriorId, &Feature<'_>),
    (planned, after): (PlannedId, &Feature<'_>),
    removed: &FxHashSet<PriorId>,
) -> bool {
    let instances = assignment.instances;
    let (object, new) = (&instances.priors[prior], &instances.planned[planned]);
    if object.planned_at == Some(planned) || (instances.is_toggle(prior, planned) && !before.is_called_name()) {
        return false;
    }
    if is_another_secret(instances, prior, planned) {
        return false;
    }
    if before.digest != after.digest || object.address().type_name != new.address().type_name {
        // Where the block's other members are still there, this one has not become another type.
        let is_whole_block =
            !instances.blocks[object.block].priors.iter().take(MOST_SUCCESSORS).any(|&own| !assignment.is_open(own));
        let is_copy = before.leaf == after.leaf && before.may_name() && after.may_name();
        return is_copy && (is_whole_block || !removed.contains(&prior));
    }
    // A newcomer on a leaver's port is another object where the keys say so. One on its address range may be a rename.
    let has_other_key = || {
        assignment.identities.lost(prior).is_some_and(|lost| lost.role == Role::Key)
            || assignment.identities.conflicts(prior, planned).iter().any(|conflict| conflict.role == Role::Key)
    };
    match before.role_with(after) {
        Role::Setting | Role::Detail => false,
        Role::Index => matches!(before.leaf, Value::Text(_)) && new.address().key_names().next().is_some(),
        Role::Number => !has_other_key(),
        Role::Text | Role::Name | Role::Key => true,
    }
}
