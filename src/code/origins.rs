//! Follows one part of a value back to where it is made. Both branches of each conditional are followed, since other
//! inputs may take the other one.
//!
//! In `[for user in local.users : user.name]`, only the `name` of each user is followed, and not its other fields.

use std::collections::BTreeSet;

use super::{Block, Code, Kind, Loop, Node, Step, Symbol, child};
use crate::address::{ModulePath, Segment};

/// No real value is nested this deeply, so the limit ends only code that refers to itself.
const LONGEST_PATH: usize = 32;
/// The functions that give a new value in each apply.
const MADE_BY_APPLY: [&str; 3] = ["bcrypt", "timestamp", "uuid"];
/// The functions whose whole result is sensitive if any part of an argument is.
const SPREAD_MARKS: [&str; 7] =
    ["coalesce", "coalescelist", "distinct", "setintersection", "setsubtract", "setunion", "toset"];

/// One step into a value. A path without any steps stands for the whole value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// An attribute, a map's entry or a list's index.
    Named(String),
    /// Any item of a list or a map.
    Item,
    /// Any item at any depth of nested lists, as `flatten()` takes them.
    NestedItem,
    /// The keys of a map, or the indexes of a list.
    Keys,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// An attribute of a resource that the code does not set, so that the provider does.
    Computed { resource: Symbol, attribute: String },
    /// An attribute of a resource or a data source, which its provider may mark as sensitive.
    Attribute { block: Symbol, attribute: String },
    /// A value that differs from one run or one checkout to the next, such as `timestamp()` or `path.cwd`.
    /// `is_known` says whether a plan has the value.
    Run { name: String, is_known: bool },
    /// A variable or an output that is declared sensitive, or a call of `sensitive()`.
    Sensitive(String),
    /// A part of a variable of the root module. `may_repeat` says that repeated items are dropped on the way.
    Input { variable: String, path: Vec<Part>, may_repeat: bool },
}

impl Code {
    /// Where the value of an expression of `module` may come from. Conditions are not followed.
    pub fn origins_of_value(&self, module: &[Segment], expression: &Node) -> BTreeSet<Origin> {
        let mut search = Search { code: self, origins: BTreeSet::new(), seen: BTreeSet::new() };
        let scope = Scope { module: module.into(), block: None, loops: Vec::new(), route: Route::default() };
        search.expression(&scope, expression, &[]);
        search.origins
    }
}

/// What happens to a value on its way to the expression that was asked about.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Route {
    /// Whether `nonsensitive()` takes its mark off.
    is_revealed: bool,
    /// Whether `distinct()`, `toset()` or the filter of a loop may drop some of its items.
    drops_items: bool,
    /// Whether only its sensitive mark arrives. `distinct()` spreads the mark of one field to the whole list.
    keeps_only_marks: bool,
    of_path: PathUse,
}

/// How much of a file's path arrives. An absolute path differs between checkouts, but the file's content does not.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum PathUse {
    #[default]
    Whole,
    /// Only the last name arrives, as with `basename()`.
    LastName,
    /// Nothing of the path arrives, as with `file()`.
    Nothing,
}

/// What the names in an expression stand for.
#[derive(Clone)]
struct Scope<'c> {
    module: ModulePath,
    /// The block that gives `each` its meaning.
    block: Option<&'c Block>,
    /// The `for` expressions around the expression, outermost first.
    loops: Vec<&'c Node>,
    route: Route,
}

impl<'c> Scope<'c> {
    fn at(&self, module: &[Segment], block: Option<&'c Block>) -> Self {
        Self { module: module.into(), block, loops: Vec::new(), route: self.route }
    }

    fn keeping(&self, of_path: PathUse) -> Self {
        let of_path = if self.route.of_path == PathUse::Nothing { PathUse::Nothing } else { of_path };
        Self { route: Route { of_path, ..self.route }, ..self.clone() }
    }

    fn dropping_items(&self) -> Self {
        Self { route: Route { drops_items: true, ..self.route }, ..self.clone() }
    }
}

struct Search<'c> {
    code: &'c Code,
    origins: BTreeSet<Origin>,
    seen: BTreeSet<(Symbol, Vec<Part>, Route)>,
}

impl<'c> Search<'c> {
    fn add(&mut self, scope: &Scope<'c>, origin: Origin) {
        let is_mark = matches!(origin, Origin::Sensitive(_) | Origin::Attribute { .. });
        let is_lost = if is_mark { scope.route.is_revealed } else { scope.route.keeps_only_marks };
        if !is_lost {
            self.origins.insert(origin);
        }
    }

    fn expression(&mut self, scope: &Scope<'c>, node: &'c Node, path: &[Part]) {
        let node = node.bare();
        match &node.kind {
            Kind::Name => self.name(scope, node.code(), path),
            Kind::Path(_) => self.expression(scope, &node.children[0], &through_steps(node, path)),
            Kind::Conditional => self.each(scope, &node.children[1..], path),
            Kind::Call(function) => self.call(scope, function, &node.children, path),
            Kind::For(_, result) => self.for_loop(scope, node, *result, path),
            Kind::List => match path {
                [Part::Keys, ..] => {}
                [Part::Named(index), rest @ ..] => {
                    self.each(scope, index.parse().ok().and_then(|index: usize| node.children.get(index)), rest);
                }
                _ => self.each(scope, &node.children, in_list_item(path)),
            },
            Kind::Object => self.object(scope, node, without_nesting(path)),
            Kind::Template(_) if scope.route.of_path == PathUse::LastName => {
                for part in &node.children {
                    let is_folder = node.slice(part.span.end..node.span.end).contains("}/");
                    self.expression(
                        &scope.keeping(if is_folder { PathUse::Nothing } else { PathUse::LastName }),
                        part,
                        &[],
                    );
                }
            }
            _ => self.each(scope, &node.children, &[]),
        }
    }

    fn each(&mut self, scope: &Scope<'c>, nodes: impl IntoIterator<Item = &'c Node>, path: &[Part]) {
        nodes.into_iter().for_each(|node| self.expression(scope, node, path));
    }

    fn object(&mut self, scope: &Scope<'c>, object: &'c Node, path: &[Part]) {
        for (key, value) in object.entries() {
            match path {
                [] => self.each(scope, [key, value], &[]),
                [Part::Keys, ..] => self.expression(scope, key, &[]),
                [Part::Named(wanted), ..] if key.string().is_some_and(|name| name != *wanted) => {}
                [_, rest @ ..] => self.expression(scope, value, rest),
            }
        }
    }

    fn for_loop(&mut self, scope: &Scope<'c>, node: &'c Node, result: Loop, path: &[Part]) {
        let is_map = matches!(result, Loop::Map | Loop::Groups);
        let mut inner = if node.filter().is_some() || is_map { scope.dropping_items() } else { scope.clone() };
        inner.loops.push(node);
        match result {
            Loop::Map | Loop::Groups => {
                let path = without_nesting(path);
                if matches!(path, [] | [Part::Keys, ..]) {
                    self.expression(&inner, &node.children[1], &[]);
                }
                if path.first() != Some(&Part::Keys) {
                    self.expression(&inner, &node.children[2], path.get(1..).unwrap_or_default());
                }
            }
            Loop::Text => self.each(&inner, &node.children[1..], &[]),
            Loop::List if path.first() == Some(&Part::Keys) => {}
            Loop::List => self.expression(&inner, &node.children[1], in_list_item(path)),
        }
    }

    fn call(&mut self, scope: &Scope<'c>, function: &str, arguments: &'c [Node], path: &[Part]) {
        let wants_keys = path.first() == Some(&Part::Keys);
        // After most functions, an index no longer stands for the same item.
        let any_item = match path {
            [Part::Named(index), rest @ ..] if index.parse::<usize>().is_ok() => before(Part::Item, rest),
            _ => path.to_vec(),
        };
        if SPREAD_MARKS.contains(&function) {
            let route = Route { keeps_only_marks: true, ..scope.route };
            self.each(&Scope { route, ..scope.clone() }, arguments, &[]);
        }
        if differs_between_runs(function, arguments, scope.route.of_path) {
            let is_known = !MADE_BY_APPLY.contains(&function);
            self.add(scope, Origin::Run { name: format!("{function}()"), is_known });
        }
        match (function, arguments) {
            ("length" | "range" | "can" | "index", _) => {}
            ("sensitive", _) if !scope.route.is_revealed => self.add(scope, Origin::Sensitive("sensitive()".into())),
            ("basename", _) => self.each(&scope.keeping(PathUse::LastName), arguments, &[]),
            ("abspath", _) => self.each(scope, arguments, &[]),
            (_, [file, rest @ ..]) if function.starts_with("file") || function == "templatefile" => {
                self.expression(&scope.keeping(PathUse::Nothing), file, &[]);
                self.each(scope, rest, &[]);
            }
            ("nonsensitive", _) => {
                let route = Route { is_revealed: true, ..scope.route };
                self.each(&Scope { route, ..scope.clone() }, arguments, path);
            }
            ("try" | "coalesce" | "coalescelist" | "merge" | "tomap" | "tolist" | "sensitive", _) => {
                self.each(scope, arguments, path);
            }
            ("concat" | "reverse", _) => self.each(scope, arguments, &any_item),
            ("slice", [list, ..]) => self.expression(&scope.dropping_items(), list, &any_item),
            // The keys of a set are its items.
            ("toset" | "distinct" | "setunion" | "setsubtract" | "setintersection", _) => {
                self.each(&scope.dropping_items(), arguments, if wants_keys { &[] } else { &any_item });
            }
            ("keys", [map]) => self.expression(scope, map, &[Part::Keys]),
            ("values" | "flatten" | "setproduct", _) if wants_keys => {}
            ("values", [map]) => self.expression(scope, map, &before(Part::Item, in_list_item(path))),
            ("flatten", [lists]) => self.expression(scope, lists, &before(Part::NestedItem, in_list_item(path))),
            ("setproduct", lists) => {
                let (within, scope) = (in_list_item(path), scope.dropping_items());
                let position = if let [Part::Named(index), ..] = within { index.parse::<usize>().ok() } else { None };
                let lists = lists.iter().enumerate().filter(|(at, _)| position.is_none_or(|position| position == *at));
                self.each(&scope, lists.map(|(_, list)| list), &before(Part::Item, in_list_item(within)));
            }
            ("element" | "one", [list, ..]) => self.expression(scope, list, &before(Part::Item, path)),
            ("lookup", [map, key, default @ ..]) => {
                self.expression(scope, map, &before(part_at(key), path));
                self.each(scope, default, path);
            }
            ("zipmap", [keys, _]) if wants_keys => self.expression(scope, keys, &[]),
            ("zipmap", [_, values]) if !path.is_empty() => {
                self.expression(scope, values, &before(Part::Item, &path[1..]))
            }
            _ => self.each(&scope.keeping(PathUse::Whole), arguments, &[]),
        }
    }

    /// Follows a reference from its first name. `path` begins with the rest of it, such as `names` after `var`.
    fn name(&mut self, scope: &Scope<'c>, name: &str, path: &[Part]) {
        for (depth, node) in scope.loops.iter().enumerate().rev() {
            let Kind::For(names, _) = &node.kind else { continue };
            let Some(at) = names.iter().position(|bound| bound == name) else { continue };
            let outer = Scope { loops: scope.loops[..depth].into(), ..scope.clone() };
            let path = if at + 1 == names.len() { before(Part::Item, path) } else { vec![Part::Keys] };
            return self.expression(&outer, &node.children[0], &path);
        }
        match (name, path) {
            ("each", [Part::Named(field), rest @ ..]) => {
                let path = if field == "key" { vec![Part::Keys] } else { before(Part::Item, rest) };
                self.each(&scope.at(&scope.module, None), scope.block.and_then(Block::count_or_for_each), &path);
            }
            ("path", [Part::Named(field), ..]) if field == "cwd" && scope.route.of_path != PathUse::Nothing => {
                self.add(scope, Origin::Run { name: "path.cwd".into(), is_known: true });
            }
            ("resource", [Part::Named(kind), rest @ ..]) => self.name(scope, kind, rest),
            ("data", [Part::Named(kind), Part::Named(label), rest @ ..]) => {
                self.symbol(scope, &format!("data.{kind}.{label}"), rest);
            }
            (_, [Part::Named(label), rest @ ..]) => self.symbol(scope, &format!("{name}.{label}"), rest),
            _ => {}
        }
    }

    fn symbol(&mut self, scope: &Scope<'c>, name: &str, path: &[Part]) {
        let Some((module, (kind, label))) = self.code.module(&scope.module).zip(name.split_once('.')) else { return };
        let symbol = Symbol::new(&scope.module, name);
        if path.len() > LONGEST_PATH || !self.seen.insert((symbol.clone(), path.into(), scope.route)) {
            return;
        }
        let scope = scope.at(&scope.module, module.block(name));
        let Some(block) = scope.block else { return self.each(&scope, module.local_named(name), path) };
        if matches!(kind, "var" | "output") && block.is_true("sensitive") {
            self.add(&scope, Origin::Sensitive(name.into()));
        }
        match kind {
            "output" => self.attribute(&scope, block, "value", path),
            "var" => self.variable(&scope, label, path),
            // A data source is read during the plan, unless one of its arguments is unknown.
            "data" => {
                let arguments = block.arguments.iter().filter(|argument| argument.name != "depends_on");
                let nested = block.blocks.iter().flat_map(Block::values);
                let route = Route { is_revealed: true, drops_items: true, of_path: PathUse::Nothing, ..scope.route };
                let values = arguments.map(|argument| &argument.value).chain(nested);
                self.each(&Scope { route, ..scope.clone() }, values, &[]);
                self.instances(&scope, symbol, block, path);
            }
            _ => self.instances(&scope, symbol, block, path),
        }
    }

    fn variable(&mut self, scope: &Scope<'c>, name: &str, path: &[Part]) {
        let call = Symbol::of_call(&scope.module);
        if scope.module.is_empty() {
            let may_repeat = scope.route.drops_items;
            self.add(scope, Origin::Input { variable: name.into(), path: path.into(), may_repeat });
        } else if let Some(block) = self.code.declaration(&call) {
            self.attribute(&scope.at(&call.module, Some(block)), block, name, path);
        }
    }

    /// Follows a reference to a resource, a data source or a module call.
    fn instances(&mut self, scope: &Scope<'c>, symbol: Symbol, block: &'c Block, path: &[Part]) {
        let path = match (block.count_or_for_each(), without_nesting(path)) {
            (Some(_), [Part::Keys, ..]) => return self.each(scope, block.value("for_each"), &[Part::Keys]),
            (Some(_), _) => without_nesting(in_list_item(path)),
            // A splat makes a list of a single object.
            (None, [Part::Item, rest @ ..]) | (None, rest) => rest,
        };
        match (symbol.name.strip_prefix("module."), path) {
            (Some(call), [Part::Named(output), rest @ ..]) => {
                self.symbol(&scope.at(&child(&scope.module, call), None), &format!("output.{output}"), rest);
            }
            (Some(call), _) => {
                let inner = scope.at(&child(&scope.module, call), None);
                let outputs =
                    self.code.module(&inner.module).into_iter().flat_map(|called| called.names_after("output."));
                outputs.for_each(|output| self.symbol(&inner, &format!("output.{output}"), &[]));
            }
            (None, [Part::Named(attribute), rest @ ..]) => {
                self.add(scope, Origin::Attribute { block: symbol.clone(), attribute: attribute.clone() });
                if !block.values_of(attribute).is_empty() {
                    self.attribute(scope, block, attribute, rest);
                } else if block.kind != "data" || self.waits_for_apply(&symbol.module, block) {
                    self.add(scope, Origin::Computed { resource: symbol, attribute: attribute.clone() });
                }
            }
            _ => {}
        }
    }

    /// Whether a data source is read only during the apply. That is so if it refers to a resource, or if it or a module
    /// call around it has a resource or a module in `depends_on`.
    fn waits_for_apply(&self, module: &[Segment], data_source: &Block) -> bool {
        let names_resource = |module: &[Segment], value: &Node, is_dependency: bool| {
            self.code.references(module, value).iter().any(|symbol| match symbol.name.split('.').next() {
                Some("var" | "local" | "output" | "data" | "ephemeral") => false,
                Some("module") => is_dependency,
                _ => true,
            })
        };
        let waits = |module: &[Segment], block: &Block| {
            block.value("depends_on").is_some_and(|value| names_resource(module, value, true))
        };
        let mut calls = (1..=module.len()).map(|depth| Symbol::of_call(&module[..depth]));
        data_source.values().iter().any(|value| names_resource(module, value, false))
            || waits(module, data_source)
            || calls.any(|call| self.code.declaration(&call).is_some_and(|block| waits(&call.module, block)))
    }

    /// Follows what a block sets an attribute to, with an argument or with nested blocks.
    fn attribute(&mut self, scope: &Scope<'c>, block: &'c Block, name: &str, path: &[Part]) {
        if block.argument(name).is_some() {
            return self.each(scope, block.values_of(name), path);
        }
        let is_field = |part: &Part| matches!(part, Part::Named(field) if field.parse::<usize>().is_err());
        match path.iter().position(is_field).map(|at| &path[at..]) {
            Some([Part::Named(field), rest @ ..]) => {
                let nested = block.blocks.iter().filter(|nested| nested.kind == name);
                nested.for_each(|nested| self.attribute(scope, nested, field, rest));
            }
            _ if path.contains(&Part::Keys) => {}
            _ => self.each(scope, block.values_of(name), &[]),
        }
    }
}

fn differs_between_runs(function: &str, arguments: &[Node], of_path: PathUse) -> bool {
    match (function, of_path) {
        ("plantimestamp", _) | ("abspath" | "pathexpand", PathUse::Whole) => true,
        // `basename(abspath(path.root))` is the name of the checkout.
        ("abspath", PathUse::LastName) => arguments.iter().map(Node::bare).any(|folder| {
            folder.dotted().is_some_and(|name| name.starts_with("path."))
                || folder.code().trim_end_matches(['"', '/']).ends_with('.')
        }),
        _ => MADE_BY_APPLY.contains(&function),
    }
}

fn before(part: Part, path: &[Part]) -> Vec<Part> {
    [&[part], path].concat()
}

/// The part of each item that is followed, when `path` is the part of the list.
fn in_list_item(path: &[Part]) -> &[Part] {
    match path {
        [Part::NestedItem, ..] | [] => path,
        [_, rest @ ..] => rest,
    }
}

/// The path without the levels of lists that `flatten()` takes, for a value that is no list.
fn without_nesting(path: &[Part]) -> &[Part] {
    if let [Part::NestedItem, rest @ ..] = path { without_nesting(rest) } else { path }
}

fn part_at(index: &Node) -> Part {
    let constant = index.number().map(|number| number.to_string()).or_else(|| index.string());
    constant.map_or(Part::Item, Part::Named)
}

/// The part of `a` that is followed, when `path` is the part of `a.b[*].c`.
fn through_steps(node: &Node, path: &[Part]) -> Vec<Part> {
    let parts = |steps: &[Step]| -> Vec<Part> {
        let named = |step: &Step| step.attribute().map(|name| Part::Named(name.into()));
        steps.iter().map(|step| named(step).or_else(|| step.index().map(part_at)).unwrap_or(Part::Item)).collect()
    };
    let Some(splat) = node.splat() else { return [&parts(node.steps()), path].concat() };
    let of_result = [&parts(splat.rest), path].concat();
    let mut wanted = parts(node.steps().split(Step::is_splat).next().unwrap_or_default());
    if of_result.first() == Some(&Part::Keys) {
        wanted.push(Part::Keys);
        return wanted;
    }
    let mut of_item = in_list_item(&of_result);
    // Each further splat makes one more level of lists in the result.
    for _ in splat.each.iter().filter(|step| step.is_splat()) {
        of_item = in_list_item(of_item);
    }
    [&wanted[..], &[Part::Item], &parts(splat.each), of_item].concat()
}
