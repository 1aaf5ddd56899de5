//! Divides the objects and instances into groups of rivals, within which the passes look for pairs.
//!
//! The groups overlap, and narrow ones come first. So `module.a.aws_instance.web[0]` is offered the instances of its
//! block in `module.a` before it is offered every `aws_instance` in the plan.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::lookup::exact_matches;
use super::modules::{Destination, ModuleEvidence, ModuleMapping};
use super::{Assignment, Candidates, Instances, PlannedId, PriorId};
use crate::address::{Address, Segment};
use crate::base::text::mix;

/// What the addresses in a group have in common, below the group's module instance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Breadth {
    /// They are in the same block.
    Block,
    /// They have the same type and name, but may lie in different child modules.
    Name,
    /// They have the same type.
    Type,
}

const BREADTHS: [Breadth; 3] = [Breadth::Block, Breadth::Name, Breadth::Type];

/// Objects and instances that may be paired with each other. Those that already have a pair are included, because a
/// value is not unique if one of them has it too. Both lists are sorted.
pub struct Group<'a> {
    pub priors: Vec<PriorId>,
    pub planned: Vec<PlannedId>,
    pub breadth: Breadth,
    /// The module instance of the new code that the group lies in.
    pub module: &'a [Segment],
    /// The length of the old module path that `module` replaces. It is 1 if `module.a[0]` becomes `module.a["ann"]`.
    pub depth: usize,
    /// Why the objects are thought to belong in `module`.
    pub module_evidence: ModuleEvidence,
    /// Two groups with the same objects and instances have the same digest.
    pub digest: u64,
    exact_matches: OnceLock<Vec<(PriorId, PlannedId)>>,
}

impl Group<'_> {
    /// Whether it has just one object and one instance.
    pub fn is_lone(&self) -> bool {
        self.priors.len() == 1 && self.planned.len() == 1
    }

    /// Whether its blocks may have different names, as `t.old` and `t.new` do.
    pub fn is_across_names(&self) -> bool {
        self.breadth == Breadth::Type
    }

    pub fn unpaired(&self, assignment: &Assignment<'_>) -> Candidates {
        Candidates {
            priors: self.priors.iter().copied().filter(|&prior| assignment.is_unpaired(prior)).collect(),
            planned: self.planned.iter().copied().filter(|&planned| assignment.is_free(planned)).collect(),
        }
    }

    pub fn exact_matches(&self, instances: &Instances<'_>) -> &[(PriorId, PlannedId)] {
        self.exact_matches.get_or_init(|| exact_matches(instances, &self.priors, &self.planned))
    }
}

/// The groups in which a pair can still be made, narrowest first.
pub fn groups<'a>(assignment: &Assignment<'a>, mapping: &ModuleMapping<'a>) -> Vec<Group<'a>> {
    let instances = assignment.instances;
    let has_unpaired = |priors: &[PriorId]| priors.iter().any(|&prior| assignment.is_unpaired(prior));
    let has_free = |planned: &[PlannedId]| planned.iter().any(|&planned| assignment.is_free(planned));
    let unfinished = instances.blocks.iter().filter(|block| has_unpaired(&block.priors) || has_free(&block.planned));
    // Blocks interleave where a module has several instances, so the lists have to be sorted.
    let all = Candidates {
        priors: unfinished.clone().flat_map(|block| block.priors.iter().copied()).sorted_unstable().collect(),
        planned: unfinished.clone().flat_map(|block| block.planned.iter().copied()).sorted_unstable().collect(),
    };
    let deepest = unfinished.map(|block| block.address.module.len()).max().unwrap_or(0);
    let levels: Vec<_> = (0..=deepest).rev().map(|depth| Level::new(instances, mapping, depth, &all)).collect();

    let mut seen = FxHashSet::default();
    let groups = BREADTHS.into_iter().flat_map(|breadth| levels.iter().flat_map(move |level| level.groups(breadth)));
    groups
        .filter(|group| has_unpaired(&group.priors) && has_free(&group.planned) && seen.insert(group.digest))
        .collect()
}

/// The groups for one depth of module calls. At depth 0 they span the whole plan, and at depth 1 one instance of a
/// module that the root calls.
struct Level<'a> {
    depth: usize,
    priors: Vec<(PriorId, GroupIds, Destination<'a>)>,
    planned: Vec<(PlannedId, GroupIds)>,
}

/// Says which group an address is in, once for each breadth. A group is known by the number that `Level::new` gives its
/// module instance, and a digest of what its addresses have in common below that.
type GroupIds = [(usize, u64); 3];

impl<'a> Level<'a> {
    fn new(instances: &Instances<'a>, mapping: &ModuleMapping<'a>, depth: usize, all: &Candidates) -> Self {
        let mut level = Self { depth, priors: Vec::new(), planned: Vec::new() };
        let mut modules = IndexSet::<_, FxBuildHasher>::default();
        for &prior in &all.priors {
            let address = instances[prior].address();
            if let Some(destination) = address.module.get(..depth).and_then(|path| mapping.get(path)) {
                let (module, _) = modules.insert_full(destination.module);
                level.priors.push((prior, group_ids(address, depth, module), destination));
            }
        }
        // A module that was wrapped in another lies at a greater depth in the new code.
        let new_depths: FxHashSet<usize> = modules.iter().map(|module| module.len()).collect();
        for &planned in &all.planned {
            let address = instances[planned].address();
            for &new_depth in &new_depths {
                if let Some(module) = address.module.get(..new_depth).and_then(|path| modules.get_index_of(path)) {
                    level.planned.push((planned, group_ids(address, new_depth, module)));
                }
            }
        }
        level
    }

    fn groups(&self, breadth: Breadth) -> impl Iterator<Item = Group<'a>> {
        let mut groups = IndexMap::<_, Group<'a>, FxBuildHasher>::default();
        for &(prior, ids, Destination { module, evidence: module_evidence }) in &self.priors {
            let empty = || {
                let (priors, planned, digest, exact_matches) = Default::default();
                Group { priors, planned, breadth, module, depth: self.depth, module_evidence, digest, exact_matches }
            };
            groups.entry(ids[breadth as usize]).or_insert_with(empty).priors.push(prior);
        }
        for (planned, ids) in &self.planned {
            groups.entry(ids[breadth as usize]).and_modify(|group| group.planned.push(*planned));
        }
        let digest = |group: &Group<'_>| FxBuildHasher.hash_one((&group.priors, &group.planned));
        groups.into_values().map(move |group| Group { digest: digest(&group), ..group })
    }
}

fn group_ids(address: &Address, depth: usize, module: usize) -> GroupIds {
    let type_and_name = mix(address.type_name.digest(), address.name.digest());
    let block = address.module[depth..].iter().fold(type_and_name, |sum, call| mix(sum, call.name.digest()));
    [(module, block), (module, type_and_name), (module, address.type_name.digest())]
}
