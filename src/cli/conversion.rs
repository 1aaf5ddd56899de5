//! Shows a proved conversion, writes it, and says what comes next.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::Exit;
use super::args::ConvertArgs;
use super::next_step::steps;
use super::terminal;
use super::typed::Typed;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::render::{convert, diff};
use crate::system::sources::tidy;
use crate::workflow::Ui;
use crate::workflow::change_set::ProvedChanges;

pub fn show_and_write(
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
