//! Refuses a conversion that would reach an environment in which it has not been proved.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Located;
use super::evaluate::Evaluation;
use super::pool::{Pool, is_computed};
use super::site::Site;
use super::survey::address;
use crate::code::Symbol;
use crate::model::address::{Key, ModulePath, Target, without_keys};
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::Value;
use crate::model::value::parse::Parser;
use crate::rewrite::convert::{Facts, Group, Orders};
use crate::system::files::Change;
use crate::workflow::options::Options;
use crate::workflow::unselected::keys::{KeyInputs, written_keys};
use crate::workflow::unselected::{self, Root};

/// The first three have one item for each selected environment.
pub fn check(
    environments: &[Options],
    sites: &[Site],
    evaluations: &[Evaluation],
    groups: &[Located<'_>],
    changes: &[Change],
    adds_moved: bool,
) -> Result<()> {
    let mut roots = BTreeMap::new();
    for ((options, site), evaluation) in environments.iter().zip(sites).zip(evaluations) {
        let root = roots.entry(&site.root).or_insert_with(|| Root {
            folder: site.root.clone(),
            selected: Vec::new(),
            // Without blocks, every state needs moves of its own, whatever the keys are.
            keys: if adds_moved { KeyInputs::default() } else { KeyInputs::unknown() },
        });
        root.selected.push((options, &*site.workspace));
        for (number, (folder, group)) in groups.iter().enumerate() {
            for module in site.modules_in(folder) {
                let is_here =
                    |(instance, group): &(ModulePath, usize)| *group == number && without_keys(instance) == *module;
                let facts = evaluation.facts.iter().filter(|(place, _)| is_here(place)).map(|(_, facts)| facts);
                add_inputs(&mut root.keys, site, module, group, &facts.collect::<Vec<_>>());
            }
        }
    }
    for (site, evaluation) in sites.iter().zip(evaluations) {
        if let Some(root) = roots.get_mut(&site.root).filter(|root| root.keys.are_fixed()) {
            root.keys.has_others = !other_workspaces_agree(site, evaluation, groups).unwrap_or(false);
        }
    }
    let changed = changes.iter().map(|change| change.path.clone()).collect();
    unselected::check(&roots.into_values().collect::<Vec<_>>(), &changed)
}

/// The code gives every workspace the same list, but one of them may not have applied the last edit of it yet.
fn other_workspaces_agree(site: &Site, evaluation: &Evaluation, groups: &[Located<'_>]) -> Result<bool> {
    let pools = Pool::all(evaluation, groups);
    for name in site.workspace.names()?.iter().filter(|name| **name != site.workspace.name) {
        if site
            .workspace
            .state_of(name)?
            .is_some_and(|state| !pools.iter().all(|pool| fits(pool, &evaluation.plan.plan, &state)))
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether a state has each of a pool's blocks either not at all, or with the same members at the same indexes.
fn fits(pool: &Pool<'_>, plan: &Plan, state: &State) -> bool {
    pool.group.blocks.iter().all(|block| {
        let Ok(target) = address(pool.module, &block.name).parse::<Target>() else { return true };
        let mut named = BTreeMap::<_, BTreeSet<usize>>::new();
        for object in state.objects.keys().filter(|object| target.covers(object)) {
            let value = state.attributes(object).and_then(|stored| stored.value(&mut Parser::default()));
            let index = object.keys().nth(pool.module.len()).and_then(Key::index);
            let set = value.iter().flat_map(Value::entries).filter(|attribute| !is_computed(plan, object, attribute));
            named.entry(index).or_default().extend(set.flat_map(|(_, value)| pool.key_finder.find_in(value)));
        }
        let shared = named.values().cloned().reduce(|all, next| &all & &next).unwrap_or_default();
        let has_own_key = |(index, keys): (&Option<u64>, &BTreeSet<usize>)| {
            keys.is_subset(&shared) || index.is_none_or(|index| keys.contains(&(index as usize)))
        };
        named.is_empty() || (named.len() == pool.keys.len() && named.iter().all(has_own_key))
    })
}

/// Adds all that decides which moves a group needs in one module. `facts` are those of the module's instances.
///
/// A switch that is on here does no harm: where it is off, the blocks find nothing to move. One that is off here
/// does, since no blocks are written for what it hides.
fn add_inputs(inputs: &mut KeyInputs, site: &Site, module: &ModulePath, group: &Group<'_>, facts: &[&Facts]) {
    let (Some(declared), Some(keys)) = (site.code.module(module), group.key_inputs()) else {
        inputs.has_others = true;
        return;
    };
    let has_these_keys =
        |written: BTreeSet<String>| facts.iter().all(|facts| written == facts.keys.iter().cloned().collect());
    let is_written_out =
        keys.children.len() == 1 && written_keys(declared, &keys.children[0]).is_some_and(has_these_keys);
    if !is_written_out {
        inputs.add(&site.code, module, &keys);
    }
    // With `element(local.zones, count.index + var.offset)`, the keys are fixed, but not whose object each index is.
    Orders::of(group).deciding_expressions().for_each(|expression| inputs.add(&site.code, module, expression));
    if facts.iter().any(|facts| facts.is_on.contains(&false)) {
        let blocks = group.blocks.iter().filter_map(|block| declared.block(&block.name));
        blocks.filter_map(|block| block.count_or_for_each()).for_each(|count| inputs.add(&site.code, module, count));
    }
    // Among several instances of a module, some may have switched a call off.
    let mut may_be_off = facts.is_empty();
    for call in (1..=module.len()).map(|depth| Symbol::of_call(&module[..depth])) {
        let Some(block) = site.code.declaration(&call) else { continue };
        // OpenTofu's `lifecycle { enabled = ... }` switches a call as a count does.
        let enabled = || block.nested("lifecycle")?.value("enabled");
        let Some(repetition) = block.count_or_for_each().or_else(enabled) else { continue };
        if may_be_off {
            inputs.add(&site.code, &call.module, repetition);
        } else {
            inputs.add_instances(&site.code, &call);
        }
        may_be_off = true;
    }
}
