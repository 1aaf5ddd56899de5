//! The one error type. The layers that do I/O wrap it in `anyhow`, to add which file or state it is about.

use std::fmt;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// What went wrong and what to do next. It never quotes an attribute value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    problem: String,
    advice: String,
    /// The commands that the advice leads to. They are not part of the text, because only `cli/` can spell them.
    pub(crate) commands: Vec<NextCommand>,
    /// Advice that comes after those commands.
    pub(crate) closing: String,
}

/// A tfrekey command that an error suggests. It is shown with the directories, files and variables of the failed run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextCommand {
    Plan,
    Apply,
    WriteBlocks,
    WriteScript,
    WriteMovesFile,
    ConvertWithoutBlocks,
}

/// What a caller may act on. Code must never decide by an error's wording, which is only for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// The state is encrypted, so only OpenTofu can read it.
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
        Self { advice: advice.into(), ..Self::of_kind(ErrorKind::Other, problem.into()) }
    }

    /// Makes an error that has no advice yet. [`Self::advise`] adds it.
    pub(crate) fn of_kind(kind: ErrorKind, problem: impl fmt::Display) -> Self {
        Self { kind, problem: problem.to_string(), advice: String::new(), commands: Vec::new(), closing: String::new() }
    }

    /// Adds a line of advice, unless it is empty.
    pub(crate) fn advise(mut self, line: impl AsRef<str>) -> Self {
        let text = if self.commands.is_empty() { &mut self.advice } else { &mut self.closing };
        if !text.is_empty() && !line.as_ref().is_empty() {
            text.push('\n');
        }
        text.push_str(line.as_ref());
        self
    }

    /// Adds a command after the advice so far.
    pub(crate) fn suggest(mut self, command: NextCommand) -> Self {
        self.commands.push(command);
        self
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What went wrong, as one clause without a full stop.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// What to do next. A command in it has an indented line to itself.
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
