//! Checks that the keys also work with inputs other than today's.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Located;
use super::evaluate::Evaluation;
use super::proof::refusal_if_plan_failed;
use super::site::Site;
use crate::model::address::without_keys;
use crate::rewrite::probe;

const MOST_INSTANCES: usize = 200;
const EMPTY_STATE: &str =
    r#"{"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "empty", "resources": []}"#;

/// An id in the state makes a key that plans clean today. Without the state, it shows as unknown.
pub fn check(site: &Site, evaluation: &Evaluation, groups: &[Located<'_>]) -> Result<()> {
    let copy = site.copy_with_probes(groups)?;
    let probes: Vec<_> = probe::results(&evaluation.plan.plan).map(|(_, address, _)| address.clone()).collect();
    if probes.is_empty() {
        return Ok(());
    }
    // All instances of a module might not fit on a command line.
    let mut by_module = BTreeMap::<_, Vec<_>>::new();
    probes.into_iter().for_each(|address| {
        by_module.entry((without_keys(&address.module), address.name.clone())).or_default().push(address)
    });
    let targets: Vec<_> = by_module.into_values().flat_map(|own| own.into_iter().take(MOST_INSTANCES)).collect();
    let empty = copy.plan_only(EMPTY_STATE, &targets, "Planning the keys without a state").map_err(|error| {
        refusal_if_plan_failed(
            error,
            "the keys cannot be planned without a state, so they may exist only after an apply",
            "Key the block by something that the code says, with --key.",
        )
    })?;
    Ok(probe::results(&empty).try_for_each(|(number, _, answer)| groups[number].1.check_known(number, answer))?)
}
