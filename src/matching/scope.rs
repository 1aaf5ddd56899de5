//! Who competes with whom: the same block in the same module instance first, the whole type last.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::assignment::{Assignment, Pair};
use super::instances::{Instances, PlannedId, PriorId};
use super::lookalikes::{Bucket, sole_matches};
use super::modules::{ModuleMapping, Origin};
use crate::base::text::mix;
use crate::model::address::{Address, Segment};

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
    pub module: &'a [Segment],
    pub origin: Origin,
    /// How many modules of the objects' own paths that instance stands for.
    pub depth: usize,
    /// Equal for groups with the same members.
    pub digest: u64,
    exact_matches: OnceLock<Vec<(PriorId, PlannedId)>>,
}

impl Group<'_> {
    /// Whether all its objects come from one module instance, and not from several below it.
    pub fn is_one_instance(&self, instances: &Instances<'_>) -> bool {
        self.priors.iter().all(|&prior| instances.priors[prior].address().module.len() == self.depth)
    }

    pub fn is_lone(&self) -> bool {
        self.priors.len() == 1 && self.planned.len() == 1
    }

    pub fn is_across_names(&self) -> bool {
        self.breadth == Breadth::Type
    }

    pub fn unpaired(&self, assignment: &Assignment<'_>) -> Bucket {
        Bucket {
            priors: self.priors.iter().copied().filter(|&prior| assignment.is_open(prior)).collect(),
            planned: self.planned.iter().copied().filter(|&planned| assignment.is_free(planned)).collect(),
        }
    }

    pub fn exact_matches(&self, instances: &Instances<'_>) -> &[(PriorId, PlannedId)] {
        self.exact_matches.get_or_init(|| sole_matches(instances, &self.priors, &self.planned))
    }

    /// Whether equal values alone find a partner for all of the shorter side.
    pub fn is_exact_throughout(&self, instances: &Instances<'_>) -> bool {
        self.exact_matches(instances).len() == self.priors.len().min(self.planned.len())
    }

    /// Records that a pair holds only if the objects really belong in this module instance.
    pub fn add_support(&self, pair: &mut Pair) {
        match self.origin {
            Origin::Pair(support) => pair.rests_on.push(support),
            Origin::Hint => pair.is_told = true,
            Origin::SameAddress => {}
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
                let empty = || Group {
                    priors: Vec::new(),
                    planned: Vec::new(),
                    breadth,
                    module,
                    origin,
                    depth,
                    digest: 0,
                    exact_matches: OnceLock::new(),
                };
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
