//! Finds the differences that may mean that an object and an instance are not the same, and weighs them.

use rustc_hash::FxHashSet;

use super::{AttributeValue, Identities, Role, has, key_contains};
use crate::matching::{PlannedId, PriorId};
use crate::model::value::Path;
use crate::model::value::compare::loose_digest;

/// An attribute that may identify an object, and whose value changes. Conflicts are ordered from weak to strong.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Conflict {
    pub role: Role,
    /// Whether another instance gets the old value.
    pub is_traded: bool,
    pub path: Path,
    /// Whether the attribute is under `ignore_changes`. If so, the object may just have drifted from its code.
    pub is_ignored: bool,
}

/// What a conflict means for a pair.
pub enum Weight {
    /// The evidence for the pair is stronger, so the value was simply edited.
    Outweighed,
    RaisesDoubt,
    Refutes,
}

impl Conflict {
    /// Whether it shows that the two have different names.
    pub fn shows_names_differ(self) -> bool {
        self.role.is_in_key() || (self.role.may_be_name() && !self.is_ignored)
    }

    /// Weighs this conflict against `support`, which is the strongest role that speaks for any pair of the member. The
    /// columns are the role of the conflict.
    ///
    /// | Support | `Detail` | `Number` | `Text` or `Name` | `InKey` |
    /// | --- | --- | --- | --- | --- |
    /// | `Number` or weaker | doubt | doubt | refutes (1) | refutes |
    /// | `Text` | outweighed | doubt | doubt | refutes |
    /// | `Name` | outweighed | outweighed | doubt | doubt |
    /// | `InKey` | outweighed | outweighed | outweighed | doubt (2) |
    ///
    /// 1. It is only a doubt if the attribute is under `ignore_changes`.
    /// 2. It is outweighed unless `is_in_pair`, which says that the conflict is in the pair that is being judged, and
    ///    not in another object of its member.
    pub fn weigh(self, support: Role, is_in_pair: bool) -> Weight {
        let is_outweighed = match support {
            // Only another value of its key can contradict a pair that the key supports.
            Role::InKey => self.role < Role::InKey || !is_in_pair,
            Role::Name => self.role < Role::Text,
            // A port that every member keeps may be the true identity, and the shared text only a setting.
            Role::Text => self.role < Role::Number,
            _ => false,
        };
        let needed = if self.role.is_in_key() { Role::Name } else { Role::Text };
        if is_outweighed {
            Weight::Outweighed
        } else if self.shows_names_differ() && support < needed {
            Weight::Refutes
        } else {
            Weight::RaisesDoubt
        }
    }
}

impl<'a> Identities<'a> {
    /// The conflicts between an object and an instance. A value that stands in several attributes gives only one.
    pub fn conflicts(&self, prior: PriorId, planned: PlannedId) -> Vec<Conflict> {
        let (old_values, new_values) = (self.of_prior(prior), self.of_planned(planned));
        let mut gained: Vec<_> = new_values.iter().filter(|after| !has(old_values, after)).collect();
        if gained.is_empty() {
            return Vec::new();
        }
        // An attribute with several values, such as `zones = ["a", "b"]`, may change some of them freely if others
        // agree. The exception is a value that is in the key.
        let agreeing: FxHashSet<Path> = self.shared(prior, planned).map(|(_, value)| value.path).collect();
        gained.retain(|after| !agreeing.contains(&after.path) || self.is_in_key_of(planned, after));
        gained.sort_unstable_by_key(|after| after.path);

        let mut seen = FxHashSet::default();
        let conflict = |before: &AttributeValue<'_>| {
            let after = gained[gained.binary_search_by_key(&before.path, |after| after.path).ok()?];
            let role = self.role_of_change((prior, before), (planned, after))?;
            let is_ignored = after.attribute.is_ignored;
            let conflict = Conflict { role, is_traded: before.is_on_other_side, path: before.path, is_ignored };
            seen.insert(loose_digest(before.leaf)).then_some(conflict)
        };
        old_values.iter().filter(|before| !has(new_values, before)).filter_map(conflict).collect()
    }

    pub fn names_differ(&self, prior: PriorId, planned: PlannedId) -> bool {
        self.conflicts(prior, planned).iter().any(|conflict| conflict.shows_names_differ())
    }

    /// How strongly it speaks against a pair that one value changes. `None` if the change is an ordinary edit.
    fn role_of_change(
        &self,
        (prior, before): (PriorId, &AttributeValue<'_>),
        (planned, after): (PlannedId, &AttributeValue<'_>),
    ) -> Option<Role> {
        let (old, new, role) = (before.attribute, after.attribute, before.role_with(after));

        // The new value is in the key and the old one is not: `owner` goes from "bob" to "dee" at `["dee"]`. That
        // counts only if other members retain their values, since a refactor may rewrite the attribute everywhere.
        if new.some_on_other_side && self.is_in_key_of(planned, after) && !self.is_in_key_of(planned, before) {
            return Some(Role::InKey);
        }
        if !role.identifies() {
            return None;
        }
        // Under `ignore_changes`, a number may have drifted. So may a text that is not in the key or the id, if some
        // name still agrees.
        if new.is_ignored && (role.is_number() || (!role.is_in_key() && self.share_name(prior, planned))) {
            return None;
        }
        // The only instance of a list had a tag with its index: `db-0` becomes `db-main`.
        if old.is_alone && before.follows_index() {
            return None;
        }
        // With one instance on each side, there are no other members, so the two exceptions below cannot apply.
        if old.is_alone && new.is_alone {
            return Some(role);
        }
        // The value changes in every instance, as when all `Name` tags get a prefix. That says little about any one.
        if !old.some_on_other_side && !new.some_on_other_side {
            return (!before.follows_index()).then_some(Role::Detail);
        }
        // Members take values over from each other, as when `bronze, silver` becomes `silver, gold`.
        if role == Role::Text && (before.is_on_other_side || after.is_on_other_side) {
            return None;
        }
        Some(role)
    }

    fn is_in_key_of(&self, planned: PlannedId, value: &AttributeValue<'_>) -> bool {
        key_contains(self.instances[planned].address(), value.leaf)
    }

    /// The object's names that no instance is known to have. A value counts only if other members keep theirs in that
    /// attribute, or if the object's key holds it.
    pub fn lost_names(&self, prior: PriorId) -> impl Iterator<Item = &AttributeValue<'a>> {
        self.of_prior(prior).iter().filter(move |value| {
            let (attribute, origin) = (value.attribute, &self.instances[prior].real_address);
            let is_in_key =
                || attribute.is_set_on_both_sides && attribute.is_in_key && key_contains(origin, value.leaf);
            !value.is_on_other_side && value.may_be_name() && (attribute.some_on_other_side || is_in_key())
        })
    }

    /// The strongest of the object's lost names, as a conflict.
    pub fn lost_name(&self, prior: PriorId) -> Option<Conflict> {
        let names = self.lost_names(prior);
        names.map(|name| Conflict { role: name.role(), is_traded: false, path: name.path, is_ignored: false }).max()
    }
}
