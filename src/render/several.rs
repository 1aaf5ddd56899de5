//! The reports of several environments. Each format opens with one line for each.

use super::markdown::{self, code, prose};
use super::style::{DOUBT, FAINT, GOOD, HEADING, paint};
use super::text;
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::base::text::words::counted;
use crate::model::confidence::Confidence;
use crate::report::Report;
use crate::report::environments::{Reports, Transfer};

const FOLD: usize = 50;

/// "10 moves in 3 environments."
pub fn headline(reports: &Reports) -> String {
    format!("{} in {}.", counted(reports.count(), "move"), counted(reports.environments.len(), "environment"))
}

/// What is found for one environment, and what its plan does afterwards.
fn line(reports: &Reports, at: usize) -> String {
    let report = &reports.environments[at].report;
    let (out, into) =
        (reports.leaving(at).count(), reports.transfers.iter().filter(|own| own.destination == at).count());
    let own = (out + into == 0 || !report.moves.is_empty() || report.unsettled() > 0).then(|| text::headline(report));
    let transfers = [(out, "to"), (into, "from")].into_iter().filter(|(count, _)| *count > 0);
    let transfers = transfers.map(|(count, way)| format!("{} {way} another state.", counted(count, "move")));
    let found: Vec<String> = own.into_iter().chain(transfers).collect();
    format!("{} Then: {}.", found.join(" "), report.after)
}

fn with_reports(reports: &Reports, most: usize, each: impl Fn(&Report) -> Option<String>) -> String {
    let mut page = Page::default();
    let name = |at: usize| printable(&reports.environments[at].name).to_string();
    let width = (0..reports.environments.len()).map(|at| name(at).chars().count()).max().unwrap_or(0);
    for (at, own) in reports.environments.iter().enumerate() {
        let style = if own.report.is_in_doubt() { DOUBT } else { HEADING };
        page.line(format_args!("{}  {}", paint(style, format!("{:width$}", name(at))), line(reports, at)));
    }
    for transfers in reports.transfers.chunk_by(|a, b| a.source == b.source).filter(|_| most > 0) {
        page.gap();
        page.line(paint(HEADING, format_args!("Out of {}:", name(transfers[0].source))));
        let mut transfers: Vec<_> = transfers.iter().collect();
        transfers.sort_by_key(|own| own.confidence != Confidence::Likely);
        page.folded(&transfers, most, "  ", |page, own| {
            let confidence = paint(if own.confidence == Confidence::Likely { DOUBT } else { GOOD }, own.confidence);
            page.line(format_args!(
                "  {} -> {} in {}  {confidence}: {}",
                own.from,
                own.to,
                name(own.destination),
                paint(FAINT, &own.because)
            ));
        });
    }
    for (at, text) in reports.environments.iter().enumerate().filter_map(|(at, own)| Some((at, each(&own.report)?))) {
        page.gap();
        page.line(format_args!("{}\n{}", paint(HEADING, format_args!("== {} ==", name(at))), text.trim_end()));
    }
    page.finish()
}

fn has_remarks(report: &Report) -> bool {
    report.is_in_doubt()
        || report.goes_back_to_indexes()
        || report.warnings().next().is_some()
        || !report.changed_outputs.is_empty()
}

/// Whether there is more to say than the environment's one line.
fn has_details(report: &Report) -> bool {
    has_remarks(report) || !report.moves.is_empty() || text::remains(report).iter().any(|(.., items)| !items.is_empty())
}

pub fn report(reports: &Reports, shows_all: bool) -> String {
    with_reports(reports, if shows_all { usize::MAX } else { FOLD }, |own| {
        has_details(own).then(|| text::report(own, shows_all))
    })
}

/// What goes to standard error beside a machine format.
pub fn summary(reports: &Reports) -> String {
    let likely = reports.transfers.iter().filter(|own| own.confidence == Confidence::Likely).count();
    with_reports(reports, likely.min(FOLD), |own| has_remarks(own).then(|| text::summary(own)))
}

/// The moves between states, which the diff of no one state shows.
pub fn transfers(reports: &Reports) -> String {
    let line = |own: &Transfer| {
        let (source, destination) = (printable(&own.from_environment), printable(&own.to_environment));
        format!("{} in {source} -> {} in {destination}\n", own.from, own.to)
    };
    reports.transfers.iter().map(line).collect()
}

pub fn as_markdown(reports: &Reports, shows_all: bool) -> String {
    let mut page = Page::default();
    page.line(format_args!("## tfrekey: {}\n", headline(reports)));
    let name = |at: usize| code(printable(&reports.environments[at].name));
    (0..reports.environments.len())
        .for_each(|at| page.line(format_args!("- {}: {}", name(at), prose(&line(reports, at)))));
    if !reports.transfers.is_empty() {
        page.line("\n### Between states\n");
        page.folded(&reports.transfers, if shows_all { usize::MAX } else { FOLD }, "- ", |page, own| {
            let (from, to) = (
                format!("{} in {}", code(&own.from), name(own.source)),
                format!("{} in {}", code(&own.to), name(own.destination)),
            );
            page.line(format_args!("- {from} to {to}, **{}**: {}", own.confidence, code(&own.because)));
        });
    }
    for (at, own) in reports.environments.iter().enumerate().filter(|(_, own)| has_details(&own.report)) {
        page.line(format_args!("\n{}", markdown::titled(&name(at), &own.report, shows_all).trim_end()));
    }
    page.finish()
}
