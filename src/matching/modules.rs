//! Works out which module instance of the new code each old one has become.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lookup::UniqueIndex;
use super::{Assignment, Evidence, Instances, Pair, PriorId};
use crate::address::{Key, ModulePath, Segment, call, prefixes};

/// The module instances on both sides of the plan.
pub struct Modules<'a> {
    old: FxHashSet<&'a [Segment]>,
    new: FxHashSet<&'a [Segment]>,
    /// The old module instances whose address does not say which one they are. These are the ones in a list, which may
    /// have shifted, and those that were only filled by `moved` blocks or `likely` moves.
    with_unsure_address: FxHashSet<&'a [Segment]>,
    hints: &'a [(ModulePath, ModulePath)],
}

impl<'a> Modules<'a> {
    pub fn new(instances: &Instances<'a>, hints: &'a [(ModulePath, ModulePath)]) -> Self {
        let old: FxHashSet<_> = instances.priors.iter().flat_map(|prior| prefixes(&prior.address().module)).collect();
        let new: FxHashSet<_> =
            instances.planned.iter().flat_map(|planned| prefixes(&planned.address().module)).collect();
        // A call that only ever has the index 0 is a toggle, as with `count = var.enabled ? 1 : 0`, and no list.
        let is_after_first =
            |path: &&[Segment]| path.last().is_some_and(|last| last.key.is_position() && last.key != Key::Index(0));
        let lists: FxHashSet<_> = old.union(&new).copied().filter(is_after_first).filter_map(call).collect();
        let mut with_unsure_address: FxHashSet<_> =
            old.iter().copied().filter(|path| call(path).is_some_and(|call| lists.contains(&call))).collect();
        for prior in &instances.priors {
            if prior.planned_at.is_some_and(|planned| instances[planned].occupant_may_be_wrong) {
                // These are the module instances that the object lies in now, but not in the real state.
                let moved_into =
                    prefixes(&prior.address().module).filter(|path| !prior.real_address.module.starts_with(path));
                with_unsure_address.extend(moved_into);
            }
        }
        Self { old, new, with_unsure_address, hints }
    }

    /// Whether the module instance exists before and after, under an address that says which one it is.
    fn is_lasting(&self, path: &[Segment]) -> bool {
        prefixes(path)
            .all(|path| self.old.contains(path) && self.new.contains(path) && !self.with_unsure_address.contains(path))
    }

    /// Whether these are two separate module instances that both remain. A move between them is suspect, because two
    /// calls of one module hold objects that look the same.
    pub fn are_both_lasting(&self, from: &[Segment], to: &[Segment]) -> bool {
        !from.starts_with(to) && !to.starts_with(from) && self.is_lasting(from) && self.is_lasting(to)
    }
}

/// The new module instance that an old one has become.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub module: &'a [Segment],
    pub evidence: ModuleEvidence,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModuleEvidence {
    SameAddress,
    Hint,
    /// This object lies in the old module instance, and is paired with an instance in the new one.
    Pair(PriorId),
}

/// The destination of each old module instance, as far as it is known. No two have the same one.
pub struct ModuleMapping<'a>(FxHashMap<&'a [Segment], Destination<'a>>);

impl<'a> ModuleMapping<'a> {
    /// `trusts_indexes` says whether `module.m[1]` may be taken to stay `module.m[1]` without further evidence.
    pub fn new(assignment: &Assignment<'a>, modules: &Modules<'a>, trusts_indexes: bool) -> Self {
        let (mut mapping, mut taken) = (Self(FxHashMap::default()), FxHashSet::default());
        let hinted = modules.hints.iter().map(|(from, to)| (&**from, &**to, ModuleEvidence::Hint));
        let lasting = modules.old.iter().filter(|path| modules.is_lasting(path));
        let lasting = lasting.map(|&path| (path, path, ModuleEvidence::SameAddress));
        for (from, module, evidence) in hinted.chain(lasting).chain(shown_by_pairs(assignment)) {
            if !mapping.0.contains_key(from) && taken.insert(module) {
                mapping.0.insert(from, Destination { module, evidence });
            }
        }
        // Any other module instance follows its parent, under the same name and key. Sorting puts parents first.
        let rest = modules.old.iter().copied().filter(|path| !mapping.0.contains_key(path)).sorted_unstable();
        for path in rest.filter(|path| trusts_indexes || !modules.with_unsure_address.contains(path)) {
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

    pub fn get(&self, old: &[Segment]) -> Option<Destination<'a>> {
        let root = Destination { module: &[], evidence: ModuleEvidence::SameAddress };
        if old.is_empty() { Some(root) } else { self.0.get(old).copied() }
    }
}

/// Each old module instance whose paired objects all go to one new module instance, if that one gets none from
/// elsewhere.
fn shown_by_pairs<'a>(assignment: &Assignment<'a>) -> Vec<(&'a [Segment], &'a [Segment], ModuleEvidence)> {
    let instances = assignment.instances;
    // `None` records that the pairs disagree.
    let mut destinations = FxHashMap::<&[Segment], Option<(&[Segment], &Pair)>>::default();
    let mut sources = UniqueIndex::default();

    // The pair to name as evidence is the one that is best identified, and then the one that rests on the fewest
    // others.
    let is_better = |pair: &Pair, best: &Pair| {
        let (role, best_role) = (pair.identity.role, best.identity.role);
        role.outranks(best_role) || (!best_role.outranks(role) && pair.rests_on.len() < best.rests_on.len())
    };
    // An object that merely stays at its address shows nothing about its module instance.
    for pair in assignment.pairs().filter(|pair| pair.evidence != Evidence::Address) {
        let (from, to) = (&*instances[pair.prior].address().module, &*instances[pair.planned].address().module);
        // Paths of one depth correspond at every level. If a module was wrapped or unwrapped, only the whole paths do.
        let levels = prefixes(from).zip(prefixes(to)).filter(|_| from.len() == to.len());
        let wrapped = (from.len() != to.len() && !from.is_empty() && !to.is_empty()).then_some((from, to));
        for (from, to) in levels.chain(wrapped) {
            sources.add(to, from, ());
            let destination = destinations.entry(from).or_insert(Some((to, pair)));
            destination.take_if(|(module, _)| *module != to);
            if let Some((_, best)) = destination.as_mut().filter(|(_, best)| is_better(pair, best)) {
                *best = pair;
            }
        }
    }
    let agreed = destinations.into_iter().filter_map(|(from, destination)| {
        let (to, pair) = destination.filter(|(to, _)| sources.get(*to).is_some())?;
        Some((from, to, ModuleEvidence::Pair(pair.prior)))
    });
    agreed.collect()
}
