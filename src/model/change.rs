//! What a plan does to one object.

use std::sync::Arc;

use itertools::Itertools;

use super::value::compare::each_difference;
use super::value::{Mask, Value};
use crate::address::Address;
use crate::base::text::Text;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;

#[derive(Clone)]
pub struct Change {
    pub address: Address,
    /// The object's address in the state, if a `moved` block or an implicit move gives it another one in this plan.
    pub previous: Option<Address>,
    pub action: Action,
    pub is_deposed: bool,
    pub is_import: bool,
    pub is_tainted: bool,
    pub before: Value,
    pub after: Value,
    pub provider: Text,
    /// The plan's `action_reason`, such as `replace_by_request`.
    pub reason: Option<Text>,
    /// The attributes that force a replacement.
    pub forced_by: Vec<Text>,
    /// The type and name of each resource that the object depended on when it was last applied.
    pub dependencies: Arc<[(Text, Text)]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    NoOp,
    Create,
    Update,
    Replace,
    Delete,
    /// The object leaves the state without being destroyed.
    Forget,
    CreateAndForget,
}

impl Action {
    pub fn parse(actions: &[&str]) -> Option<Self> {
        Some(match actions {
            ["no-op"] => Self::NoOp,
            ["create"] => Self::Create,
            ["update"] => Self::Update,
            ["delete", "create"] | ["create", "delete"] => Self::Replace,
            ["delete"] => Self::Delete,
            ["forget"] => Self::Forget,
            ["create", "forget"] | ["forget", "create"] => Self::CreateAndForget,
            _ => return None,
        })
    }
}

impl Change {
    /// Sorts by address. At each address, deposed objects come after the current one.
    pub fn sort(changes: &mut [Self]) {
        changes.sort_unstable_by(|a, b| (&a.address, a.is_deposed).cmp(&(&b.address, b.is_deposed)));
    }

    /// Finds the change of the current object at this address, or of the one that is created there. `changes` must be
    /// sorted.
    pub fn position(changes: &[Self], address: &Address) -> Option<usize> {
        changes.binary_search_by(|change| (&change.address, change.is_deposed).cmp(&(address, false))).ok()
    }

    /// Whether the change starts from an object: a current one, a deposed one, or one that is being imported.
    pub fn has_object(&self) -> bool {
        self.action != Action::Create
    }

    /// Whether the state has that object. It does not have one that is being imported.
    pub fn is_in_state(&self) -> bool {
        self.has_object() && !self.is_import
    }

    /// Whether the code wants an object at this address.
    pub fn is_declared(&self) -> bool {
        !matches!(self.action, Action::Delete | Action::Forget)
    }

    /// The object's address in the state, as far as the plan tells. `Plan::address_in_state` is also right for a plan
    /// by Terraform before 1.1.
    pub fn stored_at(&self) -> &Address {
        self.previous.as_ref().unwrap_or(&self.address)
    }

    /// A change that deletes the same object, but at another address.
    pub fn deleted_at(&self, address: Address) -> Self {
        Self { address, previous: None, action: Action::Delete, after: Value::Null, ..self.clone() }
    }

    /// The provider's name alone, such as `aws`. Its registry and namespace differ between Terraform, OpenTofu and
    /// upgraded states.
    pub fn provider_name(&self) -> &str {
        self.provider.rsplit('/').next().unwrap_or_default()
    }

    /// Why the plan replaces the object even if none of its arguments has changed, as a clause.
    pub fn requested_replacement(&self) -> Option<&'static str> {
        match self.reason.as_deref() {
            _ if self.is_tainted => Some("it is tainted"),
            Some("replace_because_tainted") => Some("it is tainted"),
            Some("replace_by_request") => Some("-replace asks for it"),
            Some("replace_by_triggers") => Some("replace_triggered_by asks for it"),
            _ => None,
        }
    }

    /// Why the plan replaces the object, as a clause.
    pub fn replacement_cause(&self) -> String {
        let some_of = |names: &[Text]| listed(names.iter().dedup().map(|name| printable(name)), 5);
        if let Some(request) = self.requested_replacement() {
            return request.into();
        }
        if !self.forced_by.is_empty() {
            return format!("{} forces replacement", some_of(&self.forced_by));
        }
        let mut changed = Vec::new();
        each_difference(&self.before, &self.after, Mask::NONE, |trail| changed.extend(trail.attribute().cloned()));
        if changed.is_empty() {
            "a value that is unknown until apply forces replacement".into()
        } else {
            format!("a change forces replacement, among {}", some_of(&changed))
        }
    }
}
