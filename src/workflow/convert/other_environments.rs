//! Refuses a conversion that would reach an environment in which it has not been proved.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;

use super::evaluate::Evaluation;
use super::finder::is_computed;
use super::pool::Pool;
use crate::address::{Key, ModulePath, without_keys};
use crate::code::{Code, Symbol};
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::Value;
use crate::model::value::parse::Parser;
use crate::rewrite::convert::{Group, Orders};
use crate::workflow::change_set::OpenEnvironment;
use crate::workflow::unselected::keys::{KeyInputs, written_keys};
use crate::workflow::unselected::{self, Root};

/// What the new code reaches in each root module, for [`check`]. `evaluations` has one item for each environment.
pub fn roots<'e>(
    environments: &'e [OpenEnvironment],
    evaluations: &[Evaluation<'_>],
    adds_moved: bool,
) -> Vec<Root<'e>> {
    let mut roots = BTreeMap::new();
    for (environment, evaluation) in environments.iter().zip(evaluations) {
        let root = roots.entry(&environment.root).or_insert_with(|| Root {
            folder: environment.root.clone(),
            selected: Vec::new(),
            // Without moved blocks, every state needs a `tfrekey apply`, whatever the keys are.
            keys: if adds_moved { KeyInputs::default() } else { KeyInputs::unknown() },
        });
        root.selected.push((&environment.options, &*environment.workspace));
        for (module, group) in evaluation.modules() {
            let is_here = |pool: &&Pool<'_>| pool.group.number == group.number && without_keys(&pool.module) == *module;
            let pools: Vec<_> = evaluation.pools().filter(is_here).collect();
            add_inputs(&mut root.keys, environment.code(), module, group, &pools);
        }
    }
    for evaluation in evaluations {
        if let Some(root) = roots.get_mut(&evaluation.environment().root).filter(|root| root.keys.are_fixed()) {
            root.keys.has_others = !other_workspaces_agree(evaluation).unwrap_or(false);
        }
    }
    roots.into_values().collect()
}

/// `changed` has the files to be written. `changes_members` says that they change a variable or remove a member, which
/// matters to every environment that reads them, whatever its keys are.
pub fn check(roots: &[Root<'_>], changed: &BTreeSet<PathBuf>, changes_members: bool) -> Result<()> {
    let mut roots = roots.to_vec();
    roots.iter_mut().for_each(|root| root.keys.has_others |= changes_members);
    unselected::check(&roots, changed)
}

/// The code gives every workspace the same list, but one of them may not have applied the last edit of it yet.
fn other_workspaces_agree(evaluation: &Evaluation<'_>) -> Result<bool> {
    let workspace = &evaluation.environment().workspace;
    for name in workspace.names()?.iter().filter(|name| **name != workspace.name) {
        if let Some(state) = workspace.state_of(name)?
            && !evaluation.pools().all(|pool| fits(pool, evaluation.plan(), &state))
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether a state has each of a pool's blocks either not at all, or with the same members at the same indexes.
fn fits(pool: &Pool<'_>, plan: &Plan, state: &State) -> bool {
    pool.group.blocks.iter().all(|block| {
        let target = block.address(&pool.module, Key::None);
        let mut named = BTreeMap::<_, BTreeSet<usize>>::new();
        for object in state.objects.keys().filter(|object| target.covers(object)) {
            let value = state.attributes(object).and_then(|stored| stored.value(&mut Parser::default()));
            let index = object.keys().nth(pool.module.len()).and_then(Key::index);
            let set = value.iter().flat_map(Value::entries).filter(|attribute| !is_computed(plan, object, attribute));
            named.entry(index).or_default().extend(set.flat_map(|(_, value)| pool.key_finder.find_in(value)));
        }
        let shared = named.values().cloned().reduce(|all, next| &all & &next).unwrap_or_default();
        let holds_its_key = |(index, keys): (&Option<u64>, &BTreeSet<usize>)| {
            keys.is_subset(&shared) || index.is_none_or(|index| keys.contains(&(index as usize)))
        };
        named.is_empty() || (named.len() == pool.keys().len() && named.iter().all(holds_its_key))
    })
}

/// Adds all that decides which moves a group needs in one module. `pools` are those in the module's instances.
///
/// A switch that is on here does no harm: where it is off, the blocks find nothing to move. One that is off here
/// does, since no blocks are written for what it hides.
fn add_inputs(inputs: &mut KeyInputs, code: &Code, module: &ModulePath, group: &Group<'_>, pools: &[&Pool<'_>]) {
    let written = group.keyed_by_its_items().and_then(|list| written_keys(group.module, list));
    let is_written_out =
        written.is_some_and(|written| pools.iter().all(|pool| written == pool.keys().iter().cloned().collect()));
    match group.key_inputs() {
        Some(_) if is_written_out => {}
        Some(keys) => inputs.add(code, module, &keys),
        None => inputs.has_others = true,
    }
    // With `element(local.zones, count.index + var.offset)`, the keys are fixed, but not whose object each index is.
    Orders::of(group).deciding_expressions().for_each(|expression| inputs.add(code, module, expression));
    if pools.iter().any(|pool| pool.facts.is_on.contains(&false)) {
        group.blocks.iter().for_each(|block| inputs.add(code, module, &block.count.value));
    }
    // Among several instances of a module, some may have switched a call off.
    let mut may_be_off = pools.is_empty();
    for call in (1..=module.len()).map(|depth| Symbol::of_call(&module[..depth])) {
        let Some(block) = code.declaration(&call) else { continue };
        // OpenTofu's `lifecycle { enabled = ... }` switches a call as a count does.
        let enabled = || block.nested("lifecycle")?.value("enabled");
        let Some(repetition) = block.count_or_for_each().or_else(enabled) else { continue };
        if may_be_off {
            inputs.add(code, &call.module, repetition);
        } else {
            inputs.add_instances(code, &call);
        }
        may_be_off = true;
    }
}
