//! Looks up the objects, modules and attributes that the hints name, and rejects a hint that does not fit the plan.
//!
//! `pairs.rs` handles `--pair`, `keys.rs` and `lists.rs` handle `--keys`, and `attributes.rs` handles `--match` and
//! `--ignore`. A hint from the settings file is *stored*. It outlives its refactor, so it only warns if it names
//! something that the plan lacks. Hints that contradict each other or pair unrelated types are always an error.

mod attributes;
mod keys;
mod lists;
mod pairs;

use std::cell::LazyCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::{self, Address, Key, ModulePath, Segment, Target};
use crate::base::error::{Error, Result};
use crate::base::text::Text;
use crate::base::text::words::did_you_mean;
use crate::matching::{Instances, PlannedId, PriorId, VerificationFacts};
use crate::model::hints::{Hint, Hints};
use crate::model::history::{History, OldItem};
use crate::model::value::Mask;
use attributes::{Needs, Types};
use lists::Lists;

#[derive(Default)]
pub struct ResolvedHints {
    /// The pairs that hints give, each with the flag that gave it.
    pub pairs: Vec<(PriorId, PlannedId, &'static str)>,
    /// The pairs that the old code in git gives, each with the list item that both were made for.
    pub from_old_code: Vec<(PriorId, PlannedId, Arc<OldItem>)>,
    /// The module instances that hints move, each with its destination. The list is sorted.
    pub modules: Vec<(ModulePath, ModulePath)>,
    /// The objects that a hint or the old code shows are meant to be destroyed.
    pub removed: FxHashSet<PriorId>,
    /// The moves to another type or provider configuration that Terraform has accepted in a plan.
    pub type_or_provider_changes: Vec<(PriorId, PlannedId)>,
    /// For each resource type: the attributes of each `--match`.
    pub matched: FxHashMap<Text, Vec<Mask>>,
    /// For each resource type: the attributes that `--ignore` names.
    pub ignored: FxHashMap<Text, Mask>,
    pub warnings: Vec<String>,
}

impl ResolvedHints {
    pub fn new(instances: &Instances<'_>, hints: &Hints) -> Result<Self> {
        let mut resolved = Self::default();
        let types = LazyCell::new(|| Types::new(instances));
        resolved.each(&hints.matches, "match", |resolved, hint| {
            for (type_name, paths) in types.attribute_paths(hint, Needs::All)? {
                resolved.matched.entry(type_name).or_default().push(paths);
            }
            Ok(())
        })?;
        resolved.each(&hints.ignores, "ignore", |resolved, hint| {
            for (type_name, paths) in types.attribute_paths(hint, Needs::Any)? {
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
            let resources =
                names_to_suggest(hint, all_addresses(instances)).map(|address| address.resource().to_string());
            let advice = did_you_mean(&pattern.to_string(), resources, "Only `*` is special in a pattern.");
            Err(Error::new(format!("no address in the plan matches {pattern}"), advice))
        })?;
        resolved.check_pairs(instances)?;
        resolved.add_old_code(instances, &hints.history);
        Ok(resolved)
    }

    /// Whether a hint or the old code says where some object or module instance belongs.
    pub fn moves_anything(&self) -> bool {
        !self.pairs.is_empty() || !self.modules.is_empty() || !self.from_old_code.is_empty()
    }

    /// The module instances that a hint moves, and their destinations.
    pub fn hinted_modules(&self) -> FxHashSet<&[Segment]> {
        self.modules.iter().flat_map(|(from, to)| [&**from, &**to]).collect()
    }

    /// Adds what the old code shows, except where a hint speaks of the same object, instance or module instance.
    fn add_old_code(&mut self, instances: &Instances<'_>, old_code: &History) {
        let (hinted_priors, hinted_planned): (FxHashSet<_>, FxHashSet<_>) =
            self.pairs.iter().map(|&(prior, planned, _)| (prior, planned)).unzip();
        let (hinted_modules, mut pairs, mut removed) = (self.hinted_modules(), Vec::new(), Vec::new());
        let is_in_hinted_module =
            |address: &Address| address.module_prefixes().any(|module| hinted_modules.contains(module));
        for (prior, object) in instances.priors.iter_enumerated() {
            // The old code knows the addresses of the real state, so `real_address` finds an object in a second plan
            // too.
            let Some(made_for) = old_code.get(&object.real_address) else { continue };
            if hinted_priors.contains(&prior) || self.removed.contains(&prior) || is_in_hinted_module(object.address())
            {
                continue;
            }
            let Some(to) = &made_for.to else {
                removed.push(prior);
                continue;
            };
            let planned =
                instances.find_planned(to).filter(|id| !hinted_planned.contains(id) && !is_in_hinted_module(to));
            pairs.extend(planned.map(|planned| (prior, planned, made_for.item.clone())));
        }
        self.from_old_code = pairs;
        self.removed.extend(removed);
    }

    /// In a second plan, the hints' moves are already made. This keeps those objects where the hints put them.
    pub fn add_verification(&mut self, instances: &Instances<'_>, verification: &VerificationFacts) {
        let find = |address| instances.find_prior_in_plan(address);
        let stays = |address| Some((find(address)?, instances.find_planned(address)?, "a hint"));
        self.pairs.extend(verification.placed_by_hint.iter().filter_map(stays));
        self.removed.extend(verification.removed.iter().filter_map(find));
        let find_both = |(from, to): &(Address, Address)| instances.find_prior(from).zip(instances.find_planned(to));
        self.type_or_provider_changes = verification.type_or_provider_changes.iter().filter_map(find_both).collect();
    }

    /// Adds each hint of one kind. A failure is an error for a flag, and a warning for a stored hint.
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

/// The names that an error may suggest instead of a misspelt one. For a stored hint there are none, because its warning
/// shows no advice and the search would be wasted.
fn names_to_suggest<T, I: IntoIterator>(hint: &Hint<T>, known: I) -> impl Iterator<Item = I::Item> + use<T, I> {
    (!hint.is_stored).then_some(known).into_iter().flatten()
}

fn no_object<T>(instances: &Instances<'_>, hint: &Hint<T>, target: &Target) -> Error {
    let sources = names_to_suggest(hint, &instances.priors).map(|prior| &prior.address_in_state);
    address::unknown(target, *target.key() != Key::None, "no object is at", sources)
}

fn all_addresses<'i>(instances: &'i Instances<'_>) -> impl Iterator<Item = &'i Address> {
    let old = instances.priors.iter().flat_map(|prior| [&prior.address_in_state, prior.address()]);
    old.chain(instances.planned.iter().map(|planned| planned.address()))
}
