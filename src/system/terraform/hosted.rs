//! HCP Terraform and Terraform Enterprise, whose workspaces may run their plans remotely.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde_json::json;

use super::options;
use super::planning::{Commands, PLAN, SHOW, is_only_prevent_destroy, plan_file};
use super::program::Invocation;
use super::workspace::Workspace;
use crate::base::error::{Error, ErrorKind};
use crate::model::plan::Plan;
use crate::read::identify::is_bookmark;
use crate::system::temp::PrivateFolder;

/// What Terraform says instead of queuing a remote run that has `-out` and `-parallelism`.
const REMOTE_REFUSALS: [&str; 3] = [
    "Custom parallelism values are currently not",
    "Saved plans not allowed",
    "Saving a generated plan is currently not",
];

/// A speculative run, as the output of `plan` names it.
struct Run {
    url: String,
    host: String,
    organization: String,
    workspace: String,
    id: String,
}

impl Workspace {
    /// The organization and the workspace as the service knows them, if the backend is `cloud` or `remote`.
    pub fn hosted_name(&self) -> Option<String> {
        let setting = |name: &str| self.record.setting(name);
        let workspace = match self.backend() {
            "cloud" => self.name.clone(),
            "remote" => match setting("/workspaces/name") {
                Some(name) => name.into(),
                None => format!("{}{}", setting("/workspaces/prefix").unwrap_or_default(), self.name),
            },
            _ => return None,
        };
        let organization =
            setting("/organization").map(String::from).or_else(|| self.program.variable("TF_CLOUD_ORGANIZATION"));
        Some(format!("{}/{workspace}", organization.as_deref().unwrap_or("ORGANIZATION")))
    }

    /// Whether the workspace's plans run on the service. Only a plan can tell, so this is false until one was made.
    pub fn runs_remotely(&self) -> bool {
        self.is_remote.load(Ordering::Relaxed)
    }

    /// The folder that a remote run uploads. It is known only after the first run.
    pub(super) fn uploaded_folder(&self) -> Option<PathBuf> {
        self.uploaded_folder.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// A plan of the directory without a refresh, or `None` if the workspace runs its plans remotely. It queues no run.
    pub fn plan_unless_remote(&self) -> Result<Option<Plan>> {
        // This variable makes a remote workspace plan here, without the variables that its real runs have.
        let call = |arguments: &[&str]| self.program.call(&self.start, arguments).env("TF_FORCE_LOCAL_BACKEND", "");
        let mut commands = self.commands(call);
        commands.plan = commands.plan.args(["-refresh=false"]);
        self.plan_locally(commands, &PrivateFolder::new()?)
    }

    pub(super) fn plan_hosted(&self, commands: Commands<'_>, folder: &PrivateFolder) -> Result<Plan> {
        if let Some(plan) = self.plan_locally(commands, folder)? {
            return Ok(plan);
        }
        let (plan, arguments) = (self.program.call(&self.start, PLAN), &self.environment.arguments);
        self.plan_speculatively(plan, &self.working_folder, arguments, "Planning remotely")
    }

    /// Plans on this machine, or returns `None` without queuing a run if the workspace runs its plans remotely.
    ///
    /// No command says where a workspace runs, and a remote `plan -out` leaves a run that someone could confirm. But
    /// Terraform refuses `-parallelism` for a remote run before it queues one, and for a local plan it costs nothing.
    fn plan_locally(&self, commands: Commands<'_>, folder: &PrivateFolder) -> Result<Option<Plan>> {
        let plan = commands.plan.ending_with(&options::unusual_parallelism(&self.environment.plan_options()));
        let local = self.run_plan(Commands { plan, ..commands }, folder, "Planning");
        ensure!(
            !fs::read(plan_file(folder)).is_ok_and(|saved| is_bookmark(&saved)),
            Error::new(
                format!("`{}` queued a saved run in {}, where tfrekey meant to queue none", self.program, self.title()),
                "Discard that run, so that nobody confirms it. Then give tfrekey a plan's JSON with --plan."
            )
        );
        match local {
            Err(error) if REMOTE_REFUSALS.iter().any(|sign| format!("{error:#}").contains(sign)) => {
                self.is_remote.store(true, Ordering::Relaxed);
                Ok(None)
            }
            local => local.map(Some),
        }
    }

    /// Queues a remote run and fetches its plan. The run has no `-out`, so it can never be applied.
    ///
    /// `root` is the folder in which Terraform runs, which may be in a private copy.
    pub(super) fn plan_speculatively(
        &self,
        plan: Invocation,
        root: &Path,
        arguments: &[String],
        activity: &str,
    ) -> Result<Plan> {
        let mut uploaded = self.uploaded_folder.lock().unwrap_or_else(PoisonError::into_inner);
        let plan = plan.env("TG_TF_FORWARD_STDOUT", "true").env("TF_FORCE_LOCAL_BACKEND", "");
        let finished = plan.args(arguments).run(activity)?;
        if self.skipped_a_variable_file(&finished) {
            return Err(self.explain(finished));
        }
        let log = finished.text();
        let real = self.working_folder.canonicalize()?;
        uploaded.get_or_insert_with(|| real.ancestors().nth(levels_uploaded(&log, root)).unwrap_or(&real).into());
        drop(uploaded);
        let Some(run) = Run::named_in(&log) else {
            finished.succeeded()?;
            bail!(Error::new("the remote plan does not name its run", "Give tfrekey the plan's JSON with --plan."));
        };
        let is_targeted = self.is_targeted(arguments, &finished);
        let errors = if finished.status.success() { "" } else { errors_in(&log) };
        let failure = (!finished.status.success()).then(|| {
            let printed = format!("{errors}\n{}", finished.stderr);
            let problem = format!("the remote run failed:\n{}", anstream::adapter::strip_str(printed.trim()));
            Error::of_kind(ErrorKind::CommandFailed, problem).advise(format!("Its log is at {}", run.url))
        });
        // A run with no error in its log has failed on a policy or a run task, which leaves its plan whole.
        let shown = match failure {
            Some(failure) if !errors.is_empty() && !is_only_prevent_destroy(errors) => bail!(failure),
            Some(failure) => self.show_run(&run).map_err(|_| failure)?,
            None => self.show_run(&run)?,
        };
        let mut plan = Plan::from_json(shown).with_context(|| format!("the plan of {}", run.url))?;
        plan.errored |= !errors.is_empty();
        plan.is_partial |= is_targeted;
        Ok(plan)
    }

    /// The JSON plan of a run. `show` downloads it if it is given a bookmark: a small file that names the run.
    fn show_run(&self, run: &Run) -> Result<Vec<u8>> {
        let advice = format!("Or download the JSON plan of {}, and give it to --plan.", run.url);
        ensure!(
            self.release.is_at_least([1, 6]),
            Error::new("only Terraform 1.6 or later can fetch a remote run's plan", "Name one with --terraform.")
                .advise(&advice)
        );
        let folder = PrivateFolder::new()?;
        let bookmark = folder.path().join("bookmark");
        fs::write(&bookmark, json!({ "remote_plan_format": 1, "run_id": run.id, "hostname": run.host }).to_string())?;

        let call = if self.backend() == "cloud" {
            self.call(SHOW)
        } else {
            // The `remote` backend cannot read a bookmark, so `show` gets a data folder that records a `cloud` backend.
            // It runs without Terragrunt, which would pass that folder on to the unit's dependencies.
            ensure!(
                self.program.is_terragrunt() || self.run_by_terragrunt().is_none(),
                Error::new("a remote run's plan cannot be fetched through this wrapper", "Name Terragrunt itself.")
                    .advise(&advice)
            );
            let settings = json!({
                "hostname": run.host,
                "organization": run.organization,
                "token": self.record.setting("/token"),
                "workspaces": { "name": run.workspace },
            });
            let data = self.data_folder_with_backend("cloud", settings, &folder)?;
            let call = self.with_variables(self.engine.call(&self.working_folder, SHOW));
            call.env("TF_DATA_DIR", data).env("TF_WORKSPACE", &run.workspace)
        };
        let finished = call.args([bookmark]).run("")?;
        if !finished.status.success() {
            bail!(
                finished.into_error().advise("A run's JSON plan needs admin access to its workspace.").advise(advice)
            );
        }
        Ok(finished.stdout)
    }
}

impl Run {
    fn named_in(log: &str) -> Option<Self> {
        let url = Regex::new(r"(?m)^https://([^/\s]+)/app/([^/\s]+)/([^/\s]+)/runs/(run-[\w-]+)").ok()?;
        let (url, parts) = url.captures(log)?.extract();
        let [host, organization, workspace, id] = parts.map(String::from);
        Some(Self { url: url.into(), host, organization, workspace, id })
    }
}

/// The end of a log, from its first error. What comes before is a plan, whose values may be secret.
fn errors_in(log: &str) -> &str {
    let first = Regex::new(r"(?m)^(│ )?Error: ").ok().and_then(|error| error.find(log));
    first.map_or("", |first| log[first.start()..].trim_end())
}

/// How far above `here` a run's upload begins. If the workspace has a working directory set, the log names that folder.
fn levels_uploaded(log: &str, here: &Path) -> usize {
    let here = here.canonicalize().unwrap_or_else(|_| here.to_owned());
    let named = log.lines().skip_while(|line| !line.contains("context the remote workspace expects:")).nth(1);
    let named = named.and_then(|line| Path::new(line.trim()).canonicalize().ok());
    // Terraform does not name the folder if it is called the same as the working directory.
    let has_namesake = here.parent().is_some_and(|parent| parent.file_name() == here.file_name());
    here.ancestors().position(|above| Some(above) == named.as_deref()).unwrap_or(has_namesake.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_errors_of_a_log_are_shown() {
        let plan = "  + input = <<-EOT\n        Error: secret\n    EOT\n";
        assert_eq!(errors_in(plan), "");
        assert_eq!(errors_in(&format!("{plan}╷\n│ Error: Bad\n│ why\n╵\n")), "│ Error: Bad\n│ why\n╵");
    }
}
