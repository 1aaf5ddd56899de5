//! `--match`: the user names the attributes that identify an object.

use rustc_hash::FxHashMap;

use super::identity::Sole;
use crate::base::text::{Text, mix};
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::Evidence;
use crate::matching::scope::Group;
use crate::model::value::compare::fingerprint;
use crate::model::value::{Mask, Value};

/// `chosen` has the attributes of each resource type.
pub fn propose<'a>(assignment: &Assignment<'a>, group: &Group<'a>, chosen: &FxHashMap<Text, Vec<Mask>>) -> Vec<Pair> {
    let instances = assignment.instances;
    let type_name = &instances.priors[group.priors[0]].address().type_name;
    let mut pairs = Vec::new();
    for chosen in chosen.get(type_name).into_iter().flatten() {
        let (mut befores, mut afters) = (Sole::default(), Sole::default());
        for &prior in &group.priors {
            chosen_digest(instances.priors[prior].value(), chosen).inspect(|&own| befores.claim(own, prior, ()));
        }
        for &planned in &group.planned {
            chosen_digest(instances.planned[planned].value(), chosen).inspect(|&own| afters.claim(own, planned, ()));
        }
        for (prior, planned) in afters.iter().filter_map(|(own, planned, ())| Some((befores.get(own)?.0, planned))) {
            let mut pair = assignment.candidate(prior, planned, Evidence::Hint("--match"));
            pair.identity.deciding = chosen.paths().collect();
            pairs.push(pair);
        }
    }
    pairs
}

/// `None` if the chosen attributes are all unset, or any is unknown.
pub fn chosen_digest(value: &Value, chosen: &Mask) -> Option<u64> {
    let (mut digest, mut is_known) = (None, true);
    value.each_leaf(Mask::NONE, |trail, leaf| {
        if trail.is_under(chosen) {
            is_known &= *leaf != Value::Unknown;
            let own = leaf.scalar().map_or_else(|| fingerprint(leaf, Mask::NONE), |text| text.digest());
            digest = Some(mix(trail.path.0, own).wrapping_add(digest.unwrap_or(0)));
        }
    });
    digest.filter(|_| is_known)
}
