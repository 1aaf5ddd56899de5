//! `tfrekey plan`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::args::{PlanArgs, PlanFormat};
use super::next_step::{self, Ways, steps};
use super::output::{path_for, put};
use super::terminal::{self, Terminal};
use super::typed::Typed;
use super::{Exit, unselected};
use crate::base::error::{Error, NextCommand};
use crate::base::page::Page;
use crate::base::text::escape::printable;
use crate::render::script::{self, StateAccess};
use crate::render::{markdown, text};
use crate::report::environments::Reports;
use crate::system::terraform::workspace::Workspace;
use crate::workflow::blocks::{self, Conflict, Output, Wanted};
use crate::workflow::run::Run;
use crate::workflow::script::state_access;

const MAX_FAULTS: usize = 10;

/// Terraform has no block of this type, so it rejects a file that the output was redirected to.
const NOT_ACCEPTED: &str = "\
# Some moves are in doubt, so this block stops Terraform. Resolve them, or run tfrekey again with --accept-doubt.
doubt_not_accepted {}
";

/// What the formats need from each environment besides its report. Only the list of the chosen format is filled.
#[derive(Default)]
struct Details {
    ways: Vec<Ways>,
    states: Vec<StateAccess>,
    blocks: Vec<Wanted>,
    workspaces: Vec<Arc<Workspace>>,
}

pub fn run(args: &PlanArgs, typed: &Typed) -> Result<Exit> {
    let run = Run { skips_freeing: true, ..args.search.run(args.across, Terminal::ui(false))? };
    let paths = paths(args, &run)?;
    let (reports, details) = search(args, &run, &paths)?;
    let (summary, doubts) = (text::summary(&reports), Doubts::of(&reports));
    let outputs = match args.format {
        PlanFormat::Moved => blocks::outputs(&details.blocks, !args.no_other_environments, &run.ui),
        _ => render(reports, &details, &paths, args, typed),
    };
    let outputs = match outputs.map_err(anyhow::Error::downcast::<Conflict>) {
        Ok(outputs) => outputs,
        Err(Ok(conflict)) => {
            terminal::remark(&(summary + &describe_conflict(&conflict, typed)));
            return Ok(Exit::NeedsPerson);
        }
        Err(Err(error)) => return unselected::refuse(error, typed),
    };
    if doubts.forbid_output(args) {
        terminal::remark(&summary);
        return doubts.refuse(&outputs[0], args, typed);
    }
    for output in &outputs {
        // In a run on one environment, a missing folder is probably a typo, unless a placeholder names it.
        put(output, args.format, run.has_several() || output.path != args.output)?;
    }
    if args.format != PlanFormat::Text || paths[0].is_some() {
        terminal::remark(&summary);
    }
    for Output { path, is_changed, .. } in &outputs {
        let outcome = if *is_changed { "Wrote" } else { "Nothing to add to" };
        path.iter().for_each(|path| terminal::remark(&format!("{outcome} {}.", printable(&path.to_string_lossy()))));
    }
    terminal::remark(&next_step::other_environments(&run, details.workspaces.first().map(Arc::as_ref)));
    Ok(Exit::unless(doubts.unsettled > 0 || (doubts.likely > 0 && !args.accept_doubt)))
}

/// The file that `-o` names for each environment, or `None` for standard output.
fn paths(args: &PlanArgs, run: &Run) -> Result<Vec<Option<PathBuf>>> {
    let paths: Vec<_> = run.environments.iter().map(|options| path_for(args, options, &run.ui)).try_collect()?;
    let (count, is_blocks) = (paths.iter().unique().count(), args.format == PlanFormat::Moved);
    ensure!(
        !(args.across && is_blocks),
        Error::new(
            "moved blocks cannot move an object to another state",
            "Change the states instead, or write a script that does:"
        )
        .suggest(NextCommand::Apply)
        .suggest(NextCommand::WriteScript)
    );
    ensure!(
        count == 1 || !args.across,
        Error::new("with --across, all the environments must share one file", "Give -o a name without a placeholder.")
    );
    ensure!(
        count == 1 || count == paths.len() || is_blocks,
        Error::new("-o gives some environments the same file, but not all", "Put {name} into the file's name.")
    );
    Ok(paths)
}

fn search(args: &PlanArgs, run: &Run, paths: &[Option<PathBuf>]) -> Result<(Reports, Details)> {
    let is_shared = run.has_several() && paths.iter().all_equal();
    let path_of = |name: &str| -> Option<&Path> {
        paths[run.environments.iter().position(|options| options.name() == name)?].as_deref()
    };
    let (reports, each) = run.search(None, |search, report, ui| {
        let mut details = Details { workspaces: Vec::from_iter(search.workspace.clone()), ..Details::default() };
        match args.format {
            PlanFormat::Text => details.ways.push(Ways::of(search, report)),
            PlanFormat::Script => details.states.push(state_access(search, report, is_shared, ui)?),
            PlanFormat::Moved => details.blocks.push(Wanted::of(search, report, path_of(search.options.name()))?),
            PlanFormat::Json | PlanFormat::Markdown => {}
        }
        Ok(details)
    })?;
    let mut all = Details::default();
    for Details { ways, states, blocks, workspaces } in each {
        all.ways.extend(ways);
        all.states.extend(states);
        all.blocks.extend(blocks);
        all.workspaces.extend(workspaces);
    }
    Ok((reports, all))
}

/// One output for the whole run, or one for each environment if `-o` gives them different files.
fn render(
    reports: Reports,
    details: &Details,
    paths: &[Option<PathBuf>],
    args: &PlanArgs,
    typed: &Typed,
) -> Result<Vec<Output>> {
    let is_one_output = paths.iter().all_equal();
    let parts = match is_one_output {
        true => vec![reports],
        false => {
            reports.environments.into_iter().map(|environment| Reports::new(vec![environment], Vec::new())).collect()
        }
    };
    let output = |(position, reports): (usize, &Reports)| {
        let text = match (args.format, &*reports.environments) {
            (PlanFormat::Json, [only]) => serde_json::to_string_pretty(&only.report)? + "\n",
            (PlanFormat::Json, _) => serde_json::to_string_pretty(reports)? + "\n",
            (PlanFormat::Markdown, _) => markdown::report(reports, args.all),
            (PlanFormat::Script, all) => {
                script::script(reports, &details.states[position..][..all.len()], args.shell.into())?
            }
            _ if is_one_output => {
                text::report(reports, args.all) + &next_step::after_plan(reports, &details.ways, args, typed)
            }
            _ => text::report(reports, args.all),
        };
        Ok(Output { path: paths[position].clone(), text, is_changed: true })
    };
    let outputs = parts.iter().enumerate().map(output).collect();
    // The process ends next, so it need not free a large report.
    std::mem::forget(parts);
    outputs
}

fn describe_conflict(conflict: &Conflict, typed: &Typed) -> String {
    let mut page = Page::default();
    page.line(format_args!("\nNo blocks were written: {conflict}."));
    page.folded(&conflict.faults, MAX_FAULTS, "  ", |page, fault| page.line(format_args!("  {fault}")));
    if conflict.is_in_module {
        page.line(
            "Write the blocks into each root module instead, or use --only to keep just the moves within this module.",
        );
        page.line("If the selected environments are the module's only callers, add --no-other-environments.");
        return page.finish();
    }
    let ways = vec![typed.again("plan", &["--format", "moved", "-o", "moves/{name}.tf"]), typed.again("apply", &[])];
    page.finish() + &steps([("Write one file for each environment, or change the states:".into(), ways)], typed)
}

/// How much is in doubt, over all the environments.
struct Doubts {
    /// The moves that are only likely.
    likely: usize,
    /// The ambiguous groups, and the objects that perhaps should move.
    unsettled: usize,
    /// The members that would be replaced at their new addresses too, as after a typo in the new code.
    replaced: usize,
}

impl Doubts {
    fn of(reports: &Reports) -> Self {
        let replaced =
            reports.environments.iter().flat_map(|environment| environment.report.replaced_members()).count();
        Self { likely: reports.likely(), unsettled: reports.unsettled(), replaced }
    }

    /// A script or blocks with a likely move may pair the wrong objects. Without that move, Terraform destroys the
    /// object. So neither is written until the user accepts the doubt.
    fn forbid_output(&self, args: &PlanArgs) -> bool {
        let takes_effect = matches!(args.format, PlanFormat::Script | PlanFormat::Moved);
        takes_effect && !args.accept_doubt && self.likely + self.unsettled + self.replaced > 0
    }

    /// Says how to go on. Text for standard output is still printed, in a form that cannot take effect.
    fn refuse(&self, output: &Output, args: &PlanArgs, typed: &Typed) -> Result<Exit> {
        if output.path.is_none() {
            let disabled = match args.format {
                PlanFormat::Script => script::disabled(&output.text, args.shell.into()),
                _ => format!("{NOT_ACCEPTED}\n{}", output.text),
            };
            terminal::print_plain(disabled.as_bytes())?;
        }
        let outcome = if output.path.is_none() { "The output is only for reading" } else { "No file was written" };
        let (cause, lead) = match self.likely + self.unsettled {
            0 => (
                "some objects would be replaced even after a move",
                "Check the new code for a typo. If you want them replaced:",
            ),
            _ => next_step::doubt_and_lead(self.unsettled),
        };
        let evidence = (self.likely > 0 && typed.is_repeatable()).then(|| typed.again("plan", &[]));
        let evidence = ("This shows the evidence:".into(), Vec::from_iter(evidence));
        let accept = (lead.into(), vec![typed.with(&["--accept-doubt"])]);
        terminal::remark(&format!("\n{outcome}: {cause}.{}", steps([evidence, accept], typed)));
        Ok(Exit::NeedsPerson)
    }
}
