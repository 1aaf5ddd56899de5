//! Finds an object that one plan destroys while another plan's state has it too, as after a transfer that stopped halfway.

use rustc_hash::FxHashMap;

use crate::base::text::mix;
use crate::model::address::Address;
use crate::model::change::{Action, Change};
use crate::model::plan::Plan;
use crate::model::value::Mask;
use crate::model::value::compare::fingerprint;

/// One plan's objects, each as a digest that is equal for the same real object in any state.
pub struct Objects {
    kept: Vec<(u64, Address)>,
    /// By their addresses in the state.
    destroyed: FxHashMap<Address, Destroyed>,
}

struct Destroyed {
    /// As another state would have it, and as an import would, which lacks what only the code sets.
    digests: [u64; 2],
    /// Whether its id is made of its other values, so that each environment of one module may have an equal object.
    is_predictable: bool,
}

impl Objects {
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

/// An id alone is not enough, since some types give all their objects the same one.
fn digests(change: &Change) -> Option<[u64; 2]> {
    let by_id = mix(change.address.type_name.digest(), change.before.id()?.digest());
    Some([mix(by_id, fingerprint(&change.before, Mask::NONE)), by_id])
}

/// Which plans keep each object, and at which address.
pub struct Keepers<'o>(FxHashMap<u64, Vec<(usize, &'o Address)>>);

impl<'o> Keepers<'o> {
    pub fn new(plans: &'o [Objects]) -> Self {
        let destroyed = plans.iter().flat_map(|objects| objects.destroyed.values());
        let mut keepers: FxHashMap<_, Vec<(usize, _)>> =
            destroyed.flat_map(|object| object.digests).map(|digest| (digest, Vec::new())).collect();
        for (plan, objects) in plans.iter().enumerate() {
            for (digest, address) in &objects.kept {
                if let Some(known) =
                    keepers.get_mut(digest).filter(|known| known.last().is_none_or(|last| last.0 != plan))
                {
                    known.push((plan, address));
                }
            }
        }
        Self(keepers)
    }

    /// Another plan that keeps what `objects` destroys at `address`, and its address there. `may_share` is told a
    /// plan's position, and whether the object is one that each environment may have an equal of.
    pub fn of(
        &self,
        objects: &Objects,
        address: &Address,
        may_share: impl Fn(usize, bool) -> bool,
    ) -> Option<(usize, &'o Address)> {
        let object = objects.destroyed.get(address)?;
        let mut keepers = object.digests.iter().flat_map(|digest| &self.0[digest]).copied();
        keepers.find(|&(plan, _)| may_share(plan, object.is_predictable))
    }
}
