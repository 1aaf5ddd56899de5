//! Which item of an old list is which item of a new one.
//!
//! This is not a job for `matching/`. That compares an object with an instance, attribute by attribute, and allows for
//! values that a provider has made. Items are what the user wrote, and they change shape: the string `"web"` becomes
//! the key of `web = { size = 1 }`, or a `name` field leaves the item to become its key. The old code is also asked
//! only where `matching/` is in doubt, so the same rules would mostly repeat that doubt.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::address::Key;
use crate::base::text::Text;
use crate::matching::{Meaning, meaning};
use crate::model::value::{Mask, Value};

pub struct Item {
    /// The item's key, if it is in a map or a set.
    pub key: Option<Text>,
    value: Value,
}

/// What has become of an old item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Successor {
    /// It is at this index in the new list.
    At(usize),
    Removed,
    Unclear,
}

pub struct Comparison {
    /// There is one for each old item.
    pub successors: Vec<Successor>,
    /// Whether a key or a field that is called like a name decided. Plain values may as well be settings.
    pub is_by_name: bool,
}

/// Where in an item a value is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Key,
    /// The item is a string or a number.
    Whole,
    /// The field with this name. A nested one is named as in `tags.team`.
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

    /// This item's values in the fields that have another value in `new`.
    pub fn edited_in(&self, new: &Self) -> Vec<Text> {
        let new = new.parts();
        let is_edited =
            |(part, old): &(Part, &Text)| matches!(part, Part::Field(_)) && new.get(part).is_some_and(|new| new != old);
        self.parts().into_iter().filter(is_edited).map(|(_, old)| old.clone()).collect()
    }

    /// Whether both have the same value in every field that both have.
    fn equals(&self, item: &Self) -> bool {
        let mut shared =
            self.value.entries().iter().filter_map(|(name, field)| Some((field, item.value.get(name)?))).peekable();
        let mut is_known = true;
        self.value.each_leaf(Mask::NONE, |_, leaf| is_known &= *leaf != Value::Unknown);
        is_known && if shared.peek().is_some() { shared.all(|(old, new)| old == new) } else { self.value == item.value }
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
const MAX_COMPARED: usize = 1_000;

/// The ways in which the parts of two lists' items pair those items.
#[derive(Default)]
struct Proposals {
    /// These pair by a field that is called like a name. On one side, that name may be the key instead.
    by_name: Vec<Proposal>,
    /// This pairs by the keys of two maps.
    by_key: Option<Proposal>,
    /// These pair by any other value that is, on at least one side, the whole item or its key.
    by_value: Vec<Proposal>,
    /// These pair by a field that has distinct text, but whose name does not say what it is.
    by_text: Vec<Proposal>,
    /// Whether a key has paired any item.
    has_key: bool,
}

fn proposals(before: &BTreeMap<Part, Column<'_>>, after: &BTreeMap<Part, Column<'_>>) -> Proposals {
    let mut found = Proposals::default();
    let are_keyed = before.contains_key(&Part::Key) && after.contains_key(&Part::Key);
    let is_text = |column: &Column<'_>| column.iter().flatten().any(|text| text.parse::<f64>().is_err());
    let is_called = |part: &Part, wanted: Meaning| matches!(part, Part::Field(name) if meaning(name) == wanted);
    // If both lists have a field, it has not become the key, unless it still equals that key. In
    // `a = { peer = "z" }`, the old `peer` is not what the keys were made from.
    let is_elsewhere = |part: &Part, opposite: &BTreeMap<Part, Column<'_>>, column: &Column<'_>| {
        matches!(part, Part::Field(_)) && opposite.get(part).is_some_and(|same_part| same_part != column)
    };
    for ((from, old_column), (to, new_column)) in before.iter().flat_map(|old| after.iter().map(move |new| (old, new)))
    {
        let proposal = propose(old_column, new_column);
        let is_either = |wanted: Meaning| is_called(from, wanted) || is_called(to, wanted);
        let (has_key, has_field) = ([from, to].contains(&&Part::Key), ![from, to].contains(&&Part::Whole));
        let is_number = !is_text(old_column) && !has_key && is_either(Meaning::Setting);
        match (from, to) {
            (Part::Field(_), Part::Field(_)) if from != to => {}
            (Part::Field(_), Part::Field(_)) if is_either(Meaning::Name) => found.by_name.push(proposal),
            (Part::Field(_), Part::Field(_)) => {
                found.by_text.extend((is_either(Meaning::Unknown) && is_text(old_column)).then_some(proposal));
            }
            _ if !finds_any(&proposal) => {}
            (Part::Key, Part::Key) => (found.by_key, found.has_key) = (Some(proposal), true),
            // The values of a map are settings of its keys.
            _ if are_keyed && !has_field => {}
            _ if is_elsewhere(from, after, new_column) || is_elsewhere(to, before, old_column) || is_number => {}
            _ => {
                found.has_key |= has_key;
                if is_either(Meaning::Name) { &mut found.by_name } else { &mut found.by_value }.push(proposal);
            }
        }
    }
    found
}

pub fn compare(old: &[Item], new: &[Item]) -> Comparison {
    let (before, after) = (columns(old), columns(new));
    let are_keyed = before.contains_key(&Part::Key) && after.contains_key(&Part::Key);
    let Proposals { by_name, mut by_key, by_value, by_text: texts, has_key } = proposals(&before, &after);
    let is_by_name = has_key || !by_name.is_empty();
    let name = by_name.iter().find(|proposal| finds_any(proposal));
    // An item that keeps its name may get another key, as long as no other item takes the old one.
    for (by_key, by_name) in by_key.iter_mut().flatten().zip(name.into_iter().flatten()) {
        *by_key = by_key.or(*by_name);
    }
    // Items with different names are not equal, even where the name has left the item to become its key.
    let whole = (name.is_none() && old.len().max(new.len()) <= MAX_COMPARED).then(|| equal_items(old, new));
    let names: Vec<Proposal> = by_name.into_iter().chain(by_key).chain(by_value).collect();
    let has_names = !names.is_empty();
    // Only the strongest kind of proposal decides, and all proposals of that kind must agree.
    let mut deciding = match (has_names, texts.is_empty()) {
        (true, _) => names,
        (false, false) => texts.clone(),
        // Under another key, the same settings may be another member's.
        (false, true) => whole.iter().filter(|_| !are_keyed).cloned().collect(),
    };
    // A part that has changed in every item was edited, and says nothing. With only one item, a changed part may as
    // well be the name of another item, so it counts.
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
    let successor = |index: usize| {
        let first = deciding.first().and_then(|proposal| proposal[index]);
        let twin = whole.as_ref().and_then(|proposal| proposal[index]);
        // An item that nothing pairs counts as removed only if no new item may be the same one, renamed.
        let may_be = |&newcomer: &usize| {
            !has_names
                || twin == Some(newcomer)
                || texts.iter().any(|proposal| proposal[index] == Some(newcomer))
                || old_labels[index].zip(new_labels[newcomer]).is_some_and(|(old, new)| is_respelled(old, new))
        };
        match first {
            _ if !is_related || deciding.iter().any(|proposal| proposal[index] != first) => Successor::Unclear,
            Some(found) if twin.is_none_or(|twin| twin == found) => Successor::At(found),
            None if !newcomers.iter().any(may_be) => Successor::Removed,
            _ => Successor::Unclear,
        }
    };
    Comparison { successors: (0..old.len()).map(successor).collect(), is_by_name }
}

/// Pairs the items that are equal to each other, and to no other item of the opposite list.
fn equal_items(old: &[Item], new: &[Item]) -> Proposal {
    let only = |item: &Item, list: &[Item]| {
        let mut equal = list.iter().enumerate().filter(|(_, candidate)| item.equals(candidate)).map(|(index, _)| index);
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

    /// The new index of each old item, `-` if it was removed, and `?` if that is unclear.
    fn successors(old: &str, new: &str) -> String {
        let [old, new] = [old, new].map(|json| match value(json) {
            Value::List(items) => items.iter().map(|item| Item::new(None, Some(item))).collect::<Vec<_>>(),
            map => {
                map.entries().iter().map(|(key, item)| Item { key: Some(key.clone()), value: item.clone() }).collect()
            }
        });
        let sign = |successor: &Successor| match successor {
            Successor::At(index) => index.to_string(),
            Successor::Removed => "-".into(),
            Successor::Unclear => "?".into(),
        };
        compare(&old, &new).successors.iter().map(sign).collect()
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
            (r#"[{"name":"z","gb":1},{"name":"a","gb":2}]"#, r#"{"a":{"gb":4},"z":{"gb":2}}"#, "10"),
            (r#"[{"name":"z","gb":1},{"name":"a","gb":2}]"#, r#"{"a":{"gb":2},"o":{"gb":1}}"#, "-0"),
            (r#"{"p":{"name":"a"},"q":{"name":"z"}}"#, r#"{"p":{"name":"a"},"r":{"name":"z"}}"#, "01"),
        ] {
            assert_eq!(successors(old, new), expected, "{old} {new}");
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
            assert_eq!(successors(old, new), expected, "{old} {new}");
        }
    }
}
