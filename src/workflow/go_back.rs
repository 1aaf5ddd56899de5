//! The command that undoes one apply, wherever it is pasted.

use std::env;
use std::path::Path;

use anyhow::Result;

use crate::base::shell::{Shell, flag};
use crate::system::terraform::workspace::Workspace;

/// Variables that say where the state is, and hold no secret. Any other variable may hold one.
const LOCATING: [&str; 7] =
    ["TF_DATA_DIR", "TG_TF_PATH", "TG_CONFIG", "TG_WORKING_DIR", "TG_DOWNLOAD_DIR", "AWS_PROFILE", "TF_WORKSPACE"];

/// Lines whose last is `To go back: COMMAND`. The command has no `--`, so that flags can be added at its end.
pub fn in_workspace(workspace: &Workspace, serial: u64, shell: Shell) -> Result<String> {
    let (mut lines, mut program, mut withheld) = (String::new(), Vec::new(), Vec::new());
    for word in workspace.program.absolute_words() {
        match assigned_name(&word) {
            Some(name) if !LOCATING.contains(&name) => withheld.push(name.to_owned()),
            _ => program.push(word),
        }
    }
    if !withheld.is_empty() {
        lines += &format!("The next command leaves out what may be secret: export {} first.\n", withheld.join(", "));
    }
    let program = if let [path] = &*program
        && Path::new(path).is_file()
    {
        path.clone()
    } else {
        shell.command(program)
    };
    let mut words = vec![absolute(&workspace.start)?, "--terraform".into(), program];
    words.extend(flag("--workspace", &workspace.name));
    words.extend(
        workspace.variables().filter(|(name, _)| *name == "var-file").flat_map(|(_, file)| flag("--var-file", file)),
    );
    if workspace.variables().any(|(name, _)| name == "var") {
        lines += "If your -var options are needed to reach the state, add them to the next command, after `--`.\n";
    }
    let assignment = |name: &&str| {
        let value = workspace.program.variable(name)?;
        Some(format!("{name}={} ", shell.command([value])))
    };
    let assignments: String = LOCATING.iter().filter(|name| **name != "TF_WORKSPACE").filter_map(assignment).collect();
    Ok(format!("{lines}To go back: {assignments}{}", undo(words, serial, shell)))
}

pub fn in_file(path: &Path, serial: u64, shell: Shell) -> Result<String> {
    Ok(format!("To go back: {}", undo(vec!["--state".into(), absolute(path)?], serial, shell)))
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
    let on_path = which::which("tfrekey").ok().and_then(|path| path.canonicalize().ok());
    let own = env::current_exe().and_then(|path| path.canonicalize()).ok();
    own.filter(|own| on_path.as_ref() != Some(own)).map_or("tfrekey".into(), |own| own.to_string_lossy().into_owned())
}

/// Links are not resolved: the undo record lies beside the name that was given.
fn absolute(path: &Path) -> Result<String> {
    Ok(std::path::absolute(path)?.to_string_lossy().into_owned())
}
