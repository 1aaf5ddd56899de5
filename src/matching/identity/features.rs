//! Each instance's values, with what the other instances of its block show about them.

use std::hash::BuildHasher;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::called::Called;
use super::words::{Meaning, meaning};
use super::{has, key_contains};
use crate::base::parallel;
use crate::base::text::{Text, digest, mix};
use crate::matching::code::BlockCode;
use crate::matching::instances::{Block, ByPlanned, ByPrior, Instances, PlannedId, PriorId};
use crate::matching::passes::Sole;
use crate::model::address::{Address, Key};
use crate::model::value::compare::{equal_paths, loose_digest};
use crate::model::value::{Mask, Path, Value};

/// One value of one attribute.
#[derive(Clone, Copy)]
pub struct Feature<'a> {
    pub digest: u64,
    pub path: Path,
    pub name: &'a Text,
    pub leaf: &'a Value,
    /// Its position in the object, which breaks ties the same way for every instance.
    pub position: u16,
    /// No other instance of the block has it, in its module instance.
    pub is_unique: bool,
    /// Nor does one in another module instance.
    pub is_unique_everywhere: bool,
    /// Some instance of the type has it on the other side of the plan.
    pub is_kept: bool,
    pub attribute: Attribute,
}

/// How one attribute behaves across one block, on one side of the plan.
#[derive(Clone, Copy, Default)]
pub struct Attribute {
    pub meaning: Meaning,
    /// Most values are in their instance's key, or in its `id`.
    pub is_in_key: bool,
    /// Nearly all values are unique.
    pub is_distinct: bool,
    /// Whether it counts along with the index, as `db-0`, `db-1` do. `None` where the addresses cannot show that: the
    /// new code has keys, or objects were moved to other indexes.
    pub numbering: Option<bool>,
    /// The other side knows a value for it, so it is not computed.
    pub is_compared: bool,
    /// Under `ignore_changes`, so the object may have drifted from the code.
    pub is_ignored: bool,
    /// The code builds it from the index.
    pub is_from_index: bool,
    /// It changes in a member that its key identifies, so another member may have taken a value over.
    pub is_edited: bool,
    pub keeps_some: bool,
    pub keeps_all: bool,
    /// The block has no other instance to show any of this.
    pub is_alone: bool,
}

impl Attribute {
    pub fn is_numbered(self) -> bool {
        self.numbering == Some(true)
    }
}

/// Sorted by digest. Types that the plan leaves alone have none, nor have values that a whole type shares.
pub struct Features<'a> {
    pub priors: ByPrior<Vec<Feature<'a>>>,
    pub planned: ByPlanned<Vec<Feature<'a>>>,
    /// The objects that differ from another in their block only in settings and position.
    pub twins: FxHashSet<PriorId>,
}

/// One side of one type: how often it has each value, and which attributes it knows.
#[derive(Default)]
struct Frequencies {
    values: FxHashMap<u64, u32>,
    paths: FxHashSet<Path>,
}

impl<'a> Features<'a> {
    pub fn new(instances: &Instances<'a>) -> Self {
        let mut all = Self {
            priors: instances.by_prior(Vec::new()),
            planned: instances.by_planned(Vec::new()),
            twins: FxHashSet::default(),
        };
        let mut types = IndexMap::<_, Vec<&Block<'a>>, FxBuildHasher>::default();
        instances.blocks.iter().for_each(|block| types.entry(&block.address.type_name).or_default().push(block));
        let called = Called::new(instances);
        for blocks in types.values().filter(|blocks| blocks.iter().any(|block| instances.is_changing(block))) {
            all.add_type(instances, blocks, &called);
        }
        all
    }

    fn add_twins(&mut self, instances: &Instances<'_>, block: &Block<'_>) {
        let is_telling = |own: &&Feature<'_>| {
            own.attribute.is_compared && !own.attribute.is_numbered() && own.attribute.meaning != Meaning::Setting
        };
        let mut firsts = FxHashMap::default();
        for &prior in &block.priors {
            let origin = &instances.priors[prior].origin;
            let module = (origin.key != Key::None).then_some(&origin.module);
            let values = self.priors[prior].iter().filter(is_telling).fold(0, |sum, own| own.digest.wrapping_add(sum));
            let first = *firsts.entry((module, values)).or_insert(prior);
            if first != prior {
                self.twins.extend([first, prior]);
            }
        }
    }

    fn add_type(&mut self, instances: &Instances<'a>, blocks: &[&Block<'a>], called: &Called<'_, 'a>) {
        let priors: Vec<_> = blocks.iter().flat_map(|block| &block.priors).copied().collect();
        let planned: Vec<_> = blocks.iter().flat_map(|block| &block.planned).copied().collect();
        let values = priors.iter().map(|&id| instances.priors[id].value());
        let values: Vec<_> = values.chain(planned.iter().map(|&id| instances.planned[id].value())).collect();
        let common = if priors.len().min(planned.len()) > 1 { equal_paths(&values) } else { Mask::default() };

        let (mut before, mut after) = (Frequencies::default(), Frequencies::default());
        let of_planned = |&id: &PlannedId| {
            let skipped: Vec<Path> = instances.skipped(id).paths().chain(fixed_paths(instances, id)).collect();
            let joined = (!skipped.is_empty()).then(|| common.with(skipped));
            read(
                instances.planned[id].value(),
                joined.as_ref().unwrap_or(&common),
                None,
                &instances.blocks[instances.planned[id].block].written,
            )
        };
        for (features, &id) in parallel::map(&planned, of_planned).zip(&planned) {
            self.planned[id] = after.add(features);
        }
        let of_prior = |&id: &PriorId| read(instances.priors[id].value(), &common, Some(&after), &BlockCode::default());
        for (features, &id) in parallel::map(&priors, of_prior).zip(&priors) {
            self.priors[id] = before.add(features);
        }
        for block in blocks {
            let called = called.in_block(block);
            let rows = block.priors.iter().map(|&id| {
                let prior = &instances.priors[id];
                (&prior.origin, Some(prior.value()), std::mem::take(&mut self.priors[id]))
            });
            let described = describe(rows.collect(), &before, &after, &called);
            described.zip(&block.priors).for_each(|(features, &id)| self.priors[id] = features);
            self.add_twins(instances, block);
            let rows = block.planned.iter();
            let rows = rows.map(|&id| (instances.planned[id].address(), None, std::mem::take(&mut self.planned[id])));
            let described = describe(rows.collect(), &after, &before, &called);
            described.zip(&block.planned).for_each(|(features, &id)| self.planned[id] = features);
        }
        self.mark_edited(instances, &priors, &planned);
    }

    /// Finds the attributes that change between an object and the one instance whose key holds a value of it.
    fn mark_edited(&mut self, instances: &Instances<'_>, priors: &[PriorId], planned: &[PlannedId]) {
        let is_key = |feature: &&Feature<'_>| feature.attribute.is_in_key && feature.is_unique_everywhere;
        let mut keyed = Sole::default();
        for &id in planned {
            self.planned[id].iter().filter(is_key).for_each(|feature| keyed.claim(feature.digest, id, ()));
        }
        let mut edited = FxHashSet::default();
        for &prior in priors {
            let befores = &self.priors[prior];
            let mut unique = befores.iter().filter(|feature| feature.is_unique);
            let Some((survivor, ())) = unique.find_map(|feature| keyed.get(feature.digest)) else { continue };
            let block = instances.planned[survivor].block;
            let changed = self.planned[survivor].iter().filter(|after| !has(befores, after));
            edited.extend(changed.map(|after| (block, after.path)));
        }
        for &id in planned.iter().filter(|_| !edited.is_empty()) {
            for feature in &mut self.planned[id] {
                feature.attribute.is_edited = edited.contains(&(instances.planned[id].block, feature.path));
            }
        }
    }
}

impl Frequencies {
    fn add<'a>(&mut self, features: Vec<Feature<'a>>) -> Vec<Feature<'a>> {
        features.iter().for_each(|feature| *self.values.entry(feature.digest).or_default() += 1);
        self.paths.extend(features.iter().map(|feature| feature.path));
        features
    }
}

/// What any instance in the place of a lone one would have too: the provider's defaults, and where the block is the
/// same, its constants. With several instances, these show as values that all share.
fn fixed_paths(instances: &Instances<'_>, planned: PlannedId) -> Vec<Path> {
    let (planned, block) = (&instances.planned[planned], &instances.blocks[instances.planned[planned].block]);
    let Some(code) = block.code.filter(|_| block.planned.len() == 1) else { return Vec::new() };
    let is_same_block = planned.occupant.is_none() && !block.priors.is_empty();
    let says_which = |name: &Text| {
        code.arguments.iter().any(|own| own.attribute == *name && !(is_same_block && own.references.is_empty()))
    };
    // The plan does not list what a `dynamic` block sets.
    let is_block = |value: &Value| matches!(value, Value::List(items) if matches!(items.first(), Some(Value::Map(_))));
    let fixed = planned.value().entries().iter().filter(|(name, value)| !says_which(name) && !is_block(value));
    fixed.map(|(name, _)| Path::ROOT.child(name)).collect()
}

/// A provider may store a name as a URL, so a prior URL counts as its last part where `planned` has just that.
fn read<'a>(value: &'a Value, skipped: &Mask, planned: Option<&Frequencies>, code: &BlockCode) -> Vec<Feature<'a>> {
    let mut features = Vec::new();
    value.each_leaf(skipped, |trail, leaf| {
        let Some((name, path)) = trail.upwards().next().filter(|_| *leaf != Value::Unknown) else { return };
        let mut digest = mix(path.0, loose_digest(leaf));
        if let Some(url) = leaf.scalar().filter(|text| text.starts_with("https://"))
            && planned.is_none_or(|planned| !planned.values.contains_key(&digest))
        {
            digest = mix(path.0, url.digest());
        }
        let position = u16::try_from(features.len()).unwrap_or(u16::MAX);
        let is_under = |mask| code.is_read && trail.is_under(mask);
        // An expression for a whole map may use the index for any one of its keys.
        let attribute = Attribute {
            is_ignored: is_under(&code.ignored),
            is_from_index: code.from_index.contains(path),
            numbering: code.from_item.contains(path).then_some(false),
            ..Attribute::default()
        };
        features.push(Feature {
            digest,
            path,
            name,
            leaf,
            position,
            is_unique: false,
            is_unique_everywhere: false,
            is_kept: false,
            attribute,
        });
    });
    features.sort_unstable_by_key(|feature| feature.digest);
    features.dedup_by_key(|feature| feature.digest);
    features.shrink_to_fit();
    features
}

#[derive(Default)]
struct Tally {
    meaning: Meaning,
    values: usize,
    unique: usize,
    kept: usize,
    in_key: usize,
    /// What is left of the values so far without their index. `None` before the first.
    templates: Option<Vec<u64>>,
    last_kept: Option<u64>,
    first_lost: Option<u64>,
}

impl Tally {
    fn add(&mut self, feature: &Feature<'_>, address: &Address, object: Option<&Value>) {
        let is_in_id = |object: &Value| {
            let is_long = matches!(feature.leaf, Value::Text(text) if text.len() > 2);
            is_long && self.meaning != Meaning::Setting && object.has_in_id(feature.leaf)
        };
        self.in_key += usize::from(key_contains(address, feature.leaf) || object.is_some_and(is_in_id));
        self.values += 1;
        self.unique += usize::from(feature.is_unique);
        self.kept += usize::from(feature.is_kept);
        let Some(index) = address.last_index() else { return };
        match &mut self.templates {
            None => self.templates = Some(templates(feature.leaf, index).collect()),
            Some(known) => known.retain(|known| templates(feature.leaf, index).any(|own| own == *known)),
        }
        if feature.is_kept {
            self.last_kept = self.last_kept.max(Some(index));
        } else {
            self.first_lost = Some(self.first_lost.map_or(index, |first| first.min(index)));
        }
    }
}

/// An instance's address, its object if it is a prior one, and its values.
type Row<'r, 'a> = (&'r Address, Option<&'a Value>, Vec<Feature<'a>>);

/// Fills in what the instances of one block show about each value.
fn describe<'a>(
    mut rows: Vec<Row<'_, 'a>>,
    own: &Frequencies,
    other: &Frequencies,
    called: &FxHashMap<Path, Meaning>,
) -> impl Iterator<Item = Vec<Feature<'a>>> {
    mark_unique(&mut rows, own);
    let mut tallies = FxHashMap::<Path, Tally>::default();
    for (address, object, features) in &mut rows {
        for feature in features {
            feature.is_kept = other.values.contains_key(&feature.digest);
            let first = || {
                let at_source = called.get(&feature.path).copied().unwrap_or_default();
                Tally { meaning: meaning(feature.name).or(at_source), ..Tally::default() }
            };
            tallies.entry(feature.path).or_insert_with(first).add(feature, address, *object);
        }
    }
    let indexes: FxHashSet<u64> = rows.iter().filter_map(|(address, ..)| address.last_index()).collect();
    let (is_alone, has_gap) = (rows.len() == 1, indexes.iter().any(|&index| index >= indexes.len() as u64));
    rows.into_iter().map(move |(_, object, mut features)| {
        for feature in &mut features {
            let tally = &tallies[&feature.path];
            // If `web-2` goes and `web-3` stays, the number follows the member and not its position.
            let has_hole = tally.first_lost.zip(tally.last_kept).is_some_and(|(lost, kept)| lost < kept);
            feature.attribute = Attribute {
                meaning: if is_switch(feature.leaf) { Meaning::Setting } else { tally.meaning },
                is_in_key: tally.in_key * 2 > tally.values,
                is_distinct: tally.unique * 5 > tally.values * 4,
                numbering: match &tally.templates {
                    _ if feature.attribute.numbering.is_some() => feature.attribute.numbering,
                    Some(left) if !left.is_empty() && !has_hole && (is_alone || indexes.len() > 1) => Some(true),
                    Some(_) if has_gap => None,
                    None if object.is_none() => None,
                    _ => Some(false),
                },
                is_compared: other.paths.contains(&feature.path),
                keeps_some: tally.kept > 0,
                keeps_all: tally.kept == tally.values,
                is_alone,
                ..feature.attribute
            };
        }
        features
    })
}

/// In a map of strings, a switch is text.
fn is_switch(leaf: &Value) -> bool {
    matches!(leaf, Value::Bool(_)) || leaf.scalar().is_some_and(|text| matches!(&**text, "true" | "false"))
}

/// Instances are compared within their module instance, across the block if each has one, and a lone one with its type.
fn mark_unique(rows: &mut [Row<'_, '_>], own: &Frequencies) {
    let has_lists = rows.array_windows().any(|[a, b]| a.0.module == b.0.module);
    let is_nested = has_lists && rows.array_windows().any(|[a, b]| a.0.module != b.0.module);
    let scoped = |address: &Address, feature: &Feature<'_>| {
        mix(if is_nested { FxBuildHasher.hash_one(&address.module) } else { 0 }, feature.digest)
    };
    let mut repeats = FxHashMap::<u64, usize>::default();
    for (address, _, features) in rows.iter_mut() {
        for feature in features {
            feature.is_unique = own.values[&feature.digest] == 1;
            feature.is_unique_everywhere = feature.is_unique || !is_nested;
            if !feature.is_unique {
                *repeats.entry(scoped(address, feature)).or_default() += 1;
            }
        }
    }
    if rows.len() > 1 {
        for (address, _, features) in rows {
            features.iter_mut().for_each(|own| own.is_unique = own.is_unique || repeats[&scoped(address, own)] == 1);
        }
    }
}

/// The text around each number that is the index, counted from 0 or from 1: `web-2` and `web03` at index 2.
pub fn templates(leaf: &Value, index: u64) -> impl Iterator<Item = u64> {
    let text = leaf.scalar().map_or("", |text| text);
    text.split(|c: char| !c.is_ascii_digit()).filter_map(move |digits| {
        let offset = digits.parse::<u64>().ok()?.checked_sub(index).filter(|&offset| offset <= 1)?;
        let start = digits.as_ptr().addr() - text.as_ptr().addr();
        Some(mix(mix(offset, digest(&text[..start])), digest(&text[start + digits.len()..])))
    })
}
