//! Has Terraform evaluate the lists of some blocks, in a private copy.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::items::Item;
use super::lists::list_of;
use crate::address::{Address, Key, ModulePath};
use crate::code::Symbol;
use crate::model::plan::Plan;
use crate::model::value::Value;
use crate::rewrite::probe::{self, Probe};
use crate::system::terraform::sandbox::{Changes, Sandbox};

/// The lists that some blocks are repeated over. Each has a number, and blocks that spell the same list share it.
#[derive(Default)]
pub struct Lists {
    /// The number of the list of each resource and module call.
    numbers: BTreeMap<Symbol, usize>,
    /// For each number, a module that has the list, and the list's code.
    spelled: Vec<(ModulePath, String)>,
}

/// A plan of some code, and the items that its lists have.
pub struct Evaluated {
    pub plan: Plan,
    pub lists: Lists,
    /// The items of each list in each instance of its module, by that instance and the list's number.
    items: FxHashMap<(ModulePath, usize), Vec<Item>>,
}

impl Lists {
    pub fn new<'b>(sandbox: &Sandbox<'_>, blocks: impl IntoIterator<Item = &'b Address>) -> Self {
        let (mut lists, mut known) = (Self::default(), FxHashMap::default());
        for symbol in blocks.into_iter().flat_map(Symbol::all_around).collect::<BTreeSet<_>>() {
            let list = list_of(&sandbox.code, &symbol).map(|list| list.code().to_owned());
            // Calls with the same source share a folder, and so they share its lists.
            let Some((folder, list)) = sandbox.folder_of(&symbol.module).zip(list) else { continue };
            let number = *known.entry((folder, list.clone())).or_insert_with(|| {
                lists.spelled.push((symbol.module.clone(), list));
                lists.spelled.len() - 1
            });
            lists.numbers.insert(symbol, number);
        }
        lists
    }

    /// The numbers of the lists that repeat an instance's block, or a module call around it.
    pub fn around(&self, block: &Address) -> impl Iterator<Item = usize> {
        Symbol::all_around(block).filter_map(|symbol| self.numbers.get(&symbol).copied())
    }

    /// Plans with a probe for each list around `blocks`.
    pub fn evaluate(
        self,
        sandbox: &Sandbox<'_>,
        blocks: &BTreeSet<Address>,
        state: &str,
        activity: &str,
    ) -> Result<Evaluated> {
        let probes = blocks.iter().flat_map(|block| self.around(block)).filter_map(|number| {
            let (module, list) = &self.spelled[number];
            // This gives the items of a list, a set and a map alike, in the order in which they are counted.
            let items = format!("try([for key, value in (\n{list}\n) : {{ key = key, value = value }}], null)");
            sandbox.probe_file(module, number, &Probe::new(items))
        });
        let plan = sandbox.plan(&Changes { files: probes.collect(), state, ..Changes::default() }, activity)?;
        let lists = probe::results(&plan).filter_map(|(number, address, list)| {
            let Value::List(entries) = list else { return None };
            let item = |entry: &Value| Item::new(entry.get("key"), entry.get("value"));
            Some(((address.module.clone(), number), entries.iter().map(item).collect()))
        });
        Ok(Evaluated { items: lists.collect(), plan, lists: self })
    }
}

impl Evaluated {
    /// The items that the key at `level` of an instance's address selects among.
    pub fn list_at(&self, address: &Address, level: usize) -> Option<&[Item]> {
        let number = *self.lists.numbers.get(&Symbol::all_around(address).nth(level)?)?;
        self.items.get(&(address.module[..level].into(), number)).map(Vec::as_slice)
    }
}

/// The key of the instance for each item. `sample` shows whether the block has `count` or `for_each`.
pub fn keys_of(items: &[Item], sample: &Key) -> Option<Vec<Key>> {
    let key = |(index, item): (usize, &Item)| match sample {
        Key::Name(_) => item.key.clone().map(Key::Name),
        _ => Some(Key::Index(index as u64)),
    };
    items.iter().enumerate().map(key).collect()
}
