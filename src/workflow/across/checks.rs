//! The reasons to doubt a transfer, even though the object fits its new address.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::Address;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::model::confidence::Confidence;
use crate::model::plan::Plan;
use crate::model::value::Value;
use crate::report::environments::Transfer;
use crate::report::{Report, provider_fit};
use crate::rewrite::state::transfer::{with_arrivals, without};
use crate::rewrite::state::with_moves;
use crate::system::terraform::sandbox::{Changes, Unsupported};
use crate::system::terraform::workspace::Workspace;
use crate::workflow::each::in_each;
use crate::workflow::search::Search;
use crate::workflow::{Ui, verify};

fn doubt(transfer: &mut Transfer, cause: &str) {
    transfer.confidence = Confidence::Likely;
    transfer.because += &format!("; {cause}");
}

/// One name may mean two different objects in two accounts or regions, so the providers must be configured alike.
pub fn check_providers(searches: &[Search], transfers: &mut [Transfer]) {
    let mut known = FxHashMap::default();
    for transfer in transfers {
        let (source, destination) = (&searches[transfer.source], &searches[transfer.destination]);
        let recorded = source.state().and_then(|state| state.objects.get(&transfer.from)?.provider.as_deref());
        let key = (transfer.source, transfer.from.block(), recorded, transfer.destination, transfer.to.block());
        let differences = known.entry(key).or_insert_with(|| {
            let change = source.plan.changes.iter().find(|change| change.stored_at().is_same_resource(&transfer.from));
            let compare =
                |change| provider_fit::differences((&source.plan, change), recorded, (&destination.plan, &transfer.to));
            change.map(compare).unwrap_or_default()
        });
        if !differences.is_empty() {
            let names = listed(differences.iter().map(|name| printable(name)), 5);
            doubt(transfer, &format!("the two provider configurations differ in {names}"));
        }
    }
}

/// An object must not go unnoticed from an encrypted state to a plain one, since any of its attributes may be secret.
pub fn check_encryption(searches: &[Search], transfers: &mut [Transfer]) {
    let mut known = FxHashMap::default();
    let mut encrypts = |position: usize| {
        *known
            .entry(position)
            .or_insert_with(|| searches[position].workspace.as_deref().is_some_and(Workspace::encrypts_its_state))
    };
    for transfer in transfers.iter_mut().filter(|transfer| !transfer.arrived) {
        if encrypts(transfer.source) && !encrypts(transfer.destination) {
            doubt(transfer, "it is encrypted now, but would be stored in clear: encrypt that state first");
        }
    }
}

/// Checks that no source would create anything new once the objects have left it. The destinations were verified while
/// they were matched.
pub fn verify_sources(
    searches: &[Search],
    reports: &mut [Report],
    transfers: &mut [Transfer],
    ui: &Arc<dyn Ui>,
) -> Result<()> {
    let all = &*transfers;
    let sources =
        reports.iter_mut().enumerate().filter(|(position, _)| all.iter().any(|transfer| transfer.source == *position));
    let surprises =
        in_each(sources.map(|source| (searches[source.0].options.label(), source)), ui, |(position, report), _| {
            let Some(plan) = plan_source(searches, position, report, all)? else { return Ok(None) };
            let expected: FxHashSet<Address> = report.created.iter().chain(&report.replaced).cloned().collect();
            report.take_remains_from(&plan);
            let surprise = report.created.iter().chain(&report.replaced).find(|address| !expected.contains(address));
            Ok(surprise.map(|address| (position, format!("once it has left, the source would create {address} again"))))
        })?;
    for (source, cause) in surprises.into_iter().flatten() {
        transfers.iter_mut().filter(|transfer| transfer.source == source).for_each(|transfer| doubt(transfer, &cause));
    }
    Ok(())
}

/// Takes the leaving objects out of the source's report, and plans its state as it will be after the whole run. The
/// result is `None` if the state is not to be verified, or cannot be.
fn plan_source(
    searches: &[Search],
    position: usize,
    report: &mut Report,
    transfers: &[Transfer],
) -> Result<Option<Plan>> {
    let leaving: BTreeSet<_> =
        transfers.iter().filter(|transfer| transfer.source == position).map(|transfer| &transfer.from).collect();
    let arriving =
        transfers.iter().filter(|transfer| transfer.destination == position && !transfer.arrived).collect_vec();
    report.spare(&leaving);
    let search = &searches[position];
    let Some((workspace, state)) = search.workspace.as_ref().zip(search.state()).filter(|_| search.options.verifies)
    else {
        return Ok(None);
    };
    let moves = report.move_set()?;
    let moved = with_moves(state, &moves)?;
    // The first plan's refresh can be used again only if no object arrives, since it has not read those.
    let refreshed = search.refreshed().filter(|_| arriving.is_empty());
    let refreshed = refreshed.map(|refreshed| refreshed.after(&moved, &moves)).transpose()?.flatten();
    let (needs_refresh, mut state) = (refreshed.is_none(), refreshed.unwrap_or(moved));
    for from_one_state in arriving.chunk_by(|a, b| a.source == b.source) {
        let Some(source) = searches[from_one_state[0].source].state() else { continue };
        let pairs = from_one_state.iter().map(|transfer| (transfer.from.clone(), transfer.to.clone())).collect_vec();
        state = with_arrivals(&state, source, &pairs)?;
    }
    let gone: FxHashSet<&Address> = leaving.iter().map(|from| moves.after(from)).collect();
    let text = &without(&state, |address| gone.contains(address))?.text;
    // A plan that still has one of those objects has read the real state, and not this one.
    let lacks_them =
        |plan: &Plan| plan.changes.iter().all(|change| !gone.contains(&change.address) || change.before == Value::Null);
    match verify::plan(workspace, &Changes { state: text, needs_refresh, ..Changes::default() }) {
        Ok(Plan { failure: Some(failure), .. }) => Err(failure.into()),
        Ok(plan) if lacks_them(&plan) => Ok(Some(plan)),
        Err(error) if !error.is::<Unsupported>() => Err(error),
        _ => {
            report.warnings.push("this state could not be planned without the objects that leave it".into());
            Ok(None)
        }
    }
}
