//! `tfrekey convert`

use std::path::PathBuf;

use anyhow::Result;

use super::args::ConvertArgs;
use super::next_step::steps;
use super::terminal::{self, Terminal};
use super::typed::Typed;
use super::{Exit, conversion, unselected};
use crate::render::candidates;
use crate::render::style::{DOUBT, paint};
use crate::rewrite::convert::{Convertibility, Refusal};
use crate::system::code_changes::{check_whole, recover};
use crate::workflow::convert::{self, Request, survey};

pub fn run(args: &ConvertArgs, typed: &Typed) -> Result<Exit> {
    if args.addresses.is_empty() {
        return list(args, typed).map(|()| Exit::Done);
    }
    let ui = Terminal::ui(args.yes);
    let environments = args.select.resolve(&args.directories).resolve(&args.resolve(), &ui)?;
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
    let (proved, summary) = match convert::prove(&environments, &request, &ui) {
        Err(error) if error.is::<Refusal>() => {
            terminal::remark(&format!(
                "{} {}\nNo file was changed.",
                paint(DOUBT, "refused:"),
                terminal::message(&typed.complete(&format!("{error:#}")))
            ));
            return Ok(Exit::NeedsPerson);
        }
        Err(error) => return unselected::refuse(error, typed),
        Ok(conversion) => conversion,
    };
    conversion::show_and_write(&proved, &summary, args, typed, &ui)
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
