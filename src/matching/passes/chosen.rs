//! `--match`: the user names the attributes that identify an object.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::Evidence;
use crate::matching::assignment::{Assignment, Basis, Pair, Reason};
use crate::matching::census::value_digest;
use crate::matching::lookalikes::Bucket;
use crate::matching::scope::Group;
use crate::report::Confidence;
use crate::text::Text;
use crate::value::{Mask, Value};

/// The chosen attributes of each resource type.
pub struct Chosen<'h>(pub &'h [(Text, Mask)]);

impl Evidence for Chosen<'_> {
    fn propose<'a>(&self, assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
        let instances = assignment.instances;
        let type_name = &instances.priors[group.priors[0]].source.type_name;
        let mut pairs = Vec::new();
        for (_, chosen) in self.0.iter().filter(|(own, _)| own == type_name) {
            let mut buckets = IndexMap::<u64, Bucket, FxBuildHasher>::default();
            for &prior in &group.priors {
                if let Some(digest) = chosen_digest(instances.priors[prior].value(), chosen) {
                    buckets.entry(digest).or_default().priors.push(prior);
                }
            }
            for &planned in &group.planned {
                if let Some(digest) = chosen_digest(instances.planned[planned].value(), chosen) {
                    buckets.entry(digest).or_default().planned.push(planned);
                }
            }
            for bucket in buckets.values() {
                if let ([prior], [planned]) = (&bucket.priors[..], &bucket.planned[..]) {
                    let reason = Reason {
                        deciding: chosen.paths().collect(),
                        ..Reason::new(Confidence::Told, Basis::Hint, "--match")
                    };
                    pairs.push(Pair { prior: *prior, planned: *planned, reason });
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
