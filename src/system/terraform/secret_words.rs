//! Keeps the secrets of a `--terraform` command out of what is printed.
//!
//! Nothing tells a wrapper's token from its other arguments, so only words that are known to be harmless are shown.
//! `login --token=x` is shown as `tfrekey with-arguments login --`, which takes the rest from `TFREKEY_TERRAFORM`.

use std::env;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::pasted::{LOCATING, tfrekey_command};
use super::program::words_of;
use crate::base::error::Error;

/// The variable that can give `--terraform` its value.
pub const COMMAND_VARIABLE: &str = "TFREKEY_TERRAFORM";
const STAND_IN: &str = "with-arguments";
/// The word that follows one of these is a path, a profile or a log setting.
const BEFORE_HARMLESS: [&str; 8] =
    ["-chdir", "--tf-path", "--working-dir", "--download-dir", "--config", "--log-level", "--log-format", "exec"];

/// An option without a value, or the name of a program or a subcommand that leads to Terraform.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(-[a-zA-Z]|--[a-z-]*|env|exec|run|(terraform|tofu|terragrunt)([-_]?[0-9]+\.[0-9.]+)?(\.exe)?)$")
        .expect("the pattern is valid")
});

/// The words of a command without what may be secret, and the variables that those words need to have exported.
pub fn without_secrets(words: &[String]) -> (Vec<String>, Vec<String>) {
    let stand_in = |program: &String| {
        (vec![tfrekey_command(), STAND_IN.into(), program.clone(), "--".into()], vec![COMMAND_VARIABLE.into()])
    };
    let Some((program, arguments)) = words.split_first() else { return Default::default() };
    if let Some(program) = program_of_stand_in(words) {
        return stand_in(program);
    }
    let (mut kept, mut withheld, inherited) = (vec![program.clone()], Vec::new(), inherited_words());
    for (word, before) in arguments.iter().zip(words) {
        let flag = if word.starts_with("--env=") { "--env=" } else { "" };
        let is_for_container = !flag.is_empty() || before == "-e" || before == "--env";
        let is_for_env = kept.iter().rev().find(|word| assigned_name(word).is_none()).is_some_and(|word| word == "env");
        match assigned_name(&word[flag.len()..]).filter(|_| is_for_container || is_for_env) {
            Some(name) if LOCATING.contains(&name) => kept.push(word.clone()),
            // The shell has this value already, so nothing more needs to be exported.
            Some(_) if inherited.contains(word) => return stand_in(program),
            Some(name) => {
                // A container takes the value from the shell if it is given the name alone.
                kept.extend(is_for_container.then(|| format!("{flag}{name}")));
                withheld.push(name.to_owned());
            }
            None if is_harmless(before, word) => kept.push(word.clone()),
            None => return stand_in(program),
        }
    }
    (kept, withheld)
}

/// A sentence that asks for the variables that a command leaves out.
pub fn withheld_note(names: &[String]) -> String {
    let has_command = names.iter().any(|name| name == COMMAND_VARIABLE);
    let meaning = if has_command { " TFREKEY_TERRAFORM is the whole command that runs Terraform." } else { "" };
    format!("What may be secret is not shown: export {} first.{meaning}", names.join(", "))
}

fn is_harmless(before: &str, word: &str) -> bool {
    let is_harmless_value = |option: &str, value: &str| {
        let is_plain = value.chars().all(|c| c.is_alphanumeric() || "._-/\\".contains(c));
        (is_plain && BEFORE_HARMLESS.contains(&option)) || Path::new(value).exists()
    };
    match word.split_once('=') {
        Some((option, value)) => option.starts_with('-') && is_harmless_value(option, value),
        None => HARMLESS.is_match(word) || (!word.starts_with('-') && is_harmless_value(before, word)),
    }
}

/// The name in `NAME=value`.
pub(super) fn assigned_name(word: &str) -> Option<&str> {
    let (name, _) = word.split_once('=')?;
    (!name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')).then_some(name)
}

/// The values to hide if a wrapper repeats them in an error. A short value would be found in any text by chance.
pub(super) fn secret_values(words: &[String]) -> Vec<String> {
    const SHORTEST: usize = 6;
    let is_locating = |word: &str| assigned_name(word).is_some_and(|name| LOCATING.contains(&name));
    let secret = words.array_windows().filter(|[before, word]| !is_harmless(before, word) && !is_locating(word));
    let values = secret.map(|[_, word]| word.split_once('=').map_or(word.as_str(), |(_, value)| value));
    values.filter(|value| value.len() >= SHORTEST).map(String::from).collect()
}

/// The whole command, if `words` are what [`without_secrets`] shows in its place. Other words stay as they are.
pub(super) fn with_secrets(words: Vec<String>) -> Result<Vec<String>> {
    program_of_stand_in(&words).map(|program| with_inherited_arguments(program)).unwrap_or(Ok(words))
}

/// The words of `program`, followed by the arguments that `TFREKEY_TERRAFORM` has for it.
pub(super) fn with_inherited_arguments(program: &str) -> Result<Vec<String>> {
    let mut words = inherited_words();
    // The path may differ, since a printed command has to work from another directory.
    match words.first_mut().filter(|first| Path::new(first).file_name() == Path::new(program).file_name()) {
        Some(first) => *first = program.into(),
        None => bail!(Error::new(
            format!("{COMMAND_VARIABLE} does not have the arguments of {program}"),
            format!("Export {COMMAND_VARIABLE} with the whole command, as --terraform had it.")
        )),
    }
    Ok(words)
}

fn program_of_stand_in(words: &[String]) -> Option<&String> {
    let [_, subcommand, program, end] = words else { return None };
    (subcommand == STAND_IN && end == "--").then_some(program)
}

fn inherited_words() -> Vec<String> {
    env::var(COMMAND_VARIABLE).ok().and_then(|command| words_of(&command)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(typed: &str) -> (String, Vec<String>) {
        let (kept, withheld) = without_secrets(&words_of(typed).unwrap());
        (kept.join(" "), withheld)
    }

    #[test]
    fn only_variables_that_locate_the_state_keep_their_values() {
        let (kept, withheld) = shown("env A=1 AWS_PROFILE=dev B=2 run -e C=3 --env=D=4 tofu -chdir=x");
        assert_eq!(kept, "env AWS_PROFILE=dev run -e C --env=D tofu -chdir=x");
        assert_eq!(withheld, ["A", "B", "C", "D"]);
    }

    #[test]
    fn no_spelling_of_a_token_is_shown() {
        for arguments in [
            "--token=swordfish",
            "--token swordfish",
            "-t swordfish",
            "-tswordfish",
            "swordfish terraform",
            "token=swordfish",
            "https://me:swordfish@example.com/terraform",
            "--config https://me:swordfish@example.com",
            "exec --token=swordfish",
            "exec 'vault -t swordfish'",
            "--config=token=swordfish",
            "-c 'A=swordfish terraform'",
        ] {
            let (kept, withheld) = shown(&format!("login {arguments}"));
            assert!(kept.ends_with(" with-arguments login --"), "{kept}");
            assert_eq!(withheld, [COMMAND_VARIABLE]);
        }
    }

    #[test]
    fn a_command_without_a_place_for_a_secret_is_shown_whole() {
        for typed in ["tofu -chdir=a", "aws-vault exec prod -- terragrunt run --tf-path a --no-color --", "sh src"] {
            assert_eq!(shown(typed), (typed.into(), Vec::new()));
        }
    }
}
