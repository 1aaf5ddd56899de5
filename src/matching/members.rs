//! The objects that belong together: tied by references, in one module instance, or counted in step.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::instances::{BlockId, ByPlanned, ByPrior, Instances, PriorId};
use super::references::References;
use crate::base::text::mix;
use crate::model::address::{Address, Key, Target};

/// Which item of which `count` or `for_each` an instance belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Item {
    /// Equal for the instances in one module instance.
    pub own: u64,
    /// Equal across the blocks that are counted in step too.
    pub in_step: u64,
}

pub struct Members {
    pub prior_items: ByPrior<Option<Item>>,
    pub planned_items: ByPlanned<Option<Item>>,
    /// The references that tie one object to one other, holder first.
    pub ties: FxHashSet<(PriorId, PriorId)>,
    /// For each object, the one that stands for its member.
    pub of: ByPrior<PriorId>,
}

impl Members {
    pub fn new(instances: &Instances<'_>, references: &References) -> Self {
        let priors = items(instances.priors.iter().map(|prior| &prior.origin));
        let planned = items(instances.planned.iter().map(|planned| planned.address()));
        let lists = lists_in_step(instances, &priors, &planned);
        let item = |found: &Option<(Target, &Key)>| {
            let (list, key) = found.as_ref()?;
            let own = FxBuildHasher.hash_one((list, key));
            Some(Item { own, in_step: lists.get(list).map_or(own, |class| FxBuildHasher.hash_one((class, key))) })
        };
        let mut prior_items: ByPrior<_> = priors.iter().map(item).collect();
        // A module without a key is a member only when it goes as a whole.
        let lasting: FxHashSet<_> = instances.planned.iter().flat_map(|own| own.address().module_prefixes()).collect();
        for (item, prior) in prior_items.iter_mut().zip(&instances.priors) {
            let module = &*prior.origin.module;
            if item.is_none() && !module.is_empty() && !lasting.contains(module) {
                let own = FxBuildHasher.hash_one(module);
                *item = Some(Item { own, in_step: own });
            }
        }
        let ties = one_to_one(instances, references);
        let in_step = prior_items.iter_enumerated().filter_map(|(prior, item)| Some((item.as_ref()?.in_step, prior)));
        let of = join(instances, ties.iter().copied().chain(alike(in_step)));
        Self { prior_items, planned_items: planned.iter().map(item).collect(), ties, of }
    }
}

/// Ties each object to the first one with the same digest.
pub fn alike(objects: impl Iterator<Item = (u64, PriorId)>) -> impl Iterator<Item = (PriorId, PriorId)> {
    let mut firsts = FxHashMap::default();
    objects.map(move |(digest, prior)| (*firsts.entry(digest).or_insert(prior), prior))
}

/// For each object, the first of those that it is tied to, directly or not.
pub fn join(instances: &Instances<'_>, ties: impl Iterator<Item = (PriorId, PriorId)>) -> ByPrior<PriorId> {
    fn root(parents: &mut ByPrior<PriorId>, mut prior: PriorId) -> PriorId {
        while parents[prior] != prior {
            parents[prior] = parents[parents[prior]];
            prior = parents[prior];
        }
        prior
    }
    let mut parents: ByPrior<PriorId> = instances.priors.indices().collect();
    for (a, b) in ties {
        let (a, b) = (root(&mut parents, a), root(&mut parents, b));
        parents[a.max(b)] = a.min(b);
    }
    instances.priors.indices().map(|prior| root(&mut parents, prior)).collect()
}

/// The innermost list around each address, and its key there. A resource with one instance in a module is no list.
fn items<'a>(addresses: impl Iterator<Item = &'a Address>) -> Vec<Option<(Target, &'a Key)>> {
    let addresses: Vec<&Address> = addresses.collect();
    let mut sizes = FxHashMap::<_, usize>::default();
    let resource = |address: &'a Address| (&address.module, &address.type_name, &address.name);
    addresses.iter().filter(|own| own.key != Key::None).for_each(|own| *sizes.entry(resource(own)).or_default() += 1);
    let item = |address: &&'a Address| {
        let in_module = address.module.iter().rposition(|step| step.key != Key::None);
        let is_listed = address.key != Key::None && (address.module.is_empty() || sizes[&resource(address)] > 1);
        let level = if is_listed { address.module.len() } else { in_module? };
        Some((address.list_at(level), address.keys().nth(level)?))
    };
    addresses.iter().map(item).collect()
}

/// A digest for each list, equal for those in one module that have the same keys before, and the same keys after.
/// Equal indexes say little, so lists that stay on `count` must count the same thing too.
fn lists_in_step<'l>(
    instances: &Instances<'_>,
    priors: &'l [Option<(Target, &Key)>],
    planned: &'l [Option<(Target, &Key)>],
) -> FxHashMap<&'l Target, u64> {
    let mut lists = FxHashMap::<&Target, [FxHashSet<&Key>; 2]>::default();
    for (side, items) in [priors, planned].into_iter().enumerate() {
        for (list, key) in items.iter().flatten() {
            lists.entry(list).or_default()[side].insert(key);
        }
    }
    let class = |(list, [before, after]): (&'l Target, [FxHashSet<&Key>; 2])| {
        let counted = match after.iter().next()? {
            Key::Index(_) if before.len() < 2 => return None,
            _ if before.is_empty() => return None,
            Key::Index(_) => Some(instances.plan.configuration.counted(list).filter(|names| !names.is_empty())?),
            _ => None,
        };
        let sum = |keys: FxHashSet<&Key>| {
            keys.iter().fold(0, |sum, key| mix(1, FxBuildHasher.hash_one(key)).wrapping_add(sum))
        };
        Some((list, FxBuildHasher.hash_one((list.parent(), sum(before), sum(after), counted))))
    };
    lists.into_iter().filter_map(class).collect()
}

/// A volume that one database holds is that database's; a network that all of them hold is nobody's.
fn one_to_one(instances: &Instances<'_>, references: &References) -> FxHashSet<(PriorId, PriorId)> {
    let block = |prior: PriorId| instances.priors[prior].block;
    let mut edges: Vec<_> = references
        .held
        .iter_enumerated()
        .flat_map(|(holder, held)| held.iter().map(move |own| (holder, own.1)))
        .collect();
    edges.sort_unstable();
    edges.dedup();
    let (mut ends, mut shared) = (FxHashSet::<(PriorId, BlockId)>::default(), FxHashSet::default());
    for &(holder, held) in &edges {
        let are_first = [ends.insert((holder, block(held))), ends.insert((held, block(holder)))];
        if are_first.contains(&false) {
            shared.insert((block(holder), block(held)));
        }
    }
    // Lone objects would all be one member, so they count only where one that goes is alone in holding another.
    let is_own = |holder: PriorId, held: PriorId| {
        let goes = |prior: PriorId| instances.priors[prior].planned_at.is_none() || instances.priors[prior].was_moved();
        let is_listed = |prior: PriorId| instances.blocks[block(prior)].priors.len() > 1;
        let is_sole_holder = references.holders[held].iter().all(|own| own.1 == holder);
        (is_listed(holder) && is_listed(held)) || (goes(holder) && goes(held) && is_sole_holder)
    };
    edges.into_iter().filter(|&(a, b)| !shared.contains(&(block(a), block(b))) && is_own(a, b)).collect()
}
