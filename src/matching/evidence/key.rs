//! The new key spells a value that only one old object has.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Evidence;
use crate::matching::board::{Basis, Board, Pair, Reason};
use crate::matching::cast::{Cast, OldId};
use crate::matching::census::Census;
use crate::matching::scope::Group;
use crate::report::Confidence;
use crate::text::words::spans;
use crate::text::{Text, digest};
use crate::value::{Mask, Path};

pub struct Key;

/// Who has a word; `None` once several do. Members are numbered by their position in the group.
type Sole<T> = FxHashMap<u64, Option<(usize, T)>>;

impl Evidence for Key {
    fn propose<'a>(&self, board: &Board<'a>, group: &Group<'a>) -> Vec<Pair> {
        let cast = board.cast;
        let own_keys = |place: usize| {
            let below_module = cast.places[group.places[place]].address().keys().skip(group.module.len());
            below_module.filter_map(|key| key.name()).filter(|key| is_word(key))
        };
        let is_wanted =
            |&place: &usize| board.is_free(group.places[place]) && !cast.places[group.places[place]].is_untouched();
        if !(0..group.places.len()).filter(is_wanted).any(|place| own_keys(place).next().is_some()) {
            return Vec::new();
        }
        let (mut keys, mut key_parts) = (Sole::default(), Sole::default());
        for place in 0..group.places.len() {
            for key in own_keys(place) {
                claim(&mut keys, key.digest(), place, ());
                parts(key).for_each(|part| claim(&mut key_parts, part, place, ()));
            }
        }
        let (values, value_parts) = old_words(cast, &group.olds, &keys);
        // From the closest fit to the loosest: `web` is the value, is in `web.example.com`, or holds it as `web:80`.
        let mut found = IndexMap::<_, Path, FxBuildHasher>::default();
        for (of_places, of_olds) in [(&keys, &values), (&keys, &value_parts), (&key_parts, &values)] {
            let shared = of_places.iter().filter_map(|(word, place)| place.zip(*of_olds.get(word)?));
            let mut shared: Vec<_> = shared.map(|((place, ()), (old, path))| (old, place, path)).collect();
            shared.retain(|&(old, place, _)| {
                is_wanted(&place)
                    && board.allows(group.olds[old], group.places[place])
                    && !cast.olds[group.olds[old]].is_untouched()
            });
            shared.sort_unstable();
            found.extend(shared.into_iter().map(|(old, place, path)| ((old, place), path)));
            if found.is_empty() {
                continue;
            }
            let census = Census::new(board, group);
            found.retain(|&(old, place), _| {
                !census.rules_out(old, place, cast.olds[group.olds[old]].value())
                    && !board.verdict(group.olds[old], group.places[place]).refutes()
            });
            if !found.is_empty() {
                break;
            }
        }
        let pair = |((old, place), path): ((usize, usize), Path)| {
            let mut reason = Reason {
                deciding: vec![path],
                ..Reason::new(Confidence::Likely, Basis::Context, "the new key spells it")
            };
            group.underpin(&mut reason);
            Pair { old: group.olds[old], place: group.places[place], reason }
        };
        found.into_iter().map(pair).collect()
    }
}

/// The objects' values, and those parts of them that are keys.
fn old_words(cast: &Cast<'_>, olds: &[OldId], keys: &Sole<()>) -> (Sole<Path>, Sole<Path>) {
    let (mut values, mut value_parts) = (Sole::default(), Sole::default());
    for (position, &old) in olds.iter().enumerate() {
        cast.olds[old].value().each_leaf(Mask::NONE, |trail, leaf| {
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
