//! The pairs found so far.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::cast::{Cast, OldId, PlaceId};
use super::links::Links;
use crate::report::Confidence;
use crate::value::Path;

/// Why an object belongs at a place.
#[derive(Clone)]
pub struct Reason {
    pub confidence: Confidence,
    pub basis: Basis,
    /// The attributes whose values decided it.
    pub deciding: Vec<Path>,
    /// Whatever those values do not say by themselves.
    pub remark: Cow<'static, str>,
    /// Paired objects that this pair falls with.
    pub rests_on: Vec<OldId>,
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
    pub old: OldId,
    pub place: PlaceId,
    pub reason: Reason,
}

pub struct Board<'a> {
    pub cast: &'a Cast<'a>,
    pub links: &'a Links,
    pub forbidden: &'a FxHashSet<(OldId, PlaceId)>,
    /// Set once the strict reading has nothing more to give: a module's index is then trusted, and weak pairs are made.
    pub is_relaxed: bool,
    by_old: Vec<Option<Pair>>,
    by_place: Vec<Option<OldId>>,
}

impl<'a> Board<'a> {
    pub fn new(cast: &'a Cast<'a>, links: &'a Links, forbidden: &'a FxHashSet<(OldId, PlaceId)>) -> Self {
        let (by_old, by_place) = (vec![None; cast.olds.len()], vec![None; cast.places.len()]);
        Self { cast, links, forbidden, is_relaxed: false, by_old, by_place }
    }

    pub fn pair(&self, old: OldId) -> Option<&Pair> {
        self.by_old[old].as_ref()
    }

    pub fn pairs(&self) -> impl Iterator<Item = &Pair> {
        self.by_old.iter().flatten()
    }

    pub fn into_pairs(self) -> Vec<Option<Pair>> {
        self.by_old
    }

    pub fn place_of(&self, old: OldId) -> Option<PlaceId> {
        self.pair(old).map(|pair| pair.place)
    }

    pub fn old_at(&self, place: PlaceId) -> Option<OldId> {
        self.by_place[place]
    }

    pub fn is_open(&self, old: OldId) -> bool {
        self.by_old[old].is_none()
    }

    pub fn is_free(&self, place: PlaceId) -> bool {
        self.by_place[place].is_none()
    }

    pub fn is_moving(&self, old: OldId) -> bool {
        self.place_of(old).is_some_and(|place| self.cast.olds[old].own_place != Some(place))
    }

    /// Whether the two could still be paired.
    pub fn allows(&self, old: OldId, place: PlaceId) -> bool {
        self.is_open(old)
            && self.is_free(place)
            && self.cast.are_compatible(old, place)
            && !self.forbidden.contains(&(old, place))
    }

    pub fn settle(&mut self, mut pair: Pair) {
        let is_told = |old: &OldId| self.pair(*old).is_some_and(|pair| pair.reason.confidence == Confidence::Told);
        if pair.reason.confidence == Confidence::Certain && pair.reason.rests_on.iter().any(is_told) {
            pair.reason.confidence = Confidence::Told;
        }
        let old = pair.old;
        self.by_place[pair.place] = Some(old);
        self.by_old[old] = Some(pair);
    }
}
