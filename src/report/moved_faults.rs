//! What is wrong with the `moved` blocks that the code has already.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Report;
use crate::base::text::Text;
use crate::code::Code;
use crate::code::moved::{MovedBlock, ends_naming};
use crate::model::change::Action;
use crate::model::plan::Plan;

impl Code {
    /// Names the `moved` blocks that send an object to a wrong key, and those that do nothing while their `to` is
    /// created.
    pub fn faults(&self, plan: &Plan, report: &Report) -> Vec<String> {
        if self.moved.is_empty() {
            return Vec::new();
        }
        [self.wrong_blocks(report), self.idle_blocks(plan)].concat()
    }

    fn wrong_blocks(&self, report: &Report) -> Vec<String> {
        let (mut faults, mut named) = (Vec::new(), FxHashSet::default());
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
        faults
    }

    fn idle_blocks(&self, plan: &Plan) -> Vec<String> {
        let with_action =
            |action| plan.changes.iter().filter(move |change| change.action == action).map(|change| &change.address);
        let losing_types: FxHashSet<&Text> = with_action(Action::Delete).map(|address| &address.type_name).collect();
        let mut created = FxHashMap::default();
        for address in with_action(Action::Create).filter(|address| losing_types.contains(&address.type_name)) {
            for end in ends_naming(address) {
                created.entry(end).or_insert(address);
            }
        }
        let sources: FxHashSet<_> =
            plan.changes.iter().flat_map(|change| &change.previous).flat_map(ends_naming).collect();
        let fault = |MovedBlock { module, step, position, .. }: &MovedBlock| {
            let target = created.get(&(module.clone(), step.to.clone()))?;
            (!sources.contains(&(module.clone(), step.from.clone()))).then(|| {
                let from = &step.from;
                format!(
                    "{position}: this moved block does nothing. No object moves from {from}, and {target} is created"
                )
            })
        };
        self.moved.iter().filter(|block| !block.is_downloaded).filter_map(fault).collect()
    }
}
