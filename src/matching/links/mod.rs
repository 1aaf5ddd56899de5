//! References on both sides: which places the new code links, and which objects hold each other's values.

mod coded;
mod held;
mod owners;
mod routes;
mod stale;
mod targets;
pub mod verdict;

use super::cast::{Cast, OldId, PlaceId};
use crate::text::Text;
use coded::add_coded_links;
use held::{Kinship, holdings};
use routes::Routes;

/// How surely the plan says which instance is referred to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Through a local value, a variable or a composite key.
    Guess,
    /// Indexed by the referrer's own key, unless a function hides between them.
    SameKey,
    Exact,
}

/// An attribute of a place that takes its value from one of `targets`, which all lie in one block.
pub struct Link {
    pub attribute: Text,
    pub targets: Vec<PlaceId>,
    pub strength: Strength,
}

pub struct Links {
    /// By place.
    pub outgoing: Vec<Vec<Link>>,
    /// By place: each referrer, and the position of its link.
    pub referrers: Vec<Vec<(PlaceId, usize)>>,
    /// By object: the objects whose values it holds, with the attribute.
    pub held: Vec<Vec<(Text, OldId)>>,
    /// The reverse of `held`.
    pub holders: Vec<Vec<(Text, OldId)>>,
}

impl Links {
    /// Also hides stale references in `cast`, if `may_shift`.
    pub fn new<'a>(cast: &mut Cast<'a>, may_shift: bool) -> Self {
        let plan = cast.plan;
        let routes: Vec<Routes<'a>> = (cast.blocks.iter())
            .map(|block| block.code.map(|code| routes::routes(plan, &block.address, code)).unwrap_or_default())
            .collect();
        let kinship = Kinship::new(cast, &routes);
        let mut outgoing: Vec<Vec<Link>> = cast.places.iter().map(|_| Vec::new()).collect();
        for (place, link) in if may_shift { stale::reveal(cast, &kinship) } else { Vec::new() } {
            outgoing[place].push(link);
        }
        let held = holdings(cast, &kinship);
        add_coded_links(cast, &routes, &held, &mut outgoing);

        let mut referrers = vec![Vec::new(); cast.places.len()];
        for (place, links) in outgoing.iter().enumerate() {
            for (position, link) in links.iter().enumerate() {
                link.targets.iter().for_each(|&target| referrers[target].push((place, position)));
            }
        }
        let mut holders = vec![Vec::new(); cast.olds.len()];
        for (holder, holdings) in held.iter().enumerate() {
            holdings.iter().for_each(|(attribute, old)| holders[*old].push((attribute.clone(), holder)));
        }
        Self { outgoing, referrers, held, holders }
    }

    pub fn held_at<'s>(&'s self, old: OldId, attribute: &'s Text) -> impl Iterator<Item = OldId> + Clone + 's {
        self.held[old].iter().filter(move |(name, _)| name == attribute).map(|(_, held)| *held)
    }
}
