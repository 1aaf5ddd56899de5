//! The objects and outputs in which a plan differs from another plan, or from the state.

use std::collections::{BTreeMap, BTreeSet};

use crate::address::Address;
use crate::base::text::escape::printable;
use crate::model::change::{Action, Change};
use crate::model::plan::Plan;
use crate::model::value::compare::{agrees, same_order};
use crate::model::value::{Mask, Value};
use crate::rewrite::probe::is_probe;

/// Probes are never part of it.
pub struct PlanDiff<'p> {
    pub objects: Vec<&'p Change>,
    /// The names of outputs of the root module.
    pub outputs: Vec<&'p String>,
}

impl<'p> PlanDiff<'p> {
    /// What two plans treat differently. A change that both plans make is no difference.
    ///
    /// `new_address` says where `new` should have each instance of `old`, as `a["x"]` for `a[0]`. An object that
    /// differs is given by its change in `new`, or by its change in `old` if `new` has none.
    pub fn between(old: &'p Plan, new: &'p Plan, new_address: impl Fn(&Address) -> Address) -> Self {
        let mut pairs = BTreeMap::<_, [Option<&Change>; 2]>::new();
        for change in real_changes(old) {
            pairs.entry((new_address(&change.address), change.is_deposed)).or_default()[0] = Some(change);
        }
        for change in real_changes(new) {
            pairs.entry((change.address.clone(), change.is_deposed)).or_default()[1] = Some(change);
        }
        let effect = |change: &'p Change| {
            let is_stored = !change.before.entries().is_empty() && !change.is_import;
            (change.action, change.is_import, is_stored.then(|| change.stored_at()), &change.after)
        };
        let differing = pairs.into_values().filter(|[old, new]| old.map(effect) != new.map(effect));

        let output = |plan: &'p Plan, name| plan.outputs.get(name).map(|output| (output.is_changed, &output.after));
        let names: BTreeSet<&String> = old.outputs.keys().chain(new.outputs.keys()).collect();
        Self {
            objects: differing.filter_map(|[old, new]| new.or(old)).collect(),
            outputs: names.into_iter().filter(|name| output(old, *name) != output(new, *name)).collect(),
        }
    }

    /// What shows that the plan's code is not the code that the state was made by.
    ///
    /// That is every object that the plan creates, destroys or moves, and every object and stored output with a value
    /// that the code [`contradicts`].
    pub fn from_state(plan: &'p Plan) -> Self {
        let differs = |change: &&Change| match change.action {
            Action::NoOp => change.previous.is_some(),
            Action::Update | Action::Replace => contradicts(&change.before, &change.after),
            Action::Create | Action::Delete | Action::Forget | Action::CreateAndForget => true,
        };
        let outputs = plan.outputs.iter().filter(|(_, output)| {
            output.is_changed && output.before != Value::Null && contradicts(&output.before, &output.after)
        });
        Self { objects: real_changes(plan).filter(differs).collect(), outputs: outputs.map(|(name, _)| name).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.outputs.is_empty()
    }

    /// Each difference as a message names it, objects first: `aws_instance.web[0]`, `output.ids`.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let objects = self.objects.iter().map(|change| change.address.to_string());
        objects.chain(self.outputs.iter().map(|name| format!("output.{}", printable(name))))
    }
}

/// Whether the code gives a stored value another meaning, or gives a list another order.
///
/// A value that is unknown until apply, such as `timestamp()`, changes with any code, so it contradicts nothing.
pub fn contradicts(stored: &Value, planned: &Value) -> bool {
    !agrees(stored, planned, Mask::NONE) || !same_order(stored, planned, Mask::NONE)
}

/// Whether an apply would change an object or an output.
pub fn has_changes(plan: &Plan) -> bool {
    real_changes(plan).any(|change| change.action != Action::NoOp)
        || plan.outputs.values().any(|output| output.is_changed)
}

fn real_changes(plan: &Plan) -> impl Iterator<Item = &Change> {
    plan.changes.iter().filter(|change| !is_probe(&change.address))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A plan that updates the `input` of `terraform_data.NAME`, whose `stamp` is unknown, and the output `same`.
    fn plan(name: &str, before: Value, after: Value) -> Plan {
        let change = json!({
            "actions": ["update"],
            "before": {"input": {"names": before, "stamp": "noon"}},
            "after": {"input": {"names": after}},
            "after_unknown": {"input": {"stamp": true}},
        });
        let plan = json!({
            "format_version": "1.2",
            "resource_changes": [{"mode": "managed", "type": "terraform_data", "name": name, "change": change}],
            "output_changes": {"same": {"actions": ["update"], "before": before, "after": after}},
        });
        Plan::from_json(plan.to_string()).unwrap()
    }

    fn names(diff: PlanDiff<'_>) -> Vec<String> {
        diff.names().collect()
    }

    #[test]
    fn an_unknown_value_is_no_difference_and_hides_none() {
        let stored = json!(["a", "b"]);
        assert!(PlanDiff::from_state(&plan("x", stored.clone(), stored.clone())).is_empty());
        let reordered = plan("x", stored, json!(["b", "a"]));
        assert_eq!(names(PlanDiff::from_state(&reordered)), ["terraform_data.x", "output.same"]);
    }

    #[test]
    fn a_change_that_both_plans_make_is_no_difference() {
        let to = |name: &str, after: u8| plan(name, json!(0), json!(after));
        assert!(PlanDiff::between(&to("x", 1), &to("x", 1), Address::clone).is_empty());
        assert_eq!(
            names(PlanDiff::between(&to("x", 1), &to("x", 2), Address::clone)),
            ["terraform_data.x", "output.same"]
        );
        assert_eq!(
            names(PlanDiff::between(&to("x", 1), &to("tfrekey_probe_0", 1), Address::clone)),
            ["terraform_data.x"]
        );
    }
}
