//! Finds references that the plan shows as known only because it expects the wrong object to stay.
//!
//! When a list shifts in place, `account[1].id` is still the id of the object that is about to give up `[1]`.

use rustc_hash::FxHashSet;

use super::held::Kinship;
use super::owners::Owners;
use super::{Link, Strength};
use crate::matching::cast::{Block, Cast, OldId, PlaceId};
use crate::matching::lookalikes::sole_matches;
use crate::matching::shape::gap;
use crate::text::Text;
use crate::value::{Trail, Value};

/// Hides each such value, and returns the link that it reveals.
pub fn reveal(cast: &mut Cast<'_>, kinship: &Kinship) -> Vec<(PlaceId, Link)> {
    let mut links = Vec::new();
    let mut wavering = FxHashSet::default();
    // Hiding a value can make its holder look like its neighbours, so the doubt spreads down chains.
    loop {
        let mut owners = Owners::default();
        let mut types = FxHashSet::default();
        for block in cast.blocks.iter().filter(|block| kinship.is_needed(&block.address.type_name)) {
            let doubted: FxHashSet<OldId> =
                unproven_occupants(cast, block).into_iter().filter(|&old| wavering.insert(old)).collect();
            if !doubted.is_empty() {
                types.insert(&block.address.type_name);
                owners.add_block(cast, &block.olds, |old, text| {
                    doubted.contains(&old) && !is_configured(cast, old, text)
                });
            }
        }
        let mut found = Vec::new();
        for block in &cast.blocks {
            let needs = |type_name: &Text| kinship.may_need(&block.address.type_name, type_name);
            for &id in block.places.iter().filter(|_| types.iter().any(|type_name| needs(type_name))) {
                cast.places[id].value().each_leaf(cast.skipped(id), |trail, leaf| {
                    let Some(gap) = gap(block.code, trail) else { return };
                    let is_related = |old: OldId| {
                        cast.olds[old].block != cast.places[id].block && needs(&cast.olds[old].address().type_name)
                    };
                    let targets = owners.of(leaf, is_related).into_iter().filter_map(|old| cast.olds[old].own_place);
                    found.extend(targets.map(|target| (id, gap.clone(), target)));
                });
            }
        }
        if found.is_empty() {
            return links;
        }
        for (place, gap, target) in found {
            links.push((
                place,
                Link { attribute: gap.attribute.clone(), targets: vec![target], strength: Strength::Exact },
            ));
            if !cast.skipped(place).contains(gap.path) {
                cast.hide_stale(place, gap);
            }
        }
    }
}

/// The objects that the plan keeps, but whose values do not show that they belong where they are.
fn unproven_occupants(cast: &Cast<'_>, block: &Block<'_>) -> Vec<OldId> {
    let kept = |&place: &PlaceId| {
        cast.places[place]
            .occupant
            .filter(|_| cast.places[place].is_loosely_held && cast.places[place].keeps_occupant())
    };
    let mut occupants: Vec<OldId> = block.places.iter().filter_map(kept).collect();
    if !occupants.is_empty() {
        let proven: FxHashSet<_> = sole_matches(cast, &block.olds, &block.places).into_iter().collect();
        occupants.retain(|&old| cast.olds[old].own_place.is_none_or(|place| !proven.contains(&(old, place))));
    }
    occupants
}

/// A value that the code sets is the place's, whoever ends up there.
fn is_configured(cast: &Cast<'_>, old: OldId, text: &Text) -> bool {
    let mut found = false;
    if let Some(place) = cast.olds[old].own_place {
        let mut look = |_: &Trail<'_, '_>, leaf: &Value| found |= leaf.scalar() == Some(text);
        cast.olds[old].value().each_leaf(&cast.shape(place).hidden, &mut look);
    }
    found
}
