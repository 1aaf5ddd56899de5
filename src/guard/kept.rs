//! Finds an object that one plan destroys although another plan's state has it too. That happens after a transfer
//! between states has stopped halfway.

use std::collections::HashMap;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::Address;
use crate::base::text::mix;
use crate::model::change::{Action, Change};
use crate::model::plan::Plan;
use crate::model::value::Mask;
use crate::model::value::compare::fingerprint;

/// The objects that one plan keeps and destroys. Each is a digest that is equal for the same real object in any state.
pub struct ObjectDigests {
    kept: Vec<(u64, Address)>,
    /// The objects that the plan destroys or replaces, by their addresses in the state.
    destroyed: FxHashMap<Address, Destroyed>,
}

struct Destroyed {
    /// The digest of all its values, and that of its id alone. The second is for an import, which lacks the values that
    /// only the code sets.
    digests: [u64; 2],
    /// Whether its id is made from its other values. Each environment of one module may then have an object that looks
    /// the same, but is a different one.
    is_predictable: bool,
}

impl ObjectDigests {
    pub fn of(plan: &Plan) -> Self {
        let mut objects = Self { kept: Vec::new(), destroyed: FxHashMap::default() };
        for change in plan.changes.iter().filter(|change| !change.is_deposed) {
            let Some(digests @ [whole, by_id]) = digests(change) else { continue };
            match change.action {
                Action::NoOp | Action::Update => {
                    objects.kept.push((if change.is_import { by_id } else { whole }, change.address.clone()));
                }
                Action::Delete | Action::Replace => {
                    let mut others = change.before.entries().iter().filter(|(name, _)| &**name != "id");
                    let is_predictable = others.any(|(_, value)| change.before.has_in_id(value));
                    objects.destroyed.insert(change.stored_at().clone(), Destroyed { digests, is_predictable });
                }
                Action::Create | Action::Forget | Action::CreateAndForget => {}
            }
        }
        objects
    }
}

/// See [`Destroyed::digests`]. The id alone is not enough as a rule, since some types give all their objects the same
/// id.
fn digests(change: &Change) -> Option<[u64; 2]> {
    let by_id = mix(change.address.type_name.digest(), change.before.id()?.digest());
    Some([mix(by_id, fingerprint(&change.before, Mask::NONE)), by_id])
}

/// For each object that a plan destroys: the positions of the plans that keep it, each with its address there.
pub struct Keepers<'o>(HashMap<u64, Vec<(usize, &'o Address)>>);

impl<'o> Keepers<'o> {
    pub fn new(plans: &'o [ObjectDigests]) -> Self {
        let destroyed = plans.iter().flat_map(|objects| objects.destroyed.values());
        let destroyed: FxHashSet<u64> = destroyed.flat_map(|object| object.digests).collect();
        let kept = plans.iter().enumerate().flat_map(|(plan, objects)| {
            let kept = objects.kept.iter().filter(|(digest, _)| destroyed.contains(digest));
            kept.unique_by(|(digest, _)| digest).map(move |(digest, address)| (*digest, (plan, address)))
        });
        Self(kept.into_group_map())
    }

    /// Finds a plan that keeps the object which `objects` destroys at `address`, and its address there. `may_share`
    /// gets the plan's position and [`Destroyed::is_predictable`], and says whether that plan counts.
    pub fn of(
        &self,
        objects: &ObjectDigests,
        address: &Address,
        may_share: impl Fn(usize, bool) -> bool,
    ) -> Option<(usize, &'o Address)> {
        let object = objects.destroyed.get(address)?;
        let mut keepers = object.digests.iter().filter_map(|digest| self.0.get(digest)).flatten().copied();
        keepers.find(|&(plan, _)| may_share(plan, object.is_predictable))
    }
}
