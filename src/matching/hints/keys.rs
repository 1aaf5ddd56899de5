//! `--keys`: finds the old list and the new keys, under either name of a resource or module.

use std::collections::{BTreeMap, BTreeSet};

use super::{ResolvedHints, all_addresses};
use crate::base::error::{Error, Result};
use crate::base::text::Text;
use crate::base::text::escape::quoted;
use crate::base::text::words::counted;
use crate::matching::code::{Tracer, counted_list};
use crate::matching::instances::{Instances, Planned, PlannedId, Prior, PriorId};
use crate::matching::lookalikes::only;
use crate::model::address::unknown;
use crate::model::address::{Address, Key, Segment, Target};
use crate::model::hints::{Hint, Keys, REMOVED_KEY};
use crate::model::reference::Reference;
use crate::model::value::Value;

impl ResolvedHints {
    /// The target may be the old name or the new one. The other side is found by its keys.
    pub(super) fn add_keys(&mut self, instances: &Instances<'_>, hint: &Hint<Keys>) -> Result<()> {
        let Keys { target, keys } = &hint.value;
        if *target.key() != Key::None {
            return Err(Error::new(
                format!("{target} is one instance"),
                "Name the resource or module without its last key.",
            ));
        }
        if !all_addresses(instances).any(|address| target.covers(address)) {
            return Err(unknown(target, false, "the plan has no", all_addresses(instances)));
        }
        // After the shift, the same keys would shift the list again.
        let shifted = if hint.is_stored { Default::default() } else { shifted_list(instances, target, keys) };
        let (listed, missing) = match target {
            Target::Resource(resource) => {
                let at = |index| instances.find_planned(&resource.with_key(Key::Index(index)));
                let mut news = new_instances(instances, resource);
                news.extend(shifted.into_iter().filter_map(|(key, index)| Some((key, at(index)?))));
                self.add_listed(prior_instances(instances, resource), news, target, keys, |hints, prior, new| match new
                {
                    Some(planned) => hints.pairs.push((prior, planned, "--keys")),
                    None => drop(hints.removed.insert(prior)),
                })
            }
            Target::Module(call) => {
                let priors = prior_modules(instances, call);
                let (_, planned) = sides(instances);
                let counted: BTreeMap<u64, _> = planned
                    .iter()
                    .filter(|own| target.covers(own))
                    .filter_map(|own| Some((own.module[call.len() - 1].key.index()?, &own.module[..call.len()])))
                    .collect();
                let mut news = new_modules(instances, call);
                news.extend(shifted.into_iter().filter_map(|(key, index)| Some((key, *counted.get(&index)?))));
                self.add_listed(priors, news, target, keys, |hints, prior, new| match new {
                    Some(new) => hints.modules.push((prior.into(), new.into())),
                    None => hints.removed.extend(instances.priors_in(&Target::Module(prior.into()))),
                })
            }
        }?;
        if listed > 0 {
            let note = |key: &Text| {
                format!(
                    "--keys: {target} has no new key {}, so that object is not moved. Write `{REMOVED_KEY}` if it has left",
                    quoted(key)
                )
            };
            self.warnings.extend(missing.iter().map(note));
            return Ok(());
        }
        Err(Error::new(
            format!("the new code has none of these keys for {target}"),
            "List the new keys in the order of the old list. On count, list its items, or their new indexes.",
        ))
    }

    /// Returns how many were paired, and the keys that the new code lacks.
    fn add_listed<O, N: Copy>(
        &mut self,
        priors: Vec<(u64, O)>,
        news: BTreeMap<&Text, N>,
        target: &Target,
        keys: &[Text],
        add: impl Fn(&mut Self, O, Option<N>),
    ) -> Result<(usize, Vec<Text>)> {
        let length = priors.iter().map(|(index, _)| index.saturating_add(1)).max().ok_or_else(|| {
            Error::new(
                format!("it is not clear which objects with an index {target} replaces"),
                "Name the old resource or module, or use --pair.",
            )
        })?;
        if (keys.len() as u64) < length {
            let problem = format!(
                "{target} had {}, but {} given",
                counted(length as usize, "instance"),
                counted(keys.len(), "key")
            );
            return Err(Error::new(
                problem,
                format!("Give the whole old list in order, with `{REMOVED_KEY}` for a member that has left."),
            ));
        }
        let (mut listed, mut missing) = (0, Vec::new());
        for (index, prior) in priors {
            let key = &keys[index as usize];
            let new = news.get(key).copied();
            listed += usize::from(new.is_some());
            // A key that the new code lacks may be a slip, so only `-` settles that a member has left.
            if new.is_some() || &**key == REMOVED_KEY { add(self, prior, new) } else { missing.push(key.clone()) }
        }
        Ok((listed, missing))
    }
}

/// For a list that stays on `count`: the new index of each key. The keys are items of the new list, or else indexes.
fn shifted_list<'k>(instances: &Instances<'_>, target: &Target, keys: &'k [Text]) -> Vec<(&'k Text, u64)> {
    let (plan, kept) = (instances.plan, keys.iter().filter(|key| &***key != REMOVED_KEY));
    let mut columns: Vec<Vec<Text>> = Vec::new();
    if let Some(list) = counted_list(&plan.sources, target) {
        columns = Tracer::new(instances).columns(target, list);
    } else if let (Some([Reference::Variable(name)]), []) = (plan.configuration.counted(target), target.parent()) {
        columns.extend(plan.variables.get(&**name).into_iter().flat_map(Value::columns));
    }
    let found = |column: &Vec<Text>| kept.clone().filter(|key| column.contains(key)).count();
    match columns.into_iter().filter(|column| found(column) > 0).max_by_key(found) {
        Some(column) => {
            kept.filter_map(|key| Some((key, column.iter().position(|item| item == key)? as u64))).collect()
        }
        None => kept.filter_map(|key| Some((key, key.parse().ok()?))).collect(),
    }
}

/// The first of the candidate sets that lies in one resource or module call.
fn first_coherent<T, G: PartialEq>(candidates: impl IntoIterator<Item = Vec<T>>, group: impl Fn(&T) -> G) -> Vec<T> {
    let coherent = |set: &Vec<T>| set.first().is_some_and(|first| set.iter().all(|item| group(item) == group(first)));
    candidates.into_iter().find(coherent).unwrap_or_default()
}

fn prior_instances(instances: &Instances<'_>, resource: &Address) -> Vec<(u64, PriorId)> {
    let indexed = |is_wanted: &dyn Fn(&Prior<'_>) -> bool| -> Vec<(u64, PriorId)> {
        let wanted = instances.priors.iter_enumerated().filter(|(_, prior)| is_wanted(prior));
        wanted.filter_map(|(id, prior)| Some((prior.source.key.index()?, id))).collect()
    };
    let is_new_name = instances.priors.iter().all(|prior| prior.source.resource() != *resource);
    let named = indexed(&|prior| prior.source.resource() == *resource || prior.address().resource() == *resource);
    let orphans = indexed(&|prior| {
        is_new_name
            && prior.planned_at.is_none()
            && instances.blocks[prior.block].planned.is_empty()
            && prior.source.type_name == resource.type_name
    });
    first_coherent([named, orphans], |(_, prior)| instances.priors[*prior].source.resource())
}

fn new_instances<'a>(instances: &Instances<'a>, resource: &Address) -> BTreeMap<&'a Text, PlannedId> {
    let keyed = |is_wanted: &dyn Fn(&Planned<'_>) -> bool| -> Vec<(&'a Text, PlannedId)> {
        let wanted = instances.planned.iter_enumerated().filter(|(_, planned)| is_wanted(planned));
        wanted.filter_map(|(id, planned)| Some((planned.address().key_names().next_back()?, id))).collect()
    };
    let named = keyed(&|planned| planned.address().resource() == *resource);
    let same_block =
        keyed(&|planned| planned.occupant.is_none() && instances.blocks[planned.block].address == resource.block());
    let new_block = keyed(&|planned| {
        instances.blocks[planned.block].priors.is_empty() && planned.address().type_name == resource.type_name
    });
    let found = first_coherent([named, same_block, new_block], |(_, planned)| instances.planned[*planned].block);
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    found.into_iter().for_each(|(key, planned)| by_key.entry(key).or_default().push(planned));
    by_key.into_iter().filter_map(|(key, planned)| Some((key, only(planned)?))).collect()
}

/// The instances of the named call, or else of the one call beside it that only this side has.
fn module_instances<'a>(
    own: Vec<&'a Address>,
    other: Vec<&Address>,
    call: &[Segment],
    is_kind: fn(&Key) -> bool,
) -> Vec<&'a [Segment]> {
    let Some((last, parent)) = call.split_last() else { return Vec::new() };
    let instance = |address: &&'a Address| {
        address.module.get(..call.len()).filter(|path| path.starts_with(parent) && is_kind(&path[parent.len()].key))
    };
    let instances: BTreeSet<&[Segment]> = own.iter().filter_map(instance).collect();
    let name = |path: &&[Segment]| path[parent.len()].name.clone();
    let others: BTreeSet<Text> =
        other.iter().filter_map(|address| Some(address.module.get(parent.len())?.name.clone())).collect();
    let named = instances.iter().copied().filter(|path| name(path) == last.name).collect();
    first_coherent([named, instances.iter().copied().filter(|path| !others.contains(&name(path))).collect()], name)
}

fn sides<'a>(instances: &Instances<'a>) -> (Vec<&'a Address>, Vec<&'a Address>) {
    (
        instances.priors.iter().map(|prior| prior.address()).collect(),
        instances.planned.iter().map(|planned| planned.address()).collect(),
    )
}

fn prior_modules<'a>(instances: &Instances<'a>, call: &[Segment]) -> Vec<(u64, &'a [Segment])> {
    let (prior, new) = sides(instances);
    let index = |path: &'a [Segment]| Some((path.last()?.key.index()?, path));
    module_instances(prior, new, call, |key| matches!(key, Key::Index(_))).into_iter().filter_map(index).collect()
}

fn new_modules<'a>(instances: &Instances<'a>, call: &[Segment]) -> BTreeMap<&'a Text, &'a [Segment]> {
    let (prior, new) = sides(instances);
    let named = |path: &'a [Segment]| Some((path.last()?.key.name()?, path));
    module_instances(new, prior, call, |key| key.name().is_some()).into_iter().filter_map(named).collect()
}
