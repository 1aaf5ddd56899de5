//! Who takes part: every object that exists, and every address that the new code declares.

use std::sync::OnceLock;

use index_vec::{IndexVec, define_index_type, index_vec};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Trial;
use super::code::BlockCode;
use super::mask::ComparisonMask;
use super::provider::ProviderConfiguration;
use crate::model::address::{Address, Key, Target};
use crate::model::change::{Action, Change};
use crate::model::configuration::Resource;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::compare::agrees;
use crate::model::value::{Mask, Path, Value};

define_index_type! { pub struct PriorId = u32; }
define_index_type! { pub struct PlannedId = u32; }
pub type ByPrior<T> = IndexVec<PriorId, T>;
pub type ByPlanned<T> = IndexVec<PlannedId, T>;
pub type BlockId = usize;

/// An object that exists.
pub struct Prior<'a> {
    pub change: &'a Change,
    /// Its address in the state file. The plan's address is the one after `moved` blocks.
    pub source: Address,
    /// Where it was before the moves that a second plan is trying. In a first plan, that is `source`.
    pub origin: Address,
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
    /// What its `.tf` file adds to that, if it is at hand.
    pub written: BlockCode,
    provider: ProviderConfiguration,
    pub priors: Vec<PriorId>,
    pub planned: Vec<PlannedId>,
    /// Whether the plan keeps every object, and creates none.
    is_kept_whole: bool,
    keeps_instances: bool,
}

pub struct Instances<'a> {
    pub plan: &'a Plan,
    pub priors: ByPrior<Prior<'a>>,
    pub planned: ByPlanned<Planned<'a>>,
    /// Whether any object may be at another's index, even one that the plan leaves alone.
    pub may_shift: bool,
    /// The objects in the order of their addresses in the state. `priors` and `planned` have that of the plan's.
    by_source: OnceLock<Vec<PriorId>>,
    /// The provider configurations that have become others.
    provider_changes: Vec<(ProviderConfiguration, ProviderConfiguration)>,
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

    pub fn was_moved(&self) -> bool {
        self.origin != self.source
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
    pub fn new(plan: &'a Plan, state: Option<&State>, trial: &Trial) -> Self {
        let mut instances = Self {
            plan,
            priors: IndexVec::new(),
            planned: IndexVec::new(),
            may_shift: false,
            by_source: OnceLock::new(),
            provider_changes: Vec::new(),
            blocks: Vec::new(),
            masks: IndexSet::default(),
        };
        let mut block_ids = FxHashMap::default();
        for change in plan.changes.iter().filter(|change| takes_part(plan, change)) {
            let block = *block_ids.entry(change.address.block()).or_insert_with_key(|own| instances.add_block(own));
            instances.add_change(change, block, state, trial);
        }
        instances.mark_held_by_position(trial);
        instances
    }

    fn add_block(&mut self, address: &Address) -> BlockId {
        let code = self.plan.configuration.resource(address);
        self.blocks.push(Block {
            address: address.clone(),
            code,
            written: BlockCode::new(&self.plan.sources, address),
            provider: ProviderConfiguration::of_code(&self.plan.configuration, code),
            priors: Vec::new(),
            planned: Vec::new(),
            is_kept_whole: true,
            keeps_instances: false,
        });
        self.blocks.len() - 1
    }

    fn add_change(&mut self, change: &'a Change, block: BlockId, state: Option<&State>, trial: &Trial) {
        let own = &mut self.blocks[block];
        let occupant = change.has_object().then_some(self.priors.next_idx());
        let planned_at = change.is_declared().then_some(self.planned.next_idx());
        own.is_kept_whole &= matches!(change.action, Action::NoOp | Action::Update);
        if let Some(id) = occupant {
            let source = self.plan.address_in_state(change, state);
            let stored = state.and_then(|state| state.objects.get(&source)?.provider.as_ref());
            let provider =
                stored.map_or_else(|| own.provider.clone(), |stored| ProviderConfiguration::of_state(stored));
            let origin = trial.origins.after(&source).clone();
            self.priors.push(Prior { change, source, origin, planned_at, block, provider });
            own.priors.push(id);
        }
        if let Some(id) = planned_at {
            let provider = own.provider.clone();
            self.planned.push(Planned { change, occupant, block, provider, is_held_by_position: false, mask: 0 });
            own.planned.push(id);
            own.keeps_instances |= occupant.is_some() && change.previous.is_none();
        }
    }

    fn mark_held_by_position(&mut self, trial: &Trial) {
        for planned in self.planned.iter_mut().filter(|planned| planned.occupant.is_some()) {
            let block = &self.blocks[planned.block];
            // `count = var.enabled ? 1 : 0` is no list.
            let is_listed =
                block.priors.len().max(block.planned.len()) > 1 && planned.address().keys().any(Key::is_position);
            planned.is_held_by_position =
                is_listed || planned.change.previous.is_some() || trial.placed_by_guess.contains(planned.address());
            let is_resized = is_listed && block.priors.len() != block.planned.len();
            self.may_shift |= planned.is_held_by_position && (is_resized || !planned.is_untouched());
        }
        self.may_shift |= !trial.placed_by_guess.is_empty();
    }

    pub fn by_prior<T: Clone>(&self, value: T) -> ByPrior<T> {
        index_vec![value; self.priors.len()]
    }

    pub fn by_planned<T: Clone>(&self, value: T) -> ByPlanned<T> {
        index_vec![value; self.planned.len()]
    }

    pub fn addresses(&self, prior: PriorId, planned: PlannedId) -> (&'a Address, &'a Address) {
        (self.priors[prior].address(), self.planned[planned].address())
    }

    pub fn is_changing(&self, block: &Block<'_>) -> bool {
        let is_changed = |&prior: &PriorId| !self.priors[prior].is_untouched() || self.priors[prior].was_moved();
        !block.is_kept_whole || block.priors.iter().any(is_changed)
    }

    /// Whether the block is still there, and repeated as it was.
    pub fn keeps_instances(&self, block: BlockId) -> bool {
        self.blocks[block].keeps_instances
    }

    /// Whether the plan keeps an object here, and a move that brought another would also destroy or create one.
    pub fn is_edit_in_place(&self, planned: PlannedId) -> bool {
        let planned = &self.planned[planned];
        planned.keeps_occupant() && (!planned.is_held_by_position || self.blocks[planned.block].is_kept_whole)
    }

    pub fn is_untouched_in_resized_list(&self, planned: PlannedId) -> bool {
        let (planned, block) = (&self.planned[planned], &self.blocks[self.planned[planned].block]);
        planned.is_untouched()
            && !block.written.is_read
            && block.priors.len() != block.planned.len()
            && planned.address().keys().any(|key| key.index().is_some())
    }

    /// Whether one lone block is switched off and another on. The first is still in the code, so it was not renamed.
    pub fn is_toggle(&self, prior: PriorId, planned: PlannedId) -> bool {
        let (off, on) = (&self.blocks[self.priors[prior].block], &self.blocks[self.planned[planned].block]);
        off.code.is_some() && (off.priors.len(), off.planned.len(), on.priors.len(), on.planned.len()) == (1, 0, 0, 1)
    }

    /// The name of one of the object's attributes, as far as it may be shown.
    pub fn attribute_name(&self, prior: PriorId, path: Path) -> String {
        let (prior, mut name) = (&self.priors[prior], None);
        prior.value().each_leaf(Mask::NONE, |trail, _| {
            if trail.path == path {
                name.get_or_insert_with(|| self.plan.secrets.name(prior.address(), trail));
            }
        });
        name.unwrap_or_default()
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

    /// Whether the object would need no change there, as far as the plan knows. `ignore_changes` applies once it has moved.
    pub fn is_kept_as_is(&self, prior: PriorId, planned: PlannedId) -> bool {
        let ignored = &self.blocks[self.planned[planned].block].written.ignored;
        let is_ignored = || {
            agrees(
                self.priors[prior].value(),
                self.planned[planned].value(),
                &ignored.with(self.skipped(planned).paths()),
            )
        };
        self.agree(prior, planned) || (ignored != Mask::NONE && is_ignored())
    }

    /// Where these objects change their provider configuration, the rest of their members may too.
    pub fn allow_provider_changes(&mut self, pairs: impl Iterator<Item = (PriorId, PlannedId)>) {
        for (prior, planned) in pairs {
            let change = (self.priors[prior].provider.clone(), self.planned[planned].provider.clone());
            if change.0.differs_from(&change.1) && !self.provider_changes.contains(&change) {
                self.provider_changes.push(change);
            }
        }
    }

    /// Another type or provider configuration takes a hint, or a plan that accepts it.
    pub fn are_compatible(&self, prior: PriorId, planned: PlannedId) -> bool {
        let (planned_at, prior, new) = (self.priors[prior].planned_at, &self.priors[prior], &self.planned[planned]);
        planned_at == Some(planned)
            || (prior.address().type_name == new.address().type_name
                && (prior.change.provider == new.change.provider
                    || prior.change.provider_name() == new.change.provider_name())
                && (!prior.provider.differs_from(&new.provider)
                    || self.provider_changes.iter().any(|(from, to)| (from, to) == (&prior.provider, &new.provider))))
    }

    /// Finds an object by its address in the state, or else in the plan.
    pub fn find_prior(&self, address: &Address) -> Option<PriorId> {
        let by_plan = self.find_planned_prior(address);
        let is_stored_there = |prior: &PriorId| self.priors[*prior].source == *address;
        let by_source = || self.priors_in(&Target::Resource(address.clone())).iter().copied().find(is_stored_there);
        by_plan.filter(is_stored_there).or_else(by_source).or(by_plan)
    }

    /// The objects whose addresses in the state lie in the target.
    pub fn priors_in(&self, target: &Target) -> &[PriorId] {
        let source = |prior: &PriorId| &self.priors[*prior].source;
        let sorted = self.by_source.get_or_init(|| {
            let mut sorted: Vec<PriorId> = self.priors.indices().collect();
            sorted.sort_by_key(source);
            sorted
        });
        &sorted[target.covered(sorted, source)]
    }

    /// The objects whose addresses in the plan lie in the target.
    pub fn planned_priors_in(&self, target: &Target) -> impl ExactSizeIterator<Item = PriorId> + use<> {
        target.covered(&self.priors.raw, Prior::address).map(PriorId::new)
    }

    pub fn planned_in(&self, target: &Target) -> impl ExactSizeIterator<Item = PlannedId> + use<> {
        target.covered(&self.planned.raw, Planned::address).map(PlannedId::new)
    }

    /// Finds an object by its address in the plan.
    pub fn find_planned_prior(&self, address: &Address) -> Option<PriorId> {
        self.priors.binary_search_by(|prior| prior.address().cmp(address)).ok()
    }

    pub fn find_planned(&self, address: &Address) -> Option<PlannedId> {
        self.planned.binary_search_by(|planned| planned.address().cmp(address)).ok()
    }

    /// Whether only a state can tell if the plan's `a` is the state's `a[0]`, or the reverse.
    pub fn is_source_uncertain(&self, prior: PriorId) -> bool {
        let (address, block) = (self.priors[prior].address(), &self.blocks[self.priors[prior].block]);
        let is_alone = || self.planned_priors_in(&Target::Resource(address.resource())).len() == 1;
        self.plan.predates_moved
            && (block.code.is_some() || !block.planned.is_empty())
            && (address.key == Key::None || (address.key == Key::Index(0) && is_alone()))
    }
}

/// A `removed` block forgets on purpose. `lifecycle { destroy = false }` forgets whatever would be destroyed.
fn takes_part(plan: &Plan, change: &Change) -> bool {
    let is_removed = change.action == Action::Forget
        && plan.configuration.resource(&change.address).is_none()
        && change
            .reason
            .as_deref()
            .is_none_or(|reason| matches!(reason, "delete_because_no_resource_config" | "delete_because_no_module"));
    !change.is_deposed && !change.is_import && !is_removed
}
