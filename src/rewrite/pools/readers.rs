//! Rewrites the code that reads a pool's list, once that list holds entries. Every expression keeps its value.
//!
//! | Old, where `p` is a member's position | New |
//! | --- | --- |
//! | `var.names` | `var.names[*].name` |
//! | `for name in var.names : name` | `for server in var.names : server.name` |
//! | `var.ips[p]`, where `var.ips` is a parallel list | `each.value.ip` |
//! | `floor(2 * p / length(var.names))` | a field that holds the result |
//! | any other `p` | `each.value.index` |

use std::collections::BTreeMap;
use std::path::Path;

use super::fields::{Fields, Origin, POSITION, SIZE};
use super::numbers::replaced;
use super::parallel::Reading;
use super::pool::{Form, Numbered, PoolCode, Scope, any_uses, loop_with};
use super::sources::{Named, Sources};
use crate::code::{Argument, Block, Kind, Lookup, Node, Step, split_switch};
use crate::rewrite::names::{singular, unused};

/// This stands for an entry in the code of a [`Projection`].
const ENTRY: &str = "tfrekey_entry";
/// The functions that may be part of a result that is written down.
const ARITHMETIC: [&str; 5] = ["abs", "ceil", "floor", "max", "min"];

/// How to get the old value of a variable or a local value.
#[derive(Clone)]
pub struct View {
    /// The name of the list of entries in the same module.
    pub entries: String,
    pub projection: Projection,
}

/// How to get an old item from an entry.
#[derive(Clone, PartialEq, Eq)]
pub enum Projection {
    /// The item is the entry without the new fields.
    Object,
    /// The code for the item, in which [`ENTRY`] stands for the entry.
    Code(String),
}

pub struct Readers<'r> {
    pool: &'r PoolCode<'r>,
    sources: &'r Sources<'r>,
    pub views: BTreeMap<Named, View>,
    pub fields: Fields,
    /// The other lists that are read at a member's position, by name.
    pub readings: BTreeMap<String, Reading>,
    /// Whether a position has been replaced since this was last reset.
    pub has_met_position: bool,
    /// The module of the code at hand.
    folder: &'r Path,
    scopes: Vec<Scope>,
    /// For each scope whose item has become an entry: the code of that entry, and how to get the old item from it.
    entries: Vec<Option<(String, Projection)>>,
    /// This is true inside an index into a list that shrinks with the pool. A position there must follow the list.
    keeps_positions: bool,
    /// The name for a field that holds a result.
    result_name: String,
}

impl Projection {
    pub fn field(name: &str) -> Self {
        Self::Code(format!("{ENTRY}.{name}"))
    }

    fn of(&self, entry: &str) -> String {
        match self {
            Self::Object => entry.into(),
            Self::Code(code) => code.replace(ENTRY, entry),
        }
    }

    /// The name of the field, if the item is nothing but that.
    fn field_name(&self) -> Option<String> {
        let Self::Code(code) = self else { return None };
        Some(Node::parse(code)?.dotted()?.strip_prefix(ENTRY)?.strip_prefix('.')?.into())
    }
}

impl<'r> Readers<'r> {
    pub fn new(pool: &'r PoolCode<'r>, sources: &'r Sources<'r>, fields: Fields) -> Self {
        let (views, readings, scopes, entries, result_name) = Default::default();
        let (folder, has_met_position, keeps_positions) = (pool.folder, false, false);
        Self {
            pool,
            sources,
            views,
            fields,
            readings,
            has_met_position,
            folder,
            scopes,
            entries,
            keeps_positions,
            result_name,
        }
    }

    /// Sets the module and the top-level block that the following code is in.
    pub fn enter(&mut self, folder: &'r Path, block: &Block) {
        self.folder = folder;
        let is_member = folder == self.pool.folder && self.pool.has_block(block);
        self.scopes = vec![if is_member { self.pool.scope_of_block(block) } else { Scope::default() }];
        let walk =
            block.name().and_then(|name| self.pool.walks.get(&name)).filter(|walk| is_member && walk.gives_items());
        // A set of keys will do for a block that needs nothing else of its entry.
        let has_position = || block.nodes().iter().any(|node| self.pool.position(node, &self.scopes).is_some());
        let view = walk
            .filter(|walk| matches!(walk.form, Form::Loop(_)) || has_position())
            .and_then(|walk| self.view(walk.list));
        self.entries = vec![view.map(|view| ("each.value".into(), view.projection))];
    }

    /// The new code of an argument of that block.
    pub fn argument(&mut self, block: &Block, argument: &Argument) -> String {
        self.result_name.clone_from(&argument.name);
        let value = argument.value.bare();
        let is_for_each = block.argument("for_each").is_some_and(|for_each| std::ptr::eq(for_each, argument));
        match (&value.kind, self.entries[0].clone().filter(|_| is_for_each)) {
            (Kind::For(names, _), Some(_)) => self.code_of_loop(value, names, true),
            (_, Some((_, projection))) => {
                let (list, item) = (value.argument_of("toset").unwrap_or(value), self.entry_name(""));
                format!("{{ for {item} in {} : {} => {item} }}", list.code(), projection.of(&item))
            }
            _ => self.code(&argument.value),
        }
    }

    /// How to get a key of a numbered list from an entry. `list` is the list that it measures.
    pub fn key_of(&mut self, list: &Node, numbered: &Numbered<'_>) -> Projection {
        self.folder = self.pool.folder;
        self.scopes =
            vec![Scope { list: Some(list.code().into()), index: Some(numbered.index.into()), ..Scope::default() }];
        self.entries = vec![Some((ENTRY.into(), Projection::Object))];
        Projection::Code(self.code(numbered.key))
    }

    pub fn code(&mut self, node: &Node) -> String {
        self.replacement(node).unwrap_or_else(|| {
            let mut key = None;
            node.with_parts(|part| {
                // A result is named after the key of the object that it is in.
                if let Some(name) =
                    std::mem::replace(&mut key, matches!(part.kind, Kind::Word).then(|| part.code().into()))
                {
                    self.result_name = name;
                }
                self.code(part)
            })
        })
    }

    fn replacement(&mut self, node: &Node) -> Option<String> {
        if let Kind::For(names, _) = &node.kind {
            return Some(self.code_of_loop(node, names, false));
        }
        if let Some(code) = self.in_place_of_position(node) {
            return Some(code);
        }
        if let Some(code) = node.lookups().iter().find_map(|lookup| self.lookup(node, lookup)) {
            return Some(code);
        }
        // These need to know nothing about the items.
        let is_null_test =
            matches!(node.kind, Kind::Operation(_)) && node.children.iter().any(|side| side.code() == "null");
        if node.call("length").is_some() || is_null_test {
            return Some(node.with_parts(|part| self.view(part).map_or_else(|| self.code(part), |view| view.entries)));
        }
        if let Some([object, rest @ ..]) = node.call("lookup")
            && let Some(entry) = self.entry_of_object(object)
        {
            let mut parts = [entry].into_iter().chain(Vec::from_iter(rest.iter().map(|part| self.code(part))));
            return Some(node.with_parts(|_| parts.next().unwrap_or_default()));
        }
        if let Some((name, steps)) = node.named_value() {
            let view = self
                .views
                .get(&(self.folder.into(), name))
                .filter(|view| steps.is_empty() || view.projection != Projection::Object)?
                .clone();
            let items = self.old_items(&view);
            return Some(if steps.is_empty() { items } else { format!("({items}){}", self.steps(node, steps)) });
        }
        let (entry, projection) = self.item_entry(node)?;
        Some(self.old_item(&entry, &projection, false))
    }

    /// If an expression is the item of a scope, this is its entry.
    fn item_entry(&self, node: &Node) -> Option<(String, Projection)> {
        let name = node.dotted().filter(|name| name == "each.value" || !name.contains('.'))?;
        let at = self.scopes.iter().rposition(|scope| [&scope.item, &scope.index].contains(&&Some(name.clone())))?;
        self.entries[at].clone().filter(|_| self.scopes[at].item == Some(name))
    }

    /// If an expression is a member's item, and that is an object, this is the code of its entry.
    fn entry_of_object(&mut self, node: &Node) -> Option<String> {
        if let Some((entry, projection)) = self.item_entry(node) {
            return (projection == Projection::Object).then_some(entry);
        }
        let lookup = node.lookups().into_iter().find(Lookup::is_of_whole_item)?;
        let is_object = self.view(&lookup.from.list)?.projection == Projection::Object;
        let is_member = self.position(lookup.index).is_some() && self.pool.is_its_list(&lookup.from.list);
        (is_object && is_member).then(|| self.entry_at(lookup.index.bare()))
    }

    fn old_item(&self, entry: &str, projection: &Projection, takes_field: bool) -> String {
        let is_key = self.fields.has_string_items && self.is_keyed_by(projection);
        match projection {
            Projection::Object if entry == "each.value" && !takes_field => self.without_new_fields(entry),
            _ if entry == "each.value" && is_key => "each.key".into(),
            _ => projection.of(entry),
        }
    }

    /// Whether the block at hand has the old item as its key, and this gets that item.
    fn is_keyed_by(&self, projection: &Projection) -> bool {
        let is_item = self.fields.item.is_some() && projection.field_name() == self.fields.item;
        let is_walked = self.entries[0].as_ref().is_some_and(|(_, walked)| walked == projection);
        is_item && is_walked && self.pool.walks.values().all(|walk| walk.key_of("item").is_none_or(|key| key == "item"))
    }

    fn old_items(&self, View { entries, projection }: &View) -> String {
        let item = self.entry_name("");
        match (projection, projection.field_name()) {
            (_, Some(field)) => format!("{entries}[*].{field}"),
            (Projection::Object, _) => format!("[for {item} in {entries} : {}]", self.without_new_fields(&item)),
            _ => format!("[for {item} in {entries} : {}]", projection.of(&item)),
        }
    }

    fn without_new_fields(&self, entry: &str) -> String {
        let tests = self.fields.added.iter().map(|field| format!("field != \"{}\"", field.name));
        format!("{{ for field, value in {entry} : field => value if {} }}", Vec::from_iter(tests).join(" && "))
    }

    fn in_place_of_position(&mut self, node: &Node) -> Option<String> {
        if matches!(node.kind, Kind::Parentheses | Kind::Wrapped) {
            return None;
        }
        if self.keeps_positions {
            // `index(var.disks, each.value)` finds an entry just as it found an item.
            let is_object = |view: View| view.projection == Projection::Object;
            return self
                .position(node)
                .and(node.children.first().and_then(|list| self.view(list)))
                .filter(|view| is_object(view.clone()))
                .map(|_| node.code().into());
        }
        let (position, origin, wanted) = match self.position(node) {
            Some(_) => (node, Origin::Index, "index".into()),
            None => {
                let position = self.position_in_result(node)?;
                let placeholder = |node: &Node| {
                    self.position(node)
                        .map(|_| POSITION.into())
                        .or_else(|| self.pool.is_its_size(node).then(|| SIZE.into()))
                };
                (
                    position,
                    Origin::Result(replaced(node, &placeholder)),
                    self.result_name.to_lowercase().replace('-', "_"),
                )
            }
        };
        self.has_met_position = true;
        let field = format!("{}.{}", self.entry_at(position), self.fields.name_of(origin, &wanted));
        let is_comparison =
            matches!(node.kind, Kind::Operation(operator) if !["+", "-", "*", "/", "%"].contains(&operator));
        Some(match (self.fields.are_strings, is_comparison) {
            (false, _) => field,
            (true, false) => format!("tonumber({field})"),
            (true, true) => format!("tobool({field})"),
        })
    }

    /// The position in a sum that has the size of the pool in it too. Such a sum would change when any member leaves.
    fn position_in_result<'n>(&self, node: &'n Node) -> Option<&'n Node> {
        let (mut waiting, mut position, mut has_size) = (vec![node], None::<&Node>, false);
        while let Some(node) = waiting.pop().map(Node::bare) {
            let is_setting = |node: &Node| node.named_value().is_some() && node.dotted().is_some();
            match &node.kind {
                _ if self.position(node).is_some() => {
                    position =
                        Some(node).filter(|_| position.is_none_or(|first| self.position(first) == self.position(node)));
                    position?;
                }
                _ if self.folder == self.pool.folder && self.pool.is_its_size(node) => has_size = true,
                Kind::Operation(_) => waiting.extend(&node.children),
                Kind::Call(function) if ARITHMETIC.contains(&function.as_str()) => waiting.extend(&node.children),
                _ if matches!(node.kind, Kind::Number) || is_setting(node.argument_of("length").unwrap_or(node)) => {}
                _ => return None,
            }
        }
        position.filter(|_| has_size)
    }

    fn position(&self, node: &Node) -> Option<usize> {
        self.pool.position(node, &self.scopes).filter(|_| self.folder == self.pool.folder)
    }

    /// The code of the entry that is at a member's position.
    fn entry_at(&mut self, position: &Node) -> String {
        let at = self.position(position).unwrap_or_default();
        if let Some((entry, _)) = &self.entries[at] {
            return entry.clone();
        }
        let list = self.scopes[at].list.clone().unwrap_or_default();
        format!("{list}[{}]", self.following_the_list(position))
    }

    /// The code of an index in which a position stays the member's present position.
    fn following_the_list(&mut self, index: &Node) -> String {
        let before = std::mem::replace(&mut self.keeps_positions, true);
        let code = self.code(index);
        self.keeps_positions = before;
        code
    }

    fn lookup(&mut self, node: &Node, lookup: &Lookup<'_>) -> Option<String> {
        let (list, index) = (&lookup.from.list, lookup.index);
        let is_at_position = self.position(index).is_some();
        let Some(view) = self.view(list) else {
            let shrinks = self.folder == self.pool.folder && self.sources.shrinks(self.pool.draft, self.folder, list);
            if let Some(name) =
                list.dotted().filter(|_| list.named_value().is_some_and(|(_, steps)| steps.is_empty()) && !shrinks)
            {
                self.result_name =
                    format!("{}_index", singular(&name[name.find('.')? + 1..]).unwrap_or_else(|| "item".into()));
                let reading = self.readings.entry(name).or_default();
                (reading.times, reading.wraps) =
                    (reading.times + usize::from(is_at_position), reading.wraps || lookup.wraps);
            }
            let code_of =
                |part: &Node| if std::ptr::eq(part, index) { self.following_the_list(part) } else { self.code(part) };
            return shrinks.then(|| node.with_parts(code_of));
        };
        let is_parallel = list.dotted().is_some_and(|name| name != view.entries);
        let entry = match (is_at_position && (is_parallel || self.pool.is_its_list(list)), lookup.wraps) {
            (true, _) => self.entry_at(index.bare()),
            (_, true) => format!("element({}, {})", view.entries, self.following_the_list(index)),
            (_, false) => format!("{}[{}]", view.entries, self.following_the_list(index)),
        };
        let item = self.old_item(&entry, &view.projection, !lookup.is_of_whole_item());
        Some(item + &self.steps(node, lookup.from.each) + &self.steps(node, lookup.from.rest))
    }

    /// With `gives_entries`, the loop is a `for_each` whose values are the entries.
    fn code_of_loop(&mut self, node: &Node, names: &[String], gives_entries: bool) -> String {
        let collection = &node.children[0];
        let mut scope = self.pool.scope_of_loop(names, collection);
        scope.list = scope.list.filter(|_| self.folder == self.pool.folder);
        let has_switch = |size| self.pool.module.through_locals(size).any(|size| split_switch(size).is_some());
        let measured = collection
            .argument_of("range")
            .filter(|size| !has_switch(size))
            .and(scope.list.as_deref())
            .and_then(Node::parse);
        let view = self.view(measured.as_ref().unwrap_or(collection));
        let entry = view.as_ref().map(|view| match scope.item.as_deref() {
            Some(item) if view.projection == Projection::Object && item != "_" => item.into(),
            old => self.new_item_name(node, old, view),
        });
        let mut parts = vec![view.as_ref().map_or_else(|| self.code(collection), |view| view.entries.clone())];
        self.scopes.push(scope.clone());
        self.entries.push(entry.clone().zip(view.map(|view| view.projection)));
        for (at, part) in node.children.iter().enumerate().skip(1) {
            parts.push(entry.clone().filter(|_| gives_entries && at == 2).unwrap_or_else(|| self.code(part)));
        }
        self.scopes.pop();
        self.entries.pop();
        let index = scope.index.filter(|index| any_uses(&parts[1..], index));
        let names = entry.map_or_else(|| names.to_vec(), |entry| index.into_iter().chain([entry]).collect());
        loop_with(node, &Vec::from_iter(names.iter().map(String::as_str)), parts)
    }

    /// The loop variable for an entry. The old one stays, unless it would give code such as `name.name`.
    fn new_item_name(&self, node: &Node, old: Option<&str>, view: &View) -> String {
        let is_poor = |old: &&str| {
            ["_", "index", "key", "name"].contains(old) || view.projection.field_name().as_deref() == Some(old)
        };
        let outer = self.entries.iter().flatten().map(|(entry, _)| entry.as_str());
        old.filter(|old| !is_poor(old))
            .map_or_else(|| self.entry_name(&Vec::from_iter(outer.chain([node.code()])).join(" ")), Into::into)
    }

    /// A loop variable for an entry that hides nothing in `code`.
    pub fn entry_name(&self, code: &str) -> String {
        let taken = format!("{code} {} field value", self.fields.item.as_deref().unwrap_or_default());
        let name = self.pool.item_name(&taken);
        if name.starts_with("item") { unused(self.pool.label(), &format!("{taken} this")) } else { name }
    }

    fn view(&self, list: &Node) -> Option<View> {
        self.views.get(&(self.folder.into(), list.bare().dotted()?)).cloned()
    }

    fn steps(&mut self, node: &Node, steps: &[Step]) -> String {
        node.with_steps(steps, |index| self.code(index))
    }
}
