//! Blocks with the same indexes before and the same keys after are taken to follow one list.

use rustc_hash::FxHashMap;

use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::Evidence;
use crate::matching::instances::PriorId;
use crate::matching::members::Item;
use crate::matching::scope::{Breadth, Group};

pub fn propose<'a>(assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
    let members = assignment.members;
    let in_step = |item: Option<Item>| item.filter(|item| item.in_step != item.own).map(|item| item.in_step);
    if group.breadth != Breadth::Block || group.is_lone() {
        return Vec::new();
    }
    let by_item: FxHashMap<_, _> =
        group.planned.iter().filter_map(|&planned| Some((in_step(members.planned_items[planned])?, planned))).collect();
    let pair = |&prior: &PriorId| {
        let leader = assignment.leader(in_step(members.prior_items[prior])?)?;
        let planned = *by_item.get(&members.planned_items[leader.planned]?.in_step)?;
        (assignment.allows(prior, planned) && !assignment.verdict(prior, planned).refutes()).then(|| Pair {
            rests_on: vec![leader.prior],
            ..assignment.candidate(prior, planned, Evidence::InStep(leader.prior))
        })
    };
    group.priors.iter().filter_map(pair).collect()
}
