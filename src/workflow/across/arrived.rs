//! Objects that are in two states, because a transfer stopped between its two writes.

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::address::Address;
use crate::base::text::escape::printable;
use crate::model::confidence::Confidence;
use crate::model::state::State;
use crate::model::value::parse::Parser;
use crate::report::Report;
use crate::report::across::RemovedObjects;
use crate::report::environments::Transfer;
use crate::rewrite::state::reverse::Recognizer;
use crate::system::store::Store;
use crate::system::store::journal::{Entry, Journal};
use crate::workflow::search::Search;

/// The state's last journal, reduced to the objects that the state still has. It is `None` if they have all left.
pub fn unfinished(store: &Store, state: &State) -> Result<Option<Journal>> {
    let Some(mut journal) = store.journal(state)? else { return Ok(None) };
    journal.transfers.retain(|entry| state.objects.contains_key(&entry.from));
    if !journal.transfers.is_empty() {
        let backup = store.read_journal_backup(&journal)?;
        let mut recognizer = Recognizer::new(&backup, state);
        journal.transfers.retain(|entry| recognizer.is_same(&entry.from, &entry.from));
    }
    Ok(Some(journal).filter(|journal| !journal.transfers.is_empty()))
}

/// Whether an earlier run has left a transfer unfinished in one of these states.
pub fn is_resumed(searches: &[Search]) -> Result<bool> {
    let mut stored = searches.iter().filter_map(|search| search.stored.as_deref());
    stored.try_fold(false, |found, (store, state)| Ok(found || unfinished(store, state)?.is_some()))
}

/// For a run without `--across`: doubts the destruction of such an object, because the other state uses it now.
pub fn doubt_unfinished((store, state): &(Store, State), report: &mut Report) -> Result<()> {
    let journal = if report.destroyed.is_empty() { None } else { unfinished(store, state)? };
    for Entry { from, to, to_environment } in journal.into_iter().flat_map(|journal| journal.transfers) {
        if report.destroyed.binary_search(&from).is_ok() && !report.hinted_removals.contains(&from) {
            let reason = format!("is destroyed, but its move to {to} in {} has begun", printable(&to_environment));
            report.doubt_removal(&from, &to, reason, true);
        }
    }
    Ok(())
}

/// Finds the removed objects that another state already has and keeps, and takes them out of `removed`.
///
/// The journal says where they went. Without a journal, as after a script, every attribute must be equal.
pub(super) fn find(
    searches: &[Search],
    reports: &[Report],
    removed: &mut [RemovedObjects],
    may_move: impl Fn(usize, usize) -> bool,
) -> Result<Vec<Transfer>> {
    let (mut found, mut parser) = (Vec::new(), Parser::default());
    let mut value = |state: &State, address: &Address| state.attributes(address)?.value(&mut parser);
    let digest = |state: &State, address: &Address| (address.type_name.clone(), state.attributes_digest(address));
    for (source, removed) in removed.iter_mut().enumerate().filter(|(_, removed)| !removed.changes.is_empty()) {
        let Some((store, state)) = searches[source].stored.as_deref() else { continue };
        let journal = unfinished(store, state)?.map(|journal| journal.transfers).unwrap_or_default();
        let journal: FxHashMap<&Address, &Address> = journal.iter().map(|entry| (&entry.from, &entry.to)).collect();
        for destination in (0..searches.len()).filter(|&position| position != source && may_move(source, position)) {
            let Some(new_state) = searches[destination].state() else { continue };
            let is_kept =
                |address: &&Address| !address.is_data && reports[destination].destroyed.binary_search(address).is_err();
            let by_digest =
                new_state.objects.keys().filter(is_kept).into_group_map_by(|address| digest(new_state, address));
            let mut recognizer = Recognizer::new(state, new_state);
            for change in std::mem::take(&mut removed.changes) {
                let from = &change.address;
                let recorded = journal.get(from).copied().filter(|to| is_kept(to) && recognizer.is_same(from, to));
                let equal = recorded.or_else(|| {
                    let (candidates, attributes) = (by_digest.get(&digest(state, from))?, value(state, from)?);
                    candidates.iter().copied().find(|to| value(new_state, to).as_ref() == Some(&attributes))
                });
                let Some(to) = equal.cloned() else {
                    removed.changes.push(change);
                    continue;
                };
                let (confidence, because) = match () {
                    () if recorded.is_some() => (Confidence::Verified, "an earlier run has put it there"),
                    () if removed.has_left_the_code(from) => {
                        (Confidence::Certain, "it is there already, with every attribute equal")
                    }
                    () => (Confidence::Likely, "an object there has the same attributes, but may be a different one"),
                };
                let transfer =
                    super::transfer(searches, (source, change.address), (destination, to), confidence, because.into());
                found.push(Transfer { arrived: true, ..transfer });
            }
        }
    }
    Ok(found)
}
