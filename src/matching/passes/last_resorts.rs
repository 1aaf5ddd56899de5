//! The passes that run when no evidence tells the candidates apart.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;

use crate::matching::lookup::with_equal_values;
use crate::matching::{Assignment, Evidence, Group, Pair, PlannedId, PriorId};

/// Pairs the one object and the one instance of a group that never had others, as when `a` becomes `a["main"]`. Being
/// the last two that are left over is not enough, since one member may have been removed and another added.
pub fn only_candidate(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<Pair> {
    let (&[prior], &[planned]) = (&*group.priors, &*group.planned) else { return Vec::new() };
    let (instances, pair) = (assignment.instances, assignment.candidate(prior, planned, Evidence::OnlyCandidate));

    // If `["bob"]` goes and `["carol"]` comes, only a shared name can show that they are one object.
    let old_keys = instances[prior].address().keys().skip(group.depth);
    let mut keys = old_keys.zip(instances[planned].address().keys().skip(group.module.len()));
    let changes_key = keys.any(|(old, new)| old.name().zip(new.name()).is_some_and(|(old, new)| old != new));
    let is_other_member = changes_key && !pair.identity.role.may_be_name();

    // A block with another name must at least have the same values.
    let is_other_block = group.is_across_names() && !instances.agree(prior, planned);
    if is_other_member || is_other_block { Vec::new() } else { vec![pair] }
}

/// Leaves objects where the plan has them. An object that may belong elsewhere stays unpaired, and is reported later.
pub fn stay(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<Pair> {
    let instances = assignment.instances;
    // These objects and instances have the same values as some unpaired counterpart.
    let contested = LazyCell::new(|| {
        let unpaired = group.unpaired(assignment);
        let equal = with_equal_values(instances, &unpaired.priors, &unpaired.planned);
        let priors: FxHashSet<PriorId> = equal.iter().flat_map(|equal| &equal.priors).copied().collect();
        let planned: FxHashSet<PlannedId> = equal.iter().flat_map(|equal| &equal.planned).copied().collect();
        (priors, planned)
    });
    let stays = |prior: PriorId, planned: PlannedId| {
        if instances[prior].is_untouched() {
            return true;
        }
        // An object that would refer to another object than before may belong to another member.
        if assignment.check_outgoing_references(prior, planned).refutes() {
            return false;
        }
        // An object whose settings alone are updated, or whose known values all stay, has no reason to leave.
        let is_edit =
            instances.is_edit_in_place(planned) && assignment.identities.differ_only_in_settings(prior, planned);
        if is_edit || instances.agree(prior, planned) {
            return true;
        }
        // Any other object stays unless it, or its instance, has an exact match elsewhere.
        let (contested_objects, contested_instances) = &*contested;
        !contested_objects.contains(&prior) && !contested_instances.contains(&planned)
    };
    let occupants = group.priors.iter().filter_map(|&prior| Some((prior, instances[prior].planned_at?)));
    let staying = occupants.filter(|&(prior, planned)| assignment.can_pair(prior, planned) && stays(prior, planned));
    staying.map(|(prior, planned)| assignment.candidate(prior, planned, Evidence::Address)).collect()
}
