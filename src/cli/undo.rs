//! `tfrekey undo`

use anyhow::Result;

use super::args::UndoArgs;
use super::terminal::{self, Terminal};
use super::{Exit, several};
use crate::base::text::escape::printable;
use crate::base::text::words::counted;
use crate::render::text;
use crate::workflow::undo::Undo;

pub const UNDONE_ALREADY: &str = "Nothing was changed: that apply is undone already.";

pub fn run(args: &UndoArgs) -> Result<Exit> {
    let ui = Terminal::ui(args.yes);
    let all = args.resolve_all(&ui)?;
    let [options] = &*all else { return several::undo::run(args, &all, &ui) };
    let Some(undo) = Undo::find(options, args.serials(&all)?.pop().map(|(_, serial)| serial), &ui)? else {
        terminal::remark(UNDONE_ALREADY);
        return Ok(Exit::Done);
    };
    let (moves, differences) = (&undo.reversal.moves, text::since_apply(undo.gone_and_new()));
    if moves.is_empty() {
        undo.mark_undone()?;
        terminal::print(&differences)?;
        terminal::remark(
            "Nothing was changed: the objects of the last apply are at their old addresses. Run undo again for the one before it.",
        );
        return Ok(Exit::Done);
    }
    terminal::print(&(text::moves(moves, false) + &differences))?;
    let Some(written) = undo.apply(&ui)? else { return Ok(Exit::NeedsPerson) };
    written.warning.iter().for_each(|warning| terminal::warn(warning));
    let (count, name) = (counted(moves.len(), "object"), undo.store.name());
    let pushing = if args.state.is_some() { "If this file is a pulled copy, it still has to be pushed.\n" } else { "" };
    let fit = if differences.is_empty() {
        "The state fits the old code again; the new code would recreate them."
    } else {
        "The new code would recreate them, and the old code has the changes above to make."
    };
    terminal::print(&format!("\nMoved {count} back in {}. {fit}\n{pushing}", printable(&name)))?;
    Ok(Exit::Done)
}
