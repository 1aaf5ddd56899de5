//! Lists the values of each object and instance, with statistics on how their attributes behave across the block.
//!
//! The plan has two *sides*: the old one with the objects, and the new one with the instances. All statistics are for
//! one side.

use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::meanings::SourceMeanings;
use super::words::{Meaning, meaning};
use super::{Identities, key_contains};
use crate::address::{Address, Key};
use crate::base::parallel;
use crate::base::text::{Text, digest, mix};
use crate::matching::code::BlockCode;
use crate::matching::{Block, Instances, PlannedId, PriorId};
use crate::model::value::compare::{equal_paths, loose_digest};
use crate::model::value::{Mask, Path, Value};

/// One value of one object or instance, such as `tags.Name = "web"`. Each item of a list is a value by itself.
#[derive(Clone, Copy)]
pub struct AttributeValue<'a> {
    /// Stands for the path and the value together.
    pub digest: u64,
    pub path: Path,
    /// The last name in the path, such as `Name`.
    pub name: &'a Text,
    pub leaf: &'a Value,
    /// Its position among the object's values, which breaks ties in the same way for every object.
    pub position: u16,
    /// Whether no other instance of the block has it. See [`mark_unique`].
    pub is_unique: bool,
    /// False if it is unique only within its module instance.
    pub is_unique_across_modules: bool,
    /// Whether the other side has this value too, anywhere in the resource type.
    pub is_on_other_side: bool,
    pub attribute: AttributeStatistics,
}

/// How one attribute behaves across the instances of one block.
#[derive(Clone, Copy, Default)]
pub struct AttributeStatistics {
    pub meaning: Meaning,
    /// Whether more than half of the values are in their instance's key or their object's `id`.
    pub is_in_key: bool,
    /// Whether more than four fifths of the values are unique.
    pub is_mostly_unique: bool,
    pub numbering: Numbering,
    /// Whether the other side knows a value for this attribute. It does not for computed ones, such as `id`.
    pub is_set_on_both_sides: bool,
    /// Whether the `.tf` files put it under `ignore_changes`.
    pub is_ignored: bool,
    /// Whether the `.tf` files build it from `count.index` or `index()`.
    pub is_from_index: bool,
    /// Whether the other side has any of the values too.
    pub some_on_other_side: bool,
    /// Whether the other side has all of the values too.
    pub all_on_other_side: bool,
    /// Whether the block has just one instance, so that these statistics say little.
    pub is_alone: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Numbering {
    /// The values count along with the index, as `db-0` and `db-1` do.
    FollowsIndex,
    Independent,
    /// The addresses cannot show it, because the new code has keys or objects were moved to other indexes.
    #[default]
    Unknown,
}

impl<'a> Identities<'a> {
    pub fn new(instances: &'a Instances<'a>) -> Self {
        let (priors, planned) = (instances.by_prior(Vec::new()), instances.by_planned(Vec::new()));
        let mut identities = Self { instances, priors, planned, has_twin: instances.by_prior(false) };
        let meanings = SourceMeanings::new(instances);
        for blocks in instances.blocks.iter().into_group_map_by(|block| &block.address.type_name).values() {
            if blocks.iter().any(|block| instances.is_changing(block)) {
                identities.add_type(blocks, &meanings);
            }
        }
        identities
    }

    /// Reads the values of all blocks of one resource type, and then adds the statistics block by block.
    fn add_type(&mut self, blocks: &[&Block<'a>], meanings: &SourceMeanings<'a>) {
        let instances = self.instances;
        let priors: Vec<_> = blocks.iter().flat_map(|block| &block.priors).copied().collect();
        let planned: Vec<_> = blocks.iter().flat_map(|block| &block.planned).copied().collect();
        let old_values = priors.iter().map(|&id| instances[id].value());
        let all: Vec<_> = old_values.chain(planned.iter().map(|&id| instances[id].value())).collect();
        let common = if priors.len().min(planned.len()) > 1 { equal_paths(&all) } else { Mask::default() };

        let (mut old_side, mut new_side) = (TypeTotals::default(), TypeTotals::default());
        let read_planned = |&id: &PlannedId| {
            let skipped: Vec<Path> = instances.skipped(id).paths().chain(constant_paths(instances, id)).collect();
            let joined = (!skipped.is_empty()).then(|| common.with(skipped));
            read(instances[id].value(), joined.as_ref().unwrap_or(&common), |_| false, &instances.new_block(id).tf_code)
        };
        for (values, &id) in parallel::map(&planned, read_planned).zip(&planned) {
            new_side.add(&values);
            self.planned[id] = values;
        }
        let is_new_value = |digest| new_side.counts.contains_key(&digest);
        let read_prior = |&id: &PriorId| read(instances[id].value(), &common, is_new_value, &BlockCode::default());
        for (values, &id) in parallel::map(&priors, read_prior).zip(&priors) {
            old_side.add(&values);
            self.priors[id] = values;
        }

        for block in blocks {
            let meanings = meanings.in_block(block);
            let rows = block.priors.iter().map(|&id| Row {
                address: &instances[id].real_address,
                object: Some(instances[id].value()),
                values: std::mem::take(&mut self.priors[id]),
            });
            let rows = add_statistics(rows.collect(), &old_side, &new_side, &meanings);
            rows.into_iter().zip(&block.priors).for_each(|(row, &id)| self.priors[id] = row.values);
            let rows = block.planned.iter().map(|&id| Row {
                address: instances[id].address(),
                object: None,
                values: std::mem::take(&mut self.planned[id]),
            });
            let rows = add_statistics(rows.collect(), &new_side, &old_side, &meanings);
            rows.into_iter().zip(&block.planned).for_each(|(row, &id)| self.planned[id] = row.values);
            self.mark_twins(block);
        }
    }

    fn mark_twins(&mut self, block: &Block<'_>) {
        let is_telling = |value: &&AttributeValue<'_>| {
            value.attribute.is_set_on_both_sides && !value.follows_index() && !value.is_called_setting()
        };
        let mut first_with_values = FxHashMap::default();
        for &prior in &block.priors {
            // The instances of a list are compared within their module instance. A block without keys is compared
            // across all instances of its module.
            let origin = &self.instances[prior].real_address;
            let module = (origin.key != Key::None).then_some(&origin.module);
            let sum = self.priors[prior].iter().filter(is_telling).fold(0, |sum, value| value.digest.wrapping_add(sum));
            let first = *first_with_values.entry((module, sum)).or_insert(prior);
            if first != prior {
                (self.has_twin[first], self.has_twin[prior]) = (true, true);
            }
        }
    }
}

/// For one resource type on one side: how often each value occurs, and which attributes have a value.
#[derive(Default)]
struct TypeTotals {
    counts: FxHashMap<u64, u32>,
    paths: FxHashSet<Path>,
}

impl TypeTotals {
    fn add(&mut self, values: &[AttributeValue<'_>]) {
        values.iter().for_each(|value| *self.counts.entry(value.digest).or_default() += 1);
        self.paths.extend(values.iter().map(|value| value.path));
    }
}

/// The attributes to leave out for a block's only instance, all of whose values would otherwise be unique. These are
/// the provider's defaults and, if only the instance's key changes, the literals in its code.
fn constant_paths(instances: &Instances<'_>, planned: PlannedId) -> Vec<Path> {
    let (instance, block) = (&instances[planned], instances.new_block(planned));
    let Some(resource) = block.configuration.filter(|_| block.planned.len() == 1) else { return Vec::new() };
    let changes_key = instance.occupant.is_none() && !block.priors.is_empty();
    let may_identify = |name: &Text, value: &Value| {
        let mut arguments = resource.arguments.iter().filter(|argument| argument.attribute == *name);
        let is_set_by_code = arguments.any(|argument| !changes_key || !argument.references.is_empty());
        // A nested block may come from a `dynamic` block, which the plan does not list among the arguments.
        let is_nested_block = matches!(value, Value::List(items) if matches!(items.first(), Some(Value::Map(_))));
        is_set_by_code || is_nested_block
    };
    let constants = instance.value().entries().iter().filter(|(name, value)| !may_identify(name, value));
    constants.map(|(name, _)| Path::ROOT.child(name)).collect()
}

/// Lists the known values of an object or instance, without statistics. `is_new_value` says whether an instance has the
/// value with a given digest. It is always false while the instances themselves are being read.
fn read<'a>(
    whole: &'a Value,
    skipped: &Mask,
    is_new_value: impl Fn(u64) -> bool,
    code: &BlockCode,
) -> Vec<AttributeValue<'a>> {
    let mut values = Vec::new();
    whole.each_leaf(skipped, |trail, leaf| {
        let Some((name, path)) = trail.upwards().next().filter(|_| *leaf != Value::Unknown) else { return };
        // A provider may store the name `east` as `https://…/zones/east`. So a stored URL counts as its last part if an
        // instance has just that part as its value. Any other URL counts as a whole.
        let mut digest = mix(path.0, loose_digest(leaf));
        if let Some(url) = leaf.scalar().filter(|text| text.starts_with("https://"))
            && !is_new_value(digest)
        {
            digest = mix(path.0, url.digest());
        }
        let attribute = AttributeStatistics {
            is_ignored: code.is_available && trail.is_under(&code.ignored),
            is_from_index: code.from_index.contains(path),
            numbering: if code.from_item.contains(path) { Numbering::Independent } else { Numbering::Unknown },
            ..AttributeStatistics::default()
        };
        let position = u16::try_from(values.len()).unwrap_or(u16::MAX);
        let (is_unique, is_unique_across_modules, is_on_other_side) = Default::default();
        values.push(AttributeValue {
            digest,
            path,
            name,
            leaf,
            position,
            is_unique,
            is_unique_across_modules,
            is_on_other_side,
            attribute,
        });
    });
    values.sort_unstable_by_key(|value| value.digest);
    values.dedup_by_key(|value| value.digest);
    values.shrink_to_fit();
    values
}

/// One object or instance of the block whose statistics are being collected.
struct Row<'a> {
    address: &'a Address,
    /// The whole object, which only the old side has.
    object: Option<&'a Value>,
    values: Vec<AttributeValue<'a>>,
}

/// Counts the values of one attribute across a block.
#[derive(Default)]
struct Tally {
    meaning: Meaning,
    values: usize,
    unique: usize,
    on_other_side: usize,
    in_key: usize,
    /// The index templates that all values so far have in common. `None` until a value with an index is seen.
    templates: Option<Vec<u64>>,
    last_remaining_index: Option<u64>,
    first_lost_index: Option<u64>,
}

impl Tally {
    fn add(&mut self, value: &AttributeValue<'_>, address: &Address, object: Option<&Value>) {
        // Very short texts and settings are in an `id` by chance.
        let is_in_id = |object: &Value| {
            let is_long = matches!(value.leaf, Value::Text(text) if text.len() > 2);
            is_long && self.meaning != Meaning::Setting && object.has_in_id(value.leaf)
        };
        self.in_key += usize::from(key_contains(address, value.leaf) || object.is_some_and(is_in_id));
        self.values += 1;
        self.unique += usize::from(value.is_unique);
        self.on_other_side += usize::from(value.is_on_other_side);
        let Some(index) = address.last_index() else { return };
        match &mut self.templates {
            None => self.templates = Some(index_templates(value.leaf, index).collect()),
            Some(common) => common.retain(|template| index_templates(value.leaf, index).contains(template)),
        }
        if value.is_on_other_side {
            self.last_remaining_index = self.last_remaining_index.max(Some(index));
        } else {
            self.first_lost_index = Some(self.first_lost_index.map_or(index, |first| first.min(index)));
        }
    }

    fn follows_index(&self) -> bool {
        // If `web-2` goes and `web-3` stays, the number belongs to the member and not to its position.
        let leaves_hole =
            self.first_lost_index.zip(self.last_remaining_index).is_some_and(|(lost, remaining)| lost < remaining);
        self.templates.as_ref().is_some_and(|common| !common.is_empty()) && !leaves_hole
    }
}

/// Fills in the statistics for one side of one block.
fn add_statistics<'a>(
    mut rows: Vec<Row<'a>>,
    this_side: &TypeTotals,
    other_side: &TypeTotals,
    source_meanings: &FxHashMap<Path, Meaning>,
) -> Vec<Row<'a>> {
    mark_unique(&mut rows, this_side);
    let mut tallies = FxHashMap::<Path, Tally>::default();
    for Row { address, object, values } in &mut rows {
        for value in values {
            value.is_on_other_side = other_side.counts.contains_key(&value.digest);
            let empty = || {
                let at_source = source_meanings.get(&value.path).copied().unwrap_or_default();
                Tally { meaning: meaning(value.name).or(at_source), ..Tally::default() }
            };
            tallies.entry(value.path).or_insert_with(empty).add(value, address, *object);
        }
    }
    let indexes: FxHashSet<u64> = rows.iter().filter_map(|row| row.address.last_index()).collect();
    let is_alone = rows.len() == 1;
    // After `tfrekey apply` has shifted a list, the removed objects sit at indexes past its end until they are
    // destroyed. That leaves a gap in the indexes.
    let has_gap = indexes.iter().any(|&index| index >= indexes.len() as u64);
    for Row { object, values, .. } in &mut rows {
        for value in values {
            let tally = &tallies[&value.path];
            let (has_indexes, is_new_side) = (tally.templates.is_some(), object.is_none());
            let numbering = if value.attribute.numbering != Numbering::Unknown {
                // The `.tf` files have shown it already.
                value.attribute.numbering
            } else if tally.follows_index() && (is_alone || indexes.len() > 1) {
                Numbering::FollowsIndex
            } else if has_indexes && has_gap {
                // The objects have been moved, so a value that was built from the index no longer shows it.
                Numbering::Unknown
            } else if !has_indexes && is_new_side {
                // Under `for_each`, the code may still build a value from a position, with `index()`.
                Numbering::Unknown
            } else {
                Numbering::Independent
            };
            value.attribute = AttributeStatistics {
                meaning: if is_boolean(value.leaf) { Meaning::Setting } else { tally.meaning },
                is_in_key: tally.in_key * 2 > tally.values,
                is_mostly_unique: tally.unique * 5 > tally.values * 4,
                numbering,
                is_set_on_both_sides: other_side.paths.contains(&value.path),
                some_on_other_side: tally.on_other_side > 0,
                all_on_other_side: tally.on_other_side == tally.values,
                is_alone,
                ..value.attribute
            };
        }
    }
    rows
}

/// In a map of strings, a boolean is stored as text.
fn is_boolean(leaf: &Value) -> bool {
    matches!(leaf, Value::Bool(_)) || leaf.scalar().is_some_and(|text| matches!(&**text, "true" | "false"))
}

/// Marks the values that no rival has. The rivals are normally the other instances of the block. If several module
/// instances each hold a list of the block, they are only those in the same module instance. If the block has just one
/// instance, they are all the instances of its type.
fn mark_unique(rows: &mut [Row<'_>], this_side: &TypeTotals) {
    let in_same_module = |[left, right]: &[Row<'_>; 2]| left.address.module == right.address.module;
    // The rows lie in several module instances, and at least one of those has more than one row.
    let is_nested = rows.array_windows().any(in_same_module) && !rows.array_windows().all(in_same_module);
    let among_rivals = |address: &Address, value: &AttributeValue<'_>| {
        mix(if is_nested { FxBuildHasher.hash_one(&address.module) } else { 0 }, value.digest)
    };
    // Most values are unique in the whole type, so only the others need to be counted again.
    let mut counts = FxHashMap::<u64, usize>::default();
    for Row { address, values, .. } in rows.iter_mut() {
        for value in values {
            value.is_unique = this_side.counts[&value.digest] == 1;
            value.is_unique_across_modules = value.is_unique || !is_nested;
            if !value.is_unique {
                *counts.entry(among_rivals(address, value)).or_default() += 1;
            }
        }
    }
    if rows.len() > 1 {
        for Row { address, values, .. } in rows {
            for value in values.iter_mut().filter(|value| !value.is_unique) {
                value.is_unique = counts[&among_rivals(address, value)] == 1;
            }
        }
    }
}

/// Digests of the value with its index taken out, one for each place where the index stands, counted from 0 or from 1.
/// `web-2` at index 2 and `web-5` at index 5 have the same template, and so have `web03` and `web06`.
pub fn index_templates(leaf: &Value, index: u64) -> impl Iterator<Item = u64> {
    let text = leaf.scalar().map_or("", |text| text);
    text.split(|c: char| !c.is_ascii_digit()).filter_map(move |digits| {
        let offset = digits.parse::<u64>().ok()?.checked_sub(index).filter(|&offset| offset <= 1)?;
        let start = digits.as_ptr().addr() - text.as_ptr().addr();
        Some(mix(mix(offset, digest(&text[..start])), digest(&text[start + digits.len()..])))
    })
}
