//! The report for people.

use std::fmt::Display;

use super::Page;
use super::shell::Shell;
use super::style::{BAD, DOUBT, FAINT, GOOD, HEADING, paint};
use crate::address::{Address, Key};
use crate::moves::MoveSet;
use crate::report::{Ambiguity, Confidence, Move, Purpose, Report};
use crate::text::words::{counted, listed};

/// How many items of a list are shown before it is folded.
const FOLD: usize = 10;

pub fn report(report: &Report, shows_all: bool) -> String {
    let most = if shows_all { usize::MAX } else { FOLD };
    let mut page = Page::default();
    for (heading, moves) in by_resource(&report.moves) {
        page.line(paint(HEADING, heading));
        page.folded(&moves, most, "  ", |page, found| write_move(page, found));
        page.gap();
    }
    let set_aside = report.supporting_moves.iter().filter(|found| found.purpose == Purpose::SetAside);
    let set_aside = set_aside.map(|found| format!("{} -> {}", found.from, found.to.key));
    list(&mut page, paint(HEADING, "Set aside, to be destroyed there:"), &set_aside.collect::<Vec<_>>(), most);
    list(&mut page, paint(BAD, "Still destroyed:"), &report.destroyed, most);
    list(&mut page, paint(BAD, "Still replaced:"), &report.replaced, most);
    list(&mut page, paint(GOOD, "Still created:"), &report.created, most);
    write_summary(&mut page, report, most);
    if !shows_all && is_folded(report) {
        page.line(paint(FAINT, "Long lists are folded; --all shows them whole."));
    }
    page.finish()
}

/// What goes to standard error beside a machine format.
pub fn summary(report: &Report) -> String {
    let mut page = Page::default();
    write_summary(&mut page, report, FOLD);
    page.finish()
}

/// Moves that come without evidence: from a file, or from an undo record.
pub fn moves(moves: &MoveSet, shows_all: bool) -> String {
    let mut page = Page::default();
    let most = if shows_all { usize::MAX } else { 5 * FOLD };
    page.folded(&moves.iter().collect::<Vec<_>>(), most, "", |page, (from, to)| {
        page.line(format_args!("{from} -> {to}"))
    });
    page.finish()
}

fn is_folded(report: &Report) -> bool {
    let lists = [&report.destroyed, &report.replaced, &report.created].map(Vec::len);
    let groups = by_resource(&report.moves).into_iter().map(|(_, moves)| moves.len());
    groups.chain(lists).any(|length| length > FOLD + 1)
}

/// The moves under a heading for each block. Those in doubt come first, so that folding never hides them all.
pub fn by_resource(moves: &[Move]) -> Vec<(String, Vec<&Move>)> {
    let mut groups = std::collections::BTreeMap::<_, Vec<&Move>>::new();
    moves.iter().for_each(|found| groups.entry((found.from.block(), found.to.block())).or_default().push(found));
    let headed = |((from, to), mut moves): ((Address, Address), Vec<_>)| {
        moves.sort_by_key(|found: &&Move| found.confidence != Confidence::Likely);
        (if from == to { from.to_string() } else { format!("{from} -> {to}") }, moves)
    };
    groups.into_iter().map(headed).collect()
}

/// Just the keys, which is all that the heading leaves open.
fn keys(address: &Address) -> String {
    let keyed = address.module.iter().filter(|step| step.key != Key::None);
    let mut parts: Vec<String> = keyed.map(|step| format!("module.{}{}", step.name, step.key)).collect();
    parts.push(address.key.to_string());
    Some(parts.join(" ").trim_end().to_owned())
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| address.name.to_string())
}

fn write_move(page: &mut Page, found: &Move) {
    let style = if found.confidence == Confidence::Likely { DOUBT } else { GOOD };
    let (from, to, confidence) = (keys(&found.from), keys(&found.to), paint(style, found.confidence));
    page.line(format_args!("  {from} -> {to}  {confidence}: {}", paint(FAINT, &found.because)));
    if !found.changes.is_empty() {
        page.line(format_args!("      then changes {}", listed(&found.changes, FOLD)));
    }
}

fn list(page: &mut Page, heading: impl Display, items: &[impl Display], most: usize) {
    if !items.is_empty() {
        page.line(heading);
        page.folded(items, most, "  ", |page, item| page.line(format_args!("  {item}")));
        page.gap();
    }
}

fn write_summary(page: &mut Page, report: &Report, most: usize) {
    page.folded(&report.ambiguous, most, "", |page, tie| write_ambiguity(page, tie, most));
    page.gap();
    let warnings: Vec<String> = warnings(report).collect();
    page.folded(&warnings, most, "", |page, warning| page.line(format_args!("{} {warning}", paint(DOUBT, "warning:"))));
    page.gap();
    page.line(paint(HEADING, headline(report)));
    page.line(format_args!("  Plan now:        {}", report.before));
    if !report.moves.is_empty() {
        page.line(format_args!("  After the moves: {} ({})", report.after, basis_of_counts(report)));
    }
}

fn write_ambiguity(page: &mut Page, tie: &Ambiguity, most: usize) {
    page.line(paint(DOUBT, "Ambiguous: nothing says which of these is which."));
    page.line(format_args!("  old: {}", listed(&tie.from, most)));
    page.line(format_args!("  new: {}", listed(&tie.to, most)));
    page.line(format_args!("  Say so with: {}", Shell::Sh.command(&tie.hint.arguments)));
    page.line(format_args!("  ({})", tie.hint.note));
    page.gap();
}

pub fn warnings(report: &Report) -> impl Iterator<Item = String> {
    let unproven = (!report.unproven.is_empty()).then(|| {
        format!(
            "nothing ties {} to a created address, or shows that it is leaving. If one is meant for it, use --pair or --match",
            listed(&report.unproven, 3)
        )
    });
    let incomplete =
        report.is_incomplete.then(|| "the plan failed part of the way, so resources may be missing from it".to_owned());
    let refusals = report.refusals.iter().filter(|refusal| !refusal.is_overturned).map(ToString::to_string);
    report.warnings.iter().cloned().chain(incomplete).chain(refusals).chain(unproven)
}

pub fn basis_of_counts(report: &Report) -> &'static str {
    if report.replanned { "from a second plan" } else { "estimated; only a second plan can confirm it" }
}

/// "8 moves: 6 certain, 2 likely. 1 ambiguous group."
pub fn headline(report: &Report) -> String {
    let tally = |confidence| {
        let count = report.moves.iter().filter(|found| found.confidence == confidence).count();
        (count > 0).then(|| format!("{count} {confidence}"))
    };
    let all = [Confidence::Verified, Confidence::Certain, Confidence::Told, Confidence::Likely];
    let moves = match report.moves.len() {
        0 => "No moves found.".to_owned(),
        count => format!("{}: {}.", counted(count, "move"), listed(all.into_iter().filter_map(tally), all.len())),
    };
    match report.ambiguous.len() {
        0 => moves,
        count => format!("{moves} {}.", counted(count, "ambiguous group")),
    }
}
