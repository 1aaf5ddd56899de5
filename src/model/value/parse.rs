//! Builds a [`Value`] from JSON without ever rounding a number.

use std::borrow::Cow;
use std::fmt;
use std::hash::Hasher;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHasher};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::Value;
use crate::base::error::{Error, Result};
use crate::base::raw_json::{RawObject, Str};
use crate::base::text::{Interner, Text, mix};

/// The deepest nesting that is read. It bounds every recursion over values.
pub const DEEPEST: usize = 128;

#[derive(Default)]
pub struct Parser {
    pub interner: Interner,
    /// The entries of the maps that are being read, innermost last.
    entries: Vec<(Text, Value)>,
    /// The nested lists and maps that have been read, by [`shallow_hash`]. Equal ones are shared, which saves much
    /// memory, since an object's old and new values are mostly the same.
    shared: FxHashMap<u64, Value>,
}

impl Parser {
    pub fn parse(&mut self, json: &str) -> Result<Value> {
        self.value(json, Nesting::default()).ok_or_else(|| {
            Error::new(
                format!("a value is nested more than {DEEPEST} levels deep, or has a broken \\u escape"),
                "Terraform writes neither. Make the file again, and do not edit it.",
            )
        })
    }

    /// Tries to read the JSON in one pass. That fails if it has a number that serde would round. Then the outermost
    /// level is split into raw parts, and each part is read by itself.
    fn value(&mut self, json: &str, nesting: Nesting) -> Option<Value> {
        let (mut input, pending) = (serde_json::Deserializer::from_str(json), self.entries.len());
        if let Ok(value) = (OnePass { parser: self, nesting }).deserialize(&mut input) {
            return input.end().ok().map(|()| value);
        }
        self.entries.truncate(pending);
        let inner = nesting.inner()?;
        Some(match json.as_bytes().first()? {
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
                let items = items.iter().map(|item| self.value(item.get(), inner)).collect::<Option<_>>()?;
                self.share(nesting.list(items), nesting)
            }
            b'{' => {
                let RawObject(members) = serde_json::from_str(json).ok()?;
                let entry = |(name, value): &(Cow<'_, str>, &RawValue)| {
                    Some((self.interner.intern(name), self.value(value.get(), inner)?))
                };
                let entries = members.iter().map(entry).collect::<Option<_>>()?;
                self.share(map(entries), nesting)
            }
            b'"' => return None,
            _ => self.number(&normal_number(json)),
        })
    }

    /// Returns an equal list or map that was read before, if there is one.
    fn share(&mut self, value: Value, nesting: Nesting) -> Value {
        // A whole object is seldom seen twice.
        if nesting.depth == 0 {
            return value;
        }
        let known = self.shared.entry(shallow_hash(&value)).or_insert_with(|| value.clone());
        if *known == value { known.clone() } else { value }
    }

    fn number(&mut self, digits: &str) -> Value {
        Value::Number(self.interner.intern(digits))
    }

    fn string(&mut self, text: &str, nesting: Nesting) -> Value {
        let trimmed = text.trim_ascii();
        let inside = nesting.inner().filter(|_| trimmed.starts_with(['{', '[']));
        let structure = inside.and_then(|inside| self.value(trimmed, Nesting { is_in_text: true, ..inside }));
        structure.unwrap_or_else(|| Value::Text(self.interner.intern(text)))
    }
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: usize,
    is_in_text: bool,
}

impl Nesting {
    fn inner(self) -> Option<Self> {
        (self.depth <= DEEPEST).then_some(Self { depth: self.depth + 1, ..self })
    }

    /// In a string of JSON, a list of one item becomes that item. An API may return a policy in either form, such as
    /// `"Action": ["s3:Get"]` and `"Action": "s3:Get"`.
    fn list(self, mut items: Vec<Value>) -> Value {
        if self.is_in_text && items.len() == 1 {
            return items.swap_remove(0);
        }
        items.shrink_to_fit();
        Value::List(items.into())
    }
}

fn map(mut entries: Vec<(Text, Value)>) -> Value {
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Value::Map(entries.into())
}

/// Hashes one level of a value. The lists and maps inside it are shared already, so their pointers can stand for them.
fn shallow_hash(value: &Value) -> u64 {
    let part = |value: &Value| match value {
        Value::Null | Value::Unknown => 0,
        Value::Bool(flag) => 1 + u64::from(*flag),
        Value::Number(digits) => !digits.digest(),
        Value::Text(text) => text.digest(),
        Value::List(items) => Arc::as_ptr(items).addr() as u64,
        Value::Map(entries) => Arc::as_ptr(entries).addr() as u64,
    };
    let mut hasher = FxHasher::default();
    match value {
        Value::Map(entries) => {
            entries.iter().for_each(|(name, inner)| hasher.write_u64(mix(name.digest(), part(inner))))
        }
        Value::List(items) => items.iter().map(part).chain([0]).for_each(|part| hasher.write_u64(mix(2, part))),
        leaf => hasher.write_u64(part(leaf)),
    }
    hasher.finish()
}

/// Reads a value in one pass. It fails on fractions and huge numbers on purpose, by having no method to visit them.
struct OnePass<'p> {
    parser: &'p mut Parser,
    nesting: Nesting,
}

type Visited<E> = std::result::Result<Value, E>;

impl OnePass<'_> {
    fn inner<E: de::Error>(&mut self) -> std::result::Result<OnePass<'_>, E> {
        Ok(OnePass { nesting: self.nesting.inner().ok_or_else(|| E::custom("too deep"))?, parser: self.parser })
    }
}

impl<'de> DeserializeSeed<'de> for OnePass<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Visited<D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for OnePass<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Visited<E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Visited<E> {
        Ok(Value::Bool(value))
    }

    fn visit_u64<E>(self, value: u64) -> Visited<E> {
        Ok(self.parser.number(&value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Visited<E> {
        Ok(self.parser.number(&value.to_string()))
    }

    fn visit_str<E>(self, text: &str) -> Visited<E> {
        Ok(self.parser.string(text, self.nesting))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Visited<A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self.inner()?)? {
            items.push(item);
        }
        Ok(self.parser.share(self.nesting.list(items), self.nesting))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Visited<A::Error> {
        // Nested maps share one stack, so each is allocated once, at its final size.
        let start = self.parser.entries.len();
        while let Some(Str(name)) = members.next_key()? {
            let entry = (self.parser.interner.intern(&name), members.next_value_seed(self.inner()?)?);
            self.parser.entries.push(entry);
        }
        let entries = self.parser.entries.drain(start..).collect();
        Ok(self.parser.share(map(entries), self.nesting))
    }
}

/// Gives each number one spelling: `1.10`, `1.1` and `11e-1` all become `1.1`.
fn normal_number(json: &str) -> Cow<'_, str> {
    const LONGEST: i64 = 400;
    if json != "-0" && !json.contains(['.', 'e', 'E']) {
        return json.into();
    }
    let (sign, unsigned) = json.strip_prefix('-').map_or(("", json), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let Ok(exponent) = exponent.parse::<i32>() else { return json.into() };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    let significant = all.trim_start_matches('0');
    let point = i64::from(exponent) + significant.len() as i64 - fraction.len() as i64;
    let digits = significant.trim_end_matches('0');
    let width = point.unsigned_abs() as usize;
    match point {
        _ if digits.is_empty() => "0".to_owned(),
        _ if point.abs() > LONGEST => format!("{sign}0.{digits}e{point}"),
        ..=0 => format!("{sign}0.{}{digits}", "0".repeat(width)),
        _ if width >= digits.len() => format!("{sign}{digits:0<width$}"),
        _ => format!("{sign}{}.{}", &digits[..width], &digits[width..]),
    }
    .into()
}

impl Value {
    /// Puts [`Value::Unknown`] wherever a plan's `after_unknown` tree has `true`.
    pub fn mark_unknown(&mut self, marks: &Self) {
        match (&mut *self, marks) {
            (_, marks) if marks.is_blank() => {}
            (Self::List(items), Self::List(marks)) => {
                let all = Arc::make_mut(items);
                all.resize(all.len().max(marks.len()), Self::Null);
                all.iter_mut().zip(marks.iter()).for_each(|(item, mark)| item.mark_unknown(mark));
            }
            (Self::Map(entries), Self::Map(marks)) => {
                let (entries, mut missing) = (Arc::make_mut(entries), Vec::new());
                for (name, mark) in marks.iter().filter(|(_, mark)| !mark.is_blank()) {
                    let value = match entries.binary_search_by(|(key, _)| key.cmp(name)) {
                        Ok(at) => &mut entries[at].1,
                        Err(_) => &mut missing.push_mut((name.clone(), Self::Null)).1,
                    };
                    value.mark_unknown(mark);
                }
                if !missing.is_empty() {
                    entries.reserve_exact(missing.len());
                    entries.extend(missing);
                    entries.sort_by(|a, b| a.0.cmp(&b.0));
                }
            }
            (Self::Null, Self::Map(_)) => {
                *self = Self::Map(Arc::default());
                self.mark_unknown(marks);
            }
            _ => *self = Self::Unknown,
        }
    }
}

#[cfg(test)]
pub fn value(json: &str) -> Value {
    Parser::default().parse(json).unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_one_exact_spelling() {
        for (json, normal) in [
            ("1.10", "1.1"),
            ("1E3", "1000"),
            ("-0.0", "0"),
            ("25e-3", "0.025"),
            ("12.5e1", "125"),
            ("1e999", "0.1e1000"),
        ] {
            assert_eq!(normal_number(json), normal);
        }
        assert!(value("123456789012345678901234567890") != value("123456789012345678901234567891"));
    }

    #[test]
    fn json_text_is_its_structure() {
        assert!(value(r#""{\"b\": [\"x\"], \"a\": 1}\n""#) == value(r#""{\"a\":1,\"b\":\"x\"}""#));
        assert!(matches!(value(r#""[not json""#), Value::Text(_)));
    }

    #[test]
    fn a_shared_map_is_marked_unknown_in_one_place_only() {
        let mut both = value(r#"{"a":{"k":[1]},"b":{"k":[1]}}"#);
        assert!(matches!(both.entries(), [(_, Value::Map(a)), (_, Value::Map(b))] if Arc::ptr_eq(a, b)));
        both.mark_unknown(&value(r#"{"a":{"k":[true]}}"#));
        assert_eq!(both.entries().iter().map(|(_, inner)| inner.has_unknown()).collect::<Vec<_>>(), [true, false]);
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(Parser::default().parse(&nested(DEEPEST)).is_ok());
        assert!(Parser::default().parse(&nested(DEEPEST + 2)).is_err());
    }
}
