//! The verdict as a pull-request comment. The fix comes first, and the comment is never too long to post.

use super::advice::{Advice, advice};
use super::outline::{Entry, notes, sections};
use super::{KEYS_CANNOT_SHIFT, convert_command, headline};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::guard::Review;
use crate::render::markdown::{code, code_block, prose};

/// This is below the smallest common limit on a comment, which is Bitbucket's 32,768 characters.
const LONGEST: usize = 30_000;
/// The fixes may take only this much of it, so that some findings always fit.
const LONGEST_FIXES: usize = 22_000;
/// An entry lists only this many addresses, so that one large group leaves room for others.
const MAX_ADDRESSES: usize = 50;

pub fn markdown(reviews: &[Review]) -> String {
    let mut comment = Comment::default();
    comment.page.line(format_args!("## tfrekey guard: {}", headline(reviews)));
    for review in reviews {
        let room = LONGEST_FIXES.saturating_sub(comment.page.len());
        comment.heading = format!("\n### Fix for {}\n", code(printable(&review.plan)));
        for advice in advice(review, reviews, room) {
            let text = match advice {
                Advice::Prose(text) => prose(&text),
                Advice::Command(command) => code_block("sh", &command),
                Advice::Snippet(language, text) => code_block(language, &text),
                Advice::Blocks(blocks) => code_block("hcl", blocks),
            };
            comment.add(&format!("\n{text}"));
        }
    }
    for review in reviews {
        comment.heading = format!("\n### Findings in {}\n", code(printable(&review.plan)));
        for section in sections(review) {
            let (status, meaning) = (section.first.status(), section.first.heading());
            comment.heading += &format!("\n**{}**: {meaning}.\n\n", prose(status.trim_end()));
            section.entries.iter().for_each(|entry| comment.add(&item(entry)));
        }
        notes(review).for_each(|note| comment.add(&format!("\n**note**: {}", prose(note))));
        if let Some(command) = convert_command(review) {
            comment.add(&format!("\n**note**: {KEYS_CANNOT_SHIFT}:\n\n{}", code_block("sh", &command)));
        }
    }
    if comment.omitted > 0 {
        comment.page.line(format_args!("\n{} more did not fit; `--format text` lists them all.", comment.omitted));
    }
    comment.page.finish()
}

#[derive(Default)]
struct Comment {
    page: Page,
    /// A heading that waits for the first text under it, so that no heading stands alone.
    heading: String,
    omitted: usize,
}

impl Comment {
    /// Adds the text if it fits. Once a text is left out, so is all the rest, which would make no sense without it.
    fn add(&mut self, text: &str) {
        if self.omitted > 0 || self.page.len() + self.heading.len() + text.len() > LONGEST {
            self.omitted += 1;
        } else {
            self.page.line(format_args!("{}{text}", std::mem::take(&mut self.heading)));
        }
    }
}

fn item(entry: &Entry<'_>) -> String {
    let indent = if entry.continues { "  " } else { "" };
    let addresses = listed(entry.addresses().into_iter().map(code), MAX_ADDRESSES);
    let colon = if addresses.is_empty() { "" } else { ": " };
    let positions = entry.positions.as_ref().map(|all| format!(" ({})", code(all))).unwrap_or_default();
    format!("{indent}- {}{colon}{addresses}{positions}", entry.sentence(|text| code(text), prose))
}
