//! Moves objects between states. Every destination is written before any source, so that after a failure each object
//! is still in at least one state.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::arrived::unfinished;
use crate::address::Address;
use crate::base::error::{Error, NextCommand};
use crate::base::text::escape::printable;
use crate::model::state::{State, StateVersion};
use crate::report::environments::Transfer;
use crate::rewrite::state::transfer::{blank, with_arrivals, without};
use crate::rewrite::state::{next_serial, with_serial};
use crate::system::store::journal::Entry;
use crate::system::store::{Operation, Store, Write};
use crate::system::terraform::workspace::Workspace;
use crate::workflow::Ui;
use crate::workflow::apply::Applied;
use crate::workflow::each::labelled;
use crate::workflow::options::Options;

/// One environment's state as it is stored now. It is read again after each write.
pub struct OpenState<'r> {
    pub options: &'r Options,
    workspace: Arc<Workspace>,
    /// This is `None` for a destination that has no state yet.
    pub stored: Option<(Store, State)>,
    ui: Arc<dyn Ui>,
}

/// An object to copy: the position of the state that has it, its address there, and its new address.
pub(super) type ObjectCopy<'a> = (usize, &'a Address, &'a Address);

impl<'r> OpenState<'r> {
    pub fn new(options: &'r Options, ui: &Arc<dyn Ui>) -> Result<Self> {
        let workspace = options.open_workspace(ui)?.context("--across needs directories")?;
        Ok(Self { options, stored: Store::of(&workspace)?, workspace, ui: ui.clone() })
    }

    pub fn state(&self) -> Option<&State> {
        self.stored.as_ref().map(|(_, state)| state)
    }

    /// Fails if someone else has changed the objects since they were planned. No state counts as an empty one.
    pub fn check_has_objects_of(&self, expected: Option<&State>) -> Result<()> {
        let is_unchanged = match (self.state(), expected) {
            (Some(state), Some(expected)) => state.has_objects_of(expected),
            (state, expected) => state.or(expected).is_none_or(|state| state.objects.is_empty()),
        };
        ensure!(is_unchanged, Error::new("the state has changed since it was read", "It was not written."));
        Ok(())
    }

    /// Stores `new`, which was made from the stored state, and reads it back. Returns the backup, if the state had
    /// objects.
    pub(super) fn write(&mut self, new: &State, operation: Operation<'_>) -> Result<Option<PathBuf>> {
        labelled(self.options.label(), &self.ui.clone(), |ui| {
            let (store, base) = match self.stored.take() {
                Some(stored) => stored,
                None => (Store::Backend(self.workspace.clone()), without(new, |_| true)?),
            };
            let (text, lock_timeout) =
                (&with_serial(new, next_serial(&base)?)?, self.options.lock_timeout.unwrap_or_default());
            let written = store.write(&Write { base: &base, operation, lock_timeout, undo_advice: "" }, text)?;
            written.warning.inspect(|warning| ui.warn(warning));
            self.stored = Store::of(&self.workspace)?;
            ensure!(
                self.state().is_some_and(|stored| stored.has_objects_of(new)),
                Error::new("someone else has written the state too", "See where things stand:")
                    .suggest(NextCommand::Plan)
            );
            Ok((!base.objects.is_empty()).then_some(written.backup))
        })
    }

    /// Writes the state without these objects, if there are any.
    pub(super) fn remove(
        &mut self,
        objects: &FxHashSet<&Address>,
        operation: Operation<'_>,
    ) -> Result<Option<PathBuf>> {
        let Some(state) = self.state().filter(|_| !objects.is_empty()) else { return Ok(None) };
        self.write(&without(state, |address| objects.contains(address))?, operation)
    }
}

/// The state at position `destination` with the copies added, or `None` if there are none.
pub(super) fn with_copies(
    states: &[OpenState<'_>],
    destination: usize,
    copies: &[ObjectCopy<'_>],
) -> Result<Option<State>> {
    let mut new = None;
    for (position, source) in states.iter().enumerate().filter_map(|(position, open)| Some((position, open.state()?))) {
        let from_here = copies.iter().filter(|(source, ..)| *source == position);
        let pairs = from_here.map(|&(_, from, to)| (from.clone(), to.clone())).collect_vec();
        if !pairs.is_empty() {
            let empty = blank(source, &uuid::Uuid::new_v4().to_string())?;
            let copied = with_arrivals(new.as_ref().or(states[destination].state()).unwrap_or(&empty), source, &pairs);
            new = Some(copied.with_context(|| format!("in {}", printable(states[destination].options.name())))?);
        }
    }
    Ok(new)
}

/// Saves a journal for each source, then writes the destinations, and then the sources.
///
/// `before` has the earlier versions of the states in which this run has already moved objects. The journals record
/// them, so that `undo --across` can reverse those moves too.
pub fn transfer(
    states: &mut [OpenState<'_>],
    transfers: &[Transfer],
    before: &[StateVersion],
    applied: &mut Applied,
) -> Result<()> {
    let leaving = |source: usize| transfers.iter().filter(move |transfer| transfer.source == source);
    let (sources, others): (Vec<usize>, Vec<usize>) =
        (0..states.len()).partition(|&position| leaving(position).next().is_some());
    let mut destinations = Vec::new();
    for position in 0..states.len() {
        let arriving = transfers.iter().filter(|transfer| transfer.destination == position && !transfer.arrived);
        let copies = arriving.map(|transfer| (transfer.source, &transfer.from, &transfer.to)).collect_vec();
        destinations.extend(with_copies(states, position, &copies)?.map(|new| (position, new)));
    }

    // If this run finishes an interrupted one, its journals take over that run's start time and its moves.
    let stored =
        sources.iter().filter_map(|&position| Some((position, states[position].stored.as_ref()?))).collect_vec();
    let interrupted: Vec<_> = stored.iter().map(|(_, (store, state))| unfinished(store, state)).try_collect()?;
    let began = interrupted.iter().flatten().map(|journal| journal.began).max().unwrap_or_else(milliseconds_now);
    let before = interrupted.iter().flatten().flat_map(|journal| &journal.applies).chain(before).cloned().collect_vec();
    let mut serials = Vec::new();
    for ((position, (store, state)), interrupted) in stored.into_iter().zip(&interrupted) {
        let entries = leaving(position).cloned().map(|Transfer { from, to_environment, to, .. }| Entry {
            from,
            to_environment,
            to,
        });
        let journal = store.save_journal(state, began, before.clone(), entries.collect())?;
        interrupted.iter().filter(|earlier| earlier.state != journal.state).try_for_each(|earlier| earlier.close())?;
        serials.push((position, journal.state.serial));
    }

    for (position, new) in destinations {
        applied.backups.extend(states[position].write(&new, Operation::Transfer)?);
        applied.done.extend((!sources.contains(&position)).then_some(position));
    }
    for position in sources {
        let objects = leaving(position).map(|transfer| &transfer.from).collect();
        applied.backups.extend(states[position].remove(&objects, Operation::Transfer)?);
        applied.done.push(position);
    }
    // The way back also covers the sources that the interrupted run had finished.
    for position in others {
        let journal = states[position].stored.as_ref().and_then(|(store, state)| store.journal(state).ok()?);
        serials
            .extend(journal.filter(|journal| journal.began == began).map(|journal| (position, journal.state.serial)));
    }
    applied.serials = serials;
    Ok(())
}

fn milliseconds_now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| u64::try_from(time.as_millis()).unwrap_or(u64::MAX))
}
