//! Gives a block in a called module the keys of the caller's pool.
//!
//! A module often takes a list of ids, and makes one attachment for each. Ids cannot be keys, since they are unknown
//! until apply. So the module gains a variable for the keys, which loses an item whenever the list of ids does.

use super::draft::{Draft, Edits, arguments_of, uses_of};
use super::numbers::replaced;
use super::pool::{Numbered, Pool, PoolCode, amount_behind, layers, loop_with};
use crate::code::{Kind, Node, Symbol};
use crate::rewrite::names::{item_of, take};

/// `follower` has its indexes as keys. `None` unless its one call gives it the size of `leader`, or a list of that size.
pub fn with_keys_of(draft: &Draft, follower: &Pool, leader: &Pool) -> Option<Draft> {
    let (inner, outer) = (PoolCode::new(draft, follower)?, PoolCode::new(draft, leader)?);
    let indexes = layers(inner.module, inner.walk().list).into_iter().find(|layer| Numbered::of(layer).is_some())?;
    let amount = amount_behind(inner.module, Numbered::of(indexes)?.amount);
    let variable =
        amount.argument_of("length").unwrap_or(amount).dotted().filter(|name| draft.may_change(inner.folder, name))?;
    let calls = draft.calls_of(inner.folder).into_iter().map(|(_, root, path)| (root, Symbol::of_call(path)));
    let calls: Vec<_> = calls.map(|(root, call)| (root.folders.get(&call.module), call.name)).collect();
    let (_, call) =
        calls.first().filter(|first| first.0 == Some(&leader.folder) && calls.iter().all(|call| call == *first))?;
    let (caller, block, argument) = outer.module.written_argument(call, variable.strip_prefix("var.")?)?;
    if !outer.is_made_from(&argument.value, |node| outer.is_its_list(node) || outer.is_block(node)) {
        return None;
    }

    let indexed = inner.nodes().into_iter().flat_map(Node::lookups).filter(|lookup| lookup.index.has_name("each"));
    let list = indexed.filter_map(|lookup| lookup.from.list.dotted()).find(|list| list.starts_with("var."));
    let item = item_of(list.as_deref(), inner.label());
    let name = take(&[format!("{}_keys", item.trim_end_matches("_id"))], &mut draft.taken_names(inner.folder, "var."));
    let description =
        format!("One key for each item of {}, in the same order.", list.as_deref().unwrap_or("the caller's list"));
    let (file, declaration) = inner.module.written_block(&variable)?;
    let mut edits = Edits::default();
    edits.add(file, [file.declare_list_variable(&name, &description, None, declaration)]);
    edits.add(caller, caller.add_argument(Some(block), &name, &keys_of(&outer)?));
    for local in inner.locals_behind(inner.walks.values().map(|walk| walk.list).collect()).keys() {
        let (file, _, local) = inner.module.written_local(local)?;
        edits.set(
            file,
            local,
            &replaced(&local.value, &|node| (node.spelling() == indexes.spelling()).then(|| format!("var.{name}"))),
        );
    }
    let with_keys = |node: &Node| match &node.kind {
        Kind::For(names, _) if *names == ["index"] && inner.is_its_list(&node.children[0]) && !node.has_name("key") => {
            Some(loop_with(
                node,
                &["key"],
                node.children.iter().map(|part| part.with_name_replaced("index", "key")).collect(),
            ))
        }
        _ => None,
    };
    for (file, _, argument) in arguments_of(inner.module).filter(|(_, block, _)| block.kind != "locals") {
        edits.set(file, argument, &replaced(&argument.value, &with_keys));
    }
    without_variable_if_unused(&draft.edited(edits)?, follower, leader, call, &variable)
}

/// The code of the list of a pool's keys.
fn keys_of(pool: &PoolCode<'_>) -> Option<String> {
    let (list, item) = (pool.walk().list.code(), pool.item_name(pool.walk().list.code()));
    let key = pool.walk().key_of(&item)?;
    Some(match Node::parse(&key)?.dotted().as_deref().and_then(|key| key.strip_prefix(&item)) {
        Some("") => list.into(),
        Some(field) => format!("{list}[*]{field}"),
        None => format!("[for {item} in {list} : {key}]"),
    })
}

fn without_variable_if_unused(
    draft: &Draft,
    follower: &Pool,
    leader: &Pool,
    call: &str,
    variable: &str,
) -> Option<Draft> {
    let module = draft.module(&follower.folder)?;
    let (file, declaration) = module.written_block(variable)?;
    let (caller, _, argument) = draft.module(&leader.folder)?.written_argument(call, variable.strip_prefix("var.")?)?;
    let mut edits = Edits::default();
    if uses_of(module, variable) == 0 {
        edits.add(file, [file.remove_block(declaration).0]);
        edits.add(caller, [caller.remove_argument(argument).0]);
    }
    draft.edited(edits)
}
