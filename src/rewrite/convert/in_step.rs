//! Which counted blocks have an instance for each of the same members.

use std::collections::BTreeMap;

use super::counts::Counted;
use crate::code::{Node, block_named};

/// Every block, with those that are in step with it. Both the sets and their blocks keep the order of `all`.
pub fn sets<'m>(all: Vec<Counted<'m>>) -> Vec<Vec<Counted<'m>>> {
    let counts: Vec<_> = all
        .iter()
        .map(|block| {
            block.repetition.collection().map(Node::spelling).ok_or_else(|| block.repetition.amount.spelling())
        })
        .collect();
    let by_name: BTreeMap<&str, usize> = all.iter().enumerate().map(|(at, block)| (&*block.name, at)).collect();
    let (mut firsts, mut links) = (BTreeMap::new(), vec![Vec::new(); all.len()]);
    for (at, block) in all.iter().enumerate() {
        // Two blocks that both say 3 may have nothing to do with each other, unless one picks from the other.
        let number = block.repetition.amount.number().map(|_| std::ptr::from_ref(block.repetition.amount));
        let picked = block
            .block
            .lists_by_count_index()
            .into_iter()
            .filter_map(|list| by_name.get(&*block_named(&list)?).copied());
        let first = *firsts.entry((&counts[at], number)).or_insert(at);
        for other in picked.filter(|&other| counts[other] == counts[at]).chain([first]) {
            links[at].push(other);
            links[other].push(at);
        }
    }
    let (mut left, mut sets): (Vec<_>, _) = (all.into_iter().map(Some).collect(), Vec::new());
    for first in 0..left.len() {
        let (mut waiting, mut set) = (vec![first], BTreeMap::new());
        while let Some(at) = waiting.pop() {
            if let Some(block) = left[at].take() {
                set.insert(at, block);
                waiting.extend(&links[at]);
            }
        }
        sets.extend((!set.is_empty()).then(|| set.into_values().collect()));
    }
    sets
}
