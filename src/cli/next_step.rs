//! The commands to type next.

use std::path::Path;

use super::typed::Typed;
use crate::base::page::Page;
use crate::base::shell::Shell;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::model::confidence::Confidence;
use crate::render::style::command_line;
use crate::report::Report;
use crate::report::environments::Reports;
use crate::rewrite::blocks;
use crate::rewrite::convert::Convertibility;
use crate::rewrite::state_mv::check_addressable;
use crate::workflow::convert::survey::candidates;
use crate::workflow::search::Search;

/// Some prose, and the commands that it leads to.
pub type Step = (String, Vec<String>);

pub fn steps(steps: impl IntoIterator<Item = Step>, typed: &Typed) -> String {
    let mut page = Page::default();
    for (prose, commands) in steps.into_iter().filter(|(_, commands)| !commands.is_empty()) {
        page.line(prose);
        commands.iter().for_each(|command| page.line(command_line(command)));
    }
    match page.finish() {
        text if text.is_empty() => text,
        text => format!("\n{text}{}", typed.note()),
    }
}

pub fn after_plan(search: &Search, report: &Report, typed: &Typed) -> String {
    if report.moves.is_empty() {
        return if report.is_in_doubt() { String::new() } else { steps(convertible(search, typed), typed) };
    }
    if !typed.is_repeatable() {
        return "\nNext, save the input to a file: `tfrekey apply` and the other formats have to read it again.\n"
            .into();
    }
    let check = likely_moves(report, typed, search.workspace.is_none()).filter(|_| report.unsettled() == 0);
    let lead = match () {
        () if report.goes_back_to_indexes() => "Next, update this branch. Only if you mean to go back to count:",
        () if report.unsettled() > 0 => {
            "Next, add the hints above and run this again. To make only the moves that were found:"
        }
        () if check.is_some() => "Or accept them:",
        () => "Next, one of:",
    };
    let check = check.filter(|_| !report.goes_back_to_indexes());
    steps(check.into_iter().chain([(lead.into(), ways_to_move(search, report, typed))]), typed)
}

/// How to find out whether the likely moves are right, if there are any.
pub fn likely_moves(report: &Report, typed: &Typed, is_files: bool) -> Option<Step> {
    let first = report.moves.iter().find(|found| found.confidence == Confidence::Likely)?;
    Some(match is_files {
        true => (
            "Next, verify the likely moves, in the configuration's directory:".into(),
            vec![typed.without(&["plan", "state", "no_verify"]).again("apply", &[])],
        ),
        false => {
            ("Next, check each likely move, such as:".into(), vec![typed.again("explain", &[&first.from.to_string()])])
        }
    })
}

fn ways_to_move(search: &Search, report: &Report, typed: &Typed) -> Vec<String> {
    let directory = Some(search.options.directory()).filter(|directory| *directory != Path::new("."));
    let accept: &[&str] = if report.is_in_doubt() { &["--accept-doubt"] } else { &[] };
    let written = |format: &str, name: &str| {
        let file = directory.unwrap_or(Path::new("")).join(name);
        typed.again("plan", &[&["--format", format, "-o", &file.to_string_lossy()], accept].concat())
    };
    let (keeps_types, mut ways) = (report.check_types_stay().is_ok(), Vec::new());
    if keeps_types && (search.workspace.is_some() || search.state().is_some_and(|state| state.format == 4)) {
        ways.push(typed.again("apply", accept));
    }
    if blocks::blocks(report, &search.plan, &Default::default()).is_ok() {
        ways.push(written("moved", "moved.tf"));
    }
    if keeps_types && check_addressable(&report.steps, &search.plan, search.state()).is_ok() {
        ways.push(written("script", script_name()));
    }
    ways
}

fn script_name() -> &'static str {
    if Shell::default() == Shell::Powershell { "moves.ps1" } else { "moves.sh" }
}

/// Someone with nothing to move may not have made the edit yet.
fn convertible(search: &Search, typed: &Typed) -> Option<Step> {
    let mut blocks = candidates(&search.plan.sources);
    blocks.retain(|block| matches!(block.convertibility, Convertibility::Converts { .. }));
    let command = typed.without(&["plan", "state"]).again("convert", &[&blocks.first()?.name]);
    let names = listed(blocks.iter().map(|block| printable(&block.name)), 3);
    let place = if search.workspace.is_none() { " In the configuration's directory:" } else { "" };
    Some((format!("tfrekey can change count to for_each for you, in {names}.{place}"), vec![command]))
}

pub fn after_plan_of_several(reports: &Reports, is_across: bool, typed: &Typed) -> String {
    if reports.count() == 0 {
        return String::new();
    }
    let step = if reports.is_in_doubt() {
        let lead = "Next, settle what is in doubt and run this again. To make the moves as they were found:";
        (lead.into(), vec![typed.again("apply", &["--accept-doubt"])])
    } else {
        let (format, file) = if is_across { ("script", script_name()) } else { ("moved", "moves/{name}.tf") };
        (
            "Next, one of:".into(),
            vec![typed.again("apply", &[]), typed.again("plan", &["--format", format, "-o", file])],
        )
    };
    steps([step], typed)
}
