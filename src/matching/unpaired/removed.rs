//! Finds the unpaired objects that are evidently meant to be destroyed, so that they raise no doubt.
//!
//! A mistake here lets a harmful plan pass. So each rule needs positive evidence that none of the object's *newcomers*
//! is the same object. Those are the free instances that it could move to, and `newcomers.rs` finds them.
//!
//! An object is removed if any of these rules applies. The words in quotes are from the title of the rule's example in
//! `tests/rules/`. Rule 4 has none there, because those examples have no outputs.
//!
//! 1. A hint or the old code says so, as `--removed db[1]` does. ("--removed settles a list")
//! 2. Its key leaves a `for_each` that only unrelated instances join, as when `ssh = 22` gives way to `grpc = 50051`.
//!    ("a key goes and another comes")
//! 3. One of its names is known to be nowhere in the new code, as when `ann, bob` becomes `ann, cy`. ("a name is lost
//!    if it is made from a key")
//! 4. Every output that had it under a name drops that name, as when `{ ann = …, bob = … }` loses `bob`.
//! 5. It was alone in a block that is gone, and so are its names, as when the name `orders` gives way to `billing` in
//!    another block. ("a block with one instance with other names")
//! 6. Rules 1 to 5 remove another object of its member, and no object of that member has a pair. Bob's password goes
//!    with Bob. ("the rest of its member goes with it")
//! 7. One of its attributes refers only to objects that rules 1 to 7 remove. Bob's grants go with Bob. ("takes the
//!    objects that hang on it along")
//! 8. It was alone in a block that is gone, and shares no value with any newcomer, as when `script = "migrate.sh"`
//!    gives way to `url = "example.com"`. ("shares no value with the new one")
//! 9. It is a generated secret, and each newcomer is a different secret, as when a token of 8 bytes gives way to one of
//!    16. ("a token of another length")
//!
//! Rules 8 and 9 come last, so an object that only they remove takes no other object along.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::newcomers::Newcomers;
use crate::address::{Address, Key};
use crate::base::text::Text;
use crate::matching::identity::{AttributeValue, key_contains};
use crate::matching::limits::MAX_SUCCESSORS;
use crate::matching::lookup::with_equal_values;
use crate::matching::outputs::OutputName;
use crate::matching::secrets::is_different_secret;
use crate::matching::{Assignment, Candidates, Instances, Meaning, PlannedId, PriorId, meaning};
use crate::model::value::compare::loose_digest;
use crate::model::value::{Mask, Path};

/// `known_removals` are the objects of rule 1.
pub fn find(assignment: &Assignment<'_>, known_removals: &FxHashSet<PriorId>) -> FxHashSet<PriorId> {
    let rules = Rules { assignment, newcomers: Newcomers::new(assignment) };
    let with_unrelated_keys = rules.objects_with_unrelated_keys();
    let is_removed = |prior: &PriorId| {
        known_removals.contains(prior)
            || with_unrelated_keys.contains(prior)
            || rules.has_lost_its_name(*prior)
            || rules.is_dropped_from_outputs(*prior)
            || rules.has_lost_its_block_and_names(*prior)
    };
    let mut removed: FxHashSet<PriorId> = assignment.unpaired().filter(is_removed).collect();
    add_rest_of_members(assignment, &mut removed);
    add_dependents(assignment, &mut removed);
    removed.extend(rules.objects_of_unrelated_blocks());
    removed.extend(rules.superseded_secrets());
    removed
}

/// Rule 6: adds the rest of each removed object's member, unless some object of that member has a pair.
fn add_rest_of_members(assignment: &Assignment<'_>, removed: &mut FxHashSet<PriorId>) {
    let member_of = &assignment.members.first_of_member;
    let mut removed_members: FxHashSet<PriorId> = removed.iter().map(|&prior| member_of[prior]).collect();
    for pair in assignment.pairs() {
        removed_members.remove(&member_of[pair.prior]);
    }
    removed.extend(assignment.unpaired().filter(|&prior| removed_members.contains(&member_of[prior])));
}

/// Rule 7: adds the unpaired objects that have an attribute which refers only to removed objects.
fn add_dependents(assignment: &Assignment<'_>, removed: &mut FxHashSet<PriorId>) {
    let (references, mut remaining_targets) = (assignment.references, FxHashMap::default());
    let mut pending: Vec<PriorId> = removed.iter().copied().collect();
    while let Some(prior) = pending.pop() {
        for (attribute, holder) in &references.old_referrers[prior] {
            let count = || references.held_at(*holder, attribute).count();
            let remaining = remaining_targets.entry((holder, attribute)).or_insert_with(count);
            *remaining -= 1;
            if *remaining == 0 && assignment.is_unpaired(*holder) && removed.insert(*holder) {
                pending.push(*holder);
            }
        }
    }
}

/// The rules that compare an object with its newcomers.
struct Rules<'r, 'a> {
    assignment: &'r Assignment<'a>,
    newcomers: Newcomers<'r, 'a>,
}

impl Rules<'_, '_> {
    /// Rule 2: the objects whose key leaves a `for_each` that only unrelated instances join.
    fn objects_with_unrelated_keys(&self) -> FxHashSet<PriorId> {
        let (instances, identities) = (self.assignment.instances, self.assignment.identities);
        // A difference shows nothing if the refactor makes it in every member. Here all objects lose one value that
        // they had in common, as when `size = 10` becomes 20 and 30.
        let is_dropped_everywhere = |value: &AttributeValue<'_>| {
            !value.attribute.some_on_other_side && value.attribute.is_set_on_both_sides && !value.is_unique
        };
        // Here all instances get one new value, or an attribute that no object had. There is no such second case for
        // the objects, since an attribute that only they have is usually computed, as `id` is.
        let is_added_everywhere = |value: &AttributeValue<'_>| {
            let is_individual_edit = value.attribute.is_set_on_both_sides && value.is_unique;
            !value.attribute.some_on_other_side && !is_individual_edit
        };
        let mut found = FxHashSet::default();
        for candidates in self.newcomers.by_scope.values() {
            // A difference under `ignore_changes` shows nothing either, since the object may have drifted.
            let mut new_values = candidates.planned.iter().flat_map(|&planned| identities.of_planned(planned));
            if new_values.any(|value| is_added_everywhere(value) || value.attribute.is_ignored) {
                continue;
            }
            let block_and_levels =
                |&id: &PlannedId| (instances[id].block, levels_with_for_each(instances[id].address()));
            let joined_blocks: FxHashSet<_> = candidates.planned.iter().map(block_and_levels).collect();
            found.extend(self.destroyed_and_unlike_newcomers(candidates, |prior| {
                // The block has to be under `for_each` at the same levels before and after. Otherwise it is being
                // converted, and all of its keys change.
                let levels = levels_with_for_each(instances[prior].address());
                let is_under_for_each = levels.contains(&true);
                is_under_for_each
                    && joined_blocks.contains(&(instances[prior].block, levels))
                    && !identities.of_prior(prior).iter().any(is_dropped_everywhere)
            }));
        }
        found
    }

    /// Rule 3: whether one of the object's names is known to be nowhere in the new code.
    fn has_lost_its_name(&self, prior: PriorId) -> bool {
        let address = &self.assignment.instances[prior].real_address;
        let unknown_in_newcomers = LazyCell::new(|| self.newcomers.unknown_paths(prior));
        self.assignment.identities.lost_names(prior).any(|name| {
            let is_made_from_key = key_contains(address, name.leaf);
            if unknown_in_newcomers.contains(&name.path) {
                // A newcomer's name is unknown, so it may be this one. We rule that out only if the name was built from
                // the old key, as `bob-x1` is at `["bob"]`, and no newcomer resembles the object's member.
                is_made_from_key && !self.newcomers.resemble_member_of(prior)
            } else {
                // A name that is made from a renumbered key changes with the key, so its loss shows nothing.
                !(is_made_from_key && self.newcomers.may_renumber_member_of(prior))
            }
        })
    }

    /// Rule 4: whether every output that had the object under a name drops that name, and still has others.
    fn is_dropped_from_outputs(&self, prior: PriorId) -> bool {
        let (names, address) =
            (self.assignment.output_names().of(prior), &self.assignment.instances[prior].real_address);
        // An output that uses the block's keys also drops the name of a member that only gets another key.
        let may_be_rekeyed = |name: &OutputName| {
            self.newcomers.resemble_member_of(prior) && address.key_names().any(|key| name.words.contains(key))
        };
        !names.is_empty() && names.iter().all(|name| name.is_dropped && !may_be_rekeyed(name))
    }

    /// Rule 5: whether the object was the only one of a block that is gone, and no instance of its type has any of its
    /// names. A name that is unknown in a newcomer may still turn up there, so at least one must be known to be gone.
    fn has_lost_its_block_and_names(&self, prior: PriorId) -> bool {
        let values = self.assignment.identities.of_prior(prior).iter();
        let mut names = values
            .filter(|value| value.attribute.is_alone && value.attribute.is_set_on_both_sides && value.may_be_name());
        let unknown_in_newcomers = LazyCell::new(|| self.newcomers.unknown_paths(prior));
        self.assignment.instances.old_block(prior).planned.is_empty()
            && names.clone().all(|name| !name.is_on_other_side && !name.follows_index())
            && names.any(|name| !unknown_in_newcomers.contains(&name.path))
    }

    /// Rule 8: the objects that were alone in a block that is gone, and that have none of the values which the code
    /// gives their newcomers.
    fn objects_of_unrelated_blocks(&self) -> Vec<PriorId> {
        let (instances, mut found) = (self.assignment.instances, Vec::new());
        for candidates in self.newcomers.by_scope.values() {
            let new_values = LazyCell::new(|| configured_values(instances, &candidates.planned));
            let shares_nothing = |prior: PriorId| {
                let Some(new_values) = &*new_values else { return false };
                let mut shares = false;
                instances[prior].value().each_leaf(Mask::NONE, |trail, leaf| {
                    shares |= new_values.contains(&(trail.path, loose_digest(leaf)));
                });
                !shares
            };
            found.extend(self.destroyed_and_unlike_newcomers(candidates, |prior| {
                let block = instances.old_block(prior);
                block.planned.is_empty() && block.priors.len() == 1 && shares_nothing(prior)
            }));
        }
        found
    }

    /// Rule 9: the generated secrets for which every newcomer is a different secret.
    fn superseded_secrets(&self) -> Vec<PriorId> {
        let (instances, mut found) = (self.assignment.instances, Vec::new());
        for Candidates { priors, planned } in self.newcomers.by_scope.values() {
            let is_superseded = |&prior: &PriorId| planned.iter().all(|&id| is_different_secret(instances, prior, id));
            if planned.len() <= MAX_SUCCESSORS {
                found.extend(priors.iter().copied().filter(is_superseded));
            }
        }
        found
    }

    /// The destroyed objects that pass the test, resemble no newcomer, and differ from each newcomer in a known value.
    fn destroyed_and_unlike_newcomers(&self, candidates: &Candidates, test: impl Fn(PriorId) -> bool) -> Vec<PriorId> {
        let (instances, mut priors) = (self.assignment.instances, candidates.priors.clone());
        priors.retain(|&prior| {
            instances[prior].planned_at.is_none() && !self.newcomers.resemble_member_of(prior) && test(prior)
        });
        if !priors.is_empty() {
            let equal = with_equal_values(instances, &priors, &candidates.planned);
            let equal: FxHashSet<PriorId> = equal.into_iter().flat_map(|equal| equal.priors).collect();
            priors.retain(|prior| !equal.contains(prior));
        }
        priors
    }
}

/// The values that the code gives these instances, without the provider's defaults. It is `None` if the code gives one
/// instance only settings, such as a size. That instance may be any object, renamed and resized.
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

/// For each module call of the address, and for its resource: whether the key there is a name and not a position.
fn levels_with_for_each(address: &Address) -> Vec<bool> {
    address.keys().map(|key| *key != Key::None && !key.is_position()).collect()
}
