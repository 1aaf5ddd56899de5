//! The verdict for a terminal or a job log.

use super::{COMMAND, caveat, headline};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::guard::{Remedy, Review, passes};
use crate::render::style::{BAD, FAINT, GOOD, HEADING, paint};

pub fn text(reviews: &[Review]) -> String {
    let mut page = Page::default();
    page.line(paint(if passes(reviews) { GOOD } else { BAD }, headline(reviews)));
    for review in reviews.iter().filter(|review| !review.findings.is_empty() || !review.notes.is_empty()) {
        page.gap();
        // No line may begin with a user's text: a runner obeys lines that begin with `::`.
        page.line(paint(HEADING, format_args!("In {}:", printable(&review.plan))));
        for finding in &review.findings {
            let position = finding.position().map(|position| format!(" [{position}]")).unwrap_or_default();
            let status = paint(if finding.allowed { GOOD } else { BAD }, format!("[{}]", finding.status()));
            page.line(format_args!("  {status} {}{}", finding.sentence(), paint(FAINT, position)));
        }
        review.notes.iter().for_each(|note| page.line(format_args!("  [note] {note}")));
        page.gap();
        match &review.remedy {
            Some(Remedy::Blocks(blocks)) => page.line(format_args!(
                "To fix it, add these blocks to the root module.\n{}\n\n{}",
                caveat(review),
                blocks.trim_end()
            )),
            Some(Remedy::Command(cause)) => {
                page.line(format_args!("To fix it, run this in the configuration's directory:\n\n  {COMMAND}\n\nThere are no blocks to paste, because {cause}."));
            }
            None => {}
        }
    }
    defuse(&page.finish())
}

/// GitHub's runner and Azure's obey `##[` and `##vso[` anywhere in a line. In HCL the escape is the same key.
pub fn defuse(text: &str) -> String {
    text.replace("##[", r"#\u0023[").replace("##vso[", r"#\u0023vso[")
}
