//! Finds the old list and the new instances that `--keys` means.
//!
//! The hint has one address, but the refactor may also rename the resource or module. If one side has nothing under
//! that address, we take the one block of the same type, or the one module call beside it, that exists only on that
//! side.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::{Address, Key, ModulePath, Segment, Target};
use crate::base::text::Text;
use crate::matching::code::{Tracer, counted_list};
use crate::matching::lookup::UniqueIndex;
use crate::matching::{BlockId, Instances, PlannedId, PriorId};
use crate::model::hints::REMOVED_KEY;
use crate::model::reference::Reference;
use crate::model::value::Value;

/// The objects of an old list, each with its index.
type Indexed = Rc<[(u64, PriorId)]>;
/// The instances of a new block, by their keys.
type Keyed<'a> = Rc<BTreeMap<&'a Text, PlannedId>>;

/// There may be thousands of hints, one for each list. So the result of each search through the plan is cached here.
pub struct Lists<'i, 'a> {
    instances: &'i Instances<'a>,
    tracer: Option<Tracer<'i, 'a>>,
    blocks_by_type: FxHashMap<&'i Text, Vec<BlockId>>,
    /// For each type: the objects of the one resource that the new code no longer has.
    lost_cache: FxHashMap<Text, Indexed>,
    /// For each type: the instances of the one block that has no objects yet.
    gained_cache: FxHashMap<Text, Option<Keyed<'a>>>,
    /// For each block: the instances that the plan creates.
    created_cache: FxHashMap<Address, Option<Keyed<'a>>>,
    /// For each side and parent module: the instances of the one module call that only this side has.
    renamed_calls: FxHashMap<(PlanSide, ModulePath), Vec<&'a [Segment]>>,
    /// For each side and depth: the names of the module calls.
    call_names: FxHashMap<(PlanSide, usize), FxHashSet<&'a Text>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PlanSide {
    Old,
    New,
}

impl<'i, 'a> Lists<'i, 'a> {
    pub fn new(instances: &'i Instances<'a>) -> Self {
        let mut blocks_by_type = FxHashMap::<_, Vec<_>>::default();
        for (id, block) in instances.blocks.iter().enumerate() {
            blocks_by_type.entry(&block.address.type_name).or_default().push(id);
        }
        let (lost_cache, gained_cache, created_cache, renamed_calls, call_names) = Default::default();
        Self {
            instances,
            tracer: None,
            blocks_by_type,
            lost_cache,
            gained_cache,
            created_cache,
            renamed_calls,
            call_names,
        }
    }

    /// The new index of each key, for a list that stays on `count`. The keys may be items of the new list, or the
    /// values of one field of those items. If none of them is, they are read as the new indexes themselves.
    pub fn new_indexes(&mut self, list: &Target, keys: &[Text]) -> FxHashMap<Text, u64> {
        let (plan, remaining_keys) = (self.instances.plan, keys.iter().filter(|key| &***key != REMOVED_KEY));
        // Each of these has one text for each item of the new list: the item itself, or one of its fields.
        let mut item_texts: Vec<Vec<Text>> = Vec::new();
        if let Some(counted) = counted_list(&plan.code, list) {
            item_texts = self.tracer.get_or_insert_with(|| Tracer::new(self.instances)).columns(list, counted);
        } else if let (Some([Reference::Variable(name)]), []) = (plan.configuration.counted(list), list.parent()) {
            item_texts.extend(plan.variables.get(&**name).into_iter().flat_map(Value::columns));
        }
        let indexes_in = |texts: &Vec<Text>| -> FxHashMap<Text, u64> {
            // The items are read backwards, so that the first of two equal ones wins.
            let indexes: FxHashMap<&Text, usize> =
                texts.iter().enumerate().rev().map(|(index, item)| (item, index)).collect();
            remaining_keys.clone().filter_map(|key| Some((key.clone(), *indexes.get(key)? as u64))).collect()
        };
        let best = item_texts.iter().map(indexes_in).filter(|found| !found.is_empty()).max_by_key(FxHashMap::len);
        best.unwrap_or_else(|| remaining_keys.filter_map(|key| Some((key.clone(), key.parse().ok()?))).collect())
    }

    /// The objects of the named resource, or else those of the one resource of its type that the new code no longer
    /// has.
    pub fn prior_instances(&mut self, resource: &Address) -> Indexed {
        let (instances, target) = (self.instances, Target::Resource(resource.clone()));
        let stored = instances.priors_in(&target);
        let named: BTreeSet<PriorId> = stored.iter().copied().chain(instances.priors_in_plan(&target)).collect();
        let found = indexed(instances, named);
        if !found.is_empty() || !stored.is_empty() {
            return found;
        }
        let blocks =
            self.blocks_by_type.get(&resource.type_name).into_iter().flatten().map(|&id| &instances.blocks[id]);
        let lost = blocks.filter(|block| block.planned.is_empty()).flat_map(|block| &block.priors).copied();
        self.lost_cache.entry(resource.type_name.clone()).or_insert_with(|| indexed(instances, lost)).clone()
    }

    /// The instances of the named resource. If it has none, they are those that its block creates in other module
    /// instances, or else those of the one new block of its type.
    pub fn new_instances(&mut self, resource: &Address) -> Keyed<'a> {
        let instances = self.instances;
        let blocks =
            self.blocks_by_type.get(&resource.type_name).into_iter().flatten().map(|&id| &instances.blocks[id]);
        let created = |address: &Address| {
            let all = blocks.clone().filter(|block| block.address == *address).flat_map(|block| &block.planned);
            keyed(instances, all.copied().filter(|&planned| instances[planned].occupant.is_none()))
        };
        let gained = blocks.clone().filter(|block| block.priors.is_empty()).flat_map(|block| &block.planned).copied();
        keyed(instances, instances.planned_in(&Target::Resource(resource.clone())))
            .or_else(|| self.created_cache.entry(resource.block()).or_insert_with_key(created).clone())
            .or_else(|| {
                self.gained_cache.entry(resource.type_name.clone()).or_insert_with(|| keyed(instances, gained)).clone()
            })
            .unwrap_or_default()
    }

    pub fn prior_modules(&mut self, call: &[Segment]) -> Vec<(u64, &'a [Segment])> {
        let index = |path: &'a [Segment]| Some((path.last()?.key.index()?, path));
        self.module_instances(PlanSide::Old, call).into_iter().filter_map(index).collect()
    }

    pub fn new_modules(&mut self, call: &[Segment]) -> BTreeMap<&'a Text, &'a [Segment]> {
        let named = |path: &'a [Segment]| Some((path.last()?.key.name()?, path));
        self.module_instances(PlanSide::New, call).into_iter().filter_map(named).collect()
    }

    /// The new instances of a call that stays on `count`.
    pub fn counted_modules(&self, call: &[Segment]) -> BTreeMap<u64, &'a [Segment]> {
        let paths = self.addresses_in(PlanSide::New, call).into_iter().map(|address| &address.module[..call.len()]);
        paths.filter_map(|path| Some((path.last()?.key.index()?, path))).collect()
    }

    /// The instances of the named call, or else those of the one call beside it that only this side has. On the old
    /// side only instances with an index count, and on the new side only those with a key.
    fn module_instances(&mut self, side: PlanSide, call: &[Segment]) -> Vec<&'a [Segment]> {
        let Some((_, parent)) = call.split_last() else { return Vec::new() };
        let instance = |address: &'a Address| {
            let path = address.module.get(..call.len()).filter(|path| path.starts_with(parent))?;
            matches!((side, &path[parent.len()].key), (PlanSide::Old, Key::Index(_)) | (PlanSide::New, Key::Name(_)))
                .then_some(path)
        };
        let mut found: Vec<_> = self.addresses_in(side, call).into_iter().filter_map(instance).collect();
        found.dedup();
        if !found.is_empty() {
            return found;
        }
        if let Some(known) = self.renamed_calls.get(&(side, parent.into())) {
            return known.clone();
        }
        found.extend(self.addresses_in(side, parent).into_iter().filter_map(instance));
        found.dedup();
        let on_other_side =
            self.call_names(if side == PlanSide::Old { PlanSide::New } else { PlanSide::Old }, parent.len());
        found.retain(|path| !on_other_side.contains(&path[parent.len()].name));
        if found.array_windows().any(|[a, b]| a[parent.len()].name != b[parent.len()].name) {
            found.clear();
        }
        self.renamed_calls.insert((side, parent.into()), found.clone());
        found
    }

    fn call_names(&mut self, side: PlanSide, depth: usize) -> &FxHashSet<&'a Text> {
        if !self.call_names.contains_key(&(side, depth)) {
            let names =
                self.addresses_in(side, &[]).into_iter().filter_map(|address| Some(&address.module.get(depth)?.name));
            self.call_names.insert((side, depth), names.collect());
        }
        &self.call_names[&(side, depth)]
    }

    /// The addresses that one side has in the module, in sorted order.
    fn addresses_in(&self, side: PlanSide, module: &[Segment]) -> Vec<&'a Address> {
        let (instances, module) = (self.instances, Target::Module(module.into()));
        match side {
            PlanSide::Old => instances.priors_in_plan(&module).map(|id| instances[id].address()).collect(),
            PlanSide::New => instances.planned_in(&module).map(|id| instances[id].address()).collect(),
        }
    }
}

/// The objects that have an index. The result is empty if they lie in several resources.
fn indexed(instances: &Instances<'_>, priors: impl IntoIterator<Item = PriorId>) -> Indexed {
    let source = |prior: PriorId| &instances[prior].address_in_state;
    let found: Indexed = priors.into_iter().filter_map(|prior| Some((source(prior).key.index()?, prior))).collect();
    if found.array_windows().all(|[a, b]| source(a.1).is_same_resource(source(b.1))) { found } else { Rc::default() }
}

/// The instances by their innermost key, leaving out a key that two of them have. `None` if no instance has a key, or
/// if they lie in several blocks.
fn keyed<'a>(instances: &Instances<'a>, planned: impl Iterator<Item = PlannedId>) -> Option<Keyed<'a>> {
    let (mut by_key, mut blocks) = (UniqueIndex::default(), BTreeSet::new());
    for id in planned {
        if let Some(key) = instances[id].address().key_names().next_back() {
            by_key.add(key, id, ());
            blocks.insert(instances[id].block);
        }
    }
    (blocks.len() == 1).then(|| Rc::new(by_key.iter().map(|(key, id, ())| (key, id)).collect()))
}
