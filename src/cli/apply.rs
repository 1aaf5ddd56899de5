//! `tfrekey apply`

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;

use super::args::{ApplyArgs, Via};
use super::search::Search;
use super::{Exit, go_back, input, ui};
use crate::address::Address;
use crate::emit::shell::Shell;
use crate::emit::state_mv::{check_addressable, lost_order};
use crate::emit::{MERGE_FIRST, diff, text};
use crate::moves::MoveSet;
use crate::order;
use crate::read::moves_file::MovesFile;
use crate::read::state::State;
use crate::rekey::reverse::UndoRecord;
use crate::rekey::{check_format, check_moves, rekey};
use crate::report::Purpose;
use crate::store::files::{input_name, is_stdin, read_file};
use crate::store::{Store, Write, Written};
use crate::terraform::workspace::{Workspace, path_option};
use crate::text::escape::printable_lines;
use crate::text::words::counted;

const NO_STATE: &str = "there is no state to change\nGive the state file with --state, or run tfrekey in a directory that has been applied.";

/// The moves to make, wherever they came from.
struct Proposal {
    moves: MoveSet,
    set_aside: FxHashSet<Address>,
    /// How many of `moves` are pairings, and not there to support them.
    count: usize,
    likely: usize,
    ambiguous: usize,
}

pub fn run(args: &ApplyArgs) -> Result<Exit> {
    let files = &args.search;
    input::check_stdin([&files.plan, &files.state, &args.moves].into_iter().flatten())?;
    ensure!(files.plan.is_none() || files.state.is_some(), NO_STATE);
    ensure!(
        args.dry_run || !files.state.as_deref().is_some_and(is_stdin),
        "a state on standard input cannot be changed\nSave it to a file, and give that to --state."
    );
    let workspace = files.workspace()?;
    if let Some(path) = &args.moves {
        let (store, state) = files.stored(workspace.as_ref())?.context(NO_STATE)?;
        return Applier { args, workspace: workspace.as_ref(), store: &store, state: &state }
            .checked()?
            .apply(&saved(path, &state, args.all)?);
    }
    let search = Search::begin(files, workspace.as_ref())?;
    let (store, state) = search.stored.as_ref().context(NO_STATE)?;
    let applier = Applier { args, workspace: workspace.as_ref(), store, state }.checked()?;
    let (_, mut report) = search.run()?;
    if args.via == Via::StateMv {
        check_addressable(&report.steps, &search.plan, Some(state))?;
        report.warnings.extend(lost_order(&report, &search.plan, Some(state)));
    }
    if args.dry_run {
        ui::remark(&text::summary(&report))
    } else {
        ui::print(&text::report(&report, args.all))?
    }
    let set_aside = report.supporting_moves.iter().filter(|found| found.purpose == Purpose::SetAside);
    applier.apply(&Proposal {
        moves: report.move_set()?,
        set_aside: set_aside.map(|found| found.from.clone()).collect(),
        count: report.moves.len(),
        likely: report.likely(),
        ambiguous: report.unsettled(),
    })
}

fn saved(path: &Path, state: &State, shows_all: bool) -> Result<Proposal> {
    let MovesFile { moves, set_aside, likely, ambiguous } =
        MovesFile::from_json(read_file(path)?, state).with_context(|| input_name(path))?;
    ui::print(&text::moves(&moves, shows_all))?;
    Ok(Proposal { count: moves.len() - set_aside.len(), moves, set_aside, likely, ambiguous })
}

struct Applier<'a> {
    args: &'a ApplyArgs,
    workspace: Option<&'a Workspace>,
    store: &'a Store<'a>,
    state: &'a State,
}

impl Applier<'_> {
    /// Fails early on a state that cannot be written.
    fn checked(self) -> Result<Self> {
        check_format(self.state).with_context(|| self.store.name())?;
        Ok(self)
    }

    fn apply(&self, proposal: &Proposal) -> Result<Exit> {
        let (args, name) = (self.args, self.store.name());
        check_moves(self.state, &proposal.moves).with_context(|| name.clone())?;
        let is_blocked = !args.accept_doubt && proposal.likely + proposal.ambiguous > 0;
        let exit = Exit::unless(is_blocked || proposal.ambiguous > 0);
        if args.dry_run {
            rekey(self.state, &proposal.moves).with_context(|| name.clone())?;
            ui::print(&diff::addresses(&name, self.state, &proposal.moves))?;
            ui::remark("This was a dry run: nothing was changed.");
            return Ok(exit);
        }
        if is_blocked || proposal.moves.is_empty() {
            ui::remark(if is_blocked { self.doubt_advice(proposal) } else { "\nNothing to move." });
            return Ok(exit);
        }
        let count = counted(proposal.count, "move");
        if !ui::confirm(&format!("Make {count} in {name}?"), args.yes)? {
            return Ok(Exit::NeedsPerson);
        }
        let serial = self.state.stamp.serial;
        let way_back = match self.workspace {
            Some(workspace) => go_back::in_workspace(workspace, serial)?,
            None => go_back::in_file(args.search.state.as_deref().context(NO_STATE)?, serial)?,
        };
        let Written { backup, warning } = self.write(proposal, &way_back)?;
        warning.iter().for_each(|warning| ui::warn(warning));
        let file = args.search.state.as_ref().map(|path| path.to_string_lossy());
        let mut done = format!("\nMade {count} in {name}.\n\n{MERGE_FIRST}\n");
        if let Some(file) = &file {
            let push = Shell::Sh
                .command(args.search.program()?.words().iter().map(String::as_str).chain(["state", "push", file]));
            done += &format!("If this file is a pulled copy, it still has to be pushed: {push}\n");
        }
        done += &format!("\nBackup: {}\n{way_back}", backup.display());
        let done = printable_lines(&done) + "\n";
        // The state is written, so a full disk behind standard output must not read as a failed apply.
        if ui::print(&done).is_err() {
            ui::remark(&done);
        }
        Ok(exit)
    }

    fn doubt_advice(&self, proposal: &Proposal) -> &'static str {
        match (proposal.ambiguous, self.workspace) {
            (0, None) => {
                "\nNothing was changed: some moves are only likely. Run `tfrekey apply` in the configuration's directory to verify them, or add --accept-doubt."
            }
            (0, Some(_)) => {
                "\nNothing was changed: some moves are only likely. Check them with `tfrekey explain ADDRESS`, then add --accept-doubt."
            }
            _ => {
                "\nNothing was changed: some objects are in doubt. Settle them as shown above, or add --accept-doubt to leave them where they are."
            }
        }
    }

    fn write(&self, proposal: &Proposal, way_back: &str) -> Result<Written> {
        let (base, lock_timeout) = (self.state, self.args.search.run.lock_timeout.unwrap_or_default());
        let record = |steps| UndoRecord::new(base, &proposal.moves, |from| proposal.set_aside.contains(from), steps);
        if self.args.via == Via::Rewrite {
            let text = rekey(base, &proposal.moves).with_context(|| self.store.name())?;
            return self.store.write(&Write { base, text: &text, record: Some(&record(&[])), lock_timeout, way_back });
        }
        let steps = order::steps(&proposal.moves, &base.objects.keys().collect::<Vec<_>>());
        let program = self.args.search.program()?;
        self.store.move_stepwise((base, &record(&steps)), &steps, lock_timeout, way_back, |arguments| {
            match self.workspace {
                Some(workspace) => workspace.call(arguments),
                None => program
                    .call(Path::new("."), arguments)
                    .args(self.args.search.state.iter().map(|path| path_option("-state=", path))),
            }
        })
    }
}
