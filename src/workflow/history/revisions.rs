//! Finds the commit that the state was made by.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail};

use super::evaluate::{Evaluated, Lists};
use super::inputs::Inputs;
use crate::address::Address;
use crate::base::text::Text;
use crate::code::Symbol;
use crate::model::change::Action;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::system::git::{Commit, Repository};
use crate::system::interrupt;
use crate::system::terraform::sandbox::{Files, Sandbox};
use crate::system::terraform::workspace::Workspace;
use crate::workflow::plan_diff::PlanDiff;

pub const MAX_COMMITS: usize = 50;
/// The search for a commit that fits ends after this many plans.
const MAX_PLANS: usize = 8;
/// Once a commit fits, this many older ones are planned to see whether they fit too.
const MAX_RIVALS: usize = 3;

/// A commit whose code the state agrees with.
pub struct Revision {
    pub commit: Text,
    pub evaluated: Evaluated,
    /// The blocks in doubt, and those that share a list with one. If a list of a block depends on something outside
    /// git, the block comes with the name of that.
    pub blocks: BTreeMap<Address, Option<String>>,
}

pub struct Walk<'w> {
    pub workspace: &'w Workspace,
    pub repository: &'w Repository,
    pub state: &'w State,
    /// The objects in doubt.
    pub doubted: &'w BTreeSet<Address>,
}

/// How the code of a commit fits the state.
enum Fit {
    Fits(Box<Revision>),
    /// The blocks in doubt are missing, or have `count` where the state has keys, or the reverse. That takes no plan.
    OtherKeys,
    /// The blocks in doubt are repeated by a number, so the commit has no items to tell of.
    NoList,
    /// The plan failed or disagrees. The text continues a sentence that begins with the commit.
    Unfit(String),
}

impl Walk<'_> {
    /// The first of `commits` that fits, and those right after it that fit too. `None` if the blocks have no list.
    pub fn find(&self, commits: &[Commit]) -> Result<Option<(Revision, Vec<Revision>)>> {
        let (mut fitting, mut plans, mut cause, mut has_no_list) = (Vec::new(), 0, None, false);
        let mut last = None;
        for commit in commits {
            let changes = self.repository.changes_back_to(commit)?;
            if last.as_ref() == Some(&changes) {
                continue;
            }
            // Today's code is not what the state was made by, or there would be no doubt.
            let fit = if changes.is_empty() { Fit::OtherKeys } else { self.fit_of(commit, &changes)? };
            last = Some(changes);
            match fit {
                Fit::Fits(revision) => fitting.push(*revision),
                _ if !fitting.is_empty() => break,
                Fit::OtherKeys => {}
                Fit::NoList => has_no_list = true,
                Fit::Unfit(reason) => {
                    plans += 1;
                    cause.get_or_insert(format!("commit {} {reason}", commit.name));
                }
            }
            if plans == MAX_PLANS || fitting.len() > MAX_RIVALS {
                break;
            }
        }
        if !fitting.is_empty() {
            return Ok(Some((fitting.remove(0), fitting)));
        }
        match (cause, commits) {
            (None, _) if has_no_list => Ok(None),
            _ if self.repository.is_shallow() => bail!("this clone is shallow, and no commit in it fits the state"),
            (Some(cause), _) => Err(anyhow!(cause)),
            (None, [only]) => bail!("commit {} does not have the code that the state was made by", only.name),
            (None, _) => bail!("no recent commit has the code that the state was made by; --since names one"),
        }
    }

    /// `files` turn the working tree into the commit.
    fn fit_of(&self, commit: &Commit, files: &Files) -> Result<Fit> {
        let sandbox = Sandbox::isolated(self.workspace, files.clone())?;
        let code = &sandbox.code;
        let is_declared =
            |object: &&Address| Symbol::all_around(object).all(|block| code.declaration(&block).is_some());
        let declared: Vec<&Address> = self.doubted.iter().filter(is_declared).collect();
        if declared.is_empty() || !declared.iter().all(|object| code.repeats(object)) {
            return Ok(Fit::OtherKeys);
        }
        let stored: BTreeSet<Address> =
            self.state.objects.keys().filter(|object| !object.is_data).map(Address::block).collect();
        let lists = Lists::new(&sandbox, &stored);
        let wanted: BTreeSet<usize> = declared.iter().flat_map(|object| lists.around(object)).collect();
        let mut blocks = stored;
        blocks.retain(|block| lists.around(block).any(|list| wanted.contains(&list)));
        if blocks.is_empty() {
            return Ok(Fit::NoList);
        }
        let activity = format!("Reading the old code: planning commit {}", commit.name);
        let evaluated = lists.evaluate(&sandbox, &blocks, &self.state.text, &activity);
        interrupt::check()?;
        let evaluated = match evaluated {
            Ok(evaluated) => evaluated,
            Err(error) => return Ok(Fit::Unfit(format!("no longer plans ({})", super::summary(&error)))),
        };
        if let Some(change) = disagreement(&evaluated.plan, &blocks) {
            return Ok(Fit::Unfit(format!("does not fit the state: it would change {change}")));
        }
        let inputs = Inputs::new(self.workspace, &sandbox, files, self.repository.files(commit)?);
        let outside = |block: &Address| Symbol::all_around(block).find_map(|block| inputs.outside_git(&block));
        let blocks = blocks.iter().map(|block| (block.clone(), outside(block))).collect();
        Ok(Fit::Fits(Box::new(Revision { commit: commit.name.as_str().into(), evaluated, blocks })))
    }
}

/// The first thing that a plan of the old code changes among the blocks, their referrers and the outputs.
fn disagreement(plan: &Plan, blocks: &BTreeSet<Address>) -> Option<String> {
    let names: BTreeSet<_> = blocks.iter().map(|block| (&block.type_name, &block.name)).collect();
    let mut diff = PlanDiff::from_state(plan);
    diff.objects.retain(|change| {
        let is_in_blocks = blocks.contains(&change.address.block());
        let is_referrer = change.dependencies.iter().any(|(type_name, name)| names.contains(&(type_name, name)));
        // A referrer that is only moved still holds the same values.
        !change.is_deposed && !change.is_tainted && (is_in_blocks || (is_referrer && change.action != Action::NoOp))
    });
    diff.names().next().or_else(|| plan.errored.then(|| "an object that has prevent_destroy".into()))
}
