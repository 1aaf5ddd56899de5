//! Who competes with whom: the same block in the same module instance first, the whole type last.

use std::hash::BuildHasher;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::assignment::{Assignment, Reason};
use super::instances::{PlannedId, PriorId};
use super::modules::{ModuleMapping, Origin};
use crate::address::{Address, Step};
use crate::report::Confidence;
use crate::text::mix;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Breadth {
    Block,
    /// Blocks of one type and name, in any module below.
    Name,
    Type,
}

/// Objects and planned instances of one type that may be paired. Settled ones are included, since they count against uniqueness.
pub struct Group<'a> {
    pub priors: Vec<PriorId>,
    pub planned: Vec<PlannedId>,
    pub breadth: Breadth,
    /// The new module instance that it lies in, and how the objects are known to belong there.
    pub module: &'a [Step],
    pub origin: Origin,
    /// How many modules of the objects' own paths that instance stands for.
    pub depth: usize,
    /// Equal for groups with the same members.
    pub digest: u64,
}

impl Group<'_> {
    /// Whether all its objects come from one module instance, and not from several below it.
    pub fn is_one_instance(&self, assignment: &Assignment<'_>) -> bool {
        self.priors.iter().all(|&prior| assignment.instances.priors[prior].address().module.len() == self.depth)
    }

    /// Records that a pair holds only if the objects really belong in this module instance.
    pub fn underpin(&self, reason: &mut Reason) {
        match self.origin {
            Origin::Pair(support) => reason.rests_on.push(support),
            Origin::Hint if reason.confidence == Confidence::Certain => reason.confidence = Confidence::Told,
            Origin::Hint | Origin::SameAddress => {}
        }
    }
}

/// The groups in which a pair can still be made, narrowest first.
pub fn groups<'a>(assignment: &Assignment<'a>, mapping: &ModuleMapping<'a>) -> Vec<Group<'a>> {
    let instances = assignment.instances;
    let unfinished = instances.blocks.iter().filter(|block| {
        block.priors.iter().any(|&prior| assignment.is_open(prior))
            || block.planned.iter().any(|&planned| assignment.is_free(planned))
    });
    let priors: Vec<PriorId> = unfinished.clone().flat_map(|block| block.priors.iter().copied()).collect();
    let planned: Vec<PlannedId> = unfinished.clone().flat_map(|block| block.planned.iter().copied()).collect();
    let deepest = unfinished.map(|block| block.address.module.len()).max().unwrap_or(0);

    let mut groups = Vec::new();
    let mut seen = FxHashSet::default();
    for breadth in [Breadth::Block, Breadth::Name, Breadth::Type] {
        for depth in (0..=deepest).rev() {
            let mut found = IndexMap::<_, Group<'a>, FxBuildHasher>::default();
            for &prior in &priors {
                let address = instances.priors[prior].address();
                let Some(destination) = address.module.get(..depth).and_then(|path| mapping.get(path)) else {
                    continue;
                };
                let (module, origin) = (destination.module, destination.origin);
                let empty =
                    || Group { priors: Vec::new(), planned: Vec::new(), breadth, module, origin, depth, digest: 0 };
                found.entry((module, kind(address, depth, breadth))).or_insert_with(empty).priors.push(prior);
            }
            let lengths: FxHashSet<usize> = found.values().map(|group| group.module.len()).collect();
            for &planned in &planned {
                let address = instances.planned[planned].address();
                for module in lengths.iter().filter_map(|&length| address.module.get(..length)) {
                    if let Some(group) = found.get_mut(&(module, kind(address, module.len(), breadth))) {
                        group.planned.push(planned);
                    }
                }
            }
            found.values_mut().for_each(|group| group.digest = FxBuildHasher.hash_one((&group.priors, &group.planned)));
            groups.extend(found.into_values().filter(|group| {
                group.priors.iter().any(|&prior| assignment.is_open(prior))
                    && group.planned.iter().any(|&planned| assignment.is_free(planned))
                    && seen.insert(group.digest)
            }));
        }
    }
    groups
}

/// A digest of what addresses in one group share below its module instance.
fn kind(address: &Address, depth: usize, breadth: Breadth) -> u64 {
    let named = mix(address.type_name.digest(), address.name.digest());
    match breadth {
        Breadth::Block => address.module[depth..].iter().fold(named, |digest, step| mix(digest, step.name.digest())),
        Breadth::Name => named,
        Breadth::Type => address.type_name.digest(),
    }
}
