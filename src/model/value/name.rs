//! An attribute's name as the user writes it, and what it names in a value.

use std::fmt;

use itertools::Itertools;

use super::{Path, Value};
use crate::base::text::escape::printable;

/// An attribute's name, such as `tags.Name`, `tags["Name"]`, `disk[0].size` or `disk.0.size`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Part {
    text: String,
    /// Whether the part is digits or `*` without quotes. Only the value can tell whether that is a position or a key.
    may_be_position: bool,
}

impl Name {
    /// Reads names that commas separate. `None` if one is empty, or a quote is left open.
    pub fn parse_list(text: &str) -> Option<Vec<Self>> {
        let (mut names, mut parts, mut rest) = (Vec::new(), Vec::new(), text);
        loop {
            rest = rest.trim_start_matches(['.', '[', ']', ' ']);
            if rest.starts_with('"') {
                let mut strings = serde_json::Deserializer::from_str(rest).into_iter();
                parts.push(Part { text: strings.next()?.ok()?, may_be_position: false });
                rest = &rest[strings.byte_offset()..];
            } else if rest.is_empty() || rest.starts_with(',') {
                names.push(Some(Self(std::mem::take(&mut parts))).filter(|name| !name.0.is_empty())?);
                let Some(next) = rest.strip_prefix(',') else { return Some(names) };
                rest = next;
            } else {
                let (part, next) = rest.split_at(rest.find(['.', '[', ']', ',']).unwrap_or(rest.len()));
                let text = part.trim_end().to_owned();
                parts.push(Part { may_be_position: text == "*" || text.bytes().all(|b| b.is_ascii_digit()), text });
                rest = next;
            }
        }
    }

    /// The path that this names in `value`, if something is set there.
    pub fn find(&self, value: &Value) -> Option<Path> {
        find(&self.0, value, Path::ROOT)
    }
}

fn find(parts: &[Part], value: &Value, path: Path) -> Option<Path> {
    let Some((first, rest)) = parts.split_first() else { return (!value.is_blank()).then_some(path) };
    if let Value::List(items) = value {
        let within = |parts| items.iter().find_map(|item| find(parts, item, path));
        return within(if first.may_be_position { rest } else { parts }).or_else(|| within(parts));
    }
    let by_key = value.entries().iter().find_map(|(key, inner)| {
        let rest = after_key(parts, key).or_else(|| after_key(parts, &printable(key).to_string()))?;
        find(rest, inner, path.child(key))
    });
    // In a string of JSON, a list of one item is stored as that item, so a position may have no list to index. It is
    // then skipped, except that `tags.0` must not come to mean all the tags.
    let may_skip = first.may_be_position
        && (first.text == "*" || (first.text == "0" && (!rest.is_empty() || value.entries().is_empty())));
    by_key.or_else(|| find(rest, value, path).filter(|_| may_skip))
}

/// The parts after those that make up `key`, which may hold dots: of `a.b.c`, the key `a.b` leaves `c`.
fn after_key<'p>(parts: &'p [Part], key: &str) -> Option<&'p [Part]> {
    let (first, rest) = parts.split_first()?;
    match key.strip_prefix(&first.text)? {
        "" => Some(rest),
        more => after_key(rest, more.strip_prefix('.')?),
    }
}

/// Prints the parts with dots between them.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|part| &*part.text).join("."))
    }
}

#[cfg(test)]
mod tests {
    use super::super::parse::value;
    use super::*;

    #[test]
    fn digits_are_a_position_in_a_list_and_a_key_in_a_map() {
        let object = value(
            r#"{"disk":[{"size":1}],"doc":"{\"rule\":[{\"to\":\"x\"}]}","ports":[{"80":"a"}],
                "tags":{"*":"s","2024":"x","Name":"a","a,b[0]":"y","k8s.io/1.2":"z"}}"#,
        );
        for (text, keys) in [
            ("disk[0].size", &["disk", "size"][..]),
            ("disk.0.size", &["disk", "size"]),
            ("disk[*].size", &["disk", "size"]),
            ("disk.size", &["disk", "size"]),
            ("disk[0]", &["disk"]),
            ("doc.rule[0].to", &["doc", "rule", "to"]),
            ("ports[0].80", &["ports", "80"]),
            (r#"tags["2024"]"#, &["tags", "2024"]),
            ("tags[2024]", &["tags", "2024"]),
            ("tags.2024", &["tags", "2024"]),
            (r#"tags["*"]"#, &["tags", "*"]),
            (r#"tags["a,b[0]"]"#, &["tags", "a,b[0]"]),
            ("tags.k8s.io/1.2", &["tags", "k8s.io/1.2"]),
            ("tags.2025", &[]),
            ("tags.0", &[]),
            (r#"disk["0"].size"#, &[]),
        ] {
            let path = keys.iter().fold(Path::ROOT, |path, &key| path.child(&key.into()));
            assert_eq!(Name::parse_list(text).unwrap()[0].find(&object), (!keys.is_empty()).then_some(path), "{text}");
        }
    }

    #[test]
    fn an_empty_name_and_an_open_quote_are_refused() {
        for text in ["", "a,", ",a", "[]", r#"tags["a"#] {
            assert_eq!(Name::parse_list(text), None, "{text}");
        }
    }
}
