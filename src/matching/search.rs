//! Runs the passes to a fixed point.

use rustc_hash::{FxHashMap, FxHashSet};

use super::assignment::{Assignment, Pair};
use super::doubt::{Doubt, Evidence};
use super::hints::ResolvedHints;
use super::identity::{Role, key_contains};
use super::instances::{Planned, PlannedId, PriorId};
use super::modules::{ModuleMapping, Modules};
use super::passes::{PASSES, Pass, chosen_digest};
use super::scope::groups;
use crate::model::change::Action;
use crate::model::value::Mask;
use crate::model::value::compare::differing_paths;

/// Returns the module mapping that holds at the end.
pub fn search<'a>(assignment: &mut Assignment<'a>, modules: &Modules<'a>, hints: &ResolvedHints) -> ModuleMapping<'a> {
    settle_given(assignment, hints);
    let mut asked = FxHashSet::default();
    // Until all else has failed, a module instance's index is not trusted, and nothing leaves one that remains.
    let mut is_last_resort = false;
    'again: loop {
        let mapping = ModuleMapping::new(assignment, modules, is_last_resort);
        let groups = groups(assignment, &mapping);
        for (rank, pass) in PASSES.into_iter().enumerate() {
            if pass == Pass::ModuleIndexes && !std::mem::replace(&mut is_last_resort, true) {
                asked.clear();
                continue 'again;
            }
            let mut has_progress = false;
            for group in groups.iter().filter(|group| !pass.is_fixed() || asked.insert((rank, group.digest))) {
                let mut proposals = pass.propose(assignment, group, hints);
                proposals.iter_mut().for_each(|pair| group.underpin(pair));
                retain_unrivalled(&mut proposals);
                proposals.retain(|pair| {
                    let (from, to) = assignment.instances.addresses(pair.prior, pair.planned);
                    (is_last_resort || !modules.is_crossing(&from.module, &to.module))
                        && is_admissible(assignment, pair, hints)
                });
                has_progress |= !proposals.is_empty();
                proposals.into_iter().for_each(|pair| assignment.settle(pair));
            }
            if has_progress {
                continue 'again;
            }
        }
        return mapping;
    }
}

fn retain_unrivalled(proposals: &mut Vec<Pair>) {
    let (mut priors, mut planned) = (FxHashMap::<PriorId, usize>::default(), FxHashMap::<PlannedId, usize>::default());
    for pair in proposals.iter() {
        *priors.entry(pair.prior).or_default() += 1;
        *planned.entry(pair.planned).or_default() += 1;
    }
    proposals.retain(|pair| priors[&pair.prior] == 1 && planned[&pair.planned] == 1);
}

/// "No refactor" is a candidate too, and these are the rules by which it wins.
fn is_admissible(assignment: &Assignment<'_>, pair: &Pair, hints: &ResolvedHints) -> bool {
    let instances = assignment.instances;
    let (prior, planned, role) = (&instances.priors[pair.prior], &instances.planned[pair.planned], pair.identity.role);
    if !assignment.allows(pair.prior, pair.planned) {
        return false;
    }
    if matches!(pair.evidence, Evidence::Hint(_)) || prior.planned_at == Some(pair.planned) {
        return true;
    }
    let differs_in = |(type_name, chosen): &(_, Mask)| {
        let digests = chosen_digest(prior.value(), chosen).zip(chosen_digest(planned.value(), chosen));
        *type_name == prior.source.type_name && digests.is_some_and(|(before, after)| before != after)
    };
    // Updates in place are not turned into moves, a destroy and a create for a size that two members have in turn.
    let is_edit = pair.evidence == Evidence::Values
        && instances.is_edit_in_place(pair.planned)
        && role < if planned.is_held_by_position { Role::Detail } else { Role::Name };
    let is_toggle = instances.is_toggle(pair.prior, pair.planned) && role < Role::Key;
    !(hints.removed.contains(&pair.prior) || hints.chosen.iter().any(differs_in) || is_edit || is_toggle)
}

/// Pairs what the hints and the old code say, and the objects that no evidence may move.
fn settle_given(assignment: &mut Assignment<'_>, hints: &ResolvedHints) {
    let instances = assignment.instances;
    for &(prior, planned, flag) in &hints.pairs {
        assignment.settle(assignment.candidate(prior, planned, Evidence::Hint(flag)));
    }
    for (prior, planned, item) in &hints.traced {
        if assignment.allows(*prior, *planned) && !hints.removed.contains(prior) {
            assignment.settle(assignment.candidate(*prior, *planned, Evidence::OldCode(item.clone())));
        }
    }
    for &(prior, planned) in &hints.crossings {
        if assignment.is_open(prior) && assignment.is_free(planned) {
            let mut pair = assignment.candidate(prior, planned, Evidence::Values);
            pair.identity = assignment.identities.identify_across_types(prior, planned);
            pair.doubts.push(Doubt::Provider);
            assignment.settle(pair);
        }
    }
    let remapped: FxHashSet<_> = hints.modules.iter().flat_map(|(from, to)| [&**from, &**to]).collect();
    for (id, planned) in instances.planned.iter_enumerated() {
        let Some(prior) = planned.occupant.filter(|&prior| assignment.allows(prior, id)) else { continue };
        let is_pinned = match planned.change.action {
            _ if hints.removed.contains(&prior) => false,
            _ if planned.address().module_prefixes().any(|module| remapped.contains(module)) => false,
            Action::NoOp => !(planned.is_held_by_position && instances.may_shift),
            Action::Update => !planned.is_held_by_position && !is_name_in_doubt(planned),
            _ => false,
        };
        if is_pinned {
            assignment.settle(assignment.candidate(prior, id, Evidence::Address));
        }
    }
}

/// Whether a key like `subnet-2` may be a position, or the update rewrites the object into what the key names.
fn is_name_in_doubt(planned: &Planned<'_>) -> bool {
    let changed = differing_paths(&planned.change.before, planned.value());
    let mut takes_name = false;
    planned.value().each_leaf(Mask::NONE, |trail, leaf| {
        takes_name |= trail.is_under(&changed) && key_contains(planned.address(), leaf)
    });
    takes_name || planned.address().key_names().any(|key| key.ends_with(|c: char| c.is_ascii_digit()))
}
