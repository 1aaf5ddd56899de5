//! Finds the JSON inside what wrappers and logs put around it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[A-Za-z]").expect("the pattern is valid"));

/// Matches what a log puts before each line: a timestamp, or Terragrunt's `12:00:00.000 STDOUT [unit] tofu: `.
static LINE_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?:[0-9-]{10}T[0-9:.]+Z |[0-9:.]{8,12} +STDOUT +(?:\[[^\]\n]*\] +)?[^\s:]+: ?)")
        .expect("the pattern is valid")
});

/// Returns up to two JSON objects that begin a line, which is enough to tell one document from several. Returns none if
/// the first one is broken.
pub fn documents(text: &str) -> Vec<String> {
    // A step output, or `jq` without `-r`, gives the document as one JSON string.
    let unquoted = serde_json::from_str::<String>(text).map_or(Cow::Borrowed(text), Cow::Owned);
    let plain = COLOUR.replace_all(&unquoted, "");
    let bare = LINE_PREFIX.replace_all(&plain, "");

    let mut found = Vec::new();
    let mut rest = &*bare;
    while found.len() < 2
        && let Some(start) = next_object(rest)
    {
        let mut stream = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<IgnoredAny>();
        let end = if let Some(Ok(_)) = stream.next() {
            start + stream.byte_offset()
        } else if found.is_empty() {
            break;
        } else {
            // A second document that is cut off is still a second document.
            rest.len()
        };
        found.push(rest[start..end].to_owned());
        rest = &rest[end..];
    }
    found
}

fn next_object(text: &str) -> Option<usize> {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let content = line.trim_start_matches([' ', '\t', '\r', '\u{feff}']);
        if content.starts_with('{') {
            return Some(offset + line.len() - content.len());
        }
        offset += line.len();
    }
    None
}
