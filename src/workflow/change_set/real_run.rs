//! Checks that a plan in the private copy stands for a real run: it is of the copy's code, with a real run's variables.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError};

use anyhow::{Result, bail, ensure};

use super::OpenEnvironment;
use crate::base::error::{Error, NextCommand};
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::model::plan::Plan;
use crate::rewrite::convert::Refusal;
use crate::rewrite::probe::{self, Probe};
use crate::system::terraform::sandbox::{Changes, Files};
use crate::system::terraform::workspace::Workspace;

/// The name of the probe that only a private copy has.
const MARKER: &str = "marker";

/// Refuses a workspace in which no proof can be made.
pub fn check_can_prove(workspace: &Workspace) -> Result<()> {
    if !workspace.can_plan_probes() {
        bail!(Refusal::new(
            "a change of the code is proved with Terraform 1.4 or later, or with OpenTofu, and this release is older",
            "Name a newer one with --terraform. Or edit the code by hand, and then move the objects:"
        )
        .suggest(NextCommand::Apply));
    }
    if workspace.run_by_terragrunt().is_some() && !workspace.program.is_terragrunt() {
        bail!(Refusal::new(
            format!(
                "`{}` seems to run Terragrunt, and hides where the unit's code and inputs come from",
                workspace.program
            ),
            "Name Terragrunt itself, as in --terraform 'aws-vault exec prod -- terragrunt'."
        ));
    }
    if let Some(file) = workspace.variable_files().iter().find(|file| !workspace.working_folder().join(file).exists()) {
        let problem = format!("the variable file {} does not exist in {}", file.display(), workspace.folder.display());
        bail!(Error::new(problem, "Give its path from that directory, as for terraform plan."));
    }
    if let Some(variable) = workspace.undeclared_variable() {
        let problem = format!("-var sets {}, which the root module does not declare", printable(variable));
        bail!(Error::new(problem, "Check its spelling."));
    }
    ensure!(
        !workspace.applies_with_other_variables(),
        Refusal::new(
            "TF_CLI_ARGS_apply sets variables that a plan does not get, so a proof would use other values than an apply",
            "Give the same -var and -var-file options after --."
        )
    );
    Ok(())
}

/// A plan of the real directory, where something other than the files and the arguments may set the variables.
///
/// That is so behind a wrapper, and on HCP Terraform with local execution.
pub fn plan_in_place(workspace: &Workspace) -> Result<Option<Plan>> {
    if !workspace.is_wrapped() && workspace.hosted_name().is_none() {
        return Ok(None);
    }
    workspace.plan_unless_remote()
}

impl OpenEnvironment {
    /// Plans today's code with these probes. The last such plan is used again if it had them all.
    pub fn plan_old_code(&self, probes: Files) -> Result<Arc<Plan>> {
        let mut last = self.last_plan.lock().unwrap_or_else(PoisonError::into_inner);
        let has_all = |planned: &Files| probes.iter().all(|(path, content)| planned.get(path) == Some(content));
        if let Some((_, plan)) = last.as_ref().filter(|(planned, _)| has_all(planned)) {
            return Ok(plan.clone());
        }
        let plan = self.plan(probes.clone(), "Planning the old code").map_err(|error| match error.is::<Refusal>() {
            true => error,
            false => error
                .context("the old code does not plan, which needs an initialised directory and its variables after --"),
        })?;
        if plan.errored || plan.is_partial {
            bail!(Refusal::new(
                "the plan of the old code is incomplete",
                "A proof needs a whole plan. Take out any -target in TF_CLI_ARGS, and settle what prevent_destroy stops."
            ));
        }
        self.check_has_real_variables(&plan)?;
        Ok(last.insert((probes, Arc::new(plan))).1.clone())
    }

    /// Plans a private copy that has these files.
    pub fn plan(&self, files: Files, activity: &str) -> Result<Plan> {
        let (sandbox, mut files) = self.sandbox_with(files)?;
        files.extend(sandbox.probe_file(&[], MARKER, &Probe::new("true")));
        let plan = match self.runs_remotely() {
            true => sandbox.plan_as_remote_run(&files, activity)?,
            false => sandbox.plan(&Changes { files, state: &self.state.text, ..Changes::default() }, activity)?,
        };
        // A -target in TF_CLI_ARGS leaves the marker out, and has a refusal that says so.
        if plan.errored || !plan.is_partial {
            self.check_is_of_copy(&plan)?;
        }
        Ok(plan)
    }

    /// Refuses a plan that is not of the copy.
    fn check_is_of_copy(&self, plan: &Plan) -> Result<(), Refusal> {
        let program = &self.workspace.program;
        if probe::answers(plan, MARKER).next().is_none() {
            return Err(Refusal::new(
                format!("`{program}` did not plan the private copy that it was started in, so nothing is proved"),
                "A wrapper that changes folder does this. Name Terraform itself with --terraform, and give the \
                 wrapper's -var and -var-file options after --.",
            ));
        }
        Ok(())
    }

    /// Refuses a copy of the old code whose plan had other variables than a real run has.
    fn check_has_real_variables(&self, plan: &Plan) -> Result<(), Refusal> {
        let (program, Some(real)) = (&self.workspace.program, &self.plan_in_place) else { return Ok(()) };
        let names: BTreeSet<_> = real.variables.keys().chain(plan.variables.keys()).collect();
        let differing: Vec<_> =
            names.into_iter().filter(|name| real.variables.get(*name) != plan.variables.get(*name)).collect();
        if differing.is_empty() {
            return Ok(());
        }
        let names = listed(differing.iter().map(|name| format!("var.{}", printable(name))), 5);
        Err(Refusal::new(
            format!("`{program}` gives {names} another value in a private copy than in the directory itself"),
            "Name Terraform itself with --terraform, and give the wrapper's -var and -var-file options after --.",
        ))
    }
}
