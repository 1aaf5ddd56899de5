//! `tfrekey convert`

use std::path::PathBuf;

use anyhow::Result;

use super::args::{ConvertArgs, EditArgs};
use super::next_step::steps;
use super::typed::Typed;
use super::{Exit, edit, terminal};
use crate::code::Symbol;
use crate::render::{candidates, convert};
use crate::rewrite::convert::Convertibility;
use crate::system::code_changes::check_whole;
use crate::workflow::convert::{prove, survey};

pub fn run(args: &ConvertArgs, typed: &Typed) -> Result<Exit> {
    if args.addresses.is_empty() {
        return list(&args.edit, typed).map(|()| Exit::Done);
    }
    let request = args.conversion.request(args.addresses.iter().map(Symbol::of).collect(), &args.edit);
    edit::run(&args.edit, typed, |environments| {
        let (proved, summary) = prove(environments, &request)?;
        let next = match summary.moves {
            0 => "\nNo object has to move.".into(),
            _ if args.conversion.no_moved => move_objects(typed),
            _ => format!("\n{}", convert::next_step(&summary)),
        };
        Ok(edit::Proposal {
            proved,
            summary: convert::summary(&summary),
            next: next + &convert::upgrade_note(&summary),
        })
    })
}

/// The next step after a conversion without `moved` blocks.
pub fn move_objects(typed: &Typed) -> String {
    let lead = "Next, move the objects in each environment. Until then, a plan would recreate them.";
    steps([(lead.into(), vec![typed.again("apply", &[])])], typed)
}

fn list(args: &EditArgs, typed: &Typed) -> Result<()> {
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
