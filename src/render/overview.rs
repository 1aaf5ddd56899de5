//! What the text, Markdown and script formats say about a run as a whole.

use itertools::Itertools;

use super::text;
use crate::base::text::words::counted;
use crate::report::Report;
use crate::report::environments::Reports;

/// "10 moves in 3 environments." For one environment, it is that report's headline.
pub fn headline(reports: &Reports) -> String {
    match &*reports.environments {
        [only] => text::headline(&only.report),
        all => format!("{} in {}.", counted(reports.count(), "move"), counted(all.len(), "environment")),
    }
}

/// One line on an environment: "4 moves: 4 verified. Then: 0 to add, 0 to change, 0 to destroy."
pub fn line(reports: &Reports, position: usize) -> String {
    let report = &reports.environments[position].report;
    let leaving = reports.leaving(position).count();
    let arriving = reports.transfers.iter().filter(|transfer| transfer.destination == position).count();
    let has_only_transfers = leaving + arriving > 0 && report.moves.is_empty() && report.unsettled() == 0;
    let within = (!has_only_transfers).then(|| text::headline(report));
    let between = [(leaving, "to"), (arriving, "from")].into_iter().filter(|(count, _)| *count > 0);
    let between = between.map(|(count, direction)| format!("{} {direction} another state.", counted(count, "move")));
    format!("{} Then: {}.", within.into_iter().chain(between).join(" "), report.after)
}

/// Whether an environment has doubts, warnings or changed outputs, which even a summary must show.
pub fn has_remarks(report: &Report) -> bool {
    report.is_in_doubt()
        || report.goes_back_to_indexes()
        || report.warnings().next().is_some()
        || !report.changed_outputs.is_empty()
}

/// Whether there is more to say about an environment than its one line.
pub fn has_details(report: &Report) -> bool {
    has_remarks(report) || !report.moves.is_empty() || text::remains(report).iter().any(|(.., items)| !items.is_empty())
}
