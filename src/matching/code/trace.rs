//! Follows one instance's expressions to the instances that they take values from.
//!
//! For `subnet_id = aws_subnet.this[each.key].id`, the plan says only that some `aws_subnet.this` is used. The tracer
//! says which. It evaluates only what selects: keys, indexes, `for` and conditions. Whatever it cannot follow is
//! [`Traced::Lost`], and then the plan's references serve instead.

use rustc_hash::{FxHashMap, FxHashSet};

use super::functions::{call, operate};
use super::traced::Traced;
use crate::address::{Address, Key, ModulePath, Segment, Target, without_keys};
use crate::base::text::Text;
use crate::code::{Block as CodeBlock, Code, Kind, Loop, Node, Step, StepKind, Symbol, child};
use crate::matching::instances::{Instances, PlannedId};
use crate::matching::limits::{MAX_TRACE_DEPTH, MAX_TRACE_STEPS};
use crate::model::value::Path;

pub struct Tracer<'t, 'a> {
    instances: &'t Instances<'a>,
    code: &'t Code,
    /// The instances of each resource and module call, by key.
    lists: FxHashMap<Target, Vec<(Key, Traced)>>,
    /// The value that each `local.a`, `var.a`, resource and `for_each` has in each module instance, once it is traced.
    known: FxHashMap<(ModulePath, String), Traced>,
    /// The attributes that have been traced. They are cached, since thousands of instances may read one long list.
    attributes: FxHashMap<(PlannedId, Text), Traced>,
    /// The blocks with imports. An import is not among the planned instances, so such a block's list would have gaps.
    imported: FxHashSet<Target>,
    depth: usize,
    steps: usize,
}

/// Where an expression stands.
#[derive(Clone)]
struct Scope {
    module: ModulePath,
    /// The repeated block around it, and this instance's key.
    instance: Option<(Target, Key)>,
    /// The names that `for` and `dynamic` bind, innermost last.
    names: Vec<(String, Traced)>,
}

impl Scope {
    fn of(module: &[Segment]) -> Self {
        Self { module: module.into(), instance: None, names: Vec::new() }
    }

    fn bound(&self, name: &str) -> Option<&Traced> {
        self.names.iter().rfind(|(bound, _)| bound == name).map(|(_, value)| value)
    }
}

impl<'t, 'a> Tracer<'t, 'a> {
    pub fn new(instances: &'t Instances<'a>) -> Self {
        let code = &instances.plan.code;
        let mut lists = FxHashMap::<_, Vec<(Key, Traced)>>::default();
        for (id, address) in instances.planned.iter_enumerated().map(|(id, planned)| (id, planned.address())) {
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
        Self { instances, code, lists, imported, known, attributes, depth: 0, steps: 0 }
    }

    /// The instances that one attribute takes values from, if the code shows them all.
    pub fn sources_of(&mut self, planned: PlannedId, attribute: &str) -> Option<Vec<PlannedId>> {
        let address = self.instances.planned[planned].address();
        let block = self.code.declaration(&Symbol::of_resource(address))?;
        let block = if attribute == "replace_triggered_by" { block.nested("lifecycle")? } else { block };
        let instance = Some((Target::Resource(address.resource()), address.key.clone()));
        let scope = Scope { instance, ..Scope::of(&address.module) };
        let traced = self.body(block, Some(attribute), &scope);
        if let Traced::From(sources) = traced { Some(sources.to_vec()) } else { None }
    }

    /// The texts of a counted list's items. Plain items give one list of texts, and objects give one for each of their
    /// fields.
    pub fn columns(&mut self, list: &Target, counted: &Node) -> Vec<Vec<Text>> {
        let items = self.evaluate(counted, &Scope::of(list.parent())).items().unwrap_or_default();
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

    /// Traces all that a block sets, or only what it sets under the name `wanted`.
    fn body(&mut self, block: &CodeBlock, wanted: Option<&str>, scope: &Scope) -> Traced {
        let is_wanted = |name: &str| wanted.is_none_or(|wanted| wanted == name);
        let arguments = block.arguments.iter().filter(|argument| is_wanted(&argument.name));
        let mut parts: Vec<_> = arguments.map(|argument| self.evaluate(&argument.value, scope)).collect();
        for nested in block.blocks.iter().filter(|nested| is_wanted(nested.attribute())) {
            parts.push(match nested.kind.as_str() {
                "dynamic" => self.dynamic(nested, scope).unwrap_or(Traced::Lost),
                _ => self.body(nested, None, scope),
            });
        }
        Traced::made_from_all(&parts)
    }

    fn dynamic(&mut self, block: &CodeBlock, scope: &Scope) -> Option<Traced> {
        let iterator = block.value("iterator").map_or(block.attribute(), Node::code);
        let mut parts = Vec::new();
        for (key, value) in self.evaluate(block.value("for_each")?, scope).entries()? {
            let mut scope = scope.clone();
            scope.names.push((iterator.into(), Traced::map([("key".into(), key), ("value".into(), value)])));
            parts.push(self.body(block.nested("content")?, None, &scope));
        }
        Some(Traced::made_from_all(&parts))
    }

    fn evaluate(&mut self, expression: &Node, scope: &Scope) -> Traced {
        self.steps += 1;
        if self.depth > MAX_TRACE_DEPTH || self.steps > MAX_TRACE_STEPS * (self.instances.planned.len() + 100) {
            return Traced::Lost;
        }
        self.depth += 1;
        let traced = self.evaluate_within_limits(expression, scope).unwrap_or(Traced::Lost);
        self.depth -= 1;
        traced
    }

    fn evaluate_all(&mut self, expressions: &[Node], scope: &Scope) -> Vec<Traced> {
        expressions.iter().map(|expression| self.evaluate(expression, scope)).collect()
    }

    fn evaluate_within_limits(&mut self, node: &Node, scope: &Scope) -> Option<Traced> {
        let children = &node.children[..];
        Some(match &node.kind {
            Kind::Constant => node.code().parse().map_or(Traced::Null, Traced::Bool),
            Kind::Number => Traced::Number(node.code().parse().ok()?),
            Kind::Word => Traced::Text(node.code().into()),
            Kind::Name => scope.bound(node.code())?.clone(),
            Kind::Parentheses | Kind::Wrapped => self.evaluate(&children[0], scope),
            Kind::Template(_) => self.template(node, scope),
            Kind::IfDirective | Kind::For(_, Loop::Text | Loop::Groups) => return None,
            Kind::For(names, result) => self.repeat(node, names, *result == Loop::Map, scope)?,
            Kind::List => Traced::List(self.evaluate_all(children, scope).into()),
            Kind::Object => {
                let entry = |(key, value)| Some((self.evaluate(key, scope).text()?, self.evaluate(value, scope)));
                Traced::map(node.entries().map(entry).collect::<Option<Vec<_>>>()?)
            }
            Kind::Conditional => match self.evaluate(&children[0], scope) {
                Traced::Bool(holds) => self.evaluate(&children[if holds { 1 } else { 2 }], scope),
                condition => Traced::one_of(self.evaluate_all(&children[1..], scope).iter().chain([&condition])),
            },
            Kind::Call(function) | Kind::ExpandedCall(function) => {
                let mut arguments = self.evaluate_all(children, scope);
                // These four take the same time whatever the size of the list.
                if !matches!(function.as_str(), "element" | "lookup" | "length" | "try") {
                    self.steps += arguments.iter().map(Traced::size).sum::<usize>();
                }
                if matches!(node.kind, Kind::ExpandedCall(_)) {
                    let last = arguments.pop()?.items()?;
                    arguments.extend(last);
                }
                call(function, &arguments)
            }
            Kind::Operation(operator) => operate(operator, &self.evaluate_all(children, scope)),
            Kind::Path(steps) => match node.leading_names()[..] {
                [kind, name, ..] if scope.bound(kind).is_none() => {
                    let start = self.named(kind, name, scope)?;
                    self.apply(start, &steps[1..], scope)
                }
                _ => {
                    let start = self.evaluate(&children[0], scope);
                    self.apply(start, steps, scope)
                }
            },
        })
    }

    fn template(&mut self, template: &Node, scope: &Scope) -> Traced {
        let values = self.evaluate_all(&template.children, scope);
        let text = || {
            let mut literals = template.literal_texts()?.into_iter();
            values.iter().try_fold(literals.next()?, |text, value| Some(text + &value.text()? + &literals.next()?))
        };
        text().map_or_else(|| Traced::made_from_all(&values), |text| Traced::Text(text.as_str().into()))
    }

    /// Evaluates a `for` expression.
    fn repeat(&mut self, node: &Node, names: &[String], makes_map: bool, scope: &Scope) -> Option<Traced> {
        let (mut inner, mut keys, mut values) = (scope.clone(), Vec::new(), Vec::new());
        for (key, value) in self.evaluate(&node.children[0], scope).entries()? {
            inner.names.truncate(scope.names.len());
            inner.names.extend(names.iter().cloned().rev().zip([value, key]));
            match node.filter().map(|filter| self.evaluate(filter, &inner)) {
                None | Some(Traced::Bool(true)) => {}
                Some(Traced::Bool(false)) => continue,
                // If the filter is not known, a map includes the entry. An extra entry does no harm, since the code
                // looks up only the keys that really exist.
                Some(_) if makes_map => {}
                Some(_) => return None,
            }
            if makes_map {
                keys.push(self.evaluate(&node.children[1], &inner).text()?);
            }
            values.push(self.evaluate(&node.children[if makes_map { 2 } else { 1 }], &inner));
        }
        if !makes_map {
            return Some(Traced::List(values.into()));
        }
        // If two entries have one key, an unknown filter drops one of them, and we cannot tell which.
        let count = keys.len();
        Some(Traced::map(keys.into_iter().zip(values))).filter(|map| map.size() == count)
    }

    fn apply(&mut self, value: Traced, steps: &[Step], scope: &Scope) -> Traced {
        let Some((first, rest)) = steps.split_first() else { return value };
        let key = match &first.kind {
            StepKind::Attribute(name) => Traced::Text(name.as_str().into()),
            StepKind::Index(index) | StepKind::LegacyIndex(index) => self.evaluate(index, scope),
            StepKind::Splat | StepKind::LegacySplat => {
                let Traced::List(items) = value else { return Traced::one_of([&value]) };
                let (for_each_item, for_the_list) = first.split_after_splat(rest);
                self.steps += items.len();
                let list = items.iter().map(|item| self.apply(item.clone(), for_each_item, scope)).collect();
                return self.apply(Traced::List(list), for_the_list, scope);
            }
        };
        let selected = self.select(value, &key);
        self.apply(selected, rest, scope)
    }

    /// Takes an item, an attribute or an output from a value.
    fn select(&mut self, value: Traced, key: &Traced) -> Traced {
        let known = match (&value, key.text()) {
            (Traced::List(items), _) => key.position().and_then(|index| items.get(index).cloned()),
            (Traced::Map(entries), Some(key)) => {
                Some(entries.get(&key).cloned().unwrap_or_else(Traced::unknown_without_source))
            }
            (Traced::Instance(planned), Some(name)) => Some(self.attribute(*planned, &name)),
            (Traced::Module(path), Some(name)) => self.remembered(path, format!("output.{name}"), |tracer, scope| {
                let output = tracer.code.declaration(&Symbol::new(path, format!("output.{name}")))?;
                Some(tracer.evaluate(output.value("value")?, scope))
            }),
            (Traced::From(sources), Some(_)) if sources.len() == 1 => Some(value.clone()),
            _ => None,
        };
        known.unwrap_or_else(|| Traced::one_of([&value, key]))
    }

    /// A value that the code sets is known, whichever object ends up at the instance. Any other comes from that object.
    fn attribute(&mut self, planned: PlannedId, name: &Text) -> Traced {
        let instances = self.instances;
        let find = || {
            let is_skipped_or_unknown = instances.mask(planned).skipped_or_unknown.contains(Path::ROOT.child(name));
            let value = instances.planned[planned]
                .value()
                .get(name)
                .filter(|value| !is_skipped_or_unknown && !value.has_unknown());
            value.map_or_else(|| Traced::From([planned].into()), Traced::of_value)
        };
        self.attributes.entry((planned, name.clone())).or_insert_with(find).clone()
    }

    /// The value of `root.name`.
    fn named(&mut self, root: &str, name: &str, scope: &Scope) -> Option<Traced> {
        let (module, name_in_code) = (&scope.module, format!("{root}.{name}"));
        match (root, name) {
            ("each", "key") | ("count", "index") => Some(Traced::of_key(&scope.instance.as_ref()?.1)),
            ("each", _) => self.each_value(scope),
            ("path" | "terraform" | "tofu", _) => Some(Traced::unknown_without_source()),
            ("data" | "ephemeral" | "self", _) => None,
            ("local", _) => self.remembered(module, name_in_code, |tracer, scope| {
                Some(tracer.evaluate(tracer.code.value_behind(&without_keys(module), root, name)?.node, scope))
            }),
            ("var", _) => self.remembered(module, name_in_code, |tracer, _| tracer.variable(module, name)),
            ("module", _) => {
                self.remembered(module, name_in_code, |tracer, scope| tracer.call(child(module, name), scope))
            }
            _ => {
                let resource = || Target::Resource(Address::of_block(module.clone(), root.into(), name.into()));
                self.remembered(module, name_in_code, |tracer, _| tracer.list(&resource()))
            }
        }
    }

    /// Traces what `name_in_code` names in a module instance once, and keeps the result.
    fn remembered(
        &mut self,
        module: &ModulePath,
        name_in_code: String,
        find: impl FnOnce(&mut Self, &Scope) -> Option<Traced>,
    ) -> Option<Traced> {
        let key = (module.clone(), name_in_code);
        if !self.known.contains_key(&key) {
            let found = find(self, &Scope::of(module));
            self.known.insert(key.clone(), found.unwrap_or(Traced::Lost));
        }
        self.known.get(&key).cloned()
    }

    /// The instances of a module call. The plan shows only those that have resources, so the code is asked first.
    fn call(&mut self, path: ModulePath, scope: &Scope) -> Option<Traced> {
        let block = self.code.declaration(&Symbol::of_call(&path))?;
        let instance = |key: Key| {
            let mut path = path.to_vec();
            path.last_mut().into_iter().for_each(|last| last.key = key.clone());
            Traced::Module(path.into())
        };
        let [for_each, count] =
            ["for_each", "count"].map(|name| block.value(name).map(|value| self.evaluate(value, scope)));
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

    /// The instances of a resource or a module call. `None` if the plan does not list all of them.
    fn list(&self, list: &Target) -> Option<Traced> {
        let entries =
            self.lists.get(list).filter(|_| !self.instances.plan.is_partial && !self.instances.plan.errored)?;
        let is_imported = self.imported.contains(&list.block());
        Some(match entries.first()? {
            (Key::None, only) => only.clone(),
            _ if is_imported => return None,
            (Key::Index(_), _) if entries.last()?.0 != Key::Index(entries.len() as u64 - 1) => return None,
            (Key::Index(_), _) => Traced::List(entries.iter().map(|(_, instance)| instance.clone()).collect()),
            (Key::Name(_), _) => {
                Traced::map(entries.iter().filter_map(|(key, instance)| Some((key.name()?.clone(), instance.clone()))))
            }
        })
    }

    fn variable(&mut self, module: &[Segment], name: &str) -> Option<Traced> {
        let Some((last, parent)) = module.split_last() else {
            return Some(
                self.instances.plan.variables.get(name).map_or_else(Traced::unknown_without_source, Traced::of_value),
            );
        };
        let call = self.code.declaration(&Symbol::of_call(module))?;
        let Some(argument) = call.value(name) else { return Some(Traced::unknown_without_source()) };
        let instance = Some((Target::Module(child(parent, &last.name)), last.key.clone()));
        Some(self.evaluate(argument, &Scope { instance, ..Scope::of(parent) }))
    }

    fn each_value(&mut self, scope: &Scope) -> Option<Traced> {
        let (list, key) = scope.instance.as_ref()?;
        let for_each = self.code.block(list)?.value("for_each")?;
        if for_each.bare().call("toset").is_some() {
            return Some(Traced::of_key(key));
        }
        match self.remembered(&scope.module, format!("for_each {list}"), |tracer, scope| {
            Some(tracer.evaluate(for_each, scope))
        })? {
            Traced::Map(entries) => entries.get(key.name()?).cloned(),
            // A variable's set is a list in the plan.
            Traced::List(_) => Some(Traced::of_key(key)),
            unknown => Some(Traced::one_of([&unknown])),
        }
    }
}
