//! Terraform commands for the user to paste. They say where the state is, and hold no secret.

use std::path::Path;

use super::program::Program;
use super::secret_words::without_secrets;
use super::workspace::Workspace;
use crate::base::shell::Shell;

/// Variables that say where the state is, and hold no secret. Any other variable may hold one.
pub const LOCATING: [&str; 7] =
    ["TF_DATA_DIR", "TG_TF_PATH", "TG_CONFIG", "TG_WORKING_DIR", "TG_DOWNLOAD_DIR", "AWS_PROFILE", "TF_WORKSPACE"];

/// The variables of [`LOCATING`] that have a value, each with that value.
pub fn locating(value: impl Fn(&str) -> Option<String>) -> Vec<(&'static str, String)> {
    LOCATING.into_iter().filter_map(|name| Some((name, value(name).filter(|value| !value.is_empty())?))).collect()
}

/// The word that runs this program: `tfrekey` if that finds it on `PATH`, and otherwise its full path.
pub fn tfrekey_command() -> String {
    let on_path = which::which("tfrekey").ok().and_then(|path| dunce::canonicalize(path).ok());
    let running = std::env::current_exe().and_then(dunce::canonicalize).ok();
    let elsewhere = running.filter(|running| on_path.as_ref() != Some(running));
    elsewhere.map_or("tfrekey".into(), |path| path.to_string_lossy().into_owned())
}

impl Program {
    pub fn pasted(&self, directory: &Path, arguments: &[&str]) -> String {
        let (shell, (words, _)) = (Shell::default(), without_secrets(&self.absolute_words()));
        let command = shell.command(words.iter().map(String::as_str).chain(arguments.iter().copied()));
        // An absolute path also serves a second command, after the first has changed the directory.
        let change_to = std::path::absolute(directory).ok().filter(|_| directory != Path::new("."));
        let change_to = change_to.as_deref().map(Path::to_string_lossy);
        shell.in_setting(change_to.as_deref(), &locating(|name| self.variable(name)), &command)
    }
}

impl Workspace {
    /// The command for this workspace. It ends with options, so that arguments can follow.
    pub fn pasted(&self, subcommand: &[&str]) -> String {
        let files = self.variables().filter(|(name, _)| *name == "var-file");
        let options: Vec<String> = files.map(|(_, file)| format!("-var-file={file}")).collect();
        let words: Vec<&str> = subcommand.iter().copied().chain(options.iter().map(String::as_str)).collect();
        self.program.pasted(&self.start, &words)
    }
}
