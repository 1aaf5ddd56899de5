//! What one script for several environments needs to know of each.

use anyhow::{Context, Result, ensure};

use crate::base::error::Error;
use crate::render::script_for_several::Place;
use crate::report::Report;
use crate::rewrite::state_mv::{check_addressable, lost_order};
use crate::system::terraform::pasted::LOCATING;
use crate::system::terraform::workspace::lock_timeout_option;
use crate::workflow::plan::{NO_BACKUP, words_for_script};
use crate::workflow::search::Search;

/// Adds the script's own warnings to `report`.
pub fn place(search: &Search, report: &mut Report, is_across: bool) -> Result<Place> {
    let (workspace, environment) = search
        .workspace
        .as_ref()
        .zip(search.options.environment())
        .context("a script for several states needs directories")?;
    report.check_types_stay()?;
    check_addressable(&report.steps, &search.plan, search.state())?;
    report.warnings.extend(lost_order(report, &search.plan, search.state()));
    if workspace.is_encrypted() {
        ensure!(
            !is_across,
            Error::new(
                "`state mv` cannot move objects between encrypted states",
                "Let tfrekey move them:\n  tfrekey apply"
            )
        );
        report.warnings.push(NO_BACKUP.into());
    }
    let (mut variables, withheld): (Vec<_>, Vec<_>) =
        environment.variables.iter().cloned().partition(|(name, _)| LOCATING.contains(&name.as_str()));
    report
        .warnings
        .extend(withheld.iter().map(|(name, _)| format!("the script leaves out {name}, which may be secret")));
    variables.extend(environment.workspace.clone().map(|name| ("TF_WORKSPACE".into(), name)));
    let (program, exports) = words_for_script(&workspace.program.absolute_words(), report);
    Ok(Place {
        directory: environment.directory_name(),
        variables,
        program,
        exports,
        is_encrypted: workspace.is_encrypted(),
        options: search.options.lock_timeout.map(lock_timeout_option).into_iter().collect(),
    })
}
