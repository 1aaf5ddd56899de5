//! Builds a [`Report`] from a matching.

use rustc_hash::FxHashSet;

use super::{Ambiguity, Counts, FORMAT_VERSION, Grounds, Move, Purpose, Report, SupportingMove, suggest};
use crate::address::{Address, Key};
use crate::consistency;
use crate::error::{Error, Result};
use crate::hints::Hints;
use crate::matching::board::{Basis, Pair};
use crate::matching::cast::{Cast, OldId, PlaceId, source};
use crate::matching::{Matching, Trial};
use crate::moves::{MoveSet, SpareAddresses};
use crate::order;
use crate::parallel::in_parts;
use crate::read::change::Action;
use crate::read::plan::Plan;
use crate::read::state::State;
use crate::value::compare::each_difference;
use crate::value::{Mask, Value};

/// Longer values are named, not shown.
const LONGEST_SHOWN: usize = 120;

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
        let describe_part = |pairs: &[&Pair]| pairs.iter().map(|pair| describe(cast, pair)).collect::<Vec<_>>();
        let mut moves: Vec<Move> =
            in_parts(&matching.moves().collect::<Vec<_>>(), describe_part).into_iter().flatten().collect();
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

    /// Works out the supporting moves and the steps for `self.moves`.
    pub(crate) fn arrange(&mut self, plan: &Plan, state: Option<&State>) -> Result<()> {
        let existing = plan.changes.iter().filter(|change| change.action != Action::Create && !change.is_import);
        let seen: Vec<Address> =
            existing.filter(|_| state.is_none()).map(|change| source(plan, None, change)).collect();
        // An object that was deleted outside Terraform is in the state still, and shows only as drift.
        let gone = plan
            .changes
            .iter()
            .filter(|change| change.action == Action::Create && plan.drifted.contains_key(&change.address));
        let occupied: FxHashSet<&Address> = match state {
            Some(state) => state.objects.keys().collect(),
            None => seen.iter().chain(gone.map(|change| &change.address)).collect(),
        };
        self.supporting_moves = blocked_block_moves(plan, &self.moves);
        let moves = self.move_set()?;
        let used = || {
            occupied
                .iter()
                .copied()
                .chain(plan.changes.iter().map(|change| &change.address))
                .chain(moves.iter().map(|(_, to)| to))
        };
        let mut spare = None;
        self.supporting_moves.extend(moves.blocked(|to| occupied.contains(to)).map(|from| SupportingMove {
            from: from.clone(),
            to: spare.get_or_insert_with(|| SpareAddresses::beyond(used())).beside(from),
            purpose: Purpose::SetAside,
        }));
        let moves: MoveSet = if spare.is_some() { self.move_set()? } else { moves };
        self.steps = order::steps(&moves, &occupied.into_iter().collect::<Vec<_>>());
        Ok(())
    }

    /// Estimates the plan that follows the moves.
    fn forecast(&mut self, matching: &Matching<'_>) {
        let cast = &matching.cast;
        let is_outsider = |change: &&crate::read::change::Change| {
            change.is_deposed || change.is_import || change.action == Action::CreateAndForget
        };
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

/// Terraform skips a block that renames a whole resource or module once the new name is in the state. So if the moves
/// put it there, they must also make that block's moves.
fn blocked_block_moves(plan: &Plan, moves: &[Move]) -> Vec<SupportingMove> {
    let redirected: Vec<_> = plan
        .changes
        .iter()
        .filter(|change| !change.is_deposed)
        .filter_map(|change| Some((change.previous.as_ref()?, change)))
        .collect();
    if redirected.is_empty() {
        return Vec::new();
    }
    let sources: FxHashSet<&Address> = moves.iter().map(|found| &found.from).collect();
    let destinations: FxHashSet<&Address> = moves.iter().map(|found| &found.to).collect();
    let resources: FxHashSet<Address> = moves.iter().map(|found| found.to.resource()).collect();
    let modules: FxHashSet<_> = moves.iter().flat_map(|found| found.to.module_prefixes()).collect();
    let is_blocked = |from: &Address, to: &Address| {
        let is_implicit = from.resource() == to.resource() && [&from.key, &to.key].contains(&&Key::None);
        let renamed_modules = to.module_prefixes().filter(|path| !from.module.starts_with(path));
        ((from.key == to.key || is_implicit) && resources.contains(&to.resource()))
            || renamed_modules.into_iter().any(|path| modules.contains(path))
    };
    (redirected.into_iter())
        .filter(|(from, change)| change.action != Action::Delete && from.type_name == change.address.type_name)
        .filter(|(from, change)| {
            !sources.contains(from) && !destinations.contains(&change.address) && is_blocked(from, &change.address)
        })
        .map(|(from, change)| SupportingMove {
            from: from.clone(),
            to: change.address.clone(),
            purpose: Purpose::MovedBlock,
        })
        .collect()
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

fn describe(cast: &Cast<'_>, pair: &Pair) -> Move {
    let old = &cast.olds[pair.old];
    let unknown = cast.shape(pair.place).gaps.iter().filter(|gap| gap.is_argument).map(|gap| gap.path);
    let evidence = evidence(cast, pair);
    let reason = &pair.reason;
    Move {
        from: old.source.clone(),
        to: cast.places[pair.place].address().clone(),
        confidence: pair.reason.confidence,
        because: reason.doubt.as_ref().map_or_else(|| evidence.clone(), |doubt| format!("{evidence}; {doubt}")),
        changes: changes(cast, pair.old, pair.place),
        redirected_to: old.change.previous.as_ref().map(|_| old.address().clone()),
        grounds: Grounds {
            evidence: reason.doubt.is_some().then_some(evidence),
            is_by_own_values: reason.basis == Basis::Values,
            is_tied: !reason.rests_on.is_empty(),
            may_be_edit: reason.may_be_edit,
            unknown: unknown.collect(),
        },
    }
}

/// The deciding values, as far as they may be shown, then the remark.
fn evidence(cast: &Cast<'_>, pair: &Pair) -> String {
    let (secrets, place) = (&cast.plan.secrets, cast.places[pair.place].address());
    let deciding: Mask = pair.reason.deciding.iter().copied().collect();
    let mut leaves = Vec::<(String, Option<String>)>::new();
    if !deciding.is_empty() {
        cast.olds[pair.old].value().each_leaf(Mask::NONE, |trail, leaf: &Value| {
            if trail.is_under(&deciding) {
                let name = secrets.name(place, trail);
                match leaves.iter_mut().find(|(known, _)| *known == name) {
                    // One item of a list would mislead.
                    Some((_, shown)) => *shown = Some(String::new()),
                    None => leaves.push((name, secrets.reveal(place, trail, leaf))),
                }
            }
        });
    }
    let clause = |(name, shown): (String, Option<String>)| match shown {
        Some(value) if (1..=LONGEST_SHOWN).contains(&value.len()) => format!("{name} = {value}"),
        None if secrets.are_marked => format!("same {name} (sensitive)"),
        _ => format!("same {name}"),
    };
    let values = leaves.into_iter().map(clause).collect::<Vec<_>>().join(", ");
    match (values.is_empty(), pair.reason.remark.is_empty()) {
        (false, false) => format!("{values}; {}", pair.reason.remark),
        (false, true) => values,
        (true, _) => pair.reason.remark.to_string(),
    }
}

/// The attributes that differ, ignored ones too.
pub fn changes(cast: &Cast<'_>, old: OldId, place: PlaceId) -> Vec<String> {
    let new = &cast.places[place];
    // Another occupant's computed values say nothing about this object.
    let skipped = if new.keeps_occupant() && new.occupant != Some(old) { cast.skipped(place) } else { Mask::NONE };
    let mut names = Vec::new();
    each_difference(cast.olds[old].value(), new.value(), skipped, |trail| {
        names.push(cast.plan.secrets.name(new.address(), trail))
    });
    names.dedup();
    names
}
