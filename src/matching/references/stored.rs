//! The old side: which objects hold each other's values.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::owners::Owners;
use super::routes::Routes;
use crate::base::text::Text;
use crate::matching::instances::{BlockId, ByPrior, Instances, Prior, PriorId};
use crate::matching::limits::MOST_SHARING_A_VALUE;
use crate::matching::mask::UnknownAttribute;
use crate::model::address::{Address, Segment};
use crate::model::value::{Mask, Value};

/// Which resource types refer to which, by the old state or the new code. Without it, equal values are chance.
pub struct TypeDependencies {
    /// The referrer's type, its attribute, and the target's type.
    configured: FxHashSet<(Text, Text, Text)>,
    any: FxHashSet<(Text, Text)>,
    needed: FxHashSet<Text>,
}

impl TypeDependencies {
    pub fn new(instances: &Instances<'_>, routes: &[Routes<'_>]) -> Self {
        let mut configured = FxHashSet::default();
        for (block, routes) in instances.blocks.iter().zip(routes) {
            let own = &block.address.type_name;
            configured.extend(
                routes.known.iter().map(|route| (own.clone(), route.attribute.clone(), route.target.type_name.clone())),
            );
        }
        let mut any: FxHashSet<_> = configured.iter().map(|(own, _, target)| (own.clone(), target.clone())).collect();
        for prior in &instances.priors {
            any.extend(
                prior.change.dependencies.iter().map(|(target, _)| (prior.source.type_name.clone(), target.clone())),
            );
        }
        Self { needed: any.iter().map(|(_, target)| target.clone()).collect(), configured, any }
    }

    pub fn is_needed(&self, type_name: &Text) -> bool {
        self.needed.contains(type_name)
    }

    pub fn may_need(&self, referrer: &Text, target: &Text) -> bool {
        self.any.contains(&(referrer.clone(), target.clone()))
    }
}

/// What the plan hides in any instance of one type.
struct Sought<'c> {
    paths: Mask,
    /// The attributes that those paths lie in, and whether the code has an expression for each.
    attributes: FxHashMap<&'c Text, bool>,
}

fn sought_by_type<'c>(instances: &'c Instances<'_>) -> FxHashMap<&'c Text, Sought<'c>> {
    let mut unknowns = FxHashMap::<&Text, FxHashSet<&UnknownAttribute>>::default();
    for (id, planned) in instances.planned.iter_enumerated() {
        unknowns.entry(&planned.address().type_name).or_default().extend(&instances.mask(id).unknowns);
    }
    let sought = |unknowns: FxHashSet<&'c UnknownAttribute>| {
        let mut attributes = FxHashMap::<&Text, bool>::default();
        unknowns.iter().for_each(|own| *attributes.entry(&own.attribute).or_default() |= own.is_argument);
        Sought { paths: unknowns.iter().map(|own| own.path).collect(), attributes }
    };
    unknowns.into_iter().map(|(type_name, unknowns)| (type_name, sought(unknowns))).collect()
}

/// What each object holds in the attributes that the plan hides for its type.
pub fn holdings(instances: &Instances<'_>, dependencies: &TypeDependencies) -> ByPrior<Vec<(Text, PriorId)>> {
    let sought = sought_by_type(instances);
    let has_code =
        !(instances.plan.configuration.root.calls.is_empty() && instances.plan.configuration.root.resources.is_empty());
    let owners = LazyCell::new(|| {
        let mut owners = Owners::default();
        for block in instances.blocks.iter().filter(|block| dependencies.is_needed(&block.address.type_name)) {
            owners.add_block(instances, &block.priors, |_| |_: &Text| true);
        }
        owners
    });
    let blocks = LazyCell::new(|| BlocksByName::new(instances));
    let mut held = instances.by_prior(Vec::new());
    for (id, prior) in instances.priors.iter_enumerated() {
        let type_name = &prior.source.type_name;
        let Some(Sought { paths, attributes }) = sought.get(type_name) else { continue };
        let may_refer = |attribute: &Text| match attributes.get(attribute) {
            None => false,
            Some(true) => true,
            // Of the attributes without an expression, only nested blocks can be set by `dynamic`.
            Some(false) => match prior.value().get(attribute) {
                Some(Value::List(items)) if has_code => matches!(items.first(), Some(Value::Map(_))),
                _ => !has_code && &**attribute != "id",
            },
        };
        if !prior.value().entries().iter().any(|(attribute, _)| may_refer(attribute)) {
            continue;
        }
        let needed: FxHashSet<_> = prior.change.dependencies.iter().map(|(kind, name)| (kind, name)).collect();
        let needed_blocks = LazyCell::new(|| blocks.needed_by(prior));
        prior.value().each_leaf(Mask::NONE, |trail, leaf| {
            let Some(attribute) = trail.attribute().filter(|attribute| trail.is_under(paths) && may_refer(attribute))
            else {
                return;
            };
            let is_related = |other: &PriorId| {
                let other = &instances.priors[*other];
                let depends = |on: &Address| needed.contains(&(&on.type_name, &on.name));
                let link = || (type_name.clone(), attribute.clone(), other.source.type_name.clone());
                let is_configured = needed.is_empty() && dependencies.configured.contains(&link());
                other.block != prior.block && (depends(&other.source) || depends(other.address()) || is_configured)
            };
            // An id is a value of each lone object that holds it too, and there may be thousands of those.
            let pick = |owners: &[PriorId]| match owners.len() <= MOST_SHARING_A_VALUE {
                true => owners.iter().copied().filter(is_related).collect(),
                false => in_blocks(instances, owners, &needed_blocks).filter(is_related).collect(),
            };
            held[id].extend(owners.picked(leaf, pick).into_iter().map(|owner| (attribute.clone(), owner)));
        });
        held[id].sort_unstable();
        held[id].dedup();
    }
    held
}

/// `owners` are in the order of their blocks.
fn in_blocks(instances: &Instances<'_>, owners: &[PriorId], blocks: &[BlockId]) -> impl Iterator<Item = PriorId> {
    let find = |block| owners.binary_search_by_key(block, |&owner| instances.priors[owner].block).ok();
    blocks.iter().filter_map(find).map(|position| owners[position])
}

/// The blocks that a recorded dependency may mean, since only its type and name are kept.
struct BlocksByName<'b> {
    instances: &'b Instances<'b>,
    anywhere: FxHashMap<(&'b Text, &'b Text), FxHashSet<BlockId>>,
    by_module: FxHashMap<(&'b [Segment], &'b Text, &'b Text), BlockId>,
}

impl<'b> BlocksByName<'b> {
    fn new(instances: &'b Instances<'b>) -> Self {
        let mut blocks = Self { instances, anywhere: FxHashMap::default(), by_module: FxHashMap::default() };
        for prior in &instances.priors {
            for Address { type_name, name, .. } in [&prior.source, prior.address()] {
                blocks.anywhere.entry((type_name, name)).or_default().insert(prior.block);
                blocks.by_module.insert((&instances.blocks[prior.block].address.module, type_name, name), prior.block);
            }
        }
        blocks
    }

    /// Where many modules have a block of that name, the holder's own is meant.
    fn needed_by(&self, holder: &Prior<'_>) -> Vec<BlockId> {
        let module = &*self.instances.blocks[holder.block].address.module;
        let mut needed = Vec::new();
        for (type_name, name) in holder.change.dependencies.iter() {
            match self.anywhere.get(&(type_name, name)).filter(|all| all.len() <= MOST_SHARING_A_VALUE) {
                Some(all) => needed.extend(all),
                None => needed.extend(self.by_module.get(&(module, type_name, name))),
            }
        }
        needed
    }
}
