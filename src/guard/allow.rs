//! Which findings a team has accepted.

use std::str::FromStr;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Finding, FindingKind, Need};
use crate::base::error::{Error, Result};
use crate::base::text::escape::printable;
use crate::model::address::pattern::{Pattern, Patterns};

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
        self.kind.map_or(matches!(kind, FindingKind::Destroy | FindingKind::Replace), |own| own == kind)
    }
}

impl Policy {
    pub fn apply<'f>(&self, findings: impl IntoIterator<Item = &'f mut Finding>) {
        let mut findings: Vec<_> = findings.into_iter().collect();
        let destroys = findings.iter().filter(|finding| finding.kind == FindingKind::Destroy).count();
        let exceeded = self.max_destroy.filter(|&most| destroys > most);
        let mut indexes = FxHashMap::default();
        for finding in &mut findings {
            let kind = finding.kind;
            if let Some(most) = exceeded.filter(|_| kind == FindingKind::Destroy) {
                finding.message += &format!(". The plan destroys {destroys}, and the limit is {most}");
                finding.need = Need::HigherLimit { destroys, most };
            } else if let Some(allowance) =
                indexes.entry(kind).or_insert_with(|| Index::new(&self.allowances, kind)).covering(finding)
            {
                finding.allowed = true;
                finding.reason = allowance.reason.as_deref().map(|reason| printable(reason).to_string());
            }
        }
    }
}

/// The allowances for one kind.
struct Index<'a> {
    allowances: Vec<&'a Allowance>,
    patterns: Patterns<'a>,
}

impl<'a> Index<'a> {
    fn new(all: &'a [Allowance], kind: FindingKind) -> Self {
        let mut seen = FxHashSet::default();
        let allowances: Vec<_> = all.iter().filter(|own| own.is_for(kind) && seen.insert(&own.pattern)).collect();
        Self { patterns: Patterns::new(allowances.iter().map(|own| &own.pattern)), allowances }
    }

    /// The first that covers the finding, since its reason is the one to show.
    fn covering(&self, finding: &Finding) -> Option<&'a Allowance> {
        let names = match finding.subjects.as_slice() {
            [] => vec![String::new(), finding.plan.clone()],
            subjects => subjects.iter().map(ToString::to_string).collect(),
        };
        names.iter().flat_map(|name| self.patterns.matching(name)).min().map(|at| self.allowances[at])
    }
}
