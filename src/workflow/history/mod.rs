//! Asks the old code who the objects in doubt are: which item each index was, and where that item is now.

mod evaluate;
mod fates;
mod inputs;
mod items;
mod lists;
mod revisions;
mod trace;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail};

use super::options::OldCode;
use crate::base::error::Error;
use crate::base::text::escape::printable;
use crate::matching::Doubt;
use crate::model::address::{Address, Key};
use crate::model::confidence::Confidence;
use crate::model::hints::Hints;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::report::{Move, Report};
use crate::system::git::{Commit, Repository};
use crate::system::interrupt;
use crate::system::sources::normalise;
use crate::system::terraform::copy::PrivateCopy;
use crate::system::terraform::workspace::Workspace;
use evaluate::Lists;
use fates::{Findings, Present};
use revisions::{MOST_COMMITS, Walk};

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
        doubted.extend(paired_without_key(report));
        if doubted.is_empty() || *self.old_code == OldCode::Ignored {
            return Ok(());
        }
        let settled = self.ask(report, &doubted).and_then(|Findings { history, disputed }| {
            let hints = Hints { history, ..hints.clone() };
            let says_more = hints.history.values().any(|fate| is_in_doubt || fate.to.is_some());
            let mut settled = if says_more { search(&hints)? } else { report.clone() };
            for found in &mut settled.moves {
                if let Some(item) = disputed.get(&found.from) {
                    found.grounds.doubts.insert(0, Doubt::OtherItem(item.to_string()));
                    found.grade(false);
                }
            }
            let gone = settled.destroyed.iter().filter_map(|own| Some((own, hints.history.get(own)?)));
            settled.labels.extend(gone.map(|(own, fate)| (own.clone(), fate.item.to_string())));
            Ok(settled)
        });
        interrupt::check()?;
        match settled {
            Ok(settled) => *report = settled,
            Err(error) if error.is::<UnknownRevision>() => return Err(error.downcast::<UnknownRevision>()?.0.into()),
            Err(_) if !is_in_doubt => {}
            Err(error) => report.warnings.push(format!("the old code is not used: {}", summary(&error))),
        }
        Ok(())
    }

    fn ask(&self, report: &Report, doubted: &BTreeSet<Address>) -> Result<Findings> {
        let Self { workspace, plan, state, .. } = *self;
        let repository = Repository::around(&workspace.folder, &workspace.program)?;
        let today = PrivateCopy::new(workspace, &BTreeMap::new())?;
        let commits = self.commits(&repository, &today)?;
        let Some((revision, rivals)) = Walk { workspace, repository: &repository, state, doubted }.find(&commits)?
        else {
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

    /// The one that the user names, or else HEAD and the latest that changed the configuration.
    fn commits(&self, repository: &Repository, today: &PrivateCopy<'_>) -> Result<Vec<Commit>> {
        if let OldCode::At(revision) = self.old_code {
            let Some(commit) = repository.commit(revision)? else {
                let advice = "Name a commit, a branch or a tag. In a shallow clone, fetch it first.";
                bail!(UnknownRevision(Error::new(
                    format!("--since: git has no commit {}", printable(revision)),
                    advice
                )));
            };
            return Ok(vec![commit]);
        }
        let head = repository.commit("HEAD")?.context("the repository has no commit")?;
        let root = today.folder_of(&[]).unwrap_or_default();
        let mut paths: BTreeSet<_> =
            today.sources.folders().filter_map(|(module, _)| today.folder_of(module)).collect();
        paths.extend(self.workspace.variable_files().iter().map(|file| normalise(&root.join(file))));
        let mut commits = vec![head];
        commits.extend(repository.commits_changing(&Vec::from_iter(paths), MOST_COMMITS)?);
        commits.dedup();
        Ok(commits)
    }
}

/// A slip in `--since`, which is an error and no warning.
#[derive(Debug)]
struct UnknownRevision(Error);

impl std::fmt::Display for UnknownRevision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// Those that have a key. Of a lone object, the old code says nothing.
fn doubted(report: &Report) -> BTreeSet<Address> {
    let likely = report.moves.iter().filter(|found| found.confidence == Confidence::Likely).map(|found| &found.from);
    let unsettled =
        report.ambiguous.iter().flat_map(|group| &group.from).chain(report.doubts.iter().map(|own| &own.address));
    likely.chain(unsettled).filter(|object| object.keys().any(|key| *key != Key::None)).cloned().collect()
}

/// The objects that get a key for a value that need not be a name, and whose member holds that key nowhere.
///
/// If `web` and `db` trade `gold` and `silver` while they get their keys, the values alone pair them crosswise.
fn paired_without_key(report: &Report) -> Vec<Address> {
    let keys = |found: &Move| [&found.from, &found.to].map(|address| address.keys().cloned().collect::<Vec<_>>());
    let named: BTreeSet<_> = report.moves.iter().filter(|found| found.grounds.role.is_key()).map(keys).collect();
    let is_by_value = |found: &&Move| {
        let gains_key = found.from.last_index().is_some() && found.to.key_names().next().is_some();
        gains_key && found.grounds.role.tells_apart() && !found.grounds.is_hinted && !named.contains(&keys(found))
    };
    report.moves.iter().filter(is_by_value).map(|found| found.from.clone()).collect()
}

/// One line. Of Terraform's message it takes only the heading, since the rest quotes code and values.
fn summary(error: &anyhow::Error) -> String {
    let message = format!("{error:#}");
    let heading = message.lines().find_map(|line| Some(line.split_once("Error: ")?.1));
    printable(heading.or(message.lines().next()).unwrap_or_default().trim()).to_string()
}
