//! Builds a [`Report`] from a matching.

use rustc_hash::FxHashSet;

use super::describe::describe;
use super::{Ambiguity, Counts, FORMAT_VERSION, Move, Report, suggest};
use crate::address::Address;
use crate::consistency;
use crate::error::{Error, Result};
use crate::hints::Hints;
use crate::matching::assignment::Pair;
use crate::matching::instances::{PlannedId, PriorId};
use crate::matching::{Matching, Trial};
use crate::parallel;
use crate::read::change::{Action, Change};
use crate::read::plan::Plan;
use crate::read::state::State;

/// Matches, applies `--only`, and checks the plan against the state.
pub fn find<'a>(plan: &'a Plan, state: Option<&State>, hints: &Hints) -> Result<(Matching<'a>, Report)> {
    let mut matching = Matching::new(plan, state, hints, &Trial::default())?;
    let is_wanted = hints.filter(plan);
    narrow(&mut matching, &is_wanted)?;
    consistency::check(&matching, state)?;
    let mut report = Report::new(&matching, state)?;
    report.narrow_lists(is_wanted);
    Ok((matching, report))
}

/// Everything is matched first, since objects outside the patterns still count against uniqueness.
pub fn narrow(matching: &mut Matching<'_>, is_wanted: impl Fn(&Address) -> bool) -> Result<()> {
    let instances = &matching.instances;
    let is_old_wanted = |&prior: &PriorId| is_wanted(&instances.priors[prior].source);
    let is_place_wanted = |&planned: &PlannedId| is_wanted(instances.planned[planned].address());
    let (kept, dropped): (Vec<&Pair>, Vec<&Pair>) =
        matching.moves().partition(|pair| is_old_wanted(&pair.prior) || is_place_wanted(&pair.planned));
    let dropped: FxHashSet<PriorId> = dropped.iter().map(|pair| pair.prior).collect();
    if let Some(blocker) =
        kept.iter().filter_map(|pair| instances.planned[pair.planned].occupant).find(|prior| dropped.contains(prior))
    {
        let blocker = &instances.priors[blocker].source;
        return Err(Error::new(
            format!("--only leaves out {blocker}, which must move to make room"),
            format!("Widen it to {}.", blocker.resource()),
        ));
    }
    matching.ambiguous.retain(|tie| tie.priors.iter().any(is_old_wanted) || tie.planned.iter().any(is_place_wanted));
    dropped.into_iter().for_each(|prior| matching.pairs[prior] = None);
    Ok(())
}

impl Report {
    pub(crate) fn new(matching: &Matching<'_>, state: Option<&State>) -> Result<Self> {
        let instances = &matching.instances;
        let mut moves: Vec<Move> =
            parallel::map(&matching.moves().collect::<Vec<_>>(), |pair| describe(instances, pair)).collect();
        moves.sort_by(|a, b| a.from.cmp(&b.from));
        let mut report = Self {
            format_version: FORMAT_VERSION,
            state: state.map(|state| state.stamp.clone()),
            ambiguous: ambiguities(matching),
            moves,
            supporting_moves: Vec::new(),
            steps: Vec::new(),
            destroyed: Vec::new(),
            created: Vec::new(),
            replaced: Vec::new(),
            before: Counts::of(instances.plan),
            after: Counts::default(),
            replanned: false,
            refusals: Vec::new(),
            is_incomplete: instances.plan.errored,
            warnings: matching.warnings.clone(),
            unproven: Vec::new(),
        };
        report.arrange(instances.plan, state)?;
        report.forecast(matching);
        Ok(report)
    }

    pub(crate) fn narrow_lists(&mut self, is_wanted: impl Fn(&Address) -> bool) {
        for list in [&mut self.destroyed, &mut self.created, &mut self.replaced, &mut self.unproven] {
            list.retain(&is_wanted);
        }
    }

    /// Estimates the plan that follows the moves.
    fn forecast(&mut self, matching: &Matching<'_>) {
        let instances = &matching.instances;
        let is_outsider =
            |change: &&Change| change.is_deposed || change.is_import || change.action == Action::CreateAndForget;
        instances.plan.changes.iter().filter(is_outsider).for_each(|change| self.after.add(change.action));
        for (id, (planned, assigned)) in instances.planned.iter().zip(matching.assigned()).enumerate() {
            let action = match assigned {
                None => Action::Create,
                Some(prior) if instances.priors[prior].change.is_tainted => Action::Replace,
                Some(prior) if matching.spared.contains(&prior) => Action::NoOp,
                Some(prior) if planned.occupant == Some(prior) => planned.change.action,
                Some(prior) if instances.agree(prior, id) => Action::NoOp,
                Some(_) => Action::Update,
            };
            self.after.add(action);
            match action {
                Action::Create => self.created.push(planned.address().clone()),
                Action::Replace => self.replaced.push(planned.address().clone()),
                _ => {}
            }
        }
        for prior in matching.removed() {
            self.after.add(Action::Delete);
            self.destroyed.push(instances.priors[prior].source.clone());
            self.unproven.extend(matching.unproven.contains(&prior).then(|| instances.priors[prior].source.clone()));
        }
        self.destroyed.sort();
    }
}

fn ambiguities(matching: &Matching<'_>) -> Vec<Ambiguity> {
    let instances = &matching.instances;
    let ties = matching.ambiguous.iter().zip(suggest::suggestions(matching));
    ties.map(|(tie, hint)| Ambiguity {
        from: tie.priors.iter().map(|&prior| instances.priors[prior].source.clone()).collect(),
        to: tie.planned.iter().map(|&planned| instances.planned[planned].address().clone()).collect(),
        hint,
    })
    .collect()
}
