//! Every value that the plan knows equals the old one, in one old object only.

use crate::base::parallel;
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::Evidence;
use crate::matching::instances::{PlannedId, PriorId};
use crate::matching::scope::Group;

pub fn propose<'a>(assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
    let instances = assignment.instances;
    let pair = |&(prior, planned): &(PriorId, PlannedId)| {
        // An object that also agrees with the address that it has needs more than values to leave it.
        let is_content =
            instances.priors[prior].planned_at.is_some_and(|own| own != planned && instances.agree(prior, own));
        (assignment.allows(prior, planned) && !is_content)
            .then(|| assignment.candidate(prior, planned, Evidence::Values))
    };
    if group.is_lone() { Vec::new() } else { parallel::map(group.exact_matches(instances), pair).flatten().collect() }
}

pub fn throughout<'a>(assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
    if group.is_exact_throughout(assignment.instances) { propose(assignment, group) } else { Vec::new() }
}
