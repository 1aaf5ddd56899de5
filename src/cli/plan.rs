//! `tfrekey plan`

use std::mem::ManuallyDrop;

use anyhow::Result;

use super::args::{PlanArgs, PlanFormat};
use super::doubted::Doubts;
use super::next_step::after_plan;
use super::output::{output_for, put, report_written};
use super::terminal::{self, Terminal};
use super::typed::Typed;
use super::{Exit, others, several, unselected};
use crate::render::{markdown, text};
use crate::workflow::blocks_file::moved_blocks;
use crate::workflow::plan::script;
use crate::workflow::search::Search;
use crate::workflow::several::blocks::{Share, is_in_module};
use crate::workflow::unselected::blocks::{Addition, check_roots};

pub fn run(args: &PlanArgs, typed: &Typed) -> Result<Exit> {
    let ui = Terminal::ui(false);
    let mut all = args.search.resolve_all(args.across, &ui)?;
    if all.len() > 1 {
        return several::plan::run(args, &all, typed, &ui);
    }
    let options = all.remove(0);
    let output = output_for(args, &options, &ui)?;
    let output = output.as_deref();
    // The process ends next, so a large plan need not be freed value by value.
    let search = ManuallyDrop::new(Search::begin(options, &ui)?);
    let (matching, report) = search.run()?;
    let (_, mut report) = (ManuallyDrop::new(matching), ManuallyDrop::new(report));
    let doubts =
        Doubts { likely: report.likely(), unsettled: report.unsettled(), replaced: report.replaced_members().count() };
    if let Some(path) = output.filter(|path| args.format == PlanFormat::Moved && is_in_module(&search, path)) {
        let share = Share::of(&search, &mut report, Some(path.to_owned()))?;
        terminal::remark(&text::summary(&report));
        return several::plan::write_blocks(&[share], doubts, args, typed, &ui);
    }
    let mut is_empty = false;
    let text = match args.format {
        PlanFormat::Text => text::report(&report, args.all) + &after_plan(&search, &report, typed),
        PlanFormat::Markdown => markdown::report(&report, args.all),
        PlanFormat::Json => serde_json::to_string_pretty(&*report)? + "\n",
        PlanFormat::Script => script(&search, &mut report, args.shell.into(), &ui)?,
        PlanFormat::Moved => {
            let (blocks, text) = moved_blocks(&search, &mut report, output)?;
            let file = search.workspace.as_deref().zip(output).filter(|_| !args.no_other_environments);
            let addition =
                file.map(|(workspace, path)| Addition { options: &search.options, workspace, path, blocks: &blocks });
            if let Err(error) = check_roots(addition) {
                return unselected::refuse(error, typed);
            }
            is_empty = blocks.is_empty();
            text
        }
    };
    if doubts.withhold(args) {
        terminal::remark(&text::summary(&report));
        return doubts.refuse(output.is_none().then_some(&text), args, typed);
    }
    // A missing folder is a slip, unless a placeholder names it.
    put(output, args.format, &text, output != args.output.as_deref())?;
    if args.format != PlanFormat::Text || output.is_some() {
        terminal::remark(&text::summary(&report));
    }
    output.inspect(|path| report_written(path, !is_empty));
    let others = others::beside(&args.search, &search.options, search.workspace.as_deref());
    if !others.is_empty() {
        terminal::remark(&others);
    }
    Ok(doubts.exit(args))
}
