//! The commands: arguments and files in, text and an exit status out.

mod apply;
mod args;
mod explain;
mod guard;
mod input;
mod plan;
mod search;
mod ui;
mod undo;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use args::{Cli, Command};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done = 0,
    NeedsPerson = 2,
}

impl Exit {
    fn unless(needs_person: bool) -> Self {
        if needs_person { Self::NeedsPerson } else { Self::Done }
    }
}

/// Runs the command line. This is the binary's entry point, and no part of the library's interface.
pub fn main() -> ExitCode {
    let result = match Cli::try_parse() {
        Ok(cli) => run(cli.command),
        // clap's own status for a usage error is 2, which here means that a person is needed.
        Err(error) if error.use_stderr() => {
            ui::remark(&crate::text::escape::printable_lines(&error.to_string()));
            return ExitCode::FAILURE;
        }
        Err(help) => ui::print(&help.render().ansi().to_string()).map(|()| Exit::Done),
    };
    result.map(|exit| ExitCode::from(exit as u8)).unwrap_or_else(|error| {
        ui::error(&error);
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<Exit> {
    let mut generated = Vec::new();
    match command {
        Command::Plan(args) => return plan::run(&args),
        Command::Apply(args) => return apply::run(&args),
        Command::Undo(args) => return undo::run(&args),
        Command::Explain(args) => return explain::run(&args),
        Command::Guard(args) => return guard::run(&args),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "tfrekey", &mut generated)
        }
        Command::Man => write_man_page(&mut generated)?,
    }
    ui::print_plain(&generated).map(|()| Exit::Done)
}

/// One page, with a section for each command.
fn write_man_page(page: &mut Vec<u8>) -> Result<()> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let top = clap_mangen::Man::new(cli.clone());
    top.render_title(page)?;
    top.render_name_section(page)?;
    top.render_synopsis_section(page)?;
    top.render_extra_section(page)?;
    for command in cli.get_subcommands() {
        let (man, mut section) = (clap_mangen::Man::new(command.clone()), Vec::new());
        man.render_description_section(&mut section)?;
        man.render_synopsis_section(&mut section)?;
        man.render_options_section(&mut section)?;
        man.render_extra_section(&mut section)?;
        let heading = format!(".SH \"TFREKEY {}\"", command.get_name().to_uppercase());
        page.extend(
            String::from_utf8(section)?.replace(".SH ", ".SS ").replacen(".SS DESCRIPTION", &heading, 1).bytes(),
        );
    }
    *page = String::from_utf8(std::mem::take(page))?
        .replace(" EXTRA\n", " EXAMPLES\n.nf\n")
        .replace("\n.SH ", "\n.fi\n.SH ")
        .into_bytes();
    Ok(())
}
