//! Tries out moves that the matcher suspects but does not propose, to see what Terraform would do with them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::{TypeRejected, Verifier};
use crate::address::{Address, Step};
use crate::matching::{Suspicion, VerificationFacts};
use crate::model::change::Action;
use crate::model::moves::MoveSet;
use crate::model::plan::Plan;
use crate::report::{RefusedMove, Refutation, Report, find_with};
use crate::system::terraform::sandbox::Unsupported;

/// A provider that rejects one change of type fails the whole plan, so each pair of types needs a separate plan.
const MAX_TYPE_CHANGES: usize = 6;

/// An object's address in the state, and the address that it may belong at.
type Pair<'p> = (&'p Address, &'p Address);

impl Verifier<'_> {
    /// Tries the moves to another type or another provider configuration. Values can suggest such a move, but only a
    /// plan can say that it works. Those that work become moves of the report.
    pub(super) fn try_crossings(&mut self, report: &mut Report) -> Result<()> {
        let mut by_types = BTreeMap::<_, Vec<Pair<'_>>>::new();
        for doubt in &report.doubts {
            if let Suspicion::Successor { successor: to, can_move: false, .. } = &doubt.suspicion {
                let from = &doubt.address;
                let types = (from.type_name != to.type_name).then_some((&from.type_name, &to.type_name));
                by_types.entry(types).or_default().push((from, to));
            }
        }
        let (mut crossings, mut refusals) = (Vec::new(), Vec::new());
        for (types, pairs) in by_types.into_iter().take(MAX_TYPE_CHANGES) {
            let Some((moves, blocks)) = self.moves_for(report, &pairs, types.is_some())? else { continue };
            let plan = match self.plan_with(&moves, &blocks) {
                Ok((_, plan)) => plan,
                Err(error) if error.is::<TypeRejected>() => None,
                Err(error) if error.is::<Unsupported>() => continue,
                Err(error) => return Err(error),
            };
            for (from, to) in pairs.into_iter().map(|(from, to)| (from.clone(), to.clone())) {
                let cause = match plan.as_ref().map(|plan| (plan, plan.change_at(&to))) {
                    None => Some(Refutation::TypeRejected),
                    Some((_, None)) => continue,
                    Some((_, Some(change))) if change.action == Action::Create => Some(Refutation::NotFound),
                    Some((plan, _)) => replacement_at(plan, &to),
                };
                match cause {
                    Some(cause) => refusals.push(RefusedMove { from, to, cause, is_same_member: true }),
                    None => crossings.push((from, to)),
                }
            }
        }
        if !crossings.is_empty() {
            *report = find_with(
                self.first,
                Some(self.state),
                self.hints,
                &VerificationFacts { type_or_provider_changes: crossings, ..VerificationFacts::default() },
            )?
            .1;
        }
        let replaced = refusals.iter().filter(|refusal| matches!(refusal.cause, Refutation::Replaced(_)));
        let replaced: FxHashSet<&Address> = replaced.map(|refusal| &refusal.from).collect();
        report.doubts.retain(|doubt| !replaced.contains(&doubt.address));
        report.refusals.extend(refusals);
        Ok(())
    }

    /// The moves in the state and the `moved` blocks that make `pairs` as well as the report's moves. `None` if they
    /// cannot all be made together.
    fn moves_for(
        &self,
        report: &Report,
        pairs: &[Pair<'_>],
        changes_type: bool,
    ) -> Result<Option<(MoveSet, Vec<Step>)>> {
        // The code may have a block for the change of type already. The object then only has to reach that block.
        let start_of_block = |from, to| self.first.code.before_type_block(from, to);
        let without_block = pairs.iter().filter(|(from, to)| changes_type && start_of_block(from, to).is_none());
        let resources: BTreeSet<_> = without_block.map(|(from, to)| (from.resource(), to.resource())).collect();
        // Only a whole resource can change its type, so no block can split one or merge two on the way.
        let ends: BTreeSet<_> = resources.iter().flat_map(|(from, to)| [from, to]).collect();
        if ends.len() != 2 * resources.len() {
            return Ok(None);
        }
        let blocks = report.type_changes().into_iter().chain(resources.iter().map(|(from, to)| Step::of(from, to)));

        let in_state = pairs
            .iter()
            .map(|&(from, to)| (from.clone(), start_of_block(from, to).unwrap_or_else(|| from.stored_for(to))));
        let moves = MoveSet::new(report.move_set()?.iter().cloned().chain(in_state)).ok();
        let is_free = |moves: &MoveSet| moves.blocked(|to| self.state.objects.contains_key(to)).next().is_none();
        Ok(moves.filter(is_free).map(|moves| (moves, blocks.collect())))
    }

    /// Tries each object in doubt that has only one address to go to. If it would be replaced there, a move cannot
    /// save it, so the doubt is dropped.
    pub(super) fn try_lone_candidates(&mut self, report: &mut Report) -> Result<()> {
        let of_groups = report.ambiguous.iter().filter_map(|group| match (&*group.from, &*group.to) {
            ([from], [to]) => Some((from, to)),
            _ => None,
        });
        let of_doubts = report.doubts.iter().filter_map(|doubt| match &doubt.suspicion {
            Suspicion::Successor { successor, can_move: true, .. } => Some((&doubt.address, successor)),
            _ => None,
        });
        let made = report.move_set()?;
        let mut taken: FxHashSet<&Address> = made.iter().map(|(_, to)| to).collect();
        let refused: FxHashSet<&Address> = report.refusals.iter().map(|refusal| &refusal.from).collect();
        let is_open = |&(from, to): &Pair<'_>| {
            !self.state.objects.contains_key(to) && made.destination(from).is_none() && !refused.contains(from)
        };
        let tried = of_groups.chain(of_doubts).filter(is_open).filter(|(_, to)| taken.insert(to));
        let tried: Vec<_> = tried.map(|(from, to)| (from.clone(), to.clone())).collect();
        if tried.is_empty() {
            return Ok(());
        }
        let plan = match self.plan_with(&MoveSet::new(made.iter().chain(&tried).cloned())?, &report.type_changes()) {
            Ok((_, Some(plan))) => plan,
            Err(error) if !error.is::<Unsupported>() && !error.is::<TypeRejected>() => return Err(error),
            _ => return Ok(()),
        };
        let mut replaced = FxHashSet::default();
        for (from, to) in tried {
            if let Some(cause) = replacement_at(&plan, &to) {
                replaced.insert(from.clone());
                report.refusals.push(RefusedMove { from, to, cause, is_same_member: false });
            }
        }
        report.ambiguous.retain(|group| !replaced.contains(&group.from[0]));
        report.doubts.retain(|doubt| !replaced.contains(&doubt.address));
        Ok(())
    }
}

/// Why the plan replaces the object at `address`, if it does. A tainted object does not count: any code replaces it.
fn replacement_at(plan: &Plan, address: &Address) -> Option<Refutation> {
    let change = plan.change_at(address).filter(|change| change.action == Action::Replace && !change.is_tainted)?;
    Some(Refutation::replaced(plan, change))
}
