//! How the new code spells a block's members: its `for_each`, a member's key, and the members in their old order.

use std::collections::BTreeSet;

use super::Refusal;
use super::counts::Counted;
use super::facts::{Facts, Items};
use super::group::{Group, Source};
use super::names::{singular, take, unused};
use crate::code::syntax::{Kind, Node};

/// Of one block.
pub struct Members<'g> {
    pub group: &'g Group<'g>,
    pub block: &'g Counted<'g>,
    /// The index of the group.
    pub number: usize,
    pub facts: &'g [Facts],
    pub items: Items,
    /// A plain reference to the collection, which is empty while the block is switched off.
    pub collection: String,
    /// The name of the local value that `collection` refers to, if that is new.
    pub local: Option<String>,
    /// What one item is called.
    item: String,
}

impl<'g> Members<'g> {
    pub fn of(
        number: usize,
        group: &'g Group<'g>,
        facts: &'g [Facts],
        taken: &mut BTreeSet<String>,
    ) -> Result<Vec<Self>, Refusal> {
        let items = group.items(facts)?;
        let plain = group.list().and_then(Node::dotted);
        let switches = |block: &Counted<'_>| {
            block.switches.iter().map(|(condition, on)| (condition.spelling(), *on)).collect::<Vec<_>>()
        };
        let label = |block: &Counted<'_>| block.block.labels.last().cloned().unwrap_or_default();
        let list_name = plain.as_deref().and_then(|name| name.rsplit('.').next());
        let item = list_name
            .and_then(singular)
            .unwrap_or_else(|| if group.list().is_some() { label(group.named()) } else { "key".into() });
        let mut all: Vec<Self> = Vec::new();
        for block in &group.blocks {
            let is_direct = block.switches.is_empty() && matches!(group.source, Source::Whole(_));
            let local = match all.iter().find(|other| switches(other.block) == switches(block)) {
                Some(other) => other.local.clone(),
                None if is_direct && plain.is_some() => None,
                None => {
                    let own = list_name.unwrap_or(if group.list().is_some() { "items" } else { "keys" });
                    let is_shared = group.blocks.iter().all(|other| switches(other) == switches(block));
                    let wanted = list_name
                        .filter(|_| is_shared)
                        .map(Into::into)
                        .into_iter()
                        .chain([format!("{}_{own}", label(block))]);
                    Some(take(&wanted.collect::<Vec<_>>(), taken))
                }
            };
            let collection =
                local.as_ref().map_or_else(|| plain.clone().unwrap_or_default(), |name| format!("local.{name}"));
            all.push(Self { group, block, number, facts, items, collection, local, item: item.clone() });
        }
        Ok(all)
    }

    /// The value of the new local. `code_of` gives the new code of an expression of the module.
    pub fn definition(&self, mut code_of: impl FnMut(&Node) -> String) -> String {
        let source = self.group.source_code(&mut code_of);
        let switches = &self.block.switches;
        let conditions = switches.iter().map(|&(condition, on)| {
            let is_loose = matches!(condition.kind, Kind::Operation) && (!on || switches.len() > 1);
            let is_split = condition.code().contains('\n') && matches!(condition.kind, Kind::Operation | Kind::Path(_));
            let code = if is_loose || is_split { format!("({})", code_of(condition)) } else { code_of(condition) };
            if on { code } else { format!("!{code}") }
        });
        let on = conditions.collect::<Vec<_>>().join(" && ");
        let [item, key, index] = [&self.item, "key", "i"].map(|name| unused(name, &format!("{on} {source}")));
        // A conditional gives all items one type, or fails. A filter keeps them, but fails where the list is null.
        let has_one_type = self.items == Items::Strings
            || self.is_set()
            || self.group.declared_type().is_some_and(|kind| !kind.contains("any"));
        match (self.items == Items::Entries, has_one_type) {
            _ if switches.is_empty() => source,
            (true, true) => format!("{on} ? {source} : {{}}"),
            (false, true) => format!("{on} ? {source} : []"),
            (true, false) => format!("{{ for {key} in ({on} ? keys({source}) : []) : {key} => {source}[{key}] }}"),
            (false, false) if self.is_there_while_off(&on) => format!("[for {item} in {source} : {item} if {on}]"),
            (false, false) => format!("[for {index} in range({on} ? length({source}) : 0) : {source}[{index}]]"),
        }
    }

    /// Whether the list is a plain variable or local value, and nothing suggests that it may be null.
    fn is_there_while_off(&self, switch: &str) -> bool {
        let Source::Whole(list) = &self.group.source else { return false };
        list.dotted().is_some_and(|name| name.split('.').count() == 2 && !switch.contains(&name))
            && self.group.module.of_variable(list, "default").is_none_or(|default| default.code() != "null")
            && !self.facts.iter().any(|facts| facts.is_null)
    }

    fn is_set(&self) -> bool {
        self.facts.iter().any(|facts| facts.is_set)
            || self.group.declared_type().is_some_and(|kind| kind.starts_with("set("))
    }

    /// It goes on referring to a block that only the count did, so that they are still made in that order.
    pub fn for_each(&self) -> String {
        let (collection, item, awaited) = (&self.collection, self.variable(""), self.block.awaited());
        let filter = awaited.map(|(leader, _)| format!(" if length({leader}) > 0")).unwrap_or_default();
        match (self.items, awaited) {
            (Items::Strings, None) => format!("toset({collection})"),
            (Items::Strings, Some((leader, false))) => format!("toset(keys({leader}))"),
            (Items::Entries, None) => collection.clone(),
            (Items::Entries, Some(_)) => format!("{{ for key, value in {collection} : key => value{filter} }}"),
            _ => format!("{{ for {item} in {collection} : {} => {item}{filter} }}", self.key_of(&item)),
        }
    }

    /// A loop variable for use around `code`.
    fn variable(&self, code: &str) -> String {
        unused(&self.item, &format!("{code} {} {}", self.block.name, self.key_of("")))
    }

    pub fn key_of(&self, item: &str) -> String {
        self.group
            .key_of(item)
            .unwrap_or_else(|| if self.items == Items::Objects { format!("{item}.name") } else { item.into() })
    }

    /// `.name`, where the key is a field of the item.
    fn key_field(&self) -> Option<String> {
        Node::parse(&self.key_of("item"))?.dotted()?.strip_prefix("item").map(Into::into)
    }

    /// What can be indexed as the block was.
    fn list(&self) -> String {
        match self.items {
            Items::Entries => format!("keys({})", self.collection),
            _ if self.is_set() => format!("tolist({})", self.collection),
            _ => self.collection.clone(),
        }
    }

    fn keys(&self) -> String {
        let item = self.variable("");
        match self.key_field() {
            Some(field) if field.is_empty() => self.list(),
            Some(field) => format!("{}[*]{field}", self.list()),
            None => format!("[for {item} in {} : {}]", self.collection, self.key_of(&item)),
        }
    }

    /// What `count.index` was. It compares keys and not whole items, which may have unknown or sensitive fields.
    pub fn position(&self) -> String {
        let is_string = matches!(self.items, Items::Strings | Items::Entries) || self.key_of("").starts_with('"');
        format!("index({}, {})", self.keys(), if is_string { "each.key".into() } else { self.key_of("each.value") })
    }

    /// The key of the member that was at an index.
    pub fn key_at(&self, index: &str, wraps: bool) -> String {
        let at = |list: String| if wraps { format!("element({list}, {index})") } else { format!("{list}[{index}]") };
        self.key_field().map_or_else(|| at(self.keys()), |field| at(self.list()) + &field)
    }

    /// The same, as a constant, if all instances of the module agree on it.
    pub fn constant_key_at(&self, index: usize) -> Option<&str> {
        let at = self.group.blocks.iter().position(|block| block.name == self.block.name)?;
        let keys: BTreeSet<_> =
            self.facts.iter().filter(|facts| facts.is_on[at]).map(|facts| facts.keys.get(index)).collect();
        keys.first().copied().flatten().filter(|_| keys.len() == 1).map(String::as_str)
    }

    /// What a splat was: `steps` of every member, in the old order.
    pub fn in_order(&self, steps: &str) -> String {
        let (item, list) = match self.items {
            Items::Entries => (unused("key", steps), self.list()),
            _ => (self.variable(steps), self.collection.clone()),
        };
        format!("[for {item} in {list} : {}[{}]{steps}]", self.block.name, self.key_of(&item))
    }

    /// What the item of `list` at `count.index` is now, if that is the instance's own.
    pub fn own_item(&self, list: &Node) -> Option<&'static str> {
        let own = self.group.list()?.spelling();
        let is_own = |node: Option<&Node>| node.is_some_and(|node| node.spelling() == own);
        match self.items {
            Items::Entries if is_own(list.argument_of("keys")) => Some("each.key"),
            Items::Entries => is_own(list.argument_of("values")).then_some("each.value"),
            // tolist() gives mixed items one type.
            _ => (is_own(Some(list))
                || (is_own(list.argument_of("tolist")) && (self.items == Items::Strings || self.is_set())))
            .then_some("each.value"),
        }
    }
}
