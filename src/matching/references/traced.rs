//! The new side, where the `.tf` files are at hand: the links that the expressions themselves show.

use rustc_hash::FxHashSet;

use super::{Link, Strength};
use crate::base::text::Text;
use crate::matching::code::Tracer;
use crate::matching::instances::{ByPlanned, Instances, PlannedId};

/// Returns the attributes that it could follow to the end.
pub fn add_traced_links(
    instances: &Instances<'_>,
    outgoing: &mut ByPlanned<Vec<Link>>,
) -> FxHashSet<(PlannedId, Text)> {
    let mut traced = FxHashSet::default();
    let (mut tracer, triggers) = (None, Text::from("replace_triggered_by"));
    for (id, planned) in instances.planned.iter_enumerated() {
        let block = &instances.blocks[planned.block];
        let unknowns = instances.mask(id).unknowns.iter().filter(|own| block.written.sets(&own.attribute));
        let mut attributes: Vec<&Text> = unknowns.map(|own| &own.attribute).collect();
        attributes.dedup();
        for attribute in attributes.into_iter().chain(block.written.has_triggers.then_some(&triggers)) {
            let tracer = tracer.get_or_insert_with(|| Tracer::new(instances));
            let Some(mut targets) = tracer.sources_of(id, attribute) else { continue };
            let block_of = |target: &PlannedId| instances.planned[*target].block;
            targets.sort_by_key(block_of);
            for targets in targets.chunk_by(|a, b| block_of(a) == block_of(b)) {
                let is_known = |link: &Link| link.attribute == *attribute && targets.contains(&link.targets[0]);
                if !outgoing[id].iter().any(is_known) {
                    let strength = if targets.len() == 1 { Strength::Exact } else { Strength::Guess };
                    outgoing[id].push(Link { attribute: attribute.clone(), targets: targets.to_vec(), strength });
                }
            }
            traced.insert((id, attribute.clone()));
        }
    }
    traced
}
