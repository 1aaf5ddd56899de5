//! The passes that recognise an object in an instance's key, where the instance's values do not show it.

use itertools::Itertools;

use crate::base::parallel;
use crate::base::text::words::spans;
use crate::base::text::{Text, digest};
use crate::matching::identity::{Identity, is_word};
use crate::matching::lookup::UniqueIndex;
use crate::matching::{Assignment, Doubt, Evidence, Group, Pair, PriorId};
use crate::model::value::Path;

/// If an output in the state has the id of `key[0]` under the name `ann`, then `key[0]` goes to `key["ann"]`.
pub fn by_output(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<Pair> {
    let names = assignment.output_names();
    if group.priors.iter().all(|&prior| names.of(prior).is_empty()) {
        return Vec::new();
    }
    let mut keys = UniqueIndex::default();
    for &planned in &group.planned {
        assignment.instances[planned].address().key_names().for_each(|key| keys.add(key.digest(), planned, ()));
    }
    let propose = |&prior: &PriorId| {
        let (name, planned) = names.of(prior).iter().find_map(|name| {
            // If the block stays on `count`, the new output shows which index has the name now.
            let by_index = name.now_at.filter(|planned| group.planned.binary_search(planned).is_ok());
            let by_key = || name.words.iter().find_map(|word| Some(keys.get(word.digest())?.0));
            Some((name, by_index.or_else(by_key)?))
        })?;
        let pair = assignment.candidate(prior, planned, Evidence::Output(name.output.clone()));
        let pair = Pair { identity: pair.identity.named_by_output(), doubts: vec![Doubt::Guess], ..pair };
        assignment.can_pair_by_references(prior, planned).then_some(pair)
    };
    group.priors.iter().filter_map(propose).collect()
}

/// Pairs the instance `["web"]` with the only object that has the value `web`. If no key is a whole value, a part of a
/// name will do, as in `web-1f3a`. This helps where the new name is unknown until apply.
pub fn by_key(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<Pair> {
    let (instances, identities) = (assignment.instances, assignment.identities);
    let mut keys = UniqueIndex::default();
    for &planned in &group.planned {
        let below_module = instances[planned].address().keys().skip(group.module.len());
        let words = below_module.filter_map(|key| key.name()).filter(|key| is_word(key));
        words.for_each(|key| keys.add(key.digest(), planned, ()));
    }
    if keys.iter().next().is_none() {
        return Vec::new();
    }
    let (mut by_whole_value, mut names) = (UniqueIndex::default(), Vec::new());
    for &prior in &group.priors {
        for (value, text) in identities.of_prior(prior).iter().filter_map(|value| Some((value, value.leaf.scalar()?))) {
            by_whole_value.add(text.digest(), prior, value.path);
            names.extend(value.may_be_name().then_some((text, prior, value.path)));
        }
    }
    // Pairs each key with the one object that `objects` has under the same text.
    let propose = |objects: &UniqueIndex<PriorId, Path>| {
        let found = keys.iter().filter_map(|(key, planned, ())| Some((objects.get(key)?, planned)));
        let fitting = found.filter(|&((prior, _), planned)| {
            assignment.can_pair_by_references(prior, planned) && !identities.names_differ(prior, planned)
        });
        let distinct = fitting.sorted_unstable().unique_by(|&((prior, _), planned)| (prior, planned));
        let pairs = distinct.map(|((prior, path), planned)| Pair {
            identity: Identity::by_text_in(Some(path)),
            doubts: vec![Doubt::Guess],
            ..assignment.candidate(prior, planned, Evidence::KeyIsValue)
        });
        pairs.collect_vec()
    };
    let pairs = propose(&by_whole_value);
    if !pairs.is_empty() {
        return pairs;
    }
    // No key is a whole value, so look for the keys among the words of each name.
    let keys_in_name = |(name, ..): &(&Text, PriorId, Path)| {
        let parts = spans(name).into_iter().map(|span| digest(&name[span]));
        parts.filter(|&part| keys.get(part).is_some()).collect_vec()
    };
    let mut by_part_of_name = UniqueIndex::default();
    for (parts, &(_, prior, path)) in parallel::map(&names, keys_in_name).zip(&names) {
        parts.into_iter().for_each(|part| by_part_of_name.add(part, prior, path));
    }
    propose(&by_part_of_name)
}
