//! Whether the objects' names contradict a hint, as they do when `--keys` has the wrong order.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::Doubt;
use crate::matching::identity::{Feature, kept_digests};
use crate::matching::instances::{BlockId, PlannedId, PriorId};
use crate::matching::passes::Sole;
use crate::model::address::Address;

pub struct HintJudge<'j, 'a> {
    assignment: &'j Assignment<'a>,
    /// Who alone has each value, in the blocks that hints move objects from and to.
    priors: Sole<PriorId, ()>,
    planned: Sole<PlannedId, ()>,
}

/// Each of an instance's values twice: as one of its module instance, and as one of its whole block.
fn digests(block: BlockId, address: &Address, features: &[Feature<'_>]) -> impl Iterator<Item = u64> {
    let module = FxBuildHasher.hash_one(&address.module);
    kept_digests(features)
        .flat_map(move |digest| [Some(module), None].map(|scope| FxBuildHasher.hash_one((block, scope, digest))))
}

impl<'j, 'a> HintJudge<'j, 'a> {
    pub fn new(assignment: &'j Assignment<'a>) -> Self {
        let (instances, identities) = (assignment.instances, assignment.identities);
        let told = assignment.pairs().filter(|pair| pair.is_hinted);
        let blocks = told.map(|pair| (instances.priors[pair.prior].block, instances.planned[pair.planned].block));
        let (old_blocks, new_blocks): (FxHashSet<_>, FxHashSet<_>) = blocks.unzip();
        let mut judge = Self { assignment, priors: Sole::default(), planned: Sole::default() };
        for &prior in old_blocks.iter().flat_map(|&block| &instances.blocks[block].priors) {
            let object = &instances.priors[prior];
            digests(object.block, object.address(), identities.of_prior(prior))
                .for_each(|digest| judge.priors.claim(digest, prior, ()));
        }
        for &planned in new_blocks.iter().flat_map(|&block| &instances.blocks[block].planned) {
            let place = &instances.planned[planned];
            digests(place.block, place.address(), identities.of_planned(planned))
                .for_each(|digest| judge.planned.claim(digest, planned, ()));
        }
        judge
    }

    /// The object has the name of another address, or another object has the name of this address. A name that only
    /// changes contradicts nothing, since a rename is what a hint is for.
    pub fn doubt(&self, pair: &Pair) -> Option<Doubt> {
        let (instances, identities) = (self.assignment.instances, self.assignment.identities);
        let (object, place) = (&instances.priors[pair.prior], &instances.planned[pair.planned]);
        let other_places = digests(place.block, place.address(), identities.of_prior(pair.prior))
            .filter_map(|digest| Some((pair.prior, self.planned.get(digest)?.0)));
        let other_objects = digests(object.block, object.address(), identities.of_planned(pair.planned))
            .filter_map(|digest| Some((self.priors.get(digest)?.0, pair.planned)));
        let hinted = (pair.prior, pair.planned);
        let mut rivals = other_places.chain(other_objects).filter(|&rival| rival != hinted);
        let (prior, planned) = rivals.find(|&rival| identities.is_better_named(rival, hinted))?;
        let deciding = identities.identify(prior, planned).deciding;
        let names: Vec<String> = deciding.iter().map(|&path| instances.attribute_name(prior, path)).collect();
        Some(Doubt::AgainstHint {
            object: instances.priors[prior].origin.clone(),
            attribute: names.join(" and "),
            place: instances.planned[planned].address().clone(),
        })
    }
}
