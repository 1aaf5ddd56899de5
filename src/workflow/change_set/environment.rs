//! One environment that a change of the code is proved in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::real_run;
use crate::address::ModulePath;
use crate::base::text::escape::printable;
use crate::code::Code;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::rewrite::convert::Refusal;
use crate::system::code::module_folders;
use crate::system::store::Store;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::Ui;
use crate::workflow::options::Options;

pub struct OpenEnvironment {
    /// Its name, if the run has several environments.
    pub name: Option<String>,
    pub workspace: Arc<Workspace>,
    /// The real folder of the root module.
    pub root: PathBuf,
    /// The real folder of each module.
    pub folders: BTreeMap<ModulePath, PathBuf>,
    /// A plan of the real directory. It is made only where a private copy might get other variables.
    pub(super) plan_in_place: Option<Plan>,
}

impl OpenEnvironment {
    pub fn open_all(selected: &[Options], ui: &Arc<dyn Ui>) -> Result<Vec<Self>> {
        let open = |options: &Options| {
            let workspace = options.open_workspace(ui)?.context("convert needs a directory")?;
            Ok(Self {
                name: options.environment().filter(|_| selected.len() > 1).map(|environment| environment.name.clone()),
                plan_in_place: real_run::plan_in_place(&workspace)?,
                root: workspace.folder.canonicalize()?,
                folders: module_folders(&workspace.code),
                workspace,
            })
        };
        selected.iter().map(open).collect()
    }

    pub fn code(&self) -> &Code {
        &self.workspace.code
    }

    /// The modules whose code is in `folder`.
    pub fn modules_in<'s>(&'s self, folder: &'s Path) -> impl Iterator<Item = &'s ModulePath> {
        self.folders.iter().filter(move |(_, real)| *real == folder).map(|(module, _)| module)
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
