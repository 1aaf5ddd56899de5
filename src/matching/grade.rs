//! Looks at each pair again once all are known, and lowers its confidence wherever a doubt remains.

use rustc_hash::{FxHashMap, FxHashSet};

use super::board::{Basis, Board, Pair};
use super::cast::{Cast, OldId, PlaceId};
use super::doubts::{Doubts, has_leaf};
use super::homes::{Homes, Modules};
use super::links::{Link, Strength};
use crate::read::change::Action;
use crate::report::Confidence;
use crate::text::Text;
use crate::value::compare::agrees;
use crate::value::{Mask, Value};

/// The moves that only their surroundings supported, and that those surroundings now speak against.
pub fn refuted_pairs(board: &Board<'_>) -> Vec<(OldId, PlaceId)> {
    let is_refuted = |pair: &&Pair| {
        let verdict = board.verdict(pair.old, pair.place);
        if pair.reason.basis != Basis::Alone {
            return verdict.refutes();
        }
        // Still pending, the two refer to a leaver and a newcomer.
        let is_stranded = verdict.agreeing().next().is_none() && !verdict.0.is_empty();
        let is_anonymous = || !has_leaf(board.cast, pair.place, |leaf, _| matches!(leaf, Value::Text(_)));
        verdict.conflicts(Strength::SameKey) || ((verdict.refutes() || is_stranded) && is_anonymous())
    };
    let weak = board
        .pairs()
        .filter(|pair| board.is_moving(pair.old) && matches!(pair.reason.basis, Basis::Context | Basis::Alone));
    weak.filter(is_refuted).map(|pair| (pair.old, pair.place)).collect()
}

/// Returns the pairs by object, and the objects that stay and are healed by their neighbours' moves.
pub fn grade(
    board: Board<'_>,
    modules: &Modules<'_>,
    homes: &Homes<'_>,
    ignored: &FxHashMap<Text, Mask>,
) -> (Vec<Option<Pair>>, FxHashSet<OldId>) {
    let cast = board.cast;
    let grader = Doubts::new(&board, modules, homes);
    let mut doubts: Vec<Option<String>> = vec![None; cast.olds.len()];
    let mut dependents = vec![Vec::new(); cast.olds.len()];
    let mut healed = FxHashSet::default();
    let mut doubted = Vec::new();
    for pair in board.pairs().filter(|pair| pair.reason.basis != Basis::Hint) {
        let is_moving = board.is_moving(pair.old);
        let action = cast.places[pair.place].change.action;
        if !is_moving && action == Action::NoOp {
            continue;
        }
        let verdict = grader.verdict(pair);
        // A referrer's doubts are a lone object's too, since nothing else speaks for it.
        let ties = verdict.agreeing().filter(|(check, _)| !check.is_backwards || pair.reason.basis == Basis::Alone);
        let neighbours: Vec<OldId> = ties.map(|(_, other)| other).collect();
        let is_doubted = if is_moving {
            doubts[pair.old] = (pair.reason.confidence != Confidence::Likely).then(|| grader.doubt(pair)).flatten();
            doubts[pair.old].is_some() || pair.reason.confidence == Confidence::Likely
        } else {
            let is_healed = !neighbours.is_empty() && grader.can_heal(pair);
            healed.extend(is_healed.then_some(pair.old));
            // Whatever holds the values of a replaced object changes with it.
            action == Action::Replace && !is_healed && !cast.olds[pair.old].change.is_tainted
        };
        doubted.extend(is_doubted.then_some(pair.old));
        if is_moving || action == Action::Replace {
            let is_silent = |link: &&Link| verdict.agreeing().all(|(check, _)| check.link.attribute != link.attribute);
            let targets = board.links.outgoing[pair.place].iter().filter(is_silent).flat_map(|link| &link.targets);
            let supports = neighbours.iter().chain(&pair.reason.rests_on).copied();
            supports
                .chain(targets.filter_map(|&target| board.old_at(target)))
                .for_each(|other| dependents[other].push(pair.old));
        }
    }
    let is_doubted = spread(&board, doubted, &dependents, &mut doubts);
    healed.retain(|&old| {
        cast.olds[old].change.action != Action::Replace || !is_doubted.contains(&old) || rests_on_moves(&board, old)
    });

    let edits: FxHashSet<OldId> = board
        .pairs()
        .filter(|pair| board.is_moving(pair.old) && grader.displacement_doubt(pair).is_some())
        .map(|pair| pair.old)
        .collect();
    let mut pairs = board.into_pairs();
    for (pair, doubt) in pairs.iter_mut().zip(doubts).filter_map(|(pair, doubt)| Some((pair.as_mut()?, doubt))) {
        pair.reason.may_be_edit = edits.contains(&pair.old);
        if doubt.is_some() {
            pair.reason.doubt = doubt;
            pair.reason.confidence = Confidence::Likely;
        } else if pair.reason.confidence == Confidence::Certain && is_due_to_ignoring(cast, pair, ignored) {
            pair.reason.remark =
                [&pair.reason.remark, "--ignore"].join("; ").trim_start_matches("; ").to_owned().into();
            pair.reason.confidence = Confidence::Told;
        }
    }
    (pairs, healed)
}

/// Passes doubt on to everything that rests on a doubted object, and returns all that are doubted then.
fn spread(
    board: &Board<'_>,
    mut doubted: Vec<OldId>,
    dependents: &[Vec<OldId>],
    doubts: &mut [Option<String>],
) -> FxHashSet<OldId> {
    let mut reached: FxHashSet<OldId> = doubted.iter().copied().collect();
    while let Some(old) = doubted.pop() {
        for &dependent in dependents[old].iter().filter(|&&dependent| reached.insert(dependent)) {
            let fate = if board.is_moving(old) { "moves as found" } else { "is not replaced" };
            doubts[dependent] = Some(format!("only if {} {fate}", board.cast.olds[old].source));
            doubted.push(dependent);
        }
    }
    reached
}

/// Whether all that a staying object waits for are moves, which are made even if they are only likely.
fn rests_on_moves(board: &Board<'_>, old: OldId) -> bool {
    let is_kept = |other: OldId| board.is_moving(other) || board.cast.olds[other].change.action != Action::Replace;
    board
        .place_of(old)
        .is_some_and(|place| board.forward_verdict(old, place).agreeing().all(|(_, other)| is_kept(other)))
}

fn is_due_to_ignoring(cast: &Cast<'_>, pair: &Pair, ignored: &FxHashMap<Text, Mask>) -> bool {
    let old = &cast.olds[pair.old];
    ignored.get(&old.source.type_name).is_some_and(|ignored| {
        let rest: Mask = cast.skipped(pair.place).paths().filter(|&path| !ignored.contains(path)).collect();
        !agrees(old.value(), cast.places[pair.place].value(), &rest)
    })
}
