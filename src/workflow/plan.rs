//! The script that `plan` writes, which needs more than the report.

use std::sync::Arc;

use anyhow::Result;

use super::Ui;
use super::search::Search;
use crate::base::shell::Shell;
use crate::code::Engine;
use crate::render::script::{Exports, Script};
use crate::report::Report;
use crate::rewrite::state_mv::lost_order;
use crate::system::terraform::secret_words::{withheld_note, without_secrets};
use crate::system::terraform::workspace::lock_timeout_option;

pub(super) const NO_BACKUP: &str =
    "the state is encrypted, so the script saves no backup; `tfrekey apply` saves an encrypted one";

/// Adds the script's own warnings to `report`.
pub fn script(search: &Search, report: &mut Report, shell: Shell, ui: &Arc<dyn Ui>) -> Result<String> {
    report.check_types_stay()?;
    report.warnings.extend(lost_order(report, &search.plan, search.state()));
    let program = search.options.program(ui)?;
    let is_encrypted = match &search.workspace {
        Some(workspace) => workspace.is_encrypted(),
        None => {
            let has_variable = search.plan.engine == Engine::OpenTofu && program.variable("TF_ENCRYPTION").is_some();
            has_variable || search.plan.sources.has_encryption()
        }
    };
    report.warnings.extend(is_encrypted.then(|| NO_BACKUP.into()));
    let options: Vec<String> = search.options.lock_timeout.map(lock_timeout_option).into_iter().collect();
    let (words, exports) = words_for_script(program.words(), report);
    let script = Script { shell, program: &words, options: &options, exports, is_encrypted };
    Ok(script.write(report, &search.plan, search.state())?)
}

/// The words that run Terraform, without their secrets. `report` gets a warning of what the script needs instead.
pub(super) fn words_for_script(words: &[String], report: &mut Report) -> (Vec<String>, Exports) {
    let (words, variables) = without_secrets(words);
    if !variables.is_empty() {
        report.warnings.push(format!("the script holds no secret, so it needs {} exported", variables.join(", ")));
    }
    (words, Exports { note: withheld_note(&variables), variables })
}
