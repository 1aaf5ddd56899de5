//! Finds the objects that agree with each planned instance by hashed look-up, never by comparing all pairs.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::instances::{Instances, PlannedId, PriorId};
use super::limits::{MOST_MASKS, MOST_PAIRS};
use crate::base::parallel;
use crate::model::value::Mask;
use crate::model::value::compare::{fingerprint, same_order};

/// Planned instances with equal known values, and the objects that have those values too.
#[derive(Default)]
pub struct Candidates {
    pub priors: Vec<PriorId>,
    pub planned: Vec<PlannedId>,
}

impl Candidates {
    pub fn size(&self) -> usize {
        self.priors.len().max(self.planned.len())
    }

    pub fn is_small(&self) -> bool {
        self.priors.len().saturating_mul(self.planned.len()) <= MOST_PAIRS
    }
}

/// The buckets that have both sides.
pub fn buckets(instances: &Instances<'_>, priors: &[PriorId], planned: &[PlannedId]) -> Vec<Candidates> {
    let own: IndexSet<&Mask, FxBuildHasher> = planned.iter().map(|&planned| &instances.mask(planned).hidden).collect();
    let mut masks: Vec<Mask> = own.iter().take(MOST_MASKS).map(|&mask| mask.clone()).collect();
    if own.len() > MOST_MASKS {
        masks.push(own.iter().skip(MOST_MASKS).flat_map(|mask| mask.paths()).collect());
    }
    let mut found = IndexMap::<_, Candidates, FxBuildHasher>::default();
    let key_of_planned = |&planned: &PlannedId| {
        let mask = own.get_index_of(&instances.mask(planned).hidden).map_or(MOST_MASKS, |mask| mask.min(MOST_MASKS));
        (mask, fingerprint(instances.planned[planned].value(), &masks[mask]))
    };
    for (key, &planned) in parallel::map(planned, key_of_planned).zip(planned) {
        found.entry(key).or_default().planned.push(planned);
    }
    for (index, mask) in masks.iter().enumerate() {
        for (digest, &prior) in
            parallel::map(priors, |&prior| fingerprint(instances.priors[prior].value(), mask)).zip(priors)
        {
            found.entry((index, digest)).and_modify(|bucket| bucket.priors.push(prior));
        }
    }
    found.into_values().filter(|bucket| !bucket.priors.is_empty()).collect()
}

/// The planned instances that exactly one object agrees with, where no other planned instance has only that object too.
pub fn sole_matches(instances: &Instances<'_>, priors: &[PriorId], planned: &[PlannedId]) -> Vec<(PriorId, PlannedId)> {
    let buckets = buckets(instances, priors, planned);
    let small = buckets.iter().filter(|bucket| bucket.is_small());
    let candidates: Vec<_> =
        small.flat_map(|bucket| bucket.planned.iter().map(|&planned| (&bucket.priors, planned))).collect();
    let claim = |&(priors, planned): &(&Vec<PriorId>, PlannedId)| {
        let agreeing = priors
            .iter()
            .copied()
            .filter(|&prior| instances.are_compatible(prior, planned) && instances.agree(prior, planned));
        let in_order = |&prior: &PriorId| {
            same_order(instances.priors[prior].value(), instances.planned[planned].value(), instances.skipped(planned))
        };
        only(agreeing.clone()).or_else(|| only(agreeing.filter(in_order))).map(|prior| (prior, planned))
    };
    let mut claims: Vec<_> = parallel::map(&candidates, claim).flatten().collect();
    let mut claimants = FxHashMap::<PriorId, usize>::default();
    claims.iter().for_each(|(prior, _)| *claimants.entry(*prior).or_default() += 1);
    claims.retain(|(prior, _)| claimants[prior] == 1);
    claims
}

/// The item, if there is exactly one.
pub fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
