//! The report for people.

use std::fmt::Display;

use anstyle::Style;

use super::style::{BAD, DOUBT, FAINT, GOOD, HEADING, command_line, paint};
use super::{MAY_BE_STALE, overview};
use crate::address::{Address, Key};
use crate::base::page::Page;
use crate::base::shell::Shell;
use crate::base::text::escape::printable;
use crate::base::text::words::{counted, listed};
use crate::model::confidence::Confidence;
use crate::model::moves::MoveSet;
use crate::report::environments::Reports;
use crate::report::{Ambiguity, Move, Report, Suggestion, Suspect};
use crate::rewrite::state_mv::forget_command;

/// How many items of a list are shown before it is folded.
const FOLD: usize = 10;
/// The same for a list of moves that has no headings to break it up.
pub const FOLD_MOVES: usize = 50;

pub fn report(reports: &Reports, shows_all: bool) -> String {
    let (most, most_transfers) = if shows_all { (usize::MAX, usize::MAX) } else { (FOLD, FOLD_MOVES) };
    by_environment(reports, most_transfers, overview::has_details, |report| details(report, most))
}

/// The short form, which goes to standard error while standard output or a file gets another format.
pub fn summary(reports: &Reports) -> String {
    let likely = reports.transfers.iter().filter(|transfer| transfer.confidence == Confidence::Likely).count();
    by_environment(reports, likely.min(FOLD_MOVES), overview::has_remarks, remarks)
}

/// One environment gets its `section` alone. Several get a line each, then the moves between them, and then a section
/// for each one that `needs_section`.
fn by_environment(
    reports: &Reports,
    most_transfers: usize,
    needs_section: fn(&Report) -> bool,
    section: impl Fn(&Report) -> String,
) -> String {
    if let [only] = &*reports.environments {
        return section(&only.report);
    }
    let mut page = Page::default();
    let names: Vec<_> =
        reports.environments.iter().map(|environment| printable(&environment.name).to_string()).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    for (position, name) in names.iter().enumerate() {
        let style = if reports.environments[position].report.is_in_doubt() { DOUBT } else { HEADING };
        page.line(format_args!("{}  {}", paint(style, format!("{name:width$}")), overview::line(reports, position)));
    }
    for transfers in reports.transfers.chunk_by(|a, b| a.source == b.source).filter(|_| most_transfers > 0) {
        page.gap();
        page.line(paint(HEADING, format_args!("Out of {}:", names[transfers[0].source])));
        let mut transfers: Vec<_> = transfers.iter().collect();
        transfers.sort_by_key(|transfer| transfer.confidence != Confidence::Likely);
        page.folded(&transfers, most_transfers, "  ", |page, transfer| {
            let (name, evidence) = (&names[transfer.destination], evidence(transfer.confidence, &transfer.because));
            page.line(format_args!("  {} -> {} in {name}  {evidence}", transfer.from, transfer.to));
        });
    }
    for (name, environment) in
        names.iter().zip(&reports.environments).filter(|(_, environment)| needs_section(&environment.report))
    {
        page.gap();
        page.line(format_args!("{}\n{}", heading(name), section(&environment.report).trim_end()));
    }
    page.finish()
}

/// The line above one environment's part of the output.
pub fn heading(name: &str) -> String {
    paint(HEADING, format_args!("== {name} ==")).to_string()
}

fn details(report: &Report, most: usize) -> String {
    let mut page = opening(report);
    for (heading, moves) in by_resource(&report.moves) {
        page.line(paint(HEADING, heading));
        page.folded(&moves, most, "  ", |page, found| write_move(page, found));
        page.gap();
    }
    let displaced = report.displaced().filter(|found| !report.transferred.contains(&found.from));
    let displaced = displaced.map(|found| format!("{} -> {}", found.from, found.to.key));
    list(
        &mut page,
        paint(HEADING, "Removed objects that move to an unused index to make room:"),
        &displaced.collect::<Vec<_>>(),
        most,
    );
    for (heading, style, items) in remains(report) {
        list(&mut page, paint(style, format_args!("{heading}:")), &items, most);
    }
    write_summary(&mut page, report, most);
    if page.has_folded() {
        page.line(paint(FAINT, "Long lists are shortened. Add --all to see everything."));
    }
    page.finish()
}

fn opening(report: &Report) -> Page {
    let mut page = Page::default();
    if report.goes_back_to_indexes() {
        page.line(paint(DOUBT, MAY_BE_STALE));
        page.gap();
    }
    page
}

/// What a plan still does after the moves, as lists with a heading and a style each.
pub fn remains(report: &Report) -> [(&'static str, Style, Vec<String>); 5] {
    let named = |addresses: &[Address]| addresses.iter().map(Address::to_string).collect();
    [
        ("Still destroyed", BAD, report.destroyed.iter().map(|address| report.labelled(address)).collect()),
        ("Still replaced", BAD, named(&report.replaced)),
        ("Still created", GOOD, named(&report.created)),
        ("Still updated in place", DOUBT, named(&report.updated)),
        (
            "Outputs that still change",
            DOUBT,
            report.changed_outputs.iter().map(|name| printable(name).to_string()).collect(),
        ),
    ]
}

fn remarks(report: &Report) -> String {
    let mut page = opening(report);
    // The counts do not include outputs. A changed one matters, since another state may read it by position.
    let [.., (heading, style, outputs)] = remains(report);
    list(&mut page, paint(style, format_args!("{heading}:")), &outputs, usize::MAX);
    write_summary(&mut page, report, FOLD);
    page.finish()
}

/// Lists moves that come without evidence, because they are from a moves file or an undo record.
pub fn moves(moves: &MoveSet, shows_all: bool) -> String {
    let mut page = Page::default();
    let most = if shows_all { usize::MAX } else { FOLD_MOVES };
    page.folded(&moves.iter().collect::<Vec<_>>(), most, "", |page, (from, to)| {
        page.line(format_args!("{from} -> {to}"))
    });
    page.finish()
}

/// The objects that an undo cannot put back as they were.
pub fn since_apply([gone, new]: [Vec<&Address>; 2]) -> String {
    let mut page = Page::default();
    list(&mut page, "Destroyed since the apply, so the old code would create them again:", &gone, 2 * FOLD);
    list(&mut page, "Created since the apply, so the old code may destroy them:", &new, 2 * FOLD);
    if page.len() > 0 { format!("\n{}", page.finish()) } else { String::new() }
}

/// Groups the moves under a heading for each block. Likely moves come first, so that a shortened list still shows them.
pub fn by_resource(moves: &[Move]) -> Vec<(String, Vec<&Move>)> {
    let mut groups = std::collections::BTreeMap::<_, Vec<&Move>>::new();
    moves.iter().for_each(|found| groups.entry((found.from.block(), found.to.block())).or_default().push(found));
    let headed = |((from, to), mut moves): ((Address, Address), Vec<_>)| {
        moves.sort_by_key(|found: &&Move| found.confidence != Confidence::Likely);
        (if from == to { from.to_string() } else { format!("{from} -> {to}") }, moves)
    };
    groups.into_iter().map(headed).collect()
}

/// Only the keys of an address, as in `module.m["a"] [0]`. The heading has the rest.
fn keys(address: &Address) -> String {
    let keyed = address.module.iter().filter(|step| step.key != Key::None);
    let mut parts: Vec<String> = keyed.map(|step| format!("module.{}{}", step.name, step.key)).collect();
    parts.push(address.key.to_string());
    Some(parts.join(" ").trim_end().to_owned())
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| address.name.to_string())
}

fn evidence(confidence: Confidence, because: &str) -> String {
    let style = if confidence == Confidence::Likely { DOUBT } else { GOOD };
    format!("{}: {}", paint(style, confidence), paint(FAINT, because))
}

fn write_move(page: &mut Page, found: &Move) {
    page.line(format_args!(
        "  {} -> {}  {}",
        keys(&found.from),
        keys(&found.to),
        evidence(found.confidence, &found.because)
    ));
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
    page.folded(&report.ambiguous, most, "", |page, group| write_ambiguity(page, group, most));
    page.gap();
    page.folded(&report.doubts, most, "", |page, doubt| write_doubt(page, report, doubt));
    page.gap();
    let warnings: Vec<String> = report.warnings().collect();
    page.folded(&warnings, most, "", |page, warning| page.line(format_args!("{} {warning}", paint(DOUBT, "warning:"))));
    page.gap();
    page.line(paint(HEADING, headline(report)));
    page.line(format_args!("  Plan now:        {}", report.before));
    if !report.moves.is_empty() {
        page.line(format_args!("  After the moves: {} ({})", report.after, basis_of_counts(report)));
    }
}

fn write_ambiguity(page: &mut Page, group: &Ambiguity, most: usize) {
    page.line(paint(DOUBT, format_args!("Ambiguous: tfrekey cannot tell {}.", group.question())));
    page.line(format_args!("  old: {}", listed(&group.from, most)));
    page.line(format_args!("  new: {}", listed(&group.to, most)));
    write_hint(page, &group.hint);
    page.gap();
}

pub fn write_doubt(page: &mut Page, report: &Report, doubt: &Suspect) {
    page.line(format_args!("{} {} {}.", paint(DOUBT, "In doubt:"), doubt.address, doubt.reason));
    match &doubt.hint {
        Some(hint) => write_hint(page, hint),
        None => page.line(format_args!(
            "  Remove it from the state instead:\n  {}",
            command_line(forget_command(report, &doubt.address))
        )),
    }
    page.gap();
}

pub fn write_hint(page: &mut Page, hint: &Suggestion) {
    let flag = command_line(Shell::default().command(&hint.arguments));
    page.line(format_args!("  {}:\n  {flag}\n  ({})", hint_lead(hint), hint.note));
}

pub fn hint_lead(hint: &Suggestion) -> &'static str {
    if hint.is_example { "Add a flag of this form" } else { "To resolve this, add" }
}

pub fn basis_of_counts(report: &Report) -> &'static str {
    if report.replanned { "from a second plan" } else { "estimated; only a second plan can confirm it" }
}

/// For example: "8 moves: 6 certain, 2 likely. 1 ambiguous group."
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
    let open = [(report.ambiguous.len(), "ambiguous group", ""), (report.doubts.len(), "object", " in doubt")];
    let open = open.into_iter().filter(|(count, ..)| *count > 0);
    let pending = report.pending_moves.map(|count| (count.get(), "move", " still pending in moved blocks"));
    open.chain(pending).fold(moves, |text, (count, noun, rest)| format!("{text} {}{rest}.", counted(count, noun)))
}
