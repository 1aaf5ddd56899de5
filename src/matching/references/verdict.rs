//! Whether an object's references are the ones that a planned instance will have, given the pairs so far.

use super::{Link, Strength};
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::{Doubt, Evidence};
use crate::matching::instances::{PlannedId, PriorId};
use crate::model::address::Key;

use crate::base::text::{Text, mix};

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

    /// Whether this attribute of the object itself is shown to refer to the right one.
    pub fn confirms(&self, attribute: &Text) -> bool {
        self.agreeing().any(|(check, _)| !check.is_backwards && check.link.attribute == *attribute)
    }

    /// A guess counts against the pair only while nothing surer speaks for it.
    pub fn refutes(&self) -> bool {
        let is_backed = self.agreeing().any(|(check, _)| check.link.strength > Strength::Guess);
        self.conflicts(if is_backed { Strength::SameKey } else { Strength::Guess })
    }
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
        let check = |link| Some(Check { link, is_backwards: false, outcome: self.forward(prior, link)? });
        Verdict(self.references.outgoing[planned].iter().filter_map(check).collect())
    }

    /// Also checks what refers to the planned instance.
    pub fn verdict(&self, prior: PriorId, planned: PlannedId) -> Verdict<'a> {
        let check =
            |(referrer, link)| Some(Check { link, is_backwards: true, outcome: self.backward(prior, referrer, link)? });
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

    fn forward(&self, prior: PriorId, link: &Link) -> Option<Outcome> {
        let instances = self.instances;
        let target = &instances.planned[*link.targets.first()?];
        let held = self
            .references
            .held_at(prior, &link.attribute)
            .filter(|&held| instances.priors[held].source.type_name == target.address().type_name);
        let is_target = |&held: &PriorId| self.planned_for(held).is_some_and(|planned| link.targets.contains(&planned));
        let goes_elsewhere = held.clone().any(|held| {
            !is_target(&held)
                && self.planned_for(held).is_some_and(|planned| instances.planned[planned].block == target.block)
        });
        let mut open = held.clone().filter(|&held| self.is_open(held)).peekable();
        let is_neighbour = |held: PriorId| {
            link.targets
                .iter()
                .filter_map(|&target| self.prior_at(target))
                .any(|taker| instances.priors[taker].block == instances.priors[held].block)
        };
        match held.clone().find(is_target) {
            // With one target, the others may be a list of all instances beside it.
            Some(held) if link.targets.len() == 1 || !goes_elsewhere => Some(Outcome::Agrees(held)),
            Some(_) => Some(Outcome::Conflicts),
            None if open.peek().is_some() && link.targets.iter().any(|&target| self.is_free(target)) => {
                Some(Outcome::Pending)
            }
            None => (goes_elsewhere || open.any(is_neighbour)).then_some(Outcome::Conflicts),
        }
    }

    fn backward(&self, prior: PriorId, referrer: PlannedId, link: &Link) -> Option<Outcome> {
        let instances = self.instances;
        let Some(holder) = self.prior_at(referrer) else {
            let referrer = &instances.planned[referrer].address().type_name;
            let is_waiting = |(attribute, holder): &(Text, PriorId)| {
                *attribute == link.attribute
                    && self.is_open(*holder)
                    && instances.priors[*holder].source.type_name == *referrer
            };
            return self.references.holders[prior].iter().any(is_waiting).then_some(Outcome::Pending);
        };
        let mut held = self.references.held_at(holder, &link.attribute);
        if held.clone().any(|held| held == prior) {
            return Some(Outcome::Agrees(holder));
        }
        held.any(|held| instances.priors[held].block == instances.priors[prior].block).then_some(Outcome::Conflicts)
    }
}
