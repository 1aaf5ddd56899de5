//! Finds the blocks whose `count` comes from the same source. Those have one instance for each of the same members, so
//! they are converted together.

use std::collections::BTreeMap;

use super::counts::Counted;
use crate::code::{Node, block_named};

/// Sorts the blocks into sets with the same count. The sets, and the blocks in each, keep the order of `all`.
pub fn sets<'m>(all: Vec<Counted<'m>>) -> Vec<Vec<Counted<'m>>> {
    // Each block counts either a collection or a number. Its switches make no difference.
    let source = |Counted { repetition, .. }: &Counted<'_>| match repetition.collection() {
        Some(collection) => (Some(collection.spelling()), None),
        None => (None, Some(Node::spelling(repetition.amount))),
    };
    let sources: Vec<_> = all.iter().map(source).collect();
    let by_name: BTreeMap<&str, usize> = all.iter().enumerate().map(|(at, block)| (&*block.name, at)).collect();
    let (mut first_with_source, mut links) = (BTreeMap::new(), vec![Vec::new(); all.len()]);
    for (at, counted) in all.iter().enumerate() {
        // Two blocks that both say `count = 3` may have nothing to do with each other. They belong together only if
        // it is the same 3 in the code, or if one takes the other's instance at `count.index`.
        let literal = counted.repetition.amount.number().map(|_| std::ptr::from_ref(counted.repetition.amount));
        let first = *first_with_source.entry((&sources[at], literal)).or_insert(at);
        let lists = counted.block.lists_by_count_index();
        let indexed = lists.iter().filter_map(|list| by_name.get(&*block_named(list)?).copied());
        for linked in indexed.filter(|&indexed| sources[indexed] == sources[at]).chain([first]) {
            links[at].push(linked);
            links[linked].push(at);
        }
    }
    let (mut unsorted, mut sets): (Vec<_>, _) = (all.into_iter().map(Some).collect(), Vec::new());
    for first in 0..unsorted.len() {
        let (mut waiting, mut set) = (vec![first], BTreeMap::new());
        while let Some(at) = waiting.pop() {
            if let Some(block) = unsorted[at].take() {
                set.insert(at, block);
                waiting.extend(&links[at]);
            }
        }
        sets.extend((!set.is_empty()).then(|| set.into_values().collect()));
    }
    sets
}
