//! Finds the references whose values the plan knows only because it expects the wrong object to stay.
//!
//! Suppose that Ann leaves a list, and the plan updates `account[0]` from Ann's to Bob's. A resource that refers to
//! `account[0].id` is then planned with the id of Ann's account. That value is *stale*: once Bob's account has moved to
//! `[0]`, it will be his id. So the value must not be compared, but it does show exactly which instance is referred to.

use rustc_hash::FxHashSet;

use super::held::TypeDependencies;
use super::owners::Owners;
use super::{Link, Strength};
use crate::base::text::Text;
use crate::matching::mask::may_be_reference;
use crate::matching::{ByPlanned, Instances, PlannedId, PriorId};
use crate::model::value::Mask;

/// Adds each stale value to its instance's mask, and adds the link that it shows.
pub fn add_links(instances: &mut Instances<'_>, dependencies: &TypeDependencies, outgoing: &mut ByPlanned<Vec<Link>>) {
    // First collect the computed values of the objects that the plan keeps only because they have the index.
    let is_kept_by_position =
        |planned: PlannedId| instances[planned].occupant_may_be_wrong && instances[planned].keeps_occupant();
    let (mut owners, mut owner_types) = (Owners::default(), FxHashSet::default());
    for block in instances.blocks.iter().filter(|block| dependencies.is_referred_to(&block.address.type_name)) {
        if block.planned.iter().any(|&planned| is_kept_by_position(planned)) {
            owner_types.insert(&block.address.type_name);
            owners.add_some_of_block(instances, &block.priors, |prior| {
                let planned = instances[prior].planned_at.filter(|&planned| is_kept_by_position(planned));
                let computed = planned.map(|planned| computed_values(instances, prior, planned)).unwrap_or_default();
                move |text: &Text| computed.contains(text)
            });
        }
    }
    // Then look for those values in the instances of other blocks.
    let mut stale = Vec::new();
    for (id, block) in instances.blocks.iter().enumerate() {
        let may_refer_to = |type_name: &Text| dependencies.may_refer(&block.address.type_name, type_name);
        if !owner_types.iter().any(|type_name| may_refer_to(type_name)) {
            continue;
        }
        let is_related =
            |owner: PriorId| instances[owner].block != id && may_refer_to(&instances[owner].address().type_name);
        for &planned in &block.planned {
            instances[planned].value().each_leaf(instances.skipped(planned), |trail, leaf| {
                let Some(value) = may_be_reference(block.configuration, trail) else { return };
                for target in owners.of(leaf, is_related).into_iter().filter_map(|owner| instances[owner].planned_at) {
                    let attribute = value.attribute.clone();
                    outgoing[planned].push(Link { attribute, targets: vec![target], strength: Strength::Exact });
                    stale.push((planned, value.clone()));
                }
            });
        }
    }
    for values in stale.chunk_by(|left, right| left.0 == right.0) {
        instances.skip_stale(values[0].0, values.iter().map(|(_, value)| value));
    }
}

/// The object's values that the provider has computed, such as its id. Only those can be stale. A value that the code
/// sets, even under `ignore_changes`, belongs to the instance, whichever object ends up there.
fn computed_values<'a>(instances: &Instances<'a>, prior: PriorId, planned: PlannedId) -> FxHashSet<&'a Text> {
    let ignored = &instances.new_block(planned).tf_code.ignored;
    let computed: Mask =
        instances.mask(planned).skipped_or_unknown.paths().filter(|&path| !ignored.contains(path)).collect();
    let object = instances[prior].value();
    let set_by_code = object.scalars(&computed);
    object.scalars(Mask::NONE).difference(&set_by_code).copied().collect()
}
