//! Finds the blocks that the user has named, and the blocks that are converted together with them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::Request;
use super::evaluate::{Evaluation, order_probe};
use crate::address::Address;
use crate::base::error::Error;
use crate::base::text::words::did_you_mean;
use crate::code::{Code, Module, Symbol};
use crate::rewrite::convert::{BY_INDEX, Group, Orders, Refusal};
use crate::rewrite::pools::Pool;
use crate::rewrite::probe;
use crate::workflow::change_set::OpenEnvironment;

/// One group for each list that the named blocks count. A module that several environments share is taken once.
///
/// The named blocks that have `for_each` already are returned beside them.
pub fn named_in<'e>(request: &Request, environments: &'e [OpenEnvironment]) -> Result<(Vec<Group<'e>>, Vec<Pool>)> {
    let mut modules = BTreeMap::<&Path, (&Module, Vec<String>, BTreeMap<String, String>)>::new();
    for block in request.blocks.iter().chain(&request.followers) {
        let declaring: Vec<_> = environments.iter().filter(|open| open.code().declaration(block).is_some()).collect();
        if declaring.is_empty() {
            return Err(not_declared(block, environments));
        }
        for environment in declaring {
            let (folder, module) = declaring_module(environment, block)?;
            let (_, names, keys) = modules.entry(folder).or_insert((module, Vec::new(), BTreeMap::new()));
            names.push(block.name.clone());
            keys.extend(request.key_of(block).map(|key| (block.name.clone(), key.clone())));
        }
    }
    let (mut groups, mut pools) = (Vec::new(), Vec::new());
    for (folder, (module, names, keys)) in modules {
        let has_for_each = |name: &String| module.repetition(name).is_some_and(|repetition| !repetition.is_count);
        let (keyed, counted): (Vec<_>, Vec<_>) = names.into_iter().unique().partition(has_for_each);
        pools.extend(keyed.into_iter().map(|block| Pool { folder: folder.into(), block, keys: Vec::new() }));
        let keeps_inputs =
            request.keeps_inputs || environments.iter().any(|environment| environment.is_published(folder));
        for mut group in module.groups(folder, &counted, &keys, request.takes_all)? {
            group.keeps_inputs = keeps_inputs;
            groups.push(group);
        }
    }
    let has_typed_key = |group: &&Group<'_>| request.blocks.iter().any(|block| block.name == group.named().name);
    if let (Some(_), [first, second, ..]) = (&request.key, &Vec::from_iter(groups.iter().filter(has_typed_key))[..])
        && request.blocks.len() > 1
        && request.key.as_deref() != Some(BY_INDEX)
    {
        let problem = format!("does not count the same list as {}, so one --key cannot fit both", first.named().name);
        bail!(second.refuse(&problem, "Convert them one after the other."));
    }
    number(&mut groups, environments);
    Ok((groups, pools))
}

/// A group has the same number whichever other blocks are named, so that one plan of its probes serves several tries.
fn number(groups: &mut [Group<'_>], environments: &[OpenEnvironment]) {
    let modules = environments.iter().flat_map(|environment| {
        environment
            .folders
            .iter()
            .filter_map(|(path, folder)| Some((folder.as_path(), environment.code().module(path)?)))
    });
    let names = modules.flat_map(|(folder, module)| module.declared_names().map(move |name| (folder, name)));
    let names: Vec<_> = names.sorted().dedup().collect();
    for group in groups {
        group.number = names.partition_point(|name| *name < (group.folder, &group.named().name));
    }
}

fn not_declared(block: &Symbol, environments: &[OpenEnvironment]) -> anyhow::Error {
    let all_code = || environments.iter().map(OpenEnvironment::code);
    if let Some(warning) = all_code().find_map(|code| code.warnings.first()) {
        return Refusal::new(warning, format!("It may declare {block}. Mend it, and convert again.")).into();
    }
    let known = all_code().flat_map(Code::modules).flat_map(|(path, module)| {
        module.blocks().filter_map(|(_, block)| Some(Symbol::new(path, block.name()?).to_string()))
    });
    let advice = did_you_mean(&block.to_string(), known, "`tfrekey convert` alone lists the counted blocks.");
    Error::new(format!("the code has no {block}"), advice).into()
}

/// The real folder and the code of the module that declares a block.
///
/// A `count` in a downloaded module is refused. With `for_each` there, a member can still leave the caller's list.
fn declaring_module<'e>(environment: &'e OpenEnvironment, block: &Symbol) -> Result<(&'e Path, &'e Module), Refusal> {
    let has_for_each = environment.code().repetition(block).is_some_and(|repetition| !repetition.is_count);
    let is_editable =
        |module: &Module| module.written_block(&block.name).is_some_and(|(file, _)| !file.kind.is_downloaded);
    match environment.folders.get(&block.module).zip(environment.code().module(&block.module)) {
        Some((folder, module)) if has_for_each || is_editable(module) => Ok((folder, module)),
        _ => Err(Refusal::at(
            environment.code().position(&Address::of_block(block.module.clone(), "".into(), "".into())),
            format!("{block} is in a downloaded module, which the next init may replace"),
            "Point the source at a checkout of the module, run init, and convert that.",
        )),
    }
}

/// The groups with keys that follow the order in which their blocks read the list. `None` if all keys do so already.
///
/// A block that counts `var.names` but reads `sort(var.names)[count.index]` must get its keys from the sorted list.
pub fn in_order_of_reading<'g>(
    groups: &[Group<'g>],
    evaluations: &[Evaluation<'_>],
) -> Result<Option<Vec<Group<'g>>>, Refusal> {
    let (mut reordered, mut has_changed) = (Vec::new(), false);
    for group in groups {
        let (mut orders, name) = (Orders::of(group), order_probe(group));
        for evaluation in evaluations {
            for (_, address, answer) in probe::answers(evaluation.plan(), &name) {
                evaluation.pool(group, &address.module).into_iter().for_each(|pool| orders.learn(answer, &pool.facts));
            }
        }
        let regrouping = orders.regrouping()?;
        has_changed |= !regrouping.is_empty();
        reordered.push(regrouping.applied_to(group.clone()));
    }
    Ok(has_changed.then_some(reordered))
}
