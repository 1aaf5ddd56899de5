//! Whether an object's references are the ones that a place will have, given the pairs so far.

use super::{Link, Strength};
use crate::address::Key;
use crate::matching::board::Board;
use crate::matching::cast::{OldId, PlaceId};
use crate::text::escape::printable;
use crate::text::{Text, mix};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The object is tied to this other one, as the place is to that one's place.
    Agrees(OldId),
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
    pub fn agreeing(&self) -> impl Iterator<Item = (&Check<'a>, OldId)> {
        self.0
            .iter()
            .filter_map(|check| if let Outcome::Agrees(other) = check.outcome { Some((check, other)) } else { None })
    }

    pub fn conflicts(&self, weakest: Strength) -> bool {
        self.0.iter().any(|check| check.outcome == Outcome::Conflicts && check.link.strength >= weakest)
    }

    /// A guess counts against the pair only while nothing surer speaks for it.
    pub fn refutes(&self) -> bool {
        let is_backed = self.agreeing().any(|(check, _)| check.link.strength > Strength::Guess);
        self.conflicts(if is_backed { Strength::SameKey } else { Strength::Guess })
    }
}

/// A paired neighbour, as objects and places both see it: equal digests mean the same tie.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub digest: u64,
    pub strength: Strength,
}

fn anchor_digest(is_backwards: bool, attribute: &Text, neighbour: PlaceId) -> u64 {
    mix(mix(u64::from(is_backwards), attribute.digest()), neighbour as u64)
}

impl<'a> Board<'a> {
    pub fn anchors_of_old(&self, old: OldId) -> Vec<u64> {
        let held = self.links.held[old].iter().map(|tie| (false, tie));
        let holders = self.links.holders[old].iter().map(|tie| (true, tie));
        let digest = |(is_backwards, (attribute, other)): (bool, &(Text, OldId))| {
            Some(anchor_digest(is_backwards, attribute, self.place_of(*other)?))
        };
        held.chain(holders).filter_map(digest).collect()
    }

    pub fn anchors_of_place(&self, place: PlaceId) -> Vec<Anchor> {
        let targets = self.links.outgoing[place]
            .iter()
            .flat_map(|link| link.targets.iter().map(move |&target| (false, link, target)));
        let referrers = self.sole_referrers(place).map(|(referrer, link)| (true, link, referrer));
        (targets.chain(referrers))
            .filter(|&(_, _, neighbour)| !self.is_free(neighbour))
            .map(|(is_backwards, link, neighbour)| Anchor {
                digest: anchor_digest(is_backwards, &link.attribute, neighbour),
                strength: link.strength,
            })
            .collect()
    }

    /// Checks what the place refers to.
    pub fn forward_verdict(&self, old: OldId, place: PlaceId) -> Verdict<'a> {
        let check = |link| Some(Check { link, is_backwards: false, outcome: self.forward(old, link)? });
        Verdict(self.links.outgoing[place].iter().filter_map(check).collect())
    }

    /// Also checks what refers to the place.
    pub fn verdict(&self, old: OldId, place: PlaceId) -> Verdict<'a> {
        let check =
            |(referrer, link)| Some(Check { link, is_backwards: true, outcome: self.backward(old, referrer, link)? });
        let Verdict(mut checks) = self.forward_verdict(old, place);
        checks.extend(self.sole_referrers(place).filter_map(check));
        Verdict(checks)
    }

    /// Whether an agreeing check proves the tie. `a[each.key]` and `a[f(each.key)]` list the same names, so the same
    /// key counts only where the old objects shared their key too.
    pub fn proves(&self, old: OldId, check: &Check<'_>, other: OldId) -> bool {
        let (own, other) = (&self.cast.olds[old].source, &self.cast.olds[other].source);
        let (referrer, target) = if check.is_backwards { (other, own) } else { (own, other) };
        let shared_key = || match target.keys().rfind(|key| **key != Key::None) {
            Some(key) => referrer.keys().any(|own| own == key),
            None => true,
        };
        check.link.strength == Strength::Exact || (check.link.strength == Strength::SameKey && shared_key())
    }

    pub fn describe(&self, check: &Check<'_>, other: OldId) -> String {
        let (attribute, other) = (printable(&check.link.attribute), &self.cast.olds[other].source);
        if check.is_backwards {
            format!("{other} refers to it in {attribute}")
        } else {
            format!("{attribute} refers to {other}")
        }
    }

    fn sole_referrers(&self, place: PlaceId) -> impl Iterator<Item = (PlaceId, &'a Link)> {
        let links = self.links;
        let all =
            links.referrers[place].iter().map(|&(referrer, position)| (referrer, &links.outgoing[referrer][position]));
        all.filter(|(_, link)| link.targets.len() == 1)
    }

    fn forward(&self, old: OldId, link: &Link) -> Option<Outcome> {
        let cast = self.cast;
        let target = &cast.places[*link.targets.first()?];
        let held = self
            .links
            .held_at(old, &link.attribute)
            .filter(|&held| cast.olds[held].source.type_name == target.address().type_name);
        let is_target = |&held: &OldId| self.place_of(held).is_some_and(|place| link.targets.contains(&place));
        let goes_elsewhere = held.clone().any(|held| {
            !is_target(&held) && self.place_of(held).is_some_and(|place| cast.places[place].block == target.block)
        });
        let mut open = held.clone().filter(|&held| self.is_open(held)).peekable();
        let is_neighbour = |held: OldId| {
            link.targets
                .iter()
                .filter_map(|&target| self.old_at(target))
                .any(|taker| cast.olds[taker].block == cast.olds[held].block)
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

    fn backward(&self, old: OldId, referrer: PlaceId, link: &Link) -> Option<Outcome> {
        let cast = self.cast;
        let Some(holder) = self.old_at(referrer) else {
            let referrer = &cast.places[referrer].address().type_name;
            let is_waiting = |(attribute, holder): &(Text, OldId)| {
                *attribute == link.attribute
                    && self.is_open(*holder)
                    && cast.olds[*holder].source.type_name == *referrer
            };
            return self.links.holders[old].iter().any(is_waiting).then_some(Outcome::Pending);
        };
        let mut held = self.links.held_at(holder, &link.attribute);
        if held.clone().any(|held| held == old) {
            return Some(Outcome::Agrees(holder));
        }
        held.any(|held| cast.olds[held].block == cast.olds[old].block).then_some(Outcome::Conflicts)
    }
}
