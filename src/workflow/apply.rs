//! Makes the moves of a run in its states. Everything is found and checked before any state is written.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::across::write::{OpenState, transfer};
use super::each::{Stopped, labelled};
use super::options::Options;
use super::questions::Answers;
use super::run::Run;
use super::{Ui, go_back, input};
use crate::address::Address;
use crate::base::error::Error;
use crate::model::order;
use crate::model::state::{State, StateVersion};
use crate::render::diff;
use crate::report::environments::{Reports, Transfer};
use crate::report::saved::Proposal;
use crate::rewrite::state::reverse::UndoRecord;
use crate::rewrite::state::{check_format, check_moves, rekey};
use crate::rewrite::state_mv::{check_addressable, lost_order};
use crate::system::files::{input_name, is_stdin, read_file};
use crate::system::store::unfinished_run::Goals;
use crate::system::store::{Backups, Operation, Store, Write, Written};
use crate::system::terraform::workspace::{Workspace, path_option};

/// How a state is changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Rewrite,
    StateMv,
}

/// All that one `apply` is about to do.
pub struct Migrations<'r> {
    run: &'r Run,
    method: Method,
    /// There are no reports for the moves of a file.
    pub reports: Reports,
    /// One for each environment of the run. It is `None` where there is no state yet.
    each: Vec<Option<Migration>>,
}

/// One state, and the moves within it.
pub struct Migration {
    options: Options,
    pub workspace: Option<Arc<Workspace>>,
    stored: Arc<(Store, State)>,
    pub proposal: Proposal,
}

/// What has been written so far.
#[derive(Default)]
pub struct Applied {
    pub backups: Vec<PathBuf>,
    /// The positions of the environments that need nothing more.
    pub(super) done: Vec<usize>,
    /// What `undo --serial` needs: an environment's position, and the serial of its state before the change.
    pub(super) serials: Vec<(usize, u64)>,
    /// Whether those serials name journals, which only `undo --across` reads.
    pub(super) is_across: bool,
}

/// Refuses `--plan` and `--state` files that leave nothing to change, before any of them is read.
pub fn check_files(options: &Options, moves_file: Option<&Path>, is_dry_run: bool) -> Result<()> {
    input::check_stdin([options.plan_file(), options.state_file(), moves_file].into_iter().flatten())?;
    ensure!(options.plan_file().is_none() || options.state_file().is_some(), no_state());
    ensure!(
        is_dry_run || !options.state_file().is_some_and(is_stdin),
        Error::new("a state on standard input cannot be changed", "Save it to a file, and give that to --state.")
    );
    Ok(())
}

impl<'r> Migrations<'r> {
    /// Finds the moves. See [`Run::search`] for `answers`.
    pub fn find(run: &'r Run, method: Method, answers: Option<&mut Vec<Answers>>) -> Result<Self> {
        let (reports, each) = run.search(answers, |search, report, _| {
            let Some(stored) = search.stored.clone() else { return Ok(None) };
            let (store, state) = &*stored;
            check_format(state).with_context(|| store.name())?;
            if method == Method::StateMv {
                check_addressable(&report.steps, &search.plan, Some(state))?;
                report.warnings.extend(lost_order(report, &search.plan, Some(state)));
            }
            let (options, workspace) = (search.options.clone(), search.workspace.clone());
            Ok(Some(Migration { options, workspace, stored, proposal: Proposal::of(report)? }))
        })?;
        // One of several environments may never have been applied, but the only one must have a state.
        ensure!(run.has_several() || each[0].is_some(), no_state());
        Ok(Self { run, method, reports, each })
    }

    pub fn from_moves_file(run: &'r Run, method: Method, path: &Path) -> Result<Self> {
        let advice = "Select one environment, with its directory, --workspace or --environment.";
        let [options] = &*run.environments else { bail!(Error::new("a moves file is for one state", advice)) };
        let workspace = options.open_workspace(&run.ui)?;
        let (store, state) = options.read_state(workspace.as_ref())?.ok_or_else(no_state)?;
        check_format(&state).with_context(|| store.name())?;
        let proposal = Proposal::from_moves_file(read_file(path)?, &state).with_context(|| input_name(path))?;
        let migration = Migration { options: options.clone(), workspace, stored: Arc::new((store, state)), proposal };
        Ok(Self { run, method, reports: Reports::new(Vec::new(), Vec::new()), each: vec![Some(migration)] })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Migration> {
        self.each.iter().flatten()
    }

    /// Checks that the moves fit each state. With several states, each is also rewritten once in memory, so that a
    /// malformed one is found before the first write.
    pub fn check(&self, is_dry_run: bool) -> Result<()> {
        for migration in self.iter() {
            check_moves(migration.state(), &migration.proposal.moves).with_context(|| migration.store().name())?;
            if is_dry_run || self.run.has_several() {
                migration.rewritten()?;
            }
        }
        Ok(())
    }

    /// What a dry run shows: a diff of each state's addresses, and the moves between states.
    pub fn diff(&self) -> String {
        let changing = self.iter().filter(|migration| migration.has_moves() || !self.run.has_several());
        let diffs = changing
            .map(|migration| diff::addresses(&migration.store().name(), migration.state(), &migration.proposal.moves));
        diffs.chain([diff::transfers(&self.reports.transfers)]).collect()
    }

    /// How many objects move, within their states or between them.
    pub fn count(&self) -> usize {
        self.reports.transfers.len() + self.iter().map(|migration| migration.proposal.pairings).sum::<usize>()
    }

    /// The positions of the environments whose states would be written.
    pub fn changing(&self) -> Vec<usize> {
        let has_moves = |position: usize| self.each[position].as_ref().is_some_and(Migration::has_moves);
        (0..self.each.len()).filter(|&position| has_moves(position) || self.is_in_transfer(position)).collect()
    }

    /// Names these environments for the user. In a run on one, it names the state file or the backend.
    pub fn names(&self, positions: &[usize]) -> String {
        let name = |&position: &usize| {
            self.run.environments[position].label().or_else(|| Some(self.each[position].as_ref()?.store().name()))
        };
        if positions.is_empty() { "none".into() } else { positions.iter().filter_map(name).join(", ") }
    }

    fn is_in_transfer(&self, position: usize) -> bool {
        self.reports.leaving(position).chain(self.reports.arriving(position)).next().is_some()
    }

    /// Writes the states one after another. If that stops half way, the error says which are done and how to go back.
    pub fn write(&self) -> Result<Applied> {
        let mut workspaces = self.iter().filter_map(|migration| migration.workspace.as_ref());
        workspaces.try_for_each(|workspace| workspace.check_inputs_unchanged())?;
        let mut applied = Applied::default();
        let result =
            self.write_within_states(&mut applied).and_then(|before| self.write_transfers(&before, &mut applied));
        let Err(cause) = result else {
            self.iter().filter(|_| self.run.has_several()).for_each(|migration| migration.backups().mark_finished());
            return Ok(applied);
        };
        if !self.run.has_several() {
            return Err(cause);
        }
        let (done, rest): (Vec<_>, Vec<_>) =
            self.changing().into_iter().partition(|position| applied.done.contains(position));
        let mut outcome = format!(
            "Done: {}. Not done: {}.\nFix the cause, and run the same command again to finish.",
            self.names(&done),
            self.names(&rest)
        );
        if !self.reports.transfers.is_empty() {
            outcome +=
                " No object is lost, but some may be in two states. Do not run `terraform apply` there until then.";
        }
        if !applied.serials.is_empty() {
            outcome += &format!("\n{}", self.undo_advice(&applied)?);
        }
        bail!(Stopped { causes: vec![cause], outcome })
    }

    /// The lines that end with `To go back: COMMAND`.
    pub fn undo_advice(&self, applied: &Applied) -> Result<String> {
        match &*self.each {
            [Some(only)] => only.undo_advice(),
            _ => go_back::for_selection(self.run, &applied.serials, applied.is_across),
        }
    }

    /// Makes the moves within each state, and returns the versions that the changed states had before.
    ///
    /// Each state of several is marked until the whole run is done. If this run finishes an interrupted one, those
    /// marks let its way back cover the states that the earlier run changed.
    fn write_within_states(&self, applied: &mut Applied) -> Result<Vec<StateVersion>> {
        let goals = self.run.has_several().then(|| self.goals());
        let migrations =
            self.each.iter().enumerate().filter_map(|(position, migration)| Some((position, migration.as_ref()?)));
        let mut before = Vec::new();
        // Those without moves come first, so that they are in the way back even if the first write fails.
        for (position, migration) in migrations.sorted_by_key(|(_, migration)| migration.has_moves()) {
            let (version, backups) = (&migration.state().version, migration.backups());
            let serial = if migration.has_moves() {
                applied.backups.push(labelled(migration.options.label(), &self.run.ui, |ui| {
                    goals.iter().try_for_each(|goals| backups.mark_unfinished(version.serial, goals))?;
                    migration.write(self.method, ui)
                })?);
                applied.done.extend((!self.is_in_transfer(position)).then_some(position));
                Some(version.serial)
            } else {
                goals.as_ref().and_then(|goals| backups.unfinished_apply(version.serial, goals))
            };
            applied.serials.extend(serial.map(|serial| (position, serial)));
            before.extend(serial.map(|serial| StateVersion { serial, ..version.clone() }));
        }
        Ok(before)
    }

    fn goals(&self) -> Goals {
        let goal =
            |migration: &Migration, to: &Address| (migration.state().version.lineage.clone(), to.block().to_string());
        let within =
            self.iter().flat_map(|migration| migration.proposal.moves.iter().map(move |(_, to)| goal(migration, to)));
        let transfers = self.reports.transfers.iter();
        within
            .chain(transfers.filter_map(|transfer| Some(goal(self.each[transfer.source].as_ref()?, &transfer.to))))
            .collect()
    }

    fn write_transfers(&self, before: &[StateVersion], applied: &mut Applied) -> Result<()> {
        if self.reports.transfers.is_empty() {
            return Ok(());
        }
        let mut states = Vec::new();
        for (options, migration) in self.run.environments.iter().zip(&self.each) {
            states.push(labelled(options.label(), &self.run.ui, |ui| {
                let expected =
                    migration.as_ref().map(Migration::rewritten).transpose()?.map(State::from_json).transpose()?;
                let open = OpenState::new(options, ui)?;
                open.check_has_objects_of(expected.as_ref()).map(|()| open)
            })?);
        }
        // An object may just have moved within its state to make room for another. It then leaves from its new address.
        let from_new_address = |transfer: &Transfer| {
            let moves = self.each[transfer.source].as_ref().map(|migration| &migration.proposal.moves);
            Transfer {
                from: moves.map_or(&transfer.from, |moves| moves.after(&transfer.from)).clone(),
                ..transfer.clone()
            }
        };
        // From here on, only the journals can undo the run.
        (applied.serials, applied.is_across) = (Vec::new(), true);
        transfer(&mut states, &self.reports.transfers.iter().map(from_new_address).collect_vec(), before, applied)
    }
}

impl Migration {
    fn store(&self) -> &Store {
        &self.stored.0
    }

    fn state(&self) -> &State {
        &self.stored.1
    }

    fn has_moves(&self) -> bool {
        !self.proposal.moves.is_empty()
    }

    fn backups(&self) -> Backups {
        self.store().backups(self.state())
    }

    /// The text of the state after the moves.
    fn rewritten(&self) -> Result<String> {
        rekey(self.state(), &self.proposal.moves).with_context(|| self.store().name())
    }

    fn undo_advice(&self) -> Result<String> {
        go_back::for_state(&self.options, self.workspace.as_deref(), self.state().version.serial)
    }

    /// Makes the moves, and returns the path of the backup.
    fn write(&self, method: Method, ui: &Arc<dyn Ui>) -> Result<PathBuf> {
        let ((store, base), proposal, undo_advice) = (&*self.stored, &self.proposal, &self.undo_advice()?);
        let lock_timeout = self.options.lock_timeout.unwrap_or_default();
        let steps = match method {
            Method::Rewrite => Vec::new(),
            Method::StateMv => order::steps(&proposal.moves, &base.objects.keys().collect_vec()),
        };
        let record = UndoRecord::new(base, &proposal.moves, |from| proposal.displaced.contains(from), &steps);
        let write = Write { base, operation: Operation::Apply(&record), lock_timeout, undo_advice };
        let Written { backup, warning } = if method == Method::Rewrite {
            store.write(&write, &self.rewritten()?)?
        } else {
            let (program, here) = (self.options.program(ui)?, Path::new("."));
            let file_option = path_option("-state=", self.options.state_file().unwrap_or(here));
            let pasted = match &self.workspace {
                Some(workspace) => workspace.pasted(&["state", "mv"]),
                None => program.pasted(here, &["state", "mv", &file_option.to_string_lossy()]),
            };
            let call = |arguments: &[&str]| match &self.workspace {
                Some(workspace) => workspace.call(arguments),
                None => program.call(here, arguments).args([&file_option]),
            };
            store.move_stepwise(&write, &steps, &pasted, call)?
        };
        warning.inspect(|warning| ui.warn(warning));
        Ok(backup)
    }
}

/// The command that pushes the `--state` file, in case it is a pulled copy. The user runs it beside the code, which may
/// be elsewhere, so the path is absolute.
pub fn push_command(run: &Run) -> Result<Option<String>> {
    let Some(file) = run.typed.state_file().map(std::path::absolute).transpose()? else { return Ok(None) };
    Ok(Some(run.typed.program(&run.ui)?.pasted(Path::new("."), &["state", "push", &file.to_string_lossy()])))
}

fn no_state() -> Error {
    Error::new(
        "there is no state to change",
        "Give the state file with --state, or run tfrekey in a directory that has been applied.",
    )
}
