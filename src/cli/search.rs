//! Finding the moves, from files or in a directory: the part that `plan`, `apply` and `explain` share.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::args::{HintArgs, SearchArgs};
use super::input;
use crate::hints::{Hint, Hints};
use crate::matching::Matching;
use crate::read::plan::Plan;
use crate::read::state::State;
use crate::report::{self, Report};
use crate::store::Store;
use crate::store::files::input_name;
use crate::terraform::program::Program;
use crate::terraform::workspace::Workspace;
use crate::verify::verify;

pub struct Search<'a> {
    args: &'a SearchArgs,
    workspace: Option<&'a Workspace>,
    pub plan: Plan,
    /// `None` with only a plan file, or in a workspace that has no state yet.
    pub stored: Option<(Store<'a>, State)>,
    hints: Hints,
}

impl SearchArgs {
    fn folder(&self) -> &Path {
        self.dir.as_deref().unwrap_or(Path::new("."))
    }

    pub fn program(&self) -> Result<Program> {
        Program::new(self.run.terraform.as_deref())
    }

    /// `None` in files mode.
    pub fn workspace(&self) -> Result<Option<Workspace>> {
        if self.plan.is_some() || self.state.is_some() {
            return Ok(None);
        }
        Workspace::open(self.program()?, self.folder(), &self.plan_arguments).map(Some)
    }

    pub fn stored<'w>(&self, workspace: Option<&'w Workspace>) -> Result<Option<(Store<'w>, State)>> {
        match (workspace, &self.state) {
            (Some(workspace), _) => Store::of(workspace),
            (None, Some(path)) => Ok(Some((Store::File(path.clone()), input::state(path)?))),
            (None, None) => Ok(None),
        }
    }
}

impl HintArgs {
    fn add_to(&self, hints: &mut Hints) {
        fn typed<T: Clone>(values: &[T]) -> impl Iterator<Item = Hint<T>> {
            values.iter().map(|value| Hint { value: value.clone(), is_stored: false })
        }
        let pairs: Vec<_> = self.pair.as_chunks().0.iter().map(|[from, to]| (from.clone(), to.clone())).collect();
        hints.matches.extend(typed(&self.matches));
        hints.ignores.extend(typed(&self.ignore));
        hints.keys.extend(typed(&self.keys));
        hints.pairs.extend(typed(&pairs));
        hints.removed.extend(typed(&self.removed));
        hints.only.extend(typed(&self.only));
    }
}

impl<'a> Search<'a> {
    pub fn begin(args: &'a SearchArgs, workspace: Option<&'a Workspace>) -> Result<Self> {
        input::check_stdin([&args.plan, &args.state, &args.hints.config].into_iter().flatten())?;
        let mut hints = input::settings(args.hints.config.as_deref(), &[args.folder()])?.hints;
        args.hints.add_to(&mut hints);
        let (plan, stored) = match (workspace, &args.plan) {
            (Some(workspace), _) => (workspace.plan()?, Store::of(workspace)?),
            (None, Some(path)) => std::thread::scope(|scope| {
                let stored = scope.spawn(|| args.stored(None));
                let plan = input::plan(path, args.run.terraform.as_deref());
                anyhow::Ok((plan?, stored.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
            })?,
            (None, None) => {
                bail!("--state needs --plan\nGive both files, or neither: tfrekey then plans in the directory.")
            }
        };
        Ok(Self { args, workspace, plan, stored, hints })
    }

    pub fn state(&self) -> Option<&State> {
        self.stored.as_ref().map(|(_, state)| state)
    }

    /// The first plan's matching, and the report, verified where that is possible.
    pub fn run(&self) -> Result<(Matching<'_>, Report)> {
        let (plan, state) = (&self.plan, self.state());
        let inputs = || {
            [&self.args.plan, &self.args.state]
                .into_iter()
                .flatten()
                .map(|path| input_name(path))
                .collect::<Vec<_>>()
                .join(" with ")
        };
        let found = report::find(plan, state, &self.hints);
        let (matching, mut report) = if self.workspace.is_some() { found? } else { found.with_context(inputs)? };
        if let Some((workspace, state)) = self.workspace.zip(state) {
            if !self.args.no_verify {
                report = verify((plan, state), report, &self.hints, |scratch| workspace.plan_against(scratch))?;
            }
            report.warnings.extend(workspace.code.faults(plan, &report));
        }
        Ok((matching, report))
    }
}
