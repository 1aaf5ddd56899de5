//! Which new module instance each old one has become.

use rustc_hash::{FxHashMap, FxHashSet};

use super::assignment::{Assignment, Pair};
use super::doubt::Evidence;
use super::instances::{Instances, PriorId};
use crate::model::address::{Key, ModulePath, Segment, call, prefixes};

/// The module instances on each side of the plan.
pub struct Modules<'a> {
    prior: FxHashSet<&'a [Segment]>,
    new: FxHashSet<&'a [Segment]>,
    /// Instances whose key does not identify them, since a list may have shifted or a move may be wrong.
    loose: FxHashSet<&'a [Segment]>,
    hints: &'a [(ModulePath, ModulePath)],
}

impl<'a> Modules<'a> {
    pub fn new(instances: &Instances<'a>, hints: &'a [(ModulePath, ModulePath)]) -> Self {
        let prior: FxHashSet<_> = instances.priors.iter().flat_map(|prior| prefixes(&prior.address().module)).collect();
        let new: FxHashSet<_> =
            instances.planned.iter().flat_map(|planned| prefixes(&planned.address().module)).collect();
        let is_later_item =
            |path: &&[Segment]| path.last().is_some_and(|last| last.key.is_position() && last.key != Key::Index(0));
        let lists: FxHashSet<_> = prior.union(&new).copied().filter(is_later_item).filter_map(call).collect();
        let mut loose: FxHashSet<_> =
            prior.iter().copied().filter(|path| call(path).is_some_and(|call| lists.contains(&call))).collect();
        for prior in &instances.priors {
            let path = &prior.address().module;
            if prior.planned_at.is_some_and(|planned| instances.planned[planned].is_held_by_position) {
                loose.extend(prefixes(path).filter(|path| !prior.origin.module.starts_with(path)));
            }
        }
        Self { prior, new, loose, hints }
    }

    /// Whether the instance is there before and after, under a key that identifies it.
    pub fn persists(&self, path: &[Segment]) -> bool {
        prefixes(path).all(|path| self.prior.contains(path) && self.new.contains(path) && !self.loose.contains(path))
    }

    /// Whether a pair would leave one lasting module instance for another. Two calls of one module hold twins.
    pub fn is_crossing(&self, from: &[Segment], to: &[Segment]) -> bool {
        !from.starts_with(to) && !to.starts_with(from) && self.persists(from) && self.persists(to)
    }
}

#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub module: &'a [Segment],
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    SameAddress,
    Hint,
    /// The pair of this object shows it.
    Pair(PriorId),
}

pub struct ModuleMapping<'a>(FxHashMap<&'a [Segment], Destination<'a>>);

impl<'a> ModuleMapping<'a> {
    pub fn new(assignment: &Assignment<'a>, modules: &Modules<'a>, trusts_indexes: bool) -> Self {
        let mut mapping = FxHashMap::default();
        let mut taken = FxHashSet::default();
        let lasting = modules.prior.iter().filter(|path| modules.persists(path));
        let certain =
            (modules.hints.iter().map(|(from, to)| (&**from, Destination { module: to, origin: Origin::Hint })))
                .chain(lasting.map(|&path| (path, Destination { module: path, origin: Origin::SameAddress })));
        for (from, destination) in certain.chain(learn(assignment)) {
            if !mapping.contains_key(from) && taken.insert(destination.module) {
                mapping.insert(from, destination);
            }
        }
        // What is left follows its parent under the same name and key.
        let mut rest: Vec<&[Segment]> =
            modules.prior.iter().copied().filter(|path| !mapping.contains_key(path)).collect();
        rest.sort_unstable();
        let mut mapping = Self(mapping);
        for path in rest.into_iter().filter(|path| trusts_indexes || !modules.loose.contains(path)) {
            let Some((last, parent)) = path.split_last() else { continue };
            let Some(parent) = mapping.get(parent) else { continue };
            let expected = [parent.module, std::slice::from_ref(last)].concat();
            if let Some(&module) = modules.new.get(expected.as_slice())
                && taken.insert(module)
            {
                mapping.0.insert(path, Destination { module, ..parent });
            }
        }
        mapping
    }

    pub fn get(&self, prior: &[Segment]) -> Option<Destination<'a>> {
        if prior.is_empty() {
            Some(Destination { module: &[], origin: Origin::SameAddress })
        } else {
            self.0.get(prior).copied()
        }
    }
}

/// The instances whose paired resources all went to one instance, which took none from elsewhere.
fn learn<'a>(assignment: &Assignment<'a>) -> Vec<(&'a [Segment], Destination<'a>)> {
    let mut targets = FxHashMap::<&[Segment], Option<(&[Segment], PriorId)>>::default();
    let mut origins = FxHashMap::<&[Segment], Option<&[Segment]>>::default();
    // The supporting pair should be the one that is best identified, and depends least on the mapping itself.
    let rank = |prior: PriorId| {
        assignment.pair(prior).map(|pair| (std::cmp::Reverse(pair.identity.role), pair.rests_on.len()))
    };
    // A second plan pins the objects that the first was sure of.
    let is_placed = |pair: &Pair| {
        assignment.is_moving(pair.prior) && !assignment.instances.planned[pair.planned].is_held_by_position
    };
    for pair in assignment.pairs().filter(|pair| pair.evidence != Evidence::Address || is_placed(pair)) {
        let from = &*assignment.instances.priors[pair.prior].address().module;
        let to = &*assignment.instances.planned[pair.planned].address().module;
        let aligned = prefixes(from).zip(prefixes(to)).filter(|_| from.len() == to.len());
        let wrapped = (from.len() != to.len() && !from.is_empty() && !to.is_empty()).then_some((from, to));
        for (from, to) in aligned.chain(wrapped) {
            origins
                .entry(to)
                .and_modify(|origin| *origin = origin.filter(|&known| known == from))
                .or_insert(Some(from));
            let known = targets.entry(from).or_insert(Some((to, pair.prior)));
            let agreed = known.filter(|&(module, _)| module == to);
            *known = agreed.map(|(_, support)| (to, std::cmp::min_by_key(support, pair.prior, |&prior| rank(prior))));
        }
    }
    let agreed = targets.into_iter().filter_map(|(from, target)| Some((from, target?)));
    agreed
        .filter(|(_, (to, _))| origins[to].is_some())
        .map(|(from, (module, support))| (from, Destination { module, origin: Origin::Pair(support) }))
        .collect()
}
