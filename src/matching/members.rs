//! Finds the members, which are the sets of objects that were made for one item of a list.
//!
//! Objects are in one member if any of these holds:
//!
//! - They lie in the same module instance, such as `module.site[0]`.
//! - They have the same key in blocks that are *in step*, which means that the blocks seem to count the same list.
//! - One refers to the other and to no other object of that block, as a server refers to its disk.

use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{BlockId, ByPlanned, ByPrior, Instances, PriorId, References};
use crate::address::{Address, Key, Target};
use crate::base::text::mix;

/// Digests of the item of a `count` or `for_each` that an object or instance belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Item {
    /// This is equal for everything under one key of one block, such as all that lies in `module.site[0]`.
    pub in_block: u64,
    /// This is also equal across blocks that are in step, such as `web[0]` and `disk[0]`.
    pub across_blocks: u64,
}

pub struct Members {
    pub prior_items: ByPrior<Option<Item>>,
    pub planned_items: ByPlanned<Option<Item>>,
    /// The references that tie exactly one object to exactly one other. The referrer comes first.
    pub ties: FxHashSet<(PriorId, PriorId)>,
    /// For each object, the first object of its member.
    pub of: ByPrior<PriorId>,
}

/// A resource or module call with `count` or `for_each`, and one of its keys.
type KeyInList<'a> = Option<(Target, &'a Key)>;

impl Members {
    pub fn new(instances: &Instances<'_>, references: &References) -> Self {
        let old_keys = innermost_keys(instances.priors.iter().map(|prior| &prior.origin));
        let new_keys = innermost_keys(instances.planned.iter().map(|planned| planned.address()));
        let lists = lists_in_step(instances, &old_keys, &new_keys);
        let item = |key: &KeyInList<'_>| {
            let (list, key) = key.as_ref()?;
            let in_block = FxBuildHasher.hash_one((list, key));
            let across_blocks = lists.get(list).map_or(in_block, |shared| FxBuildHasher.hash_one((shared, key)));
            Some(Item { in_block, across_blocks })
        };
        let mut prior_items: ByPrior<_> = old_keys.iter().map(item).collect();

        // A module call without a key is a member too if it disappears, as when `module.bob` gives way to `module.cy`.
        let new_modules: FxHashSet<_> =
            instances.planned.iter().flat_map(|planned| planned.address().module_prefixes()).collect();
        for (item, prior) in prior_items.iter_mut().zip(&instances.priors) {
            let module = &*prior.origin.module;
            if item.is_none() && !module.is_empty() && !new_modules.contains(module) {
                let digest = FxBuildHasher.hash_one(module);
                *item = Some(Item { in_block: digest, across_blocks: digest });
            }
        }
        let ties = one_to_one_references(instances, references);
        let items = prior_items.iter_enumerated().filter_map(|(prior, item)| Some((prior, (*item)?.across_blocks)));
        let of = join(instances, ties.iter().copied(), items);
        Self { prior_items, planned_items: new_keys.iter().map(item).collect(), ties, of }
    }
}

/// Joins the objects that a tie or an equal digest connects, directly or through others. For each object, it returns
/// the first object of its set.
pub fn join(
    instances: &Instances<'_>,
    ties: impl Iterator<Item = (PriorId, PriorId)>,
    digests: impl Iterator<Item = (PriorId, u64)>,
) -> ByPrior<PriorId> {
    fn root(parents: &mut ByPrior<PriorId>, mut prior: PriorId) -> PriorId {
        while parents[prior] != prior {
            parents[prior] = parents[parents[prior]];
            prior = parents[prior];
        }
        prior
    }
    let mut first_with_digest = FxHashMap::default();
    let same_digest = digests.map(|(prior, digest)| (*first_with_digest.entry(digest).or_insert(prior), prior));
    let mut parents: ByPrior<PriorId> = instances.priors.indices().collect();
    for (left, right) in ties.chain(same_digest) {
        let (left, right) = (root(&mut parents, left), root(&mut parents, right));
        parents[left.max(right)] = left.min(right);
    }
    instances.priors.indices().map(|prior| root(&mut parents, prior)).collect()
}

/// The innermost list around each address, with the address's key in it. Inside a module, a resource with one instance
/// is no list, so `module.site[2].aws_eip.this[0]` gives key 2 of `module.site`.
fn innermost_keys<'a>(addresses: impl Iterator<Item = &'a Address> + Clone) -> Vec<KeyInList<'a>> {
    let resource = |address: &'a Address| (&address.module, &address.type_name, &address.name);
    let keyed = addresses.clone().filter(|address| address.key != Key::None);
    let sizes = keyed.counts_by_with_hasher(resource, FxBuildHasher);
    let key_in_list = |address: &'a Address| {
        let keyed_module = address.module.iter().rposition(|call| call.key != Key::None);
        let is_list = address.key != Key::None && (address.module.is_empty() || sizes[&resource(address)] > 1);
        let level = if is_list { address.module.len() } else { keyed_module? };
        Some((address.list_at(level), address.keys().nth(level)?))
    };
    addresses.map(key_in_list).collect()
}

/// Gives a digest to each list that may be in step with others. Two lists get the same digest if they lie in the same
/// module instance, had the same keys, and will have the same keys.
fn lists_in_step<'l>(
    instances: &Instances<'_>,
    old_keys: &'l [KeyInList<'_>],
    new_keys: &'l [KeyInList<'_>],
) -> FxHashMap<&'l Target, u64> {
    let mut lists = FxHashMap::<&Target, [FxHashSet<&Key>; 2]>::default();
    for (side, keys) in [old_keys, new_keys].into_iter().enumerate() {
        for (list, key) in keys.iter().flatten() {
            lists.entry(list).or_default()[side].insert(key);
        }
    }
    let sum =
        |keys: FxHashSet<&Key>| keys.iter().fold(0, |sum, key| mix(1, FxBuildHasher.hash_one(key)).wrapping_add(sum));
    let digest = |(list, [before, after]): (&'l Target, [FxHashSet<&Key>; 2])| {
        // Any two lists of one length have the same indexes. So those that stay on `count` must count the same thing.
        let counted = match after.iter().next()? {
            _ if before.is_empty() => return None,
            Key::Index(_) if before.len() < 2 => return None,
            Key::Index(_) => Some(instances.plan.configuration.counted(list).filter(|names| !names.is_empty())?),
            _ => None,
        };
        Some((list, FxBuildHasher.hash_one((list.parent(), sum(before), sum(after), counted))))
    };
    lists.into_iter().filter_map(digest).collect()
}

/// A volume that just one database refers to is in that database's member. A network that they all refer to is in none.
fn one_to_one_references(instances: &Instances<'_>, references: &References) -> FxHashSet<(PriorId, PriorId)> {
    let block = |prior: PriorId| instances[prior].block;
    let all = references.held.iter_enumerated();
    let edges = all.flat_map(|(holder, held)| held.iter().map(move |&(_, target)| (holder, target)));
    let edges: Vec<_> = edges.sorted_unstable().dedup().collect();

    // Two blocks are not tied one to one if any object of either has two partners in the other.
    let (mut partners, mut shared) = (FxHashSet::<(PriorId, BlockId)>::default(), FxHashSet::default());
    for &(holder, target) in &edges {
        let are_first = [partners.insert((holder, block(target))), partners.insert((target, block(holder)))];
        if are_first.contains(&false) {
            shared.insert((block(holder), block(target)));
        }
    }
    // References between blocks with one object would join a whole configuration into one member. So they count only
    // if both objects lose their addresses, and nothing else refers to the target.
    let is_tie = |holder: PriorId, target: PriorId| {
        let is_in_list = |prior: PriorId| instances.old_block(prior).priors.len() > 1;
        let loses_address = |prior: PriorId| instances[prior].planned_at.is_none() || instances[prior].was_moved();
        let is_only_holder = || references.holders[target].iter().all(|&(_, referrer)| referrer == holder);
        (is_in_list(holder) && is_in_list(target))
            || (loses_address(holder) && loses_address(target) && is_only_holder())
    };
    let unshared = edges.into_iter().filter(|&(holder, target)| !shared.contains(&(block(holder), block(target))));
    unshared.filter(|&(holder, target)| is_tie(holder, target)).collect()
}
