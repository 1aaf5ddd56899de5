//! One workspace of an initialised directory: its plans, and its state through its backend.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::environment::Environment;
use super::program::{Finished, Invocation, Program, is_named};
use super::{options, terragrunt};
use crate::base::error::{Error, ErrorKind};
use crate::model::plan::Plan;
use crate::model::sources::{Engine, Sources};
use crate::model::state::State;
use crate::read::identify::is_encrypted;
use crate::system::files::read_file;
use crate::system::sources::read_sources;
use crate::system::temp::PrivateFolder;

pub struct Workspace {
    pub program: Program,
    /// Where the program is started.
    pub folder: PathBuf,
    /// Where Terraform itself runs. Under Terragrunt it is in the cache.
    pub(super) working_folder: PathBuf,
    /// Terraform or OpenTofu, without a wrapper.
    pub(super) engine: Program,
    pub(super) data_folder: PathBuf,
    pub name: String,
    /// `terraform init`'s record, if the code has a backend.
    pub(super) record: Option<Value>,
    pub sources: Sources,
    /// Known once the local state has been read.
    has_encrypted_file: OnceLock<bool>,
    pub(super) plan_arguments: Vec<String>,
}

impl Workspace {
    pub fn open(environment: &Environment, program: Program) -> Result<Self> {
        let folder = &environment.directory;
        ensure!(
            folder.is_dir(),
            Error::new(
                format!("{} is not a directory", folder.display()),
                "Give a configuration's directory, or a plan file with --plan."
            )
        );
        options::check_typed(&environment.arguments)?;
        let (working_folder, engine) = if program.is_terragrunt() {
            terragrunt::ask(&program, folder)?
        } else {
            (std::path::absolute(folder)?, program.clone())
        };
        let data_folder = working_folder.join(program.variable("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into()));
        let selected = || std::fs::read_to_string(data_folder.join("environment")).ok();
        let name = program
            .variable("TF_WORKSPACE")
            .or_else(selected)
            .map(|name| name.trim().to_owned())
            .filter(|name| !name.is_empty());
        let record = std::fs::read(data_folder.join("terraform.tfstate"))
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
        let kind = kind_of(&engine);
        let selected = Self {
            sources: read_sources(if program.is_terragrunt() { &working_folder } else { folder }, &data_folder, kind),
            folder: folder.to_owned(),
            name: name.unwrap_or_else(|| "default".into()),
            record: record.filter(|record| record["backend"].is_object()),
            has_encrypted_file: OnceLock::new(),
            plan_arguments: environment.arguments.clone(),
            program,
            working_folder,
            engine,
            data_folder,
        };
        match &environment.workspace {
            Some(name) => selected.switch_to(name),
            None => Ok(selected),
        }
    }

    /// Another workspace of the same directory. The selected one stays selected.
    fn switch_to(self, name: &str) -> Result<Self> {
        if name == self.name {
            return Ok(self);
        }
        // Most backends would create a workspace that is not there.
        let listed = self.call(&["workspace", "list"]).stdout("")?;
        let listed = anstream::adapter::strip_str(&String::from_utf8_lossy(&listed)).to_string();
        ensure!(
            listed.lines().any(|line| line.split_whitespace().last() == Some(name)),
            Error::new(
                format!("{} has no workspace {name}", self.folder.display()),
                format!("`{} workspace list` names those that it has.", self.program)
            )
        );
        let [program, engine] = [self.program, self.engine].map(|program| program.with_variable("TF_WORKSPACE", name));
        Ok(Self { name: name.into(), program, engine, ..self })
    }

    pub fn is_encrypted(&self) -> bool {
        let look =
            || self.local_state().and_then(|path| std::fs::read(path).ok()).is_some_and(|bytes| is_encrypted(&bytes));
        self.is_told_to_encrypt() || *self.has_encrypted_file.get_or_init(look)
    }

    fn is_told_to_encrypt(&self) -> bool {
        self.sources.has_encryption() || (self.program.variable("TF_ENCRYPTION").is_some() && self.is_tofu())
    }

    fn is_tofu(&self) -> bool {
        kind_of(&self.engine) == Engine::OpenTofu
    }

    pub fn backend(&self) -> &str {
        self.record.as_ref().and_then(|record| record["backend"]["type"].as_str()).unwrap_or("local")
    }

    /// The state file, if the backend is the local one.
    pub fn local_state(&self) -> Option<PathBuf> {
        let setting =
            |name: &str| self.record.as_ref()?["backend"]["config"][name].as_str().filter(|value| !value.is_empty());
        let relative = match self.name.as_str() {
            "default" => PathBuf::from(setting("path").unwrap_or("terraform.tfstate")),
            name => Path::new(setting("workspace_dir").unwrap_or("terraform.tfstate.d"))
                .join(name)
                .join("terraform.tfstate"),
        };
        let base = if self.program.is_terragrunt() { &self.working_folder } else { &self.folder };
        let path = base.join(relative);
        (self.backend() == "local").then(|| path.strip_prefix(".").map_or_else(|_| path.clone(), Path::to_owned))
    }

    /// The local state file and its content, if tfrekey can rewrite it itself.
    pub fn plain_local_state(&self) -> Result<Option<(PathBuf, State)>> {
        let Some(path) = self
            .local_state()
            .filter(|path| !self.is_told_to_encrypt() && path.metadata().is_ok_and(|file| file.len() > 0))
        else {
            return Ok(None);
        };
        let state = State::from_json(read_file(&path)?);
        if *self
            .has_encrypted_file
            .get_or_init(|| state.as_ref().is_err_and(|error| error.kind() == ErrorKind::Encrypted))
        {
            return Ok(None);
        }
        let state = state.with_context(|| path.display().to_string())?;
        Ok((state.format == 4).then_some((path, state)))
    }

    /// OpenTofu needs variables to find its backend and its keys, in every command.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        options::variables(&self.plan_arguments).filter(|_| self.is_tofu())
    }

    pub(super) fn with_variables(&self, call: Invocation) -> Invocation {
        call.args(self.variables().map(|(name, value)| format!("-{name}={value}")))
    }

    pub fn call(&self, arguments: &[&str]) -> Invocation {
        self.with_variables(self.program.call(&self.folder, arguments))
    }

    /// `None` if the backend has no state yet.
    pub fn pull(&self) -> Result<Option<State>> {
        let finished = self.call(&["state", "pull"]).run("Reading the state")?;
        if !finished.status.success() {
            return Err(self.explain(finished));
        }
        if finished.stdout.trim_ascii().is_empty() {
            return Ok(None);
        }
        let state = State::from_json(finished.stdout)
            .with_context(|| format!("the output of `{} state pull`", self.program))?;
        Ok(Some(state).filter(|state| !state.version.lineage.is_empty() || !state.objects.is_empty()))
    }

    /// Never with `-force`: Terraform's check of the serial is what keeps another's write.
    pub fn push(&self, text: &str, lock_timeout: Duration) -> Result<Finished> {
        let call = self.call(&["state", "push", &lock_timeout_option(lock_timeout)]).args(["-"]);
        call.input(text).uninterruptible().run("Writing the state")
    }

    pub fn plan(&self) -> Result<Plan> {
        self.plan_with(&PrivateFolder::new()?, "Planning", |arguments| self.program.call(&self.folder, arguments), None)
    }

    /// Takes no lock, so that nothing is left behind however it ends. `call` begins each command.
    pub(super) fn plan_with(
        &self,
        scratch: &PrivateFolder,
        activity: &str,
        call: impl Fn(&[&str]) -> Invocation,
        option: Option<OsString>,
    ) -> Result<Plan> {
        let file = scratch.path().join("plan");
        let plan = call(&["plan", "-input=false", "-lock=false", "-no-color"]);
        let finished =
            plan.args([path_option("-out=", &file)]).args(option).args(&self.plan_arguments).run(activity)?;
        if !(finished.status.success() || (is_only_prevent_destroy(&finished.stderr) && file.exists())) {
            return Err(self.explain(finished));
        }
        let json = self.with_variables(call(&["show", "-json"])).args([file]).stdout("")?;
        let mut plan = Plan::from_json(json).with_context(|| format!("the output of `{} show -json`", self.program))?;
        // The JSON of older releases does not say that the plan failed.
        plan.errored |= !finished.status.success();
        // OpenTofu's JSON does not say that a plan is targeted. The warning also shows targets that a wrapper has added.
        plan.is_partial |= options::has_targets(&options::of_plan(&self.plan_arguments))
            || finished.says("Warning: Resource targeting is in effect");
        Ok(plan)
    }

    fn explain(&self, finished: Finished) -> anyhow::Error {
        let signs = [
            "terraform init",
            "tofu init",
            "terragrunt init",
            "initialization required",
            "init is needed",
            "not installed",
        ];
        let needs_init = signs.iter().any(|sign| finished.stderr.contains(sign));
        let error = finished.into_error();
        if needs_init {
            error.advise(format!("Run `{} init` in {} first.", self.program, self.folder.display())).into()
        } else {
            error.into()
        }
    }
}

pub(super) fn kind_of(engine: &Program) -> Engine {
    let is_tofu = engine.words().iter().any(|word| !word.contains('=') && is_named(word, "tofu"));
    if is_tofu { Engine::OpenTofu } else { Engine::Terraform }
}

pub fn lock_timeout_option(timeout: Duration) -> String {
    format!("-lock-timeout={}s", timeout.as_secs_f64())
}

pub fn path_option(option: &str, path: &Path) -> OsString {
    [option.as_ref(), path.as_os_str()].into_iter().collect()
}

/// A plan that fails only on `prevent_destroy` still lists the protected resource's changes.
/// Terragrunt repeats Terraform's `Error: ` lines, and adds none of its own.
pub(super) fn is_only_prevent_destroy(stderr: &str) -> bool {
    let mut errors = stderr.lines().filter_map(|line| Some(line.split_once("Error: ")?.1)).peekable();
    errors.peek().is_some() && errors.all(|summary| summary.contains("cannot be destroyed"))
}
