//! Looks up which object a value comes from. An object *owns* a value, such as an id, an ARN or an address, if no other
//! object of its block has it. The value is recognised inside a longer string too.

use std::cell::OnceCell;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::base::text::Text;
use crate::base::text::words::is_whole_words;
use crate::matching::limits::MAX_SHARING_A_VALUE;
use crate::matching::lookup::UniqueIndex;
use crate::matching::{Instances, PriorId};
use crate::model::value::{Mask, Value};

/// A shorter text turns up inside others by chance, and a shorter number is a port or a size.
const SHORTEST_EMBEDDED: usize = 4;
/// A value this long is recognised even in the middle of a word, as `3f2a91c0` is in `logs3f2a91c0`.
const UNMISTAKABLE: usize = 8;
/// Longer values, such as certificates, are recognised only as a whole.
const LONGEST_EMBEDDED: usize = 256;

#[derive(Default)]
pub struct Owners<'a> {
    /// The owners of each value. There is at most one in each block, and they are in the order of their blocks.
    by_value: IndexMap<&'a Text, Vec<PriorId>, FxBuildHasher>,
    /// Finds values inside longer strings. It comes with the position in `by_value` of each of its patterns.
    embedded: OnceCell<(Option<AhoCorasick>, Vec<usize>)>,
}

impl<'a> Owners<'a> {
    /// Adds all the values that the objects of one block own.
    pub fn add_block(&mut self, instances: &Instances<'a>, priors: &[PriorId]) {
        self.add_some_of_block(instances, priors, |_| |_: &Text| true);
    }

    /// Adds only some of those values. `filter_of` is called once for each object, so that it can prepare what it
    /// needs, and returns the test that this object's values must pass.
    pub fn add_some_of_block<F: Fn(&Text) -> bool>(
        &mut self,
        instances: &Instances<'a>,
        priors: &[PriorId],
        filter_of: impl Fn(PriorId) -> F,
    ) {
        let mut sole_owners = UniqueIndex::default();
        for &prior in priors {
            instances[prior].value().each_leaf(Mask::NONE, |_, leaf| {
                if let Some(text) = recognisable(leaf) {
                    sole_owners.add(text, prior, ());
                }
            });
        }
        let mut owned: Vec<_> = sole_owners.iter().map(|(text, owner, ())| (owner, text)).collect();
        owned.sort_unstable_by_key(|(owner, _)| *owner);
        for of_one_owner in owned.chunk_by(|left, right| left.0 == right.0) {
            let is_wanted = filter_of(of_one_owner[0].0);
            for &(owner, text) in of_one_owner.iter().filter(|(_, text)| is_wanted(text)) {
                self.by_value.entry(text).or_default().push(owner);
            }
        }
    }

    /// The owners that pass `is_related`. A value that very many blocks have counts as nobody's.
    pub fn of(&self, leaf: &Value, is_related: impl Fn(PriorId) -> bool) -> Vec<PriorId> {
        self.picked(leaf, |owners| {
            let few = if owners.len() <= MAX_SHARING_A_VALUE { owners } else { &[] };
            few.iter().copied().filter(|&owner| is_related(owner)).collect()
        })
    }

    /// The objects that `pick` takes from the owners of the whole value or, if it takes none, from the owners of its
    /// parts.
    pub fn picked(&self, leaf: &Value, pick: impl Fn(&[PriorId]) -> Vec<PriorId>) -> Vec<PriorId> {
        let Some(text) = recognisable(leaf) else { return Vec::new() };
        let whole = self.by_value.get(text).map(|owners| pick(owners)).unwrap_or_default();
        if !whole.is_empty() || text.len() <= SHORTEST_EMBEDDED {
            return whole;
        }
        let (Some(searcher), entries) = self.embedded.get_or_init(|| self.searcher()) else { return whole };
        let mut parts: Vec<(Range<usize>, Vec<PriorId>)> = (searcher.find_overlapping_iter(&**text))
            .filter(|found| stands_alone(text, found.range()))
            .map(|found| (found.range(), pick(&self.by_value[entries[found.pattern().as_usize()]])))
            .filter(|(_, owners)| !owners.is_empty())
            .collect();
        // A part that lies inside a longer part does not count: `web` in `web-api` is no reference to `web`.
        parts.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let mut reached = 0;
        parts.retain(|(range, _)| {
            let reaches_further = range.end > reached;
            reached = reached.max(range.end);
            reaches_further
        });
        parts.into_iter().flat_map(|(_, owners)| owners).collect()
    }

    fn searcher(&self) -> (Option<AhoCorasick>, Vec<usize>) {
        let sought = self
            .by_value
            .keys()
            .enumerate()
            .filter(|(_, text)| (SHORTEST_EMBEDDED..=LONGEST_EMBEDDED).contains(&text.len()));
        let (entries, patterns): (Vec<usize>, Vec<&str>) = sought.map(|(entry, text)| (entry, &***text)).unzip();
        (AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(patterns).ok(), entries)
    }
}

fn recognisable(leaf: &Value) -> Option<&Text> {
    match leaf {
        Value::Number(digits) if digits.len() < SHORTEST_EMBEDDED => None,
        _ => leaf.scalar(),
    }
}

/// Whether this range of the text is plausibly a value that was inserted there. `10.0.1.1` in `10.0.1.17` is not.
fn stands_alone(text: &str, range: Range<usize>) -> bool {
    let splits_number =
        |at: usize| at > 0 && text.as_bytes().get(at - 1..=at).is_some_and(|pair| pair.iter().all(u8::is_ascii_digit));
    is_whole_words(text, range.clone())
        || (range.len() >= UNMISTAKABLE && !splits_number(range.start) && !splits_number(range.end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_value_is_recognised_in_the_middle_of_a_word() {
        let is_found =
            |part: &str, text: &str| stands_alone(text, text.find(part).map(|at| at..at + part.len()).unwrap());
        assert!(is_found("beef", "logs-beef") && is_found("3f2a91c0", "logs3f2a91c0"));
        assert!(!is_found("beef", "logsbeef") && !is_found("10.0.1.1", "10.0.1.17"));
    }
}
