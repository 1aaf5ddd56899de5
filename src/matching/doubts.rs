//! The reasons why a pair that some evidence supports may still be wrong.

use rustc_hash::{FxHashMap, FxHashSet};

use super::board::{Basis, Board, Pair};
use super::cast::{Block, BlockId, Cast, OldId, PlaceId};
use super::census::{is_name, key_spells};
use super::homes::{Homes, Modules, Origin};
use super::links::Strength;
use super::links::verdict::{Check, Outcome, Verdict};
use super::provider::{Account, has_several};
use crate::address::Step;
use crate::read::change::Action;
use crate::text::Text;
use crate::text::escape::printable;
use crate::text::words::spells;
use crate::value::compare::same_order;
use crate::value::{Path, Value};

pub struct Doubts<'g, 'a> {
    board: &'g Board<'a>,
    modules: &'g Modules<'g>,
    homes: &'g Homes<'g>,
    editable_blocks: FxHashMap<BlockId, bool>,
    unsettled_modules: FxHashSet<&'a [Step]>,
    changing_blocks: FxHashSet<BlockId>,
}

impl<'g, 'a> Doubts<'g, 'a> {
    pub fn new(board: &'g Board<'a>, modules: &'g Modules<'g>, homes: &'g Homes<'g>) -> Self {
        Self {
            board,
            modules,
            homes,
            editable_blocks: editable_blocks(board),
            unsettled_modules: unsettled_modules(board),
            changing_blocks: changing_blocks(board),
        }
    }

    /// Referrers count only where the pair's own values do not settle it.
    pub fn verdict(&self, pair: &Pair) -> Verdict<'a> {
        let is_settled = pair.reason.basis == Basis::Values || !self.board.is_moving(pair.old);
        if is_settled {
            self.board.forward_verdict(pair.old, pair.place)
        } else {
            self.board.verdict(pair.old, pair.place)
        }
    }

    pub fn doubt(&self, pair: &Pair) -> Option<String> {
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
    pub fn displacement_doubt(&self, pair: &Pair) -> Option<&'static str> {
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
        let is_words = |leaf: &Value| is_name(leaf) || leaf.scalar().is_some_and(|text| text.contains(' '));
        let is_edit = place.change.action == Action::Update
            && place.change.previous.is_none()
            && pair.reason.basis == Basis::Values
            && self.editable_blocks.get(&place.block).is_some_and(|&is_renewed| is_renewed || !decides(&is_words));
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

    pub fn can_heal(&self, pair: &Pair) -> bool {
        let (cast, change) = (self.board.cast, self.board.cast.places[pair.place].change);
        let has_own_cause =
            change.is_tainted || change.reason.as_deref().is_some_and(|reason| reason == "replace_by_request");
        !has_own_cause && cast.agree(pair.old, pair.place) && self.reference_doubt(pair).is_none()
    }
}

pub fn has_leaf(cast: &Cast<'_>, place: PlaceId, test: impl Fn(&Value, Path) -> bool) -> bool {
    let mut found = false;
    cast.places[place].value().each_leaf(&cast.shape(place).hidden, |trail, leaf| found |= test(leaf, trail.path));
    found
}

/// The blocks that keep their length, so that what looks like a shift may be an edit. The flag is set where one lone
/// move would destroy one object and create another.
fn editable_blocks(board: &Board<'_>) -> FxHashMap<BlockId, bool> {
    let cast = board.cast;
    let keeps_length = |block: &&Block<'_>| block.olds.len() == block.places.len();
    let is_renewed = |block: &Block<'_>| {
        block.olds.iter().filter(|&&old| board.is_moving(old)).count() == 1
            && block.places.iter().any(|&place| board.is_free(place))
    };
    cast.blocks
        .iter()
        .enumerate()
        .filter(|(_, block)| keeps_length(block))
        .map(|(id, block)| (id, is_renewed(block)))
        .collect()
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
