//! Makes counted code behave as if the first item of each list had been dropped, wherever the list is set.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::draft::{Draft, Edits, arguments_of};
use super::numbers::replaced;
use crate::code::Node;

/// `blocks` has the folder and the name of each counted block. The result is for a plan, and never to be written.
pub fn without_first_items<'b>(draft: &Draft, blocks: impl Iterator<Item = (&'b Path, &'b str)>) -> Option<Draft> {
    let mut lists = BTreeMap::<_, BTreeSet<_>>::new();
    for (folder, name) in blocks {
        let module = draft.module(folder)?;
        let list = module.repetition(name).and_then(|repetition| repetition.collection());
        let list = list.map(|list| module.without_alias(list)).filter(|list| list.named_value().is_some());
        lists.entry(folder).or_default().extend(list.map(Node::spelling));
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

/// New code for a reference that leads to or through one of `lists`, as `var.names[0]` leads through `var.names`.
fn shortened(node: &Node, lists: &BTreeSet<String>) -> Option<String> {
    let length = (1..=node.steps().len()).find(|&steps| lists.contains(&node.before(steps).spelling()))?;
    let list = node.before(length);
    let rest = node.with_steps(&node.steps()[length..], |index| replaced(index, &|inner| shortened(inner, lists)));
    Some(format!("try(slice({0}, 1, length({0})), {0}){rest}", list.code()))
}
