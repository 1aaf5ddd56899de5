//! A module instance that is known to have moved takes its other resources along.

use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::Evidence;
use crate::matching::instances::PriorId;
use crate::matching::modules::Origin;
use crate::matching::scope::{Breadth, Group};

pub fn propose<'a>(assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
    let is_in_list =
        |prior: PriorId| assignment.instances.priors[prior].address().key.is_position() && !group.is_lone();
    carry(assignment, group, |prior, _| !is_in_list(prior))
}

/// A list inside the module may have shifted as well, so its indexes are trusted last.
pub fn by_index<'a>(assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
    let keeps_length = group.priors.len() == group.planned.len();
    carry(assignment, group, |_, is_equal| is_equal || keeps_length || group.origin == Origin::Hint)
}

/// `accepts` is also told whether every known value agrees.
fn carry<'a>(assignment: &Assignment<'a>, group: &Group<'a>, accepts: impl Fn(PriorId, bool) -> bool) -> Vec<Pair> {
    let instances = assignment.instances;
    if group.origin == Origin::SameAddress || group.breadth != Breadth::Block || !group.is_one_instance(instances) {
        return Vec::new();
    }
    let pair = |&prior: &PriorId| {
        let planned =
            instances.find_planned(&instances.priors[prior].address().in_module(group.depth, group.module))?;
        let fits = assignment.allows(prior, planned)
            && accepts(prior, instances.agree(prior, planned))
            && !assignment.verdict(prior, planned).refutes();
        fits.then(|| assignment.candidate(prior, planned, Evidence::ModuleInstance))
    };
    group.priors.iter().filter_map(pair).collect()
}
