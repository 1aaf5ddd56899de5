//! Finds two instances that are one real object.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::matching::assignment::Assignment;
use crate::matching::doubt::Suspicion;
use crate::matching::instances::{Prior, PriorId};
use crate::matching::lookalikes::Candidates;
use crate::model::change::Action;
use crate::model::value::Mask;
use crate::model::value::compare::fingerprint;

/// Destroying the spare instance would delete the object that the other still manages.
pub fn find(assignment: &Assignment<'_>, ambiguous: &[Candidates]) -> Vec<(PriorId, Suspicion)> {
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
        // One that has an address goes before one that may get one.
        match whole(prior) {
            Some(whole) if !assignment.is_open(id) => drop(kept.insert(whole, id)),
            Some(whole) if undecided.contains(&id) => _ = kept.entry(whole).or_insert(id),
            _ => {}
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
