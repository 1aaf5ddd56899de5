//! Gives a state's objects the values that a refresh has read for them.

use rustc_hash::FxHashMap;

use super::layout::{Fields, Layout};
use super::resources;
use crate::base::error::Result;
use crate::model::address::Address;
use crate::model::state::State;

/// The fields of an instance that say where it is, and not what it is.
const PLACEMENT: [&str; 3] = ["index_key", "provider", "dependencies"];

/// What a refresh has found for a stored object.
#[derive(Clone, Copy)]
pub enum Found<'r> {
    /// With its address in the refreshed state.
    At(&'r Address),
    Gone,
}

/// `state` with each object as `refreshed` has it, and without those that are gone. One that was not read stays as it is.
pub fn with_refreshed<'r>(
    state: &State,
    refreshed: &State,
    found: impl Fn(&Address) -> Option<Found<'r>>,
) -> Result<State> {
    let key = |address: &Address, instance: &Fields<'_>| (address.clone(), instance.get("deposed").map(str::to_owned));
    let instances = resources::of(refreshed)?.into_iter().flat_map(|resource| resource.instances);
    let mut read: FxHashMap<_, _> = instances.map(|(address, own)| (key(&address, &own), own)).collect();
    let layout = Layout::of(&state.text);
    let entries = resources::rewritten(state, &layout, &[], |address, stored| {
        let at = match found(address) {
            Some(Found::At(at)) => at,
            Some(Found::Gone) => return Ok(None),
            None => return Ok(Some(stored)),
        };
        Ok(read.remove(&key(at, &stored)).map(|mut instance| {
            PLACEMENT.iter().for_each(|name| instance.set(name, stored.get(name).map(str::to_owned), None));
            instance
        }))
    })?;
    resources::replaced(state, &layout, entries)
}
