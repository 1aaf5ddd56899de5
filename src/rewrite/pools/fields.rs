//! The fields that each member's entry gains, and their values.

use std::collections::{BTreeMap, BTreeSet};

use super::Ask;
use super::pool::PoolCode;
use super::sources::{Place, Setting, Sources};
use crate::address::without_keys;
use crate::code::{Kind, Node};
use crate::model::value::Value;
use crate::rewrite::names::{field_for_items, take};

/// These stand for the member's position and for the size of the pool, in the code of an [`Origin::Result`].
pub const POSITION: &str = "tfrekey_position";
pub const SIZE: &str = "tfrekey_size";

#[derive(Clone, Default)]
pub struct Fields {
    /// The field that holds the old item. `None` if the items are objects already.
    pub item: Option<String>,
    pub added: Vec<Field>,
    /// Whether the list's type turns every value into a string, as `list(map(string))` does.
    pub are_strings: bool,
    /// Whether the old items are strings.
    pub has_string_items: bool,
    taken: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub origin: Origin,
    /// Its type.
    pub kind: String,
    pub comments: Vec<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Origin {
    /// The position that the member has today.
    Index,
    /// The member's item in the parallel list of this name.
    Parallel(String),
    /// Today's value of this code, which depends on the position and on the size of the pool.
    Result(String),
}

impl Fields {
    /// The fields that the items have today. `None` if the list cannot take more.
    pub fn of(code: &PoolCode<'_>, sources: &Sources<'_>) -> Option<Self> {
        let items: Vec<_> = sources.literals.values().flat_map(|list| &list.node.children).collect();
        let is_object = |item: &&Node| matches!(item.kind, Kind::Object);
        let mut fields = Self {
            has_string_items: items.iter().all(|item| matches!(item.kind, Kind::Template(_))),
            ..Self::default()
        };
        for (folder, name) in &sources.holders {
            let Some(kind) = code.draft.module(folder)?.block(name).and_then(|variable| variable.value("type")) else {
                continue;
            };
            let item = if kind.code() == "any" { kind } else { kind.argument_of("list")? };
            let declared = item.argument_of("object").into_iter().flat_map(Node::entries);
            fields.taken.extend(declared.filter_map(|(name, _)| name.string()));
            // Objects with different fields in a `list(any)` become maps of strings too.
            fields.are_strings |= item.call("map").is_some()
                || (kind.code() != item.code() && item.code() == "any" && items.iter().any(is_object));
            fields.has_string_items |= item.code() == "string";
        }
        if items.iter().all(is_object) {
            fields.taken.extend(items.iter().flat_map(|item| item.entries()).filter_map(|(name, _)| name.string()));
            // A field that the code looks for, though no item has it today, must not appear.
            let texts = code.nodes().into_iter().filter_map(Node::string);
            let attributes =
                code.nodes().into_iter().flat_map(Node::steps).filter_map(|step| step.attribute().map(Into::into));
            fields.taken.extend(texts.filter(|text| text == "index").chain(attributes));
        } else if items.iter().any(is_object) || items.iter().any(|item| matches!(item.kind, Kind::List)) {
            return None;
        } else {
            let texts: Vec<_> = items.iter().map(|item| item.string()).collect();
            let name = field_for_items(&sources.holders.last()?.1, &texts);
            fields.taken.insert(name.clone());
            fields.item = Some(name);
        }
        Some(fields)
    }

    /// The name of the field with this origin. If there is none yet, it is added, with the name `wanted` if that is free.
    pub fn name_of(&mut self, origin: Origin, wanted: &str) -> String {
        if let Some(field) = self.added.iter().find(|field| field.origin == origin) {
            return field.name.clone();
        }
        let name = take(&[wanted.into(), format!("member_{wanted}")], &mut self.taken);
        let comment = match origin {
            Origin::Index => Some("# A new entry takes an index that none has had. Never renumber the others.".into()),
            Origin::Parallel(_) | Origin::Result(_) => None,
        };
        self.added.push(Field { name: name.clone(), origin, kind: "number".into(), comments: Vec::from_iter(comment) });
        // The index is the least interesting field, so it comes last.
        self.added.sort_by_key(|field| field.origin == Origin::Index);
        name
    }

    pub fn index(&self) -> Option<&Field> {
        self.added.iter().find(|field| field.origin == Origin::Index)
    }
}

/// A value for each written item of the pool's list. `value_of` gets a setting, a position and the size of the pool.
///
/// `None` if an item has no value, or would need two: one default may serve two environments that differ in the rest.
pub fn for_each_item<'d, V: PartialEq>(
    code: &PoolCode<'d>,
    sources: &Sources<'d>,
    mut value_of: impl FnMut(&Setting<'d>, usize, usize) -> Option<V>,
) -> Option<BTreeMap<Place, V>> {
    let (list, mut values) = (code.walk().list.dotted()?, BTreeMap::new());
    for setting in Setting::all(code.draft, code.folder) {
        let items = setting.items(&list)?;
        for (position, item) in items.iter().enumerate() {
            let known = values.get(&item.place());
            if known.is_none() || setting.is_in_use() {
                let value = value_of(&setting, position, items.len())
                    .filter(|value| known.is_none_or(|known| known == value))?;
                values.insert(item.place(), value);
            }
        }
    }
    let all_items: usize = sources.literals.values().map(|list| list.node.children.len()).sum();
    (values.len() == all_items).then_some(values)
}

/// Has Terraform work out the code of an [`Origin::Result`] for each written item.
pub fn results<'d>(
    code: &PoolCode<'d>,
    sources: &Sources<'d>,
    result: &str,
    ask: Ask<'_>,
) -> Option<BTreeMap<Place, String>> {
    let sizes: BTreeSet<_> = for_each_item(code, sources, |_, _, size| Some(size))?.into_values().collect();
    let sizes = Vec::from_iter(sizes.iter().map(usize::to_string)).join(", ");
    let question =
        format!("{{ for {SIZE} in [{sizes}] : {SIZE} => [for {POSITION} in range({SIZE}) : (\n{result}\n)] }}");
    let answers = ask(code.draft, code.folder, &question);
    let is_same_everywhere = Node::parse(result)?.all().iter().all(|node| node.leading_names().len() < 2);
    for_each_item(code, sources, |setting, position, size| {
        let here = answers.iter().filter(|answer| {
            is_same_everywhere
                || (answer.environment == setting.environment && without_keys(&answer.module) == *setting.module)
        });
        let mut values = here.map(|answer| match answer.value.get(&size.to_string()) {
            Some(Value::List(values)) => match values.get(position)? {
                Value::Number(digits) => Some(digits.to_string()),
                Value::Bool(flag) => Some(flag.to_string()),
                _ => None,
            },
            _ => None,
        });
        let first = values.next()?;
        values.all(|value| value == first).then_some(first)?
    })
}
