//! The flag that settles an ambiguous group or a doubt.

use std::collections::{BTreeMap, BTreeSet};

use super::Suggestion;
use crate::address::{Address, Key, Target};
use crate::base::text::Text;
use crate::base::text::escape::printable;
use crate::matching::{Candidates, Matching, PlannedId, PriorId, Suspicion};
use crate::model::configuration::Module;
use crate::model::hints::{Hint, Hints, Keys, REMOVED_KEY};
use crate::model::plan::Plan;
use crate::model::value::Value;

/// Nobody types a longer list of keys on a command line.
const MAX_KEYS: u64 = 200;
/// The most lists to suggest `--keys` for. Each suggestion costs a check against the whole plan.
const MAX_LISTS: usize = 20;

impl Suggestion {
    fn new<const N: usize>(arguments: [&dyn ToString; N], note: impl Into<String>) -> Self {
        Self {
            arguments: arguments.iter().map(|word| word.to_string()).collect(),
            note: note.into(),
            is_example: false,
        }
    }

    pub fn pair(from: &Address, to: &Address, is_only_pair: bool) -> Self {
        let note = match is_only_pair {
            true => "if they are the same object; if not, give the old address to --removed",
            false => {
                "this pair is only an example: give one for each object that you can identify, and --removed for each that is to be destroyed"
            }
        };
        Self { is_example: !is_only_pair, ..Self::new([&"--pair", from, to], note) }
    }

    /// The hint that settles a doubt, or `None` if no hint helps.
    pub fn for_suspicion(address: &Address, suspicion: &Suspicion) -> Option<Self> {
        Some(match suspicion {
            Suspicion::Successor { successor, can_move, .. }
                if *can_move || address.type_name == successor.type_name =>
            {
                Self::pair(address, successor, true)
            }
            Suspicion::Successor { .. } => Self::new(
                [&"--removed", address],
                "if it is meant to be destroyed. In the directory, `tfrekey plan` asks the provider whether it can move; if not, use import and removed blocks",
            ),
            Suspicion::SameObject(_) => return None,
            Suspicion::AlikeList => Self::new(
                [&"--removed", address],
                "if it is the item that was removed; if not, give --pair for each item whose index changed",
            ),
            Suspicion::Traded(_) => Self::new(
                [&"--pair", address, address],
                "if it belongs where it is; if not, pair it with its new index",
            ),
        })
    }
}

/// Makes one suggestion for each ambiguous group.
pub fn suggestions(matching: &Matching<'_>) -> Vec<Suggestion> {
    let (instances, groups) = (&matching.instances, &matching.unpaired.ambiguous);
    if groups.is_empty() {
        return Vec::new();
    }
    let level_of = |prior: PriorId, planned: PlannedId| {
        converted_list(&instances.priors[prior].address_in_state, instances.planned[planned].address())
    };
    // One flag covers a whole list, so it must agree with the moves and with the other groups in that list.
    let mut lists = BTreeMap::<Target, BTreeMap<u64, &Text>>::new();
    let examples = groups.iter().flat_map(|group| group.priors.iter().copied().zip(group.planned.iter().copied()));
    let pairs = matching.moves().map(|pair| (pair.prior, pair.planned)).chain(examples);
    for (target, index, key) in pairs.filter_map(|(prior, planned)| level_of(prior, planned)) {
        lists.entry(target).or_default().entry(index).or_insert(key);
    }
    let mut flags = BTreeMap::new();
    let suggest = |group: &Candidates| {
        let (prior, planned, is_only_pair) = (group.priors[0], group.planned[0], group.size() == 1);
        let covers = |target: &Target| {
            group.priors.iter().all(|&prior| target.covers(&instances.priors[prior].address_in_state))
        };
        let list = level_of(prior, planned).filter(|(target, ..)| !is_only_pair && covers(target));
        let list = list.filter(|(target, ..)| flags.len() < MAX_LISTS || flags.contains_key(target));
        let flag = list.and_then(|(target, ..)| {
            flags.entry(target).or_insert_with_key(|target| keys_flag(matching, target, &lists[target])).clone()
        });
        flag.unwrap_or_else(|| {
            Suggestion::pair(
                &instances.priors[prior].address_in_state,
                instances.planned[planned].address(),
                is_only_pair,
            )
        })
    };
    groups.iter().map(suggest).collect()
}

/// The outermost block in which a move turns an index into a key, with that index and that key.
fn converted_list<'a>(from: &Address, to: &'a Address) -> Option<(Target, u64, &'a Text)> {
    from.keys().zip(to.keys()).enumerate().find_map(|(level, keys)| match keys {
        (Key::Index(index), Key::Name(key)) => Some((from.list_at(level), *index, key)),
        _ => None,
    })
}

/// The `--keys` flag for one list, unless the matcher would reject it. `known` has a key for each index that keeps one.
fn keys_flag(matching: &Matching<'_>, target: &Target, known: &BTreeMap<u64, &Text>) -> Option<Suggestion> {
    let instances = &matching.instances;
    let index = |prior: PriorId| instances.priors[prior].address_in_state.keys().nth(target.parent().len())?.index();
    let last = instances.priors_in(target).iter().copied().filter_map(index).max().filter(|&last| last < MAX_KEYS)?;
    let keys: Vec<Text> =
        (0..=last).map(|index| known.get(&index).map_or_else(|| REMOVED_KEY.into(), |&key| key.clone())).collect();
    let is_moving = |prior: &PriorId| {
        matching.pairs[*prior].as_ref().is_some_and(|pair| instances.priors[*prior].planned_at != Some(pair.planned))
    };
    let moved: BTreeSet<u64> =
        instances.priors_in(target).iter().copied().filter(is_moving).filter_map(index).collect();
    let keeps_moves =
        |(_, order): &(String, Vec<Text>)| moved.iter().all(|&index| order[index as usize] == keys[index as usize]);
    let in_plan = list_of(instances.plan, &keys).filter(keeps_moves);
    let note = match &in_plan {
        Some((name, _)) => format!("this is the order of {name} now: check that the old list had it too"),
        None => "this order is only an example: put the keys in the order of the old list first".into(),
    };
    let is_example = in_plan.is_none();
    let keys = Keys { target: target.clone(), keys: in_plan.map_or(keys, |(_, order)| order) }.to_string();
    let hints = Hints { keys: vec![Hint { value: keys.parse().ok()?, is_stored: false }], ..Hints::default() };
    matching.accepts(&hints).then(|| Suggestion { is_example, ..Suggestion::new([&"--keys", &keys], note) })
}

/// Finds a list in the plan that has exactly these keys, as its items or as one field of them. Returns the list's name,
/// and the keys in its order.
fn list_of(plan: &Plan, keys: &[Text]) -> Option<(String, Vec<Text>)> {
    let mut lists: Vec<(String, &Value)> =
        plan.variables.iter().map(|(name, value)| (format!("var.{}", printable(name)), value)).collect();
    add_constants(&plan.configuration.root, &mut lists);
    let wanted: BTreeSet<&Text> = keys.iter().collect();
    let fits = |column: &Vec<Text>| column.len() == keys.len() && column.iter().collect::<BTreeSet<_>>() == wanted;
    lists.into_iter().find_map(|(name, value)| Some((name, value.columns().into_iter().find(fits)?)))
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
