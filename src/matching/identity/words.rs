//! Guesses what an attribute holds from the last word of its name. `docs/matching.md` lists these words.

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Meaning {
    /// The value says how an object is made and not which one it is, even if each instance has a different one.
    Setting,
    /// The value is free text. It may mention the member, but people reword it at any time.
    Prose,
    /// The value names the object, even if it is a number.
    Name,
    #[default]
    Unknown,
}

impl Meaning {
    /// This meaning, or the fallback if this one is unknown.
    pub fn or(self, fallback: Self) -> Self {
        if self == Self::Unknown { fallback } else { self }
    }
}

const SETTINGS: &str = "algorithm ami bits capacity class count cpu edition engine flavor flavour gb gib image iops \
    length level location mb memory mode plan ratio region release replicas runtime shape size sku tier timeout ttl \
    type version weight zone";
const PROSE: &str = "comment description";
const NAMES: &str = "email hostname id identifier name number username";

/// `instance_type`, `InstanceType` and `instance-types` all end in `type`.
fn last_word(attribute: &str) -> String {
    let start = attribute.char_indices().zip(attribute.chars().skip(1)).filter_map(|((at, c), next)| {
        (!c.is_alphanumeric() || (c.is_lowercase() && next.is_uppercase())).then_some(at + c.len_utf8())
    });
    attribute[start.last().unwrap_or(0)..].to_ascii_lowercase()
}

/// Whether the attribute is called something like `subnet_id`.
pub fn is_id(attribute: &str) -> bool {
    matches!(last_word(attribute).as_str(), "id" | "ids")
}

pub fn meaning(attribute: &str) -> Meaning {
    let word = last_word(attribute);
    let is_in = |words: &str| words.split(' ').any(|known| word == known || word.strip_suffix('s') == Some(known));
    let lists = [(SETTINGS, Meaning::Setting), (PROSE, Meaning::Prose), (NAMES, Meaning::Name)];
    lists.into_iter().find(|(words, _)| is_in(words)).map_or(Meaning::Unknown, |(_, meaning)| meaning)
}

/// Whether the name of a collection says that its items are settings. `sizes` and `size_by_name` do, and
/// `cidr_by_zone` does not.
pub fn is_called_like_settings(collection: &str) -> bool {
    let items = ["_by_", "_per_", "_for_"].iter().find_map(|link| Some(collection.split_once(link)?.0));
    meaning(items.unwrap_or(collection)) == Meaning::Setting
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_word_counts_in_any_spelling() {
        assert!(["instance_type", "InstanceType", "instance-types"].map(meaning) == [Meaning::Setting; 3]);
        assert!(["type_name", "Name", "prototype"].map(meaning) == [Meaning::Name, Meaning::Name, Meaning::Unknown]);
    }

    #[test]
    fn the_manual_lists_every_word() {
        let manual = include_str!("../../../docs/matching.md");
        for word in [SETTINGS, PROSE, NAMES].iter().flat_map(|words| words.split(' ')) {
            assert!(manual.contains(&format!("`{word}`")), "{word}");
        }
    }
}
