//! What the code calls a value whose attribute says nothing. In `input = each.value.size`, the input is a size.

use hcl_edit::expr::{Expression, TraversalOperator};
use hcl_edit::structure::Body;
use hcl_edit::visit::{Visit, visit_expr};

use crate::matching::identity::words::{Meaning, holds_settings, meaning};
use crate::model::address::{Segment, Target};
use crate::model::sources::Sources;

/// Locals and variables are followed only this often, which also bounds the recursion.
const MOST_NAMES: usize = 32;

/// The meaning that all parts of the expression share, leaving out those that are the same for every instance.
pub fn called(sources: &Sources, module: &[Segment], block: &Body, expression: &Expression) -> Meaning {
    let mut reader = Reader { sources, module, block, names_left: MOST_NAMES, found: None };
    reader.read(expression).unwrap_or_default()
}

struct Reader<'s> {
    sources: &'s Sources,
    module: &'s [Segment],
    /// The resource or module call that `each` belongs to.
    block: &'s Body,
    names_left: usize,
    /// `None` while nothing differs between instances.
    found: Option<Meaning>,
}

/// What is taken from a collection or an object: `.size`, `["size"]` or `[each.key]`.
enum Step<'e> {
    Field(&'e str),
    Key(&'e Expression),
}

impl<'e> Step<'e> {
    fn of_key(key: &'e Expression) -> Self {
        key.as_str().map_or(Self::Key(key), Self::Field)
    }

    fn field(&self) -> Option<&'e str> {
        if let Self::Field(name) = self { Some(name) } else { None }
    }
}

/// The expression that a chain of traversals, `lookup` and `element` starts from, and its steps.
fn steps(expression: &Expression) -> (&Expression, Vec<Step<'_>>) {
    let (inner, last): (_, Vec<_>) = match expression {
        Expression::Traversal(traversal) => {
            let found = traversal.operators.iter().filter_map(|operator| match operator.value() {
                TraversalOperator::GetAttr(name) => Some(Step::Field(name.as_str())),
                TraversalOperator::Index(key) => Some(Step::of_key(key)),
                _ => None,
            });
            (&traversal.expr, found.collect())
        }
        Expression::FuncCall(call) => match (call.name.name.as_str(), call.args.get(0), call.args.get(1)) {
            ("lookup" | "element", Some(collection), Some(key)) => (collection, vec![Step::of_key(key)]),
            ("tolist" | "tomap" | "toset", Some(collection), None) => (collection, Vec::new()),
            _ => return (expression, Vec::new()),
        },
        _ => return (expression, Vec::new()),
    };
    let (start, mut all) = steps(inner);
    all.extend(last);
    (start, all)
}

impl<'s> Reader<'s> {
    /// `None` if the expression is the same for every instance.
    fn read(&mut self, expression: &Expression) -> Option<Meaning> {
        let outer = self.found.take();
        self.visit_expr(expression);
        std::mem::replace(&mut self.found, outer)
    }

    fn may_follow(&mut self) -> bool {
        self.names_left = self.names_left.saturating_sub(1);
        self.names_left > 0
    }

    /// The last field that is taken says what the value is. Without one, the collection or the variable does.
    fn read_steps(&mut self, start: &Expression, steps: &[Step<'_>]) -> Option<Meaning> {
        let (whole, name, rest) = match (start.as_variable(), steps) {
            (Some(root), [Step::Field(name), rest @ ..]) => match (root.as_str(), *name) {
                ("each", "value") => (Some(self.read_item()), None, rest),
                ("var" | "local", _) => (self.read_named(root, name), Some((root.as_str(), *name)), rest),
                ("path" | "terraform" | "tofu", _) => return None,
                _ => return Some(Meaning::Unknown),
            },
            (Some(_), _) => return Some(Meaning::Unknown),
            (None, all) => (self.read(start), None, all),
        };
        let is_selected = rest.iter().any(|step| matches!(step, Step::Key(key) if self.read(key).is_some()));
        let whole = whole.or(is_selected.then_some(Meaning::Unknown))?;
        Some(match (rest.last().and_then(Step::field), rest.iter().rev().find_map(Step::field), name) {
            (Some(field), ..) => meaning(field),
            (None, Some(collection), _) if holds_settings(collection) => Meaning::Setting,
            (None, None, Some((root, name))) if whole == Meaning::Unknown && self.names_settings(root, name) => {
                Meaning::Setting
            }
            (None, None, _) if rest.is_empty() => whole,
            _ => Meaning::Unknown,
        })
    }

    fn read_item(&mut self) -> Meaning {
        let for_each = self.block.get_attribute("for_each");
        if for_each.is_some_and(|all| self.lists_settings(&all.value)) { Meaning::Setting } else { Meaning::Unknown }
    }

    /// Only in a child module can a variable or a local value differ between instances.
    fn read_named(&mut self, root: &str, name: &str) -> Option<Meaning> {
        let (module, block) = (self.module, self.block);
        let (_, parent) = module.split_last()?;
        if !self.may_follow() {
            return Some(Meaning::Unknown);
        }
        if root == "local" {
            return self.read(self.sources.local(module, name)?);
        }
        let call = self.sources.block(&Target::Module(module.into()))?;
        let argument = &call.get_attribute(name)?.value;
        (self.module, self.block) = (parent, call);
        let found = self.read(argument);
        (self.module, self.block) = (module, block);
        found
    }

    /// Whether a collection's items are settings: `var.sizes`, or `{ for s in var.servers : s.name => s.size }`.
    fn lists_settings(&mut self, collection: &Expression) -> bool {
        let (start, all) = steps(collection);
        match (start, all.as_slice()) {
            (Expression::Variable(root), [Step::Field(name)]) => self.names_settings(root, name),
            (_, [.., Step::Field(name)]) => holds_settings(name),
            (Expression::ForExpr(made), []) => {
                steps(&made.value_expr).1.last().and_then(Step::field).is_some_and(holds_settings)
            }
            _ => false,
        }
    }

    fn names_settings(&mut self, root: &str, name: &str) -> bool {
        let local = self.sources.local(self.module, name).filter(|_| root == "local");
        holds_settings(name) || local.is_some_and(|local| self.may_follow() && self.lists_settings(local))
    }
}

impl Visit for Reader<'_> {
    fn visit_expr(&mut self, expression: &Expression) {
        let (start, all) = steps(expression);
        if all.is_empty() && start.as_variable().is_none() {
            return visit_expr(self, start);
        }
        if let Some(part) = self.read_steps(start, &all) {
            self.found = Some(if self.found.is_none_or(|known| known == part) { part } else { Meaning::Unknown });
        }
    }
}
