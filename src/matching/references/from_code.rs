//! Adds the links that the expressions in the `.tf` files show.

use rustc_hash::FxHashSet;

use super::{Link, Strength};
use crate::base::text::Text;
use crate::matching::code::Tracer;
use crate::matching::{ByPlanned, Instances, PlannedId};

/// Follows each unknown attribute, and `replace_triggered_by`. Returns those that it could follow to the end.
pub fn add_links(instances: &Instances<'_>, outgoing: &mut ByPlanned<Vec<Link>>) -> FxHashSet<(PlannedId, Text)> {
    let mut known_from_tf_files = FxHashSet::default();
    let (mut tracer, triggers) = (None, Text::from("replace_triggered_by"));
    for planned in instances.planned.indices() {
        let code = &instances.new_block(planned).tf_code;
        let unknowns = instances.mask(planned).possible_references.iter().map(|value| &value.attribute);
        let mut attributes: Vec<&Text> = unknowns.filter(|attribute| code.sets(attribute)).collect();
        attributes.dedup();
        for attribute in attributes.into_iter().chain(code.has_triggers.then_some(&triggers)) {
            let tracer = tracer.get_or_insert_with(|| Tracer::new(instances));
            let Some(mut targets) = tracer.sources_of(planned, attribute) else { continue };
            let block_of = |target: &PlannedId| instances[*target].block;
            targets.sort_by_key(block_of);
            for targets in targets.chunk_by(|left, right| block_of(left) == block_of(right)) {
                let is_known = |link: &Link| link.attribute == *attribute && targets.contains(&link.targets[0]);
                if !outgoing[planned].iter().any(is_known) {
                    let strength = if targets.len() == 1 { Strength::Exact } else { Strength::Guess };
                    outgoing[planned].push(Link { attribute: attribute.clone(), targets: targets.to_vec(), strength });
                }
            }
            known_from_tf_files.insert((planned, attribute.clone()));
        }
    }
    known_from_tf_files
}
