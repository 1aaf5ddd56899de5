//! What Terraform is asked about a group in the old code, and what its answers mean.

use std::collections::BTreeMap;

use super::Refusal;
use super::group::Group;
use crate::address::Address;
use crate::base::text::escape::quoted;
use crate::code::{Kind, Node};
use crate::model::value::secrets::Secrets;
use crate::model::value::{Path, Value};
use crate::rewrite::names::unused;
use crate::rewrite::probe::Probe;

/// What a plan has shown about a group in one instance of its module.
#[derive(Clone, Default)]
pub struct Facts {
    /// The new key of each index.
    pub keys: Vec<String>,
    /// For each block, whether its switch is on.
    pub is_on: Vec<bool>,
    /// For each block, whether its switch is made from a sensitive value. `count` takes that, and `for_each` does not.
    pub is_switch_sensitive: Vec<bool>,
    /// What the items are. `None` if the list is empty.
    pub items: Option<Items>,
    pub is_set: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Items {
    Strings,
    /// Strings, numbers or booleans. A set for `for_each` can hold only strings.
    Scalars,
    /// Objects, whose key is their `name` or comes from `--key`.
    Objects,
    /// The entries of a map, which have keys already.
    Entries,
}

fn switch_field(group: usize, block: usize) -> String {
    format!("tfrekey_is_on_{group}_{block}")
}

impl Group<'_> {
    /// The probe that asks for the keys, and for what the items are.
    ///
    /// A plan's sensitive marks are kept by field name. So the fields that may be secret have the group's number in
    /// their names, or else one group's mark would count for all.
    pub fn probe(&self) -> Probe {
        let number = self.number;
        let list = format!("({})", self.source_code(|node| node.code().into()));
        let item = unused("item", &self.key_of("").unwrap_or_default());
        // The `=` in front makes each key a string, and keeps a key such as `[1]` from being read as JSON.
        let each = |list: &str, key: &str| format!("[for {item} in {list} : \"=${{({key})}}\"]");
        let keys = match self.key_of(&item) {
            Some(key) => each(&list, &key),
            None => [each(&format!("keys({list})"), &item), each(&list, &item), each(&list, &format!("{item}.name"))]
                .join(", "),
        };
        let counts: Vec<_> =
            self.blocks.iter().map(|block| format!("tonumber(({}))", block.count.value.bare().code())).collect();
        // A count must be readable even if it is sensitive, so it is unmarked. A separate flag keeps its mark.
        let marks = counts.iter().enumerate().map(|(at, count)| format!("{} = {count} > 0", switch_field(number, at)));
        let unmarked: Vec<_> = counts.iter().map(|count| format!("nonsensitive(sensitive({count}))")).collect();
        let fields = [
            marks.collect::<Vec<_>>().join("\n"),
            format!("tfrekey_keys_{number} = try({keys}, null)"),
            format!("tfrekey_counts_{number} = [{}]", unmarked.join(", ")),
            format!("size = try(length({list}), null)"),
            format!("is_map = can(keys({list}))"),
            format!("is_set = try({list} != null && {list} == toset({list}), false)"),
            format!("are_scalars = can({})", each(&list, &item)),
            format!("are_strings = try(alltrue([for item in {list} : item == tostring(item)]), false)"),
        ];
        Probe::new(format!("{{\n{}\n}}", fields.join("\n")))
    }

    /// `answer` is the value of the probe at `address`, in a plan against the real state.
    pub fn facts(&self, address: &Address, answer: &Value, secrets: &Secrets) -> Result<Facts, Refusal> {
        let number = self.number;
        let [keys, counts] = ["keys", "counts"].map(|field| format!("tfrekey_{field}_{number}"));
        let is_marked =
            |field: &str| secrets.has_mark(&address.type_name, Path::ROOT.child(&"input".into()).child(&field.into()));
        let is_switch_sensitive: Vec<_> =
            (0..self.blocks.len()).map(|at| is_marked(&switch_field(number, at))).collect();
        let mut marked = self.blocks.iter().zip(&is_switch_sensitive).filter(|(_, is_marked)| **is_marked);
        if is_marked(&keys) || marked.any(|(block, _)| block.repetition.switches.is_empty()) {
            let advice = "Leave it, or count a list that is not secret. nonsensitive() on the keys would print them in every plan.";
            return Err(
                self.refuse_keys("would get its keys from a sensitive value, and keys are shown in addresses", advice)
            );
        }
        self.check_known(answer)?;
        let list = |field: &str| if let Some(Value::List(items)) = answer.get(field) { Some(&items[..]) } else { None };
        let number_in = |value: &Value| value.scalar()?.parse::<f64>().ok().map(|number| number as usize);
        let counts: Vec<_> = list(&counts).unwrap_or_default().iter().filter_map(number_in).collect();
        let size = answer.get("size").and_then(number_in);
        let keys =
            list(&keys).map(|keys| keys.iter().filter_map(|key| Some(key.scalar()?.strip_prefix('=')?.to_owned())));
        let keys: Vec<_> = keys.into_iter().flatten().collect();
        let fits = |count: &usize| *count == 0 || *count == keys.len();
        if counts.len() != self.blocks.len() || !counts.iter().all(fits) || keys.len() != size.unwrap_or(0) {
            return Err(self.lacks_keys("has an item that gives no key"));
        }
        let mut seen = BTreeMap::new();
        if let Some((first, second)) = keys.iter().enumerate().find_map(|(at, key)| Some((seen.insert(key, at)?, at))) {
            let key = &keys[first];
            let key =
                if secrets.is_in(&key.as_str().into()) { "one key".into() } else { format!("the key {}", quoted(key)) };
            return Err(self.lacks_keys(&format!("would have {key} twice, for the indexes {first} and {second}")));
        }
        let holds = |field| answer.get(field) == Some(&Value::Bool(true));
        let items = match () {
            () if holds("is_map") && self.key_of("").is_some() => {
                return Err(self.lacks_keys("counts a map, whose own keys serve without --key"));
            }
            () if holds("is_map") && self.indexes_its_map() => {
                return Err(self.refuse_keys(
                    "reads a map by count.index, but a map's keys sort as text, with \"10\" before \"2\"",
                    "Key it by the map's values, with --key.",
                ));
            }
            () if holds("is_map") => Some(Items::Entries),
            () if keys.is_empty() => None,
            () if holds("are_strings") => Some(Items::Strings),
            () if holds("are_scalars") => Some(Items::Scalars),
            () => Some(Items::Objects),
        };
        let is_on = counts.iter().map(|count| *count > 0).collect();
        Ok(Facts { keys, is_on, is_switch_sensitive, items, is_set: holds("is_set") })
    }

    /// Whether a block takes the counted collection's entry at `count.index`, as in
    /// `lookup(var.addresses, count.index)`.
    pub(super) fn indexes_its_map(&self) -> bool {
        self.blocks.iter().flat_map(|block| block.block.nodes()).any(|node| {
            let looked_up =
                node.call("lookup").and_then(|arguments| Some((arguments.first()?.clone(), arguments.get(1)?)));
            let mut entries =
                node.lookups().into_iter().map(|lookup| (lookup.from.list, lookup.index)).chain(looked_up);
            entries.any(|(map, key)| {
                let is_number = key.has_name("count") && key.all().iter().all(|part| part.lookups().is_empty());
                is_number && self.is_its_list(&map)
            })
        })
    }

    /// Refuses keys that are unknown. In a plan against an empty state, those are the keys that only an apply makes.
    pub fn check_known(&self, answer: &Value) -> Result<(), Refusal> {
        match answer.get(&format!("tfrekey_keys_{}", self.number)) {
            Some(Value::Null) => Ok(()),
            Some(Value::List(keys)) if !keys.contains(&Value::Unknown) => Ok(()),
            _ => Err(self.refuse_keys(
                "would get keys that exist only after an apply, so the next new member would fail to plan",
                "Give --key something that the code says, such as a name. A module may need those names as a new variable.",
            )),
        }
    }

    fn lacks_keys(&self, problem: &str) -> Refusal {
        self.refuse_keys(
            problem,
            "Each instance needs a different key. Mend the list, or say with --key what is unique.",
        )
    }

    /// What the items are in all instances of the module. If every list is empty, the code must show it.
    pub(super) fn items(&self, facts: &[Facts]) -> Result<Items, Refusal> {
        let seen = || facts.iter().filter_map(|facts| facts.items);
        match seen().min().zip(seen().max()) {
            _ if self.key_of("").is_some() => Ok(Items::Objects),
            _ if self.has_optional_name() => Err(self.lacks_keys("counts objects whose name is optional")),
            Some((least, most)) if least == most || most == Items::Scalars => Ok(most),
            Some(_) => Err(self.lacks_keys("has items of different kinds in different calls or environments")),
            None => Ok(self.items_by_code()?.unwrap_or(Items::Scalars)),
        }
    }

    /// Whether the list's type lets an item leave its `name` out, which would then give it no key.
    fn has_optional_name(&self) -> bool {
        let declared = self.list().and_then(|list| self.module.of_variable(self.module.without_alias(list), "type"));
        let item =
            declared.and_then(|list| list.argument_of("list").or(list.argument_of("set"))?.argument_of("object"));
        item.and_then(|object| object.entry("name")).is_some_and(|kind| kind.call("optional").is_some())
    }

    /// What the items are, going by the code alone. `None` if it does not say.
    pub(super) fn items_by_code(&self) -> Result<Option<Items>, Refusal> {
        let Some(list) = self.list() else { return Ok(None) };
        let declared = self.declared_type().unwrap_or_default();
        let item = declared.strip_prefix("list(").or_else(|| declared.strip_prefix("set(")).unwrap_or_default();
        let literal =
            self.module.of_variable(list, "default").or_else(|| self.module.local(list)).unwrap_or(list).bare();
        let first = literal.children.first().filter(|_| matches!(literal.kind, Kind::List));
        let fields: Vec<_> = self.blocks.iter().flat_map(super::Counted::fields).collect();
        let measured = self.named().repetition.amount.argument_of("length").into_iter().cloned();
        let is_walked = |node: Node| {
            ["keys", "values"]
                .iter()
                .any(|function| node.argument_of(function).is_some_and(|map| map.spelling() == list.spelling()))
        };
        let object =
            self.module.of_variable(list, "type").and_then(|kind| kind.children.first()?.argument_of("object"));
        let object = object.or(first.filter(|first| matches!(first.kind, Kind::Object)));
        let has_name = |object: &Node| object.entry("name").is_some();
        Ok(Some(match () {
            () if declared.starts_with("map(") || matches!(literal.kind, Kind::Object) => Items::Entries,
            () if measured
                .chain(self.blocks.iter().flat_map(|counted| counted.block.lists_by_count_index()))
                .any(is_walked) =>
            {
                Items::Entries
            }
            () if item == "string)" => Items::Strings,
            () if item == "number)" => Items::Scalars,
            () if object.is_some_and(has_name) || fields.iter().any(|field| field == "name") => Items::Objects,
            () if object.is_some() || !fields.is_empty() || item.contains('(') => {
                return Err(self.lacks_keys("counts objects that have no name"));
            }
            () if first.is_some_and(|first| matches!(first.kind, Kind::Template(_) | Kind::Number)) => Items::Scalars,
            () => return Ok(None),
        }))
    }
}
