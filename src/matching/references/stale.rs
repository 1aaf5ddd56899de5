//! Finds references that the plan shows as known only because it expects the wrong object to stay.
//!
//! When a list shifts in place, `account[1].id` is still the id of the object that is about to give up `[1]`.

use rustc_hash::FxHashSet;

use super::owners::Owners;
use super::stored::TypeDependencies;
use super::{Link, Strength};
use crate::base::text::Text;
use crate::matching::instances::{Block, Instances, PlannedId, PriorId};
use crate::matching::mask::{UnknownAttribute, unknown_attribute};
use crate::model::value::Mask;

/// Hides each such value, and returns the link that it reveals.
pub fn reveal(instances: &mut Instances<'_>, dependencies: &TypeDependencies) -> Vec<(PlannedId, Link)> {
    let (mut owners, mut types) = (Owners::default(), FxHashSet::default());
    for block in instances.blocks.iter().filter(|block| dependencies.is_needed(&block.address.type_name)) {
        let doubted = occupants_by_position(instances, block);
        if !doubted.is_empty() {
            types.insert(&block.address.type_name);
            owners.add_block(instances, &block.priors, |prior| {
                let configured = doubted.contains(&prior).then(|| configured_values(instances, prior));
                move |text: &Text| configured.as_ref().is_some_and(|configured| !configured.contains(text))
            });
        }
    }
    let mut found = Vec::new();
    for block in &instances.blocks {
        let needs = |type_name: &Text| dependencies.may_need(&block.address.type_name, type_name);
        for &id in block.planned.iter().filter(|_| types.iter().any(|type_name| needs(type_name))) {
            instances.planned[id].value().each_leaf(instances.skipped(id), |trail, leaf| {
                let Some(unknown) = unknown_attribute(block.code, trail) else { return };
                let is_related = |prior: PriorId| {
                    instances.priors[prior].block != instances.planned[id].block
                        && needs(&instances.priors[prior].address().type_name)
                };
                let targets =
                    owners.of(leaf, is_related).into_iter().filter_map(|prior| instances.priors[prior].planned_at);
                found.extend(targets.map(|target| (id, unknown.clone(), target)));
            });
        }
    }
    for own in found.chunk_by(|a, b| a.0 == b.0) {
        instances.hide_stale(own[0].0, own.iter().map(|(_, unknown, _)| unknown));
    }
    let link = |(planned, unknown, target): (PlannedId, UnknownAttribute, PlannedId)| {
        (planned, Link { attribute: unknown.attribute, targets: vec![target], strength: Strength::Exact })
    };
    found.into_iter().map(link).collect()
}

/// The objects that the plan keeps only because they have the index.
fn occupants_by_position(instances: &Instances<'_>, block: &Block<'_>) -> FxHashSet<PriorId> {
    let planned = block.planned.iter().map(|&planned| &instances.planned[planned]);
    planned.filter(|own| own.is_held_by_position && own.keeps_occupant()).filter_map(|own| own.occupant).collect()
}

/// A value that the code sets is the planned instance's, whoever ends up there.
fn configured_values<'a>(instances: &Instances<'a>, prior: PriorId) -> FxHashSet<&'a Text> {
    let Some(planned) = instances.priors[prior].planned_at else { return FxHashSet::default() };
    let ignored = &instances.blocks[instances.planned[planned].block].written.ignored;
    let computed: Mask = instances.mask(planned).hidden.paths().filter(|&path| !ignored.contains(path)).collect();
    instances.priors[prior].value().scalars(&computed)
}
