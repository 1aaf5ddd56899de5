//! Code for asking what a group's keys would be with other inputs.

use super::Refusal;
use super::facts::{Facts, Items};
use super::group::Group;
use crate::code::{Module, Node, split_switch};
use crate::rewrite::names::unused;

impl Group<'_> {
    /// Whether `--key` says how a key is made, so that it may join the items of several lists.
    pub fn has_key_option(&self) -> bool {
        self.list().is_none() || self.key_of("").is_some()
    }

    /// An expression for the list of the keys, without any switch. `facts` say what the items are.
    pub fn keys_expression(&self, facts: &[Facts]) -> Result<Option<Node>, Refusal> {
        let source = self.source_code(|node| node.code().into());
        let item = unused("item", &self.key_of("").unwrap_or_default());
        let code = match (self.key_of(&item), self.items(facts)?) {
            (Some(key), _) => format!("[for {item} in ({source}) : ({key})]"),
            (None, Items::Entries) => format!("keys({source})"),
            (None, Items::Objects) => format!("[for {item} in ({source}) : {item}.name]"),
            (None, Items::Strings | Items::Scalars) => format!("[for {item} in ({source}) : {item}]"),
        };
        Ok(Node::parse(&code))
    }
}

impl Module {
    /// A block for an override file, which switches a module call on. `None` if nothing can switch it off.
    pub fn override_to_switch_on(&self, call: &str) -> Option<String> {
        let name = format!("module.{call}");
        let argument = match self.counted().into_iter().find(|block| block.name == name) {
            Some(block) if block.count.value.number().is_some_and(|count| count > 0) => return None,
            Some(block) => format!("count = max(1, (\n{}\n))", block.repetition.amount.code()),
            None => {
                let for_each = self.block(&name)?.value("for_each")?;
                format!("for_each = (\n{}\n)", self.without_switches(for_each)?)
            }
        };
        Some(format!("module \"{call}\" {{\n{argument}\n}}\n"))
    }

    /// The collection without what can make it empty: `M` for `on ? M : {}`, or a loop without its filter. `None` if it
    /// has neither.
    fn without_switches(&self, collection: &Node) -> Option<String> {
        let node = self.local(collection.bare()).unwrap_or(collection).bare();
        if let Some(list) = node.argument_of("toset") {
            return Some(format!("toset({})", self.without_switches_in_place(list)?));
        }
        self.without_switches_in_place(node)
    }

    fn without_switches_in_place(&self, collection: &Node) -> Option<String> {
        let node = self.local(collection).unwrap_or(collection).bare();
        match split_switch(node) {
            Some((_, behind)) => Some(behind.code().into()),
            None => node.filter().map(|filter| node.with(node.span.clone(), [filter].into_iter(), |_| "true".into())),
        }
    }
}
