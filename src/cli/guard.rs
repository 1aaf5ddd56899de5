//! `tfrekey guard`

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::args::{GuardArgs, GuardFormat};
use super::{Exit, input, ui};
use crate::code::Code;
use crate::guard::formats::{self, github::github, junit::junit, markdown::markdown, text::text};
use crate::guard::{self, Review, Subject};
use crate::read::plan::Plan;
use crate::store::files::{folder_of, input_name, read_code};

pub fn run(args: &GuardArgs) -> Result<Exit> {
    ensure!(
        args.state.is_none() || args.plans.len() == 1,
        "--state goes with one plan\nRun the guard once for each plan, or leave it out."
    );
    input::check_stdin(args.plans.iter().chain(&args.state).chain(&args.config))?;
    let reviews = args.plans.iter().map(|path| review(args, path)).collect::<Result<Vec<_>>>()?;
    match args.format {
        GuardFormat::Text => ui::print(&text(&reviews))?,
        GuardFormat::Json => ui::print_plain(formats::json(&reviews)?.as_bytes())?,
        GuardFormat::Markdown => ui::print_plain(markdown(&reviews).as_bytes())?,
        GuardFormat::Junit => ui::print_plain(junit(&reviews)?.as_bytes())?,
        GuardFormat::Github => {
            ui::print(&github(&reviews))?;
            add_step_summary(&reviews);
        }
    }
    if !matches!(args.format, GuardFormat::Text | GuardFormat::Github) {
        ui::remark(&formats::headline(&reviews));
    }
    Ok(Exit::unless(!guard::passes(&reviews)))
}

fn review(args: &GuardArgs, path: &Path) -> Result<Review> {
    let folders = [Path::new("."), folder_of(path)];
    let mut settings = input::settings(args.config.as_deref(), &folders)?;
    settings.policy.allowances.extend(args.allow.iter().cloned());
    settings.policy.max_destroy = args.max_destroy.or(settings.policy.max_destroy);
    let plan = input::plan(path, args.terraform.as_deref())?;
    let state = args.state.as_deref().map(input::state).transpose()?;
    let subject =
        Subject { name: &path.to_string_lossy(), plan: &plan, state: state.as_ref(), code: &code_of(&plan, &folders) };
    guard::review(&subject, &settings.hints, &settings.policy).with_context(|| input_name(path))
}

/// A plan does not say where it was made, so the code is that beside it or here, if it has the plan's blocks.
fn code_of(plan: &Plan, folders: &[&Path]) -> Code {
    folders.iter().rev().map(|folder| read_code(folder)).find(|code| code.is_source_of(plan)).unwrap_or_default()
}

/// The verdict stands even if the summary cannot be written.
fn add_step_summary(reviews: &[Review]) {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return };
    let file = OpenOptions::new().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| writeln!(file, "\n{}", markdown(reviews))) {
        ui::warn(&format!("cannot write the step summary to {}: {error}", path.display()));
    }
}
