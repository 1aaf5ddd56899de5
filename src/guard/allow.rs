//! Which findings a team has accepted.

use std::str::FromStr;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Finding, FindingKind, Need};
use crate::address::pattern::{Pattern, Patterns};
use crate::base::error::{Error, Result};
use crate::base::text::escape::printable;
use crate::base::text::words::counted;

/// Lets the findings through whose address matches a pattern. `--allow` takes it as `[KIND:]PATTERN`.
#[derive(Clone, Debug)]
pub struct Allowance {
    /// Without a kind, the allowance covers only `destroy` and `replace`.
    pub kind: Option<FindingKind>,
    pub pattern: Pattern,
    pub reason: Option<String>,
}

#[derive(Clone, Default)]
pub struct Policy {
    pub allowances: Vec<Allowance>,
    /// The most `destroy` findings that one plan may have. Above this limit, no allowance covers them.
    pub max_destroy: Option<usize>,
}

impl FromStr for Allowance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A colon in an address can only be inside a key.
        let (kind, pattern) = match text.split_once(':') {
            Some((kind, pattern)) if !kind.contains(['.', '[', '*']) => (Some(kind.trim().parse()?), pattern),
            _ => (None, text),
        };
        if kind.is_none() && text.parse::<FindingKind>().is_ok() {
            return Err(Error::new(
                format!("`{text}` is a kind without a pattern"),
                format!("Write '{text}:*' to allow all of them."),
            ));
        }
        Ok(Self { kind, pattern: pattern.parse()?, reason: None })
    }
}

impl Allowance {
    fn is_for(&self, kind: FindingKind) -> bool {
        self.kind.map_or(matches!(kind, FindingKind::Destroy | FindingKind::Replace), |allowed| allowed == kind)
    }
}

impl Policy {
    pub fn apply<'f>(&self, findings: impl IntoIterator<Item = &'f mut Finding>) {
        let mut findings: Vec<_> = findings.into_iter().collect();
        let destroys = findings.iter().filter(|finding| finding.kind == FindingKind::Destroy).count();
        let exceeded = self.max_destroy.filter(|&most| destroys > most);
        let mut by_kind = FxHashMap::default();
        for finding in &mut findings {
            let kind = finding.kind;
            if let Some(most) = exceeded.filter(|_| kind == FindingKind::Destroy) {
                finding.message +=
                    &format!(". The plan destroys {}, but the limit is {most}", counted(destroys, "object"));
                finding.need = Need::HigherLimit { destroys, most };
            } else if let Some(allowance) =
                by_kind.entry(kind).or_insert_with(|| AllowancesOfKind::new(&self.allowances, kind)).covering(finding)
            {
                finding.allowed = true;
                finding.reason = allowance.reason.as_deref().map(|reason| printable(reason).to_string());
            }
        }
    }
}

/// The allowances that apply to one kind of finding, with their patterns in the same order.
struct AllowancesOfKind<'a> {
    allowances: Vec<&'a Allowance>,
    patterns: Patterns<'a>,
}

impl<'a> AllowancesOfKind<'a> {
    fn new(all: &'a [Allowance], kind: FindingKind) -> Self {
        let allowances: Vec<_> =
            all.iter().filter(|allowance| allowance.is_for(kind)).unique_by(|allowance| &allowance.pattern).collect();
        Self { patterns: Patterns::new(allowances.iter().map(|allowance| &allowance.pattern)), allowances }
    }

    /// The first allowance that covers the finding. Its reason is the one that is shown.
    fn covering(&self, finding: &Finding) -> Option<&'a Allowance> {
        let names = match finding.subjects.as_slice() {
            [] => vec![String::new(), finding.plan.clone()],
            subjects => subjects.iter().map(ToString::to_string).collect(),
        };
        names.iter().flat_map(|name| self.patterns.matching(name)).min().map(|at| self.allowances[at])
    }
}
