//! Checks whether Terraform will keep an object after its move. A second plan settles all of these doubts.

use rustc_hash::FxHashSet;

use crate::address::Address;
use crate::base::parallel;
use crate::base::text::words::contains_words;
use crate::matching::mask::UnknownAttribute;
use crate::matching::provider::ProviderConfiguration;
use crate::matching::references::Strength;
use crate::matching::references::checks::{Check, Checks, Outcome};
use crate::matching::{Assignment, ByPrior, Doubt, Evidence, Instances, Modules, Pair, PlannedId, PriorId};
use crate::model::change::Action;
use crate::model::value::Mask;
use crate::model::value::compare::same_order;

/// Adds these doubts to the pairs, and passes every doubt on to the pairs that depend on it.
///
/// Returns the objects that the moves spare a change. A proxy that stays, for example, is replaced in the plan only
/// because the database that it refers to would be recreated.
pub fn judge_replacements(assignment: &mut Assignment<'_>, modules: &Modules<'_>) -> FxHashSet<PriorId> {
    let instances = assignment.instances;
    let is_changed = |pair: &&Pair| !instances[pair.prior].is_untouched() || assignment.is_moving(pair.prior);
    let pairs: Vec<&Pair> =
        assignment.pairs().filter(|pair| !matches!(pair.evidence, Evidence::Hint(_))).filter(is_changed).collect();
    let examine = |pair: &&Pair| {
        let (checks, is_moving) = (checks(assignment, pair), assignment.is_moving(pair.prior));
        let doubt = is_moving.then(|| doubt(assignment, modules, pair, &checks)).flatten();
        (doubt, !is_moving && is_spared(assignment, pair, &checks), dependencies(assignment, pair, &checks))
    };

    let (mut doubts, mut dependents) = (instances.by_prior(None), instances.by_prior(Vec::new()));
    let mut spared = FxHashSet::default();
    // The objects that may be replaced or wrongly moved. Whatever depends on one of them is in doubt too.
    let contradicted = assignment.pairs().filter(|pair| pair.doubts.iter().any(Doubt::is_against_hint));
    let mut unsure: Vec<PriorId> = contradicted.map(|pair| pair.prior).collect();
    for (pair, (doubt, is_spared, dependencies)) in pairs.iter().zip(parallel::map(&pairs, examine)) {
        let (change, is_moving) = (instances[pair.prior].change, assignment.is_moving(pair.prior));
        let is_replaced = change.action == Action::Replace;
        let is_unsure = match is_moving {
            true => doubt.is_some() || !pair.doubts.is_empty(),
            false => is_replaced && !is_spared && !change.is_tainted,
        };
        unsure.extend(is_unsure.then_some(pair.prior));
        spared.extend(is_spared.then_some(pair.prior));
        if is_moving || is_replaced {
            dependencies.into_iter().for_each(|dependency| dependents[dependency].push(pair.prior));
        }
        doubts[pair.prior] = doubt;
    }
    pass_on(assignment, unsure, &dependents, &mut doubts);
    // An object is still spared if it depends on a `likely` move, since that is made too. It is not if it depends on an
    // object that is replaced.
    spared.retain(|&prior| !matches!(doubts[prior], Some(Doubt::RestsOn { is_moving: false, .. })));

    for (pair, doubt) in assignment.by_prior.iter_mut().zip(doubts) {
        if let Some(pair) = pair {
            pair.doubts.extend(doubt);
        }
    }
    spared
}

/// The references that matter here. Incoming ones are checked only for a move that was not found by its values.
fn checks<'a>(assignment: &Assignment<'a>, pair: &Pair) -> Checks<'a> {
    match pair.evidence == Evidence::Values || !assignment.is_moving(pair.prior) {
        true => assignment.check_outgoing_references(pair.prior, pair.planned),
        false => assignment.check_references(pair.prior, pair.planned),
    }
}

/// The objects that a pair was found through, and those that its instance takes values from.
fn dependencies(assignment: &Assignment<'_>, pair: &Pair, checks: &Checks<'_>) -> Vec<PriorId> {
    let confirmed_targets = checks.agreeing().filter(|(check, _)| !check.is_incoming).map(|(_, target)| target);
    let confirmed = checks.confirmed_attributes();
    let other_links =
        assignment.references.outgoing[pair.planned].iter().filter(|link| !confirmed.contains(&link.attribute));
    let other_targets = other_links.flat_map(|link| &link.targets).filter_map(|&target| assignment.prior_at(target));
    confirmed_targets.chain(other_targets).chain(pair.rests_on.iter().copied()).collect()
}

/// Gives a doubt to all that depends on an unsure object, directly or through others.
fn pass_on(
    assignment: &Assignment<'_>,
    mut unsure: Vec<PriorId>,
    dependents: &ByPrior<Vec<PriorId>>,
    doubts: &mut ByPrior<Option<Doubt>>,
) {
    let mut reached: FxHashSet<PriorId> = unsure.iter().copied().collect();
    while let Some(prior) = unsure.pop() {
        // An object that stays may itself be unsure because of a move. If not, it is unsure because it is replaced.
        let is_due_to_move =
            assignment.is_moving(prior) || matches!(doubts[prior], Some(Doubt::RestsOn { is_moving: true, .. }));
        for &dependent in dependents[prior].iter().filter(|&&dependent| reached.insert(dependent)) {
            doubts[dependent] = Some(Doubt::RestsOn {
                address: assignment.instances[prior].real_address.clone(),
                is_moving: is_due_to_move,
            });
            unsure.push(dependent);
        }
    }
}

/// The first reason why a moved object may still be replaced.
fn doubt(assignment: &Assignment<'_>, modules: &Modules<'_>, pair: &Pair, checks: &Checks<'_>) -> Option<Doubt> {
    let instances = assignment.instances;
    let (object, instance) = (&instances[pair.prior], &instances[pair.planned]);
    let agree = instances.agree(pair.prior, pair.planned);
    // With a hint, the user has said that these are one object, whatever happens to its values.
    if !agree && !pair.rests_on_hint && !instances.agree_apart_from_ignore_changes(pair.prior, pair.planned) {
        Some(Doubt::ValuesDiffer)
    } else if agree && !same_order(object.value(), instance.value(), instances.skipped(pair.planned)) {
        // Only the order differs. The order of a set never does, so this is a list, and it really changes.
        Some(Doubt::ListOrder)
    } else if may_change_provider(instances, pair) {
        Some(Doubt::Provider)
    } else if !pair.rests_on_hint && modules.are_both_lasting(&object.address().module, &instance.address().module) {
        Some(Doubt::OtherModuleInstance)
    } else {
        reference_doubt(assignment, pair, checks)
    }
}

fn may_change_provider(instances: &Instances<'_>, pair: &Pair) -> bool {
    let (object, instance) = (&instances[pair.prior], &instances[pair.planned]);
    let outermost_call = |address: &Address| address.module.first().map(|call| call.name.clone());
    let call = outermost_call(object.address());
    match (&object.provider, &instances.new_block(pair.planned).provider) {
        // The plan does not show which instance of a provider is used, but the resource's key usually names it.
        (ProviderConfiguration::Instance { key, .. }, _) => {
            !instance.address().key_names().any(|name| contains_words(name, key))
        }
        (ProviderConfiguration::Root(from), ProviderConfiguration::Root(to)) => from != to,
        // One of the two is unknown. Within one block or one module call, it is taken to stay the same.
        _ if object.block == instance.block || (call.is_some() && call == outermost_call(instance.address())) => false,
        (ProviderConfiguration::Root(Some(_alias)), _) => true,
        _ => instances.plan.configuration.has_several(instance.change.provider_name()),
    }
}

/// A reference that leads to another object than before usually forces a replacement.
fn reference_doubt(assignment: &Assignment<'_>, pair: &Pair, checks: &Checks<'_>) -> Option<Doubt> {
    let (instances, confirmed) = (assignment.instances, checks.confirmed_attributes());

    // One confirmed link settles its attribute, unless a link that is more than a guess conflicts.
    let is_unsettled = |check: &&Check<'_>| match check.outcome {
        Outcome::Agrees(_) => false,
        Outcome::Conflicts => check.link.strength > Strength::Guess || !confirmed.contains(&check.link.attribute),
        Outcome::Pending => !confirmed.contains(&check.link.attribute),
    };
    if let Some(check) = checks.0.iter().find(is_unsettled) {
        return Some(Doubt::OtherReference { attribute: check.link.attribute.clone(), is_incoming: check.is_incoming });
    }

    // Wherever the old value came from, it cannot have come from an object that is yet to be created.
    let is_created = |&target: &PlannedId| {
        let has_occupant_that_stays =
            instances[target].occupant.is_some_and(|occupant| assignment.is_unpaired(occupant));
        assignment.is_free(target) && !has_occupant_that_stays
    };
    let mut links = assignment.references.outgoing[pair.planned].iter();
    if let Some(link) = links.find(|link| !confirmed.contains(&link.attribute) && link.targets.iter().all(is_created)) {
        let target = instances[link.targets[0]].address().clone();
        return Some(Doubt::NewReference { attribute: link.attribute.clone(), target });
    }

    let mut by_attribute =
        instances.mask(pair.planned).possible_references.chunk_by(|left, right| left.attribute == right.attribute);
    let unknowns = by_attribute
        .find(|unknowns| !confirmed.contains(&unknowns[0].attribute) && may_change(assignment, pair, unknowns))?;
    Some(Doubt::Unknown { attribute: unknowns[0].attribute.clone() })
}

/// Whether these unknown values, which all lie in one attribute, may turn out to differ from the old ones.
fn may_change(assignment: &Assignment<'_>, pair: &Pair, unknowns: &[UnknownAttribute]) -> bool {
    let (instances, references, attribute) = (assignment.instances, assignment.references, &unknowns[0].attribute);
    // They may if the old value came from an object that does not simply stay.
    let is_in_flux = |target: PriorId| {
        assignment.is_unpaired(target)
            || assignment.is_moving(target)
            || instances[target].change.action == Action::Replace
    };
    // They also may if a value was set, and the new one comes from a resource that we cannot name.
    let was_set = || {
        let (paths, mut was_set) = (unknowns.iter().map(|value| value.path).collect(), false);
        instances[pair.prior].value().each_leaf(Mask::NONE, |trail, _| was_set |= trail.is_under(&paths));
        was_set
    };
    references.held_at(pair.prior, attribute).any(is_in_flux)
        || (references.has_unknown_source(pair.planned, instances[pair.planned].block, attribute) && was_set())
}

/// Whether the plan changes an object that stays only because it expects a neighbour to be recreated.
fn is_spared(assignment: &Assignment<'_>, pair: &Pair, checks: &Checks<'_>) -> bool {
    let change = assignment.instances[pair.planned].change;
    let is_replaced_anyway = change.is_tainted || change.reason.as_deref() == Some("replace_by_request");
    checks.agreeing().next().is_some()
        && !is_replaced_anyway
        && assignment.instances.agree(pair.prior, pair.planned)
        && reference_doubt(assignment, pair, checks).is_none()
}
