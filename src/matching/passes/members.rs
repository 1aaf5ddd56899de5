//! The passes in which an object follows the rest of its member.

use rustc_hash::FxHashMap;

use crate::matching::groups::Breadth;
use crate::matching::members::ListItemId;
use crate::matching::modules::ModuleEvidence;
use crate::matching::{Assignment, Evidence, Group, Pair, PlannedId, PriorId};

/// If `module.m[0]` becomes `module.m["ann"]`, then `module.m[0].a.b` goes to `module.m["ann"].a.b`. The objects of a
/// list inside the module wait, because that list may have shifted too.
pub fn with_module(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<Pair> {
    let is_in_list = |prior: PriorId| assignment.instances[prior].address().key.is_position() && !group.is_lone();
    follow_module(assignment, group, |prior, _| !is_in_list(prior))
}

/// When nothing else has paired the objects of such a list, they keep their indexes. If the list changes its length,
/// that takes equal values or a hint.
pub fn with_module_by_index(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<Pair> {
    let is_trusted = group.priors.len() == group.planned.len() || group.module_evidence == ModuleEvidence::Hint;
    follow_module(assignment, group, |prior, planned| is_trusted || assignment.instances.agree(prior, planned))
}

fn follow_module(
    assignment: &Assignment<'_>,
    group: &Group<'_>,
    is_wanted: impl Fn(PriorId, PlannedId) -> bool,
) -> Vec<Pair> {
    let instances = assignment.instances;
    let lies_directly_in_module = |&prior: &PriorId| instances[prior].address().module.len() == group.depth;
    if group.module_evidence == ModuleEvidence::SameAddress
        || group.breadth != Breadth::Block
        || !group.priors.iter().all(lies_directly_in_module)
    {
        return Vec::new();
    }
    let propose = |&prior: &PriorId| {
        let planned = instances.find_planned(&instances[prior].address().in_module(group.depth, group.module))?;
        (assignment.can_pair_by_references(prior, planned) && is_wanted(prior, planned))
            .then(|| assignment.candidate(prior, planned, Evidence::ModuleInstance))
    };
    group.priors.iter().filter_map(propose).collect()
}

/// If `user[0]` goes to `user["ann"]` and the two blocks are in step, then `password[0]` goes to `password["ann"]`.
pub fn in_step(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<Pair> {
    if group.breadth != Breadth::Block || group.is_lone() {
        return Vec::new();
    }
    let members = assignment.members;
    let shared_item =
        |item: Option<ListItemId>| item.filter(|item| item.is_in_step()).map(|item| item.across_blocks_in_step);
    let by_item: FxHashMap<_, _> =
        group.planned.iter().filter_map(|&id| Some((shared_item(members.planned_items[id])?, id))).collect();
    let propose = |&prior: &PriorId| {
        let leader = assignment.leader(shared_item(members.prior_items[prior])?)?;
        let planned = *by_item.get(&members.planned_items[leader.planned]?.across_blocks_in_step)?;
        assignment.can_pair_by_references(prior, planned).then(|| Pair {
            rests_on: vec![leader.prior],
            ..assignment.candidate(prior, planned, Evidence::InStep(leader.prior))
        })
    };
    group.priors.iter().filter_map(propose).collect()
}
