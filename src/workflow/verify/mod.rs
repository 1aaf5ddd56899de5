//! Makes the moves on a scratch state and plans again, until that teaches nothing new.

mod crossings;
mod review;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::refreshed::Refreshed;
use crate::base::error::Error;
use crate::matching::{Doubt, Matching, Suspicion, Trial};
use crate::model::address::Address;
use crate::model::change::{Action, Change};
use crate::model::confidence::Confidence;
use crate::model::hints::Hints;
use crate::model::moves::MoveSet;
use crate::model::order::Step;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::report::consistency;
use crate::report::{Move, RefusedMove, Refutation, Report, Suggestion, Suspect, find_with, narrow};
use crate::rewrite::state::rekey_at;
use crate::system::terraform::scratch::{ScratchState, Unplanned};
use crossings::Crossings;

/// Each round reaches at least one link further down a chain that the first plan hid.
const MOST_PLANS: usize = 12;

/// Plans the code against a state that has the given moves made.
type Replan<'r, E> = dyn FnMut(ScratchState<'_>, &MoveSet) -> Result<Plan, Unplanned<E>> + 'r;

pub fn verify<E: From<Error>>(
    (first, state): (&Plan, &State),
    refreshed: Option<&Refreshed<'_>>,
    found: Report,
    hints: &Hints,
    mut replan: impl FnMut(ScratchState<'_>, &MoveSet) -> Result<Plan, Unplanned<E>>,
) -> Result<Report, E> {
    let mut verifier = Verifier { first, state, refreshed, hints, replan: &mut replan };
    let mut report = found.clone();
    match verifier.run(&mut report) {
        Ok(()) => Ok(report),
        Err(Unplanned::Failed(error) | Unplanned::TypeRejected(error)) => Err(error),
        Err(Unplanned::Impossible(cause)) => {
            let mut found = found;
            found.warnings.push(format!("the moves are not verified: {cause}"));
            Ok(found)
        }
    }
}

impl<E: From<Error>> From<Error> for Unplanned<E> {
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}

struct Verifier<'v, E> {
    first: &'v Plan,
    state: &'v State,
    refreshed: Option<&'v Refreshed<'v>>,
    hints: &'v Hints,
    replan: &'v mut Replan<'v, E>,
}

impl<E: From<Error>> Verifier<'_, E> {
    fn run(&mut self, report: &mut Report) -> Result<(), Unplanned<E>> {
        let Crossings { accepted, refusals } = self.try_crossings(report)?;
        if !accepted.is_empty() {
            *report = find_with(
                self.first,
                Some(self.state),
                self.hints,
                &Trial { crossings: accepted, ..Trial::default() },
            )?
            .1;
        }
        let replaced = refusals.iter().filter(|own| matches!(own.cause, Refutation::Replaced(_)));
        let replaced: FxHashSet<&Address> = replaced.map(|own| &own.from).collect();
        report.doubts.retain(|doubt| !replaced.contains(&doubt.address));
        report.refusals.extend(refusals);
        self.settle(report)?;
        self.try_lone_candidates(report)
    }

    /// The state with the moves made, and its plan; `None` if nothing moves, so that the first plan serves.
    fn plan_with(&mut self, moves: &MoveSet, blocks: &[Step]) -> Result<(State, Option<Plan>), Unplanned<E>> {
        // Terraform 0.12 refuses to show a plan whose serial is not the backend's.
        let scratch = State::from_json(rekey_at(self.state, moves, self.state.version.serial)?)?;
        if moves.is_empty() && blocks.is_empty() {
            return Ok((scratch, None));
        }
        let refreshed = self.refreshed.map(|own| own.after(&scratch, moves)).transpose()?.flatten();
        let planned = refreshed.as_ref().unwrap_or(&scratch);
        let plan =
            (self.replan)(ScratchState { text: &planned.text, blocks, is_refreshed: refreshed.is_some() }, moves)?;
        if !consistency::saw_moves(&plan, planned, moves) {
            return Err(Unplanned::Impossible("the second plan did not read the scratch state".into()));
        }
        Ok((scratch, Some(plan.following(self.first))))
    }

    fn settle(&mut self, report: &mut Report) -> Result<(), Unplanned<E>> {
        let (first, is_wanted) = (self.first, self.hints.filter(self.first));
        if report.moves.is_empty() {
            return Ok(());
        }
        for _ in 0..MOST_PLANS {
            let made = report.move_set()?;
            let (scratch, second) = self.plan_with(&made, &report.type_changes())?;
            let (plan, trial) = (second.as_ref().unwrap_or(first), trial(report, &made));
            let mut matching = Matching::new(plan, Some(&scratch), &self.hints.after_moves(), &trial)?;
            narrow(&mut matching, |address| is_wanted(address) || is_wanted(trial.origins.after(address)))?;
            let next = Report::new(&matching, Some(&scratch))?;

            // A pair may look wrong only because a neighbour is still misplaced, so corrections come before verdicts.
            if next.moves.is_empty() {
                let refuted = review::review(&mut report.moves, &matching);
                if refuted.is_empty() {
                    conclude(report, next, plan, &trial.origins);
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
                correct(report, next.moves, &trial.origins, first, self.state);
            }
            report.arrange(first, Some(self.state))?;
        }
        for found in &mut report.moves {
            found.grounds.doubts.push(Doubt::Unsettled);
            found.grade(false);
        }
        report.warnings.push(format!("the moves are not verified: {MOST_PLANS} plans did not settle them"));
        Ok(())
    }

    /// An object that may be meant for just one address is no doubt if it would be replaced there anyway.
    fn try_lone_candidates(&mut self, report: &mut Report) -> Result<(), Unplanned<E>> {
        let of_groups = report.ambiguous.iter().filter_map(|group| match (&*group.from, &*group.to) {
            ([from], [to]) => Some((from, to)),
            _ => None,
        });
        let of_doubts = report.doubts.iter().filter_map(|doubt| match &doubt.suspicion {
            Suspicion::Successor { successor, can_move: true, .. } => Some((&doubt.address, successor)),
            _ => None,
        });
        let made = report.move_set()?;
        let mut taken: FxHashSet<&Address> = made.iter().map(|(_, to)| to).collect();
        let is_refused: FxHashSet<&Address> = report.refusals.iter().map(|refusal| &refusal.from).collect();
        let is_open = |&(from, to): &(&Address, &Address)| {
            !self.state.objects.contains_key(to) && made.destination(from).is_none() && !is_refused.contains(from)
        };
        let tried: Vec<_> = of_groups
            .chain(of_doubts)
            .filter(is_open)
            .filter(|(_, to)| taken.insert(to))
            .map(|(from, to)| (from.clone(), to.clone()))
            .collect();
        if tried.is_empty() {
            return Ok(());
        }
        let plan = match self.plan_with(&MoveSet::new(made.iter().chain(&tried).cloned())?, &report.type_changes()) {
            Ok((_, Some(plan))) => plan,
            Err(Unplanned::Failed(error)) => return Err(Unplanned::Failed(error)),
            _ => return Ok(()),
        };
        let mut replaced = FxHashSet::default();
        for (from, to) in tried {
            if let Some(change) =
                plan.change_at(&to).filter(|change| change.action == Action::Replace && !change.is_tainted)
            {
                replaced.insert(from.clone());
                report.refusals.push(RefusedMove {
                    from,
                    to,
                    cause: Refutation::replaced(&plan, change),
                    is_same_member: false,
                });
            }
        }
        report.ambiguous.retain(|group| !replaced.contains(&group.from[0]));
        report.doubts.retain(|doubt| !replaced.contains(&doubt.address));
        Ok(())
    }
}

fn trial(report: &Report, made: &MoveSet) -> Trial {
    let placed =
        |is_wanted: fn(&Move) -> bool| report.moves.iter().filter(move |own| is_wanted(own)).map(|own| own.to.clone());
    let in_scratch = |address: &Address| made.after(address).clone();
    let replaced = report.refusals.iter().filter(|refusal| matches!(refusal.cause, Refutation::Replaced(_)));
    Trial {
        crossings: Vec::new(),
        origins: made.reversed(),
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
    // The flag must fit the real state, which only the first plan saw.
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
