//! Removes the local values that a rewrite has left without a purpose.

use std::path::Path;

use super::draft::{Draft, Edits, arguments_of, uses_of};
use crate::code::{Module, Node};

/// Deletes each local value that has lost its last use, and inlines each that has become another name for a value.
///
/// `before` is the code as the user wrote it. What was unused or a mere name there stays, and so does a local value
/// with a comment.
pub fn without_needless_locals(before: &Draft, draft: Draft) -> Draft {
    // One goes at a time, since it may have been the last use of another, or the last local value of its block.
    let next = |draft: &Draft| {
        draft.modules().find_map(|(folder, module)| {
            let old = before.module(folder).filter(|old| !std::ptr::eq(*old, module))?;
            module.names_after("local.").find_map(|name| without_local(draft, folder, old, &format!("local.{name}")))
        })
    };
    std::iter::successors(next(&draft), next).last().unwrap_or(draft)
}

fn without_local(draft: &Draft, folder: &Path, old: &Module, name: &str) -> Option<Draft> {
    let module = draft.module(folder)?;
    let ((file, block, local), was) = (module.written_local(name)?, old.local_named(name));
    let other_name = local
        .value
        .dotted()
        .filter(|_| local.value.named_value().is_some() && was.is_none_or(|was| was.dotted().is_none()));
    let has_lost_use =
        || !module.files.iter().any(|file| mentions(&file.text, name)) && (was.is_none() || uses_of(old, name) > 0);
    if (other_name.is_none() && !has_lost_use()) || !draft.may_change(folder, name) {
        return None;
    }
    let (removal, comments) =
        if block.arguments.len() == 1 { file.remove_block(block) } else { file.remove_argument(local) };
    if !comments.is_empty() || !file.remove_argument(local).1.is_empty() || !local.value.comments().is_empty() {
        return None;
    }
    let mut edits = Edits::default();
    edits.add(file, [removal]);
    for (file, _, argument) in arguments_of(module) {
        edits.set(file, argument, &renamed(&argument.value, name, other_name.as_deref().unwrap_or(name)));
    }
    draft.edited(edits)
}

/// Whether a text has the reference, and not only a longer name that begins with it.
fn mentions(text: &str, name: &str) -> bool {
    text.match_indices(name)
        .any(|(at, _)| !text[at + name.len()..].starts_with(|next: char| next.is_alphanumeric() || next == '_'))
}

/// The code of an expression, with `new` in place of each reference to the variable or local value `old`.
pub fn renamed(node: &Node, old: &str, new: &str) -> String {
    match node.named_value() {
        Some((name, steps)) if name == old => {
            format!("{new}{}", node.with_steps(steps, |index| renamed(index, old, new)))
        }
        _ => node.with_parts(|part| renamed(part, old, new)),
    }
}
