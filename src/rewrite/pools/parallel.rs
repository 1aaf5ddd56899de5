//! Finds the lists that have one item for each member, such as `var.ips` beside `var.names`. Their items move into the
//! members' entries.
//!
//! A list that members share, or that other blocks index too, stays a list. Members then read it at their `index`.

use std::collections::BTreeMap;

use super::draft::{Edits, arguments_of, uses_in};
use super::fields::for_each_item;
use super::pool::PoolCode;
use super::sources::{Named, Place, Source, Sources};
use super::variables;
use crate::code::literal::Literal;
use crate::code::{Block, Kind, Node};

/// How the members read another list at their position.
#[derive(Default)]
pub struct Reading {
    pub times: usize,
    /// Whether they use `element()`, which suggests that the items are dealt out in turn.
    pub wraps: bool,
}

pub struct ParallelList<'d> {
    sources: Sources<'d>,
    /// For each holder of this list, the holder of the pool's list in the same module.
    pub entries: BTreeMap<Named, Named>,
    /// The code and the comments of each item, by the place of its member's item.
    pub items: BTreeMap<Place, (String, Vec<String>)>,
    /// The type of an item.
    pub kind: String,
}

impl<'d> ParallelList<'d> {
    /// `None` if the list of this name has to stay a list. `members` are the sources of the pool's list.
    pub fn of(code: &PoolCode<'d>, members: &Sources<'d>, name: &str, reading: &Reading) -> Option<Self> {
        let sources = Sources::of(code.draft, code.folder, [&Node::parse(name)?]);
        let is_plain = |value: &Node| matches!(Source::of(code.module, value), Source::Literal | Source::Reference(_));
        if sources.is_fixed
            || members.is_rearranged
            || !sources.arguments.values().all(|(_, set)| is_plain(&set.argument.value))
        {
            return None;
        }
        let (mut entries, mut kind) = (BTreeMap::new(), None);
        for holder @ (folder, name) in &sources.holders {
            let variable = code.draft.module(folder)?.block(name);
            // A validation or a sensitive mark would be lost with the variable.
            let is_known = |argument: &str| ["type", "default", "description", "nullable"].contains(&argument);
            if variable.is_some_and(|block| {
                !block.blocks.is_empty() || !block.arguments.iter().all(|argument| is_known(&argument.name))
            }) {
                return None;
            }
            if let Some(declared) = variable.and_then(|block| block.value("type")) {
                kind.get_or_insert(declared.argument_of("list")?.code().to_owned());
            }
            entries.insert(holder.clone(), members.holders.iter().rfind(|(other, _)| other == folder)?.clone());
        }
        let items = items_beside(code, members, &sources, name)?;
        let are_strings = items.values().all(|(code, _)| code.starts_with('"'));
        let kind = kind.unwrap_or_else(|| if are_strings { "string" } else { "any" }.into());
        let list = Self { sources, entries, items, kind };
        (list.uses_that_need_a_list(code, reading.wraps) == reading.times).then_some(list)
    }

    /// How often the list is used in ways that would go wrong if it lost an item. The members' own reads are among them.
    fn uses_that_need_a_list(&self, code: &PoolCode<'_>, wraps: bool) -> usize {
        let mut count = 0;
        for ((folder, name), (_, entries)) in &self.entries {
            let arguments = code.draft.module(folder).into_iter().flat_map(arguments_of);
            for (_, block, argument) in
                arguments.filter(|(file, _, argument)| self.sources.holder_set_by(file, argument).is_none())
            {
                let (uses, nodes) = (uses_in(&argument.value, name), argument.value.all());
                let is_named = |node: &Node, name: &str| node.dotted().is_some_and(|dotted| dotted == name);
                let is_pair =
                    |lists: &&[Node]| [name, entries].iter().all(|name| lists.iter().any(|list| is_named(list, name)));
                let zipped = nodes.iter().filter_map(|node| node.call("zipmap")).filter(is_pair).count();
                let indexed = nodes
                    .iter()
                    .flat_map(|node| node.lookups())
                    .filter(|lookup| is_named(&lookup.from.list, name))
                    .count();
                // An assertion gets the same list as before, made from the entries.
                if block.kind == "assert" {
                    continue;
                }
                count += if is_consumer(block, wraps) { indexed } else { uses - zipped };
            }
        }
        count
    }

    pub fn holder_set_by(&self, file: &crate::code::File, argument: &crate::code::Argument) -> bool {
        self.sources.holder_set_by(file, argument).is_some()
    }

    /// Removes the list's variables and everything that sets them. It returns the comments of those.
    pub fn remove(&self, code: &PoolCode<'_>, field: &str, edits: &mut Edits) -> Option<Vec<String>> {
        let mut comments = Vec::new();
        for (holder, entries) in &self.entries {
            comments.extend(variables::remove(code, holder, entries, field, edits)?);
        }
        for (_, set) in self.sources.arguments.values().filter(|(_, set)| set.argument.name != "default") {
            let (removal, beside) = set.file.remove_argument(set.argument);
            comments.extend(beside.into_iter().map(Into::into));
            edits.add(set.file, [removal]);
        }
        let literals = self.sources.literals.values().map(|list| Literal::new(list.node, |_| String::new()));
        comments.extend(literals.flat_map(|list| list.other_comments()));
        Some(itertools::Itertools::unique(comments.into_iter()).collect())
    }
}

/// Whether a block rightly sees a shorter list once a member has left.
fn is_consumer(block: &Block, wraps: bool) -> bool {
    block.kind == "output"
        || (!wraps && matches!(block.kind.as_str(), "resource" | "data") && block.count_or_for_each().is_none())
}

/// The list's item for each member. Both must be in the same file, and the item must not refer to anything.
fn items_beside<'d>(
    code: &PoolCode<'d>,
    members: &Sources<'d>,
    sources: &Sources<'d>,
    name: &str,
) -> Option<BTreeMap<Place, (String, Vec<String>)>> {
    let mut items = Vec::new();
    let places = for_each_item(code, members, |setting, position, size| {
        // The lists of a setting are read once, when its first item is asked for.
        if position == 0 || items.len() != size {
            items = setting.items(name)?;
        }
        Some(items.get(position).filter(|_| items.len() == size)?.place())
    })?;
    let mut written = BTreeMap::new();
    for list in sources.literals.values() {
        let literal = Literal::new(list.node, |_| String::new());
        for (position, item) in list.node.children.iter().enumerate() {
            let is_constant =
                item.all().iter().all(|node| !matches!(node.kind, Kind::Name)) && !item.code().starts_with("<<");
            written.insert(
                list.inner(item).place(),
                is_constant.then(|| (item.code().into(), literal.comments(position)))?,
            );
        }
    }
    let beside =
        |(member, item): (Place, Place)| Some((member.clone(), written.remove(&item).filter(|_| item.0 == member.0)?));
    let items = places.into_iter().map(beside).collect::<Option<_>>()?;
    written.is_empty().then_some(items)
}
