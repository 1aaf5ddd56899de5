//! Finds the code that a plan file was made from.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::model::plan::Plan;
use crate::model::sources::{Engine, Sources};
use crate::system::files::folder_of;
use crate::system::sources::{data_folder, read_sources};

/// Keeps the current directory's code, which several plans may share.
#[derive(Default)]
pub struct CodeFinder {
    here: FxHashMap<Engine, Sources>,
}

impl CodeFinder {
    /// A plan does not say where it was made, so its code is that beside it or here, if that fits the plan.
    /// Otherwise there is none, but a file that cannot be read may be the reason, so its warning is kept.
    pub fn find(&mut self, plan: &Plan, path: &Path) -> Sources {
        let read = |folder: &Path| read_sources(folder, &data_folder(folder), plan.engine);
        let real = |folder: &Path| -> Option<PathBuf> { folder.canonicalize().ok() };
        let (folder, here) = (folder_of(path), Path::new("."));
        let beside = if real(folder) == real(here) { Sources::default() } else { read(folder) };
        if beside.is_source_of(plan) {
            return beside;
        }
        let here = self.here.entry(plan.engine).or_insert_with(|| read(here));
        if here.is_source_of(plan) {
            return here.clone();
        }
        let mut none = Sources::default();
        none.warnings = [&beside.warnings[..], &here.warnings].concat();
        none
    }
}
