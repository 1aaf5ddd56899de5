//! What `convert` says of a conversion.

use std::collections::BTreeSet;

use super::style::{DOUBT, GOOD, HEADING, paint};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::base::text::words::{counted, listed};
use crate::rewrite::convert::{Dependence, Positional};

/// What a conversion does.
#[derive(Default)]
pub struct Summary {
    pub blocks: BTreeSet<String>,
    /// The blocks with the same count that the keys do not fit.
    pub left_out: BTreeSet<String>,
    pub moves: usize,
    /// Whether the old code plans changes that have nothing to do with the list.
    pub has_pending_changes: bool,
    /// The names of the environments, if there are several.
    pub environments: Vec<String>,
    pub positional: Vec<Positional>,
}

pub fn summary(summary: &Summary) -> String {
    let mut page = Page::default();
    page.line(paint(
        HEADING,
        format_args!(
            "{} to for_each, with {}:",
            counted(summary.blocks.len(), "block"),
            counted(summary.moves, "move")
        ),
    ));
    summary.blocks.iter().for_each(|block| page.line(format_args!("  {}", printable(block))));
    let place = match &summary.environments[..] {
        [] => String::new(),
        names => format!(" in {}", listed(names.iter().map(|name| printable(name)), names.len())),
    };
    page.line(format_args!(
        "{}{place}: with these moves, the new code changes no object and no output.",
        paint(GOOD, "Proved")
    ));
    if summary.has_pending_changes {
        page.line("The old code already plans changes that have nothing to do with the list. Those stay as they are.");
    }
    if !summary.left_out.is_empty() {
        page.gap();
        page.line(paint(DOUBT, "These have the same count, but the keys do not fit them, so they keep it:"));
        summary.left_out.iter().for_each(|block| page.line(format_args!("  {}", printable(block))));
    }
    for (cause, heading) in [
        (
            Dependence::Position,
            "These values still depend on the position, so dropping a member will change the later ones:",
        ),
        (
            Dependence::OtherList,
            "These take another list's item by position, so dropping a member will give the later ones other items:",
        ),
        (Dependence::Member, "These pick a member by position, so dropping one may give them another:"),
    ] {
        let values: Vec<_> = summary.positional.iter().filter(|value| value.cause == cause).collect();
        if !values.is_empty() {
            page.gap();
            page.line(paint(DOUBT, heading));
        }
        for Positional { position, block, argument, .. } in values {
            page.line(format_args!("  {position}: {} of {}", printable(argument), printable(block)));
        }
    }
    page.finish()
}

/// What to do after the files are written, if they hold the `moved` blocks.
pub fn next_step(summary: &Summary) -> String {
    let plan = match summary.has_pending_changes {
        true => "the plan has the moves, and the changes that were already pending",
        false => "the plan has only the moves",
    };
    let list = match summary.positional.is_empty() && summary.left_out.is_empty() {
        true => "Change the list after that.",
        false => "Taking a member out of the list can still change others, through what is listed above.",
    };
    format!("Next, commit and apply as usual: {plan}. {list}")
}
