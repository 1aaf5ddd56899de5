//! Values differ, no single one identifies, and yet two instances share more with each other than with any rival.

use rustc_hash::FxHashMap;

use super::identity::mutual_favourites;
use crate::base::parallel;
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::Evidence;
use crate::matching::identity::kept_digests;
use crate::matching::instances::{PlannedId, PriorId};
use crate::matching::limits::MOST_SHARING_A_VALUE;
use crate::matching::lookalikes::Candidates;
use crate::matching::references::Strength;
use crate::matching::scope::Group;
use crate::model::value::Value;

/// Who has each value, each paired neighbour, and each combination of all kept values.
struct Holders<'h, 'a> {
    assignment: &'h Assignment<'a>,
    by_digest: FxHashMap<u64, Candidates>,
}

pub fn propose<'a>(assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
    let instances = assignment.instances;
    let is_wanted = |&planned: &PlannedId| assignment.is_free(planned) && !instances.planned[planned].is_untouched();
    let has_values = |&planned: &PlannedId| assignment.identities.of_planned(planned).iter().any(|own| own.is_kept);
    if group.is_lone() || !group.planned.iter().any(|planned| is_wanted(planned) && has_values(planned)) {
        return Vec::new();
    }
    let mut holders = Holders { assignment, by_digest: FxHashMap::default() };
    for &planned in &group.planned {
        for digest in holders.of_planned(planned) {
            holders.by_digest.entry(digest).or_default().planned.push(planned);
        }
    }
    for &prior in &group.priors {
        for digest in holders.of_prior(prior) {
            holders.by_digest.entry(digest).and_modify(|bucket| bucket.priors.push(prior));
        }
    }
    let mut scores = FxHashMap::<_, f64>::default();
    for planned in group.planned.iter().copied().filter(is_wanted) {
        for digest in holders.of_planned(planned) {
            let bucket = &holders.by_digest[&digest];
            for &prior in bucket.priors.iter().filter(|_| bucket.priors.len() <= MOST_SHARING_A_VALUE) {
                if assignment.allows(prior, planned) && !instances.priors[prior].is_untouched() {
                    *scores.entry((prior, planned)).or_default() += 1.0 / bucket.size() as f64;
                }
            }
        }
    }
    scores.retain(|&(prior, planned), _| {
        assignment.identities.fits_key(prior, planned) && !assignment.forward_verdict(prior, planned).refutes()
    });
    parallel::map(&mutual_favourites(&scores), |&(prior, planned)| holders.judge(prior, planned)).flatten().collect()
}

impl Holders<'_, '_> {
    fn of_planned(&self, planned: PlannedId) -> Vec<u64> {
        let neighbours = self.assignment.anchors_of_planned(planned).into_iter().map(|own| own.digest);
        kept_digests(self.assignment.identities.of_planned(planned)).chain(neighbours).collect()
    }

    fn of_prior(&self, prior: PriorId) -> Vec<u64> {
        kept_digests(self.assignment.identities.of_prior(prior))
            .chain(self.assignment.anchors_of_prior(prior))
            .collect()
    }

    fn judge(&self, prior: PriorId, planned: PlannedId) -> Option<Pair> {
        let (assignment, identities) = (self.assignment, self.assignment.identities);
        let values = identities.shared(prior, planned).filter(|(_, own)| !matches!(own.leaf, Value::Bool(_)));
        let values: Vec<u64> = values.map(|(_, own)| own.digest).collect();
        let is_other = identities.conflicts(prior, planned).iter().any(|conflict| conflict.is_other_name());
        // Where nothing differs, the exact passes have had their reasons.
        if values.is_empty() || is_other || assignment.instances.agree(prior, planned) {
            return None;
        }
        if self.singles_out(&values) {
            return Some(assignment.candidate(prior, planned, Evidence::Values));
        }
        let neighbours = assignment
            .anchors_of_prior(prior)
            .into_iter()
            .filter(|own| self.by_digest.get(own).is_some_and(|bucket| bucket.planned.binary_search(&planned).is_ok()));
        let all: Vec<u64> = values.into_iter().chain(neighbours).collect();
        self.singles_out(&all).then(|| assignment.candidate_by_reference(prior, planned, Strength::Guess)).flatten()
    }

    /// Whether no other instance, settled or not, has all of these.
    fn singles_out(&self, digests: &[u64]) -> bool {
        fn is_alone<I: Ord>(sides: Vec<&Vec<I>>) -> bool {
            let rarest = sides.iter().min_by_key(|side| side.len());
            let has_all = |instance: &&I| sides.iter().all(|side| side.binary_search(instance).is_ok());
            rarest.is_some_and(|rarest| rarest.iter().filter(has_all).nth(1).is_none())
        }
        let buckets = || digests.iter().map(|digest| &self.by_digest[digest]);
        is_alone(buckets().map(|own| &own.priors).collect()) && is_alone(buckets().map(|own| &own.planned).collect())
    }
}
