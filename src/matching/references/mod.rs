//! Finds who refers to whom, on both sides of the plan.
//!
//! The state has no expressions. An old object is taken to refer to another if it *holds* one of that object's values,
//! such as its id. `held.rs` finds those, with the help of `owners.rs`.
//!
//! On the new side, a reference is a [`Link`] between instances. Links have three sources, in order of precedence:
//!
//! 1. `stale.rs` finds them in planned values that hold an existing object's id.
//! 2. `from_code.rs` follows the expressions in the `.tf` files.
//! 3. `from_plan.rs` makes do with the names that the plan lists for each expression. `routes.rs` follows those names
//!    to a block, and `targets.rs` picks the instances in it.
//!
//! `checks.rs` compares the two sides for one pair. The passes and the judgement use only that file.

pub mod checks;
mod from_code;
mod from_plan;
mod held;
pub mod owners;
mod routes;
mod stale;
mod targets;

use rustc_hash::FxHashSet;

use super::{Block, BlockId, ByPlanned, ByPrior, Instances, PlannedId, PriorId};
use crate::base::text::Text;
use held::TypeDependencies;
use routes::Routes;

/// How sure it is which instance a link leads to. The weakest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// The key passes through a local value or a variable, or is a part of a composite key.
    Guess,
    /// The plan lists the target and then `each.key`. That is usually `a[each.key]`, but may be `a[f(each.key)]`.
    SameKey,
    Exact,
}

/// An attribute of an instance that takes its value from one of `targets`. All targets lie in one block.
pub struct Link {
    pub attribute: Text,
    pub targets: Vec<PlannedId>,
    pub strength: Strength,
}

pub struct References {
    /// The links that start at each instance.
    pub outgoing: ByPlanned<Vec<Link>>,
    /// The links that lead to each instance, as the referrer and the position among its outgoing links.
    incoming: ByPlanned<Vec<(PlannedId, usize)>>,
    /// For each object: its attributes that hold another object's value, each with that object. Each list is sorted.
    pub old_references: ByPrior<Vec<(Text, PriorId)>>,
    /// For each object: the objects that hold one of its values, each with the attribute.
    pub old_referrers: ByPrior<Vec<(Text, PriorId)>>,
    /// The same as `old_references`, but with the block of the object that is held.
    old_target_blocks: FxHashSet<(PriorId, Text, BlockId)>,
    /// For each block: the arguments that the plan shows to refer to a resource, or to something that may.
    referring_arguments: Vec<FxHashSet<Text>>,
    /// The attributes whose links are all known from the `.tf` files.
    known_from_tf_files: FxHashSet<(PlannedId, Text)>,
}

impl References {
    /// If a list may have shifted, this also adds the stale values to the masks of `instances`.
    pub fn new<'a>(instances: &mut Instances<'a>) -> Self {
        let routes_of = |block: &Block<'a>| Some(routes::routes(instances.plan, &block.address, block.configuration?));
        let routes: Vec<Routes<'a>> =
            instances.blocks.iter().map(|block| routes_of(block).unwrap_or_default()).collect();
        let dependencies = TypeDependencies::new(instances, &routes);
        let mut outgoing: ByPlanned<Vec<Link>> = instances.planned.iter().map(|_| Vec::new()).collect();
        if instances.may_shift {
            stale::add_links(instances, &dependencies, &mut outgoing);
        }
        let old_references = held::find(instances, &dependencies);
        let known_from_tf_files = from_code::add_links(instances, &mut outgoing);
        from_plan::add_links(instances, &routes, &old_references, &known_from_tf_files, &mut outgoing);

        let mut incoming = instances.by_planned(Vec::new());
        for (referrer, links) in outgoing.iter_enumerated() {
            for (position, link) in links.iter().enumerate() {
                link.targets.iter().for_each(|&target| incoming[target].push((referrer, position)));
            }
        }
        let (mut old_referrers, mut old_target_blocks) = (instances.by_prior(Vec::new()), FxHashSet::default());
        for (holder, targets) in old_references.iter_enumerated() {
            for (attribute, target) in targets {
                old_referrers[*target].push((attribute.clone(), holder));
                old_target_blocks.insert((holder, attribute.clone(), instances[*target].block));
            }
        }
        let referring_arguments = routes.iter().map(Routes::attributes).collect();
        Self {
            outgoing,
            incoming,
            old_references,
            old_referrers,
            old_target_blocks,
            referring_arguments,
            known_from_tf_files,
        }
    }

    /// Whether the attribute may take its value from a resource, although it has no link that says from which.
    pub fn has_unknown_source(&self, planned: PlannedId, block: BlockId, attribute: &Text) -> bool {
        self.referring_arguments[block].contains(attribute)
            && !self.known_from_tf_files.contains(&(planned, attribute.clone()))
            && self.outgoing[planned].iter().all(|link| link.attribute != *attribute)
    }

    /// The objects whose values `holder` has in this attribute.
    pub fn held_at<'s>(&'s self, holder: PriorId, attribute: &'s Text) -> impl Iterator<Item = PriorId> + 's {
        let all = &self.old_references[holder];
        let from_attribute = &all[all.partition_point(|(name, _)| name < attribute)..];
        from_attribute.iter().take_while(move |(name, _)| name == attribute).map(|&(_, target)| target)
    }

    fn holds(&self, holder: PriorId, attribute: &Text, target: PriorId) -> bool {
        self.old_references[holder].binary_search_by(|(name, held)| (name, *held).cmp(&(attribute, target))).is_ok()
    }

    /// The instances that this one refers to, and those that refer to it.
    pub fn linked(&self, planned: PlannedId) -> impl Iterator<Item = PlannedId> {
        let targets = self.outgoing[planned].iter().flat_map(|link| &link.targets).copied();
        targets.chain(self.incoming[planned].iter().map(|&(referrer, _)| referrer))
    }

    /// The links that lead to this instance and to no other, each with its referrer.
    fn single_target_incoming(&self, planned: PlannedId) -> impl Iterator<Item = (PlannedId, &Link)> {
        let all =
            self.incoming[planned].iter().map(|&(referrer, position)| (referrer, &self.outgoing[referrer][position]));
        all.filter(|(_, link)| link.targets.len() == 1)
    }
}
