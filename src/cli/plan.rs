//! `tfrekey plan`

use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::{Context, Result};

use super::args::{PlanArgs, PlanFormat};
use super::next_step::next_step;
use super::output::{check_output, write};
use super::search::Search;
use super::{Exit, ui};
use crate::emit::script::Script;
use crate::emit::state_mv::lost_order;
use crate::emit::{blocks, markdown, text};
use crate::report::Report;
use crate::store::files::{folder_of, is_code, is_stdin, read_code, read_file};
use crate::terraform::workspace::{Workspace, lock_timeout_option};
use crate::text::escape::printable;

pub fn run(args: &PlanArgs) -> Result<Exit> {
    let output = args.output.as_deref().filter(|path| !is_stdin(path));
    if let Some(path) = output {
        check_output(path, args).with_context(|| path.display().to_string())?;
    }
    let workspace = args.search.workspace()?;
    // The process ends next, so a large plan need not be freed value by value.
    let search = ManuallyDrop::new(Search::begin(&args.search, workspace.as_ref())?);
    let (_, mut report) = search.run()?;
    let text = match args.format {
        PlanFormat::Text => text::report(&report, args.all) + &next_step(args, &search, &report),
        PlanFormat::Markdown => markdown::report(&report, args.all),
        PlanFormat::Json => serde_json::to_string_pretty(&report)? + "\n",
        PlanFormat::Script => script(args, &search, workspace.as_ref(), &mut report)?,
        PlanFormat::Moved => moved(&search, workspace.as_ref(), &report, output)?,
    };
    match (output, args.format) {
        (None, PlanFormat::Text) => ui::print(&text)?,
        (None, _) => ui::print_plain(text.as_bytes())?,
        (Some(path), format) => {
            write(path, format, &text).with_context(|| format!("cannot write {}", path.display()))?
        }
    }
    if args.format != PlanFormat::Text || output.is_some() {
        ui::remark(&text::summary(&report));
    }
    if let Some(path) = output {
        let outcome = if text.is_empty() { "Nothing to add to" } else { "Wrote" };
        ui::remark(&format!("{outcome} {}.", printable(&path.to_string_lossy())));
    }
    Ok(Exit::unless(report.is_in_doubt()))
}

fn script(args: &PlanArgs, search: &Search<'_>, workspace: Option<&Workspace>, report: &mut Report) -> Result<String> {
    report.warnings.extend(lost_order(report, &search.plan, search.state()));
    if workspace.is_some_and(|workspace| workspace.is_encrypted) {
        report.warnings.push("the script's backup is not encrypted; that of `tfrekey apply` is".into());
    }
    let options: Vec<String> = args.search.run.lock_timeout.map(lock_timeout_option).into_iter().collect();
    let program = args.search.program()?;
    let script = Script { shell: args.shell, program: program.words(), options: &options };
    Ok(script.write(report, &search.plan, search.state())?)
}

/// Blocks must agree with those in the directory, and in the file that they are added to.
fn moved(search: &Search<'_>, workspace: Option<&Workspace>, report: &Report, output: Option<&Path>) -> Result<String> {
    let folder =
        workspace.map(|workspace| workspace.folder.as_path()).or(output.filter(|path| is_code(path)).map(folder_of));
    let mut code = folder.map(read_code).unwrap_or_default();
    if let Some(path) = output.filter(|path| path.is_file()) {
        let text = String::from_utf8(read_file(path)?).ok();
        let added = text.and_then(|text| {
            code.add_file(&Default::default(), &path.to_string_lossy(), text.trim_start_matches('\u{feff}'))
        });
        added.with_context(|| {
            format!("{}: it is not HCL in UTF-8, so nothing was added\nMend it, or name a new file.", path.display())
        })?;
    }
    Ok(blocks::blocks(report, &search.plan, &code)?)
}
