//! Follows references through local values, variables, outputs and module calls.
//!
//! The answers err on the side of a dependency. `local.a.b` depends on all of `local.a`, and an attribute of a resource
//! depends on all of that resource's arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::module::{Module, blocks_in_path};
use super::outline::Block;
use super::syntax::{Node, Step};
use crate::model::address::{Key, ModulePath, Segment};
use crate::model::sources::Sources;

/// Every module of a configuration.
pub struct Code {
    /// By path, without keys. Calls with the same source share a module.
    modules: BTreeMap<ModulePath, Rc<Module>>,
}

/// Something that has a value: a variable, a local value, an output, a resource, a data source or a module call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    /// The module that declares it, without keys.
    pub module: ModulePath,
    /// As a reference spells it, such as `var.names` or `aws_instance.web`. An output is `output.NAME`.
    pub name: String,
}

/// An expression, and the module in which its references are resolved.
#[derive(Clone)]
pub struct Expression<'c> {
    pub module: ModulePath,
    pub node: &'c Node,
}

impl Symbol {
    pub fn new(module: &[Segment], name: impl Into<String>) -> Self {
        Self { module: module.into(), name: name.into() }
    }

    /// Whether it only passes values on, as a variable, a local value or an output does.
    pub fn is_plain_value(&self) -> bool {
        ["var.", "local.", "output."].iter().any(|kind| self.name.starts_with(kind))
    }
}

impl Code {
    pub fn new(sources: &Sources) -> Self {
        let mut by_folder = BTreeMap::new();
        let modules = sources.folders().map(|(path, folder)| {
            let module = by_folder.entry(std::ptr::from_ref(folder));
            (path.clone(), module.or_insert_with(|| Rc::new(Module::new(&folder.files))).clone())
        });
        Self { modules: modules.collect() }
    }

    /// `path` has no keys.
    pub fn module(&self, path: &[Segment]) -> Option<&Module> {
        self.modules.get(path).map(Rc::as_ref)
    }

    /// The root module comes first.
    pub fn modules(&self) -> impl Iterator<Item = (&ModulePath, &Module)> {
        self.modules.iter().map(|(path, module)| (path, &**module))
    }

    /// The symbols that an expression of `module` names. `module.a.b` names both the call and that output.
    pub fn references(&self, module: &[Segment], expression: &Node) -> Vec<Symbol> {
        let Some(declared) = self.module(module) else { return Vec::new() };
        let mut symbols = Vec::new();
        for path in expression.all() {
            let Some(name) = blocks_in_path(path).find(|name| declared.declares(name)) else { continue };
            if let Some(call) = name.strip_prefix("module.") {
                symbols.extend(self.outputs(&child(module, call), path.steps()[1..].iter().find_map(Step::attribute)));
            }
            symbols.push(Symbol::new(module, name));
        }
        symbols
    }

    /// The output that is asked for, or all of them.
    fn outputs(&self, module: &[Segment], wanted: Option<&str>) -> Vec<Symbol> {
        let names = self.module(module).into_iter().flat_map(Module::declared_names);
        let is_wanted = |name: &&String| {
            name.strip_prefix("output.").is_some_and(|name| wanted.is_none_or(|wanted| wanted == name))
        };
        names.filter(is_wanted).map(|name| Symbol::new(module, name)).collect()
    }

    /// The expressions that give a symbol its value. For a module call, that is its `count` or `for_each`.
    pub fn definition(&self, symbol: &Symbol) -> Vec<Expression<'_>> {
        let Some(module) = self.module(&symbol.module) else { return Vec::new() };
        let here = |node| Expression { module: symbol.module.clone(), node };
        let blocks = module.declaring(&symbol.name);
        match symbol.name.split_once('.') {
            Some(("local", name)) => blocks.take(1).flat_map(|block| block.values_of(name)).map(here).collect(),
            Some(("output", _)) => blocks.flat_map(|block| block.values_of("value")).map(here).collect(),
            Some(("module", _)) => blocks.filter_map(Block::repetition).map(here).collect(),
            Some(("var", name)) => {
                let defaults = blocks.flat_map(|block| block.values_of("default")).map(here);
                defaults.chain(self.passed_to(&symbol.module, name)).collect()
            }
            _ => blocks.flat_map(Block::values).map(here).collect(),
        }
    }

    /// The argument that the call of `module` gives a variable, and the call's repetition if the argument uses that.
    fn passed_to(&self, module: &[Segment], variable: &str) -> Vec<Expression<'_>> {
        let Some((call, parent)) = module.split_last() else { return Vec::new() };
        let name = format!("module.{}", call.name);
        let calls: Vec<_> = self.module(parent).into_iter().flat_map(|parent| parent.declaring(&name)).collect();
        let mut nodes: Vec<_> = calls.iter().flat_map(|call| call.values_of(variable)).collect();
        if nodes.iter().any(|node| node.has_name("each") || node.has_name("count")) {
            nodes.extend(calls.iter().filter_map(|call| call.repetition()));
        }
        nodes.into_iter().map(|node| Expression { module: parent.into(), node }).collect()
    }

    /// These symbols, and those that their values come from. Only symbols that `is_followed` accepts are looked behind.
    pub fn origins(&self, symbols: Vec<Symbol>, is_followed: impl Fn(&Symbol) -> bool) -> BTreeSet<Symbol> {
        reachable(symbols, |symbol| if is_followed(symbol) { self.inputs(symbol) } else { Vec::new() })
    }

    /// These symbols, and all those whose values come from them.
    pub fn dependents(&self, symbols: Vec<Symbol>) -> BTreeSet<Symbol> {
        let mut users = BTreeMap::<_, Vec<_>>::new();
        for (path, module) in self.modules() {
            for user in module.declared_names().map(|name| Symbol::new(path, name)) {
                self.inputs(&user).into_iter().for_each(|input| users.entry(input).or_default().push(user.clone()));
            }
        }
        reachable(symbols, |symbol| users.get(symbol).cloned().unwrap_or_default())
    }

    fn inputs(&self, symbol: &Symbol) -> Vec<Symbol> {
        self.definition(symbol).iter().flat_map(|value| self.references(&value.module, value.node)).collect()
    }
}

/// The path of the module that a call in `module` leads to.
pub fn child(module: &[Segment], call: &str) -> ModulePath {
    module.iter().cloned().chain([Segment { name: call.into(), key: Key::None }]).collect()
}

fn reachable(mut waiting: Vec<Symbol>, next: impl Fn(&Symbol) -> Vec<Symbol>) -> BTreeSet<Symbol> {
    let mut reached = BTreeSet::new();
    while let Some(symbol) = waiting.pop() {
        if !reached.contains(&symbol) {
            waiting.extend(next(&symbol));
            reached.insert(symbol);
        }
    }
    reached
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::address::module_text;
    use crate::model::sources::{FileKind, Folder};
    use crate::read::hcl;

    const ROOT: &str = r#"
        variable "names" {}
        variable "zone" {}
        locals { sorted = sort(var.names) }
        module "m" {
          for_each = toset(local.sorted)
          name     = each.key
          zone     = var.zone
        }
        output "ids" { value = module.m["a"].id }
        output "zones" { value = module.m["a"].zone }
    "#;
    const CHILD: &str = r#"
        variable "name" {}
        variable "zone" {}
        resource "a" "b" { name = var.name }
        output "id" { value = a.b.id }
        output "zone" { value = var.zone }
    "#;

    fn code() -> Code {
        let mut sources = Sources::default();
        for (path, text) in [(ModulePath::default(), ROOT), (child(&[], "m"), CHILD)] {
            let file = hcl::parse("main.tf".into(), FileKind::default(), text.into()).unwrap();
            sources.add_module(path, Arc::new(Folder::new(vec![file], &[])));
        }
        Code::new(&sources)
    }

    fn names(symbols: BTreeSet<Symbol>) -> String {
        let name = |symbol: &Symbol| format!("{}:{}", module_text(&symbol.module), symbol.name);
        symbols.iter().map(name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_value_is_followed_back_through_a_call() {
        assert_eq!(
            names(code().origins(vec![Symbol::new(&child(&[], "m"), "output.id")], |_| true)),
            ":local.sorted :var.names module.m:a.b module.m:output.id module.m:var.name"
        );
    }

    #[test]
    fn a_variable_reaches_only_the_outputs_that_use_it() {
        assert_eq!(
            names(code().dependents(vec![Symbol::new(&[], "var.zone")])),
            ":output.zones :var.zone module.m:output.zone module.m:var.zone"
        );
    }
}
