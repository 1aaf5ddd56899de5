//! Checks whether an object's references are the ones that an instance will have, given the pairs so far.
//!
//! A *neighbour* is the object or instance at the other end of a reference, in either direction.

use std::cell::LazyCell;
use std::ops::Deref;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Link, Strength};
use crate::address::Key;
use crate::base::text::{Text, mix};
use crate::matching::{Assignment, BlockId, Doubt, Evidence, Pair, PlannedId, PriorId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The object has this neighbour, and that is paired with the instance's neighbour.
    Agrees(PriorId),
    /// The object's neighbour and the instance's neighbour are not the same.
    Conflicts,
    /// The objects that it refers to are not paired yet.
    Pending,
}

/// The outcome for one link.
pub struct Check<'a> {
    pub link: &'a Link,
    /// Whether the link leads from the neighbour to the instance.
    pub is_incoming: bool,
    pub outcome: Outcome,
}

/// The checks for one pair. A link has none if the old objects had no comparable reference.
pub struct Checks<'a>(pub Vec<Check<'a>>);

impl<'a> Checks<'a> {
    /// The checks that agree, each with the object's neighbour.
    pub fn agreeing(&self) -> impl Iterator<Item = (&Check<'a>, PriorId)> {
        self.0.iter().filter_map(|check| match check.outcome {
            Outcome::Agrees(neighbour) => Some((check, neighbour)),
            _ => None,
        })
    }

    pub fn conflicting(&self) -> impl Iterator<Item = &Check<'a>> {
        self.0.iter().filter(|check| check.outcome == Outcome::Conflicts)
    }

    /// Whether a link of at least this strength conflicts.
    pub fn has_conflict(&self, weakest: Strength) -> bool {
        self.conflicting().any(|check| check.link.strength >= weakest)
    }

    /// Whether any link conflicts.
    pub fn refutes(&self) -> bool {
        self.has_conflict(Strength::Guess)
    }

    /// The object's attributes that are shown to refer to the same object before and after.
    pub fn confirmed_attributes(&self) -> FxHashSet<&'a Text> {
        self.agreeing().filter(|(check, _)| !check.is_incoming).map(|(check, _)| &check.link.attribute).collect()
    }
}

/// Sums up where the objects go that one object holds. It may hold thousands, so this is done once for all its links.
/// Both tables are by the holder's attribute and the type of the objects that are held.
#[derive(Default)]
struct HeldObjects<'a> {
    /// How many of them are paired with an instance in each block.
    arriving: FxHashMap<(&'a Text, &'a Text, BlockId), usize>,
    /// The blocks of those that are not paired.
    unpaired: FxHashMap<(&'a Text, &'a Text), FxHashSet<BlockId>>,
}

/// An object and an instance get the same digest if they have the same paired neighbour in the same way.
fn neighbour_digest(is_incoming: bool, attribute: &Text, neighbour: PlannedId) -> u64 {
    mix(mix(u64::from(is_incoming), attribute.digest()), u64::from(neighbour.raw()))
}

impl<'a> Assignment<'a> {
    /// A digest for each of the object's neighbours that is paired.
    pub fn neighbours_of_prior(&self, prior: PriorId) -> Vec<u64> {
        let outgoing = self.references.old_references[prior].iter().map(|reference| (false, reference));
        let incoming = self.references.old_referrers[prior].iter().map(|reference| (true, reference));
        let digest = |(is_incoming, (attribute, neighbour)): (bool, &(Text, PriorId))| {
            Some(neighbour_digest(is_incoming, attribute, self.planned_for(*neighbour)?))
        };
        outgoing.chain(incoming).filter_map(digest).collect()
    }

    /// A digest for each of the instance's neighbours that is paired, with the strength of the link.
    pub fn neighbours_of_planned(&self, planned: PlannedId) -> Vec<(u64, Strength)> {
        let links = self.references.outgoing[planned].iter();
        let outgoing = links.flat_map(|link| link.targets.iter().map(move |&target| (false, link, target)));
        let incoming = self.references.single_target_incoming(planned).map(|(referrer, link)| (true, link, referrer));
        let digest = |(is_incoming, link, neighbour): (bool, &Link, PlannedId)| {
            (!self.is_free(neighbour))
                .then(|| (neighbour_digest(is_incoming, &link.attribute, neighbour), link.strength))
        };
        outgoing.chain(incoming).filter_map(digest).collect()
    }

    /// Checks the links that start at the instance.
    pub fn check_outgoing_references(&self, prior: PriorId, planned: PlannedId) -> Checks<'a> {
        let held = LazyCell::new(|| self.held_objects(prior));
        let check = |link| Some(Check { link, is_incoming: false, outcome: self.check_outgoing(prior, link, &held)? });
        Checks(self.references.outgoing[planned].iter().filter_map(check).collect())
    }

    /// Checks the links that start at the instance, and those that lead to it.
    pub fn check_references(&self, prior: PriorId, planned: PlannedId) -> Checks<'a> {
        let (instances, references) = (self.instances, self.references);
        let check_incoming = |(referrer, link): (PlannedId, &'a Link)| {
            let holder = self.prior_at(referrer)?;
            let outcome = if references.holds(holder, &link.attribute, prior) {
                Outcome::Agrees(holder)
            } else if references.old_target_blocks.contains(&(holder, link.attribute.clone(), instances[prior].block)) {
                // The referrer held another object of this block.
                Outcome::Conflicts
            } else {
                return None;
            };
            Some(Check { link, is_incoming: true, outcome })
        };
        let Checks(mut checks) = self.check_outgoing_references(prior, planned);
        checks.extend(references.single_target_incoming(planned).filter_map(check_incoming));
        Checks(checks)
    }

    fn check_outgoing(
        &self,
        prior: PriorId,
        link: &Link,
        held: &impl Deref<Target = HeldObjects<'a>>,
    ) -> Option<Outcome> {
        let instances = self.instances;
        let target = &instances[*link.targets.first()?];
        let (attribute, type_name) = (&link.attribute, &target.address().type_name);
        let at_targets = link.targets.iter().filter_map(|&target| self.prior_at(target));
        let held_at_targets = at_targets.clone().filter(|&object| {
            instances[object].address_in_state.type_name == *type_name
                && self.references.holds(prior, attribute, object)
        });
        // Whether the object holds one that goes to the targets' block, but not to a target.
        let holds_another = || {
            let held_in_block = held.arriving.get(&(attribute, type_name, target.block)).copied().unwrap_or(0);
            held_in_block > held_at_targets.clone().count()
        };
        if let Some(neighbour) = held_at_targets.clone().min() {
            // One attribute may use both `db[each.key].id` and the ids of all the databases. So if the link has one
            // target and the object holds it, it may hold others too. If the link has several possible targets, all
            // that the object holds in their block must be among them.
            let agrees = link.targets.len() == 1 || !holds_another();
            return Some(if agrees { Outcome::Agrees(neighbour) } else { Outcome::Conflicts });
        }
        let unpaired = held.unpaired.get(&(attribute, type_name));
        if unpaired.is_some() && link.targets.iter().any(|&target| self.is_free(target)) {
            return Some(Outcome::Pending);
        }
        // The object that it holds has no pair, and another object of that block has taken the target.
        let is_displaced =
            unpaired.is_some_and(|blocks| at_targets.clone().any(|object| blocks.contains(&instances[object].block)));
        (holds_another() || is_displaced).then_some(Outcome::Conflicts)
    }

    fn held_objects(&self, holder: PriorId) -> HeldObjects<'a> {
        let (instances, mut held) = (self.instances, HeldObjects::default());
        for &(ref attribute, object) in &self.references.old_references[holder] {
            let type_name = &instances[object].address_in_state.type_name;
            if let Some(planned) = self.planned_for(object) {
                *held.arriving.entry((attribute, type_name, instances[planned].block)).or_default() += 1;
            } else {
                held.unpaired.entry((attribute, type_name)).or_default().insert(instances[object].block);
            }
        }
        held
    }

    /// Builds a pair that rests on its agreeing references. `None` if none of them has at least this strength.
    pub fn candidate_by_reference(&self, prior: PriorId, planned: PlannedId, weakest: Strength) -> Option<Pair> {
        let checks = self.check_references(prior, planned);
        let agreeing: Vec<_> = checks.agreeing().filter(|(check, _)| check.link.strength >= weakest).collect();
        // The reason names the neighbour that the fewest objects refer to, since that says the most.
        let &(check, neighbour) = agreeing.iter().min_by_key(|(check, neighbour)| {
            (self.references.old_referrers[*neighbour].len().max(1), check.is_incoming)
        })?;
        let (attribute, is_incoming) = (check.link.attribute.clone(), check.is_incoming);
        // The pair may have been chosen over its rivals by any one of these links, so a single guess among them makes
        // it a guess.
        let is_guess = !agreeing.iter().all(|&(check, neighbour)| self.is_proof(prior, check, neighbour));
        Some(Pair {
            rests_on: agreeing.iter().map(|&(_, neighbour)| neighbour).collect(),
            doubts: is_guess.then_some(Doubt::Guess).into_iter().collect(),
            ..self.candidate(prior, planned, Evidence::Reference { attribute, neighbour, is_incoming })
        })
    }

    /// Whether an agreeing check is more than a guess. The plan lists the same names for `a[each.key]` as for
    /// `a[f(each.key)]`. We take it for the first only if the two old objects had the same key too.
    fn is_proof(&self, prior: PriorId, check: &Check<'_>, neighbour: PriorId) -> bool {
        let (object, neighbour) = (&self.instances[prior].real_address, &self.instances[neighbour].real_address);
        let (referrer, target) = if check.is_incoming { (neighbour, object) } else { (object, neighbour) };
        let target_key = target.keys().rfind(|key| **key != Key::None);
        match check.link.strength {
            Strength::Exact => true,
            Strength::SameKey => target_key.is_none_or(|target_key| referrer.keys().any(|key| key == target_key)),
            Strength::Guess => false,
        }
    }
}
