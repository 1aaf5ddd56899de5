//! `tfrekey apply`, for several environments.

use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::base::error::Error;
use crate::base::shell::flag;
use crate::base::text::escape::printable;
use crate::base::text::words::{counted, listed};
use crate::cli::apply::{destroys_too_much, print_done, remind_if_stale};
use crate::cli::args::ApplyArgs;
use crate::cli::replacements::Replacements;
use crate::cli::typed::Typed;
use crate::cli::{Exit, others, terminal};
use crate::render::{MERGE_FIRST, several};
use crate::workflow::options::Options;
use crate::workflow::several::apply::{Applied, Migrations};
use crate::workflow::{Ui, go_back};

pub fn run(args: &ApplyArgs, all: &[Options], typed: &Typed, ui: &Arc<dyn Ui>) -> Result<Exit> {
    ensure!(
        args.moves.is_none(),
        Error::new(
            "a moves file is for one state",
            "Select one environment, with its directory, --workspace or --environment."
        )
    );
    let migrations = Migrations::find(all, args.across, args.via.into(), args.dry_run, ui)?;
    let (reports, changing) = (&migrations.reports, migrations.changing());
    if args.dry_run {
        terminal::remark(&several::summary(reports));
        terminal::print_unwrapped(&(migrations.diff() + &several::transfers(reports)))?;
    } else {
        terminal::print(&several::report(reports, args.all))?;
    }
    remind_if_stale(args, reports.environments.iter().map(|own| &own.report));
    let over = reports
        .environments
        .iter()
        .filter(|own| destroys_too_much(args, &own.report, &format!(" in {}", printable(&own.name))));
    let (is_over, is_blocked) = (over.count() > 0, !args.accept_doubt && reports.is_in_doubt());
    let each: Vec<_> = reports.environments.iter().map(|environment| &environment.report).collect();
    let replacements = Replacements::check(args, &each, typed);
    let is_over = is_over || replacements == Replacements::Refused;
    if args.dry_run {
        terminal::remark("This was a dry run: nothing was changed.");
    } else if is_blocked {
        terminal::remark(
            "\nNothing was changed in any environment: some objects are in doubt. Settle them as shown above, or add --accept-doubt to make the likely moves and leave the rest where they are.",
        );
    } else if changing.is_empty() && !is_over {
        if !replacements.confirm_without_moves(ui)? {
            return Ok(Exit::NeedsPerson);
        }
        terminal::remark("\nNothing to move.");
    } else if !is_over {
        let what = format!(
            "{} in {}",
            counted(reports.count(), "move"),
            listed(changing.iter().map(|name| printable(name)), changing.len())
        );
        if !ui.confirm(&format!("Make {what}?"))? {
            return Ok(Exit::NeedsPerson);
        }
        write(&migrations, &what, args, all, ui)?;
    }
    Ok(Exit::unless(is_over || is_blocked || reports.unsettled() > 0))
}

fn write(migrations: &Migrations<'_>, what: &str, args: &ApplyArgs, all: &[Options], ui: &Arc<dyn Ui>) -> Result<()> {
    let way_back = |applied: &Applied| {
        let mut words = selection_words(args, applied.is_across);
        words.extend(applied.serials.iter().flat_map(|(name, serial)| flag("--serial", &format!("{name}={serial}"))));
        go_back::in_selection(&all[0], words, &args.search.plan_arguments, ui)
    };
    let applied = migrations.write(way_back, ui)?;
    applied.outcome.warnings.iter().for_each(|warning| terminal::warn(warning));
    let backups: String = applied.outcome.backups.iter().map(|path| format!("Backup: {}\n", path.display())).collect();
    let way_back = way_back(&applied)?;
    let unselected = others::unselected(&args.search, all);
    print_done(&format!("\nMade {what}.\n\n{MERGE_FIRST}\n{unselected}\n{backups}{way_back}"));
    Ok(())
}

fn selection_words(args: &ApplyArgs, is_across: bool) -> Vec<String> {
    let (search, select) = (&args.search, &args.search.select);
    let mut words: Vec<String> = search.dirs.iter().map(|own| own.to_string_lossy().into_owned()).collect();
    words.extend(select.workspaces.iter().flat_map(|name| flag("--workspace", name)));
    words.extend(select.environments.iter().flat_map(|name| flag("--environment", name)));
    words.extend(search.hints.config.iter().flat_map(|path| flag("--config", &path.to_string_lossy())));
    words.extend(select.all_workspaces.then(|| "--all-workspaces".into()));
    words.extend(is_across.then(|| "--across".into()));
    words
}
