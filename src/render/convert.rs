//! What `convert` and `retire` say of the new code.

use std::collections::BTreeSet;

use super::removal::{self, Removal};
use super::style::{DOUBT, GOOD, HEADING, paint};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::base::text::words::{counted, listed};

/// What a conversion does.
#[derive(Default)]
pub struct Summary {
    /// The blocks that had a `count`.
    pub blocks: BTreeSet<String>,
    /// The blocks with the same count that the keys do not fit.
    pub left_out: BTreeSet<String>,
    pub moves: usize,
    /// Whether the old code plans changes that have nothing to do with the list.
    pub has_pending_changes: bool,
    /// The names of the environments, if there are several.
    pub environments: Vec<String>,
    /// The variables that take another kind of value now, or are gone.
    pub changed_variables: BTreeSet<String>,
    /// The new lists of retired members.
    pub retired_lists: BTreeSet<String>,
    /// For `convert`, this is the drop test. `None` if the pools have no members.
    pub removal: Option<Removal>,
}

/// Its last lines say what the drop test has shown.
pub fn summary(summary: &Summary) -> String {
    let mut page = Page::default();
    conversion(summary, &mut page);
    let moves = if summary.blocks.is_empty() { "" } else { "with these moves, " };
    proved(summary, &format!("{moves}the new code changes no object and no output"), &mut page);
    page.finish() + &summary.removal.as_ref().map(removal::prediction).unwrap_or_default()
}

pub fn retirement(summary: &Summary) -> String {
    let mut page = Page::default();
    conversion(summary, &mut page);
    summary.removal.iter().for_each(|removal| removal::plan(removal, &mut page));
    proved(summary, "no other member changes", &mut page);
    page.finish()
}

fn conversion(summary: &Summary, page: &mut Page) {
    let names = |names: &BTreeSet<String>| listed(names.iter().map(|name| printable(name)), 5);
    if !summary.blocks.is_empty() {
        let (blocks, moves) = (counted(summary.blocks.len(), "block"), counted(summary.moves, "move"));
        page.line(paint(HEADING, format_args!("{blocks} to for_each, with {moves}:")));
    }
    summary.blocks.iter().for_each(|block| page.line(format_args!("  {}", printable(block))));
    if !summary.left_out.is_empty() {
        page.line(paint(DOUBT, "These have the same count, but the keys do not fit them, so they keep it:"));
        summary.left_out.iter().for_each(|block| page.line(format_args!("  {}", printable(block))));
    }
    if !summary.changed_variables.is_empty() {
        page.line(format_args!(
            "These inputs change, which --keep-inputs would prevent: {}.",
            names(&summary.changed_variables)
        ));
    }
    if !summary.retired_lists.is_empty() {
        page.line(format_args!(
            "A member leaves by being named in {}. The list itself must keep its order.",
            names(&summary.retired_lists)
        ));
    }
}

fn proved(summary: &Summary, claim: &str, page: &mut Page) {
    if summary.has_pending_changes {
        page.line("The old code already plans other changes. Those stay as they are.");
    }
    let place = match &summary.environments[..] {
        [] => String::new(),
        names => format!(" in {}", listed(names.iter().map(|name| printable(name)), names.len())),
    };
    page.line(format_args!("{}{place}: {claim}.", paint(GOOD, "Proved")));
}

/// What to do after the files are written, if they hold the `moved` blocks.
pub fn next_step(summary: &Summary) -> String {
    let plan = match summary.has_pending_changes {
        true => "the plan has the moves, and the changes that were already pending",
        false => "the plan has only the moves",
    };
    format!("Next, commit and apply as usual: {plan}. To take a member out, run `tfrekey retire`.")
}
