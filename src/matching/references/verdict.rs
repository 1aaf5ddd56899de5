//! Whether an object's references are the ones that a planned instance will have, given the pairs so far.

use std::cell::LazyCell;
use std::ops::Deref;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Link, Strength};
use crate::base::text::{Text, mix};
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::{Doubt, Evidence};
use crate::matching::instances::{BlockId, PlannedId, Prior, PriorId};
use crate::model::address::{Address, Key};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The object is tied to this other one, as the planned instance is to that one's planned instance.
    Agrees(PriorId),
    Conflicts,
    /// The other ends are not paired yet.
    Pending,
}

pub struct Check<'a> {
    pub link: &'a Link,
    /// The other end refers to this one.
    pub is_backwards: bool,
    pub outcome: Outcome,
}

/// One check for each link that the old objects say anything about.
pub struct Verdict<'a>(pub Vec<Check<'a>>);

impl<'a> Verdict<'a> {
    pub fn agreeing(&self) -> impl Iterator<Item = (&Check<'a>, PriorId)> {
        self.0
            .iter()
            .filter_map(|check| if let Outcome::Agrees(other) = check.outcome { Some((check, other)) } else { None })
    }

    pub fn conflicting(&self) -> impl Iterator<Item = &Check<'a>> {
        self.0.iter().filter(|check| check.outcome == Outcome::Conflicts)
    }

    pub fn conflicts(&self, weakest: Strength) -> bool {
        self.conflicting().any(|check| check.link.strength >= weakest)
    }

    /// The attributes of the object itself that are shown to refer to the right one.
    pub fn confirmed(&self) -> FxHashSet<&'a Text> {
        self.agreeing().filter(|(check, _)| !check.is_backwards).map(|(check, _)| &check.link.attribute).collect()
    }

    /// A guess counts against the pair only while nothing surer speaks for it.
    pub fn refutes(&self) -> bool {
        let is_backed = self.agreeing().any(|(check, _)| check.link.strength > Strength::Guess);
        self.conflicts(if is_backed { Strength::SameKey } else { Strength::Guess })
    }
}

/// What has become of the objects that one object holds, by attribute and type. It may hold thousands.
#[derive(Default)]
struct Fates<'a> {
    /// How many go to each block.
    arriving: FxHashMap<(&'a Text, &'a Text, BlockId), usize>,
    /// The blocks of those that are not paired.
    open: FxHashMap<(&'a Text, &'a Text), FxHashSet<BlockId>>,
}

/// A paired neighbour, as objects and planned instances both see it: equal digests mean the same tie.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub digest: u64,
    pub strength: Strength,
}

fn anchor_digest(is_backwards: bool, attribute: &Text, neighbour: PlannedId) -> u64 {
    mix(mix(u64::from(is_backwards), attribute.digest()), u64::from(neighbour.raw()))
}

impl<'a> Assignment<'a> {
    pub fn anchors_of_prior(&self, prior: PriorId) -> Vec<u64> {
        let held = self.references.held[prior].iter().map(|tie| (false, tie));
        let holders = self.references.holders[prior].iter().map(|tie| (true, tie));
        let digest = |(is_backwards, (attribute, other)): (bool, &(Text, PriorId))| {
            Some(anchor_digest(is_backwards, attribute, self.planned_for(*other)?))
        };
        held.chain(holders).filter_map(digest).collect()
    }

    pub fn anchors_of_planned(&self, planned: PlannedId) -> Vec<Anchor> {
        let targets = self.references.outgoing[planned]
            .iter()
            .flat_map(|link| link.targets.iter().map(move |&target| (false, link, target)));
        let referrers = self.sole_referrers(planned).map(|(referrer, link)| (true, link, referrer));
        (targets.chain(referrers))
            .filter(|&(_, _, neighbour)| !self.is_free(neighbour))
            .map(|(is_backwards, link, neighbour)| Anchor {
                digest: anchor_digest(is_backwards, &link.attribute, neighbour),
                strength: link.strength,
            })
            .collect()
    }

    /// Checks what the planned instance refers to.
    pub fn forward_verdict(&self, prior: PriorId, planned: PlannedId) -> Verdict<'a> {
        let fates = LazyCell::new(|| self.fates(prior));
        let check = |link| Some(Check { link, is_backwards: false, outcome: self.forward(prior, link, &fates)? });
        Verdict(self.references.outgoing[planned].iter().filter_map(check).collect())
    }

    /// Also checks what refers to the planned instance.
    pub fn verdict(&self, prior: PriorId, planned: PlannedId) -> Verdict<'a> {
        let waiting = LazyCell::new(|| self.open_holders(prior));
        let check = |(referrer, link): (PlannedId, &'a Link)| {
            let outcome = match self.prior_at(referrer) {
                Some(holder) => self.backward(prior, holder, link)?,
                None => {
                    let type_name = &self.instances.planned[referrer].address().type_name;
                    waiting.contains(&(&link.attribute, type_name)).then_some(Outcome::Pending)?
                }
            };
            Some(Check { link, is_backwards: true, outcome })
        };
        let Verdict(mut checks) = self.forward_verdict(prior, planned);
        checks.extend(self.sole_referrers(planned).filter_map(check));
        Verdict(checks)
    }

    /// Whether an agreeing check proves the tie. `a[each.key]` and `a[f(each.key)]` list the same names, so the same
    /// key counts only where the old objects shared their key too.
    fn proves(&self, prior: PriorId, check: &Check<'_>, other: PriorId) -> bool {
        let (own, other) = (&self.instances.priors[prior].origin, &self.instances.priors[other].origin);
        let (referrer, target) = if check.is_backwards { (other, own) } else { (own, other) };
        let shared_key = || match target.keys().rfind(|key| **key != Key::None) {
            Some(key) => referrer.keys().any(|own| own == key),
            None => true,
        };
        check.link.strength == Strength::Exact || (check.link.strength == Strength::SameKey && shared_key())
    }

    /// A pair to propose for its ties to paired neighbours, if it has any of at least this strength.
    pub fn candidate_by_reference(&self, prior: PriorId, planned: PlannedId, weakest: Strength) -> Option<Pair> {
        let verdict = self.verdict(prior, planned);
        let ties: Vec<_> = verdict.agreeing().filter(|(check, _)| check.link.strength >= weakest).collect();
        // A neighbour that few others have says the most.
        let &(check, other) = ties
            .iter()
            .min_by_key(|(check, other)| (self.references.holders[*other].len().max(1), check.is_backwards))?;
        let evidence =
            Evidence::Reference { attribute: check.link.attribute.clone(), other, is_backwards: check.is_backwards };
        let is_guess = !ties.iter().all(|(check, other)| self.proves(prior, check, *other));
        Some(Pair {
            rests_on: ties.iter().map(|(_, other)| *other).collect(),
            doubts: is_guess.then_some(Doubt::Guess).into_iter().collect(),
            ..self.candidate(prior, planned, evidence)
        })
    }

    fn sole_referrers(&self, planned: PlannedId) -> impl Iterator<Item = (PlannedId, &'a Link)> {
        let references = self.references;
        let all = references.referrers[planned]
            .iter()
            .map(|&(referrer, position)| (referrer, &references.outgoing[referrer][position]));
        all.filter(|(_, link)| link.targets.len() == 1)
    }

    fn fates(&self, holder: PriorId) -> Fates<'a> {
        let (instances, mut fates) = (self.instances, Fates::default());
        for (attribute, held) in &self.references.held[holder] {
            let Prior { source: Address { type_name, .. }, block, .. } = &instances.priors[*held];
            match self.planned_for(*held) {
                Some(to) => {
                    *fates.arriving.entry((attribute, type_name, instances.planned[to].block)).or_default() += 1
                }
                None => drop(fates.open.entry((attribute, type_name)).or_default().insert(*block)),
            }
        }
        fates
    }

    fn forward(&self, prior: PriorId, link: &Link, fates: &impl Deref<Target = Fates<'a>>) -> Option<Outcome> {
        let instances = self.instances;
        let target = &instances.planned[*link.targets.first()?];
        let (attribute, type_name) = (&link.attribute, &target.address().type_name);
        let takers = link.targets.iter().filter_map(|&target| self.prior_at(target));
        let held = takers.clone().filter(|&taker| {
            instances.priors[taker].source.type_name == *type_name && self.references.holds(prior, attribute, taker)
        });
        let goes_elsewhere =
            || fates.arriving.get(&(attribute, type_name, target.block)).is_some_and(|&all| all > held.clone().count());
        if let Some(first) = held.clone().min() {
            // With one target, the others may be a list of all instances beside it.
            return Some(if link.targets.len() == 1 || !goes_elsewhere() {
                Outcome::Agrees(first)
            } else {
                Outcome::Conflicts
            });
        }
        let open = fates.open.get(&(attribute, type_name));
        if open.is_some() && link.targets.iter().any(|&target| self.is_free(target)) {
            return Some(Outcome::Pending);
        }
        let is_displaced =
            |open: &FxHashSet<BlockId>| takers.clone().any(|own| open.contains(&instances.priors[own].block));
        (goes_elsewhere() || open.is_some_and(is_displaced)).then_some(Outcome::Conflicts)
    }

    /// The attribute and the type of each holder that is not paired yet.
    fn open_holders(&self, prior: PriorId) -> FxHashSet<(&'a Text, &'a Text)> {
        let open = self.references.holders[prior].iter().filter(|(_, holder)| self.is_open(*holder));
        open.map(|(attribute, holder)| (attribute, &self.instances.priors[*holder].source.type_name)).collect()
    }

    fn backward(&self, prior: PriorId, holder: PriorId, link: &Link) -> Option<Outcome> {
        if self.references.holds(holder, &link.attribute, prior) {
            return Some(Outcome::Agrees(holder));
        }
        let sibling = (holder, link.attribute.clone(), self.instances.priors[prior].block);
        self.references.held_blocks.contains(&sibling).then_some(Outcome::Conflicts)
    }
}
