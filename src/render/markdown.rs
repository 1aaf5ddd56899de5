//! The report as Markdown. Users' text goes into code spans and lists, never tables, where `|` would need escapes.

use std::fmt::Display;

use super::text::{basis_of_counts, by_resource, headline, hint_lead, remains};
use super::{MAY_BE_STALE, overview};
use crate::base::page::Page;
use crate::base::shell::Shell;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::report::environments::{Reports, Transfer};
use crate::report::{Move, Report, Suggestion};
use crate::rewrite::state_mv::forget_command;

const FOLD: usize = 50;

/// Several environments get a line each, then the moves between them, and then a section each.
pub fn report(reports: &Reports, shows_all: bool) -> String {
    let (mut page, most) = (Page::default(), if shows_all { usize::MAX } else { FOLD });
    if let [only] = &*reports.environments {
        write_section(&mut page, "tfrekey", &only.report, most);
        return page.finish();
    }
    page.line(format_args!("## tfrekey: {}\n", overview::headline(reports)));
    let names: Vec<_> = reports.environments.iter().map(|environment| code(printable(&environment.name))).collect();
    for (position, name) in names.iter().enumerate() {
        page.line(format_args!("- {name}: {}", prose(&overview::line(reports, position))));
    }
    if !reports.transfers.is_empty() {
        page.line("\n### Between states\n");
        page.folded(
            &reports.transfers,
            most,
            "- ",
            |page, Transfer { from, to, confidence, because, source, destination, .. }| {
                let (from, to, source, destination) = (code(from), code(to), &names[*source], &names[*destination]);
                page.line(format_args!(
                    "- {from} in {source} to {to} in {destination}, **{confidence}**: {}",
                    code(because)
                ));
            },
        );
    }
    for (name, environment) in names.iter().zip(&reports.environments) {
        if overview::has_details(&environment.report) {
            page.gap();
            write_section(&mut page, name, &environment.report, most);
        }
    }
    page.finish()
}

/// `title` is Markdown already.
fn write_section(page: &mut Page, title: &str, report: &Report, most: usize) {
    page.line(format_args!("## {title}: {}\n", headline(report)));
    if report.goes_back_to_indexes() {
        page.line(format_args!("{}\n", prose(MAY_BE_STALE)));
    }
    page.line(format_args!("- Plan now: {}", report.before));
    if !report.moves.is_empty() {
        page.line(format_args!("- After the moves: {} ({})", report.after, basis_of_counts(report)));
    }
    report.warnings().for_each(|warning| page.line(format_args!("- **Warning:** {}", prose(&warning))));
    for group in &report.ambiguous {
        page.line("\n### Ambiguous\n");
        page.line(format_args!("- Old: {}", listed(group.from.iter().map(code), most)));
        page.line(format_args!("- New: {}", listed(group.to.iter().map(code), most)));
        page.line(format_args!("- {}", hint(&group.hint)));
    }
    if !report.doubts.is_empty() {
        page.line("\n### In doubt\n");
        page.folded(&report.doubts, most, "- ", |page, doubt| {
            let advice = doubt.hint.as_ref().map_or_else(
                || format!("Remove it from the state instead: {}", code(forget_command(report, &doubt.address))),
                hint,
            );
            page.line(format_args!("- {} {}. {advice}", code(&doubt.address), prose(&doubt.reason)));
        });
    }
    for (heading, moves) in by_resource(&report.moves) {
        page.line(format_args!("\n### {}\n", code(heading)));
        page.folded(&moves, most, "- ", |page, Move { from, to, confidence, because, changes, .. }| {
            page.line(format_args!("- {} to {}, **{confidence}**: {}", code(from), code(to), code(because)));
            if !changes.is_empty() {
                page.line(format_args!("  - then changes {}", listed(changes.iter().map(code), most)));
            }
        });
    }
    for (heading, _, items) in remains(report).into_iter().filter(|(.., items)| !items.is_empty()) {
        page.line(format_args!("\n### {heading}\n"));
        page.folded(&items, most, "- ", |page, item| page.line(format_args!("- {}", code(item))));
    }
}

fn hint(hint: &Suggestion) -> String {
    format!("{}: {} ({})", hint_lead(hint), code(Shell::default().command(&hint.arguments)), prose(&hint.note))
}

/// A run of backticks that is longer than any in `text`.
fn backticks(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// One line of text as a code span. No backtick in the text can end the span.
pub fn code(text: impl Display) -> String {
    let text = text.to_string();
    let (ticks, pad) = (backticks(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

pub fn code_block(language: &str, text: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// One line of text, escaped so that nothing in it becomes markup, a link or a mention.
pub fn prose(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' => escaped.push_str("@<!---->"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '!' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_its_span_or_block() {
        assert_eq!(code("a``b"), "``` a``b ```");
        assert_eq!(code_block("hcl", "x```y\n"), "````hcl\nx```y\n````");
        assert_eq!(prose("<b>[a](b)|`"), r"&lt;b&gt;\[a\](b)\|\`");
    }
}
