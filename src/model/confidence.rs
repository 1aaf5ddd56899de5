//! How far a move can be trusted.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How far a move can be trusted.
///
/// The surest sorts first, so `Verified` is the lowest, and "at least certain" is `confidence <= Confidence::Certain`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Confidence {
    /// Something identifies the object, and a second plan with the move made keeps it and contradicts nothing.
    Verified,
    /// Something that identifies the object agrees, and the other objects of its member do not contradict the move.
    Certain,
    /// The move follows from a hint that the user gave.
    Told,
    /// The move is the best reading of the state and the plan, but a person or a second plan must confirm it.
    Likely,
}

impl fmt::Display for Confidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Verified => "verified",
            Self::Certain => "certain",
            Self::Told => "told",
            Self::Likely => "likely",
        })
    }
}
