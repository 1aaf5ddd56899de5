//! Compares what values mean, not how they are written.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::{Mask, Path, Trail, Value};
use crate::base::parallel;
use crate::base::text::{Text, digest, mix};

/// Longer lists of blocks are compared by digest instead of item against item.
const LONGEST_SEARCHED_LIST: usize = 64;

/// A digest that is equal for two values if [`agrees`] holds for them and `mask` covers their unknown parts. A blank
/// value gives 0.
pub fn fingerprint(value: &Value, mask: &Mask) -> u64 {
    fingerprint_at(value, Path::ROOT, mask)
}

fn fingerprint_at(value: &Value, path: Path, mask: &Mask) -> u64 {
    let tagged = |tag: u64, digest: u64| if digest == 0 { 0 } else { mix(tag, digest) };
    match value {
        Value::List(items) => {
            tagged(2, items.iter().fold(0, |sum, item| fingerprint_at(item, path, mask).wrapping_add(sum)))
        }
        Value::Map(entries) => entries.iter().fold(0, |sum, (name, value)| match path.child(name) {
            path if mask.contains(path) => sum,
            path => tagged(path.0, fingerprint_at(value, path, mask)).wrapping_add(sum),
        }),
        leaf if leaf.is_blank() => 0,
        Value::Text(text) => text.digest(),
        Value::Number(digits) => mix(3, digits.digest()),
        _ => 4,
    }
}

/// Whether every value known in `planned`, outside `skipped`, means the same as in `old`.
pub fn agrees(old: &Value, planned: &Value, skipped: &Mask) -> bool {
    agrees_at(old, planned, Path::ROOT, skipped)
}

fn agrees_at(old: &Value, planned: &Value, path: Path, skipped: &Mask) -> bool {
    match (old, planned) {
        (_, Value::Unknown) => true,
        // Most values are written alike, which is far quicker to see.
        _ if old == planned => true,
        (Value::Map(_), Value::Map(_)) => joined(old, planned).all(|(name, old, planned)| {
            if old == planned {
                return true;
            }
            let child = path.child(name);
            match (old, planned) {
                _ if skipped.contains(child) => true,
                // Inside a map, a key set to "" is not the same as no key.
                (None, Some(planned)) if path != Path::ROOT => matches!(planned, Value::Null | Value::Unknown),
                _ => agrees_at(old.unwrap_or(&Value::Null), planned.unwrap_or(&Value::Null), child, skipped),
            }
        }),
        (Value::List(old), Value::List(planned)) if !old.is_empty() && !planned.is_empty() => {
            lists_agree(old, planned, path, skipped)
        }
        (Value::Null | Value::List(_), _) | (_, Value::Null | Value::List(_)) => {
            let mut says_something = false;
            for side in [old, planned] {
                side.walk(&Trail { path, last: None }, skipped, &mut |_, leaf| {
                    says_something |= *leaf != Value::Unknown
                });
            }
            !says_something
        }
        _ => false,
    }
}

fn lists_agree(old: &[Value], planned: &[Value], path: Path, skipped: &Mask) -> bool {
    // Unknown members of a set may turn out equal, so only the known ones can be counted.
    let known: Vec<&Value> = planned.iter().filter(|item| **item != Value::Unknown).collect();
    if known.len() == planned.len() && old.len() != planned.len() {
        return old.iter().chain(planned).all(Value::is_blank);
    }
    if old.len() == planned.len() && old.iter().zip(planned).all(|(old, new)| agrees_at(old, new, path, skipped)) {
        return true;
    }
    if old.len() > LONGEST_SEARCHED_LIST {
        let mask = skipped.with(planned.iter().flat_map(|item| unknown_paths_at(item, path)));
        let olds: BTreeSet<u64> = old.iter().map(|item| fingerprint_at(item, path, &mask)).collect();
        return known.iter().all(|item| olds.contains(&fingerprint_at(item, path, &mask)));
    }
    let mut unused: Vec<&Value> = old.iter().collect();
    known.iter().all(|item| {
        let found = unused.iter().position(|old| agrees_at(old, item, path, skipped));
        found.map(|at| unused.swap_remove(at)).is_some()
    })
}

/// Whether the lists in both values also have the same order. This tells apart objects that agree otherwise.
pub fn same_order(old: &Value, planned: &Value, skipped: &Mask) -> bool {
    same_order_at(old, planned, Path::ROOT, skipped)
}

fn same_order_at(old: &Value, planned: &Value, path: Path, skipped: &Mask) -> bool {
    match (old, planned) {
        _ if skipped.contains(path) || old == planned => true,
        (Value::Map(_), Value::Map(_)) => joined(old, planned).all(|pair| match pair {
            (name, Some(old), Some(planned)) => same_order_at(old, planned, path.child(name), skipped),
            _ => true,
        }),
        (Value::List(old), Value::List(planned)) => same_list_order(old, planned, path, skipped),
        _ => true,
    }
}

fn same_list_order(old: &[Value], planned: &[Value], path: Path, skipped: &Mask) -> bool {
    if let ([old], [planned]) = (old, planned) {
        return same_order_at(old, planned, path, skipped);
    }
    if planned.len() > 1 && planned.iter().all(|item| item.scalar().is_some()) {
        return false;
    }
    // Terraform sorts a set by its items as they are written, so the very same items in another order are a list.
    let digests = |items: &[Value]| items.iter().map(|item| exact_digest(item, path, skipped)).collect::<Vec<_>>();
    let (mut before, mut after) = (digests(old), digests(planned));
    let is_in_step = before == after;
    before.sort_unstable();
    after.sort_unstable();
    if !is_in_step && before == after {
        return false;
    }
    planned.iter().enumerate().all(|(at, item)| {
        let searched = if old.len() > LONGEST_SEARCHED_LIST || is_in_step { &[] } else { old };
        let mut alike =
            old.get(at).into_iter().chain(searched).filter(|old| agrees_at(old, item, path, skipped)).peekable();
        alike.peek().is_none() || alike.any(|old| same_order_at(old, item, path, skipped))
    })
}

/// A digest of a value as it is written. Unlike a fingerprint, it tells `null` from `""`. Both ignore a list's order.
fn exact_digest(value: &Value, path: Path, skipped: &Mask) -> u64 {
    match value {
        Value::List(items) => {
            mix(2, items.iter().fold(0, |sum, item| exact_digest(item, path, skipped).wrapping_add(sum)))
        }
        Value::Map(entries) => entries.iter().fold(1, |sum, (name, value)| match path.child(name) {
            path if skipped.contains(path) => sum,
            path => mix(path.0, exact_digest(value, path, skipped)).wrapping_add(sum),
        }),
        Value::Text(text) => text.digest(),
        Value::Number(digits) => mix(3, digits.digest()),
        Value::Bool(flag) => mix(4, u64::from(*flag)),
        Value::Null => digest("null"),
        Value::Unknown => digest("unknown"),
    }
}

/// Visits each attribute whose planned value is known and is not the old one, removed ones included.
pub fn each_difference<'a>(old: &'a Value, planned: &'a Value, skipped: &Mask, mut visit: impl FnMut(&Trail<'a, '_>)) {
    fn descend<'a>(
        (old, planned): (&'a Value, &'a Value),
        trail: &Trail<'a, '_>,
        skipped: &Mask,
        visit: &mut impl FnMut(&Trail<'a, '_>),
    ) {
        match (old, planned) {
            _ if skipped.contains(trail.path) || agrees_at(old, planned, trail.path, skipped) => {}
            (Value::Map(_), Value::Map(_)) => {
                for (name, old, planned) in joined(old, planned) {
                    let sides = (old.unwrap_or(&Value::Null), planned.unwrap_or(&Value::Null));
                    descend(sides, &trail.child(name), skipped, visit);
                }
            }
            (Value::List(old), Value::List(planned)) if old.len() == 1 && planned.len() == 1 => {
                descend((&old[0], &planned[0]), trail, skipped, visit);
            }
            _ => visit(trail),
        }
    }
    descend((old, planned), &Trail::ROOT, skipped, &mut visit);
}

pub fn differing_paths(old: &Value, planned: &Value) -> Mask {
    let mut paths = Vec::new();
    each_difference(old, planned, Mask::NONE, |trail| paths.push(trail.path));
    paths.into_iter().collect()
}

/// The paths at which all the values are exactly equal. Of nested paths, only the outermost is given.
pub fn equal_paths(values: &[&Value]) -> Mask {
    fn descend(values: &[&Value], path: Path, equal: &mut Vec<Path>) {
        // An entry that all the values have is also in the smallest one, so only that one's entries are tried.
        let Some(first) = values.iter().min_by_key(|value| value.entries().len()) else { return };
        let parts = parallel::in_parts(values, |part| {
            let mut differs = vec![false; first.entries().len()];
            for value in part {
                let entries = joined(first, value).filter_map(|(_, expected, found)| Some((expected?, found)));
                for ((expected, found), differs) in entries.zip(&mut differs) {
                    *differs = *differs || found != Some(expected);
                }
            }
            differs
        });
        for (at, (name, entry)) in first.entries().iter().enumerate() {
            if !parts.iter().any(|differs| differs[at]) {
                equal.push(path.child(name));
            } else if let Value::Map(_) = entry
                && let Some(inner) = values.iter().map(|value| value.get(name)).collect::<Option<Vec<_>>>()
            {
                descend(&inner, path.child(name), equal);
            }
        }
    }
    let mut equal = Vec::new();
    descend(values, Path::ROOT, &mut equal);
    equal.into_iter().collect()
}

fn unknown_paths_at(planned: &Value, path: Path) -> Vec<Path> {
    let mut paths = Vec::new();
    planned.walk(&Trail { path, last: None }, Mask::NONE, &mut |trail, leaf| {
        if *leaf == Value::Unknown {
            paths.push(trail.path);
        }
    });
    paths
}

/// A leaf's digest, which stays the same when a provider changes its case or type, as from `80` to `"80"`.
pub fn loose_digest(leaf: &Value) -> u64 {
    leaf.scalar().map_or_else(|| digest("true"), Text::loose_digest)
}

/// Each key of either map, with its value in the left map and in the right one.
fn joined<'a>(
    left: &'a Value,
    right: &'a Value,
) -> impl Iterator<Item = (&'a Text, Option<&'a Value>, Option<&'a Value>)> {
    let (mut left, mut right) = (left.entries().iter().peekable(), right.entries().iter().peekable());
    std::iter::from_fn(move || {
        let order = match (left.peek(), right.peek()) {
            (Some((a, _)), Some((b, _))) => a.cmp(b),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let (a, b) = (left.next_if(|_| order.is_le()), right.next_if(|_| order.is_ge()));
        Some((&a.or(b)?.0, a.map(|entry| &entry.1), b.map(|entry| &entry.1)))
    })
}

#[cfg(test)]
mod tests {
    use super::super::parse::value;
    use super::*;

    fn planned(known: &str, unknown: &str) -> Value {
        let mut planned = value(known);
        planned.mark_unknown(&value(unknown));
        planned
    }

    #[test]
    fn equal_meanings_agree_and_share_a_fingerprint() {
        for (old, known, unknown) in [
            (r#"{"a":"","b":0,"c":false,"d":[],"e":{}}"#, r#"{"a":null,"b":null,"c":null,"d":null}"#, "{}"),
            (r#"{"set":["a","b"]}"#, r#"{"set":["b","a"]}"#, r#"{"set":[false,false]}"#),
            (r#"{"id":"1","n":1.0}"#, r#"{"n":1}"#, r#"{"id":true}"#),
            (
                r#"{"b":[{"k":"x","id":"1"},{"k":"y","id":"2"}]}"#,
                r#"{"b":[{"k":"y"},{"k":"x"}]}"#,
                r#"{"b":[{"id":true},{"id":true}]}"#,
            ),
        ] {
            let (old, planned) = (value(old), planned(known, unknown));
            let mask = unknown_paths_at(&planned, Path::ROOT).into_iter().collect();
            assert!(agrees(&old, &planned, Mask::NONE), "{known}");
            assert_eq!(fingerprint(&old, &mask), fingerprint(&planned, &mask), "{known}");
        }
    }

    #[test]
    fn different_meanings_do_not_agree() {
        for (old, known, unknown) in [
            (r#"{"a":"1"}"#, r#"{"a":1}"#, "{}"),
            (r#"{"a":0}"#, r#"{"a":false}"#, "{}"),
            (r#"{"tags":{"a":"x"}}"#, r#"{"tags":null}"#, "{}"),
            (r#"{"tags":{}}"#, r#"{"tags":{"a":""}}"#, "{}"),
            (r#"{"l":["a","a","b"]}"#, r#"{"l":["a","b","b"]}"#, "{}"),
            (r#"{"l":["a","b"]}"#, r#"{"l":["c",null]}"#, r#"{"l":[false,true]}"#),
            (r#"{"b":[{"k":"x","v":1},{"k":"y","v":2}]}"#, r#"{"b":[{"k":"x","v":2},{"k":"y","v":1}]}"#, "{}"),
        ] {
            assert!(!agrees(&value(old), &planned(known, unknown), Mask::NONE), "{known}");
        }
    }

    #[test]
    fn a_reordered_array_in_json_text_agrees_but_not_in_order() {
        for (old, new) in [
            (r#"["cp","a","b"]"#, r#"["cp","b","a"]"#),
            ("[true,false,1.5]", "[false,true,1.5]"),
            (r#"{"rules":[{"allow":"a"},{"deny":"*"}]}"#, r#"{"rules":[{"deny":"*"},{"allow":"a"}]}"#),
            (r#"[{"run":["a","b"]},{"run":"c"}]"#, r#"[{"run":["b","a"]},{"run":"c"}]"#),
            (r#"[{"run":["a","b"]},{"run":"c"}]"#, r#"[{"run":"c"},{"run":["b","a"]}]"#),
            ("[[1,2],[3,4]]", "[[3,4],[1,2]]"),
        ] {
            // The text lies in a set of blocks, whose unknown ids change their order.
            let text = |json| serde_json::to_string(json).unwrap();
            let before = value(&format!(r#"{{"b":[{{"doc":{},"id":"1"}},{{"doc":"x","id":"2"}}]}}"#, text(old)));
            let after = |json| {
                planned(
                    &format!(r#"{{"b":[{{"doc":"x"}},{{"doc":{}}}]}}"#, text(json)),
                    r#"{"b":[{"id":true},{"id":true}]}"#,
                )
            };
            let mask = unknown_paths_at(&after(new), Path::ROOT).into_iter().collect();
            assert!(agrees(&before, &after(new), Mask::NONE), "{new}");
            assert_eq!(fingerprint(&before, &mask), fingerprint(&after(new), &mask), "{new}");
            assert!(!same_order(&before, &after(new), Mask::NONE), "{new}");
            assert!(same_order(&before, &after(old), Mask::NONE), "{old}");
        }
    }

    #[test]
    fn differences_include_removed_attributes() {
        let (old, new) = (value(r#"{"a":1,"tags":{"gone":"x","same":"y"}}"#), value(r#"{"a":2,"tags":{"same":"y"}}"#));
        let mut names = Vec::new();
        each_difference(&old, &new, Mask::NONE, |trail| names.push(trail.to_string()));
        assert_eq!(names, ["a", "tags.gone"]);
    }
}
