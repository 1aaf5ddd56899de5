//! Variable files and backend configuration files, and which root module they are for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Root;
use crate::code::{Code, Engine, Kind, Node, Symbol};
use crate::system::code::surroundings::{EXAMPLE_FOLDERS, Surroundings};
use crate::system::code::{
    automatic_variable_files, data_folder, is_loaded_automatically, path_from, read_configuration, read_values,
};
use crate::system::files::folder_of;
use crate::system::terraform::workspace::Workspace;

const BACKEND_EXTENSIONS: [&str; 7] = ["tfbackend", "backend", "hcl", "conf", "config", "cfg", "tfvars"];
/// Words in the name of a file that shows how to write one.
const SAMPLE_WORDS: [&str; 4] = ["example", "sample", "template", "dist"];
/// `test` is not among them, since many environments have that name.
const FIXTURE_FOLDERS: [&str; 4] = ["tests", "fixtures", "testdata", "test-fixtures"];

/// The value of each variable or setting in a file, by its name. Two ways to write one list may compare as different.
type Values = BTreeMap<String, Value>;

/// `None` if the file cannot be read.
fn values_in(file: &Path) -> Option<Values> {
    let arguments = read_values(file).ok()?.arguments;
    Some(arguments.into_iter().map(|argument| (argument.name, comparable(&argument.value))).collect())
}

/// A string, a number or a boolean as JSON. Any other value is its spelling, in a list so that it equals no string.
fn comparable(value: &Node) -> Value {
    let constant =
        || serde_json::from_str(value.code()).ok().filter(|_| matches!(value.kind, Kind::Number | Kind::Constant));
    value.string().map(Value::from).or_else(constant).unwrap_or_else(|| [value.spelling()].into())
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn is_variable_file(file: &Path) -> bool {
    name_of(file).trim_end_matches(".json").ends_with(".tfvars")
}

/// Whether the way from a root to `path` leads through a folder of tests.
pub fn is_for_tests(root: &Path, path: &Path, surroundings: &Surroundings) -> bool {
    let is_test = |file: &Path| [".tftest.", ".tofutest.", "_test."].iter().any(|part| name_of(file).contains(part));
    let has_tests = |folder: &Path| surroundings.files.iter().any(|file| file.starts_with(folder) && is_test(file));
    path.ancestors()
        .take_while(|folder| !root.starts_with(folder))
        .any(|folder| FIXTURE_FOLDERS.contains(&&*name_of(folder)) || (name_of(folder) == "test" && has_tests(folder)))
}

fn is_sample(root: &Path, file: &Path) -> bool {
    let is_in_examples = path_from(root, file).iter().any(|folder| EXAMPLE_FOLDERS.iter().any(|name| folder == *name));
    // `prod.example.com.tfvars` is named after a domain.
    let name = name_of(file);
    let last_word =
        name.rsplit('.').find(|part| !["json", "tfvars", "auto"].contains(part) && !BACKEND_EXTENSIONS.contains(part));
    is_in_examples || last_word.is_some_and(|word| SAMPLE_WORDS.contains(&word))
}

/// The files around a root that `is_wanted` accepts, without samples and those of tests.
fn candidates<'s>(
    root: &'s Root<'_>,
    surroundings: &'s Surroundings,
    is_wanted: impl Fn(&Path) -> bool + 's,
) -> impl Iterator<Item = &'s PathBuf> {
    let files = surroundings.files.iter().filter(move |file| is_wanted(file));
    files.filter(|file| !is_sample(&root.folder, file) && !is_for_tests(&root.folder, file, surroundings))
}

/// The code that a file more likely belongs to than to the root: that of the nearest folder above it that has any.
/// A folder that holds the root too does not count, unless the file is directly in it.
fn other_module_around(root: &Root<'_>, file: &Path) -> Option<Code> {
    let is_apart =
        |folder: &&Path| !root.folder.starts_with(folder) || (*folder == folder_of(file) && *folder != root.folder);
    let mut code = file
        .ancestors()
        .skip(1)
        .take_while(is_apart)
        .map(|folder| read_configuration(folder, &data_folder(folder), Engine::OpenTofu));
    code.find(|code| code.modules().any(|(_, folder)| !folder.files.is_empty()))
}

/// The variable files among `all` that no selected environment reads, and that may give the root other keys.
pub fn unselected_variable_files(root: &Root<'_>, all: &[PathBuf]) -> Vec<PathBuf> {
    let read = [
        automatic_variable_files(&root.folder),
        root.workspaces().flat_map(|workspace| root.given_files(workspace)).collect(),
    ];
    let read: Vec<PathBuf> = read.concat().iter().filter_map(|file| file.canonicalize().ok()).collect();
    // An automatic file may be a copy of one environment's, which the others replace with theirs.
    let mut common = automatic_variable_files(&root.folder);
    common.retain(|file| all.iter().all(|optional| values_in(optional) != values_in(file)));
    let gives_same_keys = |workspace: &Workspace, file: &PathBuf| {
        let selected =
            key_values(root, &[automatic_variable_files(&root.folder), root.given_files(workspace)].concat());
        let other = key_values(root, &[&common[..], std::slice::from_ref(file)].concat());
        let is_set_by_option = root.keys.variables.iter().any(|name| workspace.is_given(name));
        !root.keys.has_others && !is_set_by_option && selected.is_some() && selected == other
    };
    let unread = all.iter().filter(|file| file.canonicalize().is_ok_and(|real| !read.contains(&real)));
    unread.filter(|file| !root.workspaces().any(|workspace| gives_same_keys(workspace, file))).cloned().collect()
}

/// The variable files that are meant for this root, and that it reads only with `-var-file`.
pub fn variable_files(root: &Root<'_>, surroundings: &Surroundings) -> Vec<PathBuf> {
    let code = &root.selected[0].1.code;
    let is_for_root = |file: &&PathBuf| {
        let Some(values) = values_in(file) else { return other_module_around(root, file).is_none() };
        let (declared, foreign): (Vec<_>, Vec<_>) = values.keys().partition(|name| code.declares_variable(name));
        let is_claimed = || {
            other_module_around(root, file)
                .is_some_and(|other| declared.iter().all(|name| other.declares_variable(name)))
        };
        // Many root modules have a variable such as `region`, so a file in another folder has to fit well.
        let fits = foreign.is_empty()
            || declared.iter().any(|name| root.keys.variables.contains(*name))
            || (!declared.is_empty() && file.starts_with(&root.folder));
        fits && !is_claimed()
    };
    // `-var-file` takes any name. If it is given `vars/dev.json`, then `vars/prod.json` is probably a variable file
    // too.
    let given: Vec<_> = root.workspaces().flat_map(|workspace| root.given_files(workspace)).collect();
    let is_like = |file: &Path, given: &PathBuf| {
        let is_beside = file.parent() == given.parent() && file.extension() == given.extension();
        let sets_variables =
            || values_in(file).is_some_and(|values| values.keys().any(|name| code.declares_variable(name)));
        (is_beside || file.file_name() == given.file_name()) && sets_variables()
    };
    let sets_keys = |file: &Path| {
        let is_data = file.extension().is_some_and(|extension| extension == "json" || extension == "vars");
        let fits = |values: Values| {
            values.keys().all(|name| code.declares_variable(name))
                && values.keys().any(|name| root.keys.variables.contains(name))
        };
        is_data && file.starts_with(&root.folder) && values_in(file).is_some_and(fits)
    };
    let is_wanted =
        |file: &Path| is_variable_file(file) || sets_keys(file) || given.iter().any(|given| is_like(file, given));
    let files = candidates(root, surroundings, is_wanted).filter(|file| !is_backend_file(root, file));
    let optional = files.filter(|file| !is_loaded_automatically(file) || folder_of(file) != root.folder);
    optional.filter(is_for_root).cloned().collect()
}

/// The values of the variables that the keys are made from, when these files are read in order. `None` if one of the
/// files cannot be read.
fn key_values(root: &Root<'_>, paths: &[PathBuf]) -> Option<Values> {
    let files: Vec<_> = paths.iter().map(|path| read_values(path).ok()).collect::<Option<_>>()?;
    let value = |name: &String| {
        let last = root.selected[0].1.code.assignments(&Symbol::new(&[], format!("var.{name}")), &files).pop()?;
        Some((name.clone(), comparable(&last.argument.value)))
    };
    Some(root.keys.variables.iter().filter_map(value).collect())
}

/// Whether a file could be given to `init -backend-config`: it has nothing but settings of the root's backend.
fn is_backend_file(root: &Root<'_>, file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    let is_named_so = || path_from(&root.folder, file).to_string_lossy().contains("backend");
    let is_setting = |name: &String| root.selected[0].1.backend_setting(name).is_some();
    BACKEND_EXTENSIONS.iter().any(|known| extension == *known)
        && (extension != "tfvars" || is_named_so())
        && values_in(file).is_some_and(|values| !values.is_empty() && values.keys().all(is_setting))
}

/// The root's backend configuration files that lead to no selected state.
pub fn unselected_backend_files(root: &Root<'_>, surroundings: &Surroundings) -> Vec<PathBuf> {
    let is_in_use = |file: &Path| {
        // A list or an object is known only by its code, so it cannot be compared.
        let values: Values = values_in(file).into_iter().flatten().filter(|(_, value)| !value.is_array()).collect();
        root.workspaces()
            .any(|workspace| values.iter().all(|(name, value)| workspace.backend_setting(name) == Some(value)))
    };
    let files = candidates(root, surroundings, |file| is_backend_file(root, file));
    files.filter(|file| !is_in_use(file) && other_module_around(root, file).is_none()).cloned().collect()
}

/// The name of the environment that a file is for: `prod` for `prod.tfvars`, and for `envs/prod/backend.hcl`.
pub fn environment_name(file: &Path) -> String {
    const GENERAL: [&str; 8] = ["", "terraform", "backend", "variables", "vars", "config", "main", "auto"];
    let name = name_of(file);
    let stem = name.trim_end_matches(".json").rsplit_once('.').map_or("", |(stem, _)| stem);
    let part = stem.split('.').find(|part| !GENERAL.contains(part));
    let part = part.map(|part| part.trim_start_matches("backend-").trim_end_matches("-backend"));
    part.map_or_else(|| name_of(folder_of(file)), str::to_owned)
}
