//! The record of the objects that move from one state to others. It is written beside the source's backup before any
//! object is copied, so that a run which stops halfway can be finished or undone.

use std::fs;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Backups, Store};
use crate::address::Address;
use crate::model::state::{State, StateVersion};
use crate::read::stored_record;
use crate::system::files::read_file;

const FORMAT_VERSION: u64 = 1;
const ENDING: &str = ".transfer.json";

#[derive(Serialize, Deserialize)]
pub struct Journal {
    format_version: u64,
    /// When the run began, in milliseconds. All journals of one run have the same, and so does a run that finishes it.
    pub began: u64,
    /// The version of the source state that its backup has.
    pub state: StateVersion,
    /// The states in which the run made moves before it transferred anything, by their versions before those moves.
    pub applies: Vec<StateVersion>,
    pub transfers: Vec<Entry>,
    #[serde(skip)]
    backups: Backups,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub from: Address,
    pub to_environment: String,
    pub to: Address,
}

impl Store {
    /// Writes the backup of `state`, which must be the stored state, and the journal.
    pub fn save_journal(
        &self,
        state: &State,
        began: u64,
        applies: Vec<StateVersion>,
        transfers: Vec<Entry>,
    ) -> Result<Journal> {
        let backups = self.backups(state);
        let journal = Journal {
            format_version: FORMAT_VERSION,
            began,
            state: state.version.clone(),
            applies,
            transfers,
            backups,
        };
        journal.backups.write(&[
            (&journal.backup_name(), &self.backup_bytes(state)?),
            (&journal.name(), &serde_json::to_vec_pretty(&journal)?),
        ])?;
        Ok(journal)
    }

    /// The state's latest journal that is not closed.
    pub fn journal(&self, state: &State) -> Result<Option<Journal>> {
        let backups = self.backups(state);
        let Some(path) = backups.serials(ENDING).max().map(|serial| backups.path(&format!("{serial}{ENDING}"))) else {
            return Ok(None);
        };
        let advice = "Remove it. `tfrekey apply --across` can finish without it.";
        let journal = stored_record(&read_file(&path)?, FORMAT_VERSION, "the journal", advice);
        Ok(Some(Journal { backups, ..journal.with_context(|| path.display().to_string())? }))
    }

    pub fn read_journal_backup(&self, journal: &Journal) -> Result<State> {
        self.read_saved(&journal.backups.path(&journal.backup_name()), journal.state.serial)
    }
}

impl Journal {
    fn name(&self) -> String {
        format!("{}{ENDING}", self.state.serial)
    }

    fn backup_name(&self) -> String {
        format!("{}.before-transfer.tfstate", self.state.serial)
    }

    /// Closes the journal, because it is undone or because a later one has taken over what it left unfinished.
    pub fn close(&self) -> Result<()> {
        let path = self.backups.path(&self.name());
        fs::rename(&path, path.with_extension("done")).with_context(|| path.display().to_string())
    }
}
