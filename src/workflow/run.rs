//! One run of `plan`, `apply` or `undo`, over a list of environments. One environment is a list of one.

use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::{Either, Itertools};

use super::each::{in_each, labelled};
use super::options::Options;
use super::questions::{Answers, settle};
use super::search::Search;
use super::selection::Selection;
use super::typed_hints::TypedHints;
use super::{Ui, across};
use crate::base::error::Error;
use crate::base::text::escape::printable;
use crate::report::Report;
use crate::report::across::{RemainingChanges, possible_transfers};
use crate::report::environments::{EnvironmentReport, Reports, Transfer};
use crate::system::terraform::environment::Environment;

pub struct Run {
    pub selection: Selection,
    /// The options as they were typed, before the placeholders were filled in for each environment.
    pub typed: Options,
    /// There is at least one, and they are sorted by name.
    pub environments: Vec<Options>,
    pub ui: Arc<dyn Ui>,
    /// Whether the process ends right after the search, so that it need not spend time on freeing a large plan.
    pub skips_freeing: bool,
}

/// An environment whose plan is still in memory, because it may have to be matched again.
type Searched = (Search, Report);

/// What is left of an environment once its plan has been dropped.
struct Finished<T> {
    location: Location,
    report: Report,
    /// What it still destroys and creates, to compare with the other environments.
    remains: Option<RemainingChanges>,
    kept: T,
}

impl Run {
    pub fn new(selection: Selection, typed: Options, ui: Arc<dyn Ui>) -> Result<Self> {
        let environments = selection.resolve(&typed, &ui)?;
        Ok(Self { selection, typed, environments, ui, skips_freeing: false })
    }

    pub fn has_several(&self) -> bool {
        self.environments.len() > 1
    }

    /// Finds the moves of every environment.
    ///
    /// `keep` takes from each search what the command needs later. The plan is then dropped, so that a run on many
    /// environments holds only a few plans at a time. With `--across`, all the plans are needed together.
    ///
    /// With `answers`, the user is asked about what is in doubt. The answers are added there, even if the run then
    /// fails.
    pub fn search<T: Send>(
        &self,
        answers: Option<&mut Vec<Answers>>,
        keep: impl Fn(&Search, &mut Report, &Arc<dyn Ui>) -> Result<T> + Sync,
    ) -> Result<(Reports, Vec<T>)> {
        let (is_across, asks) = (self.selection.is_across, answers.is_some());
        let hints = TypedHints::new(&self.typed.hints, self.has_several());
        let each = self.environments.iter().map(|options| (options.label(), options));
        let found = in_each(each, &self.ui, |options, ui| {
            let (search, report) = self.search_one(options, &hints, ui)?;
            Ok(if is_across || (asks && report.is_in_doubt()) {
                Either::Left((search, report))
            } else {
                Either::Right(self.finish((search, report), &keep, ui)?)
            })
        })?;
        let (waiting, mut finished): (Vec<Searched>, Vec<_>) = found.into_iter().partition_map(|either| either);
        let (mut searches, mut reports): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
        let waiting_locations: Vec<_> = searches.iter().map(Location::of).collect();
        check_distinct(waiting_locations.iter().chain(finished.iter().map(|environment| &environment.location)))?;

        let mut transfers = Vec::new();
        if is_across {
            let may_move = |source, destination| may_move(&waiting_locations, source, destination);
            transfers = across::find(&mut searches, &mut reports, &may_move, &hints, &self.ui)?;
        }
        // A run that finishes an interrupted one repeats its hints, though some are for moves that are made by now.
        let is_resumed =
            transfers.iter().any(|transfer| transfer.arrived) || (is_across && across::is_resumed(&searches)?);
        if !is_resumed {
            hints.check_used()?;
        }
        if let Some(answers) = answers {
            for (search, report) in searches.iter_mut().zip(&mut reports) {
                let given = answers.push_mut(Answers::new(search.options.label()));
                labelled(search.options.label(), &self.ui, |ui| settle(search, report, given, &**ui))?;
            }
        }

        let waiting = searches.into_iter().zip(reports).map(|searched| (searched.0.options.label(), searched));
        finished.extend(in_each(waiting, &self.ui, |searched, ui| self.finish(searched, &keep, ui))?);
        finished.sort_by(|a, b| a.location.name.cmp(&b.location.name));
        compare(finished, transfers)
    }

    fn search_one(&self, options: &Options, hints: &TypedHints, ui: &Arc<dyn Ui>) -> Result<Searched> {
        let mut search = Search::begin(options.clone(), ui)?;
        search.from_other_states = self.selection.is_across.then(Vec::new);
        hints.keep_those_that_fit(&mut search);
        let (matching, report) = search.run()?;
        self.free(matching);
        Ok((search, report))
    }

    fn finish<T>(
        &self,
        (search, mut report): Searched,
        keep: impl Fn(&Search, &mut Report, &Arc<dyn Ui>) -> Result<T>,
        ui: &Arc<dyn Ui>,
    ) -> Result<Finished<T>> {
        let (location, kept) = (Location::of(&search), keep(&search, &mut report, ui)?);
        let mut remains = None;
        if self.has_several() && !self.selection.is_across {
            remains =
                Some(RemainingChanges::of(search.plan, search.stored.as_deref().map(|(_, state)| state), &report));
        } else {
            self.free(search.plan);
        }
        Ok(Finished { location, report, remains, kept })
    }

    fn free<T>(&self, large: T) {
        if self.skips_freeing && !self.has_several() {
            std::mem::forget(large);
        }
    }
}

/// Puts the reports together. Without `--across`, it is a doubt if one state destroys an object that another creates.
fn compare<T>(finished: Vec<Finished<T>>, transfers: Vec<Transfer>) -> Result<(Reports, Vec<T>)> {
    let parts =
        finished.into_iter().map(|Finished { location, report, remains, kept }| (location, report, remains, kept));
    let (locations, mut reports, remains, kept): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = parts.collect();
    let remains = remains.into_iter().flatten().collect();
    for recreated in possible_transfers(remains, |source, destination| may_move(&locations, source, destination))? {
        let reason = recreated.reason(&printable(&locations[recreated.destination].name).to_string());
        reports[recreated.source].doubt_removal(&recreated.from, &recreated.to[0], reason, true);
    }
    let named = |(Location { name, directory, workspace, .. }, report)| EnvironmentReport {
        name,
        directory,
        workspace,
        report,
    };
    Ok((Reports::new(locations.into_iter().zip(reports).map(named).collect(), transfers), kept))
}

/// Where an environment's state turned out to be.
struct Location {
    name: String,
    directory: String,
    workspace: String,
    /// The state's storage and its lineage, or `None` if there is no state yet.
    state: Option<(String, String)>,
}

impl Location {
    fn of(search: &Search) -> Self {
        let workspace = search.workspace.as_ref();
        let state = workspace.zip(search.state());
        Self {
            name: search.options.name().to_owned(),
            directory: search.options.environment().map(Environment::directory_name).unwrap_or_default(),
            workspace: workspace.map(|workspace| workspace.name.clone()).unwrap_or_default(),
            state: state.map(|(workspace, state)| (workspace.storage(), state.version.lineage.clone())),
        }
    }
}

/// If two environments had the same state, it would be planned with two sets of variables and get two sets of moves.
fn check_distinct<'l>(locations: impl Iterator<Item = &'l Location>) -> Result<()> {
    let locations = locations
        .filter(|location| location.state.is_some())
        .sorted_by_key(|location| (&location.state, &location.name));
    if let Some((first, second)) = locations.tuple_windows().find(|(first, second)| first.state == second.state) {
        bail!(Error::new(
            format!("{} and {} have the same state", printable(&first.name), printable(&second.name)),
            "Nothing was changed. Give each a separate workspace, directory or TF_DATA_DIR."
        ));
    }
    Ok(())
}

/// Whether an object may move from one environment to another. If other directories have a workspace with the same name
/// as the source's, it may only move there: from `app/dev` to `pool/dev`, and not to `pool/prod`.
fn may_move(locations: &[Location], source: usize, destination: usize) -> bool {
    let (source, destination) = (&locations[source], &locations[destination]);
    let has_same_workspace = |location: &Location| location.workspace == source.workspace;
    has_same_workspace(destination)
        || !locations.iter().any(|location| location.directory != source.directory && has_same_workspace(location))
}
