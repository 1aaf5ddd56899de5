//! Finds the objects, modules and attributes that the hints name.

mod attributes;
mod history;
mod keys;
mod lists;
mod pairs;

use std::cell::LazyCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::error::{Error, Result};
use crate::base::text::Text;
use crate::base::text::words::did_you_mean;
use crate::matching::Trial;
use crate::matching::instances::{Instances, PlannedId, PriorId};
use crate::model::address::{self, Address, Key, ModulePath, Target};
use crate::model::hints::{Hint, Hints};
use crate::model::history::OldItem;
use crate::model::value::Mask;
use attributes::Types;
use lists::Lists;

#[derive(Default)]
pub struct ResolvedHints {
    /// With the flag that says so.
    pub pairs: Vec<(PriorId, PlannedId, &'static str)>,
    pub from_old_code: Vec<(PriorId, PlannedId, Arc<OldItem>)>,
    pub modules: Vec<(ModulePath, ModulePath)>,
    pub removed: FxHashSet<PriorId>,
    /// The moves to another type or provider configuration that a plan has accepted.
    pub crossings: Vec<(PriorId, PlannedId)>,
    /// By resource type.
    pub chosen: FxHashMap<Text, Vec<Mask>>,
    pub ignored: FxHashMap<Text, Mask>,
    pub warnings: Vec<String>,
}

impl ResolvedHints {
    pub fn new(instances: &Instances<'_>, hints: &Hints) -> Result<Self> {
        let mut resolved = Self::default();
        let types = LazyCell::new(|| Types::new(instances));
        resolved.each(&hints.matches, "match", |resolved, hint| {
            for (type_name, paths) in types.attribute_paths(hint, true)? {
                resolved.chosen.entry(type_name).or_default().push(paths);
            }
            Ok(())
        })?;
        resolved.each(&hints.ignores, "ignore", |resolved, hint| {
            for (type_name, paths) in types.attribute_paths(hint, false)? {
                let ignored = resolved.ignored.entry(type_name).or_default();
                *ignored = ignored.with(paths.paths());
            }
            Ok(())
        })?;
        resolved.each(&hints.pairs, "pair", |resolved, hint| resolved.add_pair(instances, hint))?;
        let mut lists = Lists::new(instances);
        resolved.each(&hints.keys, "keys", |resolved, hint| resolved.add_keys(instances, &mut lists, hint))?;
        resolved.each(&hints.removed, "removed", |resolved, hint| match instances.priors_in(&hint.value) {
            [] => Err(no_object(instances, hint, &hint.value)),
            covered => {
                resolved.removed.extend(covered);
                Ok(())
            }
        })?;
        let mut is_used = hints.patterns().used_by(all_addresses(instances)).into_iter();
        resolved.each(&hints.only, "only", |_, hint @ Hint { value: pattern, .. }| {
            if is_used.next() == Some(true) {
                return Ok(());
            }
            let resources = for_advice(hint, all_addresses(instances)).map(|address| address.resource().to_string());
            let advice = did_you_mean(&pattern.to_string(), resources, "Only `*` is special in a pattern.");
            Err(Error::new(format!("no address in the plan matches {pattern}"), advice))
        })?;
        resolved.check_pairs(instances)?;
        resolved.add_history(instances, &hints.history);
        Ok(resolved)
    }

    /// What verification has settled counts as told.
    pub fn add_trial(&mut self, instances: &Instances<'_>, trial: &Trial) {
        let find = |address| instances.find_planned_prior(address);
        self.pairs.extend(
            trial.placed_by_hint.iter().filter_map(|at| Some((find(at)?, instances.find_planned(at)?, "a hint"))),
        );
        self.removed.extend(trial.removed.iter().filter_map(find));
        let crossing = |(from, to): &(Address, Address)| instances.find_prior(from).zip(instances.find_planned(to));
        self.crossings = trial.crossings.iter().filter_map(crossing).collect();
    }

    fn each<T>(
        &mut self,
        hints: &[Hint<T>],
        flag: &str,
        mut add: impl FnMut(&mut Self, &Hint<T>) -> Result<()>,
    ) -> Result<()> {
        for hint in hints {
            match add(self, hint) {
                Ok(()) => {}
                Err(error) if hint.is_stored => {
                    self.warnings.push(format!("the setting `{flag}` is not used: {}", error.problem()))
                }
                Err(error) => return Err(Error::new(format!("--{flag}: {}", error.problem()), error.advice())),
            }
        }
        Ok(())
    }
}

/// The names among which to look for the one that was meant. A stored hint's error is only a warning, without advice.
fn for_advice<T, I: IntoIterator>(hint: &Hint<T>, known: I) -> impl Iterator<Item = I::Item> + use<T, I> {
    (!hint.is_stored).then_some(known).into_iter().flatten()
}

fn no_object<T>(instances: &Instances<'_>, hint: &Hint<T>, target: &Target) -> Error {
    let sources = for_advice(hint, &instances.priors).map(|prior| &prior.source);
    address::unknown(target, *target.key() != Key::None, "no object is at", sources)
}

fn all_addresses<'c>(instances: &'c Instances<'_>) -> impl Iterator<Item = &'c Address> {
    instances
        .priors
        .iter()
        .flat_map(|prior| [&prior.source, prior.address()])
        .chain(instances.planned.iter().map(|planned| planned.address()))
}
