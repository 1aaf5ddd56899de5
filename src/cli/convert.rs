//! `tfrekey convert`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Exit;
use super::args::ConvertArgs;
use super::next_step::steps;
use super::terminal::{self, Terminal};
use super::typed::Typed;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::render::style::{DOUBT, paint};
use crate::render::{convert, diff};
use crate::rewrite::convert::{Refusal, Verdict};
use crate::system::sources::tidy;
use crate::workflow::convert::{Conversion, Request, survey};

pub fn run(args: &ConvertArgs, typed: &Typed) -> Result<Exit> {
    if args.addresses.is_empty() {
        return list(args, typed).map(|()| Exit::Done);
    }
    let ui = Terminal::ui(args.yes);
    let environments = args.select.resolve(&args.directories).resolve(&args.resolve(), &ui)?;
    let request = Request { addresses: args.addresses.clone(), key: args.key.clone(), adds_moved: !args.no_moved };
    let conversion = match Conversion::prove(&environments, &request, &ui) {
        Err(error) if error.is::<Refusal>() => {
            terminal::remark(&format!(
                "{} {}\nNo file was changed.",
                paint(DOUBT, "refused:"),
                terminal::message(&typed.complete(&format!("{error:#}")))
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
        () if conversion.summary.moves == 0 => "\nNo object has to move.".into(),
        () if args.no_moved => {
            let lead = "Next, move the objects in each environment. Until then, a plan would recreate them.";
            steps([(lead.into(), vec![typed.again("apply", &[])])], typed)
        }
        () => {
            "\nNext, commit and apply as usual: the plan has only the moves. Then change the list as you like.".into()
        }
    };
    terminal::remark(&format!("\nWrote {names}.{next}"));
    Ok(Exit::Done)
}

fn list(args: &ConvertArgs, typed: &Typed) -> Result<()> {
    let here = [PathBuf::from(".")];
    for directory in if args.directories.is_empty() { &here[..] } else { &args.directories } {
        let (prospects, warnings) = survey::in_directory(directory, args.terraform.as_deref())?;
        warnings.iter().for_each(|warning| terminal::warn(warning));
        terminal::print(&convert::prospects(&prospects))?;
        if let Some(first) = prospects.iter().find(|prospect| matches!(prospect.verdict, Verdict::Converts { .. })) {
            let (directory, count) = (directory.to_string_lossy(), if args.directories.is_empty() { 1 } else { 3 });
            let command = typed.without(&["directories"]).with(&[&*first.name, "-C", &directory][..count]);
            let lead = "Next, name one or more. You see the diff before any file changes:";
            terminal::print(&steps([(lead.into(), vec![command])], typed))?;
        }
    }
    Ok(())
}
