//! Makes the moves on a scratch state and plans again, until that teaches nothing new.

mod review;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::Address;
use crate::consistency;
use crate::error::Error;
use crate::hints::Hints;
use crate::matching::instances::source;
use crate::matching::{Matching, Trial};
use crate::moves::MoveSet;
use crate::read::plan::Plan;
use crate::read::state::State;
use crate::rekey::rekey_at;
use crate::report::{Confidence, Counts, Move, Refusal, Report, Suggestion, narrow};
use crate::value::Value;
use review::{Finding, Reviewer};

/// Each round reaches at least one link further down a chain that the first plan hid.
const MOST_PLANS: usize = 12;

/// Why a second plan could not be had.
pub enum Unplanned<E> {
    /// The moves stay unverified, for this reason.
    Impossible(String),
    Failed(E),
}

/// `replan` plans the code against the state whose text it is given.
pub fn verify<E: From<Error>>(
    (first, state): (&Plan, &State),
    found: Report,
    hints: &Hints,
    mut replan: impl FnMut(&str) -> Result<Plan, Unplanned<E>>,
) -> Result<Report, E> {
    let unverified = |mut report: Report, cause: &str| {
        report.warnings.push(format!("the moves are not verified: {cause}"));
        Ok(report)
    };
    if found.moves.is_empty() {
        return Ok(found);
    }
    let is_wanted = hints.filter(first);
    let mut report = found.clone();
    for _ in 0..MOST_PLANS {
        let made = report.move_set()?;
        // Terraform 0.12 refuses to show a plan whose serial is not the backend's.
        let scratch = State::from_json(rekey_at(state, &made, state.stamp.serial)?)?;
        let second = match (!made.is_empty()).then(|| replan(&scratch.text)).transpose() {
            Ok(plan) => plan.map(|plan| plan.keeping_secrets_of(first)),
            Err(Unplanned::Impossible(cause)) => return unverified(found, &cause),
            Err(Unplanned::Failed(error)) => return Err(error),
        };
        let plan = second.as_ref().unwrap_or(first);
        let origins = made.reversed();
        let mut matching = Matching::new(plan, Some(&scratch), &hints.after_moves(), &trial(&report, &made))?;
        if !consistency::saw_moves(&matching, &scratch, &made) {
            return unverified(found, "the second plan did not read the scratch state");
        }
        narrow(&mut matching, |address| is_wanted(address) || is_wanted(origins.after(address)))?;
        let next = Report::new(&matching, Some(&scratch))?;

        // A pair may look wrong only because a neighbour is still misplaced, so corrections come before verdicts.
        if !next.moves.is_empty() {
            correct(&mut report, next.moves, &origins, first, state);
        } else if !refute_or_confirm(&mut report, &matching) {
            conclude(&mut report, next, plan, &origins);
            report.narrow_lists(is_wanted);
            return Ok(report);
        }
        report.arrange(first, Some(state))?;
    }
    for found in &mut report.moves {
        found.confidence = found.confidence.max(Confidence::Likely);
    }
    unverified(report, &format!("{MOST_PLANS} plans did not settle them"))
}

fn trial(report: &Report, made: &MoveSet) -> Trial {
    let placed = |confidence| {
        report.moves.iter().filter(move |found| found.confidence == confidence).map(|found| found.to.clone())
    };

    Trial {
        tentative: placed(Confidence::Likely).collect(),
        fixed: placed(Confidence::Told).collect(),
        refuted: report
            .refusals
            .iter()
            .map(|refusal| (made.after(&refusal.from).clone(), refusal.to.clone()))
            .collect(),
    }
}

/// Adds moves that were found in the scratch state, and drops those that they overturn.
fn correct(report: &mut Report, found: Vec<Move>, origins: &MoveSet, first: &Plan, state: &State) {
    let planned: FxHashMap<Address, _> = first
        .changes
        .iter()
        .filter(|change| change.before != Value::Null)
        .map(|change| (source(first, Some(state), change), change))
        .collect();
    let mut moves: BTreeMap<Address, Move> = report.moves.drain(..).map(|found| (found.from.clone(), found)).collect();
    let origin = |address: &Address| origins.after(address).clone();
    let displaced =
        found.iter().flat_map(|found| [Some(origin(&found.from)), origins.destination(&found.to).cloned()]).flatten();
    for Move { from, to, .. } in displaced.filter_map(|source| moves.remove(&source)) {
        report.refusals.push(Refusal {
            from,
            to,
            cause: "a second plan shows a better pairing".into(),
            is_overturned: true,
        });
    }
    for mut found in found {
        found.from = origin(&found.from);
        let change = planned.get(&found.from);
        found.redirected_to = change.filter(|change| change.previous.is_some()).map(|change| change.address.clone());
        if found.from != found.to && change.is_none_or(|change| change.address != found.to) {
            moves.insert(found.from.clone(), found);
        }
    }
    report.moves = moves.into_values().collect();
}

/// Drops the moves that the second plan refutes and returns true, or if there are none, grades them all.
fn refute_or_confirm(report: &mut Report, matching: &Matching<'_>) -> bool {
    let mut reviewer = Reviewer::new(matching);
    let findings: Vec<Finding> = report.moves.iter().map(|found| reviewer.review(found)).collect();
    // An object that is replaced only for an unknown value may be saved once the real cause is out of the way.
    let has_root_cause = findings.iter().any(|finding| matches!(finding, Finding::Refuted { is_root_cause: true, .. }));
    let mut refuted = FxHashSet::default();
    for (found, finding) in report.moves.iter().zip(&findings) {
        if let Finding::Refuted { cause, is_root_cause } = finding
            && *is_root_cause == has_root_cause
        {
            refuted.insert(found.from.clone());
            report.refusals.push(Refusal {
                from: found.from.clone(),
                to: found.to.clone(),
                cause: cause.clone(),
                is_overturned: false,
            });
        }
    }
    report.moves.retain(|found| !refuted.contains(&found.from));
    if refuted.is_empty() {
        report.moves.iter_mut().zip(findings).for_each(|(found, finding)| finding.apply_to(found));
    }
    !refuted.is_empty()
}

/// Takes over what the last plan says, in the addresses of the real state.
fn conclude(report: &mut Report, last: Report, plan: &Plan, origins: &MoveSet) {
    let real = |addresses: Vec<Address>| {
        let mut real: Vec<_> = addresses.iter().map(|address| origins.after(address).clone()).collect();
        real.sort();
        real
    };
    let taken: FxHashSet<&Address> = report.moves.iter().map(|found| &found.to).collect();
    let mut ambiguous = Vec::new();
    for mut tie in last.ambiguous {
        tie.from = real(tie.from.into_iter().filter(|from| !taken.contains(from)).collect());
        tie.to.retain(|to| !taken.contains(to));
        let (Some(from), Some(to)) = (tie.from.first(), tie.to.first()) else { continue };
        // The flag must fit the real state, which only the first plan saw.
        let known = report.ambiguous.iter().find(|known| known.from.contains(from));
        tie.hint = known.map_or_else(|| Suggestion::pair(from, to), |known| known.hint.clone());
        ambiguous.push(tie);
    }
    report.ambiguous = ambiguous;
    report.destroyed = real(last.destroyed);
    report.unproven = real(last.unproven);
    report.unproven.retain(|address| report.refusals.iter().all(|refusal| refusal.from != *address));
    report.created = last.created;
    report.replaced = last.replaced;
    report.after = Counts::of(plan);
    report.replanned = true;
    report.is_incomplete = plan.errored;
}
