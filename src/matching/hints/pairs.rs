//! Resolves `--pair`, and checks that the pairs from all hints fit together.

use rustc_hash::FxHashSet;

use super::{ResolvedHints, names_to_suggest, no_object};
use crate::address::{Address, Key, Segment, Target, module_text, unknown, without_keys};
use crate::base::error::{Error, Result};
use crate::matching::{Instances, Planned, PlannedId, PriorId};
use crate::model::hints::Hint;
use crate::model::value::Mask;

impl ResolvedHints {
    /// Both sides may be an instance, a whole resource or a module, as in a `moved` block.
    pub(super) fn add_pair(&mut self, instances: &Instances<'_>, hint: &Hint<(Target, Target)>) -> Result<()> {
        let (from, to) = &hint.value;
        // `carry` puts `to` in the place of `from` at the start of an address, as a `moved` block does.
        let from_state = |&prior: &PriorId| Some((prior, from.carry(to, &instances[prior].address_in_state)?));
        let from_plan = |prior: PriorId| Some((prior, from.carry(to, instances[prior].address())?));
        let mut priors: Vec<_> = instances.priors_in(from).iter().filter_map(from_state).collect();
        if priors.is_empty() {
            priors = instances.priors_in_plan(from).filter_map(from_plan).collect();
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
        // A stored pair whose objects the plan leaves alone has been applied already. It must not be applied again: if
        // it is one half of a swap, that would undo the swap.
        if hint.is_stored && priors.iter().all(|(prior, _)| instances[*prior].is_untouched()) {
            return Err(Error::new(format!("the plan leaves {from} as it is"), ""));
        }
        let count_before = self.pairs.len() + self.modules.len();
        for (prior, target) in priors {
            match (from, to) {
                (Target::Module(from), Target::Module(to)) if is_declared(instances, &target.module[..to.len()]) => {
                    let old = instances[prior].address().module.iter().take(from.len());
                    self.modules.push((old.cloned().collect(), target.module[..to.len()].into()));
                }
                _ => self.pairs.extend(instances.find_planned(&target).map(|planned| (prior, planned, "--pair"))),
            }
        }
        if self.pairs.len() + self.modules.len() == count_before {
            let declared = names_to_suggest(hint, &instances.planned).map(Planned::address);
            return Err(unknown(to, *to.key() != Key::None, "the new code does not declare", declared));
        }
        Ok(())
    }

    /// Whether a hint sends the module instance of `from` to another instance than that of `to`. With the hint
    /// `module.m[0]` to `module.m["ann"]`, nothing in `module.m[0]` may go to `module.m["bob"]`.
    pub fn sends_elsewhere(&self, from: &Address, to: &Address) -> bool {
        let hinted = |module: &[Segment]| self.modules.binary_search_by(|(old, _)| (**old).cmp(module)).ok();
        from.module_prefixes().filter_map(hinted).any(|position| {
            let new = &self.modules[position].1;
            let is_same_call = || without_keys(&to.module).starts_with(&without_keys(new));
            let is_same_module_instance = to.module.starts_with(new);
            !is_same_module_instance && is_same_call()
        })
    }

    /// Rejects hints that name an object or an address twice, or that pair unrelated types.
    pub(super) fn check_pairs(&mut self, instances: &Instances<'_>) -> Result<()> {
        self.pairs.sort_unstable();
        self.pairs.dedup_by_key(|&mut (prior, planned, _)| (prior, planned));
        self.modules.sort_unstable();
        self.modules.dedup();
        let twice =
            |what: &dyn std::fmt::Display| Error::new(format!("the hints name {what} twice"), "Remove one of them.");
        let (mut priors, mut taken) = (self.removed.clone(), FxHashSet::default());
        for &(prior, planned, flag) in &self.pairs {
            let (from, to) = (&instances[prior].address_in_state, instances[planned].address());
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
        let (mut sources, mut destinations) = (FxHashSet::default(), FxHashSet::default());
        let repeated = self.modules.iter().find(|(from, to)| !sources.insert(from) || !destinations.insert(to));
        repeated.map_or(Ok(()), |(from, to)| Err(twice(&format_args!("{} or {}", module_text(from), module_text(to)))))
    }
}

/// Only the provider knows whether it can change an object's type. This just catches a mistyped address: the old block
/// must be gone, and the two must share a value unless the object has nothing but its id.
fn may_change_type(instances: &Instances<'_>, prior: PriorId, planned: PlannedId) -> bool {
    let (prior, planned) = (&instances[prior], &instances[planned]);
    let texts = prior.value().scalars(Mask::NONE);
    let shares_text = !texts.is_disjoint(&planned.value().scalars(Mask::NONE));
    instances.blocks[prior.block].planned.is_empty() && (shares_text || texts.len() <= 1)
}

/// Whether the new code has exactly this module instance. `module.m` does not count if there is only `module.m[0]`.
fn is_declared(instances: &Instances<'_>, module: &[Segment]) -> bool {
    let first = instances.planned_in(&Target::Module(module.into())).next();
    first.is_some_and(|first| instances[first].address().module.starts_with(module))
}
