//! `--across`: finds the objects that belong in another of the selected states, and verifies both sides.

mod arrived;
pub mod undo;
pub mod write;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Ui;
use super::each::in_each;
use super::search::Search;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::model::address::{Address, Target};
use crate::model::change::Change;
use crate::model::confidence::Confidence;
use crate::model::hints::Hint;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::Value;
use crate::report::across::{RemovedObjects, kept_addresses, module_of, origin};
use crate::report::environments::Transfer;
use crate::report::{self, Move, Report, provider_fit};
use crate::rewrite::state::rekey_at;
use crate::rewrite::state::transfer::{blank, with_arrivals, with_copies, without};
use crate::system::store::Store;
use crate::system::terraform::sandbox::{Changes, Unsupported};
use crate::system::terraform::workspace::Workspace;

pub(super) use arrived::{doubt_unfinished, is_resumed};

/// `reports` have each state's own moves, and are brought up to date. `add_hints` is called for each destination, once
/// its plan has the other states' objects.
pub(super) fn find(
    searches: &mut [Search],
    reports: &mut [Report],
    may_move: &(impl Fn(usize, usize) -> bool + Sync),
    add_hints: &(impl Fn(usize, &mut Search) + Sync),
    ui: &Arc<dyn Ui>,
) -> Result<Vec<Transfer>> {
    let mut leavers: Vec<RemovedObjects> = searches
        .iter()
        .zip(&*reports)
        .map(|(own, report)| RemovedObjects::of(&own.plan, own.state(), report))
        .collect();
    let mut transfers = arrived::find(searches, reports, &mut leavers, may_move)?;

    let mut hosts = Vec::new();
    for (at, report) in reports.iter().enumerate() {
        let others = leavers.iter().enumerate().filter(|(source, _)| *source != at && may_move(*source, at));
        let added = searches[at].plan.add_foreign_objects(&report.created, others);
        hosts.push(with_leavers(searches, at, &added)?.map(|state| (state, added)));
    }
    let destinations = searches
        .iter_mut()
        .zip(hosts)
        .enumerate()
        .filter_map(|(at, (search, host))| Some((search.options.name().to_owned(), (at, search, host?))));
    let matched = in_each(destinations, ui, |(at, search, (state, added)), _| {
        Ok((at, match_with(search, state, added, &leavers, |search| add_hints(at, search))?))
    })?;

    let mut claims = FxHashMap::<Address, usize>::default();
    matched
        .iter()
        .flat_map(|(_, (report, _))| &report.moves)
        .for_each(|found| *claims.entry(found.from.clone()).or_default() += 1);
    let (mut claimed, mut refuted) = (Vec::new(), Vec::new());
    for (at, (mut report, state)) in matched {
        let own = report.take_claims(&state, |address| origin(address).is_some() && claims.contains_key(address))?;
        (report.before, report.state) = (reports[at].before, reports[at].state.clone());
        reports[at] = report;
        claimed.extend(own.moves.into_iter().map(|(source, found)| (source, at, found)));
        refuted.extend(own.refuted.into_iter().map(|refusal| (at, refusal)));
    }
    for (source, destination, found) in claimed {
        // The source may have found a place for it after all, once it was matched as a destination itself.
        let is_contested = claims[&found.from.in_module(0, &module_of(source))] > 1
            || reports[source].destroyed.binary_search(&found.from).is_err();
        if is_contested || found.from.type_name != found.to.type_name {
            let obstacle = if is_contested { "also another address" } else { "cannot change its type on the way" };
            let reason =
                format!("fits {} in {}, but {obstacle}", found.to, printable(searches[destination].options.name()));
            reports[source].doubt_removal(&found.from, &found.to, reason, false);
            let lacking = &mut reports[destination];
            lacking.created.push(found.to);
            lacking.after.create += 1;
        } else {
            let Move { from, to, confidence, because, .. } = found;
            transfers.push(transfer(searches, (source, from), (destination, to), confidence, because));
        }
    }
    for (destination, (source, from, to, cause)) in refuted {
        if !claims.contains_key(&from.in_module(0, &module_of(source))) {
            let reason =
                format!("seems meant for {to} in {}, but {cause}", printable(searches[destination].options.name()));
            reports[source].doubt_removal(&from, &to, reason, false);
        }
    }
    transfers.sort_by(|a, b| (a.source, &a.from).cmp(&(b.source, &b.from)));
    check_providers(searches, &mut transfers);
    check_encryption(searches, &mut transfers);
    verify_sources(searches, reports, &mut transfers, ui)?;
    Ok(transfers)
}

fn transfer(
    searches: &[Search],
    (source, from): (usize, Address),
    (destination, to): (usize, Address),
    confidence: Confidence,
    because: String,
) -> Transfer {
    let [from_environment, to_environment] = [source, destination].map(|at| searches[at].options.name().to_owned());
    Transfer { from_environment, from, to_environment, to, confidence, because, arrived: false, source, destination }
}

impl Transfer {
    fn doubt(&mut self, cause: &str) {
        self.confidence = Confidence::Likely;
        self.because += &format!("; {cause}");
    }
}

/// The destination's state with copies of the objects that `added` deletes. `None` if there are none.
fn with_leavers(searches: &[Search], destination: usize, added: &[Change]) -> Result<Option<State>> {
    let origins: Vec<(usize, Address)> = added.iter().filter_map(|change| origin(&change.address)).collect();
    let mut host = None;
    for objects in origins.chunk_by(|a, b| a.0 == b.0) {
        let Some(source) = searches[objects[0].0].state() else { continue };
        let empty = blank(source, "scratch")?;
        let base = host.as_ref().or(searches[destination].state()).unwrap_or(&empty);
        host =
            Some(with_copies(base, source, &objects.iter().map(|(_, own)| own).collect(), &module_of(objects[0].0))?);
    }
    Ok(host)
}

/// Runs the search as if `state` were the stored one, and leaves it as it was.
fn match_with(
    search: &mut Search,
    state: State,
    added: Vec<Change>,
    leavers: &[RemovedObjects],
    add_hints: impl Fn(&mut Search),
) -> Result<(Report, State)> {
    let Some(workspace) = search.workspace.clone() else { anyhow::bail!("--across needs directories") };
    let (real, is_remote) =
        (search.stored.replace((Store::Backend(workspace.clone()), state)), workspace.runs_remotely());
    search.leavers = Some(added);
    search.options.verifies &= !is_remote;
    add_hints(search);
    let kept = kept_addresses(&search.plan, &report::find(&search.plan, search.state(), &search.hints)?.1, leavers);
    let pair = |(from, to): (&Address, &Address)| (Target::Resource(from.clone()), Target::Resource(to.clone()));
    search.hints.pairs.extend(kept.iter().map(|own| Hint { value: pair(own), is_stored: true }));
    let mut report = search.run()?.1;
    for found in report.moves.iter_mut().filter(|found| kept.contains_key(&found.from)) {
        let is_kept = report.replanned && !report.replaced.contains(&found.to);
        (found.grounds.evidence, found.grounds.is_hinted) =
            ("its block has moved, and it keeps its address".into(), false);
        found.grade(is_kept);
    }
    report.warnings.extend(
        is_remote.then(|| "the moves are not verified: a remote run cannot be given another state's objects".into()),
    );
    search.plan.remove_foreign_objects();
    search.leavers = Some(Vec::new());
    let Some((_, state)) = std::mem::replace(&mut search.stored, real) else {
        anyhow::bail!("--across needs directories")
    };
    Ok((report, state))
}

/// Plans a scratch state that may have other states' objects. Those that have not been given an address are kept from
/// Terraform, which may lack their provider, and count as destroyed.
pub(super) fn plan_scratch(leavers: &[Change], changes: Changes<'_>, workspace: &Workspace) -> Result<Plan> {
    if leavers.is_empty() {
        return super::verify::plan(workspace, &changes);
    }
    let state = State::from_json(changes.state)?;
    let text = &without(&state, |address| origin(address).is_some())?.text;
    let mut plan = super::verify::plan(workspace, &Changes { state: text, moves: None, ..changes })?;
    plan.add_changes(leavers.iter().filter(|change| state.objects.contains_key(&change.address)).cloned());
    Ok(plan)
}

fn check_providers(searches: &[Search], transfers: &mut [Transfer]) {
    let mut known = FxHashMap::default();
    for transfer in transfers {
        let (source, destination) = (&searches[transfer.source], &searches[transfer.destination]);
        let recorded = source.state().and_then(|state| state.objects.get(&transfer.from)?.provider.as_deref());
        let key = (transfer.source, transfer.from.block(), recorded, transfer.destination, transfer.to.block());
        let differences = known.entry(key).or_insert_with(|| {
            let is_its = |change: &&Change| change.stored_at().resource() == transfer.from.resource();
            let change = source.plan.changes.iter().find(is_its);
            change
                .map(|change| {
                    provider_fit::differences((&source.plan, change), recorded, (&destination.plan, &transfer.to))
                })
                .unwrap_or_default()
        });
        if !differences.is_empty() {
            let names = listed(differences.iter().map(|name| printable(name)), 5);
            transfer.doubt(&format!("the two provider configurations differ in {names}"));
        }
    }
}

/// Any attribute may be the secret that a state is encrypted for.
fn check_encryption(searches: &[Search], transfers: &mut [Transfer]) {
    let mut known = FxHashMap::default();
    let mut encrypts = |at: usize| {
        *known.entry(at).or_insert_with(|| searches[at].workspace.as_deref().is_some_and(Workspace::encrypts_its_state))
    };
    for transfer in transfers.iter_mut().filter(|transfer| !transfer.arrived) {
        if encrypts(transfer.source) && !encrypts(transfer.destination) {
            transfer.doubt("it is encrypted now, but would be stored in clear: encrypt that state first");
        }
    }
}

/// Plans each source as it will be. The destinations were verified while they were matched.
fn verify_sources(
    searches: &[Search],
    reports: &mut [Report],
    transfers: &mut [Transfer],
    ui: &Arc<dyn Ui>,
) -> Result<()> {
    let all = &*transfers;
    let sources = reports.iter_mut().enumerate().filter(|(at, _)| all.iter().any(|own| own.source == *at));
    let faults =
        in_each(sources.map(|own| (searches[own.0].options.name().to_owned(), own)), ui, |(at, report), _| {
            let leaving: BTreeSet<&Address> = all.iter().filter(|own| own.source == at).map(|own| &own.from).collect();
            report.spare(&leaving);
            let search = &searches[at];
            let Some((workspace, state)) =
                search.workspace.as_ref().zip(search.state()).filter(|_| search.options.verifies)
            else {
                return Ok(None);
            };
            let moves = report.move_set()?;
            let moved = State::from_json(rekey_at(state, &moves, state.version.serial)?)?;
            // This state's provider configurations have not read the objects that arrive.
            let refreshed = search.refreshed().filter(|_| all.iter().all(|own| own.destination != at || own.arrived));
            let refreshed = refreshed.map(|own| own.after(&moved, &moves)).transpose()?.flatten();
            let (is_refreshed, mut state) = (refreshed.is_some(), refreshed.unwrap_or(moved));
            for (source, other) in
                searches.iter().enumerate().filter_map(|(source, other)| Some((source, other.state()?)))
            {
                let arriving =
                    all.iter().filter(|own| (own.source, own.destination, own.arrived) == (source, at, false));
                let pairs: Vec<_> = arriving.map(|own| (own.from.clone(), own.to.clone())).collect();
                if !pairs.is_empty() {
                    state = with_arrivals(&state, other, &pairs)?;
                }
            }
            let gone: FxHashSet<&Address> = leaving.iter().map(|own| moves.after(own)).collect();
            let text = &without(&state, |own| gone.contains(own))?.text;
            let changes = Changes { state: text, needs_refresh: !is_refreshed, ..Changes::default() };
            let plan = match super::verify::plan(workspace, &changes) {
                Ok(Plan { failure: Some(failure), .. }) => return Err(failure.into()),
                Ok(plan)
                    if plan.changes.iter().all(|own| !gone.contains(&own.address) || own.before == Value::Null) =>
                {
                    plan
                }
                Err(error) if !error.is::<Unsupported>() => return Err(error),
                _ => {
                    report.warnings.push("this state could not be planned without the objects that leave it".into());
                    return Ok(None);
                }
            };
            let expected: FxHashSet<Address> = report.created.iter().chain(&report.replaced).cloned().collect();
            report.take_remains_from(&plan);
            let surprise = report.created.iter().chain(&report.replaced).find(|own| !expected.contains(own));
            Ok(surprise.map(|address| (at, format!("once it has left, the source would create {address} anew"))))
        })?;
    for (source, cause) in faults.into_iter().flatten() {
        transfers.iter_mut().filter(|own| own.source == source).for_each(|own| own.doubt(&cause));
    }
    Ok(())
}
