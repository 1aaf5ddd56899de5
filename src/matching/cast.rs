//! Who takes part: every object that exists, and every address that the new code declares.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::provider::Account;
use super::shape::Shape;
use crate::address::{Address, Key};
use crate::read::change::{Action, Change};
use crate::read::configuration::Resource;
use crate::read::plan::Plan;
use crate::read::state::State;
use crate::value::compare::agrees;
use crate::value::{Mask, Value};

pub type OldId = usize;
pub type PlaceId = usize;
pub type BlockId = usize;

/// An object that exists.
pub struct Old<'a> {
    pub change: &'a Change,
    /// Its address in the state file. The plan's address is the one after `moved` blocks.
    pub source: Address,
    /// The place that the plan leaves it in.
    pub own_place: Option<PlaceId>,
    pub block: BlockId,
    pub account: Account,
}

/// An address that the new code declares.
pub struct Place<'a> {
    pub change: &'a Change,
    pub occupant: Option<OldId>,
    pub block: BlockId,
    pub account: Account,
    /// Whether the occupant is here by its position in a list, a `moved` block or a trial move, and not by name.
    pub is_loosely_held: bool,
    pub(super) shape: usize,
}

/// One `resource` block, across all instances of its module.
pub struct Block<'a> {
    pub address: Address,
    /// `None` if the new code no longer has it.
    pub code: Option<&'a Resource>,
    pub olds: Vec<OldId>,
    pub places: Vec<PlaceId>,
}

pub struct Cast<'a> {
    pub plan: &'a Plan,
    pub olds: Vec<Old<'a>>,
    pub places: Vec<Place<'a>>,
    pub blocks: Vec<Block<'a>>,
    pub(super) shapes: IndexSet<Shape, FxBuildHasher>,
}

impl<'a> Old<'a> {
    pub fn address(&self) -> &'a Address {
        &self.change.address
    }

    pub fn value(&self) -> &'a Value {
        &self.change.before
    }

    /// Whether the plan leaves it exactly as it is.
    pub fn is_untouched(&self) -> bool {
        self.change.action == Action::NoOp
    }
}

impl<'a> Place<'a> {
    pub fn address(&self) -> &'a Address {
        &self.change.address
    }

    pub fn value(&self) -> &'a Value {
        &self.change.after
    }

    pub fn is_untouched(&self) -> bool {
        self.change.action == Action::NoOp
    }

    /// Whether `after` still carries the occupant's computed values.
    pub fn keeps_occupant(&self) -> bool {
        matches!(self.change.action, Action::NoOp | Action::Update)
    }
}

impl<'a> Cast<'a> {
    pub fn new(plan: &'a Plan, state: Option<&State>, is_on_trial: impl Fn(&Address) -> bool) -> Self {
        let mut cast =
            Self { plan, olds: Vec::new(), places: Vec::new(), blocks: Vec::new(), shapes: IndexSet::default() };
        let mut block_ids = FxHashMap::default();
        let mut block_accounts = Vec::new();
        for change in plan.changes.iter().filter(|change| takes_part(change)) {
            let block = *block_ids.entry(change.address.block()).or_insert_with_key(|address| {
                let code = plan.configuration.resource(address);
                block_accounts.push(Account::of_code(&plan.configuration, code));
                cast.blocks.push(Block { address: address.clone(), code, olds: Vec::new(), places: Vec::new() });
                cast.blocks.len() - 1
            });
            let account = &block_accounts[block];
            let occupant = (change.action != Action::Create).then_some(cast.olds.len());
            let own_place = (change.action != Action::Delete).then_some(cast.places.len());
            if let Some(id) = occupant {
                let source = source(plan, state, change);
                let stored = state.and_then(|state| state.objects.get(&source)?.provider.as_ref());
                let account = stored.map_or_else(|| account.clone(), |provider| Account::of_state(provider));
                cast.olds.push(Old { change, source, own_place, block, account });
                cast.blocks[block].olds.push(id);
            }
            if let Some(id) = own_place {
                cast.places.push(Place {
                    change,
                    occupant,
                    block,
                    account: account.clone(),
                    is_loosely_held: false,
                    shape: 0,
                });
                cast.blocks[block].places.push(id);
            }
        }
        for place in cast.places.iter_mut().filter(|place| place.occupant.is_some()) {
            let block = &cast.blocks[place.block];
            // `count = var.enabled ? 1 : 0` is no list.
            let is_listed =
                block.olds.len().max(block.places.len()) > 1 && place.address().keys().any(Key::is_position);
            place.is_loosely_held = is_listed || place.change.previous.is_some() || is_on_trial(place.address());
        }
        cast
    }

    pub fn shape(&self, place: PlaceId) -> &Shape {
        &self.shapes[self.places[place].shape]
    }

    /// The planned values that say nothing about which object is meant.
    pub fn skipped(&self, place: PlaceId) -> &Mask {
        &self.shape(place).skipped
    }

    /// Whether every value that the plan knows for `place` is what `old` has.
    pub fn agree(&self, old: OldId, place: PlaceId) -> bool {
        agrees(self.olds[old].value(), self.places[place].value(), self.skipped(place))
    }

    /// Never across types or provider configurations.
    pub fn are_compatible(&self, old: OldId, place: PlaceId) -> bool {
        let (own_place, old, new) = (self.olds[old].own_place, &self.olds[old], &self.places[place]);
        own_place == Some(place)
            || (old.address().type_name == new.address().type_name
                && (old.change.provider == new.change.provider
                    || old.change.provider_name() == new.change.provider_name())
                && !old.account.differs_from(&new.account))
    }

    /// Finds an object by its address in the state, or else in the plan.
    pub fn find_old(&self, address: &Address) -> Option<OldId> {
        let by_plan = || self.olds.binary_search_by(|old| old.address().cmp(address)).ok();
        by_plan()
            .filter(|&old| self.olds[old].source == *address)
            .or_else(|| self.olds.iter().position(|old| old.source == *address))
            .or_else(by_plan)
    }

    pub fn find_place(&self, address: &Address) -> Option<PlaceId> {
        self.places.binary_search_by(|place| place.address().cmp(address)).ok()
    }

    /// Whether only a state can tell if the plan's `a` is the state's `a[0]`, or the reverse.
    pub fn is_source_uncertain(&self, old: OldId) -> bool {
        let (address, block) = (self.olds[old].address(), &self.blocks[self.olds[old].block]);
        let is_alone =
            || block.olds.iter().all(|&other| other == old || self.olds[other].address().module != address.module);
        self.plan.predates_moved
            && (block.code.is_some() || !block.places.is_empty())
            && (address.key == Key::None || (address.key == Key::Index(0) && is_alone()))
    }
}

fn takes_part(change: &Change) -> bool {
    !change.is_deposed && !change.is_import && !matches!(change.action, Action::Forget | Action::CreateAndForget)
}

/// The address in the state file of the object that `change` is about.
pub fn source(plan: &Plan, state: Option<&State>, change: &Change) -> Address {
    let address = change.previous.as_ref().unwrap_or(&change.address);
    let Some(state) = state.filter(|state| plan.predates_moved && !state.objects.contains_key(address)) else {
        return address.clone();
    };
    let twin = match address.key {
        Key::None => address.with_key(Key::Index(0)),
        Key::Index(0) => address.resource(),
        _ => return address.clone(),
    };
    if state.objects.contains_key(&twin) { twin } else { address.clone() }
}
