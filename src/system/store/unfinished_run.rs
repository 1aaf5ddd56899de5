//! A run over several environments marks each state that it changes, until it has changed them all. If it stops
//! halfway, the run that finishes it finds the marks, and can offer one undo command for the applies of both.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Backups;

const NAME: &str = "unfinished-run.json";

/// What a run sets out to do: each state's lineage, with each block that the state's objects move to.
pub type Goals = BTreeSet<(String, String)>;

#[derive(Serialize, Deserialize)]
struct Mark {
    format_version: u64,
    /// The serial that this state's apply began at.
    serial: u64,
    goals: Goals,
}

impl Backups {
    pub fn mark_unfinished(&self, serial: u64, goals: &Goals) -> Result<()> {
        let mark = Mark { format_version: 1, serial, goals: goals.clone() };
        self.write(&[(NAME, &serde_json::to_vec_pretty(&mark)?)])
    }

    /// The serial that the last apply began at, if it belongs to an unfinished run that had one of these goals.
    /// `now` is the state's serial.
    pub fn unfinished_apply(&self, now: u64, goals: &Goals) -> Option<u64> {
        let mark: Mark = serde_json::from_slice(&fs::read(self.path(NAME)).ok()?).ok()?;
        let (_, last) = self.last_before(now).ok()??;
        (last.state.serial == mark.serial && !mark.goals.is_disjoint(goals)).then_some(mark.serial)
    }

    /// A mark that cannot be removed is harmless, since no later run has the same goals.
    pub fn mark_finished(&self) {
        let _ = fs::remove_file(self.path(NAME));
    }
}
