//! The commands, for several environments in one run.

pub mod apply;
pub mod blocks;
mod hints;
pub mod script;
pub mod undo;

use std::hash::BuildHasher;
use std::sync::Arc;

use anyhow::{Result, bail};
use rustc_hash::FxBuildHasher;

use super::each::in_each;
use super::options::Options;
use super::search::Search;
use super::{Ui, across};
use crate::base::error::Error;
use crate::base::text::escape::printable;
use crate::model::state::State;
use crate::report::Report;
use crate::report::across::{RemainingChanges, possible_transfers};
use crate::report::environments::{EnvironmentReport, Reports};

/// Finds the moves of every environment. `keep` takes what a command needs of each search: without `is_across`, the
/// plan and the state are dropped before the next are read.
pub fn search_all<T: Send>(
    all: &[Options],
    is_across: bool,
    ui: &Arc<dyn Ui>,
    keep: impl Fn(&Search, &mut Report, &Arc<dyn Ui>) -> Result<T> + Sync,
) -> Result<(Reports, Vec<T>)> {
    let typed = hints::Typed::new(all);
    let begin = |options: &Options, ui: &Arc<dyn Ui>| {
        let mut search = Search::begin(options.clone(), ui)?;
        search.leavers = is_across.then(Vec::new);
        let withheld = typed.withhold(&mut search);
        let report = search.run()?.1;
        Ok((search, report, withheld))
    };
    if is_across {
        let found = in_each(named(all), ui, begin)?;
        let places: Vec<Place> = found.iter().map(|(search, ..)| Place::of(search)).collect();
        check_distinct(&places)?;
        let (mut searches, mut reports, withheld): (Vec<_>, Vec<_>, Vec<_>) = found.into_iter().collect();
        let take_hints = |at: usize, search: &mut Search| typed.offer(&withheld[at], search);
        let transfers = across::find(&mut searches, &mut reports, &may_move(&places), &take_hints, ui)?;
        // A run that finishes another has its hints, for moves that are made by now.
        if !transfers.iter().any(|own| own.arrived) && !across::is_resumed(&searches)? {
            typed.check_used()?;
        }
        let each = searches.iter().zip(&mut reports).map(|own| (own.0.options.name().to_owned(), own));
        let kept = in_each(each, ui, |(search, report), ui| keep(search, report, ui))?;
        return Ok((Reports::new(places.into_iter().zip(reports).map(Place::with).collect(), transfers), kept));
    }
    let found = in_each(named(all), ui, |options, ui| {
        let (search, mut report, _) = begin(options, ui)?;
        let (place, kept) = (Place::of(&search), keep(&search, &mut report, ui)?);
        let remains = RemainingChanges::of(search.plan, search.stored.as_ref().map(|(_, state)| state), &report);
        Ok((place, report, remains, kept))
    })?;
    let (places, mut reports, remains, kept): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = found.into_iter().collect();
    check_distinct(&places)?;
    typed.check_used()?;
    for stray in possible_transfers(remains, may_move(&places))? {
        let reason = stray.reason(&printable(&places[stray.destination].name).to_string());
        reports[stray.source].doubt_removal(&stray.from, &stray.to[0], reason, true);
    }
    Ok((Reports::new(places.into_iter().zip(reports).map(Place::with).collect(), Vec::new()), kept))
}

pub(super) fn named(all: &[Options]) -> impl Iterator<Item = (String, &Options)> {
    all.iter().map(|options| (options.name().to_owned(), options))
}

/// Where an environment's state turned out to be.
struct Place {
    name: String,
    directory: String,
    workspace: String,
    /// Its storage and lineage. `None` if it has no state yet.
    state: Option<(String, String)>,
}

impl Place {
    fn of(search: &Search) -> Self {
        let workspace = search.workspace.as_ref();
        Self {
            name: search.options.name().to_owned(),
            directory: search.options.environment().map(|own| own.directory_name()).unwrap_or_default(),
            workspace: workspace.map(|own| own.name.clone()).unwrap_or_default(),
            state: workspace.zip(search.state()).map(|(own, state)| (own.storage(), state.version.lineage.clone())),
        }
    }

    fn with((Self { name, directory, workspace, .. }, report): (Self, Report)) -> EnvironmentReport {
        EnvironmentReport { name, directory, workspace, report }
    }
}

/// One state planned with two sets of variables would get two sets of moves.
fn check_distinct(places: &[Place]) -> Result<()> {
    for (at, place) in places.iter().enumerate() {
        if let Some(twin) = places[..at].iter().find(|other| other.state.is_some() && other.state == place.state) {
            bail!(Error::new(
                format!("{} and {} have the same state", printable(&twin.name), printable(&place.name)),
                "Nothing was changed. Give each its own workspace, directory or TF_DATA_DIR."
            ));
        }
    }
    Ok(())
}

/// Where directories have workspaces of the same names, an object keeps to its own: `app/dev` feeds `pool/dev`.
fn may_move(places: &[Place]) -> impl Fn(usize, usize) -> bool + Sync {
    move |source, destination| {
        let (source, destination) = (&places[source], &places[destination]);
        let mut namesakes =
            places.iter().filter(|own| own.directory != source.directory && own.workspace == source.workspace);
        source.workspace == destination.workspace || namesakes.next().is_none()
    }
}

/// Tells whether a state still has the objects that it had, without keeping them.
fn digest(state: &State) -> u64 {
    let of_object = |address| FxBuildHasher.hash_one((address, state.attributes_digest(address)));
    state.objects.keys().map(of_object).fold(0, u64::wrapping_add)
}
