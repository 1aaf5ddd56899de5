//! Checks that the list is still the one that was applied.
//!
//! The keys come from today's list. If someone has edited it since the last apply, index 0 may be another member than
//! it is in the state. Objects that are all alike, such as passwords, plan clean all the same, so the objects and
//! outputs that use them must be looked at too.

use std::collections::BTreeSet;

use super::users::ListUsers;
use crate::base::text::words::listed;
use crate::model::change::{Action, Change};
use crate::model::plan::Plan;
use crate::model::value::Value;
use crate::rewrite::convert::Refusal;
use crate::workflow::change_set::OpenEnvironment;
use crate::workflow::plan_diff::{PlanDiff, contradicts};

/// Refuses a pending change that an edit of the list could have caused. Any other change may stay pending.
pub fn check(environment: &OpenEnvironment, plan: &Plan, users: &ListUsers<'_>) -> Result<(), Refusal> {
    let stored_blocks: BTreeSet<_> =
        plan.changes.iter().filter(|change| change.has_object()).map(|change| change.address.block()).collect();
    let mut diff = PlanDiff::from_state(plan);
    diff.objects.retain(|change| match change.action {
        Action::NoOp => false,
        Action::Update | Action::Replace | Action::CreateAndForget => differs_by_list(change, users),
        _ if users.is_member(&change.address) => true,
        // A block that is new as a whole says nothing about the old list.
        Action::Create | Action::Delete | Action::Forget => {
            stored_blocks.contains(&change.address.block()) && users.decides_instances_of(&change.address)
        }
    });
    diff.outputs.retain(|name| users.has_output(name) && plan.outputs[*name].after != Value::Null);
    if diff.is_empty() {
        return Ok(());
    }
    Err(Refusal::at(
        diff.objects.first().and_then(|change| environment.code().position(&change.address)),
        format!(
            "the old code already plans to change {}, so the list may not be the one that was applied",
            listed(diff.names(), 3)
        ),
        "If you have edited the list, put it back as it was applied, and run this again. Or give the same variables as \
         to apply, after --. If the change has nothing to do with the list, apply it first.",
    ))
}

fn differs_by_list(change: &Change, users: &ListUsers<'_>) -> bool {
    change.after.entries().iter().any(|(name, planned)| {
        contradicts(change.before.get(name).unwrap_or(&Value::Null), planned)
            && users.decides_attribute(&change.address, name)
    })
}
