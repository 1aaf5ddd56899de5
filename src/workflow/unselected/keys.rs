//! What a block's keys are made from, as far as that can differ between environments.

use std::collections::BTreeSet;

use crate::address::{Key, Segment, Target};
use crate::code::{Code, Kind, Module, Node, Repetition, Symbol};

#[derive(Clone, Default)]
pub struct KeyInputs {
    /// The names of the root module's variables that the keys are made from.
    pub variables: BTreeSet<String>,
    /// Whether the keys also depend on anything else, such as the workspace's name, a resource or a data source.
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
    pub fn add_instances(&mut self, code: &Code, block: &Symbol) {
        let Some(module) = code.module(&block.module).filter(|module| module.declares(&block.name)) else {
            self.has_others = true;
            return;
        };
        if let Some(Repetition { amount, .. }) = module.repetition(&block.name)
            && written_keys(module, amount).is_none()
        {
            self.add(code, &block.module, amount);
        }
    }

    /// Adds what decides each key in an address.
    pub fn add_address(&mut self, code: &Code, address: &Target) {
        let calls = match address {
            Target::Module(path) => path,
            Target::Resource(resource) => &resource.module,
        };
        for (depth, _) in calls.iter().enumerate().filter(|(_, call)| call.key != Key::None) {
            self.add_instances(code, &Symbol::of_call(&calls[..=depth]));
        }
        if let Target::Resource(resource) = address
            && resource.key != Key::None
        {
            self.add_instances(code, &Symbol::of_resource(resource));
        }
    }
}

/// The keys of a map, or the `name` of each object in a list, if the code spells them out. Their other values may
/// come from anywhere, as in `{ web = var.size }`.
pub fn written_keys(module: &Module, collection: &Node) -> Option<BTreeSet<String>> {
    let written = module.through_locals(collection).last()?;
    match written.kind {
        Kind::Object => written.entries().map(|(key, _)| key.string()).collect(),
        Kind::List => written.children.iter().map(|item| item.entry("name")?.string()).collect(),
        _ => None,
    }
}
