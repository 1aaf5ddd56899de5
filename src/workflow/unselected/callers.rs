//! Other directories that read a changed file: through a module call, a link or a Terragrunt `source`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::inputs::{is_for_tests, is_variable_file};
use super::{Inclusion, Root, Sign, init_command};
use crate::address::ModulePath;
use crate::code::{Code, Engine, FileKind};
use crate::system::code::roots::{UNIT_FILES, has_examples, is_unit};
use crate::system::code::surroundings::{EXAMPLE_FOLDERS, Surroundings};
use crate::system::code::{data_folder, is_loaded_automatically, path_from, read_configuration, shown_path};
use crate::system::files::folder_of;
use crate::system::terraform::environment::Environment;

/// Where a module for others to use keeps the modules that call it.
const WRAPPER_FOLDERS: [&str; 2] = ["modules", "wrappers"];

/// A folder with code, as a root module would read it.
struct Directory {
    /// The real folder of each module, and the real path of each of its files.
    modules: BTreeMap<ModulePath, (PathBuf, Vec<PathBuf>)>,
    /// The real path of the file that has its backend.
    backend_file: Option<PathBuf>,
    /// Whether it may read more than `modules` shows. That is so if a file cannot be read, if a call's source is
    /// computed, or if a source is a git address that may be this very repository.
    has_gaps: bool,
}

impl Directory {
    fn read(folder: &Path) -> Self {
        let real = |path: &Path| path.canonicalize().ok();
        let mut directory = Self { modules: BTreeMap::new(), backend_file: None, has_gaps: false };
        // The two engines read different files only where there are .tofu files.
        let mut all: Vec<Code> = vec![read_configuration(folder, &data_folder(folder), Engine::OpenTofu)];
        if all[0].modules().flat_map(|(_, code)| &code.files).any(|file| file.kind.is_tofu) {
            all.push(read_configuration(folder, &data_folder(folder), Engine::Terraform));
        }
        directory.has_gaps = all.iter().any(|code| !code.warnings.is_empty());
        for (module, code) in all.iter().flat_map(Code::modules) {
            directory.has_gaps |=
                code.calls().any(|(_, source)| source.is_none_or(|source| folder_on_branch(&source).is_some()));
            for file in &code.files {
                let path = Path::new(&file.name);
                let (Some(place), Some(real)) = (real(folder_of(path)), real(path)) else { continue };
                if module.is_empty() && file.backend().is_some() {
                    directory.backend_file = Some(real.clone());
                }
                directory.modules.entry(module.clone()).or_insert((place, Vec::new())).1.push(real);
            }
        }
        directory
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.modules.values().flat_map(|(_, files)| files)
    }

    /// The modules that read a changed file. A new file is read by the modules in its folder.
    fn changed_modules<'d>(&'d self, changed: &'d BTreeSet<PathBuf>) -> impl Iterator<Item = &'d ModulePath> {
        let reads = |folder: &Path, files: &[PathBuf]| {
            changed.iter().any(|file| files.contains(file) || folder_of(file) == folder)
        };
        self.modules.iter().filter(move |(_, (folder, files))| reads(folder, files)).map(|(module, _)| module)
    }

    /// Whether it is part of the changed module's own repository, as `modules/http` is beside `examples/`.
    ///
    /// A module for others to use keeps its inputs, so such a caller needs no change.
    fn is_wrapper(&self, folder: &Path, changed: &BTreeSet<PathBuf>) -> bool {
        let is_of_wrappers = |above: &&Path| WRAPPER_FOLDERS.iter().any(|name| above.ends_with(name));
        let package = folder.ancestors().take(2).find(is_of_wrappers).and_then(Path::parent);
        package.is_some_and(|package| {
            has_examples(package)
                && self.changed_modules(changed).all(|module| self.modules[module].0.starts_with(package))
        })
    }

    /// Whether it has the module only by calling a selected root, whose `moved` blocks suit every caller.
    fn inherits_moves(&self, module: &ModulePath, roots: &[Root<'_>]) -> bool {
        let around = (1..=module.len()).filter_map(|depth| self.modules.get(&module[..depth]));
        around.into_iter().any(|(folder, _)| roots.iter().any(|root| root.folder == *folder && root.keys.are_fixed()))
    }
}

/// The signs of other directories that read a changed file. Each comes with the real path of its directory.
pub fn find(roots: &[Root<'_>], changed: &BTreeSet<PathBuf>, surroundings: &Surroundings) -> Vec<(PathBuf, Sign)> {
    let code = surroundings
        .files
        .iter()
        .filter(|file| FileKind::of(&file.file_name().unwrap_or_default().to_string_lossy()).is_some());
    let folders: BTreeSet<&Path> =
        code.clone().map(|file| folder_of(file)).chain(surroundings.neighbours.iter().map(PathBuf::as_path)).collect();
    let all: BTreeMap<&Path, Directory> = folders.into_iter().map(|folder| (folder, Directory::read(folder))).collect();
    let readers: BTreeMap<&Path, &Directory> = all
        .iter()
        .filter(|(_, directory)| directory.changed_modules(changed).next().is_some())
        .map(|(folder, directory)| (*folder, directory))
        .collect();
    let is_selected =
        |folder: &Path| roots.iter().any(|root| folder.canonicalize().is_ok_and(|real| real == root.folder));

    let (mut signs, mut sourced) = (Vec::new(), BTreeSet::new());
    let terragrunt = surroundings.files.iter().filter(|file| is_terragrunt_file(file) || is_stack_file(file));
    let unclear = code.filter(|file| all[folder_of(file)].has_gaps && !readers.contains_key(folder_of(file)));
    let units: Vec<&Path> = surroundings
        .files
        .iter()
        .filter(|file| UNIT_FILES.iter().any(|name| file.ends_with(name)))
        .map(|file| folder_of(file))
        .dedup()
        .filter(|folder| is_unit(folder))
        .collect();
    for file in terragrunt.chain(unclear) {
        let named = sources_named_in(file, &readers);
        let Some(module) = named.first().map(|module| shown_path(module)) else { continue };
        sourced.extend(named);
        let reading: Vec<_> = units.iter().filter(|unit| is_terragrunt_file(file) && includes(unit, file)).collect();
        for unit in reading.iter().filter(|unit| !is_selected(unit)) {
            let (name, text) =
                (shown_path(unit), format!("Terragrunt runs the code of {module} for {}", shown_path(unit)));
            let environment = Environment { directory: name.clone().into(), name, ..Environment::default() };
            signs.push((unit.to_path_buf(), Sign::new(text, Inclusion::As { environment, init: None })));
        }
        if reading.is_empty() && !is_selected(folder_of(file)) {
            let text = match is_terragrunt_file(file) {
                true => format!("Terragrunt runs the code of {module} for {}", shown_path(file)),
                false => format!("{} may call {module}", shown_path(file)),
            };
            signs.push((folder_of(file).to_owned(), Sign::new(text, Inclusion::Unknown)));
        }
    }

    for (&folder, directory) in readers.iter().filter(|(folder, _)| !is_selected(folder)) {
        let others = || readers.iter().filter(|(other, _)| **other != folder).flat_map(|(_, other)| other.files());
        let is_used = sourced.contains(folder) || others().any(|file| folder_of(file) == folder);
        let has_state = ["terraform.tfstate", "terraform.tfstate.d"].iter().any(|name| folder.join(name).exists());
        let is_initialised = data_folder(folder).join("terraform.tfstate").exists();
        let is_borrowed = |file: &PathBuf| linked_from_elsewhere(file, folder, &readers);
        // The source of a unit has an empty backend block, which Terragrunt fills in.
        let is_filled_in = sourced.contains(folder) && roots[0].selected[0].1.program.is_terragrunt();
        let has_backend = !is_filled_in && directory.backend_file.as_ref().is_some_and(|file| !is_borrowed(file));
        let is_applied = has_state || is_initialised || has_backend;
        let is_wrapper = directory.is_wrapper(folder, changed);
        let is_only_a_module =
            !is_applied && (is_used || is_wrapper || is_for_tests(&roots[0].folder, folder, surroundings));
        if is_only_a_module || directory.changed_modules(changed).all(|module| directory.inherits_moves(module, roots))
        {
            continue;
        }
        let is_example =
            folder.parent().is_some_and(|parent| EXAMPLE_FOLDERS.iter().any(|name| parent.ends_with(name)));
        let sign = if is_applied || is_example {
            let needs_init = !is_initialised && (has_backend || !data_folder(folder).exists());
            Sign::new(
                format!("the directory {} uses this code too", shown_path(folder)),
                inclusion(folder, needs_init, &roots[0], surroundings),
            )
        } else {
            Sign::new(
                format!("the directory {} uses this code too, but has no state here", shown_path(folder)),
                Inclusion::Unknown,
            )
        };
        signs.push((folder.to_owned(), sign));
    }
    signs
}

/// Whether a file of `folder` is one that another directory links into its root module.
fn linked_from_elsewhere(file: &PathBuf, folder: &Path, readers: &BTreeMap<&Path, &Directory>) -> bool {
    let is_linked =
        |(other, directory): (&&Path, &&Directory)| *other != folder && directory.backend_file.as_ref() == Some(file);
    folder_of(file) == folder && readers.iter().any(is_linked)
}

/// Another directory is planned with the variable files that have the selected ones' names, or else with its only one.
fn inclusion(folder: &Path, needs_init: bool, root: &Root<'_>, surroundings: &Surroundings) -> Inclusion {
    let selected = root.selected[0].1;
    let mut files = selected.variable_files();
    files.retain(|file| folder.join(file).is_file());
    let optional = surroundings
        .files
        .iter()
        .filter(|file| folder_of(file) == folder && is_variable_file(file) && !is_loaded_automatically(file));
    if let ([], [only]) = (&files[..], &optional.collect::<Vec<_>>()[..]) {
        files.push(path_from(folder, only));
    }
    let environment = Environment {
        name: shown_path(folder),
        directory: shown_path(folder).into(),
        arguments: files.iter().map(|file| format!("-var-file={}", file.display())).collect(),
        ..Environment::default()
    };
    let init = needs_init.then(|| init_command(&selected.program, &environment.directory, &[]));
    Inclusion::As { environment, init }
}

/// Whether a unit may take its `source` from this file: its own, a `terragrunt.hcl` above it, or one that it names.
fn includes(unit: &Path, file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    match UNIT_FILES.contains(&&*name) {
        true => unit.starts_with(folder_of(file)),
        false => {
            UNIT_FILES.iter().any(|own| fs::read_to_string(unit.join(own)).is_ok_and(|text| text.contains(&*name)))
        }
    }
}

/// A component of a Terraform stack has a `source`, as a module call does.
fn is_stack_file(file: &Path) -> bool {
    [".tfcomponent.hcl", ".tfstack.hcl"].iter().any(|end| file.to_string_lossy().ends_with(end))
}

/// Any `.hcl` file counts, since a Terragrunt unit may include it and take its `source` from there.
fn is_terragrunt_file(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_for_another_program =
        is_stack_file(file) || [".tftest.", ".tofutest.", ".lock.", ".pkr."].iter().any(|part| name.contains(part));
    name.trim_end_matches(".json").ends_with(".hcl") && !is_for_another_program
}

/// The folders among `readers` that a `source` in the file may lead to.
///
/// Only the end of `"${get_repo_root()}/modules//pool"` is known, so it may be any folder that ends with
/// `modules/pool`. A source with a tag is not reached by a change, since it stays at that version.
fn sources_named_in<'r>(file: &Path, readers: &BTreeMap<&'r Path, &Directory>) -> Vec<&'r Path> {
    static SOURCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^[^#\n]*?\bsource"?\s*[=:]\s*(?:"((?:\$\{[^}]*\}|[^"\n])*)"|\w)"#)
            .expect("the pattern is valid")
    });
    let text = fs::read_to_string(file).unwrap_or_default();
    let mut named = Vec::new();
    // Other programs have .hcl files too.
    if is_terragrunt_file(file) && !text.contains("terraform") {
        return named;
    }
    for source in SOURCE.captures_iter(&text).map(|found| found.get(1).map_or("${}", |source| source.as_str())) {
        let leads_to = |folder: &Path| match source.rsplit_once('}') {
            _ if folder_on_branch(source).is_some_and(|within| folder.ends_with(within)) => true,
            _ if source.contains("?ref=") => false,
            Some((_, end)) => {
                folder.ends_with(end.split('/').filter(|part| !["", ".", ".."].contains(part)).collect::<PathBuf>())
            }
            None if source.starts_with(['.', '/']) => {
                folder_of(file).join(source).canonicalize().is_ok_and(|real| real == folder)
            }
            None => false,
        };
        named.extend(readers.keys().copied().filter(|folder| leads_to(folder)));
    }
    named
}

/// The folder within a git source, such as `modules/pool` in
/// `git::https://example.com/infra.git//modules/pool`, if the source follows a main branch.
fn folder_on_branch(source: &str) -> Option<&str> {
    let (address, query) = source.split_once('?').unwrap_or((source, ""));
    let version = query.split('&').find_map(|part| part.strip_prefix("ref="));
    let is_git = ["git::", "git@", "github.com/", "bitbucket.org/"].iter().any(|start| address.starts_with(start));
    let (repository, folder) = address.rsplit_once("//")?;
    let follows_branch =
        version.is_none_or(|version| ["main", "master", "trunk", "develop", "HEAD"].contains(&version));
    (is_git && follows_branch && !repository.ends_with(':')).then_some(folder)
}
