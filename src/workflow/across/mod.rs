//! `--across`: finds the objects that belong in another of the selected states. Such a move is called a *transfer*.
//!
//! This needs no second matcher. What the other states would destroy is added to a destination's plan and state, inside
//! a module that the code does not have. The ordinary search then moves those objects out of that module, and verifies
//! it.

mod arrived;
mod checks;
pub mod undo;
pub mod write;

use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::each::in_each;
use super::search::Search;
use super::typed_hints::TypedHints;
use super::{Ui, verify};
use crate::address::{Address, Target};
use crate::base::text::escape::printable;
use crate::model::change::Change;
use crate::model::confidence::Confidence;
use crate::model::hints::Hint;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::report::across::{RemovedObjects, kept_addresses, module_of, origin};
use crate::report::environments::Transfer;
use crate::report::{self, Move, Report};
use crate::rewrite::state::transfer::{blank, with_copies, without};
use crate::system::store::Store;
use crate::system::terraform::sandbox::Changes;
use crate::system::terraform::workspace::Workspace;

pub(super) use arrived::{doubt_unfinished, is_resumed, unfinished};

/// A destination, matched together with the other states' objects.
struct Matched {
    position: usize,
    report: Report,
    /// The state that it was matched with, which has copies of those objects.
    pretended: Arc<(Store, State)>,
}

/// Finds the transfers. `reports` have the moves within each state, and are brought up to date.
pub(super) fn find(
    searches: &mut [Search],
    reports: &mut [Report],
    may_move: &impl Fn(usize, usize) -> bool,
    hints: &TypedHints,
    ui: &Arc<dyn Ui>,
) -> Result<Vec<Transfer>> {
    let each = searches.iter().zip(&*reports);
    let mut removed =
        each.map(|(search, report)| RemovedObjects::of(&search.plan, search.state(), report)).collect_vec();
    let mut transfers = arrived::find(searches, reports, &mut removed, may_move)?;

    let mut states = Vec::new();
    for (position, report) in reports.iter().enumerate() {
        let sources =
            removed.iter().enumerate().filter(|(source, _)| *source != position && may_move(*source, position));
        let added = searches[position].plan.add_foreign_objects(&report.created, sources);
        states.push(with_foreign_objects(searches, position, &added)?.map(|state| (position, state, added)));
    }
    let destinations =
        searches.iter_mut().zip(states).filter_map(|(search, state)| Some((search.options.label(), (search, state?))));
    let matched = in_each(destinations, ui, |(search, (position, state, added)), _| {
        match_destination(search, position, state, added, &removed, hints)
    })?;

    transfers.extend(accept_claims(searches, reports, matched)?);
    transfers.sort_by(|a, b| (a.source, &a.from).cmp(&(b.source, &b.from)));
    checks::check_providers(searches, &mut transfers);
    checks::check_encryption(searches, &mut transfers);
    checks::verify_sources(searches, reports, &mut transfers, ui)?;
    Ok(transfers)
}

/// A destination *claims* an object when it finds a move for it. A claim becomes a transfer if nothing else wants the
/// object. Otherwise the object is a doubt in its source.
fn accept_claims(searches: &[Search], reports: &mut [Report], matched: Vec<Matched>) -> Result<Vec<Transfer>> {
    let name = |position: usize| printable(searches[position].options.name());
    let counts =
        matched.iter().flat_map(|destination| &destination.report.moves).map(|found| found.from.clone()).counts();
    let claims_on =
        |source: usize, from: &Address| counts.get(&from.in_module(0, &module_of(source))).copied().unwrap_or(0);
    let (mut claimed, mut refuted, mut transfers) = (Vec::new(), Vec::new(), Vec::new());
    for Matched { position, mut report, pretended } in matched {
        let claims =
            report.take_claims(&pretended.1, |address| origin(address).is_some() && counts.contains_key(address))?;
        (report.before, report.state) = (reports[position].before, reports[position].state.clone());
        reports[position] = report;
        claimed.extend(claims.moves.into_iter().map(|(source, found)| (source, position, found)));
        refuted.extend(claims.refuted.into_iter().map(|refusal| (position, refusal)));
    }
    for (source, destination, Move { from, to, confidence, because, .. }) in claimed {
        // If the source is a destination too, it has been matched again, and may now keep the object.
        let is_contested = claims_on(source, &from) > 1 || reports[source].destroyed.binary_search(&from).is_err();
        if is_contested || from.type_name != to.type_name {
            let obstacle = if is_contested { "also another address" } else { "cannot change its type on the way" };
            reports[source].doubt_removal(
                &from,
                &to,
                format!("fits {to} in {}, but {obstacle}", name(destination)),
                false,
            );
            reports[destination].created.push(to);
            reports[destination].after.create += 1;
        } else {
            transfers.push(transfer(searches, (source, from), (destination, to), confidence, because));
        }
    }
    for (destination, (source, from, to, cause)) in refuted {
        if claims_on(source, &from) == 0 {
            let reason = format!("seems meant for {to} in {}, but {cause}", name(destination));
            reports[source].doubt_removal(&from, &to, reason, false);
        }
    }
    Ok(transfers)
}

fn transfer(
    searches: &[Search],
    (source, from): (usize, Address),
    (destination, to): (usize, Address),
    confidence: Confidence,
    because: String,
) -> Transfer {
    let [from_environment, to_environment] =
        [source, destination].map(|position| searches[position].options.name().to_owned());
    Transfer { from_environment, from, to_environment, to, confidence, because, arrived: false, source, destination }
}

/// The destination's state with copies of the objects that were `added` to its plan, or `None` if none were.
fn with_foreign_objects(searches: &[Search], destination: usize, added: &[Change]) -> Result<Option<State>> {
    let origins = added.iter().filter_map(|change| origin(&change.address)).collect_vec();
    let mut new = None;
    for objects in origins.chunk_by(|a, b| a.0 == b.0) {
        let position = objects[0].0;
        let Some(source) = searches[position].state() else { continue };
        let empty = blank(source, "scratch")?;
        let base = new.as_ref().or(searches[destination].state()).unwrap_or(&empty);
        new = Some(with_copies(
            base,
            source,
            &objects.iter().map(|(_, address)| address).collect(),
            &module_of(position),
        )?);
    }
    Ok(new)
}

/// Runs the search as if `state` were the stored one. Afterwards the search has its real plan and state again.
fn match_destination(
    search: &mut Search,
    position: usize,
    state: State,
    added: Vec<Change>,
    removed: &[RemovedObjects],
    hints: &TypedHints,
) -> Result<Matched> {
    let workspace = search.workspace.clone().context("--across needs directories")?;
    let (is_remote, pretended) = (workspace.runs_remotely(), Arc::new((Store::Backend(workspace), state)));
    let real = search.stored.replace(pretended.clone());
    search.from_other_states = Some(added);
    search.options.verifies &= !is_remote;
    hints.try_again(search);

    // If a block was moved to this configuration unchanged, its objects keep their addresses. They are paired by hints,
    // so that they are verified like the rest.
    let kept = kept_addresses(&search.plan, &report::find(&search.plan, search.state(), &search.hints)?.1, removed);
    let pairs = kept.iter().map(|(from, to)| (Target::Resource(from.clone()), Target::Resource(to.clone())));
    search.hints.pairs.extend(pairs.map(|value| Hint { value, is_stored: true }));
    let mut report = search.run()?.1;
    for found in report.moves.iter_mut().filter(|found| kept.contains_key(&found.from)) {
        found.grounds.evidence = "its block has moved, and it keeps its address".into();
        found.grounds.is_hinted = false;
        found.grade(report.replanned && !report.replaced.contains(&found.to));
    }
    if is_remote {
        report.warnings.push("the moves are not verified: a remote run cannot be given another state's objects".into());
    }

    search.plan.remove_foreign_objects();
    (search.from_other_states, search.stored) = (Some(Vec::new()), real);
    Ok(Matched { position, report, pretended })
}

/// Plans a scratch state that may have other states' objects, whose deletions are `foreign`.
///
/// Those that no move has given an address here are hidden from Terraform, which may not have their provider. They are
/// added to the resulting plan as deletions.
pub(super) fn plan_scratch(foreign: &[Change], changes: Changes<'_>, workspace: &Workspace) -> Result<Plan> {
    if foreign.is_empty() {
        return verify::plan(workspace, &changes);
    }
    let state = State::from_json(changes.state)?;
    let text = &without(&state, |address| origin(address).is_some())?.text;
    let mut plan = verify::plan(workspace, &Changes { state: text, moves: None, ..changes })?;
    plan.add_changes(foreign.iter().filter(|change| state.objects.contains_key(&change.address)).cloned());
    Ok(plan)
}
