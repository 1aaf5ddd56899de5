//! A module instance that is known to have moved takes its other resources along.

use super::Evidence;
use crate::matching::assignment::{Assignment, Basis, Pair, Reason};
use crate::matching::modules::Origin;
use crate::matching::scope::{Breadth, Group};
use crate::report::Confidence;

pub struct Module {
    pub allows_changes: bool,
}

impl Evidence for Module {
    fn can_relax(&self) -> bool {
        true
    }

    fn propose<'a>(&self, assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
        if group.origin == Origin::SameAddress || group.breadth != Breadth::Block || !group.is_one_instance(assignment)
        {
            return Vec::new();
        }
        let instances = assignment.instances;
        let carry = |&prior: &usize| {
            let address = instances.priors[prior].address();
            let planned = instances.find_planned(&address.rehomed(group.depth, group.module))?;
            // A list inside the module may have shifted as well, so its indexes are trusted last.
            let is_early = address.key.is_position() && group.priors.len() > 1 && !assignment.is_relaxed;
            if is_early || !assignment.allows(prior, planned) || assignment.verdict(prior, planned).refutes() {
                return None;
            }
            let confidence = match () {
                () if instances.agree(prior, planned) || group.origin == Origin::Hint => Confidence::Certain,
                () if self.allows_changes
                    && (!address.key.is_position() || group.priors.len() == group.planned.len()) =>
                {
                    Confidence::Likely
                }
                () => return None,
            };
            let mut reason = Reason::new(confidence, Basis::Context, "moves with its module instance");
            group.underpin(&mut reason);
            Some(Pair { prior, planned, reason })
        };
        group.priors.iter().filter_map(carry).collect()
    }
}
