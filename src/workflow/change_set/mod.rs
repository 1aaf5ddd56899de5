//! The one path that every change of the code takes: it is proved in each environment, shown, and then written.
//!
//! A command plans today's code to get a [`Baseline`] for each [`OpenEnvironment`], and works out a [`ChangeSet`].
//! [`ChangeSet::prove`] turns that into [`ProvedChanges`], and only those can be written.

mod environment;
mod files;
mod proof;
mod question;
mod real_run;
mod secrets_in_code;
mod test_runs;
mod unit_inputs;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::Ui;
use super::each::a_few_at_a_time;
use crate::address::Address;
use crate::base::text::words::counted;
use crate::model::plan::Plan;
use crate::model::value::secrets::Secrets;
use crate::rewrite::convert::Moves;
use crate::rewrite::pools::NewText;
use crate::system::code_changes::replace_all;
use crate::system::files::Change;
use crate::system::terraform::sandbox::Files;
use crate::system::terraform::workspace::Workspace;
pub use environment::OpenEnvironment;
use files::ChangedFiles;
pub use proof::{BY_HAND, refusal_if_plan_failed};
pub use question::Question;
pub use secrets_in_code::is_credential;

/// What today's code plans in one environment. New code must plan the same.
pub struct Baseline<'e> {
    pub environment: &'e OpenEnvironment,
    pub plan: Arc<Plan>,
}

/// New text for some files, and the moves that go with it.
pub struct ChangeSet<'m> {
    files: ChangedFiles,
    /// The moves of each environment, in the order of the baselines.
    moves: &'m [Moves],
    /// Whether `files` has the moves as `moved` blocks. If not, the user makes them later, with `tfrekey apply`.
    has_moved_blocks: bool,
}

#[derive(Default)]
pub struct ProvedChanges {
    pub changes: Vec<Change>,
    /// The values that the diff must not show.
    pub secrets: Secrets,
    /// The folders of backups that are removed too.
    pub backups: Vec<PathBuf>,
    /// The moves that are left to `tfrekey apply`, for each environment.
    pending: Vec<Vec<(Address, Address)>>,
}

impl<'m> ChangeSet<'m> {
    /// `moved_blocks` has the blocks to add to each file.
    ///
    /// `formatter` runs `terraform fmt`. Code that is only planned, and never written, needs none.
    pub fn new(
        edits: &[NewText],
        moves: &'m [Moves],
        moved_blocks: Option<&BTreeMap<PathBuf, Moves>>,
        formatter: Option<&Workspace>,
    ) -> Result<Self> {
        let mut files = ChangedFiles::default();
        edits.iter().try_for_each(|edit| files.rewrite(edit, formatter))?;
        moved_blocks.into_iter().flatten().try_for_each(|(file, moves)| files.add_moved(file, moves))?;
        Ok(Self { files, moves, has_moved_blocks: moved_blocks.is_some() })
    }

    pub fn without_empty_files(mut self) -> Self {
        self.files.remove_empty();
        self
    }

    /// The real path of each file that changes.
    pub fn paths(&self) -> BTreeSet<PathBuf> {
        self.files.paths()
    }

    /// Plans the new code with its moves in one environment. `more_files` are added to the private copy.
    pub fn plan(&self, baseline: &Baseline<'_>, more_files: Files, activity: &str) -> Result<Plan> {
        let (environment, mut files) = (baseline.environment, self.files.clone());
        let moves = &self.moves[environment.index];
        if !self.has_moved_blocks && environment.is_applied() {
            files.add_moved(&environment.blocks_file, moves)?;
        }
        proof::plan(baseline, files.replacements().into_iter().chain(more_files).collect(), moves, activity)
    }

    /// Shows that in one environment, the new code with its moves plans just what today's code does.
    pub fn check_plans_the_same(&self, baseline: &Baseline<'_>) -> Result<()> {
        let environment = baseline.environment;
        let new = self.plan(baseline, Files::new(), "Proving the new code");
        environment.name_in_error(new.and_then(|new| proof::compare(baseline, &new, &self.moves[environment.index])))
    }

    /// Shows that in every environment, except the one with the index `judged`.
    ///
    /// That one is meant to change, so the caller must have got its [`Self::plan`] and accepted it.
    pub fn prove(self, baselines: &[Baseline<'_>], judged: Option<usize>) -> Result<ProvedChanges> {
        let unchanged = baselines.iter().filter(|baseline| Some(baseline.environment.index) != judged);
        a_few_at_a_time(unchanged.collect(), |baseline| self.check_plans_the_same(baseline))
            .into_iter()
            .collect::<Result<()>>()?;
        let mut secrets = Secrets::default();
        for Baseline { environment, plan } in baselines {
            secrets.absorb(&plan.secrets);
            secrets.absorb(&secrets_in_code::find(
                environment.code(),
                environment.variable_files.as_deref().unwrap_or_default(),
            ));
            for run in &environment.tests.roots {
                secrets.absorb(&secrets_in_code::find(&run.code, &run.variable_files));
            }
        }
        let pending = baselines.iter().zip(self.moves).filter(|_| !self.has_moved_blocks).map(|(baseline, moves)| {
            let objects = baseline.plan.objects().filter(|object| moves.carry(&object.address) != object.address);
            objects.map(|object| (object.stored_at().clone(), moves.carry(&object.address))).collect()
        });
        Ok(ProvedChanges {
            pending: pending.collect(),
            backups: Vec::new(),
            changes: self.files.into_changes(),
            secrets,
        })
    }
}

impl ProvedChanges {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.backups.is_empty()
    }

    /// Asks, and writes all the files or none. It returns false if the user declines.
    pub fn write(&self, proved_in: &[OpenEnvironment], ui: &Arc<dyn Ui>) -> Result<bool> {
        let question = match (counted(self.changes.len(), "file"), self.backups.is_empty()) {
            (files, true) => format!("Write {files}?"),
            (_, false) if self.changes.is_empty() => "Remove the backups?".into(),
            (files, false) => format!("Write {files}, and remove the backups?"),
        };
        if !ui.confirm(&question)? {
            return Ok(false);
        }
        // While the question was open, someone may have edited the list and applied it.
        a_few_at_a_time(proved_in.iter().collect(), OpenEnvironment::check_unchanged)
            .into_iter()
            .collect::<Result<()>>()?;
        for (environment, moves) in proved_in.iter().zip(&self.pending).filter(|(_, moves)| !moves.is_empty()) {
            environment.store.iter().try_for_each(|store| store.save_conversion(&environment.state, moves))?;
        }
        let directories: Vec<_> = proved_in.iter().map(|environment| environment.workspace.start.as_path()).collect();
        replace_all(&self.changes, &directories)?;
        for folder in &self.backups {
            std::fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
        }
        Ok(true)
    }
}
