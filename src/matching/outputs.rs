//! What outputs and other resources say about who is who: under which name each object's own values appear.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::instances::{Block, BlockId, Instances, PriorId};
use super::references::owners::Owners;
use crate::base::text::escape::printable;
use crate::base::text::mix;
use crate::model::value::{Mask, Path, Value};

/// The objects whose values stand under each label: a path of map keys, and in a list, the values beside them.
type Labels = FxHashMap<(u64, BlockId), BTreeSet<PriorId>>;

#[derive(Default)]
pub struct Outputs {
    traded: FxHashMap<PriorId, String>,
    /// The objects that an output has under a label of their own, and still has there.
    confirmed: FxHashSet<PriorId>,
    /// The objects whose label goes with them.
    dropped: FxHashSet<PriorId>,
}

impl Outputs {
    /// Looks for the values of `blocks`' objects that the plan does not change.
    pub fn new<'a>(instances: &Instances<'a>, blocks: &[&Block<'a>]) -> Self {
        let mut found = Self::default();
        let owners = std::cell::LazyCell::new(|| Owners::unchanged(instances, blocks));
        for (name, output) in instances.plan.outputs.iter().filter(|_| !blocks.is_empty()) {
            let [before, after] = [&output.before, &output.after].map(|value| labels(instances, &owners, value));
            let (earlier, later) = (sole_holders(&before), sole_holders(&after));
            for (label, prior) in before.iter().filter_map(|(label, own)| Some((label, sole(own)?))) {
                match after.get(label).map(sole) {
                    Some(Some(same)) if same == prior => drop(found.confirmed.insert(prior)),
                    // `primary` may name another member now, but a member's name must not get another's value.
                    Some(Some(other)) if later.contains(&prior) || earlier.contains(&other) => {
                        found.traded.extend([prior, other].map(|own| (own, format!("output.{}", printable(name)))));
                    }
                    None if !later.contains(&prior) && !has_unknown(&output.after) => drop(found.dropped.insert(prior)),
                    _ => {}
                }
            }
        }
        found
    }

    /// Each changed resource that holds another object of a block than it did, with the one that it held.
    pub fn repointed<'a>(instances: &Instances<'a>, blocks: &[&Block<'a>]) -> Vec<(PriorId, PriorId)> {
        let mut found = Vec::new();
        let owners = std::cell::LazyCell::new(|| Owners::unchanged(instances, blocks));
        let changed =
            instances.priors.iter_enumerated().filter(|(_, own)| own.planned_at.is_some() && !own.is_untouched());
        for (holder, object) in changed {
            let [before, after] = [object.value(), &object.change.after].map(|value| labels(instances, &owners, value));
            for (label, held) in before.iter().filter_map(|(label, own)| Some((label, sole(own)?))) {
                if label.1 != object.block && after.get(label).and_then(sole).is_some_and(|other| other != held) {
                    found.push((holder, held));
                }
            }
        }
        found.sort_unstable();
        found
    }

    /// The output in which the object's value and another's change places.
    pub fn trade(&self, prior: PriorId) -> Option<String> {
        self.traded.get(&prior).cloned()
    }

    pub fn confirms(&self, prior: PriorId) -> bool {
        self.confirmed.contains(&prior)
    }

    pub fn drops(&self, prior: PriorId) -> bool {
        self.dropped.contains(&prior)
    }
}

fn sole(objects: &BTreeSet<PriorId>) -> Option<PriorId> {
    objects.first().copied().filter(|_| objects.len() == 1)
}

fn sole_holders(labels: &Labels) -> FxHashSet<PriorId> {
    labels.values().filter_map(sole).collect()
}

fn has_unknown(value: &Value) -> bool {
    let mut found = false;
    value.each_leaf(Mask::NONE, |_, leaf| found |= *leaf == Value::Unknown);
    found
}

fn labels(instances: &Instances<'_>, owners: &Owners<'_>, value: &Value) -> Labels {
    fn walk(value: &Value, label: Path, owners: &Owners<'_>, add: &mut impl FnMut(u64, PriorId)) {
        match value {
            Value::Map(entries) => entries.iter().for_each(|(name, own)| walk(own, label.child(name), owners, add)),
            Value::List(items) => items.iter().for_each(|item| {
                let beside = item.entries().iter().filter(|(_, own)| owners.of(own, |_| true).is_empty());
                let label =
                    beside.filter_map(|(_, own)| own.scalar()).fold(label.0, |sum, text| mix(sum, text.digest()));
                walk(item, Path(label), owners, add);
            }),
            leaf => owners.of(leaf, |_| true).into_iter().for_each(|prior| add(label.0, prior)),
        }
    }
    let mut labels = Labels::default();
    walk(value, Path::ROOT, owners, &mut |label, prior| {
        labels.entry((label, instances.priors[prior].block)).or_default().insert(prior);
    });
    labels
}
