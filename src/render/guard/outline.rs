//! Groups the findings of a plan by kind and by member, so that the report says each thing once.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::code::Position;
use crate::guard::brief::Outcome;
use crate::guard::{Finding, Need, Review};

/// The most line numbers that an entry lists. A cause that thousands of blocks share must still fit in a comment.
const MAX_LINES: usize = 100;

/// The findings under one heading. They are all rejected, or all allowed for the same reason.
pub struct Section<'r> {
    pub first: &'r Finding,
    pub entries: Vec<Entry<'r>>,
}

/// The objects of one member that can be described in one sentence.
pub struct Entry<'r> {
    findings: Vec<&'r Finding>,
    /// Whether the entry before it is about the same member.
    pub continues: bool,
    /// Where their blocks are, as in `main.tf:3, 9`. A position that an earlier entry of the section has is left out.
    pub positions: Option<String>,
}

/// Rejected findings come first.
pub fn sections(review: &Review) -> Vec<Section<'_>> {
    let mut sections = IndexMap::<_, IndexMap<_, IndexMap<_, Vec<&Finding>>>>::new();
    for finding in review.rejected().chain(review.findings.iter().filter(|finding| finding.allowed)) {
        let (section, brief) = (sections.entry((finding.heading(), finding.allowed, &finding.reason)), &finding.brief);
        let member = section.or_default().entry(&brief.group).or_default();
        member.entry((&brief.member, &brief.outcome)).or_default().push(finding);
    }
    let section = |members: IndexMap<_, IndexMap<_, _>>| {
        let mut shown = FxHashSet::default();
        let entries = members.into_values().flat_map(|member| member.into_values().enumerate());
        let entries = entries.map(|(at, findings): (_, Vec<_>)| {
            let fresh = findings.iter().filter_map(|&finding: &&Finding| finding.position.as_ref());
            let positions = by_file(fresh.filter(|position| shown.insert(*position)));
            Entry { findings, continues: at > 0, positions }
        });
        let entries: Vec<Entry<'_>> = entries.collect();
        Section { first: entries[0].findings[0], entries }
    };
    sections.into_values().map(section).collect()
}

fn by_file<'p>(positions: impl Iterator<Item = &'p Position>) -> Option<String> {
    let mut files = IndexMap::<&str, Vec<usize>>::new();
    positions.for_each(|Position { file, line }| files.entry(file).or_default().push(*line));
    files.values_mut().for_each(|lines| lines.sort_unstable());
    let mut each = files.iter().map(|(file, lines)| format!("{}:{}", printable(file), listed(lines, MAX_LINES)));
    (!files.is_empty()).then(|| each.join("; "))
}

impl Entry<'_> {
    /// Describes the entry. `code` writes an address in the output format, and `prose` writes other text.
    pub fn sentence(&self, code: impl Fn(&str) -> String, prose: impl Fn(&str) -> String) -> String {
        let (first, brief) = (self.findings[0], &self.findings[0].brief);
        let subject = match self.findings.len() {
            1 if first.address.is_empty() => None,
            1 => Some(code(&first.address)),
            _ if brief.member.is_empty() => Some("each of these".into()),
            _ => Some(code(&brief.member)),
        };
        let outcome = match &brief.outcome {
            Outcome::Plain => None,
            Outcome::Belongs { preposition, place, instead_of } => {
                let wrong = instead_of.as_ref().map(|sent| format!(", not {}", code(sent))).unwrap_or_default();
                Some(format!("belongs {preposition} {}{wrong}", code(place)))
            }
            Outcome::Other(text) => Some(prose(text)),
        };
        let remarks = self.findings.iter().filter_map(|finding| finding.brief.remark.as_ref());
        let remark = remarks.min_by_key(|remark| remark.len()).map(|remark| format!("({})", prose(remark)));
        let parts = [self.continues.then(|| "and".into()), subject, outcome, remark];
        parts.into_iter().flatten().join(" ")
    }

    /// The addresses to list after the sentence. There are none if the sentence names its only object.
    pub fn addresses(&self) -> Vec<&str> {
        self.findings.iter().filter(|_| self.findings.len() > 1).map(|finding| finding.address.as_str()).collect()
    }
}

/// The notes, except those about a `moved` block that a finding names already.
pub fn notes(review: &Review) -> impl Iterator<Item = &String> {
    let wrong = review.findings.iter().filter(|finding| finding.need == Need::OtherMovedBlock);
    let shown: IndexSet<String> = wrong.filter_map(|finding| Some(finding.position.as_ref()?.to_string())).collect();
    review.notes.iter().filter(move |note| note.split_once(": ").is_none_or(|(start, _)| !shown.contains(start)))
}
