//! Finds the blocks that have several instances for each member, as one with `count = length(var.names) * 2` has.

use super::pool::{PoolCode, layers};
use crate::code::{Kind, Node};

/// The names of the blocks whose `count` or `for_each` multiplies the size of the pool.
pub fn blocks(pool: &PoolCode<'_>) -> Vec<String> {
    // Once the pool has a retired list, such a block multiplies the size of the whole list.
    let list = pool.unfiltered_list().and_then(|list| layers(pool.module, list).pop()).unwrap_or(pool.list);
    let whole = PoolCode { list, walks: pool.walks.clone(), ..*pool };
    let is_multiple = |node: &Node| {
        matches!(node.kind, Kind::Operation("*")) && node.children.iter().any(|side| whole.is_its_size(side))
    };
    let others = pool.module.declared_names().filter(|name| !pool.walks.contains_key(*name));
    let repeated = others.filter_map(|name| Some((name, pool.module.block(name)?.count_or_for_each()?)));
    repeated.filter(|(_, amount)| pool.is_made_from(amount, is_multiple)).map(|(name, _)| name.clone()).collect()
}
