//! Leaves the retired members out behind a switch, so that a switched list needs no second local value.
//!
//! `retired` has put `active = [for name in local.names : …]` beside `names = var.on ? var.names : []`.
//! Here the two become `names = var.on ? [for name in var.names : …] : []`.

use std::path::Path;

use super::cleanup::renamed;
use super::draft::{Draft, Edits, arguments_of, uses_in, uses_of};
use super::numbers::replaced;
use crate::code::{Kind, Node, split_switch};

/// Merges the local value `active`, which leaves out the retired members, into the switched list that it filters.
///
/// The list behind the switches may have a filtered local value already. `shared` then gives the reference to that.
/// The result is `None` if code needs the switched list with all its members, other than in `index(LIST, key)`.
pub fn merge(draft: &Draft, folder: &Path, active: &str, shared: impl Fn(&Node) -> Option<String>) -> Option<Draft> {
    let module = draft.module(folder)?;
    let filtered = module.local_named(active)?;
    let name = filtered.children.first()?.dotted().filter(|name| draft.may_change(folder, name))?;
    let switched = module.local_named(&name)?;
    let behind = std::iter::successors(Some(switched), |node| Some(split_switch(node.bare())?.1)).skip(1).last()?;
    let whole = behind.dotted()?;
    // Wherever a member exists, the switched list is the whole list. So a search in either gives the same position.
    let searched_list = |node: &Node| {
        let list = node.call("index")?.first()?;
        let items = if matches!(list.kind, Kind::For(..)) { list.children[0].clone() } else { list.as_list().list };
        (items.dotted()? == name).then(|| list.clone())
    };
    let nodes = arguments_of(module).flat_map(|(.., argument)| argument.value.all());
    let searches: usize = nodes.filter_map(searched_list).map(|list| uses_in(&list, &name)).sum();
    if uses_of(module, &name) != searches + 1 {
        return None;
    }
    let new_code = |node: &Node| match node.named_value() {
        _ if std::ptr::eq(node, behind) => Some(shared(behind).unwrap_or_else(|| renamed(filtered, &name, &whole))),
        Some((used, _)) if used == name => Some(renamed(node, &name, &whole)),
        _ => None,
    };
    let mut edits = Edits::default();
    for (file, _, argument) in arguments_of(module) {
        match std::ptr::eq(&argument.value, filtered) {
            // As a mere name for another local value, it is removed with the other needless ones.
            true => edits.set(file, argument, &name),
            false => edits.set(file, argument, &replaced(&argument.value, &new_code)),
        }
    }
    draft.edited(edits)
}
