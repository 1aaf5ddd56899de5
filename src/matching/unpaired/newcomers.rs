//! Collects what the unpaired objects have in common with their newcomers. `removed.rs` draws the conclusions.
//!
//! An object's *newcomers* are the free instances that it could move to. They have its type and, if its block keeps
//! other objects, its block's name too. That type, or type and name, is the object's *scope*.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::Address;
use crate::base::text::{digest, digest_without_digits, mix};
use crate::matching::identity::{AttributeValue, is_word};
use crate::matching::{Assignment, Candidates, Instances, PriorId};
use crate::model::value::{Mask, Path};

pub struct Newcomers<'n, 'a> {
    assignment: &'n Assignment<'a>,
    /// The unpaired objects with their newcomers, by [`scope_of`]. Objects without a newcomer are left out.
    pub by_scope: FxHashMap<u64, Candidates>,
    /// For each scope: the attributes that are unknown in at least one newcomer.
    unknown: FxHashMap<u64, FxHashSet<Path>>,
    /// The members that share something with a newcomer which no paired object of their block shares.
    resembling: FxHashSet<PriorId>,
    /// The members whose keys may only be getting other numbers, as when `2-large` becomes `1-large`.
    renumbered: FxHashSet<PriorId>,
}

impl<'n, 'a> Newcomers<'n, 'a> {
    pub fn new(assignment: &'n Assignment<'a>) -> Self {
        let instances = assignment.instances;
        let (unknown, resembling, renumbered) = Default::default();
        let mut newcomers = Self { assignment, by_scope: FxHashMap::default(), unknown, resembling, renumbered };
        let mut by_scope = FxHashMap::<u64, Candidates>::default();
        for prior in assignment.unpaired() {
            by_scope.entry(scope_of(instances, prior)).or_default().priors.push(prior);
        }
        for planned in assignment.free() {
            for scope in scopes(instances[planned].address()) {
                let Some(candidates) = by_scope.get_mut(&scope) else { continue };
                candidates.planned.push(planned);
                let unknown = instances.mask(planned).possible_references.iter().map(|value| value.path);
                newcomers.unknown.entry(scope).or_default().extend(unknown);
            }
        }
        by_scope.retain(|_, candidates| !candidates.planned.is_empty());
        by_scope.values().for_each(|candidates| newcomers.mark_resembling(candidates));
        Self { by_scope, ..newcomers }
    }

    /// Fills `resembling` and `renumbered` for one scope.
    fn mark_resembling(&mut self, candidates: &Candidates) {
        let (assignment, instances, identities) =
            (self.assignment, self.assignment.instances, self.assignment.identities);
        let keys_without_digits =
            |address: &Address| address.key_names().map(|key| digest_without_digits(key)).reduce(mix);
        let (mut of_newcomers, mut new_keys) = (FxHashSet::default(), FxHashSet::default());
        for &planned in &candidates.planned {
            let address = instances[planned].address();
            new_keys.extend(keys_without_digits(address));
            of_newcomers
                .extend(keys_and_values(address, identities.of_planned(planned)).chain([address.name.digest()]));
            of_newcomers.extend(assignment.neighbours_of_planned(planned).iter().map(|(digest, _)| digest));
        }
        let shared_with_newcomers = |prior: PriorId| {
            let of_object = keys_and_values(instances[prior].address(), identities.of_prior(prior));
            of_object.chain(assignment.neighbours_of_prior(prior)).filter(|digest| of_newcomers.contains(digest))
        };
        // What a paired object of the block shares with the newcomers too, such as `protocol = "tcp"`, is common and
        // shows nothing.
        let mut common_by_block = FxHashMap::<_, FxHashSet<u64>>::default();
        for &prior in &candidates.priors {
            let (address, block) = (instances[prior].address(), instances.old_block(prior));
            let common = common_by_block.entry(instances[prior].block).or_insert_with(|| {
                let paired = block.priors.iter().copied().filter(|&sibling| !assignment.is_unpaired(sibling));
                paired.flat_map(shared_with_newcomers).collect()
            });
            let is_uncommon = |digest: u64| of_newcomers.contains(&digest) && !common.contains(&digest);

            // The keys differ only in digits, and a group of objects shares a value with the newcomers that no paired
            // object has. For the key `2-large`, that may be `pool = "large"`.
            let is_shared_by_a_group = |value: &AttributeValue<'_>| {
                !value.is_unique && !value.is_called_setting() && is_uncommon(value.digest)
            };
            let is_renumbered = keys_without_digits(address).is_some_and(|keys| new_keys.contains(&keys))
                && identities.of_prior(prior).iter().any(is_shared_by_a_group);
            // Every module instance of a counted call has the same keys inside, so such a key is always common. It
            // counts as a resemblance all the same, because the call's list may have shifted.
            let keeps_key_in_counted_module = address.module.iter().any(|call| call.key.is_position())
                && address.key_names().any(|key| of_newcomers.contains(&key.digest()));
            // The block is gone, and one of the same name appears elsewhere, as when it is moved into a module.
            let keeps_block_name = block.planned.is_empty() && of_newcomers.contains(&address.name.digest());

            let member = assignment.members.first_of_member[prior];
            self.renumbered.extend(is_renumbered.then_some(member));
            if keeps_key_in_counted_module || keeps_block_name || shared_with_newcomers(prior).any(is_uncommon) {
                self.resembling.insert(member);
            }
        }
    }

    /// Whether a newcomer has something in common with the object's member, and no paired object has that too.
    pub fn resemble_member_of(&self, prior: PriorId) -> bool {
        self.resembling.contains(&self.assignment.members.first_of_member[prior])
    }

    /// Whether a newcomer may be the object's member under a key with other numbers.
    pub fn may_renumber_member_of(&self, prior: PriorId) -> bool {
        self.renumbered.contains(&self.assignment.members.first_of_member[prior])
    }

    /// The paths of those of the object's values that are unknown until apply in at least one of its newcomers.
    pub fn unknown_paths(&self, prior: PriorId) -> FxHashSet<Path> {
        let (instances, mut paths) = (self.assignment.instances, FxHashSet::default());
        let Some(unknown) = self.unknown.get(&scope_of(instances, prior)) else { return paths };
        instances[prior].value().each_leaf(Mask::NONE, |trail, _| {
            if trail.upwards().any(|(_, path)| unknown.contains(&path)) {
                paths.insert(trail.path);
            }
        });
        paths
    }
}

/// The two scopes that an address lies in: that of its type and name, and that of its type.
fn scopes(address: &Address) -> [u64; 2] {
    [mix(address.type_name.digest(), address.name.digest()), address.type_name.digest()]
}

/// Where an object's newcomers are. If its block keeps other objects, it is not meant for a block with another name.
fn scope_of(instances: &Instances<'_>, prior: PriorId) -> u64 {
    let [same_name, same_type] = scopes(instances[prior].address());
    if instances.old_block(prior).keeps_an_address { same_name } else { same_type }
}

/// Digests of what an object and a newcomer may have in common: the keys of the address, the words in those keys, and
/// the values that are not settings.
fn keys_and_values(address: &Address, values: &[AttributeValue<'_>]) -> impl Iterator<Item = u64> {
    let words = address.key_names().flat_map(|key| key.split(|c: char| !c.is_alphanumeric()));
    let words = words.filter(|word| is_word(word) && word.contains(char::is_alphabetic)).map(digest);
    let values = values.iter().filter(|value| !value.is_called_setting()).map(|value| value.digest);
    address.key_names().map(|key| key.digest()).chain(words).chain(values)
}
