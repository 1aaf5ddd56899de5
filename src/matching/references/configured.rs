//! The new side: the links that the code shows, and those that it may hide.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::routes::{Route, Routes, Selector};
use super::targets::Targets;
use super::{Link, Strength};
use crate::base::text::Text;
use crate::matching::instances::{Block, BlockId, ByPlanned, ByPrior, Instances, PlannedId, PriorId};
use crate::matching::limits::{MOST_INHERITED, MOST_SUCCESSORS};
use crate::model::address::Address;

pub fn add_configured_links<'a>(
    instances: &Instances<'a>,
    routes: &[Routes<'a>],
    held: &ByPrior<Vec<(Text, PriorId)>>,
    traced: &FxHashSet<(PlannedId, Text)>,
    outgoing: &mut ByPlanned<Vec<Link>>,
) {
    let block_ids: FxHashMap<&Address, BlockId> =
        instances.blocks.iter().enumerate().map(|(id, block)| (&block.address, id)).collect();
    let held_by = |block: &Block<'_>| -> BTreeSet<(&Text, BlockId)> {
        block
            .priors
            .iter()
            .flat_map(|&prior| &held[prior])
            .map(|(attribute, held)| (attribute, instances.priors[*held].block))
            .collect()
    };
    // A new block may be any of those of its type that the code has lost.
    let mut held_by_orphans = FxHashMap::<&Text, BTreeSet<_>>::default();
    for block in instances.blocks.iter().filter(|block| block.planned.is_empty()) {
        held_by_orphans.entry(&block.address.type_name).or_default().extend(held_by(block));
    }
    let is_growing =
        |block: &Block<'_>| block.planned.iter().any(|&planned| instances.planned[planned].occupant.is_none());
    let mut growing = FxHashMap::<&Text, Vec<BlockId>>::default();
    for (id, block) in instances.blocks.iter().enumerate().filter(|(_, block)| is_growing(block)) {
        growing.entry(&block.address.type_name).or_default().push(id);
    }
    // The block itself, or if the code no longer has it, those of its type that gain instances.
    let successors = |id: BlockId| match &instances.blocks[id] {
        block if block.planned.is_empty() => {
            growing.get(&block.address.type_name).into_iter().flatten().copied().take(MOST_SUCCESSORS).collect()
        }
        _ => vec![id],
    };
    let mut targets = Targets::new(instances);
    for (id, (block, routes)) in instances.blocks.iter().zip(routes).enumerate() {
        let inherited = held_by_orphans.get(&block.address.type_name).filter(|held| held.len() <= MOST_INHERITED);

        let held_blocks =
            held_by(block).into_iter().chain(inherited.filter(|_| is_growing(block)).into_iter().flatten().copied());
        let candidates = held_blocks
            .flat_map(|(attribute, held)| successors(held).into_iter().map(move |target| (attribute, target)));
        let guessed = guessed_routes(instances, id, routes, &candidates.collect());
        let all = routes
            .known
            .iter()
            .map(|route| (route, Strength::Exact))
            .chain(guessed.iter().map(|route| (route, Strength::Guess)));
        let resolved: Vec<_> =
            all.filter_map(|(route, limit)| Some((route, limit, *block_ids.get(&route.target)?))).collect();
        for &planned in &block.planned {
            let revealed = outgoing[planned].len();
            for &(route, limit, target) in &resolved {
                let is_unknown = instances.mask(planned).unknowns.iter().any(|own| own.attribute == route.attribute);
                if is_unknown && !traced.contains(&(planned, route.attribute.clone())) {
                    let (found, strength) =
                        targets.resolve(instances.planned[planned].address(), target, &route.selectors);
                    let link =
                        Link { attribute: route.attribute.clone(), targets: found, strength: strength.min(limit) };
                    merge(instances, &mut outgoing[planned], revealed, link);
                }
            }
        }
    }
}

/// Keeps one link for each attribute and block. The first `revealed` links come from values, and need no second opinion.
fn merge(instances: &Instances<'_>, references: &mut Vec<Link>, revealed: usize, new: Link) {
    let block = |link: &Link| link.targets.first().map(|&target| instances.planned[target].block);
    match references.iter().position(|link| link.attribute == new.attribute && block(link) == block(&new)) {
        None if new.targets.is_empty() => {}
        None => references.push(new),
        Some(known)
            if known < revealed
                || (new.strength == Strength::Guess && references[known].strength != Strength::Guess) => {}
        Some(known) => {
            let link = &mut references[known];
            for target in new.targets {
                if !link.targets.contains(&target) {
                    // Two instances in one expression may be the arms of a condition.
                    link.targets.push(target);
                    link.strength = Strength::Guess;
                }
            }
        }
    }
}

/// Where the code hides what an attribute refers to, it may still be what the old objects held there.
fn guessed_routes<'a>(
    instances: &Instances<'_>,
    id: BlockId,
    routes: &Routes<'_>,
    candidates: &BTreeSet<(&Text, BlockId)>,
) -> Vec<Route<'a>> {
    let block = &instances.blocks[id];
    let is_hidden = |attribute: &Text| {
        let is_listed =
            block.code.is_some_and(|code| code.arguments.iter().any(|argument| argument.attribute == *attribute));
        !is_listed || routes.hidden.contains(attribute)
    };
    let mut guessed = Vec::new();
    for &(attribute, target) in candidates.iter().filter(|(attribute, target)| *target != id && is_hidden(attribute)) {
        let target = &instances.blocks[target].address;
        if routes.known.iter().any(|route| route.attribute == *attribute && route.target == *target) {
            continue;
        }
        let shared =
            block.address.module.iter().zip(target.module.iter()).take_while(|(own, other)| own == other).count();
        let selectors = (0..=target.module.len())
            .map(|level| if level < shared { Selector::Enclosing(level) } else { Selector::Unknown });
        guessed.push(Route { attribute: attribute.clone(), target: target.clone(), selectors: selectors.collect() });
    }
    guessed
}
