//! Checks each move once all pairs are known. There are two questions, and a move is `certain` only if neither leaves a
//! doubt.
//!
//! 1. Is it the right object? `members.rs` looks at the evidence across its member, and `hints.rs` checks the hints.
//! 2. Will Terraform keep the object after the move? `replacement.rs` looks for what may still force a replacement.

mod hints;
mod members;
mod replacement;

use super::{Assignment, Doubt, Evidence, Pair, PlannedId, PriorId};
use crate::base::parallel;
use hints::HintJudge;
use members::MemberJudge;
pub use replacement::judge_replacements;

/// What speaks against a move.
enum Objection {
    /// The move stays, as `likely`.
    Doubt(Doubt),
    /// The move is wrong. It is dropped, together with all that rests on it.
    Refutation(Doubt),
}

/// Answers the first question. It adds the doubts to the pairs, and returns the pairs that are refuted.
pub fn judge_identities(assignment: &mut Assignment<'_>) -> Vec<(PriorId, PlannedId, Doubt)> {
    let (members, hints) = (MemberJudge::new(assignment), HintJudge::new(assignment));
    let objection = |pair: &Pair| {
        if pair.rests_on_hint
            && let Some(doubt) = hints.contradiction(pair)
        {
            return Some(Objection::Doubt(doubt));
        }
        // A pair that a hint gives directly needs no other evidence. One that only rests on such a pair is checked.
        if matches!(pair.evidence, Evidence::Hint(_)) { None } else { members.objection(pair) }
    };
    let moves: Vec<&Pair> = assignment.pairs().filter(|pair| assignment.is_moving(pair.prior)).collect();
    let objections: Vec<_> = parallel::map(&moves, |pair| Some((pair.prior, objection(pair)?))).flatten().collect();

    let mut refuted = Vec::new();
    for (prior, objection) in objections {
        let Some(pair) = &mut assignment.by_prior[prior] else { continue };
        if let Objection::Refutation(doubt) = &objection {
            refuted.push((prior, pair.planned, doubt.clone()));
        }
        // A report shows only the first doubt, and one about identity matters most.
        let (Objection::Doubt(doubt) | Objection::Refutation(doubt)) = objection;
        pair.doubts.insert(0, doubt);
    }
    refuted
}
