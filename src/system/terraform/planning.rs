//! Runs `plan`, and reads the plan that it saves.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zip::ZipArchive;

use super::options;
use super::program::{Finished, Invocation};
use super::workspace::{Workspace, path_option};
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::system::temp::PrivateFolder;

/// A plan takes no lock, so that nothing is left behind however it ends.
pub(super) const PLAN: &[&str] = &["plan", "-input=false", "-lock=false", "-no-color"];
pub(super) const SHOW: &[&str] = &["show", "-json"];

/// The two commands that make a plan's JSON, still without the name of the plan file.
pub(super) struct Commands<'c> {
    pub plan: Invocation,
    /// The user's arguments for `plan`. They come last, since Terraform 0.12 takes a directory after the options.
    pub arguments: &'c [String],
    pub show: Invocation,
}

impl Workspace {
    /// The plan, and the state as its refresh left it, where that can be had.
    pub fn plan(&self) -> Result<(Plan, Option<State>)> {
        let folder = PrivateFolder::new()?;
        let commands = self.commands(|arguments| self.program.call(&self.start, arguments));
        let plan = match self.hosted_name() {
            Some(_) => self.plan_hosted(commands, &folder)?,
            None => self.run_plan(commands, &folder, "Planning")?,
        };
        self.check_still_selected()?;
        Ok((plan, refreshed_state(&plan_file(&folder))))
    }

    /// The commands of a plan with all the user's arguments. `call` begins each command.
    pub(super) fn commands(&self, call: impl Fn(&[&str]) -> Invocation) -> Commands<'_> {
        Commands { plan: call(PLAN), arguments: &self.environment.arguments, show: self.with_variables(call(SHOW)) }
    }

    /// A plan that fails but is saved is returned, with its `failure`.
    pub(super) fn run_plan(&self, commands: Commands<'_>, folder: &PrivateFolder, activity: &str) -> Result<Plan> {
        let file = plan_file(folder);
        let finished = commands.plan.args([path_option("-out=", &file)]).args(commands.arguments).run(activity)?;
        let has_failed = !finished.status.success();
        if self.skipped_a_variable_file(&finished) || (has_failed && !file.exists()) {
            return Err(self.explain(finished));
        }
        let json = match commands.show.args([file]).stdout("") {
            Err(_) if has_failed => return Err(self.explain(finished)),
            shown => shown?,
        };
        let mut plan = Plan::from_json(json).with_context(|| format!("the output of `{} show -json`", self.program))?;
        // The JSON of older releases does not say that the plan failed.
        plan.errored |= has_failed;
        plan.is_partial |= self.is_targeted(commands.arguments, &finished);
        plan.failure = (has_failed && !is_only_prevent_destroy(&finished.stderr)).then(|| finished.into_error());
        Ok(plan)
    }

    /// Whether a plan had targets, which OpenTofu's JSON does not say. Terraform's warning also reveals the targets
    /// that a wrapper has added.
    pub(super) fn is_targeted(&self, arguments: &[String], finished: &Finished) -> bool {
        options::has_targets(&options::of_plan(&self.environment.variables, arguments))
            || finished.says("Warning: Resource targeting is in effect")
    }

    /// Terraform 1.15 reports a variable file that it cannot parse, and then plans with the defaults and exits 0.
    pub(super) fn skipped_a_variable_file(&self, finished: &Finished) -> bool {
        let is_named = |file: &PathBuf| finished.stderr.contains(&format!("on {} line ", file.display()));
        finished.status.success()
            && finished.stderr.contains("Error: ")
            && (finished.stderr.contains(".tfvars") || self.variable_files().iter().any(is_named))
    }
}

pub(super) fn plan_file(folder: &PrivateFolder) -> PathBuf {
    folder.path().join("plan")
}

/// The state as the plan's refresh left it. A plan file is a zip with that state in it, although Terraform does not
/// document this. An encrypted plan file is no zip.
fn refreshed_state(plan_file: &Path) -> Option<State> {
    let mut archive = ZipArchive::new(File::open(plan_file).ok()?).ok()?;
    State::from_json(io::read_to_string(archive.by_name("tfstate").ok()?).ok()?).ok()
}

/// A plan that fails only on `prevent_destroy` still lists the protected resource's changes.
/// Terragrunt repeats Terraform's `Error: ` lines, and adds no other.
pub(super) fn is_only_prevent_destroy(stderr: &str) -> bool {
    let mut errors = stderr.lines().filter_map(|line| Some(line.split_once("Error: ")?.1)).peekable();
    errors.peek().is_some() && errors.all(|summary| summary.contains("cannot be destroyed"))
}
