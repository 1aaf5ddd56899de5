//! The commands to type after `tfrekey plan`.

use std::path::Path;

use super::args::PlanArgs;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::render::style::command_line;
use crate::report::Report;
use crate::report::environments::Reports;
use crate::rewrite::blocks;
use crate::rewrite::convert::Verdict;
use crate::rewrite::state_mv::check_addressable;
use crate::workflow::convert::survey::prospects;
use crate::workflow::options::Options;
use crate::workflow::search::Search;

pub fn next_step(search: &Search, report: &Report, typed_input: &[String]) -> String {
    if report.moves.is_empty() {
        return if report.is_in_doubt() { String::new() } else { convertible(search) };
    }
    let options = &search.options;
    // They may hold a secret, as `-var password=…` does.
    let has_arguments = options.environment().is_some_and(|environment| !environment.arguments.is_empty());
    let plan_arguments: &[&str] = if has_arguments { &["--", "PLAN_ARGS"] } else { &[] };
    let typed_input: Vec<&str> = typed_input.iter().map(String::as_str).collect();
    let again = |command: &str, more: &[&str]| {
        let words = [&["tfrekey", command], &*typed_input, more, plan_arguments].concat();
        format!("{}\n", command_line(printable(&options.shell.command(words))))
    };
    let directory = Some(options.directory()).filter(|directory| *directory != Path::new("."));
    let beside_code = |name: &str| directory.unwrap_or(Path::new("")).join(name).to_string_lossy().into_owned();
    let is_files = options.environment().is_none();
    let mut text = String::from(match () {
        () if report.unsettled() > 0 => {
            "\nNext, add the hints above and run this again. To make only the moves that were found:\n"
        }
        () if report.likely() > 0 && is_files => {
            "\nNext, run `tfrekey apply` in the configuration's directory, which verifies likely moves. Or accept them:\n"
        }
        () if report.likely() > 0 => "\nNext, check the likely moves with `tfrekey explain ADDRESS`. To accept them:\n",
        () if report.goes_back_to_indexes() => {
            "\nNext, update this branch. Only if you mean to go back to count, one of:\n"
        }
        () => "\nNext, one of:\n",
    });
    let keeps_types = report.check_types_stay().is_ok();
    if keeps_types && (!is_files || search.state().is_some_and(|state| state.format == 4)) {
        text += &again("apply", if report.is_in_doubt() { &["--accept-doubt"] } else { &[] });
    }
    if blocks::blocks(report, &search.plan, &Default::default()).is_ok() {
        text += &again("plan", &["--format", "moved", "-o", &beside_code("moved.tf")]);
    }
    if keeps_types && check_addressable(&report.steps, &search.plan, search.state()).is_ok() {
        text += &again("plan", &["--format", "script", "-o", &beside_code("moves.sh")]);
    }
    text
}

/// Someone with nothing to move may not have made the edit yet.
fn convertible(search: &Search) -> String {
    let prospects = prospects(&search.plan.sources);
    let names = prospects.iter().filter(|block| matches!(block.verdict, Verdict::Converts { .. }));
    match listed(names.map(|block| printable(&block.name)), 3) {
        names if names.is_empty() => names,
        names => format!("\n`tfrekey convert` can change count to for_each for you, in {names}.\n"),
    }
}

/// `options` are those of any one of the environments.
pub fn next_step_for_several(reports: &Reports, args: &PlanArgs, options: &Options, typed_input: &[String]) -> String {
    if reports.count() == 0 {
        return String::new();
    }
    let again = |command: &str, more: &[&str]| {
        let typed = typed_input.iter().map(String::as_str).chain(args.across.then_some("--across"));
        let plan_arguments = ["--", "PLAN_ARGS"].into_iter().filter(|_| !args.search.plan_arguments.is_empty());
        let words = ["tfrekey", command].into_iter().chain(typed).chain(more.iter().copied()).chain(plan_arguments);
        format!("{}\n", command_line(printable(&options.shell.command(words))))
    };
    if reports.is_in_doubt() {
        return format!(
            "\nNext, settle what is in doubt and run this again. To make the moves as they were found:\n{}",
            again("apply", &["--accept-doubt"])
        );
    }
    let written = if args.across {
        ["--format", "script", "-o", "moves.sh"]
    } else {
        ["--format", "moved", "-o", "moves/{name}.tf"]
    };
    format!("\nNext, one of:\n{}{}", again("apply", &[]), again("plan", &written))
}
