//! Finds equal values by their digests, since comparing all pairs would be too slow for a large plan.

use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::limits::{MAX_MASKS, MAX_PAIRS};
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
        self.priors.len().saturating_mul(self.planned.len()) <= MAX_PAIRS
    }
}

/// Groups the instances by their known values, and adds the objects that have those values too. A group without an
/// object is left out.
pub fn with_equal_values(instances: &Instances<'_>, priors: &[PriorId], planned: &[PlannedId]) -> Vec<Candidates> {
    // Instances differ in which values are unknown, so each object needs one fingerprint for each such mask.
    let distinct: IndexSet<&Mask, FxBuildHasher> =
        planned.iter().map(|&id| &instances.mask(id).skipped_or_unknown).collect();
    let mut masks: Vec<Mask> = distinct.iter().take(MAX_MASKS).map(|&mask| mask.clone()).collect();
    if distinct.len() > MAX_MASKS {
        masks.push(distinct.iter().skip(MAX_MASKS).flat_map(|mask| mask.paths()).collect());
    }
    let mut groups = IndexMap::<_, Candidates, FxBuildHasher>::default();
    let group_of = |&planned: &PlannedId| {
        let position =
            distinct.get_index_of(&instances.mask(planned).skipped_or_unknown).unwrap_or(MAX_MASKS).min(MAX_MASKS);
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

/// Maps each key, which is usually a digest, to the one object or instance that has it. A key that two of them have
/// leads to neither. `Extra` is whatever else the caller wants to remember about the key.
pub struct UniqueIndex<Id, Extra = (), K = u64>(FxHashMap<K, Option<(Id, Extra)>>);

impl<Id, Extra, K> Default for UniqueIndex<Id, Extra, K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<Id: Copy + Eq, Extra: Copy, K: Copy + Eq + Hash> UniqueIndex<Id, Extra, K> {
    pub fn add(&mut self, key: K, id: Id, extra: Extra) {
        // A second id empties the entry, and it then stays empty.
        self.0.entry(key).or_insert(Some((id, extra))).take_if(|(first, _)| *first != id);
    }

    pub fn get(&self, key: K) -> Option<(Id, Extra)> {
        *self.0.get(&key)?
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, Id, Extra)> {
        self.0.iter().filter_map(|(&key, entry)| entry.map(|(id, extra)| (key, id, extra)))
    }
}

impl<Id: Copy + Eq, Extra: Copy> FromIterator<(u64, Id, Extra)> for UniqueIndex<Id, Extra> {
    fn from_iter<I: IntoIterator<Item = (u64, Id, Extra)>>(entries: I) -> Self {
        let mut index = Self::default();
        entries.into_iter().for_each(|(digest, id, extra)| index.add(digest, id, extra));
        index
    }
}
