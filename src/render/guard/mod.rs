//! The guard's verdict in each format.

mod advice;
mod allowances;
pub mod github;
pub mod junit;
pub mod markdown;
mod outline;
pub mod sarif;
pub mod text;

use serde::Serialize;

use crate::base::text::words::counted;
use crate::guard::{Finding, Need, Remedy, Review, passes};

const MAKE_A_COMPLETE_PLAN: &str = "Make a complete plan: one without errors, -target or -exclude.";
const KEYS_CANNOT_SHIFT: &str = "Items cannot shift with for_each. Convert the list before you next change it";

pub fn json(reviews: &[Review]) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Document<'a> {
        format_version: u64,
        verdict: &'a str,
        findings: Vec<&'a Finding>,
        notes: Vec<Note<'a>>,
    }
    #[derive(Serialize)]
    struct Note<'a> {
        plan: &'a str,
        message: String,
    }
    let notes = reviews.iter().flat_map(|review| all_notes(review).map(|message| Note { plan: &review.plan, message }));
    let document = Document {
        format_version: 1,
        verdict: if passes(reviews) { "pass" } else { "fail" },
        findings: reviews.iter().flat_map(|review| &review.findings).collect(),
        notes: notes.collect(),
    };
    serde_json::to_string_pretty(&document).map(|json| json + "\n")
}

/// The first line of the report. It must begin with `PASS` or `FAIL`, because Atlantis reads the verdict from the text.
pub fn headline(reviews: &[Review]) -> String {
    let all: usize = reviews.iter().map(|review| review.findings.len()).sum();
    let rejected: usize = reviews.iter().map(|review| review.rejected().count()).sum();
    let plans = counted(reviews.len(), "plan");
    match (rejected, all - rejected) {
        (0, 0) => format!("PASS - nothing is destroyed or replaced in {plans}"),
        (0, allowed) => format!("PASS - {} in {plans}, all allowed", counted(allowed, "finding")),
        (_, 0) => format!("FAIL - {} in {plans}", counted(rejected, "finding")),
        (_, allowed) => format!("FAIL - {} in {plans}, and {allowed} allowed", counted(rejected, "finding")),
    }
}

/// The warning that goes with a fix, since the guard never tries one out.
fn caveat(review: &Review) -> &'static str {
    if review.has_likely_fix() {
        "This fix is unverified, and some of its moves are only likely: plan again and read the result."
    } else {
        "This fix is unverified: plan again to confirm it."
    }
}

fn convert_command(review: &Review) -> Option<String> {
    review.shifting.as_ref().map(|list| review.origin.edit("convert", &[list.to_string()]))
}

/// All the notes of a review, each on one line, for the formats that programs read.
fn all_notes(review: &Review) -> impl Iterator<Item = String> {
    let commands = advice::retire(review)
        .into_iter()
        .chain(convert_command(review).map(|command| (KEYS_CANNOT_SHIFT.into(), command)));
    review.notes.iter().cloned().chain(commands.map(|(lead, command)| format!("{lead}: {command}")))
}

/// Each finding with a text that can be read by itself: what happens, and then how to fix or allow it.
fn in_full(review: &Review) -> impl Iterator<Item = (&Finding, String)> {
    let (caveat, apply) = (caveat(review), review.origin.command("apply", &[]));
    let is_allowable = review.allowable();
    review.findings.iter().map(move |finding| {
        let fix = match (&review.remedy, finding.fix.first()) {
            (Some(Remedy::Blocks(_)), Some(fix)) => {
                format!("\nFix: a moved block from {} to {}. {caveat}", fix.from, fix.to)
            }
            (Some(Remedy::Command(_)), Some(_)) => format!("\nFix: move it in the state.\n{apply}"),
            _ => String::new(),
        };
        let allowance =
            is_allowable(finding).then(|| format!("\nIf you intend this, allow it: {}", finding.allow_flag()));
        (finding, finding.sentence() + &fix + &allowance.unwrap_or_default())
    })
}

impl Finding {
    /// The address and the message as one sentence.
    fn sentence(&self) -> String {
        format!("{} {}", self.address, self.message).trim_start().to_owned()
    }

    fn heading(&self) -> &'static str {
        match self.need {
            Need::StateRm => "One real object has two addresses. Destroying it at one destroys it at both",
            _ => self.brief.heading.unwrap_or(self.kind.meaning()),
        }
    }

    /// The kind, and whether and why the finding is allowed.
    fn status(&self) -> String {
        match (self.allowed, &self.reason) {
            (false, _) => self.kind.to_string(),
            (true, None) => format!("{}, allowed", self.kind),
            (true, Some(reason)) => format!("{}, allowed: {reason}", self.kind),
        }
    }
}
