//! Finds the code that a plan file was made from.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::address::ModulePath;
use crate::code::{Code, Engine, Module};
use crate::model::configuration;
use crate::model::plan::Plan;
use crate::system::code::{data_folder, read_configuration};
use crate::system::files::folder_of;

/// Keeps the current directory's code, which several plans may share.
#[derive(Default)]
pub struct CodeFinder {
    here: FxHashMap<Engine, Code>,
}

impl CodeFinder {
    /// A plan does not say where it was made. So this tries the code beside the plan, and then the current directory.
    ///
    /// If neither fits the plan, the result is empty. It keeps the warnings, since an unreadable file may be the
    /// reason.
    pub fn find(&mut self, plan: &Plan, path: &Path) -> Code {
        let read = |folder: &Path| read_configuration(folder, &data_folder(folder), plan.engine);
        let real = |folder: &Path| -> Option<PathBuf> { folder.canonicalize().ok() };
        let (folder, here) = (folder_of(path), Path::new("."));
        let beside = if real(folder) == real(here) { Code::default() } else { read(folder) };
        if is_source_of(&beside, plan) {
            return beside;
        }
        let here = self.here.entry(plan.engine).or_insert_with(|| read(here));
        if is_source_of(here, plan) {
            return here.clone();
        }
        let mut none = Code::default();
        none.warnings = [&beside.warnings[..], &here.warnings].concat();
        none
    }
}

/// Whether the plan may have been made from this code: each module declares the plan's blocks, and repeats them as the
/// plan does. The second test is needed because the code from before a refactor has the same blocks.
fn is_source_of(code: &Code, plan: &Plan) -> bool {
    let declares_all = |module: &Module, planned: &configuration::Module| {
        let resources = planned.resources.keys().map(|(type_name, name)| format!("{type_name}.{name}"));
        resources.chain(planned.calls.keys().map(|name| format!("module.{name}"))).all(|name| module.declares(&name))
    };
    let fits = |(path, module): (&ModulePath, &Module)| {
        !module.unreadable.is_empty()
            || plan.configuration.module(path).is_none_or(|planned| declares_all(module, planned))
    };
    let has_root_blocks = |root: &Module| {
        root.blocks().any(|(_, block)| block.name().is_some() || block.kind == "output")
            && declares_all(root, &plan.configuration.root)
    };
    code.module(&[]).is_some_and(has_root_blocks)
        && code.modules().all(fits)
        && plan.declared().all(|address| code.repeats(address))
}
