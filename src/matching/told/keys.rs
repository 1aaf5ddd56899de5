//! `--keys`: finds the old list and the new keys, under either name of a resource or module.

use std::collections::{BTreeMap, BTreeSet};

use super::{Told, all_addresses};
use crate::address::unknown;
use crate::address::{Address, Key, Step, Target};
use crate::error::{Error, Result};
use crate::hints::{Keys, LEAVER};
use crate::matching::cast::{Cast, Old, OldId, Place, PlaceId};
use crate::matching::lookalikes::only;
use crate::text::Text;
use crate::text::escape::quoted;
use crate::text::words::counted;

impl Told {
    /// The target may be the old name or the new one. The other side is found by its keys.
    pub(super) fn add_keys(&mut self, cast: &Cast<'_>, Keys { target, keys }: &Keys) -> Result<()> {
        if *target.key() != Key::None {
            return Err(Error::new(
                format!("{target} is one instance"),
                "Name the resource or module without its last key.",
            ));
        }
        if !all_addresses(cast).any(|address| target.covers(address)) {
            return Err(unknown(target, false, "the plan has no", all_addresses(cast)));
        }
        let (listed, missing) = match target {
            Target::Resource(resource) => self.add_listed(
                old_instances(cast, resource),
                new_instances(cast, resource),
                target,
                keys,
                |told, old, place| {
                    told.pairs.push((old, place, "--keys"));
                },
            ),
            Target::Module(call) => {
                self.add_listed(old_modules(cast, call), new_modules(cast, call), target, keys, |told, old, new| {
                    told.homes.push((old.into(), new.into()));
                })
            }
        }?;
        if listed > 0 {
            let note = |key: &Text| {
                format!("--keys: {target} has no new key {}, so that member is taken to have left", quoted(key))
            };
            self.warnings.extend(missing.iter().map(note));
            return Ok(());
        }
        Err(Error::new(
            format!("the new code has none of these keys for {target}"),
            "List the new keys in the order of the old list.",
        ))
    }

    /// Returns how many were paired, and the keys that the new code lacks.
    fn add_listed<O, N: Copy>(
        &mut self,
        olds: Vec<(u64, O)>,
        news: BTreeMap<&Text, N>,
        target: &Target,
        keys: &[Text],
        add: impl Fn(&mut Self, O, N),
    ) -> Result<(usize, Vec<Text>)> {
        let length = olds.iter().map(|(index, _)| index.saturating_add(1)).max().ok_or_else(|| {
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
                format!("Give the whole old list in order, with `{LEAVER}` for a member that has left."),
            ));
        }
        let (mut listed, mut missing) = (0, Vec::new());
        for (index, old) in olds {
            let key = &keys[index as usize];
            match news.get(key) {
                Some(new) => {
                    add(self, old, *new);
                    listed += 1;
                }
                None if &**key == LEAVER => {}
                None => missing.push(key.clone()),
            }
        }
        Ok((listed, missing))
    }
}

/// The first of the candidate sets that lies in one resource or module call.
fn first_coherent<T, G: PartialEq>(candidates: impl IntoIterator<Item = Vec<T>>, group: impl Fn(&T) -> G) -> Vec<T> {
    let coherent = |set: &Vec<T>| set.first().is_some_and(|first| set.iter().all(|item| group(item) == group(first)));
    candidates.into_iter().find(coherent).unwrap_or_default()
}

fn old_instances(cast: &Cast<'_>, resource: &Address) -> Vec<(u64, OldId)> {
    let indexed = |is_wanted: &dyn Fn(&Old<'_>) -> bool| -> Vec<(u64, OldId)> {
        let wanted = cast.olds.iter().enumerate().filter(|(_, old)| is_wanted(old));
        wanted.filter_map(|(id, old)| Some((old.source.key.index()?, id))).collect()
    };
    let is_new_name = cast.olds.iter().all(|old| old.source.resource() != *resource);
    let named = indexed(&|old| old.source.resource() == *resource || old.address().resource() == *resource);
    let orphans = indexed(&|old| {
        is_new_name
            && old.own_place.is_none()
            && cast.blocks[old.block].places.is_empty()
            && old.source.type_name == resource.type_name
    });
    first_coherent([named, orphans], |(_, old)| cast.olds[*old].source.resource())
}

fn new_instances<'a>(cast: &Cast<'a>, resource: &Address) -> BTreeMap<&'a Text, PlaceId> {
    let keyed = |is_wanted: &dyn Fn(&Place<'_>) -> bool| -> Vec<(&'a Text, PlaceId)> {
        let wanted = cast.places.iter().enumerate().filter(|(_, place)| is_wanted(place));
        wanted.filter_map(|(id, place)| Some((place.address().key_names().next_back()?, id))).collect()
    };
    let named = keyed(&|place| place.address().resource() == *resource);
    let same_block = keyed(&|place| place.occupant.is_none() && cast.blocks[place.block].address == resource.block());
    let new_block =
        keyed(&|place| cast.blocks[place.block].olds.is_empty() && place.address().type_name == resource.type_name);
    let found = first_coherent([named, same_block, new_block], |(_, place)| cast.places[*place].block);
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    found.into_iter().for_each(|(key, place)| by_key.entry(key).or_default().push(place));
    by_key.into_iter().filter_map(|(key, places)| Some((key, only(places)?))).collect()
}

/// The instances of the named call, or else of the one call beside it that only this side has.
fn module_instances<'a>(
    own: Vec<&'a Address>,
    other: Vec<&Address>,
    call: &[Step],
    is_kind: fn(&Key) -> bool,
) -> Vec<&'a [Step]> {
    let Some((last, parent)) = call.split_last() else { return Vec::new() };
    let instance = |address: &&'a Address| {
        address.module.get(..call.len()).filter(|path| path.starts_with(parent) && is_kind(&path[parent.len()].key))
    };
    let instances: BTreeSet<&[Step]> = own.iter().filter_map(instance).collect();
    let name = |path: &&[Step]| path[parent.len()].name.clone();
    let others: BTreeSet<Text> =
        other.iter().filter_map(|address| Some(address.module.get(parent.len())?.name.clone())).collect();
    let named = instances.iter().copied().filter(|path| name(path) == last.name).collect();
    first_coherent([named, instances.iter().copied().filter(|path| !others.contains(&name(path))).collect()], name)
}

fn sides<'a>(cast: &Cast<'a>) -> (Vec<&'a Address>, Vec<&'a Address>) {
    (cast.olds.iter().map(|old| old.address()).collect(), cast.places.iter().map(|place| place.address()).collect())
}

fn old_modules<'a>(cast: &Cast<'a>, call: &[Step]) -> Vec<(u64, &'a [Step])> {
    let (old, new) = sides(cast);
    let index = |path: &'a [Step]| Some((path.last()?.key.index()?, path));
    module_instances(old, new, call, |key| matches!(key, Key::Index(_))).into_iter().filter_map(index).collect()
}

fn new_modules<'a>(cast: &Cast<'a>, call: &[Step]) -> BTreeMap<&'a Text, &'a [Step]> {
    let (old, new) = sides(cast);
    let named = |path: &'a [Step]| Some((path.last()?.key.name()?, path));
    module_instances(new, old, call, |key| key.name().is_some()).into_iter().filter_map(named).collect()
}
