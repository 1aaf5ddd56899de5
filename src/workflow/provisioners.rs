//! Doubts the moves that would give a destroy provisioner another member's index or key.
//!
//! A node that frees `slot-${count.index}` when it is destroyed frees another's slot once it has moved from 1 to 0. No
//! plan shows that, since provisioners are not part of one.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::address::{Address, Key};
use crate::code::{Block, Symbol};
use crate::matching::Doubt;
use crate::model::plan::Plan;
use crate::report::Report;

pub fn doubt_changed_keys(plan: &Plan, report: &mut Report) {
    // These addresses belong to objects that are moved out of the way, to be destroyed at a spare index.
    let vacated: FxHashSet<Address> = report.displaced().map(|found| found.from.clone()).collect();
    let mut by_block = BTreeMap::new();
    for found in &mut report.moves {
        // A move from an index to a key does not count, since the user has rewritten the provisioner to use that key.
        let changes_key = match (&found.from.key, &found.to.key) {
            (Key::Index(_), Key::Index(_)) | (Key::Name(_), Key::Name(_)) => found.from.key != found.to.key,
            _ => false,
        };
        if (changes_key || vacated.contains(&found.to))
            && *by_block.entry(found.to.block()).or_insert_with_key(|block| uses_key_at_destroy(plan, block))
        {
            let reference = if found.to.key.index().is_some() { "count.index" } else { "each.key" };
            found.grounds.doubts.insert(0, Doubt::DestroyProvisioner(reference));
            found.grade(false);
        }
    }
}

fn uses_key_at_destroy(plan: &Plan, block: &Address) -> bool {
    let Some(declared) = plan.code.declaration(&Symbol::of_resource(block)) else {
        return plan.configuration.resource(block).is_some_and(|resource| resource.may_use_key_at_destroy);
    };
    let mut values = declared.evaluated_at_destroy().into_iter().flat_map(Block::values);
    values.any(|value| value.has_name("count") || value.has_name("each"))
}
