//! Compares the objects that have no address with the addresses that have no object, which are called newcomers here.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::text::{Text, digest, digest_without_digits, mix};
use crate::matching::assignment::Assignment;
use crate::matching::identity::words::{Meaning, meaning};
use crate::matching::identity::{Feature, is_word};
use crate::matching::instances::{Instances, PlannedId, PriorId};
use crate::matching::limits::MOST_SUCCESSORS;
use crate::matching::lookalikes::buckets;
use crate::model::address::{Address, Key};
use crate::model::value::compare::loose_digest;
use crate::model::value::{Mask, Path, Value};

/// The newcomers that some objects may be meant for.
#[derive(Default)]
struct PossibleSuccessors {
    priors: Vec<PriorId>,
    planned: Vec<PlannedId>,
    /// The attributes that the plan does not know for at least one of them.
    unknown: FxHashSet<Path>,
}

pub struct Newcomers<'n, 'a> {
    assignment: &'n Assignment<'a>,
    /// By the digest that [`scope`] gives.
    candidates: FxHashMap<u64, PossibleSuccessors>,
    /// The members that have something in common with a newcomer, which no member that stays has.
    resembling: FxHashMap<PriorId, Resemblance>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Resemblance {
    Partial,
    /// It is one of several that share a value with newcomers, whose keys differ from theirs only in numbers.
    Renumbered,
}

impl<'n, 'a> Newcomers<'n, 'a> {
    pub fn new(assignment: &'n Assignment<'a>) -> Self {
        let instances = assignment.instances;
        let mut candidates = FxHashMap::<u64, PossibleSuccessors>::default();
        for prior in instances.priors.indices().filter(|&prior| assignment.is_open(prior)) {
            candidates.entry(scope(instances, prior)).or_default().priors.push(prior);
        }
        for planned in instances.planned.indices().filter(|&planned| assignment.is_free(planned)) {
            for scope in scopes(instances.planned[planned].address()) {
                candidates.entry(scope).and_modify(|found| {
                    found.planned.push(planned);
                    found.unknown.extend(instances.mask(planned).unknowns.iter().map(|unknown| unknown.path));
                });
            }
        }
        candidates.retain(|_, found| !found.planned.is_empty());
        let mut resembling = FxHashMap::default();
        for (prior, resemblance) in candidates.values().flat_map(|found| found.resembling(assignment)) {
            let known = resembling.entry(assignment.members.of[prior]).or_insert(resemblance);
            *known = resemblance.max(*known);
        }
        Self { assignment, candidates, resembling }
    }

    /// Whether the object's member has something distinctive in common with a newcomer.
    pub fn resemble(&self, prior: PriorId) -> bool {
        self.resembling.contains_key(&self.assignment.members.of[prior])
    }

    /// Whether the object's member is one of a pool whose keys may hold a position, as `2-0-large` and `1-0-large` do.
    pub fn may_renumber(&self, prior: PriorId) -> bool {
        self.resembling.get(&self.assignment.members.of[prior]) == Some(&Resemblance::Renumbered)
    }

    /// The object's attributes in which a newcomer may turn out to have the same value.
    pub fn unknown_attributes(&self, prior: PriorId) -> FxHashSet<Path> {
        let (instances, mut found) = (self.assignment.instances, FxHashSet::default());
        let Some(candidates) = self.candidates.get(&scope(instances, prior)) else { return found };
        instances.priors[prior].value().each_leaf(Mask::NONE, |trail, _| {
            found.extend(trail.upwards().any(|(_, path)| candidates.unknown.contains(&path)).then_some(trail.path));
        });
        found
    }

    /// The objects whose key leaves a `for_each` that only different instances join, as when `ssh = 22` gives way to
    /// `grpc = 50051`. A change that is made to all members does not make one of them different.
    pub fn with_unrelated_keys(&self) -> FxHashSet<PriorId> {
        let (instances, identities) = (self.assignment.instances, self.assignment.identities);
        let mut found = FxHashSet::default();
        for candidates in self.candidates.values() {
            let shapes: FxHashSet<_> = (candidates.planned.iter().map(|&planned| &instances.planned[planned]))
                .map(|planned| (planned.block, named_levels(planned.address())))
                .collect();
            let is_dropped_everywhere =
                |value: &Feature<'_>| !value.attribute.keeps_some && value.attribute.is_compared && !value.is_unique;
            let is_added_everywhere = |value: &Feature<'_>| {
                let is_individual = value.attribute.is_compared && value.is_unique;
                !value.attribute.keeps_some && !is_individual
            };
            let mut new_values = candidates.planned.iter().flat_map(|&planned| identities.of_planned(planned));
            if new_values.any(|value| is_added_everywhere(value) || value.attribute.is_ignored) {
                continue;
            }
            found.extend(self.differing(candidates, |prior| {
                let (block, levels) = (instances.priors[prior].block, named_levels(instances.priors[prior].address()));
                levels.contains(&true)
                    && shapes.contains(&(block, levels))
                    && !identities.of_prior(prior).iter().any(is_dropped_everywhere)
            }));
        }
        found
    }

    /// The objects whose block has gone, and that no new block continues: a lone object that shares no value with any,
    /// or a secret where all the new ones are made with other settings.
    pub fn in_unrelated_blocks(&self) -> Vec<PriorId> {
        let instances = self.assignment.instances;
        let block = |prior: PriorId| &instances.blocks[instances.priors[prior].block];
        let mut found = Vec::new();
        for candidates in self.candidates.values() {
            let written = LazyCell::new(|| written_values(instances, &candidates.planned));
            let shares_nothing = |prior: PriorId| {
                let Some(written) = &*written else { return false };
                let mut shares = false;
                instances.priors[prior].value().each_leaf(Mask::NONE, |trail, leaf| {
                    shares |= written.contains(&(trail.path, loose_digest(leaf)));
                });
                !shares
            };
            found.extend(self.differing(candidates, |prior| {
                block(prior).planned.is_empty() && block(prior).priors.len() == 1 && shares_nothing(prior)
            }));
            found.extend(candidates.priors.iter().filter(|&&prior| {
                candidates.planned.len() <= MOST_SUCCESSORS
                    && candidates.planned.iter().all(|&planned| is_another_secret(instances, prior, planned))
            }));
        }
        found
    }

    /// Those of the destroyed objects that pass `is_asked`, resemble no newcomer, and differ from each in a known value.
    fn differing(&self, candidates: &PossibleSuccessors, is_asked: impl Fn(PriorId) -> bool) -> Vec<PriorId> {
        let instances = self.assignment.instances;
        let mut priors = candidates.priors.clone();
        priors
            .retain(|&prior| instances.priors[prior].planned_at.is_none() && !self.resemble(prior) && is_asked(prior));
        if !priors.is_empty() {
            let lookalikes = buckets(instances, &priors, &candidates.planned);
            let alike: FxHashSet<PriorId> = lookalikes.into_iter().flat_map(|bucket| bucket.priors).collect();
            priors.retain(|prior| !alike.contains(prior));
        }
        priors
    }
}

impl PossibleSuccessors {
    /// The objects that share a value, a neighbour or a word of their key with a newcomer, and with no paired object
    /// of their block. Where the block has gone, its name counts too.
    fn resembling(&self, assignment: &Assignment<'_>) -> Vec<(PriorId, Resemblance)> {
        let (instances, identities) = (assignment.instances, assignment.identities);
        let (mut new, mut new_keys) = (FxHashSet::default(), FxHashSet::default());
        let keys_without_digits =
            |address: &Address| address.key_names().map(|key| digest_without_digits(key)).reduce(mix);
        for &planned in &self.planned {
            let address = instances.planned[planned].address();
            new_keys.extend(keys_without_digits(address));
            new.extend(traits(address, identities.of_planned(planned)).chain([address.name.digest()]));
            new.extend(assignment.anchors_of_planned(planned).iter().map(|anchor| anchor.digest));
        }
        let shared_by = |prior: PriorId| {
            let traits = traits(instances.priors[prior].address(), identities.of_prior(prior));
            traits.chain(assignment.anchors_of_prior(prior)).filter(|digest| new.contains(digest))
        };
        let mut ordinary_by_block = FxHashMap::<_, FxHashSet<u64>>::default();
        let resemblance = |&prior: &PriorId| {
            let (address, id) = (instances.priors[prior].address(), instances.priors[prior].block);
            let block = &instances.blocks[id];
            let ordinary = ordinary_by_block.entry(id).or_insert_with(|| {
                block.priors.iter().copied().filter(|&other| !assignment.is_open(other)).flat_map(shared_by).collect()
            });
            // Every instance of a counted module has the same keys inside it, and the module's list may have shifted.
            let is_counted = address.module.iter().any(|call| call.key.is_position());
            let is_distinctive = |digest: &u64| new.contains(digest) && !ordinary.contains(digest);
            let is_in_pool = |value: &Feature<'_>| {
                !value.is_unique && value.attribute.meaning != Meaning::Setting && is_distinctive(&value.digest)
            };
            if keys_without_digits(address).is_some_and(|keys| new_keys.contains(&keys))
                && identities.of_prior(prior).iter().any(is_in_pool)
            {
                return Some((prior, Resemblance::Renumbered));
            }
            let resembles = shared_by(prior).any(|digest| is_distinctive(&digest))
                || (is_counted && address.key_names().any(|key| new.contains(&key.digest())))
                || (block.planned.is_empty() && new.contains(&address.name.digest()));
            resembles.then_some((prior, Resemblance::Partial))
        };
        self.priors.iter().filter_map(resemblance).collect()
    }
}

/// Whether both are keys or passwords without a name, in unrelated blocks, that are generated with different settings.
/// No move could keep the old one.
pub fn is_another_secret(instances: &Instances<'_>, prior: PriorId, planned: PlannedId) -> bool {
    let (old, new) = (&instances.priors[prior], &instances.planned[planned]);
    let is_generated = || {
        instances.mask(planned).unknowns.iter().any(|unknown| {
            !unknown.is_argument && instances.plan.secrets.has_mark(&new.address().type_name, unknown.path)
        })
    };
    let has_name = || {
        let mut set = old.value().entries().iter().filter(|(_, value)| value.scalar().is_some() && !value.is_blank());
        set.any(|(name, _)| meaning(name) == Meaning::Name && &**name != "id")
    };
    let changed_settings = || {
        let is_changed = |(name, after): &&(Text, Value)| {
            let is_setting = matches!(after, Value::Bool(_) | Value::Number(_))
                || (matches!(after, Value::Text(_)) && meaning(name) == Meaning::Setting);
            is_setting && old.value().get(name).is_some_and(|before| *before != Value::Null && before != after)
        };
        new.value().entries().iter().filter(is_changed).map(|(name, _)| name)
    };
    // Providers do not mark every token as sensitive, but one of another length is another token.
    instances.blocks[old.block].planned.is_empty()
        && old.address().name != new.address().name
        && changed_settings().any(|name| name.ends_with("length") || is_generated())
        && !has_name()
}

/// A digest of the type and name, and one of the type alone.
fn scopes(address: &Address) -> [u64; 2] {
    [mix(address.type_name.digest(), address.name.digest()), address.type_name.digest()]
}

/// What a block loses while it keeps others is not meant for a block with another name.
fn scope(instances: &Instances<'_>, prior: PriorId) -> u64 {
    let [by_name, by_type] = scopes(instances.priors[prior].address());
    if instances.keeps_instances(instances.priors[prior].block) { by_name } else { by_type }
}

/// For each module of the address and for its resource: whether the key there is a name.
fn named_levels(address: &Address) -> Vec<bool> {
    address.keys().map(|key| *key != Key::None && !key.is_position()).collect()
}

/// Digests of an instance's keys, of the words in them, and of its values other than settings.
fn traits(address: &Address, values: &[Feature<'_>]) -> impl Iterator<Item = u64> {
    let words = address.key_names().flat_map(|key| key.split(|c: char| !c.is_alphanumeric()));
    let words = words.filter(|word| is_word(word) && word.contains(char::is_alphabetic)).map(digest);
    let values = values.iter().filter(|value| value.attribute.meaning != Meaning::Setting);
    address.key_names().map(|key| key.digest()).chain(words).chain(values.map(|value| value.digest))
}

/// The values that the code gives these instances, without the provider's defaults. `None` if one of them is known
/// only by its settings, since any renamed object may have been given those.
fn written_values(instances: &Instances<'_>, planned: &[PlannedId]) -> Option<FxHashSet<(Path, u64)>> {
    let mut found = FxHashSet::default();
    for planned in planned.iter().map(|&planned| &instances.planned[planned]) {
        let (code, mut has_only_settings) = (instances.blocks[planned.block].code, true);
        let is_set = |name: &Text| code.is_none_or(|code| code.arguments.iter().any(|set| set.attribute == *name));
        planned.value().each_leaf(Mask::NONE, |trail, leaf| {
            if trail.attribute().is_some_and(is_set) {
                found.insert((trail.path, loose_digest(leaf)));
                let is_setting = trail.upwards().next().is_some_and(|(name, _)| meaning(name) == Meaning::Setting);
                has_only_settings &= is_setting || leaf.scalar().is_none();
            }
        });
        if has_only_settings {
            return None;
        }
    }
    Some(found)
}
