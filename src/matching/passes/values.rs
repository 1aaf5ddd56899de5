//! The passes that compare the values of an object with those of an instance.

use std::hash::Hash;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::parallel;
use crate::base::text::mix;
use crate::matching::identity::AttributeValue;
use crate::matching::lookup::UniqueIndex;
use crate::matching::{Assignment, Evidence, Group, Pair, Planned, PlannedId, Prior, PriorId, ResolvedHints, Role};
use crate::model::value::compare::{fingerprint, loose_digest};
use crate::model::value::{Mask, Value};

/// Pairs an object and an instance that are alone in having the same values in the attributes that `--match` names.
pub fn by_match_hint(assignment: &Assignment<'_>, group: &Group<'_>, hints: &ResolvedHints) -> Vec<Pair> {
    let instances = assignment.instances;
    let type_name = &instances[group.priors[0]].address().type_name;
    let mut pairs = Vec::new();
    for attributes in hints.matched.get(type_name).into_iter().flatten() {
        let digest = |value| digest_of(value, attributes);
        let old: UniqueIndex<_> =
            group.priors.iter().filter_map(|&id| Some((digest(instances[id].value())?, id, ()))).collect();
        let new: UniqueIndex<_> =
            group.planned.iter().filter_map(|&id| Some((digest(instances[id].value())?, id, ()))).collect();
        for (prior, planned) in new.iter().filter_map(|(digest, planned, ())| Some((old.get(digest)?.0, planned))) {
            let mut pair = assignment.candidate(prior, planned, Evidence::Hint("--match"));
            pair.identity.deciding = attributes.paths().collect();
            pairs.push(pair);
        }
    }
    pairs
}

/// Whether the two are known to differ in attributes that `--match` names. No pass may pair them then.
pub fn differs_in_matched_attributes(object: &Prior<'_>, instance: &Planned<'_>, hints: &ResolvedHints) -> bool {
    hints.matched.get(&object.address_in_state.type_name).into_iter().flatten().any(|attributes| {
        let digests = digest_of(object.value(), attributes).zip(digest_of(instance.value(), attributes));
        digests.is_some_and(|(before, after)| before != after)
    })
}

/// One digest for these attributes. `None` if none of them is set, or if any is unknown.
fn digest_of(value: &Value, attributes: &Mask) -> Option<u64> {
    let (mut sum, mut is_known) = (None, true);
    value.each_leaf(Mask::NONE, |trail, leaf| {
        if trail.is_under(attributes) {
            is_known &= *leaf != Value::Unknown;
            let digest = leaf.scalar().map_or_else(|| fingerprint(leaf, Mask::NONE), |text| text.digest());
            sum = Some(mix(trail.path.0, digest).wrapping_add(sum.unwrap_or(0)));
        }
    });
    sum.filter(|_| is_known)
}

/// Each value that just one object and just one instance have is a vote for that pair, if its role is strong enough.
pub fn by_shared_value(
    assignment: &Assignment<'_>,
    group: &Group<'_>,
    is_strong_enough: fn(Role) -> bool,
) -> Vec<Pair> {
    let identities = assignment.identities;
    let old = index_unique_values(&group.priors, |prior| identities.of_prior(prior));
    let new = index_unique_values(&group.planned, |planned| identities.of_planned(planned));
    let mut votes = FxHashMap::<_, f64>::default();
    for (digest, planned, after) in new.iter() {
        if let Some((prior, before)) = old.get(digest)
            && is_strong_enough(identities.role(before, after, planned))
            && assignment.can_pair(prior, planned)
        {
            *votes.entry((prior, planned)).or_default() += 1.0;
        }
    }
    let propose = |&(prior, planned): &(PriorId, PlannedId)| {
        let pair = assignment.candidate(prior, planned, Evidence::Values);
        (pair.identity.role.is_in_key() || enough_names_agree(assignment, group, &pair)).then_some(pair)
    };
    parallel::map(&mutual_favourites(&votes), propose).flatten().collect()
}

/// Indexes those values of one side that are unique in their block, and that the other side has too.
fn index_unique_values<'v, 'a, Id: Copy + Eq>(
    ids: &[Id],
    values_of: impl Fn(Id) -> &'v [AttributeValue<'a>],
) -> UniqueIndex<Id, &'v AttributeValue<'a>> {
    let values = ids.iter().flat_map(|&id| values_of(id).iter().map(move |value| (value.digest, id, value)));
    values.filter(|(_, _, value)| value.is_on_other_side && value.is_unique).collect()
}

/// Whether at least as many names agree as differ.
fn enough_names_agree(assignment: &Assignment<'_>, group: &Group<'_>, pair: &Pair) -> bool {
    let conflicts = assignment.identities.conflicts(pair.prior, pair.planned);
    let differing = conflicts.iter().filter(|conflict| conflict.shows_names_differ()).count();
    if differing == 0 {
        return true;
    }
    let names = assignment.identities.shared(pair.prior, pair.planned).filter(|(role, _)| role.may_be_name());
    let agreeing: FxHashSet<u64> = names.clone().map(|(_, name)| loose_digest(name.leaf)).collect();
    // In a block with one instance, any text looks like a name, even a `vpc_id` that unrelated blocks share. So between
    // two such blocks, more names must agree than differ.
    let are_separate_blocks = group.is_across_names() && names.clone().all(|(_, name)| name.attribute.is_alone);
    if are_separate_blocks { agreeing.len() > differing } else { agreeing.len() >= differing }
}

/// The pairs that have a higher score than every other pair with the same object or the same instance, sorted.
pub fn mutual_favourites(scores: &FxHashMap<(PriorId, PlannedId), f64>) -> Vec<(PriorId, PlannedId)> {
    const ROUNDING: f64 = 1e-9;
    /// Keeps the top score of each object or instance, and whether two of its pairs tie for it.
    fn record<Id: Hash + Eq>(tops: &mut FxHashMap<Id, (f64, bool)>, id: Id, score: f64) {
        let (top, is_tied) = tops.entry(id).or_insert((0.0, false));
        if (score - *top).abs() < ROUNDING {
            *is_tied = true;
        } else if score > *top {
            *is_tied = false;
        }
        *top = top.max(score);
    }
    let (mut of_prior, mut of_planned) = (FxHashMap::default(), FxHashMap::default());
    for (&(prior, planned), &score) in scores {
        record(&mut of_prior, prior, score);
        record(&mut of_planned, planned, score);
    }
    let wins = |(top, is_tied): (f64, bool), score: f64| !is_tied && score > top - ROUNDING;
    let winners = scores
        .iter()
        .filter(|&((prior, planned), &score)| wins(of_prior[prior], score) && wins(of_planned[planned], score));
    winners.map(|(pair, _)| *pair).sorted_unstable().collect()
}

/// Pairs an instance with the only object that has all of its known values.
pub fn by_equal_values(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<Pair> {
    // Equal values choose nothing if there is no choice. The pass for an only candidate decides then.
    if group.is_lone() {
        return Vec::new();
    }
    let instances = assignment.instances;
    let propose = |&(prior, planned): &(PriorId, PlannedId)| {
        // An object that agrees with its present address too has no reason to leave it.
        let fits_where_it_is =
            instances[prior].planned_at.is_some_and(|present| present != planned && instances.agree(prior, present));
        (assignment.can_pair(prior, planned) && !fits_where_it_is)
            .then(|| assignment.candidate(prior, planned, Evidence::Values))
    };
    parallel::map(group.exact_matches(instances), propose).flatten().collect()
}

/// Equal values are better evidence if they account for a whole side of the group, since edits would hardly do that.
pub fn by_equal_values_for_all(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<Pair> {
    let is_for_all = group.exact_matches(assignment.instances).len() == group.priors.len().min(group.planned.len());
    if is_for_all { by_equal_values(assignment, group) } else { Vec::new() }
}
