//! Follows one instance's expressions to the instances that they take values from.
//!
//! It evaluates only what selects: keys, indexes, `for` and conditions. Whatever it cannot follow is [`Traced::Lost`],
//! and the names that the plan lists serve instead.

use hcl_edit::expr::{Expression, ForExpr, ObjectKey, ObjectValue, Traversal, TraversalOperator, UnaryOperator};
use hcl_edit::structure::{Body, Structure};
use hcl_edit::template::Element;
use rustc_hash::{FxHashMap, FxHashSet};

use super::functions::{call, operate};
use super::traced::Traced;
use crate::base::text::Text;
use crate::matching::instances::{Instances, PlannedId};
use crate::matching::limits::{DEEPEST_TRACE, MOST_TRACE_STEPS};
use crate::model::address::{Address, Key, ModulePath, Segment, Target, without_keys};
use crate::model::sources::Sources;
use crate::model::value::Path;

pub struct Tracer<'t, 'a> {
    instances: &'t Instances<'a>,
    sources: &'t Sources,
    /// The instances of each resource and module call, by key.
    lists: FxHashMap<Target, Vec<(Key, Traced)>>,
    /// By module instance: what each `local.a`, `var.a`, resource and `for_each` has turned out to be.
    known: FxHashMap<(ModulePath, String), Traced>,
    /// Thousands of instances may read one long list.
    attributes: FxHashMap<(PlannedId, Text), Traced>,
    /// The blocks with imports, which are no planned instances.
    imported: FxHashSet<Target>,
    depth: usize,
    steps: usize,
}

/// Where an expression stands.
#[derive(Clone)]
struct Scope {
    module: ModulePath,
    /// The repeated block around it, and this instance's key.
    block: Option<(Target, Key)>,
    /// The names that `for` and `dynamic` bind, innermost last.
    names: Vec<(String, Traced)>,
}

impl<'t, 'a> Tracer<'t, 'a> {
    pub fn new(instances: &'t Instances<'a>) -> Self {
        let sources = &instances.plan.sources;
        let mut lists = FxHashMap::<_, Vec<(Key, Traced)>>::default();
        for (id, address) in instances.planned.iter_enumerated().map(|(id, own)| (id, own.address())) {
            for (level, key) in address.keys().enumerate() {
                let list = lists.entry(address.list_at(level)).or_default();
                if list.last().is_none_or(|(last, _)| last != key) {
                    let module = address.module.get(..=level).map(|path| Traced::Module(path.into()));
                    list.push((key.clone(), module.unwrap_or(Traced::Instance(id))));
                }
            }
        }
        let imports = instances.plan.changes.iter().filter(|change| change.is_import);
        let imported = imports.map(|change| Target::Resource(change.address.block())).collect();
        let (known, attributes) = Default::default();
        Self { instances, sources, lists, imported, known, attributes, depth: 0, steps: 0 }
    }

    /// The instances that one attribute takes values from, if the code shows them all.
    pub fn sources_of(&mut self, planned: PlannedId, attribute: &str) -> Option<Vec<PlannedId>> {
        let address = self.instances.planned[planned].address();
        let body = self.sources.block(&Target::Resource(address.block()))?;
        let block = Some((Target::Resource(address.resource()), address.key.clone()));
        let scope = Scope { module: address.module.clone(), block, names: Vec::new() };
        let traced = match attribute {
            "replace_triggered_by" => self.body(&body.get_blocks("lifecycle").next()?.body, Some(attribute), &scope),
            _ => self.body(body, Some(attribute), &scope),
        };
        if let Traced::From(sources) = traced { Some(sources.to_vec()) } else { None }
    }

    /// The texts of a counted list's items: one column for each field, or one for plain items.
    pub fn columns(&mut self, list: &Target, counted: &Expression) -> Vec<Vec<Text>> {
        let scope = Scope { module: list.parent().into(), block: None, names: Vec::new() };
        let items = self.evaluate(counted, &scope).items().unwrap_or_default();
        let fields =
            items.first().and_then(Traced::entries).unwrap_or_default().into_iter().map(|(field, _)| Some(field));
        let column = |field: Option<Traced>| {
            let cell = |item: &Traced| {
                field.as_ref().map_or_else(|| item.clone(), |field| self.select(item.clone(), field)).text()
            };
            items.iter().map(cell).collect()
        };
        std::iter::once(None).chain(fields).filter_map(column).collect()
    }

    /// All that a body sets, or all that it sets under one name.
    fn body(&mut self, body: &Body, wanted: Option<&str>, scope: &Scope) -> Traced {
        let is_wanted = |name: &str| wanted.is_none_or(|wanted| wanted == name);
        let mut parts = Vec::new();
        for structure in body {
            match structure {
                Structure::Attribute(own) if is_wanted(&own.key) => parts.push(self.evaluate(&own.value, scope)),
                Structure::Block(block) if block.has_ident("dynamic") => {
                    if let Some(name) = block.labels.first().filter(|name| is_wanted(name)) {
                        parts.push(self.dynamic(name, &block.body, scope).unwrap_or(Traced::Lost));
                    }
                }
                Structure::Block(block) if is_wanted(&block.ident) => parts.push(self.body(&block.body, None, scope)),
                _ => {}
            }
        }
        Traced::mixing(&parts)
    }

    fn dynamic(&mut self, name: &str, body: &Body, scope: &Scope) -> Option<Traced> {
        let iterator =
            body.get_attribute("iterator").map_or(Some(name), |own| Some(own.value.as_variable()?.as_str()))?;
        let (content, mut parts) = (&body.get_blocks("content").next()?.body, Vec::new());
        for (key, value) in self.evaluate(&body.get_attribute("for_each")?.value, scope).entries()? {
            let mut scope = scope.clone();
            scope.names.push((iterator.into(), Traced::map([("key".into(), key), ("value".into(), value)])));
            parts.push(self.body(content, None, &scope));
        }
        Some(Traced::mixing(&parts))
    }

    fn evaluate(&mut self, expression: &Expression, scope: &Scope) -> Traced {
        self.steps += 1;
        if self.depth > DEEPEST_TRACE || self.steps > MOST_TRACE_STEPS * (self.instances.planned.len() + 100) {
            return Traced::Lost;
        }
        self.depth += 1;
        let traced = self.evaluate_here(expression, scope).unwrap_or(Traced::Lost);
        self.depth -= 1;
        traced
    }

    fn evaluate_here(&mut self, expression: &Expression, scope: &Scope) -> Option<Traced> {
        Some(match expression {
            Expression::Null(_) => Traced::Null,
            Expression::Bool(flag) => Traced::Bool(*flag.value()),
            Expression::Number(number) => Traced::Number(number.as_f64()?),
            Expression::String(text) => Traced::Text(text.as_str().into()),
            Expression::Array(items) => Traced::List(items.iter().map(|item| self.evaluate(item, scope)).collect()),
            Expression::Object(object) => {
                let entry = |(key, value): (&ObjectKey, &ObjectValue)| {
                    let key = match key {
                        ObjectKey::Ident(name) => name.as_str().into(),
                        ObjectKey::Expression(key) => self.evaluate(key, scope).text()?,
                    };
                    Some((key, self.evaluate(value.expr(), scope)))
                };
                Traced::map(object.iter().map(entry).collect::<Option<Vec<_>>>()?)
            }
            Expression::StringTemplate(template) => self.template(template.iter(), scope)?,
            Expression::HeredocTemplate(heredoc) => Traced::mixing([&self.template(heredoc.template.iter(), scope)?]),
            Expression::Parenthesis(inner) => self.evaluate(inner.inner(), scope),
            Expression::Variable(name) => scope.names.iter().rfind(|(own, _)| own == name.as_str())?.1.clone(),
            Expression::Conditional(own) => match self.evaluate(&own.cond_expr, scope) {
                Traced::Bool(holds) => self.evaluate(if holds { &own.true_expr } else { &own.false_expr }, scope),
                test => Traced::choosing(&[
                    test,
                    self.evaluate(&own.true_expr, scope),
                    self.evaluate(&own.false_expr, scope),
                ]),
            },
            Expression::FuncCall(own) => {
                let mut arguments: Vec<_> = own.args.iter().map(|argument| self.evaluate(argument, scope)).collect();
                if !matches!(own.name.name.as_str(), "element" | "lookup" | "length" | "try") {
                    self.steps += arguments.iter().map(Traced::size).sum::<usize>();
                }
                if own.args.expand_final() {
                    let last = arguments.pop()?.items()?;
                    arguments.extend(last);
                }
                call(if own.name.is_namespaced() { "" } else { &own.name.name }, &arguments)
            }
            Expression::Traversal(traversal) => self.traverse(traversal, scope)?,
            Expression::UnaryOp(own) => match (own.operator.value(), self.evaluate(&own.expr, scope)) {
                (UnaryOperator::Not, Traced::Bool(flag)) => Traced::Bool(!flag),
                (_, other) => Traced::mixing([&other]),
            },
            Expression::BinaryOp(own) => operate(
                *own.operator.value(),
                &self.evaluate(&own.lhs_expr, scope),
                &self.evaluate(&own.rhs_expr, scope),
            ),
            Expression::ForExpr(own) => self.repeat(own, scope)?,
        })
    }

    fn template<'e>(&mut self, elements: impl Iterator<Item = &'e Element>, scope: &Scope) -> Option<Traced> {
        let part = |element: &Element| match element {
            Element::Literal(text) => Some(Traced::Text(text.as_str().into())),
            Element::Interpolation(own) => Some(self.evaluate(&own.expr, scope)),
            Element::Directive(_) => None,
        };
        let mut parts: Vec<Traced> = elements.map(part).collect::<Option<_>>()?;
        if parts.len() == 1 {
            return parts.pop();
        }
        let text: Option<String> = parts.iter().map(|part| part.text().map(|text| text.to_string())).collect();
        Some(text.map_or_else(|| Traced::mixing(&parts), |text| Traced::Text(text.as_str().into())))
    }

    fn repeat(&mut self, own: &ForExpr, scope: &Scope) -> Option<Traced> {
        let (mut inner, mut results) = (scope.clone(), Vec::new());
        for (key, value) in self.evaluate(&own.intro.collection_expr, scope).entries().filter(|_| !own.grouping)? {
            inner.names.truncate(scope.names.len());
            inner.names.extend(own.intro.key_var.as_ref().map(|name| (name.to_string(), key)));
            inner.names.push((own.intro.value_var.to_string(), value));
            match own.cond.as_ref().map(|condition| self.evaluate(&condition.expr, &inner)) {
                None | Some(Traced::Bool(true)) => {}
                Some(Traced::Bool(false)) => continue,
                // A map with entries too many still gives the right one for a key that is there.
                Some(_) if own.key_expr.is_some() => {}
                Some(_) => return None,
            }
            let key = own.key_expr.as_ref().map(|key| self.evaluate(key, &inner).text());
            results.push((key, self.evaluate(&own.value_expr, &inner)));
        }
        if own.key_expr.is_none() {
            return Some(Traced::List(results.into_iter().map(|(_, value)| value).collect()));
        }
        let count = results.len();
        let map =
            Traced::map(results.into_iter().map(|(key, value)| Some((key??, value))).collect::<Option<Vec<_>>>()?);
        matches!(&map, Traced::Map(entries) if entries.len() == count).then_some(map)
    }

    fn traverse(&mut self, traversal: &Traversal, scope: &Scope) -> Option<Traced> {
        let operators: Vec<&TraversalOperator> = traversal.operators.iter().map(|own| own.value()).collect();
        let root =
            traversal.expr.as_variable().filter(|root| scope.names.iter().all(|(name, _)| name != root.as_str()));
        match (root, operators.as_slice()) {
            (Some(root), [TraversalOperator::GetAttr(name), rest @ ..]) => {
                let start = self.named(root, name, scope)?;
                Some(self.apply(start, rest, scope))
            }
            (Some(_), _) => None,
            (None, all) => {
                let start = self.evaluate(&traversal.expr, scope);
                Some(self.apply(start, all, scope))
            }
        }
    }

    fn apply(&mut self, value: Traced, operators: &[&TraversalOperator], scope: &Scope) -> Traced {
        let Some((first, rest)) = operators.split_first() else { return value };
        let key = match first {
            TraversalOperator::GetAttr(name) => Traced::Text(name.as_str().into()),
            TraversalOperator::Index(index) => self.evaluate(index, scope),
            TraversalOperator::LegacyIndex(index) => Traced::Number(*index.value() as f64),
            splat => {
                // `a.*.b[0]` indexes the list, and `a[*].b[0]` each item.
                let is_inside = |own: &&&TraversalOperator| {
                    matches!(splat, TraversalOperator::FullSplat(_)) || !matches!(own, TraversalOperator::Index(_))
                };
                let (inside, after) = rest.split_at(rest.iter().take_while(is_inside).count());
                let Traced::List(items) = value else { return Traced::choosing([&value]) };
                self.steps += items.len();
                let list = items.iter().map(|item| self.apply(item.clone(), inside, scope)).collect();
                return self.apply(Traced::List(list), after, scope);
            }
        };
        let selected = self.select(value, &key);
        self.apply(selected, rest, scope)
    }

    fn select(&mut self, value: Traced, key: &Traced) -> Traced {
        let known = match (&value, key.text()) {
            (Traced::List(items), _) => key.position().and_then(|index| items.get(index).cloned()),
            (Traced::Map(entries), Some(key)) => Some(entries.get(&key).cloned().unwrap_or_else(Traced::plain)),
            (Traced::Instance(planned), Some(name)) => Some(self.attribute(*planned, &name)),
            (Traced::Module(path), Some(name)) => self.remembered(path, format!("output.{name}"), |tracer, scope| {
                Some(tracer.evaluate(tracer.sources.output(&without_keys(path), &name)?, scope))
            }),
            (Traced::From(sources), Some(_)) if sources.len() == 1 => Some(value.clone()),
            _ => None,
        };
        known.unwrap_or_else(|| Traced::choosing([&value, key]))
    }

    /// A value that the code sets is known whichever object ends up there.
    fn attribute(&mut self, planned: PlannedId, name: &Text) -> Traced {
        let instances = self.instances;
        let find = || {
            let is_hidden = instances.mask(planned).hidden.contains(Path::ROOT.child(name));
            let value = instances.planned[planned].value().get(name).filter(|own| !is_hidden && !own.has_unknown());
            value.map_or_else(|| Traced::From([planned].into()), Traced::of_value)
        };
        self.attributes.entry((planned, name.clone())).or_insert_with(find).clone()
    }

    /// The value of `root.name`.
    fn named(&mut self, root: &str, name: &str, scope: &Scope) -> Option<Traced> {
        let (module, label) = (&scope.module, format!("{root}.{name}"));
        match (root, name) {
            ("each", "key") | ("count", "index") => Some(Traced::of_key(&scope.block.as_ref()?.1)),
            ("each", _) => self.each_value(scope),
            ("path" | "terraform" | "tofu", _) => Some(Traced::plain()),
            ("data" | "ephemeral" | "self", _) => None,
            ("local", _) => self.remembered(module, label, |tracer, scope| {
                Some(tracer.evaluate(tracer.sources.local(&without_keys(module), name)?, scope))
            }),
            ("var", _) => self.remembered(module, label, |tracer, _| tracer.variable(module, name)),
            ("module", _) => {
                let call = module.iter().cloned().chain([Segment { name: name.into(), key: Key::None }]);
                self.remembered(module, label, |tracer, scope| tracer.call(call.collect(), scope))
            }
            _ => {
                let resource = || Target::Resource(Address::of_block(module.clone(), root.into(), name.into()));
                self.remembered(module, label, |tracer, _| tracer.list(&resource()))
            }
        }
    }

    fn remembered(
        &mut self,
        module: &ModulePath,
        label: String,
        find: impl FnOnce(&mut Self, &Scope) -> Option<Traced>,
    ) -> Option<Traced> {
        let key = (module.clone(), label);
        if !self.known.contains_key(&key) {
            let found = find(self, &Scope { module: module.clone(), block: None, names: Vec::new() });
            self.known.insert(key.clone(), found.unwrap_or(Traced::Lost));
        }
        self.known.get(&key).cloned()
    }

    /// The plan shows only the module instances that have resources, so the code is asked first.
    fn call(&mut self, path: ModulePath, scope: &Scope) -> Option<Traced> {
        let body = self.sources.block(&Target::Module(without_keys(&path)))?;
        let instance = |key: Key| {
            let mut path = path.to_vec();
            path.last_mut().into_iter().for_each(|last| last.key = key.clone());
            Traced::Module(path.into())
        };
        let [for_each, count] =
            ["for_each", "count"].map(|name| body.get_attribute(name).map(|own| self.evaluate(&own.value, scope)));
        match (for_each, count.as_ref().map(Traced::position)) {
            (None, None) => Some(instance(Key::None)),
            (Some(Traced::Map(entries)), _) => {
                Some(Traced::map(entries.keys().map(|key| (key.clone(), instance(Key::Name(key.clone()))))))
            }
            (_, Some(Some(count))) if count <= self.instances.planned.len() => {
                Some(Traced::List((0..count as u64).map(Key::Index).map(instance).collect()))
            }
            _ => self.list(&Target::Module(path)),
        }
    }

    /// `None` if the plan does not list all of its instances.
    fn list(&self, list: &Target) -> Option<Traced> {
        let entries =
            self.lists.get(list).filter(|_| !self.instances.plan.is_partial && !self.instances.plan.errored)?;
        let is_imported = self.imported.contains(&list.block());
        Some(match entries.first()? {
            (Key::None, only) => only.clone(),
            _ if is_imported => return None,
            (Key::Index(_), _) if entries.last()?.0 != Key::Index(entries.len() as u64 - 1) => return None,
            (Key::Index(_), _) => Traced::List(entries.iter().map(|(_, own)| own.clone()).collect()),
            (Key::Name(_), _) => {
                Traced::map(entries.iter().filter_map(|(key, own)| Some((key.name()?.clone(), own.clone()))))
            }
        })
    }

    fn variable(&mut self, module: &[Segment], name: &str) -> Option<Traced> {
        let Some((last, parent)) = module.split_last() else {
            return Some(self.instances.plan.variables.get(name).map_or_else(Traced::plain, Traced::of_value));
        };
        let call = self.sources.block(&Target::Module(without_keys(module)))?;
        let Some(argument) = call.get_attribute(name) else { return Some(Traced::plain()) };
        let list = parent.iter().cloned().chain([Segment { name: last.name.clone(), key: Key::None }]);
        let block = Some((Target::Module(list.collect()), last.key.clone()));
        Some(self.evaluate(&argument.value, &Scope { module: parent.into(), block, names: Vec::new() }))
    }

    fn each_value(&mut self, scope: &Scope) -> Option<Traced> {
        let (list, key) = scope.block.as_ref()?;
        let for_each = &self.sources.block(&list.block())?.get_attribute("for_each")?.value;
        if for_each.as_func_call().is_some_and(|own| own.name.name.as_str() == "toset") {
            return Some(Traced::of_key(key));
        }
        match self.remembered(&scope.module, format!("for_each {list}"), |tracer, scope| {
            Some(tracer.evaluate(for_each, scope))
        })? {
            Traced::Map(entries) => entries.get(key.name()?).cloned(),
            // A variable's set is a list in the plan.
            Traced::List(_) => Some(Traced::of_key(key)),
            other => Some(Traced::choosing([&other])),
        }
    }
}
