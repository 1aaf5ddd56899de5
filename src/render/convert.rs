//! What `convert` says of a conversion.

use std::collections::BTreeSet;

use super::style::{DOUBT, GOOD, HEADING, paint};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::base::text::words::{counted, listed};
use crate::rewrite::convert::{Dependence, Positional};

/// A proved conversion.
#[derive(Default)]
pub struct Summary {
    pub blocks: BTreeSet<String>,
    pub moves: usize,
    /// Empty where there is only one.
    pub environments: Vec<String>,
    pub positional: Vec<Positional>,
    pub warnings: Vec<String>,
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
    for (cause, heading) in [
        (
            Dependence::Position,
            "These values still depend on the position, so dropping a member will change the later ones:",
        ),
        (
            Dependence::OtherList,
            "These take another list's item by position. Drop a member from that list too, or the later ones will change:",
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
