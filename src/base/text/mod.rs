//! Strings: shared storage, safe spelling, and words within them.

pub mod escape;
pub mod words;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// An immutable string that is cheap to clone, compare and hash.
#[derive(Clone)]
pub struct Text(Arc<Digested>);

#[derive(PartialEq)]
struct Digested {
    digest: u64,
    loose_digest: u64,
    content: Box<str>,
}

impl Text {
    pub fn digest(&self) -> u64 {
        self.0.digest
    }

    /// A digest that stays the same when a provider changes the case, or turns a name into its URL.
    pub fn loose_digest(&self) -> u64 {
        self.0.loose_digest
    }
}

/// The text in lower case. A URL such as `https://host/zones/a/Web` is cut down to its last part, `web`.
fn loosened(text: &str) -> Cow<'_, str> {
    let is_link = text.starts_with("https://") && text.matches('/').count() > 4;
    let name = is_link.then(|| text.rsplit('/').next()).flatten().filter(|tail| !tail.is_empty()).unwrap_or(text);
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) { name.to_ascii_lowercase().into() } else { name.into() }
}

pub fn digest(text: &str) -> u64 {
    mix(1, FxBuildHasher.hash_one(text))
}

/// A digest that ignores digits, so that it is equal for `web-1` and `web-20`.
pub fn digest_without_digits(text: &str) -> u64 {
    digest(&text.replace(|c: char| c.is_ascii_digit(), ""))
}

/// Combines two digests so thoroughly that sums of the results make good digests of unordered collections.
pub fn mix(first: u64, second: u64) -> u64 {
    let mut bits = first.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29) ^ second;
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The line ending of a file's first line. Lines that are added to the file should have the same.
pub fn line_end(text: &str) -> &'static str {
    if text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(Arc::new(Digested { digest: digest(text), loose_digest: digest(&loosened(text)), content: text.into() }))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.content
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Eq for Text {}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.content.cmp(&other.0.content) }
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest());
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

/// Hands out one [`Text`] per distinct string: a plan repeats the same names and values for every instance.
#[derive(Default)]
pub struct Interner(FxHashMap<u64, Text>);

impl Interner {
    pub fn intern(&mut self, text: &str) -> Text {
        let known = self.0.entry(FxBuildHasher.hash_one(text)).or_insert_with(|| text.into());
        // If two different strings have the same hash, only the first is shared.
        if **known == *text { known.clone() } else { text.into() }
    }
}
