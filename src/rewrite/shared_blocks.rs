//! `moved` blocks that several states, or several calls of one module, all obey.

use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::Blocks;
use crate::model::address::{Address, ModulePath, Target, module_text};
use crate::model::order::Step;
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::report::Report;

/// Where blocks must take one state's objects, and which they must leave alone.
pub struct Needs {
    objects: Vec<Object>,
    declared: FxHashSet<Address>,
}

struct Object {
    stored: Address,
    /// After the blocks that exist.
    planned: Address,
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

    /// What the blocks would do wrong here, if the module that has these `calls` held them. The root's call is empty.
    pub fn faults(&self, blocks: &Blocks, calls: &[ModulePath]) -> Vec<String> {
        let by_source: FxHashMap<&Target, &Target> = blocks.0.iter().map(|(step, _)| (&step.from, &step.to)).collect();
        let once = |address: &Address| calls.iter().find_map(|call| follow(&by_source, call, address));
        // Terraform follows a chain, and rejects a cycle.
        let end = |address: &Address| std::iter::successors(once(address), once).take(by_source.len()).last();
        let mut faults: Vec<String> = self
            .declared
            .iter()
            .filter(|own| once(own).is_some())
            .map(|own| format!("the code still declares {own}, which a block moves"))
            .collect();
        faults.sort();
        for object in &self.objects {
            // A block from the stored address overrides a move within the resource, such as Terraform's own to `a[0]`.
            let is_within = object.stored.is_same_resource(&object.planned);
            let reached = end(&object.planned).or_else(|| end(&object.stored).filter(|_| is_within));
            faults.extend(reached.and_then(|reached| self.fault(object, &reached)));
        }
        faults
    }

    /// What is wrong in a plan that was made with the blocks.
    pub fn faults_in(&self, plan: &Plan) -> Vec<String> {
        let reached: FxHashMap<&Address, &Address> =
            plan.objects().map(|own| (own.stored_at(), &own.address)).collect();
        self.objects.iter().filter_map(|object| self.fault(object, reached.get(&object.stored)?)).collect()
    }

    fn fault(&self, Object { stored, planned, destination }: &Object, reached: &Address) -> Option<String> {
        match destination {
            Some(destination) if destination != reached => {
                Some(format!("{stored} belongs at {destination}, but would be at {reached}"))
            }
            // One that leaves is destroyed under either address.
            None if reached != planned && (self.declared.contains(reached) || self.declared.contains(planned)) => {
                Some(format!("{stored} would go to {reached}, which nothing shows to be right"))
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

/// The blocks as the module that has these `calls` must spell them, or the first that it cannot hold.
pub fn relative(blocks: &Blocks, calls: &[ModulePath]) -> Result<Blocks, String> {
    let within = |Step { from, to }: &Step, call: &ModulePath| {
        let is_inside = from.parent().get(..call.len()).is_some_and(|instance| to.parent().starts_with(instance));
        Some(Step { from: from.within(call).filter(|_| is_inside)?, to: to.within(call)? })
    };
    let relative = |(step, is_likely): &(Step, bool)| match calls.iter().find_map(|call| within(step, call)) {
        Some(step) => Ok((step, *is_likely)),
        None => Err(format!("the move from {} to {} is not within {}", step.from, step.to, module_text(&calls[0]))),
    };
    blocks.0.iter().map(relative).collect::<Result<_, _>>().map(Blocks)
}

/// Each block once, and what Terraform would reject among them: two that share one end but not the other.
pub fn merged<'b>(all: impl IntoIterator<Item = (&'b str, &'b Blocks)>) -> (Blocks, Vec<String>) {
    let (mut merged, mut conflicts) = (Blocks::default(), Vec::new());
    let (mut by_source, mut by_destination) = (FxHashMap::default(), FxHashMap::default());
    for (name, (step, is_likely)) in
        all.into_iter().flat_map(|(name, blocks)| blocks.0.iter().map(move |own| (name, own)))
    {
        let Some(&(at, first)) = by_source.get(&step.from).or_else(|| by_destination.get(&step.to)) else {
            by_source.insert(&step.from, (merged.0.len(), name));
            by_destination.insert(&step.to, (merged.0.len(), name));
            merged.0.push((step.clone(), *is_likely));
            continue;
        };
        let (known, was_likely) = &mut merged.0[at];
        *was_likely |= is_likely;
        let (one, other) =
            if first == name { (format!("one call in {name}"), "another") } else { (first.to_owned(), name) };
        if known.from != step.from {
            conflicts
                .push(format!("{} comes from {} in {one}, but from {} in {other}", step.to, known.from, step.from));
        } else if known.to != step.to {
            conflicts.push(format!("{} goes to {} in {one}, but to {} in {other}", step.from, known.to, step.to));
        }
    }
    (merged, conflicts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::address::parse_module;

    fn blocks(steps: &[(&str, &str)]) -> Blocks {
        Blocks(
            steps
                .iter()
                .map(|(from, to)| (Step { from: from.parse().unwrap(), to: to.parse().unwrap() }, false))
                .collect(),
        )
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
        assert_eq!(inside.0[0].0.from.to_string(), "a.b[0]");
        for outside in [("a.b[0]", "a.b[1]"), ("module.m[0]", "module.m[1]"), ("module.m[0].a.b", "module.m[1].a.b")] {
            assert!(relative(&blocks(&[outside]), &calls).is_err(), "{outside:?}");
        }
    }

    #[test]
    fn a_block_must_not_give_a_leaver_a_newcomer_s_address() {
        let stored: Address = "module.m.a.b[2]".parse().unwrap();
        let objects = vec![Object { planned: stored.clone(), stored, destination: None }];
        let needs = Needs { objects, declared: ["module.m.a.b[\"new\"]".parse().unwrap()].into_iter().collect() };
        let faults = |to| needs.faults(&blocks(&[("a.b[2]", to)]), &[parse_module("module.m").unwrap()]).len();
        assert_eq!((faults("a.b[\"new\"]"), faults("a.b[\"elsewhere\"]")), (1, 0));
    }
}
