//! `tfrekey undo`

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::args::UndoArgs;
use super::{Exit, input, ui};
use crate::emit::text;
use crate::store::files::is_stdin;
use crate::store::{Store, Write};
use crate::terraform::program::Program;
use crate::terraform::workspace::Workspace;
use crate::text::escape::printable;
use crate::text::words::counted;

pub fn run(args: &UndoArgs) -> Result<Exit> {
    let workspace;
    let (store, state) = if let Some(path) = &args.state {
        ensure!(
            !is_stdin(path),
            "a state on standard input cannot be changed\nGive --state the file that `tfrekey apply` changed."
        );
        (Store::File(path.clone()), input::state(path)?)
    } else {
        let folder = args.dir.as_deref().unwrap_or(Path::new("."));
        workspace = Workspace::open(Program::new(args.run.terraform.as_deref())?, folder, &args.variables)?;
        Store::of(&workspace)?
            .context("there is no state here\nRun undo where you ran `tfrekey apply`, in the same workspace.")?
    };
    let (name, history) = (store.name(), store.history(&state));
    let (entry, record) = history.last_before(state.stamp.serial)?.with_context(|| {
        format!(
            "{name}: there is no apply to undo\nUndo needs the record that `tfrekey apply` leaves in {}.",
            history.folder().display()
        )
    })?;
    let reversal = record.reverse(&store.read_backup(&entry, &record)?, &state).with_context(|| name.clone())?;
    if reversal.moves.is_empty() {
        entry.mark_undone()?;
        ui::remark(
            "Nothing was changed: the objects of the last apply are at their old addresses. Run undo again for the one before it.",
        );
        return Ok(Exit::Done);
    }
    ui::print(&text::moves(&reversal.moves, false))?;
    let count = counted(reversal.moves.len(), "object");
    if !ui::confirm(&format!("Move {count} back in {name}?"), args.yes)? {
        return Ok(Exit::NeedsPerson);
    }
    let lock_timeout = args.run.lock_timeout.unwrap_or_default();
    let written = store.write(&Write { base: &state, text: &reversal.text, record: None, lock_timeout })?;
    // If this fails, the next undo finds the objects at their old addresses, and says so.
    let _ = entry.mark_undone();
    written.warning.iter().for_each(|warning| ui::warn(warning));
    let pushing = if args.state.is_some() { "If this file is a pulled copy, it still has to be pushed.\n" } else { "" };
    ui::print(&format!(
        "\nMoved {count} back in {}. The state fits the old code again; the new code would recreate them.\n{pushing}",
        printable(&name)
    ))?;
    Ok(Exit::Done)
}
