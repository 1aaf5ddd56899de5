//! The command that starts Terraform, as `--terraform` gives it, and what its words reveal about the toolchain.

mod invocation;

use std::any::Any;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::secret_words::{COMMAND_VARIABLE, assigned_name, with_inherited_arguments, with_secrets, without_secrets};
use crate::base::error::Error;
use crate::base::shell::Shell;
use crate::system::platform;
pub use invocation::{Finished, Invocation};

/// Shows that a command is running.
pub trait Progress: Send + Sync {
    /// The activity lasts until the result is dropped.
    fn begin(&self, activity: &str) -> Box<dyn Any>;
}

#[derive(Clone)]
pub struct Program {
    /// The command as the user would type it, such as `tofu` or `terragrunt run --`.
    words: Vec<String>,
    /// Environment variables for each command. They win over those of this process.
    variables: Vec<(String, OsString)>,
    progress: Arc<dyn Progress>,
}

impl Program {
    /// Without `typed`, the program is `terraform`, or `tofu` if only that is installed.
    pub fn new(typed: Option<&str>, progress: Arc<dyn Progress>) -> Result<Self> {
        let Some(typed) = typed.filter(|typed| !typed.trim().is_empty()) else {
            let has_only_tofu = which::which("terraform").is_err() && which::which("tofu").is_ok();
            let words = vec![if has_only_tofu { "tofu" } else { "terraform" }.into()];
            return Ok(Self { words, variables: Vec::new(), progress });
        };
        let words = words_of(typed)
            .filter(|words| !words.is_empty())
            .ok_or_else(|| Error::new("--terraform has an open quote", "Name a program, as in --terraform tofu."))?;
        Ok(Self::of_words(with_secrets(words)?, progress))
    }

    fn of_words(words: Vec<String>, progress: Arc<dyn Progress>) -> Self {
        let mut program = Self { words, variables: Vec::new(), progress };
        if (program.words.len() == 1 && program.is_terragrunt())
            || program.words.last().is_some_and(|last| ["terragrunt", "terragrunt.exe"].contains(&last.as_str()))
        {
            program.words.extend(["run", "--"].map(String::from));
        }
        program
    }

    /// Replaces this process by `program`, with the arguments that `TFREKEY_TERRAFORM` has for it and then `arguments`.
    pub fn hand_over(program: &str, arguments: &[OsString], progress: Arc<dyn Progress>) -> Result<ExitCode> {
        let Self { words, variables, .. } =
            Self::of_words(with_inherited_arguments(program)?, progress).lift_variables();
        let mut command = Command::new(platform::executable(&words[0], None));
        // A variable that is set already wins, since a command that tfrekey prints sets its workspace that way.
        let unset = variables.into_iter().filter(|(name, _)| std::env::var_os(name).is_none());
        command.args(&words[1..]).args(arguments).envs(unset);
        platform::hand_over(&mut command).with_context(|| format!("cannot run {program}"))
    }

    /// The directory that `-chdir` names.
    pub fn chdir(&self) -> Option<&Path> {
        self.words.iter().rev().find_map(|word| word.strip_prefix("-chdir=")).map(Path::new)
    }

    pub fn without_chdir(mut self) -> Self {
        self.words.retain(|word| !word.starts_with("-chdir="));
        self
    }

    /// Turns the words of `env TF_DATA_DIR=x terraform` into variables, which a scratch plan can then replace.
    pub fn lift_variables(mut self) -> Self {
        // Only words after `env` count. In `docker run -e TF_DATA_DIR=x`, the variable is the container's.
        for name in ["TF_DATA_DIR", "TF_WORKSPACE"] {
            let Some(env) = self.words.iter().position(|word| word == "env") else { break };
            let start = format!("{name}=");
            let assignments = self.words.extract_if(env.., |word| word.starts_with(&start));
            self.variables.extend(assignments.map(|word| (name.into(), word[start.len()..].into())));
        }
        self
    }

    /// Whether something runs before the engine, and may choose another directory or workspace.
    pub fn is_wrapped(&self) -> bool {
        let [path] = &self.clone().without_chdir().absolute_words()[..] else { return true };
        let is_script = |path: PathBuf| {
            let mut start = [0; 2];
            path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("cmd") || kind.eq_ignore_ascii_case("bat"))
                || (File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!")
        };
        !(is_named(path, "terraform") || is_named(path, "tofu")) || which::which(path).is_ok_and(is_script)
    }

    /// The program at `path`, with the same environment variables as this one.
    pub fn at(&self, path: String) -> Self {
        Self { words: vec![path], ..self.clone() }
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// The words, with the program's path made absolute. A relative path is meant from where tfrekey was started.
    pub fn absolute_words(&self) -> Vec<String> {
        let mut words = self.words.clone();
        if Path::new(&words[0]).components().count() > 1
            && let Ok(path) = std::path::absolute(&words[0])
        {
            words[0] = path.to_string_lossy().into_owned();
        }
        words
    }

    pub fn with_variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// Takes back what [`Self::with_variable`] has set.
    pub fn without_variable(mut self, name: &str) -> Self {
        self.variables.retain(|(given, _)| given != name);
        self
    }

    /// A variable as the program will see it, unless it is empty.
    pub fn variable(&self, name: &str) -> Option<String> {
        let given = self.variables.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.clone());
        given.or_else(|| std::env::var_os(name))?.into_string().ok().filter(|value| !value.is_empty())
    }

    /// The position of the word that starts Terragrunt. It need not come first, as in `aws-vault exec prod --
    /// terragrunt run --`.
    fn terragrunt_at(&self) -> Option<usize> {
        // A profile or a folder may be called `terragrunt` too, so `run` must follow.
        self.words
            .array_windows()
            .position(|[word, next]| Path::new(word).file_stem() == Some("terragrunt".as_ref()) && next == "run")
            .or_else(|| is_named(&self.words[0], "terragrunt").then_some(0))
    }

    pub fn is_terragrunt(&self) -> bool {
        self.terragrunt_at().is_some()
    }

    /// Replaces Terragrunt's `run` by another of its commands, such as `render`, and keeps the flags.
    pub fn instead_of_run(&self, command: &[&str]) -> Self {
        let (start, rest) = self.words.split_at(self.terragrunt_at().map_or(0, |at| at + 1));
        let flags = rest.iter().map(String::as_str).filter(|word| !matches!(*word, "run" | "--"));
        let words = start.iter().map(String::as_str).chain(command.iter().copied()).chain(flags);
        Self { words: words.map(String::from).collect(), ..self.clone() }
    }

    /// Whether the user has named the program that Terragrunt runs.
    pub fn has_tf_path(&self) -> bool {
        self.variable("TG_TF_PATH").is_some()
            || self.words.iter().any(|word| matches!(word.split('=').next(), Some("--tf-path" | "TG_TF_PATH")))
    }

    /// The source that the user has told Terragrunt to take in place of the unit's own.
    pub fn source_option(&self) -> Option<String> {
        let joined = self.words.iter().find_map(|word| word.strip_prefix("--source="));
        let apart = self.words.array_windows().find(|[flag, _]| flag == "--source").map(|[_, value]| value.as_str());
        joined.or(apart).map(String::from).or_else(|| self.variable("TG_SOURCE"))
    }

    /// Makes Terragrunt run `path`, in every place where the user may have named another.
    pub fn with_tf_path(mut self, path: &Path) -> Self {
        for at in 1..self.words.len() {
            if self.words[at - 1] == "--tf-path" {
                self.words[at] = path.to_string_lossy().into_owned();
            } else if let Some((name @ ("--tf-path" | "TG_TF_PATH"), _)) = self.words[at].split_once('=') {
                self.words[at] = format!("{name}={}", path.display());
            }
        }
        self.with_variable("TG_TF_PATH", path)
    }
}

/// The words of `--terraform`, or `None` if it has an open quote.
pub fn words_of(typed: &str) -> Option<Vec<String>> {
    if Path::new(typed).is_file() {
        return Some(vec![typed.to_owned()]);
    }
    let mut words = split(typed, cfg!(windows))?;
    // In `TOKEN=x terraform`, the first word is no program, and an error must not name it as one.
    if words.first().is_some_and(|first| assigned_name(first).is_some()) {
        words.insert(0, "env".into());
    }
    Some(words)
}

/// Splits a command as `sh` does, but for backslashes where they separate folders.
fn split(typed: &str, keeps_backslashes: bool) -> Option<Vec<String>> {
    if !keeps_backslashes {
        return shlex::split(typed);
    }
    // No argument can hold a zero byte, so that can stand in for a backslash.
    Some(shlex::split(&typed.replace('\\', "\0"))?.iter().map(|word| word.replace('\0', "\\")).collect())
}

/// Joins words so that `--terraform` splits them as they were, on every platform.
pub fn join(words: &[String]) -> String {
    let quote = |word: &String| match word.contains('\'') {
        true => format!("'{}'", word.replace('\'', r#"'"'"'"#)),
        false => Shell::Sh.command([word]),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// Whether the file name of `program` begins with `name`, as `bin/terraform-1.5` does with `terraform`.
pub fn is_named(program: &str, name: &str) -> bool {
    Path::new(program).file_name().and_then(OsStr::to_str).is_some_and(|file| file.starts_with(name))
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match without_secrets(&self.words) {
            (_, withheld) if withheld == [COMMAND_VARIABLE] => write!(f, "{} ...", self.words[0]),
            (words, _) => f.write_str(&words.join(" ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_path_keeps_its_backslashes() {
        let typed = r#""C:\Program Files\tofu.exe" -chdir=envs\prod\ \\server\share"#;
        assert_eq!(
            split(typed, true).unwrap(),
            [r"C:\Program Files\tofu.exe", r"-chdir=envs\prod\", r"\\server\share"]
        );
        assert_eq!(split(r"my\ tofu", false).unwrap(), ["my tofu"]);
    }

    #[test]
    fn joined_words_split_as_they_were() {
        let words = [r"C:\Users\O'Neil\tofu.exe", r"a b\", "\"", "", "#", "--"].map(String::from);
        for keeps_backslashes in [false, true] {
            assert_eq!(split(&join(&words), keeps_backslashes).unwrap(), words);
        }
    }
}
