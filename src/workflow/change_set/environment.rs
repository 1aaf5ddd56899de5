//! One environment that a change of the code is proved in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::real_run;
use crate::address::ModulePath;
use crate::base::text::escape::printable;
use crate::code::{Code, File};
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::rewrite::convert::Refusal;
use crate::system::code::{automatic_variable_files, module_folders, read_values};
use crate::system::store::Store;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::Ui;
use crate::workflow::options::Options;

pub struct OpenEnvironment {
    /// Its position among the selected environments.
    pub index: usize,
    pub options: Options,
    /// Its name, if the run has several environments.
    pub name: Option<String>,
    pub workspace: Arc<Workspace>,
    /// The real folder of the root module.
    pub root: PathBuf,
    /// The real folder of each module.
    pub folders: BTreeMap<ModulePath, PathBuf>,
    /// The variable files that its plans read. Each has the last word over those before it. `None` if one cannot be read.
    pub variable_files: Option<Arc<[File]>>,
    /// A plan of the real directory. It is made only where a private copy might get other variables.
    pub(super) plan_in_place: Option<Plan>,
}

impl OpenEnvironment {
    pub fn open_all(selected: &[Options], ui: &Arc<dyn Ui>) -> Result<Vec<Self>> {
        let open = |(index, options): (usize, &Options)| {
            let workspace = options.open_workspace(ui)?.context("convert needs a directory")?;
            Ok(Self {
                index,
                options: options.clone(),
                name: options.environment().filter(|_| selected.len() > 1).map(|environment| environment.name.clone()),
                plan_in_place: real_run::plan_in_place(&workspace)?,
                root: workspace.folder.canonicalize()?,
                variable_files: variable_files(&workspace),
                folders: module_folders(&workspace.code),
                workspace,
            })
        };
        selected.iter().enumerate().map(open).collect()
    }

    pub fn code(&self) -> &Code {
        &self.workspace.code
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
        let has_examples = |folder: &Path| ["examples", "example"].iter().any(|name| folder.join(name).is_dir());
        let is_called = self.modules_in(folder).any(|module| !module.is_empty());
        is_called && (self.root.starts_with(folder) || has_examples(folder) || package.is_some_and(has_examples))
    }

    /// Reads the state. An environment without one is refused.
    pub fn state(&self) -> Result<(Store, State)> {
        let Workspace { name, folder, .. } = &*self.workspace;
        let no_state = || {
            Refusal::new(
                format!("workspace {name} of {} has no state, so nothing can be proved", folder.display()),
                "Select one that has been applied, with -C or --workspace. For a module, that is a directory that calls it.",
            )
        };
        Ok(Store::of(&self.workspace)?.ok_or_else(no_state)?)
    }

    /// Makes an error say which environment it is from, if there are several.
    pub fn name_in_error<T>(&self, result: Result<T>) -> Result<T> {
        match &self.name {
            Some(name) => result.with_context(|| format!("in {}", printable(name))),
            None => result,
        }
    }
}

fn variable_files(workspace: &Workspace) -> Option<Arc<[File]>> {
    let folder = workspace.working_folder();
    let given = workspace.variable_files().into_iter().map(|file| folder.join(file));
    // The real path gives a file that several environments read one name. A pipe has none.
    let read = |path: PathBuf| read_values(&path.canonicalize().ok().filter(|real| real.is_file())?).ok();
    automatic_variable_files(folder).into_iter().chain(given).map(read).collect()
}
