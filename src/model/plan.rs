//! What a plan does, and what it shows of the code.

use std::collections::BTreeMap;
use std::fmt;

use rustc_hash::FxHashMap;

use super::change::{Action, Change};
use super::configuration::Configuration;
use super::moves::MoveSet;
use super::reference::Reference;
use super::state::State;
use super::value::Value;
use super::value::secrets::Secrets;
use crate::address::{Address, Segment, Target};
use crate::base::error::Error;
use crate::code::{Code, Engine};

/// A plan of Terraform 0.12 or later, or of OpenTofu.
pub struct Plan {
    /// The changes of managed objects, sorted by address. Data sources are left out.
    pub(crate) changes: Vec<Change>,
    /// What the state held for each object that the refresh found changed or gone.
    pub(crate) drifted: FxHashMap<Address, Value>,
    pub(crate) configuration: Configuration,
    pub(crate) variables: BTreeMap<String, Value>,
    pub(crate) outputs: BTreeMap<String, Output>,
    pub(crate) secrets: Secrets,
    /// The code that the plan was made from. It is empty if the files are not at hand.
    pub(crate) code: Code,
    /// Whether Terraform before 1.1 made the plan. That has no `moved` blocks, and does not record that it moves `a` to
    /// `a[0]`, or back.
    pub(crate) predates_moved: bool,
    pub(crate) engine: Engine,
    /// The engine's major and minor version.
    pub(crate) release: Option<(u32, u32)>,
    pub(crate) errored: bool,
    /// The error that stopped the plan, if tfrekey ran it and the cause was not `prevent_destroy`.
    pub(crate) failure: Option<Error>,
    /// Whether the plan is targeted or defers changes.
    pub(crate) is_partial: bool,
}

/// A root module's output.
pub(crate) struct Output {
    pub before: Value,
    pub after: Value,
    pub is_changed: bool,
}

/// Shows no content, which may be secret.
impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").finish_non_exhaustive()
    }
}

impl Plan {
    /// What exists: the change of each current object in the state. Deposed objects and imports are left out.
    pub(crate) fn objects(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.is_in_state() && !change.is_deposed)
    }

    /// What the code wants: the address of each instance that it declares, whether or not an object is there yet.
    pub(crate) fn declared(&self) -> impl Iterator<Item = &Address> {
        self.changes.iter().filter(|change| change.is_declared()).map(|change| &change.address)
    }

    pub(crate) fn is_declared(&self, address: &Address) -> bool {
        self.change_at(address).is_some_and(Change::is_declared)
    }

    /// The objects that this plan moves already, each with its address in the state. Terraform moves an object because
    /// of a `moved` block, or by itself: see [`Address::is_implicit_move`]. An object that was deleted outside
    /// Terraform counts too, since the state still has it.
    pub(crate) fn already_moved(&self) -> impl Iterator<Item = (&Address, &Change)> {
        self.changes
            .iter()
            .filter(|change| !change.is_deposed)
            .filter_map(|change| Some((change.previous.as_ref()?, change)))
    }

    /// The address under which the state has the object of `change`.
    ///
    /// Before 1.1, a plan does not record that Terraform moved `a` to `a[0]`, or back. Only the state can then tell.
    pub(crate) fn address_in_state(&self, change: &Change, state: Option<&State>) -> Address {
        let address = change.stored_at();
        let state = state.filter(|state| self.predates_moved && !state.objects.contains_key(address));
        let stored = state.and_then(|state| address.implicit_move().filter(|twin| state.objects.contains_key(twin)));
        stored.unwrap_or_else(|| address.clone())
    }

    /// The change of the current object at this address, or of the one that is created there.
    pub(crate) fn change_at(&self, address: &Address) -> Option<&Change> {
        Some(&self.changes[Change::position(&self.changes, address)?])
    }

    /// The changes of the objects that a resource, a module or one of their instances covers.
    pub(crate) fn changes_under(&self, target: &Target) -> &[Change] {
        let rest = &self.changes[self.changes.partition_point(|change| target.comes_after(&change.address))..];
        &rest[..rest.partition_point(|change| target.covers(&change.address))]
    }

    /// Whether a block's `count` may be the length of a list. It is not if the code or a variable gives a plain number.
    pub(crate) fn may_count_a_list(&self, list: &Target) -> bool {
        let names = self.configuration.counted(list).unwrap_or_default();
        names.iter().any(|name| !self.is_number(list.parent(), name))
    }

    fn is_number(&self, module: &[Segment], reference: &Reference) -> bool {
        let Reference::Variable(name) = reference else { return false };
        let Some((last, parent)) = module.split_last() else {
            return self.variables.get(&**name).is_some_and(|value| !matches!(value, Value::List(_) | Value::Map(_)));
        };
        let call = self.configuration.module(parent).and_then(|module| module.calls.get(&last.name));
        let argument = call.and_then(|call| call.argument(name));
        argument.is_some_and(|argument| match &argument.constant {
            Some(value) => !matches!(value, Value::List(_) | Value::Map(_)),
            None => {
                !argument.references.is_empty()
                    && argument.references.iter().all(|passed| self.is_number(parent, passed))
            }
        })
    }

    /// Works out the plan from before `moves` were made in the state: each moved object is destroyed and created again.
    pub(crate) fn without_moves(mut self, moves: &MoveSet) -> Self {
        let (origins, mut deleted) = (moves.reversed(), Vec::new());
        self.changes.retain_mut(|change| {
            let origin = origins.destination(change.stored_at());
            let Some(origin) = origin.filter(|_| change.action != Action::Create) else { return true };
            deleted.push(change.deleted_at(origin.clone()));
            (change.previous, change.before) = (None, Value::Null);
            std::mem::replace(&mut change.action, Action::Create) != Action::Delete
        });
        self.changes.extend(deleted);
        Change::sort(&mut self.changes);
        self.drifted =
            self.drifted.into_iter().map(|(address, value)| (origins.after(&address).clone(), value)).collect();
        self
    }

    /// Gives this plan the code and the secrets of an earlier plan of the same code. A later plan may mark less as
    /// sensitive, once a value is no longer planned from its sensitive source.
    pub(crate) fn following(mut self, earlier: &Self) -> Self {
        self.secrets.absorb(&earlier.secrets);
        self.code.clone_from(&earlier.code);
        self
    }
}
