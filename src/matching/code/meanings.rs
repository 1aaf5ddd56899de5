//! Finds out what a value means when the name of its attribute says nothing.
//!
//! The code may have a better name for it. In `input = each.value.size`, the input is a size, and so a mere setting.

use super::MOST_NAMES;
use crate::address::Segment;
use crate::code::{Block, Code, Kind, Loop, Node, Symbol};
use crate::matching::identity::words::{Meaning, holds_settings, meaning};

/// The meaning that all parts of the value share. The parts that are the same for every instance do not count.
pub fn of_value(code: &Code, module: &[Segment], block: &Block, value: &Node) -> Meaning {
    Reader { code, names_left: MOST_NAMES }.read(Scope { module, block }, value).unwrap_or_default()
}

struct Reader<'c> {
    code: &'c Code,
    names_left: usize,
}

#[derive(Clone, Copy)]
struct Scope<'s> {
    module: &'s [Segment],
    /// The resource or module call that `each` belongs to.
    block: &'s Block,
}

/// What is taken from an object or a collection.
enum Selector<'n> {
    /// A field with a constant name, as in `.size` and `["size"]`.
    Field(String),
    /// An item with a computed key, as in `[each.key]`.
    Key(&'n Node),
}

impl Selector<'_> {
    fn field(&self) -> Option<&str> {
        if let Self::Field(name) = self { Some(name) } else { None }
    }
}

/// Splits an expression into where it starts and what it takes from there. `lookup(a.b, "c")` is `a`, then `b` and `c`.
fn selectors(expression: &Node) -> (&Node, Vec<Selector<'_>>) {
    let by_key = |key| Node::string(key).map_or(Selector::Key(key), Selector::Field);
    let expression = expression.bare();
    let last = match (&expression.kind, &expression.children[..]) {
        (Kind::Path(steps), _) => steps
            .iter()
            .filter_map(|step| step.field().map(Selector::Field).or_else(|| step.index().map(by_key)))
            .collect(),
        (Kind::Call(function), [_, key, ..]) if ["lookup", "element"].contains(&&**function) => vec![by_key(key)],
        (Kind::Call(function), [_]) if ["tolist", "tomap", "toset"].contains(&&**function) => Vec::new(),
        _ => return (expression, Vec::new()),
    };
    let (start, mut all) = selectors(&expression.children[0]);
    all.extend(last);
    (start, all)
}

impl Reader<'_> {
    /// `None` if the expression is the same for every instance.
    fn read(&mut self, scope: Scope<'_>, expression: &Node) -> Option<Meaning> {
        let (start, all) = selectors(expression);
        let (whole, variable, rest) = match (matches!(start.kind, Kind::Name).then(|| start.code()), &all[..]) {
            (Some("each"), [Selector::Field(name), rest @ ..]) if name == "value" => {
                (Some(self.read_item(scope)), None, rest)
            }
            (Some(kind @ ("var" | "local")), [Selector::Field(name), rest @ ..]) => {
                (self.read_named(scope, kind, name), Some((kind, name)), rest)
            }
            (Some("path" | "terraform" | "tofu"), _) => return None,
            (Some(_), _) => return Some(Meaning::Unknown),
            (None, all) => {
                let parts = start.children.iter().filter_map(|part| self.read(scope, part));
                (parts.reduce(|shared, part| if shared == part { part } else { Meaning::Unknown }), None, all)
            }
        };
        let has_varying_key =
            rest.iter().any(|next| matches!(next, Selector::Key(key) if self.read(scope, key).is_some()));
        let whole = whole.or(has_varying_key.then_some(Meaning::Unknown))?;
        // The last field says what the value is. Without one, the name of the collection or of the variable does.
        let (field, collection) = (rest.last().and_then(Selector::field), rest.iter().rev().find_map(Selector::field));
        Some(match (field, collection, variable) {
            (Some(field), ..) => meaning(field),
            (None, Some(collection), _) if holds_settings(collection) => Meaning::Setting,
            (None, None, Some((kind, name))) if whole == Meaning::Unknown && self.names_settings(scope, kind, name) => {
                Meaning::Setting
            }
            _ if rest.is_empty() => whole,
            _ => Meaning::Unknown,
        })
    }

    /// The meaning of `each.value`.
    fn read_item(&mut self, scope: Scope<'_>) -> Meaning {
        let is_setting = scope.block.value("for_each").is_some_and(|items| self.lists_settings(scope, items));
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
    fn lists_settings(&mut self, scope: Scope<'_>, collection: &Node) -> bool {
        let (start, all) = selectors(collection);
        let ends_in_setting = |all: &[Selector<'_>]| all.last().and_then(Selector::field).is_some_and(holds_settings);
        match (&start.kind, &all[..]) {
            (Kind::Name, [Selector::Field(name)]) => self.names_settings(scope, start.code(), name),
            (Kind::For(_, Loop::List), []) => ends_in_setting(&selectors(&start.children[1]).1),
            (Kind::For(_, Loop::Map | Loop::Groups), []) => ends_in_setting(&selectors(&start.children[2]).1),
            _ => ends_in_setting(&all),
        }
    }

    /// Whether a variable or a local value holds settings, going by its name or by the local value's code.
    fn names_settings(&mut self, scope: Scope<'_>, kind: &str, name: &str) -> bool {
        let local = self.code.value_behind(scope.module, kind, name).filter(|_| kind == "local");
        holds_settings(name)
            || local.is_some_and(|local| self.may_follow_name() && self.lists_settings(scope, local.node))
    }

    fn may_follow_name(&mut self) -> bool {
        self.names_left = self.names_left.saturating_sub(1);
        self.names_left > 0
    }
}
