//! Signs that a root module has more states than the selected ones. They all read the same `moved` blocks.

use std::path::{Path, PathBuf};

use super::inputs::{environment_name, unselected_backend_files, unselected_variable_files, variable_files};
use super::{Inclusion, Root, Sign, init_command};
use crate::base::text::words::contains_words;
use crate::system::code::surroundings::Surroundings;
use crate::system::code::{path_from, shown_path};
use crate::system::terraform::environment::Environment;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::each::a_few_at_a_time;
use crate::workflow::options::Options;

struct Search<'r> {
    root: &'r Root<'r>,
    /// The variable files that the root reads only with `-var-file`.
    variable_files: Vec<PathBuf>,
    /// The variable files of the environments that a sign already includes.
    included: Vec<PathBuf>,
    /// The variable files of empty workspaces.
    unused: Vec<PathBuf>,
    signs: Vec<Sign>,
}

pub fn find(root: &Root<'_>, surroundings: &Surroundings) -> Vec<Sign> {
    let variable_files = variable_files(root, surroundings);
    let mut search = Search { root, variable_files, included: Vec::new(), unused: Vec::new(), signs: Vec::new() };
    let backends = backends(root);
    backends.iter().for_each(|(options, workspace)| search.add_workspaces(options, workspace));
    // Terragrunt gives each unit its backend and its variables.
    if !search.first().program.is_terragrunt() {
        unselected_backend_files(root, surroundings).iter().for_each(|file| search.add_backend_file(file));
        unselected_variable_files(root, &search.variable_files).iter().for_each(|file| search.add_variable_file(file));
        // A user who selects several backends of one root has already said how its partial backend is filled in.
        if backends.len() == 1 {
            search.add_open_backend();
        }
    }
    search.signs
}

/// One selected environment for each backend configuration.
fn backends<'w>(root: &Root<'w>) -> Vec<(&'w Options, &'w Workspace)> {
    let mut distinct: Vec<(_, &Workspace)> = Vec::new();
    for &(options, workspace) in &root.selected {
        if !distinct.iter().any(|(_, known)| known.shares_backend_with(workspace)) {
            distinct.push((options, workspace));
        }
    }
    distinct
}

impl<'r> Search<'r> {
    fn first(&self) -> &'r Workspace {
        self.root.selected[0].1
    }

    /// Adds the other workspaces in the backend of a selected one.
    fn add_workspaces(&mut self, options: &Options, selected: &Workspace) {
        let Ok(mut names) = selected.names() else {
            let text = format!("the workspaces of {} cannot be listed", shown_path(&self.root.folder));
            return self.signs.push(Sign::new(text, Inclusion::Unknown));
        };
        let in_backend = || self.root.workspaces().filter(|other| other.shares_backend_with(selected));
        names.retain(|name| in_backend().all(|other| other.name != *name));
        for (is_empty, name) in a_few_at_a_time(names, |name| (selected.is_empty(&name), name)) {
            if is_empty {
                self.unused.extend(self.variable_files.iter().filter(|file| environment_name(file) == name).cloned());
                continue;
            }
            let environment = Environment { workspace: Some(name.clone()), ..self.include(&name, options) };
            let text = format!("the workspace {name} has objects, or a state that cannot be read");
            self.signs.push(Sign::new(text, Inclusion::As { environment, init: None }));
        }
    }

    fn add_backend_file(&mut self, file: &Path) {
        let option = format!("-backend-config={}", path_from(&self.root.folder, file).display());
        let inclusion = self.with_data_directory(&environment_name(file), Some(&option));
        self.signs.push(Sign::new(format!("{} configures another backend", shown_path(file)), inclusion));
    }

    fn add_variable_file(&mut self, file: &PathBuf) {
        let inclusion = match () {
            () if self.included.contains(file) => Inclusion::WithAnother,
            () if self.first().has_computed_backend() => self.with_data_directory(&environment_name(file), None),
            () if self.unused.contains(file) => return,
            () => Inclusion::Unknown,
        };
        self.signs.push(Sign::new(format!("the variable file {} is not used here", shown_path(file)), inclusion));
    }

    /// Adds a sign for a backend whose settings are not all in the code, unless a sign already names other settings.
    fn add_open_backend(&mut self) {
        let opening = match () {
            () if self.signs.iter().any(|sign| matches!(sign.inclusion, Inclusion::As { init: Some(_), .. })) => return,
            () if self.first().has_computed_backend() => "is made from a variable",
            () if self.first().has_partial_backend() => "is partial",
            () => return,
        };
        let text =
            format!("the backend of {} {opening}, so it can lead to other states", shown_path(&self.root.folder));
        self.signs.push(Sign::new(text, Inclusion::Unknown));
    }

    /// An environment like a selected one, but with the variable files that go with `name`.
    fn include(&mut self, name: &str, like: &Options) -> Environment {
        let files = self.files_for(name);
        let arguments = self.root.variable_arguments(&files);
        self.included.extend(files);
        Environment { name: name.into(), workspace: None, arguments, ..like.environment().cloned().unwrap_or_default() }
    }

    /// Includes an environment with another backend. It gets a separate data directory, so that its `init` leaves the
    /// selected environment as it is.
    fn with_data_directory(&mut self, name: &str, backend_option: Option<&str>) -> Inclusion {
        let (options, first) = self.root.selected[0];
        let (mut environment, data_folder) = (self.include(name, options), format!(".terraform-{name}"));
        let mut arguments = Vec::from_iter(backend_option);
        arguments.extend(environment.arguments.iter().map(String::as_str).filter(|_| first.has_computed_backend()));
        let program = first.program.clone().with_variable("TF_DATA_DIR", &data_folder);
        let init = init_command(&program, &first.start, &arguments);
        environment.variables.retain(|(name, _)| name != "TF_DATA_DIR");
        environment.variables.push(("TF_DATA_DIR".into(), data_folder));
        Inclusion::As { environment, init: Some(init) }
    }

    /// The variable files that an environment probably reads: those that it shares with a selected one, and then those
    /// that have its name. After `common.tfvars` and `dev.tfvars`, that is `common.tfvars` and `prod.tfvars`.
    fn files_for(&self, name: &str) -> Vec<PathBuf> {
        let having = |name: &str, files: &[PathBuf]| -> Vec<PathBuf> {
            let mentions = |file: &PathBuf| contains_words(&path_from(&self.root.folder, file).to_string_lossy(), name);
            // Beside `prod.tfvars`, `prod-eu.tfvars` is another environment's.
            let exact: Vec<_> = files.iter().filter(|file| environment_name(file) == name).cloned().collect();
            if exact.is_empty() { files.iter().filter(|file| mentions(file)).cloned().collect() } else { exact }
        };
        let (named, mut shared) = (having(name, &self.variable_files), self.root.given_files(self.first()));
        let of_selected = having(&self.first().name, &shared);
        shared.retain(|file| !of_selected.contains(file));
        if of_selected.is_empty() && !named.is_empty() {
            shared.pop();
        }
        [shared, named].concat()
    }
}
