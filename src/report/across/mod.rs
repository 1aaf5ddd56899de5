//! Pairs what one state would destroy with what another would create.
//!
//! This needs no second matcher. The objects that other states would destroy are added to the destination's plan, where
//! they are called foreign. Each state's go into a module that the code does not have: `a.b[0]` of state 2 becomes
//! `module.tfrekey_state_2.a.b[0]`. The matcher then moves them out of that module like any other object.

mod claims;
mod unrequested;

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Move, Report};
use crate::address::{Address, Key, Segment};
use crate::model::change::{Action, Change};
use crate::model::confidence::Confidence;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::Mask;
use crate::model::value::compare::agrees;
use crate::model::value::secrets::Secrets;
pub use unrequested::{RemainingChanges, possible_transfers};

const MODULE: &str = "tfrekey_state_";

/// The module that stands for the state at this position.
pub fn module_of(state: usize) -> [Segment; 1] {
    [Segment { name: format!("{MODULE}{state}").as_str().into(), key: Key::None }]
}

/// The position of the state that a foreign object comes from, and its address there. `None` if it is not foreign.
pub fn origin(address: &Address) -> Option<(usize, Address)> {
    let state = address.module.first()?.name.strip_prefix(MODULE)?.parse().ok()?;
    Some((state, address.in_module(1, &[])))
}

/// The address without the module that marks an object as foreign.
fn real_address(address: &Address) -> Address {
    origin(address).map_or_else(|| address.clone(), |(_, address)| address)
}

/// Takes that module out of every address in a message.
fn with_real_addresses(text: &str) -> String {
    let start = format!("module.{MODULE}");
    let mut parts = text.split(&start);
    let first = parts.next().unwrap_or_default();
    parts.fold(first.to_owned(), |text, part| text + part.split_once('.').map_or("", |(_, rest)| rest))
}

/// The objects that one state still destroys after its moves. Those that are in doubt, or that a hint says are to be
/// destroyed, are left out.
#[derive(Default)]
pub struct RemovedObjects {
    /// Their deletions, each at the object's address in the state.
    pub changes: Vec<Change>,
    /// Those of their blocks that the code no longer has.
    dropped_blocks: FxHashSet<Address>,
    secrets: Secrets,
}

impl RemovedObjects {
    pub fn of(plan: &Plan, state: Option<&State>, report: &Report) -> Self {
        let mut removed = Self::default();
        let mut leaving: FxHashSet<&Address> = report.destroyed.iter().collect();
        let doubted = report
            .ambiguous
            .iter()
            .flat_map(|group| &group.from)
            .chain(report.doubts.iter().map(|doubt| &doubt.address));
        doubted.chain(&report.hinted_removals).for_each(|address| _ = leaving.remove(address));
        if leaving.is_empty() {
            return removed;
        }
        for change in plan.objects() {
            let address = plan.address_in_state(change, state);
            if leaving.contains(&address) {
                removed
                    .dropped_blocks
                    .extend(plan.configuration.resource(&change.address).is_none().then(|| address.block()));
                removed.changes.push(change.deleted_at(address));
            }
        }
        removed.secrets.absorb(&plan.secrets);
        removed
    }

    pub fn has_left_the_code(&self, address: &Address) -> bool {
        self.dropped_blocks.contains(&address.block())
    }
}

impl Plan {
    /// Adds other states' removed objects to this plan, if they have the type of an address that is still `created`.
    /// Returns the changes that it has added.
    pub(crate) fn add_foreign_objects<'l>(
        &mut self,
        created: &[Address],
        others: impl Iterator<Item = (usize, &'l RemovedObjects)>,
    ) -> Vec<Change> {
        let types: FxHashSet<_> = created.iter().map(|address| &address.type_name).collect();
        let mut added = Vec::new();
        for (state, removed) in others.filter(|(_, removed)| !removed.changes.is_empty()) {
            let module = module_of(state);
            let fitting = removed.changes.iter().filter(|change| types.contains(&change.address.type_name));
            added.extend(
                fitting.map(|change| Change { address: change.address.in_module(0, &module), ..change.clone() }),
            );
            let are_marked = self.secrets.are_marked && removed.secrets.are_marked;
            self.secrets.absorb(&removed.secrets);
            self.secrets.are_marked = are_marked;
        }
        self.add_changes(added.iter().cloned());
        added
    }

    pub(crate) fn add_changes(&mut self, changes: impl Iterator<Item = Change>) {
        self.changes.extend(changes);
        Change::sort(&mut self.changes);
    }

    pub(crate) fn remove_foreign_objects(&mut self) {
        self.changes.retain(|change| origin(&change.address).is_none());
    }
}

/// Pairs foreign objects with the same address in the destination. If a block has moved unchanged from one
/// configuration to another, its addresses identify its objects, as they do within one state. Only objects that
/// `report` leaves likely or ambiguous are paired.
pub fn kept_addresses(plan: &Plan, report: &Report, removed: &[RemovedObjects]) -> BTreeMap<Address, Address> {
    let has_position = |address: &Address| address.keys().any(Key::is_position);
    let sizes = plan.changes.iter().counts_by(|change| change.address.block());
    let keeps_address = |found: &Move| real_address(&found.from) == found.to;
    let has_shift = report.moves.iter().any(|found| has_position(&found.from) && !keeps_address(found));
    let likely = report.moves.iter().filter(|found| found.confidence == Confidence::Likely && keeps_address(found));
    let grouped = report.ambiguous.iter().flat_map(|group| {
        let open: FxHashSet<&Address> = group.to.iter().collect();
        group.from.iter().filter(move |from| open.contains(&real_address(from)))
    });
    let is_kept = |from: &&Address| {
        let (Some((source, to)), Some(old)) = (origin(from), plan.change_at(from)) else { return false };
        let is_as_it_was = |new: &Change| new.action == Action::Create && agrees(&old.before, &new.after, Mask::NONE);
        let is_also_in = |state| state != source && plan.change_at(&to.in_module(0, &module_of(state))).is_some();
        // An index only identifies an object if its list has the same length, and nothing has shifted.
        let may_have_shifted = has_position(&to) && (has_shift || sizes.get(&from.block()) != sizes.get(&to.block()));
        removed[source].has_left_the_code(&to)
            && plan.change_at(&to).is_some_and(is_as_it_was)
            && !(0..removed.len()).any(is_also_in)
            && !may_have_shifted
    };
    let open = likely.map(|found| &found.from).chain(grouped);
    open.filter(is_kept).map(|from| (from.clone(), real_address(from))).collect()
}
