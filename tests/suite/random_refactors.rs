//! Random refactors whose truth is known.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use serde_json::Value;
use tfrekey::{Confidence, Plan, Report, State, find_moves};

use crate::synthetic::{Instance, Refactor};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Kept,
    Edited,
    Removed,
    Added,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum NewKeys {
    Names,
    Opaque,
    Indexes,
}

/// How the `address` layer refers to the `server` layer.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Wiring {
    Plain,
    ThroughLocal,
    /// Each refers to the next member's server, and a local value hides that.
    CrossedInLocal,
}

#[derive(Clone, Debug)]
struct Story {
    /// Each member's fate, and the number in its name. Members that share the number are identical.
    members: Vec<(Fate, usize)>,
    /// The order of the new list.
    order: Vec<usize>,
    keys: NewKeys,
    wiring: Wiring,
    is_in_module: bool,
    updates_in_place: bool,
}

fn stories() -> impl Strategy<Value = Story> {
    let fate =
        prop_oneof![5 => Just(Fate::Kept), 2 => Just(Fate::Edited), 1 => Just(Fate::Removed), 1 => Just(Fate::Added)];
    let members = prop::collection::vec((fate, prop::option::weighted(0.15, 0..3usize)), 2..8);
    let keys = prop::sample::select(&[NewKeys::Names, NewKeys::Opaque, NewKeys::Indexes][..]);
    let wiring =
        prop::sample::select(&[Wiring::Plain, Wiring::Plain, Wiring::ThroughLocal, Wiring::CrossedInLocal][..]);
    let order = Just((0..8).collect::<Vec<usize>>()).prop_shuffle();
    (members, order, keys, wiring, any::<[bool; 2]>()).prop_map(
        |(members, order, keys, wiring, [is_in_module, updates_in_place])| {
            // A newcomer that is identical to a leaver cannot be told from it by anyone.
            let named = |(own, (fate, twin)): (usize, (Fate, Option<usize>))| {
                (fate, twin.filter(|_| fate != Fate::Added).map_or(own + 10, |twin| twin + 20))
            };
            let members: Vec<_> = members.into_iter().enumerate().map(named).collect();
            let order = order.into_iter().filter(|&member| member < members.len()).collect();
            let wiring = if is_in_module && wiring == Wiring::CrossedInLocal { Wiring::Plain } else { wiring };
            Story { members, order, keys, wiring, is_in_module, updates_in_place }
        },
    )
}

/// The member that each address belongs to, with its layer.
type Owners = BTreeMap<String, (usize, String)>;

impl Story {
    fn has_twins(&self) -> bool {
        self.members.iter().map(|(_, name)| name).collect::<BTreeSet<_>>().len() < self.members.len()
    }

    /// password <- server <- address <- record, in which only the server has a name.
    fn side(&self, is_new: bool) -> (Vec<Instance>, Owners) {
        let absent = if is_new { Fate::Removed } else { Fate::Added };
        let order: Vec<usize> = if is_new { self.order.clone() } else { (0..self.members.len()).collect() };
        let present: Vec<usize> = order.into_iter().filter(|&member| self.members[member].0 != absent).collect();
        let instance = |member: usize, layer: &str| {
            let key: Value = match self.keys {
                NewKeys::Names if is_new && !self.has_twins() => format!("host{}", self.members[member].1).into(),
                NewKeys::Names | NewKeys::Opaque if is_new => format!("k{}", self.order[member]).into(),
                _ => present.iter().position(|&other| other == member).into(),
            };
            let (module, key) = if self.is_in_module { (key, Value::Null) } else { (Value::Null, key) };
            let mut instance = Instance {
                module,
                key,
                name: layer.into(),
                id: format!("{layer}-{:x}", (member + 7) * 48_271),
                ..Instance::default()
            };
            if layer == "server" {
                let (fate, name) = self.members[member];
                let size = if is_new && fate == Fate::Edited { "large" } else { "small" };
                let values = BTreeMap::from([("name".into(), format!("host{name}")), ("size".into(), size.into())]);
                (instance.forcing, instance.editable) =
                    if self.updates_in_place { (BTreeMap::new(), Some(values)) } else { (values, None) };
            }
            instance
        };
        let lasting: Vec<usize> = (0..self.members.len())
            .filter(|&member| matches!(self.members[member].0, Fate::Kept | Fate::Edited))
            .collect();
        let peer = |member: usize| match lasting.iter().position(|&other| other == member) {
            Some(at) if self.wiring == Wiring::CrossedInLocal => lasting[(at + 1) % lasting.len()],
            _ => member,
        };
        let (mut instances, mut owners) = (Vec::new(), Owners::new());
        for (layer, target) in
            [("password", None), ("server", Some("password")), ("address", Some("server")), ("record", Some("address"))]
        {
            for &member in &present {
                let mut built = instance(member, layer);
                if let Some(target) = target {
                    let (other, is_hidden) =
                        if layer == "address" { (peer(member), self.wiring != Wiring::Plain) } else { (member, false) };
                    built = built.referring_to(&instance(other, target), is_hidden);
                }
                owners.insert(built.address(), (member, layer.into()));
                instances.push(built);
            }
        }
        (instances, owners)
    }

    fn refactor(&self) -> (Refactor, Owners, Owners) {
        let ((old, old_owners), (new, new_owners)) = (self.side(false), self.side(true));
        (Refactor { old, new, filler: 1 }, old_owners, new_owners)
    }
}

fn report(refactor: &Refactor, arrange: impl FnOnce(&mut Vec<&String>)) -> Report {
    let (mut plan, mut state) = (Vec::new(), Vec::new());
    refactor.write_plan(&mut plan, arrange).unwrap();
    refactor.write_state(&mut state).unwrap();
    find_moves(&Plan::from_json(plan).unwrap(), Some(&State::from_json(state).unwrap())).unwrap()
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn no_certain_move_is_wrong(story in stories()) {
        let (refactor, old_owners, new_owners) = story.refactor();
        for found in report(&refactor, |_| {}).moves().iter().filter(|found| found.confidence == Confidence::Certain) {
            let (from, to) = (&old_owners[&found.from.to_string()], &new_owners[&found.to.to_string()]);
            // On count, the plan itself puts a twin in its twin's place, and neither is more right there.
            let is_alike = story.members[from.0].1 == story.members[to.0].1 || story.wiring == Wiring::CrossedInLocal;
            let is_twin = story.keys == NewKeys::Indexes && story.has_twins() && is_alike && from.1 == to.1;
            prop_assert!(from == to || is_twin, "{} -> {}: {}", found.from, found.to, found.because);
        }
    }

    #[test]
    fn every_move_is_found_where_the_files_decide(story in stories()) {
        let (refactor, old_owners, new_owners) = story.refactor();
        let lasting = story.members.iter().filter(|(fate, _)| matches!(fate, Fate::Kept | Fate::Edited)).count();
        if !story.has_twins() && story.wiring != Wiring::CrossedInLocal && lasting * 2 > story.members.len() {
            let destination = |owner| new_owners.iter().find(|(_, other)| *other == owner).map(|(to, _)| to.clone());
            let truth: BTreeSet<_> = old_owners.iter().filter_map(|(from, owner)| Some((from.clone(), destination(owner)?))).filter(|(from, to)| from != to).collect();
            let found: BTreeSet<_> = report(&refactor, |_| {}).moves().iter().map(|found| (found.from.to_string(), found.to.to_string())).collect();
            prop_assert_eq!(found, truth);
        }
    }

    #[test]
    fn the_order_of_the_input_does_not_matter(story in stories(), turn in 1..50usize) {
        let (mut refactor, ..) = story.refactor();
        let plain = serde_json::to_string(&report(&refactor, |_| {})).unwrap();
        refactor.old.reverse();
        let shuffled = report(&refactor, |addresses| addresses.sort_by_key(|address| address.bytes().fold(0, |sum, byte| (sum * turn + usize::from(byte)) % 101)));
        prop_assert_eq!(serde_json::to_string(&shuffled).unwrap(), plain);
    }
}
