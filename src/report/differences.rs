//! The old and new values that a plan gives one object, as far as they may be shown.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::describe::LONGEST_SHOWN;
use crate::base::text::Text;
use crate::base::text::words::listed;
use crate::model::change::Change;
use crate::model::value::compare::each_difference;
use crate::model::value::secrets::Secrets;
use crate::model::value::{Mask, Trail, Value};

const MAX_SHOWN: usize = 4;

/// An attribute's old values or its new ones. A value that may be secret is `None`.
type ShownValues = Vec<Option<String>>;

/// Appends `(size: 1 -> 2)` to `cause`, with each attribute that differs. If the plan says which attributes force a
/// replacement, only those are shown.
pub fn with_differences(cause: String, change: &Change, secrets: &Secrets) -> String {
    let mut attributes = IndexMap::<String, [ShownValues; 2]>::new();
    each_difference(&change.before, &change.after, Mask::NONE, |trail| {
        if change.forced_by.is_empty() || trail.attribute().is_some_and(|name| change.forced_by.contains(name)) {
            for (side, value) in [&change.before, &change.after].into_iter().enumerate() {
                each_value(at(value, trail), trail, &mut |trail, leaf| {
                    let shown = match leaf {
                        Value::Unknown => Some("(known after apply)".into()),
                        _ => secrets.reveal(&change.address, trail, leaf),
                    };
                    let sides = attributes.entry(secrets.name(&change.address, trail)).or_default();
                    sides[side].push(shown);
                });
            }
        }
    });
    let clauses = attributes.iter().filter_map(|(name, sides)| Some(format!("{name}: {}", compared(sides, secrets)?)));
    match listed(clauses, MAX_SHOWN) {
        clauses if clauses.is_empty() => cause,
        clauses => format!("{cause} ({clauses})"),
    }
}

/// Writes `old -> new`. Of a list, it shows only the items that were removed or added.
fn compared([old, new]: &[ShownValues; 2], secrets: &Secrets) -> Option<String> {
    // A value that replaces a secret, or that a secret replaces, is a secret too, whether or not it is marked.
    if old.contains(&None) || new.contains(&None) {
        return Some(secrets.placeholder().into());
    }
    let only_in = |side: &ShownValues, other: &ShownValues| -> Vec<String> {
        let others: FxHashSet<_> = other.iter().collect();
        side.iter().filter(|value| !others.contains(value)).flatten().cloned().collect()
    };
    let spelled = |values: Vec<String>| {
        let short = values.iter().map(|value| if value.len() > LONGEST_SHOWN { "(a long value)" } else { value });
        if values.is_empty() { "(none)".into() } else { listed(short, MAX_SHOWN) }
    };
    let (old, new) = (only_in(old, new), only_in(new, old));
    (old != new).then(|| format!("{} -> {}", spelled(old), spelled(new)))
}

/// The value that a trail of [`each_difference`] leads to.
fn at<'v>(root: &'v Value, trail: &Trail<'_, '_>) -> &'v Value {
    fn child<'v>(value: &'v Value, name: &Text) -> &'v Value {
        match value {
            Value::List(items) if items.len() == 1 => child(&items[0], name),
            _ => value.get(name).unwrap_or(&Value::Null),
        }
    }
    trail.upwards().collect::<Vec<_>>().into_iter().rfold(root, |value, (name, _)| child(value, name))
}

/// Visits the leaves of `value`, which lies at `trail`. Unlike `each_leaf`, it visits `0`, `false` and `""` too.
fn each_value<'v>(value: &'v Value, trail: &Trail<'v, '_>, visit: &mut impl FnMut(&Trail<'v, '_>, &'v Value)) {
    match value {
        Value::Null => {}
        Value::List(items) => items.iter().for_each(|item| each_value(item, trail, visit)),
        Value::Map(entries) => entries.iter().for_each(|(name, value)| each_value(value, &trail.child(name), visit)),
        leaf => visit(trail, leaf),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::with_differences;
    use crate::model::plan::Plan;

    fn shown(before: Value, after: Value, more: Value) -> String {
        let mut change =
            json!({"actions": ["delete", "create"], "before": before, "after": after, "before_sensitive": {}});
        change.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let changes = [json!({"mode": "managed", "type": "t", "name": "a", "change": change})];
        let plan = Plan::from_json(json!({"format_version": "1.2", "resource_changes": changes}).to_string()).unwrap();
        with_differences("why".into(), &plan.changes[0], &plan.secrets)
    }

    #[test]
    fn only_what_differs_and_forces_the_replacement_is_shown() {
        let before = json!({"disk": [{"size": 0, "kind": "ssd"}], "zones": ["a", "b"], "gone": "x", "note": "old"});
        let after = json!({"disk": [{"size": 8, "kind": "ssd"}], "zones": ["c", "a"], "gone": null, "note": "new"});
        assert_eq!(
            shown(before, after, json!({"replace_paths": [["disk", 0, "size"], ["zones"], ["gone"]]})),
            r#"why (disk.size: 0 -> 8, gone: "x" -> (none), zones: "b" -> "c")"#
        );
        assert_eq!(shown(json!({"a": 1}), json!({}), json!({"after_unknown": {"a": true}})), "why");
    }

    #[test]
    fn a_secret_its_copy_and_what_they_replace_stay_hidden() {
        let before = json!({"key": "old-secret", "url": "u:unmarked@db", "env": {"old-name": 7}, "size": 1});
        let after = json!({"key": "new-secret", "url": "u:new-secret@db", "env": {"new-name": 7}, "size": 2});
        for side in ["before_sensitive", "after_sensitive"] {
            assert_eq!(
                shown(before.clone(), after.clone(), json!({side: {"key": true, "env": true}})),
                "why (env: (sensitive), key: (sensitive), size: 1 -> 2, url: (sensitive))"
            );
        }
    }
}
