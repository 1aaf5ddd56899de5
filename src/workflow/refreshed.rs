//! What the first plan read from the infrastructure. On a real cloud that is most of a plan's time, so later plans start
//! from it where they would read the same.

use rustc_hash::FxHashMap;

use crate::base::error::Result;
use crate::matching::keeps_provider_configuration;
use crate::model::address::Address;
use crate::model::change::Action;
use crate::model::moves::MoveSet;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::Value;
use crate::rewrite::state::refresh::with_refreshed;

pub struct Refreshed<'r> {
    plan: &'r Plan,
    /// From the plan file. It has the moves of the code's `moved` blocks made.
    state: &'r State,
    /// For each stored object that the plan has read or found gone, its address in the plan.
    read_at: FxHashMap<&'r Address, &'r Address>,
}

impl<'r> Refreshed<'r> {
    /// `None` unless `plan` has read all of `stored` that a later plan would.
    pub fn of(plan: &'r Plan, state: &'r State, stored: &'r State) -> Option<Self> {
        // Before 1.1, a plan does not say which addresses it has changed.
        if plan.predates_moved || state.version != stored.version {
            return None;
        }
        let changes = plan.changes.iter().map(|own| (own.previous.as_ref().unwrap_or(&own.address), own));
        let mut by_source = FxHashMap::default();
        for (source, change) in changes.filter(|(_, change)| !change.is_import) {
            // A new object may be created where one has moved away.
            if change.before != Value::Null || !by_source.contains_key(source) {
                by_source.insert(source, change);
            }
        }
        let mut read_at = FxHashMap::default();
        for address in stored.objects.keys().filter(|own| !own.is_data) {
            let change = by_source.get(address);
            let at = change.map_or(address, |change| &change.address);
            let is_read = match state.objects.contains_key(at) {
                true => change.is_some_and(|change| change.before != Value::Null),
                false => plan.drifted.contains_key(at),
            };
            // Terraform does not read what it forgets, or what is outside its targets.
            let is_forgotten = change.is_some_and(|change| change.action == Action::Forget);
            if is_read && !is_forgotten && at.type_name == address.type_name {
                read_at.insert(address, at);
            } else if !is_forgotten && (is_read || plan.errored || !plan.is_partial) {
                return None;
            }
        }
        Some(Self { plan, state, read_at })
    }

    /// `moved`, the stored state with `moves` made, as a refresh would leave it. `None` if a moved object must be read
    /// anew, as when another provider configuration may not see it.
    pub fn after(&self, moved: &State, moves: &MoveSet) -> Result<Option<State>> {
        let is_known = |(from, to): &(Address, Address)| {
            self.read_at.get(from).is_some_and(|&at| match self.state.objects.get(at) {
                Some(object) => keeps_provider_configuration(self.plan, object.provider.as_deref(), at, to),
                None => at.block() == to.block(),
            })
        };
        if !moves.iter().all(is_known) {
            return Ok(None);
        }
        let origins = moves.reversed();
        with_refreshed(moved, self.state, |address| self.read_at.get(origins.after(address)).copied()).map(Some)
    }
}
