//! Finds out in which order each block of a group reads the counted list.
//!
//! A block that counts `var.names` may read `local.sorted[count.index]`, so that index 0 is not the first name. No
//! spelling is recognised here. Terraform evaluates each such reading twice for every index: as the block does, and as
//! if that index's item were alone in the list. The second value says whose the first one is.

use std::collections::{BTreeMap, BTreeSet};

use super::counts::Counted;
use super::group::{Group, Source};
use super::{Facts, Refusal};
use crate::base::error::NextCommand;
use crate::code::{Kind, Node, block_named};
use crate::model::value::Value;
use crate::rewrite::probe::Probe;

/// The variables of the probe's loops.
const INDEX: &str = "tfrekey_index";
const ALONE: &str = "tfrekey_alone";
/// Local values that refer to each other many times would make the probe grow without end.
const LONGEST_CODE: usize = 1 << 16;

/// An item that a block takes by `count.index` from something that is made from the counted list.
struct Reading<'g> {
    /// The block's position in the group.
    block: usize,
    list: Node,
    /// `None` where other code pairs the list with the block's instances by position, as `zipmap(list, BLOCK[*].id)`
    /// does.
    index: Option<&'g Node>,
    /// `element` or `lookup`, unless it is written with brackets.
    function: Option<&'static str>,
}

/// The readings of one group, and what plans have shown of them.
pub struct Orders<'g> {
    group: &'g Group<'g>,
    readings: Vec<Reading<'g>>,
    /// The blocks that somewhere take the items in the order of the counted list.
    in_list_order: BTreeSet<usize>,
    /// The readings that take the items in another order. Each says whether it holds just the list's items, as
    /// `sort(list)` does, and not values that are made from them.
    reordered: BTreeMap<usize, bool>,
    /// Whether one of those readings would drop a repeated item, as `toset()` does.
    may_drop_repeats: bool,
}

/// How a group must change so that each key names the object that was made for it.
#[derive(Default)]
pub struct Regrouping {
    /// What to take the keys from, in place of the counted list.
    source: Option<Source>,
    /// The blocks that read the list in another order than the rest, and so keep their `count`.
    left_out: BTreeSet<String>,
}

/// What stands for the counted list, for a block of the group, and for `count.index` in a reading.
struct Substitution<'s> {
    group: &'s Group<'s>,
    list: String,
    block: &'s dyn Fn(&str) -> String,
    index: &'s str,
    /// The new code of each local value. `None` for one that does not come from the list.
    locals: BTreeMap<String, Option<String>>,
}

impl<'g> Orders<'g> {
    pub fn of(group: &'g Group<'g>) -> Self {
        let mut orders = Self {
            group,
            readings: Vec::new(),
            in_list_order: BTreeSet::new(),
            reordered: BTreeMap::new(),
            may_drop_repeats: false,
        };
        for (position, block) in group.blocks.iter().enumerate().filter(|_| group.list().is_some()) {
            for reading in readings_in(position, block).into_iter().chain(lists_beside(group, position)) {
                let is_plain = reading.is_at_count_index();
                let is_of_block = block_named(&reading.list).is_some_and(|name| group.has_block(&name));
                if is_plain && group.is_its_list(&reading.list) {
                    orders.in_list_order.insert(position);
                } else if !(is_plain && is_of_block) && reading.can_be_evaluated(group) {
                    orders.readings.push(reading);
                }
            }
        }
        orders
    }

    /// The expressions that decide which item an index gets, beside the list itself.
    pub fn deciding_expressions(&self) -> impl Iterator<Item = &Node> {
        let derived = self.readings.iter().map(|reading| &reading.list).filter(|list| !self.group.is_its_list(list));
        derived
            .filter(|list| !self.group.is_named_in(list))
            .chain(self.readings.iter().filter_map(|reading| reading.index))
    }

    /// `None` where every reading is plain, as `var.names[count.index]` is.
    pub fn probe(&self) -> Option<Probe> {
        let list = format!("({})", self.group.list().filter(|_| !self.readings.is_empty())?.code());
        // Each item alone, in a list or in a map as the whole is.
        let alone = format!(
            "[for is_map in [can(keys({list}))] : \
             [for key, item in {list} : [[item], try({{ (key) = item }}, null)][is_map ? 1 : 0]]][0]"
        );
        let each =
            |code: String| format!("try([for {INDEX}, {ALONE} in {alone} : try(md5(jsonencode({code})), null)], [])");
        let readings = self.readings.iter().map(|reading| {
            let code = |list: String, block: &dyn Fn(&str) -> String, index| {
                reading.code(&mut Substitution { group: self.group, list, block, index, locals: BTreeMap::new() })
            };
            let as_is = code(list.clone(), &|block| block.into(), INDEX);
            let of_item = code(ALONE.into(), &|block| format!("[{block}[{INDEX}]]"), "0");
            // A list that happens to be sorted today shows a sort only when it is turned round.
            let reversed = code(format!("reverse({list})"), &|block| format!("reverse({block})"), INDEX);
            let last_twice =
                code(format!("concat({list}, {list})"), &|block| block.into(), &format!("2 * length({list}) - 1"));
            format!(
                "{{\nas_is = {}\nof_item = {}\nreversed = {}\nkeeps_repeats = can({last_twice})\n}}",
                each(as_is),
                each(of_item),
                each(reversed)
            )
        });
        let readings = readings.collect::<Vec<_>>().join(",\n");
        let expression = format!("{{\nitems = {}\nreadings = [\n{readings}\n]\n}}", each(format!("{ALONE}[0]")));
        Some(Probe::new(expression))
    }

    /// Records what the probe says in one instance of the module.
    pub fn learn(&mut self, answer: &Value, facts: &Facts) {
        let items = list_in(answer, "items");
        for (number, (reading, answer)) in self.readings.iter().zip(list_in(answer, "readings")).enumerate() {
            let [as_is, of_item, reversed] = ["as_is", "of_item", "reversed"].map(|name| list_in(answer, name));
            let as_is = &as_is[..as_is.len().min(facts.keys.len())];
            let of_reversed: Vec<_> = of_item.iter().rev().cloned().collect();
            if is_reordered(as_is, of_item) || (!facts.is_set && is_reordered(reversed, &of_reversed)) {
                *self.reordered.entry(number).or_insert(true) &= of_item == items && reading.is_at_count_index();
                self.may_drop_repeats |= answer.get("keeps_repeats") != Some(&Value::Bool(true));
            } else if of_item.starts_with(as_is) && as_is.iter().any(|value| *value != as_is[0]) {
                self.in_list_order.insert(reading.block);
            }
        }
    }

    /// The named block decides which order the keys follow. If it does not read the list, the others do.
    pub fn regrouping(&self) -> Result<Regrouping, Refusal> {
        let mut other_orders = BTreeMap::new();
        for (&number, &is_same_list) in &self.reordered {
            let reading = &self.readings[number];
            if !self.in_list_order.contains(&reading.block) {
                other_orders.entry(reading.block).or_insert((reading, is_same_list));
            }
        }
        let first = other_orders.values().next().filter(|_| self.in_list_order.is_empty());
        let chosen = other_orders.get(&0).or(first);
        if let Some((reading, is_same_list)) = chosen
            && (!is_same_list || self.group.key_option.is_some() || self.group.is_named_in(&reading.list))
        {
            return Err(self.refusal(reading));
        }
        let order_of = |block: usize| other_orders.get(&block).map(|(reading, _)| reading.list.spelling());
        let chosen_order = chosen.map(|(reading, _)| reading.list.spelling());
        let reads_list = |block: &usize| self.in_list_order.contains(block) || other_orders.contains_key(block);
        let (readers, others): (Vec<_>, Vec<_>) = (0..self.group.blocks.len()).partition(reads_list);
        let mut left_out = BTreeSet::new();
        for block in readers.into_iter().filter(|&block| order_of(block) != chosen_order) {
            let block = &self.group.blocks[block];
            // A password that only this block takes belongs to this block's order, and not to the chosen one.
            let by_other_code =
                other_orders.iter().filter(|(_, (reading, _))| reading.index.is_none()).map(|(other, _)| other);
            let mut others = others.iter().chain(by_other_code).map(|&other| &self.group.blocks[other]);
            if let Some(shared) = others.find(|other| block.takes_from(other) || other.takes_from(block)) {
                return Err(Refusal::at(
                    block.position(),
                    format!(
                        "{} reads the list in another order than the other blocks, so it is unclear whose each {} is",
                        block.name, shared.name
                    ),
                    "Convert these blocks by hand, and then find the moves:",
                )
                .suggest(NextCommand::Plan));
            }
            left_out.insert(block.name.clone());
        }
        // Taking as many items as were counted fails on a repeated item, which would otherwise vanish.
        let source = if self.may_drop_repeats { Source::First } else { Source::Whole };
        Ok(Regrouping { source: chosen.map(|(reading, _)| source(reading.list.clone())), left_out })
    }

    fn refusal(&self, reading: &Reading<'_>) -> Refusal {
        let block = &self.group.blocks[reading.block];
        let list = reading.list.dotted().map(|name| format!(" through {name}")).unwrap_or_default();
        Refusal::at(
            block.position(),
            format!(
                "{} reads the list in another order{list}, so a key would name another member's object",
                block.name
            ),
            "Give --key an expression that has the names in that order.",
        )
        .wanting_key()
    }
}

impl Regrouping {
    pub fn is_empty(&self) -> bool {
        self.source.is_none() && self.left_out.is_empty()
    }

    pub fn applied_to(self, mut group: Group<'_>) -> Group<'_> {
        if let Some(source) = self.source {
            group.source = source;
        }
        group.leave_out(|block| self.left_out.contains(&block.name));
        group
    }
}

fn list_in<'v>(answer: &'v Value, name: &str) -> &'v [Value] {
    if let Some(Value::List(items)) = answer.get(name) { items } else { &[] }
}

/// Whether some index gets the value that belongs to another item. Both lists hold digests.
///
/// Values that are dealt out in turn, such as zones, are no reordering: they repeat, so they belong to no one item.
fn is_reordered(values: &[Value], of_items: &[Value]) -> bool {
    fn sorted(digests: &[Value]) -> Vec<&str> {
        let mut sorted: Vec<&str> = digests.iter().filter_map(|digest| Some(&**digest.scalar()?)).collect();
        sorted.sort_unstable();
        sorted
    }
    let (taken, owned) = (sorted(values), sorted(of_items));
    let is_anothers = |(value, of_item): (&Value, &Value)| {
        value != of_item && value.scalar().is_some_and(|digest| owned.binary_search(&&**digest).is_ok())
    };
    (taken == owned || taken.array_windows().all(|[a, b]| a != b)) && values.iter().zip(of_items).any(is_anothers)
}

fn readings_in<'g>(position: usize, block: &Counted<'g>) -> Vec<Reading<'g>> {
    let mut readings = Vec::new();
    for node in block.block.nodes() {
        for lookup in node.lookups() {
            let function = lookup.wraps.then_some("element");
            readings.push(Reading { block: position, list: lookup.from.list, index: Some(lookup.index), function });
        }
        if let Some([map, index, ..]) = node.call("lookup") {
            readings.push(Reading {
                block: position,
                list: map.bare().clone(),
                index: Some(index),
                function: Some("lookup"),
            });
        }
    }
    // In `a[count.index].b[count.index]`, only `a` is a list of members.
    readings.retain(|reading| {
        reading.index.is_some_and(|index| index.has_name("count")) && !reading.list.has_name("count")
    });
    readings
}

/// The lists whose items other code pairs with a block's instances by position.
///
/// That is `list` in `zipmap(list, BLOCK[*].id)`, in `[for i, name in list : BLOCK[i]]` and in
/// `BLOCK[index(list, name)]`.
fn lists_beside<'g>(group: &'g Group<'g>, position: usize) -> Vec<Reading<'g>> {
    let name = &group.blocks[position].name;
    let is_block = |node: &Node| block_named(node).is_some_and(|named| named == *name);
    let is_instances = |node: &Node| {
        let value = group.module.local(node).unwrap_or(node).bare();
        is_block(&value.as_list().list) || (matches!(value.kind, Kind::For(..)) && is_block(value.children[0].bare()))
    };
    let mut lists: Vec<&Node> = Vec::new();
    // Code may take the instances from a local value.
    let locals = group.module.blocks_about([name]).into_iter().filter(|(_, block)| block.kind == "locals");
    let locals = locals.flat_map(|(_, block)| &block.arguments).map(|local| format!("local.{}", local.name));
    let names: Vec<_> = locals.chain([name.clone()]).collect();
    for node in group.module.blocks_about(&names).into_iter().flat_map(|(_, block)| block.nodes()) {
        let side_by_side = node.call("zipmap").or(node.call("formatlist").and_then(|arguments| arguments.get(1..)));
        lists.extend(side_by_side.filter(|arguments| arguments.iter().any(is_instances)).into_iter().flatten());
        let indexes = |node: &'g Node| {
            node.lookups().into_iter().filter(|lookup| is_block(&lookup.from.list)).map(|lookup| lookup.index.bare())
        };
        lists.extend(indexes(node).filter_map(|index| index.call("index")?.first()));
        if let Kind::For(variables, _) = &node.kind
            && let [position, _] = &variables[..]
            && node.all().into_iter().flat_map(indexes).any(|index| index.code() == position)
        {
            lists.push(&node.children[0]);
        }
    }
    let lists =
        lists.into_iter().filter(|list| !is_instances(list) && !list.has_name("count") && !list.has_name("each"));
    lists.map(|list| Reading { block: position, list: list.bare().clone(), index: None, function: None }).collect()
}

impl Reading<'_> {
    fn is_at_count_index(&self) -> bool {
        self.index.is_none_or(|index| index.bare().is_count_index())
    }

    fn code(&self, substitution: &mut Substitution<'_>) -> String {
        let list = substitution.code(&self.list);
        let index = self.index.map_or(substitution.index.into(), |index| substitution.code(index));
        match self.function {
            Some("lookup") => format!("lookup(({list}), ({index}))"),
            _ => format!("({list})[({index}){}]", self.wrap_around(&list)),
        }
    }

    /// `element()` starts again at the end of its list. A plain index is left to fail there, which shows a lost item.
    fn wrap_around(&self, list: &str) -> String {
        let wraps = self.function.is_some() && !self.is_at_count_index();
        if wraps { format!(" % length({list})") } else { String::new() }
    }

    /// Whether it comes from the list, and needs no variable of a loop around it.
    fn can_be_evaluated(&self, group: &Group<'_>) -> bool {
        let block = |_: &str| ALONE.to_owned();
        let mut substitution =
            Substitution { group, list: ALONE.into(), block: &block, index: "0", locals: BTreeMap::new() };
        let code = substitution.code(&self.list);
        code.contains(ALONE)
            && code.len() < LONGEST_CODE
            && [&self.list].into_iter().chain(self.index).all(|node| group.module.is_self_contained(node))
    }
}

impl Substitution<'_> {
    fn code(&mut self, node: &Node) -> String {
        if node.is_count_index() {
            return self.index.into();
        }
        if let Some(code) = self.replacement(node) {
            return code;
        }
        let steps = node.steps();
        for (at, step) in steps.iter().enumerate() {
            if let Some(start) = self.replacement(&node.before(at)) {
                let indexes = steps[at..].iter().filter_map(|step| step.index());
                return start + &node.with(step.span.start..node.span.end, indexes, |index| self.code(index));
            }
        }
        node.with(node.span.clone(), node.parts(), |part| self.code(part))
    }

    fn replacement(&mut self, node: &Node) -> Option<String> {
        if matches!(node.kind, Kind::Name | Kind::Template(_) | Kind::Wrapped) {
            return None;
        }
        if self.group.is_its_list(node) {
            return Some(self.list.clone());
        }
        let name = block_named(node)?;
        if self.group.has_block(&name) {
            return Some((self.block)(&name));
        }
        let value = self.group.module.local(node)?.bare();
        if !self.locals.contains_key(&name) {
            // This entry ends a local value that refers to itself.
            self.locals.insert(name.clone(), None);
            let code = self.code(value);
            let is_usable = code != value.code() && code.len() < LONGEST_CODE;
            self.locals.insert(name.clone(), is_usable.then(|| format!("(\n{code}\n)")));
        }
        self.locals[&name].clone()
    }
}
