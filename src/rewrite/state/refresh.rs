//! Gives a state's objects the values that a refresh has read for them.

use rustc_hash::FxHashMap;

use super::layout::Fields;
use super::resources::Resources;
use crate::address::Address;
use crate::base::error::Result;
use crate::model::state::State;

/// The fields of an instance that say where it is, and not what it is.
const PLACEMENT: [&str; 3] = ["index_key", "provider", "dependencies"];

/// What a refresh has found for a stored object.
#[derive(Clone, Copy)]
pub enum Found<'r> {
    /// The object exists, and has this address in the refreshed state.
    At(&'r Address),
    Gone,
}

/// `state` with the values that `refreshed` has for each object, and without the objects that are gone. An object that
/// was not read stays as it is.
pub fn with_refreshed<'r>(
    state: &State,
    refreshed: &State,
    found: impl Fn(&Address) -> Option<Found<'r>>,
) -> Result<State> {
    let key = |address: &Address, instance: &Fields<'_>| (address.clone(), instance.get("deposed").map(str::to_owned));
    let instances = Resources::of(refreshed)?.entries.into_iter().flat_map(|entry| entry.instances);
    let mut read: FxHashMap<_, _> = instances.map(|(address, instance)| (key(&address, &instance), instance)).collect();
    let mut resources = Resources::of(state)?;
    resources.retain(|address, stored| {
        let fresh = match found(address) {
            Some(Found::At(at)) => read.remove(&key(at, stored)),
            Some(Found::Gone) => None,
            None => return true,
        };
        let Some(mut fresh) = fresh else { return false };
        PLACEMENT.iter().for_each(|name| fresh.set(name, stored.get(name).map(str::to_owned), None));
        *stored = fresh;
        true
    });
    resources.into_state()
}
