//! Who takes part: every object that exists, and every address that the new code declares.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::mask::ComparisonMask;
use super::provider::ProviderConfiguration;
use crate::address::{Address, Key};
use crate::read::change::{Action, Change};
use crate::read::configuration::Resource;
use crate::read::plan::Plan;
use crate::read::state::State;
use crate::value::compare::agrees;
use crate::value::{Mask, Value};

pub type PriorId = usize;
pub type PlannedId = usize;
pub type BlockId = usize;

/// An object that exists.
pub struct Prior<'a> {
    pub change: &'a Change,
    /// Its address in the state file. The plan's address is the one after `moved` blocks.
    pub source: Address,
    /// The planned instance that the plan leaves it in.
    pub planned_at: Option<PlannedId>,
    pub block: BlockId,
    pub provider: ProviderConfiguration,
}

/// An address that the new code declares.
pub struct Planned<'a> {
    pub change: &'a Change,
    pub occupant: Option<PriorId>,
    pub block: BlockId,
    pub provider: ProviderConfiguration,
    /// Whether the occupant is here by its position in a list, a `moved` block or a trial move, and not by name.
    pub is_held_by_position: bool,
    pub(super) mask: usize,
}

/// One `resource` block, across all instances of its module.
pub struct Block<'a> {
    pub address: Address,
    /// `None` if the new code no longer has it.
    pub code: Option<&'a Resource>,
    pub priors: Vec<PriorId>,
    pub planned: Vec<PlannedId>,
}

pub struct Instances<'a> {
    pub plan: &'a Plan,
    pub priors: Vec<Prior<'a>>,
    pub planned: Vec<Planned<'a>>,
    pub blocks: Vec<Block<'a>>,
    pub(super) masks: IndexSet<ComparisonMask, FxBuildHasher>,
}

impl<'a> Prior<'a> {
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

impl<'a> Planned<'a> {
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

impl<'a> Instances<'a> {
    pub fn new(plan: &'a Plan, state: Option<&State>, is_on_trial: impl Fn(&Address) -> bool) -> Self {
        let mut instances =
            Self { plan, priors: Vec::new(), planned: Vec::new(), blocks: Vec::new(), masks: IndexSet::default() };
        let mut block_ids = FxHashMap::default();
        let mut block_providers = Vec::new();
        for change in plan.changes.iter().filter(|change| takes_part(change)) {
            let block = *block_ids.entry(change.address.block()).or_insert_with_key(|address| {
                let code = plan.configuration.resource(address);
                block_providers.push(ProviderConfiguration::of_code(&plan.configuration, code));
                instances.blocks.push(Block {
                    address: address.clone(),
                    code,
                    priors: Vec::new(),
                    planned: Vec::new(),
                });
                instances.blocks.len() - 1
            });
            let provider = &block_providers[block];
            let occupant = (change.action != Action::Create).then_some(instances.priors.len());
            let planned_at = (change.action != Action::Delete).then_some(instances.planned.len());
            if let Some(id) = occupant {
                let source = source(plan, state, change);
                let stored = state.and_then(|state| state.objects.get(&source)?.provider.as_ref());
                let provider =
                    stored.map_or_else(|| provider.clone(), |provider| ProviderConfiguration::of_state(provider));
                instances.priors.push(Prior { change, source, planned_at, block, provider });
                instances.blocks[block].priors.push(id);
            }
            if let Some(id) = planned_at {
                instances.planned.push(Planned {
                    change,
                    occupant,
                    block,
                    provider: provider.clone(),
                    is_held_by_position: false,
                    mask: 0,
                });
                instances.blocks[block].planned.push(id);
            }
        }
        for planned in instances.planned.iter_mut().filter(|planned| planned.occupant.is_some()) {
            let block = &instances.blocks[planned.block];
            // `count = var.enabled ? 1 : 0` is no list.
            let is_listed =
                block.priors.len().max(block.planned.len()) > 1 && planned.address().keys().any(Key::is_position);
            planned.is_held_by_position =
                is_listed || planned.change.previous.is_some() || is_on_trial(planned.address());
        }
        instances
    }

    pub fn mask(&self, planned: PlannedId) -> &ComparisonMask {
        &self.masks[self.planned[planned].mask]
    }

    /// The planned values that say nothing about which object is meant.
    pub fn skipped(&self, planned: PlannedId) -> &Mask {
        &self.mask(planned).skipped
    }

    /// Whether every value that the plan knows for `planned` is what `prior` has.
    pub fn agree(&self, prior: PriorId, planned: PlannedId) -> bool {
        agrees(self.priors[prior].value(), self.planned[planned].value(), self.skipped(planned))
    }

    /// Never across types or provider configurations.
    pub fn are_compatible(&self, prior: PriorId, planned: PlannedId) -> bool {
        let (planned_at, prior, new) = (self.priors[prior].planned_at, &self.priors[prior], &self.planned[planned]);
        planned_at == Some(planned)
            || (prior.address().type_name == new.address().type_name
                && (prior.change.provider == new.change.provider
                    || prior.change.provider_name() == new.change.provider_name())
                && !prior.provider.differs_from(&new.provider))
    }

    /// Finds an object by its address in the state, or else in the plan.
    pub fn find_prior(&self, address: &Address) -> Option<PriorId> {
        let by_plan = || self.priors.binary_search_by(|prior| prior.address().cmp(address)).ok();
        by_plan()
            .filter(|&prior| self.priors[prior].source == *address)
            .or_else(|| self.priors.iter().position(|prior| prior.source == *address))
            .or_else(by_plan)
    }

    pub fn find_planned(&self, address: &Address) -> Option<PlannedId> {
        self.planned.binary_search_by(|planned| planned.address().cmp(address)).ok()
    }

    /// Whether only a state can tell if the plan's `a` is the state's `a[0]`, or the reverse.
    pub fn is_source_uncertain(&self, prior: PriorId) -> bool {
        let (address, block) = (self.priors[prior].address(), &self.blocks[self.priors[prior].block]);
        let is_alone = || {
            block.priors.iter().all(|&other| other == prior || self.priors[other].address().module != address.module)
        };
        self.plan.predates_moved
            && (block.code.is_some() || !block.planned.is_empty())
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
