//! Adds what the moves need in order to be made: supporting moves, and an order.

use rustc_hash::FxHashSet;

use super::{Move, Purpose, Report, SupportingMove};
use crate::address::Address;
use crate::base::error::Result;
use crate::model::change::{Action, Change};
use crate::model::moves::{MoveSet, SpareAddresses};
use crate::model::order;
use crate::model::plan::Plan;
use crate::model::state::State;

impl Report {
    /// Works out the supporting moves and the steps for `self.moves`.
    pub(crate) fn arrange(&mut self, plan: &Plan, state: Option<&State>) -> Result<()> {
        let occupied = occupied_addresses(plan, state);
        self.supporting_moves = blocked_block_moves(plan, &self.moves);
        let moves = self.move_set()?;
        let used = || {
            occupied
                .iter()
                .copied()
                .chain(plan.changes.iter().map(|change| &change.address))
                .chain(moves.iter().map(|(_, to)| to))
        };
        let mut spare = None;
        self.supporting_moves.extend(moves.blocked(|to| occupied.contains(to)).map(|from| SupportingMove {
            from: from.clone(),
            to: spare.get_or_insert_with(|| SpareAddresses::beyond(used())).beside(from),
            purpose: Purpose::Displaced,
        }));
        let moves: MoveSet = if spare.is_some() { self.move_set()? } else { moves };
        let has_steps = self.type_changes().is_empty();
        self.steps =
            if has_steps { order::steps(&moves, &occupied.into_iter().collect::<Vec<_>>()) } else { Vec::new() };
        Ok(())
    }
}

/// Every address that the state has. Without a state, the plan has to tell.
fn occupied_addresses<'a>(plan: &'a Plan, state: Option<&'a State>) -> FxHashSet<&'a Address> {
    if let Some(state) = state {
        return state.objects.keys().collect();
    }
    // An object that was deleted outside Terraform is still in the state, but the plan shows it only as drift.
    let deleted =
        plan.changes.iter().filter(|change| !change.has_object() && plan.drifted.contains_key(&change.address));
    let stored = plan.changes.iter().filter(|change| change.is_in_state()).map(Change::stored_at);
    stored.chain(deleted.map(|change| &change.address)).collect()
}

/// The moves that existing `moved` blocks would no longer make. Terraform skips a block that renames a whole resource
/// or module once the new name is in the state. So if our moves put that name there, they must do the block's work too.
fn blocked_block_moves(plan: &Plan, moves: &[Move]) -> Vec<SupportingMove> {
    let already_moved: Vec<_> = plan.already_moved().collect();
    if already_moved.is_empty() {
        return Vec::new();
    }
    let sources: FxHashSet<&Address> = moves.iter().map(|found| &found.from).collect();
    let destinations: FxHashSet<&Address> = moves.iter().map(|found| &found.to).collect();
    let resources: FxHashSet<Address> = moves.iter().map(|found| found.to.resource()).collect();
    let modules: FxHashSet<_> = moves.iter().flat_map(|found| found.to.module_prefixes()).collect();
    let is_blocked = |from: &Address, to: &Address| {
        let renamed_modules = to.module_prefixes().filter(|path| !from.module.starts_with(path));
        ((from.key == to.key || from.is_implicit_move(to)) && resources.contains(&to.resource()))
            || renamed_modules.into_iter().any(|path| modules.contains(path))
    };
    (already_moved.into_iter())
        .filter(|(from, change)| change.action != Action::Delete && from.type_name == change.address.type_name)
        .filter(|(from, change)| {
            !sources.contains(from) && !destinations.contains(&change.address) && is_blocked(from, &change.address)
        })
        .map(|(from, change)| SupportingMove {
            from: from.clone(),
            to: change.address.clone(),
            purpose: Purpose::MovedBlock,
        })
        .collect()
}
