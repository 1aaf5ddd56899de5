//! `tfrekey plan`, for several environments, or for the calls of one module.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::base::error::Error;
use crate::base::page::Page;
use crate::cli::args::{PlanArgs, PlanFormat};
use crate::cli::doubted::Doubts;
use crate::cli::next_step::{after_plan_of_several, steps};
use crate::cli::output::{output_for, put, report_written};
use crate::cli::typed::Typed;
use crate::cli::{Exit, terminal, unselected};
use crate::render::{markdown, script_for_several, several, text};
use crate::report::environments::Reports;
use crate::workflow::Ui;
use crate::workflow::options::Options;
use crate::workflow::plan::script;
use crate::workflow::several::blocks::{Share, Shared, share};
use crate::workflow::several::script::place;
use crate::workflow::several::search_all;
use crate::workflow::unselected::blocks::check_roots;

const MOST_FAULTS: usize = 10;

pub fn run(args: &PlanArgs, all: &[Options], typed: &Typed, ui: &Arc<dyn Ui>) -> Result<Exit> {
    let (paths, is_shared) = outputs(args, all, ui)?;
    let (reports, files) = match args.format {
        PlanFormat::Moved => {
            let (reports, shares) = search_all(all, false, ui, |search, report, _| {
                Share::of(search, report, paths[search.options.name()].clone())
            })?;
            terminal::remark(&several::summary(&reports));
            return write_blocks(&shares, doubts_of(&reports), args, typed, ui);
        }
        PlanFormat::Script if is_shared => {
            let (reports, places) =
                search_all(all, args.across, ui, |search, report, _| place(search, report, args.across))?;
            let text = script_for_several::script(&reports, &places, args.shell.into())?;
            (reports, paths.into_values().zip([text]).collect::<Vec<_>>())
        }
        PlanFormat::Script => {
            let (reports, scripts) =
                search_all(all, false, ui, |search, report, ui| script(search, report, args.shell.into(), ui))?;
            (reports, paths.into_values().zip(scripts).collect())
        }
        format => {
            let (reports, _) = search_all(all, args.across, ui, |_, _, _| Ok(()))?;
            let texts =
                if is_shared { vec![as_one(&reports, args, typed)?] } else { one_each(&reports, format, args.all)? };
            (reports, paths.into_values().zip(texts).collect())
        }
    };
    if args.format != PlanFormat::Text || files[0].0.is_some() {
        terminal::remark(&several::summary(&reports));
    }
    let doubts = doubts_of(&reports);
    if doubts.withhold(args) {
        let (path, text) = &files[0];
        return doubts.refuse(path.is_none().then_some(text), args, typed);
    }
    files.iter().try_for_each(|(path, text)| put_and_say(path.as_deref(), args.format, text))?;
    Ok(doubts.exit(args))
}

fn doubts_of(reports: &Reports) -> Doubts {
    let replaced = reports.environments.iter().flat_map(|environment| environment.report.replaced_members()).count();
    Doubts { likely: reports.likely(), unsettled: reports.unsettled(), replaced }
}

/// Each environment's file, by its name, and whether they all have the same one.
fn outputs<'o>(
    args: &PlanArgs,
    all: &'o [Options],
    ui: &Arc<dyn Ui>,
) -> Result<(BTreeMap<&'o str, Option<PathBuf>>, bool)> {
    let paths = all.iter().map(|options| Ok((options.name(), output_for(args, options, ui)?)));
    let paths: BTreeMap<_, _> = paths.collect::<Result<_>>()?;
    let count = paths.values().collect::<BTreeSet<_>>().len();
    ensure!(
        !args.across || args.format != PlanFormat::Moved,
        Error::new(
            "moved blocks cannot reach another state",
            "Change the states instead, or write a script that does:\n  tfrekey apply\n  tfrekey plan --format script"
        )
    );
    ensure!(
        count == 1 || !args.across,
        Error::new("moves between states need one file for all", "Give -o a name without a placeholder.")
    );
    ensure!(
        count == 1 || count == all.len() || args.format == PlanFormat::Moved,
        Error::new("-o gives some environments the same file, but not all", "Put {name} into it.")
    );
    Ok((paths, count == 1))
}

fn as_one(reports: &Reports, args: &PlanArgs, typed: &Typed) -> Result<String> {
    Ok(match args.format {
        PlanFormat::Json => serde_json::to_string_pretty(reports)? + "\n",
        PlanFormat::Markdown => several::as_markdown(reports, args.all),
        _ => several::report(reports, args.all) + &after_plan_of_several(reports, args.across, typed),
    })
}

fn one_each(reports: &Reports, format: PlanFormat, shows_all: bool) -> Result<Vec<String>> {
    let each = reports.environments.iter().map(|own| match format {
        PlanFormat::Json => Ok(serde_json::to_string_pretty(&own.report)? + "\n"),
        PlanFormat::Markdown => Ok(markdown::report(&own.report, shows_all)),
        _ => Ok(text::report(&own.report, shows_all)),
    });
    each.collect()
}

/// Writes every file, or none.
pub fn write_blocks(
    shares: &[Share],
    doubts: Doubts,
    args: &PlanArgs,
    typed: &Typed,
    ui: &Arc<dyn Ui>,
) -> Result<Exit> {
    let mut by_path = BTreeMap::<&Option<PathBuf>, Vec<&Share>>::new();
    shares.iter().for_each(|own| by_path.entry(&own.path).or_default().push(own));
    let mut files = Vec::new();
    for (path, shares) in by_path {
        match share(&shares, !args.no_other_environments, ui)? {
            Shared::Right { text, is_new, warnings } => {
                warnings.iter().for_each(|warning| terminal::warn(warning));
                files.push((path.as_deref(), text, is_new));
            }
            Shared::Wrong { faults, is_in_module } => {
                terminal::remark(&conflict(&faults, is_in_module, typed));
                return Ok(Exit::NeedsPerson);
            }
        }
    }
    if !args.no_other_environments
        && let Err(error) = check_roots(shares.iter().filter_map(Share::addition))
    {
        return unselected::refuse(error, typed);
    }
    if doubts.withhold(args) {
        let printed = files.iter().find(|(path, ..)| path.is_none());
        return doubts.refuse(printed.map(|(_, text, _)| text.as_str()), args, typed);
    }
    for (path, text, is_new) in files {
        match path.filter(|path| !is_new && path.exists()) {
            Some(path) => report_written(path, false),
            None => put_and_say(path, PlanFormat::Moved, &text)?,
        }
    }
    Ok(doubts.exit(args))
}

fn conflict(faults: &[String], is_in_module: bool, typed: &Typed) -> String {
    let mut page = Page::default();
    let whom = if is_in_module { "every call of the module" } else { "every environment" };
    page.line(format_args!("\nNo blocks were written: one file cannot be right for {whom}."));
    page.folded(faults, MOST_FAULTS, "  ", |page, fault| page.line(format_args!("  {fault}")));
    if is_in_module {
        page.line("Write the blocks into each root module instead, or use --only for the module's own moves.");
        page.line("If the selected environments are the module's only callers, say so with --no-other-environments.");
        return page.finish();
    }
    let ways = vec![typed.again("plan", &["--format", "moved", "-o", "moves/{name}.tf"]), typed.again("apply", &[])];
    page.finish() + &steps([("Write one file for each, or change the states:".into(), ways)], typed)
}

fn put_and_say(path: Option<&Path>, format: PlanFormat, text: &str) -> Result<()> {
    put(path, format, text, true)?;
    path.inspect(|path| report_written(path, true));
    Ok(())
}
