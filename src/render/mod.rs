//! Writes reports in each format. Everything here returns text; printing is the command line's job.

pub mod candidates;
pub mod convert;
pub mod departure;
pub mod diff;
pub mod explain;
pub mod guard;
pub mod markdown;
mod overview;
mod redact;
pub mod removal;
pub mod script;
pub mod style;
pub mod text;
pub mod tidy;
pub mod wrap;

/// The warning that follows every change of state.
pub const MERGE_FIRST: &str =
    "The old code would now recreate everything that moved. Merge the new code before anyone applies another branch.";

/// The warning that opens a report whose objects would go from keys back to indexes.
pub const MAY_BE_STALE: &str = "This branch may be stale: the state has keys where the code has indexes.\n\
    If another branch has changed count to for_each, merge it and plan again.";
