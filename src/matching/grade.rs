//! Looks at each pair again once all are known, and lowers its confidence wherever a doubt remains.

use rustc_hash::{FxHashMap, FxHashSet};

use super::board::{Basis, Board, Pair};
use super::cast::{BlockId, Cast, OldId, Place, PlaceId};
use super::census::{is_name, key_spells};
use super::homes::{Homes, Modules, Origin};
use super::links::verdict::{Check, Outcome, Verdict};
use super::links::{Link, Strength};
use super::provider::{Account, has_several};
use crate::address::Step;
use crate::read::change::Action;
use crate::report::Confidence;
use crate::text::Text;
use crate::text::escape::printable;
use crate::text::words::spells;
use crate::value::compare::{agrees, same_order};
use crate::value::{Mask, Path, Value};

/// The moves that only their surroundings supported, and that those surroundings now speak against.
pub fn refuted_pairs(board: &Board<'_>) -> Vec<(OldId, PlaceId)> {
    let is_refuted = |pair: &&Pair| {
        let verdict = board.verdict(pair.old, pair.place);
        if pair.reason.basis != Basis::Alone {
            return verdict.refutes();
        }
        // Still pending, the two refer to a leaver and a newcomer.
        let is_stranded = verdict.agreeing().next().is_none() && !verdict.0.is_empty();
        let is_anonymous = || !has_leaf(board.cast, pair.place, |leaf, _| matches!(leaf, Value::Text(_)));
        verdict.conflicts(Strength::SameKey) || ((verdict.refutes() || is_stranded) && is_anonymous())
    };
    let weak = board
        .pairs()
        .filter(|pair| board.is_moving(pair.old) && matches!(pair.reason.basis, Basis::Context | Basis::Alone));
    weak.filter(is_refuted).map(|pair| (pair.old, pair.place)).collect()
}

/// Returns the pairs by object, and the objects that stay and are healed by their neighbours' moves.
pub fn grade(
    board: Board<'_>,
    modules: &Modules<'_>,
    homes: &Homes<'_>,
    ignored: &FxHashMap<Text, Mask>,
) -> (Vec<Option<Pair>>, FxHashSet<OldId>) {
    let cast = board.cast;
    let grader = Grader {
        board: &board,
        modules,
        homes,
        renewed_blocks: renewed_blocks(&board),
        unsettled_modules: unsettled_modules(&board),
        changing_blocks: changing_blocks(&board),
    };
    let mut doubts: Vec<Option<String>> = vec![None; cast.olds.len()];
    let mut dependents = vec![Vec::new(); cast.olds.len()];
    let mut healed = FxHashSet::default();
    let mut doubted = Vec::new();
    for pair in board.pairs().filter(|pair| pair.reason.basis != Basis::Hint) {
        let is_moving = board.is_moving(pair.old);
        let action = cast.places[pair.place].change.action;
        if !is_moving && action == Action::NoOp {
            continue;
        }
        let verdict = grader.verdict(pair);
        // A referrer's doubts are a lone object's too, since nothing else speaks for it.
        let ties = verdict.agreeing().filter(|(check, _)| !check.is_backwards || pair.reason.basis == Basis::Alone);
        let neighbours: Vec<OldId> = ties.map(|(_, other)| other).collect();
        let is_doubted = if is_moving {
            doubts[pair.old] = grader.doubt(pair).filter(|_| pair.reason.confidence != Confidence::Likely);
            doubts[pair.old].is_some() || pair.reason.confidence == Confidence::Likely
        } else {
            let is_healed = !neighbours.is_empty() && grader.can_heal(pair);
            healed.extend(is_healed.then_some(pair.old));
            // Whatever holds the values of a replaced object changes with it.
            action == Action::Replace && !is_healed && !cast.olds[pair.old].change.is_tainted
        };
        doubted.extend(is_doubted.then_some(pair.old));
        if is_moving || action == Action::Replace {
            let is_silent = |link: &&Link| verdict.agreeing().all(|(check, _)| check.link.attribute != link.attribute);
            let targets = board.links.outgoing[pair.place].iter().filter(is_silent).flat_map(|link| &link.targets);
            let supports = neighbours.iter().chain(&pair.reason.rests_on).copied();
            supports
                .chain(targets.filter_map(|&target| board.old_at(target)))
                .for_each(|other| dependents[other].push(pair.old));
        }
    }
    let mut is_doubted: FxHashSet<OldId> = doubted.iter().copied().collect();
    while let Some(old) = doubted.pop() {
        for &dependent in dependents[old].iter().filter(|&&dependent| is_doubted.insert(dependent)) {
            let fate = if board.is_moving(old) { "moves as found" } else { "is not replaced" };
            doubts[dependent] = Some(format!("only if {} {fate}", cast.olds[old].source));
            doubted.push(dependent);
        }
    }
    healed.retain(|&old| {
        cast.olds[old].change.action != Action::Replace || !is_doubted.contains(&old) || rests_on_moves(&board, old)
    });

    let edits: FxHashSet<OldId> = board
        .pairs()
        .filter(|pair| board.is_moving(pair.old) && grader.displacement_doubt(pair).is_some())
        .map(|pair| pair.old)
        .collect();
    let mut pairs = board.into_pairs();
    for (pair, doubt) in pairs.iter_mut().zip(doubts).filter_map(|(pair, doubt)| Some((pair.as_mut()?, doubt))) {
        pair.reason.may_be_edit = edits.contains(&pair.old);
        if doubt.is_some() {
            pair.reason.doubt = doubt;
            pair.reason.confidence = Confidence::Likely;
        } else if pair.reason.confidence == Confidence::Certain && is_due_to_ignoring(cast, pair, ignored) {
            pair.reason.remark =
                [&pair.reason.remark, "--ignore"].join("; ").trim_start_matches("; ").to_owned().into();
            pair.reason.confidence = Confidence::Told;
        }
    }
    (pairs, healed)
}

/// Whether all that a staying object waits for are moves, which are made even if they are only likely.
fn rests_on_moves(board: &Board<'_>, old: OldId) -> bool {
    let is_kept = |other: OldId| board.is_moving(other) || board.cast.olds[other].change.action != Action::Replace;
    board
        .place_of(old)
        .is_some_and(|place| board.forward_verdict(old, place).agreeing().all(|(_, other)| is_kept(other)))
}

fn is_due_to_ignoring(cast: &Cast<'_>, pair: &Pair, ignored: &FxHashMap<Text, Mask>) -> bool {
    let old = &cast.olds[pair.old];
    ignored.get(&old.source.type_name).is_some_and(|ignored| {
        let rest: Mask = cast.skipped(pair.place).paths().filter(|&path| !ignored.contains(path)).collect();
        !agrees(old.value(), cast.places[pair.place].value(), &rest)
    })
}

fn has_leaf(cast: &Cast<'_>, place: PlaceId, test: impl Fn(&Value, Path) -> bool) -> bool {
    let mut found = false;
    cast.places[place].value().each_leaf(&cast.shape(place).hidden, |trail, leaf| found |= test(leaf, trail.path));
    found
}

/// The blocks in which the moves would destroy one object and create another that the plan only updates.
fn renewed_blocks(board: &Board<'_>) -> FxHashSet<BlockId> {
    let cast = board.cast;
    let updated = || cast.places.iter().enumerate().filter(|(_, place)| place.change.action == Action::Update);
    let is_evicting = |&(id, place): &(PlaceId, &Place<'_>)| {
        !board.is_free(id) && place.occupant.is_some_and(|old| board.is_open(old))
    };
    let evicting: FxHashSet<_> = updated().filter(is_evicting).map(|(_, place)| place.block).collect();
    let vacated =
        updated().filter(|&(id, place)| board.is_free(id) && place.occupant.is_some_and(|old| !board.is_open(old)));
    vacated.map(|(_, place)| place.block).filter(|block| evicting.contains(block)).collect()
}

/// The old module instances with a resource that the new code has too, but with other values.
fn unsettled_modules<'a>(board: &Board<'a>) -> FxHashSet<&'a [Step]> {
    let cast = board.cast;
    let is_unsettled = |&old: &OldId| match board.pair(old) {
        Some(pair) => pair.reason.basis != Basis::Hint && !cast.agree(old, pair.place),
        None => !cast.blocks[cast.olds[old].block].places.is_empty(),
    };
    (0..cast.olds.len())
        .filter(|&old| !cast.olds[old].source.module.is_empty())
        .filter(is_unsettled)
        .flat_map(|old| cast.olds[old].address().module_prefixes())
        .collect()
}

/// The blocks in which something may be created even after the moves, and so give others new values.
fn changing_blocks(board: &Board<'_>) -> FxHashSet<BlockId> {
    let cast = board.cast;
    let is_changing = |&place: &PlaceId| {
        !cast.places[place].keeps_occupant() && board.old_at(place).is_none_or(|old| !cast.agree(old, place))
    };
    let has_changes = |&block: &BlockId| cast.blocks[block].places.iter().any(is_changing);
    (0..cast.blocks.len()).filter(has_changes).collect()
}

struct Grader<'g, 'a> {
    board: &'g Board<'a>,
    modules: &'g Modules<'g>,
    homes: &'g Homes<'g>,
    renewed_blocks: FxHashSet<BlockId>,
    unsettled_modules: FxHashSet<&'a [Step]>,
    changing_blocks: FxHashSet<BlockId>,
}

impl<'a> Grader<'_, 'a> {
    /// Referrers count only where the pair's own values do not settle it.
    fn verdict(&self, pair: &Pair) -> Verdict<'a> {
        let is_settled = pair.reason.basis == Basis::Values || !self.board.is_moving(pair.old);
        if is_settled {
            self.board.forward_verdict(pair.old, pair.place)
        } else {
            self.board.verdict(pair.old, pair.place)
        }
    }

    fn doubt(&self, pair: &Pair) -> Option<String> {
        let doubt =
            self.provider_doubt(pair).or_else(|| self.module_doubt(pair)).or_else(|| self.displacement_doubt(pair));
        doubt.or_else(|| self.order_doubt(pair)).map(str::to_owned).or_else(|| self.reference_doubt(pair))
    }

    /// Terraform writes a set in one fixed order, so another order means a list that really changes.
    fn order_doubt(&self, pair: &Pair) -> Option<&'static str> {
        let cast = self.board.cast;
        let is_reordered =
            !same_order(cast.olds[pair.old].value(), cast.places[pair.place].value(), cast.skipped(pair.place));
        (is_reordered && cast.agree(pair.old, pair.place)).then_some("a list has the same items in another order")
    }

    fn provider_doubt(&self, pair: &Pair) -> Option<&'static str> {
        let cast = self.board.cast;
        let (old, place) = (&cast.olds[pair.old], &cast.places[pair.place]);
        let first_call = |module: &[Step]| module.first().map(|step| step.name.clone());
        let is_unclear = match (&old.account, &place.account) {
            (Account::Instance { key, .. }, _) => !place.address().key_names().any(|own| spells(own, key)),
            _ if old.block == place.block => false,
            (Account::Root(_), Account::Root(_)) => false,
            _ if !old.address().module.is_empty()
                && first_call(&old.address().module) == first_call(&place.address().module) =>
            {
                false
            }
            _ => {
                has_several(&cast.plan.configuration, place.change.provider_name())
                    || matches!(old.account, Account::Root(Some(_)))
            }
        };
        is_unclear.then_some("the plan does not show that both use the same provider configuration")
    }

    fn module_doubt(&self, pair: &Pair) -> Option<&'static str> {
        let cast = self.board.cast;
        let (from, to) = (&cast.olds[pair.old].address().module, &cast.places[pair.place].address().module);
        if self.modules.is_crossing(from, to) {
            return Some("both module instances remain, so this may be a twin");
        }
        let is_rekeyed = from.iter().map(|step| &step.key).ne(to.iter().map(|step| &step.key));
        if pair.reason.basis == Basis::Alone
            && is_rekeyed
            && pair.reason.deciding.is_empty()
            && self.unsettled_modules.contains(&**from)
        {
            return Some("the rest of its module instance differs, so that may be another one");
        }
        let is_carried =
            pair.reason.basis == Basis::Context && self.board.verdict(pair.old, pair.place).agreeing().next().is_none();
        let is_at_home =
            self.homes.get(from).is_some_and(|home| home.module == &**to || home.origin == Origin::SameAddress);
        (is_carried && !is_at_home).then_some("its module instance's other resources go to different ones")
    }

    /// An update that looks like a shift may be just the edit that the plan says it is.
    fn displacement_doubt(&self, pair: &Pair) -> Option<&'static str> {
        let cast = self.board.cast;
        let place = &cast.places[pair.place];
        let decides = |test: &dyn Fn(&Value) -> bool| {
            has_leaf(cast, pair.place, |leaf, path| pair.reason.deciding.contains(&path) && test(leaf))
        };
        let is_held_by_name =
            |place: PlaceId| cast.places[place].occupant.is_some() && !cast.places[place].is_loosely_held;
        let displaces_named = is_held_by_name(pair.place) || cast.olds[pair.old].own_place.is_some_and(is_held_by_name);
        if displaces_named && !decides(&|leaf| key_spells(place.address(), leaf)) {
            return Some("the plan keeps an object under this name, so it may be an edit");
        }
        let is_edit = place.change.action == Action::Update
            && place.change.previous.is_none()
            && pair.reason.basis == Basis::Values
            && (self.renewed_blocks.contains(&place.block)
                || !decides(&|leaf| is_name(leaf) || leaf.scalar().is_some_and(|text| text.contains(' '))));
        is_edit.then_some("the values may also have been edited in place")
    }

    /// A reference that turns out to be another one usually forces replacement.
    fn reference_doubt(&self, pair: &Pair) -> Option<String> {
        let (board, cast) = (self.board, self.board.cast);
        let is_alone = pair.reason.basis == Basis::Alone;
        let verdict = self.verdict(pair);
        let is_confirmed = |attribute: &Text| {
            verdict.agreeing().any(|(check, _)| !check.is_backwards && check.link.attribute == *attribute)
        };
        let is_open = |check: &&Check<'_>| match check.outcome {
            Outcome::Agrees(_) => false,
            Outcome::Conflicts => check.link.strength > Strength::Guess || !is_confirmed(&check.link.attribute),
            Outcome::Pending => (is_alone || !check.is_backwards) && !is_confirmed(&check.link.attribute),
        };
        if let Some(check) = verdict.0.iter().find(is_open) {
            let subject = if check.is_backwards { "its referrer's " } else { "" };
            return Some(format!("{subject}{} may now refer to another object", printable(&check.link.attribute)));
        }
        let is_unsettled = |held: OldId| {
            board
                .place_of(held)
                .is_none_or(|_| board.is_moving(held) || cast.olds[held].change.action == Action::Replace)
        };
        // The old value may be derived beyond recognition, or have come from outside, but a new object's is another.
        let is_new = |&target: &PlaceId| {
            board.is_free(target) && cast.places[target].occupant.is_none_or(|old| !board.is_open(old))
        };
        let mut links = board.links.outgoing[pair.place].iter();
        if let Some(link) = links.find(|link| !is_confirmed(&link.attribute) && link.targets.iter().all(is_new)) {
            return Some(format!(
                "{} may now refer to the new {}",
                printable(&link.attribute),
                cast.places[link.targets[0]].address()
            ));
        }
        let may_hide_change = |attribute: &Text| {
            board.links.outgoing[pair.place].iter().all(|link| link.attribute != *attribute)
                && self.changing_blocks.iter().any(|&block| block != cast.places[pair.place].block)
        };
        let unconfirmed = cast.shape(pair.place).gaps.iter().find(|gap| {
            !is_confirmed(&gap.attribute)
                && ((gap.is_argument && (is_alone || may_hide_change(&gap.attribute)))
                    || board.links.held_at(pair.old, &gap.attribute).any(is_unsettled))
        });
        unconfirmed.map(|gap| format!("{} is unknown until a second plan", printable(&gap.attribute)))
    }

    fn can_heal(&self, pair: &Pair) -> bool {
        let (cast, change) = (self.board.cast, self.board.cast.places[pair.place].change);
        let has_own_cause =
            change.is_tainted || change.reason.as_deref().is_some_and(|reason| reason == "replace_by_request");
        !has_own_cause && cast.agree(pair.old, pair.place) && self.reference_doubt(pair).is_none()
    }
}
