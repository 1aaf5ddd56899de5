//! Rewrites code that has `for_each`, so that one member of a pool can leave and no other changes.
//!
//! A pool is all the blocks that walk one list, and a member is all that is made for one item. As long as a value goes
//! by the member's position, as `index(var.names, each.key)` does, it shifts when an earlier member leaves.
//! [`free`] removes the positions, in the first of these ways that the code allows:
//!
//! | Way | File |
//! | --- | --- |
//! | Use the key. A number that counts the pool becomes a list of keys. | `simplify`, with `loops`, and `numbers` |
//! | Write the position, or what it gave, into each member's entry. | `entries`, with `readers`, `fields`, `parallel` and `variables` |
//! | Keep the list, and name the members who have left. | `retired`, with `switched` |
//!
//! [`without_repeats`] then shortens the code, and [`remove`] takes members out. Everything here reads only the code,
//! so a plan must prove each result.

mod cleanup;
mod draft;
mod entries;
mod fields;
mod first_items;
mod followers;
#[cfg(test)]
mod generated;
mod large;
mod loops;
mod multiples;
mod numbers;
mod parallel;
mod pool;
mod questions;
mod readers;
mod remove;
mod repeats;
mod retired;
mod simplify;
mod sources;
mod splats;
mod switched;
#[cfg(test)]
mod tests;
mod variables;
mod written;

use std::collections::BTreeSet;
use std::path::Path;

use crate::address::ModulePath;
use crate::code::Symbol;
use crate::model::value::Value;

pub use cleanup::without_needless_locals;
pub use draft::{Draft, Edits, NewText, Root};
pub use first_items::without_first_items;
pub use followers::with_keys_of;
pub use pool::Pool;
use pool::{Numbered, PoolCode};
pub use remove::Member;

/// Has Terraform evaluate an expression in each instance of the module in a folder. It gives no answers if that fails.
pub type Ask<'a> = &'a dyn Fn(&Draft, &Path, &str) -> Vec<Answer>;

/// The value of an expression in one instance of a module.
#[derive(Clone)]
pub struct Answer {
    /// The index of the environment.
    pub environment: usize,
    pub module: ModulePath,
    pub value: Value,
}

/// Frees a pool from positions. If its code has none, the draft stays as it is.
pub fn free(draft: &Draft, pool: &Pool, ask: Ask<'_>) -> Draft {
    let Some(code) = PoolCode::new(draft, pool).filter(|code| retired::list_of(code).is_none()) else {
        return draft.clone();
    };
    let numbered = Numbered::of(code.list);
    let listed = if numbered.is_some() { numbers::as_list(&code, pool, ask) } else { Some(draft.clone()) };
    let freed = listed.and_then(|listed| {
        let simple = simplify::simplify(&listed, pool, numbered.as_ref(), false);
        let code = PoolCode::new(&simple, pool)?;
        if entries::are_needed(&code) { entries::write(&code, ask) } else { Some(simple.clone()) }
    });
    freed.or_else(|| with_retired_list(draft, pool)).unwrap_or_else(|| draft.clone())
}

/// Writes once what the code of a freed pool would repeat, or what Terraform would evaluate again for each member.
pub fn without_repeats(draft: Draft, pool: &Pool) -> Draft {
    let steps = [repeats::with_index_in_for_each, splats::with_lists_of_instances, large::with_quick_lookups];
    steps.into_iter().fold(draft, |draft, step| step(&draft, pool).unwrap_or(draft))
}

/// Gives a pool a list of retired members, unless it has one.
pub fn with_retired_list(draft: &Draft, pool: &Pool) -> Option<Draft> {
    let code = PoolCode::new(draft, pool)?;
    if retired::list_of(&code).is_some() {
        return Some(draft.clone());
    }
    let numbered = pool::layers(code.module, code.walk().list).into_iter().find_map(Numbered::of);
    let simple = simplify::simplify(draft, pool, numbered.as_ref(), true);
    retired::add_list(&PoolCode::new(&simple, pool)?, pool, needs_retired_variable(draft, pool))
}

/// Whether the retired list must be a variable, since the pool's module has callers that each need their own.
fn needs_retired_variable(draft: &Draft, pool: &Pool) -> bool {
    let mut calls = draft.calls_of(&pool.folder);
    calls.retain(|(_, root, _)| !root.is_test);
    let is_repeated = |root: &Root, path: &ModulePath| {
        (1..=path.len()).any(|depth| root.code.repetition(&Symbol::of_call(&path[..depth])).is_some())
    };
    // A local value can tell workspaces apart, but nothing else.
    let workspaces: BTreeSet<_> =
        calls.iter().map(|(_, root, path)| (&root.workspace, root.folders.get(&[][..]), path)).collect();
    let is_one_call = workspaces.len() == calls.len()
        && workspaces
            .iter()
            .all(|(_, root, path)| Some((root, path)) == workspaces.first().map(|(_, root, path)| (root, path)));
    let is_in_module = calls.iter().any(|(.., path)| !path.is_empty());
    !is_one_call
        || draft.is_published(&pool.folder)
        || calls.iter().any(|(_, root, path)| is_repeated(root, path) || root.is_unit)
        || (is_in_module && !draft.keeps_inputs)
}

/// Takes members out of the code. One whose entry cannot be deleted is named in a retired list.
pub fn remove(draft: &Draft, members: &[Member<'_>]) -> Option<Draft> {
    let (mut retiring, leaving): (Vec<_>, Vec<_>) =
        members.iter().partition(|member| member.pool.retired_list(draft).is_some());
    let (shortened, others) = remove::delete_entries(draft, &leaving)?;
    retiring.extend(others);
    let mut draft = shortened.clone();
    for member in retiring {
        draft = remove::add_to_retired(&with_retired_list(&draft, member.pool)?, member)?;
    }
    Some(without_needless_locals(&shortened, draft))
}
