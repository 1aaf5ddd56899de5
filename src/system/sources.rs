//! Loads the `.tf` files of a directory.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::model::address::ModulePath;
use crate::model::sources::Sources;
use crate::read::encoding::decode;
use crate::read::hcl;

/// Local modules are followed this deep, which also ends a module that calls itself.
const DEEPEST_MODULE: usize = 16;
const MOST_MODULES: usize = 2_000;

/// The configuration in `folder` and its local modules. What cannot be read is left out: Terraform judges the code.
pub fn read_sources(folder: &Path) -> Sources {
    let mut sources = Sources::default();
    let mut modules = vec![(ModulePath::default(), folder.to_owned())];
    for _ in 0..MOST_MODULES {
        let Some((module, folder)) = modules.pop() else { break };
        let parse = |path: PathBuf| {
            hcl::parse(module.clone(), tidy(&path).to_string_lossy().into_owned(), decode(fs::read(&path).ok()?).ok()?)
        };
        for file in code_files(&folder).into_iter().filter_map(parse) {
            let local =
                file.module_calls().filter(|(path, source)| path.len() <= DEEPEST_MODULE && source.starts_with('.'));
            modules.extend(local.map(|(path, source)| (path, folder.join(source))));
            sources.add(file);
        }
    }
    sources
}

fn code_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<_> = paths.filter(|path| is_code(path) && path.is_file() && !is_hidden(path)).collect();
    files.sort();
    files
}

pub fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "tf" || extension == "tofu")
}

/// Without `.` and `a/..`, and from the current directory where possible, as CI services want paths.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => {
                tidy.pop();
            }
            _ => tidy.push(part),
        }
    }
    std::env::current_dir().ok().and_then(|current| Some(tidy.strip_prefix(current).ok()?.to_owned())).unwrap_or(tidy)
}
