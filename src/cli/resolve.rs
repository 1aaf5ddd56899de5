//! Turns parsed flags into the options that `workflow` takes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::args::{
    ConversionArgs, EditArgs, GuardArgs, HintArgs, ScriptShell, SearchArgs, SelectArgs, TerraformArgs, UndoArgs, Via,
};
use crate::base::shell::Shell;
use crate::code::Symbol;
use crate::guard::allow::Policy;
use crate::model::hints::{Hint, Hints};
use crate::system::terraform::environment::Environment;
use crate::workflow::Ui;
use crate::workflow::apply::Method;
use crate::workflow::convert::Request;
use crate::workflow::guard::GuardOptions;
use crate::workflow::options::{Mode, OldCode, Options};
use crate::workflow::run::Run;
use crate::workflow::selection::Selection;

impl SelectArgs {
    fn resolve(&self, directories: &[PathBuf]) -> Selection {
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
    pub fn run(&self, is_across: bool, ui: Arc<dyn Ui>) -> Result<Run> {
        let mode = if self.plan.is_some() || self.state.is_some() {
            Mode::Files { plan: self.plan.clone(), state: self.state.clone() }
        } else {
            in_directory(self.plan_arguments.clone())
        };
        let typed = Options {
            settings: self.hints.config.clone(),
            hints: self.hints.resolve(),
            verifies: !self.no_verify,
            old_code: match &self.since {
                Some(revision) => OldCode::At(revision.clone()),
                None if self.no_history || self.no_verify => OldCode::Ignored,
                None => OldCode::Sought,
            },
            ..self.terraform.resolve(mode)
        };
        Run::new(Selection { is_across, ..self.select.resolve(&self.dirs) }, typed, ui)
    }
}

impl UndoArgs {
    pub fn run(&self, ui: Arc<dyn Ui>) -> Result<Run> {
        let files = self.var_file.iter().map(|file| format!("-var-file={file}"));
        let mode = match &self.state {
            Some(_) => Mode::Files { plan: None, state: self.state.clone() },
            None => in_directory(files.chain(self.variables.iter().cloned()).collect()),
        };
        let selection =
            Selection { is_across: self.across, keeps_empty: self.across, ..self.select.resolve(&self.dirs) };
        Run::new(selection, Options { settings: self.config.clone(), ..self.terraform.resolve(mode) }, ui)
    }
}

impl ConversionArgs {
    pub fn request(&self, blocks: Vec<Symbol>, edit: &EditArgs) -> Request {
        Request {
            blocks,
            key: self.key.clone(),
            followers: Vec::new(),
            chosen_keys: BTreeMap::new(),
            keeping_positions: BTreeSet::new(),
            takes_all: false,
            adds_moved: !self.no_moved,
            keeps_inputs: self.keep_inputs,
            seeks_other_environments: !edit.no_other_environments,
        }
    }
}

impl EditArgs {
    pub fn run(&self, ui: Arc<dyn Ui>) -> Result<Run> {
        let terraform = TerraformArgs { terraform: self.terraform.clone(), lock_timeout: None };
        let typed =
            Options { settings: self.config.clone(), ..terraform.resolve(in_directory(self.plan_arguments.clone())) };
        Run::new(self.select.resolve(&self.directories), typed, ui)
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

impl TerraformArgs {
    fn resolve(&self, mode: Mode) -> Options {
        Options {
            mode,
            program: self.terraform.clone(),
            lock_timeout: self.lock_timeout,
            settings: None,
            hints: Hints::default(),
            verifies: true,
            old_code: OldCode::Ignored,
            is_one_of_several: false,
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

/// A placeholder for the environments. [`Selection::resolve`] fills in each one's name, directory and workspace.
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
