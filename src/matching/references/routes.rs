//! Follows a block's arguments to the blocks that they refer to, through module variables and outputs.
//!
//! This uses only the plan, which lists the names in each expression and not the expression itself. For
//! `subnet_id = aws_subnet.a[each.key].id` it lists `aws_subnet.a` and `each.key`. It lists nothing for local values.

use rustc_hash::FxHashSet;

use crate::address::{Address, Key, Segment};
use crate::base::text::Text;
use crate::matching::limits::MAX_STEPS;
use crate::model::configuration::{Argument, Module, Resource};
use crate::model::plan::Plan;
use crate::model::reference::Reference;
use crate::model::value::Value;

/// Says how to get one key of the target from the referrer's address. The number is a level, which is a position in
/// [`Address::keys`]: 0 is the outermost module call, and the last is the resource.
#[derive(Clone)]
pub enum Selector<'a> {
    /// The key is a constant, as in `a[0]`.
    Fixed(Key),
    /// The referrer and the target lie in the same instance of the module at this level.
    SameModuleInstance(usize),
    /// The key is the referrer's key at this level, as in `a[each.key]` and `a[count.index]`.
    SameKey(usize),
    /// The referrer's key is looked up in a variable whose value the plan has, as in `a[var.zones[each.key]]`. For
    /// `a[each.value.zone]`, the field is `zone`.
    LookedUp {
        table: &'a Value,
        level: usize,
        field: Option<Text>,
    },
    Unknown,
}

/// A reference from an attribute of one block to another block.
#[derive(Clone)]
pub struct Route<'a> {
    pub attribute: Text,
    pub target: Address,
    /// There is one selector for each level of the target's address.
    pub selectors: Vec<Selector<'a>>,
}

/// The references of one block.
#[derive(Default)]
pub struct Routes<'a> {
    pub known: Vec<Route<'a>>,
    /// The attributes that use a local value or a data source, and so may have references that the plan does not show.
    pub with_unlisted_references: FxHashSet<Text>,
}

impl Routes<'_> {
    /// The attributes that refer to a resource, or may do so.
    pub fn attributes(&self) -> FxHashSet<Text> {
        self.known.iter().map(|route| &route.attribute).chain(&self.with_unlisted_references).cloned().collect()
    }
}

pub fn routes<'a>(plan: &'a Plan, block: &Address, resource: &'a Resource) -> Routes<'a> {
    let mut routes = Routes::default();
    for argument in &resource.arguments {
        let mut walk = Walk { plan, attribute: &argument.attribute, routes: &mut routes, steps: 0 };
        walk.follow(&Scope::around(&block.module, resource.repetition.as_deref()), &argument.references);
    }
    routes
}

/// The place in the configuration where an expression stands.
#[derive(Clone)]
struct Scope<'a> {
    module: Vec<Segment>,
    /// These select the instance of `module` that the referrer reaches.
    selectors: Vec<Selector<'a>>,
    /// The names in the `count` or `for_each` of the block around the expression.
    repetition: Option<&'a [Reference]>,
    /// Whether the referrer lies in this module or below it. That is false after following `module.net.id` into
    /// `module.net`, where `each.key` has nothing to do with the keys of the referrer.
    encloses_referrer: bool,
}

impl<'a> Scope<'a> {
    fn around(module: &[Segment], repetition: Option<&'a [Reference]>) -> Self {
        let selectors = (0..module.len()).map(Selector::SameModuleInstance).collect();
        Self { module: module.to_vec(), selectors, repetition, encloses_referrer: true }
    }
}

/// The search for the routes of one attribute.
struct Walk<'a, 'w> {
    plan: &'a Plan,
    attribute: &'w Text,
    routes: &'w mut Routes<'a>,
    steps: usize,
}

impl<'a> Walk<'a, '_> {
    fn follow(&mut self, scope: &Scope<'a>, references: &[Reference]) {
        let Some(module) = self.plan.configuration.module(&scope.module) else { return };
        for (at, reference) in references.iter().enumerate() {
            self.steps += 1;
            let following = &references[at + 1..];
            match reference {
                _ if self.steps > MAX_STEPS => return self.mark_as_unlisted(),
                Reference::Hidden(_) => self.mark_as_unlisted(),
                Reference::Resource { type_name, name, key } => {
                    if !module.resources.contains_key(&(type_name.clone(), name.clone())) {
                        continue;
                    }
                    let selector = self.selector(scope, key, following);
                    self.routes.known.push(Route {
                        attribute: self.attribute.clone(),
                        target: Address::of_block(scope.module.as_slice().into(), type_name.clone(), name.clone()),
                        selectors: [scope.selectors.as_slice(), &[selector]].concat(),
                    });
                }
                Reference::Module { name, key, output } => {
                    let Some(call) = module.calls.get(name) else { continue };
                    let mut inner = Scope { repetition: None, encloses_referrer: false, ..scope.clone() };
                    inner.selectors.push(self.selector(scope, key, following));
                    inner.module.push(Segment { name: name.clone(), key: Key::None });
                    self.follow_outputs(&inner, &call.module, output.as_ref());
                }
                Reference::Variable(name) => {
                    if let Some((outer, argument)) = self.argument(scope, name) {
                        self.follow(&outer, &argument.references);
                    }
                }
                // With `for_each = aws_subnet.a`, `each.value` is `aws_subnet.a[each.key]`.
                Reference::EachValue(_) => {
                    let plain = Scope { repetition: None, ..scope.clone() };
                    match scope.repetition.unwrap_or_default() {
                        [whole @ (Reference::Resource { .. } | Reference::Module { .. })] => {
                            self.follow(&plain, &[whole.clone(), Reference::EachKey]);
                        }
                        collection => self.follow(&plain, collection),
                    }
                }
                Reference::EachKey => {}
            }
        }
    }

    fn mark_as_unlisted(&mut self) {
        self.routes.with_unlisted_references.insert(self.attribute.clone());
    }

    /// After an index, as in `module.m[each.key].id`, the plan does not list the output. Any of them may then be meant.
    fn follow_outputs(&mut self, scope: &Scope<'a>, module: &Module, wanted: Option<&Text>) {
        match wanted {
            Some(name) => module.outputs.get(name).into_iter().for_each(|references| self.follow(scope, references)),
            None => module.outputs.values().for_each(|references| self.follow(scope, references)),
        }
    }

    /// Works out the target's key from the names that follow the target's name in the plan's `references` array. For
    /// `a[each.key]`, `following` starts with `each.key`.
    fn selector(&self, scope: &Scope<'a>, constant: &Key, following: &[Reference]) -> Selector<'a> {
        let level = scope.module.len();
        let looked_up = |table, field| Selector::LookedUp { table, level, field };
        match following {
            _ if *constant != Key::None => Selector::Fixed(constant.clone()),
            _ if !scope.encloses_referrer => Selector::Unknown,
            [Reference::EachKey, ..] => Selector::SameKey(level),
            [Reference::EachValue(field), ..] => match scope.repetition {
                Some([Reference::Variable(name)]) => match self.variable(scope, name) {
                    // In a `for_each` over a set, `each.value` is the key.
                    Some(Value::List(_)) if field.is_none() => Selector::SameKey(level),
                    table => table.map_or(Selector::Unknown, |table| looked_up(table, field.clone())),
                },
                _ => Selector::Unknown,
            },
            [Reference::Variable(name), Reference::EachKey, ..] => {
                self.variable(scope, name).map_or(Selector::Unknown, |table| looked_up(table, None))
            }
            [Reference::Variable(name), ..] => self
                .argument(scope, name)
                .map_or(Selector::Unknown, |(outer, argument)| self.selector(&outer, constant, &argument.references)),
            _ => Selector::Unknown,
        }
    }

    /// The argument that the module's call gives for a variable, and the scope of that call.
    fn argument(&self, scope: &Scope<'a>, name: &Text) -> Option<(Scope<'a>, &'a Argument)> {
        let (last, parent) = scope.module.split_last().filter(|_| scope.encloses_referrer)?;
        let call = self.plan.configuration.module(parent)?.calls.get(&last.name)?;
        let argument = call.argument(name)?;
        Some((Scope::around(parent, call.repetition.as_deref()), argument))
    }

    /// The value of a variable, if it is a root variable or a constant that is passed down.
    fn variable(&self, scope: &Scope<'a>, name: &Text) -> Option<&'a Value> {
        if scope.module.is_empty() {
            return self.plan.variables.get(&**name);
        }
        let (outer, argument) = self.argument(scope, name)?;
        match argument.references.as_slice() {
            [Reference::Variable(passed)] => self.variable(&outer, passed),
            _ => argument.constant.as_ref(),
        }
    }
}
