//! Follows a block's expressions, through variables and outputs, to the blocks that they refer to.

use rustc_hash::FxHashSet;

use crate::base::text::Text;
use crate::matching::limits::MOST_STEPS;
use crate::model::address::{Address, Key, Segment};
use crate::model::configuration::{Argument, Module, Resource};
use crate::model::plan::Plan;
use crate::model::reference::Reference;
use crate::model::value::Value;

/// How one key of the target follows from the referrer's address. A level indexes [`Address::keys`].
#[derive(Clone)]
pub enum Selector<'a> {
    Fixed(Key),
    /// Both lie in the same instance of this module.
    Enclosing(usize),
    /// The expression indexes by `each.key` or `count.index`.
    Own(usize),
    /// It looks the referrer's key up in a value that the plan holds.
    Listed {
        table: &'a Value,
        level: usize,
        field: Option<Text>,
    },
    Unknown,
}

#[derive(Clone)]
pub struct Route<'a> {
    pub attribute: Text,
    pub target: Address,
    pub selectors: Vec<Selector<'a>>,
}

#[derive(Default)]
pub struct Routes<'a> {
    pub known: Vec<Route<'a>>,
    /// Attributes that also pass through a local value or a data source.
    pub hidden: FxHashSet<Text>,
}

pub fn routes<'a>(plan: &'a Plan, block: &Address, code: &'a Resource) -> Routes<'a> {
    let mut routes = Routes::default();
    for argument in &code.arguments {
        let mut walk = Walk { plan, attribute: &argument.attribute, routes: &mut routes, steps: 0 };
        walk.follow(&Frame::around(&block.module, code.repetition.as_deref()), &argument.references);
    }
    routes
}

/// Where an expression stands.
#[derive(Clone)]
struct Frame<'a> {
    module: Vec<Segment>,
    selectors: Vec<Selector<'a>>,
    /// What the block around the expression repeats over.
    repetition: Option<&'a [Reference]>,
    /// False inside a module that was entered through an output, where the referrer's keys mean nothing.
    encloses_referrer: bool,
}

impl<'a> Frame<'a> {
    fn around(module: &[Segment], repetition: Option<&'a [Reference]>) -> Self {
        let selectors = (0..module.len()).map(Selector::Enclosing).collect();
        Self { module: module.to_vec(), selectors, repetition, encloses_referrer: true }
    }
}

struct Walk<'a, 'w> {
    plan: &'a Plan,
    attribute: &'w Text,
    routes: &'w mut Routes<'a>,
    steps: usize,
}

impl<'a> Walk<'a, '_> {
    fn follow(&mut self, frame: &Frame<'a>, references: &[Reference]) {
        let Some(module) = self.plan.configuration.module(&frame.module) else { return };
        for (at, reference) in references.iter().enumerate() {
            self.steps += 1;
            let following = &references[at + 1..];
            match reference {
                _ if self.steps > MOST_STEPS => return self.hide(),
                Reference::Hidden(_) => self.hide(),
                Reference::Resource { type_name, name, key } => {
                    if !module.resources.contains_key(&(type_name.clone(), name.clone())) {
                        continue;
                    }
                    let selector = self.selector(frame, key, following);
                    self.routes.known.push(Route {
                        attribute: self.attribute.clone(),
                        target: Address::of_block(frame.module.as_slice().into(), type_name.clone(), name.clone()),
                        selectors: [frame.selectors.as_slice(), &[selector]].concat(),
                    });
                }
                Reference::Module { name, key, output } => {
                    let Some(call) = module.calls.get(name) else { continue };
                    let mut inner = Frame { repetition: None, encloses_referrer: false, ..frame.clone() };
                    inner.selectors.push(self.selector(frame, key, following));
                    inner.module.push(Segment { name: name.clone(), key: Key::None });
                    self.follow_outputs(&inner, &call.module, output.as_ref());
                }
                Reference::Variable(name) => {
                    if let Some((outer, argument)) = self.argument(frame, name) {
                        self.follow(&outer, &argument.references);
                    }
                }
                Reference::EachValue(_) => {
                    let plain = Frame { repetition: None, ..frame.clone() };
                    match frame.repetition.unwrap_or_default() {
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

    fn hide(&mut self) {
        self.routes.hidden.insert(self.attribute.clone());
    }

    /// Where an index hides which output is meant, any of them may be.
    fn follow_outputs(&mut self, frame: &Frame<'a>, module: &Module, wanted: Option<&Text>) {
        match wanted {
            Some(name) => module.outputs.get(name).into_iter().for_each(|references| self.follow(frame, references)),
            None => module.outputs.values().for_each(|references| self.follow(frame, references)),
        }
    }

    /// The plan lists names, not expressions, so the index is read from the names that follow the target's.
    fn selector(&self, frame: &Frame<'a>, constant: &Key, following: &[Reference]) -> Selector<'a> {
        let level = frame.module.len();
        let listed = |table, field| Selector::Listed { table, level, field };
        match following {
            _ if *constant != Key::None => Selector::Fixed(constant.clone()),
            _ if !frame.encloses_referrer => Selector::Unknown,
            [Reference::EachKey, ..] => Selector::Own(level),
            [Reference::EachValue(field), ..] => match frame.repetition {
                Some([Reference::Variable(name)]) => match self.variable(frame, name) {
                    Some(Value::List(_)) if field.is_none() => Selector::Own(level),
                    table => table.map_or(Selector::Unknown, |table| listed(table, field.clone())),
                },
                _ => Selector::Unknown,
            },
            [Reference::Variable(name), Reference::EachKey, ..] => {
                self.variable(frame, name).map_or(Selector::Unknown, |table| listed(table, None))
            }
            [Reference::Variable(name), ..] => self
                .argument(frame, name)
                .map_or(Selector::Unknown, |(outer, argument)| self.selector(&outer, constant, &argument.references)),
            _ => Selector::Unknown,
        }
    }

    /// The expression that the module's call gives for a variable.
    fn argument(&self, frame: &Frame<'a>, name: &Text) -> Option<(Frame<'a>, &'a Argument)> {
        let (last, parent) = frame.module.split_last().filter(|_| frame.encloses_referrer)?;
        let call = self.plan.configuration.module(parent)?.calls.get(&last.name)?;
        let argument = call.argument(name)?;
        Some((Frame::around(parent, call.repetition.as_deref()), argument))
    }

    fn variable(&self, frame: &Frame<'a>, name: &Text) -> Option<&'a Value> {
        if frame.module.is_empty() {
            return self.plan.variables.get(&**name);
        }
        let (outer, argument) = self.argument(frame, name)?;
        match argument.references.as_slice() {
            [Reference::Variable(passed)] => self.variable(&outer, passed),
            _ => argument.constant.as_ref(),
        }
    }
}
