//! Writes transfers. Every destination is written before any source, so that each object is always in a state.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;

use super::arrived::unfinished;
use crate::base::error::Error;
use crate::base::text::escape::printable;
use crate::model::address::Address;
use crate::model::state::{State, StateVersion};
use crate::report::environments::Transfer;
use crate::rewrite::state::transfer::{blank, with_arrivals, without};
use crate::rewrite::state::{next_serial, with_serial};
use crate::system::interrupt;
use crate::system::store::journal::Entry;
use crate::system::store::{Operation, Store, Write};
use crate::system::terraform::workspace::Workspace;
use crate::workflow::Ui;
use crate::workflow::each::named;
use crate::workflow::options::Options;

/// One environment's state, as it is stored now.
pub struct Side<'o> {
    pub options: &'o Options,
    workspace: Arc<Workspace>,
    pub stored: Option<(Store, State)>,
}

/// What a run has to tell, however it ends.
#[derive(Default)]
pub struct Outcome {
    /// The environments that need nothing more.
    pub done: Vec<String>,
    pub backups: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

impl<'o> Side<'o> {
    pub fn open(options: &'o Options, ui: &Arc<dyn Ui>) -> Result<Self> {
        let workspace = options.open_workspace(&named(options.name(), ui))?.context("--across needs directories")?;
        Ok(Self { options, stored: Store::of(&workspace)?, workspace })
    }

    pub fn state(&self) -> Option<&State> {
        self.stored.as_ref().map(|(_, state)| state)
    }

    /// Stores `new`, which was made from the stored state, and reads it back.
    pub fn write(&mut self, new: &State, operation: Operation<'_>, outcome: &mut Outcome) -> Result<()> {
        let mut write = || {
            interrupt::check()?;
            let (store, base) = match self.stored.take() {
                Some(stored) => stored,
                None => (Store::Backend(self.workspace.clone()), without(new, |_| true)?),
            };
            let written = store.write(&Write {
                base: &base,
                text: &with_serial(new, next_serial(&base)?)?,
                operation,
                lock_timeout: self.options.lock_timeout.unwrap_or_default(),
                undo_advice: "",
            })?;
            outcome.warnings.extend(written.warning);
            outcome.backups.extend((!base.objects.is_empty()).then_some(written.backup));
            self.stored = Store::of(&self.workspace)?;
            ensure!(
                self.state().is_some_and(|stored| stored.has_objects_of(new)),
                Error::new("someone else has written the state too", "See where things stand:\n  tfrekey plan")
            );
            Ok(())
        };
        write().with_context(|| format!("in {}", printable(self.options.name())))
    }
}

/// The state of `sides[to]` with copies of objects from the others: each one's side and address, and its new address.
pub(super) fn with_copies_from(
    sides: &[Side<'_>],
    to: usize,
    copies: &[(usize, &Address, &Address)],
) -> Result<Option<State>> {
    let mut new = None;
    for (from, source) in sides.iter().enumerate().filter_map(|(from, side)| Some((from, side.state()?))) {
        let pairs: Vec<_> =
            copies.iter().filter(|own| own.0 == from).map(|own| (own.1.clone(), own.2.clone())).collect();
        if !pairs.is_empty() {
            let empty = blank(source, &uuid::Uuid::new_v4().to_string())?;
            let copied = with_arrivals(new.as_ref().or(sides[to].state()).unwrap_or(&empty), source, &pairs);
            new = Some(copied.with_context(|| format!("in {}", printable(sides[to].options.name())))?);
        }
    }
    Ok(new)
}

/// `transfers` have the addresses that their objects have now. `applies` are the states whose own moves came first.
/// Returns each source's position, with the serial that names its journal. That includes the sources that are done
/// already, if this run finishes another.
pub fn transfer(
    sides: &mut [Side<'_>],
    transfers: &[Transfer],
    applies: &[StateVersion],
    outcome: &mut Outcome,
) -> Result<Vec<(usize, u64)>> {
    let leaving = |source: usize| transfers.iter().filter(move |own| own.source == source);
    let mut arrivals = Vec::new();
    for at in 0..sides.len() {
        let arriving = transfers.iter().filter(|own| own.destination == at && !own.arrived);
        let copies: Vec<_> = arriving.map(|own| (own.source, &own.from, &own.to)).collect();
        arrivals.extend(with_copies_from(sides, at, &copies)?.map(|new| (at, new)));
    }

    let sources = sides.iter().enumerate().filter(|(at, _)| leaving(*at).next().is_some());
    let sources: Vec<_> = sources.filter_map(|(at, side)| Some((at, side.stored.as_ref()?))).collect();
    let earlier = sources.iter().map(|(_, (store, state))| unfinished(store, state)).collect::<Result<Vec<_>>>()?;
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |time| u64::try_from(time.as_millis()).unwrap_or(u64::MAX));
    let began = earlier.iter().flatten().map(|journal| journal.began).max().unwrap_or(now);
    let applies: Vec<_> =
        earlier.iter().flatten().flat_map(|journal| &journal.applies).chain(applies).cloned().collect();
    let mut journals = Vec::new();
    for ((at, (store, state)), earlier) in sources.into_iter().zip(&earlier) {
        let entry = |own: &Transfer| Entry {
            from: own.from.clone(),
            to_environment: own.to_environment.clone(),
            to: own.to.clone(),
        };
        let journal = store.save_journal(state, began, applies.clone(), leaving(at).map(entry).collect())?;
        earlier.iter().filter(|earlier| earlier.state != journal.state).try_for_each(|earlier| earlier.close())?;
        journals.push((at, journal.state.serial));
    }

    for (at, new) in arrivals {
        sides[at].write(&new, Operation::Transfer, outcome)?;
        outcome.done.extend(leaving(at).next().is_none().then(|| sides[at].options.name().to_owned()));
    }
    for &(at, _) in &journals {
        let gone: FxHashSet<&Address> = leaving(at).map(|own| &own.from).collect();
        let Some(new) = sides[at].state().map(|state| without(state, |own| gone.contains(own))).transpose()? else {
            continue;
        };
        sides[at].write(&new, Operation::Transfer, outcome)?;
        outcome.done.push(sides[at].options.name().to_owned());
    }
    for (at, side) in sides.iter().enumerate().filter(|(at, _)| leaving(*at).next().is_none()) {
        let journal = side.stored.as_ref().and_then(|(store, state)| store.journal(state).ok()?);
        journals.extend(journal.filter(|journal| journal.began == began).map(|journal| (at, journal.state.serial)));
    }
    Ok(journals)
}
