//! How the new code spells a block's members: its `for_each`, a member's key, and the members in their old order.

use std::collections::BTreeSet;

use super::Refusal;
use super::conditions::{conditions_of, nested};
use super::counts::Counted;
use super::facts::{Facts, Items};
use super::group::{Group, Source};
use crate::code::{Kind, Node};
use crate::rewrite::names::{item_of, members_of, take, unused};

/// The members of one converted block, as the new code spells them.
pub struct Members<'g> {
    pub group: &'g Group<'g>,
    pub block: &'g Counted<'g>,
    pub facts: &'g [Facts],
    pub items: Items,
    /// A plain reference to the collection, which is empty while the block is switched off.
    pub collection: String,
    /// The name of the local value that `collection` refers to, if that is new.
    pub local: Option<String>,
    /// Whether `collection` holds keys and not items. That is needed where there may be more instances than items.
    pub holds_keys: bool,
    is_switch_sensitive: bool,
    /// The name for one item in a loop, such as `subnet` for `var.subnets`.
    item: String,
}

impl<'g> Members<'g> {
    /// The members of each block of a group. `taken` has the names of local values, and gets those of the new ones.
    pub fn of(group: &'g Group<'g>, facts: &'g [Facts], taken: &mut BTreeSet<String>) -> Result<Vec<Self>, Refusal> {
        let holds_keys = group.may_outgrow_list();
        let items = if holds_keys { Items::Strings } else { group.items(facts)? };
        group.check_key_is_required(items)?;
        let plain = group.list().and_then(Node::dotted);
        let label = |block: &Counted<'_>| block.block.labels.last().cloned().unwrap_or_default();
        let list_name = plain.as_deref().and_then(|name| name.rsplit('.').next());
        let item = match &group.source {
            Source::Range(_) if group.key_option.as_ref().is_none_or(|key| key.bare().is_count_index()) => {
                "index".into()
            }
            Source::Range(_) => "name".into(),
            _ => item_of(plain.as_deref(), &label(group.named())),
        };
        let mut all: Vec<Self> = Vec::new();
        for (at, block) in group.blocks.iter().enumerate() {
            let is_direct = block.repetition.switches.is_empty() && matches!(group.source, Source::Whole(_));
            let local = match all.iter().find(|earlier| switches(earlier.block) == switches(block)) {
                Some(earlier) => earlier.local.clone(),
                None if is_direct && plain.is_some() => None,
                None => {
                    let is_shared = group.blocks.iter().all(|sibling| switches(sibling) == switches(block));
                    Some(take(&names_for_local(list_name, &label(block), is_shared), taken))
                }
            };
            let collection =
                local.as_ref().map_or_else(|| plain.clone().unwrap_or_default(), |name| format!("local.{name}"));
            let is_switch_sensitive = facts.iter().any(|facts| facts.is_switch_sensitive.get(at) == Some(&true));
            let item = item.clone();
            all.push(Self { group, block, facts, items, collection, local, holds_keys, is_switch_sensitive, item });
        }
        Ok(all)
    }

    /// The value of the new local. `code_of` gives the new code of an expression of the module.
    pub fn definition(&self, mut code_of: impl FnMut(&Node) -> String) -> String {
        let source = match self.group.list().filter(|_| self.holds_keys) {
            Some(list) => self.keys_beyond(&code_of(list), &code_of(self.block.repetition.amount)),
            None => self.group.source_code(&mut code_of),
        };
        let mut conditions = conditions_of(&self.block.repetition.switches, self.group.module, &mut code_of);
        // Before Terraform 1.7, `nonsensitive()` fails on a value without the mark, which another caller may give.
        for code in conditions.iter_mut().filter(|_| self.is_switch_sensitive) {
            *code = format!("nonsensitive(sensitive({code}))");
        }
        // With a count of 0, the old code never read the list that `--key` names. `slice()` would.
        if matches!(self.group.source, Source::First(_)) && !self.holds_keys && self.may_be_missing() {
            let amount = self.block.repetition.amount;
            let code = code_of(amount);
            let is_simple = matches!(amount.kind, Kind::Call(_) | Kind::Number) || amount.dotted().is_some();
            conditions.push(if is_simple { format!("{code} > 0") } else { format!("({code}) > 0") });
        }
        let used = format!("{} {source}", conditions.join(" "));
        let [item, key, index] = [&self.item, "key", "i"].map(|name| unused(name, &used));
        let switched = |on: &str, off: &str| nested(&conditions, on, off);
        // `on ? list : []` converts all the items to one type, or fails. `[for item in list : item if on]` keeps their
        // types, but fails if the list is null. So each is used only where it is safe.
        let has_one_type = self.items == Items::Strings
            || self.is_set()
            || matches!(self.group.source, Source::Range(_))
            || self.group.declared_type().is_some_and(|kind| !kind.contains("any"));
        match (self.items == Items::Entries, has_one_type) {
            _ if conditions.is_empty() => source,
            (true, true) => switched(&source, "{}"),
            (false, true) => switched(&source, "[]"),
            (true, false) => {
                let keys = switched(&format!("keys({source})"), "[]");
                format!("{{ for {key} in ({keys}) : {key} => {source}[{key}] }}")
            }
            (false, false) if conditions.len() == 1 && self.is_never_null() => {
                format!("[for {item} in {source} : {item} if {}]", conditions[0])
            }
            (false, false) => {
                let size = switched(&format!("length({source})"), "0");
                format!("[for {index} in range({size}) : {source}[{index}]]")
            }
        }
    }

    /// The key of each item of `list`, and then one for each further instance.
    fn keys_beyond(&self, list: &str, amount: &str) -> String {
        let index = unused("i", &format!("{list} {}", self.group.key_of("").unwrap_or_default()));
        let is_plain = Node::parse(list).is_some_and(|list| list.dotted().is_some());
        let item = if is_plain { format!("{list}[{index}]") } else { format!("({list})[{index}]") };
        let key = self.group.key_of(&item).unwrap_or(item);
        format!("[for {index} in range({amount}) : {index} < try(length({list}), 0) ? {key} : \"index-${{{index}}}\"]")
    }

    /// Whether no input switches this block off and leaves `other` on.
    pub fn is_on_whenever(&self, other: &Self) -> bool {
        let of_other = switches(other.block);
        switches(self.block).iter().all(|switch| of_other.contains(switch))
    }

    /// Whether the list is null unless a value is given, or is part of a value that may lack it, as `var.pool.names`
    /// is.
    fn may_be_missing(&self) -> bool {
        let Some(list) = self.group.list() else { return false };
        list.steps().len() > 1
            || self.group.module.of_variable(list, "default").is_some_and(|default| default.code() == "null")
    }

    /// Whether the code rules out a null list. A default does not, since a caller can pass null in its place.
    fn is_never_null(&self) -> bool {
        let Source::Whole(list) = &self.group.source else { return false };
        let module = self.group.module;
        module.of_variable(list, "nullable").is_some_and(|flag| flag.code() == "false")
            || (list.steps().len() == 1 && module.local(list).is_some_and(|value| matches!(value.kind, Kind::List)))
    }

    fn is_set(&self) -> bool {
        let is_declared = self.group.declared_type().is_some_and(|kind| kind.starts_with("set("));
        !self.holds_keys && (is_declared || self.facts.iter().any(|facts| facts.is_set))
    }

    /// The value of `for_each`. A list becomes a map, where a repeated item is an error. `toset()` would drop it in
    /// silence.
    ///
    /// If only the count referred to another block, this does too, so that Terraform still creates that block first.
    pub fn for_each(&self) -> String {
        let is_declared_set = self.local.is_none() && self.group.declared_type().as_deref() == Some("set(string)");
        let (collection, item, awaited) = (&self.collection, self.variable(""), self.block.awaited());
        let filter = awaited.map(|counted| format!(" if length({}) > 0", counted.name)).unwrap_or_default();
        match (self.items, awaited) {
            (Items::Strings, None) if is_declared_set => collection.clone(),
            (Items::Strings, Some(counted)) if !counted.is_behind_switch && self.has_string_keys() => {
                format!("toset(keys({}))", counted.name)
            }
            (Items::Entries, None) => collection.clone(),
            (Items::Entries, Some(_)) => format!("{{ for key, value in {collection} : key => value{filter} }}"),
            _ => format!("{{ for {item} in {collection} : {} => {item}{filter} }}", self.key_of(&item)),
        }
    }

    /// A loop variable for use around `code`.
    fn variable(&self, code: &str) -> String {
        unused(&self.item, &format!("{code} {} {}", self.block.name, self.key_of("")))
    }

    pub fn key_of(&self, item: &str) -> String {
        self.group
            .key_of(item)
            .filter(|_| !self.holds_keys)
            .unwrap_or_else(|| if self.items == Items::Objects { format!("{item}.name") } else { item.into() })
    }

    /// The steps from an item to its key, such as `.name`. `None` if the key is computed.
    fn key_field(&self) -> Option<String> {
        Node::parse(&self.key_of("item"))?.dotted()?.strip_prefix("item").map(Into::into)
    }

    /// The items as a list, in the order of the old indexes.
    fn list(&self) -> String {
        match self.items {
            Items::Entries => format!("keys({})", self.collection),
            _ if self.is_set() => format!("tolist({})", self.collection),
            _ => self.collection.clone(),
        }
    }

    fn keys(&self) -> String {
        let item = self.variable("");
        match self.key_field() {
            Some(field) if field.is_empty() => self.list(),
            Some(field) => format!("{}[*]{field}", self.list()),
            None => format!("[for {item} in {} : {}]", self.collection, self.key_of(&item)),
        }
    }

    /// The code that gives the old `count.index`. It compares keys and not whole items, which may have unknown or
    /// sensitive fields.
    pub fn position(&self) -> String {
        let key = if self.has_string_keys() { "each.key".into() } else { self.key_of("each.value") };
        format!("index({}, {key})", self.keys())
    }

    /// Whether the code of a key gives a string with any input. A list without a type may hold numbers one day.
    fn has_string_keys(&self) -> bool {
        match self.key_field().as_deref() {
            _ if self.items == Items::Entries || self.holds_keys => true,
            Some("") => match (self.group.list(), &self.group.key_option) {
                (Some(list), _) => self.group.module.is_list_of_strings(list),
                (None, key) => key
                    .as_ref()
                    .is_some_and(|key| matches!(key.kind, Kind::Template(_)) || key.call("format").is_some()),
            },
            Some(field) => self.declares_string(&field[1..]),
            None => self.key_of("").starts_with('"'),
        }
    }

    /// Whether the type of the list says `field = string` or `field = optional(string)`.
    fn declares_string(&self, field: &str) -> bool {
        self.group.declared_field(field).is_some_and(|kind| kind.children.first().unwrap_or(kind).code() == "string")
    }

    /// The key of the member that was at an index.
    pub fn key_at(&self, index: &str, wraps: bool) -> String {
        let at = |list: String| if wraps { format!("element({list}, {index})") } else { format!("{list}[{index}]") };
        self.key_field().map_or_else(|| at(self.keys()), |field| at(self.list()) + &field)
    }

    /// The code that replaces a splat: `steps` of every member, in the old order.
    ///
    /// Like a splat, it leaves out the members that do not exist yet. `import`, `-target` and `-refresh-only` do not
    /// plan those.
    pub fn in_order(&self, steps: &str) -> String {
        let (item, list) = match self.items {
            Items::Entries => (unused("key", steps), self.list()),
            _ => (self.variable(steps), self.collection.clone()),
        };
        let (name, key) = (&self.block.name, self.key_of(&item));
        // `contains()` does not convert a number. `can()` and `lookup()` are unknown while any attribute is.
        let string = if self.has_string_keys() { key.clone() } else { format!("tostring({key})") };
        format!("[for {item} in {list} : {name}[{key}]{steps} if contains(keys({name}), {string})]")
    }

    /// The code that replaces `list[count.index]`, if that is the item that the instance was made for.
    pub fn current_item(&self, list: &Node) -> Option<&'static str> {
        let counted = self.group.list().filter(|_| !self.holds_keys)?.spelling();
        let is_counted = |node: Option<&Node>| node.is_some_and(|node| node.spelling() == counted);
        match self.items {
            Items::Entries if is_counted(list.argument_of("keys")) => Some("each.key"),
            Items::Entries => is_counted(list.argument_of("values")).then_some("each.value"),
            // `tolist()` converts mixed items to one type, so its items are the same only for strings and sets.
            _ => (is_counted(Some(list))
                || (is_counted(list.argument_of("tolist")) && (self.items == Items::Strings || self.is_set())))
            .then_some("each.value"),
        }
    }
}

/// The names for a new local value with the members of a block, the best first. `list` is the last word of the counted
/// list. `is_shared` says that the whole group uses this local value.
fn names_for_local(list: Option<&str>, label: &str, is_shared: bool) -> Vec<String> {
    let Some(list) = list else { return vec![members_of(label), format!("{label}_keys"), format!("{label}_list")] };
    let repeats_word =
        list.split('_').any(|word| word.starts_with(label) || label.split('_').any(|other| other == word));
    let names = [
        (list.to_owned(), is_shared),
        (format!("{label}_{list}"), !repeats_word && !is_shared),
        (format!("enabled_{list}"), true),
    ];
    names.into_iter().filter(|(_, fits)| *fits).map(|(name, _)| name).chain([format!("{label}_members")]).collect()
}

fn switches(block: &Counted<'_>) -> Vec<(String, bool)> {
    block.repetition.switches.iter().map(|switch| (switch.condition.spelling(), switch.is_on_when)).collect()
}
