//! The new key spells a value that only one old object has.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Evidence;
use crate::matching::assignment::{Assignment, Basis, Pair, Reason};
use crate::matching::census::Census;
use crate::matching::instances::{Instances, PriorId};
use crate::matching::scope::Group;
use crate::report::Confidence;
use crate::text::words::spans;
use crate::text::{Text, digest};
use crate::value::{Mask, Path};

pub struct Key;

/// Who has a word; `None` once several do. Members are numbered by their position in the group.
type Sole<T> = FxHashMap<u64, Option<(usize, T)>>;

impl Evidence for Key {
    fn propose<'a>(&self, assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
        let instances = assignment.instances;
        let own_keys = |planned: usize| {
            let below_module = instances.planned[group.planned[planned]].address().keys().skip(group.module.len());
            below_module.filter_map(|key| key.name()).filter(|key| is_word(key))
        };
        let is_wanted = |&planned: &usize| {
            assignment.is_free(group.planned[planned]) && !instances.planned[group.planned[planned]].is_untouched()
        };
        if !(0..group.planned.len()).filter(is_wanted).any(|planned| own_keys(planned).next().is_some()) {
            return Vec::new();
        }
        let (mut keys, mut key_parts) = (Sole::default(), Sole::default());
        for planned in 0..group.planned.len() {
            for key in own_keys(planned) {
                claim(&mut keys, key.digest(), planned, ());
                parts(key).for_each(|part| claim(&mut key_parts, part, planned, ()));
            }
        }
        let (values, value_parts) = old_words(instances, &group.priors, &keys);
        // From the closest fit to the loosest: `web` is the value, is in `web.example.com`, or holds it as `web:80`.
        let mut found = IndexMap::<_, Path, FxBuildHasher>::default();
        for (of_places, of_olds) in [(&keys, &values), (&keys, &value_parts), (&key_parts, &values)] {
            let shared = of_places.iter().filter_map(|(word, planned)| planned.zip(*of_olds.get(word)?));
            let mut shared: Vec<_> = shared.map(|((planned, ()), (prior, path))| (prior, planned, path)).collect();
            shared.retain(|&(prior, planned, _)| {
                is_wanted(&planned)
                    && assignment.allows(group.priors[prior], group.planned[planned])
                    && !instances.priors[group.priors[prior]].is_untouched()
            });
            shared.sort_unstable();
            found.extend(shared.into_iter().map(|(prior, planned, path)| ((prior, planned), path)));
            if found.is_empty() {
                continue;
            }
            let census = Census::new(assignment, group);
            found.retain(|&(prior, planned), _| {
                !census.rules_out(prior, planned, instances.priors[group.priors[prior]].value())
                    && !assignment.verdict(group.priors[prior], group.planned[planned]).refutes()
            });
            if !found.is_empty() {
                break;
            }
        }
        let pair = |((prior, planned), path): ((usize, usize), Path)| {
            let mut reason = Reason {
                deciding: vec![path],
                ..Reason::new(Confidence::Likely, Basis::Context, "the new key spells it")
            };
            group.underpin(&mut reason);
            Pair { prior: group.priors[prior], planned: group.planned[planned], reason }
        };
        found.into_iter().map(pair).collect()
    }
}

/// The objects' values, and those parts of them that are keys.
fn old_words(instances: &Instances<'_>, priors: &[PriorId], keys: &Sole<()>) -> (Sole<Path>, Sole<Path>) {
    let (mut values, mut value_parts) = (Sole::default(), Sole::default());
    for (position, &prior) in priors.iter().enumerate() {
        instances.priors[prior].value().each_leaf(Mask::NONE, |trail, leaf| {
            // A value that is known to be shared has had its parts marked as shared too.
            if let Some(text) = leaf.scalar().filter(|text| !matches!(values.get(&text.digest()), Some(None))) {
                claim(&mut values, text.digest(), position, trail.path);
                let known_parts = parts(text).filter(|part| keys.contains_key(part));
                known_parts.for_each(|part| claim(&mut value_parts, part, position, trail.path));
            }
        });
    }
    (values, value_parts)
}

fn claim<T>(words: &mut Sole<T>, word: u64, member: usize, detail: T) {
    let claimant = words.entry(word).or_insert(Some((member, detail)));
    claimant.take_if(|(known, _)| *known != member);
}

fn parts(text: &Text) -> impl Iterator<Item = u64> {
    spans(text).into_iter().map(|span| &text[span]).filter(|part| is_word(part)).map(digest)
}

/// A single digit is more often a position than a name.
fn is_word(text: &str) -> bool {
    text.len() > 1 || text.starts_with(char::is_alphabetic)
}
