//! Makes each item of a pool's list an entry that holds all that used to go by its position.
//!
//! ```text
//! names = ["oslo", "bern"]           names = [
//! ips   = ["10.0.0.9", "10.0.0.4"]     { name = "oslo", ip = "10.0.0.9", index = 0 },
//!                                      { name = "bern", ip = "10.0.0.4", index = 1 },
//!                                    ]
//! ```

use std::collections::BTreeMap;
use std::path::Path;

use super::draft::{Draft, Edits};
use super::fields::{Fields, Origin, for_each_item, results};
use super::parallel::ParallelList;
use super::pool::{PoolCode, layers};
use super::readers::{Projection, Readers, View};
use super::sources::{Named, Place, Source, Sources, Written};
use super::{Ask, variables};
use crate::code::literal::Literal;
use crate::code::{Block, Kind, Node};
use crate::rewrite::names::field_for_list;

/// The code and the comments of one field, by the place of the item that gains it.
type Column = BTreeMap<Place, (String, Vec<String>)>;

struct Entries<'e> {
    pool: &'e PoolCode<'e>,
    sources: &'e Sources<'e>,
    readers: Readers<'e>,
    /// The parallel lists, by their names in the pool's module.
    parallel: BTreeMap<String, ParallelList<'e>>,
    /// The values of each new field, in the order of the fields.
    columns: Vec<Column>,
}

/// Whether a member's values go by its position, in a way that changes them when an earlier member leaves.
///
/// That includes a value that other code gives the member, as `{ for i, name in var.names : name => var.ports[i] }` does.
/// An output that only numbers the members is no reason to change an input.
pub fn are_needed(pool: &PoolCode<'_>) -> bool {
    let sources = sources_of(pool);
    let holders: Vec<_> = sources.holders.iter().map(|(_, name)| name.clone()).collect();
    let arguments = pool.arguments_near(pool.module, &holders);
    let read = |kinds: &[&str]| {
        let mut readers = Readers::new(pool, &sources, Fields::default());
        let is_wanted = |block: &Block| kinds.contains(&block.kind.as_str());
        let wanted = arguments.iter().filter(|(_, block, _)| is_wanted(block));
        let behind = pool.locals_behind(wanted.flat_map(|(.., argument)| argument.value.all()).collect());
        for (file, block, argument) in &arguments {
            let is_behind = block.kind == "locals" && behind.contains_key(&format!("local.{}", argument.name));
            let is_copy = || matches!(Source::of(pool.module, &argument.value), Source::Switched(_));
            if (is_behind || is_wanted(block)) && !(sources.holder_set_by(file, argument).is_some() && is_copy()) {
                readers.enter(pool.folder, block);
                readers.argument(block, argument);
            }
        }
        readers
    };
    read(&["data", "module", "resource"]).has_met_position
        || read(&["output"]).readings.values().any(|reading| reading.times > 0)
        || numbered_layer(pool, pool.walk().list).is_some()
}

/// `None` if the list is computed, or cannot be edited in every place where it is set.
pub fn write(pool: &PoolCode<'_>, ask: Ask<'_>) -> Option<Draft> {
    let sources = Some(sources_of(pool)).filter(|sources| !sources.is_fixed)?;
    let readers = Readers::new(pool, &sources, Fields::of(pool, &sources)?);
    let mut entries = Entries { pool, sources: &sources, readers, parallel: BTreeMap::new(), columns: Vec::new() };
    // The first pass finds the other lists that members read. The second finds the fields that are needed besides.
    let fields = entries.readers.fields.clone();
    entries.rewrite_readers();
    entries.readers.fields = fields;
    entries.take_in_parallel_lists();
    entries.rewrite_readers();
    let column = |field: &super::fields::Field| match &field.origin {
        Origin::Index => for_each_item(pool, &sources, |_, position, _| Some((position.to_string(), Vec::new()))),
        Origin::Parallel(name) => Some(entries.parallel[name].items.clone()),
        Origin::Result(code) => Some(
            results(pool, &sources, code, ask)?.into_iter().map(|(place, code)| (place, (code, Vec::new()))).collect(),
        ),
    };
    entries.columns = entries.readers.fields.added.iter().map(column).collect::<Option<_>>()?;
    let mut edits = entries.rewrite_readers();
    entries.rewrite_holders(&mut edits)?;
    pool.draft.edited(edits)
}

fn sources_of<'d>(pool: &PoolCode<'d>) -> Sources<'d> {
    Sources::of(
        pool.draft,
        pool.folder,
        [pool.walk().list].into_iter().chain(pool.walks.values().map(|walk| walk.list)),
    )
}

/// The layer of a list that makes keys from the positions of another list.
fn numbered_layer<'n>(pool: &'n PoolCode<'_>, list: &'n Node) -> Option<Source<'n>> {
    let mut sources = layers(pool.module, list).into_iter().map(|layer| Source::of(pool.module, layer));
    sources.find(|source| matches!(source, Source::Numbered(..)))
}

impl<'e> Entries<'e> {
    fn take_in_parallel_lists(&mut self) {
        let list = self.pool.last_name_of(self.pool.list).and_then(Node::dotted).unwrap_or_default();
        for (name, reading) in std::mem::take(&mut self.readers.readings) {
            let is_possible = reading.times > 0 && !self.readers.fields.are_strings;
            let Some(parallel) =
                is_possible.then(|| ParallelList::of(self.pool, self.sources, &name, &reading)).flatten()
            else {
                continue;
            };
            let field = self.readers.fields.name_of(Origin::Parallel(name.clone()), &field_for_list(&name, &list));
            for (holder, (_, entries)) in &parallel.entries {
                self.readers
                    .views
                    .insert(holder.clone(), View { entries: entries.clone(), projection: Projection::field(&field) });
            }
            self.parallel.insert(name, parallel);
        }
    }

    fn rewrite_readers(&mut self) -> Edits {
        let (pool, sources) = (self.pool, self.sources);
        let item = self.readers.fields.item.as_deref().map_or(Projection::Object, Projection::field);
        // A list of keys is made from a list of items, which comes later among the holders.
        for holder @ (folder, name) in sources.holders.iter().rev() {
            let value = pool.module.local_named(name).filter(|_| folder == pool.folder);
            let projection = match value.and_then(|value| numbered_layer(pool, value)) {
                Some(Source::Numbered(list, numbered)) => self.readers.key_of(list, &numbered),
                _ => item.clone(),
            };
            self.readers.views.insert(holder.clone(), View { entries: name.clone(), projection });
        }
        let viewed: Vec<_> = self.readers.views.keys().map(|(_, name)| name.clone()).collect();
        let mut edits = Edits::default();
        for (folder, module) in
            pool.draft.modules().filter(|(folder, _)| sources.holders.iter().any(|(held, _)| held == folder))
        {
            for (file, block, argument) in pool.arguments_near(module, &viewed) {
                let sets_holder = sources.holder_set_by(file, argument).is_some()
                    || self.parallel.values().any(|list| list.holder_set_by(file, argument));
                if !sets_holder {
                    self.readers.enter(folder, block);
                    edits.set(file, argument, &self.readers.argument(block, argument));
                }
            }
        }
        edits
    }

    /// Edits the variables, and everything that sets them.
    fn rewrite_holders(&mut self, edits: &mut Edits) -> Option<()> {
        let indexed = self.readers.readings.iter().filter(|(_, reading)| reading.times > 0 && !reading.wraps);
        let indexed: Vec<_> = indexed.map(|(name, _)| name.clone()).collect();
        for field in &mut self.readers.fields.added {
            match &field.origin {
                Origin::Parallel(name) => {
                    field.kind.clone_from(&self.parallel[name].kind);
                    field.comments = self.parallel[name].remove(self.pool, &field.name, edits)?;
                }
                Origin::Index if !indexed.is_empty() => {
                    let lists = indexed.join(" and ");
                    field.comments = vec![format!(
                        "# The index is a position in {lists}. A new entry takes a new item at the end there."
                    )];
                }
                Origin::Index => {}
                Origin::Result(_) => field.comments = vec![format!("# A new entry chooses its {}.", field.name)],
            }
        }
        for (field, column) in self.readers.fields.added.iter_mut().zip(&self.columns) {
            if matches!(field.origin, Origin::Result(_))
                && column.values().any(|(code, _)| code.parse::<bool>().is_ok())
            {
                field.kind = "bool".into();
            }
        }
        let fields = self.readers.fields.clone();
        let typed: Vec<_> = self
            .sources
            .holders
            .iter()
            .filter(|holder| variables::add_fields(self.pool, holder, &fields, edits))
            .collect();
        let innermost =
            self.sources.holders.iter().filter(|(folder, name)| folder == self.pool.folder && name.starts_with("var."));
        for (holder, index) in innermost.flat_map(|holder| fields.index().map(|index| (holder, index))) {
            variables::require_unique(self.pool, holder, &index.name, edits);
        }
        for (holder, set) in self.sources.arguments.values() {
            let value = Written { file: set.file, argument: set.argument, node: &set.argument.value };
            let folder = self.sources.holders.iter().find(|(folder, _)| self.pool.draft.declares_in(folder, set.file));
            let folder = folder.map_or(&*holder.0, |(folder, _)| folder);
            self.readers.enter(folder, &Block::default());
            let code = self.value(holder, folder, &value)?;
            // Without a type to explain the fields, their comments go above the entries.
            let has_entries =
                value.node.all().iter().any(|node| matches!(node.kind, Kind::List) && !node.children.is_empty());
            if has_entries && !typed.contains(&holder) {
                let comments = fields
                    .added
                    .iter()
                    .flat_map(|field| field.comments.iter().map(|comment| about(&field.name, comment)));
                edits.add(set.file, set.file.comment(set.argument.name_start, &Vec::from_iter(comments)));
            }
            edits.set(set.file, set.argument, &code);
        }
        Some(())
    }

    /// The new code of an expression that gives `holder` its items. `folder` has the module that it is written in.
    fn value(&mut self, holder: &Named, folder: &Path, value: &Written<'e>) -> Option<String> {
        let source = Source::of(self.pool.draft.module(folder)?, value.node);
        let lists = source.lists();
        match source {
            Source::Literal => Some(self.entries(value)),
            Source::Reference(name) => Some(name),
            Source::Sorted(list) => {
                let (list, entry) = (self.value(holder, folder, &value.inner(list))?, self.readers.entry_name(""));
                Some(format!(
                    "values({{ for {entry} in {list} : {entry}.{} => {entry} }})",
                    self.readers.fields.item.as_ref()?
                ))
            }
            Source::Numbered(list, _)
                if folder == self.pool.folder && self.pool.is_its_list(list) && holder.1.starts_with("local.") =>
            {
                list.dotted()
            }
            Source::Numbered(..) | Source::Other => None,
            _ => {
                let mut is_whole = true;
                let is_loop = matches!(value.node.kind, Kind::For(..));
                let code = value.node.with_parts(|part| match lists.iter().any(|list| std::ptr::eq(*list, part)) {
                    true => self.value(holder, folder, &value.inner(part)).unwrap_or_else(|| {
                        is_whole = false;
                        String::new()
                    }),
                    // The loop passes each item on as it is.
                    false if is_loop && std::ptr::eq(part, &value.node.children[1]) => part.code().into(),
                    false => self.readers.code(part),
                });
                is_whole.then_some(code)
            }
        }
    }

    /// The code of a written list, with an entry on each line.
    fn entries(&self, list: &Written<'e>) -> String {
        let fields = &self.readers.fields;
        let mut literal = Literal::new(list.node, |item| {
            let place = list.inner(item).place();
            let added = fields
                .added
                .iter()
                .zip(&self.columns)
                .map(|(field, column)| format!("{} = {}", field.name, column[&place].0));
            if let Some(name) = &fields.item {
                return format!("{{ {name} = {}, {} }}", item.code(), Vec::from_iter(added).join(", "));
            }
            let mut object = Literal::new(item, |part| part.code().into());
            added.for_each(|field| _ = object.push(field));
            object.code()
        });
        // `[{` and `}, {` is a layout in which the entries have their lines already.
        if !list.node.children.iter().any(|item| item.code().contains('\n')) {
            literal.spread(list.indent());
        }
        for (position, item) in list.node.children.iter().enumerate() {
            let comments = self.columns.iter().flat_map(|column| &column[&list.inner(item).place()].1);
            comments.for_each(|comment| literal.add_comment(position, comment));
        }
        literal.code()
    }
}

/// A comment that says which field it is about, unless it does so already.
fn about(field: &str, comment: &str) -> String {
    comment
        .strip_prefix("# ")
        .filter(|text| !text.contains(field))
        .map_or_else(|| comment.into(), |text| format!("# {field}: {text}"))
}
