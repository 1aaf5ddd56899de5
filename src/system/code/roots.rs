//! Finds the root modules that a folder stands for: the Terragrunt units below it, or a module's examples.

use std::fs;
use std::path::{Path, PathBuf};

use super::surroundings::EXAMPLE_FOLDERS;
use crate::code::FileKind;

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

fn units_below(folder: &Path) -> Vec<PathBuf> {
    let with_those_below =
        |inner: PathBuf| is_unit(&inner).then(|| inner.clone()).into_iter().chain(units_below(&inner));
    subfolders(folder).into_iter().flat_map(with_those_below).collect()
}

fn has_code(folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| FileKind::of(&entry.file_name().to_string_lossy()).is_some())
}

/// In order, without hidden folders and links.
fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut folders: Vec<_> =
        visible.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect();
    folders.sort();
    folders
}
