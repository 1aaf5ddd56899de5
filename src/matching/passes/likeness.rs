//! The pass for an object that is edited as it moves, and that no single value identifies.
//!
//! A firewall rule that keeps its protocol and port but gets a new description is an example. Each value or neighbour
//! that a pair shares adds to its score, and a rare one adds more. The best pair wins if what it shares is a
//! combination that no rival has.

use rustc_hash::FxHashMap;

use super::values::mutual_favourites;
use crate::base::parallel;
use crate::matching::identity::digests_on_other_side;
use crate::matching::limits::MAX_SHARING_A_VALUE;
use crate::matching::references::Strength;
use crate::matching::{Assignment, Candidates, Evidence, Group, Pair, PlannedId, PriorId};
use crate::model::value::Value;

pub fn by_likeness(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<Pair> {
    let (instances, identities) = (assignment.instances, assignment.identities);
    let is_wanted = |&planned: &PlannedId| assignment.is_free(planned) && !instances[planned].is_untouched();
    let has_an_old_value =
        |&planned: &PlannedId| identities.of_planned(planned).iter().any(|value| value.is_on_other_side);
    if group.is_lone() || !group.planned.iter().any(|planned| is_wanted(planned) && has_an_old_value(planned)) {
        return Vec::new();
    }
    let traits = Traits::new(assignment, group);
    let mut scores = FxHashMap::<_, f64>::default();
    for planned in group.planned.iter().copied().filter(is_wanted) {
        let having = traits.of_planned(planned).map(|digest| &traits.having[&digest]);
        for having in having.filter(|having| having.priors.len() <= MAX_SHARING_A_VALUE) {
            let rarity = 1.0 / having.size() as f64;
            for &prior in &having.priors {
                if assignment.can_pair(prior, planned) && !instances[prior].is_untouched() {
                    *scores.entry((prior, planned)).or_default() += rarity;
                }
            }
        }
    }
    scores.retain(|&(prior, planned), _| {
        identities.has_values_of_key(prior, planned) && !assignment.check_outgoing_references(prior, planned).refutes()
    });
    parallel::map(&mutual_favourites(&scores), |&(prior, planned)| traits.propose(prior, planned)).flatten().collect()
}

/// A trait is a value or a paired neighbour.
struct Traits<'t, 'a> {
    assignment: &'t Assignment<'a>,
    /// The objects and instances of the group that have each trait, by its digest. Both lists are sorted.
    having: FxHashMap<u64, Candidates>,
}

impl<'t, 'a> Traits<'t, 'a> {
    fn new(assignment: &'t Assignment<'a>, group: &Group<'_>) -> Self {
        let mut traits = Self { assignment, having: FxHashMap::default() };
        for &planned in &group.planned {
            for digest in traits.of_planned(planned) {
                traits.having.entry(digest).or_default().planned.push(planned);
            }
        }
        for &prior in &group.priors {
            let values = digests_on_other_side(assignment.identities.of_prior(prior));
            for digest in values.chain(assignment.neighbours_of_prior(prior)) {
                traits.having.entry(digest).and_modify(|having| having.priors.push(prior));
            }
        }
        traits
    }

    fn of_planned(&self, planned: PlannedId) -> impl Iterator<Item = u64> + use<'t, 'a> {
        let neighbours = self.assignment.neighbours_of_planned(planned).into_iter().map(|(digest, _)| digest);
        digests_on_other_side(self.assignment.identities.of_planned(planned)).chain(neighbours)
    }

    fn propose(&self, prior: PriorId, planned: PlannedId) -> Option<Pair> {
        let (assignment, identities) = (self.assignment, self.assignment.identities);
        let shared = identities.shared(prior, planned).filter(|(_, value)| !matches!(value.leaf, Value::Bool(_)));
        let mut shared: Vec<u64> = shared.map(|(_, value)| value.digest).collect();
        // If all values agree, the pass for equal values has already seen this pair and declined it.
        if shared.is_empty() || identities.names_differ(prior, planned) || assignment.instances.agree(prior, planned) {
            return None;
        }
        if self.is_unique_combination(&shared) {
            return Some(assignment.candidate(prior, planned, Evidence::Values));
        }
        // The values may become unique together with a neighbour: port 80 of this one load balancer.
        let is_shared =
            |digest: &u64| self.having.get(digest).is_some_and(|having| having.planned.binary_search(&planned).is_ok());
        shared.extend(assignment.neighbours_of_prior(prior).into_iter().filter(is_shared));
        self.is_unique_combination(&shared)
            .then(|| assignment.candidate_by_reference(prior, planned, Strength::Guess))?
    }

    /// Whether no second object and no second instance has all of these traits. Those that are paired count too.
    fn is_unique_combination(&self, digests: &[u64]) -> bool {
        fn at_most_one_in_common<Id: Ord>(lists: Vec<&Vec<Id>>) -> bool {
            let is_in_all = |id: &&Id| lists.iter().all(|list| list.binary_search(id).is_ok());
            let shortest = lists.iter().min_by_key(|list| list.len());
            shortest.is_some_and(|shortest| shortest.iter().filter(is_in_all).nth(1).is_none())
        }
        let having = || digests.iter().map(|digest| &self.having[digest]);
        at_most_one_in_common(having().map(|having| &having.priors).collect())
            && at_most_one_in_common(having().map(|having| &having.planned).collect())
    }
}
