//! Finds whole words within a text, and phrases counts, lists and suggestions for people.

use std::fmt::Display;
use std::ops::Range;

use itertools::Itertools;

/// A text with more words than this is not split, which keeps the number of [`spans`] small.
const MAX_WORDS: usize = 24;

/// Whether `range` of `text` begins and ends where words do.
pub fn is_whole_words(text: &str, range: Range<usize>) -> bool {
    let splits_word = |at: usize| {
        text[..at].chars().next_back().is_some_and(char::is_alphanumeric)
            && text[at..].chars().next().is_some_and(char::is_alphanumeric)
    };
    !splits_word(range.start) && !splits_word(range.end)
}

/// Whether `part` stands in `text` as whole words: `web` is in `web-1`, but `web-1` is not in `web-10`.
pub fn contains_words(text: &str, part: &str) -> bool {
    text == part
        || (!part.is_empty()
            && part.len() < text.len()
            && text.match_indices(part).any(|(at, _)| is_whole_words(text, at..at + part.len())))
}

/// The ranges of the whole text and of every run of its words. For `a.b-c`, they cover `a.b-c`, `a.b`, `a`, `b-c`, `b`
/// and `c`.
pub fn spans(text: &str) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::with_capacity(MAX_WORDS + 1);
    for (at, c) in text.char_indices().filter(|(_, c)| c.is_alphanumeric()) {
        match words.last_mut() {
            Some(word) if word.end == at => word.end += c.len_utf8(),
            _ => words.push(at..at + c.len_utf8()),
        }
        if words.len() > MAX_WORDS {
            words.clear();
            break;
        }
    }
    let mut spans = Vec::with_capacity(1 + words.len() * (words.len() + 1) / 2);
    spans.push(0..text.len());
    for (at, first) in words.iter().enumerate() {
        spans.extend(words[at..].iter().rev().map(|last| first.start..last.end).filter(|span| span.len() < text.len()));
    }
    spans
}

/// The candidate that `typed` is most probably a misspelling of.
pub fn nearest<T: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    candidates
        .into_iter()
        .map(|candidate| (strsim::normalized_damerau_levenshtein(typed, candidate.as_ref()), candidate))
        .filter(|(likeness, _)| *likeness >= 0.4)
        .max_by(|a, b| a.0.total_cmp(&b.0).then_with(|| b.1.as_ref().cmp(a.1.as_ref())))
        .map(|(_, candidate)| candidate)
}

/// Asks "Did you mean …?" if a candidate is near to `typed`, and else returns `otherwise`.
pub fn did_you_mean<T: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = T>, otherwise: &str) -> String {
    nearest(typed, candidates).map_or_else(|| otherwise.to_owned(), |near| format!("Did you mean {}?", near.as_ref()))
}

/// Gives a noun its number, as in "1 move" and "2 moves".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Lists up to `most` items and counts the rest, as in "a, b and 3 more".
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_are_spelled() {
        assert!(contains_words("/Common/web-1:80", "web-1"));
        assert!(contains_words("/Common/web-1:80", "/Common/web-1"));
        assert!(!contains_words("web-10", "web-1"));
        assert!(!contains_words("web", ""));
    }

    #[test]
    fn spans_are_the_runs_of_words() {
        let text = "a.bé-c";
        let found: Vec<_> = spans(text).into_iter().map(|span| &text[span]).collect();
        assert_eq!(found, ["a.bé-c", "a.bé", "a", "bé-c", "bé", "c"]);
    }
}
