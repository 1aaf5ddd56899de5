//! Checks whether the objects' names contradict a hint, as they do when `--keys` has the wrong order.

use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::address::Address;
use crate::matching::identity::{AttributeValue, digests_on_other_side};
use crate::matching::lookup::UniqueIndex;
use crate::matching::{Assignment, BlockId, Doubt, Pair, PlannedId, PriorId};

pub struct HintJudge<'j, 'a> {
    assignment: &'j Assignment<'a>,
    /// The only object with each value, in the blocks that hints move objects from.
    priors: UniqueIndex<PriorId>,
    /// The only instance with each value, in the blocks that hints move objects to.
    planned: UniqueIndex<PlannedId>,
}

/// Gives each value two digests, so that it is found whether it is unique in the address's module instance or in the
/// whole block.
fn digests(block: BlockId, address: &Address, values: &[AttributeValue<'_>]) -> impl Iterator<Item = u64> {
    let module = FxBuildHasher.hash_one(&address.module);
    digests_on_other_side(values)
        .flat_map(move |digest| [Some(module), None].map(|scope| FxBuildHasher.hash_one((block, scope, digest))))
}

impl<'j, 'a> HintJudge<'j, 'a> {
    pub fn new(assignment: &'j Assignment<'a>) -> Self {
        let (instances, identities) = (assignment.instances, assignment.identities);
        let hinted = assignment.pairs().filter(|pair| pair.rests_on_hint);
        let (old_blocks, new_blocks): (FxHashSet<_>, FxHashSet<_>) =
            hinted.map(|pair| (instances[pair.prior].block, instances[pair.planned].block)).unzip();
        let mut judge = Self { assignment, priors: UniqueIndex::default(), planned: UniqueIndex::default() };
        for &prior in old_blocks.iter().flat_map(|&block| &instances.blocks[block].priors) {
            digests(instances[prior].block, instances[prior].address(), identities.of_prior(prior))
                .for_each(|digest| judge.priors.add(digest, prior, ()));
        }
        for &planned in new_blocks.iter().flat_map(|&block| &instances.blocks[block].planned) {
            digests(instances[planned].block, instances[planned].address(), identities.of_planned(planned))
                .for_each(|digest| judge.planned.add(digest, planned, ()));
        }
        judge
    }

    /// A hint is contradicted if the object has the name of another instance, or another object has the name of this
    /// instance. A name that merely changes contradicts nothing, since people give hints for renamed objects.
    pub fn contradiction(&self, pair: &Pair) -> Option<Doubt> {
        let (instances, identities) = (self.assignment.instances, self.assignment.identities);
        let (object, instance) = (&instances[pair.prior], &instances[pair.planned]);
        // The sides are crossed on purpose: the object's values are looked up in the instance's block, and the
        // instance's values in the object's block.
        let other_instances = digests(instance.block, instance.address(), identities.of_prior(pair.prior))
            .filter_map(|digest| Some((pair.prior, self.planned.get(digest)?.0)));
        let other_objects = digests(object.block, object.address(), identities.of_planned(pair.planned))
            .filter_map(|digest| Some((self.priors.get(digest)?.0, pair.planned)));
        let hinted = (pair.prior, pair.planned);
        let mut rivals = other_instances.chain(other_objects).filter(|&rival| rival != hinted);
        let (prior, planned) = rivals.find(|&rival| identities.is_better_identified(rival, hinted))?;
        let deciding = identities.identify(prior, planned).deciding;
        Some(Doubt::AgainstHint {
            object: instances[prior].real_address.clone(),
            attribute: deciding.iter().map(|&path| instances.attribute_name(prior, path)).join(" and "),
            instance: instances[planned].address().clone(),
        })
    }
}
