//! Holds the pairs that have been made so far, together with the facts that every rule needs.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::identity::Identity;
use super::outputs::OutputNames;
use super::{ByPlanned, ByPrior, Doubt, Evidence, Identities, Instances, Members, PlannedId, PriorId, References};
use crate::base::text::Text;
use crate::model::value::Mask;
use crate::model::value::compare::each_difference;

/// An object, and the instance where it belongs.
#[derive(Clone)]
pub struct Pair {
    pub prior: PriorId,
    pub planned: PlannedId,
    pub evidence: Evidence,
    pub identity: Identity,
    /// The objects whose pairs this one was derived from. If one of those is wrong, so is this one.
    pub rests_on: Vec<PriorId>,
    /// Whether a hint gave this pair, or one that it rests on. Only in the first case is its evidence `Evidence::Hint`.
    pub rests_on_hint: bool,
    pub doubts: Vec<Doubt>,
}

pub struct Assignment<'a> {
    pub instances: &'a Instances<'a>,
    pub references: &'a References,
    pub identities: &'a Identities<'a>,
    pub members: &'a Members,
    /// Outputs are searched only if stronger evidence leaves something open.
    output_names: OnceLock<OutputNames>,
    /// The pairs that were refuted, and may not be made again.
    forbidden: FxHashSet<(PriorId, PlannedId)>,
    pub by_prior: ByPrior<Option<Pair>>,
    by_planned: ByPlanned<Option<PriorId>>,
    /// For each list item, the paired object with the strongest identity. See [`Self::leader`].
    leaders: FxHashMap<u64, PriorId>,
}

impl<'a> Assignment<'a> {
    pub fn new(
        instances: &'a Instances<'a>,
        references: &'a References,
        identities: &'a Identities<'a>,
        members: &'a Members,
    ) -> Self {
        let (by_prior, by_planned) = (instances.by_prior(None), instances.by_planned(None));
        let (output_names, forbidden, leaders) = Default::default();
        Self { instances, references, identities, members, output_names, forbidden, by_prior, by_planned, leaders }
    }

    /// Drops all pairs, so that the search can start again.
    pub fn clear(&mut self) {
        self.by_prior.raw.fill(None);
        self.by_planned.raw.fill(None);
        self.leaders.clear();
    }

    pub fn forbid(&mut self, pairs: impl Iterator<Item = (PriorId, PlannedId)>) {
        self.forbidden.extend(pairs);
    }

    pub fn is_forbidden(&self, prior: PriorId, planned: PlannedId) -> bool {
        self.forbidden.contains(&(prior, planned))
    }

    pub fn output_names(&self) -> &OutputNames {
        self.output_names.get_or_init(|| OutputNames::new(self.instances))
    }

    /// Builds a pair that a pass can propose. It does not count until [`Self::add`] takes it.
    pub fn candidate(&self, prior: PriorId, planned: PlannedId, evidence: Evidence) -> Pair {
        let (identity, rests_on_hint) =
            (self.identities.identify(prior, planned), matches!(evidence, Evidence::Hint(_)));
        Pair { prior, planned, evidence, identity, rests_on: Vec::new(), rests_on_hint, doubts: Vec::new() }
    }

    pub fn add(&mut self, mut pair: Pair) {
        // An object that merely stays at its address does not show where its list item has gone.
        if let Some(item) = self.members.prior_items[pair.prior].filter(|_| pair.evidence != Evidence::Address)
            && self
                .leader(item.across_blocks_in_step)
                .is_none_or(|leader| pair.identity.role.outranks(leader.identity.role))
        {
            self.leaders.insert(item.across_blocks_in_step, pair.prior);
        }
        pair.rests_on_hint |=
            pair.rests_on.iter().any(|&support| self.pair(support).is_some_and(|pair| pair.rests_on_hint));
        let prior = pair.prior;
        self.by_planned[pair.planned] = Some(prior);
        self.by_prior[prior] = Some(pair);
    }

    /// Marks a pair as resting on a hint if it differs in an attribute that `--ignore` names. `ignored` is by resource
    /// type.
    pub fn mark_pairs_that_needed_ignore(&mut self, ignored: &FxHashMap<Text, Mask>) {
        for pair in self.by_prior.iter_mut().flatten() {
            let (object, instance) = (&self.instances[pair.prior], &self.instances[pair.planned]);
            let Some(ignored) = ignored.get(&object.address_in_state.type_name) else { continue };
            let differences = |skipped: &Mask| {
                let mut paths = Vec::new();
                each_difference(object.value(), instance.value(), skipped, |trail| paths.push(trail.path));
                paths
            };
            let with_hint = self.instances.skipped(pair.planned);
            let without_hint = with_hint.paths().filter(|&path| !ignored.contains(path)).collect();
            pair.rests_on_hint |= differences(&without_hint) != differences(with_hint);
        }
    }

    pub fn pair(&self, prior: PriorId) -> Option<&Pair> {
        self.by_prior[prior].as_ref()
    }

    pub fn pairs(&self) -> impl Iterator<Item = &Pair> {
        self.by_prior.iter().flatten()
    }

    /// The pair that shows best where a list item has gone. The item's other objects can follow it.
    pub fn leader(&self, item: u64) -> Option<&Pair> {
        self.pair(*self.leaders.get(&item)?)
    }

    pub fn planned_for(&self, prior: PriorId) -> Option<PlannedId> {
        self.pair(prior).map(|pair| pair.planned)
    }

    pub fn prior_at(&self, planned: PlannedId) -> Option<PriorId> {
        self.by_planned[planned]
    }

    pub fn is_unpaired(&self, prior: PriorId) -> bool {
        self.by_prior[prior].is_none()
    }

    /// Whether no object is paired with the instance. It may still have an occupant.
    pub fn is_free(&self, planned: PlannedId) -> bool {
        self.by_planned[planned].is_none()
    }

    pub fn unpaired(&self) -> impl Iterator<Item = PriorId> {
        self.instances.priors.indices().filter(|&prior| self.is_unpaired(prior))
    }

    pub fn free(&self) -> impl Iterator<Item = PlannedId> {
        self.instances.planned.indices().filter(|&planned| self.is_free(planned))
    }

    /// Whether the object is paired and needs a move. In a second plan, a move that is being tried counts too.
    pub fn is_moving(&self, prior: PriorId) -> bool {
        let object = &self.instances[prior];
        self.planned_for(prior).is_some_and(|planned| object.planned_at != Some(planned) || object.was_moved())
    }

    /// Whether the two could still be paired.
    pub fn can_pair(&self, prior: PriorId, planned: PlannedId) -> bool {
        self.is_unpaired(prior)
            && self.is_free(planned)
            && self.instances.are_compatible(prior, planned)
            && !self.is_forbidden(prior, planned)
    }

    /// Whether the two could still be paired, and no reference speaks against that.
    pub fn can_pair_by_references(&self, prior: PriorId, planned: PlannedId) -> bool {
        self.can_pair(prior, planned) && !self.check_references(prior, planned).refutes()
    }
}
