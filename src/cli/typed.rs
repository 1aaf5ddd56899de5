//! The command line as it was typed. Each command that tfrekey suggests repeats its input, but none of its secrets.

use std::env;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, CommandFactory};
use itertools::Itertools;

use super::args::{Cli, SearchArgs};
use crate::base::error::{Error, NextCommand};
use crate::base::shell::{Shell, flag};
use crate::base::text::escape::printable;
use crate::rewrite::convert::Refusal;
use crate::system::terraform::options::parse;
use crate::system::terraform::pasted::{locating, tfrekey_command};
use crate::system::terraform::program::{join, words_of};
use crate::system::terraform::secret_words::{COMMAND_VARIABLE, without_secrets};
use crate::workflow::each::Stopped;
use crate::workflow::go_back::export_first;

#[derive(Clone, Default)]
pub struct Typed {
    /// The subcommand, such as `plan`.
    name: String,
    /// Each use of an argument, in the order of typing. Its id is the name of its field in [`super::args`].
    arguments: Vec<(String, Vec<String>)>,
    /// The words after `--`, quoted for the shell.
    plan_arguments: Vec<String>,
    /// The value of `TFREKEY_TERRAFORM`, if it holds no secret.
    program: Option<String>,
    /// The variables that the user must export, because their values are left out.
    withheld: Vec<String>,
}

impl Typed {
    pub fn new(matches: &ArgMatches) -> Self {
        let Some((name, matches)) = matches.subcommand() else { return Self::default() };
        let (mut typed, mut placed) = (Self { name: name.into(), ..Self::default() }, Vec::new());
        for arg in definition(name).get_arguments() {
            let id = arg.get_id().as_str();
            let mut positions = matches.indices_of(id).into_iter().flatten();
            for values in matches.get_raw_occurrences(id).into_iter().flatten() {
                let values: Vec<String> = values.map(|value| value.to_string_lossy().into_owned()).collect();
                let position = positions.nth(values.len().saturating_sub(1));
                match (matches.value_source(id), id) {
                    (Some(ValueSource::EnvVariable), _) => typed.inherit_program(&values[0]),
                    (Some(ValueSource::DefaultValue), _) => {}
                    (_, "var_file") => typed.add_plan_arguments(&[format!("-var-file={}", values[0])]),
                    _ if arg.is_last_set() => typed.add_plan_arguments(&values),
                    (_, "terraform") => placed.push((position, (id.into(), vec![typed.public_program(&values[0])]))),
                    _ => placed.push((position, (id.into(), values))),
                }
            }
        }
        placed.sort();
        Self { arguments: placed.into_iter().map(|(_, argument)| argument).collect(), ..typed }
    }

    fn public_program(&mut self, typed: &str) -> String {
        let (words, withheld) = without_secrets(&words_of(typed).unwrap_or_default());
        let program = if withheld.is_empty() && !words.is_empty() { typed.into() } else { join(&words) };
        self.withheld.extend(withheld);
        program
    }

    fn inherit_program(&mut self, value: &str) {
        match words_of(value).filter(|words| without_secrets(words).1.is_empty()) {
            Some(words) => self.program = (!words.is_empty()).then(|| value.into()),
            None => self.withheld.push(COMMAND_VARIABLE.into()),
        }
    }

    /// A `-var` value may be secret, but without it the command would plan something else. So `-var key=x` becomes
    /// `-var "key=${TF_VAR_key:?}"`, which the shell refuses to run until that variable is set.
    fn add_plan_arguments(&mut self, words: &[String]) {
        let (shell, mut words) = (Shell::default(), words.iter());
        while let Some(word) = words.next() {
            let Some((option @ ("var" | "backend-config"), value)) = parse(word) else {
                // PowerShell takes a quoted first word for a program.
                self.plan_arguments.push(shell.command([word]).trim_start_matches("& ").into());
                continue;
            };
            let name = value.or_else(|| words.next().map(String::as_str)).and_then(|value| value.split_once('='));
            let is_name =
                |name: &&str| option == "var" && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
            if let Some(name) = name.map(|(name, _)| name).filter(is_name) {
                let variable = format!("TF_VAR_{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
                self.plan_arguments.extend(["-var".into(), shell.with_value_of(&format!("{name}="), &variable)]);
                self.withheld.push(variable);
            }
        }
    }

    fn values<'t>(&'t self, id: &'t str) -> impl Iterator<Item = &'t String> {
        self.arguments.iter().filter(move |(argument, _)| argument == id).flat_map(|(_, values)| values)
    }

    fn has(&self, id: &str) -> bool {
        self.values(id).next().is_some()
    }

    pub fn retires_in_only_environment(&self) -> bool {
        self.name == "retire" && !self.has("environment")
    }

    /// Whether the input is `--plan` or `--state`, and not a directory.
    pub fn has_files(&self) -> bool {
        self.has("plan") || self.has("state")
    }

    /// Whether another command can read the same input. A pipe can be read only once.
    pub fn is_repeatable(&self) -> bool {
        ["plan", "state", "config"].iter().flat_map(|id| self.values(id)).all(|path| Path::new(path).is_file())
    }

    pub fn without(&self, ids: &[&str]) -> Self {
        let mut rest = self.clone();
        rest.arguments.retain(|(id, _)| !ids.contains(&id.as_str()));
        rest
    }

    /// The same command, with these `-var-file` options in place of the typed ones.
    pub fn with_variable_files(&self, options: &[String]) -> Self {
        let (mut typed, mut words) = (Self { plan_arguments: Vec::new(), ..self.clone() }, self.plan_arguments.iter());
        typed.add_plan_arguments(options);
        while let Some(word) = words.next() {
            match parse(word.trim_matches('\'')) {
                Some(("var-file", Some(_))) => {}
                Some(("var-file", None)) => drop(words.next()),
                _ => typed.plan_arguments.push(word.clone()),
            }
        }
        typed
    }

    /// The words that give this command a directory.
    pub fn directory_words(&self, directory: &str) -> Vec<String> {
        let command = definition(&self.name);
        let arg = command.get_arguments().find(|arg| is_directory(arg.get_id().as_str()));
        arg.map(|arg| spell(arg, &[directory.into()])).unwrap_or_default()
    }

    /// The same command, with more flags.
    pub fn with(&self, more: &[&str]) -> String {
        self.line(&self.name, |_| true, more)
    }

    /// Another command, on the same input.
    pub fn again(&self, name: &str, more: &[&str]) -> String {
        let input = SearchArgs::augment_args(Command::new(""));
        let is_input =
            |id: &str| is_directory(id) || id == "across" || input.get_arguments().any(|arg| arg.get_id() == id);
        self.line(name, is_input, more)
    }

    fn line(&self, name: &str, keeps: impl Fn(&str) -> bool, more: &[&str]) -> String {
        let (shell, command) = (Shell::default(), definition(name));
        let spelled = self.arguments.iter().filter(|(id, _)| keeps(id)).flat_map(|(id, values)| {
            let is_same_argument =
                |arg: &&Arg| arg.get_id() == id || (is_directory(id) && is_directory(arg.get_id().as_str()));
            command.get_arguments().find(is_same_argument).map(|arg| spell(arg, values)).unwrap_or_default()
        });
        // `explain` takes its address before the directory, so a first word that is no flag goes to the front.
        let (first, last) = more.split_at(usize::from(more.first().is_some_and(|word| !word.starts_with('-'))));
        let strings = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
        let end = strings(if self.plan_arguments.is_empty() { &[] } else { &["--"] });
        let words: [Vec<String>; 5] =
            [vec![tfrekey_command(), name.into()], strings(first), spelled.collect(), strings(last), end];
        let line = [vec![shell.command(words.concat())], self.plan_arguments.clone()].concat().join(" ");
        let mut variables = locating(|name| env::var(name).ok().filter(|_| !self.has("plan") && !self.has("state")));
        variables.extend(self.program.clone().map(|program| (COMMAND_VARIABLE, program)));
        printable(&shell.in_setting(None, &variables, &line)).to_string()
    }

    /// A line that names the variables to export for the suggested commands. It is empty if there are none.
    pub fn note(&self) -> String {
        export_first(&self.withheld)
    }

    /// The text of an error, with the commands that it suggests written out for this run.
    pub fn describe(&self, error: &anyhow::Error) -> String {
        if let Some(Stopped { causes, outcome }) = error.downcast_ref() {
            return causes.iter().map(|cause| self.describe(cause)).chain([outcome.clone()]).join("\n\n");
        }
        let (commands, closing) = match (error.downcast_ref::<Error>(), error.downcast_ref::<Refusal>()) {
            (Some(error), _) => (&error.commands[..], &error.closing[..]),
            (_, Some(refusal)) => (refusal.command.as_slice(), ""),
            _ => (&[][..], ""),
        };
        let mut text = format!("{error:#}\n");
        text.extend(commands.iter().map(|&command| format!("  {}\n", self.spell_out(command))));
        if !commands.is_empty() {
            text += &self.note();
        }
        if commands.iter().any(|&command| self.needs_directory(command)) {
            text += "A command without --plan has to be run in the configuration's directory.\n";
        }
        (text + closing).trim_end().to_owned()
    }

    fn spell_out(&self, command: NextCommand) -> String {
        let typed = if self.needs_directory(command) { self.without(&["plan", "state"]) } else { self.clone() };
        let is_elsewhere = self.has("dirs") || self.has("environments");
        let blocks_file = if is_elsewhere { "{directory}/moved.tf" } else { "moved.tf" };
        match command {
            NextCommand::Plan => typed.again("plan", &[]),
            NextCommand::Apply => typed.again("apply", &[]),
            NextCommand::WriteBlocks => typed.again("plan", &["--format", "moved", "-o", blocks_file]),
            NextCommand::WriteScript => typed.again("plan", &["--format", "script"]),
            NextCommand::WriteMovesFile => typed.again("plan", &["--format", "json", "-o", "moves.json"]),
            NextCommand::ConvertWithoutBlocks => self.with(&["--no-moved"]),
        }
    }

    /// Whether this run was given files, but not those that the command needs. `apply` needs a plan and a state.
    fn needs_directory(&self, command: NextCommand) -> bool {
        let has_enough = self.has("plan") && (command != NextCommand::Apply || self.has("state"));
        self.has_files() && !(has_enough && self.is_repeatable())
    }
}

fn definition(name: &str) -> Command {
    Cli::command().find_subcommand(name).cloned().unwrap_or_default()
}

/// `convert` takes its directories by `-C`, and the other commands take them as plain arguments.
fn is_directory(id: &str) -> bool {
    id == "dirs" || id == "directories"
}

/// The words that give an argument these values.
fn spell(arg: &Arg, values: &[String]) -> Vec<String> {
    let name = arg.get_short().map(|short| format!("-{short}")).filter(|_| arg.get_action().takes_values());
    match (name.or_else(|| arg.get_long().map(|long| format!("--{long}"))), values) {
        (None, _) => values.to_vec(),
        (Some(name), _) if !arg.get_action().takes_values() => vec![name],
        (Some(name), [_, _]) if arg.get_value_names().is_some_and(|names| names.len() == 2) => {
            [&[name], values].concat()
        }
        (Some(name), _) => values.iter().flat_map(|value| flag(&name, value)).collect(),
    }
}
