//! Follows a list or a number back to the places where it is written, in every selected environment.
//!
//! It may pass through local values, and through the variables of several modules, before it ends in a default, a
//! variable file or a call's argument.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::draft::{Draft, Root};
use super::pool::{Numbered, amount_behind};
use crate::address::{ModulePath, Segment};
use crate::code::references::Assignment;
use crate::code::{Argument, File, Kind, Loop, Module, Node, Symbol, split_switch};

/// This ends local values that refer to each other in a circle.
const MAX_DEPTH: usize = 32;

/// A variable or a local value: the real folder of its module, and a name such as `var.names`.
pub type Named = (PathBuf, String);

/// Where an expression is written: the name of its file, the start of its argument, and its own start.
pub type Place = (String, usize, usize);

/// What an expression does with the lists in it.
pub enum Source<'n> {
    /// A list or a number that is written out.
    Literal,
    /// A variable or a local value, by its name.
    Reference(String),
    /// It has the items of this list, or none, as `on ? LIST : []` has.
    Switched(&'n Node),
    /// `concat()`
    Joined(&'n [Node]),
    /// `sort()`
    Sorted(&'n Node),
    /// `slice(LIST, 0, AMOUNT)`
    Start(&'n Node),
    /// It has one key for each item of this list, made from the item's position.
    Numbered(&'n Node, Numbered<'n>),
    Other,
}

/// Everything that one value passes through.
#[derive(Default)]
pub struct Sources<'d> {
    /// The variables and local values that hold it, or a part of it. Those of the pool's module come first.
    pub holders: Vec<Named>,
    /// Other names that it is computed from.
    related: BTreeSet<Named>,
    /// The arguments that set the holders, each with the holder that it sets.
    pub arguments: BTreeMap<(String, usize), (Named, Assignment<'d>)>,
    /// The literals in those arguments.
    pub literals: BTreeMap<Place, Written<'d>>,
    /// Whether some part of it is computed, is set outside the files, or has to keep its type.
    pub is_fixed: bool,
    /// Whether it is sorted, cut or joined with another list on the way.
    pub is_rearranged: bool,
}

/// An expression, with the argument that it is in.
#[derive(Clone)]
pub struct Written<'d> {
    pub file: &'d File,
    pub argument: &'d Argument,
    pub node: &'d Node,
}

/// One choice among the values that the variables can have.
pub struct Setting<'d> {
    /// The index of the environment, and the path of the pool's module in it.
    pub environment: usize,
    pub module: &'d ModulePath,
    root: &'d Root,
    /// Only this many of the variable files count.
    files: usize,
    /// The variables of a module at this depth have their defaults, whatever its call says.
    default_depth: Option<usize>,
}

impl<'n> Source<'n> {
    pub fn of(module: &'n Module, node: &'n Node) -> Self {
        if let Some(numbered) = Numbered::of(node) {
            let Some(list) = amount_behind(module, numbered.amount).argument_of("length") else { return Self::Other };
            let is_copy = numbered.key.spelling() == format!("{}[{}]", list.spelling(), numbered.index);
            let has_switch = module.through_locals(numbered.amount).any(|amount| split_switch(amount).is_some());
            return match (is_copy, has_switch) {
                (true, _) => Self::Switched(list),
                (_, true) => Self::Other,
                _ => Self::Numbered(list, numbered),
            };
        }
        match (&node.kind, &node.children[..]) {
            (Kind::List | Kind::Number, _) => Self::Literal,
            (Kind::Parentheses | Kind::Wrapped, [inner]) => Self::Switched(inner),
            (Kind::For(names, Loop::List), [list, item, switch])
                if [item.code()] == names[..] && !switch.has_name(item.code()) =>
            {
                Self::Switched(list)
            }
            (Kind::Call(function), lists) if function == "concat" => Self::Joined(lists),
            (Kind::Call(function), [list]) if function == "sort" => Self::Sorted(list),
            (Kind::Call(function), [list, start, _]) if function == "slice" && start.number() == Some(0) => {
                Self::Start(list)
            }
            _ => match (node.named_value(), split_switch(node)) {
                (Some((name, [])), _) => Self::Reference(name),
                (_, Some((_, list))) => Self::Switched(list),
                _ => Self::Other,
            },
        }
    }

    /// The lists in it whose items end up in the result.
    pub fn lists(&self) -> Vec<&'n Node> {
        match *self {
            Self::Switched(list) | Self::Sorted(list) | Self::Start(list) | Self::Numbered(list, _) => vec![list],
            Self::Joined(lists) => lists.iter().collect(),
            Self::Literal | Self::Reference(_) | Self::Other => Vec::new(),
        }
    }
}

impl<'d> Sources<'d> {
    /// The sources of the variables and local values that these expressions of a module name.
    pub fn of<'n>(draft: &'d Draft, folder: &Path, references: impl IntoIterator<Item = &'n Node>) -> Self {
        let mut sources = Self::default();
        for reference in references {
            let name = reference.named_value().filter(|(_, steps)| steps.is_empty()).map(|(name, _)| name);
            sources.is_fixed |= name.is_none();
            sources.relate(folder, reference);
            name.into_iter().for_each(|name| sources.add_holder(draft, (folder.into(), name)));
        }
        sources
    }

    fn add_holder(&mut self, draft: &'d Draft, holder: Named) {
        if self.holders.contains(&holder) {
            return;
        }
        self.holders.push(holder.clone());
        let (folder, name) = &holder;
        self.is_fixed |= !draft.may_change(folder, name);
        for (_, root, path) in draft.calls_of(folder) {
            let assignments = root.assignments(path, name, root.variable_files.len());
            self.is_fixed |= assignments.is_empty() || root.is_given(path, name);
            for assignment in assignments {
                let Assignment { module, file, argument } = &assignment;
                self.is_fixed |= file.kind.is_downloaded || root.private_files.contains(&file.name);
                let written = Written { file, argument, node: &argument.value };
                let place = (file.name.clone(), argument.span.start);
                if self.arguments.insert(place, (holder.clone(), assignment.clone())).is_none() {
                    self.add_value(draft, &root.folders[module], &written);
                }
            }
        }
    }

    fn add_value(&mut self, draft: &'d Draft, folder: &Path, value: &Written<'d>) {
        let Some(module) = draft.module(folder) else { return };
        let source = Source::of(module, value.node);
        self.is_rearranged |= matches!(source, Source::Joined(_) | Source::Sorted(_) | Source::Start(_));
        match &source {
            Source::Literal => drop(self.literals.insert(value.place(), value.clone())),
            Source::Reference(name) => self.add_holder(draft, (folder.into(), name.clone())),
            Source::Other => {
                self.is_fixed = true;
                self.relate(folder, value.node);
            }
            _ => source.lists().into_iter().for_each(|node| self.add_value(draft, folder, &value.inner(node))),
        }
    }

    fn relate(&mut self, folder: &Path, expression: &Node) {
        let names = expression.all().into_iter().filter_map(Node::named_value);
        self.related.extend(names.map(|(name, _)| (folder.into(), name)));
    }

    /// The holder that an argument sets, if it sets one.
    pub fn holder_set_by(&self, file: &File, argument: &Argument) -> Option<&Named> {
        self.arguments.get(&(file.name.clone(), argument.span.start)).map(|(holder, _)| holder)
    }

    /// Whether another list of the module loses an item when this one does. That is so if it is made from this list,
    /// or from the instances of a block that walks this list.
    pub fn shrinks(&self, draft: &Draft, folder: &Path, list: &Node) -> bool {
        draft.calls_of(folder).into_iter().any(|(_, Root { code, folders, .. }, path)| {
            let (mut waiting, mut seen) = (code.references(path, list), BTreeSet::new());
            while let Some(symbol) = waiting.pop() {
                let Some(folder) = folders.get(&symbol.module).filter(|_| seen.insert(symbol.clone())) else {
                    continue;
                };
                let named = (folder.clone(), symbol.name.clone());
                if self.holders.contains(&named) || self.related.contains(&named) {
                    return true;
                }
                let values: Vec<_> = match symbol.is_plain_value() {
                    true => code.definition(&symbol).into_iter().map(|value| (value.module, value.node)).collect(),
                    false => {
                        Vec::from_iter(code.repetition(&symbol).map(|repetition| (symbol.module, repetition.amount)))
                    }
                };
                waiting.extend(values.iter().flat_map(|(module, value)| code.references(module, value)));
            }
            false
        })
    }
}

impl<'d> Written<'d> {
    pub fn place(&self) -> Place {
        (self.file.name.clone(), self.argument.span.start, self.node.span.start)
    }

    /// Another expression of the same argument.
    pub fn inner(&self, node: &'d Node) -> Self {
        Self { node, ..*self }
    }

    /// The indentation of the argument.
    pub fn indent(&self) -> &'d str {
        self.file.indent_at(self.argument.name_start)
    }
}

impl Root {
    /// The places that set a variable or a local value. Only the first `files` variable files count.
    pub fn assignments(&self, module: &[Segment], name: &str, files: usize) -> Vec<Assignment<'_>> {
        let symbol = Symbol::new(module, name);
        match self.code.module(&symbol.module).and_then(|module| module.written_local(name)) {
            Some((file, _, argument)) => vec![Assignment { module: symbol.module, file, argument }],
            None => self.code.assignments(&symbol, &self.variable_files[..files]),
        }
    }

    /// Whether a variable of the module at this path gets its value from outside the files.
    pub fn is_given(&self, module: &[Segment], name: &str) -> bool {
        module.is_empty() && name.strip_prefix("var.").is_some_and(|name| self.given.contains(name))
    }
}

impl<'d> Setting<'d> {
    /// The settings that are in use come first. The others make each overridden value count once, such as a default.
    pub fn all(draft: &'d Draft, folder: &Path) -> Vec<Self> {
        let mut all = Vec::new();
        for (environment, root, module) in draft.calls_of(folder) {
            let setting = |files, default_depth| Self { environment, module, root, files, default_depth };
            all.extend((0..=root.variable_files.len()).rev().map(|files| setting(files, None)));
            all.extend((1..=module.len()).map(|depth| setting(0, Some(depth))));
        }
        all.sort_by_key(|setting| !setting.is_in_use());
        all
    }

    pub fn is_in_use(&self) -> bool {
        self.files == self.root.variable_files.len() && self.default_depth.is_none()
    }

    /// The written items of a list of the pool's module, in their order. A variable without a value has none.
    pub fn items(&self, name: &str) -> Option<Vec<Written<'d>>> {
        self.items_of_holder(self.module, name, MAX_DEPTH)
    }

    fn items_of_holder(&self, module: &[Segment], name: &str, depth: usize) -> Option<Vec<Written<'d>>> {
        let mut assignments = self.root.assignments(module, name, self.files);
        assignments.retain(|set| self.default_depth != Some(module.len()) || set.module.len() == module.len());
        let Some(Assignment { module, file, argument }) = assignments.pop() else { return Some(Vec::new()) };
        self.items_of_value(&module, &Written { file, argument, node: &argument.value }, depth.checked_sub(1)?)
    }

    fn items_of_value(&self, module: &[Segment], list: &Written<'d>, depth: usize) -> Option<Vec<Written<'d>>> {
        let source = Source::of(self.root.code.module(module)?, list.node);
        let inner = source.lists().into_iter().map(|node| self.items_of_value(module, &list.inner(node), depth));
        let mut items = inner.collect::<Option<Vec<_>>>()?.concat();
        match source {
            Source::Literal => return Some(list.node.children.iter().map(|item| list.inner(item)).collect()),
            Source::Reference(name) => return self.items_of_holder(module, &name, depth),
            Source::Sorted(_) if items.iter().all(|item| item.node.string().is_some()) => {
                items.sort_by_key(|item| item.node.string());
            }
            Source::Sorted(_) | Source::Other => return None,
            _ => {}
        }
        Some(items)
    }
}
