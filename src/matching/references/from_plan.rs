//! Adds the links that the plan's `configuration` shows, and guesses those that it leaves out.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::routes::{Route, Routes, Selector};
use super::targets::Targets;
use super::{Link, Strength};
use crate::address::Address;
use crate::base::text::Text;
use crate::matching::{BlockId, ByPlanned, ByPrior, Instances, PlannedId, PriorId};

/// Only an unknown attribute gets a link, and only if `known_from_tf_files` does not have it from the `.tf` files
/// already.
pub fn add_links<'a>(
    instances: &Instances<'a>,
    routes: &[Routes<'a>],
    old_references: &ByPrior<Vec<(Text, PriorId)>>,
    known_from_tf_files: &FxHashSet<(PlannedId, Text)>,
    outgoing: &mut ByPlanned<Vec<Link>>,
) {
    let block_ids: FxHashMap<&Address, BlockId> =
        instances.blocks.iter().enumerate().map(|(id, block)| (&block.address, id)).collect();
    let mut targets = Targets::new(instances);
    for (id, (block, routes)) in instances.blocks.iter().zip(routes).enumerate() {
        let guessed = guessed_routes(instances, id, routes, old_references);
        let known = routes.known.iter().map(|route| (route, Strength::Exact));
        let all = known.chain(guessed.iter().map(|route| (route, Strength::Guess)));
        let all: Vec<_> =
            all.filter_map(|(route, at_best)| Some((route, at_best, *block_ids.get(&route.target)?))).collect();
        for &planned in &block.planned {
            let unknown: FxHashSet<&Text> =
                instances.mask(planned).possible_references.iter().map(|value| &value.attribute).collect();
            let is_needed = |attribute: &Text| {
                unknown.contains(attribute) && !known_from_tf_files.contains(&(planned, attribute.clone()))
            };
            let links =
                all.iter().filter(|(route, ..)| is_needed(&route.attribute)).map(|&(route, at_best, target)| {
                    let (found, strength) = targets.resolve(instances[planned].address(), target, &route.selectors);
                    Link { attribute: route.attribute.clone(), targets: found, strength: strength.min(at_best) }
                });
            merge(instances, &mut outgoing[planned], links);
        }
    }
}

/// Adds new links so that there is one for each attribute and target block. A link that is there already has a better
/// source, and stays as it is.
fn merge(instances: &Instances<'_>, links: &mut Vec<Link>, new_links: impl Iterator<Item = Link>) {
    let key = |link: &Link| Some((link.attribute.clone(), instances[*link.targets.first()?].block));
    let existing: FxHashSet<_> = links.iter().filter_map(key).collect();
    let mut positions = FxHashMap::default();
    for new in new_links {
        let Some(key) = key(&new).filter(|key| !existing.contains(key)) else { continue };
        let Some(&position) = positions.get(&key) else {
            positions.insert(key, links.len());
            links.push(new);
            continue;
        };
        let link = &mut links[position];
        if new.strength == Strength::Guess && link.strength != Strength::Guess {
            continue;
        }
        for target in new.targets {
            if !link.targets.contains(&target) {
                // Two instances in one expression may be the two results of a condition, so neither is sure.
                link.targets.push(target);
                link.strength = Strength::Guess;
            }
        }
    }
}

/// The plan does not show what an attribute refers to through a local value or a `dynamic` block. If the block's old
/// objects held an object of another block in that attribute, we guess that it still refers to that block.
fn guessed_routes<'a>(
    instances: &Instances<'_>,
    id: BlockId,
    routes: &Routes<'_>,
    old_references: &ByPrior<Vec<(Text, PriorId)>>,
) -> Vec<Route<'a>> {
    let block = &instances.blocks[id];
    let arguments = || block.configuration.into_iter().flat_map(|resource| &resource.arguments);
    let may_be_unlisted = |attribute: &Text| {
        routes.with_unlisted_references.contains(attribute) || arguments().all(|listed| listed.attribute != *attribute)
    };
    let known: FxHashSet<_> = routes.known.iter().map(|route| (&route.attribute, &route.target)).collect();
    let formerly_held = block.priors.iter().flat_map(|&prior| &old_references[prior]);
    let former_targets: BTreeSet<_> =
        formerly_held.map(|(attribute, object)| (attribute, instances[*object].block)).collect();

    let guess = |(attribute, target): (&Text, BlockId)| {
        let target = &instances.blocks[target].address;
        if !may_be_unlisted(attribute) || known.contains(&(attribute, target)) {
            return None;
        }
        let shared =
            block.address.module.iter().zip(target.module.iter()).take_while(|(left, right)| left == right).count();
        let selector = |level| if level < shared { Selector::SameModuleInstance(level) } else { Selector::Unknown };
        let selectors = (0..=target.module.len()).map(selector).collect();
        Some(Route { attribute: attribute.clone(), target: target.clone(), selectors })
    };
    former_targets.into_iter().filter_map(guess).collect()
}
