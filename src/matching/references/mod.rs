//! References on both sides: which planned instances the new code links, and which objects hold each other's values.

mod configured;
pub mod owners;
mod routes;
mod stale;
mod stored;
mod targets;
mod traced;
pub mod verdict;

use rustc_hash::FxHashSet;

use super::instances::{BlockId, ByPlanned, ByPrior, Instances, PlannedId, PriorId};
use crate::base::text::Text;
use configured::add_configured_links;
use routes::Routes;
use stored::{TypeDependencies, holdings};

/// How surely the plan says which instance is referred to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Through a local value, a variable or a composite key.
    Guess,
    /// Indexed by the referrer's own key, unless a function hides between them.
    SameKey,
    Exact,
}

/// An attribute of a planned instance that takes its value from one of `targets`, which all lie in one block.
pub struct Link {
    pub attribute: Text,
    pub targets: Vec<PlannedId>,
    pub strength: Strength,
}

pub struct References {
    /// By planned instance.
    pub outgoing: ByPlanned<Vec<Link>>,
    /// By planned instance: each referrer, and the position of its link.
    pub referrers: ByPlanned<Vec<(PlannedId, usize)>>,
    /// By object: the objects whose values it holds, with the attribute. Sorted.
    pub held: ByPrior<Vec<(Text, PriorId)>>,
    /// The reverse of `held`.
    pub holders: ByPrior<Vec<(Text, PriorId)>>,
    /// Each holder, its attribute, and a block whose objects it holds there.
    held_blocks: FxHashSet<(PriorId, Text, BlockId)>,
    /// The arguments whose expressions reach a managed resource, or may.
    reaching: FxHashSet<(BlockId, Text)>,
    /// The attributes whose links are all known from the `.tf` files.
    traced: FxHashSet<(PlannedId, Text)>,
}

impl References {
    /// Also hides stale references in `instances`, if any may have shifted.
    pub fn new<'a>(instances: &mut Instances<'a>) -> Self {
        let plan = instances.plan;
        let routes: Vec<Routes<'a>> = (instances.blocks.iter())
            .map(|block| block.code.map(|code| routes::routes(plan, &block.address, code)).unwrap_or_default())
            .collect();
        let dependencies = TypeDependencies::new(instances, &routes);
        let mut outgoing: ByPlanned<Vec<Link>> = instances.planned.iter().map(|_| Vec::new()).collect();
        for (planned, link) in if instances.may_shift { stale::reveal(instances, &dependencies) } else { Vec::new() } {
            outgoing[planned].push(link);
        }
        let held = holdings(instances, &dependencies);
        let traced = traced::add_traced_links(instances, &mut outgoing);
        add_configured_links(instances, &routes, &held, &traced, &mut outgoing);

        let mut referrers = instances.by_planned(Vec::new());
        for (planned, links) in outgoing.iter_enumerated() {
            for (position, link) in links.iter().enumerate() {
                link.targets.iter().for_each(|&target| referrers[target].push((planned, position)));
            }
        }
        let (mut holders, mut held_blocks) = (instances.by_prior(Vec::new()), FxHashSet::default());
        for (holder, holdings) in held.iter_enumerated() {
            for (attribute, prior) in holdings {
                holders[*prior].push((attribute.clone(), holder));
                held_blocks.insert((holder, attribute.clone(), instances.priors[*prior].block));
            }
        }
        let attributes = |routes: &Routes<'_>| {
            routes.known.iter().map(|route| &route.attribute).chain(&routes.hidden).cloned().collect::<Vec<_>>()
        };
        let reaching = routes
            .iter()
            .enumerate()
            .flat_map(|(block, own)| attributes(own).into_iter().map(move |name| (block, name)));
        Self { outgoing, referrers, held, holders, held_blocks, reaching: reaching.collect(), traced }
    }

    /// Whether the attribute may take a value from a resource that its links do not show.
    pub fn reaches_resources(&self, planned: PlannedId, block: BlockId, attribute: &Text) -> bool {
        self.reaching.contains(&(block, attribute.clone())) && !self.traced.contains(&(planned, attribute.clone()))
    }

    pub fn held_at<'s>(&'s self, prior: PriorId, attribute: &'s Text) -> impl Iterator<Item = PriorId> + Clone + 's {
        let all = &self.held[prior];
        let own = &all[all.partition_point(|(name, _)| name < attribute)..];
        own.iter().take_while(move |(name, _)| name == attribute).map(|(_, held)| *held)
    }

    fn holds(&self, holder: PriorId, attribute: &Text, held: PriorId) -> bool {
        self.held[holder].binary_search_by(|(name, own)| (name, *own).cmp(&(attribute, held))).is_ok()
    }

    /// The instances that it refers to, and those that refer to it.
    pub fn linked(&self, planned: PlannedId) -> impl Iterator<Item = PlannedId> {
        let targets = self.outgoing[planned].iter().flat_map(|link| &link.targets).copied();
        targets.chain(self.referrers[planned].iter().map(|(referrer, _)| *referrer))
    }
}
