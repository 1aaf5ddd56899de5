//! Signs that a root module has more states than the selected ones. They all read the same `moved` blocks.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::inputs::{environment_name, unselected_backend_files, unselected_variable_files, variable_files};
use super::{Inclusion, Root, Sign};
use crate::system::sources::surroundings::Surroundings;
use crate::system::sources::{path_from, shown_path};
use crate::system::terraform::environment::Environment;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::each::a_few_at_a_time;
use crate::workflow::options::Options;

pub fn find(root: &Root<'_>, surroundings: &Surroundings) -> Vec<Sign> {
    let (options, first) = root.selected[0];
    let template = options.environment().cloned().unwrap_or_default();
    let (mut signs, mut empty) = (Vec::new(), Vec::new());
    // The names of the environments that a sign already says how to include.
    let mut included = BTreeSet::new();
    let files = variable_files(root, surroundings);
    let environment = |name: &str, workspace: Option<&str>| Environment {
        name: name.into(),
        workspace: workspace.map(str::to_owned),
        arguments: root.variable_arguments(&files_for(name, root, &files)),
        ..template.clone()
    };

    let backends = backends(root);
    for &(options, backend) in &backends {
        let Ok(mut names) = backend.names() else {
            let text = format!("the workspaces of {} cannot be listed", shown_path(&root.folder));
            signs.push(Sign::new(text, Inclusion::Unknown));
            continue;
        };
        names.retain(|name| !root.workspaces().any(|other| other.name == *name && other.shares_backend_with(backend)));
        for (is_empty, name) in a_few_at_a_time(names, |name| (backend.is_empty(&name), name)) {
            if is_empty {
                empty.push(name);
                continue;
            }
            let variables = options.environment().map(|selected| selected.variables.clone()).unwrap_or_default();
            let environment = Environment { variables, ..environment(&name, Some(&name)) };
            let text = format!("the workspace {name} has a state that is not known to be empty");
            signs.push(Sign::new(text, Inclusion::As { environment, init: None }));
            included.insert(name);
        }
    }
    // Terragrunt gives each unit its backend and its variables.
    if first.program.is_terragrunt() {
        return signs;
    }

    // Another backend needs a data directory of its own, so that the selected one stays as it is.
    let initialised = |name: &str, backend_option: Option<String>| {
        let (mut environment, data_folder) = (environment(name, None), format!(".terraform-{name}"));
        let mut arguments = vec!["init"];
        arguments.extend(backend_option.as_deref());
        arguments.extend(environment.arguments.iter().map(String::as_str).filter(|_| first.has_computed_backend()));
        let init = first.program.clone().with_variable("TF_DATA_DIR", &data_folder).pasted(&first.start, &arguments);
        environment.variables.retain(|(name, _)| name != "TF_DATA_DIR");
        environment.variables.push(("TF_DATA_DIR".into(), data_folder));
        Inclusion::As { environment, init: Some(init) }
    };
    let backend_files = unselected_backend_files(root, surroundings);
    for file in &backend_files {
        let (name, option) =
            (environment_name(file), format!("-backend-config={}", path_from(&root.folder, file).display()));
        signs.push(Sign::new(
            format!("{} configures another backend", shown_path(file)),
            initialised(&name, Some(option)),
        ));
        included.insert(name);
    }
    for file in unselected_variable_files(root, &files) {
        let name = environment_name(&file);
        let inclusion = match included.get(&name) {
            Some(_) => Inclusion::WithAnother,
            None if empty.contains(&name) && !first.has_partial_backend() && !first.has_computed_backend() => continue,
            None if first.has_computed_backend() => initialised(&name, None),
            None => Inclusion::Unknown,
        };
        included.extend(matches!(inclusion, Inclusion::As { .. }).then_some(name));
        signs.push(Sign::new(format!("{} has other values for the variables", shown_path(&file)), inclusion));
    }

    // Whoever selects several backends of one root has said what the open part can be.
    let has_other_backend = signs.iter().any(|sign| matches!(sign.inclusion, Inclusion::As { init: Some(_), .. }));
    let opening = match () {
        () if backends.len() > 1 || has_other_backend => None,
        () if first.has_computed_backend() => Some("is made from a variable"),
        () => first.has_partial_backend().then_some("is partial"),
    };
    signs.extend(opening.map(|opening| {
        let text = format!("the backend of {} {opening}, so it can lead to other states", shown_path(&root.folder));
        Sign::new(text, Inclusion::Unknown)
    }));
    signs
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

/// The variable files that an environment probably reads: those that it shares with a selected one, and then those
/// that have its name. After `common.tfvars` and `dev.tfvars`, that is `common.tfvars` and `prod.tfvars`.
fn files_for(name: &str, root: &Root<'_>, all: &[PathBuf]) -> Vec<PathBuf> {
    let selected = root.selected[0].1;
    let named: Vec<PathBuf> = all.iter().filter(|file| environment_name(file) == name).cloned().collect();
    let mut shared = root.given_files(selected);
    if shared.iter().any(|file| environment_name(file) == selected.name) {
        shared.retain(|file| environment_name(file) != selected.name);
    } else if !named.is_empty() {
        shared.pop();
    }
    [shared, named].concat()
}
