//! Reads addresses in every spelling that Terraform 0.12 and later print.

use super::{Address, Key, ModulePath, Segment, Target};
use crate::base::error::{Error, Result};
use crate::base::text::Text;
use crate::base::text::escape::printable;

type Parsed<'a, T> = std::result::Result<(T, &'a str), &'static str>;

pub fn parse_target(text: &str) -> Result<Target> {
    let segments = parse_segments(text.trim()).map_err(|cause| malformed(text, cause))?;
    let mut module = Vec::new();
    let mut rest = segments.as_slice();
    while let [keyword, call, tail @ ..] = rest
        && is_keyword(keyword, "module")
    {
        module.push(call.clone());
        rest = tail;
    }
    let (is_data, type_name, name) = match rest {
        [] => return Ok(Target::Module(module.into())),
        [keyword, type_name, name] if is_keyword(keyword, "data") => (true, type_name, name),
        [type_name, name] if !is_keyword(type_name, "data") => (false, type_name, name),
        _ => return Err(malformed(text, "a resource is TYPE.NAME")),
    };
    if type_name.key != Key::None {
        return Err(malformed(text, "a key follows the name, not the type"));
    }
    let (type_name, Segment { name, key }) = (type_name.name.clone(), name.clone());
    Ok(Target::Resource(Address { module: module.into(), is_data, type_name, name, key }))
}

/// Parses the path of a module instance. The empty string is the root module.
pub fn parse_module(text: &str) -> Result<ModulePath> {
    if text.is_empty() {
        return Ok(ModulePath::default());
    }
    match parse_target(text)? {
        Target::Module(path) => Ok(path),
        Target::Resource(_) => Err(malformed(text, "a module is module.NAME")),
    }
}

/// Checks a type or name from a file, since those are printed without escaping.
pub fn identifier(text: &str) -> Result<&str> {
    match name(text) {
        Ok((_, "")) => Ok(text),
        _ => Err(malformed(text, "a name has only letters, digits, `_` and `-`")),
    }
}

/// Splits `a.b[0].c` into its dotted parts.
pub fn parse_segments(text: &str) -> std::result::Result<Vec<Segment>, &'static str> {
    let mut segments = Vec::new();
    let mut rest = text;
    loop {
        let (name, tail) = name(rest)?;
        let (key, tail) = key(tail)?;
        segments.push(Segment { name: name.into(), key });
        if tail.is_empty() {
            return Ok(segments);
        }
        rest = tail.strip_prefix('.').ok_or("its parts must be joined by dots")?;
    }
}

fn is_keyword(segment: &Segment, keyword: &str) -> bool {
    &*segment.name == keyword && segment.key == Key::None
}

fn malformed(text: &str, cause: &str) -> Error {
    Error::new(
        format!("`{}` is not an address: {cause}", printable(text)),
        r#"Write it as Terraform does, in single quotes for the shell: 'module.a[0].type.name["key"]'."#,
    )
}

/// Whether a character may be part of a name, in an address or in code. HCL takes Unicode's ID_Continue, which has a
/// few letters more than XID_Continue.
pub fn is_name_character(c: char) -> bool {
    unicode_ident::is_xid_continue(c) || c.is_alphanumeric() || c == '-'
}

fn name(text: &str) -> Parsed<'_, &str> {
    match text.find(|c| !is_name_character(c)).unwrap_or(text.len()) {
        0 => Err("a name is missing"),
        end => Ok(text.split_at(end)),
    }
}

fn key(text: &str) -> Parsed<'_, Key> {
    let Some(inside) = text.strip_prefix('[') else { return Ok((Key::None, text)) };
    let (key, rest) = if let Some(literal) = inside.strip_prefix('"') {
        let (name, rest) = string(literal)?;
        (Key::Name(Text::from(name.as_str())), rest)
    } else {
        let (digits, rest) = inside.split_at(inside.find(|c: char| !c.is_ascii_digit()).unwrap_or(inside.len()));
        (Key::Index(digits.parse().map_err(|_| "a key is a whole number, or text in double quotes")?), rest)
    };
    Ok((key, rest.strip_prefix(']').ok_or("a `]` is missing")?))
}

/// The value of the text between the quotes of an HCL string. `None` if it has an unknown escape.
pub fn unescape(text: &str) -> Option<String> {
    string(&format!("{text}\"")).ok().map(|(value, _)| value)
}

/// Reads the rest of a quoted key, including its closing quote.
fn string(mut rest: &str) -> Parsed<'_, String> {
    let mut text = String::new();
    loop {
        if rest.starts_with("$${") || rest.starts_with("%%{") {
            text.push_str(&rest[1..3]);
            rest = &rest[3..];
            continue;
        }
        let mut chars = rest.chars();
        let c = chars.next().ok_or("a closing quote is missing")?;
        rest = chars.as_str();
        match c {
            '"' => return Ok((text, rest)),
            '\\' => {
                let (escaped, tail) = escape(rest).ok_or("a key has an unknown `\\` escape")?;
                text.push(escaped);
                rest = tail;
            }
            _ => text.push(c),
        }
    }
}

/// Reads what follows a backslash. Besides HCL's escapes there are Go's (`\a`, `\x01`), which 0.12 and 0.13 print.
fn escape(text: &str) -> Option<(char, &str)> {
    let (letter, rest) = text.split_at_checked(1)?;
    let digits = match letter {
        "x" => 2,
        "u" => 4,
        "U" => 8,
        _ => {
            let position = "\"\\nrtabfv".find(letter)?;
            return Some(("\"\\\n\r\t\x07\x08\x0c\x0b".chars().nth(position)?, rest));
        }
    };
    let (hex, rest) = rest.split_at_checked(digits).filter(|(hex, _)| hex.bytes().all(|b| b.is_ascii_hexdigit()))?;
    Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_release_s_spelling_is_the_same_key() {
        let parse = |text: &str| text.parse::<Address>().unwrap();
        assert_eq!(parse(r#"a.b["\x01\a${x}"]"#), parse(r#"a.b["\u0001\u0007$${x}"]"#));
        assert_ne!(parse("a.b[0]"), parse(r#"a.b["0"]"#));
        assert!(parse("a.b[2]") < parse("a.b[10]"));
        assert_eq!(parse(r#"module.m["x].y"].data.a.b"#).to_string(), r#"module.m["x].y"].data.a.b"#);
    }

    #[test]
    fn a_name_may_have_every_character_that_hcl_allows() {
        for text in ["a.col·lecció", "a.b‿c", "a.℘-1", "a.e\u{301}"] {
            assert_eq!(parse_target(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn malformed_addresses_say_why() {
        for (text, cause) in [
            ("", "a name is missing"),
            ("a", "TYPE.NAME"),
            ("a.b.c", "TYPE.NAME"),
            ("a[0].b", "not the type"),
            ("a.b[web]", "double quotes"),
            ("a.b[99999999999999999999]", "whole number"),
            ("a.b[0", "`]`"),
            ("a.b[\"x", "closing quote"),
            ("a.b[\"\\é\"]", "escape"),
            ("a.b[\"\\ud800\"]", "escape"),
            ("a.b[\"\\u+123\"]", "escape"),
            ("a.b;rm", "dots"),
        ] {
            assert!(parse_target(text).unwrap_err().problem().contains(cause), "{text}");
        }
    }
}
