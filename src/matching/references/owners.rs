//! Looks up whose id, ARN or address a value is, or contains.

use std::cell::OnceCell;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::base::text::Text;
use crate::base::text::words::is_whole_words;
use crate::matching::instances::{Block, Instances, PriorId};
use crate::matching::limits::MOST_SHARING_A_VALUE;
use crate::model::value::{Mask, Value};

/// Shorter values turn up inside others by chance, and smaller numbers are ports and sizes.
const SHORTEST_EMBEDDED: usize = 4;
/// A value this long is recognised even in the middle of a word.
const UNMISTAKABLE: usize = 8;
/// Longer values, such as certificates, are recognised whole only.
const LONGEST_EMBEDDED: usize = 256;

#[derive(Default)]
pub struct Owners<'a> {
    /// At most one object of each block, in the order of the blocks.
    by_value: IndexMap<&'a Text, Vec<PriorId>, FxBuildHasher>,
    /// The searcher, and the index in `by_value` of each of its patterns.
    embedded: OnceCell<(Option<AhoCorasick>, Vec<usize>)>,
}

impl<'a> Owners<'a> {
    /// The values of listed objects that they keep, or take with them.
    pub fn unchanged(instances: &Instances<'a>, blocks: &[&Block<'a>]) -> Self {
        let kept = |prior: PriorId| {
            let object = &instances.priors[prior];
            let is_changed = !object.is_untouched() && object.planned_at.is_some();
            let after = is_changed.then(|| object.change.after.scalars(Mask::NONE));
            move |text: &Text| after.as_ref().is_none_or(|after| after.contains(text))
        };
        let mut owners = Self::default();
        blocks
            .iter()
            .filter(|block| block.priors.len().max(block.planned.len()) > 1)
            .for_each(|block| owners.add_block(instances, &block.priors, kept));
        owners
    }

    /// Adds the values that only one of `priors`, the objects of one block, has, as far as that object's
    /// filter lets them through.
    pub fn add_block<F: Fn(&Text) -> bool>(
        &mut self,
        instances: &Instances<'a>,
        priors: &[PriorId],
        filter_of: impl Fn(PriorId) -> F,
    ) {
        let mut sole = FxHashMap::<&Text, Option<PriorId>>::default();
        for &prior in priors {
            instances.priors[prior].value().each_leaf(Mask::NONE, |_, leaf| {
                if let Some(text) = identifying(leaf) {
                    sole.entry(text)
                        .and_modify(|owner| *owner = owner.filter(|&known| known == prior))
                        .or_insert(Some(prior));
                }
            });
        }
        let mut owned: Vec<_> = sole.into_iter().filter_map(|(text, owner)| Some((owner?, text))).collect();
        owned.sort_unstable_by_key(|(owner, _)| *owner);
        for owned in owned.chunk_by(|a, b| a.0 == b.0) {
            let is_wanted = filter_of(owned[0].0);
            for &(owner, text) in owned.iter().filter(|(_, text)| is_wanted(text)) {
                self.by_value.entry(text).or_default().push(owner);
            }
        }
    }

    /// The objects that pass `is_related` and own the leaf, or else a part of it. A value that many blocks have is nobody's.
    pub fn of(&self, leaf: &Value, is_related: impl Fn(PriorId) -> bool) -> Vec<PriorId> {
        self.picked(leaf, |owners| {
            let few = if owners.len() <= MOST_SHARING_A_VALUE { owners } else { &[] };
            few.iter().copied().filter(|&owner| is_related(owner)).collect()
        })
    }

    /// The objects that `pick` takes from those that own the leaf, or else from those that own a part of it.
    pub fn picked(&self, leaf: &Value, pick: impl Fn(&[PriorId]) -> Vec<PriorId>) -> Vec<PriorId> {
        let Some(text) = identifying(leaf) else { return Vec::new() };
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
        // `web` inside `web-api` is no reference to `web`.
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

fn identifying(leaf: &Value) -> Option<&Text> {
    match leaf {
        Value::Number(digits) if digits.len() < SHORTEST_EMBEDDED => None,
        _ => leaf.scalar(),
    }
}

fn stands_alone(text: &str, range: Range<usize>) -> bool {
    let splits_number =
        |at: usize| at > 0 && text.as_bytes().get(at - 1..=at).is_some_and(|pair| pair.iter().all(u8::is_ascii_digit));
    is_whole_words(text, range.clone())
        || (range.len() >= UNMISTAKABLE && !splits_number(range.start) && !splits_number(range.end))
}
