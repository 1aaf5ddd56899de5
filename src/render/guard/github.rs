//! The verdict as GitHub Actions annotations, followed by the text report for the log.

use indexmap::IndexMap;

use super::text::{defuse, text};
use crate::address::Address;
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::guard::{Finding, Review};

/// GitHub shows no more than this many of each level for one step.
const MAX_ANNOTATIONS: usize = 10;
const MAX_LINES: usize = 10;

pub fn github(reviews: &[Review]) -> String {
    let mut page = Page::default();
    for (level, allowed) in [("error", false), ("notice", true)] {
        let mut blocks = IndexMap::<_, Vec<&Finding>>::new();
        for finding in reviews.iter().flat_map(|review| &review.findings).filter(|finding| finding.allowed == allowed) {
            let block = finding.subjects.first().map(Address::block);
            blocks.entry((&finding.plan, finding.kind, block)).or_default().push(finding);
        }
        let shown = if blocks.len() > MAX_ANNOTATIONS { MAX_ANNOTATIONS - 1 } else { blocks.len() };
        blocks.values().take(shown).for_each(|findings| page.line(annotation(level, findings)));
        if shown < blocks.len() {
            page.line(format_args!(
                "::{level} title=tfrekey::{} more resources have findings; see the log or the summary.",
                blocks.len() - shown
            ));
        }
    }
    defuse(&page.finish()) + &text(reviews)
}

fn annotation(level: &str, findings: &[&Finding]) -> String {
    let first = findings[0];
    let position = first.position.as_ref().map(|at| format!("file={},line={},", property(&at.file), at.line));
    let title = format!("tfrekey: {} in {}", first.status(), first.plan);
    let mut body = Page::default();
    body.folded(findings, MAX_LINES, "", |body, finding| body.line(finding.sentence()));
    format!(
        "::{level} {}title={}::{}",
        position.unwrap_or_default(),
        property(&title),
        message(body.finish().trim_end())
    )
}

fn message(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    message(&printable(text).to_string()).replace(':', "%3A").replace(',', "%2C")
}
