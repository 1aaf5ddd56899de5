//! The old side: which objects hold each other's values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::owners::Owners;
use super::routes::Routes;
use crate::base::text::Text;
use crate::matching::instances::{ByPrior, Instances, PriorId};
use crate::matching::mask::UnknownAttribute;
use crate::model::address::Address;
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
        unknowns.iter().for_each(|unknown_attribute| {
            *attributes.entry(&unknown_attribute.attribute).or_default() |= unknown_attribute.is_argument
        });
        Sought { paths: unknowns.iter().map(|unknown_attribute| unknown_attribute.path).collect(), attributes }
    };
    unknowns.into_iter().map(|(type_name, unknowns)| (type_name, sought(unknowns))).collect()
}

/// What each object holds in the attributes that the plan hides for its type.
pub fn holdings(instances: &Instances<'_>, dependencies: &TypeDependencies) -> ByPrior<Vec<(Text, PriorId)>> {
    let sought = sought_by_type(instances);
    let has_code =
        !(instances.plan.configuration.root.calls.is_empty() && instances.plan.configuration.root.resources.is_empty());
    let owners = std::cell::LazyCell::new(|| {
        let mut owners = Owners::default();
        for block in instances.blocks.iter().filter(|block| dependencies.is_needed(&block.address.type_name)) {
            owners.add_block(instances, &block.priors, |_, _| true);
        }
        owners
    });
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
        prior.value().each_leaf(Mask::NONE, |trail, leaf| {
            let Some(attribute) = trail.attribute().filter(|attribute| trail.is_under(paths) && may_refer(attribute))
            else {
                return;
            };
            let is_related = |other: PriorId| {
                let other = &instances.priors[other];
                let depends = |on: &Address| {
                    prior.change.dependencies.iter().any(|(kind, name)| *kind == on.type_name && *name == on.name)
                };
                let configured = || {
                    dependencies.configured.contains(&(
                        type_name.clone(),
                        attribute.clone(),
                        other.source.type_name.clone(),
                    ))
                };
                other.block != prior.block
                    && (depends(&other.source)
                        || depends(other.address())
                        || (prior.change.dependencies.is_empty() && configured()))
            };
            held[id].extend(owners.of(leaf, is_related).into_iter().map(|owner| (attribute.clone(), owner)));
        });
        held[id].sort_unstable();
        held[id].dedup();
    }
    held
}
