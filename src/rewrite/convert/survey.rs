//! What converting each counted block would take and gain, as far as the code alone shows.

use std::collections::BTreeMap;
use std::rc::Rc;

use itertools::Itertools;

use super::counts::Counted;
use super::edits::try_out;
use super::facts::{Facts, Items};
use super::{BY_INDEX, Group, Refusal, same_count};
use crate::code::{Kind, Module, Position, Symbol};

/// A counted block, and whether it can be converted.
#[derive(Clone)]
pub struct Candidate {
    pub block: Symbol,
    pub position: Position,
    pub convertibility: Convertibility,
    /// `None` unless a plan has shown it.
    pub shift: Option<Shift>,
}

/// What would happen to a block's objects today, if the first item of its list were dropped. The worst comes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Shift {
    pub replaced: usize,
    pub updated: usize,
    pub destroyed: usize,
}

#[derive(Clone)]
pub enum Convertibility {
    Converts {
        /// What the items are. `None` if only a plan can tell.
        items: Option<Items>,
        /// The `--key` that tfrekey would choose, if the count is not the length of one list.
        key: Option<String>,
        companions: Companions,
    },
    /// It converts only with a `--key`, such as `key`.
    NeedsKey { cause: String, key: String },
    /// It has one instance or none.
    Switch,
    /// It cannot be converted. The text says why.
    Refused(String),
}

/// The blocks that would be converted together with one block.
#[derive(Clone)]
pub struct Companions {
    /// The names of the whole group. All its blocks share this list, since a group may have thousands.
    group: Rc<[String]>,
    /// The index of the one block in that list.
    index: usize,
}

impl Candidate {
    /// Whether a conversion would take it, with a `--key` if need be.
    pub fn is_to_convert(&self) -> bool {
        matches!(self.convertibility, Convertibility::Converts { .. } | Convertibility::NeedsKey { .. })
    }
}

impl Companions {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.group[..self.index].iter().chain(&self.group[self.index + 1..])
    }
}

/// What the items of a group are, and the key that is chosen for it.
type Outcome = (Option<Items>, Option<String>);

impl Module {
    /// Its counted blocks, in the order of the files.
    pub fn survey(&self) -> Vec<Candidate> {
        let all = self.counted();
        let order: Vec<_> =
            all.iter().map(|block| (block.name.clone(), block.file.position(block.block.span.start))).collect();
        let mut by_name = BTreeMap::new();
        for blocks in same_count::sets(all) {
            let group: Rc<[String]> = blocks.iter().map(|block| block.name.clone()).collect();
            let outcome = self.try_out(blocks);
            for (index, name) in group.iter().enumerate() {
                let convertibility = match &outcome {
                    Ok((items, key)) => Convertibility::Converts {
                        items: *items,
                        companions: Companions { group: group.clone(), index },
                        key: key.clone(),
                    },
                    Err(obstacle) => obstacle.clone(),
                };
                by_name.insert(name.clone(), convertibility);
            }
        }
        let candidate = |(name, position)| {
            Some(Candidate {
                convertibility: by_name.remove(&name)?,
                block: Symbol::new(&[], name),
                position,
                shift: None,
            })
        };
        order.into_iter().filter_map(candidate).collect()
    }

    /// A field in which the written items of a group's list all differ. Without one, the indexes are the keys.
    fn key_to_suggest(&self, group: &Group<'_>) -> String {
        let list = group.list().and_then(|list| self.through_locals(list).last());
        let written = list.map(|list| self.of_variable(list, "default").unwrap_or(list));
        let items = written.filter(|list| matches!(list.kind, Kind::List)).map_or(&[][..], |list| &list.children);
        let is_unique = |key: &String| {
            let field = key.rsplit_once("[count.index].").map_or("", |(_, field)| field);
            let values: Option<Vec<_>> = items.iter().map(|item| item.entry(field)?.string()).collect();
            values.is_some_and(|values| values.len() > 1 && values.iter().all_unique())
        };
        group.other_keys().into_iter().find(is_unique).unwrap_or_else(|| BY_INDEX.into())
    }

    /// Tries to convert blocks that have the same count. Either all of them convert, or none does.
    fn try_out<'m>(&'m self, blocks: Vec<Counted<'m>>) -> Result<Outcome, Convertibility> {
        if self.is_zero_or_one(blocks[0].repetition.amount) {
            return Err(Convertibility::Switch);
        }
        if blocks[0].file.kind.is_downloaded {
            return Err(Convertibility::Refused("it is in a downloaded module".into()));
        }
        let refused = |refusal: Refusal| Convertibility::Refused(refusal.cause());
        let group = self.group(blocks, None).map_err(refused)?;
        let needs_key =
            |refusal: Refusal| Convertibility::NeedsKey { cause: refusal.cause(), key: self.key_to_suggest(&group) };
        if group.list().and_then(|list| self.of_variable(list, "sensitive")).is_some_and(|flag| flag.code() == "true") {
            return Err(Convertibility::Refused("it counts a sensitive list".into()));
        }
        let items = if group.key_option.is_some() { None } else { group.items_by_code().map_err(needs_key)? };
        group.check_key_is_required(items.unwrap_or(Items::Scalars)).map_err(needs_key)?;
        let affected = self.blocks_about(group.blocks.iter().map(|block| &block.name));
        try_out(&group, Facts::default(), &affected).map_err(refused)?;
        Ok((items, group.key_option.as_ref().map(|key| key.code().into())))
    }
}
