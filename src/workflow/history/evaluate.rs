//! Has Terraform evaluate the lists of some blocks, in a private copy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::items::Item;
use super::lists::{code, list_of};
use crate::model::address::{Address, Key, ModulePath, Target};
use crate::model::plan::Plan;
use crate::model::value::Value;
use crate::rewrite::probe::{self, Probe};
use crate::system::terraform::copy::PrivateCopy;

/// A number for each list. Blocks of one module that spell the same list share it.
#[derive(Default)]
pub struct Lists {
    /// By resource or module call, without keys.
    numbers: FxHashMap<Target, usize>,
    /// Each one's folder and code.
    spelled: Vec<(PathBuf, String)>,
}

pub struct Evaluated {
    pub plan: Plan,
    pub lists: Lists,
    /// By module instance and number.
    items: FxHashMap<(ModulePath, usize), Vec<Item>>,
}

/// The module calls around a block, and the block itself.
pub fn levels(block: &Address) -> impl Iterator<Item = Target> {
    (0..=block.module.len()).map(|level| block.list_at(level))
}

impl Lists {
    pub fn new<'b>(copy: &PrivateCopy<'_>, blocks: impl IntoIterator<Item = &'b Address>) -> Self {
        let mut lists = Self::default();
        for target in blocks.into_iter().flat_map(levels).collect::<BTreeSet<_>>() {
            let list = list_of(&copy.sources, &target).map(|list| code(&list));
            let Some(spelled) = copy.folder_of(target.parent()).zip(list) else { continue };
            let number = lists.spelled.iter().position(|known| *known == spelled).unwrap_or(lists.spelled.len());
            lists.spelled.extend((number == lists.spelled.len()).then_some(spelled));
            lists.numbers.insert(target, number);
        }
        lists
    }

    /// Those that repeat a block or a module around it.
    pub fn around(&self, block: &Address) -> impl Iterator<Item = usize> {
        levels(block).filter_map(|target| self.numbers.get(&target).copied())
    }

    /// Plans with a probe for each list around `blocks`.
    pub fn evaluate(
        self,
        copy: &PrivateCopy<'_>,
        blocks: &BTreeSet<Address>,
        state: &str,
        activity: &str,
    ) -> Result<Evaluated> {
        let mut files = BTreeMap::<_, String>::new();
        for number in blocks.iter().flat_map(|block| self.around(block)).collect::<BTreeSet<_>>() {
            let (folder, list) = &self.spelled[number];
            // This gives the items of a list, a set and a map alike, in the order in which they are counted.
            let expression = format!("try([for key, value in (\n{list}\n) : {{ key = key, value = value }}], null)");
            *files.entry(folder.join(probe::FILE)).or_default() += &Probe { count: None, expression }.code(number);
        }
        files.iter().try_for_each(|(path, text)| copy.add(path, text))?;
        copy.defer_data_sources()?;
        let plan = copy.plan(state, activity)?;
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
        let number = *self.lists.numbers.get(&address.block().list_at(level))?;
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
