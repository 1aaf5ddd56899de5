//! Pairs what one state would destroy with what another would create. The destination's plan is matched as if it had
//! the other states' objects too, each state's in a module of its own that the code has dropped.

mod claims;
mod unrequested;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Report;
use crate::model::address::{Address, Key, Segment};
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

/// The state that an object of another state comes from, and its address there.
pub fn origin(address: &Address) -> Option<(usize, Address)> {
    let state = address.module.first()?.name.strip_prefix(MODULE)?.parse().ok()?;
    Some((state, address.in_module(1, &[])))
}

fn plain(address: &Address) -> Address {
    origin(address).map_or_else(|| address.clone(), |(_, address)| address)
}

fn plain_text(text: &str) -> String {
    let start = format!("module.{MODULE}");
    let mut parts = text.split(&start);
    let first = parts.next().unwrap_or_default();
    parts.fold(first.to_owned(), |text, part| text + part.split_once('.').map_or("", |(_, rest)| rest))
}

/// What one state still destroys after its own moves, with no doubt about it.
#[derive(Default)]
pub struct RemovedObjects {
    /// Deletions, by the addresses in the state.
    pub changes: Vec<Change>,
    /// The blocks among them that the code no longer has.
    dropped_blocks: FxHashSet<Address>,
    secrets: Secrets,
}

impl RemovedObjects {
    pub fn of(plan: &Plan, state: Option<&State>, report: &Report) -> Self {
        let mut leavers = Self::default();
        let mut leaving: FxHashSet<&Address> = report.destroyed.iter().collect();
        let doubted =
            report.ambiguous.iter().flat_map(|group| &group.from).chain(report.doubts.iter().map(|own| &own.address));
        doubted.chain(&report.hinted_removals).for_each(|address| _ = leaving.remove(address));
        if leaving.is_empty() {
            return leavers;
        }
        for change in plan.objects() {
            let address = plan.address_in_state(change, state);
            if leaving.contains(&address) {
                leavers
                    .dropped_blocks
                    .extend(plan.configuration.resource(&change.address).is_none().then(|| address.block()));
                leavers.changes.push(change.deleted_at(address));
            }
        }
        leavers.secrets.absorb(&plan.secrets);
        leavers
    }

    pub fn has_left_the_code(&self, address: &Address) -> bool {
        self.dropped_blocks.contains(&address.block())
    }
}

impl Plan {
    /// Adds the objects that may be meant for the addresses that are still `created`, and returns their deletions.
    pub(crate) fn add_foreign_objects<'l>(
        &mut self,
        created: &[Address],
        others: impl Iterator<Item = (usize, &'l RemovedObjects)>,
    ) -> Vec<Change> {
        let types: FxHashSet<_> = created.iter().map(|address| &address.type_name).collect();
        let mut added = Vec::new();
        for (state, leavers) in others.filter(|(_, leavers)| !leavers.changes.is_empty()) {
            let module = module_of(state);
            let fitting = leavers.changes.iter().filter(|change| types.contains(&change.address.type_name));
            added.extend(
                fitting.map(|change| Change { address: change.address.in_module(0, &module), ..change.clone() }),
            );
            let are_marked = self.secrets.are_marked && leavers.secrets.are_marked;
            self.secrets.absorb(&leavers.secrets);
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

/// Where a block has gone from one configuration to another as it was, its addresses say who is who, as they do within
/// one state. Returns the pairs that this settles of what `found` leaves open.
pub fn kept_addresses(plan: &Plan, found: &Report, leavers: &[RemovedObjects]) -> BTreeMap<Address, Address> {
    let is_listed = |address: &Address| address.keys().any(Key::is_position);
    let mut sizes = FxHashMap::<Address, usize>::default();
    plan.changes.iter().for_each(|change| *sizes.entry(change.address.block()).or_default() += 1);
    let has_shift = found.moves.iter().any(|own| is_listed(&own.from) && plain(&own.from) != own.to);
    let likely = found.moves.iter().filter(|own| own.confidence == Confidence::Likely && plain(&own.from) == own.to);
    let grouped = found.ambiguous.iter().flat_map(|group| {
        let open: FxHashSet<&Address> = group.to.iter().collect();
        group.from.iter().filter(move |from| open.contains(&plain(from)))
    });
    let is_kept = |from: &&Address| {
        let (Some((source, to)), Some(old)) = (origin(from), plan.change_at(from)) else { return false };
        let is_as_it_was = |new: &Change| new.action == Action::Create && agrees(&old.before, &new.after, Mask::NONE);
        leavers[source].has_left_the_code(&to)
            && plan.change_at(&to).is_some_and(is_as_it_was)
            && (0..leavers.len())
                .all(|other| other == source || plan.change_at(&to.in_module(0, &module_of(other))).is_none())
            && (!is_listed(&to) || (!has_shift && sizes.get(&from.block()) == sizes.get(&to.block())))
    };
    likely.map(|own| &own.from).chain(grouped).filter(is_kept).map(|from| (from.clone(), plain(from))).collect()
}
