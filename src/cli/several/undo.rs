//! `tfrekey undo`, for several environments.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use crate::base::error::Error;
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::base::text::words::{counted, listed};
use crate::cli::args::UndoArgs;
use crate::cli::undo::UNDONE_ALREADY;
use crate::cli::{Exit, terminal};
use crate::render::text;
use crate::workflow::Ui;
use crate::workflow::across::undo::Return;
use crate::workflow::across::write::Outcome;
use crate::workflow::options::Options;
use crate::workflow::several::undo::{find, write};

const MOST_LISTED: usize = 50;

pub fn run(args: &UndoArgs, all: &[Options], ui: &Arc<dyn Ui>) -> Result<Exit> {
    let serials = args.serials(all)?;
    if args.across {
        let is_wanted = |name: &str, serial| serials.is_empty() || serials.contains(&(name.to_owned(), serial));
        match Return::find(all, is_wanted, ui)? {
            Some(found) => return bring_back(found, all, ui),
            None if serials.is_empty() => bail!(Error::new(
                "none of the environments has a move between states to undo",
                "Undo needs the journal that `tfrekey apply --across` leaves in the source's .tfrekey/. For other moves, leave out --across."
            )),
            None => {
                terminal::remark("Nothing was changed: that apply is undone already, or is no longer the last.");
                return Ok(Exit::Done);
            }
        }
    }
    let found = find(all, &serials, ui, |undo| {
        (undo.reversal.moves.len(), text::moves(&undo.reversal.moves, false) + &text::since_apply(undo.gone_and_new()))
    })?;
    if found.is_empty() {
        terminal::remark(UNDONE_ALREADY);
        return Ok(Exit::Done);
    }
    for ((options, _), (_, moves)) in &found {
        terminal::print(&format!("== {} ==\n{moves}\n", printable(options.name())))?;
    }
    let count = counted(found.iter().map(|(_, (count, _))| count).sum(), "object");
    let applies: Vec<_> = found.into_iter().map(|(apply, _)| apply).collect();
    let names = listed(applies.iter().map(|(options, _)| printable(options.name())), applies.len());
    if !ui.confirm(&format!("Move {count} back in {names}?"))? {
        return Ok(Exit::NeedsPerson);
    }
    write(&applies, ui)?.iter().for_each(|warning| terminal::warn(warning));
    terminal::print(&format!("Moved {count} back in {names}. The new code would recreate them.\n"))?;
    Ok(Exit::Done)
}

fn bring_back(found: Return<'_>, all: &[Options], ui: &Arc<dyn Ui>) -> Result<Exit> {
    let (lines, mut page) = (found.lines(), Page::default());
    page.folded(&lines, MOST_LISTED, "", |page, line| page.line(line));
    let applies: Vec<_> = found.applies().into_iter().map(|(at, serial)| (&all[at], serial)).collect();
    for (options, _) in &applies {
        page.line(format_args!(
            "The moves that the same run made within {} are undone too.",
            printable(options.name())
        ));
    }
    terminal::print(&page.finish())?;
    let count = counted(lines.len(), "object");
    if !ui.confirm(&format!("Move {count} back between the states?"))? {
        return Ok(Exit::NeedsPerson);
    }
    let mut outcome = Outcome::default();
    let written = found.write(&mut outcome);
    outcome.warnings.iter().for_each(|warning| terminal::warn(warning));
    written.map_err(|error| anyhow!("{error:#}\n\nNo object is lost, but some may be in two states. Fix the cause, and run the same command again to finish."))?;
    let within = write(&applies, ui)
        .map_err(|error| anyhow!("{error:#}\nLeave out --across: the objects are back in their states."));
    within?.iter().for_each(|warning| terminal::warn(warning));
    terminal::print(&format!("\nMoved {count} back between the states. The new code would recreate them.\n"))?;
    Ok(Exit::Done)
}
