//! Finds the objects that agree with each place by hashed look-up, never by comparing all pairs.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cast::{Cast, OldId, PlaceId};
use crate::parallel;
use crate::value::Mask;
use crate::value::compare::{fingerprint, same_order};

/// Each distinct mask costs one pass over the objects, so any beyond these share their union.
const MOST_MASKS: usize = 32;
/// A bucket with more pairs than this is taken for a tie without comparing them.
const MOST_PAIRS: usize = 1024;

/// Places with equal known values, and the objects that have those values too.
#[derive(Default)]
pub struct Bucket {
    pub olds: Vec<OldId>,
    pub places: Vec<PlaceId>,
}

impl Bucket {
    pub fn is_small(&self) -> bool {
        self.olds.len().saturating_mul(self.places.len()) <= MOST_PAIRS
    }
}

/// The buckets that have both sides. `extra` is left out of the comparison as well.
pub fn buckets(cast: &Cast<'_>, olds: &[OldId], places: &[PlaceId], extra: &Mask) -> Vec<Bucket> {
    let own: IndexSet<&Mask, FxBuildHasher> = places.iter().map(|&place| &cast.shape(place).hidden).collect();
    let mut masks: Vec<Mask> = own.iter().take(MOST_MASKS).map(|mask| mask.with(extra.paths())).collect();
    if own.len() > MOST_MASKS {
        masks.push(extra.with(own.iter().skip(MOST_MASKS).flat_map(|mask| mask.paths())));
    }
    let mut found = IndexMap::<_, Bucket, FxBuildHasher>::default();
    let key_of_place = |&place: &PlaceId| {
        let mask = own.get_index_of(&cast.shape(place).hidden).map_or(MOST_MASKS, |mask| mask.min(MOST_MASKS));
        (mask, fingerprint(cast.places[place].value(), &masks[mask]))
    };
    for (key, &place) in parallel::map(places, key_of_place).zip(places) {
        found.entry(key).or_default().places.push(place);
    }
    for (index, mask) in masks.iter().enumerate() {
        for (digest, &old) in parallel::map(olds, |&old| fingerprint(cast.olds[old].value(), mask)).zip(olds) {
            found.entry((index, digest)).and_modify(|bucket| bucket.olds.push(old));
        }
    }
    found.into_values().filter(|bucket| !bucket.olds.is_empty()).collect()
}

/// The places that exactly one object agrees with, where no other place has only that object too.
pub fn sole_matches(cast: &Cast<'_>, olds: &[OldId], places: &[PlaceId]) -> Vec<(OldId, PlaceId)> {
    let buckets = buckets(cast, olds, places, Mask::NONE);
    let small = buckets.iter().filter(|bucket| bucket.is_small());
    let candidates: Vec<_> =
        small.flat_map(|bucket| bucket.places.iter().map(|&place| (&bucket.olds, place))).collect();
    let claim = |&(olds, place): &(&Vec<OldId>, PlaceId)| {
        let agreeing = olds.iter().copied().filter(|&old| cast.are_compatible(old, place) && cast.agree(old, place));
        let in_order =
            |&old: &OldId| same_order(cast.olds[old].value(), cast.places[place].value(), cast.skipped(place));
        only(agreeing.clone()).or_else(|| only(agreeing.filter(in_order))).map(|old| (old, place))
    };
    let mut claims: Vec<_> = parallel::map(&candidates, claim).flatten().collect();
    let mut claimants = FxHashMap::<OldId, usize>::default();
    claims.iter().for_each(|(old, _)| *claimants.entry(*old).or_default() += 1);
    claims.retain(|(old, _)| claimants[old] == 1);
    claims
}

/// The item, if there is exactly one.
pub fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
