//! What `terraform state mv` cannot do, or does badly, and the `state rm` that is sometimes needed instead.

use rustc_hash::FxHashSet;
use unicode_normalization::is_nfc;

use crate::address::{Address, Key, Step, Target};
use crate::base::error::{Error, NextCommand, Result};
use crate::base::shell::Shell;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::report::Report;

/// Refuses a step whose `from` cannot be written as an argument that `state mv` understands.
pub fn check_addressable(steps: &[Step], plan: &Plan, state: Option<&State>) -> Result<()> {
    let keyed_resources = std::cell::LazyCell::new(|| -> FxHashSet<Address> {
        state
            .iter()
            .flat_map(|state| state.objects.keys())
            .filter(|address| address.key != Key::None)
            .map(Address::resource)
            .collect()
    });
    for step in steps {
        let cause = match &step.from {
            from if !is_nfc(&from.to_string()) => {
                "Terraform converts an address to Unicode's composed form (NFC), and this key is not in that form"
            }
            Target::Resource(from) if plan.release == Some((0, 12)) && keyed_resources.contains(from) => {
                "Terraform 0.12 cannot address an instance without a key beside others that have one"
            }
            _ => continue,
        };
        return Err(Error::new(
            format!("`state mv` cannot move {}: {cause}", step.from),
            "Let tfrekey rewrite the state itself:",
        )
        .suggest(NextCommand::Apply));
    }
    Ok(())
}

/// `state mv` erases the recorded dependencies on the resource that it moves, and Terraform orders destroys by those.
/// This returns a warning if that affects an object that is still to be destroyed.
pub fn lost_order(report: &Report, plan: &Plan, state: Option<&State>) -> Option<String> {
    let resource = |step: &Step| {
        if let Target::Resource(from) = &step.from { Some((from.type_name.clone(), from.name.clone())) } else { None }
    };
    let touched: FxHashSet<_> = report.steps.iter().filter_map(resource).collect();
    let dependents =
        plan.changes.iter().filter(|change| change.dependencies.iter().any(|needed| touched.contains(needed)));
    let dependents = dependents.map(|change| plan.address_in_state(change, state));
    let destroyed: Vec<Address> =
        dependents.filter(|address| report.destroyed.binary_search(address).is_ok()).collect();
    (!destroyed.is_empty()).then(|| {
        format!(
            "`state mv` erases the dependencies of {}, so the destroy order is lost; `tfrekey apply` and --format moved keep it",
            listed(destroyed, 3)
        )
    })
}

/// The `state rm` command, which takes an object out of the state without destroying it.
pub fn forget_command(report: &Report, address: &Address) -> String {
    format!("{} {}", printable(&report.state_rm), Shell::default().quote(&address.to_string()))
}
