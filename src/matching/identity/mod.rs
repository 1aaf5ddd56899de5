//! What identifies an object. No other file decides that.

mod called;
mod features;
mod role;
pub mod words;

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::instances::{Instances, PlannedId, PriorId};
use crate::base::text::words::contains_words;
use crate::model::address::Address;
use crate::model::value::compare::loose_digest;
use crate::model::value::{Path, Value};
use features::Features;
pub use features::{Feature, templates};
pub use role::Role;
use words::Meaning;

/// The most attributes named for a pair that no single one decides.
const MOST_DECIDING: usize = 3;
/// A shorter number is more often a port or a size than a name.
const SHORTEST_NAMING_NUMBER: usize = 6;

/// The values that a pair shares.
#[derive(Clone, Default)]
pub struct Identity {
    pub role: Role,
    /// The fewest and most readable attributes that show it.
    pub deciding: Vec<Path>,
    /// Nothing but one number, so an edit could have produced it: one volume grows to another's old size.
    pub is_one_number: bool,
    /// Nothing that is called a name, in blocks without other instances to show that it is one: `"v1"`, or `3`.
    pub is_lone_value: bool,
}

impl Identity {
    /// Whether it says who the object is, and not only how it is made.
    pub fn names_object(&self) -> bool {
        self.role >= Role::Detail && !self.is_lone_value
    }
}

/// An attribute that may identify, and in which a pair differs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Conflict {
    pub role: Role,
    /// The old value turns up at another address.
    pub is_traded: bool,
    pub path: Path,
    /// It is under `ignore_changes`, so the object may have drifted from the code, or be another member's.
    pub is_ignored: bool,
}

impl Conflict {
    /// Whether it shows that the two have different names.
    pub fn is_other_name(self) -> bool {
        self.role == Role::Key || (self.role >= Role::Text && !self.is_ignored)
    }
}

pub struct Identities<'a> {
    instances: &'a Instances<'a>,
    features: Features<'a>,
}

/// Whether one of the address's keys is the value, is in it, or has it as a part.
pub fn key_contains(address: &Address, leaf: &Value) -> bool {
    let Some(text) = leaf.scalar() else { return false };
    let has = |whole: &str, part: &str| is_word(part) && contains_words(whole, part);
    address.key_names().any(|key| has(key, text) || has(text, key))
}

/// A single digit is more often a position than a name.
pub fn is_word(text: &str) -> bool {
    text.len() > 1 || text.starts_with(char::is_alphabetic)
}

fn has(features: &[Feature<'_>], own: &Feature<'_>) -> bool {
    features.binary_search_by_key(&own.digest, |other| other.digest).is_ok()
}

/// Each kept value, and all of them at once, which finds the instances that only a combination tells apart.
pub fn kept_digests(features: &[Feature<'_>]) -> impl Iterator<Item = u64> {
    let kept = features.iter().filter(|feature| feature.is_kept).map(|feature| feature.digest);
    kept.clone().chain(kept.reduce(u64::wrapping_add).map(|sum| !sum))
}

impl Feature<'_> {
    /// Whether the attribute is called something like `name`.
    pub fn is_called_name(&self) -> bool {
        self.attribute.meaning == Meaning::Name
    }

    fn is_short_number(&self) -> bool {
        let is_short = |text: &str| text.len() < SHORTEST_NAMING_NUMBER && text.parse::<f32>().is_ok();
        self.attribute.meaning != Meaning::Name && self.leaf.scalar().is_none_or(|text| is_short(text))
    }

    /// Whether it could be an object's name, as far as its own side shows.
    pub fn may_name(&self) -> bool {
        self.role_with(self) >= Role::Text
    }

    /// The role of a prior value beside a planned one in the same attribute.
    pub fn role_with(&self, planned: &Self) -> Role {
        let (before, after) = (self.attribute, planned.attribute);
        let keeps_all = (before.keeps_all && !before.is_alone) || (after.keeps_all && !after.is_alone);
        let is_alone = before.is_alone && after.is_alone;
        let is_numbered =
            matches!((before.numbering, after.numbering), (Some(true), Some(true) | None) | (None, Some(true)));
        match before.meaning.or(after.meaning) {
            _ if (before.is_in_key || after.is_in_key) && self.is_unique && planned.is_unique => Role::Key,
            Meaning::Setting => Role::Setting,
            _ if (is_numbered || after.is_from_index) && !is_alone => Role::Index,
            Meaning::Prose => Role::Detail,
            _ if !(before.is_distinct && after.is_distinct && self.is_unique && planned.is_unique) => Role::Detail,
            _ if self.is_short_number() && keeps_all => Role::Number,
            _ if self.is_short_number() => Role::Detail,
            Meaning::Name if !is_alone => Role::Name,
            _ if keeps_all => Role::Name,
            _ if after.is_edited => Role::Detail,
            _ => Role::Text,
        }
    }
}

impl<'a> Identities<'a> {
    pub fn new(instances: &'a Instances<'a>) -> Self {
        Self { instances, features: Features::new(instances) }
    }

    pub fn of_prior(&self, prior: PriorId) -> &[Feature<'a>] {
        &self.features.priors[prior]
    }

    pub fn of_planned(&self, planned: PlannedId) -> &[Feature<'a>] {
        &self.features.planned[planned]
    }

    /// Under `ignore_changes`, an instance shows its occupant's values whichever member it stands for. So where a list
    /// changes its length, the values of an untouched instance yield to a neighbour that has shifted.
    pub fn role(&self, before: &Feature<'_>, after: &Feature<'_>, planned: PlannedId) -> Role {
        let may_be_ignored = self.instances.is_untouched_in_resized_list(planned);
        before.role_with(after).min(if may_be_ignored { Role::Text } else { Role::Key })
    }

    /// The values that both have, each with its role.
    pub fn shared(&self, prior: PriorId, planned: PlannedId) -> impl Iterator<Item = (Role, &Feature<'a>)> + Clone {
        let befores = self.of_prior(prior);
        self.of_planned(planned).iter().filter_map(move |after| {
            let before = &befores[befores.binary_search_by_key(&after.digest, |own| own.digest).ok()?];
            Some((self.role(before, after, planned), after))
        })
    }

    pub fn identify(&self, prior: PriorId, planned: PlannedId) -> Identity {
        let mut shared: Vec<_> = self.shared(prior, planned).collect();
        let rank = |(role, own): &(Role, &Feature<'_>)| {
            (Reverse((*role, own.is_unique, own.attribute.is_in_key)), own.position)
        };
        shared.sort_by_key(rank);
        let Some(&(role, best)) = shared.first() else { return Identity::default() };
        // A composite key, such as "pool/node", holds several values that are not unique by themselves.
        let in_key =
            |features: &mut dyn Iterator<Item = &Feature<'_>>| features.filter(|own| own.attribute.is_in_key).count();
        let parts = in_key(&mut shared.iter().map(|(_, own)| *own));
        let is_composite = parts > 1 && parts == in_key(&mut self.of_planned(planned).iter());
        let telling = shared.iter().filter(|(role, _)| *role >= Role::Detail).count();
        let mut deciding: Vec<Path> = shared.iter().map(|(_, own)| own.path).collect();
        deciding.dedup();
        deciding.truncate(if best.is_unique && best.is_unique_everywhere { 1 } else { MOST_DECIDING });
        let blocks = [self.instances.priors[prior].block, self.instances.planned[planned].block];
        let [old, new] = blocks.map(|block| &self.instances.blocks[block]);
        // The name of a lone block is its key.
        let is_name = |feature: &Feature<'_>| {
            let holds = |name: &str| feature.leaf.scalar().is_some_and(|text| contains_words(text, name));
            (feature.is_called_name() && !words::is_id(feature.name))
                || [old, new].iter().any(|block| holds(&block.address.name))
        };
        let is_lone_value = (Role::Detail..=Role::Text).contains(&role)
            && (old.priors.len(), new.planned.len()) == (1, 1)
            && !shared.iter().any(|(role, feature)| *role == Role::Text && is_name(feature));
        Identity {
            is_lone_value,
            role: match role {
                _ if is_composite => Role::Key,
                Role::Detail if self.features.twins.contains(&prior) => Role::Index,
                _ => role,
            },
            deciding,
            is_one_number: role == Role::Detail && telling == 1 && best.is_short_number(),
        }
    }

    /// Whether the values that `rival` shares identify it, and better than those that `pair` shares.
    pub fn is_better_named(&self, rival: (PriorId, PlannedId), pair: (PriorId, PlannedId)) -> bool {
        let rank = |(prior, planned): (PriorId, PlannedId)| {
            let identity = self.identify(prior, planned);
            (identity.role >= Role::Detail && !identity.is_one_number)
                .then(|| (identity.role, self.shares_name(prior, planned), self.instances.agree(prior, planned)))
        };
        rank(rival) > rank(pair)
    }

    /// Whether both have a value that the key holds, or one that is distinct and called like a name.
    fn shares_name(&self, prior: PriorId, planned: PlannedId) -> bool {
        self.shared(prior, planned)
            .any(|(role, feature)| role == Role::Key || (role >= Role::Text && feature.is_called_name()))
    }

    /// Another type has other attributes, so a name counts wherever it stands.
    pub fn identify_across_types(&self, prior: PriorId, planned: PlannedId) -> Identity {
        let is_kept =
            |own: &&Feature<'_>| own.may_name() && self.of_planned(planned).iter().any(|after| after.leaf == own.leaf);
        let name = self.of_prior(prior).iter().filter(is_kept).min_by_key(|own| own.position);
        Identity { role: Role::Text, deciding: name.map(|own| own.path).into_iter().collect(), ..Identity::default() }
    }

    /// The differences that may mean that the two are different objects, one for each value.
    ///
    /// One that the refactor makes everywhere, as when every `Name` tag gets a prefix, counts only as a [`Role::Detail`].
    /// A value that some members take over from others, while one value goes and another comes, is a size that grows.
    pub fn conflicts(&self, prior: PriorId, planned: PlannedId) -> Vec<Conflict> {
        let (befores, afters) = (self.of_prior(prior), self.of_planned(planned));
        let mut changed: Vec<_> = afters.iter().filter(|after| !has(befores, after)).collect();
        if changed.is_empty() {
            return Vec::new();
        }
        let is_in_key = |own: &Feature<'_>| key_contains(self.instances.planned[planned].address(), own.leaf);
        // A list may gain and lose items, but not the one that the key holds.
        let agreeing: FxHashSet<Path> = self.shared(prior, planned).map(|(_, own)| own.path).collect();
        changed.retain(|after| !agreeing.contains(&after.path) || is_in_key(after));
        changed.sort_unstable_by_key(|after| after.path);
        let mut seen = FxHashSet::default();
        let conflict = |before: &Feature<'_>| {
            let after = changed[changed.binary_search_by_key(&before.path, |after| after.path).ok()?];
            let (was, now) = (before.attribute, after.attribute);
            let role = match before.role_with(after) {
                _ if now.keeps_some && is_in_key(after) && !is_in_key(before) => Role::Key,
                role if role < Role::Number || (was.is_numbered() && was.is_alone) => return None,
                Role::Number if now.is_ignored => return None,
                role if now.is_ignored && role < Role::Key && self.shares_name(prior, planned) => return None,
                role if was.is_alone && now.is_alone => role,
                _ if !was.keeps_some && !now.keeps_some && was.is_numbered() => return None,
                _ if !was.keeps_some && !now.keeps_some => Role::Detail,
                Role::Text if before.is_kept || after.is_kept => return None,
                role => role,
            };
            seen.insert(loose_digest(before.leaf)).then_some(Conflict {
                role,
                is_traded: before.is_kept,
                path: before.path,
                is_ignored: now.is_ignored,
            })
        };
        befores.iter().filter(|before| !has(afters, before)).filter_map(conflict).collect()
    }

    /// Whether the object has every value that the key holds.
    pub fn fits_key(&self, prior: PriorId, planned: PlannedId) -> bool {
        let mut in_key = self.of_planned(planned).iter().filter(|own| own.attribute.is_in_key && own.is_kept);
        in_key.all(|own| has(self.of_prior(prior), own))
    }

    pub fn differ_only_in_settings(&self, prior: PriorId, planned: PlannedId) -> bool {
        let is_setting = |own: &Feature<'_>| own.attribute.meaning == Meaning::Setting;
        self.of_planned(planned).iter().all(|after| is_setting(after) || has(self.of_prior(prior), after))
    }

    /// The identifying values that no new instance is known to have, though other members keep theirs or the keys
    /// hold them.
    pub fn lost_values(&self, prior: PriorId) -> impl Iterator<Item = &Feature<'a>> {
        self.of_prior(prior).iter().filter(move |value| {
            let (attribute, origin) = (value.attribute, &self.instances.priors[prior].origin);
            let is_named = attribute.is_compared && attribute.is_in_key && key_contains(origin, value.leaf);
            !value.is_kept && value.may_name() && (attribute.keeps_some || is_named)
        })
    }

    /// The strongest of [`Self::lost_values`].
    pub fn lost(&self, prior: PriorId) -> Option<Conflict> {
        let conflict = |value: &Feature<'_>| Conflict {
            role: value.role_with(value),
            is_traded: false,
            path: value.path,
            is_ignored: false,
        };
        self.lost_values(prior).map(conflict).max()
    }

    /// The attribute that a person would know the object by.
    pub fn label(&self, prior: PriorId) -> Option<(Role, Path)> {
        let rank = |own: &&Feature<'_>| {
            let attribute = own.attribute;
            let is_named = attribute.meaning == Meaning::Name && &**own.name != "id";
            (attribute.is_compared, !own.is_kept, is_named, own.role_with(own), Reverse(own.position))
        };
        let best = self.of_prior(prior).iter().filter(|own| own.role_with(own) >= Role::Index).max_by_key(rank)?;
        Some((if best.attribute.is_compared { best.role_with(best) } else { Role::Setting }, best.path))
    }
}
