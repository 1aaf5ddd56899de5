//! The pairs found so far.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::instances::{Instances, PlannedId, PriorId};
use super::references::References;
use crate::report::Confidence;
use crate::value::Path;

/// Why an object belongs at a planned instance.
#[derive(Clone)]
pub struct Reason {
    pub confidence: Confidence,
    pub basis: Basis,
    /// The attributes whose values decided it.
    pub deciding: Vec<Path>,
    /// Whatever those values do not say by themselves.
    pub remark: Cow<'static, str>,
    /// Paired objects that this pair falls with.
    pub rests_on: Vec<PriorId>,
    /// What keeps the pair from being certain, where the remark does not say.
    pub doubt: Option<String>,
    /// The plan may mean an edit in place, and a second plan would look just as clean.
    pub may_be_edit: bool,
}

/// What tells the pair from its rivals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Hint,
    /// Its own values.
    Values,
    /// References, its module instance, or its key.
    Context,
    /// It has no rivals.
    Alone,
    /// Nothing: the object is at this address already.
    Occupancy,
}

impl Reason {
    pub fn new(confidence: Confidence, basis: Basis, remark: impl Into<Cow<'static, str>>) -> Self {
        Self {
            confidence,
            basis,
            deciding: Vec::new(),
            remark: remark.into(),
            rests_on: Vec::new(),
            doubt: None,
            may_be_edit: false,
        }
    }
}

#[derive(Clone)]
pub struct Pair {
    pub prior: PriorId,
    pub planned: PlannedId,
    pub reason: Reason,
}

pub struct Assignment<'a> {
    pub instances: &'a Instances<'a>,
    pub references: &'a References,
    pub forbidden: &'a FxHashSet<(PriorId, PlannedId)>,
    /// Set once the strict reading has nothing more to give: a module's index is then trusted, and weak pairs are made.
    pub is_relaxed: bool,
    by_prior: Vec<Option<Pair>>,
    by_planned: Vec<Option<PriorId>>,
}

impl<'a> Assignment<'a> {
    pub fn new(
        instances: &'a Instances<'a>,
        references: &'a References,
        forbidden: &'a FxHashSet<(PriorId, PlannedId)>,
    ) -> Self {
        let (by_prior, by_planned) = (vec![None; instances.priors.len()], vec![None; instances.planned.len()]);
        Self { instances, references, forbidden, is_relaxed: false, by_prior, by_planned }
    }

    pub fn pair(&self, prior: PriorId) -> Option<&Pair> {
        self.by_prior[prior].as_ref()
    }

    pub fn pairs(&self) -> impl Iterator<Item = &Pair> {
        self.by_prior.iter().flatten()
    }

    pub fn into_pairs(self) -> Vec<Option<Pair>> {
        self.by_prior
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

    pub fn is_moving(&self, prior: PriorId) -> bool {
        self.planned_for(prior).is_some_and(|planned| self.instances.priors[prior].planned_at != Some(planned))
    }

    /// Whether the two could still be paired.
    pub fn allows(&self, prior: PriorId, planned: PlannedId) -> bool {
        self.is_open(prior)
            && self.is_free(planned)
            && self.instances.are_compatible(prior, planned)
            && !self.forbidden.contains(&(prior, planned))
    }

    pub fn settle(&mut self, mut pair: Pair) {
        let is_told =
            |prior: &PriorId| self.pair(*prior).is_some_and(|pair| pair.reason.confidence == Confidence::Told);
        if pair.reason.confidence == Confidence::Certain && pair.reason.rests_on.iter().any(is_told) {
            pair.reason.confidence = Confidence::Told;
        }
        let prior = pair.prior;
        self.by_planned[pair.planned] = Some(prior);
        self.by_prior[prior] = Some(pair);
    }
}
