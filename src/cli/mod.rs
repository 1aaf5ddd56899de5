//! The commands: arguments and files in, text and an exit status out.

mod apply;
mod args;
mod convert;
mod edit;
mod explain;
mod guard;
mod man;
mod menu;
mod misplaced;
mod next_step;
mod output;
mod plan;
mod resolve;
mod retire;
mod terminal;
mod tidy;
mod typed;
mod undo;
mod unselected;

use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use clap::{CommandFactory, FromArgMatches};

use crate::base::text::escape::printable_lines;
use crate::system::terraform::program::Program;
use crate::system::terraform::relay;
use args::{Cli, Command};
use typed::Typed;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done = 0,
    NeedsPerson = 2,
}

impl Exit {
    /// `Done`, unless a person is needed.
    fn unless(needs_person: bool) -> Self {
        if needs_person { Self::NeedsPerson } else { Self::Done }
    }
}

/// Runs the command line. This is the binary's entry point, and no part of the library's interface.
pub fn main() -> ExitCode {
    relay::run().unwrap_or_else(run_typed).unwrap_or_else(|error| {
        terminal::error(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn run_typed() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    if let Some(advice) = misplaced::advice(&arguments) {
        bail!(advice);
    }
    let result = match with_whole_examples(Cli::command()).try_get_matches() {
        Ok(matches) => {
            let command = Cli::from_arg_matches(&matches)?.command;
            if let Command::WithArguments { program, arguments } = &command {
                return Program::hand_over(program, arguments, terminal::Terminal::ui(false));
            }
            let typed = Typed::new(&matches);
            run(command, &typed).map_err(|error| anyhow!(typed.describe(&error)))
        }
        // clap would exit with 2 for a usage error, but here that status means that a person is needed.
        Err(error) if error.use_stderr() => {
            terminal::remark(&printable_lines(&error.to_string()));
            return Ok(ExitCode::FAILURE);
        }
        Err(help) => terminal::print_unwrapped(&help.render().ansi().to_string()).map(|()| Exit::Done),
    };
    result.map(|exit| ExitCode::from(exit as u8))
}

/// Moves each command's examples into its help template. There clap does not wrap them, so they can be pasted.
fn with_whole_examples(command: clap::Command) -> clap::Command {
    let examples = command.get_after_help().map(|text| format!("\n\n{text}")).unwrap_or_default();
    let template = format!("{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{{all-args}}{examples}");
    command.help_template(template).mut_subcommands(with_whole_examples)
}

fn run(command: Command, typed: &Typed) -> Result<Exit> {
    let mut generated = Vec::new();
    match command {
        Command::Plan(args) => return plan::run(&args, typed),
        Command::Apply(args) => return apply::run(&args, typed),
        Command::Convert(args) => return convert::run(&args, typed),
        Command::Retire(args) => return retire::run(&args, typed),
        Command::Tidy(args) => return tidy::run(&args, typed),
        Command::Undo(args) => return undo::run(&args),
        Command::Explain(args) => return explain::run(&args),
        Command::Guard(args) => return guard::run(&args),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "tfrekey", &mut generated)
        }
        Command::Man => man::write_man_page(&mut generated)?,
        Command::WithArguments { .. } => unreachable!("run_typed has handed this command over"),
    }
    terminal::print_plain(&generated).map(|()| Exit::Done)
}
