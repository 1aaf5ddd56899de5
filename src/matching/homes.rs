//! Which new module instance each old one has become.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::board::{Basis, Board};
use super::cast::{Cast, OldId};
use crate::address::{Key, ModulePath, Step, prefixes};
use crate::report::Confidence;

/// The module instances on each side of the plan.
pub struct Modules<'a> {
    old: FxHashSet<&'a [Step]>,
    new: FxHashSet<&'a [Step]>,
    /// Instances whose key does not identify them, since a list may have shifted or a move may be wrong.
    loose: FxHashSet<&'a [Step]>,
    told: &'a [(ModulePath, ModulePath)],
}

impl<'a> Modules<'a> {
    pub fn new(cast: &Cast<'a>, told: &'a [(ModulePath, ModulePath)]) -> Self {
        let old: FxHashSet<_> = cast.olds.iter().flat_map(|old| prefixes(&old.address().module)).collect();
        let new: FxHashSet<_> = cast.places.iter().flat_map(|place| prefixes(&place.address().module)).collect();
        let call = |path: &'a [Step]| path.split_last().map(|(last, parent)| (parent, &last.name));
        let is_later_item =
            |path: &&[Step]| path.last().is_some_and(|last| last.key.is_position() && last.key != Key::Index(0));
        let lists: FxHashSet<_> = old.union(&new).copied().filter(is_later_item).filter_map(call).collect();
        let mut loose: FxHashSet<_> =
            old.iter().copied().filter(|path| call(path).is_some_and(|call| lists.contains(&call))).collect();
        for old in &cast.olds {
            let path = &old.address().module;
            let rekeyed =
                |depth: &usize| old.source.module.get(*depth).is_some_and(|step| step.key != path[*depth].key);
            loose.extend((0..path.len()).filter(rekeyed).map(|depth| &path[..=depth]));
        }
        Self { old, new, loose, told }
    }

    /// Whether the instance is there before and after, under a key that identifies it.
    pub fn persists(&self, path: &[Step]) -> bool {
        prefixes(path).all(|path| self.old.contains(path) && self.new.contains(path) && !self.loose.contains(path))
    }

    /// Whether a pair would leave one lasting module instance for another. Two calls of one module hold twins.
    pub fn is_crossing(&self, from: &[Step], to: &[Step]) -> bool {
        !from.starts_with(to) && !to.starts_with(from) && self.persists(from) && self.persists(to)
    }
}

#[derive(Clone, Copy)]
pub struct Home<'a> {
    pub module: &'a [Step],
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    SameAddress,
    Hint,
    /// The pair of this object shows it.
    Pair(OldId),
}

pub struct Homes<'a>(FxHashMap<&'a [Step], Home<'a>>);

impl<'a> Homes<'a> {
    pub fn new(board: &Board<'a>, modules: &Modules<'a>) -> Self {
        let mut homes = FxHashMap::default();
        let mut taken = FxHashSet::default();
        let lasting = modules.old.iter().filter(|path| modules.persists(path));
        let certain = (modules.told.iter().map(|(from, to)| (&**from, Home { module: to, origin: Origin::Hint })))
            .chain(lasting.map(|&path| (path, Home { module: path, origin: Origin::SameAddress })));
        for (from, home) in certain.chain(learn(board)) {
            if !homes.contains_key(from) && taken.insert(home.module) {
                homes.insert(from, home);
            }
        }
        // What is left follows its parent under the same name and key.
        let mut rest: Vec<&[Step]> = modules.old.iter().copied().filter(|path| !homes.contains_key(path)).collect();
        rest.sort_unstable();
        let mut homes = Self(homes);
        for path in rest.into_iter().filter(|path| board.is_relaxed || !modules.loose.contains(path)) {
            let Some((last, parent)) = path.split_last() else { continue };
            let Some(parent) = homes.get(parent) else { continue };
            let expected = [parent.module, std::slice::from_ref(last)].concat();
            if let Some(&module) = modules.new.get(expected.as_slice())
                && taken.insert(module)
            {
                homes.0.insert(path, Home { module, ..parent });
            }
        }
        homes
    }

    pub fn get(&self, old: &[Step]) -> Option<Home<'a>> {
        if old.is_empty() { Some(Home { module: &[], origin: Origin::SameAddress }) } else { self.0.get(old).copied() }
    }
}

/// The instances whose paired resources all went to one instance, which took none from elsewhere.
fn learn<'a>(board: &Board<'a>) -> Vec<(&'a [Step], Home<'a>)> {
    let mut targets = FxHashMap::<&[Step], Option<(&[Step], OldId)>>::default();
    let mut origins = FxHashMap::<&[Step], Option<&[Step]>>::default();
    // The founder should be the pair that depends least on the home that it founds.
    let rank = |old: OldId| {
        board.pair(old).map(|pair| (pair.reason.confidence == Confidence::Likely, pair.reason.rests_on.len()))
    };
    for pair in board.pairs().filter(|pair| pair.reason.basis != Basis::Occupancy) {
        let from = &*board.cast.olds[pair.old].address().module;
        let to = &*board.cast.places[pair.place].address().module;
        let aligned = prefixes(from).zip(prefixes(to)).filter(|_| from.len() == to.len());
        let wrapped = (from.len() != to.len() && !from.is_empty() && !to.is_empty()).then_some((from, to));
        for (from, to) in aligned.chain(wrapped) {
            origins
                .entry(to)
                .and_modify(|origin| *origin = origin.filter(|&known| known == from))
                .or_insert(Some(from));
            match targets.entry(from) {
                Entry::Vacant(entry) => {
                    entry.insert(Some((to, pair.old)));
                }
                Entry::Occupied(mut entry) => {
                    let agreed = entry.get().filter(|&(known, _)| known == to);
                    entry.insert(
                        agreed.map(|(_, founder)| (to, std::cmp::min_by_key(founder, pair.old, |&old| rank(old)))),
                    );
                }
            }
        }
    }
    let agreed = targets.into_iter().filter_map(|(from, target)| Some((from, target?)));
    agreed
        .filter(|(_, (to, _))| origins[to].is_some())
        .map(|(from, (module, founder))| (from, Home { module, origin: Origin::Pair(founder) }))
        .collect()
}
