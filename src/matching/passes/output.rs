//! An output in the state has the object's value under a name, and that name now stands for this instance.

use super::identity::Sole;
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::{Doubt, Evidence};
use crate::matching::identity::Role;
use crate::matching::instances::PriorId;
use crate::matching::scope::Group;

pub fn propose<'a>(assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
    let (instances, names) = (assignment.instances, assignment.output_names());
    if !group.priors.iter().any(|&prior| !names.of(prior).is_empty()) {
        return Vec::new();
    }
    let mut keys = Sole::default();
    for &planned in &group.planned {
        instances.planned[planned].address().key_names().for_each(|key| keys.claim(key.digest(), planned, ()));
    }
    let pair = |&prior: &PriorId| {
        let (name, planned) = names.of(prior).iter().find_map(|name| {
            // On `count`, the new output shows which index has the name now.
            let by_value = name.now_at.filter(|own| group.planned.binary_search(own).is_ok());
            Some((name, by_value.or_else(|| name.words.iter().find_map(|word| Some(keys.get(word.digest())?.0)))?))
        })?;
        let mut pair = assignment.candidate(prior, planned, Evidence::Output(name.output.clone()));
        pair.identity.role = pair.identity.role.max(Role::Text);
        pair.doubts.push(Doubt::Guess);
        (assignment.allows(prior, planned) && !assignment.verdict(prior, planned).refutes()).then_some(pair)
    };
    group.priors.iter().filter_map(pair).collect()
}
