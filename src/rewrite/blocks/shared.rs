//! Checks `moved` blocks that more than one state obeys, or more than one call of a module.
//!
//! A block is code, so it applies wherever the code is used. If `web[0]` is "a" in dev but "b" in prod, the block that
//! is right for dev gives prod's object the wrong key.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Blocks};
use crate::address::{Address, ModulePath, Step, Target, module_text};
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::report::Report;

/// Where blocks must take one state's objects, and which they must leave alone.
pub struct Needs {
    objects: Vec<Object>,
    declared: FxHashSet<Address>,
}

struct Object {
    /// Its address in the state.
    stored: Address,
    /// Its address in the plan, where the existing blocks have been applied.
    planned: Address,
    /// Where it belongs, if it has to move.
    destination: Option<Address>,
}

impl Needs {
    pub fn of(plan: &Plan, state: Option<&State>, report: &Report) -> Self {
        let moves: FxHashMap<&Address, &Address> = report.moves.iter().map(|found| (&found.from, &found.to)).collect();
        let objects = plan.objects().map(|change| {
            let stored = plan.address_in_state(change, state);
            Object { destination: moves.get(&stored).map(|&to| to.clone()), stored, planned: change.address.clone() }
        });
        Self { objects: objects.collect(), declared: plan.declared().cloned().collect() }
    }

    /// What the blocks would do wrong in this state. `calls` are the calls of the module that holds the blocks, such as
    /// `module.eu` and `module.us`. For the root module, that is one empty path.
    pub fn faults(&self, blocks: &Blocks, calls: &[ModulePath]) -> Vec<String> {
        let by_source: FxHashMap<&Target, &Target> = blocks.steps().map(|step| (&step.from, &step.to)).collect();
        let once = |address: &Address| calls.iter().find_map(|call| follow(&by_source, call, address));
        // Terraform follows a chain, and rejects a cycle.
        let end = |address: &Address| std::iter::successors(once(address), once).take(by_source.len()).last();
        let mut faults: Vec<String> = self
            .declared
            .iter()
            .filter(|address| once(address).is_some())
            .map(|address| format!("the code still declares {address}, which a block moves"))
            .collect();
        faults.sort();
        for object in &self.objects {
            // A block from the stored address `a` replaces Terraform's automatic move from `a` to `a[0]`.
            let is_within = object.stored.is_same_resource(&object.planned);
            let reached = end(&object.planned).or_else(|| end(&object.stored).filter(|_| is_within));
            faults.extend(reached.and_then(|reached| self.fault(object, &reached)));
        }
        faults
    }

    /// What is wrong in a plan that was made with the blocks.
    pub fn faults_in(&self, plan: &Plan) -> Vec<String> {
        let reached: FxHashMap<&Address, &Address> =
            plan.objects().map(|change| (change.stored_at(), &change.address)).collect();
        self.objects.iter().filter_map(|object| self.fault(object, reached.get(&object.stored)?)).collect()
    }

    fn fault(&self, Object { stored, planned, destination }: &Object, reached: &Address) -> Option<String> {
        match destination {
            Some(destination) if destination != reached => {
                Some(format!("{stored} belongs at {destination}, but would be at {reached}"))
            }
            // Moving a removed object does no harm if the code declares neither address, since it is destroyed anyway.
            None if reached != planned && (self.declared.contains(reached) || self.declared.contains(planned)) => {
                Some(format!("{stored} would go to {reached}, but there is no evidence that it belongs there"))
            }
            _ => None,
        }
    }
}

/// Where one block of the module at `call` takes an address.
fn follow(blocks: &FxHashMap<&Target, &Target>, call: &ModulePath, address: &Address) -> Option<Address> {
    let Target::Resource(inner) = Target::Resource(address.clone()).within(call)? else { return None };
    let modules =
        (0..inner.module.len()).flat_map(|level| [Target::Module(inner.module[..=level].into()), inner.list_at(level)]);
    let mut sources = [inner.clone(), inner.resource()].map(Target::Resource).into_iter().chain(modules);
    let moved = sources.find_map(|from| from.carry(blocks.get(&from)?, &inner))?;
    Some(moved.in_module(0, &address.module[..call.len()]))
}

/// The blocks with addresses relative to the module that has these `calls`: `module.m[1].a.b[0]` becomes `a.b[0]`.
/// The error names the first move that does not stay within one instance of that module.
pub fn relative(blocks: &Blocks, calls: &[ModulePath]) -> Result<Blocks, String> {
    let within = |Step { from, to }: &Step, call: &ModulePath| {
        let is_inside = from.parent().get(..call.len()).is_some_and(|instance| to.parent().starts_with(instance));
        Some(Step { from: from.within(call).filter(|_| is_inside)?, to: to.within(call)? })
    };
    let relative = |Block { step, is_likely }: &Block| match calls.iter().find_map(|call| within(step, call)) {
        Some(step) => Ok(Block { step, is_likely: *is_likely }),
        None => Err(format!("the move from {} to {} is not within {}", step.from, step.to, module_text(&calls[0]))),
    };
    blocks.0.iter().map(relative).collect::<Result<_, _>>().map(Blocks)
}

/// Joins the blocks of several environments, which are given with their names. Equal blocks are kept once.
///
/// It also returns the conflicts: two blocks with the same `from` but another `to`, or the reverse.
pub fn merged<'b>(all: impl IntoIterator<Item = (&'b str, &'b Blocks)>) -> (Blocks, Vec<String>) {
    let (mut merged, mut conflicts) = (Blocks::default(), Vec::new());
    let (mut by_source, mut by_destination) = (FxHashMap::default(), FxHashMap::default());
    for (name, block) in all.into_iter().flat_map(|(name, blocks)| blocks.0.iter().map(move |block| (name, block))) {
        let Step { from, to } = &block.step;
        let Some(&(position, first_name)) = by_source.get(from).or_else(|| by_destination.get(to)) else {
            by_source.insert(from, (merged.0.len(), name));
            by_destination.insert(to, (merged.0.len(), name));
            merged.0.push(block.clone());
            continue;
        };
        let Block { step: known, is_likely } = &mut merged.0[position];
        *is_likely |= block.is_likely;
        let (first, second) =
            if first_name == name { (format!("one call in {name}"), "another") } else { (first_name.to_owned(), name) };
        if known.from != *from {
            conflicts.push(format!("{to} comes from {} in {first}, but from {from} in {second}", known.from));
        } else if known.to != *to {
            conflicts.push(format!("{from} goes to {} in {first}, but to {to} in {second}", known.to));
        }
    }
    (merged, conflicts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::parse_module;

    fn blocks(steps: &[(&str, &str)]) -> Blocks {
        Blocks::sure(steps.iter().map(|(from, to)| Step { from: from.parse().unwrap(), to: to.parse().unwrap() }))
    }

    #[test]
    fn blocks_may_share_both_ends_or_neither() {
        let dev = blocks(&[("a.b[0]", "a.b[\"x\"]")]);
        for (prod, conflicts) in
            [(("a.b[0]", "a.b[\"x\"]"), 0), (("a.b[0]", "a.b[\"y\"]"), 1), (("a.b[1]", "a.b[\"x\"]"), 1)]
        {
            let (all, found) = merged([("dev", &dev), ("prod", &blocks(&[prod]))]);
            assert_eq!((all.0.len(), found.len()), (1, conflicts), "{prod:?}");
        }
    }

    #[test]
    fn a_module_holds_only_moves_within_one_of_its_instances() {
        let calls = [parse_module("module.m").unwrap()];
        let inside = relative(&blocks(&[("module.m[1].a.b[0]", "module.m[1].a.b[\"x\"]")]), &calls).ok().unwrap();
        assert_eq!(inside.0[0].step.from.to_string(), "a.b[0]");
        for outside in [("a.b[0]", "a.b[1]"), ("module.m[0]", "module.m[1]"), ("module.m[0].a.b", "module.m[1].a.b")] {
            assert!(relative(&blocks(&[outside]), &calls).is_err(), "{outside:?}");
        }
    }

    #[test]
    fn a_block_must_not_give_a_removed_object_the_address_of_a_new_one() {
        let stored: Address = "module.m.a.b[2]".parse().unwrap();
        let objects = vec![Object { planned: stored.clone(), stored, destination: None }];
        let needs = Needs { objects, declared: ["module.m.a.b[\"new\"]".parse().unwrap()].into_iter().collect() };
        let faults = |to| needs.faults(&blocks(&[("a.b[2]", to)]), &[parse_module("module.m").unwrap()]).len();
        assert_eq!((faults("a.b[\"new\"]"), faults("a.b[\"elsewhere\"]")), (1, 0));
    }
}
