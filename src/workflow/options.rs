//! What the user asked for, whichever flags said it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::{Ui, input};
use crate::base::text::escape::printable;
use crate::model::hints::Hints;
use crate::model::state::State;
use crate::system::store::Store;
use crate::system::terraform::environment::Environment;
use crate::system::terraform::program::Program;
use crate::system::terraform::workspace::Workspace;

#[derive(Clone)]
pub struct Options {
    pub mode: Mode,
    /// The command that runs Terraform, as it was typed.
    pub program: Option<String>,
    pub lock_timeout: Option<Duration>,
    /// The file that `--config` names, which is read instead of `.tfrekey.toml`.
    pub settings: Option<PathBuf>,
    /// The typed hints, and those of this environment's table in the settings. The search adds the file's other hints.
    pub hints: Hints,
    /// Whether to verify the moves with a second plan. That is only possible in a directory.
    pub verifies: bool,
    pub old_code: OldCode,
    /// Whether the run has other environments too. Messages then say which one they are about.
    pub is_one_of_several: bool,
}

/// Where in git to find the old code, which was last applied.
#[derive(Clone, PartialEq, Eq)]
pub enum OldCode {
    Ignored,
    Sought,
    At(String),
}

/// Where the plan and the state come from.
#[derive(Clone)]
pub enum Mode {
    Directory(Environment),
    Files { plan: Option<PathBuf>, state: Option<PathBuf> },
}

impl Options {
    pub fn environment(&self) -> Option<&Environment> {
        if let Mode::Directory(environment) = &self.mode { Some(environment) } else { None }
    }

    /// The environment's name. It is empty with `--plan` or `--state`.
    pub fn name(&self) -> &str {
        self.environment().map_or("", |environment| &environment.name)
    }

    /// The name as messages show it, or `None` if this is the only environment of the run.
    pub fn label(&self) -> Option<String> {
        self.is_one_of_several.then(|| printable(self.name()).to_string())
    }

    pub fn plan_file(&self) -> Option<&Path> {
        if let Mode::Files { plan, .. } = &self.mode { plan.as_deref() } else { None }
    }

    pub fn state_file(&self) -> Option<&Path> {
        if let Mode::Files { state, .. } = &self.mode { state.as_deref() } else { None }
    }

    /// Where the code and the settings are looked for.
    pub fn directory(&self) -> &Path {
        self.environment().map_or(Path::new("."), |environment| &environment.directory)
    }

    pub(super) fn program(&self, ui: &Arc<dyn Ui>) -> Result<Program> {
        let Some(environment) = self.environment() else { return Program::new(self.program.as_deref(), ui.clone()) };
        let new = |typed| {
            let program = Program::new(typed, ui.clone())?;
            anyhow::Ok(
                environment.variables.iter().fold(program, |program, (name, value)| program.with_variable(name, value)),
            )
        };
        let typed = self.program.as_deref().filter(|typed| !typed.trim().is_empty());
        let program = new(typed)?;
        if typed.is_none() && is_terragrunt_unit(&environment.directory, &program) {
            new(Some("terragrunt"))
        } else {
            Ok(program)
        }
    }

    /// There is no workspace with `--plan` or `--state`.
    pub(super) fn open_workspace(&self, ui: &Arc<dyn Ui>) -> Result<Option<Arc<Workspace>>> {
        self.environment().map(|environment| Workspace::open(environment, self.program(ui)?).map(Arc::new)).transpose()
    }

    /// There is no state with only a plan file, or in a workspace that has never been applied.
    pub(super) fn read_state(&self, workspace: Option<&Arc<Workspace>>) -> Result<Option<(Store, State)>> {
        match (workspace, self.state_file()) {
            (Some(workspace), _) => Store::of(workspace),
            (None, Some(path)) => Ok(Some((Store::File(path.to_owned()), input::state(path)?))),
            (None, None) => Ok(None),
        }
    }
}

/// Whether to run Terragrunt here. Terragrunt runs Terraform in its cache. So if the directory has `.terraform`, or a
/// state but no cache, then someone runs Terraform in it directly.
fn is_terragrunt_unit(directory: &Path, program: &Program) -> bool {
    let has = |name: &str| directory.join(name).exists();
    let has_state = has("terraform.tfstate") || has("terraform.tfstate.d");
    let is_initialised = has(&program.variable("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into()));
    (has("terragrunt.hcl") || has("terragrunt.hcl.json")) && !is_initialised && (has(".terragrunt-cache") || !has_state)
}
