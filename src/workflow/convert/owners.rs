//! Checks that each key names its own object, as far as the state says whose an object is.

use std::collections::{BTreeMap, BTreeSet};

use super::evaluate::{Evaluation, referrers_probe};
use super::finder::Finder;
use super::pool::{Instance, Pool, objects_by_index};
use crate::base::text::escape::quoted;
use crate::model::value::Value;
use crate::rewrite::convert::{Counted, Refusal, Taken};
use crate::rewrite::probe;

/// The keys and the ids that a value holds, each given by the index of its member.
#[derive(Default)]
struct Mentions {
    keys: BTreeSet<usize>,
    ids: BTreeSet<usize>,
}

/// Finds the keys that stand beside each instance's id, as `bob` does in `{ user = "bob", password = ID }`.
struct Neighbours<'n> {
    keys: &'n Finder,
    ids: Finder,
    /// The keys that say nothing in the object at hand, since every instance of its resource holds them.
    ignored: BTreeSet<usize>,
    /// For each instance's index, the indexes of the keys beside its id. Each comes with the object or output that has
    /// both.
    found: BTreeMap<usize, BTreeMap<usize, String>>,
}

/// Refuses an instance that the state names by another member's key. It returns whether the state names any instance.
pub fn check(evaluation: &Evaluation<'_>, pool: &Pool<'_>) -> Result<bool, Refusal> {
    let mut is_confirmed = false;
    for block in &pool.group.blocks {
        let instances = pool.instances(evaluation.plan(), block);
        let is_nameless = |instance: &Instance<'_>| instance.named.is_empty() && !instance.objects.is_empty();
        let mut neighbours = if instances.iter().any(is_nameless) {
            neighbours(evaluation, pool, block, &instances)
        } else {
            BTreeMap::new()
        };
        for (index, instance) in instances.iter().enumerate() {
            let names = match neighbours.remove(&index).filter(|_| instance.named.is_empty()) {
                Some(names) => names,
                None => instance.named.iter().map(|&key| (key, "its own values".to_owned())).collect(),
            };
            is_confirmed |= names.len() == 1;
            if let Some((&other, evidence)) =
                names.first_key_value().filter(|(key, _)| names.len() == 1 && **key != index)
            {
                return Err(misnamed(block, instance, [&pool.keys()[index], &pool.keys()[other]], evidence));
            }
        }
    }
    Ok(is_confirmed)
}

fn misnamed(block: &Counted<'_>, instance: &Instance<'_>, [key, owner]: [&str; 2], evidence: &str) -> Refusal {
    Refusal::at(
        block.position(),
        format!(
            "{} would get the key {}, but it belongs to {} according to {evidence}",
            instance.address,
            quoted(key),
            quoted(owner)
        ),
        "If the list was reordered and ignore_changes hides that, put it back in its old order. If the code reads it in \
         another order, give --key the names in that order.",
    )
}

/// For each index, the keys that other objects and the outputs put beside that instance's values, and who does so.
fn neighbours(
    evaluation: &Evaluation<'_>,
    pool: &Pool<'_>,
    block: &Counted<'_>,
    instances: &[Instance<'_>],
) -> BTreeMap<usize, BTreeMap<usize, String>> {
    let plan = evaluation.plan();
    let mut neighbours = Neighbours {
        keys: &pool.key_finder,
        ids: Finder::of_ids(plan, objects_by_index(instances)),
        ignored: BTreeSet::new(),
        found: BTreeMap::new(),
    };
    let holders = evaluation.users.objects_near(pool, plan);
    let shared = pool.shared_keys(&holders);
    for holder in holders {
        neighbours.ignored = shared.get(&holder.address.resource()).cloned().unwrap_or_default();
        // An object's attributes count as one value, without their names.
        let mut mentions = Mentions { keys: pool.key_finder.find_in_keys(&holder.address), ids: BTreeSet::new() };
        let name = || holder.address.to_string();
        holder.before.entries().iter().for_each(|(_, value)| mentions.add(neighbours.search(value, &name)));
        neighbours.record(mentions, &name);
    }
    neighbours.ignored.clear();
    for (name, output) in &plan.outputs {
        neighbours.search(&output.before, &|| format!("the output {name}"));
    }
    let name = referrers_probe(pool.group);
    let answers = probe::answers(plan, &name).filter(|(_, address, _)| address.module == pool.module);
    for taken in answers.flat_map(|(_, _, answer)| Taken::all_in(answer)).filter(|taken| taken.block == block.name) {
        let referrer =
            pool.group.module.block(taken.referrer).and_then(|block| block.address(&pool.module, taken.referrer_key));
        let Some(referrer) = referrer else { continue };
        let mut keys = BTreeSet::new();
        for object in plan.changes_under(&referrer) {
            let in_every_instance = shared.get(&object.address.resource()).cloned().unwrap_or_default();
            keys.extend(&pool.key_finder.find_in(&object.before) - &in_every_instance);
            keys.extend(pool.key_finder.find_in_keys(&object.address));
        }
        neighbours.record(Mentions { keys, ids: BTreeSet::from([taken.index]) }, &|| referrer.to_string());
    }
    neighbours.found
}

impl Mentions {
    fn add(&mut self, more: Self) {
        self.keys.extend(more.keys);
        self.ids.extend(more.ids);
    }
}

impl Neighbours<'_> {
    /// Pairs each id with the keys in the smallest part of `value` that has both.
    fn search(&mut self, value: &Value, holder: &dyn Fn() -> String) -> Mentions {
        let mut mentions = Mentions::default();
        match value {
            Value::List(items) => items.iter().for_each(|item| mentions.add(self.search(item, holder))),
            Value::Map(entries) => {
                for (name, value) in entries.iter() {
                    let mut entry = self.search(value, holder);
                    entry.add(self.mentions_in(name));
                    mentions.add(self.record(entry, holder));
                }
            }
            leaf => mentions = leaf.scalar().map(|text| self.mentions_in(text)).unwrap_or_default(),
        }
        self.record(mentions, holder)
    }

    fn mentions_in(&self, text: &str) -> Mentions {
        Mentions {
            keys: self.keys.find(text).into_iter().filter(|key| !self.ignored.contains(key)).collect(),
            ids: self.ids.find(text).into_iter().collect(),
        }
    }

    /// Records the keys that stand beside exactly one id. It returns the mentions that the surrounding value can still
    /// use. The ids of several instances side by side say nothing.
    fn record(&mut self, mut mentions: Mentions, holder: &dyn Fn() -> String) -> Mentions {
        if !mentions.keys.is_empty()
            && let [index] = Vec::from_iter(std::mem::take(&mut mentions.ids))[..]
        {
            let names = self.found.entry(index).or_default();
            mentions.keys.iter().for_each(|&key| _ = names.entry(key).or_insert_with(holder));
        }
        mentions
    }
}
