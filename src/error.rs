//! The library's one error type.

use std::fmt;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// What went wrong and what to do next. It never quotes an attribute value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    problem: String,
    advice: String,
}

impl Error {
    pub(crate) fn new(problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { problem: problem.into(), advice: advice.into() }
    }

    /// The cause, as one clause.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// The next step.
    pub fn advice(&self) -> &str {
        &self.advice
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.problem, self.advice)
    }
}

impl std::error::Error for Error {}
