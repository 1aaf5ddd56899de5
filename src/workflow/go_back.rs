//! The command that undoes one apply, wherever it is pasted.

use std::env;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::Ui;
use super::options::Options;
use crate::base::shell::{Shell, flag};
use crate::system::terraform::options::variables;
use crate::system::terraform::pasted::{LOCATING, locating, tfrekey_command};
use crate::system::terraform::program::{Program, join};
use crate::system::terraform::secret_words::{withheld_note, without_secrets};
use crate::system::terraform::workspace::Workspace;

/// What comes before the command, on its line.
pub const LEAD: &str = "To go back: ";

/// Lines whose last is `To go back: COMMAND`. The command has no `--`, so that flags can be added at its end.
pub fn in_workspace(workspace: &Workspace, options: &Options, serial: u64) -> Result<String> {
    let given = options.environment().into_iter().flat_map(|own| &own.variables).map(|(name, _)| name.clone());
    let mut back = WayBack::new(vec![absolute(&workspace.start)?]);
    back.withheld.extend(given.filter(|name| !LOCATING.contains(&name.as_str())));
    back.add_program(&workspace.program);
    back.words.extend(flag("--workspace", &workspace.name));
    back.add_variables(workspace.variables());
    back.words.extend(flag("--serial", &serial.to_string()));
    let variables = locating(|name| workspace.program.variable(name).filter(|_| name != "TF_WORKSPACE"));
    Ok(back.lines(options.shell, None, &variables))
}

/// The same for several environments, which `words` select from the current directory. `arguments` are as typed.
pub fn in_selection(options: &Options, words: Vec<String>, arguments: &[String], ui: &Arc<dyn Ui>) -> Result<String> {
    let mut back = WayBack::new(words);
    if options.program.is_some() {
        back.add_program(&options.program(ui)?);
    }
    back.add_variables(variables(arguments));
    Ok(back.lines(options.shell, Some(&absolute(Path::new("."))?), &locating(|name| env::var(name).ok())))
}

pub fn in_file(path: &Path, serial: u64, shell: Shell) -> Result<String> {
    let words = vec!["--state".into(), absolute(path)?, "--serial".into(), serial.to_string()];
    Ok(WayBack::new(words).lines(shell, None, &[]))
}

struct WayBack {
    /// The arguments of `undo`.
    words: Vec<String>,
    /// The variables that the apply had, whose values may be secret.
    withheld: Vec<String>,
    /// Those that stand in for `-var`, which only some backends need.
    inputs: Vec<String>,
}

impl WayBack {
    fn new(words: Vec<String>) -> Self {
        Self { words, withheld: Vec::new(), inputs: Vec::new() }
    }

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

    fn lines(self, shell: Shell, directory: Option<&str>, variables: &[(&str, String)]) -> String {
        let mut lines = export_first(&self.withheld);
        if !self.inputs.is_empty() {
            let names = self.inputs.join(", ");
            lines += &format!("No -var value is shown. If the backend or a key needs one, export it first: {names}.\n");
        }
        let command = shell.command([vec![tfrekey_command(), "undo".into()], self.words].concat());
        format!("{lines}{LEAD}{}", shell.in_setting(directory, variables, &command))
    }
}

/// A line about the variables that a command leaves out, or nothing.
pub fn export_first(names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!("{}\n", withheld_note(names)) }
}

/// Links are not resolved: the undo record lies beside the name that was given.
fn absolute(path: &Path) -> Result<String> {
    Ok(std::path::absolute(path)?.to_string_lossy().into_owned())
}
