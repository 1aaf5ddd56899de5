//! An object is tied to a paired neighbour just as a planned instance is, and no rival is.

use rustc_hash::FxHashMap;

use super::Values;
use crate::base::parallel;
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::instances::{PlannedId, PriorId};
use crate::matching::limits::{MOST_SHARING_A_NEIGHBOUR, MOST_TARGETS};
use crate::matching::lookalikes::{Candidates, buckets, only};
use crate::matching::references::Strength;
use crate::matching::scope::Group;

struct Search<'s, 'a> {
    assignment: &'s Assignment<'a>,
    weakest: Strength,
    values: Values,
}

pub fn propose<'a>(assignment: &Assignment<'a>, group: &Group<'a>, weakest: Strength, values: Values) -> Vec<Pair> {
    let search = Search { assignment, weakest, values };
    let is_anchored = |&planned: &PlannedId| assignment.is_free(planned) && search.anchors(planned).next().is_some();
    match values {
        _ if !group.planned.iter().any(is_anchored) => Vec::new(),
        Values::Equal => {
            let lookalikes = buckets(assignment.instances, &group.priors, &group.planned);
            lookalikes
                .iter()
                .flat_map(|bucket| search.among(&bucket.priors, &bucket.planned, MOST_SHARING_A_NEIGHBOUR))
                .collect()
        }
        // A guess does not overrule values that find a partner for everyone.
        Values::MayDiffer if weakest == Strength::Guess && group.is_exact_throughout(assignment.instances) => {
            Vec::new()
        }
        Values::MayDiffer => search.among(&group.priors, &group.planned, MOST_TARGETS),
    }
}

impl Search<'_, '_> {
    fn anchors(&self, planned: PlannedId) -> impl Iterator<Item = u64> {
        let anchors = self.assignment.anchors_of_planned(planned).into_iter();
        anchors.filter(|anchor| anchor.strength >= self.weakest).map(|anchor| anchor.digest)
    }

    fn among(&self, priors: &[PriorId], planned: &[PlannedId], most_sharing: usize) -> Vec<Pair> {
        let mut sharing = FxHashMap::<u64, Candidates>::default();
        for &planned in planned {
            self.anchors(planned).for_each(|anchor| sharing.entry(anchor).or_default().planned.push(planned));
        }
        for &prior in priors {
            for anchor in self.assignment.anchors_of_prior(prior) {
                sharing.entry(anchor).and_modify(|rivals| rivals.priors.push(prior));
            }
        }
        let pair = |&planned: &PlannedId| {
            let shared = self.anchors(planned).map(|anchor| &sharing[&anchor]);
            let usable = shared.filter(|rivals| (1..=most_sharing).contains(&rivals.priors.len()));
            self.decide(usable.min_by_key(|rivals| rivals.priors.len())?, planned)
        };
        parallel::map(planned, |own| self.assignment.is_free(*own).then(|| pair(own)).flatten()).flatten().collect()
    }

    fn decide(&self, rivals: &Candidates, planned: PlannedId) -> Option<Pair> {
        let (assignment, instances) = (self.assignment, self.assignment.instances);
        let fits = |prior: PriorId, planned: PlannedId| {
            instances.are_compatible(prior, planned)
                && !assignment.verdict(prior, planned).conflicts(self.weakest)
                && (self.values == Values::MayDiffer || instances.agree(prior, planned))
        };
        let prior = only(rivals.priors.iter().copied().filter(|&prior| fits(prior, planned)));
        let prior = prior.filter(|&prior| assignment.allows(prior, planned))?;
        only(rivals.planned.iter().filter(|&&other| fits(prior, other)))?;

        let pair = assignment.candidate_by_reference(prior, planned, self.weakest)?;
        // If no neighbour moves, the code now simply points at another object.
        let is_untouched = instances.priors[prior].is_untouched() || instances.planned[planned].is_untouched();
        let disturbs = instances.priors[prior].planned_at != Some(planned) && is_untouched;
        let is_led = pair.rests_on.iter().any(|&other| assignment.is_moving(other));
        (is_led || !disturbs).then_some(pair)
    }
}
