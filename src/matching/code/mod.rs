//! What the `.tf` files show and the plan does not: which instance a reference selects, which values come from the
//! index, and the lifecycle rules.

mod called;
mod functions;
mod trace;
mod traced;

use hcl_edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl_edit::structure::{Body, Structure};
use hcl_edit::visit::{Visit, visit_expr};
use rustc_hash::{FxHashMap, FxHashSet};

use super::identity::words::Meaning;
use crate::base::text::Text;
use crate::model::address::{Address, Segment, Target};
use crate::model::plan::Plan;
use crate::model::sources::Sources;
use crate::model::value::{Mask, Path};
pub use trace::Tracer;

/// What the code says of one `resource` block.
#[derive(Default)]
pub struct BlockCode {
    pub is_read: bool,
    /// The attributes and nested blocks that it sets.
    set: Mask,
    /// Under `ignore_changes`.
    pub ignored: Mask,
    /// Built from `count.index` or `index()`, other than by looking an item up.
    pub from_index: Mask,
    /// Looked up by `count.index`, and not built from it.
    pub from_item: Mask,
    /// What each value is called where it comes from, as the size in `input = each.value.size`.
    pub called: FxHashMap<Path, Meaning>,
    pub has_triggers: bool,
}

impl BlockCode {
    pub fn new(sources: &Sources, block: &Address) -> Self {
        let Some(body) = sources.block(&Target::Resource(block.clone())) else { return Self::default() };
        let rule =
            |name| body.get_blocks("lifecycle").find_map(|own| own.body.get_attribute(name)).map(|own| &own.value);
        let mut leaves = Vec::new();
        add_body(body, Path::ROOT, &mut leaves);
        let set: Mask = body.iter().filter_map(name_of).map(|name| Path::ROOT.child(&name.into())).collect();
        let ignored = match rule("ignore_changes") {
            Some(Expression::Array(names)) => names.iter().filter_map(attribute_path).collect(),
            Some(_all) => set.clone(),
            None => Mask::default(),
        };
        let called = leaves.iter().map(|&(path, leaf)| (path, called::called(sources, &block.module, body, leaf)));
        let called = called.filter(|(_, meaning)| *meaning != Meaning::Unknown).collect();
        let uses: Vec<_> =
            leaves.into_iter().map(|(path, own)| (path, Uses::of(sources, &block.module, own))).collect();
        Self {
            is_read: true,
            set,
            ignored,
            from_index: uses.iter().filter(|(_, own)| own.index && !own.item).map(|(path, _)| *path).collect(),
            from_item: uses.iter().filter(|(_, own)| own.item).map(|(path, _)| *path).collect(),
            called,
            has_triggers: rule("replace_triggered_by").is_some(),
        }
    }

    pub fn sets(&self, attribute: &Text) -> bool {
        self.set.contains(Path::ROOT.child(attribute))
    }
}

/// Whether a `count` may be the length of something. Without its code, only the plan's names can tell.
pub fn may_count_a_list(plan: &Plan, list: &Target) -> bool {
    let block = list.block();
    let count = plan.sources.block(&block).and_then(|body| body.get_attribute("count"));
    count.map_or_else(
        || plan.may_count_a_list(list),
        |count| Uses::of(&plan.sources, block.parent(), &count.value).length,
    )
}

/// `L` in `count = length(L)`.
pub fn counted_list<'s>(sources: &'s Sources, list: &Target) -> Option<&'s Expression> {
    let call = sources.block(&list.block())?.get_attribute("count")?.value.as_func_call()?;
    call.args.get(0).filter(|_| call.name.name.as_str() == "length")
}

fn name_of(structure: &Structure) -> Option<&str> {
    match structure {
        Structure::Attribute(own) => Some(&own.key),
        Structure::Block(own) if own.has_ident("dynamic") => own.labels.first().map(|label| label.as_str()),
        Structure::Block(own) => Some(&own.ident),
    }
}

/// Adds each expression with its path, going into nested blocks and into objects that are written out.
fn add_body<'b>(body: &'b Body, path: Path, leaves: &mut Vec<(Path, &'b Expression)>) {
    fn add<'b>(expression: &'b Expression, path: Path, leaves: &mut Vec<(Path, &'b Expression)>) {
        let Expression::Object(object) = expression else { return leaves.push((path, expression)) };
        for (key, value) in object {
            let name = match key {
                ObjectKey::Ident(name) => Some(name.as_str()),
                ObjectKey::Expression(key) => key.as_str(),
            };
            name.inspect(|&name| add(value.expr(), path.child(&name.into()), leaves));
        }
    }
    body.attributes().for_each(|own| add(&own.value, path.child(&own.key.as_str().into()), leaves));
    body.blocks().for_each(|own| add_body(&own.body, path.child(&own.ident.as_str().into()), leaves));
}

/// `tags["Name"]`, `disk[0].size`, or as Terraform 0.11 had it, `"tags"`.
fn attribute_path(expression: &Expression) -> Option<Path> {
    let child = |path: Path, name: &str| path.child(&name.into());
    match expression {
        Expression::Variable(name) => Some(child(Path::ROOT, name)),
        Expression::String(name) => Some(name.split('.').fold(Path::ROOT, child)),
        Expression::Traversal(own) => {
            Some(own.operators.iter().fold(attribute_path(&own.expr)?, |path, step| match step.value() {
                TraversalOperator::GetAttr(name) => child(path, name),
                TraversalOperator::Index(Expression::String(name)) => child(path, name),
                _ => path,
            }))
        }
        _ => None,
    }
}

/// What an expression is made from, through locals and module variables.
struct Uses<'s> {
    sources: &'s Sources,
    module: &'s [Segment],
    seen: FxHashSet<(usize, String)>,
    is_looking_up: bool,
    index: bool,
    item: bool,
    length: bool,
}

impl<'s> Uses<'s> {
    /// Locals and variables are followed only this far, which also bounds the recursion.
    const MOST_NAMES: usize = 32;

    fn of(sources: &'s Sources, module: &'s [Segment], expression: &Expression) -> Self {
        let seen = FxHashSet::default();
        let mut uses = Self { sources, module, seen, is_looking_up: false, index: false, item: false, length: false };
        uses.visit_expr(expression);
        uses
    }

    fn look_up(&mut self, key: &Expression) {
        let was = std::mem::replace(&mut self.is_looking_up, true);
        self.visit_expr(key);
        self.is_looking_up = was;
    }

    fn follow(&mut self, root: &str, name: &str) {
        let module = self.module;
        let found = match (root, module.split_last()) {
            ("count", _) => return *if self.is_looking_up { &mut self.item } else { &mut self.index } = true,
            ("local", _) => self.sources.local(module, name).map(|own| (module, own)),
            ("var", Some((_, parent))) => {
                let call = self.sources.block(&Target::Module(module.into()));
                call.and_then(|call| Some((parent, &call.get_attribute(name)?.value)))
            }
            _ => None,
        };
        if let Some((there, expression)) = found
            && self.seen.len() < Self::MOST_NAMES
            && self.seen.insert((module.len(), format!("{root}.{name}")))
        {
            self.module = there;
            self.visit_expr(expression);
            self.module = module;
        }
    }
}

impl Visit for Uses<'_> {
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Traversal(own) => {
                match (own.expr.as_variable(), own.operators.first().map(|step| step.value())) {
                    (Some(root), Some(TraversalOperator::GetAttr(name))) => self.follow(root, name),
                    _ => self.visit_expr(&own.expr),
                }
                for step in &own.operators {
                    if let TraversalOperator::Index(key) = step.value() {
                        self.look_up(key);
                    }
                }
            }
            Expression::FuncCall(own) => match (own.name.name.as_str(), own.args.get(0).zip(own.args.get(1))) {
                ("index", _) => self.index |= !self.is_looking_up,
                ("element" | "lookup", Some((list, key))) => {
                    self.visit_expr(list);
                    self.look_up(key);
                }
                (name, _) => {
                    self.length |= name == "length";
                    visit_expr(self, expression);
                }
            },
            _ => visit_expr(self, expression),
        }
    }
}
