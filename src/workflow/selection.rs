//! Which environments a run is about.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::each::{a_few_at_a_time, in_each};
use super::options::{Mode, Options};
use super::{Ui, input};
use crate::base::error::Error;
use crate::base::text::escape::printable;
use crate::base::text::words::{did_you_mean, listed};
use crate::model::hints::Hints;
use crate::system::code::normalise;
use crate::system::code::roots::roots_in;
use crate::system::files::{folder_of, is_stdin};
use crate::system::terraform::environment::Environment;
use crate::system::terraform::options::variables;
use crate::system::terraform::workspace::Workspace;

/// The reminder about other workspaces reads at most this many states. It names the rest without checking them.
const MAX_ASKED: usize = 20;

#[derive(Clone, Default)]
pub struct Selection {
    pub directories: Vec<PathBuf>,
    pub workspaces: Vec<String>,
    pub all_workspaces: bool,
    /// The names that `--environment` gives.
    pub names: Vec<String>,
    /// Whether objects may move between the states, so that an empty one can be a destination.
    pub is_across: bool,
    /// Whether to keep every empty workspace. `undo --across` needs that, since a source may have no objects left.
    pub keeps_empty: bool,
}

/// An environment, and the hints that are for it alone.
type Selected = (Environment, Hints);

impl Selection {
    /// Returns one `Options` for each environment, sorted by name. There is at least one.
    ///
    /// `common` has what was typed for them all. Its plan arguments come after those of the settings, so they win.
    pub fn resolve(&self, common: &Options, ui: &Arc<dyn Ui>) -> Result<Vec<Options>> {
        let Some(typed) = common.environment() else {
            ensure!(
                !self.has_workspaces() && self.names.is_empty() && !self.is_across,
                Error::new(
                    "--plan and --state give one state, so no environments can be selected",
                    "Leave out either the files, or the flags that select environments."
                )
            );
            return Ok(vec![common.clone()]);
        };
        let mut selected = match self.in_settings(common)? {
            Some(listed) => listed,
            None => self.in_directories(common, ui)?,
        };
        ensure!(
            !self.is_across || selected.len() > 1,
            Error::new(
                "--across needs two environments or more",
                "Select the source and the destination, as in `--across app pool`."
            )
        );
        selected.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        let is_one_of_several = selected.len() > 1;
        let resolve = |(mut environment, hints): Selected| {
            environment.arguments.extend(typed.arguments.iter().cloned());
            if environment.workspace.is_none()
                && environment.arguments.iter().any(|argument| argument.contains("{workspace}"))
            {
                environment.workspace = Some(open(common, &environment, ui)?.name);
            }
            environment.arguments = environment.arguments.iter().map(|argument| environment.fill(argument)).collect();
            let mut options =
                Options { mode: Mode::Directory(environment), hints, is_one_of_several, ..common.clone() };
            options.hints.extend(common.hints.clone());
            Ok(options)
        };
        selected.into_iter().map(resolve).collect()
    }

    fn has_workspaces(&self) -> bool {
        self.all_workspaces || !self.workspaces.is_empty()
    }

    /// The selected environments of the settings file. It is `None` if there are none, or if flags select others.
    fn in_settings(&self, common: &Options) -> Result<Option<Vec<Selected>>> {
        if self.names.is_empty() && (self.has_workspaces() || !self.directories.is_empty()) {
            return Ok(None);
        }
        ensure!(
            self.directories.len() < 2,
            Error::new("--environment goes with one directory at most", "Give the one that has the settings file.")
        );
        let here = self.directories.first().map_or(Path::new("."), PathBuf::as_path);
        // Settings on standard input can be read only once, and the search needs them.
        let path = common.settings.clone().or_else(|| input::settings_file(here)).filter(|path| !is_stdin(path));
        let settings = path.as_deref().map(|path| input::settings(Some(path), here)).transpose()?.unwrap_or_default();
        let known: Vec<&str> = settings.environments.iter().map(|(environment, _)| environment.name.as_str()).collect();
        if let Some(name) = self.names.iter().find(|name| !known.contains(&name.as_str())) {
            let all = match known.len() {
                0 => "Add an [[environment]] table to .tfrekey.toml, or select a directory or a --workspace.".into(),
                count => format!("They have {}.", listed(known.iter().map(|name| printable(name)), count)),
            };
            bail!(Error::new(
                format!("the settings have no environment {}", printable(name)),
                did_you_mean(name, known, &all)
            ));
        }
        let folder = path.as_deref().map_or(here, folder_of);
        let locate = |(mut environment, mut hints): Selected| {
            environment.directory = Path::new(".").join(normalise(&folder.join(&environment.directory)));
            environment.directory = environment.directory_name().into();
            // A search reads only the settings in its directory. One in another directory gets this file's hints here.
            if common.settings.is_none() && environment.directory.canonicalize().ok() != folder.canonicalize().ok() {
                hints.extend(settings.hints.clone());
            }
            (environment, hints)
        };
        let wanted = settings
            .environments
            .iter()
            .filter(|(environment, _)| self.names.is_empty() || self.names.contains(&environment.name));
        Ok(Some(wanted.cloned().map(locate).collect::<Vec<_>>()).filter(|wanted| !wanted.is_empty()))
    }

    /// Each selected directory once. A folder of units or of examples stands for all of them.
    pub fn roots(&self, program: Option<&str>) -> Vec<PathBuf> {
        let (here, mut seen) = ([PathBuf::from(".")], BTreeSet::new());
        let typed = if self.directories.is_empty() { &here[..] } else { &self.directories };
        let has_chdir = program.is_some_and(|program| program.contains("-chdir="));
        let roots = typed.iter().flat_map(|folder| if has_chdir { vec![folder.clone()] } else { roots_in(folder) });
        roots.filter(|root| seen.insert(root.canonicalize().unwrap_or_else(|_| root.clone()))).collect()
    }

    fn in_directories(&self, common: &Options, ui: &Arc<dyn Ui>) -> Result<Vec<Selected>> {
        let directories = self.roots(common.program.as_deref());
        let (has_directories, workspace) = (directories.len() > 1, self.workspaces.first().cloned());
        let at = |directory| Environment { directory, workspace: workspace.clone(), ..Environment::default() };
        let mut all: Vec<Environment> = directories.into_iter().map(at).collect();
        if self.all_workspaces || self.workspaces.len() > 1 {
            all = self.with_state(all, common, ui)?;
        }
        let has_workspaces = all.iter().any(|environment| environment.workspace != all[0].workspace);
        let name = |environment: &Environment| match &environment.workspace {
            Some(workspace) if !has_directories => workspace.clone(),
            Some(workspace) if has_workspaces => format!("{}/{workspace}", environment.directory_name()),
            _ => environment.directory_name(),
        };
        Ok(all
            .iter()
            .map(|environment| (Environment { name: name(environment), ..environment.clone() }, Hints::default()))
            .collect())
    }

    /// The selected workspaces of each directory. An empty one is left out, unless it may receive objects.
    fn with_state(
        &self,
        directories: Vec<Environment>,
        common: &Options,
        ui: &Arc<dyn Ui>,
    ) -> Result<Vec<Environment>> {
        let arguments = common.environment().map(|typed| typed.arguments.clone()).unwrap_or_default();
        let has_several = directories.len() > 1;
        let label = |directory: &Environment| has_several.then(|| printable(&directory.directory_name()).to_string());
        let found =
            in_each(directories.into_iter().map(|directory| (label(&directory), directory)), ui, |directory, ui| {
                let in_workspace = |workspace| Environment { workspace, ..directory.clone() };
                let opened = open(common, &Environment { arguments: arguments.clone(), ..in_workspace(None) }, ui)?;
                let _progress = ui.begin("Listing the workspaces");
                let mut names = opened.names()?;
                if let Some(missing) = self.workspaces.iter().find(|name| !names.contains(name)) {
                    let all = format!("It has {}.", listed(&names, names.len()));
                    bail!(Error::new(
                        format!("there is no workspace {}", printable(missing)),
                        did_you_mean(missing, &names, &all)
                    ));
                }
                names.retain(|name| self.all_workspaces || self.workspaces.contains(name));
                Ok(a_few_at_a_time(names, |name| (opened.is_empty(&name), in_workspace(Some(name)))))
            })?;
        let found = found.concat();
        let used: BTreeSet<_> = found
            .iter()
            .filter(|(is_empty, _)| !is_empty)
            .map(|(_, environment)| environment.workspace.clone())
            .collect();
        ensure!(
            !used.is_empty(),
            Error::new(
                "none of the selected workspaces has a state",
                "Run tfrekey in a directory that has been applied."
            )
        );
        let may_receive = |environment: &Environment| {
            self.is_across && (!self.all_workspaces || self.keeps_empty || used.contains(&environment.workspace))
        };
        Ok(found
            .into_iter()
            .filter(|(is_empty, environment)| !is_empty || may_receive(environment))
            .map(|(_, environment)| environment)
            .collect())
    }
}

/// The settings' environments that `--environment` has left out.
pub fn unselected_names(selection: &Selection, common: &Options) -> Vec<String> {
    let here = selection.directories.first().map_or(Path::new("."), PathBuf::as_path);
    let settings = input::settings(common.settings.as_deref(), here);
    let names = settings.unwrap_or_default().environments.into_iter().map(|(environment, _)| environment.name);
    names.filter(|name| !selection.names.contains(name)).collect()
}

/// The directory's other workspaces that have a state. This is only a reminder, so it ignores a backend's errors.
pub fn other_workspaces(workspace: &Workspace) -> Vec<String> {
    let mut names = workspace.names().unwrap_or_default();
    names.retain(|name| *name != workspace.name);
    let unasked = names.split_off(names.len().min(MAX_ASKED));
    a_few_at_a_time(names, |name| (!workspace.is_empty(&name)).then_some(name))
        .into_iter()
        .flatten()
        .chain(unasked)
        .collect()
}

/// Fills in `{name}`, `{directory}` and `{workspace}`, as in the value of `-o`.
pub fn fill(text: &str, options: &Options, ui: &Arc<dyn Ui>) -> Result<String> {
    let Some(mut environment) = options.environment().cloned() else { return Ok(text.to_owned()) };
    if environment.workspace.is_none() && text.contains("{workspace}") {
        environment.workspace = Some(open(options, &environment, ui)?.name);
    }
    Ok(environment.fill(text))
}

/// Opens a directory before its workspace is known. Options such as `-var-file={workspace}.tfvars` are left out.
fn open(common: &Options, environment: &Environment, ui: &Arc<dyn Ui>) -> Result<Workspace> {
    let usable = variables(&environment.arguments)
        .filter(|(_, value)| !value.contains("{workspace}") && !value.contains("{name}"));
    let arguments = usable.map(|(option, value)| environment.fill(&format!("-{option}={value}"))).collect();
    let environment = Environment { arguments, ..environment.clone() };
    let options = Options { mode: Mode::Directory(environment.clone()), ..common.clone() };
    Workspace::open(&environment, options.program(ui)?)
}
