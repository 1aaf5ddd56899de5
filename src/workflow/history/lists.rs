//! Which list a block is repeated over, as an expression for Terraform to evaluate.

use crate::code::{Block, Code, Module, Node, Symbol, block_named};

/// This ends blocks that are repeated over each other in a circle.
const MAX_STEPS: usize = 16;

/// The collection whose items, in order, are the block's instances.
pub fn list_of(code: &Code, block: &Symbol) -> Option<Node> {
    let (module, mut name) = (code.module(&block.module)?, block.name.clone());
    for _ in 0..MAX_STEPS {
        let repetition = module.repetition(&name)?;
        let block = module.block(repetition.counted_block.as_ref().map_or(&name, |counted| &counted.name))?;
        let list =
            if repetition.is_count { repetition.amount.argument_of("length")? } else { block.value("for_each")? };
        match block_named(&list.as_list().list).filter(|counted| module.repetition(counted).is_some()) {
            Some(counted) => name = counted,
            None if repetition.is_count => return in_order_of_use(module, block, list),
            None => return Some(list.clone()),
        }
    }
    None
}

/// Code that counts `a` may take its items from `sort(a)`, or from a local value that sorts it. The arguments of
/// the block itself decide, or else the rest of the module. `None` if they use several orders.
fn in_order_of_use(module: &Module, block: &Block, counted: &Node) -> Option<Node> {
    let spelling = counted.spelling();
    let has_same_order =
        |list: &Node| [list].into_iter().chain(list.listed_collection()).any(|list| list.spelling() == spelling);
    let mentions_counted = |list: &Node| {
        let nodes = module.local(list).unwrap_or(list).all();
        let begins_with_it = |node: &Node| (1..node.steps().len()).any(|step| node.before(step).spelling() == spelling);
        nodes.into_iter().any(|node| node.spelling() == spelling || begins_with_it(node))
    };
    for blocks in [vec![block], module.blocks().map(|(_, block)| block).collect()] {
        let mut lists: Vec<Node> = blocks.into_iter().flat_map(Block::lists_by_count_index).collect();
        if lists.iter().any(has_same_order) {
            break;
        }
        lists.retain(mentions_counted);
        if let Some(first) = lists.first() {
            return lists.iter().all(|list| list.spelling() == first.spelling()).then(|| first.clone());
        }
    }
    Some(counted.clone())
}
