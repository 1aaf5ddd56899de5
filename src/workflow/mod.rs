//! The work of each command, from resolved options to a result. It reaches the user only through [`Ui`].

pub mod across;
pub mod apply;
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
pub mod plan;
mod plan_diff;
mod provisioners;
pub mod questions;
mod refreshed;
pub mod search;
pub mod selection;
mod settings;
pub mod several;
pub mod undo;
pub mod unselected;
mod verify;

use anyhow::Result;

use crate::system::terraform::program::Progress;

/// The user, as far as the work needs one before it has a result.
pub trait Ui: Progress {
    /// Whether to go ahead. If not, the user has been told that nothing was changed.
    fn confirm(&self, question: &str) -> Result<bool>;

    /// The position of the answer in `choices`, or `None` if the user cancels.
    fn choose(&self, question: &str, choices: &[String]) -> Result<Option<usize>>;

    /// Shows what the next questions are about.
    fn tell(&self, text: &str);
}
