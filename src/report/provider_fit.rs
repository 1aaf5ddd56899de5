//! Compares the provider configurations of two plans.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::address::Address;
use crate::model::change::Change;
use crate::model::configuration::without_module;
use crate::model::plan::Plan;
use crate::model::reference::Reference;
use crate::model::value::{Path, Value};

/// The arguments that are known to differ between an object's provider configuration and that of its new address. The
/// two may then stand for different regions or accounts, where the same name means different objects. `recorded` is the
/// provider configuration that the state has for the object.
pub fn differences((old, from): (&Plan, &Change), recorded: Option<&str>, (new, to): (&Plan, &Address)) -> Vec<String> {
    let alias = recorded.and_then(|recorded| recorded.split_once("\"].")?.1.split('[').next());
    let old_key = match old.configuration.resource(&from.address) {
        Some(resource) => resource.provider_key.clone(),
        None => alias.map_or_else(|| from.provider_name().into(), |alias| format!("{}.{alias}", from.provider_name())),
    };
    let new_key = new.configuration.resource(to).map(|resource| &*resource.provider_key).unwrap_or_default();
    let (old, new) = (settings(old, &old_key), settings(new, new_key));
    // The source's `provider` block may have been removed along with its resources. Then nothing is known to differ.
    let differs = |path| match (old.get(path), new.get(path)) {
        (Some((_, Some(old))), Some((_, Some(new)))) => old != new,
        (Some(_), Some(_)) => false,
        _ => !old.is_empty(),
    };
    let names: BTreeSet<_> =
        old.iter().chain(&new).filter(|(path, _)| differs(*path)).map(|(_, (name, _))| name.clone()).collect();
    names.into_iter().collect()
}

/// Each argument of a provider configuration with its name. If the plan shows them, it also has its constant value, or
/// the values of the variables that it refers to.
fn settings<'p>(plan: &'p Plan, key: &str) -> FxHashMap<Path, (String, Option<Vec<&'p Value>>)> {
    let providers = &plan.configuration.providers;
    // Older plans name the module that inherits the provider.
    let block = providers.get(key).filter(|block| block.has_arguments).or_else(|| providers.get(without_module(key)));
    let variable = |reference: &Reference| match reference {
        Reference::Variable(name) if !key.contains(':') => plan.variables.get(&**name),
        _ => None,
    };
    let arguments = block.into_iter().flat_map(|block| &block.arguments);
    let each = arguments.map(|argument| {
        let values = match &argument.constant {
            Some(value) => Some(vec![value]),
            None => argument.references.iter().map(variable).collect(),
        };
        (argument.path, (argument.attribute.to_string(), values))
    });
    each.collect()
}
