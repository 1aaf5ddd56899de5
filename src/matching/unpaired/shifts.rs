//! Finds the lists on `count` that may have shifted, although no move was found in them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::handovers;
use crate::address::{Address, Key};
use crate::matching::code::may_count_a_list;
use crate::matching::identity::{AttributeValue, index_templates};
use crate::matching::{Assignment, Block, Evidence, Outputs, Pair, PlannedId, PriorId, Suspicion};
use crate::model::value::Path;

pub fn find(assignment: &Assignment<'_>, removed: &FxHashSet<PriorId>) -> Vec<(PriorId, Suspicion)> {
    let (instances, member_of) = (assignment.instances, &assignment.members.first_of_member);
    // `--ignore` also marks a pair that only stays as hinted, but says nothing about which object belongs there.
    let is_placed_by_hint = |pair: &Pair| pair.rests_on_hint && pair.evidence != Evidence::Address;
    let is_settled =
        |&prior: &PriorId| assignment.is_moving(prior) || assignment.pair(prior).is_some_and(is_placed_by_hint);
    let is_list = |block: &&Block<'_>| block.planned.iter().any(|&planned| instances[planned].occupant_may_be_wrong);
    let lists: Vec<_> =
        instances.blocks.iter().filter(is_list).filter(|list| !list.priors.iter().any(is_settled)).collect();

    // For an object that stays, four things can show that it should be at another index. In this order, they are an
    // output, a name that goes to another index, a renumbered value, and a resource that it is handed over from.
    let outputs = Outputs::new(instances, &lists);
    let renumbered: FxHashMap<_, _> = lists.iter().flat_map(|list| renumbered_values(assignment, list)).collect();
    let handed_over = handovers::find(assignment, &lists);
    let shown_elsewhere_by = |prior: PriorId, planned: PlannedId| {
        let traded_name = || {
            let mut conflicts = assignment.identities.conflicts(prior, planned).into_iter();
            Some(conflicts.find(|conflict| conflict.is_traded && conflict.role.is_name())?.path)
        };
        let attribute = |path: Path| instances.attribute_name(prior, path);
        (outputs.trade(prior))
            .or_else(|| traded_name().map(attribute))
            .or_else(|| renumbered.get(&prior).copied().map(attribute))
            .or_else(|| Some(instances[*handed_over.get(&prior)?].address().to_string()))
    };

    // For an object that goes, the question is whether its member is really the one that left the list.
    let has_left = |prior: &PriorId| removed.contains(prior) || has_a_value_that_disappears(assignment, *prior);
    let members_that_left: FxHashSet<PriorId> =
        assignment.unpaired().filter(has_left).map(|prior| member_of[prior]).collect();

    let suspicion = |prior: PriorId| match assignment.planned_for(prior) {
        Some(planned) => shown_elsewhere_by(prior, planned).map(Suspicion::Traded),
        None if members_that_left.contains(&member_of[prior]) => None,
        None => is_dropped_tail(assignment, prior).then_some(Suspicion::AlikeList),
    };
    lists.iter().flat_map(|list| &list.priors).filter_map(|&prior| Some((prior, suspicion(prior)?))).collect()
}

/// Whether a value disappears with the object. A value that is built from its index does not count.
fn has_a_value_that_disappears(assignment: &Assignment<'_>, prior: PriorId) -> bool {
    let from_item = &assignment.instances.old_block(prior).tf_code.from_item;
    assignment.identities.of_prior(prior).iter().any(|value| {
        let is_from_index = value.follows_index() && !from_item.contains(value.path);
        value.attribute.is_set_on_both_sides && !value.is_on_other_side && !is_from_index
    })
}

/// Finds the values that are made of both a name and the index, and go to another index: `bob-1` becomes `bob-0`. It
/// returns the object that had each one, with the attribute. Only an object that stays can be reported as `Traded`, so
/// for a destroyed object it returns the one that gets the value instead.
fn renumbered_values(assignment: &Assignment<'_>, list: &Block<'_>) -> Vec<(PriorId, Path)> {
    let (instances, identities) = (assignment.instances, assignment.identities);
    let templates = |address: &Address, values: &[AttributeValue<'_>]| -> Vec<(Path, u64)> {
        let Some(index) = address.last_index() else { return Vec::new() };
        let names = values.iter().filter(|value| {
            let has_letters = value.leaf.scalar().is_some_and(|text| text.contains(char::is_alphabetic));
            value.is_unique && has_letters && !value.is_called_setting()
        });
        names.flat_map(|name| index_templates(name.leaf, index).map(|template| (name.path, template))).collect()
    };
    let before = |prior: PriorId| templates(instances[prior].address(), identities.of_prior(prior));
    let after = |planned: PlannedId| templates(instances[planned].address(), identities.of_planned(planned));

    // Each template that is new at some index, with the object that is there.
    let mut arriving = FxHashMap::default();
    for &planned in list.planned.iter().filter(|&&planned| !instances[planned].is_untouched()) {
        let occupant = instances[planned].occupant;
        let old: FxHashSet<_> = occupant.into_iter().flat_map(before).collect();
        arriving.extend(after(planned).into_iter().filter(|new| !old.contains(new)).map(|new| (new, occupant)));
    }
    let departure = |&prior: &PriorId| {
        let planned_at = instances[prior].planned_at;
        let remaining: FxHashSet<_> = planned_at.into_iter().flat_map(after).collect();
        let template @ (path, _) =
            before(prior).into_iter().find(|old| !remaining.contains(old) && arriving.contains_key(old))?;
        Some((if planned_at.is_some() { prior } else { arriving[&template]? }, path))
    };
    list.priors.iter().filter(|&&prior| !instances[prior].is_untouched()).filter_map(departure).collect()
}

/// Whether the object is destroyed only because its list got shorter. That is not so if the index before it is missing.
/// `tfrekey apply` has then shifted the list, and put the object past its end because it was the one that left.
fn is_dropped_tail(assignment: &Assignment<'_>, prior: PriorId) -> bool {
    let (instances, address) = (assignment.instances, assignment.instances[prior].address());
    let continues_list = |(level, key): (usize, &Key)| {
        let sibling = |index: u64| address.with_key_at(level, Key::Index(index));
        key.index().and_then(|index| index.checked_sub(1)).is_some_and(|previous| {
            instances.find_planned(&sibling(0)).is_some()
                && instances.find_prior_in_plan(&sibling(previous)).is_some()
                && may_count_a_list(instances.plan, &address.list_at(level))
        })
    };
    !instances.plan.is_partial
        && instances[prior].planned_at.is_none()
        && address.keys().enumerate().any(continues_list)
}
