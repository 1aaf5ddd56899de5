//! The error for an address that is not there.

use std::collections::BTreeSet;

use super::{Address, Target, module_text};
use crate::base::error::Error;
use crate::base::text::words::did_you_mean;

/// Says that `target` is not there, and suggests the nearest of the `known` addresses. The suggestion is an instance if
/// `is_instance` is set, and otherwise a resource or a module.
pub fn unknown<'a>(
    target: &Target,
    is_instance: bool,
    problem: &str,
    known: impl Iterator<Item = &'a Address>,
) -> Error {
    let name = |address: &Address| match target {
        Target::Resource(_) if is_instance => address.to_string(),
        Target::Resource(_) => address.resource().to_string(),
        Target::Module(path) => module_text(&address.module[..path.len().min(address.module.len())]).to_string(),
    };
    let names: BTreeSet<String> = known.map(name).collect();
    Error::new(
        format!("{problem} {target}"),
        did_you_mean(&target.to_string(), names, "Copy the address from the plan."),
    )
}
