//! Address patterns, in which only `*` is special.

use std::fmt;
use std::str::FromStr;

use super::{Address, Target};
use crate::base::error::Error;
use crate::base::text::escape::printable;

#[derive(Clone, Debug)]
pub struct Pattern {
    typed: String,
    /// With its keys spelled as addresses print them.
    spelled: String,
}

impl Pattern {
    pub fn matches(&self, address: &Address) -> bool {
        self.matches_text(&address.to_string())
    }

    pub fn matches_text(&self, address: &str) -> bool {
        // A resource or a module covers all that is in it.
        let is_end = |rest: &str| rest.is_empty() || rest.starts_with(['.', '[']);
        let mut literals = self.literals();
        let Some(rest) = literals.next().and_then(|first| address.strip_prefix(first)) else { return false };
        let Some(last) = literals.next_back() else { return is_end(rest) };
        literals.try_fold(rest, |rest, literal| Some(rest.split_once(literal)?.1)).is_some_and(|rest| {
            let mut ends = rest.match_indices(['.', '[']).map(|(at, _)| at).chain([rest.len()]);
            ends.any(|end| rest[..end].ends_with(last))
        })
    }

    /// The texts around the stars. Whatever it matches has them all.
    pub fn literals(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.spelled.split('*')
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self, Error> {
        if typed.trim().is_empty() {
            return Err(Error::new("the pattern is empty", "Give an address; `*` stands for any text."));
        }
        // A key has several spellings, and addresses are matched in ours.
        let spelled = typed.parse::<Target>().map_or_else(|_| typed.trim().to_owned(), |target| target.to_string());
        Ok(Self { typed: typed.to_owned(), spelled })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(&self.typed).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            assert_eq!(pattern.parse::<Pattern>().unwrap().matches(&address.parse().unwrap()), expected, "{pattern}");
        }
    }
}
