//! Finds the unpaired objects that are evidently meant to be destroyed, so that they raise no doubt.
//!
//! A mistake here lets a harmful plan pass. So each rule needs positive evidence that none of the object's *newcomers*
//! is the same object. Its newcomers are the free instances that it could move to.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::{Address, Key};
use crate::base::text::{Text, digest, digest_without_digits, mix};
use crate::matching::identity::{AttributeValue, is_word, key_contains};
use crate::matching::limits::MOST_SUCCESSORS;
use crate::matching::lookup::with_equal_values;
use crate::matching::outputs::OutputName;
use crate::matching::{Assignment, Candidates, Instances, Meaning, PlannedId, PriorId, meaning};
use crate::model::value::compare::loose_digest;
use crate::model::value::{Mask, Path, Value};

/// `hinted` are the objects that a hint says are meant to go.
pub fn find(assignment: &Assignment<'_>, hinted: &FxHashSet<PriorId>) -> FxHashSet<PriorId> {
    let (newcomers, member_of) = (Newcomers::new(assignment), &assignment.members.of);
    let with_unrelated_keys = newcomers.objects_with_unrelated_keys();
    let is_removed = |prior: &PriorId| {
        hinted.contains(prior)
            || with_unrelated_keys.contains(prior)
            || newcomers.has_lost_its_name(*prior)
            || newcomers.is_dropped_from_outputs(*prior)
            || newcomers.has_lost_its_block_and_names(*prior)
    };
    let mut removed: FxHashSet<PriorId> = assignment.unpaired().filter(is_removed).collect();

    // A removed object takes the rest of its member along, unless some part of that member is kept.
    let mut removed_members: FxHashSet<PriorId> = removed.iter().map(|&prior| member_of[prior]).collect();
    for pair in assignment.pairs() {
        removed_members.remove(&member_of[pair.prior]);
    }
    removed.extend(assignment.unpaired().filter(|&prior| removed_members.contains(&member_of[prior])));
    add_dependents(assignment, &mut removed);
    removed.extend(newcomers.objects_of_unrelated_blocks());
    removed.extend(newcomers.superseded_secrets());
    removed
}

/// Adds the unpaired objects that have an attribute which refers only to removed objects, such as a removed user's
/// grants.
fn add_dependents(assignment: &Assignment<'_>, removed: &mut FxHashSet<PriorId>) {
    let (references, mut remaining_targets) = (assignment.references, FxHashMap::default());
    let mut pending: Vec<PriorId> = removed.iter().copied().collect();
    while let Some(prior) = pending.pop() {
        for (attribute, holder) in &references.holders[prior] {
            let count = || references.held_at(*holder, attribute).count();
            let remaining = remaining_targets.entry((holder, attribute)).or_insert_with(count);
            *remaining -= 1;
            if *remaining == 0 && assignment.is_unpaired(*holder) && removed.insert(*holder) {
                pending.push(*holder);
            }
        }
    }
}

struct Newcomers<'n, 'a> {
    assignment: &'n Assignment<'a>,
    /// The unpaired objects with their newcomers, by [`scope_of`]. Objects without a newcomer are left out.
    by_scope: FxHashMap<u64, Candidates>,
    /// For each scope: the attributes that are unknown in at least one newcomer.
    unknown: FxHashMap<u64, FxHashSet<Path>>,
    /// The members that share something with a newcomer which no paired object of their block shares.
    resembling: FxHashSet<PriorId>,
    /// The members of a pool whose keys may only be getting other numbers, as from `2-large` to `1-large`.
    renumbered: FxHashSet<PriorId>,
}

impl<'n, 'a> Newcomers<'n, 'a> {
    fn new(assignment: &'n Assignment<'a>) -> Self {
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
                let unknown = instances.mask(planned).unknowns.iter().map(|value| value.path);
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
        let (mut new_traits, mut new_keys) = (FxHashSet::default(), FxHashSet::default());
        for &planned in &candidates.planned {
            let address = instances[planned].address();
            new_keys.extend(keys_without_digits(address));
            new_traits.extend(traits(address, identities.of_planned(planned)).chain([address.name.digest()]));
            new_traits.extend(assignment.neighbours_of_planned(planned).iter().map(|(digest, _)| digest));
        }
        let shared_with_newcomers = |prior: PriorId| {
            let traits = traits(instances[prior].address(), identities.of_prior(prior));
            traits.chain(assignment.neighbours_of_prior(prior)).filter(|digest| new_traits.contains(digest))
        };
        // What a paired object shares with the newcomers too, such as `protocol = "tcp"`, is ordinary and shows
        // nothing.
        let mut ordinary_by_block = FxHashMap::<_, FxHashSet<u64>>::default();
        for &prior in &candidates.priors {
            let (address, block) = (instances[prior].address(), instances.old_block(prior));
            let ordinary = ordinary_by_block.entry(instances[prior].block).or_insert_with(|| {
                let paired = block.priors.iter().copied().filter(|&sibling| !assignment.is_unpaired(sibling));
                paired.flat_map(shared_with_newcomers).collect()
            });
            let is_distinctive = |digest: u64| new_traits.contains(&digest) && !ordinary.contains(&digest);

            // Several objects share a distinctive value such as `pool = "large"`, and the keys differ only in digits.
            let names_pool = |value: &AttributeValue<'_>| {
                !value.is_unique && !value.is_called_setting() && is_distinctive(value.digest)
            };
            let is_renumbered = keys_without_digits(address).is_some_and(|keys| new_keys.contains(&keys))
                && identities.of_prior(prior).iter().any(names_pool);
            // All instances of a counted module have the same keys inside, so a key is ordinary there. But the module's
            // list may have shifted, so it counts all the same.
            let keeps_key_in_counted_module = address.module.iter().any(|call| call.key.is_position())
                && address.key_names().any(|key| new_traits.contains(&key.digest()));
            let keeps_block_name = block.planned.is_empty() && new_traits.contains(&address.name.digest());

            let member = assignment.members.of[prior];
            self.renumbered.extend(is_renumbered.then_some(member));
            if keeps_key_in_counted_module || keeps_block_name || shared_with_newcomers(prior).any(is_distinctive) {
                self.resembling.insert(member);
            }
        }
    }

    fn resemble(&self, prior: PriorId) -> bool {
        self.resembling.contains(&self.assignment.members.of[prior])
    }

    /// The paths of those of the object's values that are unknown until apply in at least one of its newcomers.
    fn paths_unknown_in_newcomers(&self, prior: PriorId) -> FxHashSet<Path> {
        let (instances, mut paths) = (self.assignment.instances, FxHashSet::default());
        let Some(unknown) = self.unknown.get(&scope_of(instances, prior)) else { return paths };
        instances[prior].value().each_leaf(Mask::NONE, |trail, _| {
            if trail.upwards().any(|(_, path)| unknown.contains(&path)) {
                paths.insert(trail.path);
            }
        });
        paths
    }

    /// Whether the object was the only one of a block that is gone, and no instance of its type has any of its names.
    /// A name that is unknown in a newcomer may still turn up there, so at least one must be known to be gone.
    fn has_lost_its_block_and_names(&self, prior: PriorId) -> bool {
        let values = self.assignment.identities.of_prior(prior).iter();
        let mut names =
            values.filter(|value| value.attribute.is_alone && value.attribute.is_on_both_sides && value.may_be_name());
        let unknown_in_newcomers = LazyCell::new(|| self.paths_unknown_in_newcomers(prior));
        self.assignment.instances.old_block(prior).planned.is_empty()
            && names.clone().all(|name| !name.is_kept && !name.follows_index())
            && names.any(|name| !unknown_in_newcomers.contains(&name.path))
    }

    /// Whether one of the object's names is known to be nowhere in the new code.
    fn has_lost_its_name(&self, prior: PriorId) -> bool {
        let (assignment, object) = (self.assignment, &self.assignment.instances[prior]);
        let unknown_in_newcomers = LazyCell::new(|| self.paths_unknown_in_newcomers(prior));
        assignment.identities.lost_names(prior).any(|name| {
            let is_made_from_key = key_contains(&object.origin, name.leaf);
            if unknown_in_newcomers.contains(&name.path) {
                // A newcomer may turn out to have this name, unless it is `bob-x1` at `["bob"]` and they are unlike
                // Bob.
                is_made_from_key && !self.resemble(prior)
            } else {
                // A name that is made from a renumbered key changes with the key, so its loss shows nothing.
                !(is_made_from_key && self.renumbered.contains(&assignment.members.of[prior]))
            }
        })
    }

    /// Whether every output that had the object under a name drops that name, and keeps others.
    fn is_dropped_from_outputs(&self, prior: PriorId) -> bool {
        let (names, address) = (self.assignment.output_names().of(prior), &self.assignment.instances[prior].origin);
        // An output that uses the block's keys also drops the name of a member that only gets another key.
        let may_be_rekeyed =
            |name: &OutputName| self.resemble(prior) && address.key_names().any(|key| name.words.contains(key));
        !names.is_empty() && names.iter().all(|name| name.is_dropped && !may_be_rekeyed(name))
    }

    /// The objects whose key leaves a `for_each` that only unrelated instances join, as when `ssh = 22` gives way to
    /// `grpc = 50051`.
    fn objects_with_unrelated_keys(&self) -> FxHashSet<PriorId> {
        let (instances, identities) = (self.assignment.instances, self.assignment.identities);
        // A difference shows nothing if the refactor makes it in every member, or if `ignore_changes` covers it.
        let is_dropped_everywhere = |value: &AttributeValue<'_>| {
            !value.attribute.keeps_some && value.attribute.is_on_both_sides && !value.is_unique
        };
        let is_added_everywhere = |value: &AttributeValue<'_>| {
            let is_individual_edit = value.attribute.is_on_both_sides && value.is_unique;
            !value.attribute.keeps_some && !is_individual_edit
        };
        let mut found = FxHashSet::default();
        for candidates in self.by_scope.values() {
            let mut new_values = candidates.planned.iter().flat_map(|&planned| identities.of_planned(planned));
            if new_values.any(|value| is_added_everywhere(value) || value.attribute.is_ignored) {
                continue;
            }
            let new_shapes: FxHashSet<_> = candidates
                .planned
                .iter()
                .map(|&id| (instances[id].block, named_levels(instances[id].address())))
                .collect();
            found.extend(self.unlike_all(candidates, |prior| {
                let levels = named_levels(instances[prior].address());
                levels.contains(&true)
                    && new_shapes.contains(&(instances[prior].block, levels))
                    && !identities.of_prior(prior).iter().any(is_dropped_everywhere)
            }));
        }
        found
    }

    /// The objects that were alone in a block that is gone, and that have none of the values which the code gives their
    /// newcomers. A step with `script = "migrate.sh"` was not renamed to one with `url = "example.com"`.
    fn objects_of_unrelated_blocks(&self) -> Vec<PriorId> {
        let (instances, mut found) = (self.assignment.instances, Vec::new());
        for candidates in self.by_scope.values() {
            let new_values = LazyCell::new(|| configured_values(instances, &candidates.planned));
            let shares_nothing = |prior: PriorId| {
                let Some(new_values) = &*new_values else { return false };
                let mut shares = false;
                instances[prior].value().each_leaf(Mask::NONE, |trail, leaf| {
                    shares |= new_values.contains(&(trail.path, loose_digest(leaf)));
                });
                !shares
            };
            found.extend(self.unlike_all(candidates, |prior| {
                let block = instances.old_block(prior);
                block.planned.is_empty() && block.priors.len() == 1 && shares_nothing(prior)
            }));
        }
        found
    }

    /// The destroyed objects that pass the test, resemble no newcomer, and differ from each newcomer in a known value.
    fn unlike_all(&self, candidates: &Candidates, test: impl Fn(PriorId) -> bool) -> Vec<PriorId> {
        let (instances, mut priors) = (self.assignment.instances, candidates.priors.clone());
        priors.retain(|&prior| instances[prior].planned_at.is_none() && !self.resemble(prior) && test(prior));
        if !priors.is_empty() {
            let equal = with_equal_values(instances, &priors, &candidates.planned);
            let equal: FxHashSet<PriorId> = equal.into_iter().flat_map(|equal| equal.priors).collect();
            priors.retain(|prior| !equal.contains(prior));
        }
        priors
    }

    /// The keys and passwords for which every newcomer is another secret.
    fn superseded_secrets(&self) -> impl Iterator<Item = PriorId> {
        let instances = self.assignment.instances;
        let few = self.by_scope.values().filter(|candidates| candidates.planned.len() <= MOST_SUCCESSORS);
        few.flat_map(move |Candidates { priors, planned }| {
            priors
                .iter()
                .copied()
                .filter(move |&prior| planned.iter().all(|&id| is_another_secret(instances, prior, id)))
        })
    }
}

/// Whether these are two generated keys or passwords in unrelated blocks, without a name and with different settings.
/// An RSA key in a block that goes and an ECDSA key in a new block are an example. No move could keep the old one.
pub fn is_another_secret(instances: &Instances<'_>, prior: PriorId, planned: PlannedId) -> bool {
    let (object, instance) = (&instances[prior], &instances[planned]);
    if !instances.old_block(prior).planned.is_empty() || object.address().name == instance.address().name {
        return false;
    }
    let is_changed_setting = |(name, after): &&(Text, Value)| {
        let is_setting = matches!(after, Value::Bool(_) | Value::Number(_))
            || (matches!(after, Value::Text(_)) && meaning(name) == Meaning::Setting);
        is_setting && object.value().get(name).is_some_and(|before| *before != Value::Null && before != after)
    };
    let generates_secret = || {
        let mut computed = instances.mask(planned).unknowns.iter().filter(|value| !value.is_argument);
        computed.any(|value| instances.plan.secrets.has_mark(&instance.address().type_name, value.path))
    };
    let is_name = |(name, value): &(Text, Value)| {
        meaning(name) == Meaning::Name && &**name != "id" && value.scalar().is_some() && !value.is_blank()
    };
    // Providers do not mark every token as sensitive, but a token of another length is surely another token.
    let mut changed_settings = instance.value().entries().iter().filter(is_changed_setting);
    changed_settings.any(|(name, _)| name.ends_with("length") || generates_secret())
        && !object.value().entries().iter().any(is_name)
}

/// The values that the code gives these instances, without the provider's defaults. `None` if one of them has nothing
/// but settings, since any renamed object may have been given those.
fn configured_values(instances: &Instances<'_>, planned: &[PlannedId]) -> Option<FxHashSet<(Path, u64)>> {
    let mut values = FxHashSet::default();
    for &planned in planned {
        let (resource, mut has_only_settings) = (instances.new_block(planned).configuration, true);
        let is_argument =
            |name: &Text| resource.is_none_or(|resource| resource.arguments.iter().any(|set| set.attribute == *name));
        instances[planned].value().each_leaf(Mask::NONE, |trail, leaf| {
            if trail.attribute().is_some_and(is_argument) {
                values.insert((trail.path, loose_digest(leaf)));
                let is_setting = trail.upwards().next().is_some_and(|(name, _)| meaning(name) == Meaning::Setting);
                has_only_settings &= is_setting || leaf.scalar().is_none();
            }
        });
        if has_only_settings {
            return None;
        }
    }
    Some(values)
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

/// For each module call of the address, and for its resource: whether the key there is a name.
fn named_levels(address: &Address) -> Vec<bool> {
    address.keys().map(|key| *key != Key::None && !key.is_position()).collect()
}

/// Digests of an address's keys, of the words in those keys, and of the values that are not settings.
fn traits(address: &Address, values: &[AttributeValue<'_>]) -> impl Iterator<Item = u64> {
    let words = address.key_names().flat_map(|key| key.split(|c: char| !c.is_alphanumeric()));
    let words = words.filter(|word| is_word(word) && word.contains(char::is_alphabetic)).map(digest);
    let values = values.iter().filter(|value| !value.is_called_setting()).map(|value| value.digest);
    address.key_names().map(|key| key.digest()).chain(words).chain(values)
}
