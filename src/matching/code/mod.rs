//! What the `.tf` files show and the plan does not: which instance a reference selects, which values are made from the
//! index, and the lifecycle rules.
//!
//! The syntax tree comes from `crate::code`. This folder only asks the matcher's questions of it.
//!
//! - This file sums up each `resource` block as a [`BlockCode`].
//! - `value_meanings.rs` guesses what a value means from the variable or field that supplies it.
//! - `trace.rs` evaluates one instance's expressions, to find the instances that they refer to. `traced.rs` has the
//!   values that it works with, and `functions.rs` the functions that it knows.

mod functions;
mod trace;
mod traced;
mod value_meanings;

use rustc_hash::{FxHashMap, FxHashSet};

use super::identity::words::Meaning;
use crate::address::{Address, Segment, Target};
use crate::base::text::Text;
use crate::code::{Block as CodeBlock, Code, Kind, Node, Symbol};
use crate::model::plan::Plan;
use crate::model::value::{Mask, Path};
pub use trace::Tracer;

/// One expression is followed through this many local values and variables at most.
const MAX_NAMES: usize = 32;

/// What the code says about one `resource` block.
#[derive(Default)]
pub struct BlockCode {
    /// Whether the block's code is at hand. If it is not, all the other fields are empty.
    pub is_available: bool,
    /// The attributes and nested blocks that the block sets.
    set: Mask,
    /// The values under `ignore_changes`.
    pub ignored: Mask,
    /// The values that are built from the index, such as `"web-${count.index}"`.
    pub from_index: Mask,
    /// The values that are looked up by the index, such as `var.names[count.index]`.
    pub from_item: Mask,
    /// What each value means, going by the variable or field that supplies it. In `input = each.value.size`, the input
    /// is a size.
    pub source_meanings: FxHashMap<Path, Meaning>,
    /// Whether the block has `replace_triggered_by`.
    pub has_triggers: bool,
}

impl BlockCode {
    pub fn new(code: &Code, address: &Address) -> Self {
        let Some(block) = code.declaration(&Symbol::of_resource(address)) else { return Self::default() };
        let lifecycle = |setting| block.nested("lifecycle")?.value(setting);
        let names =
            block.arguments.iter().map(|argument| &*argument.name).chain(block.blocks.iter().map(CodeBlock::attribute));
        let set: Mask = names.map(|name| child(Path::ROOT, name)).collect();
        let ignored = match lifecycle("ignore_changes") {
            Some(list) if matches!(list.kind, Kind::List) => list.children.iter().filter_map(ignored_path).collect(),
            Some(_all) => set.clone(),
            None => Mask::default(),
        };
        let (mut from_index, mut from_item, mut source_meanings) = (Vec::new(), Vec::new(), FxHashMap::default());
        for (path, value) in values_by_path(block, Path::ROOT) {
            let mut uses = IndexUses::default();
            uses.add(code, &address.module, value, false);
            from_index.extend((uses.builds_value && !uses.looks_up_item).then_some(path));
            from_item.extend(uses.looks_up_item.then_some(path));
            let meaning = value_meanings::of_value(code, &address.module, block, value);
            source_meanings.extend((meaning != Meaning::Unknown).then_some((path, meaning)));
        }
        let [from_index, from_item] = [from_index, from_item].map(Mask::from_iter);
        let has_triggers = lifecycle("replace_triggered_by").is_some();
        Self { is_available: true, set, ignored, from_index, from_item, source_meanings, has_triggers }
    }

    pub fn sets(&self, attribute: &Text) -> bool {
        self.set.contains(Path::ROOT.child(attribute))
    }
}

/// Whether a `count` may be the length of a list, and not a plain number. Without the code, the plan's references
/// decide.
pub fn may_count_a_list(plan: &Plan, list: &Target) -> bool {
    let (code, block) = (&plan.code, Symbol::of(list));
    let Some(count) = code.declaration(&block).and_then(|block| block.value("count")) else {
        return plan.may_count_a_list(list);
    };
    let mut nodes = code.with_values_behind(&block.module, count).into_iter().flat_map(Node::all);
    nodes.any(|node| node.call("length").is_some())
}

/// The list whose length a `count` is, as `var.names` is in `count = var.on ? length(var.names) : 0`.
pub fn counted_list<'c>(code: &'c Code, list: &Target) -> Option<&'c Node> {
    code.repetition(&Symbol::of(list))?.amount.argument_of("length")
}

fn child(path: Path, name: &str) -> Path {
    path.child(&name.into())
}

/// Each expression of a block with the path of the value that it sets. It goes into nested blocks and written-out
/// objects.
fn values_by_path(block: &CodeBlock, path: Path) -> Vec<(Path, &Node)> {
    let mut waiting: Vec<_> = block.arguments.iter().map(|set| (child(path, &set.name), &set.value)).collect();
    let mut values = Vec::new();
    while let Some((path, value)) = waiting.pop() {
        match value.kind {
            Kind::Object => {
                waiting.extend(value.entries().filter_map(|(key, value)| Some((child(path, &key.string()?), value))))
            }
            _ => values.push((path, value)),
        }
    }
    for nested in &block.blocks {
        let path = child(path, nested.attribute());
        values.extend(if nested.kind == "dynamic" {
            dynamic_values(nested, path)
        } else {
            values_by_path(nested, path)
        });
    }
    values
}

/// The expressions in a `dynamic` block's `content`. Those that use its iterator, as `disk.value.size` does, are left
/// out, because we do not follow the iterator to see what it is made from.
fn dynamic_values(block: &CodeBlock, path: Path) -> Vec<(Path, &Node)> {
    let iterator = block.value("iterator").map_or(block.attribute(), Node::code);
    let is_iterator = |node: &Node| matches!(node.kind, Kind::Name) && node.code() == iterator;
    let mut values = block.nested("content").map(|content| values_by_path(content, path)).unwrap_or_default();
    values.retain(|(_, value)| !value.all().into_iter().any(is_iterator));
    values
}

/// The path that an entry of `ignore_changes` names: `tags["Name"]`, `disk[0].size`, or `"tags"` as in Terraform 0.11.
fn ignored_path(entry: &Node) -> Option<Path> {
    if let Some(quoted) = entry.string() {
        return Some(quoted.split('.').fold(Path::ROOT, child));
    }
    let attribute = child(Path::ROOT, entry.bare().leading_names().first()?);
    Some(entry.bare().steps().iter().filter_map(|step| step.field()).fold(attribute, |path, field| child(path, &field)))
}

/// How an expression uses the instance's position, also through local values and variables.
#[derive(Default)]
struct IndexUses {
    builds_value: bool,
    looks_up_item: bool,
    /// The depth of the module, the name, and `is_key`, for each local value or variable that has been followed.
    followed: FxHashSet<(usize, String, bool)>,
}

impl IndexUses {
    /// `is_key` says that the node is part of an index or a key, as `count.index` is in `var.names[count.index]`.
    fn add(&mut self, code: &Code, module: &[Segment], node: &Node, is_key: bool) {
        match node.leading_names()[..] {
            ["count", _, ..] if is_key => self.looks_up_item = true,
            ["count", _, ..] => self.builds_value = true,
            [kind, name, ..] if self.followed.len() < MAX_NAMES => {
                let value = code.value_behind(module, kind, name);
                if let Some(value) =
                    value.filter(|_| self.followed.insert((module.len(), format!("{kind}.{name}"), is_key)))
                {
                    self.add(code, &value.module, value.node, is_key);
                }
            }
            _ => {}
        }
        // After a conversion, the position is written as `index(list, each.key)`.
        if node.call("index").is_some() {
            self.builds_value |= !is_key;
        } else if let Some([collection, key, ..]) = node.call("element").or(node.call("lookup")) {
            self.add(code, module, collection, is_key);
            self.add(code, module, key, true);
        } else {
            node.children.iter().for_each(|child| self.add(code, module, child, is_key));
            node.steps().iter().filter_map(|step| step.index()).for_each(|key| self.add(code, module, key, true));
        }
    }
}
