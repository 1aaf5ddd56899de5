//! Address patterns, in which only `*` is special.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::{Address, Target};
use crate::base::error::Error;
use crate::base::text::escape::printable;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    typed: String,
    /// The texts before, between and after the stars.
    literals: Vec<String>,
}

impl Pattern {
    fn matches(&self, address: &str) -> bool {
        let Some((first, later)) = self.literals.split_first() else { return false };
        let Some(rest) = address.strip_prefix(first) else { return false };
        // A resource or a module covers all that is in it, so a match may end where a name or a key begins.
        let Some((last, middle)) = later.split_last() else { return rest.is_empty() || rest.starts_with(['.', '[']) };
        middle.iter().try_fold(rest, |rest, literal| Some(rest.split_once(literal)?.1)).is_some_and(|rest| {
            rest.ends_with(last) || rest.match_indices(['.', '[']).any(|(end, _)| rest[..end].ends_with(last))
        })
    }
}

/// A set of patterns that stays quick with thousands of them. An address is only tried against the patterns whose
/// rarest literal it contains.
pub struct Patterns<'p> {
    all: Vec<&'p Pattern>,
    /// The positions in `all` of the patterns that each literal stands for.
    by_literal: IndexMap<&'p str, Vec<usize>, FxBuildHasher>,
    /// Finds the keys of `by_literal` in an address. It is `None` if there are more than it can hold.
    searcher: Option<AhoCorasick>,
}

impl<'p> Patterns<'p> {
    pub fn new(patterns: impl IntoIterator<Item = &'p Pattern>) -> Self {
        let all: Vec<&Pattern> = patterns.into_iter().collect();
        let uses = all.iter().flat_map(|pattern| &pattern.literals).map(String::as_str).counts();
        let mut by_literal = IndexMap::<_, Vec<_>, _>::default();
        for (position, pattern) in all.iter().enumerate() {
            let literals = pattern.literals.iter().map(String::as_str);
            let rarest = literals.min_by_key(|literal| (literal.is_empty(), uses[literal], Reverse(literal.len())));
            by_literal.entry(rarest.unwrap_or_default()).or_default().push(position);
        }
        let searcher = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(by_literal.keys());
        Self { all, by_literal, searcher: searcher.ok() }
    }

    /// The positions of the patterns that match, in order.
    pub fn matching(&self, address: &str) -> Vec<usize> {
        let literals: BTreeSet<usize> = match &self.searcher {
            Some(searcher) => searcher.find_overlapping_iter(address).map(|found| found.pattern().as_usize()).collect(),
            None => (0..self.by_literal.len()).collect(),
        };
        let candidates = literals.into_iter().flat_map(|literal| &self.by_literal[literal]).copied();
        candidates.filter(|&position| self.all[position].matches(address)).sorted_unstable().collect()
    }

    /// For each pattern, whether it matches any of the addresses.
    pub fn used_by<'a>(&self, addresses: impl Iterator<Item = &'a Address>) -> Vec<bool> {
        let mut is_used = vec![false; self.all.len()];
        for address in addresses.take_while(|_| !self.all.is_empty()) {
            self.matching(&address.to_string()).into_iter().for_each(|position| is_used[position] = true);
        }
        is_used
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self, Error> {
        if typed.trim().is_empty() {
            return Err(Error::new("the pattern is empty", "Give an address; `*` stands for any text."));
        }
        // A key can be escaped in several ways, so the pattern is spelled as tfrekey prints addresses.
        let spelled = typed.parse::<Target>().map_or_else(|_| typed.trim().to_owned(), |target| target.to_string());
        Ok(Self { typed: typed.to_owned(), literals: spelled.split('*').map(str::to_owned).collect() })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(&self.typed).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn many_patterns_match_as_their_regular_expressions_do(
            typed in prop::collection::vec("[ab.*]{1,5}", 0..8),
            address in r"[ab.\[]{0,8}",
        ) {
            let patterns: Vec<Pattern> = typed.iter().map(|typed| typed.parse().unwrap()).collect();
            let regex = |typed: &str| format!(r"^{}([.\[].*)?$", typed.replace('.', r"\.").replace('*', ".*"));
            let expected = (0..typed.len()).filter(|&at| regex::Regex::new(&regex(&typed[at])).unwrap().is_match(&address));
            prop_assert_eq!(Patterns::new(&patterns).matching(&address), expected.collect::<Vec<_>>());
        }
    }

    #[test]
    fn only_the_star_is_special() {
        for (pattern, address, expected) in [
            ("a.b[0]", "a.b[0]", true),
            ("a.b[0]", "a.b0", false),
            ("a.b", "a.b[\"x\"]", true),
            ("a.b", "a.bc", false),
            ("a.b", "module.m.a.b", false),
            ("module.m", "module.m[1].a.b", true),
            ("module.m", "module.mm.a.b", false),
            ("*.b[\"x*\"]", "module.m.a.b[\"x.y\"]", true),
            ("a.*.b", "a.b", false),
            ("*b*b", "a.b", false),
            ("*.b", "module.bc.a.b[0]", true),
            ("*.b", "a.bc", false),
            ("a*", "a.b[0]", true),
            ("a.b[\"\\u0078\"]", "a.b[\"x\"]", true),
        ] {
            assert_eq!(pattern.parse::<Pattern>().unwrap().matches(address), expected, "{pattern}");
        }
    }
}
