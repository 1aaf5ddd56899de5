//! Builds a [`Report`] from a matching.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::consistency::{self, ReadAhead};
use super::describe::{describe, label};
use super::{Ambiguity, Counts, FORMAT_VERSION, Move, Report, Suspect, suggest};
use crate::address::Address;
use crate::base::error::{Error, Result};
use crate::base::parallel;
use crate::matching::{Matching, Pair, PlannedId, PriorId, VerificationFacts};
use crate::model::change::{Action, Change};
use crate::model::hints::Hints;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::Mask;
use crate::model::value::compare::{agrees, same_order};

/// Matches, applies `--only`, and checks the plan against the state.
pub fn find<'a>(plan: &'a Plan, state: Option<&State>, hints: &Hints) -> Result<(Matching<'a>, Report)> {
    find_with(plan, state, hints, &VerificationFacts::default())
}

/// Like [`find`], for a plan of a scratch state that has the moves of `trial` made.
pub fn find_with<'a>(
    plan: &'a Plan,
    state: Option<&State>,
    hints: &Hints,
    trial: &VerificationFacts,
) -> Result<(Matching<'a>, Report)> {
    let read_ahead = || state.map(|state| ReadAhead::new(plan, state)).unwrap_or_default();
    let (matching, ahead) = parallel::join(|| Matching::new(plan, state, hints, trial), read_ahead);
    let mut matching = matching?;
    let is_wanted = hints.filter(plan);
    narrow(&mut matching, &is_wanted)?;
    let (report, checked) =
        parallel::join(|| Report::new(&matching, state), || consistency::check(&matching, state, &ahead));
    let mut report = checked.and(report)?;
    report.narrow_lists(is_wanted);
    Ok((matching, report))
}

/// Drops the moves and doubts outside `--only`. That happens after matching, since an object outside the patterns may
/// still be a rival of one inside.
pub fn narrow(matching: &mut Matching<'_>, is_wanted: impl Fn(&Address) -> bool) -> Result<()> {
    let instances = &matching.instances;
    let is_prior_wanted = |&prior: &PriorId| is_wanted(&instances.priors[prior].address_in_state);
    let is_planned_wanted = |&planned: &PlannedId| is_wanted(instances.planned[planned].address());
    let (kept, dropped): (Vec<&Pair>, Vec<&Pair>) =
        matching.moves().partition(|pair| is_prior_wanted(&pair.prior) || is_planned_wanted(&pair.planned));
    let dropped: FxHashSet<PriorId> = dropped.iter().map(|pair| pair.prior).collect();
    if let Some(blocker) =
        kept.iter().filter_map(|pair| instances.planned[pair.planned].occupant).find(|prior| dropped.contains(prior))
    {
        let blocker = &instances.priors[blocker].address_in_state;
        return Err(Error::new(
            format!("--only leaves out {blocker}, which must move to make room"),
            format!("Widen it to {}.", blocker.resource()),
        ));
    }
    let unpaired = &mut matching.unpaired;
    unpaired
        .ambiguous
        .retain(|group| group.priors.iter().any(is_prior_wanted) || group.planned.iter().any(is_planned_wanted));
    unpaired.suspicions.retain(|(prior, _)| is_prior_wanted(prior));
    dropped.into_iter().for_each(|prior| matching.pairs[prior] = None);
    Ok(())
}

impl Report {
    pub(crate) fn new(matching: &Matching<'_>, state: Option<&State>) -> Result<Self> {
        let instances = &matching.instances;
        let mut moves: Vec<Move> =
            parallel::map(&matching.moves().collect::<Vec<_>>(), |pair| describe(instances, pair)).collect();
        moves.sort_by(|a, b| a.from.cmp(&b.from));
        let source = |prior: &PriorId| instances.priors[*prior].address_in_state.clone();
        let doubts = matching
            .unpaired
            .suspicions
            .iter()
            .map(|(prior, suspicion)| Suspect::new(source(prior), suspicion.clone()));
        let mut report = Self {
            format_version: FORMAT_VERSION,
            state: state.map(|state| state.version.clone()),
            ambiguous: ambiguities(matching),
            moves,
            supporting_moves: Vec::new(),
            steps: Vec::new(),
            doubts: doubts.collect(),
            destroyed: Vec::new(),
            labels: BTreeMap::new(),
            created: Vec::new(),
            replaced: Vec::new(),
            updated: Vec::new(),
            changed_outputs: Vec::new(),
            pending_moves: None,
            before: Counts::of(instances.plan),
            after: Counts::default(),
            replanned: false,
            refusals: Vec::new(),
            is_incomplete: instances.plan.errored,
            warnings: matching.warnings.clone(),
            is_partial: instances.plan.is_partial && !instances.plan.errored,
            failure: instances.plan.failure.clone(),
            state_rm: "terraform state rm".into(),
            unplanned: state.map(|state| unplanned(instances.plan, state)).unwrap_or_default(),
            replaced_though_moved: Vec::new(),
            transferred: Default::default(),
            hinted_removals: matching.known_removals.iter().map(source).collect(),
        };
        if report.is_partial {
            report
                .warnings
                .push("the plan is targeted or defers changes, so this covers only a part of the state".into());
        }
        report.arrange(instances.plan, state)?;
        report.forecast(matching);
        Ok(report)
    }

    pub(crate) fn narrow_lists(&mut self, is_wanted: impl Fn(&Address) -> bool) {
        for list in [&mut self.destroyed, &mut self.created, &mut self.replaced, &mut self.updated] {
            list.retain(&is_wanted);
        }
        self.unplanned.retain(&is_wanted);
        self.labels.retain(|address, _| self.destroyed.binary_search(address).is_ok());
    }

    /// Estimates the plan that follows the moves.
    fn forecast(&mut self, matching: &Matching<'_>) {
        let (instances, plan) = (&matching.instances, matching.instances.plan);
        let is_unmatched = |change: &&Change| change.is_deposed || change.is_import;
        plan.changes.iter().filter(is_unmatched).for_each(|change| self.add_remaining(change, change.action));
        for ((id, planned), assigned) in instances.planned.iter_enumerated().zip(matching.assigned()) {
            let action = match assigned {
                None => Action::Create,
                Some(prior) if instances.priors[prior].change.is_tainted => Action::Replace,
                Some(prior) if matching.spared.contains(&prior) => Action::NoOp,
                Some(prior) if planned.occupant == Some(prior) => planned.change.action,
                Some(prior) if instances.agree_apart_from_ignore_changes(prior, id) => Action::NoOp,
                Some(_) => Action::Update,
            };
            self.add_remaining(planned.change, action);
        }
        let is_forgotten = |&prior: &PriorId| {
            matches!(instances.priors[prior].change.action, Action::Forget | Action::CreateAndForget)
        };
        for prior in matching.removed().into_iter().filter(|prior| !is_forgotten(prior)) {
            let source = &instances.priors[prior].address_in_state;
            self.after.add(Action::Delete);
            self.destroyed.push(source.clone());
            let known_by = matching.unpaired.recognised_by.get(&prior).and_then(|&(holder, path)| {
                let (label, holder) = (label(instances, holder, path)?, &instances.priors[holder].real_address);
                Some(if *holder == instances.priors[prior].real_address {
                    label
                } else {
                    format!("with {holder}, {label}")
                })
            });
            self.labels.extend(known_by.map(|label| (source.clone(), label)));
        }
        self.destroyed.sort();
        // The moves may well restore an output that is unknown now. If a list has shifted, they may restore any output.
        let has_moves = !self.moves.is_empty();
        let is_stale = matching.moves().any(|pair| instances.planned[pair.planned].keeps_occupant());
        let outputs = plan.outputs.iter().filter(|(_, output)| {
            let is_same = || {
                agrees(&output.before, &output.after, Mask::NONE)
                    && same_order(&output.before, &output.after, Mask::NONE)
            };
            output.is_changed && !is_stale && !(has_moves && is_same())
        });
        self.changed_outputs = outputs.map(|(name, _)| name.clone()).collect();
    }

    /// Replaces the estimate with what a plan does that has the moves made. The list of destroyed objects stays.
    pub(crate) fn take_remains_from(&mut self, plan: &Plan) {
        (self.after, self.created, self.replaced, self.updated) = Default::default();
        plan.changes.iter().for_each(|change| self.add_remaining(change, change.action));
        self.changed_outputs =
            plan.outputs.iter().filter(|(_, output)| output.is_changed).map(|(name, _)| name.clone()).collect();
        (self.replanned, self.is_incomplete) = (true, plan.errored);
        self.failure.clone_from(&plan.failure);
    }

    fn add_remaining(&mut self, change: &Change, action: Action) {
        self.after.add(action);
        match action {
            Action::Create | Action::CreateAndForget => self.created.push(change.address.clone()),
            Action::Replace => self.replaced.push(change.address.clone()),
            Action::Update => self.updated.push(change.address.clone()),
            Action::NoOp | Action::Delete | Action::Forget => {}
        }
    }
}

/// The resources that have objects in the state, but that a failed plan says nothing about.
fn unplanned(plan: &Plan, state: &State) -> BTreeSet<Address> {
    if !plan.errored {
        return BTreeSet::new();
    }
    let planned: FxHashSet<_> = plan.changes.iter().map(|change| plan.address_in_state(change, Some(state))).collect();
    let is_left_out =
        |object: &&Address| !object.is_data && !planned.contains(object) && !plan.drifted.contains_key(object);
    state.objects.keys().filter(is_left_out).map(Address::block).collect()
}

fn ambiguities(matching: &Matching<'_>) -> Vec<Ambiguity> {
    let instances = &matching.instances;
    let groups = matching.unpaired.ambiguous.iter().zip(suggest::suggestions(matching));
    let ambiguity = groups.map(|(group, hint)| Ambiguity {
        from: group.priors.iter().map(|&prior| instances.priors[prior].address_in_state.clone()).collect(),
        to: group.planned.iter().map(|&planned| instances.planned[planned].address().clone()).collect(),
        hint,
    });
    ambiguity.collect()
}
