//! Builds a [`Value`] from JSON without ever rounding a number.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Value;
use crate::error::{Error, Result};
use crate::text::Interner;

/// The deepest nesting that is read. It bounds every recursion over values.
pub const DEEPEST: usize = 128;

/// An object's members in their order, with the values unparsed.
pub struct RawObject<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'a> RawObject<'a> {
    pub fn get(&self, key: &str) -> Option<&'a RawValue> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| *value)
    }
}

/// A string that is borrowed from the input unless it has escapes.
#[derive(serde::Deserialize, Default)]
pub struct Str<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for RawObject<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct Members;
        impl<'de> Visitor<'de> for Members {
            type Value = RawObject<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
                let mut members = Vec::with_capacity(8);
                while let Some((Str(name), value)) = map.next_entry()? {
                    members.push((name, value));
                }
                Ok(RawObject(members))
            }
        }
        deserializer.deserialize_map(Members)
    }
}

#[derive(Default)]
pub struct Parser {
    pub interner: Interner,
}

impl Parser {
    pub fn parse(&mut self, json: &str) -> Result<Value> {
        self.value(json, 0, false).ok_or_else(|| {
            Error::new(
                format!("a value is nested more than {DEEPEST} levels deep, or has a broken \\u escape"),
                "Terraform writes neither. Make the file again, and do not edit it.",
            )
        })
    }

    fn value(&mut self, json: &str, depth: usize, in_text: bool) -> Option<Value> {
        if depth > DEEPEST {
            return None;
        }
        Some(match json.as_bytes().first()? {
            b'n' => Value::Null,
            b't' => Value::Bool(true),
            b'f' => Value::Bool(false),
            b'"' if json.contains('\\') => self.string(&serde_json::from_str::<String>(json).ok()?, depth),
            b'"' => self.string(json.get(1..json.len() - 1)?, depth),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
                match items.as_slice() {
                    // Policy languages write one item with or without its list, and APIs change which.
                    [only] if in_text => self.value(only.get(), depth + 1, in_text)?,
                    _ => Value::List(
                        items.iter().map(|item| self.value(item.get(), depth + 1, in_text)).collect::<Option<_>>()?,
                    ),
                }
            }
            b'{' => {
                let RawObject(members) = serde_json::from_str(json).ok()?;
                let mut entries = Vec::with_capacity(members.len());
                for (name, value) in members {
                    entries.push((self.interner.intern(&name), self.value(value.get(), depth + 1, in_text)?));
                }
                entries.sort_by(|a, b| a.0.cmp(&b.0));
                Value::Map(entries.into())
            }
            _ => Value::Number(self.interner.intern(&normal_number(json))),
        })
    }

    fn string(&mut self, text: &str, depth: usize) -> Value {
        let trimmed = text.trim_ascii();
        let structure = trimmed.starts_with(['{', '[']).then(|| self.value(trimmed, depth + 1, true)).flatten();
        structure.unwrap_or_else(|| Value::Text(self.interner.intern(text)))
    }
}

/// One spelling for each number: `1.10`, `1.1` and `11e-1` are all `1.1`.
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
                let mut all = std::mem::take(items).into_vec();
                all.resize(all.len().max(marks.len()), Self::Null);
                all.iter_mut().zip(marks).for_each(|(item, mark)| item.mark_unknown(mark));
                *items = all.into();
            }
            (Self::Map(entries), Self::Map(marks)) => {
                let mut all = std::mem::take(entries).into_vec();
                for (name, mark) in marks.iter().filter(|(_, mark)| !mark.is_blank()) {
                    let at = all.binary_search_by(|(own, _)| own.cmp(name)).unwrap_or_else(|at| {
                        all.reserve_exact(1);
                        all.insert(at, (name.clone(), Self::Null));
                        at
                    });
                    all[at].1.mark_unknown(mark);
                }
                *entries = all.into();
            }
            (Self::Null, Self::Map(_)) => {
                *self = Self::Map(Box::default());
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
    fn nesting_is_limited() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(Parser::default().parse(&nested(DEEPEST)).is_ok());
        assert!(Parser::default().parse(&nested(DEEPEST + 2)).is_err());
    }
}
