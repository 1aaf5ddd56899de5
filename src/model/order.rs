//! Turns simultaneous moves into steps that work one after another.

use rustc_hash::{FxHashMap, FxHashSet};

use super::moves::{MoveSet, SpareAddresses};
use crate::address::{Address, Key, Segment, Step, Target, call};

/// Orders the moves so that no step lands on an occupied address. `occupied` is every address in the state, and no
/// destination may be occupied by an object that stays.
pub fn steps(moves: &MoveSet, occupied: &[&Address]) -> Vec<Step> {
    let (mut steps, rest) = whole_modules(moves, occupied, |_| true);
    let mut waiting: FxHashMap<&Address, &Address> = rest.iter().map(|(from, to)| (from, to)).collect();
    let arriving: FxHashMap<&Address, &Address> = rest.iter().map(|(from, to)| (to, from)).collect();
    let mut spare = None;
    // The first round makes each chain of moves, starting at its free end. Only cycles are left then, and the second
    // round breaks each by parking one object at a spare address.
    for breaks_cycles in [false, true] {
        for (from, to) in &rest {
            if !waiting.contains_key(from) || (waiting.contains_key(to) && !breaks_cycles) {
                continue;
            }
            let parked = breaks_cycles.then(|| {
                let used = || occupied.iter().copied().chain(moves.iter().map(|(_, to)| to));
                spare.get_or_insert_with(|| SpareAddresses::beyond(used())).beside(from)
            });
            steps.push(Step::of(from, parked.as_ref().unwrap_or(to)));
            waiting.remove(from);
            let mut vacated = from;
            while let Some(&next) = arriving.get(vacated).filter(|next| waiting.remove(**next).is_some()) {
                steps.push(Step::of(next, vacated));
                vacated = next;
            }
            steps.extend(parked.map(|parked| Step::of(&parked, to)));
        }
    }
    steps
}

/// Finds the module instances that move as a whole into empty ones. Returns a step for each, and the other moves.
pub fn whole_modules<'a>(
    moves: &'a MoveSet,
    occupied: &[&Address],
    may_leave: impl Fn(&[Segment]) -> bool,
) -> (Vec<Step>, Vec<&'a (Address, Address)>) {
    #[derive(Default)]
    struct Tally {
        /// How many objects and data sources the module instance has now.
        resident: usize,
        /// How many of those are not data sources.
        managed: usize,
        arriving: usize,
    }
    let mut tallies = FxHashMap::<&[Segment], Tally>::default();
    let mut together = FxHashMap::<_, usize>::default();
    let mut keyed_calls = FxHashSet::default();
    for address in occupied {
        for depth in 1..=address.module.len() {
            let tally = tallies.entry(&address.module[..depth]).or_default();
            tally.resident += 1;
            tally.managed += usize::from(!address.is_data);
            keyed_calls.extend(call(&address.module[..depth]).filter(|_| address.module[depth - 1].key != Key::None));
        }
    }
    for (from, to) in moves.iter() {
        to.module_prefixes().for_each(|module| tallies.entry(module).or_default().arriving += 1);
        module_moves(from, to).for_each(|modules| *together.entry(modules).or_default() += 1);
    }
    // Without a key, `module.m` names all instances of the call.
    let is_one_instance = |path: &[Segment]| {
        path.last().is_some_and(|last| last.key != Key::None)
            || !call(path).is_some_and(|call| keyed_calls.contains(&call))
    };
    let is_whole = |modules @ (from, to): &(&[Segment], &[Segment])| {
        let (count, Some(source), Some(target)) = (together[modules], tallies.get(from), tallies.get(to)) else {
            return false;
        };
        (source.managed, source.arriving, target.resident, target.arriving) == (count, 0, 0, count)
            && is_one_instance(from)
            && is_one_instance(to)
            && may_leave(from)
    };
    let (mut steps, mut rest, mut done) = (Vec::new(), Vec::new(), FxHashSet::default());
    for pair @ (from, to) in moves.iter() {
        match module_moves(from, to).find(is_whole) {
            Some((from, to)) if done.insert(from) => {
                steps.push(Step { from: Target::Module(from.into()), to: Target::Module(to.into()) })
            }
            Some(_) => {}
            None => rest.push(pair),
        }
    }
    (steps, rest)
}

/// The moves of whole module instances that would include this move, outermost first.
fn module_moves<'a>(from: &'a Address, to: &'a Address) -> impl Iterator<Item = (&'a [Segment], &'a [Segment])> {
    let is_same_resource = from.name == to.name && from.key == to.key;
    let shared = from.module.iter().rev().zip(to.module.iter().rev()).take_while(|(a, b)| a == b).count();
    (0..=shared)
        .rev()
        .map(|inner| (&from.module[..from.module.len() - inner], &to.module[..to.module.len() - inner]))
        .filter(move |(from, to)| is_same_resource && !from.starts_with(to) && !to.starts_with(from))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    fn universe() -> Vec<Address> {
        let modules = ["", "module.m.", "module.m[0].", "module.m[1].", "module.m[\"a\"].", "module.m[0].module.n[0]."];
        modules
            .iter()
            .flat_map(|module| {
                ["t.a", "t.a[0]", "t.a[1]", "t.b[\"x\"]"].map(|rest| format!("{module}{rest}").parse().unwrap())
            })
            .collect()
    }

    /// Runs the steps as Terraform would, and returns where each object came from.
    fn replay(steps: &[Step], occupied: &[Address]) -> BTreeMap<Address, Address> {
        let mut origins: BTreeMap<_, _> = occupied.iter().map(|address| (address.clone(), address.clone())).collect();
        for step in steps {
            let moving: Vec<(Address, Address)> = match (&step.from, &step.to) {
                (Target::Resource(from), Target::Resource(to)) => vec![(from.clone(), to.clone())],
                (Target::Module(from), Target::Module(to)) => {
                    assert!(origins.keys().all(|address| !address.module.starts_with(to)), "{} exists", step.to);
                    let inside = origins.keys().filter(|address| address.module.starts_with(from));
                    inside.map(|address| (address.clone(), address.in_module(from.len(), to))).collect()
                }
                _ => panic!("a step mixes a module and a resource"),
            };
            assert!(!moving.is_empty(), "nothing is at {}", step.from);
            for (from, to) in moving {
                let origin = origins.remove(&from).expect("the source exists");
                assert_eq!(origins.insert(to, origin), None, "{} is occupied", step.to);
            }
        }
        origins
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn steps_never_land_on_an_occupied_address_and_end_in_the_mapping(
            sources in Just(universe()).prop_shuffle(),
            targets in Just(universe()).prop_shuffle(),
            count in 0..=24usize,
        ) {
            let (sources, targets) = (&sources[..count], &targets[..count]);
            let moves = MoveSet::new(sources.iter().cloned().zip(targets.iter().cloned())).unwrap();
            let origins = replay(&steps(&moves, &sources.iter().collect::<Vec<_>>()), sources);
            prop_assert_eq!(origins, targets.iter().cloned().zip(sources.iter().cloned()).collect::<BTreeMap<_, _>>());
        }
    }

    #[test]
    fn a_whole_module_instance_is_one_step() {
        let address = |text: &str| text.parse::<Address>().unwrap();
        let sources = [address("module.m[0].t.a"), address("module.m[0].module.n.t.b[1]")];
        let moves =
            MoveSet::new(sources.iter().map(|from| (from.clone(), from.in_module(1, &address("module.k.t.a").module))));
        let steps = steps(&moves.unwrap(), &sources.iter().collect::<Vec<_>>());
        assert_eq!(steps, [Step { from: "module.m[0]".parse().unwrap(), to: "module.k".parse().unwrap() }]);
    }
}
