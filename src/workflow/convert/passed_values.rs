//! Finds a value that passes from one member to another, inside something that lists them all.
//!
//! In `{ a = 8000, b = 8001, c = 8002 }`, the removal of `a` should give `{ b = 8001, c = 8002 }`. If it gives
//! `{ b = 8000, c = 8001 }`, then `b` has lost its own value and taken that of `a`.

use std::collections::{BTreeMap, BTreeSet};

use super::finder::each_text;
use crate::model::value::Value;

/// A text that mentions several members is split at the first of these that it has.
const SEPARATORS: [char; 4] = ['\n', '}', ';', ','];

/// The words that stand with each member, by its key.
type Words<'m> = BTreeMap<&'m str, BTreeSet<String>>;

/// The key of a member that takes another's value, and the key of that other one.
///
/// `mentioned` gives the keys of the members that a value mentions, and `is_leaving` says whether one of them leaves.
pub fn find<'m>(
    [before, after]: [&Value; 2],
    mentioned: impl Fn(&Value) -> BTreeSet<&'m str>,
    is_leaving: impl Fn(&str) -> bool,
) -> Option<[&'m str; 2]> {
    let (mut old, mut new) = (Words::new(), Words::new());
    collect(before, None, &mentioned, &mut old);
    // If `b` has taken the address of `a`, who leaves, then its line mentions both. That line must still count as `b`'s.
    collect(after, None, &|value| mentioned(value).into_iter().filter(|key| !is_leaving(key)).collect(), &mut new);
    let mut holders = BTreeMap::<&String, Vec<&str>>::new();
    for (member, words) in &old {
        words.iter().for_each(|word| holders.entry(word).or_default().push(member));
    }
    let sole_holder = |word: &String| holders.get(word).filter(|holders| holders.len() == 1).map(|holders| holders[0]);
    new.iter().find_map(|(member, words)| {
        let own = old.get(member)?;
        // In `hosts=a,b`, `b` gains the word `hosts` when `a` leaves. So a member must lose a word of its own too.
        own.difference(words).find(|word| sole_holder(word).is_some())?;
        Some([*member, words.difference(own).find_map(sole_holder)?])
    })
}

/// Goes down to the parts that are about one member each. `name` is the key that `value` has in its map.
fn collect<'m>(
    value: &Value,
    name: Option<&Value>,
    mentioned: &dyn Fn(&Value) -> BTreeSet<&'m str>,
    words: &mut Words<'m>,
) {
    // The search passes over the attribute names of an object, so the value is made an attribute of one.
    let object = Value::Map(vec![("".into(), value.clone())].into());
    let members = name.map(mentioned).filter(|members| !members.is_empty()).unwrap_or_else(|| mentioned(&object));
    match (members.first(), value) {
        (None, _) => {}
        (Some(member), _) if members.len() == 1 => {
            // A running number is no value of the member's: `2: b` rightly becomes `1: b`.
            let numbers = [words.len(), words.len() + 1].map(|number| number.to_string());
            let is_value = |word: &&str| !word.is_empty() && !numbers.iter().any(|number| number == word);
            let own = words.entry(member).or_default();
            let is_between = |character: char| !character.is_alphanumeric() && !"._-".contains(character);
            for value in name.into_iter().chain([&object]) {
                each_text(value, |_, text| own.extend(text.split(is_between).filter(is_value).map(Into::into)));
            }
        }
        (_, Value::List(items)) => items.iter().for_each(|item| collect(item, None, mentioned, words)),
        (_, Value::Map(entries)) => {
            for (name, value) in entries.iter() {
                collect(value, Some(&Value::Text(name.clone())), mentioned, words);
            }
        }
        (_, Value::Text(text)) => {
            if let Some(separator) = SEPARATORS.into_iter().find(|&separator| text.contains(separator)) {
                text.split(separator).for_each(|part| collect(&Value::Text(part.into()), None, mentioned, words));
            }
        }
        _ => {}
    }
}

#[test]
fn a_shift_is_found_and_other_changes_are_not() {
    use serde_json::json;

    use super::finder::Finder;
    use crate::model::value::parse::Parser;

    let keys = ["ann", "bob", "cy"];
    let finder = Finder::of_keys(&keys.map(String::from));
    let passed = |before: serde_json::Value, after: serde_json::Value| {
        let [before, after] = [before, after].map(|value| Parser::default().parse(&value.to_string()).unwrap());
        find(
            [&before, &after],
            |value| finder.find_in(value).into_iter().map(|at| keys[at]).collect(),
            |key| key == "ann",
        )
    };
    let shift = Some(["bob", "ann"]);
    assert_eq!(passed(json!({"ann": 7, "bob": 8, "cy": 9}), json!({"bob": 7, "cy": 8})), shift);
    assert_eq!(passed(json!({"x": "ann", "y": "bob", "z": "cy"}), json!({"x": "bob", "y": "cy"})), shift);
    assert_eq!(passed(json!("ann:80\nbob:81\n"), json!("bob:80\n")), shift);
    assert_eq!(passed(json!({"ann": 7, "bob": 8, "cy": 9}), json!({"bob": 8, "cy": 9})), None);
    assert_eq!(passed(json!({"ann": 33, "bob": 33, "cy": 34}), json!({"bob": 50, "cy": 50})), None);
    assert_eq!(passed(json!(["1: ann", "2: bob", "3: cy"]), json!(["1: bob", "2: cy"])), None);
    assert_eq!(passed(json!("hosts=ann,bob,cy end"), json!("hosts=bob,cy end")), None);
}
