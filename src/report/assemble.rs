//! Builds a [`Report`] from a matching.

use rustc_hash::FxHashSet;

use super::describe::describe;
use super::{Ambiguity, Counts, FORMAT_VERSION, Move, Report, suggest};
use crate::address::Address;
use crate::consistency;
use crate::error::{Error, Result};
use crate::hints::Hints;
use crate::matching::board::Pair;
use crate::matching::cast::{OldId, PlaceId};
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
    let cast = &matching.cast;
    let is_old_wanted = |&old: &OldId| is_wanted(&cast.olds[old].source);
    let is_place_wanted = |&place: &PlaceId| is_wanted(cast.places[place].address());
    let (kept, dropped): (Vec<&Pair>, Vec<&Pair>) =
        matching.moves().partition(|pair| is_old_wanted(&pair.old) || is_place_wanted(&pair.place));
    let dropped: FxHashSet<OldId> = dropped.iter().map(|pair| pair.old).collect();
    if let Some(blocker) =
        kept.iter().filter_map(|pair| cast.places[pair.place].occupant).find(|old| dropped.contains(old))
    {
        let blocker = &cast.olds[blocker].source;
        return Err(Error::new(
            format!("--only leaves out {blocker}, which must move to make room"),
            format!("Widen it to {}.", blocker.resource()),
        ));
    }
    matching.ambiguous.retain(|tie| tie.olds.iter().any(is_old_wanted) || tie.places.iter().any(is_place_wanted));
    dropped.into_iter().for_each(|old| matching.pairs[old] = None);
    Ok(())
}

impl Report {
    pub(crate) fn new(matching: &Matching<'_>, state: Option<&State>) -> Result<Self> {
        let cast = &matching.cast;
        let mut moves: Vec<Move> =
            parallel::map(&matching.moves().collect::<Vec<_>>(), |pair| describe(cast, pair)).collect();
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
            before: Counts::of(cast.plan),
            after: Counts::default(),
            replanned: false,
            refusals: Vec::new(),
            is_incomplete: cast.plan.errored,
            warnings: matching.warnings.clone(),
            unproven: Vec::new(),
        };
        report.arrange(cast.plan, state)?;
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
        let cast = &matching.cast;
        let is_outsider =
            |change: &&Change| change.is_deposed || change.is_import || change.action == Action::CreateAndForget;
        cast.plan.changes.iter().filter(is_outsider).for_each(|change| self.after.add(change.action));
        for (id, (place, tenant)) in cast.places.iter().zip(matching.tenants()).enumerate() {
            let action = match tenant {
                None => Action::Create,
                Some(old) if cast.olds[old].change.is_tainted => Action::Replace,
                Some(old) if matching.healed.contains(&old) => Action::NoOp,
                Some(old) if place.occupant == Some(old) => place.change.action,
                Some(old) if cast.agree(old, id) => Action::NoOp,
                Some(_) => Action::Update,
            };
            self.after.add(action);
            match action {
                Action::Create => self.created.push(place.address().clone()),
                Action::Replace => self.replaced.push(place.address().clone()),
                _ => {}
            }
        }
        for old in matching.leavers() {
            self.after.add(Action::Delete);
            self.destroyed.push(cast.olds[old].source.clone());
            self.unproven.extend(matching.unproven.contains(&old).then(|| cast.olds[old].source.clone()));
        }
        self.destroyed.sort();
    }
}

fn ambiguities(matching: &Matching<'_>) -> Vec<Ambiguity> {
    let cast = &matching.cast;
    let ties = matching.ambiguous.iter().zip(suggest::suggestions(matching));
    ties.map(|(tie, hint)| Ambiguity {
        from: tie.olds.iter().map(|&old| cast.olds[old].source.clone()).collect(),
        to: tie.places.iter().map(|&place| cast.places[place].address().clone()).collect(),
        hint,
    })
    .collect()
}
