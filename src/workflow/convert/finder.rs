//! Finds out which members of a pool a value mentions, by their keys or by their ids.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::{AhoCorasick, MatchKind};

use crate::address::Address;
use crate::base::text::Text;
use crate::base::text::words::is_whole_words;
use crate::model::change::Change;
use crate::model::plan::Plan;
use crate::model::value::{Mask, Path, Value};

/// A shorter value, such as a size or a zone, is in other objects by chance.
pub const SHORTEST_ID: usize = 6;
/// A value that the provider has made, such as a random port, means more than one that the code sets.
const SHORTEST_COMPUTED_ID: usize = 3;
/// The start of a long value, such as a certificate, is enough to recognise it.
const LONGEST_ID: usize = 200;

/// Looks for many words at once. Each stands for the member at some index.
pub struct Finder {
    words: Option<AhoCorasick>,
    indexes: Vec<usize>,
    /// Exact texts in which nothing is found, wherever they stand.
    skipped: Option<AhoCorasick>,
}

impl Finder {
    /// Each word comes with the index that it stands for.
    pub fn new(words: Vec<(&str, usize)>) -> Self {
        let plain = words.into_iter().map(|(word, index)| (plain(word).trim().to_owned(), index));
        let (words, indexes): (Vec<_>, _) = plain.filter(|(word, _)| !word.is_empty()).unzip();
        Self { words: AhoCorasick::new(words).ok(), indexes, skipped: None }
    }

    /// Finds the keys of a pool. A small number is in most objects by chance, so it is never found.
    pub fn of_keys(keys: &[String]) -> Self {
        Self::new(keys.iter().map(String::as_str).zip(0..).filter(|(key, _)| key.parse::<u8>().is_err()).collect())
    }

    pub fn skip<'t>(&mut self, texts: impl Iterator<Item = &'t str>) {
        self.skipped = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(texts).ok();
    }

    /// Finds the values, such as ids, that only one member holds. Each object comes with its member's index.
    pub fn of_ids<'c>(plan: &Plan, objects: impl Iterator<Item = (usize, &'c Change)>) -> Self {
        let mut ids = Vec::new();
        for (index, object) in objects {
            for attribute in object.before.entries() {
                let shortest =
                    if is_computed(plan, &object.address, attribute) { SHORTEST_COMPUTED_ID } else { SHORTEST_ID };
                let texts = attribute.1.scalars(Mask::NONE).into_iter().filter(|text| text.len() >= shortest);
                ids.extend(texts.map(|text| (&**text, index)));
            }
        }
        Self::of_unshared(ids)
    }

    /// Finds the texts that come with only one index.
    pub fn of_unshared(texts: Vec<(&str, usize)>) -> Self {
        let mut indexes = BTreeMap::<&str, BTreeSet<usize>>::new();
        texts.into_iter().for_each(|(text, index)| indexes.entry(text).or_default().extend([index]));
        let unshared = indexes.into_iter().filter(|(_, indexes)| indexes.len() == 1);
        Self::new(unshared.filter_map(|(text, indexes)| Some((start_of(text), *indexes.first()?))).collect())
    }

    /// The index for each word in `text`, in order. `web-1` in the text is no mention of `web` or of `web-10`.
    pub fn find(&self, text: &str) -> Vec<usize> {
        let mut text = text.to_owned();
        let skipped: Vec<_> = self.skipped.iter().flat_map(|skipped| skipped.find_iter(&text)).collect();
        skipped.iter().rev().for_each(|found| text.replace_range(found.range(), " "));
        let text = &plain(&text);
        let found = self.words.iter().flat_map(|words| words.find_overlapping_iter(text));
        let mut found: Vec<_> = found.filter(|word| is_whole_words(text, word.range())).collect();
        found.sort_by_key(|word| (word.start(), std::cmp::Reverse(word.end())));
        let mut longest = 0..0;
        found.retain(|word| {
            if word.end() > longest.end {
                longest = word.range();
            }
            word.range() == longest
        });
        found.iter().map(|word| self.indexes[word.pattern().as_usize()]).collect()
    }

    /// The indexes for the words in the keys of an address.
    pub fn find_in_keys(&self, address: &Address) -> BTreeSet<usize> {
        address.key_names().flat_map(|key| self.find(key)).collect()
    }

    /// The indexes for the words in all the texts of a value.
    pub fn find_in(&self, value: &Value) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        each_text(value, |_, text| found.extend(self.find(text)));
        found
    }
}

/// Whether an attribute is a string or a number that the code does not set.
pub fn is_computed(plan: &Plan, object: &Address, (name, value): &(Text, Value)) -> bool {
    let arguments = plan.configuration.resource(object).map_or(&[][..], |resource| &resource.arguments);
    value.scalar().is_some() && arguments.iter().all(|argument| argument.attribute != *name)
}

/// The text without case and punctuation, which code and providers often change: `Acme Corp` is stored as `acme-corp`.
fn plain(text: &str) -> String {
    text.to_lowercase().replace(|character: char| !character.is_alphanumeric(), " ")
}

/// A long value is cut where a word ends, so that it is still found as whole words.
fn start_of(text: &str) -> &str {
    let is_cut = |&(at, character): &(usize, char)| at >= LONGEST_ID && !character.is_alphanumeric();
    text.char_indices().find(is_cut).map_or(text, |(at, _)| &text[..at])
}

/// Visits the strings and numbers in a value, and the keys of its maps.
pub fn each_text<'v>(value: &'v Value, mut visit: impl FnMut(Path, &'v str)) {
    value.each_leaf(Mask::NONE, |trail, leaf| {
        leaf.scalar().into_iter().for_each(|text| visit(trail.path, text));
        // The outermost name is an attribute of the schema, which says nothing about a member.
        let names: Vec<_> = trail.upwards().collect();
        names[..names.len().saturating_sub(1)].iter().for_each(|(name, path)| visit(*path, name));
    });
}

#[test]
fn only_the_longest_whole_word_is_a_mention() {
    let finder = Finder::new(vec![("web", 0), ("web-1", 1), ("web-10", 2)]);
    assert_eq!(finder.find("WEB-1, /web/, web-10:80, website"), [1, 0, 2]);
}

#[test]
fn a_key_inside_a_random_value_is_no_mention() {
    let mut finder = Finder::new(vec![("a", 0), ("b", 1)]);
    finder.skip(["%a%%"].into_iter());
    assert_eq!([finder.find("%a%%"), finder.find("b:%a%%"), finder.find("A")], [vec![], vec![1], vec![0]]);
}
