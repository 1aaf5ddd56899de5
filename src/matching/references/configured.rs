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
    let (former, mut targets) = (FormerTargets::new(instances, held), Targets::new(instances));
    for (id, (block, routes)) in instances.blocks.iter().zip(routes).enumerate() {
        let guessed = guessed_routes(instances, id, routes, &former.of(block));
        let all = routes
            .known
            .iter()
            .map(|route| (route, Strength::Exact))
            .chain(guessed.iter().map(|route| (route, Strength::Guess)));
        let resolved: Vec<_> =
            all.filter_map(|(route, limit)| Some((route, limit, *block_ids.get(&route.target)?))).collect();
        for &planned in &block.planned {
            let unknown: FxHashSet<&Text> = instances.mask(planned).unknowns.iter().map(|own| &own.attribute).collect();
            let is_open = |route: &Route<'_>| {
                unknown.contains(&route.attribute) && !traced.contains(&(planned, route.attribute.clone()))
            };
            let links = resolved.iter().filter(|(route, ..)| is_open(route)).map(|&(route, limit, target)| {
                let (found, strength) = targets.resolve(instances.planned[planned].address(), target, &route.selectors);
                Link { attribute: route.attribute.clone(), targets: found, strength: strength.min(limit) }
            });
            merge(instances, &mut outgoing[planned], links);
        }
    }
}

/// Keeps one link for each attribute and block. Those that are in `links` already come from values or from the `.tf`
/// files, and need no second opinion.
fn merge(instances: &Instances<'_>, links: &mut Vec<Link>, more: impl Iterator<Item = Link>) {
    let key = |link: &Link| Some((link.attribute.clone(), instances.planned[*link.targets.first()?].block));
    let (settled, mut positions): (FxHashSet<_>, _) = (links.iter().filter_map(key).collect(), FxHashMap::default());
    for new in more {
        let Some(key) = key(&new).filter(|key| !settled.contains(key)) else { continue };
        let position = *positions.entry(key).or_insert(links.len());
        let Some(link) = links.get_mut(position) else {
            links.push(new);
            continue;
        };
        if new.strength == Strength::Guess && link.strength != Strength::Guess {
            continue;
        }
        for target in new.targets {
            if !link.targets.contains(&target) {
                // Two instances in one expression may be the arms of a condition.
                link.targets.push(target);
                link.strength = Strength::Guess;
            }
        }
    }
}

/// An attribute, and a block that it refers to.
type Referred<'f> = BTreeSet<(&'f Text, BlockId)>;

/// What the old objects referred to, in terms of the new code's blocks.
struct FormerTargets<'f> {
    instances: &'f Instances<'f>,
    held: &'f ByPrior<Vec<(Text, PriorId)>>,
    /// By type: what the blocks held that the code has lost. A new block may be any of them.
    of_lost: FxHashMap<&'f Text, Referred<'f>>,
    /// By type: the blocks that gain instances.
    growing: FxHashMap<&'f Text, Vec<BlockId>>,
}

impl<'f> FormerTargets<'f> {
    fn new(instances: &'f Instances<'f>, held: &'f ByPrior<Vec<(Text, PriorId)>>) -> Self {
        let mut former = Self { instances, held, of_lost: FxHashMap::default(), growing: FxHashMap::default() };
        for (id, block) in instances.blocks.iter().enumerate() {
            if block.planned.is_empty() {
                let held = former.held_by(block);
                former.of_lost.entry(&block.address.type_name).or_default().extend(held);
            } else if former.is_growing(block) {
                former.growing.entry(&block.address.type_name).or_default().push(id);
            }
        }
        former
    }

    fn of(&self, block: &Block<'_>) -> Referred<'f> {
        let lost = self.of_lost.get(&block.address.type_name);
        let inherited = lost.filter(|held| held.len() <= MOST_INHERITED && self.is_growing(block));
        let held = self.held_by(block).into_iter().chain(inherited.into_iter().flatten().copied());
        held.flat_map(|(attribute, held)| self.successors(held).into_iter().map(move |own| (attribute, own))).collect()
    }

    fn held_by(&self, block: &Block<'_>) -> Referred<'f> {
        let held = block.priors.iter().flat_map(|&prior| &self.held[prior]);
        held.map(|(attribute, held)| (attribute, self.instances.priors[*held].block)).collect()
    }

    fn is_growing(&self, block: &Block<'_>) -> bool {
        block.planned.iter().any(|&planned| self.instances.planned[planned].occupant.is_none())
    }

    /// The block itself, or if the code no longer has it, those of its type that gain instances.
    fn successors(&self, id: BlockId) -> Vec<BlockId> {
        let block = &self.instances.blocks[id];
        let growing = self.growing.get(&block.address.type_name).into_iter().flatten();
        if block.planned.is_empty() { growing.copied().take(MOST_SUCCESSORS).collect() } else { vec![id] }
    }
}

/// Where the code hides what an attribute refers to, it may still be what the old objects held there.
fn guessed_routes<'a>(
    instances: &Instances<'_>,
    id: BlockId,
    routes: &Routes<'_>,
    candidates: &Referred<'_>,
) -> Vec<Route<'a>> {
    let block = &instances.blocks[id];
    let is_hidden = |attribute: &Text| {
        let is_listed =
            block.code.is_some_and(|code| code.arguments.iter().any(|argument| argument.attribute == *attribute));
        !is_listed || routes.hidden.contains(attribute)
    };
    let known: FxHashSet<_> = routes.known.iter().map(|route| (&route.attribute, &route.target)).collect();
    let mut guessed = Vec::new();
    for &(attribute, target) in candidates.iter().filter(|(attribute, target)| *target != id && is_hidden(attribute)) {
        let target = &instances.blocks[target].address;
        if known.contains(&(attribute, target)) {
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
