//! Everything in a configuration that takes a value from a counted list, or from the blocks that count it.

use std::collections::BTreeSet;

use super::evaluate::modules_of;
use super::pool::Pool;
use crate::address::{Address, Segment};
use crate::code::{Block, Code, Node, Symbol};
use crate::model::change::Change;
use crate::model::plan::Plan;
use crate::rewrite::convert::{Group, Refusal};
use crate::rewrite::probe::is_probe;
use crate::workflow::change_set::OpenEnvironment;

pub struct ListUsers<'c> {
    code: &'c Code,
    converted: BTreeSet<Symbol>,
    /// The converted blocks, what their lists are made from, and all that depends on any of those.
    symbols: BTreeSet<Symbol>,
    /// The indexes of those blocks' objects among the changes of the old code's plan.
    objects: Vec<usize>,
}

impl<'c> ListUsers<'c> {
    pub fn of(environment: &'c OpenEnvironment, groups: &'c [Group<'c>]) -> Self {
        let (code, mut converted, mut lists) = (environment.code(), BTreeSet::new(), Vec::new());
        for (module, group) in modules_of(environment, groups) {
            converted.extend(group.blocks.iter().map(|block| Symbol::new(module, &block.name)));
            lists.extend(group.key_inputs().iter().flat_map(|inputs| code.references(module, inputs)));
        }
        let sources = code.origins(lists, Symbol::is_plain_value).into_iter().chain(converted.iter().cloned());
        Self { code, symbols: code.dependents(sources.collect()), converted, objects: Vec::new() }
    }

    pub fn with_objects_of(self, plan: &Plan) -> Self {
        let is_user = |address: &Address| !is_probe(address) && self.has_block(address);
        Self { objects: (0..plan.changes.len()).filter(|&at| is_user(&plan.changes[at].address)).collect(), ..self }
    }

    /// Refuses a file that cannot be read, if its module holds or calls a converted block, or gives or takes such a
    /// block's list. A file in any other module does not matter.
    pub fn check_code_is_readable(&self) -> Result<(), Refusal> {
        let shares_list = |call: Symbol| {
            let mut arguments = self.code.declaration(&call).into_iter().flat_map(Block::values);
            self.symbols.contains(&call) || arguments.any(|value| self.is_used_in(&call.module, value))
        };
        for (path, module) in self.code.modules() {
            if let Some(file) = module.unreadable.first()
                && (self.converted.iter().any(|block| block.module.starts_with(path))
                    || (1..=path.len()).any(|depth| shares_list(Symbol::of_call(&path[..depth]))))
            {
                return Err(Refusal::new(
                    &file.warning,
                    "It may refer to a counted block. Mend it, and convert again.",
                ));
            }
        }
        Ok(())
    }

    /// Whether the object is an instance of a converted block, or is inside one.
    pub fn is_member(&self, address: &Address) -> bool {
        Symbol::all_around(address).any(|block| self.converted.contains(&block))
    }

    /// Whether the object's block, or a module call around it, depends on a list.
    pub fn has_block(&self, address: &Address) -> bool {
        Symbol::all_around(address).any(|block| self.symbols.contains(&block))
    }

    pub fn has_output(&self, name: &str) -> bool {
        self.symbols.contains(&Symbol::new(&[], format!("output.{name}")))
    }

    /// Whether a list decides that the object exists, through the `count` or `for_each` of its block or of a call.
    pub fn decides_instances_of(&self, address: &Address) -> bool {
        Symbol::all_around(address).any(|block| self.is_repeated_by_list(&block))
    }

    /// Whether the code sets this attribute of the object from a list, from a member, or from an index into those.
    pub fn decides_attribute(&self, address: &Address, attribute: &str) -> bool {
        let resource = Symbol::of_resource(address);
        let mut values = self.code.declaration(&resource).into_iter().flat_map(|block| block.values_of(attribute));
        values.any(|value| {
            self.is_used_in(&resource.module, value)
                || ((value.has_name("count") || value.has_name("each")) && self.is_repeated_by_list(&resource))
        })
    }

    /// The names of the blocks whose `ignore_changes` may hide that a list has changed.
    pub fn blocks_that_ignore_changes(&self, plan: &Plan) -> BTreeSet<String> {
        let resources: BTreeSet<_> =
            self.objects.iter().map(|&at| Symbol::of_resource(&plan.changes[at].address)).collect();
        let ignores = |resource: &Symbol| {
            self.code.declaration(resource).is_some_and(|block| block.lifecycle_setting("ignore_changes").is_some())
        };
        resources.into_iter().filter(ignores).map(|resource| resource.name).collect()
    }

    /// The objects of the old code's plan that may hold a value of this pool.
    ///
    /// For a pool in `module.m[0]`, the objects in `module.m[1]` are left out, since they have a pool of their own.
    pub fn objects_near<'p>(&self, pool: &Pool<'_>, plan: &'p Plan) -> Vec<&'p Change> {
        let is_near = |object: &&Change| {
            let first_difference =
                object.address.module.iter().zip(pool.module.iter()).find(|(left, right)| left != right);
            first_difference.is_none_or(|(left, right)| left.name != right.name)
        };
        self.objects.iter().map(|&at| &plan.changes[at]).filter(is_near).collect()
    }

    fn is_repeated_by_list(&self, block: &Symbol) -> bool {
        let repetition = self.code.declaration(block).and_then(Block::count_or_for_each);
        self.converted.contains(block) || repetition.is_some_and(|value| self.is_used_in(&block.module, value))
    }

    fn is_used_in(&self, module: &[Segment], expression: &Node) -> bool {
        self.code.references(module, expression).iter().any(|symbol| self.symbols.contains(symbol))
    }
}
