//! The pairs found so far.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::doubt::{Doubt, Evidence};
use super::identity::{Identities, Identity};
use super::instances::{ByPlanned, ByPrior, Instances, PlannedId, PriorId};
use super::members::Members;
use super::outputs::OutputNames;
use super::references::References;

#[derive(Clone)]
pub struct Pair {
    pub prior: PriorId,
    pub planned: PlannedId,
    pub evidence: Evidence,
    pub identity: Identity,
    /// Paired objects that this pair falls with.
    pub rests_on: Vec<PriorId>,
    /// Whether it follows from a hint.
    pub is_hinted: bool,
    pub doubts: Vec<Doubt>,
}

/// What is known before any pair is made.
pub struct Facts<'a> {
    pub instances: &'a Instances<'a>,
    pub references: &'a References,
    pub identities: Identities<'a>,
    pub members: Members,
    /// Found only once stronger evidence has left something open.
    pub output_names: OnceLock<OutputNames>,
}

pub struct Assignment<'a> {
    pub instances: &'a Instances<'a>,
    pub references: &'a References,
    pub identities: &'a Identities<'a>,
    pub members: &'a Members,
    output_names: &'a OnceLock<OutputNames>,
    pub forbidden: &'a FxHashSet<(PriorId, PlannedId)>,
    pub by_prior: ByPrior<Option<Pair>>,
    by_planned: ByPlanned<Option<PriorId>>,
    /// For each list item, the best identified of its paired objects.
    leaders: FxHashMap<u64, PriorId>,
}

impl<'a> Assignment<'a> {
    pub fn new(facts: &'a Facts<'a>, forbidden: &'a FxHashSet<(PriorId, PlannedId)>) -> Self {
        let Facts { instances, references, identities, members, output_names } = facts;
        let (by_prior, by_planned) = (instances.by_prior(None), instances.by_planned(None));
        Self {
            instances,
            references,
            identities,
            members,
            output_names,
            forbidden,
            by_prior,
            by_planned,
            leaders: FxHashMap::default(),
        }
    }

    pub fn output_names(&self) -> &'a OutputNames {
        self.output_names.get_or_init(|| OutputNames::new(self.instances))
    }

    /// A pair to propose.
    pub fn candidate(&self, prior: PriorId, planned: PlannedId, evidence: Evidence) -> Pair {
        let (identity, is_hinted) = (self.identities.identify(prior, planned), matches!(evidence, Evidence::Hint(_)));
        Pair { prior, planned, evidence, identity, rests_on: Vec::new(), is_hinted, doubts: Vec::new() }
    }

    pub fn pair(&self, prior: PriorId) -> Option<&Pair> {
        self.by_prior[prior].as_ref()
    }

    pub fn pairs(&self) -> impl Iterator<Item = &Pair> {
        self.by_prior.iter().flatten()
    }

    pub fn planned_for(&self, prior: PriorId) -> Option<PlannedId> {
        self.pair(prior).map(|pair| pair.planned)
    }

    pub fn prior_at(&self, planned: PlannedId) -> Option<PriorId> {
        self.by_planned[planned]
    }

    pub fn is_open(&self, prior: PriorId) -> bool {
        self.by_prior[prior].is_none()
    }

    pub fn is_free(&self, planned: PlannedId) -> bool {
        self.by_planned[planned].is_none()
    }

    /// Whether it ends up at another address than it had, now or by the moves that a second plan is trying.
    pub fn is_moving(&self, prior: PriorId) -> bool {
        let object = &self.instances.priors[prior];
        self.planned_for(prior).is_some_and(|planned| object.planned_at != Some(planned) || object.was_moved())
    }

    /// Whether the two could still be paired.
    pub fn allows(&self, prior: PriorId, planned: PlannedId) -> bool {
        self.is_open(prior)
            && self.is_free(planned)
            && self.instances.are_compatible(prior, planned)
            && !self.forbidden.contains(&(prior, planned))
    }

    /// The pair that shows best where a list item has gone. Merely staying shows nothing.
    pub fn leader(&self, item: u64) -> Option<&Pair> {
        self.pair(*self.leaders.get(&item)?)
    }

    pub fn settle(&mut self, mut pair: Pair) {
        if let Some(item) = self.members.prior_items[pair.prior].filter(|_| pair.evidence != Evidence::Address)
            && self.leader(item.in_step).is_none_or(|known| known.identity.role < pair.identity.role)
        {
            self.leaders.insert(item.in_step, pair.prior);
        }
        pair.is_hinted |= pair.rests_on.iter().any(|&other| self.pair(other).is_some_and(|pair| pair.is_hinted));
        let prior = pair.prior;
        self.by_planned[pair.planned] = Some(prior);
        self.by_prior[prior] = Some(pair);
    }
}
