//! One environment that a conversion is proved in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::real_run;
use crate::base::text::escape::printable;
use crate::code::{Code, Position};
use crate::model::address::{Address, ModulePath, Segment};
use crate::model::plan::Plan;
use crate::rewrite::convert::Refusal;
use crate::system::files::folder_of;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::Ui;
use crate::workflow::options::Options;

pub struct Site {
    /// Only where there are several.
    pub name: Option<String>,
    pub workspace: Arc<Workspace>,
    pub code: Code,
    pub root: PathBuf,
    /// Each module's real folder.
    pub folders: BTreeMap<ModulePath, PathBuf>,
    /// A plan of the real directory, where a private copy might get other variables.
    pub plan_in_place: Option<Plan>,
}

impl Site {
    pub fn open(options: &Options, is_one_of_several: bool, ui: &Arc<dyn Ui>) -> Result<Self> {
        let workspace = options.open_workspace(ui)?.context("convert needs a directory")?;
        let plan_in_place = real_run::plan_in_place(&workspace)?;
        if let Some(warning) = workspace.sources.warnings.first() {
            bail!(Refusal::new(warning, "It may refer to a counted block. Mend it, and convert again."));
        }
        let folders = workspace.sources.modules().filter_map(|(module, folder)| {
            Some((module.clone(), folder_of(Path::new(&folder.files.first()?.name)).canonicalize().ok()?))
        });
        Ok(Self {
            name: options.environment().filter(|_| is_one_of_several).map(|environment| environment.name.clone()),
            code: workspace.sources.clone(),
            root: workspace.folder.canonicalize()?,
            folders: folders.collect(),
            plan_in_place,
            workspace,
        })
    }

    /// The modules whose code is in `folder`.
    pub fn modules_in<'s>(&'s self, folder: &'s Path) -> impl Iterator<Item = &'s ModulePath> {
        self.folders.iter().filter(move |(_, own)| *own == folder).map(|(module, _)| module)
    }

    /// Of the innermost call around a module that is the user's to edit.
    pub fn position_of_own_call(&self, module: &[Segment]) -> Option<Position> {
        self.workspace.sources.position(&Address::of_block(module.into(), "".into(), "".into()))
    }

    /// Says which environment an error is from.
    pub fn named_in<T>(&self, result: Result<T>) -> Result<T> {
        match &self.name {
            Some(name) => result.with_context(|| format!("in {}", printable(name))),
            None => result,
        }
    }
}
