//! Picks the instances that one referrer means, given a route from its block to theirs.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Strength;
use super::routes::Selector;
use crate::address::{Address, Key};
use crate::base::text::words::spans;
use crate::base::text::{digest, mix};
use crate::matching::limits::MAX_TARGETS;
use crate::matching::{BlockId, Instances, PlannedId};
use crate::model::value::{Mask, Value};

/// Finds the instances of one block by their keys.
struct KeyIndex {
    /// Each instance, under one digest for the keys at all levels of its address.
    by_keys: FxHashMap<u64, PlannedId>,
    /// The digests of the keys that exist at each level.
    keys_by_level: Vec<FxHashSet<u64>>,
}

pub struct Targets<'a> {
    instances: &'a Instances<'a>,
    indexes: FxHashMap<BlockId, KeyIndex>,
}

impl<'a> Targets<'a> {
    pub fn new(instances: &'a Instances<'a>) -> Self {
        Self { instances, indexes: FxHashMap::default() }
    }

    /// The instances of `block` that the selectors may lead to, and how sure that is.
    pub fn resolve(
        &mut self,
        referrer: &Address,
        block: BlockId,
        selectors: &[Selector<'_>],
    ) -> (Vec<PlannedId>, Strength) {
        let index = self.indexes.entry(block).or_insert_with(|| KeyIndex::new(self.instances, block));
        let referrer_key = |level: usize| referrer.keys().nth(level).unwrap_or(&Key::None);
        let mut strength = Strength::Exact;
        let mut digests = vec![0];
        for (selector, existing) in selectors.iter().zip(&index.keys_by_level) {
            let (mut keys, mut level_strength) = match selector {
                Selector::Fixed(key) => (vec![key_digest(key)], Strength::Exact),
                Selector::SameModuleInstance(level) => (vec![key_digest(referrer_key(*level))], Strength::Exact),
                Selector::SameKey(level) => (vec![key_digest(referrer_key(*level))], Strength::SameKey),
                Selector::LookedUp { table, level, field } => {
                    (look_up(table, referrer_key(*level), field.as_deref()), Strength::Guess)
                }
                Selector::Unknown => (Vec::new(), Strength::Guess),
            };
            keys.retain(|key| existing.contains(key));
            if level_strength != Strength::Exact {
                if existing.len() == 1 {
                    // Only one key exists, so there is no choice.
                    (keys, level_strength) = (existing.iter().copied().collect(), Strength::Exact);
                } else if keys.is_empty() {
                    // The selector found no key, so we guess one from the referrer's keys.
                    (keys, level_strength) = (contained_keys(referrer, existing), Strength::Guess);
                }
            }
            strength = strength.min(level_strength);
            digests = digests.iter().flat_map(|&prefix| keys.iter().map(move |&key| mix(prefix, key))).collect();
            if digests.len() > MAX_TARGETS {
                return (Vec::new(), Strength::Guess);
            }
        }
        (digests.iter().filter_map(|digest| index.by_keys.get(digest).copied()).collect(), strength)
    }
}

impl KeyIndex {
    fn new(instances: &Instances<'_>, block: BlockId) -> Self {
        let block = &instances.blocks[block];
        let mut keys_by_level = vec![FxHashSet::default(); block.address.module.len() + 1];
        let mut by_keys = FxHashMap::default();
        for &planned in &block.planned {
            let mut whole = 0;
            for (key, level) in instances[planned].address().keys().map(key_digest).zip(&mut keys_by_level) {
                level.insert(key);
                whole = mix(whole, key);
            }
            by_keys.insert(whole, planned);
        }
        Self { by_keys, keys_by_level }
    }
}

fn key_digest(key: &Key) -> u64 {
    // Any number but 0 would do. It sets the index 0 apart from no key at all.
    const INDEX_SEED: u64 = 5;
    match key {
        Key::None => 0,
        Key::Index(index) => mix(INDEX_SEED, *index),
        Key::Name(name) => name.digest(),
    }
}

/// The digests of the keys that the table's entry for `key` may stand for. A number may be a key or an index.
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
    // `each_leaf` would skip the number 0 as blank, but it is a valid index.
    if entry.scalar().is_some() {
        add(entry)
    } else {
        entry.each_leaf(Mask::NONE, |_, leaf| add(leaf))
    }
    keys
}

/// The existing key that the referrer has too. If there is none, the existing keys that are a part of the referrer's
/// key, as `web` is of `web:80`.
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
