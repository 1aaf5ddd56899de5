//! The roles that a value can have, the questions that may be asked about a role, and how a value gets its role.

use std::cmp::Reverse;

use super::AttributeValue;
use super::values::Numbering;
use super::words::Meaning;

/// A number with fewer digits is more often a port or a size than a name.
const SHORTEST_NAMING_NUMBER: usize = 6;

/// Says how much a value proves if an object and an instance both have it. The weakest role comes first.
///
/// A value is *kept* if some instance of the new code has it too, at whatever address.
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
    /// The value helps to tell instances apart, but proves little by itself. Examples are a rule's `protocol`, a
    /// `description`, and a short number where some numbers go and others come.
    Detail,
    /// The value is a short number such as `port = 5432`. Each instance has a different one, and all of them are kept.
    Number,
    /// The value is text. Each instance has a different one, but some values go and others come, so the text may also
    /// be a setting that was edited: `bronze, silver` becomes `silver, gold`.
    Text,
    /// The value is different in each instance. Either it is text and all of the values are kept, or the attribute is
    /// called something like `name`.
    Name,
    /// The value is in the instance's key or in the object's `id`, as in `node = "web-1"` at `["web-1"]`.
    Key,
}

/// Each of the first five questions is stricter than the one before it.
impl Role {
    /// Whether the value is more than a setting or a position.
    pub fn tells_apart(self) -> bool {
        self >= Self::Detail
    }

    /// Whether the value is enough by itself to pair two instances.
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
    pub fn is_key(self) -> bool {
        self == Self::Key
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
    pub const GIVEN: Self = Self::Key;
}

impl AttributeValue<'_> {
    /// The role of this old value, given the new side's value in the same attribute. The first rule that applies
    /// decides.
    pub fn role_with(&self, planned: &Self) -> Role {
        let (before, after) = (self.attribute, planned.attribute);
        let meaning = before.meaning.or(after.meaning);
        let is_unique = self.is_unique && planned.is_unique;
        // One instance cannot show a pattern. So for a block with just one, neither `db-0` nor a kept value means much.
        let are_alone = before.is_alone && after.is_alone;
        let keeps_all = (before.keeps_all && !before.is_alone) || (after.keeps_all && !after.is_alone);
        let numberings = [before.numbering, after.numbering];
        let follows_index = after.is_from_index
            || (numberings.contains(&Numbering::FollowsIndex) && !numberings.contains(&Numbering::Independent));

        if is_unique && (before.is_in_key || after.is_in_key) {
            Role::Key
        } else if meaning == Meaning::Setting {
            Role::Setting
        } else if follows_index && !are_alone {
            Role::Index
        } else if meaning == Meaning::Prose || !(is_unique && before.is_distinct && after.is_distinct) {
            Role::Detail
        } else if self.is_short_number() {
            if keeps_all { Role::Number } else { Role::Detail }
        } else if keeps_all || (meaning == Meaning::Name && !are_alone) {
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

    pub(super) fn is_short_number(&self) -> bool {
        let is_short = |text: &str| text.len() < SHORTEST_NAMING_NUMBER && text.parse::<f32>().is_ok();
        !self.is_called_name() && self.leaf.scalar().is_none_or(|text| is_short(text))
    }
}
