//! Spells users' text so that it stays text in a terminal and in HCL.

use std::fmt::{self, Write};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

static PRINTABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\p{L}\p{M}\p{N}\p{P}\p{S}]").expect("the pattern is valid"));

fn is_printable(c: char) -> bool {
    if c.is_ascii() { !c.is_ascii_control() } else { PRINTABLE.is_match(c.encode_utf8(&mut [0; 4])) }
}

fn write_char(out: &mut impl Write, c: char) -> fmt::Result {
    match c {
        '\n' => out.write_str("\\n"),
        '\r' => out.write_str("\\r"),
        '\t' => out.write_str("\\t"),
        _ if is_printable(c) => out.write_char(c),
        ..='\u{ffff}' => write!(out, "\\u{:04x}", u32::from(c)),
        _ => write!(out, "\\U{:08x}", u32::from(c)),
    }
}

/// Shows the text on one line, with control characters and invisible characters escaped.
pub fn printable(text: &str) -> impl fmt::Display + '_ {
    fmt::from_fn(move |f| text.chars().try_for_each(|c| write_char(f, c)))
}

/// Like [`printable`], but line breaks stay.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).join("\n")
}

/// Escapes the invisible characters in compact JSON, in such a way that it stays JSON.
pub fn printable_json(json: &str) -> String {
    let escape = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    json.chars().map(|c| if is_printable(c) { c.to_string() } else { escape(c) }).collect()
}

/// Writes an HCL string literal, which is also how Terraform spells a key in an address.
pub fn quoted(text: &str) -> impl fmt::Display + '_ {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        if text.bytes().all(|b| matches!(b, b' '..=b'~') && !matches!(b, b'"' | b'\\' | b'{')) {
            f.write_str(text)?;
            return f.write_char('"');
        }
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                '$' | '%' if chars.peek() == Some(&'{') => write!(f, "{c}{c}")?,
                _ => write_char(f, c)?,
            }
        }
        f.write_char('"')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_and_controls_are_escaped() {
        assert_eq!(quoted("a\"\\${x}%{y}$${z}$").to_string(), r#""a\"\\$${x}%%{y}$$${z}$""#);
        assert_eq!(quoted("é\u{1b}\u{a0}\u{202e}\u{e0001}").to_string(), r#""é\u001b\u00a0\u202e\U000e0001""#);
        assert_eq!(printable("a\nb\u{9b}").to_string(), r"a\nb\u009b");
    }
}
