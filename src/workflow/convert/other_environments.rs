//! Who else may use the code, outside the proof.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Located;
use super::site::Site;
use crate::base::text::words::{contains_words, listed};
use crate::model::sources::{Engine, FileKind};
use crate::system::sources::{data_folder, read_sources, tidy};

/// How far other root modules and variable files are looked for.
const DEEPEST: usize = 4;
const MOST_FOLDERS: usize = 500;

pub fn warnings(sites: &[Site], groups: &[Located<'_>], adds_moved: bool) -> Vec<String> {
    let risk = match adds_moved {
        true => "With another list, the moved blocks would move the wrong objects.",
        false => "Each needs its own `tfrekey apply`.",
    };
    let roots: BTreeSet<_> = sites.iter().map(|site| &site.root).collect();
    let (mut workspaces, mut variables) = (BTreeSet::new(), BTreeSet::new());
    for root in &roots {
        let own: Vec<_> = sites.iter().filter(|site| site.root == **root).map(|site| &site.workspace).collect();
        let others = own[0]
            .names()
            .unwrap_or_default()
            .into_iter()
            .filter(|name| own.iter().all(|workspace| workspace.name != *name));
        workspaces.extend(others.filter(|name| !own[0].is_empty(name)));
        let given: Vec<_> = own
            .iter()
            .flat_map(|workspace| workspace.variable_files())
            .filter_map(|file| root.join(file).canonicalize().ok())
            .collect();
        let files = folders_below(root, 2)
            .into_iter()
            .filter(|folder| folder == *root || !has_code(folder))
            .flat_map(|folder| entries(&folder));
        variables.extend(files.filter(|file| is_optional_variables(file) && !given.contains(file)));
    }
    let shown = |paths: &BTreeSet<PathBuf>| listed(paths.iter().map(|path| tidy(path).display().to_string()), 5);
    let (callers, unread) = (other_callers(&roots, groups), unread_files(sites, groups));
    let outside: BTreeSet<_> = groups
        .iter()
        .map(|(folder, _)| (*folder).clone())
        .filter(|folder| !roots.iter().any(|root| folder.starts_with(root)))
        .collect();
    let warnings = [
        (
            !workspaces.is_empty(),
            format!("not proved in other workspaces: {}. {risk} Add --all-workspaces.", listed(&workspaces, 5)),
        ),
        (
            !variables.is_empty(),
            format!(
                "not proved with other variable files: {}. {risk} Name each in an [[environment]] of .tfrekey.toml.",
                shown(&variables)
            ),
        ),
        (
            !callers.is_empty(),
            format!(
                "other directories call this code: {}. Without moves of their own, they would recreate its objects. Add each root module with -C.",
                shown(&callers)
            ),
        ),
        (
            callers.is_empty() && !outside.is_empty(),
            format!(
                "{} may have other callers. Without moves of their own, they would recreate its objects.",
                shown(&outside)
            ),
        ),
        (
            !unread.is_empty(),
            format!("not rewritten, though they name a converted block: {}. Check them by hand.", shown(&unread)),
        ),
    ];
    warnings.into_iter().filter_map(|(applies, warning)| applies.then_some(warning)).collect()
}

/// One that Terraform does not load by itself.
fn is_optional_variables(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.trim_end_matches(".json")
        .strip_suffix(".tfvars")
        .is_some_and(|stem| stem != "terraform" && !stem.ends_with(".auto"))
}

/// Directories of the same repository that call a converted module, and that no selected one calls.
fn other_callers(roots: &BTreeSet<&PathBuf>, groups: &[Located<'_>]) -> BTreeSet<PathBuf> {
    let called = |folder: &Path| -> BTreeSet<PathBuf> {
        let sources = read_sources(folder, &data_folder(folder), Engine::OpenTofu);
        let files = sources.folders().flat_map(|(_, module)| &module.files);
        // A file that is a link counts for the folder that it leads to.
        files
            .filter_map(|file| Some(Path::new(&file.name).canonicalize().ok()?.parent()?.to_owned()))
            .chain([folder.to_owned()])
            .collect()
    };
    let proved: BTreeSet<_> = roots.iter().flat_map(|root| called(root)).collect();
    let top = |root: &&PathBuf| root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root).to_owned();
    let folders =
        roots.iter().map(top).collect::<BTreeSet<_>>().into_iter().flat_map(|top| folders_below(&top, DEEPEST));
    let calls =
        |folder: &PathBuf| called(folder).iter().any(|own| groups.iter().any(|(converted, _)| *converted == own));
    folders.filter(|folder| !proved.contains(folder) && has_code(folder) && calls(folder)).collect()
}

/// Tests, and the files that only the other engine reads.
fn unread_files(sites: &[Site], groups: &[Located<'_>]) -> BTreeSet<PathBuf> {
    let read = sites.iter().flat_map(|site| site.workspace.sources.folders()).flat_map(|(_, folder)| &folder.files);
    let read: BTreeSet<_> = read.filter_map(|file| Path::new(&file.name).canonicalize().ok()).collect();
    let mut found = BTreeSet::new();
    for (folder, group) in groups {
        let is_test =
            |file: &PathBuf| [".tftest.", ".tofutest."].iter().any(|kind| file.to_string_lossy().contains(kind));
        let own = entries(folder).into_iter().filter(|file| is_test(file) || is_code(file));
        let files = own.chain(entries(&folder.join("tests")).into_iter().filter(is_test));
        let names_a_block = |text: String| group.blocks.iter().any(|block| contains_words(&text, &block.name));
        let is_unread = |file: &PathBuf| file.is_file() && file.canonicalize().is_ok_and(|real| !read.contains(&real));
        found.extend(files.filter(|file| is_unread(file) && fs::read_to_string(file).is_ok_and(names_a_block)));
    }
    found
}

fn is_code(file: &Path) -> bool {
    FileKind::of(&file.file_name().unwrap_or_default().to_string_lossy()).is_some()
}

fn has_code(folder: &Path) -> bool {
    entries(folder).iter().any(|file| is_code(file))
}

/// Without hidden ones.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).map(|entry| entry.path()).collect()
}

/// Nearest first, with `top` itself.
fn folders_below(top: &Path, depth: usize) -> Vec<PathBuf> {
    let (mut all, mut done) = (vec![top.to_owned()], 0);
    for _ in 0..depth {
        let next: Vec<_> = all[done..]
            .iter()
            .flat_map(|folder| entries(folder))
            .filter(|path| path.is_dir() && !path.is_symlink())
            .collect();
        done = all.len();
        all.extend(next.into_iter().take(MOST_FOLDERS.saturating_sub(done)));
    }
    all
}
