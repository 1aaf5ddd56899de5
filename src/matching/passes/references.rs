//! The pass that pairs an object through a reference to or from an object that is already paired.
//!
//! Suppose that `backup[0]` holds the id of `db[0]`, and `db[0]` goes to `db["ann"]`. Then `backup[0]` belongs at the
//! instance that refers to `db["ann"]`, provided that there is only one such object and only one such instance.

use rustc_hash::FxHashMap;

use crate::base::parallel;
use crate::matching::limits::{MAX_SHARING_A_NEIGHBOUR, MAX_TARGETS};
use crate::matching::lookup::{only, with_equal_values};
use crate::matching::references::Strength;
use crate::matching::{Assignment, Candidates, Group, Pair, PlannedId, PriorId};

/// Whether the known values of a pair must be equal. Requiring that tells apart the objects that share a neighbour,
/// such as the members of one pool. Not requiring it finds the objects that are edited as they move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Values {
    MustAgree,
    MayDiffer,
}

pub fn by_references(assignment: &Assignment<'_>, group: &Group<'_>, weakest: Strength, values: Values) -> Vec<Pair> {
    let search = ReferenceSearch { assignment, weakest, values };
    if !group.planned.iter().any(|&planned| assignment.is_free(planned) && search.neighbours(planned).next().is_some())
    {
        return Vec::new();
    }
    match values {
        Values::MustAgree => with_equal_values(assignment.instances, &group.priors, &group.planned)
            .iter()
            .flat_map(|equal| search.among(&equal.priors, &equal.planned, MAX_SHARING_A_NEIGHBOUR))
            .collect(),
        Values::MayDiffer => search.among(&group.priors, &group.planned, MAX_TARGETS),
    }
}

struct ReferenceSearch<'s, 'a> {
    assignment: &'s Assignment<'a>,
    weakest: Strength,
    values: Values,
}

impl ReferenceSearch<'_, '_> {
    fn neighbours(&self, planned: PlannedId) -> impl Iterator<Item = u64> {
        let neighbours = self.assignment.neighbours_of_planned(planned).into_iter();
        neighbours.filter(|&(_, strength)| strength >= self.weakest).map(|(digest, _)| digest)
    }

    /// Looks for each free instance's object among those that share its rarest neighbour.
    fn among(&self, priors: &[PriorId], planned: &[PlannedId], most_sharing: usize) -> Vec<Pair> {
        let mut by_neighbour = FxHashMap::<u64, Candidates>::default();
        for &planned in planned {
            self.neighbours(planned).for_each(|digest| by_neighbour.entry(digest).or_default().planned.push(planned));
        }
        for &prior in priors {
            for digest in self.assignment.neighbours_of_prior(prior) {
                by_neighbour.entry(digest).and_modify(|rivals| rivals.priors.push(prior));
            }
        }
        let propose = |&planned: &PlannedId| {
            if !self.assignment.is_free(planned) {
                return None;
            }
            let all = self.neighbours(planned).map(|digest| &by_neighbour[&digest]);
            let usable = all.filter(|rivals| (1..=most_sharing).contains(&rivals.priors.len()));
            self.choose(usable.min_by_key(|rivals| rivals.priors.len())?, planned)
        };
        parallel::map(planned, propose).flatten().collect()
    }

    /// Proposes a pair if just one of the rival objects fits the instance, and that object fits no rival instance.
    fn choose(&self, rivals: &Candidates, planned: PlannedId) -> Option<Pair> {
        let (assignment, instances) = (self.assignment, self.assignment.instances);
        let is_possible = |prior: PriorId, planned: PlannedId| {
            instances.are_compatible(prior, planned)
                && !assignment.check_references(prior, planned).has_conflict(self.weakest)
                && (self.values == Values::MayDiffer || instances.agree(prior, planned))
        };
        let prior = only(rivals.priors.iter().copied().filter(|&prior| is_possible(prior, planned)));
        let prior = prior.filter(|&prior| assignment.can_pair(prior, planned))?;
        if rivals.planned.iter().filter(|&&rival| is_possible(prior, rival)).take(2).count() != 1 {
            return None;
        }
        let pair = assignment.candidate_by_reference(prior, planned, self.weakest)?;

        // If a server switches from `subnet[0]` to `subnet[1]`, the reference alone would suggest moving `subnet[0]` to
        // `[1]`. But the server was simply edited. So an object that the plan leaves untouched is moved or displaced
        // only if the neighbour moves too.
        let is_untouched = instances[prior].is_untouched() || instances[planned].is_untouched();
        let moves_something_untouched = is_untouched && instances[prior].planned_at != Some(planned);
        (!moves_something_untouched || pair.rests_on.iter().any(|&neighbour| assignment.is_moving(neighbour)))
            .then_some(pair)
    }
}
