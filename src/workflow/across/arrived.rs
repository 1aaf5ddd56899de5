//! Objects that are in two states, because a transfer stopped between its two writes.

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::base::text::escape::printable;
use crate::model::address::Address;
use crate::model::confidence::Confidence;
use crate::model::state::State;
use crate::model::value::parse::Parser;
use crate::report::Report;
use crate::report::across::RemovedObjects;
use crate::report::environments::Transfer;
use crate::rewrite::state::reverse::Identities;
use crate::system::store::Store;
use crate::system::store::journal::Journal;
use crate::workflow::search::Search;

/// The state's last journal, with only the objects that have not left. `None` if all have.
pub(super) fn unfinished(store: &Store, state: &State) -> Result<Option<Journal>> {
    let Some(mut journal) = store.journal(state)? else { return Ok(None) };
    journal.transfers.retain(|own| state.objects.contains_key(&own.from));
    if !journal.transfers.is_empty() {
        let backup = store.read_journal_backup(&journal)?;
        let mut identities = Identities::new(&backup, state);
        journal.transfers.retain(|own| identities.is_same(&own.from, &own.from));
    }
    Ok(Some(journal).filter(|journal| !journal.transfers.is_empty()))
}

pub fn is_resumed(searches: &[Search]) -> Result<bool> {
    let mut stored = searches.iter().filter_map(|search| search.stored.as_ref());
    stored.try_fold(false, |found, (store, state)| Ok(found || unfinished(store, state)?.is_some()))
}

/// Without `--across`, destroying such an object would delete the other state's.
pub fn doubt_unfinished((store, state): &(Store, State), report: &mut Report) -> Result<()> {
    let journal = if report.destroyed.is_empty() { None } else { unfinished(store, state)? };
    for own in journal.into_iter().flat_map(|journal| journal.transfers) {
        if report.destroyed.binary_search(&own.from).is_ok() && !report.hinted_removals.contains(&own.from) {
            let reason =
                format!("is destroyed, but its move to {} in {} has begun", own.to, printable(&own.to_environment));
            report.doubt_removal(&own.from, &own.to, reason, true);
        }
    }
    Ok(())
}

/// Takes the objects that another state already has and keeps out of `leavers`. The journal says where they went;
/// without one, as after a script, every attribute must agree.
pub(super) fn find(
    searches: &[Search],
    reports: &[Report],
    leavers: &mut [RemovedObjects],
    may_move: impl Fn(usize, usize) -> bool,
) -> Result<Vec<Transfer>> {
    let (mut found, mut parser) = (Vec::new(), Parser::default());
    for (source, leavers) in leavers.iter_mut().enumerate().filter(|(_, own)| !own.changes.is_empty()) {
        let Some((store, state)) = &searches[source].stored else { continue };
        let journal = unfinished(store, state)?.map(|journal| journal.transfers).unwrap_or_default();
        let journal: FxHashMap<&Address, &Address> = journal.iter().map(|own| (&own.from, &own.to)).collect();
        for (destination, other) in searches.iter().enumerate().filter(|(at, _)| *at != source && may_move(source, *at))
        {
            let Some(other) = other.state() else { continue };
            let is_kept =
                |address: &Address| !address.is_data && reports[destination].destroyed.binary_search(address).is_err();
            let key = |state: &State, address: &Address| (address.type_name.clone(), state.attributes_digest(address));
            let mut by_attributes = FxHashMap::<_, Vec<&Address>>::default();
            other
                .objects
                .keys()
                .filter(|own| is_kept(own))
                .for_each(|own| by_attributes.entry(key(other, own)).or_default().push(own));
            let (mut identities, mut value) = (Identities::new(state, other), |state: &State, address: &Address| {
                state.attributes(address)?.value(&mut parser)
            });
            for change in std::mem::take(&mut leavers.changes) {
                let from = &change.address;
                let recorded = journal.get(from).copied().filter(|to| is_kept(to) && identities.is_same(from, to));
                let equal = recorded.or_else(|| {
                    let (candidates, own) = (by_attributes.get(&key(state, from))?, value(state, from)?);
                    candidates.iter().copied().find(|to| value(other, to).as_ref() == Some(&own))
                });
                let Some(to) = equal.cloned() else {
                    leavers.changes.push(change);
                    continue;
                };
                let (confidence, because) = match () {
                    () if recorded.is_some() => (Confidence::Verified, "an earlier run has put it there"),
                    () if leavers.has_left_the_code(from) => {
                        (Confidence::Certain, "it is there already, with every attribute equal")
                    }
                    () => (Confidence::Likely, "an object there has every attribute equal, but may be a twin"),
                };
                let transfer =
                    super::transfer(searches, (source, change.address), (destination, to), confidence, because.into());
                found.push(Transfer { arrived: true, ..transfer });
            }
        }
    }
    Ok(found)
}
