//! The one path that every change of the code takes: it is proved in each environment, shown, and then written.
//!
//! A command plans today's code to get a [`Baseline`] for each [`OpenEnvironment`], and works out a [`ChangeSet`].
//! [`ChangeSet::prove`] turns that into [`ProvedChanges`], and only those can be written.

mod environment;
mod files;
mod proof;
mod real_run;
mod secrets_in_code;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::Ui;
use crate::base::text::words::counted;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::secrets::Secrets;
use crate::rewrite::convert::{Moves, NewText};
use crate::system::code_changes::replace_all;
use crate::system::files::Change;
use crate::system::store::Store;
use crate::system::terraform::workspace::Workspace;
pub use environment::OpenEnvironment;
use files::ChangedFiles;
pub use proof::{BY_HAND, refusal_if_plan_failed};
pub use secrets_in_code::is_credential;

/// What today's code plans in one environment. New code must plan the same.
pub struct Baseline<'e> {
    pub environment: &'e OpenEnvironment,
    pub plan: Plan,
    /// The state that the plan was made from, and where that is stored.
    pub state: State,
    pub store: Store,
}

/// New text for some files, and the moves that go with it.
pub struct ChangeSet {
    files: ChangedFiles,
    /// The moves of each environment, in the order of the baselines.
    moves: Vec<Moves>,
    /// Whether `files` has the moves as `moved` blocks. If not, the user makes them later, with `tfrekey apply`.
    has_moved_blocks: bool,
}

pub struct ProvedChanges {
    pub changes: Vec<Change>,
    /// The values that the diff must not show.
    pub secrets: Secrets,
    /// Each environment, with the state that the proof used.
    proved_in: Vec<(Arc<Workspace>, Store, State)>,
}

impl ChangeSet {
    /// `moved_blocks` has the blocks to add to each root module's folder. `workspace` is used to run `terraform fmt`.
    pub fn new(
        edits: &[NewText],
        moves: Vec<Moves>,
        moved_blocks: Option<BTreeMap<PathBuf, Moves>>,
        workspace: &Workspace,
    ) -> Result<Self> {
        let mut files = ChangedFiles::default();
        edits.iter().try_for_each(|edit| files.rewrite(edit, workspace))?;
        moved_blocks.iter().flatten().try_for_each(|(root, moves)| files.add_moved(root, moves))?;
        Ok(Self { files, moves, has_moved_blocks: moved_blocks.is_some() })
    }

    /// The real path of each file that changes.
    pub fn paths(&self) -> BTreeSet<PathBuf> {
        self.files.paths()
    }

    /// Shows that in every environment, the new code with its moves plans just what today's code does.
    pub fn prove(self, baselines: Vec<Baseline<'_>>) -> Result<ProvedChanges> {
        let (mut secrets, mut proved_in) = (Secrets::default(), Vec::new());
        for (baseline, moves) in baselines.into_iter().zip(&self.moves) {
            let (environment, mut files) = (baseline.environment, self.files.clone());
            if !self.has_moved_blocks {
                files.add_moved(&environment.root, moves)?;
            }
            environment.name_in_error(proof::prove(&baseline, &files, moves))?;
            secrets.absorb(&baseline.plan.secrets);
            secrets.absorb(&secrets_in_code::find(environment.code()));
            proved_in.push((environment.workspace.clone(), baseline.store, baseline.state));
        }
        Ok(ProvedChanges { changes: self.files.into_changes(), secrets, proved_in })
    }
}

impl ProvedChanges {
    /// Asks, and writes all the files or none. It returns false if the user declines.
    pub fn write(&self, ui: &Arc<dyn Ui>) -> Result<bool> {
        if !ui.confirm(&format!("Write {}?", counted(self.changes.len(), "file")))? {
            return Ok(false);
        }
        // While the question was open, someone may have edited the list and applied it.
        for (workspace, store, state) in &self.proved_in {
            store.check_unchanged(state).with_context(|| store.name())?;
            workspace.check_inputs_unchanged()?;
        }
        let directories: Vec<_> = self.proved_in.iter().map(|(workspace, ..)| workspace.start.as_path()).collect();
        replace_all(&self.changes, &directories)?;
        Ok(true)
    }
}
