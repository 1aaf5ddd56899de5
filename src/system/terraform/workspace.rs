//! One workspace of an initialised directory: its plans, and its state through its backend.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::environment::Environment;
use super::inputs::Contents;
use super::program::{Finished, Invocation, Program, is_named};
use super::record::{Record, selected_workspace};
use super::release::Release;
use super::{options, terragrunt};
use crate::base::error::{Error, ErrorKind};
use crate::code::{Code, Engine};
use crate::model::state::State;
use crate::read::identify::is_encrypted;
use crate::system::code::read_configuration;
use crate::system::files::read_file;

pub struct Workspace {
    pub program: Program,
    /// Where the program is started.
    pub start: PathBuf,
    /// The configuration's directory, which `-chdir` makes another than `start`.
    pub folder: PathBuf,
    /// Where Terraform itself runs. Under Terragrunt it is in the cache.
    pub(super) working_folder: PathBuf,
    /// The `source` of a Terragrunt unit.
    pub(super) source: Option<String>,
    /// Terraform or OpenTofu, without Terragrunt or `-chdir`.
    pub(super) engine: Program,
    pub(super) release: Release,
    /// Whether an unknown program runs before the engine, so that the files here may not be those that it reads.
    pub(super) is_wrapped: bool,
    pub(super) data_folder: PathBuf,
    pub name: String,
    /// Whether `name` comes from `workspace select`, and so may change while tfrekey runs.
    is_selected: bool,
    pub(super) record: Record,
    pub code: Code,
    /// It is set once a plan has turned out to run remotely.
    pub(super) is_remote: AtomicBool,
    /// The folder that a remote run uploads, once a run has named it. The lock keeps to one run at a time.
    pub(super) uploaded_folder: Mutex<Option<PathBuf>>,
    /// Whether the local state file is encrypted. It is set once that file has been read.
    has_encrypted_file: OnceLock<bool>,
    /// The plans' `-var` and `-var-file` options, if other commands need them too.
    variables: Vec<(String, String)>,
    /// The variable files as they were when the workspace was opened.
    pub(super) variable_contents: Contents,
    pub(super) environment: Environment,
}

impl Workspace {
    pub fn open(environment: &Environment, program: Program) -> Result<Self> {
        let (start, program) = (&environment.directory, program.lift_variables());
        let chdir = program.chdir().filter(|_| !program.is_terragrunt());
        let folder = &chdir.map_or_else(|| start.clone(), |chdir| start.strip_prefix(".").unwrap_or(start).join(chdir));
        ensure!(
            folder.is_dir(),
            Error::new(
                format!("{} is not a directory", folder.display()),
                "Give a configuration's directory, or a plan file with --plan."
            )
        );
        options::check_typed(&environment.arguments)?;
        let (mut working_folder, engine, set_by_unit, source) = if program.is_terragrunt() {
            let unit = terragrunt::ask(&program, folder)?;
            (unit.working_folder, unit.engine, unit.workspace, unit.source)
        } else {
            (std::path::absolute(folder)?, program.clone().without_chdir(), None, None)
        };
        working_folder.extend(program.chdir().filter(|_| program.is_terragrunt()));
        let is_wrapped = !program.is_terragrunt() && program.is_wrapped();
        let release = match program.is_terragrunt() {
            true => Release::ask(&engine, &working_folder),
            false => Release::ask(&program, start),
        };
        let data_folder = working_folder.join(engine.variable("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into()));
        let is_fixed = set_by_unit.is_some();
        let (inherited, in_file) = (program.variable("TF_WORKSPACE"), selected_workspace(&data_folder));
        let name = set_by_unit.or_else(|| is_wrapped.then(|| shown_workspace(&program, start))?);
        let name = name.or_else(|| inherited.clone()).unwrap_or_else(|| in_file.clone());
        let code_folder = if program.is_terragrunt() { &working_folder } else { folder };
        let code = read_configuration(code_folder, &data_folder, release.engine);
        let needs_variables = match release.engine {
            Engine::OpenTofu => release.is_at_least([1, 8]),
            Engine::Terraform => release.is_at_least([1, 15]) && code.may_have_const_variables(),
        };
        let words = if needs_variables { environment.plan_options() } else { Vec::new() };
        let mut selected = Self {
            start: start.clone(),
            folder: folder.clone(),
            is_selected: !is_fixed && inherited.is_none() && name == in_file,
            name,
            record: Record::read(&data_folder),
            is_remote: AtomicBool::new(false),
            uploaded_folder: Mutex::default(),
            has_encrypted_file: OnceLock::new(),
            variables: options::variables(&words).map(|(option, value)| (option.into(), value.into())).collect(),
            variable_contents: Contents::new(),
            environment: environment.clone(),
            code,
            program,
            working_folder,
            source,
            engine,
            release,
            is_wrapped,
            data_folder,
        };
        selected.variable_contents = selected.read_variable_files();
        match &environment.workspace {
            Some(name) if is_fixed && *name != selected.name => Err(selected.cannot_leave(name).into()),
            Some(name) => selected.switch_to(name),
            None => Ok(selected),
        }
    }

    fn cannot_leave(&self, wanted: &str) -> Error {
        Error::new(
            format!("`{}` works in workspace {}, even when TF_WORKSPACE is {wanted}", self.program, self.name),
            "Choose the workspace in the way that it expects.",
        )
    }

    /// Opens another workspace of the same directory, without changing which one is selected there.
    fn switch_to(self, name: &str) -> Result<Self> {
        if name == self.name {
            return Ok(self);
        }
        // Most backends would create a workspace that is not there.
        ensure!(
            self.list()?.lines().any(|line| line.split_whitespace().last() == Some(name)),
            Error::new(
                format!("{} has no workspace {name}", self.folder.display()),
                format!("To list its workspaces, run:\n  {}", self.program.pasted(&self.start, &["workspace", "list"]))
            )
        );
        let [program, engine] =
            [&self.program, &self.engine].map(|program| program.clone().with_variable("TF_WORKSPACE", name));
        let shown = self.is_wrapped.then(|| shown_workspace(&program, &self.start)).flatten();
        ensure!(shown.is_none_or(|shown| shown == name), self.cannot_leave(name));
        Ok(Self { name: name.into(), is_selected: false, program, engine, ..self })
    }

    /// The programs that Terragrunt may start, or `None` if Terragrunt is not involved. An unknown wrapper script in a
    /// directory with a `terragrunt.hcl` is taken to run Terragrunt.
    pub fn run_by_terragrunt(&self) -> Option<Vec<&str>> {
        if self.program.is_terragrunt() {
            return Some(vec![&self.engine.words()[0]]);
        }
        let is_engine = |word: &String| is_named(word, "terraform") || is_named(word, "tofu");
        let is_unknown = self.folder.join("terragrunt.hcl").exists() && !self.program.words().iter().any(is_engine);
        is_unknown.then(|| ["terraform", "tofu"].into_iter().filter(|name| which::which(name).is_ok()).collect())
    }

    /// The code as `terraform fmt` writes it, or `None` if that fails.
    pub fn format(&self, code: &str) -> Option<String> {
        let call = self.engine.call(&self.working_folder, &["fmt", "-no-color"]).args(["-"]);
        String::from_utf8(call.input(code).stdout("").ok()?).ok().filter(|formatted| !formatted.is_empty())
    }

    /// Fails if a hook, or someone in another terminal, has run `workspace select` since the workspace was opened.
    pub fn check_still_selected(&self) -> Result<()> {
        let now = selected_workspace(&self.data_folder);
        ensure!(
            !self.is_selected || now == self.name,
            Error::new(
                format!("the selected workspace of {} changed from {} to {now}", self.folder.display(), self.name),
                format!("Nothing was changed. If {now} is the one that you mean, run tfrekey again.")
            )
        );
        Ok(())
    }

    /// The name of the workspace in questions and results.
    pub fn title(&self) -> String {
        let folder = dunce::canonicalize(&self.folder).unwrap_or_else(|_| self.folder.clone());
        let name = self.hosted_name().unwrap_or_else(|| self.name.clone());
        format!("the {} backend's workspace {name} of {}", self.backend(), folder.display())
    }

    /// Whether the release has `terraform_data`, which a probe is made of.
    pub fn can_plan_probes(&self) -> bool {
        self.release.is_at_least([1, 4])
    }

    pub fn is_wrapped(&self) -> bool {
        self.is_wrapped
    }

    pub fn working_folder(&self) -> &Path {
        &self.working_folder
    }

    pub fn is_encrypted(&self) -> bool {
        let look =
            || self.local_state().and_then(|path| std::fs::read(path).ok()).is_some_and(|bytes| is_encrypted(&bytes));
        self.has_encryption_settings() || *self.has_encrypted_file.get_or_init(look)
    }

    fn has_encryption_settings(&self) -> bool {
        self.code.has_encryption() || (self.program.variable("TF_ENCRYPTION").is_some() && self.is_tofu())
    }

    pub(super) fn is_tofu(&self) -> bool {
        self.release.engine == Engine::OpenTofu
    }

    pub fn backend(&self) -> &str {
        self.record.backend()
    }

    /// The folder of the root module that Terraform reads, spelled as the user did where that is possible.
    pub(super) fn code_folder(&self) -> &Path {
        if self.program.is_terragrunt() { &self.working_folder } else { &self.folder }
    }

    /// The state file, if the backend is the local one.
    pub fn local_state(&self) -> Option<PathBuf> {
        let path = self.code_folder().join(self.record.local_state(&self.name)?);
        Some(path.strip_prefix(".").map_or_else(|_| path.clone(), Path::to_owned))
    }

    /// The local state file and its content, if tfrekey can rewrite it itself.
    pub fn plain_local_state(&self) -> Result<Option<(PathBuf, State)>> {
        let Some(path) = self
            .local_state()
            .filter(|path| !self.has_encryption_settings() && path.metadata().is_ok_and(|file| file.len() > 0))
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
        // A wrapper may lead to another state, of which this file is an old copy.
        let is_real = !self.is_wrapped || self.pull()?.is_some_and(|pulled| pulled.version == state.version);
        Ok((state.format == 4 && is_real).then_some((path, state)))
    }

    /// OpenTofu needs variables to find its backend and its keys, and Terraform its `const` ones, in every command.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(option, value)| (option.as_str(), value.as_str()))
    }

    pub(super) fn with_variables(&self, call: Invocation) -> Invocation {
        call.args(self.variables().map(|(name, value)| format!("-{name}={value}")))
    }

    pub fn call(&self, arguments: &[&str]) -> Invocation {
        self.with_variables(self.program.call(&self.start, arguments))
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

    /// Writes the state. It never uses `-force`: Terraform's check of the serial protects what someone else has
    /// written.
    pub fn push(&self, text: &str, lock_timeout: Duration) -> Result<Finished> {
        let call = self.call(&["state", "push", &lock_timeout_option(lock_timeout)]).args(["-"]);
        call.input(text).uninterruptible().run("Writing the state")
    }

    /// The error of a command that failed, with the advice to run `init` if that is what it asks for.
    pub(super) fn explain(&self, finished: Finished) -> anyhow::Error {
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
            error.advise(format!("Initialise it first:\n  {}", self.pasted(&["init"]))).into()
        } else {
            error.into()
        }
    }
}

/// What `workspace show` says, if that line can be told apart from what a wrapper prints around it.
fn shown_workspace(program: &Program, start: &Path) -> Option<String> {
    let printed = program.call(start, &["workspace", "show"]).text().ok()?;
    let is_name = |line: &&str| !line.is_empty() && !line.starts_with(':') && !line.contains([' ', '/']);
    let mut names = printed.lines().map(str::trim).filter(is_name);
    names.next().filter(|_| names.next().is_none()).map(String::from)
}

pub fn lock_timeout_option(timeout: Duration) -> String {
    format!("-lock-timeout={}s", timeout.as_secs_f64())
}

pub fn path_option(option: &str, path: &Path) -> OsString {
    [option.as_ref(), path.as_os_str()].into_iter().collect()
}
