//! The verdict as a pull-request comment: the fix first, and never too long to post.

use super::{COMMAND, caveat, headline};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::guard::{Finding, Remedy, Review};
use crate::render::markdown::{code, code_block, prose};

/// Below the smallest common limit on a comment, Bitbucket's 32,768 characters.
const LONGEST: usize = 30_000;
/// The share that fixes may take, so that some findings always fit.
const LONGEST_FIXES: usize = 22_000;

pub fn markdown(reviews: &[Review]) -> String {
    let mut page = Page::default();
    page.line(format_args!("## tfrekey guard: {}", headline(reviews)));
    for review in reviews {
        if let Some(remedy) = review.remedy.as_ref().filter(|_| page.len() < LONGEST_FIXES) {
            write_fix(&mut page, review, remedy);
        }
    }
    let mut omitted = 0;
    for review in reviews {
        let allowed = review.findings.iter().filter(|finding| finding.allowed);
        let notes = review.notes.iter().map(|note| format!("- **note**: {}", prose(note)));
        let mut heading = format!("\n### Findings in {}\n\n", code(printable(&review.plan)));
        for line in review.rejected().chain(allowed).map(item).chain(notes) {
            if page.len() + heading.len() + line.len() > LONGEST {
                omitted += 1;
            } else {
                page.line(format_args!("{}{line}", std::mem::take(&mut heading)));
            }
        }
    }
    if omitted > 0 {
        page.line(format_args!("\n{omitted} more did not fit; `--format text` lists them all."));
    }
    page.finish()
}

fn write_fix(page: &mut Page, review: &Review, remedy: &Remedy) {
    page.line(format_args!("\n### Fix for {}\n", code(printable(&review.plan))));
    let (cause, command) = match remedy {
        Remedy::Blocks(blocks) if page.len() + blocks.len() <= LONGEST_FIXES => {
            return page.line(format_args!(
                "Add these blocks to the root module. {}\n\n{}",
                caveat(review),
                code_block("hcl", blocks)
            ));
        }
        // Some of the blocks would look like the whole fix.
        Remedy::Blocks(_) => ("they do not fit here", "tfrekey plan --format moved -o moved.tf"),
        Remedy::Command(cause) => (cause.as_str(), COMMAND),
    };
    page.line(format_args!("Run this in the configuration's directory:\n\n{}\n", code_block("sh", command)));
    page.line(format_args!("There are no blocks to paste, because {}.", prose(cause)));
}

fn item(finding: &Finding) -> String {
    let address = if finding.address.is_empty() { String::new() } else { code(&finding.address) + " " };
    let position = finding.position().map(|position| format!(" ({})", code(position))).unwrap_or_default();
    format!("- **{}**: {address}{}{position}", prose(finding.status().trim_end()), message(finding))
}

/// The address of the fix stands out as code.
fn message(finding: &Finding) -> String {
    let target = finding.fix.first().map(|fix| fix.to.to_string());
    match target.as_ref().and_then(|target| Some((target, finding.message.split_once(target)?))) {
        Some((target, (before, after))) => prose(before) + &code(target) + &prose(after),
        None => prose(&finding.message),
    }
}
