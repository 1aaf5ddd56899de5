//! Checks that each key names its own object, as far as the state says whose an object is.

use std::collections::{BTreeMap, BTreeSet};

use super::evaluate::referrers_probe;
use super::pool::{Finder, Instance, Pool};
use super::survey::address;
use super::users::ListUsers;
use crate::base::text::escape::quoted;
use crate::model::plan::Plan;
use crate::model::value::Value;
use crate::rewrite::convert::{Counted, Refusal, Taken};
use crate::rewrite::probe;

/// The mentions in a value whose meaning depends on what is around that value.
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
    /// By an instance's index: the index of each such key, and the object or output that has both.
    found: BTreeMap<usize, BTreeMap<usize, String>>,
}

/// Refuses an instance that goes by one other member's key, and not by its own. False if the state names no instance.
pub fn check(pool: &Pool<'_>, plan: &Plan, users: &ListUsers<'_>) -> Result<bool, Refusal> {
    let mut is_confirmed = false;
    for block in &pool.group.blocks {
        let instances = pool.instances(plan, block);
        let is_nameless = |instance: &Instance<'_>| instance.named.is_empty() && !instance.objects.is_empty();
        let mut neighbours = if instances.iter().any(is_nameless) {
            neighbours(pool, block, plan, users, &instances)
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
                return Err(misnamed(block, instance, [&pool.keys[index], &pool.keys[other]], evidence));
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
         another order, give that order to --key, as in --key 'sort(var.names)[count.index]'.",
    )
}

/// For each index, the keys that other objects and the outputs put beside that instance's values, and who does so.
fn neighbours(
    pool: &Pool<'_>,
    block: &Counted<'_>,
    plan: &Plan,
    users: &ListUsers<'_>,
    instances: &[Instance<'_>],
) -> BTreeMap<usize, BTreeMap<usize, String>> {
    let mut neighbours = Neighbours {
        keys: &pool.key_finder,
        ids: Finder::of_ids(plan, instances),
        ignored: BTreeSet::new(),
        found: BTreeMap::new(),
    };
    let holders: Vec<_> = users.objects_near(pool).map(|at| &plan.changes[at]).collect();
    let shared = pool.shared_keys(&holders);
    for holder in holders {
        neighbours.ignored = shared.get(&holder.address.resource()).cloned().unwrap_or_default();
        // An object's attributes count as one value, without their names.
        let mut mentions = Mentions { keys: pool.key_finder.find_in_keys(&holder.address), ids: BTreeSet::new() };
        let name = || holder.address.to_string();
        holder.before.entries().iter().for_each(|(_, value)| mentions.add(neighbours.search(value, &name)));
        neighbours.settle(mentions, &name);
    }
    neighbours.ignored.clear();
    for (name, output) in &plan.outputs {
        neighbours.search(&output.before, &|| format!("the output {name}"));
    }
    let name = referrers_probe(pool.number);
    let answers = probe::answers(plan, &name).filter(|(_, address, _)| address.module == *pool.module);
    for taken in answers.flat_map(|(_, _, answer)| Taken::all_in(answer)).filter(|taken| taken.block == block.name) {
        let referrer = format!("{}{}", address(pool.module, taken.referrer), taken.referrer_key);
        let objects = referrer.parse().map_or(&[][..], |referrer| plan.changes_under(&referrer));
        let mut keys = BTreeSet::new();
        for object in objects {
            let in_every_instance = shared.get(&object.address.resource()).cloned().unwrap_or_default();
            keys.extend(&pool.key_finder.find_in(&object.before) - &in_every_instance);
            keys.extend(pool.key_finder.find_in_keys(&object.address));
        }
        neighbours.settle(Mentions { keys, ids: BTreeSet::from([taken.index]) }, &|| referrer.clone());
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
                    mentions.add(self.settle(entry, holder));
                }
            }
            leaf => mentions = leaf.scalar().map(|text| self.mentions_in(text)).unwrap_or_default(),
        }
        self.settle(mentions, holder)
    }

    fn mentions_in(&self, text: &str) -> Mentions {
        Mentions {
            keys: self.keys.find(text).into_iter().filter(|key| !self.ignored.contains(key)).collect(),
            ids: self.ids.find(text).into_iter().collect(),
        }
    }

    /// Returns what is left for the value around this one. The ids of several instances side by side say nothing.
    fn settle(&mut self, mut mentions: Mentions, holder: &dyn Fn() -> String) -> Mentions {
        if !mentions.keys.is_empty()
            && let [index] = Vec::from_iter(std::mem::take(&mut mentions.ids))[..]
        {
            let names = self.found.entry(index).or_default();
            mentions.keys.iter().for_each(|&key| _ = names.entry(key).or_insert_with(holder));
        }
        mentions
    }
}
