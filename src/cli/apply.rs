//! `tfrekey apply`

use anyhow::Result;
use itertools::Itertools;

use super::args::ApplyArgs;
use super::next_step::{self, steps};
use super::terminal::{self, Terminal};
use super::typed::Typed;
use super::{Exit, menu};
use crate::base::page::Page;
use crate::base::text::words::counted;
use crate::render::{MERGE_FIRST, text};
use crate::report::environments::Reports;
use crate::workflow::apply::{Applied, Migrations, check_files, push_command};
use crate::workflow::questions::{Answers, Cancelled};
use crate::workflow::run::Run;

const MAX_REPLACEMENTS: usize = 5;

pub fn run(args: &ApplyArgs, typed: &Typed) -> Result<Exit> {
    let run = args.search.run(args.across, Terminal::ui(args.yes))?;
    check_files(&run.typed, args.moves.as_deref(), args.dry_run)?;
    let migrations = match find_and_show(args, &run) {
        Err(error) if error.is::<Cancelled>() => {
            terminal::remark("\nNothing was changed.");
            return Ok(Exit::NeedsPerson);
        }
        migrations => migrations?,
    };
    migrations.check(args.dry_run)?;
    let (reports, changing) = (&migrations.reports, migrations.changing());
    let exceeds_limit = exceeds_max_destroy(args, &run, reports);
    // The report begins with this warning, but that may have scrolled away by the time of the question.
    if !args.yes
        && !args.dry_run
        && reports.environments.iter().any(|environment| environment.report.goes_back_to_indexes())
    {
        terminal::warn("these moves go from keys back to indexes. Go ahead only if this branch is up to date.");
    }
    let replacements = check_replacements(args, reports, typed);
    let destroys_too_much = exceeds_limit || replacements == Replacements::Refused;
    let (likely, unsettled) = match migrations.iter().next().filter(|_| args.moves.is_some()) {
        Some(from_file) => (from_file.proposal.likely, from_file.proposal.ambiguous),
        None => (reports.likely(), reports.unsettled()),
    };
    let is_blocked_by_doubt = !args.accept_doubt && likely + unsettled > 0;
    let others =
        || next_step::other_environments(&run, migrations.iter().find_map(|migration| migration.workspace.as_deref()));

    if args.dry_run {
        terminal::print_unwrapped(&migrations.diff())?;
        terminal::remark("This was a dry run: nothing was changed.");
    } else if is_blocked_by_doubt {
        terminal::remark(&doubt_advice(unsettled, reports, &run, typed));
    } else if destroys_too_much {
        // The checks above have said why nothing is changed.
    } else if changing.is_empty() {
        // With no moves to confirm, the replacements need a separate question.
        if replacements == Replacements::ToBeConfirmed && !run.ui.confirm("Accept these replacements?")? {
            return Ok(Exit::NeedsPerson);
        }
        terminal::remark(&format!("\nNothing to move.\n{}", others()));
    } else {
        let what = format!("{} in {}", counted(migrations.count(), "move"), migrations.names(&changing));
        if !run.ui.confirm(&format!("Make {what}?"))? {
            return Ok(Exit::NeedsPerson);
        }
        let (push, applied) = (push_command(&run)?, migrations.write()?);
        print_done(
            &format!("\nMade {what}.\n\n{MERGE_FIRST}\n{}", others()),
            push,
            &applied,
            &migrations.undo_advice(&applied)?,
        );
    }
    Ok(Exit::unless(destroys_too_much || is_blocked_by_doubt || unsettled > 0))
}

/// Finds the moves, or reads them from `--moves`, and prints them. On a terminal, it first asks about what is in doubt.
fn find_and_show<'r>(args: &ApplyArgs, run: &'r Run) -> Result<Migrations<'r>> {
    if let Some(path) = &args.moves {
        let migrations = Migrations::from_moves_file(run, args.via.into(), path)?;
        migrations
            .iter()
            .try_for_each(|migration| terminal::print(&text::moves(&migration.proposal.moves, args.all)))?;
        return Ok(migrations);
    }
    // With --across, the right answer may be an address in another state, which the menus cannot offer.
    let asks = can_ask(args) && !args.accept_doubt && !args.across;
    let mut answers = Vec::new();
    let found = Migrations::find(run, args.via.into(), asks.then_some(&mut answers));
    answers.retain(|answers| !answers.is_empty());
    match &found {
        Ok(migrations) if args.dry_run => terminal::remark(&text::summary(&migrations.reports)),
        Ok(migrations) => {
            let gap = if answers.is_empty() { "" } else { "\n" };
            terminal::print(&format!("{gap}{}", text::report(&migrations.reports, args.all)))?;
        }
        Err(_) => {}
    }
    // They are also printed after a failure, so that nobody has to answer twice.
    answers.iter().for_each(print_as_flags);
    found
}

fn can_ask(args: &ApplyArgs) -> bool {
    !args.yes && !args.dry_run && menu::is_possible()
}

fn print_as_flags(answers: &Answers) {
    // A typed hint applies to every environment that it fits, and the lists of the others may be in another order.
    let scope = answers.label.as_ref().map(|name| format!(" for {name}. Use them only in a run on {name} alone"));
    let (scope, flags) = (scope.unwrap_or_default(), answers.flags().join("\n  "));
    terminal::remark(&terminal::message(&format!("\nThese flags repeat your answers{scope}:\n  {flags}")));
}

fn print_done(opening: &str, push_command: Option<String>, applied: &Applied, undo_advice: &str) {
    let lead = "If this file is a pulled copy, it still has to be pushed, in the configuration's directory:";
    let push = push_command.map(|command| format!("{lead}\n  {command}\n")).unwrap_or_default();
    let backups = applied.backups.iter().map(|path| format!("Backup: {}\n", path.display())).join("");
    let done = terminal::message(&format!("{opening}{push}\n{backups}{undo_advice}")) + "\n";
    // The states are written, so a full disk behind standard output must not make the apply look failed.
    if terminal::print(&done).is_err() {
        terminal::remark(&done);
    }
}

/// Whether any environment would still destroy more than `--max-destroy` allows. It names each that would.
fn exceeds_max_destroy(args: &ApplyArgs, run: &Run, reports: &Reports) -> bool {
    let (Some(limit), mut exceeds) = (args.max_destroy, false) else { return false };
    for (options, environment) in run.environments.iter().zip(&reports.environments) {
        let count = environment.report.destroys();
        if count > limit {
            let (objects, place) =
                (counted(count, "object"), options.label().map(|name| format!(" in {name}")).unwrap_or_default());
            terminal::remark(&format!(
                "\nNothing was changed: {objects} would still be destroyed or replaced{place}, and --max-destroy is {limit}. \
                 Check that the plan has the right variables."
            ));
            exceeds = true;
        }
    }
    exceeds
}

/// Whether `apply` may go on, if members would be replaced at their new addresses too. A typo in the new code does
/// that.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Replacements {
    /// There are none, or `--max-destroy` decides.
    Accepted,
    /// A yes to the question about the moves accepts them.
    ToBeConfirmed,
    Refused,
}

/// Lists the replacements, unless they are accepted.
fn check_replacements(args: &ApplyArgs, reports: &Reports, typed: &Typed) -> Replacements {
    let reports = || reports.environments.iter().map(|environment| &environment.report);
    let members = reports().flat_map(|report| report.replaced_members()).collect_vec();
    if members.is_empty() || args.max_destroy.is_some() {
        return Replacements::Accepted;
    }
    let mut page = Page::default();
    page.line(format_args!(
        "\nAn argument changed. A move will not prevent the replacement of {}:",
        counted(members.len(), "object")
    ));
    page.folded(&members, MAX_REPLACEMENTS, "  ", |page, (address, cause)| {
        page.line(format_args!("  {address}: {cause}"))
    });
    if can_ask(args) {
        terminal::remark(&(page.finish() + "Check the new code for a typo. A yes below accepts these replacements."));
        return Replacements::ToBeConfirmed;
    }
    let most = reports().map(|report| report.destroys()).max().unwrap_or_default();
    page.line("Nothing was changed. Check the new code for a typo. If you want these replacements, accept them:");
    page.line(format_args!("  {}", typed.with(&["--max-destroy", &most.to_string()])));
    terminal::remark(&(page.finish() + &typed.note()));
    Replacements::Refused
}

fn doubt_advice(unsettled: usize, reports: &Reports, run: &Run, typed: &Typed) -> String {
    let check = next_step::check_likely_moves(reports, typed).filter(|_| unsettled == 0);
    let (cause, lead) = next_step::doubt_and_lead(unsettled);
    let accept = (if check.is_some() { "Or accept them:" } else { lead }.into(), vec![typed.with(&["--accept-doubt"])]);
    let place = if run.has_several() { " in any environment" } else { "" };
    format!("\nNothing was changed{place}: {cause}.{}", steps(check.into_iter().chain([accept]), typed))
}
