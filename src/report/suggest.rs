//! The flag that settles an ambiguous group.

use std::collections::{BTreeMap, BTreeSet};

use super::Suggestion;
use crate::address::{Address, Key, Target};
use crate::hints::{Keys, LEAVER};
use crate::matching::Matching;
use crate::matching::lookalikes::Bucket;
use crate::read::configuration::Module;
use crate::read::plan::Plan;
use crate::text::Text;
use crate::text::escape::printable;
use crate::value::Value;

/// A longer list is not typed on a command line.
const MOST_KEYS: u64 = 200;

impl Suggestion {
    pub fn pair(from: &Address, to: &Address) -> Self {
        Self {
            arguments: vec!["--pair".into(), from.to_string(), to.to_string()],
            note: "this pair is only an example: give one for each object that you can identify".into(),
        }
    }
}

/// One for each ambiguous group.
pub fn suggestions(matching: &Matching<'_>) -> Vec<Suggestion> {
    if matching.ambiguous.is_empty() {
        return Vec::new();
    }
    let instances = &matching.instances;
    let level_of =
        |prior: usize, planned: usize| listed(&instances.priors[prior].source, instances.planned[planned].address());
    // One flag covers a whole list, so it must agree with the moves and with the other groups in that list.
    let mut lists = BTreeMap::<Target, BTreeMap<u64, &Text>>::new();
    let guesses = matching.ambiguous.iter().flat_map(|tie| tie.priors.iter().copied().zip(tie.planned.iter().copied()));
    for (target, index, key) in matching
        .moves()
        .map(|pair| (pair.prior, pair.planned))
        .chain(guesses)
        .filter_map(|(prior, planned)| level_of(prior, planned))
    {
        lists.entry(target).or_default().entry(index).or_insert(key);
    }
    let mut last_indexes = BTreeMap::<Target, u64>::new();
    for prior in &instances.priors {
        for (level, index) in prior.source.keys().enumerate().filter_map(|(level, key)| Some((level, key.index()?))) {
            let last = last_indexes.entry(list_at(&prior.source, level)).or_default();
            *last = index.max(*last);
        }
    }
    let mut flags = BTreeMap::new();
    let suggest = |tie: &Bucket| {
        let (prior, planned) = (tie.priors[0], tie.planned[0]);
        let list = level_of(prior, planned)
            .filter(|(target, ..)| tie.priors.iter().all(|&prior| target.covers(&instances.priors[prior].source)));
        let flag = list.and_then(|(target, ..)| {
            flags
                .entry(target)
                .or_insert_with_key(|target| keys_flag(instances.plan, target, last_indexes[target], &lists[target]))
                .clone()
        });
        flag.unwrap_or_else(|| Suggestion::pair(&instances.priors[prior].source, instances.planned[planned].address()))
    };
    matching.ambiguous.iter().map(suggest).collect()
}

/// The outermost list in which an index becomes a key.
fn listed<'a>(from: &Address, to: &'a Address) -> Option<(Target, u64, &'a Text)> {
    let (level, index, key) = from.keys().zip(to.keys()).enumerate().find_map(|(level, keys)| match keys {
        (Key::Index(index), Key::Name(key)) => Some((level, *index, key)),
        _ => None,
    })?;
    Some((list_at(from, level), index, key))
}

/// The resource or module call that the key at `level` belongs to.
fn list_at(address: &Address, level: usize) -> Target {
    let Some(module) = address.module.get(..=level) else { return Target::Resource(address.resource()) };
    let mut call = module.to_vec();
    call[level].key = Key::None;
    Target::Module(call.into())
}

fn keys_flag(plan: &Plan, target: &Target, last: u64, known: &BTreeMap<u64, &Text>) -> Option<Suggestion> {
    if last >= MOST_KEYS {
        return None;
    }
    let mut keys: Vec<Text> =
        (0..=last).map(|index| known.get(&index).map_or_else(|| LEAVER.into(), |&key| key.clone())).collect();
    let note = match list_of(plan, &keys) {
        Some((name, order)) => {
            keys = order;
            format!("this is the order of {name}: check that the old list had it too")
        }
        None => "put the keys in the order of the old list first".into(),
    };
    Some(Suggestion { arguments: vec!["--keys".into(), Keys { target: target.clone(), keys }.to_string()], note })
}

/// A list in the plan that has just these keys, as its items or as one field of them.
fn list_of(plan: &Plan, keys: &[Text]) -> Option<(String, Vec<Text>)> {
    let mut lists: Vec<(String, &Value)> =
        plan.variables.iter().map(|(name, value)| (format!("var.{}", printable(name)), value)).collect();
    add_constants(&plan.configuration.root, &mut lists);
    let wanted: BTreeSet<&Text> = keys.iter().collect();
    lists.into_iter().find_map(|(name, value)| {
        let Value::List(items) = value else { return None };
        let fields = items.first()?.entries().iter().map(|(field, _)| Some(field));
        let column = |field: Option<&Text>| -> Option<Vec<Text>> {
            items.iter().map(|item| field.map_or(Some(item), |field| item.get(field))?.scalar().cloned()).collect()
        };
        let mut columns = std::iter::once(None).chain(fields).filter_map(column);
        Some((
            name,
            columns.find(|column| column.len() == keys.len() && column.iter().collect::<BTreeSet<_>>() == wanted)?,
        ))
    })
}

fn add_constants<'a>(module: &'a Module, lists: &mut Vec<(String, &'a Value)>) {
    for (name, call) in &module.calls {
        for argument in &call.arguments {
            let label = || format!("{} in module.{}", printable(&argument.attribute), printable(name));
            lists.extend(argument.constant.as_ref().map(|value| (label(), value)));
        }
        add_constants(&call.module, lists);
    }
}
