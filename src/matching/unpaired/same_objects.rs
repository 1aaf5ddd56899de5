//! Finds two addresses that manage the same real object. Destroying one of them would delete it for the other too.
//!
//! That happens when a list has the same item twice, or when an `import` block takes an object that is still in the
//! state.

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::base::text::Text;
use crate::matching::{Assignment, Candidates, PriorId, Suspicion};
use crate::model::change::{Action, Change};
use crate::model::value::Mask;
use crate::model::value::compare::fingerprint;

fn type_and_id(change: &Change) -> Option<(&Text, &Text)> {
    Some((&change.address.type_name, change.before.id()?))
}

pub fn find(assignment: &Assignment<'_>, ambiguous: &[Candidates]) -> Vec<(PriorId, Suspicion)> {
    let instances = assignment.instances;
    let with_id = |prior: PriorId| Some((prior, type_and_id(instances[prior].change)?));
    let destroyed = assignment.unpaired().filter(|&prior| instances[prior].change.action != Action::Forget);
    let destroyed: Vec<_> = destroyed.filter_map(with_id).collect();
    let destroyed_ids: FxHashSet<_> = destroyed.iter().map(|&(_, id)| id).collect();
    let with_such_id: Vec<_> =
        instances.priors.indices().filter_map(with_id).filter(|(_, id)| destroyed_ids.contains(id)).collect();
    let times_used = with_such_id.iter().counts_by_with_hasher(|&(_, id)| id, FxBuildHasher);

    // An id alone is not enough, because some types give all their objects the same one. All values must be equal.
    let whole = |prior: PriorId| fingerprint(instances[prior].value(), Mask::NONE);
    let undecided: FxHashSet<PriorId> = ambiguous.iter().flat_map(|group| &group.priors).copied().collect();
    let mut kept = FxHashMap::default();
    for &(prior, id) in with_such_id.iter().filter(|(_, id)| times_used[id] > 1) {
        // An object that has an address takes precedence over one that may yet get one.
        if !assignment.is_unpaired(prior) {
            kept.insert((id, whole(prior)), prior);
        } else if undecided.contains(&prior) {
            kept.entry((id, whole(prior))).or_insert(prior);
        }
    }
    let imports = instances.plan.changes.iter().filter(|change| change.is_import);
    let imports: FxHashMap<_, _> = imports.filter_map(|import| Some((type_and_id(import)?, import))).collect();

    let other_address = |prior: PriorId, id| {
        let (object, is_id_shared) = (&instances[prior], times_used[&id] > 1);
        // An imported object lacks the values that only the code sets. So an equal id is enough, unless other objects
        // have that id too.
        if let Some(import) = imports.get(&id).filter(|import| !is_id_shared || import.before == *object.value()) {
            return Some(import.address.clone());
        }
        if !is_id_shared {
            return None;
        }
        let &duplicate = kept.get(&(id, whole(prior)))?;
        let is_same =
            instances[duplicate].provider == object.provider && instances[duplicate].value() == object.value();
        (duplicate != prior && is_same).then(|| instances[duplicate].real_address.clone())
    };
    destroyed
        .iter()
        .filter_map(|&(prior, id)| Some((prior, Suspicion::SameObject(other_address(prior, id)?))))
        .collect()
}
