//! Makes the pairs: first those that are given, and then those that the passes find.
//!
//! Each new pair is evidence for others. So whenever a pass has made a pair, the passes start again from the strongest.
//! The search ends when none of them has anything to add.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::groups::groups;
use super::identity::key_contains;
use super::limits::MAX_REFERENCE_ROUNDS;
use super::modules::{ModuleEvidence, ModuleMapping, Modules};
use super::passes::{PASSES, Pass, differs_in_matched_attributes};
use super::secrets::is_different_secret;
use super::{Assignment, Doubt, Evidence, Group, Pair, Planned, PlannedId, ResolvedHints};
use crate::model::change::Action;
use crate::model::value::Mask;
use crate::model::value::compare::differing_paths;

/// Fills the assignment, and returns where each module instance has gone.
pub fn search<'a>(assignment: &mut Assignment<'a>, modules: &Modules<'a>, hints: &ResolvedHints) -> ModuleMapping<'a> {
    add_given_pairs(assignment, hints);
    keep_undisputed_occupants(assignment, hints);
    let mut search = Search { modules, hints, is_in_last_phase: false };
    // The position of a pass and the digest of a group, for each group that this pass has seen in this phase.
    let mut already_run = FxHashSet::default();
    let mut reference_rounds = 0;
    'restart: loop {
        let mapping = ModuleMapping::new(assignment, modules, search.is_in_last_phase);
        let groups = groups(assignment, &mapping);
        for (position, pass) in PASSES.into_iter().enumerate() {
            if pass.is_last_resort() && !search.is_in_last_phase {
                search.is_in_last_phase = true;
                already_run.clear();
                continue 'restart;
            }
            let mut groups_to_see: Vec<_> = groups.iter().collect();
            if pass.runs_once_per_phase() {
                groups_to_see.retain(|group| already_run.insert((position, group.digest)));
            }
            let paired = search.run(pass, assignment, groups_to_see.into_iter());
            if paired.is_empty() {
                continue;
            }
            if matches!(pass, Pass::References(..)) {
                reference_rounds += 1;
                if reference_rounds > MAX_REFERENCE_ROUNDS {
                    search.follow_chain(pass, assignment, &groups, paired);
                }
            }
            continue 'restart;
        }
        return mapping;
    }
}

struct Search<'s, 'a> {
    modules: &'s Modules<'a>,
    hints: &'s ResolvedHints,
    /// Whether all better evidence is used up. Only then is `module.m[1]` assumed to be the same instance before and
    /// after, and only then may an object leave one remaining module instance for another.
    is_in_last_phase: bool,
}

impl<'a> Search<'_, 'a> {
    /// Runs one pass on these groups, and returns the instances that it has paired.
    fn run<'g>(
        &self,
        pass: Pass,
        assignment: &mut Assignment<'a>,
        groups: impl Iterator<Item = &'g Group<'g>>,
    ) -> Vec<PlannedId> {
        let mut paired = Vec::new();
        for group in groups {
            let mut proposals = pass.propose(assignment, group, self.hints);
            drop_competing(&mut proposals);
            proposals.retain(|pair| self.passes_common_checks(assignment, pair));
            for mut pair in proposals {
                // The pair holds only if the object really belongs in the group's module instance.
                match group.module_evidence {
                    ModuleEvidence::Pair(support) => pair.rests_on.push(support),
                    ModuleEvidence::Hint => pair.rests_on_hint = true,
                    ModuleEvidence::SameAddress => {}
                }
                paired.push(pair.planned);
                assignment.add(pair);
            }
        }
        paired
    }

    /// Follows a long chain of references to its end, without a restart for each link. The pass runs again and again,
    /// each time only on the narrowest groups of the instances that are linked with the last pairs.
    fn follow_chain(
        &self,
        pass: Pass,
        assignment: &mut Assignment<'a>,
        groups: &[Group<'a>],
        mut last: Vec<PlannedId>,
    ) {
        let (references, mut narrowest_group) = (assignment.references, FxHashMap::default());
        for (position, group) in groups.iter().enumerate().rev() {
            narrowest_group.extend(group.planned.iter().map(|&planned| (planned, position)));
        }
        while !last.is_empty() {
            let linked = last.iter().flat_map(|&planned| references.linked(planned));
            let free = linked.filter(|&planned| assignment.is_free(planned));
            let next: BTreeSet<usize> = free.filter_map(|planned| narrowest_group.get(&planned).copied()).collect();
            last = self.run(pass, assignment, next.into_iter().map(|position| &groups[position]));
        }
    }

    /// The checks that apply to the proposals of every pass.
    fn passes_common_checks(&self, assignment: &Assignment<'_>, pair: &Pair) -> bool {
        let (object, instance) = (&assignment.instances[pair.prior], &assignment.instances[pair.planned]);
        let changes_module_instance_too_early = !self.is_in_last_phase
            && self.modules.are_both_lasting(&object.address().module, &instance.address().module);
        if changes_module_instance_too_early || !assignment.can_pair(pair.prior, pair.planned) {
            return false;
        }
        if matches!(pair.evidence, Evidence::Hint(_)) || object.planned_at == Some(pair.planned) {
            return true;
        }
        let is_against_hint = self.hints.removed.contains(&pair.prior)
            || self.hints.sends_elsewhere(object.address(), instance.address())
            || differs_in_matched_attributes(object, instance, self.hints);
        !is_against_hint && !plan_explains_it_better(assignment, pair)
    }
}

/// Drops every proposal that shares its object or its instance with another. A tie stays a tie.
fn drop_competing(proposals: &mut Vec<Pair>) {
    let per_object = proposals.iter().counts_by_with_hasher(|pair| pair.prior, FxBuildHasher);
    let per_instance = proposals.iter().counts_by_with_hasher(|pair| pair.planned, FxBuildHasher);
    proposals.retain(|pair| per_object[&pair.prior] == 1 && per_instance[&pair.planned] == 1);
}

/// Whether the plan as it stands is a better explanation than this move.
fn plan_explains_it_better(assignment: &Assignment<'_>, pair: &Pair) -> bool {
    let (instances, role) = (assignment.instances, pair.identity.role);
    let is_found_by_values = pair.evidence == Evidence::Values;

    // Sizes that go from `small, medium` to `medium, large` are two updates, and not a shift. It takes more than a
    // setting to move an object within a list, and it takes a name to displace an object that is keyed by name.
    let outweighs_update =
        if instances[pair.planned].occupant_may_be_wrong { role.tells_apart() } else { role.is_name() };
    let is_edit = is_found_by_values && instances.is_edit_in_place(pair.planned) && !outweighs_update;

    // `blue[0]` is switched off and `green[0]` on. They are two objects, unless a shared value is in the key or the id.
    let is_toggle = instances.is_toggle(pair.prior, pair.planned) && !role.is_in_key();

    // An RSA key goes, and an ECDSA key comes in another block. No move could keep the old one.
    let is_new_secret =
        is_found_by_values && !role.is_name() && is_different_secret(instances, pair.prior, pair.planned);
    is_edit || is_toggle || is_new_secret
}

/// Adds the pairs that the hints, the old code and earlier plans give, in that order of precedence.
fn add_given_pairs(assignment: &mut Assignment<'_>, hints: &ResolvedHints) {
    for &(prior, planned, flag) in &hints.pairs {
        assignment.add(assignment.candidate(prior, planned, Evidence::Hint(flag)));
    }
    for (prior, planned, item) in &hints.from_old_code {
        if assignment.can_pair(*prior, *planned) && !hints.removed.contains(prior) {
            assignment.add(assignment.candidate(*prior, *planned, Evidence::OldCode(item.clone())));
        }
    }
    for &(prior, planned) in &hints.type_or_provider_changes {
        if assignment.is_unpaired(prior) && assignment.is_free(planned) && !assignment.is_forbidden(prior, planned) {
            let mut pair = assignment.candidate(prior, planned, Evidence::Values);
            pair.identity = assignment.identities.identify_across_types(prior, planned);
            pair.doubts.push(Doubt::Provider);
            assignment.add(pair);
        }
    }
}

/// Pairs the objects that are plainly at the right address, so that no pass can move them.
fn keep_undisputed_occupants(assignment: &mut Assignment<'_>, hints: &ResolvedHints) {
    let instances = assignment.instances;
    let hinted_modules = hints.hinted_modules();
    for (planned, instance) in instances.planned.iter_enumerated() {
        let Some(prior) = instance.occupant.filter(|&prior| assignment.can_pair(prior, planned)) else { continue };
        let is_hinted = hints.removed.contains(&prior)
            || instance.address().module_prefixes().any(|module| hinted_modules.contains(module));
        let is_undisputed = match instance.change.action {
            Action::NoOp => !(instance.occupant_may_be_wrong && instances.may_shift),
            Action::Update => !instance.occupant_may_be_wrong && !may_be_misplaced(instance),
            _ => false,
        };
        if is_undisputed && !is_hinted {
            assignment.add(assignment.candidate(prior, planned, Evidence::Address));
        }
    }
}

/// Whether an object that is keyed by name and updated in place may still be under the wrong key.
fn may_be_misplaced(instance: &Planned<'_>) -> bool {
    // If an update *changes* `name` to "ann" at `["ann"]`, the occupant had another name, and so may not be Ann's.
    let changed = differing_paths(&instance.change.before, instance.value());
    let mut takes_name_from_key = false;
    instance.value().each_leaf(Mask::NONE, |trail, leaf| {
        takes_name_from_key |= trail.is_under(&changed) && key_contains(instance.address(), leaf)
    });
    // A key such as `subnet-2` may be made from a position, and then shifts like an index.
    takes_name_from_key || instance.address().key_names().any(|key| key.ends_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::matching::{Matching, VerificationFacts};
    use crate::model::hints::Hints;
    use crate::model::plan::Plan;

    fn change(key: Value, action: &str, side: &str, owner: &str, host: &str) -> Value {
        json!({"address": format!("t.db[{key}]"), "mode": "managed", "type": "t", "name": "db", "index": key,
            "provider_name": "p", "change": {"actions": [action], side: {"owner": owner, "host": host}}})
    }

    #[test]
    fn a_refuted_change_of_type_or_provider_is_not_made_again() {
        let changes = [
            change(json!(0), "delete", "before", "ann", "red"),
            change(json!(1), "delete", "before", "bob", "blue"),
            change(json!("ann"), "create", "after", "ann", "red"),
            change(json!("cy"), "create", "after", "cy", "blue"),
        ];
        let plan = json!({"format_version": "1.2", "terraform_version": "1.15.5", "resource_changes": changes});
        let plan = Plan::from_json(plan.to_string()).unwrap();
        let bob_to_cy = ("t.db[1]".parse().unwrap(), r#"t.db["cy"]"#.parse().unwrap());
        let verification =
            VerificationFacts { type_or_provider_changes: vec![bob_to_cy], ..VerificationFacts::default() };
        let matching = Matching::new(&plan, None, &Hints::default(), &verification).unwrap();
        assert_eq!((matching.moves().count(), matching.refuted.len(), matching.warnings.len()), (1, 1, 0));
    }
}
