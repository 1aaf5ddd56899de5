//! The verdict for a terminal or a job log.

use textwrap::core::display_width;

use super::advice::{Advice, advice};
use super::outline::{Entry, notes, sections};
use super::{KEYS_CANNOT_SHIFT, convert_command, headline};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::guard::{Review, passes};
use crate::render::style::{BAD, CODE, FAINT, GOOD, HEADING, command_line, paint};
use crate::render::wrap::wrap;

/// A member's addresses are wrapped at this width, even where the output is not a terminal.
const LIST_WIDTH: usize = 80;

/// No line may begin with a user's text, because GitHub's runner obeys a line that begins with `::`.
pub fn text(reviews: &[Review]) -> String {
    let mut page = Page::default();
    page.line(paint(if passes(reviews) { GOOD } else { BAD }, headline(reviews)));
    for review in reviews.iter().filter(|review| !review.findings.is_empty() || !review.notes.is_empty()) {
        page.gap();
        page.line(paint(HEADING, format_args!("In {}:", printable(&review.plan))));
        advice(review, reviews, usize::MAX).iter().for_each(|advice| write_advice(&mut page, advice));
        for section in sections(review) {
            let first = section.first;
            let status = paint(if first.allowed { GOOD } else { BAD }, format!("[{}]", first.status()));
            page.gap();
            page.line(format_args!("{status} {}:", first.heading()));
            section.entries.iter().for_each(|entry| write_entry(&mut page, entry));
        }
        page.gap();
        notes(review).for_each(|note| page.line(format_args!("[note] {note}")));
        if let Some(command) = convert_command(review) {
            page.line(format_args!("[note] {KEYS_CANNOT_SHIFT}:\n{}", command_line(command)));
        }
    }
    defuse(&page.finish())
}

fn write_advice(page: &mut Page, advice: &Advice<'_>) {
    match advice {
        Advice::Prose(text) => page.line(text),
        Advice::Command(command) => page.line(command_line(command)),
        Advice::Snippet(_, text) => text.lines().for_each(|line| page.line(command_line(line))),
        Advice::Blocks(blocks) => {
            page.gap();
            blocks.lines().for_each(|line| page.line(paint(CODE, line)));
            page.gap();
        }
    }
}

fn write_entry(page: &mut Page, entry: &Entry<'_>) {
    let (sentence, addresses) = (entry.sentence(str::to_owned, str::to_owned), entry.addresses());
    let indent = if entry.continues { "    " } else { "  " };
    let text = match addresses.is_empty() {
        true => format!("{indent}{sentence}"),
        false => format!("{indent}{sentence}:\n{}", wrap(&format!("{indent}  {}", addresses.join(", ")), LIST_WIDTH)),
    };
    let Some(positions) = entry.positions.as_ref().map(|all| format!("[{all}]")) else { return page.line(text) };
    let width = display_width(text.lines().last().unwrap_or_default()) + 1 + display_width(&positions);
    let gap = if width > LIST_WIDTH { format!("\n{indent}    ") } else { " ".into() };
    page.line(format_args!("{text}{gap}{}", paint(FAINT, positions)));
}

/// Escapes `##[` and `##vso[`, which GitHub's runner and Azure's obey anywhere in a line. In an HCL string the escape
/// means the same, so a pasted `moved` block still has the right key.
pub fn defuse(text: &str) -> String {
    text.replace("##[", r"#\u0023[").replace("##vso[", r"#\u0023vso[")
}
