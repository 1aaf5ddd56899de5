//! Decides what identifies an object. No file outside this folder compares roles.
//!
//! A value does not identify an object just because it is unique: one server may be the only `large` one. What it
//! proves depends on how its attribute behaves across the whole block, and that is the value's [`Role`].
//!
//! - `role.rs` lists the roles, and gives each value its role. Read it first.
//! - This file sums up the values that an object and an instance share, as their [`Identity`].
//! - `conflicts.rs` weighs the values in which they differ.
//! - `values.rs` collects the statistics that roles are derived from.
//! - `words.rs` and `meanings.rs` say whether an attribute is called like a name or like a setting.

mod conflicts;
mod meanings;
mod role;
mod values;
pub mod words;

use std::cmp::Reverse;

use super::{ByPlanned, ByPrior, Instances, PlannedId, PriorId};
use crate::address::Address;
use crate::base::text::words::contains_words;
use crate::model::value::{Path, Value};
pub use conflicts::{Conflict, Weight};
pub use role::Role;
pub use values::{AttributeValue, index_templates};

/// If no single attribute decides a pair, its reason names this many at most.
const MAX_DECIDING: usize = 3;

/// What the values that a pair shares say about it.
#[derive(Clone, Default)]
pub struct Identity {
    /// The strongest role among the shared values.
    pub role: Role,
    /// The attributes to show as the reason for the pair.
    pub deciding: Vec<Path>,
    /// Whether the only evidence is one short number. An edit can produce that, as when one volume grows to the old
    /// size of another.
    pub is_one_number: bool,
    /// Whether both blocks have just one instance, and share only values such as `"v1"` or `3`. Without other instances
    /// to compare with, nothing shows that these are names.
    pub is_lone_weak_match: bool,
}

impl Identity {
    /// Whether the pair shares more than settings or a position, and is not just a weak match between two lone blocks.
    pub fn sets_object_apart(&self) -> bool {
        self.role.tells_apart() && !self.is_lone_weak_match
    }

    /// The identity of a pair that was found through this attribute of the object. The instance has the value
    /// elsewhere: in its key, or under another attribute.
    pub fn by_text_in(path: Option<Path>) -> Self {
        Self { role: Role::Text, deciding: path.into_iter().collect(), ..Self::default() }
    }

    /// An output that has the object under a name proves as much as a shared text.
    pub fn named_by_output(self) -> Self {
        Self { role: self.role.max(Role::Text), ..self }
    }
}

/// The values of every object and instance, sorted by digest. A value that is the same throughout its resource type is
/// left out, and so are all values of a type that the plan does not change.
pub struct Identities<'a> {
    instances: &'a Instances<'a>,
    priors: ByPrior<Vec<AttributeValue<'a>>>,
    planned: ByPlanned<Vec<AttributeValue<'a>>>,
    /// Whether each object differs from some other in its block only in settings and position.
    has_twin: ByPrior<bool>,
}

impl<'a> Identities<'a> {
    pub fn of_prior(&self, prior: PriorId) -> &[AttributeValue<'a>] {
        &self.priors[prior]
    }

    pub fn of_planned(&self, planned: PlannedId) -> &[AttributeValue<'a>] {
        &self.planned[planned]
    }

    /// The role of a value that an object shares with `planned`.
    pub fn role(&self, before: &AttributeValue<'_>, after: &AttributeValue<'_>, planned: PlannedId) -> Role {
        // The role is at most `Text` if the plan may only be repeating the occupant's value, as it does under
        // `ignore_changes`. Without the `.tf` files, that is possible for any untouched instance of a list that changes
        // its length. A neighbour that has visibly shifted can then overrule the value.
        let (instance, block) = (&self.instances[planned], self.instances.new_block(planned));
        let may_be_ignored = instance.is_untouched()
            && !block.tf_code.is_available
            && block.priors.len() != block.planned.len()
            && instance.address().last_index().is_some();
        if may_be_ignored { before.role_with(after).min(Role::Text) } else { before.role_with(after) }
    }

    /// The values that both have, each with its role.
    pub fn shared(
        &self,
        prior: PriorId,
        planned: PlannedId,
    ) -> impl Iterator<Item = (Role, &AttributeValue<'a>)> + Clone {
        let shared = move |after| Some((self.role(find(self.of_prior(prior), after)?, after, planned), after));
        self.of_planned(planned).iter().filter_map(shared)
    }

    pub fn identify(&self, prior: PriorId, planned: PlannedId) -> Identity {
        let mut shared: Vec<_> = self.shared(prior, planned).collect();
        shared.sort_by_key(|(role, value)| {
            (Reverse((*role, value.is_unique, value.attribute.is_in_key)), value.position)
        });
        let Some(&(role, best)) = shared.first() else { return Identity::default() };

        let mut deciding: Vec<Path> = shared.iter().map(|(_, value)| value.path).collect();
        deciding.dedup();
        let is_best_enough = best.is_unique && best.is_unique_across_modules;
        deciding.truncate(if is_best_enough { 1 } else { MAX_DECIDING });

        // The key `web/node-1` is made of `pool = "web"` and `node = "node-1"`. Neither value is unique, but together
        // they are the whole key.
        let in_key = shared.iter().filter(|(_, value)| value.attribute.is_in_key).count();
        let has_whole_key =
            in_key > 1 && in_key == self.of_planned(planned).iter().filter(|value| value.attribute.is_in_key).count();

        // `subnet_id` is called like a name, but names another object.
        let has_name = shared
            .iter()
            .any(|(role, value)| *role == Role::Text && value.is_called_name() && !words::is_id(value.name));
        let are_alone =
            self.instances.old_block(prior).priors.len() == 1 && self.instances.new_block(planned).planned.len() == 1;
        Identity {
            role: match role {
                _ if has_whole_key => Role::InKey,
                // Its twin has the same details, so only the position can have chosen between the two.
                Role::Detail if self.has_twin[prior] => Role::Index,
                _ => role,
            },
            deciding,
            is_one_number: role == Role::Detail
                && best.is_short_number()
                && shared.iter().filter(|(role, _)| role.tells_apart()).count() == 1,
            is_lone_weak_match: are_alone && role.tells_apart() && !role.is_name() && !has_name,
        }
    }

    /// Another resource type has other attributes, so a name counts in whichever attribute it stands.
    pub fn identify_across_types(&self, prior: PriorId, planned: PlannedId) -> Identity {
        let is_in_instance =
            |before: &&AttributeValue<'_>| self.of_planned(planned).iter().any(|after| after.leaf == before.leaf);
        let names = self.of_prior(prior).iter().filter(|value| value.may_be_name()).filter(is_in_instance);
        Identity::by_text_in(names.min_by_key(|name| name.position).map(|name| name.path))
    }

    /// Whether the values of `alternative` tell it apart, and say more for it than those of `pair` say for that pair.
    pub fn is_better_identified(&self, alternative: (PriorId, PlannedId), pair: (PriorId, PlannedId)) -> bool {
        let rank = |(prior, planned): (PriorId, PlannedId)| {
            let identity = self.identify(prior, planned);
            (identity.role.tells_apart() && !identity.is_one_number)
                .then(|| (identity.role, self.share_name(prior, planned), self.instances.agree(prior, planned)))
        };
        let Some(rank_of_alternative) = rank(alternative) else { return false };
        rank(pair).is_none_or(|rank_of_pair| rank_of_alternative > rank_of_pair)
    }

    /// Whether they share a value that is in the key, or a unique one in an attribute that is called like a name.
    fn share_name(&self, prior: PriorId, planned: PlannedId) -> bool {
        self.shared(prior, planned)
            .any(|(role, value)| role.is_in_key() || (role.may_be_name() && value.is_called_name()))
    }

    /// Whether the object has each value that is a part of the instance's key. For `["web/n1"]`, it needs `pool =
    /// "web"` and `node = "n1"`. A value that no object has is not required, since it may have been edited.
    pub fn has_values_of_key(&self, prior: PriorId, planned: PlannedId) -> bool {
        let mut in_key =
            self.of_planned(planned).iter().filter(|value| value.attribute.is_in_key && value.is_on_other_side);
        in_key.all(|value| has(self.of_prior(prior), value))
    }

    pub fn differ_only_in_settings(&self, prior: PriorId, planned: PlannedId) -> bool {
        self.of_planned(planned).iter().all(|after| after.is_called_setting() || has(self.of_prior(prior), after))
    }

    /// The attribute that a person would recognise the object by, and its role. In order of importance, the best one is
    /// set by the code, has a value that disappears with the object, is called like a name, has the strongest role, and
    /// comes first.
    pub fn recognised_by(&self, prior: PriorId) -> Option<(Role, Path)> {
        let rank = |value: &&AttributeValue<'_>| {
            let is_called_name = value.is_called_name() && &**value.name != "id";
            (
                value.attribute.is_set_on_both_sides,
                !value.is_on_other_side,
                is_called_name,
                value.role(),
                Reverse(value.position),
            )
        };
        let best = self.of_prior(prior).iter().filter(|value| !value.role().is_setting()).max_by_key(rank)?;
        // A computed value such as `id` is worth showing, but identifies no instance of the new code.
        Some((if best.attribute.is_set_on_both_sides { best.role() } else { Role::Setting }, best.path))
    }
}

fn find<'v, 'a>(values: &'v [AttributeValue<'a>], wanted: &AttributeValue<'_>) -> Option<&'v AttributeValue<'a>> {
    values.binary_search_by_key(&wanted.digest, |value| value.digest).ok().map(|position| &values[position])
}

fn has(values: &[AttributeValue<'_>], wanted: &AttributeValue<'_>) -> bool {
    find(values, wanted).is_some()
}

/// The digest of each value that the other side of the plan has too, and one digest for all of those together. The last
/// one finds the instances that only a combination tells apart, such as a protocol and a port.
pub fn digests_on_other_side(values: &[AttributeValue<'_>]) -> impl Iterator<Item = u64> {
    let digests = values.iter().filter(|value| value.is_on_other_side).map(|value| value.digest);
    // The sum is inverted, so that it differs from the digest of a single value.
    digests.clone().chain(digests.reduce(u64::wrapping_add).map(|sum| !sum))
}

/// Whether a key of the address and the value are equal, or one is a part of the other. The key `web` goes with the
/// value `web.example.com`, and so does the key `web:80` with the value `web`.
pub fn key_contains(address: &Address, leaf: &Value) -> bool {
    let Some(text) = leaf.scalar() else { return false };
    let contains = |whole: &str, part: &str| is_word(part) && contains_words(whole, part);
    address.key_names().any(|key| contains(key, text) || contains(text, key))
}

/// Anything but a single digit or symbol is a word. A single digit is more often a position than a name.
pub fn is_word(text: &str) -> bool {
    text.len() > 1 || text.starts_with(char::is_alphabetic)
}
