//! Follows each object from its item in the old code to the instance for that item in the new.

use std::collections::{BTreeMap, BTreeSet};

use super::evaluate::{Evaluated, keys_of};
use super::items::{Outcome, compare, labels};
use crate::base::text::Text;
use crate::model::address::{Address, Key};
use crate::model::history::EditedValues;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Traced {
    /// `None` if its item has left.
    pub to: Option<Address>,
    /// What names its item in each list around it, outermost first. It may be secret.
    pub labels: Vec<Text>,
    /// Whether its list stays on `count`, and the plain values in it may have been edited and not moved.
    pub may_be_edit: bool,
    pub edited: EditedValues,
}

/// The instances of one block.
struct Side<'s> {
    evaluated: &'s Evaluated,
    /// The positions in their addresses whose keys tell them apart.
    levels: Vec<usize>,
}

/// By address in the old code. Objects whose fate is unclear are left out.
pub fn trace(old: (&Evaluated, &[&Address]), new: (&Evaluated, &[&Address])) -> BTreeMap<Address, Traced> {
    let mut tracer = Tracer { old: Side::new(old), new: Side::new(new), found: BTreeMap::new() };
    if tracer.old.levels.len() == tracer.new.levels.len() {
        tracer.descend(0, old.1, new.1, None);
    }
    tracer.found
}

fn key_at(address: &Address, level: usize) -> &Key {
    address.keys().nth(level).unwrap_or(&Key::None)
}

impl<'s> Side<'s> {
    fn new((evaluated, instances): (&'s Evaluated, &[&Address])) -> Self {
        // `count = var.enabled ? 1 : 0` tells nothing apart.
        let is_repeated = |&level: &usize| {
            instances.iter().any(|own| {
                !matches!(key_at(own, level), Key::None | Key::Index(0)) || evaluated.list_at(own, level).is_some()
            })
        };
        let depth = instances.first().map_or(0, |first| first.keys().count());
        Self { evaluated, levels: (0..depth).filter(is_repeated).collect() }
    }

    fn group<'a>(&self, depth: usize, instances: &[&'a Address]) -> BTreeMap<&'a Key, Vec<&'a Address>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        instances.iter().for_each(|&own| groups.entry(key_at(own, self.levels[depth])).or_default().push(own));
        groups
    }
}

struct Tracer<'s> {
    old: Side<'s>,
    new: Side<'s>,
    found: BTreeMap<Address, Traced>,
}

impl Tracer<'_> {
    /// Both sets of instances are for the same items down to `depth`. `known` is `None` until a list has said so.
    fn descend(&mut self, depth: usize, old: &[&Address], new: &[&Address], known: Option<&Traced>) {
        let (Some(&first_old), Some(&first_new)) = (old.first(), new.first()) else { return };
        if depth == self.old.levels.len() {
            let traced = known.map(|known| Traced { to: Some(first_new.clone()), ..known.clone() });
            return self.found.extend(traced.map(|traced| (first_old.clone(), traced)));
        }
        let (old, new) = (self.old.group(depth, old), self.new.group(depth, new));
        let [before, after] =
            [(&self.old, first_old, &old), (&self.new, first_new, &new)].map(|(side, first, groups)| {
                let items = side.evaluated.list_at(first, side.levels[depth])?;
                let keys = keys_of(items, key_at(first, side.levels[depth]))?;
                let listed: BTreeSet<&Key> = keys.iter().collect();
                groups.keys().all(|key| listed.contains(key)).then_some((items, keys))
            });
        let is_unlisted = before.is_none() && after.is_none();
        let Some(((old_items, old_keys), (new_items, new_keys))) = before.zip(after) else {
            // A bare number has no items, and keeps its indexes.
            if is_unlisted && old.keys().eq(new.keys()) {
                old.values().zip(new.values()).for_each(|(old, new)| self.descend(depth + 1, old, new, known));
            }
            return;
        };
        let comparison = compare(old_items, new_items);
        let kept = comparison.outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Is(_))).count();
        let is_resized = old_keys.len() != new_keys.len() && kept == old_keys.len().min(new_keys.len());
        let is_counted = old_keys.iter().chain(&new_keys).all(Key::is_position);
        let may_be_edit = is_counted && !comparison.is_by_name && !is_resized;
        for (((key, item), outcome), label) in
            old_keys.iter().zip(old_items).zip(comparison.outcomes).zip(labels(old_items))
        {
            let Some(objects) = old.get(key) else { continue };
            let mut traced = known.cloned().unwrap_or_default();
            traced.labels.extend(label.map(Text::from));
            traced.may_be_edit |= may_be_edit;
            match outcome {
                Outcome::Is(index) => {
                    if comparison.is_by_name {
                        traced.edited.0.extend(item.edited_in(&new_items[index]));
                    }
                    let instances = new.get(&new_keys[index]).map_or(&[][..], Vec::as_slice);
                    self.descend(depth + 1, objects, instances, Some(&traced));
                }
                Outcome::Left => self.found.extend(objects.iter().map(|&own| (own.clone(), traced.clone()))),
                Outcome::Unclear => {}
            }
        }
    }
}
