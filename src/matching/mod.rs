//! Works out which old object belongs at which new address. `docs/matching.md` describes the method.

pub mod board;
pub mod cast;
pub mod census;
mod doubts;
mod evidence;
mod grade;
mod homes;
mod leftovers;
mod links;
pub mod lookalikes;
mod provider;
mod scope;
mod shape;
mod told;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::Address;
use crate::error::Result;
use crate::hints::Hints;
use crate::read::change::Action;
use crate::read::plan::Plan;
use crate::read::state::State;
use crate::report::Confidence;
use crate::value::Mask;
use crate::value::compare::differing_paths;
use board::{Basis, Board, Pair, Reason};
use cast::{Cast, OldId, Place, PlaceId};
use census::key_spells;
use homes::{Homes, Modules};
use links::Links;
use lookalikes::Bucket;
use told::{Told, contradictions};

/// How often the matching starts again without pairs that later evidence refuted. After that they stay, as likely.
const MOST_RESTARTS: usize = 4;

/// What verification has done and learnt, by the addresses in the scratch state.
#[derive(Default)]
pub struct Trial {
    /// Objects that were put here on weak evidence.
    pub tentative: FxHashSet<Address>,
    /// Objects that were put here by a hint.
    pub fixed: FxHashSet<Address>,
    pub refuted: Vec<(Address, Address)>,
}

pub struct Matching<'a> {
    pub cast: Cast<'a>,
    /// By object. An object that stays is paired with its own place.
    pub pairs: Vec<Option<Pair>>,
    /// Objects that stay, and that the plan changes only because it expects their neighbours to be recreated.
    pub healed: FxHashSet<OldId>,
    pub ambiguous: Vec<Bucket>,
    /// Objects left to be destroyed that a new, different-looking address may yet be meant for.
    pub unproven: FxHashSet<OldId>,
    pub warnings: Vec<String>,
}

impl<'a> Matching<'a> {
    pub fn new(plan: &'a Plan, state: Option<&State>, hints: &Hints, trial: &Trial) -> Result<Self> {
        let mut cast = Cast::new(plan, state, |address| trial.tentative.contains(address));
        let told = Told::new(&cast, hints)?;
        cast.assign_shapes(&told.ignored);
        let may_shift = !trial.tentative.is_empty()
            || cast.places.iter().any(|place| place.is_loosely_held && !place.is_untouched());
        let links = Links::new(&mut cast, may_shift);
        let modules = Modules::new(&cast, &told.homes);
        let mut forbidden = refuted(&cast, trial);

        let mut restarts = 0..MOST_RESTARTS;
        let (board, homes) = loop {
            let mut board = Board::new(&cast, &links, &forbidden);
            settle_given(&mut board, &told, trial, may_shift);
            let homes = search(&mut board, &modules, &told);
            let wrong = grade::refuted_pairs(&board);
            if wrong.is_empty() || restarts.next().is_none() {
                break (board, homes);
            }
            forbidden.extend(wrong);
        };
        let (ambiguous, unproven) = leftovers::sort(&board, &homes);
        let (pairs, healed) = grade::grade(board, &modules, &homes, &told.ignored);
        let warnings = [told.warnings.clone(), contradictions(&cast, &told)].concat();
        Ok(Self { cast, pairs, healed, ambiguous, unproven, warnings })
    }

    pub fn moves(&self) -> impl Iterator<Item = &Pair> {
        self.pairs.iter().flatten().filter(|pair| self.cast.olds[pair.old].own_place != Some(pair.place))
    }

    /// The object that each place ends up with: the one paired with it, or else an unpaired occupant.
    pub fn tenants(&self) -> Vec<Option<OldId>> {
        let unpaired = |place: &Place<'_>| place.occupant.filter(|&old| self.pairs[old].is_none());
        let mut tenants: Vec<_> = self.cast.places.iter().map(unpaired).collect();
        self.pairs.iter().flatten().for_each(|pair| tenants[pair.place] = Some(pair.old));
        tenants
    }

    /// The objects that are left without an address.
    pub fn leavers(&self) -> Vec<OldId> {
        let housed: FxHashSet<OldId> = self.tenants().into_iter().flatten().collect();
        (0..self.cast.olds.len()).filter(|old| !housed.contains(old)).collect()
    }
}

fn refuted(cast: &Cast<'_>, trial: &Trial) -> FxHashSet<(OldId, PlaceId)> {
    trial.refuted.iter().filter_map(|(from, to)| cast.find_old(from).zip(cast.find_place(to))).collect()
}

/// Pairs what the hints say, and the objects that no evidence may move.
fn settle_given(board: &mut Board<'_>, told: &Told, trial: &Trial, may_shift: bool) {
    let cast = board.cast;
    for &(old, place, flag) in &told.pairs {
        board.settle(Pair { old, place, reason: Reason::new(Confidence::Told, Basis::Hint, flag) });
    }
    let rehomed: FxHashSet<_> = told.homes.iter().flat_map(|(from, to)| [&**from, &**to]).collect();
    for (id, place) in cast.places.iter().enumerate() {
        let is_pinned = match place.change.action {
            _ if trial.fixed.contains(place.address()) => true,
            _ if place.address().module_prefixes().any(|module| rehomed.contains(module)) => false,
            Action::NoOp => !(place.is_loosely_held && may_shift),
            Action::Update => !place.is_loosely_held && !is_name_in_doubt(place),
            _ => false,
        };
        if let Some(old) = place.occupant.filter(|&old| is_pinned && board.allows(old, id)) {
            board.settle(Pair { old, place: id, reason: evidence::stays() });
        }
    }
}

/// Whether a key like `subnet-2` may be a position, or the update rewrites the object into what the key names.
fn is_name_in_doubt(place: &Place<'_>) -> bool {
    let changed = differing_paths(&place.change.before, place.value());
    let mut takes_name = false;
    place.value().each_leaf(Mask::NONE, |trail, leaf| {
        takes_name |= trail.is_under(&changed) && key_spells(place.address(), leaf)
    });
    takes_name || place.address().key_names().any(|key| key.ends_with(|c: char| c.is_ascii_digit()))
}

/// Runs the evidence to a fixed point, and returns the homes that hold there.
fn search<'a>(board: &mut Board<'a>, modules: &Modules<'a>, told: &Told) -> Homes<'a> {
    let kinds = evidence::in_order(&told.chosen);
    let mut fruitless = FxHashSet::default();
    loop {
        let homes = Homes::new(board, modules);
        let groups = scope::groups(board, &homes);
        let mut has_progress = false;
        for (rank, kind) in kinds.iter().enumerate() {
            for group in &groups {
                if fruitless.contains(&(rank, group.digest)) {
                    continue;
                }
                let proposals = kind.propose(board, group);
                if proposals.is_empty() && !kind.can_relax() {
                    fruitless.insert((rank, group.digest));
                }
                has_progress |= accept(board, proposals, modules, told);
            }
            if has_progress {
                fruitless.clear();
                break;
            }
        }
        if !has_progress && std::mem::replace(&mut board.is_relaxed, true) {
            return homes;
        }
    }
}

/// Settles the proposals that have no rival. Returns whether there were any.
fn accept(board: &mut Board<'_>, mut proposals: Vec<Pair>, modules: &Modules<'_>, told: &Told) -> bool {
    let cast = board.cast;
    let (mut olds, mut places) = (FxHashMap::<OldId, usize>::default(), FxHashMap::<PlaceId, usize>::default());
    for pair in &proposals {
        *olds.entry(pair.old).or_default() += 1;
        *places.entry(pair.place).or_default() += 1;
    }
    proposals.retain(|pair| {
        let (old, place) = (&cast.olds[pair.old], &cast.places[pair.place]);
        let differs_in = |(type_name, chosen): &(_, Mask)| {
            let digest = |value| evidence::chosen_digest(value, chosen);
            *type_name == old.source.type_name
                && digest(old.value()).zip(digest(place.value())).is_some_and(|(old, new)| old != new)
        };
        let is_overruled =
            pair.reason.basis != Basis::Hint && old.own_place != Some(pair.place) && told.chosen.iter().any(differs_in);
        let must_wait = !board.is_relaxed && modules.is_crossing(&old.address().module, &place.address().module);
        olds[&pair.old] == 1
            && places[&pair.place] == 1
            && board.allows(pair.old, pair.place)
            && !is_overruled
            && !must_wait
    });
    let has_any = !proposals.is_empty();
    proposals.into_iter().for_each(|pair| board.settle(pair));
    has_any
}
