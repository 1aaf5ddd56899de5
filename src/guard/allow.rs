//! Which findings a team has accepted.

use std::str::FromStr;

use super::{Finding, FindingKind};
use crate::base::error::{Error, Result};
use crate::base::text::escape::printable;
use crate::base::text::words::{did_you_mean, listed};
use crate::model::address::pattern::Pattern;

/// `[KIND:]PATTERN`
#[derive(Clone, Debug)]
pub struct Allowance {
    /// Without one, it covers `destroy` and `replace` only.
    pub kind: Option<FindingKind>,
    pub pattern: Pattern,
    pub reason: Option<String>,
}

#[derive(Clone, Default)]
pub struct Policy {
    pub allowances: Vec<Allowance>,
    /// The most `destroy` findings that one plan may have, however they are allowed.
    pub max_destroy: Option<usize>,
}

impl FromStr for FindingKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == text).ok_or_else(|| {
            let all = format!("The kinds are {}.", listed(Self::ALL, Self::ALL.len()));
            Error::new(
                format!("`{}` is no kind of finding", printable(text)),
                did_you_mean(text, Self::ALL.map(Self::name), &all),
            )
        })
    }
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
    fn covers(&self, finding: &Finding) -> bool {
        self.kind
            .map_or(matches!(finding.kind, FindingKind::Destroy | FindingKind::Replace), |kind| kind == finding.kind)
            && (self.pattern.matches_text(&finding.address)
                || finding.subjects.iter().any(|address| self.pattern.matches(address))
                || (finding.subjects.is_empty() && self.pattern.matches_text(&finding.plan)))
    }
}

impl Policy {
    pub fn apply(&self, findings: &mut [Finding]) {
        let destroys = findings.iter().filter(|finding| finding.kind == FindingKind::Destroy).count();
        let exceeded = self.max_destroy.filter(|&most| destroys > most);
        for finding in findings {
            if let Some(most) = exceeded.filter(|_| finding.kind == FindingKind::Destroy) {
                finding.message += &format!(". The plan destroys {destroys}, and the limit is {most}");
            } else if let Some(allowance) = self.allowances.iter().find(|allowance| allowance.covers(finding)) {
                finding.allowed = true;
                finding.reason = allowance.reason.as_deref().map(|reason| printable(reason).to_string());
            }
        }
    }
}
