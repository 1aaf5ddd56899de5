//! What a block's keys are made from, as far as that can differ between environments.

use std::collections::BTreeSet;

use hcl_edit::expr::{Expression, ObjectKey};

use crate::code::module::Module;
use crate::code::references::{Code, Symbol};
use crate::code::syntax::{Kind, Node};
use crate::model::address::{Key, Segment, Target, without_keys};

/// Ends a local value that refers to itself.
const MOST_STEPS: usize = 32;

#[derive(Default)]
pub struct KeyInputs {
    /// Variables of the root module, without `var.`.
    pub variables: BTreeSet<String>,
    /// Whether the workspace's name, a resource or a data source is among them, or something that was not followed.
    pub has_others: bool,
}

impl KeyInputs {
    /// Inputs of which nothing is known.
    pub fn unknown() -> Self {
        Self { has_others: true, ..Self::default() }
    }

    /// Whether the code alone gives the keys, so that every environment has the same.
    pub fn are_fixed(&self) -> bool {
        self.variables.is_empty() && !self.has_others
    }

    /// Adds all that an expression of `module` is made from.
    pub fn add(&mut self, code: &Code, module: &[Segment], expression: &Node) {
        let is_followed = |symbol: &Symbol| symbol.is_plain_value() || symbol.name.starts_with("module.");
        self.has_others |= expression.has_name("terraform");
        for symbol in code.origins(code.references(module, expression), is_followed) {
            let reads_workspace = code.definition(&symbol).iter().any(|value| value.node.has_name("terraform"));
            self.has_others |= reads_workspace || !is_followed(&symbol);
            if let Some(name) = symbol.name.strip_prefix("var.").filter(|_| symbol.module.is_empty()) {
                self.variables.insert(name.into());
            }
        }
    }

    /// Adds what decides the instances of a resource or a module call. A mere switch, such as the condition of
    /// `var.on ? 1 : 0`, is left out: where it is off, there is nothing that a `moved` block could move.
    pub fn add_instances(&mut self, code: &Code, module: &[Segment], name: &str) {
        let Some(declared) = code.module(module).filter(|declared| declared.declares(name)) else {
            self.has_others = true;
            return;
        };
        let Some(repetition) = declared.declaring(name).find_map(|block| block.repetition()) else { return };
        let mut instances = repetition.bare();
        let is_nothing = |node: &Node| ["0", "[]", "{}", "toset([])"].contains(&&*node.spelling());
        while let (Kind::Conditional, [_, first, second]) = (&instances.kind, &instances.children[..]) {
            instances = match (is_nothing(first), is_nothing(second)) {
                (true, _) => second.bare(),
                (_, true) => first.bare(),
                _ => break,
            };
        }
        if written_keys(declared, instances).is_none() {
            self.add(code, module, instances);
        }
    }

    /// Adds what decides each key in an address.
    pub fn add_address(&mut self, code: &Code, address: &Target) {
        let (calls, resource) = match address {
            Target::Module(path) => (path, None),
            Target::Resource(resource) => (&resource.module, Some(resource)),
        };
        let path = without_keys(calls);
        for (depth, call) in calls.iter().enumerate().filter(|(_, call)| call.key != Key::None) {
            self.add_instances(code, &path[..depth], &format!("module.{}", call.name));
        }
        if let Some(resource) = resource.filter(|resource| resource.key != Key::None) {
            self.add_instances(code, &path, &format!("{}.{}", resource.type_name, resource.name));
        }
    }
}

/// The keys of a map, or the `name` of each object in a list, if the code spells them out. Their other values may
/// come from anywhere, as in `{ web = var.size }`.
pub fn written_keys(module: &Module, collection: &Node) -> Option<BTreeSet<String>> {
    let definitions = std::iter::successors(Some(collection.bare()), |node| module.local(node).map(Node::bare));
    let text_of = |key: &ObjectKey| match key {
        ObjectKey::Ident(name) => Some(name.as_str().to_owned()),
        ObjectKey::Expression(key) => key.as_str().map(str::to_owned),
    };
    let name_of = |item: &Expression| {
        let (_, name) = item.as_object()?.iter().find(|(key, _)| text_of(key).as_deref() == Some("name"))?;
        name.expr().as_str().map(str::to_owned)
    };
    match hcl_edit::parser::parse_expr(definitions.take(MOST_STEPS).last()?.code()).ok()? {
        Expression::Object(entries) => entries.iter().map(|(key, _)| text_of(key)).collect(),
        Expression::Array(items) => items.iter().map(name_of).collect(),
        _ => None,
    }
}
