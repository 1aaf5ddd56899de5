//! Finds lists that may have shifted although nothing moves.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::matching::assignment::{Assignment, Pair};
use crate::matching::code::may_count_a_list;
use crate::matching::doubt::{Evidence, Suspicion};
use crate::matching::identity::Role;
use crate::matching::instances::PriorId;
use crate::matching::outputs::Outputs;
use crate::model::address::Key;

/// The staying objects that something gives to another index, and the last ones of lists of alike instances.
pub fn find(assignment: &Assignment<'_>, removed: &FxHashSet<PriorId>) -> Vec<(PriorId, Suspicion)> {
    let (instances, identities, members) = (assignment.instances, assignment.identities, assignment.members);
    let mut found = Vec::new();
    // `--ignore` says nothing about who belongs at an address.
    let is_told = |pair: &Pair| pair.is_told && pair.evidence != Evidence::Address;
    let still = instances.blocks.iter().filter(|block| {
        let is_list = block.planned.iter().any(|&own| instances.planned[own].is_held_by_position);
        is_list
            && !block.priors.iter().any(|&own| assignment.is_moving(own) || assignment.pair(own).is_some_and(is_told))
    });
    let still: Vec<_> = still.collect();
    let outputs = Outputs::new(instances, &still);
    // If any value of its member goes with it, the last one is not like the others.
    let is_unlike = |&prior: &PriorId| {
        let mut values = identities.of_prior(prior).iter();
        removed.contains(&prior)
            || values.any(|own| own.attribute.is_compared && !own.is_kept && !own.attribute.is_numbered())
    };
    let open = || instances.priors.indices().filter(|&prior| assignment.is_open(prior));
    let known: FxHashSet<PriorId> =
        open().filter(|own| is_unlike(own) || outputs.drops(*own)).map(|own| members.of[own]).collect();
    let renumbered: FxHashMap<_, _> = still.iter().flat_map(|block| identities.renumbered(block)).collect();
    for prior in still.iter().flat_map(|block| &block.priors).copied() {
        let traded = |planned| {
            let mut conflicts = identities.conflicts(prior, planned).into_iter();
            let conflict = conflicts.find(|conflict| conflict.is_traded && conflict.role >= Role::Name);
            let path = conflict.map(|conflict| conflict.path).or(renumbered.get(&prior).copied())?;
            Some(instances.attribute_name(prior, path))
        };
        let suspicion = match assignment.planned_for(prior) {
            Some(planned) => outputs.trade(prior).or_else(|| traded(planned)).map(Suspicion::Traded),
            None => (!known.contains(&members.of[prior]) && ends_alike_list(assignment, prior))
                .then_some(Suspicion::AlikeList),
        };
        found.extend(suspicion.map(|suspicion| (prior, suspicion)));
    }
    found
}

/// Whether its index goes only because a list got shorter. One that was set aside lies beyond a gap.
fn ends_alike_list(assignment: &Assignment<'_>, prior: PriorId) -> bool {
    let (instances, address) = (assignment.instances, assignment.instances.priors[prior].address());
    let follows_list = |(level, key): (usize, &Key)| {
        let sibling = |index: u64| address.with_key_at(level, Key::Index(index));
        key.index().and_then(|index| index.checked_sub(1)).is_some_and(|before| {
            instances.find_planned(&sibling(0)).is_some()
                && instances.find_planned_prior(&sibling(before)).is_some()
                && may_count_a_list(instances.plan, &address.list_at(level))
        })
    };
    !instances.plan.is_partial
        && instances.priors[prior].planned_at.is_none()
        && address.keys().enumerate().any(follows_list)
}
