//! Finds objects' values inside a larger value, such as an output, and says under which label each one stands.
//!
//! In `{ ann = "i-123" }`, the object with the id `i-123` has the label `ann`. It has the same in
//! `[{ name = "ann", id = "i-123" }]`. So a label consists of the map keys on the way to the value and, inside a list,
//! of the plain values beside it. Comparing labels before and after shows whether a name now leads to another object.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::references::owners::Owners;
use super::{Block, BlockId, Instances, PriorId};
use crate::base::text::{Text, mix};
use crate::model::value::{Mask, Value};

/// The digest of a label's words, and the block of the objects under it. One label may have objects of several blocks.
pub type Label = (u64, BlockId);

/// The objects under each label of one value.
pub struct Labels(FxHashMap<Label, BTreeSet<PriorId>>);

impl Labels {
    pub fn has(&self, label: &Label) -> bool {
        self.0.contains_key(label)
    }

    /// The object under the label, if there is exactly one.
    pub fn object(&self, label: &Label) -> Option<PriorId> {
        self.0.get(label).filter(|objects| objects.len() == 1)?.first().copied()
    }

    /// Each label that has exactly one object, with that object.
    pub fn iter(&self) -> impl Iterator<Item = (&Label, PriorId)> {
        self.0.keys().filter_map(|label| Some((label, self.object(label)?)))
    }

    pub fn objects(&self) -> impl Iterator<Item = PriorId> {
        self.iter().map(|(_, object)| object)
    }
}

pub struct LabelFinder<'a> {
    instances: &'a Instances<'a>,
    owners: Owners<'a>,
}

impl<'a> LabelFinder<'a> {
    /// Prepares to find the objects of those blocks that have several instances. It skips the values that the plan
    /// changes, since those follow the address and not the object.
    pub fn new(instances: &'a Instances<'a>, blocks: &[&Block<'a>]) -> Self {
        let is_unchanged = |prior: PriorId| {
            let is_changed = !instances[prior].is_untouched() && instances[prior].planned_at.is_some();
            let after = is_changed.then(|| instances[prior].change.after.scalars(Mask::NONE));
            move |text: &Text| after.as_ref().is_none_or(|after| after.contains(text))
        };
        let mut owners = Owners::default();
        for block in blocks.iter().filter(|block| block.priors.len().max(block.planned.len()) > 1) {
            owners.add_some_of_block(instances, &block.priors, is_unchanged);
        }
        Self { instances, owners }
    }

    /// The objects that this single value comes from.
    pub fn owners(&self, leaf: &Value) -> Vec<PriorId> {
        self.owners.of(leaf, |_| true)
    }

    pub fn labels(&self, value: &Value) -> Labels {
        let mut labels = FxHashMap::<_, BTreeSet<_>>::default();
        self.each_leaf(value, &mut Vec::new(), &mut |words, leaf| {
            for owner in self.owners(leaf) {
                labels.entry((digest_of(words), self.instances[owner].block)).or_default().insert(owner);
            }
        });
        Labels(labels)
    }

    /// Visits each leaf with the words of its label. `words` starts out with the words that lead to `value` itself.
    pub fn each_leaf<'v>(
        &self,
        value: &'v Value,
        words: &mut Vec<&'v Text>,
        visit: &mut impl FnMut(&[&'v Text], &Value),
    ) {
        let outer = words.len();
        match value {
            Value::Map(entries) => {
                for (name, inner) in entries.iter() {
                    words.push(name);
                    self.each_leaf(inner, words, visit);
                    words.truncate(outer);
                }
            }
            Value::List(items) => {
                for item in items.iter() {
                    let plain_fields = item.entries().iter().filter(|(_, field)| self.owners(field).is_empty());
                    words.extend(plain_fields.filter_map(|(_, field)| field.scalar()));
                    self.each_leaf(item, words, visit);
                    words.truncate(outer);
                }
            }
            leaf => visit(words, leaf),
        }
    }
}

pub fn digest_of(words: &[&Text]) -> u64 {
    words.iter().fold(0, |sum, word| mix(sum, word.digest()))
}

/// Compares the labels in each changed object's values before and after the plan. It returns each object that gets
/// another object of one of these blocks in place of the one that it held, together with the one that it held.
pub fn repointed_resources<'a>(instances: &Instances<'a>, blocks: &[&Block<'a>]) -> Vec<(PriorId, PriorId)> {
    let (mut found, finder) = (Vec::new(), LazyCell::new(|| LabelFinder::new(instances, blocks)));
    for (id, holder) in instances.priors.iter_enumerated() {
        if holder.planned_at.is_none() || holder.is_untouched() {
            continue;
        }
        let [before, after] = [holder.value(), &holder.change.after].map(|value| finder.labels(value));
        for (label, old) in before.iter().filter(|&(_, old)| instances[old].block != holder.block) {
            found.extend(after.object(label).is_some_and(|new| new != old).then_some((id, old)));
        }
    }
    found.sort_unstable();
    found
}
