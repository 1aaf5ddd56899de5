//! Finds the files around a configuration: those of its repository, or else of the folders near it.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::is_code;

/// The folders in which a module keeps its examples.
pub const EXAMPLE_FOLDERS: [&str; 2] = ["examples", "example"];
const MAX_FOLDERS: usize = 50_000;
/// How far the search climbs where no repository says what belongs together.
const LEVELS_ABOVE: usize = 2;
/// Folders that programs fill, and that hold none of the user's code.
const GENERATED: [&str; 7] =
    [".git", ".terragrunt-cache", ".tfrekey", ".venv", ".cache", "node_modules", "__pycache__"];

/// Folders in which unrelated projects lie side by side.
const SHARED: [&str; 8] = ["/home", "/Users", "/mnt", "/opt", "/srv", "/tmp", "/var", "/var/tmp"];

#[derive(Default)]
pub struct Surroundings {
    /// The folder of each file is a real path, but the file itself may be a link.
    pub files: BTreeSet<PathBuf>,
    /// The folders next to the searched ones in a place such as the home directory. They are mostly other projects.
    pub neighbours: BTreeSet<PathBuf>,
    /// Why the search may have missed something.
    pub gaps: Vec<String>,
}

impl Surroundings {
    /// `folders` are real paths.
    pub fn of(folders: &BTreeSet<PathBuf>) -> Self {
        Self::search(folders, MAX_FOLDERS)
    }

    fn search(folders: &BTreeSet<PathBuf>, most_folders: usize) -> Self {
        let mut found = Self::default();
        let mut seen: BTreeSet<PathBuf> = folders.iter().map(|folder| top_of(folder).to_owned()).collect();
        for shared in seen.iter().filter_map(|top| top.parent()).filter(|parent| is_shared_place(parent)) {
            let entries = fs::read_dir(shared).into_iter().flatten().flatten();
            found.neighbours.extend(entries.map(|entry| entry.path()).filter(|path| path.is_dir()));
        }
        let mut waiting: VecDeque<PathBuf> = seen.iter().cloned().collect();
        while let Some(folder) = waiting.pop_front() {
            if seen.len() - waiting.len() > most_folders {
                found.gaps.push(format!("it stopped after {most_folders} folders, at {}", folder.display()));
                break;
            }
            let entries = fs::read_dir(&folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            let entries = entries.unwrap_or_else(|error| {
                found.gaps.push(format!("{} cannot be read ({error})", folder.display()));
                Vec::new()
            });
            // A variable file in the home directory is no reason to search all of that.
            let descends = !is_shared_place(&folder) || entries.iter().any(|entry| is_code(&entry.path()));
            for path in entries.iter().map(fs::DirEntry::path) {
                if path.is_file() {
                    found.files.insert(path);
                } else if descends
                    && let Ok(real) = path.canonicalize()
                    && real.is_dir()
                    && !is_generated(&path)
                    && !(path.is_symlink() && is_shared_place(&real))
                    && seen.insert(real.clone())
                {
                    waiting.push_back(real);
                }
            }
        }
        found
    }
}

/// The outermost repository around a folder, or else a folder a little above it.
fn top_of(folder: &Path) -> &Path {
    let above = || folder.ancestors().take_while(|above| !is_shared_place(above));
    let repository = above().filter(|above| above.join(".git").exists()).last();
    repository.or_else(|| above().take(LEVELS_ABOVE + 1).last()).unwrap_or(folder)
}

/// Whether unrelated projects lie side by side in it, as in `/srv` or the home directory.
fn is_shared_place(folder: &Path) -> bool {
    let is_it = |place: PathBuf| place.canonicalize().is_ok_and(|place| place == folder);
    let is_near_top = folder.parent().is_none() || SHARED.iter().any(|place| is_it(place.into()));
    is_near_top || env::home_dir().is_some_and(is_it) || is_it(env::temp_dir())
}

fn is_generated(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    // TF_DATA_DIR can give a data directory any name.
    name.starts_with(".terraform") || GENERATED.contains(&&*name) || folder.join("modules/modules.json").is_file()
}

#[test]
fn a_search_that_stops_early_says_so() {
    let temporary = tempfile::tempdir().unwrap();
    let top = temporary.path().canonicalize().unwrap();
    for folder in [".git", "app/.terraform", "a/b/c/d/e/f"] {
        fs::create_dir_all(top.join(folder)).unwrap();
        fs::write(top.join(folder).join("main.tf"), "").unwrap();
    }
    let [whole, part] = [8, 7].map(|most| Surroundings::search(&[top.join("app")].into(), most));
    assert_eq!((whole.files, whole.gaps.len()), ([top.join("a/b/c/d/e/f/main.tf")].into(), 0));
    assert_eq!((part.files.len(), part.gaps.len()), (0, 1));
}
