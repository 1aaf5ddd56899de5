//! An object and a planned instance are alone in having an identifying value.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::parallel;
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::Evidence;
use crate::matching::identity::{Feature, Role};
use crate::matching::instances::{PlannedId, PriorId};
use crate::matching::scope::Group;
use crate::model::value::compare::loose_digest;

pub fn propose<'a>(assignment: &Assignment<'a>, group: &Group<'a>, weakest: Role) -> Vec<Pair> {
    let identities = assignment.identities;
    let mut befores = Sole::default();
    let mut afters = Sole::default();
    let is_usable = |own: &&Feature<'_>| own.is_kept && own.is_unique;
    for &prior in &group.priors {
        identities.of_prior(prior).iter().filter(is_usable).for_each(|own| befores.claim(own.digest, prior, own));
    }
    for &planned in &group.planned {
        identities.of_planned(planned).iter().filter(is_usable).for_each(|own| afters.claim(own.digest, planned, own));
    }
    let mut votes = FxHashMap::<_, f64>::default();
    for (digest, planned, after) in afters.iter() {
        if let Some((prior, before)) = befores.get(digest)
            && identities.role(before, after, planned) >= weakest
            && assignment.allows(prior, planned)
        {
            *votes.entry((prior, planned)).or_default() += 1.0;
        }
    }
    let judge = |&(prior, planned): &(PriorId, PlannedId)| {
        let pair = assignment.candidate(prior, planned, Evidence::Values);
        (pair.identity.role == Role::Key || outweighs(assignment, group, &pair)).then_some(pair)
    };
    parallel::map(&mutual_favourites(&votes), judge).flatten().collect()
}

/// Whether as many names agree as differ. Two lone objects in different blocks share a network or a template whatever
/// they are, so they need more.
fn outweighs(assignment: &Assignment<'_>, group: &Group<'_>, pair: &Pair) -> bool {
    let conflicts = assignment.identities.conflicts(pair.prior, pair.planned);
    let against = conflicts.iter().filter(|conflict| conflict.is_other_name()).count();
    if against == 0 {
        return true;
    }
    let names = assignment.identities.shared(pair.prior, pair.planned).filter(|(role, _)| *role >= Role::Text);
    let is_lone = group.is_across_names() && names.clone().all(|(_, own)| own.attribute.is_alone);
    let agreeing: FxHashSet<u64> = names.map(|(_, own)| loose_digest(own.leaf)).collect();
    agreeing.len() >= against + usize::from(is_lone)
}

/// The pairs in which each is the other's one best candidate, in the order of the objects.
pub fn mutual_favourites(scores: &FxHashMap<(PriorId, PlannedId), f64>) -> Vec<(PriorId, PlannedId)> {
    const ROUNDING: f64 = 1e-9;
    fn consider<K: Hash + Eq>(best: &mut FxHashMap<K, (f64, bool)>, of: K, score: f64) {
        let (top, is_shared) = best.entry(of).or_insert((0.0, false));
        *is_shared = (score - *top).abs() < ROUNDING || (*is_shared && score < *top);
        *top = top.max(score);
    }
    let (mut of_prior, mut of_planned) = (FxHashMap::default(), FxHashMap::default());
    for (&(prior, planned), &score) in scores {
        consider(&mut of_prior, prior, score);
        consider(&mut of_planned, planned, score);
    }
    let wins = |(top, is_shared): (f64, bool), score: f64| !is_shared && score > top - ROUNDING;
    let won = scores
        .iter()
        .filter(|&((prior, planned), &score)| wins(of_prior[prior], score) && wins(of_planned[planned], score));
    let mut pairs: Vec<_> = won.map(|(pair, _)| *pair).collect();
    pairs.sort_unstable();
    pairs
}

/// Who has each digest, as long as only one instance does.
pub struct Sole<I, T>(FxHashMap<u64, Option<(I, T)>>);

impl<I, T> Default for Sole<I, T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<I: Copy + Eq, T: Copy> Sole<I, T> {
    pub fn claim(&mut self, digest: u64, instance: I, detail: T) {
        self.0.entry(digest).or_insert(Some((instance, detail))).take_if(|(known, _)| *known != instance);
    }

    pub fn get(&self, digest: u64) -> Option<(I, T)> {
        *self.0.get(&digest)?
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, I, T)> {
        self.0.iter().filter_map(|(&digest, own)| own.map(|(instance, detail)| (digest, instance, detail)))
    }
}
