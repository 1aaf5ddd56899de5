//! Lists a block's instances once, where many expressions would repeat the loop that has replaced its splats.

use itertools::Itertools;

use super::draft::{Draft, Edits, arguments_of};
use super::loops::tested_block;
use super::numbers::replaced;
use super::pool::Pool;
use crate::code::{Kind, Loop, Node, block_named};
use crate::rewrite::names::take;

/// Fewer loops are easier to read where they stand.
const FEWEST_REPEATS: usize = 3;
/// A data source is left out. It waits for a resource's changes only if it names that resource itself.
const READERS: [&str; 4] = ["locals", "module", "output", "resource"];

/// `[for name in LIST : BLOCK[name].id if contains(keys(BLOCK), name)]`
struct OrderedSplat {
    block: String,
    /// The same loop for whole instances.
    instances: String,
    /// What it reads of each instance, such as `.id`.
    steps: String,
}

/// Declares a local value such as `web_list`, so that the expressions read `local.web_list[*].id`.
pub fn with_lists_of_instances(draft: &Draft, pool: &Pool) -> Option<Draft> {
    let module = draft.module(&pool.folder)?;
    let arguments: Vec<_> = arguments_of(module)
        .filter(|(_, block, argument)| READERS.contains(&&*block.kind) && argument.value.code().contains("keys("))
        .collect();
    let splats = arguments.iter().flat_map(|(.., argument)| argument.value.all()).filter_map(OrderedSplat::of);
    let counts = splats.counts_by(|splat| (splat.block, splat.instances));
    let mut repeated = counts.into_iter().filter(|(_, count)| *count >= FEWEST_REPEATS).sorted().peekable();
    let blocks = repeated.peek().map(|_| pool.blocks(draft))?;
    let (mut edits, mut taken, mut lists) = (Edits::default(), draft.taken_names(&pool.folder, "local."), Vec::new());
    for ((block, instances), _) in repeated.filter(|((block, _), _)| blocks.contains(block)) {
        let is_list =
            |name: &&str| module.local_named(&format!("local.{name}")).is_some_and(|value| value.code() == instances);
        let name = match module.names_after("local.").find(is_list) {
            Some(name) => name.to_owned(),
            None => {
                let (file, block) = module.written_block(&block)?;
                let name = take(&[format!("{}_list", block.labels.last()?)], &mut taken);
                edits.add(file, [file.declare(&[(name.clone(), instances.clone())], &[], block)]);
                name
            }
        };
        lists.push((instances, name));
    }
    let shorter = |node: &Node| {
        let splat = OrderedSplat::of(node)?;
        let (_, name) = lists.iter().find(|(instances, _)| *instances == splat.instances)?;
        Some(if splat.steps.is_empty() { format!("local.{name}") } else { format!("local.{name}[*]{}", splat.steps) })
    };
    // A splat would reach over the steps that follow it.
    let new_code = |node: &Node| match node.children.first().filter(|_| !node.steps().is_empty()).and_then(shorter) {
        Some(list) if list.contains("[*]") => {
            Some(format!("({list}){}", node.with_steps(node.steps(), |index| index.code().into())))
        }
        _ => shorter(node),
    };
    for (file, block, argument) in arguments {
        if block.kind != "locals" || lists.iter().all(|(_, name)| *name != argument.name) {
            edits.set(file, argument, &replaced(&argument.value, &new_code));
        }
    }
    draft.edited(edits)
}

impl OrderedSplat {
    fn of(node: &Node) -> Option<Self> {
        let (Kind::For(names, Loop::List), [list, value, filter]) = (&node.kind, &node.children[..]) else {
            return None;
        };
        let ([item], block) = (&names[..], tested_block(filter)?) else { return None };
        let lookup = value.lookups().into_iter().find(|lookup| lookup.from.list.is_spelled_like(block))?;
        let (rest, key) = (lookup.from.rest, lookup.index);
        // In a local value, the loop would no longer see `each`, or the variable of a loop around it.
        let sees_only_item = |node: &Node| {
            let names = node.all().into_iter().filter(|part| matches!(part.kind, Kind::Name));
            names.map(Node::code).all(|name| [item, "local", "var"].contains(&name))
        };
        let reads_item = rest.iter().filter_map(|step| step.index()).any(|index| index.has_name(item));
        let is_movable =
            [list, key, filter.children.last()?].into_iter().all(sees_only_item) && !reads_item && !lookup.wraps;
        let instances =
            format!("[for {item} in {} : {}[{}] if {}]", list.code(), block.code(), key.code(), filter.code());
        let steps = value.with_steps(rest, |index| index.code().into());
        is_movable.then_some(Self { block: block_named(block)?, instances, steps })
    }
}
