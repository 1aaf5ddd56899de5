//! Hints: what the user says about the pairing, in flags or in the settings file.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::history::History;
use super::plan::Plan;
use super::value::name::Name;
use crate::address::pattern::{Pattern, Patterns};
use crate::address::{Address, Target};
use crate::base::error::{Error, Result};
use crate::base::text::Text;
use crate::base::text::escape::{printable, printable_json};

/// In `--keys`, this stands for a member that has been removed.
pub const REMOVED_KEY: &str = "-";

#[derive(Clone, Default)]
pub struct Hints {
    pub matches: Vec<Hint<Attributes>>,
    pub ignores: Vec<Hint<Attributes>>,
    pub keys: Vec<Hint<Keys>>,
    pub pairs: Vec<Hint<(Target, Target)>>,
    pub removed: Vec<Hint<Target>>,
    pub only: Vec<Hint<Pattern>>,
    /// What the old code in git says. Every other hint overrules it.
    pub history: History,
}

impl<T: Clone> Hint<T> {
    /// Makes hints of values that were typed for this run, and not read from the settings file.
    pub fn typed(values: &[T]) -> Vec<Self> {
        values.iter().map(|value| Self { value: value.clone(), is_stored: false }).collect()
    }
}

impl Hints {
    pub fn extend(&mut self, more: Self) {
        self.matches.extend(more.matches);
        self.ignores.extend(more.ignores);
        self.keys.extend(more.keys);
        self.pairs.extend(more.pairs);
        self.removed.extend(more.removed);
        self.only.extend(more.only);
    }

    /// Whether the user gave no hint that affects the matching. `--only` does not affect it.
    pub fn is_empty(&self) -> bool {
        self.matches.is_empty()
            && self.ignores.is_empty()
            && self.keys.is_empty()
            && self.pairs.is_empty()
            && self.removed.is_empty()
    }

    /// Returns a test for the addresses that `--only` asks for. If all its patterns come from the settings file, and
    /// none matches anything in the plan, every address passes.
    pub fn filter(&self, plan: &Plan) -> impl Fn(&Address) -> bool {
        let addresses = plan.changes.iter().flat_map(|change| change.previous.iter().chain([&change.address]));
        let patterns = self.patterns();
        let has_no_use = self.only.iter().all(|hint| hint.is_stored) && !patterns.used_by(addresses).contains(&true);
        move |address| has_no_use || !patterns.matching(&address.to_string()).is_empty()
    }

    /// The patterns of `--only`.
    pub fn patterns(&self) -> Patterns<'_> {
        Patterns::new(self.only.iter().map(|hint| &hint.value))
    }

    /// The hints that still hold once objects have moved: those about attributes, and the history.
    pub fn after_moves(&self) -> Self {
        let lenient =
            |hints: &[Hint<Attributes>]| hints.iter().map(|hint| Hint { is_stored: true, ..hint.clone() }).collect();
        Self {
            matches: lenient(&self.matches),
            ignores: lenient(&self.ignores),
            history: self.history.clone(),
            ..Self::default()
        }
    }
}

#[derive(Clone)]
pub struct Hint<T> {
    pub value: T,
    /// Whether the hint comes from the settings file. That file outlives the migration, so it is no error if such a
    /// hint matches nothing.
    pub is_stored: bool,
}

/// The value of `--match` or `--ignore`, which is written `[TYPE:]ATTR[,ATTR]`.
#[derive(Clone, Debug)]
pub struct Attributes {
    pub type_name: Option<String>,
    pub names: Vec<Name>,
}

/// The value of `--keys`, which is written `ADDRESS=KEY,KEY`.
#[derive(Clone, Debug)]
pub struct Keys {
    pub target: Target,
    pub keys: Vec<Text>,
}

impl FromStr for Attributes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The colon in `tags.team:name` belongs to the tag.
        let (type_name, names) = match text.split_once(':') {
            Some((type_name, names)) if !type_name.contains(['.', ',', '[']) => {
                (Some(type_name.trim().to_owned()), names)
            }
            _ => (None, text),
        };
        let names = Name::parse_list(names).ok_or_else(|| {
            Error::new(
                "an attribute's name is empty, or has an open quote",
                "Write [TYPE:]ATTR[,ATTR], as in aws_instance:tags.Name.",
            )
        })?;
        Ok(Self { type_name, names })
    }
}

impl FromStr for Keys {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let usage = r#"Write ADDRESS=KEY,KEY, or with a JSON array: ADDRESS=["a,b","c"]."#;
        // A module's key may hold `=` too, so the address ends at the first one that completes it.
        let mut splits = text.match_indices('=').map(|(at, _)| (text[..at].parse::<Target>(), &text[at + 1..]));
        let first = splits.next().ok_or_else(|| Error::new("there is no `=`", usage))?;
        let (target, list) =
            if first.0.is_ok() { first } else { splits.find(|split| split.0.is_ok()).unwrap_or(first) };
        let keys: Vec<String> = if list.trim_start().starts_with('[') {
            serde_json::from_str(list).map_err(|_| Error::new("the keys are not a JSON array of strings", usage))?
        } else {
            list.split(',').map(|key| key.trim().to_owned()).collect()
        };
        Self::new(target?, &keys)
    }
}

impl Keys {
    pub fn new(target: Target, keys: &[String]) -> Result<Self> {
        if keys.is_empty() {
            return Err(Error::new("the list of keys is empty", "Give one key for each index of the old list."));
        }
        if let Some(twice) = keys.iter().filter(|key| *key != REMOVED_KEY).duplicates().next() {
            let advice =
                format!("Give each old index a different key, and `{REMOVED_KEY}` for a member that was removed.");
            return Err(Error::new(format!("the key `{}` is given twice", printable(twice)), advice));
        }
        Ok(Self { target, keys: keys.iter().map(|key| key.as_str().into()).collect() })
    }
}

/// Prints the value as `--keys` takes it.
impl fmt::Display for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<&str> = self.keys.iter().map(|key| &**key).collect();
        let is_plain = |key: &&str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "-_./:@".contains(c));
        if keys.iter().all(is_plain) {
            write!(f, "{}={}", self.target, keys.join(","))
        } else {
            write!(f, "{}={}", self.target, printable_json(&serde_json::to_string(&keys).map_err(|_| fmt::Error)?))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_take_a_type_and_any_spelling_of_a_path() {
        let parsed: Attributes = r#"aws_instance:tags["a:b"], disk[0].size"#.parse().unwrap();
        assert_eq!(parsed.type_name.as_deref(), Some("aws_instance"));
        assert_eq!(parsed.names.iter().map(Name::to_string).collect::<Vec<_>>(), ["tags.a:b", "disk.0.size"]);
        for text in ["tags.a:b", r#"tags["a:b"]"#] {
            assert_eq!(text.parse::<Attributes>().unwrap().type_name, None);
        }
    }

    #[test]
    fn keys_print_as_they_parse() {
        for text in ["a.b=x,-,-,y", r#"a.b=["\ud83f\udc80"]"#, r#"module.m["k=v"].a.b=["x,y","=",""]"#] {
            assert_eq!(text.parse::<Keys>().unwrap().to_string(), text);
        }
        assert!("a.b=[]".parse::<Keys>().unwrap_err().problem().contains("empty"));
        assert!("a.b=x,x".parse::<Keys>().unwrap_err().problem().contains("twice"));
    }
}
