//! Collects what a script of `terraform state mv` commands has to know about one state.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Ui;
use super::search::Search;
use crate::base::error::{Error, NextCommand};
use crate::code::Engine;
use crate::render::script::{Check, Location, StateAccess};
use crate::report::Report;
use crate::rewrite::state_mv::{check_addressable, lost_order};
use crate::system::terraform::pasted::LOCATING;
use crate::system::terraform::secret_words::{withheld_note, without_secrets};
use crate::system::terraform::workspace::lock_timeout_option;

/// Refuses moves that a script cannot make, and adds the script's warnings to `report`.
///
/// A script that `is_shared` by several environments changes to each one's directory and workspace. Any other script
/// works on the state of the directory that the user runs it in.
pub fn state_access(search: &Search, report: &mut Report, is_shared: bool, ui: &Arc<dyn Ui>) -> Result<StateAccess> {
    let (plan, program) = (&search.plan, search.options.program(ui)?);
    report.check_types_stay()?;
    check_addressable(&report.steps, plan, search.state())?;
    let lost_order = lost_order(report, plan, search.state());
    report.warnings.extend(lost_order.clone());

    let has_encryption_variable = plan.engine == Engine::OpenTofu && program.variable("TF_ENCRYPTION").is_some();
    let is_encrypted = match &search.workspace {
        Some(workspace) => workspace.is_encrypted(),
        None => has_encryption_variable || plan.code.has_encryption(),
    };
    if is_encrypted {
        ensure!(
            search.from_other_states.is_none(),
            Error::new("`state mv` cannot move objects between encrypted states", "Let tfrekey move them:")
                .suggest(NextCommand::Apply)
        );
        report.warnings.push(
            "the state is encrypted, so the script saves no backup; `tfrekey apply` saves an encrypted one".into(),
        );
    }

    let location = search.options.environment().filter(|_| is_shared).map(|environment| {
        let (mut variables, withheld): (Vec<_>, Vec<_>) =
            environment.variables.iter().cloned().partition(|(name, _)| LOCATING.contains(&name.as_str()));
        report
            .warnings
            .extend(withheld.iter().map(|(name, _)| format!("the script leaves out {name}, which may be secret")));
        variables.extend(environment.workspace.clone().map(|name| ("TF_WORKSPACE".into(), name)));
        Location { directory: environment.directory_name(), variables }
    });
    let (words, exports) =
        without_secrets(&if is_shared { program.absolute_words() } else { program.words().to_vec() });
    if !exports.is_empty() {
        report
            .warnings
            .push(format!("the script contains no secrets, so export {} before you run it", exports.join(", ")));
    }
    Ok(StateAccess {
        program: words,
        location,
        lock_timeout: search.options.lock_timeout.map(lock_timeout_option),
        exports_note: withheld_note(&exports),
        exports,
        check: Check::of(report, plan)?,
        is_encrypted,
        loses_destroy_order: lost_order.is_some(),
    })
}
