//! The options that the user gives Terraform, typed after `--` or set in `TF_CLI_ARGS*`.

use crate::base::error::{Error, Result};

/// Options that would plan something else, or write where tfrekey must not.
const REFUSED_IN_PLAN: &[&str] = &[
    "out",
    "state",
    "state-out",
    "destroy",
    "refresh-only",
    "json",
    "lock=true",
    "detailed-exitcode",
    "generate-config-out",
];

fn refused(command: &str) -> &'static [&'static str] {
    match command {
        "plan" => REFUSED_IN_PLAN,
        "show" => &["state", "config", "module", "plan"],
        // The lock and the check of the serial protect what someone else has written.
        "state push" => &["force", "lock=false"],
        "state mv" => &["dry-run", "state", "state-out", "lock=false"],
        _ => &[],
    }
}

pub fn check_typed(plan_arguments: &[String]) -> Result<()> {
    if let Some(option) = first_refused("plan", plan_arguments) {
        return Err(Error::new(
            format!("-{option} cannot be passed to tfrekey's plans"),
            "Leave it out. -var, -var-file, -target and -refresh=false are fine.",
        ));
    }
    Ok(())
}

/// Checks the variables of this process that add options to `command`.
pub fn check_environment(command: &str) -> Result<()> {
    from_environment(command, &[]).try_for_each(|(variable, words)| check_words(command, &variable, &words))
}

/// Checks a variable that is set for one environment, for every command that it adds options to.
pub fn check_variable(name: &str, value: &str) -> Result<()> {
    let words = shlex::split(value).unwrap_or_default();
    let commands = ["plan", "show", "state push", "state mv"].into_iter();
    let mut affected = commands.filter(|command| variable_names(command).iter().any(|variable| variable == name));
    affected.try_for_each(|command| check_words(command, name, &words))
}

fn check_words(command: &str, variable: &str, words: &[String]) -> Result<()> {
    let Some(option) = first_refused(command, words) else { return Ok(()) };
    Err(Error::new(
        format!("{variable} has -{option}, which cannot be passed to tfrekey's `{command}`"),
        "Take it out for this run.",
    ))
}

fn first_refused(command: &str, words: &[String]) -> Option<&'static str> {
    words.iter().filter_map(|word| parse(word)).find_map(|(name, value)| {
        // These are all the spellings that Go takes.
        let is_false = matches!(value, Some("false" | "False" | "FALSE" | "f" | "F" | "0"));
        let with_value = format!("{name}={}", !is_false);
        refused(command).iter().copied().find(|&option| option == name || option == with_value)
    })
}

/// Each variable that adds options to `command`, with its words. `given` variables win over those of this process.
/// A value with an open quote is left out, since Terraform rejects it.
fn from_environment(command: &str, given: &[(String, String)]) -> impl Iterator<Item = (String, Vec<String>)> {
    variable_names(command).into_iter().filter_map(|variable| {
        let given = given.iter().rfind(|(name, _)| *name == variable).map(|(_, value)| value.clone());
        let words = shlex::split(&given.or_else(|| std::env::var(&variable).ok())?)?;
        Some((variable, words))
    })
}

fn variable_names(command: &str) -> [String; 2] {
    ["TF_CLI_ARGS".to_owned(), format!("TF_CLI_ARGS_{}", command.replace([' ', '-'], "_"))]
}

/// All that a plan gets from the user, in Terraform's order. `variables` are those of one environment.
pub fn of_plan(variables: &[(String, String)], typed: &[String]) -> Vec<String> {
    from_environment("plan", variables).flat_map(|(_, words)| words).chain(typed.iter().cloned()).collect()
}

/// The options that only an apply gets from the user.
pub fn of_apply(variables: &[(String, String)]) -> Vec<String> {
    from_environment("apply", variables).flat_map(|(_, words)| words).collect()
}

pub fn has_targets(words: &[String]) -> bool {
    let mut options = words.iter().filter_map(|word| parse(word));
    options.any(|(name, _)| matches!(name, "target" | "exclude" | "target-file" | "exclude-file"))
}

/// The name and value of each `-var` and `-var-file`, in order.
pub fn variables(words: &[String]) -> impl Iterator<Item = (&str, &str)> {
    with_values(words, &["var", "var-file"])
}

/// The names of the variables that `-var` sets.
pub fn set_variables(words: &[String]) -> impl Iterator<Item = &str> {
    with_values(words, &["var"]).map(|(_, assignment)| variable_name(assignment))
}

/// The name in `name=value`.
pub fn variable_name(assignment: &str) -> &str {
    assignment.split('=').next().unwrap_or_default().trim()
}

/// An option that sets a parallelism other than the default of 10: the one that the user gave, or else 9.
pub fn unusual_parallelism(words: &[String]) -> String {
    let given = with_values(words, &["parallelism"]).last().and_then(|(_, value)| value.parse::<u32>().ok());
    format!("-parallelism={}", given.filter(|&given| given != 10).unwrap_or(9))
}

fn with_values<'w>(words: &'w [String], names: &'static [&str]) -> impl Iterator<Item = (&'w str, &'w str)> {
    words.iter().enumerate().filter_map(|(at, word)| {
        let (name, value) = parse(word).filter(|(name, _)| names.contains(name))?;
        Some((name, value.or(words.get(at + 1).map(String::as_str))?))
    })
}

/// An option's name, and its value if that is in the same word.
pub fn parse(word: &str) -> Option<(&str, Option<&str>)> {
    let option = word.strip_prefix('-')?.trim_start_matches('-');
    Some(option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        shlex::split(line).unwrap()
    }

    #[test]
    fn a_plan_takes_no_lock_and_a_write_takes_one() {
        for (command, line, option) in [
            ("plan", "-lock=0 -lock-timeout=5s", None),
            ("plan", "--lock", Some("lock=true")),
            ("plan", "-out=x-lock=false", Some("out")),
            ("state push", "-lock=true", None),
            ("state push", "-lock=F", Some("lock=false")),
        ] {
            assert_eq!(first_refused(command, &words(line)), option, "{line}");
        }
    }

    #[test]
    fn targets_are_seen_in_every_form() {
        for line in ["-target a.b", "--target=a.b", "-exclude=a.b", "-target-file=f", "-exclude-file f"] {
            assert!(has_targets(&words(line)), "{line}");
        }
        assert!(!has_targets(&words("-var target=a.b -replace=a.b")));
    }

    #[test]
    fn variables_are_read_in_both_spellings() {
        let words = words("-var a=1 -target=x.y --var-file=f -var=b=2");
        assert_eq!(variables(&words).collect::<Vec<_>>(), [("var", "a=1"), ("var-file", "f"), ("var", "b=2")]);
    }
}
