//! The allowances that let a plan's findings through, ready to paste.

use indexmap::IndexMap;
use itertools::Itertools;

use super::advice::Advice::{self, Prose, Snippet};
use crate::base::shell::Shell;
use crate::base::text::escape::{printable, printable_json};
use crate::guard::{Finding, FindingKind, Need, Review};

/// More allowances than this are offered only for the settings file, and not as flags.
const MAX_FLAGS: usize = 10;

impl Finding {
    /// What an allowance must match. A finding about the whole plan goes by the plan's name.
    fn pattern(&self) -> &str {
        if self.address.is_empty() { &self.plan } else { &self.address }
    }

    /// The flag that allows just this finding.
    pub(super) fn allow_flag(&self) -> String {
        let value = format!("{}:{}", self.kind, self.pattern());
        format!("--allow {}", printable(&Shell::default().quote(&value)))
    }
}

impl Review {
    /// Returns a test for the rejected findings to offer an allowance for. None is offered for a finding that a certain
    /// move prevents, so that nobody is led to allow it.
    pub(super) fn allowable(&self) -> impl Fn(&Finding) -> bool {
        let has_likely_fix = self.has_likely_fix();
        move |finding| {
            !finding.allowed
                && match finding.need {
                    Need::Move | Need::OtherMovedBlock if finding.fix.is_empty() => has_likely_fix,
                    Need::Move | Need::OtherMovedBlock => finding.has_likely_fix(),
                    _ => true,
                }
        }
    }
}

/// Offers one set of allowances for removals and replacements, and another for the findings that are in doubt. Pasting
/// the first then lets no forgotten move through. Settings that are longer than `room` are left out.
pub fn allowances(review: &Review, room: usize) -> Vec<Advice<'static>> {
    let is_allowable = review.allowable();
    let allowable = review.findings.iter().filter(|finding| is_allowable(finding));
    let (real, doubted): (Vec<_>, Vec<_>) = allowable.partition(|finding| {
        matches!(finding.kind, FindingKind::Destroy | FindingKind::Replace) && finding.need != Need::Move
    });
    let offers = [
        ("If you intend these removals or replacements,", real),
        ("Only if you have checked that these objects need no move,", doubted),
    ];
    let offers = offers.into_iter().filter(|(_, findings)| !findings.is_empty());
    offers.flat_map(|(lead, findings)| offer(lead, &findings, review, room / 2)).collect()
}

fn offer(lead: &str, findings: &[&Finding], review: &Review, room: usize) -> Vec<Advice<'static>> {
    let (file, settings) = (printable(&review.origin.allowances_file), settings(findings, review));
    if settings.len() > room {
        return vec![Prose(format!("{lead} add what `--format text` shows to {file}."))];
    }
    let place = if review.origin.has_allow_list { "to the `allow` list in" } else { "to the end of" };
    let mut advice = vec![Prose(format!("{lead} add this {place} {file}:")), Snippet("toml", settings)];
    if findings.len() <= MAX_FLAGS {
        let flags = findings.iter().map(|finding| finding.allow_flag()).join(" ");
        advice.extend([Prose("Or add this to the guard's command:".into()), Snippet("sh", flags)]);
    }
    advice
}

/// Writes one allowance for each kind, in the form that the settings file has already. TOML does not let `[[allow]]`
/// tables follow an `allow = [...]` list.
fn settings(findings: &[&Finding], review: &Review) -> String {
    let mut by_kind = IndexMap::<_, Vec<String>>::new();
    for finding in findings {
        by_kind.entry(finding.kind).or_default().push(toml_string(finding.pattern()));
    }
    let allowance = |(kind, patterns): (_, Vec<String>)| {
        let patterns = match patterns.as_slice() {
            [only] => only.clone(),
            all => format!("[\n  {},\n]", all.join(",\n  ")),
        };
        match review.origin.has_allow_list {
            true => format!("{{ kind = \"{kind}\", pattern = {patterns} }},"),
            false => format!("[[allow]]\nkind = \"{kind}\"\npattern = {patterns}"),
        }
    };
    by_kind.into_iter().map(allowance).join("\n")
}

/// Uses single quotes where TOML allows them, since an address's keys are in double quotes. Otherwise the text is
/// written as a JSON string, which is valid TOML too.
fn toml_string(text: &str) -> String {
    if text.contains('\'') || printable(text).to_string() != text {
        printable_json(&serde_json::Value::from(text).to_string())
    } else {
        format!("'{text}'")
    }
}
