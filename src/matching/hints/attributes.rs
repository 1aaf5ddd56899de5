//! `--match` and `--ignore`: finds the attributes that they name.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::error::{Error, Result};
use crate::base::text::Text;
use crate::base::text::escape::printable;
use crate::base::text::words::did_you_mean;
use crate::matching::instances::Instances;
use crate::model::address::Address;
use crate::model::hints::Attributes;
use crate::model::value::name::Name;
use crate::model::value::{Mask, Value};

/// The named attributes, for each type that has them: all of them if `needs_all`, else any.
pub fn attribute_paths(instances: &Instances<'_>, wanted: &Attributes, needs_all: bool) -> Result<Vec<(Text, Mask)>> {
    let priors = instances.priors.iter().map(|prior| (prior.address(), prior.value()));
    let values = priors.chain(instances.planned.iter().map(|planned| (planned.address(), planned.value())));
    let mut types = BTreeMap::<&Text, Vec<(&Address, &Value)>>::new();
    for (address, value) in values {
        types.entry(&address.type_name).or_default().push((address, value));
    }
    if let Some(type_name) = &wanted.type_name {
        if !types.keys().any(|known| ***known == **type_name) {
            let advice = did_you_mean(type_name, types.keys().map(|known| &***known), "Leave the type out.");
            return Err(Error::new(format!("the plan has no resource of type {}", printable(type_name)), advice));
        }
        types.retain(|known, _| ***known == **type_name);
    }
    let paths_of = |objects: &[(&Address, &Value)], name: &Name| objects.iter().find_map(|(_, value)| name.find(value));
    if let Some(missing) = wanted.names.iter().find(|name| types.values().all(|names| paths_of(names, name).is_none()))
    {
        let (missing, mut shown) = (missing.to_string(), BTreeSet::new());
        for (address, value) in types.values().flatten() {
            value.each_leaf(Mask::NONE, |trail, _| {
                shown.extend(trail.ancestors().map(|trail| instances.plan.secrets.name(address, trail)));
            });
        }
        let advice = did_you_mean(&missing, &shown, "`tfrekey explain ADDRESS` lists an instance's attributes.");
        return Err(Error::new(format!("no resource in the plan sets {}", printable(&missing)), advice));
    }
    let found: Vec<(Text, Mask)> = (types.iter())
        .map(|(type_name, names)| {
            (*type_name, wanted.names.iter().filter_map(|name| paths_of(names, name)).collect::<Vec<_>>())
        })
        .filter(|(_, paths)| if needs_all { paths.len() == wanted.names.len() } else { !paths.is_empty() })
        .map(|(type_name, paths)| (type_name.clone(), paths.into_iter().collect()))
        .collect();
    if found.is_empty() {
        return Err(Error::new("no resource type has all of these attributes", "Give each type a --match of its own."));
    }
    Ok(found)
}
