//! What the first plan read from the infrastructure. On a real cloud that is most of a plan's time, so later plans
//! start from it where they would read the same.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::Address;
use crate::base::error::Result;
use crate::matching::keeps_provider_configuration;
use crate::model::change::Action;
use crate::model::moves::MoveSet;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::Value;
use crate::rewrite::state::refresh::{Found, with_refreshed};

pub struct Refreshed<'r> {
    plan: &'r Plan,
    /// The state from the plan file. The moves of the code's `moved` blocks are made in it.
    state: &'r State,
    /// What the refresh found for each object, by its address in the stored state.
    found: FxHashMap<&'r Address, Found<'r>>,
}

impl<'r> Refreshed<'r> {
    /// `None` unless `plan` has read all of `stored` that a later plan would.
    pub fn of(plan: &'r Plan, state: &'r State, stored: &'r State) -> Option<Self> {
        // Before 1.1, a plan does not say which addresses it has changed.
        if plan.predates_moved || state.version != stored.version {
            return None;
        }
        let existing = plan.changes.iter().filter(|change| change.before != Value::Null && !change.is_import);
        let by_source: FxHashMap<_, _> = existing.map(|change| (change.stored_at(), change)).collect();
        let planned: FxHashSet<&Address> = plan.changes.iter().map(|change| &change.address).collect();
        let is_whole = state.objects.keys().all(|address| address.is_data || planned.contains(address));
        // A targeted plan leaves objects unread, and a later plan would leave the same ones. A plan that failed leaves
        // objects unread too, but a later plan may get past the error and need them.
        if !is_whole && (plan.errored || !plan.is_partial) {
            return None;
        }
        let mut found = FxHashMap::default();
        for address in stored.objects.keys().filter(|address| !address.is_data) {
            match by_source.get(address) {
                // Terraform does not read an object that it is about to forget.
                Some(change) if change.action == Action::Forget => {}
                Some(change)
                    if change.address.type_name == address.type_name && state.objects.contains_key(&change.address) =>
                {
                    found.insert(address, Found::At(&change.address));
                }
                Some(_) => return None,
                // An object that is missing from a plan is gone, unless the plan failed before it got there.
                None if plan.errored && !plan.drifted.contains_key(address) => return None,
                None if is_whole || !state.objects.contains_key(address) => drop(found.insert(address, Found::Gone)),
                None => {}
            }
        }
        Some(Self { plan, state, found })
    }

    /// What a refresh would make of `moved`, which is the stored state with `moves` made.
    ///
    /// `None` if a moved object must be read
    /// anew, as when another provider configuration may not see it.
    pub fn after(&self, moved: &State, moves: &MoveSet) -> Result<Option<State>> {
        let is_known = |(from, to): &(Address, Address)| match self.found.get(from) {
            Some(Found::At(at)) => {
                keeps_provider_configuration(self.plan, self.state.objects[*at].provider.as_deref(), at, to)
            }
            Some(Found::Gone) => from.block() == to.block(),
            None => false,
        };
        if !moves.iter().all(is_known) {
            return Ok(None);
        }
        let origins = moves.reversed();
        with_refreshed(moved, self.state, |address| self.found.get(origins.after(address)).copied()).map(Some)
    }
}
