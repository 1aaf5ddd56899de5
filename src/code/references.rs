//! Follows references through local values, variables, outputs and module calls.
//!
//! The answers err on the side of a dependency. `local.a.b` depends on all of `local.a`, and an attribute of a resource
//! depends on all of that resource's arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::{Argument, Block, Code, File, Node, Step, blocks_in_path};
use crate::address::{Address, Key, ModulePath, Segment, Target, module_text, without_keys};

/// Something that has a value: a variable, a local value, an output, a resource, a data source or a module call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    /// The module that declares it, without keys.
    pub module: ModulePath,
    /// The name as a reference spells it, such as `var.names` or `aws_instance.web`. An output is `output.NAME`.
    pub name: String,
}

/// An expression, and the module in which its references are resolved.
#[derive(Clone)]
pub struct Expression<'c> {
    pub module: ModulePath,
    pub node: &'c Node,
}

/// One place that gives a variable a value.
#[derive(Clone)]
pub struct Assignment<'c> {
    /// The module in which the value's references are resolved. For a call's argument, that is the caller.
    pub module: ModulePath,
    pub file: &'c File,
    pub argument: &'c Argument,
}

impl Symbol {
    pub fn new(module: &[Segment], name: impl Into<String>) -> Self {
        Self { module: without_keys(module), name: name.into() }
    }

    /// The block of a resource, a data source or a module call.
    pub fn of(target: &Target) -> Self {
        match target {
            Target::Module(path) => Self::of_call(path),
            Target::Resource(address) => Self::of_resource(address),
        }
    }

    /// The block that an instance belongs to.
    pub fn of_resource(address: &Address) -> Self {
        let mode = if address.is_data { "data." } else { "" };
        Self::new(&address.module, format!("{mode}{}.{}", address.type_name, address.name))
    }

    /// The `module` block that calls a module. The root module has none, so its symbol is declared nowhere.
    pub fn of_call(module: &[Segment]) -> Self {
        module
            .split_last()
            .map_or_else(|| Self::new(&[], ""), |(call, parent)| Self::new(parent, format!("module.{}", call.name)))
    }

    /// Each module call around an instance, outermost first, and then the instance's own block.
    pub fn all_around(address: &Address) -> impl DoubleEndedIterator<Item = Self> {
        let calls = (1..=address.module.len()).map(|depth| Self::of_call(&address.module[..depth]));
        calls.chain([Self::of_resource(address)])
    }

    /// Whether it only passes values on, as a variable, a local value or an output does.
    pub fn is_plain_value(&self) -> bool {
        ["var.", "local.", "output."].iter().any(|kind| self.name.starts_with(kind))
    }
}

/// Shows the whole address, such as `module.shop.aws_instance.web`.
impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.module.is_empty() { "" } else { "." };
        write!(f, "{}{separator}{}", module_text(&self.module), self.name)
    }
}

impl Code {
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
        let names = match wanted {
            Some(name) => vec![name],
            None => self.module(module).into_iter().flat_map(|module| module.names_after("output.")).collect(),
        };
        names.into_iter().map(|name| Symbol::new(module, format!("output.{name}"))).collect()
    }

    /// The places that set a variable. Each has the last word over those before it.
    ///
    /// The first is its default. In the root module, `variable_files` follow in their order. In any other module, the
    /// argument of the call does.
    pub fn assignments<'c>(&'c self, variable: &Symbol, variable_files: &'c [File]) -> Vec<Assignment<'c>> {
        let written = |block: &Symbol, argument: &str| {
            let (file, _, argument) = self.module(&block.module)?.written_argument(&block.name, argument)?;
            Some(Assignment { module: block.module.clone(), file, argument })
        };
        let name = variable.name.trim_start_matches("var.");
        let in_files = variable_files.iter().filter(|_| variable.module.is_empty()).filter_map(|file| {
            let argument = file.arguments.iter().rfind(|argument| argument.name == name)?;
            Some(Assignment { module: variable.module.clone(), file, argument })
        });
        let in_call = written(&Symbol::of_call(&variable.module), name);
        written(variable, "default").into_iter().chain(in_files).chain(in_call).collect()
    }

    /// What a reference that begins with `local.NAME` or `var.NAME` stands for. For a variable, that is the argument of
    /// the module's call.
    pub fn value_behind(&self, module: &[Segment], kind: &str, name: &str) -> Option<Expression<'_>> {
        let call = Symbol::of_call(module);
        match kind {
            "local" => Some(Expression {
                module: module.into(),
                node: self.module(module)?.local_named(&format!("local.{name}"))?,
            }),
            "var" => Some(Expression { node: self.declaration(&call)?.value(name)?, module: call.module }),
            _ => None,
        }
    }

    /// The expressions that give a symbol its value. For a module call, that is its `count` or `for_each`.
    pub fn definition(&self, symbol: &Symbol) -> Vec<Expression<'_>> {
        let block = self.declaration(symbol);
        let nodes = match symbol.name.split_once('.') {
            Some(("var", _)) => return self.definition_of_variable(symbol),
            Some(("local", _)) => {
                Vec::from_iter(self.module(&symbol.module).and_then(|module| module.local_named(&symbol.name)))
            }
            Some(("output", _)) => Vec::from_iter(block.and_then(|block| block.value("value"))),
            Some(("module", _)) => Vec::from_iter(block.and_then(Block::count_or_for_each)),
            _ => block.map(Block::values).unwrap_or_default(),
        };
        nodes.into_iter().map(|node| Expression { module: symbol.module.clone(), node }).collect()
    }

    /// An argument such as `name = each.key` gets its value from the call's `for_each`, so that is included.
    fn definition_of_variable(&self, variable: &Symbol) -> Vec<Expression<'_>> {
        let assignments = self.assignments(variable, &[]).into_iter();
        let mut values: Vec<_> =
            assignments.map(|set| Expression { module: set.module, node: &set.argument.value }).collect();
        if values.iter().any(|value| value.node.has_name("each") || value.node.has_name("count")) {
            values.extend(self.definition(&Symbol::of_call(&variable.module)));
        }
        values
    }

    /// These symbols, and those that their values come from. Only symbols that `is_followed` accepts are looked behind.
    pub fn origins(&self, symbols: Vec<Symbol>, is_followed: impl Fn(&Symbol) -> bool) -> BTreeSet<Symbol> {
        reachable(symbols, |symbol| if is_followed(symbol) { self.inputs(symbol) } else { Vec::new() })
    }

    /// An expression, and the code of every variable, local value and output that it takes a value from.
    pub fn with_values_behind<'c>(&'c self, module: &[Segment], expression: &'c Node) -> Vec<&'c Node> {
        let origins = self.origins(self.references(module, expression), Symbol::is_plain_value);
        let values = origins.iter().filter(|origin| origin.is_plain_value()).flat_map(|origin| self.definition(origin));
        [expression].into_iter().chain(values.map(|value| value.node)).collect()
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
