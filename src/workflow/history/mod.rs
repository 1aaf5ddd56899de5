//! Asks the old code in git about the objects in doubt: which list item each was made for, and where that item is now.
//!
//! 1. `revisions` finds the commit that the state was made by.
//! 2. `lists` finds the list behind each `count` and `for_each`, and `evaluate` has Terraform evaluate it, in that
//!    commit and in today's code. `inputs` notes if a list also depends on something outside git.
//! 3. `items` pairs the old items with the new, and `trace` follows each object by those pairs.
//! 4. `findings` weighs the result against what the objects' values say.

mod evaluate;
mod findings;
mod inputs;
mod items;
mod lists;
mod revisions;
mod trace;

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};

use super::options::OldCode;
use crate::address::{Address, Key};
use crate::base::error::Error;
use crate::base::text::escape::printable;
use crate::matching::Doubt;
use crate::model::confidence::Confidence;
use crate::model::hints::Hints;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::report::{Move, Report};
use crate::system::code::normalise;
use crate::system::git::{Commit, Repository};
use crate::system::interrupt;
use crate::system::terraform::sandbox::{Files, Sandbox};
use crate::system::terraform::workspace::Workspace;
use evaluate::Lists;
use findings::{Findings, Present};
use revisions::{MAX_COMMITS, Walk};

pub struct Question<'q> {
    pub workspace: &'q Workspace,
    pub plan: &'q Plan,
    pub state: &'q State,
    pub old_code: &'q OldCode,
}

impl Question<'_> {
    /// Where `report` is in doubt, searches again with what the old code says. If that cannot be had, `report` gets a
    /// warning with the cause. The old code is also asked whether it contradicts moves that only a value supports.
    pub fn settle(
        &self,
        report: &mut Report,
        hints: &Hints,
        search: impl FnOnce(&Hints) -> Result<Report>,
    ) -> Result<()> {
        let mut doubted = doubted(report);
        let is_in_doubt = !doubted.is_empty();
        doubted.extend(paired_without_key(report).into_iter().filter(|object| !hints.history.contains_key(object)));
        if doubted.is_empty() || *self.old_code == OldCode::Ignored {
            return Ok(());
        }
        let repository = Repository::around(&self.workspace.folder, &self.workspace.program);
        // A mistake in --since is an error. Anything else that goes wrong here is only a warning.
        let named = match (&repository, self.old_code) {
            (Ok(repository), OldCode::At(revision)) => Some(named_commit(repository, revision)?),
            _ => None,
        };
        let findings = repository.and_then(|repository| self.ask(&repository, named, report, &doubted));
        let settled = findings.and_then(|Findings { mut history, disputed }| {
            history.extend(hints.history.clone());
            let hints = Hints { history, ..hints.clone() };
            let says_more = hints.history.values().any(|traced| is_in_doubt || traced.to.is_some());
            let mut settled = if says_more { search(&hints)? } else { report.clone() };
            for found in &mut settled.moves {
                if let Some(item) = disputed.get(&found.from) {
                    found.grounds.doubts.insert(0, Doubt::OtherItem(item.to_string()));
                    found.grade(false);
                }
            }
            let gone = settled.destroyed.iter().filter_map(|object| Some((object, hints.history.get(object)?)));
            settled.labels.extend(gone.map(|(object, traced)| (object.clone(), traced.item.to_string())));
            Ok(settled)
        });
        interrupt::check()?;
        match settled {
            Ok(settled) => *report = settled,
            Err(_) if !is_in_doubt => {}
            Err(error) => report.warnings.push(format!("the old code is not used: {}", summary(&error))),
        }
        Ok(())
    }

    /// `named` is the commit that the user has named, if any.
    fn ask(
        &self,
        repository: &Repository,
        named: Option<Commit>,
        report: &Report,
        doubted: &BTreeSet<Address>,
    ) -> Result<Findings> {
        let Self { workspace, plan, state, .. } = *self;
        let today = Sandbox::isolated(workspace, Files::new())?;
        let commits = named.map_or_else(|| self.recent_commits(repository, &today), |commit| Ok(vec![commit]))?;
        let Some((revision, rivals)) = Walk { workspace, repository, state, doubted }.find(&commits)? else {
            return Ok(Findings::default());
        };
        let present = Present::new(plan, state, report);
        let blocks: BTreeSet<Address> = present.successors(revision.blocks.keys()).into_values().collect();
        if blocks.is_empty() {
            return Ok(Findings::default());
        }
        let evaluated =
            Lists::new(&today, &blocks).evaluate(&today, &blocks, &state.text, "Reading the lists of the new code");
        let evaluated =
            evaluated.map_err(|error| anyhow!("a copy of the new code does not plan ({})", summary(&error)))?;
        Ok(present.findings(&revision, &rivals, &evaluated))
    }

    /// HEAD, and the latest commits that changed a module or a variable file.
    fn recent_commits(&self, repository: &Repository, today: &Sandbox<'_>) -> Result<Vec<Commit>> {
        let head = repository.commit("HEAD")?.context("the repository has no commit")?;
        let root = today.folder_of(&[]).unwrap_or_default();
        let mut paths: BTreeSet<_> = today.code.modules().filter_map(|(module, _)| today.folder_of(module)).collect();
        paths.extend(self.workspace.variable_files().iter().map(|file| normalise(&root.join(file))));
        let mut commits = vec![head];
        commits.extend(repository.commits_changing(&Vec::from_iter(paths), MAX_COMMITS)?);
        commits.dedup();
        Ok(commits)
    }
}

fn named_commit(repository: &Repository, revision: &str) -> Result<Commit> {
    let problem = format!("--since: git has no commit {}", printable(revision));
    let advice = "Name a commit, a branch or a tag. In a shallow clone, fetch it first.";
    Ok(repository.commit(revision)?.ok_or_else(|| Error::new(problem, advice))?)
}

/// The objects in doubt that have an index or a key. The old code has no list for any other object.
fn doubted(report: &Report) -> BTreeSet<Address> {
    let likely = report.moves.iter().filter(|found| found.confidence == Confidence::Likely).map(|found| &found.from);
    let unsettled =
        report.ambiguous.iter().flat_map(|group| &group.from).chain(report.doubts.iter().map(|doubt| &doubt.address));
    likely.chain(unsettled).filter(|object| object.keys().any(|key| *key != Key::None)).cloned().collect()
}

/// The objects that get a key for a value that need not be a name, and whose member holds that key nowhere.
///
/// If `web` and `db` trade `gold` and `silver` while they get their keys, the values alone pair them crosswise.
fn paired_without_key(report: &Report) -> Vec<Address> {
    let keys = |found: &Move| [&found.from, &found.to].map(|address| address.keys().cloned().collect::<Vec<_>>());
    let named: BTreeSet<_> = report.moves.iter().filter(|found| found.grounds.role.is_in_key()).map(keys).collect();
    let is_by_value = |found: &&Move| {
        let gains_key = found.from.last_index().is_some() && found.to.key_names().next().is_some();
        gains_key && found.grounds.role.tells_apart() && !found.grounds.is_hinted && !named.contains(&keys(found))
    };
    report.moves.iter().filter(is_by_value).map(|found| found.from.clone()).collect()
}

/// An error in one line. Of Terraform's message it takes only the heading, since the rest quotes code and values.
fn summary(error: &anyhow::Error) -> String {
    let message = format!("{error:#}");
    let heading = message.lines().find_map(|line| Some(line.split_once("Error: ")?.1));
    printable(heading.or(message.lines().next()).unwrap_or_default().trim()).to_string()
}
