//! Asks Terraform "what if": plans other code or another state, and leaves the user's files and backend alone.
//!
//! Callers say what is different, in [`Changes`]. The sandbox chooses how to plan that:
//!
//! | What is different | How it is planned | Works with |
//! | --- | --- | --- |
//! | only the state | in the user's directory, with a `scratch` backend | any program, Terragrunt too |
//! | files | in a private `copy` of the code | Terraform, OpenTofu and wrappers |
//! | a state with moves made, where plans run remotely | as a `remote` run with `moved` blocks | HCP Terraform |
//! | files, where plans run remotely | as an `upload` of a copy, against the real state | HCP Terraform |
//!
//! Each plan has a private folder to itself, so several threads can plan with one sandbox at the same time.

mod copy;
mod edits;
mod overlay;
mod remote;
mod scratch;
mod upload;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::program::Program;
use super::unit::Unit;
use super::workspace::Workspace;
use crate::address::{Address, ModulePath, Segment};
use crate::base::error::{Error, ErrorKind};
use crate::base::splice::{Edit, splice};
use crate::code::{Code, File};
use crate::model::moves::MoveSet;
use crate::model::plan::Plan;
use crate::rewrite::probe::{self, Probe};
use crate::system::code::normalise;
use crate::system::temp::PrivateFolder;
use copy::{InstalledModule, installed_modules};
use scratch::Scratch;

/// The state of an environment that has never been applied.
pub const EMPTY_STATE: &str =
    r#"{"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "empty", "resources": []}"#;

/// What a plan is to see in place of the real thing.
#[derive(Default)]
pub struct Changes<'c> {
    /// They may be any files, variable files too, but must not add or redirect a module call.
    pub files: Files,
    /// The text of the state to plan against.
    pub state: &'c str,
    /// If `state` is the stored state with some moves made: the plan of the stored state, and those moves.
    /// A remote run cannot be given a state, so it is given the moves instead.
    pub moves: Option<(&'c Plan, &'c MoveSet)>,
    /// Names and values of root variables, as `-var` takes them. They win over the user's values.
    pub variables: &'c [(String, String)],
    /// If there are any, only these and their dependencies are planned.
    pub targets: &'c [Address],
    /// Whether the objects of `state` must be read from the infrastructure first. A private copy never reads them.
    pub needs_refresh: bool,
}

/// The files that differ, by path. A path is absolute and has no link in it, or is relative to the root module.
pub type Files = BTreeMap<PathBuf, Content>;

/// What a sandbox has at a path.
#[derive(Clone, PartialEq, Eq)]
pub enum Content {
    File(Vec<u8>),
    Link(PathBuf),
    Removed,
}

/// The error for changes that this toolchain cannot plan. It holds the reason, as a clause.
#[derive(Debug)]
pub struct Unsupported(pub String);

pub struct Sandbox<'w> {
    workspace: &'w Workspace,
    /// The root module's real folder, without links in its path.
    directory: PathBuf,
    /// The files that differ in every plan of this sandbox.
    files: Files,
    /// The code with those files in it.
    pub code: Cow<'w, Code>,
    modules: BTreeMap<ModulePath, InstalledModule>,
    /// See [`Sandbox::isolated`].
    is_isolated: bool,
    /// The program that plans a private copy.
    engine: Program,
}

impl<'w> Sandbox<'w> {
    /// A sandbox with today's code. Its plans behave as those of the real directory do.
    pub fn new(workspace: &'w Workspace) -> Self {
        let folder = &workspace.working_folder;
        Self {
            workspace,
            directory: folder.canonicalize().unwrap_or_else(|_| folder.clone()),
            files: Files::new(),
            code: Cow::Borrowed(&workspace.code),
            modules: installed_modules(&workspace.code, &workspace.data_folder),
            is_isolated: false,
            engine: workspace.engine.clone(),
        }
    }

    /// A sandbox with the code in a unit's cache, which plans without Terragrunt.
    pub fn of_unit(unit: &'w Unit) -> Self {
        Self { files: unit.passing_files.clone(), ..Self::new(&unit.workspace) }
    }

    /// Gives a root variable another value in its `TF_VAR_`, or none.
    pub fn with_input(self, name: &str, value: Option<&str>) -> Self {
        let name = format!("TF_VAR_{name}");
        let engine = self.engine.without_variable(&name);
        Self { engine: value.into_iter().fold(engine, |engine, value| engine.with_variable(&name, value)), ..self }
    }

    /// A sandbox for code that nobody has asked to run, such as an old commit's.
    ///
    /// Its plans read no data source that might write a file or run a program. An old `archive_file` would otherwise
    /// overwrite today's build.
    pub fn isolated(workspace: &'w Workspace, files: Files) -> Result<Self> {
        let today = Self::new(workspace);
        today.check_can_change_files()?;
        let code = today.read(&files)?;
        let modules = installed_modules(&code, &workspace.data_folder);
        Ok(Self { files, code: Cow::Owned(code), modules, is_isolated: true, ..today })
    }

    /// `activity` is shown while Terraform runs. The error is an [`Unsupported`] if there is no way to plan this.
    ///
    /// Terraform may save a plan although it fails. If only the state differs, that plan is returned, with its
    /// `failure`. If files differ, it is an error.
    pub fn plan(&self, changes: &Changes<'_>, activity: &str) -> Result<Plan> {
        let (workspace, folder) = (self.workspace, PrivateFolder::new()?);
        if self.is_isolated || !changes.files.is_empty() {
            self.check_can_change_files()?;
            let mut plan = self.copy(&changes.files, &folder)?.plan(changes, activity)?;
            return plan.failure.take().map_or(Ok(plan), |failure| Err(failure.into()));
        }
        if workspace.runs_remotely() {
            return self.plan_remotely(changes, &folder, activity);
        }
        if workspace.record.has_state_store() {
            bail!(Unsupported("a state_store cannot be given a scratch state".into()));
        }
        Scratch::in_place(workspace, &folder)?.plan(changes, activity).map_err(|error| {
            match error.downcast_ref().map(Error::kind) {
                Some(ErrorKind::DataDirectoryRejected) => {
                    Unsupported(format!("{} does not accept a scratch backend here", workspace.program)).into()
                }
                _ => error,
            }
        })
    }

    /// Fails if a private copy of the code would not plan as the directory does.
    pub fn check_can_change_files(&self) -> Result<(), Unsupported> {
        if self.workspace.run_by_terragrunt().is_some() {
            return Err(Unsupported("a copy of the code would lack the inputs that Terragrunt supplies".into()));
        }
        if self.workspace.runs_remotely() {
            return Err(Unsupported("a copy of the code would lack the variables that the backend keeps".into()));
        }
        Ok(())
    }

    /// The real folder of a module, whose path has no keys. Calls with the same source share a folder.
    pub fn folder_of(&self, module: &[Segment]) -> Option<PathBuf> {
        Some(normalise(&self.directory.join(&self.modules.get(module)?.folder)))
    }

    /// The file that adds a probe to a module, for [`Changes::files`].
    pub fn probe_file(&self, module: &[Segment], name: impl fmt::Display, probe: &Probe) -> Option<(PathBuf, Content)> {
        let path = self.folder_of(module)?.join(format!("{}{name}.tf", probe::PREFIX));
        Some((path, Content::File(probe.code(name).into())))
    }

    /// The files that result from making `edits` in every file of the code, in downloaded modules too.
    pub fn edited_files(&self, edits: impl Fn(&File) -> Vec<Edit>) -> Result<Files> {
        let mut files = Files::new();
        for (path, file) in self.code_files(&self.code) {
            let edits = edits(file);
            if !edits.is_empty() {
                files.insert(path, Content::File(splice(&file.text, edits)?.into()));
            }
        }
        Ok(files)
    }

    /// Each file of `code` once, with its real path.
    fn code_files<'c>(&self, code: &'c Code) -> Vec<(PathBuf, &'c File)> {
        let folders: BTreeMap<_, _> =
            code.modules().filter_map(|(module, folder)| Some((self.folder_of(module)?, folder))).collect();
        let files = folders.iter().flat_map(|(path, folder)| folder.files.iter().map(move |file| (path, file)));
        files.filter_map(|(path, file)| Some((path.join(Path::new(&file.name).file_name()?), file))).collect()
    }
}

impl Changes<'_> {
    /// The options that give a plan the variables and the targets.
    fn plan_options(&self) -> Vec<String> {
        let variables = self.variables.iter().map(|(name, value)| format!("-var={name}={value}"));
        variables.chain(self.targets.iter().map(|target| format!("-target={target}"))).collect()
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unsupported {}
