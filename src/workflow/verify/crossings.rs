//! Moves to another type or provider configuration. Values can suggest one, but only a plan can say that it works.

use std::collections::{BTreeMap, BTreeSet};

use super::Verifier;
use crate::base::error::Error;
use crate::matching::Suspicion;
use crate::model::address::Address;
use crate::model::change::Action;
use crate::model::moves::MoveSet;
use crate::model::order::Step;
use crate::report::{RefusedMove, Refutation, Report};
use crate::system::terraform::scratch::Unplanned;

/// A provider that rejects one change of type fails the whole plan, so each costs a plan of its own.
const MOST_TRIED: usize = 6;

#[derive(Default)]
pub struct Crossings {
    pub accepted: Vec<(Address, Address)>,
    pub refusals: Vec<RefusedMove>,
}

impl<E: From<Error>> Verifier<'_, E> {
    pub(super) fn try_crossings(&mut self, report: &Report) -> Result<Crossings, Unplanned<E>> {
        let mut by_type = BTreeMap::<_, Vec<(&Address, &Address)>>::new();
        for doubt in &report.doubts {
            if let Suspicion::Successor { successor: to, can_move: false, .. } = &doubt.suspicion {
                let from = &doubt.address;
                let types = (from.type_name != to.type_name).then_some((&from.type_name, &to.type_name));
                by_type.entry(types).or_default().push((from, to));
            }
        }
        let mut crossings = Crossings::default();
        for (types, pairs) in by_type.into_iter().take(MOST_TRIED) {
            let before_block = |from, to| self.first.sources.before_type_block(from, to);
            let lacking: Vec<_> = pairs.iter().copied().filter(|(from, to)| before_block(from, to).is_none()).collect();
            let blocks = if types.is_some() { whole_resources(&lacking) } else { Some(Vec::new()) };
            let stored_to = |from, to| before_block(from, to).unwrap_or_else(|| from.stored_for(to));
            let stored = pairs.iter().map(|&(from, to)| (from.clone(), stored_to(from, to)));
            let moves = MoveSet::new(report.move_set()?.iter().cloned().chain(stored)).ok();
            let is_free = |moves: &MoveSet| moves.blocked(|to| self.state.objects.contains_key(to)).next().is_none();
            let Some((moves, blocks)) = moves.filter(is_free).zip(blocks) else { continue };
            let plan = match self.plan_with(&moves, &[report.type_changes(), blocks].concat()) {
                Ok((_, plan)) => plan,
                Err(Unplanned::Failed(error)) => return Err(Unplanned::Failed(error)),
                Err(Unplanned::Impossible(_)) => continue,
                Err(Unplanned::TypeRejected(_)) => None,
            };
            for (from, to) in pairs.into_iter().map(|(from, to)| (from.clone(), to.clone())) {
                let cause = match plan.as_ref().map(|plan| (plan, plan.change_at(&to))) {
                    None => Refutation::TypeRejected,
                    Some((_, None)) => continue,
                    Some((_, Some(change))) if change.action == Action::Create => Refutation::NotFound,
                    Some((plan, Some(change))) if change.action == Action::Replace && !change.is_tainted => {
                        Refutation::replaced(plan, change)
                    }
                    Some(_) => {
                        crossings.accepted.push((from, to));
                        continue;
                    }
                };
                crossings.refusals.push(RefusedMove { from, to, cause, is_same_member: true });
            }
        }
        Ok(crossings)
    }
}

/// One block for each resource. `None` if resources are split or folded on the way, which no chain of blocks can say.
fn whole_resources(pairs: &[(&Address, &Address)]) -> Option<Vec<Step>> {
    let resources = pairs.iter().map(|(from, to)| (from.resource(), to.resource())).collect::<BTreeSet<_>>();
    let ends: BTreeSet<_> = resources.iter().flat_map(|(from, to)| [from, to]).collect();
    (ends.len() == 2 * resources.len()).then(|| resources.iter().map(|(from, to)| Step::of(from, to)).collect())
}
