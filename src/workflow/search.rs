//! Finds the moves of one environment, from files or in a directory. `plan`, `apply` and `explain` share this.

use std::num::NonZero;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::code::CodeFinder;
use super::first_plan::FirstPlan;
use super::history::Question;
use super::options::Options;
use super::refreshed::Refreshed;
use super::verify::verify;
use super::{Ui, across, first_plan, input, provisioners};
use crate::base::error::Error;
use crate::matching::Matching;
use crate::model::change::Change;
use crate::model::hints::Hints;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::report::{self, Report};
use crate::system::code_changes::check_whole;
use crate::system::files::input_name;
use crate::system::store::Store;
use crate::system::terraform::sandbox::Changes;
use crate::system::terraform::workspace::Workspace;

/// The plan, the state and the hints of one environment.
pub struct Search {
    pub options: Options,
    /// There is no workspace with `--plan` or `--state`.
    pub workspace: Option<Arc<Workspace>>,
    pub plan: Plan,
    /// There is no state with only a plan file, or in a workspace that has never been applied.
    pub stored: Option<Arc<(Store, State)>>,
    /// The state as the first plan refreshed it. Later plans start from that, and need not refresh again.
    refreshed: Option<State>,
    pub(super) hints: Hints,
    /// The `terraform state rm` command for this state, which a report may suggest.
    state_rm: String,
    /// The positions of the typed hints that do not fit this environment. See [`super::typed_hints`].
    pub(super) unused_hints: Vec<usize>,
    /// This is `Some` with `--across`. While the other states' objects are in the plan, it has their deletions.
    pub(super) from_other_states: Option<Vec<Change>>,
}

impl Search {
    /// Makes or reads the first plan, and reads the state.
    pub fn begin(options: Options, ui: &Arc<dyn Ui>) -> Result<Self> {
        options.environment().map_or(Ok(()), |environment| check_whole(&environment.directory))?;
        let workspace = options.open_workspace(ui)?;
        input::check_stdin(
            [options.plan_file(), options.state_file(), options.settings.as_deref()].into_iter().flatten(),
        )?;
        let mut hints = input::settings(options.settings.as_deref(), options.directory())?.hints;
        hints.extend(options.hints.clone());
        let FirstPlan { mut plan, stored, refreshed } = match (&workspace, options.plan_file()) {
            (Some(workspace), _) => first_plan::plan_and_state(workspace, &hints)?,
            (None, Some(path)) => std::thread::scope(|scope| {
                let stored = scope.spawn(|| options.read_state(None));
                let plan = input::plan(path, options.program.as_deref(), ui);
                let stored = stored.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                anyhow::Ok(FirstPlan { plan: plan?, stored: stored?, refreshed: None })
            })?,
            (None, None) => bail!(Error::new(
                "--state needs --plan",
                "Give both files, or neither: tfrekey then plans in the directory."
            )),
        };
        plan.code = match (&workspace, options.plan_file()) {
            (Some(workspace), _) => workspace.code.clone(),
            (None, path) => path.map(|path| CodeFinder::default().find(&plan, path)).unwrap_or_default(),
        };
        hints.history.extend(stored.iter().flat_map(|(store, state)| store.converted(state, &plan)));
        let state_rm = match &workspace {
            Some(workspace) => workspace.pasted(&["state", "rm"]),
            None => options.program(ui)?.pasted(options.directory(), &["state", "rm"]),
        };
        let (stored, unused_hints) = (stored.map(Arc::new), Vec::new());
        Ok(Self { state_rm, options, workspace, plan, stored, refreshed, hints, unused_hints, from_other_states: None })
    }

    pub fn state(&self) -> Option<&State> {
        self.stored.as_deref().map(|(_, state)| state)
    }

    pub(super) fn refreshed(&self) -> Option<Refreshed<'_>> {
        Refreshed::of(&self.plan, self.refreshed.as_ref()?, self.state()?)
    }

    /// Matches the first plan. In a directory, it then verifies the moves, and looks at the old code if doubts remain.
    pub fn run(&self) -> Result<(Matching<'_>, Report)> {
        let (plan, state) = (&self.plan, self.state());
        let files = [self.options.plan_file(), self.options.state_file()];
        let inputs = || files.into_iter().flatten().map(input_name).collect::<Vec<_>>().join(" with ");
        let found = report::find(plan, state, &self.hints);
        let (mut matching, mut report) = if self.workspace.is_some() { found? } else { found.with_context(inputs)? };
        if let Some((workspace, state)) = self.workspace.as_ref().zip(state) {
            let refreshed = self.refreshed();
            let foreign = self.from_other_states.as_deref().unwrap_or_default();
            let replan = |changes: Changes<'_>| across::plan_scratch(foreign, changes, workspace);
            let verified = |report, hints: &Hints| match self.options.verifies {
                true => verify((plan, state), refreshed.as_ref(), report, hints, replan),
                false => Ok(report),
            };
            report = verified(report, &self.hints)?;
            let question = Question { workspace, plan, state, old_code: &self.options.old_code };
            question.settle(&mut report, &self.hints, |hints| {
                let (again, report) = report::find(plan, Some(state), hints)?;
                verified(report, hints).inspect(|_| matching = again)
            })?;
            report.warnings.extend(workspace.code.faults(plan, &report));
        }
        if let Some(failure) = report.failure.take() {
            bail!(first_plan::with_next_step(failure));
        }
        if let (Some(stored), Some(_), None) = (&self.stored, &self.workspace, &self.from_other_states) {
            across::doubt_unfinished(stored, &mut report)?;
        }
        provisioners::doubt_changed_keys(plan, &mut report);
        report.warnings.extend(plan.code.warnings.iter().cloned());
        let by_blocks = plan.already_moved().filter(|(stored, change)| !stored.is_implicit_move(&change.address));
        report.pending_moves = NonZero::new(by_blocks.count());
        report.state_rm.clone_from(&self.state_rm);
        Ok((matching, report))
    }
}
