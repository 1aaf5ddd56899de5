//! What `convert` and `retire` say of the new code.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::removal::{self, Removal};
use super::style::{DOUBT, GOOD, HEADING, paint};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::base::text::words::{counted, listed};
use crate::code::Symbol;

/// What a conversion does.
#[derive(Default)]
pub struct Summary {
    /// The blocks that had a `count`.
    pub blocks: BTreeSet<String>,
    /// The blocks with the same count that the keys do not fit.
    pub left_out: BTreeSet<String>,
    /// With `--all`: the names of the blocks that keep their `count`, each with the reason.
    pub not_converted: Vec<(String, String)>,
    pub moves: usize,
    /// Whether the old code plans changes that have nothing to do with the list.
    pub has_pending_changes: bool,
    /// The names of the environments, if there are several.
    pub environments: Vec<String>,
    /// The names of the environments that have never been applied.
    pub without_state: Vec<String>,
    /// The converted blocks of modules that are for others to use, by their names in those modules.
    pub published: BTreeSet<String>,
    /// The variables that take another kind of value now, or are gone.
    pub changed_variables: BTreeSet<Symbol>,
    /// The new lists of retired members.
    pub retired_lists: BTreeSet<String>,
    pub edits_tests: bool,
    /// For `convert`, this is the drop test. `None` if the pools have no members.
    pub removal: Option<Removal>,
}

impl Summary {
    fn is_without_any_state(&self) -> bool {
        self.without_state.len() >= self.environments.len().max(1)
    }
}

/// Its last lines say what the drop test has shown.
pub fn summary(summary: &Summary) -> String {
    let mut page = Page::default();
    conversion(summary, &mut page);
    let claim = match summary.moves {
        _ if summary.is_without_any_state() => "the old and the new code would create the same objects and outputs",
        0 => "the new code changes no object and no output",
        _ => "with these moves, the new code changes no object and no output",
    };
    proved(summary, claim, &mut page);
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
        let moves = (!summary.is_without_any_state()).then(|| format!(", with {}", counted(summary.moves, "move")));
        let blocks = counted(summary.blocks.len(), "block");
        page.line(paint(HEADING, format_args!("{blocks} to for_each{}:", moves.unwrap_or_default())));
    }
    summary.blocks.iter().for_each(|block| page.line(format_args!("  {}", printable(block))));
    if !summary.left_out.is_empty() {
        page.line(paint(DOUBT, "These have the same count, but the keys do not fit them, so they keep it:"));
        summary.left_out.iter().for_each(|block| page.line(format_args!("  {}", printable(block))));
    }
    if !summary.not_converted.is_empty() {
        page.line(not_converted(&summary.not_converted).trim_end());
    }
    if !summary.changed_variables.is_empty() {
        page.line(format_args!(
            "These inputs change, which --keep-inputs would prevent: {}.",
            names(&summary.changed_variables.iter().map(|variable| variable.name.clone()).collect())
        ));
    }
    if summary.edits_tests {
        page.line(
            "The tests follow the code. They have not been run, since a test may create objects: run `terraform test`.",
        );
    }
    if !summary.retired_lists.is_empty() {
        page.line(format_args!(
            "A member leaves by being named in {}. The list itself must keep its order.",
            names(&summary.retired_lists)
        ));
    }
}

pub fn not_converted(blocks: &[(String, String)]) -> String {
    let mut page = Page::default();
    page.line(paint(DOUBT, "These keep their count:"));
    for reason in blocks.iter().map(|(_, reason)| reason).unique() {
        let alike = blocks.iter().filter(|(_, other)| other == reason);
        alike.for_each(|(names, _)| page.line(format_args!("  {}", printable(names))));
        reason.lines().for_each(|line| page.line(format_args!("    {}", printable(line))));
    }
    page.finish()
}

fn proved(summary: &Summary, claim: &str, page: &mut Page) {
    if summary.has_pending_changes {
        page.line("The old code already plans other changes. Those stay as they are.");
    }
    if !summary.without_state.is_empty() && !summary.is_without_any_state() {
        let names = listed(summary.without_state.iter().map(|name| printable(name)), 5);
        page.line(format_args!(
            "There is no state in {names}, so nothing moves there. The same objects would be created."
        ));
    }
    let place = in_environments(&summary.environments);
    page.line(format_args!("{}{place}: {claim}.", paint(GOOD, "Proved")));
}

/// ` in dev and prod`, or nothing for the only environment of a run.
pub fn in_environments(names: &[String]) -> String {
    match names {
        [] => String::new(),
        names => format!(" in {}", listed(names.iter().map(|name| printable(name)), names.len())),
    }
}

/// What to do after the files are written, if they hold the `moved` blocks.
pub fn next_step(summary: &Summary) -> String {
    let plan = match summary.has_pending_changes {
        true => "the plan has the moves, and the changes that were already pending",
        false => "the plan has only the moves",
    };
    format!("Next, commit and apply as usual: {plan}. To take a member out, run `tfrekey retire`.")
}

/// A note for the changelog of a module that has users elsewhere. It is empty for any other module.
pub fn upgrade_note(summary: &Summary) -> String {
    if summary.published.is_empty() {
        return String::new();
    }
    let mut page = Page::default();
    page.line("\n\nThe module's other users must move their objects too. Here is a note for its changelog:");
    page.gap();
    page.line("  **Breaking:** these blocks now use `for_each`, so their instances have new addresses:");
    page.gap();
    summary.published.iter().for_each(|block| page.line(format_args!("  - `{}`", printable(block))));
    page.gap();
    page.line(
        "  The inputs and outputs keep their names and values. Without the steps below, a plan recreates the objects.",
    );
    page.gap();
    page.line("  1. Raise the module's version, change nothing else, and run `terraform init -upgrade`.");
    page.line(
        "  2. Run `tfrekey plan --format moved -o moved.tf`, or `tfrekey apply` to move the objects in the state.",
    );
    page.line("  3. Check that `terraform plan` destroys nothing, and apply it.");
    for list in summary.retired_lists.iter().filter_map(|list| list.strip_prefix("var.")) {
        page.gap();
        page.line(format_args!(
            "  To remove one member, name its key in the new input `{list}`, and leave the list as it is."
        ));
    }
    page.finish().trim_end().into()
}
