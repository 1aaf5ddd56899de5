//! Works a member's position out once, where a pool with a retired list would repeat `index(LIST, each.key)` in many arguments.

use itertools::Itertools;

use super::draft::{Draft, Edits};
use super::numbers::replaced;
use super::pool::{Form, Pool, PoolCode};
use crate::code::{Block, Kind, Node};

/// Fewer searches are easier to read where they stand.
const FEWEST_REPEATS: usize = 3;

/// Moves the search into the `for_each`, so that the arguments read `each.value.index`.
///
/// That is possible where the block has no other use for `each.value`.
pub fn with_index_in_for_each(draft: &Draft, pool: &Pool) -> Option<Draft> {
    let (code, mut edits) = (PoolCode::new(draft, pool)?, Edits::default());
    // Only a search of the list that the members come from is sure to find each of them.
    let whole_list = code.unfiltered_list().map(Node::spelling);
    for (name, walk) in code.walks.iter().filter(|(_, walk)| walk.is_in_block) {
        let (file, block) = code.module.written_block(name)?;
        let Form::Loop(for_each @ Node { kind: Kind::For(..), children, .. }) = walk.form else { continue };
        let (nodes, key, value) = (block.nodes(), &children[1], &children[2]);
        let searches: Vec<_> = nodes.iter().filter_map(|node| searched_list(node)).collect();
        let uses_value = nodes.iter().any(|node| node.leading_names().starts_with(&["each", "value"]));
        let is_repeated = searches.len() >= FEWEST_REPEATS && searches.iter().map(|list| list.code()).all_equal();
        if uses_value || !is_repeated || key.code() != value.code() || Some(searches[0].spelling()) != whole_list {
            continue;
        }
        let entry = format!("{{ index = index({}, {}) }}", searches[0].code(), key.code());
        let new_code = |node: &Node| match std::ptr::eq(node, for_each) {
            true => {
                Some(node.with_parts(|part| if std::ptr::eq(part, value) { entry.clone() } else { part.code().into() }))
            }
            false => searched_list(node).map(|_| "each.value.index".into()),
        };
        for argument in Block::all(block).into_iter().flat_map(|block| &block.arguments) {
            edits.set(file, argument, &replaced(&argument.value, &new_code));
        }
    }
    Some(edits).filter(|edits| !edits.is_empty()).and_then(|edits| draft.edited(edits))
}

/// The `LIST` of `index(LIST, each.key)`.
fn searched_list(node: &Node) -> Option<&Node> {
    if let [list, key] = node.call("index")? { (key.code() == "each.key").then_some(list) } else { None }
}
