//! Among objects with equal values, one is tied to a paired neighbour just as the place is.

use rustc_hash::FxHashMap;

use super::Evidence;
use crate::matching::board::{Basis, Board, Pair, Reason};
use crate::matching::cast::{OldId, PlaceId};
use crate::matching::links::Strength;
use crate::matching::lookalikes::{Bucket, buckets, only};
use crate::matching::scope::Group;
use crate::report::Confidence;
use crate::value::Mask;

/// A neighbour that more objects than this share is not searched through.
const MOST_SHARING: usize = 1024;

pub struct References {
    pub weakest: Strength,
}

impl Evidence for References {
    fn propose<'a>(&self, board: &Board<'a>, group: &Group<'a>) -> Vec<Pair> {
        let is_anchored = |&place: &PlaceId| board.is_free(place) && self.anchors(board, place).next().is_some();
        if !group.places.iter().any(is_anchored) {
            return Vec::new();
        }
        let mut pairs = Vec::new();
        for bucket in buckets(board.cast, &group.olds, &group.places, Mask::NONE) {
            let mut sharing = FxHashMap::<u64, Bucket>::default();
            for &place in &bucket.places {
                self.anchors(board, place).for_each(|anchor| sharing.entry(anchor).or_default().places.push(place));
            }
            for &old in &bucket.olds {
                for anchor in board.anchors_of_old(old) {
                    sharing.entry(anchor).and_modify(|rivals| rivals.olds.push(old));
                }
            }
            for &place in bucket.places.iter().filter(|&&place| board.is_free(place)) {
                let shared = self.anchors(board, place).map(|anchor| &sharing[&anchor]);
                let rarest = shared
                    .filter(|rivals| (1..=MOST_SHARING).contains(&rivals.olds.len()))
                    .min_by_key(|rivals| rivals.olds.len());
                pairs.extend(rarest.and_then(|rivals| self.decide(board, rivals, place)));
            }
        }
        pairs.iter_mut().for_each(|pair| group.underpin(&mut pair.reason));
        pairs
    }
}

impl References {
    fn anchors(&self, board: &Board<'_>, place: PlaceId) -> impl Iterator<Item = u64> {
        board
            .anchors_of_place(place)
            .into_iter()
            .filter(|anchor| anchor.strength >= self.weakest)
            .map(|anchor| anchor.digest)
    }

    fn decide(&self, board: &Board<'_>, rivals: &Bucket, place: PlaceId) -> Option<Pair> {
        let cast = board.cast;
        let fits = |old: OldId, place: PlaceId| {
            cast.are_compatible(old, place)
                && !board.verdict(old, place).conflicts(self.weakest)
                && cast.agree(old, place)
        };
        let old = only(rivals.olds.iter().copied().filter(|&old| fits(old, place)))
            .filter(|&old| board.allows(old, place))?;
        only(rivals.places.iter().filter(|&&other| fits(old, other)))?;

        let verdict = board.verdict(old, place);
        let ties: Vec<_> = verdict.agreeing().filter(|(check, _)| check.link.strength >= self.weakest).collect();
        // If no neighbour moves, the code now simply points at another object.
        let disturbs = cast.olds[old].own_place != Some(place)
            && (cast.olds[old].is_untouched() || cast.places[place].is_untouched());
        if disturbs && !ties.iter().any(|(_, other)| board.is_moving(*other)) {
            return None;
        }
        // A neighbour that few others have says the most.
        let &(check, other) =
            ties.iter().min_by_key(|(check, other)| (check.is_backwards, board.links.holders[*other].len()))?;
        let mut reason = Reason::new(Confidence::Certain, Basis::Context, board.describe(check, other));
        if self.weakest == Strength::Guess || !ties.iter().all(|(check, other)| board.proves(old, check, *other)) {
            reason.confidence = Confidence::Likely;
            reason.doubt = Some("the plan does not show which instance the new code refers to".into());
        }
        reason.rests_on = ties.iter().map(|(_, other)| *other).collect();
        Some(Pair { old, place, reason })
    }
}
