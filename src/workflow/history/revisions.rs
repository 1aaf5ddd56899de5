//! Finds the commit that the state was made by.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use super::evaluate::{Evaluated, Lists, levels};
use super::inputs::Inputs;
use super::lists::list_of;
use crate::base::text::Text;
use crate::model::address::Address;
use crate::model::change::{Action, Change};
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::compare::{agrees, same_order};
use crate::model::value::{Mask, Value};
use crate::system::git::{Commit, Repository};
use crate::system::interrupt;
use crate::system::terraform::copy::{PrivateCopy, Replacement};
use crate::system::terraform::workspace::Workspace;

pub const MOST_COMMITS: usize = 50;
/// Of old code, to find a commit that fits.
const MOST_PLANS: usize = 8;
/// Of still older code, to see whether it fits too.
const MOST_RIVALS: usize = 3;

/// A commit whose code the state agrees with.
pub struct Revision {
    pub commit: Text,
    pub evaluated: Evaluated,
    /// The blocks in doubt, and those that share a list with one. Each has what its lists take from outside git.
    pub blocks: BTreeMap<Address, Option<String>>,
}

pub struct Walk<'w> {
    pub workspace: &'w Workspace,
    pub repository: &'w Repository,
    pub state: &'w State,
    /// The objects in doubt.
    pub doubted: &'w BTreeSet<Address>,
}

enum Verdict {
    Fits(Box<Revision>),
    /// It repeats the blocks otherwise than the state has them, which takes no plan to see.
    OtherKeys,
    NoList,
    /// With the cause, which reads on from the commit.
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
            let verdict = if changes.is_empty() { Verdict::OtherKeys } else { self.judge(commit, &changes)? };
            last = Some(changes);
            match verdict {
                Verdict::Fits(revision) => fitting.push(*revision),
                _ if !fitting.is_empty() => break,
                Verdict::OtherKeys => {}
                Verdict::NoList => has_no_list = true,
                Verdict::Unfit(own) => {
                    plans += 1;
                    cause.get_or_insert(format!("commit {} {own}", commit.name));
                }
            }
            if plans == MOST_PLANS || fitting.len() > MOST_RIVALS {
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

    fn judge(&self, commit: &Commit, changes: &BTreeMap<PathBuf, Replacement>) -> Result<Verdict> {
        let copy = PrivateCopy::new(self.workspace, changes)?;
        let is_declared = |object: &&Address| levels(&object.block()).all(|own| copy.sources.block(&own).is_some());
        let declared: Vec<&Address> = self.doubted.iter().filter(is_declared).collect();
        if declared.is_empty() || !declared.iter().all(|object| copy.sources.repeats(object)) {
            return Ok(Verdict::OtherKeys);
        }
        let stored: BTreeSet<Address> =
            self.state.objects.keys().filter(|own| !own.is_data).map(Address::block).collect();
        let lists = Lists::new(&copy, &stored);
        let wanted: BTreeSet<usize> =
            declared.iter().flat_map(|own| lists.around(&own.block()).collect::<Vec<_>>()).collect();
        let mut blocks = stored;
        blocks.retain(|block| lists.around(block).any(|list| wanted.contains(&list)));
        if blocks.is_empty() {
            return Ok(Verdict::NoList);
        }
        let activity = format!("Reading the old code: planning commit {}", commit.name);
        let evaluated = lists.evaluate(&copy, &blocks, &self.state.text, &activity);
        interrupt::check()?;
        let evaluated = match evaluated {
            Ok(evaluated) => evaluated,
            Err(error) => return Ok(Verdict::Unfit(format!("no longer plans ({})", super::summary(&error)))),
        };
        if let Some(change) = disagreement(&evaluated.plan, &blocks) {
            return Ok(Verdict::Unfit(format!("does not fit the state: it would change {change}")));
        }
        let is_removed = |path: &Path| changes.get(path) == Some(&Replacement::Nothing);
        let committed = self.repository.files(commit)?;
        let inputs = Inputs { workspace: self.workspace, copy: &copy, committed: &committed, is_removed: &is_removed };
        let outside = |block: &Address| {
            levels(block).find_map(|own| inputs.outside_git(own.parent(), &list_of(&copy.sources, &own)?))
        };
        let blocks = blocks.iter().map(|block| (block.clone(), outside(block))).collect();
        Ok(Verdict::Fits(Box::new(Revision { commit: commit.name.as_str().into(), evaluated, blocks })))
    }
}

/// The first thing that a plan of the old code changes among the blocks, their referrers and the outputs.
fn disagreement(plan: &Plan, blocks: &BTreeSet<Address>) -> Option<String> {
    let names: BTreeSet<_> = blocks.iter().map(|block| (&block.type_name, &block.name)).collect();
    let differs =
        |before: &Value, after: &Value| !(agrees(before, after, Mask::NONE) && same_order(before, after, Mask::NONE));
    let is_against = |change: &&Change| {
        let is_own = blocks.contains(&change.address.block());
        let is_referrer = change.dependencies.iter().any(|(type_name, name)| names.contains(&(type_name, name)));
        match change.action {
            _ if change.is_deposed || change.is_tainted || !(is_own || is_referrer) => false,
            Action::NoOp => is_own && change.previous.is_some(),
            // A value that is never known, such as the time, changes with any code.
            Action::Update | Action::Replace => differs(&change.before, &change.after),
            _ => true,
        }
    };
    let output = plan
        .outputs
        .iter()
        .find(|(_, own)| own.is_changed && own.before != Value::Null && differs(&own.before, &own.after));
    let object = plan.changes.iter().find(is_against).map(|change| change.address.to_string());
    object
        .or_else(|| output.map(|(name, _)| format!("output.{name}")))
        .or_else(|| plan.errored.then(|| "a protected object".into()))
}
