//! Instances that the plan cannot tell apart: two that are one real object, and lists that may have shifted unseen.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::matching::assignment::{Assignment, Pair};
use crate::matching::code::may_count_a_list;
use crate::matching::doubt::{Evidence, Suspicion};
use crate::matching::identity::Role;
use crate::matching::instances::{Prior, PriorId};
use crate::matching::lookalikes::Bucket;
use crate::matching::outputs::Outputs;
use crate::model::address::Key;
use crate::model::change::Action;
use crate::model::value::Mask;
use crate::model::value::compare::fingerprint;

/// Destroying the spare instance would delete the object that the other still manages.
pub fn same_objects(assignment: &Assignment<'_>, ambiguous: &[Bucket]) -> Vec<(PriorId, Suspicion)> {
    let instances = assignment.instances;
    let key = |prior: &Prior<'_>| Some((prior.address().type_name.clone(), prior.value().id()?.clone()));
    let is_destroyed =
        |&prior: &PriorId| assignment.is_open(prior) && instances.priors[prior].change.action != Action::Forget;
    let wanted: FxHashSet<_> =
        instances.priors.indices().filter(is_destroyed).filter_map(|own| key(&instances.priors[own])).collect();
    let undecided: FxHashSet<PriorId> = ambiguous.iter().flat_map(|group| &group.priors).copied().collect();
    let (mut sharing_id, mut kept) = (FxHashMap::<_, usize>::default(), FxHashMap::default());
    let whole = |prior: &Prior<'_>| {
        Some((key(prior).filter(|key| wanted.contains(key))?, fingerprint(prior.value(), Mask::NONE)))
    };
    for (id, prior) in instances.priors.iter_enumerated().filter(|_| !wanted.is_empty()) {
        let Some(key) = key(prior) else { continue };
        *sharing_id.entry(key).or_default() += 1;
        if (!assignment.is_open(id) || undecided.contains(&id))
            && let Some(whole) = whole(prior)
        {
            kept.entry(whole)
                .and_modify(|known| {
                    if !assignment.is_open(id) {
                        *known = id
                    }
                })
                .or_insert(id);
        }
    }
    let imports = instances.plan.changes.iter().filter(|change| change.is_import);
    let imported: FxHashMap<_, _> =
        imports.filter_map(|own| Some(((own.address.type_name.clone(), own.before.id()?.clone()), own))).collect();
    let twin = |id: PriorId| {
        let prior = &instances.priors[id];
        let key = key(prior)?;
        // An import lacks what only the code sets, so its id must do, unless the type gives all instances the same one.
        if let Some(import) = imported.get(&key).filter(|own| sharing_id[&key] == 1 || own.before == *prior.value()) {
            return Some(import.address.clone());
        }
        let is_shared = sharing_id[&key] > 1;
        let other = *kept.get(&is_shared.then(|| whole(prior))??).filter(|&&other| other != id)?;
        let other = &instances.priors[other];
        (other.provider == prior.provider && other.value() == prior.value()).then(|| other.origin.clone())
    };
    instances
        .priors
        .indices()
        .filter(is_destroyed)
        .filter_map(|id| Some((id, Suspicion::SameObject(twin(id)?))))
        .collect()
}

/// The staying objects that something gives to another index, and the last ones of lists of alike instances.
pub fn shifts(assignment: &Assignment<'_>, removed: &FxHashSet<PriorId>) -> Vec<(PriorId, Suspicion)> {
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
