//! Finds the root modules that a folder stands for: the Terragrunt units below it, or a module's examples.

use std::path::{Path, PathBuf};

use super::surroundings::EXAMPLE_FOLDERS;
use super::test_files::{entries, is_code_file};

pub const UNIT_FILES: [&str; 2] = ["terragrunt.hcl", "terragrunt.hcl.json"];

/// The folder itself, unless it has no code of its own and holds units or examples.
pub fn roots_in(folder: &Path) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    if !has_code(folder) && !is_unit(folder) {
        roots = units_below(folder);
        if roots.is_empty() && EXAMPLE_FOLDERS.iter().any(|name| folder.ends_with(name)) {
            roots = subfolders(folder).into_iter().filter(|example| has_code(example)).collect();
        }
    }
    if roots.is_empty() { vec![folder.to_owned()] } else { roots }
}

/// A `terragrunt.hcl` with units below it is one that those include, unless Terragrunt has run there or it has code.
pub fn is_unit(folder: &Path) -> bool {
    UNIT_FILES.iter().any(|name| folder.join(name).is_file())
        && (folder.join(".terragrunt-cache").exists() || has_code(folder) || units_below(folder).is_empty())
}

pub fn has_examples(folder: &Path) -> bool {
    EXAMPLE_FOLDERS.iter().any(|name| folder.join(name).is_dir())
}

fn units_below(folder: &Path) -> Vec<PathBuf> {
    let with_those_below =
        |inner: PathBuf| is_unit(&inner).then(|| inner.clone()).into_iter().chain(units_below(&inner));
    subfolders(folder).into_iter().flat_map(with_those_below).collect()
}

fn has_code(folder: &Path) -> bool {
    entries(folder).iter().any(|path| is_code_file(path))
}

/// In order, without hidden folders and links.
fn subfolders(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|path| path.is_dir() && !path.is_symlink()).collect()
}
