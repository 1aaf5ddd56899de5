//! Moves the objects of the last apply back.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Ui;
use super::options::Options;
use crate::base::error::{Error, ErrorKind};
use crate::base::text::words::counted;
use crate::model::address::Address;
use crate::model::state::State;
use crate::rewrite::state::reverse::{Reversal, UndoRecord};
use crate::system::files::is_stdin;
use crate::system::store::{Backups, Operation, SavedApply, Store, Write, Written};

/// One state, and the moves that reverse its last apply.
pub struct Undo {
    pub store: Store,
    pub reversal: Reversal,
    /// The serial that the apply began at.
    pub began_at: u64,
    state: State,
    backup: State,
    entry: SavedApply,
    lock_timeout: Duration,
}

impl Undo {
    /// `began_at` is the serial that the apply must have begun at. `None` if that apply is undone already.
    pub fn find(options: &Options, began_at: Option<u64>, ui: &Arc<dyn Ui>) -> Result<Option<Self>> {
        ensure!(
            !options.state_file().is_some_and(is_stdin),
            Error::new(
                "a state on standard input cannot be changed",
                "Give --state the file that `tfrekey apply` changed."
            )
        );
        let workspace = options.open_workspace(ui)?;
        let (store, state) = options.read_state(workspace.as_ref())?.ok_or_else(|| {
            Error::of_kind(ErrorKind::NothingToUndo, "there is no state here")
                .advise("Run undo where you ran `tfrekey apply`, in the same workspace.")
        })?;
        let mut history = store.backups(&state);
        // tfrekey 0.1 overlooked `-chdir`, and kept its records where it was started.
        if let Some(workspace) = workspace.filter(|workspace| workspace.start != workspace.folder) {
            let file = workspace.start.join("terraform.tfstate");
            let earlier = Store::File(file.clone()).backups(&state);
            if !history.exists() && !file.exists() && earlier.exists() {
                history = earlier;
            }
        }
        if began_at.is_some_and(|serial| history.is_undone(serial)) {
            return Ok(None);
        }
        let (entry, record) = last_apply(&history, &store.name(), state.version.serial, began_at)?;
        let backup = store.read_backup(&entry, &record)?;
        let reversal = record.reverse(&backup, &state).with_context(|| store.name())?;
        let lock_timeout = options.lock_timeout.unwrap_or_default();
        Ok(Some(Self { store, reversal, began_at: record.state.serial, state, backup, entry, lock_timeout }))
    }

    /// What moving objects back cannot reverse.
    pub fn gone_and_new(&self) -> [Vec<&Address>; 2] {
        self.reversal.gone_and_new(&self.backup, &self.state)
    }

    /// Lets the next undo reach the apply before this one.
    pub fn mark_undone(&self) -> Result<()> {
        Ok(self.entry.mark_undone()?)
    }

    /// Asks, and moves the objects back. `None` if the user declines.
    pub fn apply(&self, ui: &Arc<dyn Ui>) -> Result<Option<Written>> {
        let count = counted(self.reversal.moves.len(), "object");
        if !ui.confirm(&format!("Move {count} back in {}?", self.store.name()))? {
            return Ok(None);
        }
        self.write().map(Some)
    }

    pub(super) fn write(&self) -> Result<Written> {
        let written = self.store.write(&Write {
            base: &self.state,
            text: &self.reversal.text,
            operation: Operation::Undo,
            lock_timeout: self.lock_timeout,
            undo_advice: "The same undo can be run again: it moves back only what is not back yet.",
        })?;
        // If this fails, the next undo finds the objects at their old addresses, and says so.
        let _ = self.mark_undone();
        Ok(written)
    }
}

fn last_apply(history: &Backups, name: &str, serial: u64, began_at: Option<u64>) -> Result<(SavedApply, UndoRecord)> {
    ensure!(
        began_at.is_none_or(|began_at| began_at < serial),
        Error::new(
            format!("{name}: it has serial {serial}, so that apply has not taken effect"),
            "Nothing was changed. If its write failed, it may yet land."
        )
    );
    let (entry, record) = history.last_before(serial)?.ok_or_else(|| {
        let error = Error::of_kind(ErrorKind::NothingToUndo, format_args!("{name}: there is no apply to undo"))
            .advise(format!("Undo needs the record that `tfrekey apply` leaves in {}.", history.folder().display()));
        history.other_folders().iter().fold(error, |error, other| {
            error.advise(format!("If the files in {} are of this state, move them there.", other.display()))
        })
    })?;
    let last = record.state.serial;
    ensure!(
        began_at.is_none_or(|began_at| began_at == last),
        Error::new(
            format!("{name}: the last apply is another, which began at serial {last}"),
            format!("Nothing was changed. Undo that one first, with --serial {last}.")
        )
    );
    Ok((entry, record))
}
