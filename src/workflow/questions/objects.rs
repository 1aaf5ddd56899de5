//! What is known of each object and each new address, as far as it may be shown.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::Address;
use crate::model::change::Action;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::{Mask, Value};

const MAX_VALUES: usize = 4;
const LONGEST_VALUE: usize = 120;

pub struct Objects<'a> {
    plan: &'a Plan,
    /// The values of each existing object, by its address in the state.
    existing: BTreeMap<Address, &'a Value>,
}

impl<'a> Objects<'a> {
    pub fn new(plan: &'a Plan, state: Option<&State>) -> Self {
        Self {
            plan,
            existing: plan.objects().map(|change| (plan.address_in_state(change, state), &change.before)).collect(),
        }
    }

    pub fn existing(&self) -> impl Iterator<Item = &Address> {
        self.existing.keys()
    }

    pub fn declared(&self) -> impl Iterator<Item = &'a Address> {
        self.plan.declared()
    }

    /// For each object, the values that tell it from the others.
    pub fn of_existing(&self, objects: &[&Address]) -> Vec<Vec<String>> {
        self.distinguishing(objects, |object| self.existing.get(object).copied())
    }

    /// For each new address, the planned values that tell it from the others. An address that has an object already
    /// gets none, because the plan may show that object's old values there.
    pub fn of_declared(&self, addresses: &[&Address]) -> Vec<Vec<String>> {
        let created = |address: &Address| self.plan.change_at(address).filter(|change| change.action == Action::Create);
        self.distinguishing(addresses, |address| created(address).map(|change| &change.after))
    }

    fn distinguishing(
        &self,
        addresses: &[&Address],
        value: impl Fn(&Address) -> Option<&'a Value>,
    ) -> Vec<Vec<String>> {
        let mut all: Vec<_> = addresses
            .iter()
            .map(|address| value(address).map(|value| self.shown(address, value)).unwrap_or_default())
            .collect();
        let mut holders = FxHashMap::<(String, String), usize>::default();
        all.iter().flatten().for_each(|leaf| *holders.entry(leaf.clone()).or_default() += 1);
        let clauses = |leaves: &mut Vec<(String, String)>| {
            leaves.retain(|leaf| holders[leaf] < addresses.len() || addresses.len() == 1);
            leaves.sort_by_key(|leaf| (holders[leaf], leaf.0 != "id", leaf.1.len()));
            // A value that two attributes share is shown once.
            let mut seen = FxHashSet::default();
            let fresh = leaves.iter().filter(|(_, value)| seen.insert(value));
            fresh.take(MAX_VALUES).map(|(name, value)| format!("{name} = {value}")).collect()
        };
        all.iter_mut().map(clauses).collect()
    }

    /// The names and values of the attributes that are neither secret nor too long.
    fn shown(&self, owner: &Address, value: &Value) -> Vec<(String, String)> {
        let (secrets, mut leaves) = (&self.plan.secrets, Vec::new());
        value.each_leaf(Mask::NONE, |trail, leaf| {
            let text = secrets.reveal(owner, trail, leaf).filter(|text| text.len() <= LONGEST_VALUE);
            leaves.extend(text.map(|text| (secrets.name(owner, trail), text)));
        });
        leaves.sort();
        leaves.dedup();
        leaves
    }
}
