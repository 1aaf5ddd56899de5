//! The outputs of `plan` that need more than the report.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::Ui;
use super::search::Search;
use crate::base::error::{Error, ErrorKind};
use crate::base::shell::Shell;
use crate::model::sources::FileKind;
use crate::read::hcl;
use crate::render::script::Script;
use crate::report::Report;
use crate::rewrite::blocks::blocks;
use crate::rewrite::state_mv::lost_order;
use crate::system::files::{folder_of, read_file};
use crate::system::sources::{data_folder, is_code, read_sources};
use crate::system::terraform::workspace::lock_timeout_option;

/// Adds the script's own warnings to `report`.
pub fn script(search: &Search, report: &mut Report, shell: Shell, ui: &Arc<dyn Ui>) -> Result<String> {
    report.warnings.extend(lost_order(report, &search.plan, search.state()));
    if search.workspace.as_ref().is_some_and(|workspace| workspace.is_encrypted()) {
        report.warnings.push("the script's backup is not encrypted; that of `tfrekey apply` is".into());
    }
    let options: Vec<String> = search.options.lock_timeout.map(lock_timeout_option).into_iter().collect();
    let program = search.options.program(ui)?;
    let script = Script { shell, program: program.words(), options: &options };
    Ok(script.write(report, &search.plan, search.state())?)
}

/// Blocks must agree with those in the directory, and in the file that they are added to.
pub fn moved_blocks(search: &Search, report: &Report, output: Option<&Path>) -> Result<String> {
    let directory = search.workspace.as_ref().map(|workspace| workspace.folder.as_path());
    let folder = directory.or(output.filter(|path| is_code(path)).map(folder_of));
    let mut sources =
        folder.map(|folder| read_sources(folder, &data_folder(folder), search.plan.engine)).unwrap_or_default();
    if let Some(path) = output.filter(|path| path.is_file()) {
        let name = path.display().to_string();
        let file = String::from_utf8(read_file(path)?).ok().and_then(|text| {
            hcl::parse(name.clone(), FileKind::default(), text.trim_start_matches('\u{feff}').to_owned()).ok()
        });
        let not_hcl = || Error::new("it is not HCL in UTF-8, so nothing was added", "Mend it, or name a new file.");
        sources.add_moved(&file.ok_or_else(not_hcl).context(name)?);
    }
    blocks(report, &search.plan, &sources).map_err(|error| match error.kind() {
        ErrorKind::NotExpressibleAsBlocks => anyhow!(error).context("moved blocks cannot make these moves"),
        _ => error.into(),
    })
}
