//! `undo --across`: brings the objects of the last transfer back. Their old states are written first, so that after a
//! failure each object is still in at least one state.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::write::{OpenState, with_copies};
use crate::address::Address;
use crate::base::error::{Error, NextCommand};
use crate::base::text::escape::printable;
use crate::model::state::State;
use crate::rewrite::state::reverse::Recognizer;
use crate::rewrite::state::transfer::without;
use crate::rewrite::state::with_serial;
use crate::system::store::Operation;
use crate::system::store::journal::Journal;
use crate::workflow::each::{Stopped, in_each};
use crate::workflow::run::Run;
use crate::workflow::undo::{self, Apply};

const UNFINISHED: &str =
    "No object is lost, but some may be in two states. Fix the cause, and run the same command again to finish.";

pub struct UndoAcross<'r> {
    run: &'r Run,
    states: Vec<OpenState<'r>>,
    sources: Vec<Source>,
    objects: Vec<Object>,
}

/// A state that objects have left.
struct Source {
    position: usize,
    journal: Journal,
    /// The state as it was before they left.
    backup: State,
}

/// An object that went from `source` to `destination`, and is still there.
struct Object {
    source: usize,
    from: Address,
    destination: usize,
    to: Address,
    /// Whether an interrupted undo has already copied it back to its source.
    is_back: bool,
}

impl<'r> UndoAcross<'r> {
    /// Finds the journals of the last transfer, among those that `--serial` names if it is given.
    pub fn find(run: &'r Run, named: &[Apply<'_>]) -> Result<Option<Self>> {
        let states =
            in_each(run.environments.iter().map(|options| (options.label(), options)), &run.ui, OpenState::new)?;
        let mut sources = Vec::new();
        for (position, open) in states.iter().enumerate() {
            let Some((store, state)) = &open.stored else { continue };
            let Some(journal) = store.journal(state)? else { continue };
            let is_this = |(options, serial): &Apply<'_>| {
                options.name() == open.options.name() && *serial == journal.state.serial
            };
            if named.is_empty() || named.iter().any(is_this) {
                sources.push(Source { position, backup: store.read_journal_backup(&journal)?, journal });
            }
        }
        let Some(last) = sources.iter().map(|source| source.journal.began).max() else { return Ok(None) };
        sources.retain(|source| source.journal.began == last);
        let objects = sources.iter().map(|source| source.objects(&states)).flatten_ok().try_collect()?;
        Ok(Some(Self { run, states, sources, objects }))
    }

    /// One line for each object, with where it is and where it goes.
    pub fn lines(&self) -> Vec<String> {
        let name = |position: usize| printable(self.states[position].options.name());
        let line = |Object { source, from, destination, to, .. }: &Object| {
            format!("{to} in {} -> {from} in {}", name(*destination), name(*source))
        };
        self.objects.iter().map(line).collect()
    }

    /// The moves that the same run made within each state, before the transfer. Each state's latest apply comes first.
    pub fn applies(&self) -> Vec<Apply<'r>> {
        let mut found = Vec::new();
        for open in self.states.iter().rev() {
            let Some((store, state)) = &open.stored else { continue };
            let versions = self.sources.iter().flat_map(|source| &source.journal.applies);
            let serials =
                versions.filter(|version| version.lineage == state.version.lineage).map(|version| version.serial);
            let serials = serials.filter(|&serial| store.backups(state).has(serial)).sorted().rev().dedup();
            found.extend(serials.map(|serial| (open.options, serial)));
        }
        found
    }

    pub fn write(mut self) -> Result<()> {
        let applies = self.applies();
        self.bring_back().map_err(|cause| Stopped { causes: vec![cause], outcome: UNFINISHED.into() })?;
        undo::find_and_write(&applies, &self.run.ui)
    }

    fn bring_back(&mut self) -> Result<()> {
        let mut restored = Vec::new();
        for Source { position, backup, .. } in &self.sources {
            let missing = self.objects.iter().filter(|object| object.source == *position && !object.is_back);
            let copies = missing.map(|object| (object.destination, &object.to, &object.from)).collect_vec();
            let Some(new) = with_copies(&self.states, *position, &copies)? else { continue };
            // Only the backup still has the dependencies between the objects that left and those that stayed. So it is
            // restored whole if nothing else has changed since the transfer.
            let after_transfer = without(backup, |address| copies.iter().any(|(.., from)| *from == address))?;
            let is_unchanged = |now: &State| with_serial(now, 0) == with_serial(&after_transfer, 0);
            let takes_backup = self.states[*position].state().is_some_and(is_unchanged) && new.has_objects_of(backup);
            restored.push((*position, if takes_backup { State::from_json(&*backup.text)? } else { new }));
        }
        for (position, new) in restored {
            self.states[position].write(&new, Operation::Undo)?;
        }
        for (position, open) in self.states.iter_mut().enumerate() {
            let arrived = self.objects.iter().filter(|object| object.destination == position);
            open.remove(&arrived.map(|object| &object.to).collect(), Operation::Undo)?;
        }
        self.sources.iter().try_for_each(|source| source.journal.close())
    }
}

impl Source {
    /// Looks up each object of the journal in its destination.
    fn objects(&self, states: &[OpenState<'_>]) -> Result<Vec<Object>> {
        let mut recognizers =
            states.iter().map(|open| Some(Recognizer::new(&self.backup, open.state()?))).collect_vec();
        let (source, mut objects) = (self.position, Vec::new());
        for entry in &self.journal.transfers {
            let (from, to) = (entry.from.clone(), entry.to.clone());
            let mut is_at = |position: usize, address| {
                recognizers[position].as_mut().is_some_and(|recognizers| recognizers.is_same(&entry.from, address))
            };
            let is_back = is_at(source, &entry.from);
            // With another selection, the destination may have another name now. Then every state is searched.
            let named = states.iter().position(|open| open.options.name() == entry.to_environment);
            let mut candidates = named.map_or(0..states.len(), |position| position..position + 1);
            match candidates.find(|&position| position != source && is_at(position, &entry.to)) {
                Some(destination) => objects.push(Object { source, from, destination, to, is_back }),
                None if is_back && named.is_some() => {}
                None => bail!(Error::new(
                    format!(
                        "the object that was moved from {from} to {to} in {} is not there",
                        printable(&entry.to_environment)
                    ),
                    "Nothing was changed. Select that environment too. If its state has changed since, check out the old code and run:"
                ).suggest(NextCommand::Apply)),
            }
        }
        Ok(objects)
    }
}
