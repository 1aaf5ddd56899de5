//! The record of objects that leave a state for others. It is on disk, beside the source's backup, before any is copied.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Backups, Store};
use crate::base::error::Error;
use crate::model::address::Address;
use crate::model::state::{State, StateVersion};
use crate::system::files::read_file;

const FORMAT_VERSION: u64 = 1;
const ENDING: &str = ".transfer.json";

#[derive(Serialize, Deserialize)]
pub struct Journal {
    format_version: u64,
    /// When the run began, in milliseconds. The sources of one run share it, and a run that finishes another keeps it.
    pub began: u64,
    /// The source, as its backup has it.
    pub state: StateVersion,
    /// The states in which the run first moved objects of their own, from before it did.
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
    /// `state` is the stored one.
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

    /// The latest that is not undone.
    pub fn journal(&self, state: &State) -> Result<Option<Journal>> {
        let backups = self.backups(state);
        let Some(path) = backups.serials(ENDING).max().map(|serial| backups.path(&format!("{serial}{ENDING}"))) else {
            return Ok(None);
        };
        let read = || {
            let damaged =
                |_| Error::new("the journal is damaged", "Remove it. `tfrekey apply --across` can finish without it.");
            let json: serde_json::Value = serde_json::from_slice(&read_file(&path)?).map_err(damaged)?;
            ensure!(
                json["format_version"] == FORMAT_VERSION,
                Error::new("the journal has a newer format", "Upgrade tfrekey.")
            );
            Ok(Some(Journal { backups: backups.clone(), ..serde_json::from_value(json).map_err(damaged)? }))
        };
        read().with_context(|| path.display().to_string())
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

    /// It is undone, or a later one has taken over what it left unfinished.
    pub fn close(&self) -> Result<()> {
        let path = self.backups.path(&self.name());
        fs::rename(&path, path.with_extension("done")).with_context(|| path.display().to_string())
    }
}
