//! Lists what takes part in matching: every object that exists, and every instance that the new code declares.

use std::ops::Index;
use std::sync::OnceLock;

use index_vec::{IndexVec, define_index_type, index_vec};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::VerificationFacts;
use super::code::BlockCode;
use super::mask::ComparisonMask;
use super::provider::ProviderConfiguration;
use crate::address::{Address, Key, Target};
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

/// An object that exists. It has three addresses, which are usually the same: [`Self::address`] in the plan,
/// `address_in_state` and `real_address`.
pub struct Prior<'a> {
    pub change: &'a Change,
    /// Its address in the state that was planned against, before any `moved` block applies.
    pub address_in_state: Address,
    /// Its address in the real state. This differs from `address_in_state` only in a second plan, for an object that
    /// was moved.
    pub real_address: Address,
    /// The instance that the plan leaves it at. `None` if the plan destroys or forgets it.
    pub planned_at: Option<PlannedId>,
    pub block: BlockId,
    pub provider: ProviderConfiguration,
}

/// An instance that the new code declares.
pub struct Planned<'a> {
    pub change: &'a Change,
    /// The object that the plan keeps, updates or replaces here. `None` if the plan only creates one.
    pub occupant: Option<PriorId>,
    pub block: BlockId,
    /// Whether the occupant may be the wrong object, because only an index, a `moved` block or a `likely` move put it
    /// here. The occupant of `web["ann"]` is normally there by name instead.
    pub occupant_may_be_wrong: bool,
    /// Its position in [`Instances::masks`].
    pub(super) mask: usize,
}

/// One `resource` block, across all instances of its module.
pub struct Block<'a> {
    pub address: Address,
    /// What the plan's `configuration` says about it. `None` if the new code no longer has the block.
    pub configuration: Option<&'a Resource>,
    /// What its `.tf` file adds to that. This is empty where the files are not available.
    pub tf_code: BlockCode,
    pub provider: ProviderConfiguration,
    pub priors: Vec<PriorId>,
    pub planned: Vec<PlannedId>,
    /// Whether the plan leaves each of its objects alone or updates it, and creates, replaces and destroys none.
    only_keeps_or_updates: bool,
    /// Whether any object keeps its address without a `moved` block. If so, the block was neither renamed nor rekeyed.
    pub keeps_an_address: bool,
}

/// Everything that is matched in one plan: the objects, the instances and their blocks. `priors` and `planned` are
/// sorted by their addresses in the plan.
pub struct Instances<'a> {
    pub plan: &'a Plan,
    pub priors: ByPrior<Prior<'a>>,
    pub planned: ByPlanned<Planned<'a>>,
    pub blocks: Vec<Block<'a>>,
    /// Whether any list may have shifted. If so, even an object that the plan leaves alone may be at the wrong index.
    pub may_shift: bool,
    /// The distinct comparison masks, which many instances share.
    pub(super) masks: IndexSet<ComparisonMask, FxBuildHasher>,
    /// The objects, sorted by `address_in_state`.
    by_address_in_state: OnceLock<Vec<PriorId>>,
    /// The changes of provider configuration that a hint or a plan has accepted, each as old and new.
    provider_changes: Vec<(ProviderConfiguration, ProviderConfiguration)>,
}

impl<'a> Prior<'a> {
    /// Its address in the plan, after `moved` blocks have applied.
    pub fn address(&self) -> &'a Address {
        &self.change.address
    }

    pub fn value(&self) -> &'a Value {
        &self.change.before
    }

    /// Whether this is a second plan, and the object was moved for it.
    pub fn was_moved(&self) -> bool {
        self.real_address != self.address_in_state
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

    /// Whether the plan keeps the occupant. The planned value then still has the occupant's `id` and other computed
    /// attributes.
    pub fn keeps_occupant(&self) -> bool {
        matches!(self.change.action, Action::NoOp | Action::Update)
    }
}

impl<'a> Index<PriorId> for Instances<'a> {
    type Output = Prior<'a>;

    fn index(&self, prior: PriorId) -> &Prior<'a> {
        &self.priors[prior]
    }
}

impl<'a> Index<PlannedId> for Instances<'a> {
    type Output = Planned<'a>;

    fn index(&self, planned: PlannedId) -> &Planned<'a> {
        &self.planned[planned]
    }
}

impl<'a> Instances<'a> {
    pub fn new(plan: &'a Plan, state: Option<&State>, verification: &VerificationFacts) -> Self {
        let mut instances = Self {
            plan,
            priors: IndexVec::new(),
            planned: IndexVec::new(),
            blocks: Vec::new(),
            may_shift: false,
            masks: IndexSet::default(),
            by_address_in_state: OnceLock::new(),
            provider_changes: Vec::new(),
        };
        let mut block_ids = FxHashMap::default();
        for change in plan.changes.iter().filter(|change| takes_part(plan, change)) {
            let block = *block_ids.entry(change.address.block()).or_insert_with_key(|block| instances.add_block(block));
            instances.add_change(change, block, state, verification);
        }
        instances.mark_doubtful_occupants(verification);
        instances
    }

    fn add_block(&mut self, address: &Address) -> BlockId {
        let configuration = self.plan.configuration.resource(address);
        self.blocks.push(Block {
            address: address.clone(),
            configuration,
            tf_code: BlockCode::new(&self.plan.code, address),
            provider: ProviderConfiguration::of_code(&self.plan.configuration, configuration),
            priors: Vec::new(),
            planned: Vec::new(),
            only_keeps_or_updates: true,
            keeps_an_address: false,
        });
        self.blocks.len() - 1
    }

    fn add_change(
        &mut self,
        change: &'a Change,
        block_id: BlockId,
        state: Option<&State>,
        verification: &VerificationFacts,
    ) {
        let block = &mut self.blocks[block_id];
        let occupant = change.has_object().then_some(self.priors.next_idx());
        let planned_at = change.is_declared().then_some(self.planned.next_idx());
        block.only_keeps_or_updates &= matches!(change.action, Action::NoOp | Action::Update);
        if let Some(prior) = occupant {
            let address_in_state = self.plan.address_in_state(change, state);
            let stored = state.and_then(|state| state.objects.get(&address_in_state)?.provider.as_deref());
            let provider = stored.map_or_else(|| block.provider.clone(), ProviderConfiguration::of_state);
            let real_address = verification.real_addresses.after(&address_in_state).clone();
            self.priors.push(Prior { change, address_in_state, real_address, planned_at, block: block_id, provider });
            block.priors.push(prior);
        }
        if let Some(planned) = planned_at {
            self.planned.push(Planned { change, occupant, block: block_id, occupant_may_be_wrong: false, mask: 0 });
            block.planned.push(planned);
            block.keeps_an_address |= occupant.is_some() && change.previous.is_none();
        }
    }

    fn mark_doubtful_occupants(&mut self, verification: &VerificationFacts) {
        for planned in self.planned.iter_mut().filter(|planned| planned.occupant.is_some()) {
            let block = &self.blocks[planned.block];
            // A list needs more than one instance, since `count = var.enabled ? 1 : 0` cannot shift.
            let is_in_list =
                block.priors.len().max(block.planned.len()) > 1 && planned.address().keys().any(Key::is_position);
            planned.occupant_may_be_wrong = is_in_list
                || planned.change.previous.is_some()
                || verification.placed_by_guess.contains(planned.address());
            let is_resized = is_in_list && block.priors.len() != block.planned.len();
            self.may_shift |= planned.occupant_may_be_wrong && (is_resized || !planned.is_untouched());
        }
        self.may_shift |= !verification.placed_by_guess.is_empty();
    }

    /// A table that has this value for every object.
    pub fn by_prior<T: Clone>(&self, value: T) -> ByPrior<T> {
        index_vec![value; self.priors.len()]
    }

    /// A table that has this value for every instance.
    pub fn by_planned<T: Clone>(&self, value: T) -> ByPlanned<T> {
        index_vec![value; self.planned.len()]
    }

    pub fn old_block(&self, prior: PriorId) -> &Block<'a> {
        &self.blocks[self[prior].block]
    }

    pub fn new_block(&self, planned: PlannedId) -> &Block<'a> {
        &self.blocks[self[planned].block]
    }

    /// Whether the plan changes anything in the block, or one of its objects was moved for a second plan.
    pub fn is_changing(&self, block: &Block<'_>) -> bool {
        let is_changed = |&prior: &PriorId| !self[prior].is_untouched() || self[prior].was_moved();
        !block.only_keeps_or_updates || block.priors.iter().any(is_changed)
    }

    /// Whether the plan for this instance reads as a plain edit. It does if the occupant is updated in place, and
    /// either is here by name or is in a list in which nothing is created or destroyed.
    pub fn is_edit_in_place(&self, planned: PlannedId) -> bool {
        self[planned].keeps_occupant()
            && (!self[planned].occupant_may_be_wrong || self.new_block(planned).only_keeps_or_updates)
    }

    /// Whether a block with one instance is switched off and another is switched on, as in `blue[0]` and `green[0]`.
    /// The first block is still in the code, so it was not renamed.
    pub fn is_toggle(&self, prior: PriorId, planned: PlannedId) -> bool {
        let (off, on) = (self.old_block(prior), self.new_block(planned));
        off.configuration.is_some()
            && (off.priors.len(), off.planned.len()) == (1, 0)
            && (on.priors.len(), on.planned.len()) == (0, 1)
    }

    /// The name of one of the object's attributes, with any secret map key in it hidden.
    pub fn attribute_name(&self, prior: PriorId, path: Path) -> String {
        let mut name = None;
        self[prior].value().each_leaf(Mask::NONE, |trail, _| {
            if trail.path == path {
                name.get_or_insert_with(|| self.plan.secrets.name(self[prior].address(), trail));
            }
        });
        name.unwrap_or_default()
    }

    /// Whether the object has every value that the plan knows for the instance. See also
    /// [`Self::agree_apart_from_ignore_changes`].
    pub fn agree(&self, prior: PriorId, planned: PlannedId) -> bool {
        agrees(self[prior].value(), self[planned].value(), self.skipped(planned))
    }

    /// As [`Self::agree`], but the two may differ in attributes under `ignore_changes`, since that applies once the
    /// object has moved. The object then needs no change at the instance, as far as the plan knows.
    pub fn agree_apart_from_ignore_changes(&self, prior: PriorId, planned: PlannedId) -> bool {
        let ignored = &self.new_block(planned).tf_code.ignored;
        let agrees_in_the_rest =
            || agrees(self[prior].value(), self[planned].value(), &ignored.with(self.skipped(planned).paths()));
        self.agree(prior, planned) || (ignored != Mask::NONE && agrees_in_the_rest())
    }

    /// Accepts each change of provider configuration that these pairs make, so that other objects may make it too.
    pub fn allow_provider_changes(&mut self, pairs: impl Iterator<Item = (PriorId, PlannedId)>) {
        for (prior, planned) in pairs {
            let change = (self[prior].provider.clone(), self.new_block(planned).provider.clone());
            if change.0.differs_from(&change.1) && !self.provider_changes.contains(&change) {
                self.provider_changes.push(change);
            }
        }
    }

    /// Whether the object could be at the instance without changing its type, provider or provider configuration.
    pub fn are_compatible(&self, prior: PriorId, planned: PlannedId) -> bool {
        let (old, new) = (self[prior].change, self[planned].change);
        let (from, to) = (&self[prior].provider, &self.new_block(planned).provider);
        let is_accepted = || self.provider_changes.iter().any(|change| (&change.0, &change.1) == (from, to));
        self[prior].planned_at == Some(planned)
            || (old.address.type_name == new.address.type_name
                && (old.provider == new.provider || old.provider_name() == new.provider_name())
                && (!from.differs_from(to) || is_accepted()))
    }

    /// Finds an object by its address in the state, or else by its address in the plan.
    pub fn find_prior(&self, address: &Address) -> Option<PriorId> {
        let in_plan = self.find_prior_in_plan(address);
        let is_stored_there = |prior: &PriorId| self[*prior].address_in_state == *address;
        let in_state = || self.priors_in(&Target::Resource(address.clone())).iter().copied().find(is_stored_there);
        // The two addresses are usually the same, which saves sorting all objects by their addresses in the state.
        if in_plan.as_ref().is_some_and(is_stored_there) { in_plan } else { in_state().or(in_plan) }
    }

    pub fn find_prior_in_plan(&self, address: &Address) -> Option<PriorId> {
        self.priors.binary_search_by(|prior| prior.address().cmp(address)).ok()
    }

    pub fn find_planned(&self, address: &Address) -> Option<PlannedId> {
        self.planned.binary_search_by(|planned| planned.address().cmp(address)).ok()
    }

    /// The objects whose addresses in the state lie in the target.
    pub fn priors_in(&self, target: &Target) -> &[PriorId] {
        let address_in_state = |prior: &PriorId| &self[*prior].address_in_state;
        let sorted = self.by_address_in_state.get_or_init(|| {
            let mut sorted: Vec<PriorId> = self.priors.indices().collect();
            sorted.sort_by_key(address_in_state);
            sorted
        });
        &sorted[target.covered(sorted, address_in_state)]
    }

    /// The objects whose addresses in the plan lie in the target.
    pub fn priors_in_plan(&self, target: &Target) -> impl ExactSizeIterator<Item = PriorId> + use<> {
        target.covered(&self.priors.raw, Prior::address).map(PriorId::new)
    }

    pub fn planned_in(&self, target: &Target) -> impl ExactSizeIterator<Item = PlannedId> + use<> {
        target.covered(&self.planned.raw, Planned::address).map(PlannedId::new)
    }

    /// Whether the plan alone cannot show the object's address in the state. Before version 1.1, Terraform turns `a`
    /// into `a[0]`, or the reverse, without recording that in the plan.
    pub fn is_source_uncertain(&self, prior: PriorId) -> bool {
        let (address, block) = (self[prior].address(), self.old_block(prior));
        let is_alone = || self.priors_in_plan(&Target::Resource(address.resource())).len() == 1;
        self.plan.predates_moved
            && (block.configuration.is_some() || !block.planned.is_empty())
            && (address.key == Key::None || (address.key == Key::Index(0) && is_alone()))
    }
}

/// Deposed objects and imports take no part, and nor do the objects that a `removed` block forgets on purpose. An
/// object under `lifecycle { destroy = false }` does take part, since the plan may be forgetting it only because a move
/// is missing.
fn takes_part(plan: &Plan, change: &Change) -> bool {
    let has_lost_its_block =
        |reason: &str| matches!(reason, "delete_because_no_resource_config" | "delete_because_no_module");
    let is_in_removed_block = change.action == Action::Forget
        && plan.configuration.resource(&change.address).is_none()
        && change.reason.as_deref().is_none_or(has_lost_its_block);
    !change.is_deposed && !change.is_import && !is_in_removed_block
}
