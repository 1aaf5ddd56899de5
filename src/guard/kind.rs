//! The kinds of finding.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::base::error::{Error, Result};
use crate::base::text::escape::printable;
use crate::base::text::words::{did_you_mean, listed};

/// In the order in which they are reported.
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

    /// What is true of all the findings of this kind.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::IncompletePlan => "The plan does not show all that an apply would do",
            Self::IdentitySwap => "Moved blocks send objects to other members' keys",
            Self::IndexShift => "Objects are replaced or rewritten because their list changed",
            Self::MissingMove => "Objects are destroyed and created again, for want of a move",
            Self::Replace => "Objects are replaced, and not for their address",
            Self::Destroy => "Objects really leave: the new code has no place for them",
        }
    }

    /// Whether a move would prevent it.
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
                format!("`{}` is no kind of finding", printable(text)),
                did_you_mean(text, Self::ALL.map(Self::name), &all),
            )
        })
    }
}
