//! Looks at each pair again once all are known, and lowers its confidence wherever a doubt remains.

use rustc_hash::{FxHashMap, FxHashSet};

use super::assignment::{Assignment, Basis, Pair};
use super::doubts::{Doubts, has_leaf};
use super::instances::{Instances, PlannedId, PriorId};
use super::modules::{ModuleMapping, Modules};
use super::references::{Link, Strength};
use crate::read::change::Action;
use crate::report::Confidence;
use crate::text::Text;
use crate::value::compare::agrees;
use crate::value::{Mask, Value};

/// The moves that only their surroundings supported, and that those surroundings now speak against.
pub fn refuted_pairs(assignment: &Assignment<'_>) -> Vec<(PriorId, PlannedId)> {
    let is_refuted = |pair: &&Pair| {
        let verdict = assignment.verdict(pair.prior, pair.planned);
        if pair.reason.basis != Basis::Alone {
            return verdict.refutes();
        }
        // Still pending, the two refer to a leaver and a newcomer.
        let is_stranded = verdict.agreeing().next().is_none() && !verdict.0.is_empty();
        let is_anonymous = || !has_leaf(assignment.instances, pair.planned, |leaf, _| matches!(leaf, Value::Text(_)));
        verdict.conflicts(Strength::SameKey) || ((verdict.refutes() || is_stranded) && is_anonymous())
    };
    let weak = assignment
        .pairs()
        .filter(|pair| assignment.is_moving(pair.prior) && matches!(pair.reason.basis, Basis::Context | Basis::Alone));
    weak.filter(is_refuted).map(|pair| (pair.prior, pair.planned)).collect()
}

/// Returns the pairs by object, and the objects that stay and are healed by their neighbours' moves.
pub fn grade(
    assignment: Assignment<'_>,
    modules: &Modules<'_>,
    mapping: &ModuleMapping<'_>,
    ignored: &FxHashMap<Text, Mask>,
) -> (Vec<Option<Pair>>, FxHashSet<PriorId>) {
    let instances = assignment.instances;
    let grader = Doubts::new(&assignment, modules, mapping);
    let mut doubts: Vec<Option<String>> = vec![None; instances.priors.len()];
    let mut dependents = vec![Vec::new(); instances.priors.len()];
    let mut spared = FxHashSet::default();
    let mut doubted = Vec::new();
    for pair in assignment.pairs().filter(|pair| pair.reason.basis != Basis::Hint) {
        let is_moving = assignment.is_moving(pair.prior);
        let action = instances.planned[pair.planned].change.action;
        if !is_moving && action == Action::NoOp {
            continue;
        }
        let verdict = grader.verdict(pair);
        // A referrer's doubts are a lone object's too, since nothing else speaks for it.
        let ties = verdict.agreeing().filter(|(check, _)| !check.is_backwards || pair.reason.basis == Basis::Alone);
        let neighbours: Vec<PriorId> = ties.map(|(_, other)| other).collect();
        let is_doubted = if is_moving {
            doubts[pair.prior] = (pair.reason.confidence != Confidence::Likely).then(|| grader.doubt(pair)).flatten();
            doubts[pair.prior].is_some() || pair.reason.confidence == Confidence::Likely
        } else {
            let is_spared = !neighbours.is_empty() && grader.is_spared(pair);
            spared.extend(is_spared.then_some(pair.prior));
            // Whatever holds the values of a replaced object changes with it.
            action == Action::Replace && !is_spared && !instances.priors[pair.prior].change.is_tainted
        };
        doubted.extend(is_doubted.then_some(pair.prior));
        if is_moving || action == Action::Replace {
            let is_silent = |link: &&Link| verdict.agreeing().all(|(check, _)| check.link.attribute != link.attribute);
            let targets =
                assignment.references.outgoing[pair.planned].iter().filter(is_silent).flat_map(|link| &link.targets);
            let supports = neighbours.iter().chain(&pair.reason.rests_on).copied();
            supports
                .chain(targets.filter_map(|&target| assignment.prior_at(target)))
                .for_each(|other| dependents[other].push(pair.prior));
        }
    }
    let is_doubted = spread(&assignment, doubted, &dependents, &mut doubts);
    spared.retain(|&prior| {
        instances.priors[prior].change.action != Action::Replace
            || !is_doubted.contains(&prior)
            || rests_on_moves(&assignment, prior)
    });

    let edits: FxHashSet<PriorId> = assignment
        .pairs()
        .filter(|pair| assignment.is_moving(pair.prior) && grader.displacement_doubt(pair).is_some())
        .map(|pair| pair.prior)
        .collect();
    let mut pairs = assignment.into_pairs();
    for (pair, doubt) in pairs.iter_mut().zip(doubts).filter_map(|(pair, doubt)| Some((pair.as_mut()?, doubt))) {
        pair.reason.may_be_edit = edits.contains(&pair.prior);
        if doubt.is_some() {
            pair.reason.doubt = doubt;
            pair.reason.confidence = Confidence::Likely;
        } else if pair.reason.confidence == Confidence::Certain && is_due_to_ignoring(instances, pair, ignored) {
            pair.reason.remark =
                [&pair.reason.remark, "--ignore"].join("; ").trim_start_matches("; ").to_owned().into();
            pair.reason.confidence = Confidence::Told;
        }
    }
    (pairs, spared)
}

/// Passes doubt on to everything that rests on a doubted object, and returns all that are doubted then.
fn spread(
    assignment: &Assignment<'_>,
    mut doubted: Vec<PriorId>,
    dependents: &[Vec<PriorId>],
    doubts: &mut [Option<String>],
) -> FxHashSet<PriorId> {
    let mut reached: FxHashSet<PriorId> = doubted.iter().copied().collect();
    while let Some(prior) = doubted.pop() {
        for &dependent in dependents[prior].iter().filter(|&&dependent| reached.insert(dependent)) {
            let fate = if assignment.is_moving(prior) { "moves as found" } else { "is not replaced" };
            doubts[dependent] = Some(format!("only if {} {fate}", assignment.instances.priors[prior].source));
            doubted.push(dependent);
        }
    }
    reached
}

/// Whether all that a staying object waits for are moves, which are made even if they are only likely.
fn rests_on_moves(assignment: &Assignment<'_>, prior: PriorId) -> bool {
    let is_kept = |other: PriorId| {
        assignment.is_moving(other) || assignment.instances.priors[other].change.action != Action::Replace
    };
    assignment
        .planned_for(prior)
        .is_some_and(|planned| assignment.forward_verdict(prior, planned).agreeing().all(|(_, other)| is_kept(other)))
}

fn is_due_to_ignoring(instances: &Instances<'_>, pair: &Pair, ignored: &FxHashMap<Text, Mask>) -> bool {
    let prior = &instances.priors[pair.prior];
    ignored.get(&prior.source.type_name).is_some_and(|ignored| {
        let rest: Mask = instances.skipped(pair.planned).paths().filter(|&path| !ignored.contains(path)).collect();
        !agrees(prior.value(), instances.planned[pair.planned].value(), &rest)
    })
}
