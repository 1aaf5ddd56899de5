//! `tfrekey plan`

use std::mem::ManuallyDrop;

use anyhow::{Context, Result};

use super::Exit;
use super::args::{PlanArgs, PlanFormat};
use super::next_step::next_step;
use super::output::{check_output, write};
use super::terminal::{self, Terminal};
use crate::base::text::escape::printable;
use crate::render::{markdown, text};
use crate::system::files::is_stdin;
use crate::workflow::blocks_file::moved_blocks;
use crate::workflow::plan::script;
use crate::workflow::search::Search;

/// `typed_input` is the part of the command line that the next command repeats.
pub fn run(args: &PlanArgs, typed_input: &[String]) -> Result<Exit> {
    let ui = Terminal::ui(false);
    let options = args.search.resolve_one(&ui)?;
    let output = args.output.as_deref().filter(|path| !is_stdin(path));
    if let Some(path) = output {
        check_output(path, args.format, &options).with_context(|| path.display().to_string())?;
    }
    // The process ends next, so a large plan need not be freed value by value.
    let search = ManuallyDrop::new(Search::begin(options, &ui)?);
    let (_, mut report) = search.run()?;
    let mut is_empty = false;
    let text = match args.format {
        PlanFormat::Text => text::report(&report, args.all) + &next_step(&search, &report, typed_input),
        PlanFormat::Markdown => markdown::report(&report, args.all),
        PlanFormat::Json => serde_json::to_string_pretty(&report)? + "\n",
        PlanFormat::Script => script(&search, &mut report, args.shell.into(), &ui)?,
        PlanFormat::Moved => {
            let (blocks, text) = moved_blocks(&search, &mut report, output)?;
            is_empty = blocks.is_empty();
            text
        }
    };
    match (output, args.format) {
        (None, PlanFormat::Text) => terminal::print(&text)?,
        (None, _) => terminal::print_plain(text.as_bytes())?,
        (Some(path), format) => {
            write(path, format, &text).with_context(|| format!("cannot write {}", path.display()))?
        }
    }
    if args.format != PlanFormat::Text || output.is_some() {
        terminal::remark(&text::summary(&report));
    }
    if let Some(path) = output {
        let outcome = if is_empty { "Nothing to add to" } else { "Wrote" };
        terminal::remark(&format!("{outcome} {}.", printable(&path.to_string_lossy())));
    }
    Ok(Exit::unless(report.is_in_doubt()))
}
