//! Says which environments a run has left out, and gives the command that includes them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use toml::{Table, Value};

use super::next_step::steps;
use super::typed::Typed;
use super::{Exit, terminal};
use crate::base::page::Page;
use crate::base::shell::{Shell, flag};
use crate::base::text::escape::printable;
use crate::render::style::{DOUBT, paint};
use crate::system::terraform::environment::Environment;
use crate::system::terraform::pasted::LOCATING;
use crate::workflow::unselected::{Inclusion, Unselected};

const MAX_SIGNS: usize = 20;
/// The arguments that select environments. A suggested command replaces them.
const SELECTING: [&str; 5] = ["dirs", "directories", "workspaces", "all_workspaces", "environments"];

/// Prints the refusal if the error is [`Unselected`]. Any other error is returned.
pub fn refuse(error: anyhow::Error, typed: &Typed) -> Result<Exit> {
    let text = refusal(&error.downcast()?, typed);
    terminal::remark(&format!("{} {text}No file was changed.", paint(DOUBT, "refused:")));
    Ok(Exit::NeedsPerson)
}

fn refusal(unselected: &Unselected, typed: &Typed) -> String {
    let mut page = Page::default();
    page.line(format_args!("{unselected}. Their objects could be recreated, or moved to the wrong keys."));
    page.folded(&unselected.signs, MAX_SIGNS, "  ", |page, sign| {
        page.line(format_args!("  - {}", printable(&sign.text)))
    });
    let commands = including(unselected, typed);
    let is_any_unknown = unselected.signs.iter().any(|sign| matches!(sign.inclusion, Inclusion::Unknown));
    let lead = if is_any_unknown { "This includes those whose state was found:" } else { "This includes them:" };
    if is_any_unknown {
        page.gap();
        page.line(
            "tfrekey cannot tell how to plan all of them. Give each one an [[environment]] in .tfrekey.toml, with its \
             variable files and an initialised data directory. Select a directory that has never been applied with -C.",
        );
    }
    let alone = vec![typed.with(&["--no-other-environments"])];
    page.finish() + &steps([(lead.into(), commands), ("Only if there is no other environment:".into(), alone)], typed)
}

/// The commands that include the other environments, in order. There are none if no sign says where a state is.
fn including(unselected: &Unselected, typed: &Typed) -> Vec<String> {
    let rest = typed.without(&SELECTING);
    let run = |typed: Typed, words: &[String]| typed.with(&words.iter().map(String::as_str).collect::<Vec<_>>());
    // With more environments selected, `retire` must be told which one loses the members.
    let retiring_in = |name: &str| if typed.retires_in_only_environment() { flag("--in", name) } else { Vec::new() };
    let selected = &unselected.selected[0];
    let with_settings = |file: &Path, names: &[String]| {
        let name = if selected.name == "." { "current" } else { &selected.name };
        let is_known = names.is_empty() || names.iter().any(|known| known == name);
        let names = names
            .iter()
            .flat_map(|name| flag("--environment", name))
            .chain(retiring_in(name).into_iter().filter(|_| is_known));
        let words: Vec<_> = flag("--config", &file.to_string_lossy()).into_iter().chain(names).collect();
        run(rest.without(&["config"]).with_variable_files(&[]), &words)
    };
    let (mut all, mut commands) = (unselected.selected.clone(), Vec::new());
    for sign in &unselected.signs {
        match &sign.inclusion {
            Inclusion::Listed { file, names } => return vec![with_settings(file, names)],
            Inclusion::As { environment, init } => {
                all.push(environment.clone());
                commands.extend(init.clone());
            }
            Inclusion::WithAnother | Inclusion::Unknown => {}
        }
    }
    if all.len() == unselected.selected.len() {
        return Vec::new();
    }
    if let Some((mut words, arguments)) = as_flags(&all, typed) {
        let has_directories = all.iter().any(|other| other.directory != selected.directory);
        let workspace =
            selected.workspace.clone().filter(|_| all.iter().any(|other| other.workspace != selected.workspace));
        let directory = has_directories.then(|| selected.directory_name());
        words.extend(retiring_in(&Vec::from_iter(directory.into_iter().chain(workspace)).join("/")));
        commands.push(run(rest.with_variable_files(&arguments), &words));
        return commands;
    }
    let numbered = (2..).map(|number| format!("environments-{number}.toml"));
    let file = ["environments.toml".into()]
        .into_iter()
        .chain(numbered)
        .find(|name| !Path::new(name).exists())
        .unwrap_or_default();
    commands.push(format!("echo {} > {file}", Shell::default().quote(&printable(&as_settings(&all)).to_string())));
    commands.push(with_settings(Path::new(&file), &[]));
    commands
}

/// The flags that select these environments, and the `-var-file` options that suit them all, as `{workspace}.tfvars`
/// suits dev and prod. It is `None` if they differ too much for that, and need a settings file.
fn as_flags(all: &[Environment], typed: &Typed) -> Option<(Vec<String>, Vec<String>)> {
    let workspaces: BTreeSet<_> = all.iter().filter_map(|environment| environment.workspace.as_deref()).collect();
    let has_workspaces = workspaces.len() > 1;
    let pattern = |environment: &Environment| -> Vec<String> {
        let name = environment.workspace.as_deref().filter(|_| has_workspaces);
        let general = |argument: &String| match name.and_then(|name| argument.rsplit_once(name)) {
            Some((before, after)) => format!("{before}{{workspace}}{after}"),
            None => argument.clone(),
        };
        environment.arguments.iter().map(general).collect()
    };
    let arguments = pattern(&all[0]);
    if all.iter().any(|environment| !environment.variables.is_empty() || pattern(environment) != arguments) {
        return None;
    }
    let directories: BTreeSet<String> = all.iter().map(Environment::directory_name).collect();
    // A single --workspace would apply to every directory, though only some of them use it.
    if !has_workspaces && workspaces.iter().any(|name| *name != "default") {
        return None;
    }
    let is_here = directories.iter().all(|directory| directory == ".");
    let mut words: Vec<String> = has_workspaces.then(|| "--all-workspaces".into()).into_iter().collect();
    words.extend(directories.iter().filter(|_| !is_here).flat_map(|directory| typed.directory_words(directory)));
    Some((words, arguments))
}

/// The text of a settings file, on one line. It has only those environment variables that hold no secret.
fn as_settings(all: &[Environment]) -> String {
    let mut names = BTreeSet::new();
    let tables = all.iter().enumerate().map(|(number, environment)| {
        let name = Some(&environment.name).filter(|name| *name != ".").map_or("current", String::as_str);
        let name = if names.insert(name) { name.to_owned() } else { format!("{name}-{number}") };
        let public = environment.variables.iter().filter(|(name, _)| LOCATING.contains(&name.as_str()));
        let variables: Table = public.map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        let entries = [
            ("name", Some(name.into())),
            ("directory", Some(environment.directory_name()).filter(|name| name != ".").map(Value::from)),
            ("workspace", environment.workspace.clone().map(Value::from)),
            ("arguments", (!environment.arguments.is_empty()).then(|| environment.arguments.clone().into())),
            ("env", (!variables.is_empty()).then(|| variables.into())),
        ];
        Value::Table(entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect())
    });
    format!("environment = {}", Value::Array(tables.collect()))
}
