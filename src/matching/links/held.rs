//! The old side: which objects hold each other's values.

use rustc_hash::{FxHashMap, FxHashSet};

use super::owners::Owners;
use super::routes::Routes;
use crate::address::Address;
use crate::matching::cast::{Cast, OldId};
use crate::matching::shape::Gap;
use crate::text::Text;
use crate::value::{Mask, Value};

/// Which resource types refer to which, by the old state or the new code. Without it, equal values are chance.
pub struct Kinship {
    /// The referrer's type, its attribute, and the target's type.
    coded: FxHashSet<(Text, Text, Text)>,
    any: FxHashSet<(Text, Text)>,
    needed: FxHashSet<Text>,
}

impl Kinship {
    pub fn new(cast: &Cast<'_>, routes: &[Routes<'_>]) -> Self {
        let mut coded = FxHashSet::default();
        for (block, routes) in cast.blocks.iter().zip(routes) {
            let own = &block.address.type_name;
            coded.extend(
                routes.known.iter().map(|route| (own.clone(), route.attribute.clone(), route.target.type_name.clone())),
            );
        }
        let mut any: FxHashSet<_> = coded.iter().map(|(own, _, target)| (own.clone(), target.clone())).collect();
        for old in &cast.olds {
            any.extend(
                old.change.dependencies.iter().map(|(target, _)| (old.source.type_name.clone(), target.clone())),
            );
        }
        Self { needed: any.iter().map(|(_, target)| target.clone()).collect(), coded, any }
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

fn sought_by_type<'c>(cast: &'c Cast<'_>) -> FxHashMap<&'c Text, Sought<'c>> {
    let mut gaps = FxHashMap::<&Text, FxHashSet<&Gap>>::default();
    for (id, place) in cast.places.iter().enumerate() {
        gaps.entry(&place.address().type_name).or_default().extend(&cast.shape(id).gaps);
    }
    let sought = |gaps: FxHashSet<&'c Gap>| {
        let mut attributes = FxHashMap::<&Text, bool>::default();
        gaps.iter().for_each(|gap| *attributes.entry(&gap.attribute).or_default() |= gap.is_argument);
        Sought { paths: gaps.iter().map(|gap| gap.path).collect(), attributes }
    };
    gaps.into_iter().map(|(type_name, gaps)| (type_name, sought(gaps))).collect()
}

/// What each object holds in the attributes that the plan hides for its type.
pub fn holdings(cast: &Cast<'_>, kinship: &Kinship) -> Vec<Vec<(Text, OldId)>> {
    let sought = sought_by_type(cast);
    let has_code =
        !(cast.plan.configuration.root.calls.is_empty() && cast.plan.configuration.root.resources.is_empty());
    let owners = std::cell::LazyCell::new(|| {
        let mut owners = Owners::default();
        for block in cast.blocks.iter().filter(|block| kinship.is_needed(&block.address.type_name)) {
            owners.add_block(cast, &block.olds, |_, _| true);
        }
        owners
    });
    let mut held = vec![Vec::new(); cast.olds.len()];
    for (id, old) in cast.olds.iter().enumerate() {
        let type_name = &old.source.type_name;
        let Some(Sought { paths, attributes }) = sought.get(type_name) else { continue };
        let may_refer = |attribute: &Text| match attributes.get(attribute) {
            None => false,
            Some(true) => true,
            // Of the attributes without an expression, only nested blocks can be set by `dynamic`.
            Some(false) => match old.value().get(attribute) {
                Some(Value::List(items)) if has_code => matches!(items.first(), Some(Value::Map(_))),
                _ => !has_code && &**attribute != "id",
            },
        };
        if !old.value().entries().iter().any(|(attribute, _)| may_refer(attribute)) {
            continue;
        }
        old.value().each_leaf(Mask::NONE, |trail, leaf| {
            let Some(attribute) = trail.attribute().filter(|attribute| trail.is_under(paths) && may_refer(attribute))
            else {
                return;
            };
            let is_related = |other: OldId| {
                let other = &cast.olds[other];
                let depends = |on: &Address| {
                    old.change.dependencies.iter().any(|(kind, name)| *kind == on.type_name && *name == on.name)
                };
                let coded =
                    || kinship.coded.contains(&(type_name.clone(), attribute.clone(), other.source.type_name.clone()));
                other.block != old.block
                    && (depends(&other.source)
                        || depends(other.address())
                        || (old.change.dependencies.is_empty() && coded()))
            };
            held[id].extend(owners.of(leaf, is_related).into_iter().map(|owner| (attribute.clone(), owner)));
        });
        held[id].sort_unstable();
        held[id].dedup();
    }
    held
}
