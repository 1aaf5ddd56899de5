//! References on both sides: which places the new code links, and which objects hold each other's values.

mod owners;
mod routes;
mod stale;
mod targets;
pub mod verdict;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cast::{Block, BlockId, Cast, OldId, PlaceId};
use crate::address::Address;
use crate::text::Text;
use crate::value::{Mask, Value};
use owners::Owners;
use routes::{Route, Routes, Selector};
use targets::Targets;

/// A renamed block is looked for among at most this many new ones.
const MOST_SUCCESSORS: usize = 8;

/// Past this many references of lost blocks, guessing which a new block has inherited says nothing.
const MOST_INHERITED: usize = 64;

/// How surely the plan says which instance is referred to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Through a local value, a variable or a composite key.
    Guess,
    /// Indexed by the referrer's own key, unless a function hides between them.
    SameKey,
    Exact,
}

/// An attribute of a place that takes its value from one of `targets`, which all lie in one block.
pub struct Link {
    pub attribute: Text,
    pub targets: Vec<PlaceId>,
    pub strength: Strength,
}

pub struct Links {
    /// By place.
    pub outgoing: Vec<Vec<Link>>,
    /// By place: each referrer, and the position of its link.
    pub referrers: Vec<Vec<(PlaceId, usize)>>,
    /// By object: the objects whose values it holds, with the attribute.
    pub held: Vec<Vec<(Text, OldId)>>,
    /// The reverse of `held`.
    pub holders: Vec<Vec<(Text, OldId)>>,
}

impl Links {
    /// Also hides stale references in `cast`, if `may_shift`.
    pub fn new<'a>(cast: &mut Cast<'a>, may_shift: bool) -> Self {
        let plan = cast.plan;
        let routes: Vec<Routes<'a>> = (cast.blocks.iter())
            .map(|block| block.code.map(|code| routes::routes(plan, &block.address, code)).unwrap_or_default())
            .collect();
        let kinship = Kinship::new(cast, &routes);
        let mut outgoing: Vec<Vec<Link>> = cast.places.iter().map(|_| Vec::new()).collect();
        for (place, link) in if may_shift { stale::reveal(cast, &kinship) } else { Vec::new() } {
            outgoing[place].push(link);
        }
        let held = holdings(cast, &kinship);
        add_coded_links(cast, &routes, &held, &mut outgoing);

        let mut referrers = vec![Vec::new(); cast.places.len()];
        for (place, links) in outgoing.iter().enumerate() {
            for (position, link) in links.iter().enumerate() {
                link.targets.iter().for_each(|&target| referrers[target].push((place, position)));
            }
        }
        let mut holders = vec![Vec::new(); cast.olds.len()];
        for (holder, holdings) in held.iter().enumerate() {
            holdings.iter().for_each(|(attribute, old)| holders[*old].push((attribute.clone(), holder)));
        }
        Self { outgoing, referrers, held, holders }
    }

    pub fn held_at<'s>(&'s self, old: OldId, attribute: &'s Text) -> impl Iterator<Item = OldId> + Clone + 's {
        self.held[old].iter().filter(move |(name, _)| name == attribute).map(|(_, held)| *held)
    }
}

/// Which resource types refer to which, by the old state or the new code. Without it, equal values are chance.
pub struct Kinship {
    /// The referrer's type, its attribute, and the target's type.
    coded: FxHashSet<(Text, Text, Text)>,
    any: FxHashSet<(Text, Text)>,
    needed: FxHashSet<Text>,
}

impl Kinship {
    fn new(cast: &Cast<'_>, routes: &[Routes<'_>]) -> Self {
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

    fn is_needed(&self, type_name: &Text) -> bool {
        self.needed.contains(type_name)
    }

    fn may_need(&self, referrer: &Text, target: &Text) -> bool {
        self.any.contains(&(referrer.clone(), target.clone()))
    }
}

/// What each object holds in the attributes that the plan hides for its type.
fn holdings(cast: &Cast<'_>, kinship: &Kinship) -> Vec<Vec<(Text, OldId)>> {
    let mut gaps = FxHashMap::<&Text, FxHashSet<_>>::default();
    let mut seen = FxHashSet::default();
    for (id, place) in cast.places.iter().enumerate().filter(|(_, place)| seen.insert((place.block, place.shape))) {
        gaps.entry(&place.address().type_name).or_default().extend(&cast.shape(id).gaps);
    }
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
        let has_code = cast.plan.configuration.root.calls.len() + cast.plan.configuration.root.resources.len() > 0;
        // Of the attributes without an expression, only nested blocks can be set by `dynamic`.
        let may_refer = |attribute: &Text| match old.value().get(attribute) {
            Some(Value::List(items)) => matches!(items.first(), Some(Value::Map(_))),
            _ => !has_code && &**attribute != "id",
        };
        let gaps = gaps.get(type_name).into_iter().flatten();
        let sought: Mask =
            gaps.filter(|gap| gap.is_argument || may_refer(&gap.attribute)).map(|gap| gap.path).collect();
        if sought.is_empty() {
            continue;
        }
        old.value().each_leaf(Mask::NONE, |trail, leaf| {
            let Some(attribute) = trail.attribute().filter(|_| trail.is_under(&sought)) else { return };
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

fn add_coded_links<'a>(
    cast: &Cast<'a>,
    routes: &[Routes<'a>],
    held: &[Vec<(Text, OldId)>],
    outgoing: &mut [Vec<Link>],
) {
    let block_ids: FxHashMap<&Address, BlockId> =
        cast.blocks.iter().enumerate().map(|(id, block)| (&block.address, id)).collect();
    let held_by = |block: &Block<'_>| -> BTreeSet<(&Text, BlockId)> {
        block
            .olds
            .iter()
            .flat_map(|&old| &held[old])
            .map(|(attribute, held)| (attribute, cast.olds[*held].block))
            .collect()
    };
    // A new block may be any of those of its type that the code has lost.
    let mut held_by_orphans = FxHashMap::<&Text, BTreeSet<_>>::default();
    for block in cast.blocks.iter().filter(|block| block.places.is_empty()) {
        held_by_orphans.entry(&block.address.type_name).or_default().extend(held_by(block));
    }
    let mut targets = Targets::new(cast);
    for (id, (block, routes)) in cast.blocks.iter().zip(routes).enumerate() {
        let inherited = held_by_orphans.get(&block.address.type_name).filter(|held| held.len() <= MOST_INHERITED);
        let is_growing = block.places.iter().any(|&place| cast.places[place].occupant.is_none());
        let held_blocks =
            held_by(block).into_iter().chain(inherited.filter(|_| is_growing).into_iter().flatten().copied());
        let guessed = guessed_routes(cast, id, routes, &held_blocks.collect());
        let all = routes
            .known
            .iter()
            .map(|route| (route, Strength::Exact))
            .chain(guessed.iter().map(|route| (route, Strength::Guess)));
        let resolved: Vec<_> =
            all.filter_map(|(route, limit)| Some((route, limit, *block_ids.get(&route.target)?))).collect();
        for &place in &block.places {
            let revealed = outgoing[place].len();
            for &(route, limit, target) in &resolved {
                if cast.shape(place).gaps.iter().any(|gap| gap.attribute == route.attribute) {
                    let (found, strength) = targets.resolve(cast.places[place].address(), target, &route.selectors);
                    let link =
                        Link { attribute: route.attribute.clone(), targets: found, strength: strength.min(limit) };
                    merge(cast, &mut outgoing[place], revealed, link);
                }
            }
        }
    }
}

/// Keeps one link for each attribute and block. The first `revealed` links come from values, and need no second opinion.
fn merge(cast: &Cast<'_>, links: &mut Vec<Link>, revealed: usize, new: Link) {
    let block = |link: &Link| link.targets.first().map(|&target| cast.places[target].block);
    match links.iter().position(|link| link.attribute == new.attribute && block(link) == block(&new)) {
        None if new.targets.is_empty() => {}
        None => links.push(new),
        Some(known)
            if known < revealed || (new.strength == Strength::Guess && links[known].strength != Strength::Guess) => {}
        Some(known) => {
            let link = &mut links[known];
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
    cast: &Cast<'_>,
    id: BlockId,
    routes: &Routes<'_>,
    held: &BTreeSet<(&Text, BlockId)>,
) -> Vec<Route<'a>> {
    let block = &cast.blocks[id];
    let mut guessed = Vec::<Route<'a>>::new();
    for &(attribute, held) in held {
        let is_listed =
            block.code.is_some_and(|code| code.arguments.iter().any(|argument| argument.attribute == *attribute));
        if is_listed && !routes.hidden.contains(attribute) {
            continue;
        }
        for target in successors(cast, held).into_iter().filter(|&target| target != id) {
            let target = &cast.blocks[target].address;
            if routes.known.iter().chain(&guessed).any(|route| route.attribute == *attribute && route.target == *target)
            {
                continue;
            }
            let shared =
                block.address.module.iter().zip(target.module.iter()).take_while(|(own, other)| own == other).count();
            let selectors = (0..=target.module.len())
                .map(|level| if level < shared { Selector::Enclosing(level) } else { Selector::Unknown });
            guessed.push(Route {
                attribute: attribute.clone(),
                target: target.clone(),
                selectors: selectors.collect(),
            });
        }
    }
    guessed
}

/// The block itself, or if the code no longer has it, the new blocks of its type.
fn successors(cast: &Cast<'_>, id: BlockId) -> Vec<BlockId> {
    if !cast.blocks[id].places.is_empty() {
        return vec![id];
    }
    let is_new = |&other: &BlockId| {
        let other = &cast.blocks[other];
        other.address.type_name == cast.blocks[id].address.type_name
            && other.places.iter().any(|&place| cast.places[place].occupant.is_none())
    };
    (0..cast.blocks.len()).filter(is_new).take(MOST_SUCCESSORS).collect()
}
