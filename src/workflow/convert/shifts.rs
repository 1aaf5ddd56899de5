//! What the old code would do if the first item of each counted list were dropped.

use std::collections::BTreeMap;

use anyhow::Result;

use super::conversion::read_draft;
use super::trial::unless_refused;
use crate::code::Symbol;
use crate::model::change::Action;
use crate::rewrite::convert::{Moves, Shift};
use crate::rewrite::pools::without_first_items;
use crate::system::terraform::sandbox::Files;
use crate::workflow::change_set::{Baseline, ChangeSet, OpenEnvironment};
use crate::workflow::each::a_few_at_a_time;
use crate::workflow::plan_diff::PlanDiff;

/// For each block that this changes, the worst of the environments. It takes one plan in each, for all the lists.
pub fn plan(environments: &[OpenEnvironment], blocks: &[Symbol]) -> Result<BTreeMap<Symbol, Shift>> {
    let counted = environments.iter().flat_map(|environment| {
        blocks.iter().filter_map(|block| Some((environment.folders.get(&block.module)?.as_path(), &*block.name)))
    });
    let Some(draft) = without_first_items(&read_draft(environments, false), counted) else {
        return Ok(BTreeMap::new());
    };
    let no_moves = vec![Moves::default(); environments.len()];
    let change_set = ChangeSet::new(&draft.without_prevent_destroy().changes(), &no_moves, None, None)?;
    let in_environment = |environment: &OpenEnvironment| {
        let baseline = Baseline { environment, plan: environment.plan_old_code(Files::new())? };
        let mut shifts = BTreeMap::<_, Shift>::new();
        if let Ok(plan) = unless_refused(change_set.plan(&baseline, Files::new(), "Planning without each first item"))?
        {
            for change in PlanDiff::between(&baseline.plan, &plan, Clone::clone).objects {
                for block in Symbol::all_around(&change.address) {
                    let shift = shifts.entry(block).or_default();
                    shift.replaced += usize::from(change.action == Action::Replace);
                    shift.updated += usize::from(change.action == Action::Update);
                    shift.destroyed += usize::from(change.action == Action::Delete);
                }
            }
        }
        anyhow::Ok(shifts)
    };
    let mut worst = BTreeMap::<_, Shift>::new();
    for shifts in a_few_at_a_time(environments.iter().filter(|open| open.is_applied()).collect(), in_environment) {
        for (block, shift) in shifts? {
            worst.entry(block).and_modify(|known| *known = shift.max(*known)).or_insert(shift);
        }
    }
    Ok(worst)
}
