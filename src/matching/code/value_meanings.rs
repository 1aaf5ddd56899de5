//! Finds out what a value means when the name of its attribute says nothing.
//!
//! The code may have a better name for it. In `input = each.value.size`, the input is a size, and so a mere setting.

use super::MAX_NAMES;
use crate::address::Segment;
use crate::code::{Block as CodeBlock, Code, Kind, Loop, Node, Symbol};
use crate::matching::identity::words::{Meaning, is_called_like_settings, meaning};

/// The meaning that all parts of the value share. The parts that are the same for every instance do not count.
pub fn of_value(code: &Code, module: &[Segment], block: &CodeBlock, value: &Node) -> Meaning {
    Reader { code, names_left: MAX_NAMES }.read(Scope { module, block }, value).unwrap_or_default()
}

struct Reader<'c> {
    code: &'c Code,
    names_left: usize,
}

#[derive(Clone, Copy)]
struct Scope<'s> {
    module: &'s [Segment],
    /// The resource or module call that `each` belongs to.
    block: &'s CodeBlock,
}

/// What is taken from an object or a collection.
enum Access<'n> {
    /// A field with a constant name, as in `.size` and `["size"]`.
    Field(String),
    /// An item with a computed key, as in `[each.key]`.
    Key(&'n Node),
}

impl Access<'_> {
    fn field(&self) -> Option<&str> {
        if let Self::Field(name) = self { Some(name) } else { None }
    }
}

/// Splits an expression into where it starts and what it takes from there. `lookup(a.b, "c")` is `a`, then `b` and `c`.
fn accesses(expression: &Node) -> (&Node, Vec<Access<'_>>) {
    let by_key = |key| Node::string(key).map_or(Access::Key(key), Access::Field);
    let expression = expression.bare();
    let last = match (&expression.kind, &expression.children[..]) {
        (Kind::Path(steps), _) => steps
            .iter()
            .filter_map(|step| step.field().map(Access::Field).or_else(|| step.index().map(by_key)))
            .collect(),
        (Kind::Call(function), [_, key, ..]) if ["lookup", "element"].contains(&&**function) => vec![by_key(key)],
        (Kind::Call(function), [_]) if ["tolist", "tomap", "toset"].contains(&&**function) => Vec::new(),
        _ => return (expression, Vec::new()),
    };
    let (start, mut all) = accesses(&expression.children[0]);
    all.extend(last);
    (start, all)
}

impl Reader<'_> {
    /// What the expression means. `None` if it is the same for every instance, and so says nothing about any of them.
    fn read(&mut self, scope: Scope<'_>, expression: &Node) -> Option<Meaning> {
        // The expression is a base, such as `var.servers`, and the steps that are taken from it, such as
        // `[each.key].size`.
        let (start, all_steps) = accesses(expression);
        let first_name = matches!(start.kind, Kind::Name).then(|| start.code());
        let (base_meaning, variable, steps) = match (first_name, &all_steps[..]) {
            // The base is `each.value`.
            (Some("each"), [Access::Field(name), steps @ ..]) if name == "value" => {
                (Some(self.read_item(scope)), None, steps)
            }
            // The base is `var.servers` or `local.servers`.
            (Some(kind @ ("var" | "local")), [Access::Field(name), steps @ ..]) => {
                (self.read_named(scope, kind, name), Some((kind, name)), steps)
            }
            // `path.module` and `terraform.workspace` are the same for every instance.
            (Some("path" | "terraform" | "tofu"), _) => return None,
            // `each.key`, `count.index` or an attribute of a resource may be anything.
            (Some(_), _) => return Some(Meaning::Unknown),
            // The base is made of parts, as `"${each.value.size}-gb"` is. It has a meaning if all varying parts agree
            // on one.
            (None, steps) => {
                let parts = start.children.iter().filter_map(|part| self.read(scope, part));
                (parts.reduce(|shared, part| if shared == part { part } else { Meaning::Unknown }), None, steps)
            }
        };
        // A constant base still varies if a key into it does, as in `var.sizes[each.key]`.
        let has_varying_key =
            steps.iter().any(|step| matches!(step, Access::Key(key) if self.read(scope, key).is_some()));
        let base_meaning = base_meaning.or(has_varying_key.then_some(Meaning::Unknown))?;

        let final_field = steps.last().and_then(Access::field);
        let last_field_before_keys = steps.iter().rev().find_map(Access::field);
        Some(match (final_field, last_field_before_keys, variable) {
            // In `each.value.size`, the field says what the value is.
            (Some(field), ..) => meaning(field),
            // In `var.web.sizes[each.key]`, the name of the collection does.
            (None, Some(collection), _) if is_called_like_settings(collection) => Meaning::Setting,
            // In `var.sizes[each.key]`, the name of the variable does.
            (None, None, Some((kind, name)))
                if base_meaning == Meaning::Unknown && self.is_variable_of_settings(scope, kind, name) =>
            {
                Meaning::Setting
            }
            _ if steps.is_empty() => base_meaning,
            _ => Meaning::Unknown,
        })
    }

    /// The meaning of `each.value`.
    fn read_item(&mut self, scope: Scope<'_>) -> Meaning {
        let is_setting =
            scope.block.value("for_each").is_some_and(|items| self.is_collection_of_settings(scope, items));
        if is_setting { Meaning::Setting } else { Meaning::Unknown }
    }

    /// The meaning of a variable or a local value. Only in a called module can those differ between instances.
    fn read_named(&mut self, scope: Scope<'_>, kind: &str, name: &str) -> Option<Meaning> {
        let call = self.code.declaration(&Symbol::of_call(scope.module))?;
        if !self.may_follow_name() {
            return Some(Meaning::Unknown);
        }
        let value = self.code.value_behind(scope.module, kind, name)?;
        self.read(Scope { module: &value.module, block: if kind == "var" { call } else { scope.block } }, value.node)
    }

    /// Whether a collection's items are settings, as in `var.sizes` and `{ for s in var.servers : s.name => s.size }`.
    fn is_collection_of_settings(&mut self, scope: Scope<'_>, collection: &Node) -> bool {
        let (start, all) = accesses(collection);
        let ends_in_setting =
            |all: &[Access<'_>]| all.last().and_then(Access::field).is_some_and(is_called_like_settings);
        match (&start.kind, &all[..]) {
            (Kind::Name, [Access::Field(name)]) => self.is_variable_of_settings(scope, start.code(), name),
            (Kind::For(_, Loop::List), []) => ends_in_setting(&accesses(&start.children[1]).1),
            (Kind::For(_, Loop::Map | Loop::Groups), []) => ends_in_setting(&accesses(&start.children[2]).1),
            _ => ends_in_setting(&all),
        }
    }

    /// Whether a variable or a local value holds settings, going by its name or by the local value's code.
    fn is_variable_of_settings(&mut self, scope: Scope<'_>, kind: &str, name: &str) -> bool {
        let local = self.code.value_behind(scope.module, kind, name).filter(|_| kind == "local");
        is_called_like_settings(name)
            || local.is_some_and(|local| self.may_follow_name() && self.is_collection_of_settings(scope, local.node))
    }

    fn may_follow_name(&mut self) -> bool {
        self.names_left = self.names_left.saturating_sub(1);
        self.names_left > 0
    }
}
