//! Checks that the keys also work with inputs other than today's: in a new environment, and with every switch on.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::evaluate::{Evaluation, keys_probe, probe_files};
use crate::address::{Address, ModulePath, module_text, without_keys};
use crate::base::error::{Error, ErrorKind};
use crate::base::splice::Edit;
use crate::code::origins::Origin;
use crate::code::{Code, File, Symbol};
use crate::model::plan::Plan;
use crate::rewrite::convert::{Facts, Group, Refusal};
use crate::rewrite::probe;
use crate::system::interrupt::was_interrupted;
use crate::system::terraform::sandbox::{Changes, Content, EMPTY_STATE};
use crate::system::terraform::schemas::Schemas;

use crate::workflow::change_set::refusal_if_plan_failed;

/// All the instances of a module might not fit on a command line, so only this many are planned.
const MAX_INSTANCES: usize = 200;
/// The name of the outputs, and of the root module's resource, that wait for all the probes below them.
const ALL_PROBES: &str = "tfrekey_all_probes";

/// A key that is made from an id plans clean today, since the state has that id. So the keys are planned without the
/// state too, where it shows as unknown. The code is then read for what no plan of today can show.
pub fn check(evaluation: &Evaluation<'_>) -> Result<()> {
    let environment = evaluation.environment();
    let empty = if environment.runs_remotely() { None } else { plan_without_state(evaluation)? };
    let mut schemas = None;
    for group in evaluation.groups {
        let today = evaluation.facts_of(group);
        if let Some(plan) = &empty {
            check_answers(plan, evaluation, group, &today)?;
        }
        let Some(keys) = group.keys_expression(&today)? else { continue };
        for origin in
            environment.modules_in(group.folder).flat_map(|module| environment.code().origins_of_value(module, &keys))
        {
            // The schemas take seconds to read, and most keys come from no provider.
            if matches!(origin, Origin::Attribute { .. }) && schemas.is_none() {
                schemas = Some(Schemas::of(environment.without_terragrunt())?);
            }
            check_origin(&origin, empty.as_ref(), schemas.as_ref(), group)?;
        }
    }
    Ok(())
}

fn plan_without_state(evaluation: &Evaluation<'_>) -> Result<Option<Plan>> {
    plan_switched_on(evaluation)?.map_or_else(|| plan_as_today(evaluation), |plan| Ok(Some(plan)))
}

/// Plans the probes with every module call on the way to them switched on.
///
/// `None` if no such call has a switch, or if the code does not plan that way, as when a call's arguments are null.
fn plan_switched_on(evaluation: &Evaluation<'_>) -> Result<Option<Plan>> {
    let environment = evaluation.environment();
    // For each module on the way to a group, the calls that lead on.
    let mut calls = BTreeMap::<ModulePath, BTreeSet<&str>>::new();
    for (module, _) in evaluation.modules() {
        calls.entry(module.clone()).or_default();
        for (depth, call) in module.iter().enumerate() {
            calls.entry(module[..depth].into()).or_default().insert(&call.name);
        }
    }
    let overrides = |module: &ModulePath| -> String {
        calls[module].iter().filter_map(|call| environment.code().module(module)?.override_to_switch_on(call)).collect()
    };
    // OpenTofu ignores `enabled` in an override file, so that switch is edited where it is.
    let enabling = |file: &File| -> Vec<Edit> {
        let is_on_the_way = |name: &String| calls.values().any(|onward| onward.contains(name.as_str()));
        let blocks =
            file.blocks.iter().filter(|block| block.kind == "module" && block.labels.iter().any(is_on_the_way));
        let switches = blocks.filter_map(|block| block.lifecycle_setting("enabled"));
        switches.map(|range| Edit { range, text: "true".into() }).collect()
    };
    let mut files =
        calls.keys().filter_map(|module| environment.code().module(module)).flat_map(|module| &module.files);
    if calls.keys().all(|module| overrides(module).is_empty()) && files.all(|file| enabling(file).is_empty()) {
        return Ok(None);
    }
    let sandbox = environment.sandbox();
    let mut files = sandbox.edited_files(enabling)?;
    files.extend(probe_files(environment, &sandbox, evaluation.groups, keys_probe));
    for (module, onward) in &calls {
        let Some(folder) = sandbox.folder_of(module) else { continue };
        // A target must spell the keys of its module, which are not known yet. What a target depends on need not.
        let numbers = evaluation.modules().filter(|(path, _)| *path == module).map(|(_, group)| group.number);
        let awaited = numbers.map(probe::name).chain(onward.iter().map(|call| format!("module.{call}.{ALL_PROBES}")));
        let header = match module.is_empty() {
            true => format!("resource \"terraform_data\" \"{ALL_PROBES}\" {{"),
            false => format!("output \"{ALL_PROBES}\" {{\nvalue = null"),
        };
        let block = format!("{header}\ndepends_on = [{}]\n}}\n", awaited.collect::<Vec<_>>().join(", "));
        files.insert(folder.join(format!("{ALL_PROBES}.tf")), Content::File(block.into()));
        files.insert(folder.join("tfrekey_override.tf"), Content::File(overrides(module).into()));
    }
    let target = Address::of_block(ModulePath::default(), "terraform_data".into(), ALL_PROBES.into());
    let has_failed = |error: &Error| error.kind() == ErrorKind::CommandFailed && !was_interrupted();
    let changes = Changes { files, state: EMPTY_STATE, targets: &[target], ..Changes::default() };
    match sandbox.plan(&changes, "Planning the keys with every switch on") {
        Err(error) if error.downcast_ref().is_some_and(has_failed) => Ok(None),
        planned => planned.map(Some),
    }
}

/// Plans the probes in the module instances of today. `None` if no state could matter to any of them.
fn plan_as_today(evaluation: &Evaluation<'_>) -> Result<Option<Plan>> {
    let environment = evaluation.environment();
    let mut by_module = BTreeMap::<_, Vec<_>>::new();
    let unsure = evaluation.modules().filter(|(module, group)| !has_plain_keys(environment.code(), module, group));
    let unsure: BTreeSet<_> = unsure.map(|(_, group)| group.number).collect();
    for (_, address, _) in probe::results(evaluation.plan()).filter(|(number, ..)| unsure.contains(number)) {
        by_module.entry((without_keys(&address.module), address.name.clone())).or_default().push(address.clone());
    }
    let targets: Vec<_> = by_module.into_values().flat_map(|probes| probes.into_iter().take(MAX_INSTANCES)).collect();
    if targets.is_empty() {
        return Ok(None);
    }
    let sandbox = environment.sandbox();
    let files = probe_files(environment, &sandbox, evaluation.groups, keys_probe);
    let changes = Changes { files, state: EMPTY_STATE, targets: &targets, ..Changes::default() };
    sandbox.plan(&changes, "Planning the keys without a state").map(Some).map_err(|error| {
        refusal_if_plan_failed(
            error,
            Refusal::new(
                "the keys cannot be planned without a state, so they may exist only after an apply",
                "Key the block by something that the code says, with --key.",
            )
            .wanting_key(),
        )
    })
}

/// Whether the keys come from nothing but variables and local values.
fn has_plain_keys(code: &Code, module: &ModulePath, group: &Group<'_>) -> bool {
    let Some(keys) = group.key_inputs() else { return false };
    let expressions = group.blocks.iter().map(|block| &block.count.value).chain([&keys]);
    let references = expressions.flat_map(|expression| code.references(module, expression));
    let own = |symbol: &Symbol| symbol.module == *module && group.blocks.iter().any(|block| block.name == symbol.name);
    code.origins(references.filter(|symbol| !own(symbol)).collect(), Symbol::is_plain_value)
        .iter()
        .all(Symbol::is_plain_value)
}

/// The keys must be known everywhere. In a module instance that is switched off today, they must pass every check.
fn check_answers(plan: &Plan, evaluation: &Evaluation<'_>, group: &Group<'_>, today: &[Facts]) -> Result<(), Refusal> {
    let spelled = |facts: &[Facts]| group.keys_expression(facts).map(|keys| keys.map(|keys| keys.spelling()));
    for (_, address, answer) in probe::results(plan).filter(|(number, ..)| *number == group.number) {
        if evaluation.pool(group, &address.module).is_some() {
            group.check_known(answer)?;
            continue;
        }
        let check = || {
            let facts = group.facts(address, answer, &plan.secrets)?;
            if spelled(&[today, &[facts]].concat())? == spelled(today)? {
                return Ok(());
            }
            Err(group.refuse_keys("has items that the code does not describe", "Give the list a type, or use --key."))
        };
        // The keys of the call are left out, since nothing has shown that they are not secret.
        let call = module_text(&without_keys(&address.module)).to_string();
        check().map_err(|refusal: Refusal| Refusal {
            problem: format!("{}, once {call} is switched on", refusal.problem),
            ..refusal
        })?;
    }
    Ok(())
}

/// The code shows what no plan of today does: the other branch of a conditional, and a resource without instances.
fn check_origin(
    origin: &Origin,
    empty: Option<&Plan>,
    schemas: Option<&Schemas>,
    group: &Group<'_>,
) -> Result<(), Refusal> {
    let sensitive = |name: &str| {
        group.refuse_keys(
            &format!("can get its keys from a sensitive value ({name}), and keys are shown in addresses"),
            "With other inputs, that would fail to plan. Leave it, or key it by something that is not secret, with --key.",
        )
    };
    match origin {
        Origin::Computed { resource, attribute } => {
            if empty.is_some_and(|plan| is_known_before_apply(plan, resource, attribute)) {
                return Ok(());
            }
            Err(group.refuse_keys(
                &format!("can get its keys from {resource}.{attribute}, which exists only after an apply"),
                "With other inputs, that would fail to plan. Give --key something that the code says, such as a name.",
            ))
        }
        Origin::Sensitive(name) => Err(sensitive(name)),
        Origin::Attribute { block, attribute } if schemas.is_some_and(|schemas| schemas.is_sensitive(&block.name, attribute)) => {
            Err(sensitive(&format!("{}.{attribute}", block.name)))
        }
        Origin::Run { name, .. } => Err(group.refuse_keys(
            &format!("can get its keys from {name}, so they would differ in another run or another checkout"),
            "An instance whose key changes is destroyed and made again. Give --key something that stays the same, such as the basename() of a path.",
        )),
        Origin::Attribute { .. } | Origin::Input { .. } => Ok(()),
    }
}

/// A provider may fill in a default while it plans.
fn is_known_before_apply(plan: &Plan, resource: &Symbol, attribute: &str) -> bool {
    let mut instances =
        plan.changes.iter().filter(|change| Symbol::of_resource(&change.address) == *resource).peekable();
    instances.peek().is_some()
        && instances.all(|change| change.after.get(attribute).is_none_or(|value| !value.has_unknown()))
}
