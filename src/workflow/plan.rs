//! The script that `plan` writes, which needs more than the report.

use std::sync::Arc;

use anyhow::Result;

use super::Ui;
use super::search::Search;
use crate::base::shell::Shell;
use crate::render::script::Script;
use crate::report::Report;
use crate::rewrite::state_mv::lost_order;
use crate::system::terraform::workspace::lock_timeout_option;

pub(super) const BACKUP_IN_CLEAR: &str = "the script's backup is not encrypted; that of `tfrekey apply` is";

/// Adds the script's own warnings to `report`.
pub fn script(search: &Search, report: &mut Report, shell: Shell, ui: &Arc<dyn Ui>) -> Result<String> {
    report.check_types_stay()?;
    report.warnings.extend(lost_order(report, &search.plan, search.state()));
    if search.workspace.as_ref().is_some_and(|workspace| workspace.is_encrypted()) {
        report.warnings.push(BACKUP_IN_CLEAR.into());
    }
    let options: Vec<String> = search.options.lock_timeout.map(lock_timeout_option).into_iter().collect();
    let program = search.options.program(ui)?;
    let script = Script { shell, program: program.words(), options: &options };
    Ok(script.write(report, &search.plan, search.state())?)
}
