//! Finds objects that one state destroys while another creates them, in a run without `--across`.

use rustc_hash::FxHashSet;

use super::{RemovedObjects, origin, with_real_addresses};
use crate::address::Address;
use crate::base::error::Result;
use crate::base::text::words::listed;
use crate::matching::Suspicion;
use crate::model::change::Action;
use crate::model::confidence::Confidence;
use crate::model::hints::Hints;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::Value;
use crate::report::{Report, find};

/// What has to be kept of one state's plan to compare it with those of others.
pub struct RemainingChanges {
    removed: RemovedObjects,
    /// The plan, cut down to what it still creates after its moves. It is `None` if that is nothing.
    plan: Option<Plan>,
}

/// An object that one state destroys, while another state creates what may be the same object.
pub struct PossibleTransfer {
    pub source: usize,
    pub from: Address,
    pub destination: usize,
    pub to: Vec<Address>,
    /// The evidence, if it singles out one address.
    pub because: Option<String>,
}

impl RemainingChanges {
    pub fn of(mut plan: Plan, state: Option<&State>, report: &Report) -> Self {
        let removed = RemovedObjects::of(&plan, state, report);
        let created: FxHashSet<&Address> = report.created.iter().collect();
        plan.changes.retain(|change| !change.is_deposed && created.contains(&change.address));
        plan.changes.shrink_to_fit();
        for change in &mut plan.changes {
            (change.action, change.before, change.previous) = (Action::Create, Value::Null, None);
        }
        (plan.drifted, plan.outputs) = Default::default();
        Self { removed, plan: Some(plan).filter(|plan| !plan.changes.is_empty()) }
    }
}

/// Environments remove and add members all the time, so it takes strong evidence to link two objects. They must share
/// an identifying name, or a block must have gone from one configuration and appeared in the other.
pub fn possible_transfers(
    all: Vec<RemainingChanges>,
    may_move: impl Fn(usize, usize) -> bool,
) -> Result<Vec<PossibleTransfer>> {
    let (removed, plans): (Vec<_>, Vec<_>) =
        all.into_iter().map(|remaining| (remaining.removed, remaining.plan)).unzip();
    let mut transfers = Vec::new();
    for (destination, plan) in plans.into_iter().enumerate() {
        let Some(mut plan) = plan else { continue };
        let created: Vec<Address> = plan.changes.iter().map(|change| change.address.clone()).collect();
        let others =
            removed.iter().enumerate().filter(|(source, _)| *source != destination && may_move(*source, destination));
        if plan.add_foreign_objects(&created, others).is_empty() {
            continue;
        }
        // The foreign objects have their addresses from their states, so none is uncertain, however old the plan is.
        plan.predates_moved = false;
        let (_, report) = find(&plan, None, &Hints::default())?;
        let paired = report.moves.iter().map(|found| {
            let is_named = found.confidence != Confidence::Likely || found.grounds.role.is_name();
            (&found.from, vec![found.to.clone()], Some(with_real_addresses(&found.because)), is_named)
        });
        let grouped = report.ambiguous.iter().flat_map(|group| {
            group.from.iter().map(|from| (from, group.to.iter().take(3).cloned().collect(), None, false))
        });
        let suspected = report.doubts.iter().filter_map(|doubt| match &doubt.suspicion {
            Suspicion::Successor { successor, .. } => Some((&doubt.address, vec![successor.clone()], None, false)),
            _ => None,
        });
        for (from, to, because, is_named) in paired.chain(grouped).chain(suspected) {
            let Some((source, from)) = origin(from) else { continue };
            if is_named || (removed[source].has_left_the_code(&from) && to.iter().any(|to| to.name == from.name)) {
                transfers.push(PossibleTransfer { source, from, destination, to, because });
            }
        }
    }
    transfers.sort_by(|a, b| (a.source, &a.from).cmp(&(b.source, &b.from)));
    transfers.dedup_by(|a, b| (a.source, &a.from) == (b.source, &b.from));
    Ok(transfers)
}

impl PossibleTransfer {
    /// Says what happens to the object, in words that follow its address.
    pub fn reason(&self, destination: &str) -> String {
        match &self.because {
            Some(because) => format!("is destroyed, and created again as {} in {destination} ({because})", self.to[0]),
            None => format!("is destroyed, but may belong at {} in {destination}", listed(&self.to, 3)),
        }
    }
}
