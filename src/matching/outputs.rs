//! What outputs and other resources say about who is who: under which name each object's own values appear.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::assignment::Assignment;
use super::instances::{Block, BlockId, Instances, PlannedId, PriorId};
use super::references::owners::Owners;
use crate::base::text::escape::printable;
use crate::base::text::{Text, digest_without_digits, mix};
use crate::model::plan::Output;
use crate::model::value::Value;
use crate::model::value::compare::loose_digest;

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

/// The alike objects of `blocks` that pass from one resource to another, each with a resource that gets another object
/// in place of the one that it had. That happens to `random_password.user[index(var.users, each.key)]` when the list is
/// sorted. A resource that turns to an object which nobody gives up, and whose old one nobody takes, is simply edited.
pub fn traded_by_holders<'a>(assignment: &Assignment<'a>, blocks: &[&Block<'a>]) -> FxHashMap<PriorId, PriorId> {
    let instances = assignment.instances;
    let owners = std::cell::LazyCell::new(|| Owners::unchanged(instances, blocks));
    let (mut given_up, mut taken, mut swaps) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
    let is_changed = |block: &&Block<'_>| !blocks.is_empty() && instances.is_changing(block);
    for block in instances.blocks.iter().filter(is_changed) {
        let held_in = |value: &Value| {
            let mut labels = labels(instances, &owners, value);
            labels.retain(|label, _| instances.blocks[label.1].address != block.address);
            labels
        };
        for &planned in block.planned.iter().filter(|&&planned| assignment.is_free(planned)) {
            taken.extend(held_in(instances.planned[planned].value()).values().filter_map(sole));
        }
        let held: Vec<Labels> = block.priors.iter().map(|&prior| held_in(instances.priors[prior].value())).collect();
        // A network that several instances of the block share is nobody's.
        let mut holders = FxHashMap::<PriorId, usize>::default();
        for labels in &held {
            let objects: FxHashSet<PriorId> = labels.values().filter_map(sole).collect();
            objects.into_iter().for_each(|object| *holders.entry(object).or_default() += 1);
        }
        let unshared = |objects: &BTreeSet<PriorId>| sole(objects).filter(|object| holders[object] == 1);
        for (&holder, before) in block.priors.iter().zip(&held) {
            let object = &instances.priors[holder];
            if object.is_untouched() || assignment.is_moving(holder) {
                continue;
            }
            if assignment.is_open(holder) {
                given_up.extend(before.values().filter_map(unshared));
                continue;
            }
            let (after, mut unknown) = (held_in(&object.change.after), FxHashSet::default());
            each_labelled(&object.change.after, &mut Vec::new(), &owners, &mut |words, leaf| {
                unknown.extend((*leaf == Value::Unknown).then(|| digest_of(words)));
            });
            taken
                .extend(after.iter().filter(|(label, _)| !before.contains_key(label)).filter_map(|(_, new)| sole(new)));
            for (label, old) in before.iter().filter_map(|(label, old)| Some((label, unshared(old)?))) {
                let new = after.get(label).and_then(sole);
                if new.map_or(unknown.contains(&label.0), |new| new != old) {
                    swaps.push((holder, old, new));
                }
            }
        }
    }
    given_up.extend(swaps.iter().map(|&(_, old, _)| old));
    taken.extend(swaps.iter().filter_map(|&(_, _, new)| new));
    let mut alike_blocks = FxHashMap::default();
    let mut traded = FxHashMap::default();
    for (holder, old, new) in swaps {
        let block = instances.priors[old].block;
        let twins = alike_blocks.entry(block).or_insert_with(|| twins(instances, &owners, block));
        let passed_on = [Some(old).filter(|old| taken.contains(old)), new.filter(|new| given_up.contains(new))];
        for prior in passed_on.into_iter().flatten().filter(|prior| twins.contains(prior)) {
            traded.entry(prior).or_insert(holder);
        }
    }
    traded
}

/// The objects that differ from another address in their block only in numbers, or in the objects that they hold.
/// Any other object has a name, so the code may well mean it by that name.
fn twins(instances: &Instances<'_>, owners: &Owners<'_>, block: BlockId) -> FxHashSet<PriorId> {
    let mut by_values = FxHashMap::<u64, Vec<Option<PriorId>>>::default();
    let all = &instances.blocks[block].planned;
    // The mask of a kept object hides the provider's defaults too, which a created one shows.
    let Some(&kept) = all.iter().find(|&&planned| instances.planned[planned].keeps_occupant()) else {
        return FxHashSet::default();
    };
    for &planned in all {
        let (instance, mut values) = (&instances.planned[planned], 0_u64);
        instance.value().each_leaf(&instances.mask(kept).hidden, |trail, leaf| {
            if *leaf != Value::Unknown && owners.of(leaf, |owner| instances.priors[owner].block != block).is_empty() {
                let without_digits = leaf.scalar().map(|text| digest_without_digits(text));
                values = values.wrapping_add(mix(trail.path.0, without_digits.unwrap_or_else(|| loose_digest(leaf))));
            }
        });
        by_values.entry(values).or_default().push(instance.occupant);
    }
    let is_only_address = by_values.len() == 1;
    by_values.into_values().filter(|alike| alike.len() > 1 || is_only_address).flatten().flatten().collect()
}

fn sole(objects: &BTreeSet<PriorId>) -> Option<PriorId> {
    objects.first().copied().filter(|_| objects.len() == 1)
}

fn sole_holders(labels: &Labels) -> FxHashSet<PriorId> {
    labels.values().filter_map(sole).collect()
}

fn labels(instances: &Instances<'_>, owners: &Owners<'_>, value: &Value) -> Labels {
    let mut labels = Labels::default();
    each_owner(value, owners, &mut |words, prior| {
        labels.entry((digest_of(words), instances.priors[prior].block)).or_default().insert(prior);
    });
    labels
}

fn digest_of(words: &[&Text]) -> u64 {
    words.iter().fold(0, |sum, word| mix(sum, word.digest()))
}

/// Visits each object whose value is in `value`, with the words of its label.
fn each_owner<'v>(value: &'v Value, owners: &Owners<'_>, visit: &mut impl FnMut(&[&'v Text], PriorId)) {
    each_labelled(value, &mut Vec::new(), owners, &mut |words, leaf| {
        owners.of(leaf, |_| true).into_iter().for_each(|prior| visit(words, prior));
    });
}

/// Visits each leaf with the words of its label.
fn each_labelled<'v>(
    value: &'v Value,
    words: &mut Vec<&'v Text>,
    owners: &Owners<'_>,
    visit: &mut impl FnMut(&[&'v Text], &Value),
) {
    let outer = words.len();
    match value {
        Value::Map(entries) => {
            for (name, inner) in entries.iter() {
                words.push(name);
                each_labelled(inner, words, owners, visit);
                words.truncate(outer);
            }
        }
        Value::List(items) => {
            for item in items.iter() {
                let beside = item.entries().iter().filter(|(_, field)| owners.of(field, |_| true).is_empty());
                words.extend(beside.filter_map(|(_, field)| field.scalar()));
                each_labelled(item, words, owners, visit);
                words.truncate(outer);
            }
        }
        leaf => visit(words, leaf),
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
            each_owner(&own.before, &owners, &mut |words, prior| {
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
