//! Looks at each pair again once all are known.

mod hints;
mod members;
mod replacement;

use rustc_hash::{FxHashMap, FxHashSet};

use super::assignment::{Assignment, Pair};
use super::doubt::{Doubt, Evidence};
use super::instances::{ByPrior, PlannedId, PriorId};
use super::modules::Modules;
use super::references::Link;
use crate::base::parallel;
use crate::base::text::Text;
use crate::model::change::Action;
use crate::model::value::Mask;
use crate::model::value::compare::agrees;
use hints::HintJudge;
use members::{MemberJudge, Ruling};
use replacement::ReplacementJudge;

/// Adds the doubts about who each moving object is, and returns the pairs that its member refutes.
pub fn judge_identities(assignment: &mut Assignment<'_>) -> Vec<(PriorId, PlannedId, Doubt)> {
    let (members, hints) = (MemberJudge::new(assignment), HintJudge::new(assignment));
    let rule = |pair: &Pair| match pair.is_hinted.then(|| hints.doubt(pair)).flatten() {
        Some(doubt) => Ruling::Doubted(doubt),
        None if matches!(pair.evidence, Evidence::Hint(_)) => Ruling::Holds,
        None => members.rule(pair),
    };
    let moves: Vec<&Pair> = assignment.pairs().filter(|pair| assignment.is_moving(pair.prior)).collect();
    let rulings: Vec<_> = parallel::map(&moves, |pair| (pair.prior, rule(pair))).collect();
    let mut refuted = Vec::new();
    for (prior, ruling) in rulings {
        let Some(pair) = &mut assignment.by_prior[prior] else { continue };
        if let Ruling::Refuted(doubt) = &ruling {
            refuted.push((prior, pair.planned, doubt.clone()));
        }
        if let Ruling::Doubted(doubt) | Ruling::Refuted(doubt) = ruling {
            pair.doubts.insert(0, doubt);
        }
    }
    refuted
}

/// Adds the doubts that a second plan settles, and passes all doubts on to what rests on them. Returns the objects that
/// stay, and that the plan changes only because it expects their neighbours to be recreated.
pub fn judge_replacements(
    assignment: &mut Assignment<'_>,
    modules: &Modules<'_>,
    ignored: &FxHashMap<Text, Mask>,
) -> FxHashSet<PriorId> {
    let (instances, judge) = (assignment.instances, ReplacementJudge::new(assignment, modules));
    let (mut doubts, mut dependents) = (instances.by_prior(None), instances.by_prior(Vec::new()));
    let contradicted = assignment.pairs().filter(|pair| pair.doubts.iter().any(Doubt::is_against_hint));
    let (mut spared, mut doubted): (_, Vec<_>) = (FxHashSet::default(), contradicted.map(|pair| pair.prior).collect());
    let is_changed = |pair: &&Pair| !instances.priors[pair.prior].is_untouched() || assignment.is_moving(pair.prior);
    let pairs: Vec<&Pair> =
        assignment.pairs().filter(|pair| !matches!(pair.evidence, Evidence::Hint(_))).filter(is_changed).collect();
    let look = |pair: &&Pair| {
        (assignment.is_moving(pair.prior).then(|| judge.doubt(pair)).flatten(), supports(assignment, &judge, pair))
    };
    for (pair, (doubt, supports)) in pairs.iter().zip(parallel::map(&pairs, look)) {
        let (prior, is_moving) = (&instances.priors[pair.prior], assignment.is_moving(pair.prior));
        let is_spared = !is_moving && judge.verdict(pair).agreeing().next().is_some() && judge.is_spared(pair);
        // Whatever holds the values of a replaced object changes with it.
        let is_replaced = !is_moving && prior.change.action == Action::Replace;
        if doubt.is_some()
            || (is_moving && !pair.doubts.is_empty())
            || (is_replaced && !is_spared && !prior.change.is_tainted)
        {
            doubted.push(pair.prior);
        }
        if is_moving || is_replaced {
            supports.into_iter().for_each(|other| dependents[other].push(pair.prior));
        }
        spared.extend(is_spared.then_some(pair.prior));
        doubts[pair.prior] = doubt;
    }
    spread(assignment, doubted, &dependents, &mut doubts);
    // Moves are made even if they are only likely, so only a replaced neighbour keeps an object from being spared.
    spared.retain(|&prior| !matches!(doubts[prior], Some(Doubt::RestsOn { is_moving: false, .. })));

    for (pair, doubt) in
        assignment.by_prior.iter_mut().zip(doubts).filter_map(|(pair, doubt)| Some((pair.as_mut()?, doubt)))
    {
        pair.doubts.extend(doubt);
        let (prior, planned) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
        pair.is_hinted |= ignored.get(&prior.source.type_name).is_some_and(|ignored| {
            let rest: Mask = instances.skipped(pair.planned).paths().filter(|&path| !ignored.contains(path)).collect();
            !agrees(prior.value(), planned.value(), &rest)
        });
    }
    spared
}

/// The objects whose fate the pair shares: those that it was found by, and those that it takes values from.
fn supports(assignment: &Assignment<'_>, judge: &ReplacementJudge<'_, '_>, pair: &Pair) -> Vec<PriorId> {
    let verdict = judge.verdict(pair);
    let ties = verdict.agreeing().filter(|(check, _)| !check.is_backwards);
    let confirmed = verdict.confirmed();
    let is_unchecked = |link: &&Link| !confirmed.contains(&link.attribute);
    let targets =
        assignment.references.outgoing[pair.planned].iter().filter(is_unchecked).flat_map(|link| &link.targets);
    let neighbours = ties.map(|(_, other)| other).chain(targets.filter_map(|&target| assignment.prior_at(target)));
    neighbours.chain(pair.rests_on.iter().copied()).collect()
}

fn spread(
    assignment: &Assignment<'_>,
    mut doubted: Vec<PriorId>,
    dependents: &ByPrior<Vec<PriorId>>,
    doubts: &mut ByPrior<Option<Doubt>>,
) {
    let mut reached: FxHashSet<PriorId> = doubted.iter().copied().collect();
    while let Some(prior) = doubted.pop() {
        for &dependent in dependents[prior].iter().filter(|&&dependent| reached.insert(dependent)) {
            let address = assignment.instances.priors[prior].origin.clone();
            let is_moving =
                assignment.is_moving(prior) || matches!(doubts[prior], Some(Doubt::RestsOn { is_moving: true, .. }));
            doubts[dependent] = Some(Doubt::RestsOn { address, is_moving });
            doubted.push(dependent);
        }
    }
}
