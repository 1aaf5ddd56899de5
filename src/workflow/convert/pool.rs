//! The members that a group of blocks has in one module instance.

use std::collections::{BTreeMap, BTreeSet};

use super::finder::{Finder, each_text, is_computed};
use crate::address::{Address, Key, ModulePath, Target};
use crate::model::change::Change;
use crate::model::plan::Plan;
use crate::model::value::{Path, Value};
use crate::rewrite::convert::{Counted, Facts, Group};

pub struct Pool<'p> {
    /// The module instance, with its keys.
    pub module: ModulePath,
    pub group: &'p Group<'p>,
    pub facts: Facts,
    pub key_finder: Finder,
}

/// One instance of a counted block: a resource's object, or all the objects of a module instance.
pub struct Instance<'p> {
    pub address: Target,
    pub objects: &'p [Change],
    /// The indexes of the keys that its stored values hold. A key that every instance holds in the same attribute is
    /// left out.
    pub named: BTreeSet<usize>,
}

impl<'p> Pool<'p> {
    pub fn new(module: ModulePath, group: &'p Group<'p>, facts: Facts, plan: &Plan) -> Self {
        let mut pool = Self { module, group, key_finder: Finder::of_keys(&facts.keys), facts };
        let random = pool.random_values_with_keys(plan);
        pool.key_finder.skip(random.into_iter().filter(|value| !pool.facts.keys.iter().any(|key| key == value)));
        pool
    }

    /// The new key of each index.
    pub fn keys(&self) -> &[String] {
        &self.facts.keys
    }

    /// The values that have a key in them by chance, as the password `x!db$7` has `db`.
    ///
    /// Only a value that the provider has made counts. If an argument of the object has a key too, the provider may
    /// have copied it, as into an ARN, so that is no chance.
    fn random_values_with_keys<'c>(&self, plan: &'c Plan) -> Vec<&'c str> {
        let blocks = self.group.blocks.iter().map(|block| block.address(&self.module, Key::None));
        let has_key = |value: &Value| !self.key_finder.find_in(value).is_empty();
        let mut random = Vec::new();
        for object in blocks.flat_map(|block| plan.changes_under(&block)) {
            let attributes = object.before.entries().iter().filter(|(_, value)| has_key(value));
            let (computed, set): (Vec<_>, Vec<_>) =
                attributes.partition(|entry| is_computed(plan, &object.address, entry));
            random.extend(computed.iter().filter(|_| set.is_empty()).filter_map(|(_, value)| Some(&**value.scalar()?)));
        }
        random
    }

    /// For each resource with several instances among `objects`, the keys that all of those hold.
    pub fn shared_keys(&self, objects: &[&Change]) -> BTreeMap<Address, BTreeSet<usize>> {
        let resources =
            objects.chunk_by(|a, b| a.address.is_same_resource(&b.address)).filter(|instances| instances.len() > 1);
        let shared = |instances: &[&Change]| {
            let keys =
                instances.iter().map(|object| self.key_finder.find_in(&object.before)).reduce(|all, next| &all & &next);
            (instances[0].address.resource(), keys.unwrap_or_default())
        };
        resources.map(shared).collect()
    }

    /// The instances of one of its blocks, by index.
    pub fn instances<'c>(&self, plan: &'c Plan, block: &Counted<'_>) -> Vec<Instance<'c>> {
        let addresses = (0..self.keys().len() as u64).map(|index| block.address(&self.module, Key::Index(index)));
        let mut instances = Vec::new();
        let mut mentions = BTreeMap::<(&str, Path, usize), BTreeSet<usize>>::new();
        for (index, address) in addresses.enumerate() {
            let objects = plan.changes_under(&address);
            for object in objects {
                each_text(&object.before, |path, text| {
                    for key in self.key_finder.find(text) {
                        mentions.entry((&object.address.name, path, key)).or_default().insert(index);
                    }
                });
            }
            instances.push(Instance { address, objects, named: BTreeSet::new() });
        }
        for ((_, _, key), holders) in mentions {
            if holders.len() == 1 || holders.len() < instances.len() {
                holders.into_iter().for_each(|holder| instances[holder].named.extend([key]));
            }
        }
        instances
    }
}

/// Every object of these instances, with the index of its instance.
pub fn objects_by_index<'c>(instances: &[Instance<'c>]) -> impl Iterator<Item = (usize, &'c Change)> {
    instances
        .iter()
        .enumerate()
        .flat_map(|(index, instance)| instance.objects.iter().map(move |object| (index, object)))
}
