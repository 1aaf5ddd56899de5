//! The new key contains a value that only one old object has, or is contained in it.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::identity::Sole;
use crate::base::parallel;
use crate::base::text::words::spans;
use crate::base::text::{Text, digest};
use crate::matching::assignment::{Assignment, Pair};
use crate::matching::doubt::{Doubt, Evidence};
use crate::matching::identity::{Identity, Role, is_word};
use crate::matching::instances::{PlannedId, PriorId};
use crate::matching::scope::Group;
use crate::model::value::Path;

pub fn propose<'a>(assignment: &Assignment<'a>, group: &Group<'a>) -> Vec<Pair> {
    let (instances, identities) = (assignment.instances, assignment.identities);
    let (mut keys, mut values, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for &planned in &group.planned {
        let below_module = instances.planned[planned].address().keys().skip(group.module.len());
        keys.extend(below_module.filter_map(|key| key.name()).filter(|key| is_word(key)).map(|key| (key, planned, ())));
    }
    for &prior in group.priors.iter().filter(|_| !keys.is_empty()) {
        for (own, text) in identities.of_prior(prior).iter().filter_map(|own| Some((own, own.leaf.scalar()?))) {
            values.push((text, prior, own.path));
            names.extend(own.may_name().then_some((text, prior, own.path)));
        }
    }
    let fits = |prior: PriorId, planned: PlannedId| {
        assignment.allows(prior, planned)
            && !identities.conflicts(prior, planned).iter().any(|conflict| conflict.is_other_name())
            && !assignment.verdict(prior, planned).refutes()
    };
    let shared = |of_planned: &Sole<PlannedId, ()>, of_priors: &Sole<PriorId, Path>| {
        let shared = of_planned.iter().filter_map(|(word, planned, ())| Some((of_priors.get(word)?, planned)));
        let mut shared: Vec<_> = shared.filter(|&((prior, _), planned)| fits(prior, planned)).collect();
        shared.sort_unstable();
        let found = shared.into_iter().map(|((prior, path), planned)| ((prior, planned), path));
        Some(found.collect::<IndexMap<_, _, FxBuildHasher>>()).filter(|found| !found.is_empty())
    };
    // From the closest fit to the loosest: `web` is the value, is in `web.example.com`, or holds it as `web:80`.
    let whole_keys = wholes(&keys);
    let found = shared(&whole_keys, &wholes(&values))
        .or_else(|| shared(&whole_keys, &parts_among(&names, &whole_keys)))
        .or_else(|| {
            let whole_names = wholes(&names);
            shared(&parts_among(&keys, &whole_names), &whole_names)
        });
    let pair = |((prior, planned), path)| Pair {
        identity: Identity { role: Role::Text, deciding: vec![path], ..Identity::default() },
        doubts: vec![Doubt::Guess],
        ..assignment.candidate(prior, planned, Evidence::Key)
    };
    found.into_iter().flatten().map(pair).collect()
}

fn wholes<I: Copy + Eq, T: Copy>(texts: &[(&Text, I, T)]) -> Sole<I, T> {
    let mut sole = Sole::default();
    texts.iter().for_each(|&(text, instance, detail)| sole.claim(text.digest(), instance, detail));
    sole
}

/// Who has each of the `wanted` texts as whole words in one of its own.
fn parts_among<I, T>(texts: &[(&Text, I, T)], wanted: &Sole<impl Copy + Eq + Sync, impl Copy + Sync>) -> Sole<I, T>
where
    I: Copy + Eq + Sync,
    T: Copy + Sync,
{
    let wanted_parts = |(text, ..): &(&Text, I, T)| {
        let parts = spans(text).into_iter().map(|span| &text[span]).filter(|part| is_word(part)).map(digest);
        parts.filter(|&part| wanted.get(part).is_some()).collect::<Vec<_>>()
    };
    let mut sole = Sole::default();
    for (parts, &(_, instance, detail)) in parallel::map(texts, wanted_parts).zip(texts) {
        parts.into_iter().for_each(|part| sole.claim(part, instance, detail));
    }
    sole
}
