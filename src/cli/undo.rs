//! `tfrekey undo`

use anyhow::{Result, bail};
use itertools::Itertools;

use super::Exit;
use super::args::UndoArgs;
use super::terminal::{self, Terminal};
use crate::base::error::Error;
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::base::text::words::counted;
use crate::render::text;
use crate::workflow::across::undo::UndoAcross;
use crate::workflow::run::Run;
use crate::workflow::undo::{self, Apply, Undo};

pub fn run(args: &UndoArgs) -> Result<Exit> {
    let run = args.run(Terminal::ui(args.yes))?;
    let named: Vec<_> = args.serial.iter().map(|text| named_apply(text, &run)).try_collect()?;
    if args.across { between_states(&run, &named) } else { within_states(&run, &named) }
}

/// Reads `--serial NAME=N`. The name may be left out if there is only one environment.
fn named_apply<'r>(text: &str, run: &'r Run) -> Result<Apply<'r>, Error> {
    let (options, serial) = match text.rsplit_once('=') {
        Some((name, serial)) => (run.environments.iter().find(|options| options.name() == name), serial),
        None => (run.environments.iter().exactly_one().ok(), text),
    };
    options.zip(serial.parse().ok()).ok_or_else(|| {
        let names = run.environments.iter().map(|options| options.name()).join(", ");
        Error::new(
            format!("--serial {text} names no apply"),
            format!("Give a number, or NAME=N with the name of a selected environment: {names}"),
        )
    })
}

fn within_states<'r>(run: &'r Run, named: &[Apply<'r>]) -> Result<Exit> {
    let undos = undo::find(run, named)?;
    if undos.is_empty() {
        terminal::remark("Nothing was changed: that apply is undone already.");
        return Ok(Exit::Done);
    }
    let mut has_other_changes = false;
    for undo in &undos {
        let since = text::since_apply(undo.gone_and_new());
        has_other_changes |= !since.is_empty();
        let lines = text::moves(&undo.reversal.moves, false) + &since;
        terminal::print(
            &undo.options.label().map_or_else(|| lines.clone(), |name| format!("{}\n{lines}\n", text::heading(&name))),
        )?;
    }
    let count = undos.iter().map(|undo| undo.reversal.moves.len()).sum();
    if count == 0 {
        // This only marks the applies as undone.
        undo::write(&undos, &run.ui)?;
        terminal::remark(
            "Nothing was changed: the objects of the last apply are at their old addresses. Run undo again for the one before it.",
        );
        return Ok(Exit::Done);
    }
    let name = |undo: &Undo<'_>| undo.options.label().unwrap_or_else(|| printable(&undo.store.name()).to_string());
    let what = format!("{} back in {}", counted(count, "object"), undos.iter().map(name).join(", "));
    if !run.ui.confirm(&format!("Move {what}?"))? {
        return Ok(Exit::NeedsPerson);
    }
    undo::write(&undos, &run.ui)?;
    let fit = match has_other_changes {
        true => "The new code would now recreate them, and the old code would make the changes that are listed above.",
        false => "The state fits the old code again. The new code would now recreate them.",
    };
    let push = if run.typed.state_file().is_some() {
        "If this file is a pulled copy, it still has to be pushed.\n"
    } else {
        ""
    };
    terminal::print(&format!("\nMoved {what}. {fit}\n{push}"))?;
    Ok(Exit::Done)
}

fn between_states(run: &Run, named: &[Apply<'_>]) -> Result<Exit> {
    let Some(undo) = UndoAcross::find(run, named)? else {
        if named.is_empty() {
            bail!(Error::new(
                "none of the environments has a move between states to undo",
                "Undo needs the journal that `tfrekey apply --across` leaves in the source's .tfrekey/. For other moves, leave out --across."
            ));
        }
        terminal::remark("Nothing was changed: that apply is undone already, or is no longer the last.");
        return Ok(Exit::Done);
    };
    let (lines, mut page) = (undo.lines(), Page::default());
    page.folded(&lines, text::FOLD_MOVES, "", |page, line| page.line(line));
    for name in undo.applies().iter().filter_map(|(options, _)| options.label()).dedup() {
        page.line(format_args!("The moves that the same run made within {name} are undone too."));
    }
    terminal::print(&page.finish())?;
    let what = format!("{} back between the states", counted(lines.len(), "object"));
    if !run.ui.confirm(&format!("Move {what}?"))? {
        return Ok(Exit::NeedsPerson);
    }
    undo.write()?;
    terminal::print(&format!("\nMoved {what}. The new code would now recreate them.\n"))?;
    Ok(Exit::Done)
}
