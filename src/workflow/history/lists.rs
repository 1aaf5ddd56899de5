//! Which list a block is repeated over, as an expression for Terraform to evaluate.

use hcl_edit::Decorate;
use hcl_edit::expr::{Expression, FuncCall, Traversal, TraversalOperator};
use hcl_edit::structure::Body;
use hcl_edit::visit::{Visit, visit_func_call, visit_traversal};

use crate::code::references::child;
use crate::model::address::{Address, Segment, Target};
use crate::model::sources::Sources;

/// Ends a local value that refers to itself.
const MOST_STEPS: usize = 16;

/// The collection whose items, in order, are the block's instances. `block` has no keys.
pub fn list_of(sources: &Sources, block: &Target) -> Option<Expression> {
    Finder { sources, module: block.parent() }.list(block, MOST_STEPS)
}

/// Without the spaces and comments around it.
pub fn code(expression: &Expression) -> String {
    let mut bare = expression.clone();
    bare.decor_mut().clear();
    bare.to_string()
}

/// The names that a reference begins with, as `var` and `a` in `var.a[0].b`.
pub fn names(traversal: &Traversal) -> Vec<&str> {
    let rest = traversal.operators.iter().map_while(|operator| match operator.value() {
        TraversalOperator::GetAttr(name) => Some(name.as_str()),
        _ => None,
    });
    traversal.expr.as_variable().map_or_else(Vec::new, |first| [first.as_str()].into_iter().chain(rest).collect())
}

struct Finder<'s> {
    sources: &'s Sources,
    module: &'s [Segment],
}

impl<'s> Finder<'s> {
    fn list(&self, block: &Target, steps: usize) -> Option<Expression> {
        let (body, steps) = (self.sources.block(block)?, steps.checked_sub(1)?);
        let counted = match body.get_attribute("for_each") {
            Some(for_each) => &for_each.value,
            None => self.measured(&body.get_attribute("count")?.value, steps)?,
        };
        match self.block_named(counted) {
            Some(other) => self.list(&other, steps),
            None if body.has_attribute("for_each") => Some(counted.clone()),
            None => self.ordered(counted, body),
        }
    }

    /// `a` in `length(a)`, also behind a switch or a local value.
    fn measured(&self, count: &'s Expression, steps: usize) -> Option<&'s Expression> {
        let is_zero = |branch: &Expression| branch.as_number().is_some_and(|number| number.as_u64() == Some(0));
        let inner = match count {
            Expression::FuncCall(call) if call.name.name.as_str() == "length" => return call.args.get(0),
            Expression::Parenthesis(inner) => inner.inner(),
            Expression::Conditional(switch) if is_zero(&switch.false_expr) => &switch.true_expr,
            Expression::Conditional(switch) if is_zero(&switch.true_expr) => &switch.false_expr,
            Expression::Traversal(reference) => match names(reference)[..] {
                ["local", name] if reference.operators.len() == 1 => self.sources.local(self.module, name)?,
                _ => return None,
            },
            _ => return None,
        };
        self.measured(inner, steps.checked_sub(1)?)
    }

    /// The repeated block that `a.b` or `module.m` is, whole or with a splat.
    fn block_named(&self, expression: &Expression) -> Option<Target> {
        let reference = expression.as_traversal()?;
        let is_splat = |operator: &TraversalOperator| {
            matches!(operator, TraversalOperator::FullSplat(_) | TraversalOperator::AttrSplat(_))
        };
        let block = match names(reference)[..] {
            _ if !reference.operators.get(1).is_none_or(|next| is_splat(next)) => return None,
            ["module", name] => Target::Module(child(self.module, name)),
            [type_name, name] => Target::Resource(Address::of_block(self.module.into(), type_name.into(), name.into())),
            _ => return None,
        };
        let body = self.sources.block(&block)?;
        (body.has_attribute("count") || body.has_attribute("for_each")).then_some(block)
    }

    /// Code that counts `a` may take its items from `sort(a)`, or from a local value that sorts it. The block's own
    /// arguments decide, or else the rest of the module. `None` if they use several orders.
    fn ordered(&self, counted: &Expression, body: &Body) -> Option<Expression> {
        let list = code(counted);
        let files = self.sources.folders().filter(|(module, _)| ***module == *self.module);
        let module = files.flat_map(|(_, folder)| &folder.files).map(|file| &file.body);
        for bodies in [vec![body], module.collect()] {
            let mut indexed = Indexed::default();
            bodies.into_iter().for_each(|body| indexed.visit_body(body));
            let same_order = ["", "keys", "values", "tolist"].map(|function| match function {
                "" => list.clone(),
                _ => format!("{function}({list})"),
            });
            if indexed.0.iter().any(|own| same_order.contains(&code(own))) {
                break;
            }
            indexed.0.retain(|own| self.mentions(own, &list));
            if let Some(first) = indexed.0.first() {
                return indexed.0.iter().all(|own| code(own) == code(first)).then(|| first.clone());
            }
        }
        Some(counted.clone())
    }

    fn mentions(&self, expression: &Expression, list: &str) -> bool {
        let local = expression.as_traversal().and_then(|reference| match names(reference)[..] {
            ["local", name] => self.sources.local(self.module, name),
            _ => None,
        });
        let text = code(local.unwrap_or(expression));
        let goes_on = |c: char| c.is_alphanumeric() || "_-".contains(c);
        text.match_indices(list).any(|(at, _)| !text[at + list.len()..].starts_with(goes_on))
    }
}

/// Each `a` of `a[count.index]` and `element(a, count.index)`.
#[derive(Default)]
struct Indexed(Vec<Expression>);

fn is_count_index(expression: &Expression) -> bool {
    expression.as_traversal().is_some_and(|reference| names(reference) == ["count", "index"])
}

impl Visit for Indexed {
    fn visit_traversal(&mut self, node: &Traversal) {
        let is_index =
            |operator: &TraversalOperator| matches!(operator, TraversalOperator::Index(at) if is_count_index(at));
        self.0.extend(node.operators.iter().position(|operator| is_index(operator)).map(|at| match at {
            0 => node.expr.clone(),
            _ => Traversal::new(node.expr.clone(), node.operators[..at].to_vec()).into(),
        }));
        visit_traversal(self, node);
    }

    fn visit_func_call(&mut self, node: &FuncCall) {
        if node.name.name.as_str() == "element" && node.args.get(1).is_some_and(is_count_index) {
            self.0.extend(node.args.get(0).cloned());
        }
        visit_func_call(self, node);
    }
}
