//! Looks for signs of environments that a change of the code would reach, though the user has not selected them.
//!
//! `moved` blocks that are right for dev can be wrong for prod, and prod reads the same files. A sign is anything that
//! suggests such an environment: another workspace, a variable file, or a directory that calls the module.

pub mod blocks;
mod callers;
mod inputs;
pub mod keys;
mod states;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::input;
use super::options::Options;
use crate::system::code::surroundings::Surroundings;
use crate::system::code::{path_from, shown_path};
use crate::system::files::{folder_of, is_stdin};
use crate::system::terraform::environment::Environment;
use crate::system::terraform::options::variables;
use crate::system::terraform::program::Program;
use crate::system::terraform::workspace::Workspace;
use keys::KeyInputs;

/// A root module, with those of its environments that are selected.
#[derive(Clone)]
pub struct Root<'w> {
    /// The real path of its folder.
    pub folder: PathBuf,
    /// There is always at least one.
    pub selected: Vec<(&'w Options, &'w Workspace)>,
    /// What the `moved` blocks in this folder depend on.
    pub keys: KeyInputs,
}

/// The error that refuses a change because of signs of other environments.
pub struct Unselected {
    pub signs: Vec<Sign>,
    /// The selected environments, for the command that is suggested. Their only arguments are variable files, since a
    /// `-var` may hold a secret.
    pub selected: Vec<Environment>,
}

pub struct Sign {
    /// A clause that names what was found.
    pub text: String,
    pub inclusion: Inclusion,
}

/// How a run can include the environment that a sign points to.
pub enum Inclusion {
    /// The settings `file` describes it. `names` has the selected environments too.
    Listed { file: PathBuf, names: Vec<String> },
    /// It can be selected as this environment, once the `init` command has been run, if there is one.
    As { environment: Environment, init: Option<String> },
    /// Another sign already leads to the same environment.
    WithAnother,
    /// Nothing says where its state is, or it cannot be planned from here.
    Unknown,
}

impl Sign {
    fn new(text: String, inclusion: Inclusion) -> Self {
        Self { text, inclusion }
    }
}

impl Root<'_> {
    fn workspaces(&self) -> impl Iterator<Item = &Workspace> {
        self.selected.iter().map(|(_, workspace)| *workspace)
    }

    /// The real paths of the files that a workspace's plans are given with `-var-file`.
    fn given_files(&self, workspace: &Workspace) -> Vec<PathBuf> {
        workspace.variable_files().iter().filter_map(|file| self.folder.join(file).canonicalize().ok()).collect()
    }

    fn variable_arguments(&self, files: &[PathBuf]) -> Vec<String> {
        files.iter().map(|file| format!("-var-file={}", path_from(&self.folder, file).display())).collect()
    }
}

/// An `init` command to paste. It uses `-chdir` and not `cd`, since the commands after it have relative paths.
fn init_command(program: &Program, directory: &Path, options: &[&str]) -> String {
    let chdir = (directory != Path::new(".")).then(|| format!("-chdir={}", directory.display()));
    let words: Vec<&str> = chdir.as_deref().into_iter().chain(["init"]).chain(options.iter().copied()).collect();
    program.pasted(Path::new("."), &words)
}

/// Fails with [`Unselected`] if there is a sign. `changed` has the real path of each file that is to be written.
pub fn check(roots: &[Root<'_>], changed: &BTreeSet<PathBuf>) -> Result<()> {
    let given = roots.iter().flat_map(|root| root.workspaces().flat_map(|workspace| root.given_files(workspace)));
    let folders = changed.iter().cloned().chain(given).map(|file| folder_of(&file).to_owned());
    let surroundings = Surroundings::of(&folders.chain(roots.iter().map(|root| root.folder.clone())).collect());

    let callers = callers::find(roots, changed, &surroundings);
    let mut signs = in_settings(roots, &callers, &surroundings);
    signs.extend(roots.iter().filter(|root| !root.keys.are_fixed()).flat_map(|root| states::find(root, &surroundings)));
    signs.extend(callers.into_iter().map(|(_, sign)| sign));
    signs.extend(
        surroundings
            .gaps
            .iter()
            .map(|gap| Sign::new(format!("the search for environments is incomplete: {gap}"), Inclusion::Unknown)),
    );
    if signs.is_empty() {
        return Ok(());
    }
    let selected = roots.iter().flat_map(|root| {
        root.selected.iter().map(|(options, workspace)| Environment {
            workspace: Some(workspace.name.clone()),
            arguments: root.variable_arguments(&root.given_files(workspace)),
            ..options.environment().cloned().unwrap_or_default()
        })
    });
    Err(Unselected { signs, selected: selected.collect() }.into())
}

/// The environments that settings files list in the directory of a root or a caller, and that are not selected.
fn in_settings(roots: &[Root<'_>], callers: &[(PathBuf, Sign)], surroundings: &Surroundings) -> Vec<Sign> {
    let named = roots[0].selected[0].0.settings.clone().filter(|file| !is_stdin(file));
    let found = surroundings.files.iter().filter(|file| file.ends_with(input::SETTINGS_FILE)).cloned();
    let files: BTreeSet<_> = named.into_iter().chain(found).filter_map(|file| file.canonicalize().ok()).collect();
    let mut signs = Vec::new();
    for file in files {
        let Ok(settings) = input::settings(Some(&file), Path::new(".")) else {
            if roots.iter().any(|root| root.folder.starts_with(folder_of(&file))) {
                signs.push(Sign::new(
                    format!("the settings in {} cannot be read", shown_path(&file)),
                    Inclusion::Unknown,
                ));
            }
            continue;
        };
        let (mut names, mut left_out) = (Vec::new(), Vec::new());
        for (listed, _) in &settings.environments {
            let Ok(folder) = folder_of(&file).join(&listed.directory).canonicalize() else { continue };
            let is_harmed = match roots.iter().find(|root| root.folder == folder) {
                Some(root) => !root.keys.are_fixed() && !is_selected(listed, root),
                None if callers.iter().any(|(caller, _)| *caller == folder) => true,
                None => continue,
            };
            names.push(listed.name.clone());
            left_out.extend(is_harmed.then_some(&listed.name));
        }
        signs.extend(left_out.into_iter().map(|name| {
            let inclusion = Inclusion::Listed { file: shown_path(&file).into(), names: names.clone() };
            Sign::new(format!("{} has the environment {name}", shown_path(&file)), inclusion)
        }));
    }
    signs
}

/// Whether an environment of the settings is selected, by its name or by flags that say the same.
fn is_selected(listed: &Environment, root: &Root<'_>) -> bool {
    root.selected.iter().any(|(options, workspace)| {
        let Some(selected) = options.environment() else { return false };
        let filled = Environment { workspace: Some(workspace.name.clone()), ..listed.clone() };
        let arguments: Vec<String> = listed.arguments.iter().map(|argument| filled.fill(argument)).collect();
        let is_set = |(name, value): &(String, String)| workspace.program.variable(name).as_ref() == Some(value);
        let has_same_variables = variables(&arguments).eq(variables(&selected.plan_options()));
        let is_in_workspace = listed.workspace.as_deref().unwrap_or("default") == workspace.name;
        let is_named = selected.name == listed.name && selected.arguments.starts_with(&arguments);
        listed.variables.iter().all(is_set) && (is_named || (is_in_workspace && has_same_variables))
    })
}

impl fmt::Display for Unselected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("there are signs of environments that use this code and are not selected")
    }
}

impl fmt::Debug for Unselected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Unselected {}
