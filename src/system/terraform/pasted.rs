//! Terraform commands for the user to paste. They say where the state is, and hold no secret.

use std::path::Path;

use super::program::Program;
use super::workspace::Workspace;
use crate::base::shell::Shell;

/// Variables that say where the state is, and hold no secret. Any other variable may hold one.
pub const LOCATING: [&str; 7] =
    ["TF_DATA_DIR", "TG_TF_PATH", "TG_CONFIG", "TG_WORKING_DIR", "TG_DOWNLOAD_DIR", "AWS_PROFILE", "TF_WORKSPACE"];

/// Those of [`LOCATING`] that have a value.
pub fn locating(value: impl Fn(&str) -> Option<String>) -> Vec<(&'static str, String)> {
    LOCATING.into_iter().filter_map(|name| Some((name, value(name).filter(|value| !value.is_empty())?))).collect()
}

/// The words of a command such as `env TOKEN=x tofu` without what may be secret, and the variables to export instead.
pub fn without_secrets(words: &[String]) -> (Vec<String>, Vec<String>) {
    let (mut kept, mut withheld) = (Vec::<String>::new(), Vec::new());
    for word in words {
        let flag = if word.starts_with("--env=") { "--env=" } else { "" };
        let is_secret = |name: &&str| is_variable_name(name) && !LOCATING.contains(name);
        let Some(name) = word[flag.len()..].split_once('=').map(|(name, _)| name).filter(is_secret) else {
            kept.push(word.clone());
            continue;
        };
        // A container takes the value from the shell if it is given the name alone.
        if !flag.is_empty() || kept.last().is_some_and(|last| last == "-e" || last == "--env") {
            kept.push(format!("{flag}{name}"));
        }
        withheld.push(name.to_owned());
    }
    (kept, withheld)
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Program {
    pub fn pasted(&self, directory: &Path, arguments: &[&str]) -> String {
        let (shell, (words, _)) = (Shell::default(), without_secrets(&self.absolute_words()));
        let command = shell.command(words.iter().map(String::as_str).chain(arguments.iter().copied()));
        // An absolute path also serves a second command, after the first has changed the directory.
        let other = std::path::absolute(directory).ok().filter(|_| directory != Path::new("."));
        let other = other.as_deref().map(Path::to_string_lossy);
        shell.in_setting(other.as_deref(), &locating(|name| self.variable(name)), &command)
    }
}

impl Workspace {
    /// It ends with options, so that arguments can follow.
    pub fn pasted(&self, subcommand: &[&str]) -> String {
        let files = self.variables().filter(|(name, _)| *name == "var-file");
        let options: Vec<String> = files.map(|(_, file)| format!("-var-file={file}")).collect();
        let words: Vec<&str> = subcommand.iter().copied().chain(options.iter().map(String::as_str)).collect();
        self.program.pasted(&self.start, &words)
    }
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn only_variables_that_locate_the_state_keep_their_values() {
        let typed = "env A=1 AWS_PROFILE=dev docker run -e B=2 --env=C=3 image -chdir=x";
        let (kept, withheld) = without_secrets(&shlex::split(typed).unwrap());
        assert_eq!(kept.join(" "), "env AWS_PROFILE=dev docker run -e B --env=C image -chdir=x");
        assert_eq!(withheld, ["A", "B", "C"]);
    }
}
