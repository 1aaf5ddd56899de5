//! The command that undoes one apply, wherever it is pasted.

use std::env;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::Ui;
use super::options::Options;
use crate::base::shell::{Shell, flag};
use crate::system::terraform::options::variables;
use crate::system::terraform::program::{Program, join};
use crate::system::terraform::workspace::Workspace;

/// Variables that say where the state is, and hold no secret. Any other variable may hold one.
pub(super) const LOCATING: [&str; 7] =
    ["TF_DATA_DIR", "TG_TF_PATH", "TG_CONFIG", "TG_WORKING_DIR", "TG_DOWNLOAD_DIR", "AWS_PROFILE", "TF_WORKSPACE"];

/// What comes before the command, on its line.
pub const LEAD: &str = "To go back: ";

/// Lines whose last is `To go back: COMMAND`. The command has no `--`, so that flags can be added at its end.
pub fn in_workspace(workspace: &Workspace, options: &Options, serial: u64) -> Result<String> {
    let (shell, given) = (options.shell, options.environment().into_iter().flat_map(|own| &own.variables));
    let withheld = given.map(|(name, _)| name.clone()).filter(|name| !LOCATING.contains(&name.as_str())).collect();
    let (mut lines, program) = spell(&workspace.program, withheld);
    let mut words = vec![absolute(&workspace.start)?, "--terraform".into(), program];
    words.extend(flag("--workspace", &workspace.name));
    words.extend(
        workspace.variables().filter(|(name, _)| *name == "var-file").flat_map(|(_, file)| flag("--var-file", file)),
    );
    if workspace.variables().any(|(name, _)| name == "var") {
        lines += "If your -var options are needed to reach the state, add them to the next command, after `--`.\n";
    }
    let variables = locating(|name| workspace.program.variable(name).filter(|_| name != "TF_WORKSPACE"));
    Ok(format!("{lines}{LEAD}{}", shell.in_setting(None, &variables, &undo(words, serial, shell))))
}

/// The same for several environments, which `words` select from the current directory. `arguments` are as typed.
pub fn in_selection(
    options: &Options,
    mut words: Vec<String>,
    arguments: &[String],
    ui: &Arc<dyn Ui>,
) -> Result<String> {
    let (shell, mut lines) = (options.shell, String::new());
    if options.program.is_some() {
        let (note, program) = spell(&options.program(ui)?, Vec::new());
        words.extend(["--terraform".into(), program]);
        lines = note;
    }
    words.extend(
        variables(arguments).filter(|(name, _)| *name == "var-file").flat_map(|(_, file)| flag("--var-file", file)),
    );
    let (here, variables) = (absolute(Path::new("."))?, locating(|name| env::var(name).ok()));
    let command = shell.command([vec![own_name(), "undo".into()], words].concat());
    Ok(format!("{lines}{LEAD}{}", shell.in_setting(Some(&here), &variables, &command)))
}

/// A line about the variables that are left out, if there are any, and the program as `--terraform` takes it.
fn spell(program: &Program, mut withheld: Vec<String>) -> (String, String) {
    let mut words = Vec::new();
    for word in program.absolute_words() {
        match assigned_name(&word) {
            Some(name) if !LOCATING.contains(&name) => withheld.push(name.to_owned()),
            _ => words.push(word),
        }
    }
    let note = format!("The next command leaves out what may be secret: export {} first.\n", withheld.join(", "));
    let program = match &*words {
        [path] if Path::new(path).is_file() => path.clone(),
        _ => join(&words),
    };
    (if withheld.is_empty() { String::new() } else { note }, program)
}

fn locating(value: impl Fn(&str) -> Option<String>) -> Vec<(&'static str, String)> {
    LOCATING.into_iter().filter_map(|name| Some((name, value(name)?))).collect()
}

pub fn in_file(path: &Path, serial: u64, shell: Shell) -> Result<String> {
    Ok(format!("{LEAD}{}", undo(vec!["--state".into(), absolute(path)?], serial, shell)))
}

fn undo(words: Vec<String>, serial: u64, shell: Shell) -> String {
    shell.command([vec![own_name(), "undo".into()], words, flag("--serial", &serial.to_string())].concat())
}

/// `NAME`, in a word such as those of `env NAME=VALUE tofu`.
fn assigned_name(word: &str) -> Option<&str> {
    let (name, _) = word.split_once('=')?;
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then_some(name)
}

/// `tfrekey`, unless that would run another program or none.
fn own_name() -> String {
    let on_path = which::which("tfrekey").ok().and_then(|path| dunce::canonicalize(path).ok());
    let own = env::current_exe().and_then(dunce::canonicalize).ok();
    own.filter(|own| on_path.as_ref() != Some(own)).map_or("tfrekey".into(), |own| own.to_string_lossy().into_owned())
}

/// Links are not resolved: the undo record lies beside the name that was given.
fn absolute(path: &Path) -> Result<String> {
    Ok(std::path::absolute(path)?.to_string_lossy().into_owned())
}
