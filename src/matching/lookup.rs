//! Finds equal values by their digests, since comparing all pairs would be too slow for a large plan.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::limits::{MOST_MASKS, MOST_PAIRS};
use super::{Instances, PlannedId, PriorId};
use crate::base::parallel;
use crate::model::value::Mask;
use crate::model::value::compare::fingerprint;

/// Some objects and some instances, of which any object may belong at any instance.
#[derive(Default)]
pub struct Candidates {
    pub priors: Vec<PriorId>,
    pub planned: Vec<PlannedId>,
}

impl Candidates {
    /// The number of objects or of instances, whichever is greater.
    pub fn size(&self) -> usize {
        self.priors.len().max(self.planned.len())
    }

    /// Whether it is affordable to compare each object with each instance.
    pub fn is_small(&self) -> bool {
        self.priors.len().saturating_mul(self.planned.len()) <= MOST_PAIRS
    }
}

/// Groups the instances by their known values, and adds the objects that have those values too. A group without an
/// object is left out.
pub fn with_equal_values(instances: &Instances<'_>, priors: &[PriorId], planned: &[PlannedId]) -> Vec<Candidates> {
    // Instances differ in which values are unknown, so each object needs one fingerprint for each such mask.
    let distinct: IndexSet<&Mask, FxBuildHasher> = planned.iter().map(|&id| &instances.mask(id).hidden).collect();
    let mut masks: Vec<Mask> = distinct.iter().take(MOST_MASKS).map(|&mask| mask.clone()).collect();
    if distinct.len() > MOST_MASKS {
        masks.push(distinct.iter().skip(MOST_MASKS).flat_map(|mask| mask.paths()).collect());
    }
    let mut groups = IndexMap::<_, Candidates, FxBuildHasher>::default();
    let group_of = |&planned: &PlannedId| {
        let position = distinct.get_index_of(&instances.mask(planned).hidden).unwrap_or(MOST_MASKS).min(MOST_MASKS);
        (position, fingerprint(instances[planned].value(), &masks[position]))
    };
    for (group, &planned) in parallel::map(planned, group_of).zip(planned) {
        groups.entry(group).or_default().planned.push(planned);
    }
    for (position, mask) in masks.iter().enumerate() {
        for (digest, &prior) in parallel::map(priors, |&prior| fingerprint(instances[prior].value(), mask)).zip(priors)
        {
            groups.entry((position, digest)).and_modify(|group| group.priors.push(prior));
        }
    }
    groups.into_values().filter(|group| !group.priors.is_empty()).collect()
}

/// Each instance that exactly one object agrees with, unless that object is also the only match of another instance.
pub fn exact_matches(
    instances: &Instances<'_>,
    priors: &[PriorId],
    planned: &[PlannedId],
) -> Vec<(PriorId, PlannedId)> {
    let groups = with_equal_values(instances, priors, planned);
    let small = groups.iter().filter(|group| group.is_small());
    let choices: Vec<_> = small.flat_map(|group| group.planned.iter().map(|&id| (&group.priors, id))).collect();
    let choose = |&(priors, planned): &(&Vec<PriorId>, PlannedId)| {
        let agrees = |&&prior: &&PriorId| instances.are_compatible(prior, planned) && instances.agree(prior, planned);
        Some((*only(priors.iter().filter(agrees))?, planned))
    };
    let mut matches: Vec<_> = parallel::map(&choices, choose).flatten().collect();
    let times_chosen = matches.iter().counts_by_with_hasher(|&(prior, _)| prior, FxBuildHasher);
    matches.retain(|(prior, _)| times_chosen[prior] == 1);
    matches
}

/// The item, if there is exactly one.
pub fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    items.into_iter().exactly_one().ok()
}

/// Maps each digest to the one object or instance that has it. A digest that two of them have leads to neither.
/// `Detail` is whatever else the caller wants to remember about the digest.
pub struct SoleHolders<Id, Detail = ()>(FxHashMap<u64, Option<(Id, Detail)>>);

impl<Id, Detail> Default for SoleHolders<Id, Detail> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<Id: Copy + Eq, Detail: Copy> SoleHolders<Id, Detail> {
    pub fn add(&mut self, digest: u64, holder: Id, detail: Detail) {
        self.0.entry(digest).or_insert(Some((holder, detail))).take_if(|(first, _)| *first != holder);
    }

    pub fn get(&self, digest: u64) -> Option<(Id, Detail)> {
        *self.0.get(&digest)?
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, Id, Detail)> {
        self.0.iter().filter_map(|(&digest, held)| held.map(|(holder, detail)| (digest, holder, detail)))
    }
}
