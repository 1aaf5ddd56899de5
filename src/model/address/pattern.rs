//! Address patterns, in which only `*` is special.

use std::fmt;
use std::str::FromStr;

use regex::Regex;

use super::{Address, Target};
use crate::base::error::Error;
use crate::base::text::escape::printable;

#[derive(Clone, Debug)]
pub struct Pattern {
    typed: String,
    regex: Regex,
}

impl Pattern {
    pub fn matches(&self, address: &Address) -> bool {
        self.matches_text(&address.to_string())
    }

    pub fn matches_text(&self, address: &str) -> bool {
        self.regex.is_match(address)
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self, Error> {
        let unusable =
            |cause| Error::new(format!("the pattern is {cause}"), "Give an address; `*` stands for any text.");
        if typed.trim().is_empty() {
            return Err(unusable("empty"));
        }
        // A key has several spellings, and addresses are matched in ours.
        let spelled = typed.parse::<Target>().map_or_else(|_| typed.trim().to_owned(), |target| target.to_string());
        let literals: Vec<String> = spelled.split('*').map(regex::escape).collect();
        // The optional tail lets a resource or a module cover all that is in it.
        let regex = Regex::new(&format!(r"^{}([.\[].*)?$", literals.join(".*"))).map_err(|_| unusable("too long"))?;
        Ok(Self { typed: typed.to_owned(), regex })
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
            ("a.b[\"\\u0078\"]", "a.b[\"x\"]", true),
        ] {
            assert_eq!(pattern.parse::<Pattern>().unwrap().matches(&address.parse().unwrap()), expected, "{pattern}");
        }
    }
}
