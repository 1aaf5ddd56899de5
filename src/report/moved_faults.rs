//! What is wrong with the `moved` blocks that the code has already.

use rustc_hash::FxHashSet;

use super::Report;
use crate::base::text::Text;
use crate::model::address::Address;
use crate::model::change::Action;
use crate::model::plan::Plan;
use crate::model::sources::Sources;

impl Sources {
    /// Names the `moved` blocks that are wrong, or do nothing while their target is created.
    pub fn faults(&self, plan: &Plan, report: &Report) -> Vec<String> {
        let mut faults = Vec::new();
        let mut named = FxHashSet::default();
        for found in &report.moves {
            let Some(sent) = found.redirected_to.as_ref().filter(|sent| !sent.keys().eq(found.from.keys())) else {
                continue;
            };
            if let Some(block) = self.block_moving(&found.from).filter(|block| named.insert(&block.position)) {
                faults.push(format!(
                    "{}: this moved block sends {} to {sent}, but it belongs at {}",
                    block.position, found.from, found.to
                ));
            }
        }
        let with_action =
            |action| plan.changes.iter().filter(move |change| change.action == action).map(|change| &change.address);
        let losing_types: FxHashSet<&Text> = with_action(Action::Delete).map(|address| &address.type_name).collect();
        let created: Vec<&Address> =
            with_action(Action::Create).filter(|address| losing_types.contains(&address.type_name)).collect();
        let sources: Vec<&Address> = plan.changes.iter().filter_map(|change| change.previous.as_ref()).collect();
        for block in self.moved.iter().filter(|block| !created.is_empty() && !block.is_downloaded) {
            if let Some(target) = created.iter().find(|address| block.covers(&block.step.to, address))
                && !sources.iter().any(|source| block.covers(&block.step.from, source))
            {
                let problem = format!(
                    "this moved block does nothing, as no object moves from {}, and {target} is created",
                    block.step.from
                );
                faults.push(format!("{}: {problem}", block.position));
            }
        }
        faults
    }
}
