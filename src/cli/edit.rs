//! What every command that edits the code does: it shows the diff, asks, and writes all the files or none.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use super::args::EditArgs;
use super::terminal::{self, Terminal};
use super::typed::Typed;
use super::{Exit, unselected};
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::render::diff;
use crate::render::style::{DOUBT, paint};
use crate::rewrite::convert::Refusal;
use crate::system::code::tidy;
use crate::system::code_changes::{check_whole, recover};
use crate::workflow::Ui;
use crate::workflow::change_set::{OpenEnvironment, ProvedChanges};
use crate::workflow::run::Run;

pub struct Proposal {
    pub proved: ProvedChanges,
    /// The text below the diff.
    pub summary: String,
    /// The text after the files are written. It begins with a line break.
    pub next: String,
}

/// `propose` gets the selected environments.
pub fn run(
    args: &EditArgs,
    typed: &Typed,
    propose: impl FnOnce(&[OpenEnvironment]) -> Result<Proposal>,
) -> Result<Exit> {
    let Run { environments, ui, .. } = args.run(Terminal::ui(args.yes))?;
    for directory in environments.iter().map(|options| options.directory()) {
        match args.dry_run {
            true => check_whole(directory)?,
            false => recover(directory)?.iter().for_each(|outcome| terminal::warn(outcome)),
        }
    }
    match OpenEnvironment::open_all(&environments, &ui).and_then(|open| Ok((propose(&open)?, open))) {
        Ok((proposal, open)) => show_and_write(&proposal, &open, args, &ui),
        Err(error) if error.is::<Refusal>() => {
            let message = terminal::message(&typed.describe(&error));
            terminal::remark(&format!("{} {message}\nNo file was changed.", paint(DOUBT, "refused:")));
            Ok(Exit::NeedsPerson)
        }
        Err(error) => unselected::refuse(error, typed),
    }
}

fn show_and_write(
    Proposal { proved, summary, next }: &Proposal,
    environments: &[OpenEnvironment],
    args: &EditArgs,
    ui: &Arc<dyn Ui>,
) -> Result<Exit> {
    let name = |path: &Path| tidy(path).to_string_lossy().into_owned();
    let diffs = proved.changes.iter().map(|change| {
        let new = (!change.is_removal).then_some(&*change.new);
        diff::code(&name(&change.path), change.old.as_deref(), new, &proved.secrets) + "\n"
    });
    terminal::print_unwrapped(&diffs.collect::<String>())?;
    terminal::print(summary)?;
    if proved.is_empty() {
        return Ok(Exit::Done);
    }
    if args.dry_run {
        terminal::remark("This was a dry run, so no file was changed.");
        return Ok(Exit::Done);
    }
    if !proved.write(environments, ui)? {
        return Ok(Exit::NeedsPerson);
    }
    let (removed, written): (Vec<_>, Vec<_>) = proved.changes.iter().partition(|change| change.is_removal);
    let sentence = |verb: &str, paths: Vec<&PathBuf>| {
        let names = listed(paths.iter().map(|path| printable(&name(path)).to_string()), 10);
        (!paths.is_empty()).then(|| format!("{verb} {names}."))
    };
    let wrote = sentence("Wrote", written.iter().map(|change| &change.path).collect());
    let removed = sentence("Removed", removed.iter().map(|change| &change.path).chain(&proved.backups).collect());
    terminal::remark(&format!("\n{}{next}", wrote.into_iter().chain(removed).join(" ")));
    Ok(Exit::Done)
}
