//! Makes moves in a state. Everything is found and checked before anything is written.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::options::Options;
use super::questions::{Answers, settle};
use super::search::Search;
use super::{Ui, go_back, input};
use crate::base::error::Error;
use crate::base::text::words::counted;
use crate::model::order;
use crate::model::state::State;
use crate::report::Report;
use crate::report::saved::Proposal;
use crate::rewrite::state::reverse::UndoRecord;
use crate::rewrite::state::{check_format, check_moves, rekey};
use crate::rewrite::state_mv::{check_addressable, lost_order};
use crate::system::files::{input_name, is_stdin, read_file};
use crate::system::store::{Operation, Store, Write, Written};
use crate::system::terraform::program::Program;
use crate::system::terraform::workspace::{Workspace, path_option};

/// How the state is changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Rewrite,
    StateMv,
}

/// One state, and the moves that are proposed for it.
pub struct Migration {
    pub options: Options,
    method: Method,
    pub workspace: Option<Arc<Workspace>>,
    pub store: Store,
    pub state: State,
    pub proposal: Proposal,
}

pub struct Applied {
    pub written: Written,
    /// Lines whose last is `To go back: COMMAND`.
    pub way_back: String,
    /// For a state file, which may be a pulled copy.
    pub push_command: Option<String>,
}

/// Refuses files that leave nothing to change, before any is read.
pub fn check_files(options: &Options, moves_file: Option<&Path>, is_dry_run: bool) -> Result<()> {
    input::check_stdin([options.plan_file(), options.state_file(), moves_file].into_iter().flatten())?;
    ensure!(options.plan_file().is_none() || options.state_file().is_some(), no_state());
    ensure!(
        is_dry_run || !options.state_file().is_some_and(is_stdin),
        Error::new("a state on standard input cannot be changed", "Save it to a file, and give that to --state.")
    );
    Ok(())
}

/// Refuses moves that `method` cannot make, and adds its warnings to `report`.
pub(super) fn propose(search: &Search, report: &mut Report, method: Method) -> Result<Proposal> {
    if method == Method::StateMv {
        check_addressable(&report.steps, &search.plan, search.state())?;
        report.warnings.extend(lost_order(report, &search.plan, search.state()));
    }
    Ok(Proposal::of(report)?)
}

impl Migration {
    /// With `answers`, it asks about what is in doubt, and keeps them there. `None` if the user cancels.
    pub fn find(
        options: Options,
        method: Method,
        answers: Option<&mut Answers>,
        ui: &Arc<dyn Ui>,
    ) -> Result<Option<(Self, Report)>> {
        let mut search = Search::begin(options, ui)?;
        let (store, state) = search.stored.as_ref().ok_or_else(no_state)?;
        check_format(state).with_context(|| store.name())?;
        let (_, mut report) = search.run()?;
        if let Some(answers) = answers {
            let Some(settled) = settle(&mut search, report, answers, ui)? else { return Ok(None) };
            report = settled;
        }
        let proposal = propose(&search, &mut report, method)?;
        let Search { options, workspace, stored, .. } = search;
        let (store, state) = stored.ok_or_else(no_state)?;
        Ok(Some((Self { options, method, workspace, store, state, proposal }, report)))
    }

    pub fn from_moves_file(options: Options, method: Method, path: &Path, ui: &Arc<dyn Ui>) -> Result<Self> {
        Self::of(options, method, ui, |state| {
            Proposal::from_moves_file(read_file(path)?, state).with_context(|| input_name(path))
        })
    }

    /// Reads the state, for moves that were found earlier.
    pub(super) fn of(
        options: Options,
        method: Method,
        ui: &Arc<dyn Ui>,
        propose: impl FnOnce(&State) -> Result<Proposal>,
    ) -> Result<Self> {
        let workspace = options.open_workspace(ui)?;
        let (store, state) = options.read_state(workspace.as_ref())?.ok_or_else(no_state)?;
        check_format(&state).with_context(|| store.name())?;
        let proposal = propose(&state)?;
        Ok(Self { options, method, workspace, store, state, proposal })
    }

    pub fn check(&self) -> Result<()> {
        check_moves(&self.state, &self.proposal.moves).with_context(|| self.store.name())
    }

    /// The text of the state after the moves.
    pub fn rewritten(&self) -> Result<String> {
        rekey(&self.state, &self.proposal.moves).with_context(|| self.store.name())
    }

    /// Asks, and makes the moves. `None` if the user declines.
    pub fn apply(&self, ui: &Arc<dyn Ui>) -> Result<Option<Applied>> {
        if !ui.confirm(&format!("Make {} in {}?", counted(self.proposal.pairings, "move"), self.store.name()))? {
            return Ok(None);
        }
        self.workspace.iter().try_for_each(|workspace| workspace.check_inputs_unchanged())?;
        self.write(ui).map(Some)
    }

    pub(super) fn write(&self, ui: &Arc<dyn Ui>) -> Result<Applied> {
        let (serial, shell, file) = (self.state.version.serial, self.options.shell, self.options.state_file());
        let way_back = match &self.workspace {
            Some(workspace) => go_back::in_workspace(workspace, &self.options, serial)?,
            None => go_back::in_file(file.ok_or_else(no_state)?, serial, shell)?,
        };
        let program = self.options.program(ui)?;
        // It is run beside the code, which may be elsewhere.
        let file = file.map(std::path::absolute).transpose()?;
        let push_command = file.map(|file| program.pasted(Path::new("."), &["state", "push", &file.to_string_lossy()]));
        Ok(Applied { written: self.store_moves(&program, &way_back)?, way_back, push_command })
    }

    fn store_moves(&self, program: &Program, way_back: &str) -> Result<Written> {
        let (base, proposal) = (&self.state, &self.proposal);
        let lock_timeout = self.options.lock_timeout.unwrap_or_default();
        let record = |steps| UndoRecord::new(base, &proposal.moves, |from| proposal.displaced.contains(from), steps);
        if self.method == Method::Rewrite {
            let text = &self.rewritten()?;
            return self.store.write(&Write {
                base,
                text,
                operation: Operation::Apply(&record(&[])),
                lock_timeout,
                undo_advice: way_back,
            });
        }
        let steps = order::steps(&proposal.moves, &base.objects.keys().collect::<Vec<_>>());
        let pasted = match (&self.workspace, self.options.state_file()) {
            (Some(workspace), _) => workspace.pasted(&["state", "mv"]),
            (None, file) => {
                let option = format!("-state={}", file.ok_or_else(no_state)?.display());
                program.pasted(Path::new("."), &["state", "mv", &option])
            }
        };
        self.store.move_stepwise((base, &record(&steps)), &steps, lock_timeout, [&pasted, way_back], |arguments| {
            match &self.workspace {
                Some(workspace) => workspace.call(arguments),
                None => program
                    .call(Path::new("."), arguments)
                    .args(self.options.state_file().map(|path| path_option("-state=", path))),
            }
        })
    }
}

fn no_state() -> Error {
    Error::new(
        "there is no state to change",
        "Give the state file with --state, or run tfrekey in a directory that has been applied.",
    )
}
