//! Runs the passes to a fixed point.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::assignment::{Assignment, Pair};
use super::doubt::{Doubt, Evidence};
use super::hints::ResolvedHints;
use super::identity::{Role, key_contains};
use super::instances::{Planned, PlannedId, PriorId};
use super::limits::MOST_REFERENCE_ROUNDS;
use super::modules::{ModuleMapping, Modules};
use super::passes::{PASSES, Pass, chosen_digest};
use super::scope::{Group, groups};
use super::unpaired::is_another_secret;
use crate::model::change::Action;
use crate::model::value::Mask;
use crate::model::value::compare::differing_paths;

/// Returns the module mapping that holds at the end.
pub fn search<'a>(assignment: &mut Assignment<'a>, modules: &Modules<'a>, hints: &ResolvedHints) -> ModuleMapping<'a> {
    settle_given(assignment, hints);
    let (mut asked, mut links) = (FxHashSet::default(), 0);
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
            let round = Round { pass, modules, hints, is_last_resort };
            let due = groups.iter().filter(|group| !pass.is_fixed() || asked.insert((rank, group.digest)));
            let settled = round.run(assignment, due);
            if settled.is_empty() {
                continue;
            }
            if matches!(pass, Pass::References(..)) {
                links += 1;
                if links > MOST_REFERENCE_ROUNDS {
                    round.follow_references(assignment, &groups, settled);
                }
            }
            continue 'again;
        }
        return mapping;
    }
}

/// One pass, and what limits its proposals.
struct Round<'r, 'a> {
    pass: Pass,
    modules: &'r Modules<'a>,
    hints: &'r ResolvedHints,
    is_last_resort: bool,
}

impl<'a> Round<'_, 'a> {
    /// Returns the instances that it has paired.
    fn run<'g>(&self, assignment: &mut Assignment<'a>, groups: impl Iterator<Item = &'g Group<'a>>) -> Vec<PlannedId>
    where
        'a: 'g,
    {
        let mut settled = Vec::new();
        for group in groups {
            let mut proposals = self.pass.propose(assignment, group, self.hints);
            proposals.iter_mut().for_each(|pair| group.add_support(pair));
            retain_unrivalled(&mut proposals);
            proposals.retain(|pair| {
                let (from, to) = assignment.instances.addresses(pair.prior, pair.planned);
                (self.is_last_resort || !self.modules.is_crossing(&from.module, &to.module))
                    && is_admissible(assignment, pair, self.hints)
            });
            settled.extend(proposals.iter().map(|pair| pair.planned));
            proposals.into_iter().for_each(|pair| assignment.settle(pair));
        }
        settled
    }

    /// Runs again and again, each time only on the narrowest groups of what the last pairs are linked with.
    fn follow_references(&self, assignment: &mut Assignment<'a>, groups: &[Group<'a>], mut settled: Vec<PlannedId>) {
        let (references, mut narrowest) = (assignment.references, FxHashMap::default());
        for (position, group) in groups.iter().enumerate().rev() {
            narrowest.extend(group.planned.iter().map(|&planned| (planned, position)));
        }
        while !settled.is_empty() {
            let linked = settled.iter().flat_map(|&own| references.linked(own)).filter(|&own| assignment.is_free(own));
            let next: BTreeSet<usize> = linked.filter_map(|own| narrowest.get(&own).copied()).collect();
            settled = self.run(assignment, next.into_iter().map(|position| &groups[position]));
        }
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
    let differs_in = |chosen: &Mask| {
        let digests = chosen_digest(prior.value(), chosen).zip(chosen_digest(planned.value(), chosen));
        digests.is_some_and(|(before, after)| before != after)
    };
    let is_told_apart = hints.chosen.get(&prior.source.type_name).is_some_and(|chosen| chosen.iter().any(differs_in));
    // Updates in place are not turned into moves, a destroy and a create for a size that two members have in turn.
    let is_edit = pair.evidence == Evidence::Values
        && instances.is_edit_in_place(pair.planned)
        && role < if planned.is_held_by_position { Role::Detail } else { Role::Name };
    let is_toggle = instances.is_toggle(pair.prior, pair.planned) && role < Role::Key;
    let is_new_secret = pair.evidence == Evidence::Values
        && role < Role::Name
        && is_another_secret(instances, pair.prior, pair.planned);
    let is_against_hint =
        hints.removed.contains(&pair.prior) || hints.sends_elsewhere(prior.address(), planned.address());
    !(is_against_hint || is_new_secret || is_told_apart || is_edit || is_toggle)
}

/// Pairs what the hints and the old code say, and the objects that no evidence may move.
fn settle_given(assignment: &mut Assignment<'_>, hints: &ResolvedHints) {
    let instances = assignment.instances;
    for &(prior, planned, flag) in &hints.pairs {
        assignment.settle(assignment.candidate(prior, planned, Evidence::Hint(flag)));
    }
    for (prior, planned, item) in &hints.from_old_code {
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
