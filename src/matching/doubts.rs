//! The reasons why a pair that some evidence supports may still be wrong.

use rustc_hash::{FxHashMap, FxHashSet};

use super::assignment::{Assignment, Basis, Pair};
use super::census::{is_name, key_spells};
use super::instances::{Block, BlockId, Instances, PlannedId, PriorId};
use super::modules::{ModuleMapping, Modules, Origin};
use super::provider::{ProviderConfiguration, has_several};
use super::references::Strength;
use super::references::verdict::{Check, Outcome, Verdict};
use crate::address::Step;
use crate::read::change::Action;
use crate::text::Text;
use crate::text::escape::printable;
use crate::text::words::spells;
use crate::value::compare::same_order;
use crate::value::{Path, Value};

pub struct Doubts<'g, 'a> {
    assignment: &'g Assignment<'a>,
    modules: &'g Modules<'g>,
    mapping: &'g ModuleMapping<'g>,
    editable_blocks: FxHashMap<BlockId, bool>,
    unsettled_modules: FxHashSet<&'a [Step]>,
    changing_blocks: FxHashSet<BlockId>,
}

impl<'g, 'a> Doubts<'g, 'a> {
    pub fn new(assignment: &'g Assignment<'a>, modules: &'g Modules<'g>, mapping: &'g ModuleMapping<'g>) -> Self {
        Self {
            assignment,
            modules,
            mapping,
            editable_blocks: editable_blocks(assignment),
            unsettled_modules: unsettled_modules(assignment),
            changing_blocks: changing_blocks(assignment),
        }
    }

    /// Referrers count only where the pair's own values do not settle it.
    pub fn verdict(&self, pair: &Pair) -> Verdict<'a> {
        let is_settled = pair.reason.basis == Basis::Values || !self.assignment.is_moving(pair.prior);
        if is_settled {
            self.assignment.forward_verdict(pair.prior, pair.planned)
        } else {
            self.assignment.verdict(pair.prior, pair.planned)
        }
    }

    pub fn doubt(&self, pair: &Pair) -> Option<String> {
        let doubt =
            self.provider_doubt(pair).or_else(|| self.module_doubt(pair)).or_else(|| self.displacement_doubt(pair));
        doubt.or_else(|| self.order_doubt(pair)).map(str::to_owned).or_else(|| self.reference_doubt(pair))
    }

    /// Terraform writes a set in one fixed order, so another order means a list that really changes.
    fn order_doubt(&self, pair: &Pair) -> Option<&'static str> {
        let instances = self.assignment.instances;
        let is_reordered = !same_order(
            instances.priors[pair.prior].value(),
            instances.planned[pair.planned].value(),
            instances.skipped(pair.planned),
        );
        (is_reordered && instances.agree(pair.prior, pair.planned))
            .then_some("a list has the same items in another order")
    }

    fn provider_doubt(&self, pair: &Pair) -> Option<&'static str> {
        let instances = self.assignment.instances;
        let (prior, planned) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
        let first_call = |module: &[Step]| module.first().map(|step| step.name.clone());
        let is_unclear = match (&prior.provider, &planned.provider) {
            (ProviderConfiguration::Instance { key, .. }, _) => {
                !planned.address().key_names().any(|own| spells(own, key))
            }
            _ if prior.block == planned.block => false,
            (ProviderConfiguration::Root(_), ProviderConfiguration::Root(_)) => false,
            _ if !prior.address().module.is_empty()
                && first_call(&prior.address().module) == first_call(&planned.address().module) =>
            {
                false
            }
            _ => {
                has_several(&instances.plan.configuration, planned.change.provider_name())
                    || matches!(prior.provider, ProviderConfiguration::Root(Some(_)))
            }
        };
        is_unclear.then_some("the plan does not show that both use the same provider configuration")
    }

    fn module_doubt(&self, pair: &Pair) -> Option<&'static str> {
        let instances = self.assignment.instances;
        let (from, to) =
            (&instances.priors[pair.prior].address().module, &instances.planned[pair.planned].address().module);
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
        let is_carried = pair.reason.basis == Basis::Context
            && self.assignment.verdict(pair.prior, pair.planned).agreeing().next().is_none();
        let is_at_home = self
            .mapping
            .get(from)
            .is_some_and(|destination| destination.module == &**to || destination.origin == Origin::SameAddress);
        (is_carried && !is_at_home).then_some("its module instance's other resources go to different ones")
    }

    /// An update that looks like a shift may be just the edit that the plan says it is.
    pub fn displacement_doubt(&self, pair: &Pair) -> Option<&'static str> {
        let instances = self.assignment.instances;
        let planned = &instances.planned[pair.planned];
        let decides = |test: &dyn Fn(&Value) -> bool| {
            has_leaf(instances, pair.planned, |leaf, path| pair.reason.deciding.contains(&path) && test(leaf))
        };
        let is_held_by_name = |planned: PlannedId| {
            instances.planned[planned].occupant.is_some() && !instances.planned[planned].is_held_by_position
        };
        let displaces_named =
            is_held_by_name(pair.planned) || instances.priors[pair.prior].planned_at.is_some_and(is_held_by_name);
        if displaces_named && !decides(&|leaf| key_spells(planned.address(), leaf)) {
            return Some("the plan keeps an object under this name, so it may be an edit");
        }
        let is_words = |leaf: &Value| is_name(leaf) || leaf.scalar().is_some_and(|text| text.contains(' '));
        let is_edit = planned.change.action == Action::Update
            && planned.change.previous.is_none()
            && pair.reason.basis == Basis::Values
            && self.editable_blocks.get(&planned.block).is_some_and(|&is_renewed| is_renewed || !decides(&is_words));
        is_edit.then_some("the values may also have been edited in place")
    }

    /// A reference that turns out to be another one usually forces replacement.
    fn reference_doubt(&self, pair: &Pair) -> Option<String> {
        let (assignment, instances) = (self.assignment, self.assignment.instances);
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
        let is_unsettled = |held: PriorId| {
            assignment
                .planned_for(held)
                .is_none_or(|_| assignment.is_moving(held) || instances.priors[held].change.action == Action::Replace)
        };
        // The old value may be derived beyond recognition, or have come from outside, but a new object's is another.
        let is_new = |&target: &PlannedId| {
            assignment.is_free(target)
                && instances.planned[target].occupant.is_none_or(|prior| !assignment.is_open(prior))
        };
        let mut references = assignment.references.outgoing[pair.planned].iter();
        if let Some(link) = references.find(|link| !is_confirmed(&link.attribute) && link.targets.iter().all(is_new)) {
            return Some(format!(
                "{} may now refer to the new {}",
                printable(&link.attribute),
                instances.planned[link.targets[0]].address()
            ));
        }
        let may_hide_change = |attribute: &Text| {
            assignment.references.outgoing[pair.planned].iter().all(|link| link.attribute != *attribute)
                && self.changing_blocks.iter().any(|&block| block != instances.planned[pair.planned].block)
        };
        let unconfirmed = instances.mask(pair.planned).unknowns.iter().find(|unknown_attribute| {
            !is_confirmed(&unknown_attribute.attribute)
                && ((unknown_attribute.is_argument && (is_alone || may_hide_change(&unknown_attribute.attribute)))
                    || assignment.references.held_at(pair.prior, &unknown_attribute.attribute).any(is_unsettled))
        });
        unconfirmed.map(|unknown_attribute| {
            format!("{} is unknown until a second plan", printable(&unknown_attribute.attribute))
        })
    }

    pub fn is_spared(&self, pair: &Pair) -> bool {
        let (instances, change) = (self.assignment.instances, self.assignment.instances.planned[pair.planned].change);
        let has_own_cause =
            change.is_tainted || change.reason.as_deref().is_some_and(|reason| reason == "replace_by_request");
        !has_own_cause && instances.agree(pair.prior, pair.planned) && self.reference_doubt(pair).is_none()
    }
}

pub fn has_leaf(instances: &Instances<'_>, planned: PlannedId, test: impl Fn(&Value, Path) -> bool) -> bool {
    let mut found = false;
    instances.planned[planned]
        .value()
        .each_leaf(&instances.mask(planned).hidden, |trail, leaf| found |= test(leaf, trail.path));
    found
}

/// The blocks that keep their length, so that what looks like a shift may be an edit. The flag is set where one lone
/// move would destroy one object and create another.
fn editable_blocks(assignment: &Assignment<'_>) -> FxHashMap<BlockId, bool> {
    let instances = assignment.instances;
    let keeps_length = |block: &&Block<'_>| block.priors.len() == block.planned.len();
    let is_renewed = |block: &Block<'_>| {
        block.priors.iter().filter(|&&prior| assignment.is_moving(prior)).count() == 1
            && block.planned.iter().any(|&planned| assignment.is_free(planned))
    };
    instances
        .blocks
        .iter()
        .enumerate()
        .filter(|(_, block)| keeps_length(block))
        .map(|(id, block)| (id, is_renewed(block)))
        .collect()
}

/// The old module instances with a resource that the new code has too, but with other values.
fn unsettled_modules<'a>(assignment: &Assignment<'a>) -> FxHashSet<&'a [Step]> {
    let instances = assignment.instances;
    let is_unsettled = |&prior: &PriorId| match assignment.pair(prior) {
        Some(pair) => pair.reason.basis != Basis::Hint && !instances.agree(prior, pair.planned),
        None => !instances.blocks[instances.priors[prior].block].planned.is_empty(),
    };
    (0..instances.priors.len())
        .filter(|&prior| !instances.priors[prior].source.module.is_empty())
        .filter(is_unsettled)
        .flat_map(|prior| instances.priors[prior].address().module_prefixes())
        .collect()
}

/// The blocks in which something may be created even after the moves, and so give others new values.
fn changing_blocks(assignment: &Assignment<'_>) -> FxHashSet<BlockId> {
    let instances = assignment.instances;
    let is_changing = |&planned: &PlannedId| {
        !instances.planned[planned].keeps_occupant()
            && assignment.prior_at(planned).is_none_or(|prior| !instances.agree(prior, planned))
    };
    let has_changes = |&block: &BlockId| instances.blocks[block].planned.iter().any(is_changing);
    (0..instances.blocks.len()).filter(has_changes).collect()
}
