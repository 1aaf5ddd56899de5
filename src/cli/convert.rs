//! `tfrekey convert`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Exit;
use super::args::ConvertArgs;
use super::terminal::{self, Terminal};
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::render::style::{DOUBT, command_line, paint};
use crate::render::{convert, diff};
use crate::rewrite::convert::{Refusal, Verdict};
use crate::system::sources::tidy;
use crate::workflow::convert::{Conversion, Request, survey};

pub fn run(args: &ConvertArgs) -> Result<Exit> {
    if args.addresses.is_empty() {
        return list(args).map(|()| Exit::Done);
    }
    let ui = Terminal::ui(args.yes);
    let environments = args.select.resolve(&args.directories).resolve(&args.resolve(), &ui)?;
    let request = Request { addresses: args.addresses.clone(), key: args.key.clone(), adds_moved: !args.no_moved };
    let conversion = match Conversion::prove(&environments, &request, &ui) {
        Err(error) if error.is::<Refusal>() => {
            terminal::remark(&format!(
                "{} {}\nNo file was changed.",
                paint(DOUBT, "refused:"),
                terminal::message(&format!("{error:#}"))
            ));
            return Ok(Exit::NeedsPerson);
        }
        other => other?,
    };
    let name = |path: &Path| tidy(path).to_string_lossy().into_owned();
    let diffs = conversion
        .changes
        .iter()
        .map(|change| diff::code(&name(&change.path), change.old.as_deref(), &change.new) + "\n");
    terminal::print_unwrapped(&diffs.collect::<String>())?;
    terminal::print(&convert::summary(&conversion.summary))?;
    conversion.summary.warnings.iter().for_each(|warning| terminal::warn(warning));
    if args.dry_run {
        terminal::remark("This was a dry run, so no file was changed.");
        return Ok(Exit::Done);
    }
    if !conversion.write(&ui)? {
        return Ok(Exit::NeedsPerson);
    }
    let names = listed(conversion.changes.iter().map(|change| printable(&name(&change.path)).to_string()), 10);
    let next = match () {
        () if conversion.summary.moves == 0 => "No object has to move.",
        () if args.no_moved => {
            "Next, run `tfrekey apply` in each environment. Until then, a plan would recreate these objects."
        }
        () => "Next, commit and apply as usual: the plan has only the moves. Then change the list as you like.",
    };
    terminal::remark(&format!("\nWrote {names}.\n{next}"));
    Ok(Exit::Done)
}

fn list(args: &ConvertArgs) -> Result<()> {
    let here = [PathBuf::from(".")];
    for directory in if args.directories.is_empty() { &here[..] } else { &args.directories } {
        let (prospects, warnings) = survey::in_directory(directory, args.terraform.as_deref())?;
        warnings.iter().for_each(|warning| terminal::warn(warning));
        terminal::print(&convert::prospects(&prospects))?;
        if let Some(first) = prospects.iter().find(|prospect| matches!(prospect.verdict, Verdict::Converts { .. })) {
            let place = ["-C", &*directory.to_string_lossy()]
                .map(String::from)
                .into_iter()
                .filter(|_| !args.directories.is_empty());
            let words: Vec<_> =
                ["tfrekey".into(), "convert".into()].into_iter().chain(place).chain([first.name.clone()]).collect();
            let command = args.resolve().shell.command(words.iter().map(String::as_str));
            terminal::print(&format!(
                "\nNext, name one or more. You see the diff before any file changes:\n{}\n",
                command_line(printable(&command))
            ))?;
        }
    }
    Ok(())
}
