//! Whether a move keeps the object: the doubts that a second plan settles.

use rustc_hash::FxHashSet;

use crate::base::parallel;
use crate::base::text::Text;
use crate::base::text::words::contains_words;
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::{Doubt, Evidence};
use crate::matching::instances::{Block, BlockId, PlannedId, PriorId};
use crate::matching::mask::UnknownAttribute;
use crate::matching::modules::Modules;
use crate::matching::provider::ProviderConfiguration;
use crate::matching::references::Strength;
use crate::matching::references::verdict::{Check, Outcome, Verdict};
use crate::model::address::Segment;
use crate::model::change::Action;
use crate::model::value::Mask;
use crate::model::value::compare::same_order;

pub struct ReplacementJudge<'j, 'a> {
    assignment: &'j Assignment<'a>,
    modules: &'j Modules<'j>,
    /// The blocks in which something may be created even after the moves, and so give others new values.
    changing: FxHashSet<BlockId>,
}

impl<'j, 'a> ReplacementJudge<'j, 'a> {
    pub fn new(assignment: &'j Assignment<'a>, modules: &'j Modules<'j>) -> Self {
        let instances = assignment.instances;
        let is_changing = |&planned: &PlannedId| {
            !instances.planned[planned].keeps_occupant()
                && assignment.prior_at(planned).is_none_or(|prior| !instances.agree(prior, planned))
        };
        let is_changing_block =
            |block: &Block<'_>| parallel::in_parts(&block.planned, |part| part.iter().any(is_changing)).contains(&true);
        let changing = (0..instances.blocks.len()).filter(|&id| is_changing_block(&instances.blocks[id]));
        Self { assignment, modules, changing: changing.collect() }
    }

    /// Referrers count only where the pair's own values do not settle it.
    pub fn verdict(&self, pair: &Pair) -> Verdict<'a> {
        match pair.evidence == Evidence::Values || !self.assignment.is_moving(pair.prior) {
            true => self.assignment.forward_verdict(pair.prior, pair.planned),
            false => self.assignment.verdict(pair.prior, pair.planned),
        }
    }

    pub fn doubt(&self, pair: &Pair) -> Option<Doubt> {
        let instances = self.assignment.instances;
        let (prior, planned) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
        let agree = instances.agree(pair.prior, pair.planned);
        match agree || instances.is_kept_as_is(pair.prior, pair.planned) {
            // The user has said that these are one object, whatever becomes of it.
            false if !pair.is_hinted => Some(Doubt::ValuesDiffer),
            // Terraform writes a set in one fixed order, so another order means a list that really changes.
            true if agree && !same_order(prior.value(), planned.value(), instances.skipped(pair.planned)) => {
                Some(Doubt::ListOrder)
            }
            _ if self.is_provider_unclear(pair) => Some(Doubt::Provider),
            _ if !pair.is_hinted && self.modules.is_crossing(&prior.address().module, &planned.address().module) => {
                Some(Doubt::Twin)
            }
            _ => self.reference_doubt(pair),
        }
    }

    fn is_provider_unclear(&self, pair: &Pair) -> bool {
        let instances = self.assignment.instances;
        let (prior, planned) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
        let first_call = |module: &[Segment]| module.first().map(|step| step.name.clone());
        let call = first_call(&prior.address().module);
        match (&prior.provider, &planned.provider) {
            (ProviderConfiguration::Instance { key, .. }, _) => {
                !planned.address().key_names().any(|own| contains_words(own, key))
            }
            (ProviderConfiguration::Root(from), ProviderConfiguration::Root(to)) => from != to,
            _ if prior.block == planned.block || (call.is_some() && call == first_call(&planned.address().module)) => {
                false
            }
            (ProviderConfiguration::Root(Some(_)), _) => true,
            _ => instances.plan.configuration.has_several(planned.change.provider_name()),
        }
    }

    /// A reference that turns out to be another one usually forces replacement.
    fn reference_doubt(&self, pair: &Pair) -> Option<Doubt> {
        let (assignment, instances) = (self.assignment, self.assignment.instances);
        let is_alone = pair.evidence == Evidence::OnlyCandidate;
        let verdict = self.verdict(pair);
        let confirmed = verdict.confirmed();
        let is_confirmed = |attribute: &Text| confirmed.contains(attribute);
        let is_open = |check: &&Check<'_>| match check.outcome {
            Outcome::Agrees(_) => false,
            Outcome::Conflicts => check.link.strength > Strength::Guess || !is_confirmed(&check.link.attribute),
            Outcome::Pending => (is_alone || !check.is_backwards) && !is_confirmed(&check.link.attribute),
        };
        if let Some(check) = verdict.0.iter().find(is_open) {
            return Some(Doubt::OtherReference {
                attribute: check.link.attribute.clone(),
                is_backwards: check.is_backwards,
            });
        }
        // The old value may be derived beyond recognition, or have come from outside, but a new object's is another.
        let is_new = |&target: &PlannedId| {
            assignment.is_free(target)
                && instances.planned[target].occupant.is_none_or(|prior| !assignment.is_open(prior))
        };
        let mut links = assignment.references.outgoing[pair.planned].iter();
        if let Some(link) = links.find(|link| !is_confirmed(&link.attribute) && link.targets.iter().all(is_new)) {
            let target = instances.planned[link.targets[0]].address().clone();
            return Some(Doubt::NewReference { attribute: link.attribute.clone(), target });
        }
        let mut by_attribute = instances.mask(pair.planned).unknowns.chunk_by(|a, b| a.attribute == b.attribute);
        let unknowns = by_attribute.find(|own| !is_confirmed(&own[0].attribute) && self.may_change(pair, own))?;
        Some(Doubt::Unknown { attribute: unknowns[0].attribute.clone() })
    }

    /// An unknown casts no doubt where the old value is empty, or where its expression reaches no managed resource.
    /// `unknowns` all lie in one attribute.
    fn may_change(&self, pair: &Pair, unknowns: &[UnknownAttribute]) -> bool {
        let (assignment, instances, references) =
            (self.assignment, self.assignment.instances, self.assignment.references);
        let is_unsettled = |held: PriorId| {
            assignment.is_open(held)
                || assignment.is_moving(held)
                || instances.priors[held].change.action == Action::Replace
        };
        let (block, attribute) = (instances.planned[pair.planned].block, &unknowns[0].attribute);
        let may_hide_change = || {
            let (mut was_set, own) = (false, unknowns.iter().map(|own| own.path).collect());
            instances.priors[pair.prior].value().each_leaf(Mask::NONE, |trail, _| was_set |= trail.is_under(&own));
            was_set
                && references.outgoing[pair.planned].iter().all(|link| link.attribute != *attribute)
                && self.changing.iter().any(|&other| other != block)
        };
        references.held_at(pair.prior, attribute).any(is_unsettled)
            || (references.reaches_resources(pair.planned, block, attribute) && may_hide_change())
    }

    /// Whether a staying object is changed only because the plan expects its neighbours to be recreated.
    pub fn is_spared(&self, pair: &Pair) -> bool {
        let (instances, change) = (self.assignment.instances, self.assignment.instances.planned[pair.planned].change);
        let has_own_cause = change.is_tainted || change.reason.as_deref() == Some("replace_by_request");
        !has_own_cause && instances.agree(pair.prior, pair.planned) && self.reference_doubt(pair).is_none()
    }
}
