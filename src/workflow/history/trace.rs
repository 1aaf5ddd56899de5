//! Follows each object from its item in the old code to the instance for that item in the new.

use std::collections::{BTreeMap, BTreeSet};

use super::evaluate::{Evaluated, keys_of};
use super::items::{Successor, compare, labels};
use crate::address::{Address, Key};
use crate::base::text::Text;
use crate::model::history::EditedValues;

/// Where an object belongs according to the lists.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Traced {
    /// The instance that the new code has for the same item. `None` if the item was removed from the list.
    pub to: Option<Address>,
    /// The value that names the object's item in each list around it, outermost first. They may be secret.
    pub labels: Vec<Text>,
    /// Whether the items may have been edited where they stand, and not moved. `[80, 443]` to `[443, 80]` on `count`
    /// can be read either way.
    pub may_be_edit: bool,
    pub edited: EditedValues,
}

/// The instances of one block, in the old code or in the new.
struct Instances<'s> {
    evaluated: &'s Evaluated,
    /// The positions in their addresses whose keys tell them apart. In `module.m["a"].x.y[1]`, those are 0 and 1.
    levels: Vec<usize>,
}

/// Traces the objects of one old block to the instances of one new block. An object whose item is unclear is left out.
pub fn trace(old: (&Evaluated, &[&Address]), new: (&Evaluated, &[&Address])) -> BTreeMap<Address, Traced> {
    let mut tracer = Tracer { old: Instances::new(old), new: Instances::new(new), found: BTreeMap::new() };
    if tracer.old.levels.len() == tracer.new.levels.len() {
        tracer.descend(0, old.1, new.1, None);
    }
    tracer.found
}

fn key_at(address: &Address, level: usize) -> &Key {
    address.keys().nth(level).unwrap_or(&Key::None)
}

impl<'s> Instances<'s> {
    fn new((evaluated, instances): (&'s Evaluated, &[&Address])) -> Self {
        // `count = var.enabled ? 1 : 0` tells nothing apart.
        let is_repeated = |&level: &usize| {
            instances.iter().any(|address| {
                !matches!(key_at(address, level), Key::None | Key::Index(0))
                    || evaluated.list_at(address, level).is_some()
            })
        };
        let depth = instances.first().map_or(0, |first| first.keys().count());
        Self { evaluated, levels: (0..depth).filter(is_repeated).collect() }
    }

    fn group<'a>(&self, depth: usize, instances: &[&'a Address]) -> BTreeMap<&'a Key, Vec<&'a Address>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &address in instances {
            groups.entry(key_at(address, self.levels[depth])).or_default().push(address);
        }
        groups
    }
}

struct Tracer<'s> {
    old: Instances<'s>,
    new: Instances<'s>,
    found: BTreeMap<Address, Traced>,
}

impl Tracer<'_> {
    /// Pairs the instances by the list at `depth`, and then by the lists inside it.
    ///
    /// The lists above `depth` have paired `old` with `new`. `known` is what they said, or `None` if there were none.
    fn descend(&mut self, depth: usize, old: &[&Address], new: &[&Address], known: Option<&Traced>) {
        let (Some(&first_old), Some(&first_new)) = (old.first(), new.first()) else { return };
        if depth == self.old.levels.len() {
            let traced = known.map(|known| Traced { to: Some(first_new.clone()), ..known.clone() });
            return self.found.extend(traced.map(|traced| (first_old.clone(), traced)));
        }
        let (old, new) = (self.old.group(depth, old), self.new.group(depth, new));
        let [before, after] =
            [(&self.old, first_old, &old), (&self.new, first_new, &new)].map(|(code, first, groups)| {
                let items = code.evaluated.list_at(first, code.levels[depth])?;
                let keys = keys_of(items, key_at(first, code.levels[depth]))?;
                let listed: BTreeSet<&Key> = keys.iter().collect();
                groups.keys().all(|key| listed.contains(key)).then_some((items, keys))
            });
        let is_unlisted = before.is_none() && after.is_none();
        let Some(((old_items, old_keys), (new_items, new_keys))) = before.zip(after) else {
            // A block that is counted by a number has no items, so each index stays what it was.
            if is_unlisted && old.keys().eq(new.keys()) {
                old.values().zip(new.values()).for_each(|(old, new)| self.descend(depth + 1, old, new, known));
            }
            return;
        };
        let comparison = compare(old_items, new_items);
        let kept = comparison.successors.iter().filter(|successor| matches!(successor, Successor::At(_))).count();
        let is_resized = old_keys.len() != new_keys.len() && kept == old_keys.len().min(new_keys.len());
        let is_counted = old_keys.iter().chain(&new_keys).all(Key::is_position);
        let may_be_edit = is_counted && !comparison.is_by_name && !is_resized;
        for (((key, item), successor), label) in
            old_keys.iter().zip(old_items).zip(comparison.successors).zip(labels(old_items))
        {
            let Some(objects) = old.get(key) else { continue };
            let mut traced = known.cloned().unwrap_or_default();
            traced.labels.extend(label.map(Text::from));
            traced.may_be_edit |= may_be_edit;
            match successor {
                Successor::At(index) => {
                    if comparison.is_by_name {
                        traced.edited.0.extend(item.edited_in(&new_items[index]));
                    }
                    let instances = new.get(&new_keys[index]).map_or(&[][..], Vec::as_slice);
                    self.descend(depth + 1, objects, instances, Some(&traced));
                }
                Successor::Removed => self.found.extend(objects.iter().map(|&object| (object.clone(), traced.clone()))),
                Successor::Unclear => {}
            }
        }
    }
}
