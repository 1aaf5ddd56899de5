//! Which item of an old list is which of a new one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::base::text::Text;
use crate::matching::{Meaning, meaning};
use crate::model::address::Key;
use crate::model::value::{Mask, Value};

pub struct Item {
    /// In a map or a set.
    pub key: Option<Text>,
    value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// With its index in the new list.
    Is(usize),
    Left,
    Unclear,
}

pub struct Comparison {
    /// For each old item.
    pub outcomes: Vec<Outcome>,
    /// Whether a key or a field that is called like a name decided. Plain values may as well be settings.
    pub is_by_name: bool,
}

/// Where in an item a value is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Key,
    /// The item is a string or a number.
    Whole,
    /// By its dotted name.
    Field(String),
}

/// One part of every item of a list.
type Column<'i> = Vec<Option<&'i str>>;
/// For each old item, the new one that has the same value in some part.
type Proposal = Vec<Option<usize>>;

impl Item {
    pub fn new(key: Option<&Value>, value: Option<&Value>) -> Self {
        let key = key.and_then(|key| if let Value::Text(key) = key { Some(key.clone()) } else { None });
        Self { key, value: value.cloned().unwrap_or(Value::Null) }
    }

    fn parts(&self) -> BTreeMap<Part, &Text> {
        let mut parts = BTreeMap::new();
        // `"0"` is a position, unless it is the item of a set.
        let key = self.key.as_ref().filter(|&key| !Key::Name(key.clone()).is_position());
        parts.extend(key.map(|key| (Part::Key, key)));
        parts.extend(self.value.scalar().map(|whole| (Part::Whole, whole)));
        let mut maps = vec![(String::new(), &self.value)];
        while let Some((prefix, map)) = maps.pop() {
            for (name, value) in map.entries() {
                parts.extend(value.scalar().map(|text| (Part::Field(format!("{prefix}{}", &**name)), text)));
                maps.push((format!("{prefix}{}.", &**name), value));
            }
        }
        parts
    }

    /// Whether both have the same value in every field that both have.
    fn equals(&self, other: &Self) -> bool {
        let mut shared =
            self.value.entries().iter().filter_map(|(name, own)| Some((own, other.value.get(name)?))).peekable();
        let mut is_known = true;
        self.value.each_leaf(Mask::NONE, |_, leaf| is_known &= *leaf != Value::Unknown);
        is_known
            && if shared.peek().is_some() { shared.all(|(own, other)| own == other) } else { self.value == other.value }
    }
}

/// What a person would know each item by: the first of its parts that tells all of them apart, names first.
pub fn labels(items: &[Item]) -> Column<'_> {
    let columns = columns(items);
    let best = columns.iter().min_by_key(|(part, _)| match part {
        Part::Key | Part::Whole => 0,
        Part::Field(name) if meaning(name) == Meaning::Name => 1 + usize::from(name != "name"),
        Part::Field(name) => 3 + usize::from(meaning(name) != Meaning::Unknown),
    });
    best.map_or_else(|| vec![None; items.len()], |(_, column)| column.clone())
}

/// The parts in which no two items have the same value.
fn columns(items: &[Item]) -> BTreeMap<Part, Column<'_>> {
    let mut columns = BTreeMap::<Part, Column<'_>>::new();
    for (index, item) in items.iter().enumerate() {
        for (part, text) in item.parts() {
            columns.entry(part).or_insert_with(|| vec![None; items.len()])[index] = Some(text);
        }
    }
    columns.retain(|_, column| positions(column).len() == items.len());
    columns
}

fn positions<'i>(column: &Column<'i>) -> FxHashMap<&'i str, usize> {
    column.iter().enumerate().filter_map(|(index, text)| Some(((*text)?, index))).collect()
}

fn propose(old: &Column<'_>, new: &Column<'_>) -> Proposal {
    let positions = positions(new);
    old.iter().map(|text| positions.get((*text)?).copied()).collect()
}

fn finds_any(proposal: &Proposal) -> bool {
    proposal.iter().any(Option::is_some)
}

/// Above this many items, whole items are not compared, since that takes all pairs.
const MOST_COMPARED: usize = 1_000;

pub fn compare(old: &[Item], new: &[Item]) -> Comparison {
    let (before, after) = (columns(old), columns(new));
    let (mut names, mut texts, mut is_by_name) = (Vec::new(), Vec::new(), false);
    let are_keyed = before.contains_key(&Part::Key) && after.contains_key(&Part::Key);
    let is_text = |column: &Column<'_>| column.iter().flatten().any(|text| text.parse::<f64>().is_err());
    for ((from, old_column), (to, new_column)) in before.iter().flat_map(|own| after.iter().map(move |new| (own, new)))
    {
        let proposal = propose(old_column, new_column);
        let is_name = match (from, to) {
            (Part::Field(name), _) if from == to => {
                match meaning(name) {
                    Meaning::Name => names.push(proposal),
                    Meaning::Unknown if is_text(old_column) => texts.push(proposal),
                    _ => {}
                }
                is_by_name |= meaning(name) == Meaning::Name;
                continue;
            }
            (Part::Field(_), Part::Field(_)) => false,
            (Part::Key, Part::Key) => true,
            // The values of a map are settings of its keys.
            (Part::Whole, Part::Whole) => !are_keyed,
            // A part that both lists have is not what the other list's key was, unless it is that key still.
            _ => {
                let is_elsewhere = |part: &Part, other: &BTreeMap<Part, Column<'_>>, column: &Column<'_>| {
                    matches!(part, Part::Field(_)) && other.get(part).is_some_and(|own| own != column)
                };
                let is_setting = |part: &Part| matches!(part, Part::Field(name) if meaning(name) == Meaning::Setting);
                let (has_key, has_field) = ([from, to].contains(&&Part::Key), ![from, to].contains(&&Part::Whole));
                let is_number = !is_text(old_column) && !has_key && (is_setting(from) || is_setting(to));
                !is_elsewhere(from, &after, new_column)
                    && !is_elsewhere(to, &before, old_column)
                    && !is_number
                    && (has_field || !are_keyed)
            }
        };
        if is_name && finds_any(&proposal) {
            is_by_name |= [from, to].contains(&&Part::Key);
            names.push(proposal);
        }
    }
    let whole = (old.len().max(new.len()) <= MOST_COMPARED).then(|| equal_items(old, new));
    let has_names = !names.is_empty();
    let mut deciding = match (has_names, texts.is_empty()) {
        (true, _) => names,
        (false, false) => texts.clone(),
        // Under another key, the same settings may be another member's.
        (false, true) => whole.iter().filter(|_| !are_keyed).cloned().collect(),
    };
    // A part that changes in every item says nothing, but in a single item that cannot be told from another name.
    if old.len().min(new.len()) > 1 {
        deciding.retain(finds_any);
    }
    let is_related = deciding.iter().any(finds_any);
    let newcomers: Vec<usize> = {
        let mut is_new = vec![true; new.len()];
        deciding.iter().flatten().flatten().for_each(|&found| is_new[found] = false);
        (0..new.len()).filter(|&index| is_new[index]).collect()
    };
    let (old_labels, new_labels) = (labels(old), labels(new));
    let outcome = |index: usize| {
        let first = deciding.first().and_then(|proposal| proposal[index]);
        let twin = whole.as_ref().and_then(|proposal| proposal[index]);
        let may_be = |&newcomer: &usize| {
            !has_names
                || twin == Some(newcomer)
                || texts.iter().any(|proposal| proposal[index] == Some(newcomer))
                || old_labels[index].zip(new_labels[newcomer]).is_some_and(|(old, new)| is_respelled(old, new))
        };
        match first {
            _ if !is_related || deciding.iter().any(|proposal| proposal[index] != first) => Outcome::Unclear,
            Some(found) if twin.is_none_or(|twin| twin == found) => Outcome::Is(found),
            None if !newcomers.iter().any(may_be) => Outcome::Left,
            _ => Outcome::Unclear,
        }
    };
    Comparison { outcomes: (0..old.len()).map(outcome).collect(), is_by_name }
}

/// The pairs of equal items that have no rival.
fn equal_items(old: &[Item], new: &[Item]) -> Proposal {
    let only = |item: &Item, list: &[Item]| {
        let mut equal = list.iter().enumerate().filter(|(_, other)| item.equals(other)).map(|(index, _)| index);
        equal.next().filter(|_| equal.next().is_none())
    };
    old.iter().map(|item| only(item, new).filter(|&found| only(&new[found], old).is_some())).collect()
}

/// Whether one may be the other in another case, with other punctuation, or with a prefix or a suffix.
pub fn is_respelled(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), ""));
    old.contains(&new) || new.contains(&old)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::value::parse::value;

    /// The new index of each old item, `-` if it has left, and `?` if that is unclear.
    fn outcomes(old: &str, new: &str) -> String {
        let [old, new] = [old, new].map(|json| match value(json) {
            Value::List(items) => items.iter().map(|item| Item::new(None, Some(item))).collect::<Vec<_>>(),
            map => {
                map.entries().iter().map(|(key, item)| Item { key: Some(key.clone()), value: item.clone() }).collect()
            }
        });
        let sign = |outcome: &Outcome| match outcome {
            Outcome::Is(index) => index.to_string(),
            Outcome::Left => "-".into(),
            Outcome::Unclear => "?".into(),
        };
        compare(&old, &new).outcomes.iter().map(sign).collect()
    }

    #[test]
    fn items_are_followed_by_what_names_them() {
        for (old, new, expected) in [
            (r#"["z","a","m"]"#, r#"{"a":"a","m":"m","z":"z"}"#, "201"),
            (r#"["z","a","m"]"#, r#"["a","m","o"]"#, "-01"),
            (r#"[80,443]"#, r#"{"443":"443","80":"80"}"#, "10"),
            (r#"["z","a"]"#, r#"{"a":{"size":1},"z":{"size":2}}"#, "10"),
            (
                r#"[{"name":"z","gb":1},{"name":"a","gb":2}]"#,
                r#"{"blue":{"name":"a","gb":1},"red":{"name":"z","gb":2}}"#,
                "10",
            ),
            (r#"[{"who":"z","peer":"a"},{"who":"a","peer":"z"}]"#, r#"{"a":{"peer":"z"},"z":{"peer":"a"}}"#, "10"),
            (
                r#"[{"h":"a","p":1},{"h":"a","p":2},{"h":"b","p":1}]"#,
                r#"{"a:2":{"h":"a","p":2},"b:1":{"h":"b","p":1}}"#,
                "-01",
            ),
            (r#"{"a":{"name":"a"},"z":{"name":"z"}}"#, r#"{"blue":{"name":"z"},"red":{"name":"a"}}"#, "10"),
        ] {
            assert_eq!(outcomes(old, new), expected, "{old} {new}");
        }
    }

    #[test]
    fn what_may_be_a_rename_or_a_newcomer_is_unclear() {
        for (old, new, expected) in [
            (r#"["z"]"#, r#"{"a":"a"}"#, "?"),
            (r#"["Z.1","a"]"#, r#"{"a":"a","z-1":"z-1"}"#, "?0"),
            (r#"["a","a","b"]"#, r#"{"a":"a","b":"b"}"#, "??1"),
            (r#"{"a":"large"}"#, r#"{"b":"large"}"#, "?"),
            (r#"[{"name":"z","env":"prod"}]"#, r#"{"a":{"name":"a","env":"prod"}}"#, "?"),
            (
                r#"[{"name":"z","ip":"x"},{"name":"a","ip":"y"}]"#,
                r#"[{"name":"a","ip":"y"},{"name":"o","ip":"x"}]"#,
                "?0",
            ),
            (r#"[{"name":"z","id":1},{"name":"a","id":2}]"#, r#"[{"name":"a","id":1},{"name":"z","id":2}]"#, "??"),
        ] {
            assert_eq!(outcomes(old, new), expected, "{old} {new}");
        }
    }
}
