//! Loads what the guard needs to judge each plan.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::code::CodeFinder;
use super::settings::Settings;
use super::{Ui, input};
use crate::base::error::Error;
use crate::code::Engine;
use crate::guard::allow::Policy;
use crate::guard::several::{Summary, compare};
use crate::guard::{self, Origin, Review, Subject};
use crate::model::plan::Plan;
use crate::system::files::{folder_of, input_name, is_stdin};
use crate::system::terraform::program::{join, words_of};
use crate::system::terraform::secret_words::without_secrets;

pub struct GuardOptions {
    pub plans: Vec<PathBuf>,
    pub state: Option<PathBuf>,
    /// The file that `--config` names, which is read instead of each `.tfrekey.toml`.
    pub settings: Option<PathBuf>,
    /// The typed `--allow` and `--max-destroy`, which are added to those of the settings.
    pub policy: Policy,
    /// The command that runs Terraform, as it was typed.
    pub program: Option<String>,
}

pub fn review_all(options: &GuardOptions, ui: &Arc<dyn Ui>) -> Result<Vec<Review>> {
    ensure!(
        options.state.is_none() || options.plans.len() == 1,
        Error::new("--state goes with one plan", "Run the guard once for each plan, or leave it out.")
    );
    input::check_stdin(options.plans.iter().chain(&options.state).chain(&options.settings).map(PathBuf::as_path))?;
    let here = Path::new(".");
    let common_settings = input::settings(options.settings.as_deref(), here)?;
    let mut code = CodeFinder::default();
    let mut summaries = Vec::new();
    let review = |path: &PathBuf| {
        let folder = folder_of(path);
        let settings = settings_for(folder, common_settings.clone(), options)?;
        let mut plan = input::plan(path, options.program.as_deref(), ui)?;
        let state = options.state.as_deref().map(input::state).transpose()?;
        plan.code = code.find(&plan, path);
        let origin = origin(&plan, path, &settings, options);
        let subject = Subject { name: &path.to_string_lossy(), plan: &plan, state: state.as_ref(), origin };
        let (review, report) =
            guard::review(&subject, &settings.hints, &settings.policy).with_context(|| input_name(path))?;
        summaries.extend((options.plans.len() > 1).then(|| Summary::new(plan, &report, settings.policy)));
        Ok(review)
    };
    let mut reviews = options.plans.iter().map(review).collect::<Result<Vec<_>>>()?;
    if !summaries.is_empty() {
        compare(&mut reviews, summaries)?;
    }
    Ok(reviews)
}

fn origin(plan: &Plan, path: &Path, settings: &Settings, options: &GuardOptions) -> Origin {
    let root = plan.code.modules().find(|(call, _)| call.is_empty()).map(|(_, folder)| &folder.files);
    let root = root.and_then(|files| files.iter().min_by_key(|file| !Path::new(&file.name).ends_with("main.tf")));
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let typed = options.program.as_deref().and_then(words_of).filter(|words| !words.is_empty());
    let typed = typed.map(|words| join(&without_secrets(&words).0));
    // With several plans, an allowance belongs beside its plan. In the current directory it would apply to them all.
    let folder = folder_of(path);
    let is_beside_plan = options.plans.len() > 1 || input::settings_file(folder).is_some();
    let folder = if is_beside_plan { folder.strip_prefix(".").unwrap_or(folder) } else { Path::new("") };
    let allowances_file = options.settings.clone().unwrap_or_else(|| folder.join(input::SETTINGS_FILE));
    Origin {
        has_allow_list: settings.has_allow_list && (is_stdin(&allowances_file) || allowances_file.exists()),
        allowances_file: input_name(&allowances_file),
        directory: root.map(|file| text(folder_of(Path::new(&file.name)))),
        file: root.map_or_else(|| text(path), |file| file.name.clone()),
        program: typed.or_else(|| (plan.engine == Engine::OpenTofu).then(|| "tofu".into())),
        settings: options.settings.as_deref().filter(|path| !is_stdin(path)).map(text),
    }
}

/// Makes each file's path relative to the repository's root. GitHub needs that, whichever directory the step runs in.
pub fn name_files_from_root(reviews: &mut [Review]) {
    let checkout = std::env::var_os("GITHUB_WORKSPACE").and_then(|path| Path::new(&path).canonicalize().ok());
    let from_root = |file: &str| {
        let path = Path::new(file).canonicalize().ok()?;
        // In a submodule or a linked worktree, `.git` is a file.
        let root = (path.ancestors())
            .find(|folder| folder.join(".git").is_dir() || Some(*folder) == checkout.as_deref())
            .or_else(|| path.ancestors().find(|folder| folder.join(".git").exists()))?;
        let parts: Vec<_> = path.strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy()).collect();
        Some(parts.join("/"))
    };
    let mut known = FxHashMap::default();
    for Review { findings, origin, .. } in reviews {
        for file in findings
            .iter_mut()
            .filter_map(|finding| Some(&mut finding.position.as_mut()?.file))
            .chain([&mut origin.file])
        {
            let find = || from_root(file).unwrap_or_else(|| file.replace(MAIN_SEPARATOR, "/"));
            *file = known.entry(file.clone()).or_insert_with(find).clone();
        }
    }
}

/// Adds the settings file beside a plan to the common `settings`, and then adds the flags.
fn settings_for(folder: &Path, mut settings: Settings, options: &GuardOptions) -> Result<Settings> {
    let real = |path: &PathBuf| path.canonicalize().ok();
    if let Some(path) = input::settings_file(folder).filter(|_| options.settings.is_none())
        && real(&path) != input::settings_file(Path::new(".")).as_ref().and_then(real)
    {
        input::add_settings(&mut settings, &path)?;
    }
    settings.policy.allowances.extend(options.policy.allowances.iter().cloned());
    settings.policy.max_destroy = options.policy.max_destroy.or(settings.policy.max_destroy);
    Ok(settings)
}
