//! Refuses a conversion that would reach an environment in which it has not been proved.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Located;
use super::evaluate::Evaluation;
use super::site::Site;
use crate::model::address::{ModulePath, without_keys};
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
    let changed = changes.iter().map(|change| change.path.clone()).collect();
    unselected::check(&roots.into_values().collect::<Vec<_>>(), &changed)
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
        let blocks = group.blocks.iter().flat_map(|block| declared.declaring(&block.name));
        blocks.filter_map(|block| block.repetition()).for_each(|count| inputs.add(&site.code, module, count));
    }
    // Among several instances of a module, some may have switched a call off.
    let mut may_be_off = facts.is_empty();
    for (depth, call) in module.iter().enumerate() {
        let (parent, name) = (&module[..depth], format!("module.{}", call.name));
        let calls = site.code.module(parent).into_iter().flat_map(|parent| parent.declaring(&name));
        let Some(repetition) = calls.into_iter().find_map(|call| call.repetition()) else { continue };
        if may_be_off {
            inputs.add(&site.code, parent, repetition);
        } else {
            inputs.add_instances(&site.code, parent, &name);
        }
        may_be_off = true;
    }
}
