//! Finds the members, which are the sets of objects that were made for one item of a list.
//!
//! Objects are in one member if any of these holds:
//!
//! - They lie in the same module instance, such as `module.site[0]`, and in no list inside it.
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
pub struct ListItemId {
    /// This is equal for everything under one key of one block, such as all that lies in `module.site[0]`.
    pub within_block: u64,
    /// This is also equal across blocks that are in step, such as `web[0]` and `disk[0]`.
    pub across_blocks_in_step: u64,
}

impl ListItemId {
    /// Whether its list is in step with others, or may be. Only then do the two digests differ.
    pub fn is_in_step(self) -> bool {
        self.across_blocks_in_step != self.within_block
    }
}

pub struct Members {
    pub prior_items: ByPrior<Option<ListItemId>>,
    pub planned_items: ByPlanned<Option<ListItemId>>,
    /// The references that connect exactly one object with exactly one other. The referrer comes first.
    pub one_to_one: FxHashSet<(PriorId, PriorId)>,
    /// For each object, the first object of its member.
    pub first_of_member: ByPrior<PriorId>,
}

/// A resource or module call with `count` or `for_each`, and one of its keys.
type KeyInList<'a> = Option<(Target, &'a Key)>;

impl Members {
    pub fn new(instances: &Instances<'_>, references: &References) -> Self {
        let old_keys = innermost_keys(instances.priors.iter().map(|prior| &prior.real_address));
        let new_keys = innermost_keys(instances.planned.iter().map(|planned| planned.address()));
        let lists = lists_in_step(instances, &old_keys, &new_keys);
        let item = |key: &KeyInList<'_>| {
            let (list, key) = key.as_ref()?;
            let within_block = FxBuildHasher.hash_one((list, key));
            let across_blocks_in_step =
                lists.get(list).map_or(within_block, |shared| FxBuildHasher.hash_one((shared, key)));
            Some(ListItemId { within_block, across_blocks_in_step })
        };
        let mut prior_items: ByPrior<_> = old_keys.iter().map(item).collect();

        // A module call without a key is a member too if it disappears, as when `module.bob` gives way to `module.cy`.
        let new_modules: FxHashSet<_> =
            instances.planned.iter().flat_map(|planned| planned.address().module_prefixes()).collect();
        for (item, prior) in prior_items.iter_mut().zip(&instances.priors) {
            let module = &*prior.real_address.module;
            if item.is_none() && !module.is_empty() && !new_modules.contains(module) {
                let digest = FxBuildHasher.hash_one(module);
                *item = Some(ListItemId { within_block: digest, across_blocks_in_step: digest });
            }
        }
        let one_to_one = one_to_one_references(instances, references);
        let items =
            prior_items.iter_enumerated().filter_map(|(prior, item)| Some((prior, (*item)?.across_blocks_in_step)));
        let first_of_member = join(instances, one_to_one.iter().copied(), items);
        Self { prior_items, planned_items: new_keys.iter().map(item).collect(), one_to_one, first_of_member }
    }
}

/// Joins the objects that a reference or an equal digest connects, directly or through others. For each object, it
/// returns the first object of its set.
pub fn join(
    instances: &Instances<'_>,
    one_to_one: impl Iterator<Item = (PriorId, PriorId)>,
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
    for (left, right) in one_to_one.chain(same_digest) {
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
        let stays_on_count = matches!(after.iter().next()?, Key::Index(_));
        if before.is_empty() || (stays_on_count && before.len() < 2) {
            return None;
        }
        // Equal indexes prove nothing, so for `count` we also require that the expressions use the same names.
        let mut counted = None;
        if stays_on_count {
            counted = Some(instances.plan.configuration.counted(list).filter(|names| !names.is_empty())?);
        }
        Some((list, FxBuildHasher.hash_one((list.parent(), sum(before), sum(after), counted))))
    };
    lists.into_iter().filter_map(digest).collect()
}

/// A volume that just one database refers to is in that database's member. A network that they all refer to is in none.
fn one_to_one_references(instances: &Instances<'_>, references: &References) -> FxHashSet<(PriorId, PriorId)> {
    let block = |prior: PriorId| instances[prior].block;
    let all = references.old_references.iter_enumerated();
    let edges = all.flat_map(|(holder, held)| held.iter().map(move |&(_, target)| (holder, target)));
    let edges: Vec<_> = edges.sorted_unstable().dedup().collect();

    // The references between two blocks are not one to one if any object of either has two partners in the other.
    let (mut partners, mut shared) = (FxHashSet::<(PriorId, BlockId)>::default(), FxHashSet::default());
    for &(holder, target) in &edges {
        let is_first_of_holder = partners.insert((holder, block(target)));
        let is_first_of_target = partners.insert((target, block(holder)));
        if !is_first_of_holder || !is_first_of_target {
            shared.insert((block(holder), block(target)));
        }
    }
    // References between blocks with one object would join a whole configuration into one member. So they count only
    // if both objects lose their addresses, and nothing else refers to the target.
    let joins_a_member = |holder: PriorId, target: PriorId| {
        let is_in_list = |prior: PriorId| instances.old_block(prior).priors.len() > 1;
        let loses_address = |prior: PriorId| instances[prior].planned_at.is_none() || instances[prior].was_moved();
        let is_only_holder = || references.old_referrers[target].iter().all(|&(_, referrer)| referrer == holder);
        (is_in_list(holder) && is_in_list(target))
            || (loses_address(holder) && loses_address(target) && is_only_holder())
    };
    let unshared = edges.into_iter().filter(|&(holder, target)| !shared.contains(&(block(holder), block(target))));
    unshared.filter(|&(holder, target)| joins_a_member(holder, target)).collect()
}
