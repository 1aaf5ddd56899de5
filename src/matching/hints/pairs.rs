//! `--pair`, and the checks on the pairs that all hints give together.

use rustc_hash::FxHashSet;

use super::{ResolvedHints, for_advice, no_object};
use crate::base::error::{Error, Result};
use crate::matching::instances::{Instances, Planned, PlannedId, PriorId};
use crate::model::address::{Address, Key, Segment, Target, module_text, unknown, without_keys};
use crate::model::hints::Hint;
use crate::model::value::Mask;

impl ResolvedHints {
    pub(super) fn add_pair(&mut self, instances: &Instances<'_>, hint: &Hint<(Target, Target)>) -> Result<()> {
        let (from, to) = &hint.value;
        let by_source = |&prior: &PriorId| Some((prior, from.carry(to, &instances.priors[prior].source)?));
        let by_plan = |prior: PriorId| Some((prior, from.carry(to, instances.priors[prior].address())?));
        let mut priors: Vec<_> = instances.priors_in(from).iter().filter_map(by_source).collect();
        if priors.is_empty() {
            priors = instances.planned_priors_in(from).filter_map(by_plan).collect();
        }
        if priors.is_empty() {
            return Err(match (from, to) {
                (Target::Module(_), Target::Resource(_)) | (Target::Resource(_), Target::Module(_)) => Error::new(
                    "a module and a resource cannot be paired",
                    "Name two instances, two resources or two modules.",
                ),
                _ => no_object(instances, hint, from),
            });
        }
        // A stored swap or shift would otherwise be made again, and undo itself.
        if hint.is_stored && priors.iter().all(|(prior, _)| instances.priors[*prior].is_untouched()) {
            return Err(Error::new(format!("the plan leaves {from} as it is"), ""));
        }
        let known = self.pairs.len() + self.modules.len();
        for (prior, target) in priors {
            match (from, to) {
                (Target::Module(from), Target::Module(to)) if is_declared(instances, &target.module[..to.len()]) => {
                    let old = instances.priors[prior].address().module.iter().take(from.len());
                    self.modules.push((old.cloned().collect(), target.module[..to.len()].into()));
                }
                _ => self.pairs.extend(instances.find_planned(&target).map(|planned| (prior, planned, "--pair"))),
            }
        }
        if self.pairs.len() + self.modules.len() == known {
            let declared = for_advice(hint, &instances.planned).map(Planned::address);
            return Err(unknown(to, *to.key() != Key::None, "the new code does not declare", declared));
        }
        Ok(())
    }

    /// Whether a hint moves a module instance around `from` to another instance of the call that `to` lies in.
    pub fn sends_elsewhere(&self, from: &Address, to: &Address) -> bool {
        let hinted = |module: &[Segment]| self.modules.binary_search_by(|(old, _)| (**old).cmp(module)).ok();
        from.module_prefixes().filter_map(hinted).any(|position| {
            let new = &self.modules[position].1;
            !to.module.starts_with(new) && without_keys(&to.module).starts_with(&without_keys(new))
        })
    }

    pub(super) fn check_pairs(&mut self, instances: &Instances<'_>) -> Result<()> {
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
    let texts = prior.value().scalars(Mask::NONE);
    let shares_text = !texts.is_disjoint(&planned.value().scalars(Mask::NONE));
    instances.blocks[prior.block].planned.is_empty() && (shares_text || texts.len() <= 1)
}

/// Whether the new code has this very module instance.
fn is_declared(instances: &Instances<'_>, module: &[Segment]) -> bool {
    let first = instances.planned_in(&Target::Module(module.into())).next();
    first.is_some_and(|first| instances.planned[first].address().module.starts_with(module))
}
