//! Looks up the attributes that `--match` and `--ignore` name.

use std::collections::{BTreeMap, BTreeSet};

use super::names_to_suggest;
use crate::address::Address;
use crate::base::error::{Error, Result};
use crate::base::text::Text;
use crate::base::text::escape::printable;
use crate::base::text::words::did_you_mean;
use crate::matching::Instances;
use crate::model::hints::{Attributes, Hint};
use crate::model::value::name::Name;
use crate::model::value::secrets::Secrets;
use crate::model::value::{Mask, Value};

type Objects<'a> = Vec<(&'a Address, &'a Value)>;

/// Which of a hint's attributes a resource type must have for the hint to apply to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    All,
    Any,
}

/// The old and the new values of each resource type.
pub struct Types<'a> {
    secrets: &'a Secrets,
    by_name: BTreeMap<&'a str, Objects<'a>>,
}

impl<'a> Types<'a> {
    pub fn new(instances: &Instances<'a>) -> Self {
        let priors = instances.priors.iter().map(|prior| (prior.address(), prior.value()));
        let mut by_name = BTreeMap::<&str, Objects<'_>>::new();
        for (address, value) in
            priors.chain(instances.planned.iter().map(|planned| (planned.address(), planned.value())))
        {
            by_name.entry(&address.type_name).or_default().push((address, value));
        }
        Self { secrets: &instances.plan.secrets, by_name }
    }

    /// Each resource type that the hint applies to, with the paths of the attributes in it.
    pub fn attribute_paths(&self, hint: &Hint<Attributes>, needs: Needs) -> Result<Vec<(Text, Mask)>> {
        let (types, names) = (self.named_by(hint)?, &hint.value.names);
        let path = |objects: &Objects<'_>, name: &Name| objects.iter().find_map(|(_, value)| name.find(value));
        if let Some(missing) = names.iter().find(|name| types.iter().all(|objects| path(objects, name).is_none())) {
            let (missing, mut shown) = (missing.to_string(), BTreeSet::new());
            for (address, value) in names_to_suggest(hint, types).flatten() {
                value.each_leaf(Mask::NONE, |trail, _| {
                    shown.extend(trail.ancestors().map(|trail| self.secrets.name(address, trail)));
                });
            }
            let advice = did_you_mean(&missing, &shown, "`tfrekey explain` lists an instance's attributes.");
            return Err(Error::new(format!("no resource in the plan sets {}", printable(&missing)), advice));
        }
        let of_type = |objects: &Objects<'_>| {
            let paths: Vec<_> = names.iter().filter_map(|name| path(objects, name)).collect();
            let has_them = if needs == Needs::All { paths.len() == names.len() } else { !paths.is_empty() };
            has_them.then(|| (objects[0].0.type_name.clone(), paths.into_iter().collect()))
        };
        let found: Vec<_> = types.into_iter().filter_map(of_type).collect();
        if found.is_empty() {
            return Err(Error::new(
                "no resource type has all of these attributes",
                "Use a separate --match for each type.",
            ));
        }
        Ok(found)
    }

    /// The values of the type that the hint names, or of all types if it names none.
    fn named_by(&self, hint: &Hint<Attributes>) -> Result<Vec<&Objects<'a>>> {
        let Some(name) = &hint.value.type_name else { return Ok(self.by_name.values().collect()) };
        self.by_name.get(&**name).map(|objects| vec![objects]).ok_or_else(|| {
            let advice = did_you_mean(name, names_to_suggest(hint, self.by_name.keys()), "Leave the type out.");
            Error::new(format!("the plan has no resource of type {}", printable(name)), advice)
        })
    }
}
