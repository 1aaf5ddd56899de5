//! The commands to type next.

use std::path::Path;

use itertools::Itertools;

use super::args::PlanArgs;
use super::typed::Typed;
use crate::base::page::Page;
use crate::base::shell::Shell;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::model::confidence::Confidence;
use crate::render::departure;
use crate::render::style::command_line;
use crate::report::Report;
use crate::report::departure::Departure;
use crate::report::environments::Reports;
use crate::rewrite::blocks::blocks;
use crate::rewrite::convert::Convertibility;
use crate::rewrite::state_mv::check_addressable;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::convert::survey::candidates;
use crate::workflow::run::Run;
use crate::workflow::search::Search;
use crate::workflow::selection::{other_workspaces, unselected_names};

const MAX_ENVIRONMENTS: usize = 20;

/// A sentence, and the commands that it introduces.
pub type Step = (String, Vec<String>);

/// Writes the steps that have commands. A last line names the variables that those commands need.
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

/// Which ways of making the moves would work in one environment.
pub struct Ways {
    apply: bool,
    blocks: bool,
    script: bool,
    /// If nothing has to move, these are the blocks that `convert` could rewrite.
    convertible: Vec<String>,
    /// The members that have been deleted from a list, if `retire` could remove them instead.
    departure: Option<Departure>,
}

impl Ways {
    pub fn of(search: &Search, report: &Report) -> Self {
        let keeps_types = report.check_types_stay().is_ok();
        let mut counted = if report.moves.is_empty() { candidates(&search.plan.code) } else { Vec::new() };
        counted.retain(|block| matches!(block.convertibility, Convertibility::Converts { .. }));
        let may_retire = !report.goes_back_to_indexes();
        Self {
            departure: may_retire.then(|| Departure::find(report, &search.plan)).flatten(),
            apply: keeps_types && (search.workspace.is_some() || search.state().is_some_and(|state| state.format == 4)),
            blocks: blocks(report, &search.plan, &Default::default()).is_ok(),
            script: keeps_types && check_addressable(&report.steps, &search.plan, search.state()).is_ok(),
            convertible: counted.into_iter().map(|candidate| candidate.block.to_string()).collect(),
        }
    }
}

/// The end of the text report. `ways` has one entry for each environment.
pub fn after_plan(reports: &Reports, ways: &[Ways], args: &PlanArgs, typed: &Typed) -> String {
    let retire = if args.across { Vec::new() } else { retire_instead(reports, ways, typed) };
    if reports.count() == 0 {
        let convert = convert_instead(&ways[0].convertible, typed).filter(|_| !reports.is_in_doubt());
        return steps(retire.into_iter().chain(convert), typed);
    }
    if !typed.is_repeatable() {
        return steps(retire, typed)
            + "\nNext, save the input to a file: `tfrekey apply` and the other formats have to read it again.\n";
    }
    let may_be_stale = reports.environments.iter().any(|environment| environment.report.goes_back_to_indexes());
    let check = check_likely_moves(reports, typed).filter(|_| reports.unsettled() == 0 && !may_be_stale);
    let lead = match () {
        () if may_be_stale => "Next, update this branch. Only if you mean to go back to count:",
        () if reports.unsettled() > 0 => {
            "Next, add the hints above and run this again. To make only the moves that were found:"
        }
        () if check.is_some() => "Or accept them:",
        () if reports.is_in_doubt() => "Next, check the likely moves. To accept them:",
        () if !retire.is_empty() => "Or leave the list as it is now, and make the moves with one of:",
        () => "Next, one of:",
    };
    let moves = check.into_iter().chain([(lead.into(), commands_that_move(reports, ways, args, typed))]);
    steps(retire.into_iter().chain(moves), typed)
}

fn commands_that_move(reports: &Reports, ways: &[Ways], args: &PlanArgs, typed: &Typed) -> Vec<String> {
    let accept: &[&str] = if reports.is_in_doubt() { &["--accept-doubt"] } else { &[] };
    // The lists of several environments may differ in order, so each gets a separate file of blocks.
    let (directory, blocks_file) = match &*reports.environments {
        [only] => (Path::new(if only.directory == "." { "" } else { &only.directory }), "moved.tf"),
        all if all.iter().map(|environment| &environment.directory).all_unique() => {
            (Path::new(""), "{directory}/moved.tf")
        }
        _ => (Path::new(""), "moves/{name}.tf"),
    };
    let script_file = if Shell::default() == Shell::Powershell { "moves.ps1" } else { "moves.sh" };
    let write = |format: &str, file: &str| {
        typed.again("plan", &[&["--format", format, "-o", &directory.join(file).to_string_lossy()], accept].concat())
    };
    let commands = [
        ways.iter().all(|ways| ways.apply).then(|| typed.again("apply", accept)),
        (!args.across && ways.iter().all(|ways| ways.blocks)).then(|| write("moved", blocks_file)),
        ways.iter().all(|ways| ways.script).then(|| write("script", script_file)),
    ];
    commands.into_iter().flatten().collect()
}

/// How to find out whether the likely moves are right. `explain` takes one environment, so several get no such step.
pub fn check_likely_moves(reports: &Reports, typed: &Typed) -> Option<Step> {
    let [only] = &*reports.environments else { return None };
    let first = only.report.moves.iter().find(|found| found.confidence == Confidence::Likely)?;
    Some(if typed.has_files() {
        let verify = typed.without(&["plan", "state", "no_verify"]).again("apply", &[]);
        ("Next, verify the likely moves, in the configuration's directory:".into(), vec![verify])
    } else {
        ("Next, check each likely move, such as:".into(), vec![typed.again("explain", &[&first.from.to_string()])])
    })
}

/// Why a doubt stops a command, and the sentence that introduces `--accept-doubt`.
pub fn doubt_and_lead(unsettled: usize) -> (&'static str, &'static str) {
    match unsettled {
        0 => ("some moves are only likely", "Check them, and then accept them:"),
        _ => {
            ("some objects are in doubt", "Add the hints that are shown above. Or leave those objects where they are:")
        }
    }
}

/// A step for each environment in which a list has lost an item.
fn retire_instead(reports: &Reports, ways: &[Ways], typed: &Typed) -> Vec<Step> {
    let place = if typed.has_files() { ", in the configuration's directory" } else { "" };
    let steps = reports.environments.iter().zip(ways).filter_map(|(environment, ways_there)| {
        let (lead, addresses) = departure::advice(ways_there.departure.as_ref()?);
        let selection = ["--in", &environment.name].into_iter().filter(|_| ways.len() > 1);
        let words: Vec<&str> = addresses.iter().map(String::as_str).chain(selection).collect();
        Some((format!("{lead}{place}:"), vec![typed.without(&["plan", "state"]).again("retire", &words)]))
    });
    steps.collect()
}

/// A user with nothing to move may not have changed the code yet.
fn convert_instead(blocks: &[String], typed: &Typed) -> Option<Step> {
    let command = typed.without(&["plan", "state"]).again("convert", &[blocks.first()?]);
    let names = listed(blocks.iter().map(|name| printable(name)), 3);
    let place = if typed.has_files() { " In the configuration's directory:" } else { "" };
    Some((format!("tfrekey can change count to for_each for you, in {names}.{place}"), vec![command]))
}

/// A line that names the environments that the run has left out, since they share the code and need moves too.
pub fn other_environments(run: &Run, workspace: Option<&Workspace>) -> String {
    let (lead, names, flag) = if run.selection.names.is_empty() {
        let workspace = workspace.filter(|_| !run.has_several() && !run.selection.all_workspaces);
        (
            "Other workspaces have a state too",
            workspace.map(other_workspaces).unwrap_or_default(),
            "Add --all-workspaces",
        )
    } else {
        (
            "The settings have other environments",
            unselected_names(&run.selection, &run.typed),
            "Leave out --environment",
        )
    };
    if names.is_empty() {
        return String::new();
    }
    let names = listed(names.iter().map(|name| printable(name)), MAX_ENVIRONMENTS);
    format!("{lead}: {names}. Move their objects too before you apply the new code there. {flag} to cover them all.\n")
}
