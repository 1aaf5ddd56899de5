//! One environment that a change of the code is proved in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};

use super::real_run;
use super::test_runs::TestRuns;
use super::unit_inputs::UnitInputs;
use crate::address::ModulePath;
use crate::base::error::Error;
use crate::base::text::escape::printable;
use crate::code::{Code, File};
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::system::code::roots::has_examples;
use crate::system::code::{automatic_variable_files, module_folders, read_values};
use crate::system::store::Store;
use crate::system::terraform::sandbox::{EMPTY_STATE, Files, Sandbox};
use crate::system::terraform::unit::Unit;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::each::{a_few_at_a_time, labelled};
use crate::workflow::options::Options;
use crate::workflow::{Ui, blocks_file};

pub struct OpenEnvironment {
    /// Its position among the selected environments.
    pub index: usize,
    pub options: Options,
    /// Its name, if the run has several environments.
    pub name: Option<String>,
    pub workspace: Arc<Workspace>,
    /// The real folder of the root module, or of the Terragrunt unit.
    pub root: PathBuf,
    /// The file in that folder which gets its `moved` blocks.
    pub blocks_file: PathBuf,
    /// The code where it can be edited, which is never in Terragrunt's cache.
    code: Code,
    pub tests: TestRuns,
    unit: Option<Unit>,
    inputs: Option<UnitInputs>,
    /// The real folder of each module.
    pub folders: BTreeMap<ModulePath, PathBuf>,
    /// The variable files that its plans read. Each has the last word over those before it. `None` if one cannot be read.
    pub variable_files: Option<Arc<[File]>>,
    /// It is empty if the environment has never been applied. Then there is no `store`.
    pub state: State,
    pub store: Option<Store>,
    /// Whether no selected environment has been applied, as in the repository of a module.
    pub is_example: bool,
    /// A plan of the real directory. It is made only where a private copy might get other variables.
    pub(super) plan_in_place: Option<Plan>,
    /// The last plan of the old code, with the probes that it had.
    pub(super) last_plan: Mutex<Option<(Files, Arc<Plan>)>>,
}

impl OpenEnvironment {
    pub fn open_all(selected: &[Options], ui: &Arc<dyn Ui>) -> Result<Vec<Self>> {
        let opened = a_few_at_a_time(selected.iter().enumerate().collect(), |(index, options)| {
            labelled(options.label(), ui, |ui| Self::open(index, options, ui))
        });
        let mut all = opened.into_iter().collect::<Result<Vec<_>>>()?;
        let are_examples = !all.iter().any(Self::is_applied);
        all.iter_mut().for_each(|environment| environment.is_example = are_examples);
        Ok(all)
    }

    fn open(index: usize, options: &Options, ui: &Arc<dyn Ui>) -> Result<Self> {
        let workspace = options.open_workspace(ui)?.context("a proof needs a directory")?;
        real_run::check_can_prove(&workspace)?;
        let (store, state) = Store::of(&workspace)?.unzip();
        let unit = workspace.program.is_terragrunt().then(|| Unit::open(&workspace)).transpose()?;
        let plan_in_place = real_run::plan_in_place(unit.as_ref().map_or(&workspace, |unit| &unit.workspace))?;
        let inputs = unit.as_ref().and_then(|unit| UnitInputs::read(&workspace, unit));
        let mut code =
            unit.as_ref().map_or_else(|| workspace.code.clone(), |unit| unit.cache.original_code(&workspace.code));
        let mut folders = module_folders(&code);
        folders.extend(unit.iter().map(|unit| (ModulePath::default(), unit.cache.source.clone())));
        let tests = TestRuns::add_to(&mut code, &folders);
        let root = workspace.folder.canonicalize()?;
        Ok(Self {
            index,
            options: options.clone(),
            name: options.is_one_of_several.then(|| options.name().into()),
            blocks_file: blocks_file::default_path(&root, workspace.working_folder()),
            variable_files: match &unit {
                Some(unit) => variable_files_of_unit(unit, inputs.as_ref(), &root),
                None => variable_files(&workspace).map(Into::into),
            },
            state: state.map_or_else(|| State::from_json(EMPTY_STATE), Ok)?,
            is_example: false,
            // Without Terragrunt, a plan in the cache lacks the inputs that are null.
            plan_in_place: plan_in_place.filter(|_| unit.is_none()),
            last_plan: Mutex::default(),
            store,
            root,
            code,
            folders,
            tests,
            unit,
            inputs,
            workspace,
        })
    }

    pub fn code(&self) -> &Code {
        &self.code
    }

    pub fn is_unit(&self) -> bool {
        self.unit.is_some()
    }

    /// The workspace that Terraform itself sees.
    pub fn without_terragrunt(&self) -> &Workspace {
        self.unit.as_ref().map_or(&self.workspace, |unit| &unit.workspace)
    }

    /// Whether a root variable may get its value from outside the variable files. One that cannot be read may set any.
    pub fn is_given(&self, variable: &str) -> bool {
        let inputs = self.inputs.as_ref();
        self.variable_files.is_none()
            || inputs.map_or_else(|| self.without_terragrunt().is_given(variable), |inputs| inputs.is_given(variable))
    }

    pub fn sandbox(&self) -> Sandbox<'_> {
        self.unit.as_ref().map_or_else(|| Sandbox::new(&self.workspace), Sandbox::of_unit)
    }

    /// The sandbox and the files with which a private copy is what it would be once `files` were written.
    pub(super) fn sandbox_with(&self, files: Files) -> Result<(Sandbox<'_>, Files)> {
        let Some(unit) = &self.unit else { return Ok((self.sandbox(), files)) };
        let sandbox = self.inputs.iter().try_fold(self.sandbox(), |sandbox, inputs| inputs.pass_to(sandbox, &files))?;
        Ok((sandbox, unit.cache.with_copies(files)))
    }

    /// Whether its plans are speculative runs. Those cannot be given another state.
    pub fn runs_remotely(&self) -> bool {
        self.without_terragrunt().runs_remotely()
    }

    /// Whether its state has any object.
    pub fn is_applied(&self) -> bool {
        !self.state.objects.is_empty()
    }

    /// The modules whose code is in `folder`.
    pub fn modules_in<'s>(&'s self, folder: &'s Path) -> impl Iterator<Item = &'s ModulePath> {
        self.folders.iter().filter(move |(_, real)| *real == folder).map(|(module, _)| module)
    }

    /// Whether a module that it calls has callers elsewhere, which nobody here can see.
    ///
    /// A module for others to use comes with examples. They are in its folder, or beside the `modules` that it is one of.
    pub fn is_published(&self, folder: &Path) -> bool {
        let package = folder.parent().filter(|parent| parent.ends_with("modules")).and_then(Path::parent);
        let is_called = self.modules_in(folder).any(|module| !module.is_empty());
        self.is_example
            || (is_called
                && (self.root.starts_with(folder) || has_examples(folder) || package.is_some_and(has_examples)))
    }

    /// Fails if the state, the code or a variable file is no longer what the proof used.
    pub(super) fn check_unchanged(&self) -> Result<()> {
        match &self.store {
            Some(store) => store.check_unchanged(&self.state).with_context(|| store.name())?,
            None => ensure!(
                Store::of(&self.workspace)?.is_none(),
                Error::new(
                    format!("{} has been applied since it was read", self.workspace.title()),
                    "Nothing was changed by this run. Run it again."
                )
            ),
        }
        self.workspace.check_inputs_unchanged()
    }

    /// Makes an error say which environment it is from, if there are several.
    pub fn name_in_error<T>(&self, result: Result<T>) -> Result<T> {
        match &self.name {
            Some(name) => result.with_context(|| format!("in {}", printable(name))),
            None => result,
        }
    }
}

/// A file outside the unit is most likely shared with other units, so it is treated as one that cannot be edited.
fn variable_files_of_unit(unit: &Unit, inputs: Option<&UnitInputs>, root: &Path) -> Option<Arc<[File]>> {
    let files = variable_files(&unit.workspace)?.into_iter().map(|file| {
        let mut file = unit.cache.original(&file);
        let is_own = |real: PathBuf| real.starts_with(root) || real.starts_with(&unit.cache.source);
        file.kind.is_downloaded |= !Path::new(&file.name).canonicalize().is_ok_and(is_own);
        file
    });
    Some(inputs.map(|inputs| inputs.file.clone()).into_iter().chain(files).collect())
}

fn variable_files(workspace: &Workspace) -> Option<Vec<File>> {
    let folder = workspace.working_folder();
    let given = workspace.variable_files().into_iter().map(|file| folder.join(file));
    // The real path gives a file that several environments read one name. A pipe has none.
    let read = |path: PathBuf| read_values(&path.canonicalize().ok().filter(|real| real.is_file())?).ok();
    automatic_variable_files(folder).into_iter().chain(given).map(read).collect()
}
