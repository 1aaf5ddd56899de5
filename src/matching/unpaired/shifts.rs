//! Finds lists that may have shifted although nothing moves.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::matching::assignment::{Assignment, Pair};
use crate::matching::code::may_count_a_list;
use crate::matching::doubt::{Evidence, Suspicion};
use crate::matching::identity::words::Meaning;
use crate::matching::identity::{Feature, Role, templates};
use crate::matching::instances::{Block, PlannedId, PriorId};
use crate::matching::outputs::{Outputs, traded_by_holders};
use crate::model::address::{Address, Key};
use crate::model::value::Path;

/// The staying objects that something gives to another index, and the last ones of lists of alike instances.
pub fn find(assignment: &Assignment<'_>, removed: &FxHashSet<PriorId>) -> Vec<(PriorId, Suspicion)> {
    let (instances, identities, members) = (assignment.instances, assignment.identities, assignment.members);
    let mut found = Vec::new();
    // `--ignore` says nothing about who belongs at an address.
    let is_hinted = |pair: &Pair| pair.is_hinted && pair.evidence != Evidence::Address;
    let still = instances.blocks.iter().filter(|block| {
        let is_list = block.planned.iter().any(|&own| instances.planned[own].is_held_by_position);
        is_list
            && !block.priors.iter().any(|&own| assignment.is_moving(own) || assignment.pair(own).is_some_and(is_hinted))
    });
    let still: Vec<_> = still.collect();
    let outputs = Outputs::new(instances, &still);
    // If any value of its member goes with it, the last one is not like the others.
    let is_unlike = |&prior: &PriorId| {
        let from_item = &instances.blocks[instances.priors[prior].block].written.from_item;
        let is_positional = |value: &Feature<'_>| value.attribute.is_numbered() && !from_item.contains(value.path);
        let mut values = identities.of_prior(prior).iter();
        removed.contains(&prior)
            || values.any(|value| value.attribute.is_compared && !value.is_kept && !is_positional(value))
    };
    let open = || instances.priors.indices().filter(|&prior| assignment.is_open(prior));
    let known: FxHashSet<PriorId> =
        open().filter(|own| is_unlike(own) || outputs.drops(*own)).map(|own| members.of[own]).collect();
    let renumbered: FxHashMap<_, _> = still.iter().flat_map(|block| renumbered(assignment, block)).collect();
    let handed_on = traded_by_holders(assignment, &still);
    for prior in still.iter().flat_map(|block| &block.priors).copied() {
        let traded = |planned| {
            let mut conflicts = identities.conflicts(prior, planned).into_iter();
            let conflict = conflicts.find(|conflict| conflict.is_traded && conflict.role >= Role::Name);
            let path = conflict.map(|conflict| conflict.path).or(renumbered.get(&prior).copied())?;
            Some(instances.attribute_name(prior, path))
        };
        let suspicion = match assignment.planned_for(prior) {
            Some(planned) => (outputs.trade(prior).or_else(|| traded(planned)))
                .or_else(|| Some(instances.priors[*handed_on.get(&prior)?].address().to_string()))
                .map(Suspicion::Traded),
            None => (!known.contains(&members.of[prior]) && ends_alike_list(assignment, prior))
                .then_some(Suspicion::AlikeList),
        };
        found.extend(suspicion.map(|suspicion| (prior, suspicion)));
    }
    found
}

/// The objects with a value that leaves their index, and arrives at another with that index in it: `bob-1` becomes
/// `bob-0`. If the object is destroyed, the one at the other index stands for it. Only text can name a member.
fn renumbered(assignment: &Assignment<'_>, block: &Block<'_>) -> Vec<(PriorId, Path)> {
    let (instances, identities) = (assignment.instances, assignment.identities);
    let stems = |address: &Address, values: &[Feature<'_>]| -> Vec<(Path, u64)> {
        let Some(index) = address.last_index() else { return Vec::new() };
        let may_name = |value: &&Feature<'_>| {
            let has_letters = value.leaf.scalar().is_some_and(|text| text.contains(char::is_alphabetic));
            value.is_unique && has_letters && value.attribute.meaning != Meaning::Setting
        };
        let values = values.iter().filter(may_name);
        values.flat_map(|value| templates(value.leaf, index).map(|stem| (value.path, stem))).collect()
    };
    let before = |prior: PriorId| stems(instances.priors[prior].address(), identities.of_prior(prior));
    let after = |planned: PlannedId| stems(instances.planned[planned].address(), identities.of_planned(planned));
    let mut arrivals = FxHashMap::default();
    for &planned in block.planned.iter().filter(|&&planned| !instances.planned[planned].is_untouched()) {
        let occupant = instances.planned[planned].occupant;
        let had = FxHashSet::from_iter(occupant.into_iter().flat_map(before));
        arrivals.extend(after(planned).into_iter().filter(|stem| !had.contains(stem)).map(|stem| (stem, occupant)));
    }
    let find = |&prior: &PriorId| {
        let planned_at = instances.priors[prior].planned_at;
        let kept = FxHashSet::from_iter(planned_at.into_iter().flat_map(after));
        let stem = before(prior).into_iter().find(|stem| !kept.contains(stem) && arrivals.contains_key(stem))?;
        Some((planned_at.map(|_| prior).or(arrivals[&stem])?, stem.0))
    };
    let changed = block.priors.iter().filter(|&&prior| !instances.priors[prior].is_untouched());
    changed.filter_map(find).collect()
}

/// Whether its index goes only because a list got shorter. One that was set aside lies beyond a gap.
fn ends_alike_list(assignment: &Assignment<'_>, prior: PriorId) -> bool {
    let (instances, address) = (assignment.instances, assignment.instances.priors[prior].address());
    let follows_list = |(level, key): (usize, &Key)| {
        let sibling = |index: u64| address.with_key_at(level, Key::Index(index));
        key.index().and_then(|index| index.checked_sub(1)).is_some_and(|before| {
            instances.find_planned(&sibling(0)).is_some()
                && instances.find_planned_prior(&sibling(before)).is_some()
                && may_count_a_list(instances.plan, &address.list_at(level))
        })
    };
    !instances.plan.is_partial
        && instances.priors[prior].planned_at.is_none()
        && address.keys().enumerate().any(follows_list)
}
