//! The `tfrekey undo` command that `apply` prints last. It works from any directory, and undoes that apply only.
//!
//! The command never contains `--`, so the user can add a flag such as `--yes` at its end.

use std::env;
use std::path::Path;

use anyhow::Result;

use super::options::Options;
use super::run::Run;
use crate::base::shell::{Shell, flag};
use crate::system::terraform::options::variables;
use crate::system::terraform::pasted::{LOCATING, locating, tfrekey_command};
use crate::system::terraform::program::{Program, join};
use crate::system::terraform::secret_words::{withheld_note, without_secrets};
use crate::system::terraform::workspace::Workspace;

/// The start of the line that has the command.
pub const LEAD: &str = "To go back: ";

/// The way back for one state, which had this serial before the apply. There is no workspace for a `--state` file.
pub fn for_state(options: &Options, workspace: Option<&Workspace>, serial: u64) -> Result<String> {
    let (mut undo, mut variables) = (UndoCommand::default(), Vec::new());
    if let Some(path) = options.state_file() {
        undo.words.extend(flag("--state", &absolute(path)?));
    }
    if let Some((workspace, environment)) = workspace.zip(options.environment()) {
        let names = environment.variables.iter().map(|(name, _)| name.clone());
        undo.withheld.extend(names.filter(|name| !LOCATING.contains(&name.as_str())));
        undo.words.push(absolute(&workspace.start)?);
        undo.add_program(&workspace.program);
        undo.words.extend(flag("--workspace", &workspace.name));
        undo.add_variables(workspace.variables());
        variables = locating(|name| workspace.program.variable(name).filter(|_| name != "TF_WORKSPACE"));
    }
    undo.words.extend(flag("--serial", &serial.to_string()));
    Ok(undo.lines(None, &variables))
}

/// The way back for several environments. It selects them as the run did, from the same directory. `serials` has the
/// position of each changed environment, with its serial before the change.
pub fn for_selection(run: &Run, serials: &[(usize, u64)], is_across: bool) -> Result<String> {
    let (selection, mut undo) = (&run.selection, UndoCommand::default());
    undo.words.extend(selection.directories.iter().map(|directory| directory.to_string_lossy().into_owned()));
    undo.words.extend(selection.workspaces.iter().flat_map(|name| flag("--workspace", name)));
    undo.words.extend(selection.names.iter().flat_map(|name| flag("--environment", name)));
    undo.words.extend(run.typed.settings.iter().flat_map(|path| flag("--config", &path.to_string_lossy())));
    undo.words.extend(selection.all_workspaces.then(|| "--all-workspaces".into()));
    undo.words.extend(is_across.then(|| "--across".into()));
    for &(position, serial) in serials {
        undo.words.extend(flag("--serial", &format!("{}={serial}", run.environments[position].name())));
    }
    if run.typed.program.is_some() {
        undo.add_program(&run.environments[0].program(&run.ui)?);
    }
    undo.add_variables(run.typed.environment().into_iter().flat_map(|typed| variables(&typed.arguments)));
    Ok(undo.lines(Some(&absolute(Path::new("."))?), &locating(|name| env::var(name).ok())))
}

#[derive(Default)]
struct UndoCommand {
    /// The arguments of `tfrekey undo`.
    words: Vec<String>,
    /// The environment variables that the apply had. They may hold secrets, so only their names are shown.
    withheld: Vec<String>,
    /// The `TF_VAR_` variable for each `-var` of the apply. Only some backends need these.
    inputs: Vec<String>,
}

impl UndoCommand {
    fn add_program(&mut self, program: &Program) {
        let (words, withheld) = without_secrets(&program.absolute_words());
        self.withheld.extend(withheld);
        let program = match &*words {
            [path] if Path::new(path).is_file() => path.clone(),
            _ => join(&words),
        };
        self.words.extend(["--terraform".into(), program]);
    }

    fn add_variables<'v>(&mut self, variables: impl Iterator<Item = (&'v str, &'v str)>) {
        for (option, value) in variables {
            match option {
                "var-file" => self.words.extend(flag("--var-file", value)),
                _ => self.inputs.extend(value.split_once('=').map(|(name, _)| format!("TF_VAR_{name}"))),
            }
        }
    }

    fn lines(self, directory: Option<&str>, variables: &[(&str, String)]) -> String {
        let (shell, mut lines) = (Shell::default(), export_first(&self.withheld));
        if !self.inputs.is_empty() {
            let names = self.inputs.join(", ");
            lines += &format!(
                "The command has no -var values. If the backend or its encryption needs them, export {names} first.\n"
            );
        }
        let command = shell.command([vec![tfrekey_command(), "undo".into()], self.words].concat());
        format!("{lines}{LEAD}{}", shell.in_setting(directory, variables, &command))
    }
}

/// A line that asks the user to export the variables that a command leaves out. It is empty if there are none.
pub fn export_first(names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!("{}\n", withheld_note(names)) }
}

/// Links are not resolved, because the undo record lies beside the name that was given.
fn absolute(path: &Path) -> Result<String> {
    Ok(std::path::absolute(path)?.to_string_lossy().into_owned())
}
