//! What is left when no evidence tells rivals apart: having none, and being there already.

use rustc_hash::FxHashSet;

use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::Evidence;
use crate::matching::identity::Role;
use crate::matching::instances::{PlannedId, PriorId};
use crate::matching::lookalikes::buckets;
use crate::matching::scope::Group;

/// Being the last pair left is no evidence, so there must never have been others.
pub fn only_candidate<'a>(assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
    let (instances, (&[prior], &[planned])) = (assignment.instances, (&*group.priors, &*group.planned)) else {
        return Vec::new();
    };
    let pair = assignment.candidate(prior, planned, Evidence::OnlyCandidate);
    let (from, to) = (instances.priors[prior].address(), instances.planned[planned].address());
    // When "bob" leaves a `for_each` and "carol" joins, only something that identifies can make them one.
    let mut keys = from.keys().skip(group.depth).zip(to.keys().skip(group.module.len()));
    let is_swap = keys.any(|(from, to)| from.name().zip(to.name()).is_some_and(|(from, to)| from != to));
    let fits =
        (!is_swap || pair.identity.role >= Role::Text) && (!group.is_across_names() || instances.agree(prior, planned));
    if fits { vec![pair] } else { Vec::new() }
}

/// Where others fit the address better than its occupant does, the group is reported as ambiguous instead.
pub fn stay<'a>(assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
    let instances = assignment.instances;
    let contested = std::cell::LazyCell::new(|| {
        let open = group.unpaired(assignment);
        let lookalikes = buckets(instances, &open.priors, &open.planned);
        let priors: FxHashSet<_> = lookalikes.iter().flat_map(|bucket| bucket.priors.clone()).collect();
        (priors, lookalikes.into_iter().flat_map(|bucket| bucket.planned).collect::<FxHashSet<_>>())
    });
    let stays = |prior: PriorId, planned: PlannedId| {
        let is_contested = || contested.0.contains(&prior) || contested.1.contains(&planned);
        let is_edit =
            instances.is_edit_in_place(planned) && assignment.identities.differ_only_in_settings(prior, planned);
        let fits = || is_edit || instances.agree(prior, planned) || !is_contested();
        instances.priors[prior].is_untouched() || (!assignment.forward_verdict(prior, planned).refutes() && fits())
    };
    let own = group.priors.iter().filter_map(|&prior| Some((prior, instances.priors[prior].planned_at?)));
    own.filter(|&(prior, planned)| assignment.allows(prior, planned) && stays(prior, planned))
        .map(|(prior, planned)| assignment.candidate(prior, planned, Evidence::Address))
        .collect()
}
