//! Brings the objects of the last transfer back. The source is written first, so that each is always in a state.

use std::sync::Arc;

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;

use super::write::{Outcome, Side, with_copies_from};
use crate::base::error::Error;
use crate::base::text::escape::printable;
use crate::model::address::Address;
use crate::model::state::{State, StateVersion};
use crate::rewrite::state::reverse::Identities;
use crate::rewrite::state::transfer::without;
use crate::rewrite::state::with_serial;
use crate::system::store::Operation;
use crate::system::store::journal::Journal;
use crate::workflow::Ui;
use crate::workflow::each::in_each;
use crate::workflow::options::Options;
use crate::workflow::several::named;

pub struct Return<'o> {
    sides: Vec<Side<'o>>,
    /// With each one's source, and its backup.
    journals: Vec<(usize, Journal, State)>,
    objects: Vec<Object>,
}

/// One that its destination still has.
struct Object {
    source: usize,
    from: Address,
    destination: usize,
    to: Address,
    is_back: bool,
}

impl<'o> Return<'o> {
    /// `is_wanted` takes a source's name and its journal's serial. `None` if no such journal is left.
    pub fn find(all: &'o [Options], is_wanted: impl Fn(&str, u64) -> bool, ui: &Arc<dyn Ui>) -> Result<Option<Self>> {
        let sides = in_each(named(all), ui, |options, _| Side::open(options, ui))?;
        let mut journals = Vec::new();
        for (at, side) in sides.iter().enumerate() {
            let Some((store, state)) = &side.stored else { continue };
            if let Some(journal) =
                store.journal(state)?.filter(|journal| is_wanted(side.options.name(), journal.state.serial))
            {
                let backup = store.read_journal_backup(&journal)?;
                journals.push((at, journal, backup));
            }
        }
        let Some(last) = journals.iter().map(|(_, journal, _)| journal.began).max() else { return Ok(None) };
        journals.retain(|(_, journal, _)| journal.began == last);
        let mut objects = Vec::new();
        for (source, journal, backup) in &journals {
            let mut identities: Vec<_> =
                sides.iter().map(|side| Some(Identities::new(backup, side.state()?))).collect();
            for entry in &journal.transfers {
                let mut has =
                    |at: usize, address| identities[at].as_mut().is_some_and(|own| own.is_same(&entry.from, address));
                let is_back = has(*source, &entry.from);
                // Another selection may give the destination another name.
                let named = sides.iter().position(|side| side.options.name() == entry.to_environment);
                let mut candidates =
                    (0..sides.len()).filter(|at| at != source && named.is_none_or(|named| named == *at));
                match candidates.find(|&at| has(at, &entry.to)) {
                    Some(destination) => objects.push(Object {
                        source: *source,
                        from: entry.from.clone(),
                        destination,
                        to: entry.to.clone(),
                        is_back,
                    }),
                    None if is_back && named.is_some() => {}
                    None => bail!(Error::new(
                        format!(
                            "the object that was moved from {} to {} in {} is not there",
                            entry.from,
                            entry.to,
                            printable(&entry.to_environment)
                        ),
                        "Nothing was changed. Select that environment too. If its state has changed since, check out the old code and run:\n  tfrekey apply"
                    )),
                }
            }
        }
        Ok(Some(Self { sides, journals, objects }))
    }

    /// Where each object is, and where it goes.
    pub fn lines(&self) -> Vec<String> {
        let name = |at: usize| printable(self.sides[at].options.name());
        let line =
            |own: &Object| format!("{} in {} -> {} in {}", own.to, name(own.destination), own.from, name(own.source));
        self.objects.iter().map(line).collect()
    }

    /// The moves within each state that came before the transfer, by position and the serial that they began at.
    pub fn applies(&self) -> Vec<(usize, u64)> {
        let applies: Vec<&StateVersion> = self.journals.iter().flat_map(|(_, journal, _)| &journal.applies).collect();
        let mut found = Vec::new();
        for (at, (store, state)) in
            self.sides.iter().enumerate().filter_map(|(at, side)| Some((at, side.stored.as_ref()?)))
        {
            let own = applies
                .iter()
                .filter(|own| own.lineage == state.version.lineage && store.backups(state).has(own.serial));
            found.extend(own.map(|own| (at, own.serial)));
        }
        found.sort_by(|a, b| b.cmp(a));
        found.dedup();
        found
    }

    pub fn write(mut self, outcome: &mut Outcome) -> Result<()> {
        let mut returns = Vec::new();
        for (source, _, backup) in &self.journals {
            let own = self.objects.iter().filter(|own| own.source == *source && !own.is_back);
            let copies: Vec<_> = own.map(|own| (own.destination, &own.to, &own.from)).collect();
            let Some(new) = with_copies_from(&self.sides, *source, &copies)? else { continue };
            // Only the backup still has the dependencies between what left and what stayed.
            let left = without(backup, |address| copies.iter().any(|own| own.2 == address))?;
            let is_as_left =
                self.sides[*source].state().is_some_and(|now| with_serial(now, 0) == with_serial(&left, 0));
            returns.push((
                *source,
                if is_as_left && new.has_objects_of(backup) { State::from_json(&*backup.text)? } else { new },
            ));
        }
        for (source, new) in returns {
            self.sides[source].write(&new, Operation::Undo, outcome)?;
        }
        for (at, side) in self.sides.iter_mut().enumerate() {
            let gone: FxHashSet<&Address> =
                self.objects.iter().filter(|own| own.destination == at).map(|own| &own.to).collect();
            if let Some(state) = side.state().filter(|_| !gone.is_empty()) {
                side.write(&without(state, |own| gone.contains(own))?, Operation::Undo, outcome)?;
            }
        }
        self.journals.iter().try_for_each(|(_, journal, _)| journal.close())
    }
}
