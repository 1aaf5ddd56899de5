//! A state in a private folder, and the commands that work on it in place of the real state.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Changes;
use crate::base::error::{Error, ErrorKind};
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::read::identify::is_encrypted;
use crate::system::platform::{create_private, create_private_folders};
use crate::system::temp::PrivateFolder;
use crate::system::terraform::planning::{Commands, PLAN, SHOW};
use crate::system::terraform::program::{Invocation, Program};
use crate::system::terraform::record::{Record, mirror};
use crate::system::terraform::relay;
use crate::system::terraform::workspace::{Workspace, path_option};

pub struct Scratch<'s> {
    pub workspace: &'s Workspace,
    pub folder: &'s PrivateFolder,
    /// The program to run, and the directory to start it in.
    pub program: Program,
    pub start: PathBuf,
    /// The folder that holds the state, laid out as the local backend does by default.
    pub states: PathBuf,
    pub redirection: Redirection,
    /// The user's arguments for `plan`.
    pub plan_arguments: Vec<String>,
    /// The user's variables, as options for the other commands, if those need them.
    pub variables: Vec<String>,
}

/// How Terraform comes to use the scratch state.
pub enum Redirection {
    /// The program's variables or its directory see to it.
    None,
    /// Every command gets this option. See [`relay`].
    Relay(OsString),
    /// The code has no backend, so `plan` obeys `-state`. With a backend, it silently ignores that option.
    StateOption,
}

impl<'s> Scratch<'s> {
    /// Runs the user's program in the user's directory, with all the user's arguments.
    pub fn in_place(workspace: &'s Workspace, folder: &'s PrivateFolder) -> Result<Self> {
        let mut scratch = Self {
            workspace,
            folder,
            program: workspace.program.clone(),
            start: workspace.start.clone(),
            states: folder.path().join("states"),
            redirection: Redirection::StateOption,
            plan_arguments: workspace.environment.arguments.clone(),
            variables: workspace.variables().map(|(option, value)| format!("-{option}={value}")).collect(),
        };
        if workspace.record.has_backend() {
            let [default, others] = ["terraform.tfstate", "terraform.tfstate.d"].map(|name| scratch.states.join(name));
            let settings = json!({ "path": default.to_string_lossy(), "workspace_dir": others.to_string_lossy() });
            let data_folder = workspace.data_folder_with_backend("local", settings, folder)?;
            (scratch.program, scratch.redirection) = match workspace.run_by_terragrunt() {
                Some(engines) => (
                    relay::install(&workspace.program, &engines, &folder.path().join("bin"))?,
                    Redirection::Relay(relay::option(&data_folder)),
                ),
                None => (scratch.program.with_variable("TF_DATA_DIR", data_folder), Redirection::None),
            };
        }
        Ok(scratch)
    }

    pub fn plan(&self, changes: &Changes<'_>, activity: &str) -> Result<Plan> {
        self.store(changes.state)?;
        let mut plan = self.call(PLAN);
        if let Redirection::StateOption = self.redirection {
            plan = plan.args([path_option("-state=", &self.state_file())]);
        }
        if !changes.needs_refresh || self.is_in_copy() {
            plan = plan.ending_with("-refresh=false");
        }
        let arguments = &[self.plan_arguments.clone(), changes.plan_options()].concat();
        let commands = Commands { plan, arguments, show: self.call(SHOW).args(&self.variables) };
        self.workspace.run_plan(commands, self.folder, activity)
    }

    /// A private copy keeps its state beside its code.
    fn is_in_copy(&self) -> bool {
        self.start == self.states
    }

    fn state_file(&self) -> PathBuf {
        self.states.join(Record::default().local_state(&self.workspace.name).unwrap_or_default())
    }

    /// Only OpenTofu can write an encrypted state, so it is pushed.
    fn store(&self, state: &str) -> Result<()> {
        if !self.workspace.is_encrypted() {
            return self.write(state.as_bytes());
        }
        // A wrapper that sets the directory or TF_DATA_DIR itself would take the push to the real backend. The scratch
        // state does not exist yet, so any object that a pull finds is a real one.
        let finds_objects = |pulled| State::from_json(pulled).is_ok_and(|state| !state.objects.is_empty());
        ensure!(
            !self.workspace.is_wrapped || !finds_objects(self.state_command("pull")?.stdout("")?),
            Error::of_kind(
                ErrorKind::DataDirectoryRejected,
                format!("`{}` does not use the scratch backend that it is given", self.workspace.program)
            )
            .advise("Set its variables yourself, and name OpenTofu itself with --terraform.")
        );
        self.state_command("push")?.args(["-"]).input(state).stdout("").map(drop)
    }

    fn write(&self, state: &[u8]) -> Result<()> {
        self.create_state_folder()?;
        create_private(&self.state_file())
            .and_then(|mut file| file.write_all(state))
            .context("cannot write the scratch state")
    }

    fn create_state_folder(&self) -> Result<()> {
        Ok(create_private_folders(self.state_file().parent().unwrap_or(&self.states))?)
    }

    fn state_command(&self, subcommand: &str) -> Result<Invocation> {
        self.create_state_folder()?;
        let (workspace, arguments) = (self.workspace, &["state", subcommand]);
        let call = if let Redirection::StateOption = self.redirection {
            // These commands take no `-state`, so they run in the state's folder, with links to the code.
            mirror(&workspace.working_folder, &self.states)?;
            workspace.engine.call(&self.states, arguments).env("TF_DATA_DIR", &workspace.data_folder)
        } else {
            self.call(arguments)
        };
        Ok(call.args(&self.variables))
    }

    fn call(&self, arguments: &[&str]) -> Invocation {
        let call = self.program.call(&self.start, arguments);
        if let Redirection::Relay(option) = &self.redirection { call.args([option]) } else { call }
    }
}

impl Workspace {
    /// The state as OpenTofu would store it, encrypted.
    pub fn encrypt(&self, state: &str) -> Result<Vec<u8>> {
        let folder = PrivateFolder::new()?;
        let scratch = Scratch::in_place(self, &folder)?;
        scratch.store(state)?;
        Ok(fs::read(scratch.state_file())?)
    }

    pub fn decrypt(&self, encrypted: &[u8]) -> Result<State> {
        let folder = PrivateFolder::new()?;
        let scratch = Scratch::in_place(self, &folder)?;
        scratch.write(encrypted)?;
        Ok(State::from_json(scratch.state_command("pull")?.stdout("Decrypting the backup")?)?)
    }

    /// Whether a state that is written here is encrypted. An `encryption` block may cover only plans, or name the
    /// method `unencrypted`, so this tries it out where it can.
    pub fn encrypts_its_state(&self) -> bool {
        let outputs = json!({ "trial": { "value": "", "type": "string" } });
        let state = json!({ "version": 4, "serial": 1, "lineage": "trial", "outputs": outputs, "resources": [] });
        self.is_encrypted() && self.encrypt(&state.to_string()).map_or(true, |stored| is_encrypted(&stored))
    }
}
