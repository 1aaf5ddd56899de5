//! `tfrekey apply`

use std::sync::Arc;

use anyhow::Result;

use super::args::ApplyArgs;
use super::menu;
use super::next_step::{likely_moves, steps};
use super::replacements::Replacements;
use super::terminal::{self, Terminal};
use super::typed::Typed;
use super::{Exit, others, several};
use crate::base::text::words::counted;
use crate::render::{MERGE_FIRST, diff, text};
use crate::report::Report;
use crate::workflow::Ui;
use crate::workflow::apply::{Applied, Migration, check_files};
use crate::workflow::options::Options;
use crate::workflow::questions::Answers;

pub fn run(args: &ApplyArgs, typed: &Typed) -> Result<Exit> {
    let ui = Terminal::ui(args.yes);
    let mut all = args.search.resolve_all(args.across, &ui)?;
    if all.len() > 1 {
        return several::apply::run(args, &all, typed, &ui);
    }
    let options = all.remove(0);
    let is_files = options.environment().is_none();
    check_files(&options, args.moves.as_deref(), args.dry_run)?;
    let (migration, report) = if let Some(path) = &args.moves {
        let migration = Migration::from_moves_file(options, args.via.into(), path, &ui)?;
        terminal::print(&text::moves(&migration.proposal.moves, args.all))?;
        (migration, None)
    } else {
        let Some((migration, report)) = find(args, options, &ui)? else { return Ok(Exit::NeedsPerson) };
        (migration, Some(report))
    };
    let is_over = report.as_ref().is_some_and(|report| destroys_too_much(args, report, ""));
    remind_if_stale(args, &report);
    migration.check()?;

    let proposal = &migration.proposal;
    let is_blocked = !args.accept_doubt && proposal.likely + proposal.ambiguous > 0;
    let replacements = Replacements::check(args, &Vec::from_iter(&report), typed);
    let is_over = is_over || replacements == Replacements::Refused;
    let others = || others::beside(&args.search, &migration.options, migration.workspace.as_deref());
    if args.dry_run {
        migration.rewritten()?;
        terminal::print_unwrapped(&diff::addresses(&migration.store.name(), &migration.state, &proposal.moves))?;
        terminal::remark("This was a dry run: nothing was changed.");
    } else if is_blocked {
        terminal::remark(&doubt_advice(proposal.ambiguous > 0, report.as_ref(), is_files, typed));
    } else if proposal.moves.is_empty() && !is_over {
        if !replacements.confirm_without_moves(&ui)? {
            return Ok(Exit::NeedsPerson);
        }
        terminal::remark(&format!("\nNothing to move.\n{}", others()));
    } else if !is_over {
        let Some(applied) = migration.apply(&ui)? else { return Ok(Exit::NeedsPerson) };
        print_applied(&migration, &applied, &others());
    }
    Ok(Exit::unless(is_over || is_blocked || proposal.ambiguous > 0))
}

/// Finds the moves and reports them. `None` if the user cancels a question.
fn find(args: &ApplyArgs, options: Options, ui: &Arc<dyn Ui>) -> Result<Option<(Migration, Report)>> {
    let asks = !(args.yes || args.dry_run || args.accept_doubt) && menu::is_possible();
    let (mut answers, shell) = (Answers::default(), options.shell);
    let found = Migration::find(options, args.via.into(), asks.then_some(&mut answers), ui);
    match &found {
        Ok(Some((_, report))) if args.dry_run => terminal::remark(&text::summary(report)),
        Ok(Some((_, report))) => {
            let gap = if answers.is_empty() { "" } else { "\n" };
            terminal::print(&format!("{gap}{}", text::report(report, args.all)))?;
        }
        Ok(None) => terminal::remark("\nNothing was changed."),
        Err(_) => {}
    }
    // Also after a failure, so that nobody has to answer twice.
    if !answers.is_empty() {
        let flags = answers.flags(shell).join("\n  ");
        terminal::remark(&terminal::message(&format!("\nThese flags repeat your answers:\n  {flags}")));
    }
    found
}

fn print_applied(migration: &Migration, Applied { written, way_back, push_command }: &Applied, others: &str) {
    written.warning.iter().for_each(|warning| terminal::warn(warning));
    let mut done = format!(
        "\nMade {} in {}.\n\n{MERGE_FIRST}\n{others}",
        counted(migration.proposal.pairings, "move"),
        migration.store.name()
    );
    if let Some(push) = push_command {
        done += &format!(
            "If this file is a pulled copy, it still has to be pushed, in the configuration's directory:\n  {push}\n"
        );
    }
    done += &format!("\nBackup: {}\n{way_back}", written.backup.display());
    print_done(&done);
}

pub fn print_done(text: &str) {
    let done = terminal::message(text) + "\n";
    // The state is written, so a full disk behind standard output must not read as a failed apply.
    if terminal::print(&done).is_err() {
        terminal::remark(&done);
    }
}

/// The report's first line may have scrolled away by the time of the question.
pub fn remind_if_stale<'r>(args: &ApplyArgs, reports: impl IntoIterator<Item = &'r Report>) {
    if !args.yes && !args.dry_run && reports.into_iter().any(Report::goes_back_to_indexes) {
        terminal::warn("these moves go from keys back to indexes. Go ahead only if this branch is up to date.");
    }
}

/// Says so if it does. `place` reads on from "replaced".
pub fn destroys_too_much(args: &ApplyArgs, report: &Report, place: &str) -> bool {
    let count = report.destroys();
    let Some(most) = args.max_destroy.filter(|&most| count > most) else { return false };
    terminal::remark(&format!(
        "\nNothing was changed: {} would still be destroyed or replaced{place}, and --max-destroy is {most}. Check the variables.",
        counted(count, "object")
    ));
    true
}

/// `report` is `None` for the moves of a file.
fn doubt_advice(is_ambiguous: bool, report: Option<&Report>, is_files: bool, typed: &Typed) -> String {
    let check = report.filter(|_| !is_ambiguous).and_then(|report| likely_moves(report, typed, is_files));
    let (cause, lead) = match (is_ambiguous, &check) {
        (true, _) => ("some objects are in doubt", "Settle them as shown above. Or leave them where they are:"),
        (false, Some(_)) => ("some moves are only likely", "Or accept them:"),
        (false, None) => ("some moves are only likely", "Check them, and then accept them:"),
    };
    let accept = (lead.into(), vec![typed.with(&["--accept-doubt"])]);
    format!("\nNothing was changed: {cause}.{}", steps(check.into_iter().chain([accept]), typed))
}
