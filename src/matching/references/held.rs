//! Finds the references between the old objects, by looking for one object's values in another's attributes.
//!
//! Equal values may be chance. So a value counts only in an attribute that is unknown until apply, or stale, in some
//! instance of the type. The state or the code must also show that the two resources depend on each other.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::owners::Owners;
use super::routes::Routes;
use crate::address::{Address, Segment};
use crate::base::text::Text;
use crate::matching::limits::MAX_SHARING_A_VALUE;
use crate::matching::mask::UnknownAttribute;
use crate::matching::{BlockId, ByPrior, Instances, Prior, PriorId};
use crate::model::value::{Mask, Value};

/// Says which resource types refer to which others, according to the state or the new code.
pub struct TypeDependencies {
    /// The referrer's type, its attribute and the target's type, for each reference in the new code.
    in_code: FxHashSet<(Text, Text, Text)>,
    /// The referrer's type and the target's type, for each reference in the new code or the state.
    all: FxHashSet<(Text, Text)>,
    targets: FxHashSet<Text>,
}

impl TypeDependencies {
    pub fn new(instances: &Instances<'_>, routes: &[Routes<'_>]) -> Self {
        let (mut in_code, mut all) = (FxHashSet::default(), FxHashSet::default());
        for (block, routes) in instances.blocks.iter().zip(routes) {
            for route in &routes.known {
                let (referrer, target) = (&block.address.type_name, &route.target.type_name);
                in_code.insert((referrer.clone(), route.attribute.clone(), target.clone()));
                all.insert((referrer.clone(), target.clone()));
            }
        }
        for Prior { address_in_state, change, .. } in &instances.priors {
            all.extend(
                change.dependencies.iter().map(|(target, _)| (address_in_state.type_name.clone(), target.clone())),
            );
        }
        Self { targets: all.iter().map(|(_, target)| target.clone()).collect(), in_code, all }
    }

    pub fn is_referred_to(&self, type_name: &Text) -> bool {
        self.targets.contains(type_name)
    }

    pub fn may_refer(&self, referrer: &Text, target: &Text) -> bool {
        self.all.contains(&(referrer.clone(), target.clone()))
    }
}

/// The values that may be references in any instance of one resource type.
struct ReferringValues<'i> {
    paths: Mask,
    /// The attributes that those paths lie in, and whether the plan lists an expression for each.
    attributes: FxHashMap<&'i Text, bool>,
}

fn referring_values_by_type<'i>(instances: &'i Instances<'_>) -> FxHashMap<&'i Text, ReferringValues<'i>> {
    let mut by_type = FxHashMap::<&Text, FxHashSet<&UnknownAttribute>>::default();
    for (id, planned) in instances.planned.iter_enumerated() {
        by_type.entry(&planned.address().type_name).or_default().extend(&instances.mask(id).possible_references);
    }
    let summarise = |unknowns: FxHashSet<&'i UnknownAttribute>| {
        let mut attributes = FxHashMap::<&Text, bool>::default();
        unknowns.iter().for_each(|value| *attributes.entry(&value.attribute).or_default() |= value.is_argument);
        ReferringValues { paths: unknowns.iter().map(|value| value.path).collect(), attributes }
    };
    by_type.into_iter().map(|(type_name, unknowns)| (type_name, summarise(unknowns))).collect()
}

/// For each object: its attributes that hold another object's value, each with that object.
pub fn find(instances: &Instances<'_>, dependencies: &TypeDependencies) -> ByPrior<Vec<(Text, PriorId)>> {
    let (referring, root) = (referring_values_by_type(instances), &instances.plan.configuration.root);
    let has_configuration = !root.calls.is_empty() || !root.resources.is_empty();
    let owners = LazyCell::new(|| {
        let mut owners = Owners::default();
        for block in instances.blocks.iter().filter(|block| dependencies.is_referred_to(&block.address.type_name)) {
            owners.add_block(instances, &block.priors);
        }
        owners
    });
    let blocks_by_name = LazyCell::new(|| BlocksByName::new(instances));
    let mut held = instances.by_prior(Vec::new());
    for (id, holder) in instances.priors.iter_enumerated() {
        let type_name = &holder.address_in_state.type_name;
        let Some(ReferringValues { paths, attributes }) = referring.get(type_name) else { continue };
        let may_refer = |attribute: &Text| {
            let Some(&has_expression) = attributes.get(attribute) else { return false };
            if has_expression {
                true
            } else if has_configuration {
                // Without an expression, an attribute is computed, unless it is a nested block that `dynamic` sets.
                let value = holder.value().get(attribute);
                matches!(value, Some(Value::List(items)) if matches!(items.first(), Some(Value::Map(_))))
            } else {
                // This plan lists no expressions at all, so any attribute but the id may be a reference.
                &**attribute != "id"
            }
        };
        if !holder.value().entries().iter().any(|(attribute, _)| may_refer(attribute)) {
            continue;
        }
        let recorded: FxHashSet<_> =
            holder.change.dependencies.iter().map(|(type_name, name)| (type_name, name)).collect();
        let recorded_blocks = LazyCell::new(|| blocks_by_name.dependencies_of(holder));
        holder.value().each_leaf(Mask::NONE, |trail, leaf| {
            let Some(attribute) = trail.attribute().filter(|name| trail.is_under(paths) && may_refer(name)) else {
                return;
            };
            // The state's record of dependencies decides. The new code is asked only if the state has none.
            let is_dependency = |owner: &PriorId| {
                let owner = &instances[*owner];
                let is_recorded = |address: &Address| recorded.contains(&(&address.type_name, &address.name));
                let reference = || (type_name.clone(), attribute.clone(), owner.address_in_state.type_name.clone());
                let is_in_code = recorded.is_empty() && dependencies.in_code.contains(&reference());
                owner.block != holder.block
                    && (is_recorded(&owner.address_in_state) || is_recorded(owner.address()) || is_in_code)
            };
            // `Owners` cannot tell where a value started, so a network's id has an owner in every block in which just
            // one object has it. If those are thousands, it is quicker to look up the holder's few dependencies among
            // them than to go through them all.
            let pick = |owners: &[PriorId]| {
                if owners.len() <= MAX_SHARING_A_VALUE {
                    return owners.iter().copied().filter(is_dependency).collect();
                }
                let position = |block| owners.binary_search_by_key(block, |&owner| instances[owner].block).ok();
                recorded_blocks
                    .iter()
                    .filter_map(position)
                    .map(|position| owners[position])
                    .filter(is_dependency)
                    .collect()
            };
            held[id].extend(owners.picked(leaf, pick).into_iter().map(|owner| (attribute.clone(), owner)));
        });
        held[id].sort_unstable();
        held[id].dedup();
    }
    held
}

/// Finds the blocks that a recorded dependency may mean. We keep only the type and the name of a dependency.
struct BlocksByName<'b> {
    instances: &'b Instances<'b>,
    anywhere: FxHashMap<(&'b Text, &'b Text), FxHashSet<BlockId>>,
    by_module: FxHashMap<(&'b [Segment], &'b Text, &'b Text), BlockId>,
}

impl<'b> BlocksByName<'b> {
    fn new(instances: &'b Instances<'b>) -> Self {
        let mut blocks = Self { instances, anywhere: FxHashMap::default(), by_module: FxHashMap::default() };
        for prior in &instances.priors {
            for Address { type_name, name, .. } in [&prior.address_in_state, prior.address()] {
                blocks.anywhere.entry((type_name, name)).or_default().insert(prior.block);
                blocks.by_module.insert((&instances.blocks[prior.block].address.module, type_name, name), prior.block);
            }
        }
        blocks
    }

    /// If very many modules have a block of one name, only the one in the holder's module is taken.
    fn dependencies_of(&self, holder: &Prior<'_>) -> Vec<BlockId> {
        let module = &*self.instances.blocks[holder.block].address.module;
        let mut blocks = Vec::new();
        for (type_name, name) in holder.change.dependencies.iter() {
            match self.anywhere.get(&(type_name, name)).filter(|all| all.len() <= MAX_SHARING_A_VALUE) {
                Some(all) => blocks.extend(all),
                None => blocks.extend(self.by_module.get(&(module, type_name, name))),
            }
        }
        blocks
    }
}
