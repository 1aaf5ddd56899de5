//! The work of each command, from resolved options to a result. It reaches the user only through [`Ui`].

pub mod across;
pub mod apply;
pub mod blocks;
pub mod blocks_file;
pub mod change_set;
mod code;
pub mod convert;
pub mod each;
mod first_plan;
pub mod go_back;
pub mod guard;
mod history;
mod input;
pub mod options;
mod plan_diff;
mod provisioners;
pub mod questions;
mod refreshed;
pub mod retire;
pub mod run;
pub mod script;
pub mod search;
pub mod selection;
mod settings;
pub mod tidy;
mod typed_hints;
pub mod undo;
pub mod unselected;
mod verify;

use anyhow::Result;

use crate::system::terraform::program::Progress;

/// How the work talks to the user while it is under way.
pub trait Ui: Progress {
    /// Asks whether to go ahead. If the answer is no, this also says that nothing was changed.
    fn confirm(&self, question: &str) -> Result<bool>;

    /// Returns the position of the answer in `choices`, or `None` if the user cancels.
    fn choose(&self, question: &str, choices: &[String]) -> Result<Option<usize>>;

    /// Shows a paragraph that says what the next questions are about.
    fn introduce(&self, text: &str);

    fn warn(&self, text: &str);
}
