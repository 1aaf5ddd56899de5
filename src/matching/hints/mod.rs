//! Finds the objects, modules and attributes that the hints name.

mod attributes;
mod history;
mod keys;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::error::{Error, Result};
use crate::base::text::Text;
use crate::base::text::words::did_you_mean;
use crate::matching::instances::{Instances, PlannedId, PriorId};
use crate::matching::lookalikes::sole_matches;
use crate::model::address::unknown;
use crate::model::address::{Address, Key, ModulePath, Target, module_text};
use crate::model::hints::{Hint, Hints};
use crate::model::history::OldItem;
use crate::model::value::Mask;
use attributes::attribute_paths;

#[derive(Default)]
pub struct ResolvedHints {
    /// With the flag that says so.
    pub pairs: Vec<(PriorId, PlannedId, &'static str)>,
    /// The pairs that the old code gives.
    pub traced: Vec<(PriorId, PlannedId, Arc<OldItem>)>,
    pub modules: Vec<(ModulePath, ModulePath)>,
    pub removed: FxHashSet<PriorId>,
    pub crossings: Vec<(PriorId, PlannedId)>,
    /// By resource type.
    pub chosen: Vec<(Text, Mask)>,
    pub ignored: FxHashMap<Text, Mask>,
    pub warnings: Vec<String>,
}

impl ResolvedHints {
    pub fn new(instances: &Instances<'_>, hints: &Hints) -> Result<Self> {
        let mut resolved = Self::default();
        resolved.each(&hints.matches, "match", |resolved, hint| {
            resolved.chosen.extend(attribute_paths(instances, &hint.value, true)?);
            Ok(())
        })?;
        resolved.each(&hints.ignores, "ignore", |resolved, hint| {
            for (type_name, paths) in attribute_paths(instances, &hint.value, false)? {
                let ignored = resolved.ignored.entry(type_name).or_default();
                *ignored = ignored.with(paths.paths());
            }
            Ok(())
        })?;
        resolved.each(&hints.pairs, "pair", |resolved, hint| resolved.add_pair(instances, hint))?;
        resolved.each(&hints.keys, "keys", |resolved, hint| resolved.add_keys(instances, hint))?;
        resolved.each(&hints.removed, "removed", |resolved, Hint { value: target, .. }| {
            let covered = instances.priors_in(target);
            if covered.is_empty() {
                return Err(unknown(
                    target,
                    *target.key() != Key::None,
                    "no object is at",
                    instances.priors.iter().map(|prior| &prior.source),
                ));
            }
            resolved.removed.extend(covered);
            Ok(())
        })?;
        resolved.each(&hints.only, "only", |_, Hint { value: pattern, .. }| {
            if all_addresses(instances).any(|address| pattern.matches(address)) {
                return Ok(());
            }
            let resources = all_addresses(instances).map(|address| address.resource().to_string());
            let advice = did_you_mean(&pattern.to_string(), resources, "Only `*` is special in a pattern.");
            Err(Error::new(format!("no address in the plan matches {pattern}"), advice))
        })?;
        resolved.check_pairs(instances)?;
        resolved.add_history(instances, &hints.history);
        Ok(resolved)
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

    fn add_pair(
        &mut self,
        instances: &Instances<'_>,
        Hint { value: (from, to), is_stored }: &Hint<(Target, Target)>,
    ) -> Result<()> {
        let carried = |address| Some((address, from.carry(to, address)?));
        let prior = |prior: PriorId| carried(&instances.priors[prior].source).map(|(_, target)| (prior, target));
        let renamed = |prior: PriorId| carried(instances.priors[prior].address()).map(|(_, target)| (prior, target));
        let mut priors: Vec<_> = instances.priors.indices().filter_map(prior).collect();
        if priors.is_empty() {
            priors = instances.priors.indices().filter_map(renamed).collect();
        }
        if priors.is_empty() {
            return Err(match (from, to) {
                (Target::Module(_), Target::Resource(_)) | (Target::Resource(_), Target::Module(_)) => Error::new(
                    "a module and a resource cannot be paired",
                    "Name two instances, two resources or two modules.",
                ),
                _ => unknown(
                    from,
                    *from.key() != Key::None,
                    "no object is at",
                    instances.priors.iter().map(|prior| &prior.source),
                ),
            });
        }
        // A stored swap or shift would otherwise be made again, and undo itself.
        if *is_stored && priors.iter().all(|(prior, _)| instances.priors[*prior].is_untouched()) {
            return Err(Error::new(format!("the plan leaves {from} as it is"), ""));
        }
        let known = self.pairs.len() + self.modules.len();
        for (prior, target) in priors {
            match (from, to) {
                (Target::Module(from), Target::Module(to))
                    if instances
                        .planned
                        .iter()
                        .any(|planned| planned.address().module.starts_with(&target.module[..to.len()])) =>
                {
                    self.modules.push((
                        instances.priors[prior].address().module.iter().take(from.len()).cloned().collect(),
                        target.module[..to.len()].into(),
                    ));
                }
                _ => self.pairs.extend(instances.find_planned(&target).map(|planned| (prior, planned, "--pair"))),
            }
        }
        if self.pairs.len() + self.modules.len() == known {
            return Err(unknown(
                to,
                *to.key() != Key::None,
                "the new code does not declare",
                instances.planned.iter().map(|planned| planned.address()),
            ));
        }
        Ok(())
    }

    fn check_pairs(&mut self, instances: &Instances<'_>) -> Result<()> {
        self.pairs.sort_unstable();
        self.pairs.dedup_by_key(|&mut (prior, planned, _)| (prior, planned));
        self.modules.sort_unstable();
        self.modules.dedup();
        let twice =
            |what: &dyn std::fmt::Display| Error::new(format!("the hints name {what} twice"), "Remove one of them.");
        let (mut priors, mut taken) = (self.removed.clone(), FxHashSet::default());
        for &(prior, planned, flag) in &self.pairs {
            let (from, to) = (&instances.priors[prior].source, instances.planned[planned].address());
            if from.type_name != to.type_name && !may_change_type(instances, prior, planned) {
                let problem = format!("{flag}: {from} and {to} have different types");
                return Err(Error::new(
                    problem,
                    "Few providers can move an object to another type. Import the object at its new address instead.",
                ));
            }
            if !priors.insert(prior) {
                return Err(twice(from));
            }
            if !taken.insert(planned) {
                return Err(twice(to));
            }
        }
        let (mut priors, mut news) = (FxHashSet::default(), FxHashSet::default());
        let repeated = self.modules.iter().find(|(from, to)| !priors.insert(from) || !news.insert(to));
        repeated.map_or(Ok(()), |(from, to)| Err(twice(&format_args!("{} or {}", module_text(from), module_text(to)))))
    }
}

/// Whether it can be is the provider's to say. This only catches a slip of the hand.
fn may_change_type(instances: &Instances<'_>, prior: PriorId, planned: PlannedId) -> bool {
    let (prior, planned) = (&instances.priors[prior], &instances.planned[planned]);
    let (mut texts, mut shares_text) = (FxHashSet::default(), false);
    prior.value().each_leaf(Mask::NONE, |_, leaf| texts.extend(leaf.scalar()));
    planned
        .value()
        .each_leaf(Mask::NONE, |_, leaf| shares_text |= leaf.scalar().is_some_and(|text| texts.contains(text)));
    instances.blocks[prior.block].planned.is_empty() && (shares_text || texts.len() <= 1)
}

fn all_addresses<'c>(instances: &'c Instances<'_>) -> impl Iterator<Item = &'c Address> {
    instances
        .priors
        .iter()
        .flat_map(|prior| [&prior.source, prior.address()])
        .chain(instances.planned.iter().map(|planned| planned.address()))
}

/// A hint wins, but one that goes against an exact match is more often a slip.
pub fn contradictions(instances: &Instances<'_>, hints: &ResolvedHints) -> Vec<String> {
    let mut exact = FxHashMap::default();
    let mut warnings = Vec::new();
    for &(prior, planned, flag) in &hints.pairs {
        let blocks = (instances.priors[prior].block, instances.planned[planned].block);
        let matches: &mut FxHashMap<_, _> = exact.entry(blocks).or_insert_with(|| {
            sole_matches(instances, &instances.blocks[blocks.0].priors, &instances.blocks[blocks.1].planned)
                .into_iter()
                .collect()
        });
        if let Some(&better) = matches.get(&prior).filter(|&&better| better != planned) {
            let (from, to, better) = (
                &instances.priors[prior].source,
                instances.planned[planned].address(),
                instances.planned[better].address(),
            );
            warnings.push(format!("{flag} sends {from} to {to}, but its values are exactly those of {better}"));
        }
    }
    warnings
}
