//! Finds out which instance of a group each instance of another block takes by its index.
//!
//! `user["ann"]` may hold only a hash of `key[0]`, so that no value says whose that key is. Its code does.

use std::collections::BTreeSet;

use super::group::Group;
use crate::address::Key;
use crate::code::{Block, Lookup, block_named};
use crate::model::value::Value;
use crate::rewrite::probe::Probe;

/// One instance of a block outside the group, and the instance of the group that it takes.
pub struct Taken<'v> {
    pub referrer: &'v str,
    pub referrer_key: Key,
    pub block: &'v str,
    pub index: usize,
}

impl Group<'_> {
    /// `None` if no repeated block outside the group takes an instance by a computed index.
    pub fn referrers_probe(&self) -> Option<Probe> {
        let mut lists = BTreeSet::new();
        for (_, referrer) in self.module.blocks_about(self.blocks.iter().map(|block| &block.name)) {
            let Some(name) = referrer.name().filter(|name| !self.has_block(name)) else { continue };
            lists.extend(referrer.lookups().filter_map(|lookup| self.taken_by(&name, referrer, &lookup)));
        }
        let expression = format!("flatten([\n{}\n])", Vec::from_iter(lists.iter().map(String::as_str)).join(",\n"));
        (!lists.is_empty()).then_some(Probe::new(expression))
    }

    /// The code of a list with one entry for each instance of the referrer. Its loop variable is called `each` or
    /// `count`, so that the index can stay as it is written.
    fn taken_by(&self, name: &str, referrer: &Block, lookup: &Lookup<'_>) -> Option<String> {
        let block = block_named(&lookup.from.list).filter(|block| self.has_block(block))?;
        let repetition = referrer.count_or_for_each()?.bare().code();
        let (variable, key, instances) = match referrer.argument("count") {
            Some(_) => ("count", "index", format!("[for index in range((\n{repetition}\n)) : {{ index = index }}]")),
            None => ("each", "key", format!("[for key, value in (\n{repetition}\n) : {{ key = key, value = value }}]")),
        };
        if !lookup.index.has_name(variable) || !self.module.is_self_contained(lookup.index) {
            return None;
        }
        let wrap = if lookup.wraps { format!(" % length({block})") } else { String::new() };
        let index = format!("tonumber((\n{}\n){wrap})", lookup.index.code());
        // The `=` in front keeps a key from being taken for a number or for JSON.
        let entry = format!(
            r#"{{ referrer = "{name}", {key} = "=${{{variable}.{key}}}", block = "{block}", taken = {index} }}"#
        );
        Some(format!("try([for {variable} in {instances} : try({entry}, null)], [])"))
    }
}

impl<'v> Taken<'v> {
    /// Reads the value of [`Group::referrers_probe`].
    pub fn all_in(answer: &'v Value) -> Vec<Self> {
        let Value::List(entries) = answer else { return Vec::new() };
        let read = |entry: &'v Value| {
            let text = |name| Some(&**entry.get(name)?.scalar()?);
            let referrer_key = match text("key") {
                Some(key) => Key::Name(key.strip_prefix('=')?.into()),
                None => Key::Index(text("index")?.strip_prefix('=')?.parse().ok()?),
            };
            Some(Self {
                referrer: text("referrer")?,
                referrer_key,
                block: text("block")?,
                index: text("taken")?.parse().ok()?,
            })
        };
        entries.iter().filter_map(read).collect()
    }
}
