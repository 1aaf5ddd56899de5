//! `tfrekey undo`

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::args::UndoArgs;
use super::{Exit, input, ui};
use crate::address::Address;
use crate::emit::{Page, text};
use crate::store::files::is_stdin;
use crate::store::{Store, Write};
use crate::terraform::program::Program;
use crate::terraform::workspace::Workspace;
use crate::text::escape::printable;
use crate::text::words::counted;

const MOST_LISTED: usize = 20;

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
        let files = args.var_file.iter().map(|file| format!("-var-file={file}"));
        let variables: Vec<String> = files.chain(args.variables.iter().cloned()).collect();
        let selected = Workspace::open(Program::new(args.run.terraform.as_deref())?, folder, &variables)?;
        workspace = match &args.workspace {
            Some(name) => selected.switch_to(name)?,
            None => selected,
        };
        Store::of(&workspace)?
            .context("there is no state here\nRun undo where you ran `tfrekey apply`, in the same workspace.")?
    };
    let (name, history) = (store.name(), store.history(&state));
    if args.serial.is_some_and(|serial| history.is_undone(serial)) {
        ui::remark("Nothing was changed: that apply is undone already.");
        return Ok(Exit::Done);
    }
    ensure!(
        args.serial.is_none_or(|serial| serial < state.stamp.serial),
        "{name}: it has serial {}, so that apply has not taken effect\nNothing was changed. If its write failed, it may yet land.",
        state.stamp.serial
    );
    let (entry, record) = history.last_before(state.stamp.serial)?.with_context(|| {
        format!(
            "{name}: there is no apply to undo\nUndo needs the record that `tfrekey apply` leaves in {}.",
            history.folder().display()
        )
    })?;
    ensure!(
        args.serial.is_none_or(|serial| serial == record.state.serial),
        "{name}: the last apply is another, which began at serial {0}\nNothing was changed. Undo that one first, with --serial {0}.",
        record.state.serial
    );
    let backup = store.read_backup(&entry, &record)?;
    let reversal = record.reverse(&backup, &state).with_context(|| name.clone())?;
    let differences = differences(reversal.gone_and_new(&backup, &state));
    if reversal.moves.is_empty() {
        entry.mark_undone()?;
        ui::print(&differences)?;
        ui::remark(
            "Nothing was changed: the objects of the last apply are at their old addresses. Run undo again for the one before it.",
        );
        return Ok(Exit::Done);
    }
    ui::print(&(text::moves(&reversal.moves, false) + &differences))?;
    let count = counted(reversal.moves.len(), "object");
    if !ui::confirm(&format!("Move {count} back in {name}?"), args.yes)? {
        return Ok(Exit::NeedsPerson);
    }
    let lock_timeout = args.run.lock_timeout.unwrap_or_default();
    let way_back = "The same undo can be run again: it moves back only what is not back yet.";
    let written = store.write(&Write { base: &state, text: &reversal.text, record: None, lock_timeout, way_back })?;
    // If this fails, the next undo finds the objects at their old addresses, and says so.
    let _ = entry.mark_undone();
    written.warning.iter().for_each(|warning| ui::warn(warning));
    let pushing = if args.state.is_some() { "If this file is a pulled copy, it still has to be pushed.\n" } else { "" };
    let fit = if differences.is_empty() {
        "The state fits the old code again; the new code would recreate them."
    } else {
        "The new code would recreate them, and the old code has the changes above to make."
    };
    ui::print(&format!("\nMoved {count} back in {}. {fit}\n{pushing}", printable(&name)))?;
    Ok(Exit::Done)
}

/// What moving objects back cannot reverse.
fn differences([gone, new]: [Vec<&Address>; 2]) -> String {
    let mut page = Page::default();
    for (addresses, heading) in [
        (gone, "Gone since the apply, so the old code would create them anew:"),
        (new, "New since the apply, so the old code may destroy them:"),
    ] {
        if !addresses.is_empty() {
            page.line(format_args!("\n{heading}"));
            page.folded(&addresses, MOST_LISTED, "  ", |page, address| page.line(format_args!("  {address}")));
        }
    }
    page.finish()
}
