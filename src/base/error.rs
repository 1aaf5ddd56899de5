//! The one error type. The layers that do I/O wrap it in `anyhow`, to add which file or state it is about.

use std::fmt;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// What went wrong and what to do next. It never quotes an attribute value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    problem: String,
    advice: String,
}

/// What a caller may act on. The wording of an error is for people only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// A state that only OpenTofu can read.
    Encrypted,
    /// A command failed, and the problem ends with what it printed.
    CommandFailed,
    /// A command failed because Terraform does not accept the data directory that it was given.
    DataDirectoryRejected,
    /// `moved` blocks cannot express the moves, and the problem says why.
    NotExpressibleAsBlocks,
    /// A state has no record of an apply.
    NothingToUndo,
    Other,
}

impl Error {
    pub(crate) fn new(problem: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Other, problem: problem.into(), advice: advice.into() }
    }

    /// An error without advice so far.
    pub(crate) fn of_kind(kind: ErrorKind, problem: impl fmt::Display) -> Self {
        Self { kind, problem: problem.to_string(), advice: String::new() }
    }

    /// Adds a line of advice, unless it is empty.
    pub(crate) fn advise(mut self, line: impl AsRef<str>) -> Self {
        if !self.advice.is_empty() && !line.as_ref().is_empty() {
            self.advice.push('\n');
        }
        self.advice.push_str(line.as_ref());
        self
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause, as one clause.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// The next step. A command in it has an indented line of its own.
    pub fn advice(&self) -> &str {
        &self.advice
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = match self.kind {
            _ if self.advice.is_empty() => "",
            // A blank line sets the advice off from the command's own output.
            ErrorKind::CommandFailed | ErrorKind::DataDirectoryRejected => "\n\n",
            _ => "\n",
        };
        write!(f, "{}{separator}{}", self.problem, self.advice)
    }
}

impl std::error::Error for Error {}
