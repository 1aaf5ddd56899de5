//! What outputs and other resources say about who is who: under which name each object's own values appear.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::instances::{Block, BlockId, Instances, PlannedId, PriorId};
use super::references::owners::Owners;
use crate::base::text::escape::printable;
use crate::base::text::{Text, mix};
use crate::model::plan::Output;
use crate::model::value::Value;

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
            let is_known = !output.after.has_unknown();
            let (earlier, later) = (sole_holders(&before), sole_holders(&after));
            for (label, prior) in before.iter().filter_map(|(label, own)| Some((label, sole(own)?))) {
                match after.get(label).map(sole) {
                    Some(Some(same)) if same == prior => drop(found.confirmed.insert(prior)),
                    // `primary` may name another member now, but a member's name must not get another's value.
                    Some(Some(other)) if later.contains(&prior) || earlier.contains(&other) => {
                        found.traded.extend([prior, other].map(|own| (own, format!("output.{}", printable(name)))));
                    }
                    None if !later.contains(&prior) && is_known => drop(found.dropped.insert(prior)),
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

fn labels(instances: &Instances<'_>, owners: &Owners<'_>, value: &Value) -> Labels {
    let mut labels = Labels::default();
    each_owner(value, &mut Vec::new(), owners, &mut |words, prior| {
        labels.entry((digest_of(words), instances.priors[prior].block)).or_default().insert(prior);
    });
    labels
}

fn digest_of(words: &[&Text]) -> u64 {
    words.iter().fold(0, |sum, word| mix(sum, word.digest()))
}

/// Visits each object whose value is in `value`, with the words of its label.
fn each_owner<'v>(
    value: &'v Value,
    words: &mut Vec<&'v Text>,
    owners: &Owners<'_>,
    visit: &mut impl FnMut(&[&'v Text], PriorId),
) {
    let outer = words.len();
    match value {
        Value::Map(entries) => {
            for (name, own) in entries.iter() {
                words.push(name);
                each_owner(own, words, owners, visit);
                words.truncate(outer);
            }
        }
        Value::List(items) => {
            for item in items.iter() {
                let beside = item.entries().iter().filter(|(_, own)| owners.of(own, |_| true).is_empty());
                words.extend(beside.filter_map(|(_, own)| own.scalar()));
                each_owner(item, words, owners, visit);
                words.truncate(outer);
            }
        }
        leaf => owners.of(leaf, |_| true).into_iter().for_each(|prior| visit(words, prior)),
    }
}

/// The labels that the state's outputs give to one object of a block alone, as `zipmap(names, ids)` does.
pub struct OutputNames(FxHashMap<PriorId, Vec<OutputName>>);

pub struct OutputName {
    pub output: String,
    pub words: Vec<Text>,
    /// The instance whose present occupant has this label in the new output.
    pub now_at: Option<PlannedId>,
    /// The new output is known to have no such label, though it keeps others.
    pub is_dropped: bool,
}

impl OutputNames {
    pub fn new(instances: &Instances<'_>) -> Self {
        let is_named = |(_, own): &(&String, &Output)| matches!(own.before, Value::Map(_) | Value::List(_));
        let blocks: Vec<_> =
            instances.blocks.iter().filter(|block| instances.is_changing(block) || instances.may_shift).collect();
        let owners = std::cell::LazyCell::new(|| Owners::unchanged(instances, &blocks));
        let mut names = FxHashMap::<_, Vec<_>>::default();
        for (output, own) in instances.plan.outputs.iter().filter(is_named) {
            let [before, after] = [&own.before, &own.after].map(|value| labels(instances, &owners, value));
            let has_key = |key: &Text| own.after.get(key).is_some();
            let keeps_others = own.before.entries().iter().any(|(key, _)| has_key(key));
            each_owner(&own.before, &mut Vec::new(), &owners, &mut |words, prior| {
                let label = (digest_of(words), instances.priors[prior].block);
                if !words.is_empty() && sole(&before[&label]).is_some() {
                    names.entry(prior).or_default().push(OutputName {
                        output: output.clone(),
                        words: words.iter().map(|&word| word.clone()).collect(),
                        now_at: after.get(&label).and_then(sole).and_then(|other| instances.priors[other].planned_at),
                        is_dropped: keeps_others && !has_key(words[0]),
                    });
                }
            });
        }
        Self(names)
    }

    pub fn of(&self, prior: PriorId) -> &[OutputName] {
        self.0.get(&prior).map_or(&[], Vec::as_slice)
    }
}
