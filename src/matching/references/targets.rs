//! Turns a route between blocks into the planned instances that one instance refers to.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Strength;
use super::routes::Selector;
use crate::base::text::words::spans;
use crate::base::text::{digest, mix};
use crate::matching::instances::{BlockId, Instances, PlannedId};
use crate::matching::limits::MOST_TARGETS;
use crate::model::address::{Address, Key};
use crate::model::value::{Mask, Value};

/// The planned instances of one block, by the digests of their keys.
struct Directory {
    by_keys: FxHashMap<u64, PlannedId>,
    keys_by_level: Vec<FxHashSet<u64>>,
}

pub struct Targets<'a> {
    instances: &'a Instances<'a>,
    directories: FxHashMap<BlockId, Directory>,
}

impl<'a> Targets<'a> {
    pub fn new(instances: &'a Instances<'a>) -> Self {
        Self { instances, directories: FxHashMap::default() }
    }

    pub fn resolve(
        &mut self,
        referrer: &Address,
        block: BlockId,
        selectors: &[Selector<'_>],
    ) -> (Vec<PlannedId>, Strength) {
        let directory = self.directories.entry(block).or_insert_with(|| Directory::new(self.instances, block));
        let own_key = |level: usize| referrer.keys().nth(level).unwrap_or(&Key::None);
        let mut strength = Strength::Exact;
        let mut digests = vec![0];
        for (selector, existing) in selectors.iter().zip(&directory.keys_by_level) {
            let (mut keys, mut sureness) = match selector {
                Selector::Fixed(key) => (vec![key_digest(key)], Strength::Exact),
                Selector::Enclosing(level) => (vec![key_digest(own_key(*level))], Strength::Exact),
                Selector::Own(level) => (vec![key_digest(own_key(*level))], Strength::SameKey),
                Selector::Listed { table, level, field } => {
                    (look_up(table, own_key(*level), field.as_deref()), Strength::Guess)
                }
                Selector::Unknown => (Vec::new(), Strength::Guess),
            };
            keys.retain(|key| existing.contains(key));
            // The plan lists no `for_each` that is a constant, so only the keys show whether there is a choice.
            if (keys.is_empty() || existing.len() == 1) && sureness != Strength::Exact {
                (keys, sureness) = match existing.len() {
                    1 => (existing.iter().copied().collect(), Strength::Exact),
                    _ => (contained_keys(referrer, existing), Strength::Guess),
                };
            }
            strength = strength.min(sureness);
            digests = digests.iter().flat_map(|&prefix| keys.iter().map(move |&key| mix(prefix, key))).collect();
            if digests.len() > MOST_TARGETS {
                return (Vec::new(), Strength::Guess);
            }
        }
        (digests.iter().filter_map(|digest| directory.by_keys.get(digest).copied()).collect(), strength)
    }
}

impl Directory {
    fn new(instances: &Instances<'_>, block: BlockId) -> Self {
        let block = &instances.blocks[block];
        let mut keys_by_level = vec![FxHashSet::default(); block.address.module.len() + 1];
        let mut by_keys = FxHashMap::default();
        for &planned in &block.planned {
            let mut whole = 0;
            for (key, level) in instances.planned[planned].address().keys().map(key_digest).zip(&mut keys_by_level) {
                level.insert(key);
                whole = mix(whole, key);
            }
            by_keys.insert(whole, planned);
        }
        Self { by_keys, keys_by_level }
    }
}

fn key_digest(key: &Key) -> u64 {
    match key {
        Key::None => 0,
        Key::Index(index) => mix(5, *index),
        Key::Name(name) => name.digest(),
    }
}

fn look_up(table: &Value, key: &Key, field: Option<&str>) -> Vec<u64> {
    let entry = match (table, key) {
        (Value::List(items), Key::Index(index)) => usize::try_from(*index).ok().and_then(|index| items.get(index)),
        (_, Key::Name(name)) => table.get(name),
        _ => None,
    };
    let Some(entry) = entry.and_then(|entry| field.map_or(Some(entry), |field| entry.get(field))) else {
        return Vec::new();
    };
    let mut keys = Vec::new();
    let mut add = |leaf: &Value| {
        keys.extend(leaf.scalar().map(|text| text.digest()));
        keys.extend(leaf.scalar().and_then(|text| text.parse().ok()).map(|index| key_digest(&Key::Index(index))));
    };
    // A walk passes over 0, which is a good index.
    if entry.scalar().is_some() {
        add(entry)
    } else {
        entry.each_leaf(Mask::NONE, |_, leaf| add(leaf))
    }
    keys
}

/// The existing keys that the referrer has too, or failing that, that a composite key of its contains.
fn contained_keys(referrer: &Address, existing: &FxHashSet<u64>) -> Vec<u64> {
    if let Some(same) = referrer.keys().rev().map(key_digest).find(|key| existing.contains(key)) {
        return vec![same];
    }
    let mut keys = Vec::new();
    for name in referrer.key_names() {
        let mut last: Option<Range<usize>> = None;
        for span in spans(name) {
            let key = digest(&name[span.clone()]);
            // In `web-api.1`, the key `web-api` leaves no room for the key `api`.
            if last.as_ref().is_none_or(|last| span.end > last.end) && existing.contains(&key) {
                keys.push(key);
                last = Some(span);
            }
        }
    }
    keys
}
