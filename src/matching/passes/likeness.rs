//! The pass for an object that is edited as it moves, and that no single value identifies.
//!
//! A firewall rule that keeps its protocol and port but gets a new description is an example. Each value or neighbour
//! that a pair shares adds to its score, and a rare one adds more. The best pair wins if what it shares is a
//! combination that no rival has.

use rustc_hash::FxHashMap;

use super::values::mutual_favourites;
use crate::base::parallel;
use crate::matching::identity::kept_digests;
use crate::matching::limits::MOST_SHARING_A_VALUE;
use crate::matching::references::Strength;
use crate::matching::{Assignment, Candidates, Evidence, Group, Pair, PlannedId, PriorId};
use crate::model::value::Value;

pub fn by_likeness(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<Pair> {
    let (instances, identities) = (assignment.instances, assignment.identities);
    let is_wanted = |&planned: &PlannedId| assignment.is_free(planned) && !instances[planned].is_untouched();
    let has_kept_values = |&planned: &PlannedId| identities.of_planned(planned).iter().any(|value| value.is_kept);
    if group.is_lone() || !group.planned.iter().any(|planned| is_wanted(planned) && has_kept_values(planned)) {
        return Vec::new();
    }
    let traits = Traits::new(assignment, group);
    let mut scores = FxHashMap::<_, f64>::default();
    for planned in group.planned.iter().copied().filter(is_wanted) {
        let holders = traits.of_planned(planned).map(|digest| &traits.holders[&digest]);
        for holders in holders.filter(|holders| holders.priors.len() <= MOST_SHARING_A_VALUE) {
            let rarity = 1.0 / holders.size() as f64;
            for &prior in &holders.priors {
                if assignment.allows(prior, planned) && !instances[prior].is_untouched() {
                    *scores.entry((prior, planned)).or_default() += rarity;
                }
            }
        }
    }
    scores.retain(|&(prior, planned), _| {
        identities.fits_key(prior, planned) && !assignment.check_outgoing_references(prior, planned).refutes()
    });
    parallel::map(&mutual_favourites(&scores), |&(prior, planned)| traits.propose(prior, planned)).flatten().collect()
}

/// A trait is a value or a paired neighbour.
struct Traits<'t, 'a> {
    assignment: &'t Assignment<'a>,
    /// The objects and instances of the group that have each trait, by its digest. Both lists are sorted.
    holders: FxHashMap<u64, Candidates>,
}

impl<'t, 'a> Traits<'t, 'a> {
    fn new(assignment: &'t Assignment<'a>, group: &Group<'_>) -> Self {
        let mut traits = Self { assignment, holders: FxHashMap::default() };
        for &planned in &group.planned {
            for digest in traits.of_planned(planned) {
                traits.holders.entry(digest).or_default().planned.push(planned);
            }
        }
        for &prior in &group.priors {
            let values = kept_digests(assignment.identities.of_prior(prior));
            for digest in values.chain(assignment.neighbours_of_prior(prior)) {
                traits.holders.entry(digest).and_modify(|holders| holders.priors.push(prior));
            }
        }
        traits
    }

    fn of_planned(&self, planned: PlannedId) -> impl Iterator<Item = u64> + use<'t, 'a> {
        let neighbours = self.assignment.neighbours_of_planned(planned).into_iter().map(|(digest, _)| digest);
        kept_digests(self.assignment.identities.of_planned(planned)).chain(neighbours)
    }

    fn propose(&self, prior: PriorId, planned: PlannedId) -> Option<Pair> {
        let (assignment, identities) = (self.assignment, self.assignment.identities);
        let shared = identities.shared(prior, planned).filter(|(_, value)| !matches!(value.leaf, Value::Bool(_)));
        let mut shared: Vec<u64> = shared.map(|(_, value)| value.digest).collect();
        // If all values agree, the pass for equal values has already seen this pair and declined it.
        if shared.is_empty()
            || identities.have_other_names(prior, planned)
            || assignment.instances.agree(prior, planned)
        {
            return None;
        }
        if self.is_unique_combination(&shared) {
            return Some(assignment.candidate(prior, planned, Evidence::Values));
        }
        // The values may become unique together with a neighbour: port 80 of this one load balancer.
        let is_shared = |digest: &u64| {
            self.holders.get(digest).is_some_and(|holders| holders.planned.binary_search(&planned).is_ok())
        };
        shared.extend(assignment.neighbours_of_prior(prior).into_iter().filter(is_shared));
        self.is_unique_combination(&shared)
            .then(|| assignment.candidate_by_reference(prior, planned, Strength::Guess))?
    }

    /// Whether only one object and only one instance have all of these traits. Those that are paired count too.
    fn is_unique_combination(&self, digests: &[u64]) -> bool {
        fn has_one_in_common<Id: Ord>(lists: Vec<&Vec<Id>>) -> bool {
            let is_in_all = |id: &&Id| lists.iter().all(|list| list.binary_search(id).is_ok());
            let shortest = lists.iter().min_by_key(|list| list.len());
            shortest.is_some_and(|shortest| shortest.iter().filter(is_in_all).nth(1).is_none())
        }
        let holders = || digests.iter().map(|digest| &self.holders[digest]);
        has_one_in_common(holders().map(|holders| &holders.priors).collect())
            && has_one_in_common(holders().map(|holders| &holders.planned).collect())
    }
}
