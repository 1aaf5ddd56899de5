//! The roles that a value can have, the questions that may be asked about a role, and how a value gets its role.

use std::cmp::Reverse;

use super::AttributeValue;
use super::values::Numbering;
use super::words::Meaning;

/// A number with fewer digits is more often a port or a size than a name.
const SHORTEST_NAMING_NUMBER: usize = 6;

/// Says how strongly a shared value shows that an object belongs at an instance. The weakest role comes first.
///
/// A value is *on the other side* if an old value is also a new value, or the reverse, at whatever address.
///
/// Only the files in `identity/` name these variants or compare roles. All others use the methods below, and
/// `tests/suite/layers.rs` checks that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The value says how the object is made, as `size = "large"` and `public = true` do. Two instances that share no
    /// value at all have this role too.
    #[default]
    Setting,
    /// The value is built from the index, as `db-0` and `db-1` are. It belongs to the position and not to the object.
    Index,
    /// The value helps to tell instances apart, but proves little by itself. Examples are a firewall rule's `protocol`,
    /// a `description`, and short numbers that go from `10, 20` to `20, 30`.
    Detail,
    /// The value is a short number such as `port = 5432`. Each instance has a different one, and every old value is
    /// also a new value, or the reverse.
    Number,
    /// The value is text. Each instance has a different one, but some values go and others come, so the text may also
    /// be a setting that was edited: `bronze, silver` becomes `silver, gold`.
    Text,
    /// The value is different in each instance. Either the attribute is called something like `name`, or the values are
    /// text and every old one is also a new one, or the reverse.
    Name,
    /// The value is in the instance's key or in the object's `id`, as in `node = "web-1"` at `["web-1"]`.
    InKey,
}

/// Each of the first five questions is stricter than the one before it. An `x` means that the answer is yes.
///
/// | Role | `tells_apart` | `identifies` | `may_be_name` | `is_name` | `is_in_key` |
/// | --- | --- | --- | --- | --- | --- |
/// | `Setting` | | | | | |
/// | `Index` | | | | | |
/// | `Detail` | x | | | | |
/// | `Number` | x | x | | | |
/// | `Text` | x | x | x | | |
/// | `Name` | x | x | x | x | |
/// | `InKey` | x | x | x | x | x |
///
/// `is_setting`, `is_index` and `is_number` each hold for that one role only.
impl Role {
    /// Whether the value is more than a setting or a position.
    pub fn tells_apart(self) -> bool {
        self >= Self::Detail
    }

    /// Whether the value is enough by itself to pair an object with an instance.
    pub fn identifies(self) -> bool {
        self >= Self::Number
    }

    /// Whether the value is a name, or text that may be one.
    pub fn may_be_name(self) -> bool {
        self >= Self::Text
    }

    /// Whether the value is known to be the object's name.
    pub fn is_name(self) -> bool {
        self >= Self::Name
    }

    /// Whether the instance's key or the object's `id` holds the value.
    pub fn is_in_key(self) -> bool {
        self == Self::InKey
    }

    pub fn is_setting(self) -> bool {
        self == Self::Setting
    }

    pub fn is_index(self) -> bool {
        self == Self::Index
    }

    pub fn is_number(self) -> bool {
        self == Self::Number
    }

    /// Whether a value with this role proves more than a value with the other role.
    pub fn outranks(self, other: Self) -> bool {
        self > other
    }

    /// The role of a pair that needs no shared value, because a hint, the old code or an unchanged key gives it.
    pub const GIVEN: Self = Self::InKey;
}

impl AttributeValue<'_> {
    /// The role of this old value, given the new side's value in the same attribute. The first rule that applies
    /// decides.
    pub fn role_with(&self, new_value: &Self) -> Role {
        let (old, new) = (self.attribute, new_value.attribute);
        let meaning = old.meaning.or(new.meaning);
        let is_unique = self.is_unique && new_value.is_unique;
        // One instance cannot show a pattern. So for a block with just one, it means little that a value looks like
        // `db-0`, or that it is on the other side too.
        let are_alone = old.is_alone && new.is_alone;
        let all_on_other_side = (old.all_on_other_side && !old.is_alone) || (new.all_on_other_side && !new.is_alone);
        // The value follows the index if the code says so, or if one side shows it and the other does not deny it.
        let numberings = [old.numbering, new.numbering];
        let follows_index = new.is_from_index
            || (numberings.contains(&Numbering::FollowsIndex) && !numberings.contains(&Numbering::Independent));

        if is_unique && (old.is_in_key || new.is_in_key) {
            Role::InKey
        } else if meaning == Meaning::Setting {
            Role::Setting
        } else if follows_index && !are_alone {
            Role::Index
        } else if meaning == Meaning::Prose || !(is_unique && old.is_mostly_unique && new.is_mostly_unique) {
            Role::Detail
        } else if self.is_short_number() {
            if all_on_other_side { Role::Number } else { Role::Detail }
        } else if all_on_other_side || (meaning == Meaning::Name && !are_alone) {
            Role::Name
        } else {
            Role::Text
        }
    }

    /// The value's role as far as its side of the plan shows it.
    pub fn role(&self) -> Role {
        self.role_with(self)
    }

    /// A key for sorting that puts the value with the strongest role first.
    pub fn strongest_first(&self) -> impl Ord + use<> {
        (Reverse(self.role()), self.position)
    }

    pub fn may_be_name(&self) -> bool {
        self.role().may_be_name()
    }

    pub fn is_called_name(&self) -> bool {
        self.attribute.meaning == Meaning::Name
    }

    pub fn is_called_setting(&self) -> bool {
        self.attribute.meaning == Meaning::Setting
    }

    pub fn follows_index(&self) -> bool {
        self.attribute.numbering == Numbering::FollowsIndex
    }

    /// Whether the value has too few possibilities to be a name. That goes for a boolean too, which has no text.
    pub(super) fn is_short_number(&self) -> bool {
        let is_short = |text: &str| text.len() < SHORTEST_NAMING_NUMBER && text.parse::<f32>().is_ok();
        !self.is_called_name() && self.leaf.scalar().is_none_or(|text| is_short(text))
    }
}
