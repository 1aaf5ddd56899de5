//! Makes the moves on a scratch state and plans again, until that teaches nothing new.

mod review;
#[cfg(test)]
mod tests;
mod trials;

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::refreshed::Refreshed;
use crate::address::{Address, Step};
use crate::matching::{Doubt, Matching, VerificationFacts};
use crate::model::change::{Action, Change};
use crate::model::confidence::Confidence;
use crate::model::hints::Hints;
use crate::model::moves::MoveSet;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::report::consistency;
use crate::report::{Move, RefusedMove, Refutation, Report, Suggestion, Suspect, narrow};
use crate::rewrite::blocks::Blocks;
use crate::rewrite::state::with_moves;
use crate::system::terraform::sandbox::{Changes, Content, Files, Sandbox, Unsupported};
use crate::system::terraform::workspace::Workspace;

/// The first plan may hide a chain of references behind unknown values. Each further plan reveals at least one link.
const MAX_PLANS: usize = 12;

/// How Terraform and OpenTofu begin the errors of a `moved` block across types.
const TYPE_REJECTED: [&str; 4] = [
    "Unable to Move Resource State",
    "Resource type mismatch",
    "Move Resource State Not Supported",
    "Unsupported `moved` across resource types",
];

/// The context of an error by which a provider refuses to move an object to another type.
#[derive(Debug)]
struct TypeRejected;

impl fmt::Display for TypeRejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the provider cannot change this type; use import and removed blocks instead")
    }
}

/// Checks and corrects the moves in `found`. `replan` makes each further plan, usually by calling [`plan`].
///
/// If the toolchain cannot make such a plan, the moves stay as they were found, and the report gets a warning.
pub fn verify(
    (first, state): (&Plan, &State),
    refreshed: Option<&Refreshed<'_>>,
    mut found: Report,
    hints: &Hints,
    mut replan: impl FnMut(Changes<'_>) -> Result<Plan>,
) -> Result<Report> {
    let mut verifier = Verifier { first, state, refreshed, hints, replan: &mut replan };
    let mut report = found.clone();
    let Err(error) = verifier.run(&mut report) else { return Ok(report) };
    let cause: Unsupported = error.downcast()?;
    found.warnings.push(format!("the moves are not verified: {cause}"));
    Ok(found)
}

/// Plans a state that has moves made. An error says that it comes from verifying them.
pub fn plan(workspace: &Workspace, changes: &Changes<'_>) -> Result<Plan> {
    Sandbox::new(workspace).plan(changes, "Verifying: planning with the moves made").map_err(|error| {
        let changes_types = !changes.files.is_empty();
        if changes_types && TYPE_REJECTED.iter().any(|sign| format!("{error:#}").contains(sign)) {
            return error.context(TypeRejected);
        }
        match error.downcast_ref() {
            Some(Unsupported(cause)) if changes_types => {
                Unsupported(format!("a change of type needs a moved block in the code, and {cause}")).into()
            }
            _ => error.context("the plan that verifies the moves failed, so nothing was changed"),
        }
    })
}

struct Verifier<'v> {
    /// The plan of the stored state, and that state.
    first: &'v Plan,
    state: &'v State,
    refreshed: Option<&'v Refreshed<'v>>,
    hints: &'v Hints,
    replan: &'v mut dyn FnMut(Changes<'_>) -> Result<Plan>,
}

impl Verifier<'_> {
    fn run(&mut self, report: &mut Report) -> Result<()> {
        self.try_crossings(report)?;
        self.settle(report)?;
        self.try_lone_candidates(report)
    }

    /// The state with `moves` made, and its plan. The plan is `None` if nothing moves, since the first plan then
    /// serves.
    ///
    /// No state can hold a change of type, so those are made by `blocks`.
    fn plan_with(&mut self, moves: &MoveSet, blocks: &[Step]) -> Result<(State, Option<Plan>)> {
        // Terraform 0.12 refuses to show a plan whose serial is not the backend's.
        let scratch = with_moves(self.state, moves)?;
        if moves.is_empty() && blocks.is_empty() {
            return Ok((scratch, None));
        }
        let refreshed = self.refreshed.map(|refreshed| refreshed.after(&scratch, moves)).transpose()?.flatten();
        let planned = refreshed.as_ref().unwrap_or(&scratch);
        let mut files = Files::new();
        if !blocks.is_empty() {
            let code = Blocks::sure(blocks.iter().cloned()).to_string();
            files.insert("tfrekey_trial.tf".into(), Content::File(code.into()));
        }
        let plan = (self.replan)(Changes {
            files,
            state: &planned.text,
            moves: Some((self.first, moves)),
            needs_refresh: refreshed.is_none(),
            ..Changes::default()
        })?;
        if !consistency::saw_moves(&plan, planned, moves) {
            bail!(Unsupported("the second plan did not read the scratch state".into()));
        }
        Ok((scratch, Some(plan.following(self.first))))
    }

    /// Plans with the report's moves, and corrects or drops moves, until a plan agrees with all of them.
    fn settle(&mut self, report: &mut Report) -> Result<()> {
        let (first, is_wanted) = (self.first, self.hints.filter(self.first));
        if report.moves.is_empty() {
            return Ok(());
        }
        for _ in 0..MAX_PLANS {
            let made = report.move_set()?;
            let (scratch, second) = self.plan_with(&made, &report.type_changes())?;
            let (plan, trial) = (second.as_ref().unwrap_or(first), trial(report, &made));
            let mut matching = Matching::new(plan, Some(&scratch), &self.hints.after_moves(), &trial)?;
            narrow(&mut matching, |address| is_wanted(address) || is_wanted(trial.real_addresses.after(address)))?;
            let next = Report::new(&matching, Some(&scratch))?;

            // A pair may look wrong only because a neighbour is still misplaced, so moves are corrected before
            // any is dropped.
            if next.moves.is_empty() {
                let refuted = review::review(&mut report.moves, &matching);
                if refuted.is_empty() {
                    conclude(report, next, plan, &trial.real_addresses);
                    report.narrow_lists(is_wanted);
                    return Ok(());
                }
                report.refusals.extend(refuted.into_iter().map(|(found, cause)| RefusedMove {
                    is_same_member: found.is_same_member(),
                    from: found.from,
                    to: found.to,
                    cause,
                }));
            } else {
                correct(report, next.moves, &trial.real_addresses, first, self.state);
            }
            report.arrange(first, Some(self.state))?;
        }
        for found in &mut report.moves {
            found.grounds.doubts.push(Doubt::Unsettled);
            found.grade(false);
        }
        report.warnings.push(format!("the moves are not verified: {MAX_PLANS} plans did not settle them"));
        Ok(())
    }
}

/// Tells the matcher what has been moved and refuted so far, by the addresses in the scratch state.
fn trial(report: &Report, made: &MoveSet) -> VerificationFacts {
    let placed = |is_wanted: fn(&Move) -> bool| {
        report.moves.iter().filter(move |found| is_wanted(found)).map(|found| found.to.clone())
    };
    let in_scratch = |address: &Address| made.after(address).clone();
    let replaced = report.refusals.iter().filter(|refusal| matches!(refusal.cause, Refutation::Replaced(_)));
    VerificationFacts {
        type_or_provider_changes: Vec::new(),
        real_addresses: made.reversed(),
        placed_by_guess: placed(|found| found.confidence == Confidence::Likely).collect(),
        placed_by_hint: placed(Move::is_fixed_by_hint).collect(),
        refuted: report.refusals.iter().map(|refusal| (in_scratch(&refusal.from), refusal.to.clone())).collect(),
        removed: report.hinted_removals.iter().map(in_scratch).collect(),
        replaced: replaced.map(|refusal| in_scratch(&refusal.from)).collect(),
    }
}

/// Adds moves that were found in the scratch state, and drops those that they overturn.
fn correct(report: &mut Report, found: Vec<Move>, origins: &MoveSet, first: &Plan, state: &State) {
    let planned: FxHashMap<Address, _> =
        first.objects().map(|change| (first.address_in_state(change, Some(state)), change)).collect();
    let mut moves: BTreeMap<Address, Move> = report.moves.drain(..).map(|found| (found.from.clone(), found)).collect();
    let origin = |address: &Address| origins.after(address).clone();
    let displaced =
        found.iter().flat_map(|found| [Some(origin(&found.from)), origins.destination(&found.to).cloned()]).flatten();
    for Move { from, to, .. } in displaced.filter_map(|source| moves.remove(&source)) {
        report.refusals.push(RefusedMove { from, to, cause: Refutation::Overturned, is_same_member: false });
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

/// Takes over what the last plan says, in the addresses of the real state.
fn conclude(report: &mut Report, mut last: Report, plan: &Plan, origins: &MoveSet) {
    let real = |address: &Address| origins.after(address).clone();
    let taken: FxHashSet<&Address> = report.moves.iter().map(|found| &found.to).collect();
    // A suggested flag must fit the real state, and only the first plan saw that.
    let hints: FxHashMap<&Address, &Suggestion> = report
        .ambiguous
        .iter()
        .filter(|group| group.from.len() > 1)
        .flat_map(|group| group.from.iter().map(|from| (from, &group.hint)))
        .collect();
    last.ambiguous.retain_mut(|group| {
        group.from = group.from.iter().filter(|from| !taken.contains(from)).map(real).collect();
        group.from.sort();
        group.to.retain(|to| !taken.contains(to));
        let (Some(from), Some(to)) = (group.from.first(), group.to.first()) else { return false };
        let is_only_pair = group.from.len() + group.to.len() == 2;
        let known = hints.get(from).filter(|_| !is_only_pair);
        group.hint = known.map_or_else(|| Suggestion::pair(from, to, is_only_pair), |&hint| hint.clone());
        true
    });
    report.ambiguous = last.ambiguous;
    let doubts = last.doubts.into_iter().filter(|doubt| !taken.contains(&doubt.address));
    report.doubts = doubts.map(|doubt| Suspect::new(real(&doubt.address), doubt.suspicion)).collect();
    report.destroyed = last.destroyed.iter().map(real).collect();
    report.destroyed.sort();
    report.labels.extend(last.labels.into_iter().map(|(address, label)| (real(&address), label)));
    report.unplanned = last.unplanned;
    let moved = report.moves.iter().filter_map(|found| plan.change_at(&found.to));
    // A tainted object is replaced with any code, and so is one that -replace names.
    let is_replaced = |change: &&Change| {
        change.action == Action::Replace && !change.is_tainted && change.reason.as_deref() != Some("replace_by_request")
    };
    let cause = |change: &Change| (change.address.clone(), Refutation::replaced(plan, change).to_string());
    report.replaced_though_moved = moved.filter(is_replaced).map(cause).collect();
    report.take_remains_from(plan);
}
