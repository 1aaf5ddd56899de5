//! Finds the files of `terraform test`, and the folders that they test.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::code::FileKind;

/// Finds the test files at any depth, since `-test-directory` can name any folder below a module.
pub fn find_tests(folder: &Path, found: &mut BTreeSet<PathBuf>) {
    for path in entries(folder) {
        let stem = path.file_stem().filter(|_| path.extension().is_some_and(|last| last == "hcl" || last == "json"));
        let kind = stem.and_then(|stem| Path::new(stem).extension());
        if path.is_dir() && (!path.is_symlink() || path.ends_with("tests")) {
            find_tests(&path, found);
        } else if kind.is_some_and(|kind| kind == "tftest" || kind == "tofutest" || kind == "tfmock") {
            found.insert(path);
        }
    }
}

/// The folders in which `terraform test` would run a file: the nearest with code, and the one that has it in `tests`.
pub fn roots_of_test(path: &Path) -> BTreeSet<&Path> {
    let nearest = path.ancestors().skip(1).find(|folder| entries(folder).iter().any(|file| is_code_file(file)));
    let above = path.parent().filter(|folder| folder.ends_with("tests")).and_then(Path::parent);
    nearest.into_iter().chain(above).collect()
}

pub fn is_code_file(path: &Path) -> bool {
    FileKind::of(&path.file_name().unwrap_or_default().to_string_lossy()).is_some() && path.is_file()
}

/// The entries of a folder in order, without the hidden ones.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    visible.map(|entry| entry.path()).collect::<BTreeSet<_>>().into_iter().collect()
}
