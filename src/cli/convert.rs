//! `tfrekey convert`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::args::ConvertArgs;
use super::next_step::steps;
use super::terminal::{self, Terminal};
use super::typed::Typed;
use super::{Exit, unselected};
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::render::style::{DOUBT, paint};
use crate::render::{candidates, convert, diff};
use crate::rewrite::convert::{Convertibility, Refusal};
use crate::system::code::tidy;
use crate::system::code_changes::{check_whole, recover};
use crate::workflow::Ui;
use crate::workflow::change_set::ProvedChanges;
use crate::workflow::convert::{Request, prove, survey};
use crate::workflow::run::Run;

pub fn run(args: &ConvertArgs, typed: &Typed) -> Result<Exit> {
    if args.addresses.is_empty() {
        return list(args, typed).map(|()| Exit::Done);
    }
    let Run { environments, ui, .. } = args.run(Terminal::ui(args.yes))?;
    for directory in environments.iter().map(|options| options.directory()) {
        match args.dry_run {
            true => check_whole(directory)?,
            false => recover(directory)?.iter().for_each(|outcome| terminal::warn(outcome)),
        }
    }
    let request = Request {
        addresses: args.addresses.clone(),
        key: args.key.clone(),
        adds_moved: !args.no_moved,
        seeks_other_environments: !args.no_other_environments,
    };
    let (proved, summary) = match prove(&environments, &request, &ui) {
        Err(error) if error.is::<Refusal>() => {
            terminal::remark(&format!(
                "{} {}\nNo file was changed.",
                paint(DOUBT, "refused:"),
                terminal::message(&typed.describe(&error))
            ));
            return Ok(Exit::NeedsPerson);
        }
        Err(error) => return unselected::refuse(error, typed),
        Ok(conversion) => conversion,
    };
    show_and_write(&proved, &summary, args, typed, &ui)
}

fn show_and_write(
    proved: &ProvedChanges,
    summary: &convert::Summary,
    args: &ConvertArgs,
    typed: &Typed,
    ui: &Arc<dyn Ui>,
) -> Result<Exit> {
    let name = |path: &Path| tidy(path).to_string_lossy().into_owned();
    let diffs = proved
        .changes
        .iter()
        .map(|change| diff::code(&name(&change.path), change.old.as_deref(), &change.new, &proved.secrets) + "\n");
    terminal::print_unwrapped(&diffs.collect::<String>())?;
    terminal::print(&convert::summary(summary))?;
    if args.dry_run {
        terminal::remark("This was a dry run, so no file was changed.");
        return Ok(Exit::Done);
    }
    if !proved.write(ui)? {
        return Ok(Exit::NeedsPerson);
    }
    let names = listed(proved.changes.iter().map(|change| printable(&name(&change.path)).to_string()), 10);
    let next = match () {
        () if summary.moves == 0 => "\nNo object has to move.".into(),
        () if args.no_moved => {
            let lead = "Next, move the objects in each environment. Until then, a plan would recreate them.";
            steps([(lead.into(), vec![typed.again("apply", &[])])], typed)
        }
        () => format!("\n{}", convert::next_step(summary)),
    };
    terminal::remark(&format!("\nWrote {names}.{next}"));
    Ok(Exit::Done)
}

fn list(args: &ConvertArgs, typed: &Typed) -> Result<()> {
    let here = [PathBuf::from(".")];
    for directory in if args.directories.is_empty() { &here[..] } else { &args.directories } {
        check_whole(directory)?;
        let (candidates, warnings) = survey::in_directory(directory, args.terraform.as_deref())?;
        warnings.iter().for_each(|warning| terminal::warn(warning));
        terminal::print(&candidates::list(&candidates, warnings.is_empty()))?;
        if let Some(first) =
            candidates.iter().find(|candidate| matches!(candidate.convertibility, Convertibility::Converts { .. }))
        {
            let (directory, count) = (directory.to_string_lossy(), if args.directories.is_empty() { 1 } else { 3 });
            let command = typed.without(&["directories"]).with(&[&*first.name, "-C", &directory][..count]);
            let lead = "Next, name one or more. You see the diff before any file changes:";
            terminal::print(&steps([(lead.into(), vec![command])], typed))?;
        }
    }
    Ok(())
}
