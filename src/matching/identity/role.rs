//! The roles that a value can have, and the questions that the rest of the program may ask about one.

/// How much it proves that an existing object and a planned instance have the same value. The weakest role comes first.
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
}
