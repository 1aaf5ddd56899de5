//! Among objects with equal values, one is tied to a paired neighbour just as the planned instance is.

use rustc_hash::FxHashMap;

use super::Evidence;
use crate::matching::assignment::{Assignment, Basis, Pair, Reason};
use crate::matching::instances::{PlannedId, PriorId};
use crate::matching::lookalikes::{Bucket, buckets, only};
use crate::matching::references::Strength;
use crate::matching::scope::Group;
use crate::report::Confidence;
use crate::value::Mask;

/// A neighbour that more objects than this share is not searched through.
const MOST_SHARING: usize = 1024;

pub struct References {
    pub weakest: Strength,
}

impl Evidence for References {
    fn propose<'a>(&self, assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
        let is_anchored =
            |&planned: &PlannedId| assignment.is_free(planned) && self.anchors(assignment, planned).next().is_some();
        if !group.planned.iter().any(is_anchored) {
            return Vec::new();
        }
        let mut pairs = Vec::new();
        for bucket in buckets(assignment.instances, &group.priors, &group.planned, Mask::NONE) {
            let mut sharing = FxHashMap::<u64, Bucket>::default();
            for &planned in &bucket.planned {
                self.anchors(assignment, planned)
                    .for_each(|anchor| sharing.entry(anchor).or_default().planned.push(planned));
            }
            for &prior in &bucket.priors {
                for anchor in assignment.anchors_of_prior(prior) {
                    sharing.entry(anchor).and_modify(|rivals| rivals.priors.push(prior));
                }
            }
            for &planned in bucket.planned.iter().filter(|&&planned| assignment.is_free(planned)) {
                let shared = self.anchors(assignment, planned).map(|anchor| &sharing[&anchor]);
                let rarest = shared
                    .filter(|rivals| (1..=MOST_SHARING).contains(&rivals.priors.len()))
                    .min_by_key(|rivals| rivals.priors.len());
                pairs.extend(rarest.and_then(|rivals| self.decide(assignment, rivals, planned)));
            }
        }
        pairs.iter_mut().for_each(|pair| group.underpin(&mut pair.reason));
        pairs
    }
}

impl References {
    fn anchors(&self, assignment: &Assignment<'_>, planned: PlannedId) -> impl Iterator<Item = u64> {
        assignment
            .anchors_of_planned(planned)
            .into_iter()
            .filter(|anchor| anchor.strength >= self.weakest)
            .map(|anchor| anchor.digest)
    }

    fn decide(&self, assignment: &Assignment<'_>, rivals: &Bucket, planned: PlannedId) -> Option<Pair> {
        let instances = assignment.instances;
        let fits = |prior: PriorId, planned: PlannedId| {
            instances.are_compatible(prior, planned)
                && !assignment.verdict(prior, planned).conflicts(self.weakest)
                && instances.agree(prior, planned)
        };
        let prior = only(rivals.priors.iter().copied().filter(|&prior| fits(prior, planned)))
            .filter(|&prior| assignment.allows(prior, planned))?;
        only(rivals.planned.iter().filter(|&&other| fits(prior, other)))?;

        let verdict = assignment.verdict(prior, planned);
        let ties: Vec<_> = verdict.agreeing().filter(|(check, _)| check.link.strength >= self.weakest).collect();
        // If no neighbour moves, the code now simply points at another object.
        let disturbs = instances.priors[prior].planned_at != Some(planned)
            && (instances.priors[prior].is_untouched() || instances.planned[planned].is_untouched());
        if disturbs && !ties.iter().any(|(_, other)| assignment.is_moving(*other)) {
            return None;
        }
        // A neighbour that few others have says the most.
        let &(check, other) = ties
            .iter()
            .min_by_key(|(check, other)| (check.is_backwards, assignment.references.holders[*other].len()))?;
        let mut reason = Reason::new(Confidence::Certain, Basis::Context, assignment.describe(check, other));
        if self.weakest == Strength::Guess || !ties.iter().all(|(check, other)| assignment.proves(prior, check, *other))
        {
            reason.confidence = Confidence::Likely;
            reason.doubt = Some("the plan does not show which instance the new code refers to".into());
        }
        reason.rests_on = ties.iter().map(|(_, other)| *other).collect();
        Some(Pair { prior, planned, reason })
    }
}
