//! An object that nothing sends elsewhere keeps its address, and can then anchor its neighbours.

use rustc_hash::FxHashSet;

use super::Evidence;
use crate::matching::assignment::{Assignment, Basis, Pair, Reason};
use crate::matching::lookalikes::buckets;
use crate::matching::scope::Group;
use crate::report::Confidence;
use crate::value::Mask;

pub struct Stay {
    /// Those that the plan changes wait, since the untouched ones may yet show that they have shifted.
    pub only_untouched: bool,
}

impl Evidence for Stay {
    fn can_relax(&self) -> bool {
        true
    }

    fn propose<'a>(&self, assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
        let instances = assignment.instances;
        let mut staying: Vec<_> = (group.priors.iter().filter(|_| assignment.is_relaxed))
            .filter_map(|&prior| Some((prior, instances.priors[prior].planned_at?)))
            .filter(|&(prior, planned)| {
                assignment.allows(prior, planned) && (instances.priors[prior].is_untouched() || !self.only_untouched)
            })
            .filter(|&(prior, planned)| {
                instances.priors[prior].is_untouched() || !assignment.forward_verdict(prior, planned).refutes()
            })
            .collect();
        if !self.only_untouched && !staying.is_empty() {
            // Where others fit the planned instance better than its occupant does, the tie is reported instead.
            let priors: Vec<_> = group.priors.iter().copied().filter(|&prior| assignment.is_open(prior)).collect();
            let planned: Vec<_> =
                group.planned.iter().copied().filter(|&planned| assignment.is_free(planned)).collect();
            let lookalikes = buckets(instances, &priors, &planned, Mask::NONE);
            let contested: FxHashSet<_> = lookalikes.iter().flat_map(|bucket| &bucket.planned).collect();
            let wanted: FxHashSet<_> = lookalikes.iter().flat_map(|bucket| &bucket.priors).collect();
            staying.retain(|&(prior, planned)| {
                !(contested.contains(&planned) || wanted.contains(&prior)) || instances.agree(prior, planned)
            });
        }
        staying.into_iter().map(|(prior, planned)| Pair { prior, planned, reason: stays() }).collect()
    }
}

pub fn stays() -> Reason {
    Reason::new(Confidence::Certain, Basis::Occupancy, "it is at this address already")
}
