//! The new key contains a value that only one old object has, or is contained in it.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::identity::Sole;
use crate::base::text::words::spans;
use crate::base::text::{Text, digest};
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::{Doubt, Evidence};
use crate::matching::identity::{Identity, Role, is_word};
use crate::matching::instances::{PlannedId, PriorId};
use crate::matching::scope::Group;

pub fn propose<'a>(assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
    let (instances, identities) = (assignment.instances, assignment.identities);
    let (mut keys, mut key_parts) = (Sole::default(), Sole::default());
    for &planned in &group.planned {
        let below_module = instances.planned[planned].address().keys().skip(group.module.len());
        for key in below_module.filter_map(|key| key.name()).filter(|key| is_word(key)) {
            keys.claim(key.digest(), planned, ());
            parts(key).for_each(|part| key_parts.claim(part, planned, ()));
        }
    }
    let (mut values, mut names, mut value_parts) = (Sole::default(), Sole::default(), Sole::default());
    for &prior in group.priors.iter().filter(|_| keys.iter().next().is_some()) {
        for (own, text) in identities.of_prior(prior).iter().filter_map(|own| Some((own, own.leaf.scalar()?))) {
            values.claim(text.digest(), prior, own.path);
            if own.may_name() {
                names.claim(text.digest(), prior, own.path);
                let known = parts(text).filter(|&part| keys.get(part).is_some());
                known.for_each(|part| value_parts.claim(part, prior, own.path));
            }
        }
    }
    let fits = |prior: PriorId, planned: PlannedId| {
        assignment.allows(prior, planned)
            && identities.conflicts(prior, planned).iter().all(|conflict| conflict.role < Role::Text)
            && !assignment.verdict(prior, planned).refutes()
    };
    // From the closest fit to the loosest: `web` is the value, is in `web.example.com`, or holds it as `web:80`.
    for (of_planned, of_priors) in [(&keys, &values), (&keys, &value_parts), (&key_parts, &names)] {
        let shared = of_planned.iter().filter_map(|(word, planned, ())| Some((of_priors.get(word)?, planned)));
        let mut shared: Vec<_> = shared.filter(|&((prior, _), planned)| fits(prior, planned)).collect();
        shared.sort_unstable();
        let found: IndexMap<_, _, FxBuildHasher> =
            shared.into_iter().map(|((prior, path), planned)| ((prior, planned), path)).collect();
        if !found.is_empty() {
            let pair = |((prior, planned), path)| Pair {
                identity: Identity { role: Role::Text, deciding: vec![path], is_one_number: false },
                doubts: vec![Doubt::Guess],
                ..assignment.candidate(prior, planned, Evidence::Key)
            };
            return found.into_iter().map(pair).collect();
        }
    }
    Vec::new()
}

fn parts(text: &Text) -> impl Iterator<Item = u64> {
    spans(text).into_iter().map(|span| &text[span]).filter(|part| is_word(part)).map(digest)
}
