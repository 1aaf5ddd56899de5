//! Makes counted code behave as if the first item of each list had been dropped, wherever the list is set.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::draft::{Draft, Edits, arguments_of};
use super::numbers::replaced;
use crate::code::{Module, Node};

/// `blocks` has the folder and the name of each counted block. The result is for a plan, and never to be written.
pub fn without_first_items<'b>(draft: &Draft, blocks: impl Iterator<Item = (&'b Path, &'b str)>) -> Option<Draft> {
    let mut lists = BTreeMap::<_, BTreeSet<_>>::new();
    for (folder, name) in blocks {
        lists.entry(folder).or_default().extend(lists_of(draft.module(folder)?, name));
    }
    let mut edits = Edits::default();
    for (folder, lists) in lists {
        let arguments = arguments_of(draft.module(folder)?);
        for (file, _, argument) in
            arguments.filter(|(file, block, _)| block.kind != "variable" && !file.kind.is_downloaded)
        {
            edits.set(file, argument, &replaced(&argument.value, &|node| shortened(node, &lists)));
        }
    }
    draft.edited(edits)
}

/// The list that a block counts. For a count such as `max(length(a), length(b))`, it is those that the block reads too.
fn lists_of(module: &Module, name: &str) -> Vec<String> {
    let Some((block, repetition)) = module.block(name).zip(module.repetition(name)) else { return Vec::new() };
    let (mut waiting, mut behind) = (repetition.amount.all(), BTreeMap::new());
    while let Some(node) = waiting.pop() {
        let is_new = node.named_value().is_some() && behind.insert(node.spelling(), node).is_none();
        waiting.extend(module.local(node).filter(|_| is_new).into_iter().flat_map(Node::all));
    }
    let read = block.lists_by_count_index();
    let measured = read.iter().flat_map(Node::all).filter_map(|node| behind.get(&node.spelling()).copied());
    let lists: Vec<_> = repetition.collection().map_or_else(|| measured.collect(), |list| vec![list]);
    let named = lists.into_iter().map(|list| module.without_alias(list)).filter(|list| list.named_value().is_some());
    named.map(Node::spelling).collect()
}

/// New code for a reference that leads to or through one of `lists`, as `var.names[0]` leads through `var.names`.
fn shortened(node: &Node, lists: &BTreeSet<String>) -> Option<String> {
    let length = (1..=node.steps().len()).find(|&steps| lists.contains(&node.before(steps).spelling()))?;
    let list = node.before(length);
    let rest = node.with_steps(&node.steps()[length..], |index| replaced(index, &|inner| shortened(inner, lists)));
    Some(format!("try(slice({0}, 1, length({0})), {0}){rest}", list.code()))
}
