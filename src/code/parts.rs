//! Follows one part of a value back to where it is made, through every branch, whichever is taken today.
//!
//! In `[for user in local.users : user.name]`, only the `name` of each user is followed, and not its other fields.

use std::collections::BTreeSet;

use super::module::Module;
use super::outline::Block;
use super::references::{Code, Symbol, child};
use super::syntax::{Kind, Node, Step};
use crate::model::address::{ModulePath, Segment};

/// No real value is nested as deeply. This ends code that refers to itself.
const LONGEST_PATH: usize = 32;
/// The functions that give a new value in each apply.
const MADE_BY_APPLY: [&str; 3] = ["bcrypt", "timestamp", "uuid"];
/// The functions whose whole result is sensitive if any part of an argument is.
const SPREAD_MARKS: [&str; 7] =
    ["coalesce", "coalescelist", "distinct", "setintersection", "setsubtract", "setunion", "toset"];

/// One step into a value. An empty path of them stands for all of the value.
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
    /// What differs from one run or one checkout to the next, such as `timestamp()` or `path.cwd`.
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

/// What has been done to the value between here and the expression that was asked about.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Route {
    /// By `nonsensitive()`.
    is_revealed: bool,
    /// By `distinct()`, `toset()` or the filter of a loop.
    drops_items: bool,
    /// Nothing of the value is kept but a sensitive mark, which `distinct()` spreads from one field to the whole list.
    keeps_only_marks: bool,
    of_path: PathUse,
}

/// How much of a file's path is kept.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum PathUse {
    #[default]
    Whole,
    /// By `basename()`.
    LastName,
    /// By a function that reads the file.
    Nothing,
}

/// What the names in an expression stand for.
#[derive(Clone)]
struct Scope<'c> {
    module: ModulePath,
    /// The block that gives `each` its meaning.
    block: Option<&'c Block>,
    /// The `for` expressions around it, outermost first.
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
            Kind::For(_) => self.for_loop(scope, node, path),
            Kind::List => match path {
                [Part::Keys, ..] => {}
                [Part::Named(index), rest @ ..] => {
                    self.each(scope, index.parse().ok().and_then(|index: usize| node.children.get(index)), rest);
                }
                _ => self.each(scope, &node.children, in_list_item(path)),
            },
            Kind::Object => self.object(scope, node, without_nesting(path)),
            Kind::Template if scope.route.of_path == PathUse::LastName => {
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
        for entry in object.entries() {
            match path {
                [] => self.each(scope, entry.key.into_iter().chain([entry.value]), &[]),
                [Part::Keys, ..] => self.each(scope, entry.key, &[]),
                [Part::Named(wanted), ..] if entry.name.as_ref().is_some_and(|name| name != wanted) => {}
                [_, rest @ ..] => self.expression(scope, entry.value, rest),
            }
        }
    }

    fn for_loop(&mut self, scope: &Scope<'c>, node: &'c Node, path: &[Part]) {
        let (is_list, is_map) = (node.code().starts_with('['), node.code().starts_with('{'));
        let mut inner = if node.filter().is_some() || is_map { scope.dropping_items() } else { scope.clone() };
        inner.loops.push(node);
        if is_map {
            let path = without_nesting(path);
            if matches!(path, [] | [Part::Keys, ..]) {
                self.expression(&inner, &node.children[1], &[]);
            }
            if path.first() != Some(&Part::Keys) {
                self.expression(&inner, &node.children[2], path.get(1..).unwrap_or_default());
            }
        } else if !is_list {
            // It is a directive in a template.
            self.each(&inner, &node.children[1..], &[]);
        } else if path.first() != Some(&Part::Keys) {
            self.expression(&inner, &node.children[1], in_list_item(path));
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

    /// `path` begins with the rest of the reference, such as `names` after `var`.
    fn name(&mut self, scope: &Scope<'c>, name: &str, path: &[Part]) {
        for (depth, node) in scope.loops.iter().enumerate().rev() {
            let Kind::For(names) = &node.kind else { continue };
            let Some(at) = names.iter().position(|bound| bound == name) else { continue };
            let outer = Scope { loops: scope.loops[..depth].into(), ..scope.clone() };
            let path = if at + 1 == names.len() { before(Part::Item, path) } else { vec![Part::Keys] };
            return self.expression(&outer, &node.children[0], &path);
        }
        match (name, path) {
            ("each", [Part::Named(field), rest @ ..]) => {
                let path = if field == "key" { vec![Part::Keys] } else { before(Part::Item, rest) };
                self.each(&scope.at(&scope.module, None), scope.block.and_then(Block::repetition), &path);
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
        let Some(module) = self.code.module(&scope.module) else { return };
        let symbol = Symbol::new(&scope.module, name);
        if path.len() > LONGEST_PATH || !self.seen.insert((symbol.clone(), path.into(), scope.route)) {
            return;
        }
        let blocks: Vec<_> = module.declaring(name).collect();
        let (Some(&declared), Some((kind, label))) = (blocks.last(), name.split_once('.')) else { return };
        let is_sensitive = |block: &&Block| block.argument("sensitive").is_some_and(|flag| flag.value.code() == "true");
        if matches!(kind, "var" | "output") && blocks.iter().any(is_sensitive) {
            self.add(scope, Origin::Sensitive(name.into()));
        }
        let scope = scope.at(&scope.module, Some(declared));
        match kind {
            "local" => _ = self.setting(&scope, &blocks, label, path),
            "output" => _ = self.setting(&scope, &blocks, "value", path),
            "var" => self.variable(&scope, label, path),
            // A data source is read in a plan, unless one of its arguments is unknown.
            "data" => {
                let arguments = declared.arguments.iter().filter(|argument| argument.name != "depends_on");
                let nested = declared.blocks.iter().flat_map(Block::values);
                let route = Route { is_revealed: true, drops_items: true, of_path: PathUse::Nothing, ..scope.route };
                let values = arguments.map(|argument| &argument.value).chain(nested);
                self.each(&Scope { route, ..scope.clone() }, values, &[]);
                self.instances(&scope, symbol, &blocks, path);
            }
            _ => self.instances(&scope, symbol, &blocks, path),
        }
    }

    fn variable(&mut self, scope: &Scope<'c>, name: &str, path: &[Part]) {
        let Some((call, parent)) = scope.module.split_last() else {
            let may_repeat = scope.route.drops_items;
            self.add(scope, Origin::Input { variable: name.into(), path: path.into(), may_repeat });
            return;
        };
        let call = format!("module.{}", call.name);
        let calls: Vec<_> = self.code.module(parent).into_iter().flat_map(|parent| parent.declaring(&call)).collect();
        self.setting(&scope.at(parent, calls.last().copied()), &calls, name, path);
    }

    /// Of a resource, a data source or a module call.
    fn instances(&mut self, scope: &Scope<'c>, symbol: Symbol, blocks: &[&'c Block], path: &[Part]) {
        let path = match (blocks.iter().find_map(|block| block.repetition()), without_nesting(path)) {
            (Some(_), [Part::Keys, ..]) => {
                let for_each = blocks.iter().find_map(|block| block.argument("for_each"));
                return self.each(scope, for_each.map(|argument| &argument.value), &[Part::Keys]);
            }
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
                let names = self.code.module(&inner.module).into_iter().flat_map(Module::declared_names);
                names.filter(|name| name.starts_with("output.")).for_each(|name| self.symbol(&inner, name, &[]));
            }
            (None, [Part::Named(attribute), rest @ ..]) => {
                self.add(scope, Origin::Attribute { block: symbol.clone(), attribute: attribute.clone() });
                let is_set = self.setting(scope, blocks, attribute, rest);
                if !is_set && (!symbol.name.starts_with("data.") || self.waits_for_apply(&symbol.module, blocks)) {
                    self.add(scope, Origin::Computed { resource: symbol, attribute: attribute.clone() });
                }
            }
            _ => {}
        }
    }

    /// Whether a data source is read only after a resource has been made: one that it names, or that its module awaits.
    fn waits_for_apply(&self, module: &[Segment], blocks: &[&'c Block]) -> bool {
        let names_resource = |module: &[Segment], value: &Node, is_dependency: bool| {
            self.code.references(module, value).iter().any(|symbol| match symbol.name.split('.').next() {
                Some("var" | "local" | "output" | "data" | "ephemeral") => false,
                Some("module") => is_dependency,
                _ => true,
            })
        };
        let awaits = |module: &[Segment], block: &Block| {
            block.values_of("depends_on").iter().any(|value| names_resource(module, value, true))
        };
        let call_awaits = |(depth, call): (usize, &Segment)| {
            let parent = self.code.module(&module[..depth]);
            parent.is_some_and(|parent| {
                parent.declaring(&format!("module.{}", call.name)).any(|call| awaits(&module[..depth], call))
            })
        };
        blocks.iter().flat_map(|block| block.values()).any(|value| names_resource(module, value, false))
            || blocks.iter().any(|block| awaits(module, block))
            || module.iter().enumerate().any(call_awaits)
    }

    /// Follows what the first of `blocks` that sets `name` sets it to. False if none does.
    fn setting(&mut self, scope: &Scope<'c>, blocks: &[&'c Block], name: &str, path: &[Part]) -> bool {
        let Some(block) = blocks.iter().find(|block| !block.values_of(name).is_empty()) else { return false };
        if let Some(argument) = block.argument(name) {
            self.expression(scope, &argument.value, path);
            return true;
        }
        // These are nested blocks, or the objects and arrays of JSON.
        let is_field = |part: &Part| matches!(part, Part::Named(field) if field.parse::<usize>().is_err());
        let nested: Vec<_> = block.blocks.iter().filter(|nested| nested.kind == name).collect();
        match path.iter().position(is_field).map(|at| &path[at..]) {
            Some([Part::Named(field), rest @ ..]) => {
                nested.into_iter().for_each(|nested| _ = self.setting(scope, &[nested], field, rest));
            }
            _ if path.contains(&Part::Keys) => {}
            _ => self.each(scope, block.values_of(name), &[]),
        }
        true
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

/// What is wanted of each item, where `path` is wanted of a list.
fn in_list_item(path: &[Part]) -> &[Part] {
    match path {
        [Part::NestedItem, ..] | [] => path,
        [_, rest @ ..] => rest,
    }
}

/// For a value that is no list.
fn without_nesting(path: &[Part]) -> &[Part] {
    if let [Part::NestedItem, rest @ ..] = path { without_nesting(rest) } else { path }
}

fn part_at(index: &Node) -> Part {
    let constant = index.number().map(|number| number.to_string()).or_else(|| index.plain_string().map(Into::into));
    constant.map_or(Part::Item, Part::Named)
}

/// What is wanted of `a`, where `path` is wanted of `a.b[*].c`.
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::sources::{FileKind, Folder, Sources};
    use crate::read::hcl;

    const ROOT: &str = r#"
        variable "names" {}
        variable "token" { sensitive = true }
        resource "a" "net" {
          count = 0
          cidr  = "10.${count.index}.0.0/16"
          owner = a.one.id
          tags  = { Name = "net", /* = */ "Owner" : a.one.id }
        }
        resource "a" "one" {}
        data "a" "early" { file = abspath("list") }
        data "a" "late" { cidr = a.net[0].cidr }
        locals {
          users  = [{ name = "ann", id = a.one.id, password = var.token }]
          groups = { admins = local.users }
        }
        module "m" {
          for_each = { for user in local.users : user.name => user }
          name     = each.key
          id       = each.value.id
        }
    "#;
    const CHILD: &str = r#"
        variable "name" {}
        variable "id" {}
        output "user" { value = { name = var.name, id = var.id } }
    "#;

    #[test]
    fn only_the_part_that_is_used_is_followed() {
        let mut sources = Sources::default();
        for (path, text) in [(ModulePath::default(), ROOT), (child(&[], "m"), CHILD)] {
            let file = hcl::parse("main.tf".into(), FileKind::default(), text.into()).unwrap();
            sources.add_module(path, Arc::new(Folder::new(vec![file], &[])));
        }
        let code = Code::new(&sources);
        for (expression, expected) in [
            ("a.net[*].id", "a.net.id"),
            ("a.net.*.cidr", ""),
            ("a.net[*].owner", "a.one.id"),
            ("a.net[*].tags.Name", ""),
            ("[for net in a.net : net.tags[\"Owner\"]]", "a.one.id"),
            ("true ? var.names : concat([], [a.one.arn])", "a.one.arn names"),
            ("a.one.id == \"\" ? [] : range(length(a.net))", ""),
            ("[for user in flatten(values(local.groups)) : user.name]", ""),
            ("flatten([for users in local.groups : users[*].id])", "a.one.id"),
            ("local.users[*].password", "var.token token"),
            ("nonsensitive(local.users[0].password)", "token"),
            ("distinct(local.users)[*].name", "var.token"),
            ("[data.a.early.ids, data.a.late.cidr]", ""),
            ("data.a.late.ids", "data.a.late.ids"),
            ("true ? \"a\" : formatdate(\"YY\", plantimestamp())", "plantimestamp()"),
            ("[abspath(\"a\"), \"${path.cwd}/a\", uuid()]", "abspath() path.cwd uuid()"),
            ("[file(abspath(\"a\")), fileset(path.cwd, \"*\"), basename(abspath(\"${path.cwd}/a\"))]", ""),
            ("basename(abspath(path.root))", "abspath()"),
            ("concat(keys(module.m), values(module.m)[*].user.name)", ""),
            ("[for m in module.m : lookup(m.user, \"id\")]", "a.one.id"),
        ] {
            let origins = code.origins_of_value(&[], &Node::parse(expression).unwrap());
            let names = origins.into_iter().filter_map(|origin| match origin {
                Origin::Computed { resource, attribute } => Some(format!("{}.{attribute}", resource.name)),
                Origin::Sensitive(name) | Origin::Run { name, .. } | Origin::Input { variable: name, .. } => Some(name),
                Origin::Attribute { .. } => None,
            });
            assert_eq!(names.collect::<Vec<_>>().join(" "), expected, "{expression}");
        }
    }
}
