//! Chooses and checks a group's `--key`. It must suit every input that the old code takes.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Refusal;
use super::counts::Counted;
use super::facts::Items;
use super::group::{Group, Source};
use crate::code::{Kind, Lookup, Node, Step, blocks_in_path, leading_identifier};

/// The key that keeps each instance's number.
pub const BY_INDEX: &str = "count.index";
/// More fields than this are not tried in pairs.
const MAX_PAIRED_FIELDS: usize = 8;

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

pub(super) fn parse(key: &str, blocks: &[Counted<'_>]) -> Result<Node, Refusal> {
    let refuse = |problem, advice| blocks[0].refuse(problem, advice);
    let key = Node::parse(key).ok_or_else(|| {
        refuse(
            "cannot take this --key, which is not an expression",
            "Write it as the block would, with count.index. A string needs its own quotes.",
        )
    })?;
    if key.all().into_iter().flat_map(blocks_in_path).any(|name| blocks.iter().any(|block| block.name == name)) {
        let advice = "Give --key what that block's value is made from, such as an item of a variable.";
        return Err(refuse("cannot be keyed by itself, or by a block that is converted with it", advice));
    }
    Ok(key)
}

/// The key for blocks that do not count one list. It is the first of these that the code has:
///
/// 1. the item of a list that the count measures, or of a list of names, if the blocks read it with any input
/// 2. a name that the blocks make from the index, such as `"web-${count.index + 1}"`
/// 3. the index
pub(super) fn chosen_for(blocks: &[Counted<'_>]) -> Option<String> {
    if blocks[0].repetition.collection().is_some() {
        return None;
    }
    let (amount, accesses) = (blocks[0].amount(), accesses(blocks));
    let always_read = || accesses.iter().filter(|(_, access)| *access > Access::Conditional);
    let plain = always_read().filter(|(_, access)| *access == Access::Plain).map(|(list, _)| list);
    let names = plain.filter(|list| key_in(list, blocks).contains("name"));
    let measured = amount.all().into_iter().filter_map(|node| node.argument_of("length"));
    let measured = measured.filter(|list| always_read().any(|(read, _)| mentions(read, list)));
    let of_list = match (lists_of_branches(amount).len(), measured.chain(names).find(|list| is_variable_or_local(list)))
    {
        (0 | 1, Some(list)) => Some(key_in(list, blocks)),
        (0, None) => None,
        _ => amount.comments().is_empty().then(|| key_by_branch(amount, blocks)),
    };
    of_list.or_else(|| blocks.iter().find_map(name_made_by)).or(Some(BY_INDEX.into()))
}

/// The name that a block makes from its index and nothing else. One that is set as a `name` is preferred.
///
/// From `"${var.stage}-web-${count.index}"`, it is `"web-${count.index}"`. A key must not change with a variable.
pub(super) fn name_made_by(block: &Counted<'_>) -> Option<String> {
    let arguments = block.block.all().into_iter().flat_map(|block| &block.arguments);
    let named = arguments.map(|argument| (argument.name.clone(), &argument.value)).flat_map(|(name, value)| {
        let entries =
            value.all().into_iter().flat_map(Node::entries).filter_map(|(key, value)| Some((key.string()?, value)));
        [(name, value)].into_iter().chain(entries)
    });
    let values = named.sorted_by_key(|(name, _)| !name.to_lowercase().ends_with("name")).map(|(_, value)| value);
    values.flat_map(Node::all).find_map(as_name)
}

fn as_name(node: &Node) -> Option<String> {
    let is_word = |text: &str| text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter));
    let is_name = |text: &str| text.starts_with(|letter: char| letter.is_ascii_alphabetic()) && is_word(text);
    if let Some([format, number]) = node.call("format") {
        let format = format.string()?;
        let (name, rest) = format.split_once('%')?;
        return (is_name(name) && is_word(rest) && is_offset_index(number)).then(|| node.code().into());
    }
    let texts = node.literal_texts()?;
    node.children.iter().enumerate().find_map(|(at, number)| {
        let is_padded =
            matches!(number.call("format"), Some([format, number]) if format.string().is_some() && is_offset_index(number));
        let name = texts.get(at)?.trim_start_matches(['-', '_', '.']);
        // Only a name without a variable in it keeps its ending, as `web-1.local` does.
        let ending = texts.get(at + 1).filter(|ending| node.children.len() == 1 && is_word(ending));
        let key = format!("\"{name}${{{}}}{}\"", number.code(), ending.map_or("", String::as_str));
        (is_name(name) && (is_padded || is_offset_index(number))).then_some(key)
    })
}

/// Whether it is `count.index`, with or without a number added to it.
fn is_offset_index(node: &Node) -> bool {
    match (&node.bare().kind, &node.bare().children[..]) {
        (Kind::Operation("+"), [index, number] | [number, index]) if number.number().is_some() => {
            index.is_count_index()
        }
        _ => node.bare().is_count_index(),
    }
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
        let lists = lists_of_branches(self.named().amount());
        if lists.len() > 1 && lists.contains(&list.spelling()) && access_to(list, &self.blocks) < Some(Access::Wrapping)
        {
            let problem = "counts one of several lists, and this --key names the members of only one";
            return Err(self.refuse_keys(problem, "Give a --key that has the branches of the count."));
        }
        Ok(())
    }

    /// Whether the old code takes more instances than the list of `--key` has items, or a list that is missing.
    pub(super) fn may_outgrow_list(&self) -> bool {
        let Source::First(list) = &self.source else { return false };
        self.key_option.is_some()
            && match access_to(list, &self.blocks) {
                Some(access) => access < Access::Plain,
                None => {
                    let (named, is_choice) = (self.named(), matches!(self.named().amount().kind, Kind::Conditional));
                    mentions(
                        if self.keeps_inputs || is_choice { named.amount() } else { named.repetition.amount },
                        list,
                    )
                }
            }
    }

    /// Refuses to choose a key that the blocks are written to do without, as in
    /// `coalesce(L[count.index].name, "none")`.
    pub(super) fn check_key_is_required(&self, items: Items) -> Result<(), Refusal> {
        let Some(list) = self.list().filter(|_| self.key_option.is_none() && items != Items::Entries) else {
            return Ok(());
        };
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
        Err(self.refuse_keys(
            "is written to take an item that is null or has no name, and such an item would have no key",
            "Give --key an expression that has a key for such an item too.",
        ))
    }

    /// Other keys that are worth a try, the best first. They are the fields of the items, alone and in pairs.
    pub fn other_keys(&self) -> Vec<String> {
        let Some(list) = self.named().repetition.collection().and_then(Node::dotted) else {
            return Vec::from_iter(chosen_for(&self.blocks));
        };
        let by_lookup = self.indexes_its_map().then(|| format!("lookup({list}, count.index)"));
        let fields: BTreeSet<_> =
            self.blocks.iter().flat_map(Counted::fields).filter(|field| leading_identifier(field) == field).collect();
        let fields = fields.iter().sorted_by_key(|field| !field.ends_with("name")).take(MAX_PAIRED_FIELDS);
        let fields: Vec<_> = fields.map(|field| format!("{list}[count.index].{field}")).collect();
        let pairs = fields.iter().array_combinations().map(|[first, second]| format!("\"${{{first}}}/${{{second}}}\""));
        let sorted = accesses(&self.blocks)
            .into_iter()
            .filter_map(|(other, _)| other.dotted())
            .filter(|other| *other != list && other.contains("name"));
        let sorted: Vec<_> = sorted.unique().map(|other| format!("{other}[count.index]")).collect();
        by_lookup.into_iter().chain(fields.iter().cloned()).chain(pairs).chain(sorted).collect()
    }

    /// The code of a list that says for each of these keys whether it gives every instance a different string.
    pub fn uniqueness_of(&self, keys: &[String]) -> String {
        let instances =
            format!("[for index in range((\n{}\n)) : {{ index = index }}]", self.named().count.value.code());
        let test = |key| format!("can({{ for count in {instances} : \"=${{{key}}}\" => true }})");
        format!("[\n{}\n]", keys.iter().map(test).join(",\n"))
    }
}
