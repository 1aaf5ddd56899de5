//! Turns parsed flags into the options that `workflow` takes.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::args::{ConvertArgs, GuardArgs, HintArgs, RunArgs, ScriptShell, SearchArgs, SelectArgs, UndoArgs, Via};
use crate::base::error::Error;
use crate::base::shell::Shell;
use crate::base::text::words::listed;
use crate::guard::allow::Policy;
use crate::model::hints::{Hint, Hints};
use crate::system::terraform::environment::Environment;
use crate::workflow::Ui;
use crate::workflow::apply::Method;
use crate::workflow::guard::GuardOptions;
use crate::workflow::options::{Mode, OldCode, Options};
use crate::workflow::selection::Selection;

impl SelectArgs {
    pub fn resolve(&self, directories: &[PathBuf]) -> Selection {
        Selection {
            directories: directories.to_vec(),
            workspaces: self.workspaces.clone(),
            all_workspaces: self.all_workspaces,
            names: self.environments.clone(),
            ..Selection::default()
        }
    }
}

impl SearchArgs {
    pub fn selection(&self) -> Selection {
        self.select.resolve(&self.dirs)
    }

    pub fn resolve_all(&self, is_across: bool, ui: &Arc<dyn Ui>) -> Result<Vec<Options>> {
        Selection { is_across, ..self.selection() }.resolve(&self.resolve(), ui)
    }

    /// For a command that works in one environment.
    pub fn resolve_one(&self, ui: &Arc<dyn Ui>) -> Result<Options> {
        let mut all = self.resolve_all(false, ui)?;
        let advice = "Choose one, with its directory, --workspace or --environment.";
        ensure!(all.len() == 1, Error::new(format!("{} environments are selected", all.len()), advice));
        Ok(all.remove(0))
    }

    /// What all the selected environments share.
    pub fn resolve(&self) -> Options {
        let mode = if self.plan.is_some() || self.state.is_some() {
            Mode::Files { plan: self.plan.clone(), state: self.state.clone() }
        } else {
            in_directory(self.plan_arguments.clone())
        };
        Options {
            settings: self.hints.config.clone(),
            hints: self.hints.resolve(),
            verifies: !self.no_verify,
            old_code: match &self.since {
                Some(revision) => OldCode::At(revision.clone()),
                None if self.no_history || self.no_verify => OldCode::Ignored,
                None => OldCode::Sought,
            },
            ..self.run.resolve(mode)
        }
    }
}

impl UndoArgs {
    pub fn resolve_all(&self, ui: &Arc<dyn Ui>) -> Result<Vec<Options>> {
        let files = self.var_file.iter().map(|file| format!("-var-file={file}"));
        let mode = match &self.state {
            Some(_) => Mode::Files { plan: None, state: self.state.clone() },
            None => in_directory(files.chain(self.variables.iter().cloned()).collect()),
        };
        let selection =
            Selection { is_across: self.across, keeps_empty: self.across, ..self.select.resolve(&self.dirs) };
        selection.resolve(&Options { settings: self.config.clone(), ..self.run.resolve(mode) }, ui)
    }

    /// Each with its environment's name, which may be left out where there is only one.
    pub fn serials(&self, all: &[Options]) -> Result<Vec<(String, u64)>> {
        let parse = |text: &String| {
            let (name, serial) = text.rsplit_once('=').or((all.len() == 1).then(|| (all[0].name(), text.as_str())))?;
            Some((name.to_owned(), serial.parse().ok()?)).filter(|_| all.iter().any(|own| own.name() == name))
        };
        let wrong = |text: &String| {
            let names = listed(all.iter().map(Options::name), all.len());
            Error::new(
                format!("--serial {text} names no apply"),
                format!("Give a number, or NAME=N with the name of a selected environment: {names}"),
            )
        };
        Ok(self.serial.iter().map(|text| parse(text).ok_or_else(|| wrong(text))).collect::<Result<_, _>>()?)
    }
}

impl ConvertArgs {
    pub fn resolve(&self) -> Options {
        let run = RunArgs { terraform: self.terraform.clone(), lock_timeout: None };
        Options { settings: self.config.clone(), ..run.resolve(in_directory(self.plan_arguments.clone())) }
    }
}

impl GuardArgs {
    pub fn resolve(&self) -> GuardOptions {
        GuardOptions {
            plans: self.plans.clone(),
            state: self.state.clone(),
            settings: self.config.clone(),
            policy: Policy { allowances: self.allow.clone(), max_destroy: self.max_destroy },
            program: self.terraform.clone(),
        }
    }
}

impl RunArgs {
    fn resolve(&self, mode: Mode) -> Options {
        Options {
            mode,
            program: self.terraform.clone(),
            lock_timeout: self.lock_timeout,
            settings: None,
            hints: Hints::default(),
            verifies: true,
            old_code: OldCode::Ignored,
            shell: Shell::default(),
        }
    }
}

impl HintArgs {
    fn resolve(&self) -> Hints {
        let pairs: Vec<_> = self.pair.as_chunks().0.iter().map(|[from, to]| (from.clone(), to.clone())).collect();
        Hints {
            matches: Hint::typed(&self.matches),
            ignores: Hint::typed(&self.ignore),
            keys: Hint::typed(&self.keys),
            pairs: Hint::typed(&pairs),
            removed: Hint::typed(&self.removed),
            only: Hint::typed(&self.only),
            ..Hints::default()
        }
    }
}

/// The selection gives the rest.
fn in_directory(arguments: Vec<String>) -> Mode {
    Mode::Directory(Environment { directory: ".".into(), arguments, ..Environment::default() })
}

impl From<Via> for Method {
    fn from(via: Via) -> Self {
        match via {
            Via::Rewrite => Self::Rewrite,
            Via::StateMv => Self::StateMv,
        }
    }
}

impl From<ScriptShell> for Shell {
    fn from(shell: ScriptShell) -> Self {
        match shell {
            ScriptShell::Sh => Self::Sh,
            ScriptShell::Fish => Self::Fish,
            ScriptShell::Powershell => Self::Powershell,
        }
    }
}
