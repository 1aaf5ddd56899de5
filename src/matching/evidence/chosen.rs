//! `--match`: the user names the attributes that identify an object.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::Evidence;
use crate::matching::board::{Basis, Board, Pair, Reason};
use crate::matching::census::value_digest;
use crate::matching::lookalikes::Bucket;
use crate::matching::scope::Group;
use crate::report::Confidence;
use crate::text::Text;
use crate::value::{Mask, Value};

/// The chosen attributes of each resource type.
pub struct Chosen<'h>(pub &'h [(Text, Mask)]);

impl Evidence for Chosen<'_> {
    fn propose<'a>(&self, board: &Board<'a>, group: &Group<'a>) -> Vec<Pair> {
        let cast = board.cast;
        let type_name = &cast.olds[group.olds[0]].source.type_name;
        let mut pairs = Vec::new();
        for (_, chosen) in self.0.iter().filter(|(own, _)| own == type_name) {
            let mut buckets = IndexMap::<u64, Bucket, FxBuildHasher>::default();
            for &old in &group.olds {
                if let Some(digest) = chosen_digest(cast.olds[old].value(), chosen) {
                    buckets.entry(digest).or_default().olds.push(old);
                }
            }
            for &place in &group.places {
                if let Some(digest) = chosen_digest(cast.places[place].value(), chosen) {
                    buckets.entry(digest).or_default().places.push(place);
                }
            }
            for bucket in buckets.values() {
                if let ([old], [place]) = (&bucket.olds[..], &bucket.places[..]) {
                    let reason = Reason {
                        deciding: chosen.paths().collect(),
                        ..Reason::new(Confidence::Told, Basis::Hint, "--match")
                    };
                    pairs.push(Pair { old: *old, place: *place, reason });
                }
            }
        }
        pairs
    }
}

/// `None` if the chosen attributes are all unset, or any is unknown.
pub fn chosen_digest(value: &Value, chosen: &Mask) -> Option<u64> {
    let (mut digest, mut is_known) = (None, true);
    value.each_leaf(Mask::NONE, |trail, leaf| {
        if trail.is_under(chosen) {
            is_known &= *leaf != Value::Unknown;
            digest = Some(value_digest(trail.path, leaf).wrapping_add(digest.unwrap_or(0)));
        }
    });
    digest.filter(|_| is_known)
}
