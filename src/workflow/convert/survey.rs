//! Lists the counted blocks. The code alone is enough for that. Where a state is at hand, plans say more.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::all::{sets_of, sift};
use super::other_keys::{self, Fallback};
use super::{Request, shifts};
use crate::address::module_text;
use crate::base::error::Error;
use crate::code::{Code, Engine, Symbol, child};
use crate::rewrite::convert::{Candidate, Convertibility, Refusal};
use crate::system::code::{data_folder, is_local, read_configuration};
use crate::system::code_changes::check_whole;
use crate::system::interrupt;
use crate::system::terraform::unit::Cache;
use crate::workflow::Ui;
use crate::workflow::change_set::OpenEnvironment;
use crate::workflow::options::Options;

pub struct Survey {
    /// The most dangerous come first.
    pub candidates: Vec<Candidate>,
    /// One for each file and module that cannot be read.
    pub warnings: Vec<String>,
}

/// Every counted block with its whole address. Those of the root module come first.
pub fn candidates(code: &Code) -> Vec<Candidate> {
    let (mut all, mut surveyed) = (Vec::new(), BTreeMap::new());
    for (path, module) in code.modules() {
        // Calls with the same source share a module, which is looked at once.
        for candidate in &*surveyed.entry(std::ptr::from_ref(module)).or_insert_with(|| module.survey()) {
            all.push(Candidate { block: Symbol::new(path, &candidate.block.name), ..candidate.clone() });
        }
    }
    all
}

/// The same for several environments. A block that they share is listed once.
pub(super) fn of_all<'c>(all: impl Iterator<Item = &'c Code>) -> Vec<Candidate> {
    all.flat_map(candidates).unique_by(|candidate| (candidate.block.to_string(), candidate.position.clone())).collect()
}

/// With a `request`, each block that has a state at hand is tried out with its options.
pub fn list(selected: &[Options], request: Option<&Request>, ui: &Arc<dyn Ui>) -> Result<Survey> {
    let directories = selected.iter().unique_by(|options| options.directory());
    let all = directories.map(|options| read(options, ui)).collect::<Result<Vec<_>>>()?;
    let warnings = all.iter().flat_map(|code| [unread_modules(code), code.warnings.clone()].concat());
    let mut survey = Survey { candidates: of_all(all.iter()), warnings: warnings.unique().collect() };
    let at_hand: Vec<_> = selected.iter().filter(|options| may_have_state(options)).cloned().collect();
    let is_wanted = survey.candidates.iter().any(Candidate::is_to_convert) && !at_hand.is_empty();
    if let Some(request) = request.filter(|_| is_wanted)
        && let Err(error) = try_out(&mut survey.candidates, &at_hand, request, ui)
    {
        interrupt::check()?;
        let message = format!("{error:#}");
        let cause = message.lines().next().unwrap_or_default().trim_end_matches(':');
        ui.warn(&format!("this list is from the code alone, since {cause}"));
    }
    survey.candidates.sort_by_key(|candidate| (!candidate.is_to_convert(), Reverse(candidate.shift)));
    Ok(survey)
}

/// Only the code of a Terragrunt unit takes a program to find.
fn read(options: &Options, ui: &Arc<dyn Ui>) -> Result<Code> {
    let (directory, program) = (options.directory(), options.program(ui)?);
    check_whole(directory)?;
    if let Some(unit) = program.is_terragrunt().then(|| options.open_workspace(ui)).transpose()?.flatten() {
        return Ok(Cache::of(&unit)?.original_code(&unit.code));
    }
    let has_terraform = options.program.is_some() || which::which("terraform").is_ok();
    let is_tofu = !has_terraform || program.words().iter().any(|word| word.contains("tofu"));
    let engine = if is_tofu { Engine::OpenTofu } else { Engine::Terraform };
    let code = read_configuration(directory, &data_folder(directory), engine);
    ensure!(
        !code.root_files().is_empty() || (directory.is_dir() && !code.warnings.is_empty()),
        Error::new(format!("{} has no .tf files", directory.display()), "Give a configuration's directory with -C.")
    );
    Ok(code)
}

fn may_have_state(options: &Options) -> bool {
    let directory = options.directory();
    let signs = ["terraform.tfstate", "terraform.tfstate.d", ".terragrunt-cache"];
    signs.iter().any(|name| directory.join(name).exists()) || data_folder(directory).join("terraform.tfstate").exists()
}

/// Checks each block's keys as a conversion would, and plans the loss of each list's first item.
fn try_out(all: &mut [Candidate], selected: &[Options], request: &Request, ui: &Arc<dyn Ui>) -> Result<()> {
    let environments = OpenEnvironment::open_all(selected, ui)?;
    ensure!(!environments.iter().any(OpenEnvironment::runs_remotely), "each plan would be a remote run");
    if !environments.iter().any(OpenEnvironment::is_applied) {
        return Ok(());
    }
    let is_here = |block: &Symbol| environments.iter().any(|open| open.code().declaration(block).is_some());
    let mut tried: Vec<_> =
        all.iter_mut().filter(|candidate| candidate.is_to_convert() && is_here(&candidate.block)).collect();
    let suggested = tried.iter().filter_map(|candidate| match &candidate.convertibility {
        Convertibility::NeedsKey { key, .. } => Some((candidate.block.clone(), key.clone())),
        _ => None,
    });
    let chosen_keys = suggested.collect();
    let mut request =
        Request { chosen_keys, takes_all: true, seeks_other_environments: false, adds_moved: false, ..request.clone() };
    let sets = sets_of(tried.iter().map(|candidate| &**candidate));
    let attempt = |request: &mut Request| other_keys::convert(&environments, request, Fallback::Always).map(drop);
    let refused = sift(&environments, sets.clone(), &mut request, attempt)?.refused;
    let shifts = shifts::plan(&environments, &sets.concat())?;
    for candidate in &mut tried {
        let block = &candidate.block;
        let chosen =
            sets.iter().filter(|set| set.contains(block)).flatten().find_map(|block| request.chosen_keys.get(block));
        let refusal =
            refused.iter().find(|(set, _)| set.contains(block)).and_then(|(_, error)| error.downcast_ref::<Refusal>());
        candidate.shift = shifts.get(block).copied();
        match (&mut candidate.convertibility, refusal, chosen) {
            (verdict, Some(refusal), _) => *verdict = Convertibility::Refused(refusal.cause()),
            (
                Convertibility::NeedsKey { key, .. } | Convertibility::Converts { key: Some(key), .. },
                _,
                Some(chosen),
            ) => {
                key.clone_from(chosen);
            }
            (verdict, _, Some(key)) => {
                *verdict = Convertibility::NeedsKey { cause: "its items cannot be its keys".into(), key: key.clone() };
            }
            _ => {}
        }
    }
    Ok(())
}

/// A warning for each call whose code is not at hand.
fn unread_modules(code: &Code) -> Vec<String> {
    let calls =
        code.modules().flat_map(|(path, module)| module.calls().map(|(name, source)| (child(path, name), source)));
    let unread = calls.filter(|(call, _)| code.module(call).is_none()).map(|(call, source)| {
        let cause = match source.is_some_and(|source| is_local(&source)) {
            true => "its folder cannot be read",
            false => "it has not been downloaded. Run init first",
        };
        format!("the blocks of {} are not listed, since {cause}.", module_text(&call))
    });
    unread.collect()
}
