//! The kinds of finding.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::base::error::{Error, Result};
use crate::base::text::escape::printable;
use crate::base::text::words::{did_you_mean, listed};

/// Findings are reported in the order of these kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    IncompletePlan,
    IdentitySwap,
    IndexShift,
    MissingMove,
    Replace,
    Destroy,
}

impl FindingKind {
    pub const ALL: [Self; 6] =
        [Self::IncompletePlan, Self::IdentitySwap, Self::IndexShift, Self::MissingMove, Self::Replace, Self::Destroy];

    pub fn name(self) -> &'static str {
        match self {
            Self::IncompletePlan => "incomplete-plan",
            Self::IdentitySwap => "identity-swap",
            Self::IndexShift => "index-shift",
            Self::MissingMove => "missing-move",
            Self::Replace => "replace",
            Self::Destroy => "destroy",
        }
    }

    /// What has happened, and whether a move helps. It heads the findings of this kind.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::IncompletePlan => "The plan is incomplete. An apply may do more than it shows",
            Self::IdentitySwap => "A moved block is wrong. It gives an object the key of another member",
            Self::IndexShift => "A list changed, and its items shifted. A move can prevent these changes",
            Self::MissingMove => "An address changed. Without a move, these objects are destroyed",
            Self::Replace => "An argument changed. A move will not prevent these replacements",
            Self::Destroy => "These objects are no longer in the configuration. They are destroyed",
        }
    }

    /// Whether a move would prevent a finding of this kind.
    pub(super) fn is_avoidable(self) -> bool {
        matches!(self, Self::IdentitySwap | Self::IndexShift | Self::MissingMove)
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for FindingKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == text).ok_or_else(|| {
            let all = format!("The kinds are {}.", listed(Self::ALL, Self::ALL.len()));
            Error::new(
                format!("`{}` is not a kind of finding", printable(text)),
                did_you_mean(text, Self::ALL.map(Self::name), &all),
            )
        })
    }
}
