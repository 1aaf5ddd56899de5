//! What in a configuration takes its values from a counted list, or from the blocks that count it.

use std::collections::BTreeSet;

use super::Located;
use super::pool::Pool;
use super::site::Site;
use crate::code::{Block, Code, Node, Symbol};
use crate::model::address::{Address, Segment};
use crate::model::plan::Plan;
use crate::rewrite::probe::is_probe;

pub struct ListUsers<'u> {
    code: &'u Code,
    plan: &'u Plan,
    converted: BTreeSet<Symbol>,
    /// The converted blocks, what their lists are made from, and all that depends on any of those.
    symbols: BTreeSet<Symbol>,
    /// Where the plan's changes have the objects of those blocks.
    objects: Vec<usize>,
}

impl<'u> ListUsers<'u> {
    pub fn of(site: &'u Site, groups: &[Located<'_>], plan: &'u Plan) -> Self {
        let (code, mut converted, mut lists) = (&site.code, BTreeSet::new(), Vec::new());
        for (folder, group) in groups {
            for module in site.modules_in(folder) {
                converted.extend(group.blocks.iter().map(|block| Symbol::new(module, &block.name)));
                lists.extend(group.key_inputs().iter().flat_map(|inputs| code.references(module, inputs)));
            }
        }
        let sources = code.origins(lists, Symbol::is_plain_value).into_iter().chain(converted.iter().cloned());
        let symbols = code.dependents(sources.collect());
        let mut users = Self { code, plan, converted, symbols, objects: Vec::new() };
        let is_user = |address: &Address| !is_probe(address) && users.has_block(address);
        users.objects = (0..plan.changes.len()).filter(|&at| is_user(&plan.changes[at].address)).collect();
        users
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

    /// Whether a list decides that the object exists, through its own `count` or `for_each` or that of a call around it.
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
    pub fn blocks_that_ignore_changes(&self) -> BTreeSet<String> {
        let resources: BTreeSet<_> =
            self.objects.iter().map(|&at| Symbol::of_resource(&self.plan.changes[at].address)).collect();
        let ignores = |resource: &Symbol| {
            self.code.declaration(resource).is_some_and(|block| block.lifecycle_setting("ignore_changes").is_some())
        };
        resources.into_iter().filter(ignores).map(|resource| resource.name).collect()
    }

    /// Where the plan has the objects that may hold a value of this pool. Other instances of its module have their own.
    pub fn objects_near<'n>(&'n self, pool: &'n Pool<'_>) -> impl Iterator<Item = usize> + 'n {
        self.objects.iter().copied().filter(|&at| {
            let module = &self.plan.changes[at].address.module;
            let parting = module.iter().zip(pool.module.iter()).find(|(one, other)| one != other);
            parting.is_none_or(|(one, other)| one.name != other.name)
        })
    }

    fn is_repeated_by_list(&self, block: &Symbol) -> bool {
        self.converted.contains(block)
            || self
                .code
                .declaration(block)
                .and_then(Block::count_or_for_each)
                .is_some_and(|value| self.is_used_in(&block.module, value))
    }

    fn is_used_in(&self, module: &[Segment], expression: &Node) -> bool {
        self.code.references(module, expression).iter().any(|symbol| self.symbols.contains(symbol))
    }
}
