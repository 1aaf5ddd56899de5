//! Finds references that the plan shows as known only because it expects the wrong object to stay.
//!
//! When a list shifts in place, `account[1].id` is still the id of the object that is about to give up `[1]`.

use rustc_hash::FxHashSet;

use super::owners::Owners;
use super::stored::TypeDependencies;
use super::{Link, Strength};
use crate::base::text::Text;
use crate::matching::instances::{Block, Instances, PlannedId, PriorId};
use crate::matching::lookalikes::sole_matches;
use crate::matching::mask::unknown_attribute;
use crate::model::value::{Trail, Value};

/// Hides each such value, and returns the link that it reveals.
pub fn reveal(instances: &mut Instances<'_>, dependencies: &TypeDependencies) -> Vec<(PlannedId, Link)> {
    let mut references = Vec::new();
    let mut wavering = FxHashSet::default();
    // Hiding a value can make its holder look like its neighbours, so the doubt spreads down chains.
    loop {
        let mut owners = Owners::default();
        let mut types = FxHashSet::default();
        for block in instances.blocks.iter().filter(|block| dependencies.is_needed(&block.address.type_name)) {
            let doubted: FxHashSet<PriorId> =
                unproven_occupants(instances, block).into_iter().filter(|&prior| wavering.insert(prior)).collect();
            if !doubted.is_empty() {
                types.insert(&block.address.type_name);
                owners.add_block(instances, &block.priors, |prior, text| {
                    doubted.contains(&prior) && !is_configured(instances, prior, text)
                });
            }
        }
        let mut found = Vec::new();
        for block in &instances.blocks {
            let needs = |type_name: &Text| dependencies.may_need(&block.address.type_name, type_name);
            for &id in block.planned.iter().filter(|_| types.iter().any(|type_name| needs(type_name))) {
                instances.planned[id].value().each_leaf(instances.skipped(id), |trail, leaf| {
                    let Some(unknown_attribute) = unknown_attribute(block.code, trail) else { return };
                    let is_related = |prior: PriorId| {
                        instances.priors[prior].block != instances.planned[id].block
                            && needs(&instances.priors[prior].address().type_name)
                    };
                    let targets =
                        owners.of(leaf, is_related).into_iter().filter_map(|prior| instances.priors[prior].planned_at);
                    found.extend(targets.map(|target| (id, unknown_attribute.clone(), target)));
                });
            }
        }
        if found.is_empty() {
            return references;
        }
        for (planned, unknown_attribute, target) in found {
            references.push((
                planned,
                Link {
                    attribute: unknown_attribute.attribute.clone(),
                    targets: vec![target],
                    strength: Strength::Exact,
                },
            ));
            if !instances.skipped(planned).contains(unknown_attribute.path) {
                instances.hide_stale(planned, unknown_attribute);
            }
        }
    }
}

/// The objects that the plan keeps, but whose values do not show that they belong where they are.
fn unproven_occupants(instances: &Instances<'_>, block: &Block<'_>) -> Vec<PriorId> {
    let kept = |&planned: &PlannedId| {
        instances.planned[planned]
            .occupant
            .filter(|_| instances.planned[planned].is_held_by_position && instances.planned[planned].keeps_occupant())
    };
    let mut occupants: Vec<PriorId> = block.planned.iter().filter_map(kept).collect();
    if !occupants.is_empty() {
        let proven: FxHashSet<_> = sole_matches(instances, &block.priors, &block.planned).into_iter().collect();
        occupants.retain(|&prior| {
            instances.priors[prior].planned_at.is_none_or(|planned| {
                !proven.contains(&(prior, planned)) || instances.is_untouched_in_resized_list(planned)
            })
        });
    }
    occupants
}

/// A value that the code sets is the planned instance's, whoever ends up there.
fn is_configured(instances: &Instances<'_>, prior: PriorId, text: &Text) -> bool {
    let mut found = false;
    if let Some(planned) = instances.priors[prior].planned_at {
        let mut look = |_: &Trail<'_, '_>, leaf: &Value| found |= leaf.scalar() == Some(text);
        instances.priors[prior].value().each_leaf(&instances.mask(planned).hidden, &mut look);
    }
    found
}
