//! The values that tell the instances apart agree, and others differ.
//!
//! Nothing in a plan says whether a difference forces replacement, so these pairs are only likely.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Evidence, MOST_DECIDING};
use crate::matching::assignment::{Assignment, Basis, Pair, Reason};
use crate::matching::census::{Census, Feature, Kind, is_name, key_spells};
use crate::matching::instances::{PlannedId, PriorId};
use crate::matching::scope::{Breadth, Group};
use crate::parallel;
use crate::report::Confidence;
use crate::text::words::spells;
use crate::value::compare::loose_digest;
use crate::value::{Mask, Path, Value};

/// A value that more members share finds no candidates by itself, only in combination.
const MOST_SHARING: usize = 64;
/// How much more a value counts when the new key spells it.
const SPELLED: f64 = 4.0;
/// How many names must agree for each that differs, in a lone pair whose blocks have different names.
const ACROSS_BLOCKS: f64 = 4.0;
const DIFFERS: &str = "other values differ";

pub struct Changed;

impl Evidence for Changed {
    fn propose<'a>(&self, assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
        let instances = assignment.instances;
        let priors: Vec<bool> = group
            .priors
            .iter()
            .map(|&prior| assignment.is_open(prior) && !instances.priors[prior].is_untouched())
            .collect();
        let is_wanted = |&position: &usize| {
            assignment.is_free(group.planned[position]) && !instances.planned[group.planned[position]].is_untouched()
        };
        let planned: Vec<usize> = (0..group.planned.len()).filter(is_wanted).collect();
        if planned.is_empty() || !priors.contains(&true) {
            return Vec::new();
        }
        let contest = Contest { assignment, group, census: Census::new(assignment, group) };
        parallel::map(&contest.mutual_favourites(&priors, &planned), |&(prior, planned)| contest.judge(prior, planned))
            .flatten()
            .collect()
    }
}

/// Members are numbered as in the census.
struct Contest<'c, 'a> {
    assignment: &'c Assignment<'a>,
    group: &'c Group<'a>,
    census: Census<'a>,
}

/// The rival with the highest score, unless another has it too.
#[derive(Clone, Copy, Default)]
struct Favourite {
    score: f64,
    rival: Option<usize>,
}

impl Favourite {
    fn consider(&mut self, rival: usize, score: f64) {
        const ROUNDING: f64 = 1e-9;
        if score > self.score + ROUNDING {
            *self = Self { score, rival: Some(rival) };
        } else if score > self.score - ROUNDING {
            self.rival = None;
        }
    }
}

impl<'a> Contest<'_, 'a> {
    fn mutual_favourites(&self, is_wanted_old: &[bool], planned: &[usize]) -> Vec<(usize, usize)> {
        let census = &self.census;
        let mut by_combination = FxHashMap::<u64, Vec<u32>>::default();
        (0..)
            .zip(&census.priors)
            .for_each(|(prior, features)| by_combination.entry(self.combination(features)).or_default().push(prior));

        let mut of_old = vec![Favourite::default(); census.priors.len()];
        let mut of_place = Vec::new();
        let mut scores = FxHashMap::<u32, f64>::default();
        for &planned in planned {
            for feature in &census.planned[planned] {
                let holders = census.holders(feature);
                if (1..=MOST_SHARING).contains(&holders.priors.len()) {
                    let worth = self.worth(planned, feature);
                    holders.priors.iter().for_each(|&prior| *scores.entry(prior).or_default() += worth);
                }
            }
            if let Some([prior]) = by_combination.get(&self.combination(&census.planned[planned])).map(Vec::as_slice) {
                *scores.entry(*prior).or_default() += 1.0;
            }
            let mut favourite = Favourite::default();
            for (prior, score) in scores.drain().map(|(prior, score)| (prior as usize, score)) {
                if is_wanted_old[prior] && self.assignment.allows(self.group.priors[prior], self.group.planned[planned])
                {
                    let is_refuted = self
                        .assignment
                        .forward_verdict(self.group.priors[prior], self.group.planned[planned])
                        .refutes();
                    let score = if is_refuted { score / SPELLED } else { score };
                    favourite.consider(prior, score);
                    of_old[prior].consider(planned, score);
                }
            }
            of_place.extend(favourite.rival.map(|prior| (prior, planned)));
        }
        of_place.retain(|&(prior, planned)| of_old[prior].rival == Some(planned));
        of_place
    }

    /// All the stable values at once, for instances that no single attribute tells apart.
    fn combination(&self, features: &[Feature<'_>]) -> u64 {
        let stable =
            features.iter().filter(|feature| feature.leaf().is_some_and(|(path, _)| self.census.is_stable(path)));
        stable.fold(0, |sum, feature| sum.wrapping_add(feature.digest))
    }

    fn is_spelled(&self, planned: usize, leaf: &Value) -> bool {
        key_spells(self.assignment.instances.planned[self.group.planned[planned]].address(), leaf)
    }

    fn worth(&self, planned: usize, feature: &Feature<'_>) -> f64 {
        let is_spelled = feature.leaf().is_some_and(|(_, leaf)| self.is_spelled(planned, leaf));
        feature.weight() * if is_spelled { SPELLED } else { 1.0 } / self.census.holders(feature).count() as f64
    }

    fn judge(&self, prior: usize, planned: usize) -> Option<Pair> {
        let (census, assignment) = (&self.census, self.assignment);
        let (old_id, place_id) = (self.group.priors[prior], self.group.planned[planned]);
        let is_alone = census.priors.len() == 1 && census.planned.len() == 1;
        let agreed: Vec<&Feature<'a>> =
            census.shared(prior, planned).filter(|feature| is_alone || census.is_telling(feature)).collect();
        let is_convincing = agreed.iter().any(|feature| !matches!(feature.kind, Kind::Leaf(_, Value::Bool(_))))
            && if is_alone { self.is_lone_pair_alike(&agreed) } else { self.outweighs(prior, planned, &agreed) }
            && census.singles_out(agreed.iter().copied())
            && !census.rules_out(prior, planned, assignment.instances.priors[old_id].value());
        // Where nothing differs, stronger evidence has its turn, or has had its reasons.
        if !is_convincing || assignment.instances.agree(old_id, place_id) {
            return None;
        }
        let values: Vec<&Feature<'a>> = agreed.into_iter().filter(|feature| feature.leaf().is_some()).collect();
        let mut reason = match census.singles_out(values.iter().copied()) {
            true if !is_alone => Reason::new(Confidence::Likely, Basis::Values, DIFFERS),
            _ if assignment.verdict(old_id, place_id).refutes() => return None,
            true => Reason::new(Confidence::Likely, Basis::Alone, DIFFERS),
            false => self.tied_reason(old_id, place_id)?,
        };
        reason.deciding = self.deciding(planned, values);
        self.group.underpin(&mut reason);
        Some(Pair { prior: old_id, planned: place_id, reason })
    }

    /// For a pair that only a neighbour singles out. A hint about that neighbour speaks for this one too.
    fn tied_reason(&self, prior: PriorId, planned: PlannedId) -> Option<Reason> {
        let (assignment, verdict) = (self.assignment, self.assignment.verdict(prior, planned));
        let (check, other) = verdict.agreeing().min_by_key(|(_, other)| assignment.references.holders[*other].len())?;
        let is_told =
            assignment.proves(prior, check, other) && assignment.pair(other)?.reason.confidence == Confidence::Told;
        let confidence = if is_told { Confidence::Told } else { Confidence::Likely };
        let reason =
            Reason::new(confidence, Basis::Context, format!("{}; {DIFFERS}", assignment.describe(check, other)));
        Some(Reason { rests_on: verdict.agreeing().map(|(_, other)| other).collect(), ..reason })
    }

    /// The weightiest value that no one else has, or else the weightiest few.
    fn deciding(&self, planned: usize, mut values: Vec<&Feature<'a>>) -> Vec<Path> {
        let is_shared = |feature| self.census.holders(feature).count() > 1;
        values.sort_by_key(|feature| feature.position);
        values.sort_by(|a, b| {
            is_shared(a).cmp(&is_shared(b)).then(self.worth(planned, b).total_cmp(&self.worth(planned, a)))
        });
        let needed = if values.first().is_some_and(|best| is_shared(best)) { MOST_DECIDING } else { 1 };
        values.iter().take(needed).filter_map(|feature| Some(feature.leaf()?.0)).collect()
    }

    /// Whether the agreement weighs at least as much as the differences that the refactor does not make everywhere.
    fn outweighs(&self, prior: usize, planned: usize, agreed: &[&Feature<'_>]) -> bool {
        let census = &self.census;
        let against = census.contradicted(prior, planned).into_iter().map(|(feature, path, leaf)| {
            let share = match () {
                () if census.is_stable(path) => 1.0,
                // Between different blocks, another name more often means another object.
                () if self.group.breadth == Breadth::Type && is_name(leaf) => 0.5,
                () => 0.0,
            };
            (feature, share * feature.weight() / census.holders(feature).count() as f64)
        });
        let is_unique = |feature: &&Feature<'_>| census.holders(feature).count() == 1;
        let together = if agreed.iter().any(is_unique) { 0.0 } else { 1.0 };
        together + total(agreed.iter().map(|&feature| (feature, self.worth(planned, feature)))) >= total(against)
    }

    /// With no neighbours to show which values identify, agreement in a default proves nothing.
    fn is_lone_pair_alike(&self, agreed: &[&Feature<'_>]) -> bool {
        let (prior, planned) = (
            &self.assignment.instances.priors[self.group.priors[0]],
            self.assignment.instances.planned[self.group.planned[0]].address(),
        );
        let names: Vec<&Value> =
            agreed.iter().filter_map(|feature| Some(feature.leaf()?.1)).filter(|leaf| is_name(leaf)).collect();
        let renamed: Vec<_> = self.census.contradicted(0, 0).into_iter().filter(|(_, _, leaf)| is_name(leaf)).collect();
        let renamed_paths: Mask = renamed.iter().map(|(_, path, _)| *path).collect();
        let new_leaves = self.census.planned[0].iter().filter_map(Feature::leaf);
        let new_names: Vec<&Value> =
            new_leaves.filter(|(path, _)| renamed_paths.contains(*path)).map(|(_, leaf)| leaf).collect();
        let spells_block = |leaf: &&Value| leaf.scalar().is_some_and(|text| spells(text, &planned.name));

        if new_names.iter().any(|leaf| planned.key_names().any(|key| leaf.scalar() == Some(key))) {
            return false;
        }
        if names.iter().any(|leaf| key_spells(planned, leaf) || prior.value().has_in_id(leaf) || spells_block(leaf)) {
            return true;
        }
        let differences = total(renamed.iter().map(|(feature, ..)| (*feature, 1.0)));
        if self.group.breadth != Breadth::Type {
            return differences <= names.len() as f64;
        }
        let is_tied = agreed.iter().any(|feature| feature.leaf().is_none());
        (is_tied || !names.is_empty())
            && !new_names.iter().any(spells_block)
            && differences * ACROSS_BLOCKS <= names.len() as f64
    }
}

/// Counts a value once, however many attributes repeat it (`tags` and `tags_all`).
fn total<'f>(weights: impl Iterator<Item = (&'f Feature<'f>, f64)>) -> f64 {
    let mut seen = FxHashSet::default();
    let value = |feature: &Feature<'_>| {
        feature.leaf().filter(|(_, leaf)| is_name(leaf)).map_or(feature.digest, |(_, leaf)| loose_digest(leaf))
    };
    weights.filter(|(feature, weight)| *weight > 0.0 && seen.insert(value(feature))).map(|(_, weight)| weight).sum()
}
