//! Who competes with whom: the same block in the same module instance first, the whole type last.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::assignment::{Assignment, Pair};
use super::instances::{Instances, PlannedId, PriorId};
use super::lookalikes::{Candidates, sole_matches};
use super::modules::{Destination, ModuleMapping, Origin};
use crate::base::text::mix;
use crate::model::address::{Address, Segment};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Breadth {
    Block,
    /// Blocks of one type and name, in any module below.
    Name,
    Type,
}

const BREADTHS: [Breadth; 3] = [Breadth::Block, Breadth::Name, Breadth::Type];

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

    pub fn unpaired(&self, assignment: &Assignment<'_>) -> Candidates {
        Candidates {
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
            Origin::Hint => pair.is_hinted = true,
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

    let levels: Vec<_> =
        (0..=deepest).rev().map(|depth| Level::new(instances, mapping, depth, &priors, &planned)).collect();
    let mut seen = FxHashSet::default();
    let is_useful = |group: &Group<'_>| {
        group.priors.iter().any(|&prior| assignment.is_open(prior))
            && group.planned.iter().any(|&planned| assignment.is_free(planned))
            && seen.insert(group.digest)
    };
    let of_breadth = |breadth| levels.iter().flat_map(move |level| level.groups(breadth));
    BREADTHS.into_iter().flat_map(of_breadth).filter(is_useful).collect()
}

/// Objects and planned instances, by the new module instance that the first `depth` modules of an object's path become.
struct Level<'a> {
    depth: usize,
    priors: Vec<(PriorId, GroupKeys, Destination<'a>)>,
    planned: Vec<(PlannedId, GroupKeys)>,
}

/// For each breadth: the number of a module instance, and a digest of what the addresses in a group share below it.
type GroupKeys = [(usize, u64); 3];

impl<'a> Level<'a> {
    fn new(
        instances: &Instances<'a>,
        mapping: &ModuleMapping<'a>,
        depth: usize,
        priors: &[PriorId],
        planned: &[PlannedId],
    ) -> Self {
        let mut level = Self { depth, priors: Vec::new(), planned: Vec::new() };
        let mut modules = IndexSet::<_, FxBuildHasher>::default();
        for &prior in priors {
            let address = instances.priors[prior].address();
            if let Some(destination) = address.module.get(..depth).and_then(|path| mapping.get(path)) {
                let (module, _) = modules.insert_full(destination.module);
                level.priors.push((prior, group_keys(address, depth, module), destination));
            }
        }
        let lengths: FxHashSet<usize> = modules.iter().map(|module| module.len()).collect();
        for &planned in planned {
            let address = instances.planned[planned].address();
            let keys = |&length: &usize| {
                Some(group_keys(address, length, modules.get_index_of(address.module.get(..length)?)?))
            };
            level.planned.extend(lengths.iter().filter_map(keys).map(|keys| (planned, keys)));
        }
        level
    }

    fn groups(&self, breadth: Breadth) -> impl Iterator<Item = Group<'a>> {
        let mut found = IndexMap::<_, Group<'a>, FxBuildHasher>::default();
        for &(prior, keys, Destination { module, origin }) in &self.priors {
            let empty = || {
                let (priors, planned, digest, exact_matches) = Default::default();
                Group { priors, planned, breadth, module, origin, depth: self.depth, digest, exact_matches }
            };
            found.entry(keys[breadth as usize]).or_insert_with(empty).priors.push(prior);
        }
        for (planned, keys) in &self.planned {
            found.entry(keys[breadth as usize]).and_modify(|group| group.planned.push(*planned));
        }
        found
            .into_values()
            .map(|group| Group { digest: FxBuildHasher.hash_one((&group.priors, &group.planned)), ..group })
    }
}

fn group_keys(address: &Address, depth: usize, module: usize) -> GroupKeys {
    let named = mix(address.type_name.digest(), address.name.digest());
    BREADTHS.map(|breadth| match breadth {
        Breadth::Block => {
            (module, address.module[depth..].iter().fold(named, |sum, call| mix(sum, call.name.digest())))
        }
        Breadth::Name => (module, named),
        Breadth::Type => (module, address.type_name.digest()),
    })
}
