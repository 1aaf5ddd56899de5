//! Which `--key` suits a group with every input that its old code takes.

use std::collections::BTreeSet;

use super::Refusal;
use super::counts::Counted;
use super::facts::Items;
use super::group::{Group, Source};
use crate::code::{Kind, Lookup, Node, Step};

/// How a block reads a list at `count.index`. The later ways show more surely that the list has an item there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    /// It reads the item in a branch of a conditional, or in `try()`.
    Conditional,
    /// It uses `element()`, which starts again at the end of the list.
    Wrapping,
    /// The plan fails if the item is missing.
    Plain,
}

/// Each list that the blocks take the item at `count.index` of.
fn accesses(blocks: &[Counted<'_>]) -> Vec<(Node, Access)> {
    fn add(node: &Node, is_conditional: bool, found: &mut Vec<(Node, Access)>) {
        for lookup in node.lookups().into_iter().filter(|lookup| lookup.is_by_count_index()) {
            let access = if lookup.wraps { Access::Wrapping } else { Access::Plain };
            found.push((lookup.from.list, if is_conditional { Access::Conditional } else { access }));
        }
        let may_fail = node.call("try").or(node.call("can")).is_some();
        for (at, part) in node.parts().enumerate() {
            let is_branch = at > 0 && matches!(node.kind, Kind::Conditional);
            add(part, is_conditional || may_fail || is_branch, found);
        }
    }
    let mut found = Vec::new();
    blocks.iter().flat_map(|block| block.block.values()).for_each(|value| add(value, false, &mut found));
    found
}

/// The surest way in which the blocks read `list`.
fn access_to(list: &Node, blocks: &[Counted<'_>]) -> Option<Access> {
    let of_list = accesses(blocks).into_iter().filter(|(read, _)| read.spelling() == list.spelling());
    of_list.map(|(_, access)| access).max()
}

/// The lists that the branches of a count measure: `a` and `b` for `on ? length(a) : length(b)`.
fn lists_of_branches(amount: &Node) -> BTreeSet<String> {
    match amount.bare() {
        choice @ Node { kind: Kind::Conditional, .. } => {
            choice.children[1..].iter().flat_map(lists_of_branches).collect()
        }
        branch => branch.argument_of("length").map(Node::spelling).into_iter().collect(),
    }
}

fn mentions(expression: &Node, list: &Node) -> bool {
    let spelling = list.spelling();
    expression.all().iter().any(|node| !node.steps().is_empty() && node.spelling() == spelling)
}

fn is_variable_or_local(list: &Node) -> bool {
    list.dotted().is_some_and(|list| list.starts_with("var.") || list.starts_with("local."))
}

/// The item of `list`, or its `name` if the blocks read that.
fn key_in(list: &Node, blocks: &[Counted<'_>]) -> String {
    let (item, nodes) =
        (format!("{}[count.index]", list.spelling()), blocks.iter().flat_map(|block| block.block.nodes()));
    let has_name = nodes.flat_map(Node::lookups).any(|lookup| field_at_index(&lookup, list).as_deref() == Some("name"));
    if has_name { item + ".name" } else { item }
}

/// A key with the branches of the count, so that each instance is named by the list that is in use.
fn key_by_branch(amount: &Node, blocks: &[Counted<'_>]) -> String {
    match (amount.bare(), amount.bare().argument_of("length")) {
        (choice @ Node { kind: Kind::Conditional, .. }, _) => {
            let condition = choice.children[0].code().lines().map(str::trim).collect::<Vec<_>>().join(" ");
            let [on, off] = [1, 2].map(|branch| key_by_branch(&choice.children[branch], blocks));
            format!("({condition} ? {on} : {off})")
        }
        (_, Some(list)) if is_variable_or_local(list) => key_in(list, blocks),
        _ => "count.index".into(),
    }
}

/// Suggests a `--key` for blocks that do not count one list. It names only a list that the blocks read with any input.
pub(super) fn advice(blocks: &[Counted<'_>]) -> String {
    let (amount, accesses) = (blocks[0].repetition.amount, accesses(blocks));
    let always_read = || accesses.iter().filter(|(_, access)| *access > Access::Conditional);
    let plain = always_read().filter(|(_, access)| *access == Access::Plain).map(|(list, _)| list);
    let counted = amount.all().into_iter().filter_map(|node| node.argument_of("length"));
    let counted = counted.filter(|list| always_read().any(|(read, _)| mentions(read, list)));
    let key = match (lists_of_branches(amount).len(), plain.chain(counted).find(|list| is_variable_or_local(list))) {
        (0 | 1, Some(list)) => Some(key_in(list, blocks)),
        (0, None) => None,
        _ => amount.comments().is_empty().then(|| key_by_branch(amount, blocks)),
    };
    let example = match key {
        Some(key) => format!("as in --key '{}'", key.replace('\'', r"'\''")),
        None => "with a --key that takes the item at count.index from a list of names".into(),
    };
    format!("Say what names an instance, {example}. If they are interchangeable, count is right for them.")
}

/// What is taken from the item of `list` at `count.index`: `name` for `list[count.index].name`, and nothing for the
/// item.
fn field_at_index(lookup: &Lookup<'_>, list: &Node) -> Option<String> {
    let is_item = lookup.is_by_count_index() && lookup.from.list.spelling() == list.spelling();
    let names: Option<Vec<_>> = lookup.steps().map(Step::field).collect();
    names.filter(|_| is_item).map(|names| names.join("."))
}

impl Group<'_> {
    /// Refuses a `--key` from the list of one branch of the count, since the other branch has other members.
    pub(super) fn check_key_suits_every_branch(&self) -> Result<(), Refusal> {
        let Source::First(list) = &self.source else { return Ok(()) };
        let lists = lists_of_branches(self.named().repetition.amount);
        if lists.len() > 1 && lists.contains(&list.spelling()) && access_to(list, &self.blocks) < Some(Access::Wrapping)
        {
            let problem = "counts one of several lists, and this --key names the members of only one";
            return Err(self.refuse(problem, &advice(&self.blocks)));
        }
        Ok(())
    }

    /// Whether the old code takes more instances than the list of `--key` has items, or a list that is missing.
    pub(super) fn may_outgrow_list(&self) -> bool {
        let Source::First(list) = &self.source else { return false };
        self.has_key
            && match access_to(list, &self.blocks) {
                Some(access) => access < Access::Plain,
                None => mentions(self.named().repetition.amount, list),
            }
    }

    /// Refuses to choose a key that the blocks are written to do without, as in
    /// `coalesce(L[count.index].name, "none")`.
    pub(super) fn check_key_is_required(&self, items: Items) -> Result<(), Refusal> {
        let Some(list) = self.list().filter(|_| !self.has_key && items != Items::Entries) else { return Ok(()) };
        let reads = |node: &Node, field: &str| {
            node.bare().lookups().iter().any(|lookup| field_at_index(lookup, list).as_deref() == Some(field))
        };
        let looks_up_name = |node: &Node| matches!(node.bare().call("lookup"), Some([item, field, ..]) if reads(item, "") && field.string().as_deref() == Some("name"));
        let is_name = |node: &Node| items == Items::Objects && (reads(node, "name") || looks_up_name(node));
        let is_key = |node: &Node| reads(node, "") || is_name(node);
        let is_null_test = |node: &&Node| matches!((&node.kind, &node.children[..]), (Kind::Operation(_), [key, null] | [null, key]) if null.code() == "null" && is_key(key));
        // With a declared attribute, `try()` and `lookup()` never take their fallback.
        let may_lack_name = self.declared_field("name").is_none();
        let has_fallback = |node: &Node| match (&node.kind, &node.children[..]) {
            (Kind::Conditional, [condition, ..]) => condition.all().iter().any(is_null_test),
            (Kind::Call(function), [first, rest @ ..]) => match function.as_str() {
                "coalesce" => is_key(first),
                "try" | "can" => may_lack_name && is_name(first),
                "lookup" => may_lack_name && rest.len() == 2 && is_name(node),
                _ => false,
            },
            _ => false,
        };
        if !self.blocks.iter().flat_map(|block| block.block.nodes()).any(has_fallback) {
            return Ok(());
        }
        let list = list.dotted().unwrap_or_else(|| "LIST".into());
        let key = format!("{list}[count.index]{}", if items == Items::Objects { ".name" } else { "" });
        Err(self.refuse(
            "is written to take an item that is null or has no name, and such an item would have no key",
            &format!(
                "Give those a key too, as in --key 'coalesce(try({key}, null), \"index-${{count.index}}\")'. \
                 If there will never be one, say so with --key '{key}'."
            ),
        ))
    }
}
