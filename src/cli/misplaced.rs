//! Catches a Terraform option before `--`, or a tfrekey flag after it, and gives the corrected command.
//!
//! This runs before clap, which would read `-out=x` as `-o ut=x`.

use clap::{Arg, Command, CommandFactory};
use indexmap::IndexSet;

use super::args::Cli;
use super::typed::Typed;
use crate::system::terraform::options::{check_typed, parse};

/// Terraform's options whose value may be the next word.
const WITH_VALUE: &[&str] = &[
    "backend-config",
    "chdir",
    "exclude",
    "exclude-file",
    "generate-config-out",
    "lock-timeout",
    "out",
    "parallelism",
    "replace",
    "state",
    "state-out",
    "target",
    "target-file",
    "var",
    "var-file",
];
/// Terraform's other options.
const SWITCHES: &[&str] = &[
    "compact-warnings",
    "concise",
    "destroy",
    "detailed-exitcode",
    "input",
    "json",
    "lock",
    "no-color",
    "refresh",
    "refresh-only",
];

/// What is wrong with the arguments and what to type instead, or `None` if each is in its place.
pub fn advice(arguments: &[String]) -> Option<String> {
    let (cli, position) = (Cli::command(), arguments.iter().position(|word| !word.starts_with('-'))?);
    let command = cli.find_subcommand(&arguments[position])?;
    let words = [&arguments[..position], &arguments[position + 1..]].concat();
    let (before, after) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let has_plan_file =
        command.get_name() == "guard" || before.iter().any(|word| matches!(parse(word), Some(("plan", _))));
    let mut sorted =
        Sorted { command, has_plan_file, for_tfrekey: Vec::new(), for_plan: Vec::new(), faults: IndexSet::new() };
    sorted.take_before(before);
    sorted.take_after(after.get(1..).unwrap_or_default());
    if sorted.faults.is_empty() {
        return None;
    }
    let faults = Vec::from_iter(sorted.faults).join("; ");
    let end = Vec::from_iter((!sorted.for_plan.is_empty()).then(|| "--".into()));
    let words =
        [vec!["tfrekey".into(), arguments[position].clone()], sorted.for_tfrekey, end, sorted.for_plan].concat();
    Some(match Cli::command().try_get_matches_from(words).map(|matches| Typed::new(&matches)) {
        Ok(typed) => format!("{faults}\nRun this instead:\n  {}\n{}", typed.with(&[]), typed.note()),
        Err(_) => format!("{faults}\nFor the flags, see:\n  tfrekey {} --help", arguments[position]),
    })
}

/// The typed words, sorted to the side of `--` that they belong on.
struct Sorted<'c> {
    command: &'c Command,
    has_plan_file: bool,
    for_tfrekey: Vec<String>,
    for_plan: Vec<String>,
    faults: IndexSet<String>,
}

impl<'c> Sorted<'c> {
    fn flag(&self, name: &str) -> Option<&'c Arg> {
        let has_name = |arg: &&Arg| arg.get_long_and_visible_aliases().is_some_and(|names| names.contains(&name));
        self.command.get_arguments().find(has_name)
    }

    fn take_before(&mut self, words: &[String]) {
        let (mut words, mut directory) = (words.iter(), Vec::new());
        while let Some(word) = words.next() {
            let (name, value) = parse(word).unwrap_or_default();
            if self.flag(name).is_some() && !word.starts_with("--") {
                self.faults.insert(format!("tfrekey's --{name} has two dashes"));
                self.for_tfrekey.push(format!("-{word}"));
            } else if self.flag(name).is_some() || !is_terraform_option(name) {
                self.for_tfrekey.push(word.clone());
            } else {
                let value = value.or_else(|| WITH_VALUE.contains(&name).then(|| words.next())?.map(String::as_str));
                match value.filter(|_| name == "chdir" && !self.has_plan_file) {
                    Some(path) => directory = self.in_place_of_chdir(path),
                    None => self.take_option(name, value),
                }
            }
        }
        self.for_tfrekey.extend(directory);
    }

    fn in_place_of_chdir(&mut self, path: &str) -> Vec<String> {
        self.faults.insert("tfrekey takes the directory without -chdir".into());
        self.flag("directory").map(|_| "-C").into_iter().chain([path]).map(String::from).collect()
    }

    fn take_option(&mut self, name: &str, value: Option<&str>) {
        let option = value.map_or_else(|| format!("-{name}"), |value| format!("-{name}={value}"));
        let takes_variables_only = matches!(self.command.get_name(), "convert" | "undo");
        let fault = if self.has_plan_file {
            "belongs in the `terraform plan` that makes the plan file".into()
        } else if name == "backend-config" {
            "belongs in `terraform init`; tfrekey then uses that backend".into()
        } else if check_typed(std::slice::from_ref(&option)).is_err()
            || (takes_variables_only && !name.starts_with("var"))
        {
            format!("cannot be passed to `tfrekey {}`", self.command.get_name())
        } else {
            self.for_plan.push(option);
            "is Terraform's option, so it goes after `--`".into()
        };
        self.faults.insert(format!("-{name} {fault}"));
    }

    fn take_after(&mut self, words: &[String]) {
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let (name, value) = parse(word).unwrap_or_default();
            let has_short = |arg: &&Arg| arg.get_short().is_some_and(|short| name.chars().eq([short]));
            let flag = self.flag(name).or_else(|| self.command.get_arguments().find(has_short));
            let Some((flag, long)) =
                flag.filter(|_| !is_terraform_option(name)).and_then(|arg| Some((arg, arg.get_long()?)))
            else {
                self.for_plan.push(word.clone());
                continue;
            };
            self.faults.insert(format!("--{long} is tfrekey's flag, so it goes before `--`"));
            self.for_tfrekey.push(value.map_or_else(|| format!("--{long}"), |value| format!("--{long}={value}")));
            if value.is_none() && flag.get_action().takes_values() {
                self.for_tfrekey.extend(words.by_ref().take(flag.get_value_names().map_or(1, <[_]>::len)).cloned());
            }
        }
    }
}

fn is_terraform_option(name: &str) -> bool {
    WITH_VALUE.contains(&name) || SWITCHES.contains(&name)
}
