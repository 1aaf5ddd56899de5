//! Plans against a state of our own, in the user's directory, without touching that directory or its backend.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::copy::PrivateCopy;
use super::program::{Invocation, Program, is_named};
use super::relay;
use super::workspace::{Workspace, path_option};
use crate::base::error::{Error, ErrorKind};
use crate::model::order::Step;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::read::identify::is_encrypted;
use crate::rewrite::blocks::Blocks;
use crate::system::links::link;
use crate::system::platform::{create_private, create_private_folders};
use crate::system::temp::PrivateFolder;

/// How Terraform and OpenTofu begin the errors of a `moved` block across types.
const TYPE_REJECTED: [&str; 4] = [
    "Unable to Move Resource State",
    "Resource type mismatch",
    "Move Resource State Not Supported",
    "Unsupported `moved` across resource types",
];

/// Why a second plan could not be had.
pub enum Unplanned<E> {
    /// The moves stay unverified, for this reason.
    Impossible(String),
    /// A provider cannot move an object to another type.
    TypeRejected(E),
    Failed(E),
}

impl Unplanned<anyhow::Error> {
    pub(super) fn failed(error: anyhow::Error) -> Self {
        Self::Failed(error.context("the plan that verifies the moves failed, so nothing was changed"))
    }
}

/// What a second plan starts from.
#[derive(Clone, Copy)]
pub struct ScratchState<'s> {
    pub text: &'s str,
    /// `moved` blocks for the changes of type, which no state can hold.
    pub blocks: &'s [Step],
    /// Whether its objects are as the first plan read them, so that none is read again.
    pub is_refreshed: bool,
}

/// A local backend in a private folder that stands in for the workspace's own.
struct Scratch<'w> {
    workspace: &'w Workspace,
    folder: PrivateFolder,
    state_file: PathBuf,
    /// With a backend in the code: a copy of the data folder whose record names `state_file`.
    data_folder: Option<PathBuf>,
    /// The program that takes `data_folder` as an option, where Terragrunt must not see it as a variable.
    relayed: Option<Program>,
}

impl Workspace {
    pub fn plan_against(
        &self,
        ScratchState { text: state, blocks, is_refreshed }: ScratchState<'_>,
    ) -> Result<Plan, Unplanned<anyhow::Error>> {
        if !blocks.is_empty() {
            return self.plan_with_blocks(state, blocks);
        }
        if self.runs_remotely() {
            return Err(Unplanned::Impossible(
                "this backend runs plans remotely, where they cannot use a scratch state".into(),
            ));
        }
        if self.record.has_state_store() {
            return Err(Unplanned::Impossible("a state_store cannot be given a scratch state".into()));
        }
        let plan = || {
            let scratch = Scratch::new(self)?;
            scratch.store(state)?;
            // With any other backend, `-state` is silently ignored.
            let option = scratch.data_folder.is_none().then(|| path_option("-state=", &scratch.state_file));
            let mut commands = self.commands(|arguments| scratch.begin(arguments));
            commands.plan = commands.plan.args(option);
            if is_refreshed {
                commands.plan = commands.plan.ending_with("-refresh=false");
            }
            self.run_plan(commands, &scratch.folder, "Verifying: planning with the moves made on a scratch state")
        };
        plan().map_err(|error| match error.downcast_ref().map(Error::kind) {
            Some(ErrorKind::DataDirectoryRejected) => {
                Unplanned::Impossible(format!("{} does not accept a scratch backend here", self.program))
            }
            _ => Unplanned::failed(error),
        })
    }

    /// Blocks cannot go into the user's directory, where the next apply would obey them.
    fn plan_with_blocks(&self, state: &str, blocks: &[Step]) -> Result<Plan, Unplanned<anyhow::Error>> {
        if let Some(obstacle) = self.obstacle_to_copying() {
            return Err(Unplanned::Impossible(format!("a change of type is tried in a private copy, but {obstacle}")));
        }
        let plan = || {
            let copy = PrivateCopy::new(self, &BTreeMap::new())?;
            let blocks = Blocks::sure(blocks.iter().cloned());
            copy.add(&self.working_folder.canonicalize()?.join("tfrekey_trial.tf"), &blocks.to_string())?;
            copy.plan(state, "Verifying: asking the provider to change the type")
        };
        plan().map_err(|error| match TYPE_REJECTED.iter().any(|sign| format!("{error:#}").contains(sign)) {
            true => Unplanned::TypeRejected(
                error.context("the provider cannot change this type; use import and removed blocks instead"),
            ),
            false => Unplanned::failed(error),
        })
    }

    /// The programs that Terragrunt may start, or `None` if it is not involved. An unknown wrapper script in a
    /// directory with a `terragrunt.hcl` is taken to run Terragrunt.
    pub(super) fn run_by_terragrunt(&self) -> Option<Vec<&str>> {
        if self.program.is_terragrunt() {
            return Some(vec![&self.engine.words()[0]]);
        }
        let is_engine = |word: &String| is_named(word, "terraform") || is_named(word, "tofu");
        let is_unknown = self.folder.join("terragrunt.hcl").exists() && !self.program.words().iter().any(is_engine);
        is_unknown.then(|| ["terraform", "tofu"].into_iter().filter(|name| which::which(name).is_ok()).collect())
    }

    /// A wrapper that sets the directory or `TF_DATA_DIR` itself would take a scratch push to the real backend.
    pub(super) fn check_is_scratch(&self, pull: Invocation) -> Result<()> {
        ensure!(
            !self.is_wrapped || !State::from_json(pull.stdout("")?).is_ok_and(|state| !state.objects.is_empty()),
            Error::of_kind(
                ErrorKind::DataDirectoryRejected,
                format!("`{}` does not use the scratch backend that it is given", self.program)
            )
            .advise("Set its variables yourself, and name OpenTofu itself with --terraform.")
        );
        Ok(())
    }

    /// The state as OpenTofu would store it, encrypted.
    pub fn encrypt(&self, state: &str) -> Result<Vec<u8>> {
        let scratch = Scratch::new(self)?;
        scratch.store(state)?;
        Ok(fs::read(&scratch.state_file)?)
    }

    /// Whether a state that is written here is encrypted. An `encryption` block may cover only plans, or name the
    /// method `unencrypted`, so this tries it out where it can.
    pub fn encrypts_its_state(&self) -> bool {
        let outputs = json!({ "trial": { "value": "", "type": "string" } });
        let state = json!({ "version": 4, "serial": 1, "lineage": "trial", "outputs": outputs, "resources": [] });
        self.is_encrypted() && self.encrypt(&state.to_string()).map_or(true, |stored| is_encrypted(&stored))
    }

    pub fn decrypt(&self, encrypted: &[u8]) -> Result<State> {
        let scratch = Scratch::new(self)?;
        create_private(&scratch.state_file)?.write_all(encrypted)?;
        Ok(State::from_json(scratch.call(&["state", "pull"])?.stdout("Decrypting the backup")?)?)
    }
}

impl<'w> Scratch<'w> {
    fn new(workspace: &'w Workspace) -> Result<Self> {
        let folder = PrivateFolder::new()?;
        // The local backend's own layout, so that it also fits a directory without a backend block.
        let states = folder.path().join("states");
        let (default_file, others) = (states.join("terraform.tfstate"), states.join("terraform.tfstate.d"));
        let state_file = if workspace.name == "default" {
            default_file.clone()
        } else {
            others.join(&workspace.name).join("terraform.tfstate")
        };
        create_private_folders(state_file.parent().unwrap_or(&states))?;

        let (mut data_folder, mut relayed) = (None, None);
        if workspace.record.has_backend() {
            let settings = json!({ "path": default_file.to_string_lossy(), "workspace_dir": others.to_string_lossy() });
            let record = workspace.record.redirected("local", settings);
            let data = data_folder.insert(folder.path().join("data"));
            mirror(&workspace.data_folder, data)?;
            create_private(&data.join("terraform.tfstate"))?.write_all(record.as_bytes())?;
            let links = folder.path().join("bin");
            relayed = workspace
                .run_by_terragrunt()
                .map(|engines| relay::install(&workspace.program, &engines, &links))
                .transpose()?;
        }
        Ok(Self { workspace, folder, state_file, data_folder, relayed })
    }

    /// A command in the user's directory, with the scratch data folder if there is one.
    fn begin(&self, arguments: &[&str]) -> Invocation {
        let call = self.relayed.as_ref().unwrap_or(&self.workspace.program).call(&self.workspace.start, arguments);
        match &self.data_folder {
            Some(folder) if self.relayed.is_some() => call.args([relay::option(folder)]),
            Some(folder) => call.env("TF_DATA_DIR", folder),
            None => call,
        }
    }

    fn store(&self, state: &str) -> Result<()> {
        if self.workspace.is_encrypted() {
            self.workspace.check_is_scratch(self.call(&["state", "pull"])?)?;
            return self.call(&["state", "push"])?.args(["-"]).input(state).stdout("").map(drop);
        }
        create_private(&self.state_file)
            .and_then(|mut file| file.write_all(state.as_bytes()))
            .context("cannot write the scratch state")
    }

    /// A `state` command on the scratch state.
    fn call(&self, arguments: &[&str]) -> Result<Invocation> {
        let workspace = self.workspace;
        if self.data_folder.is_some() {
            return Ok(workspace.with_variables(self.begin(arguments)));
        }
        // These commands take no `-state`, so without a backend block they must run in another directory.
        let states = self.folder.path().join("states");
        mirror(&workspace.working_folder, &states)?;
        Ok(workspace
            .with_variables(workspace.engine.call(&states, arguments))
            .env("TF_DATA_DIR", &workspace.data_folder))
    }
}

/// Links every entry of `from` into `to`, but for states and for what would lead Terragrunt to one.
pub(super) fn mirror(from: &Path, to: &Path) -> Result<()> {
    create_private_folders(to)?;
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let name = entry?.file_name();
        let text = name.to_string_lossy();
        let is_wanted = !text.trim_start_matches('.').starts_with("terraform.tfstate") && text != "terragrunt.hcl";
        if is_wanted && to.join(&name).symlink_metadata().is_err() {
            link(&from.join(&name), &to.join(&name)).context("cannot make a link in the temporary folder")?;
        }
    }
    Ok(())
}
