//! Finds the objects, modules and attributes that the hints name.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::cast::{Cast, OldId, PlaceId};
use super::lookalikes::only;
use crate::address::{Address, Key, ModulePath, Step, Target, module_text};
use crate::error::{Error, Result};
use crate::hints::{Attributes, Hint, Hints, Keys, LEAVER};
use crate::text::Text;
use crate::text::escape::{printable, quoted};
use crate::text::words::{counted, did_you_mean};
use crate::value::{Mask, Path};

#[derive(Default)]
pub struct Told {
    /// With the flag that says so.
    pub pairs: Vec<(OldId, PlaceId, &'static str)>,
    pub homes: Vec<(ModulePath, ModulePath)>,
    /// By resource type.
    pub chosen: Vec<(Text, Mask)>,
    pub ignored: FxHashMap<Text, Mask>,
    pub warnings: Vec<String>,
}

impl Told {
    pub fn new(cast: &Cast<'_>, hints: &Hints) -> Result<Self> {
        let mut told = Self::default();
        told.each(&hints.matches, "match", |told, hint| {
            told.chosen.extend(attribute_paths(cast, &hint.value, true)?);
            Ok(())
        })?;
        told.each(&hints.ignores, "ignore", |told, hint| {
            for (type_name, paths) in attribute_paths(cast, &hint.value, false)? {
                let ignored = told.ignored.entry(type_name).or_default();
                *ignored = ignored.with(paths.paths());
            }
            Ok(())
        })?;
        told.each(&hints.pairs, "pair", |told, hint| told.add_pair(cast, hint))?;
        told.each(&hints.keys, "keys", |told, hint| told.add_keys(cast, &hint.value))?;
        told.each(&hints.only, "only", |_, Hint { value: pattern, .. }| {
            if all_addresses(cast).any(|address| pattern.matches(address)) {
                return Ok(());
            }
            let resources = all_addresses(cast).map(|address| address.resource().to_string());
            let advice = did_you_mean(&pattern.to_string(), resources, "Only `*` is special in a pattern.");
            Err(Error::new(format!("no address in the plan matches {pattern}"), advice))
        })?;
        told.check_pairs(cast)?;
        Ok(told)
    }

    fn each<T>(
        &mut self,
        hints: &[Hint<T>],
        flag: &str,
        mut add: impl FnMut(&mut Self, &Hint<T>) -> Result<()>,
    ) -> Result<()> {
        for hint in hints {
            match add(self, hint) {
                Ok(()) => {}
                Err(error) if hint.is_stored => {
                    self.warnings.push(format!("the setting `{flag}` is not used: {}", error.problem()))
                }
                Err(error) => return Err(Error::new(format!("--{flag}: {}", error.problem()), error.advice())),
            }
        }
        Ok(())
    }

    fn add_pair(
        &mut self,
        cast: &Cast<'_>,
        Hint { value: (from, to), is_stored }: &Hint<(Target, Target)>,
    ) -> Result<()> {
        let carried = |address| Some((address, from.carry(to, address)?));
        let old = |old: OldId| carried(&cast.olds[old].source).map(|(_, target)| (old, target));
        let renamed = |old: OldId| carried(cast.olds[old].address()).map(|(_, target)| (old, target));
        let mut olds: Vec<_> = (0..cast.olds.len()).filter_map(old).collect();
        if olds.is_empty() {
            olds = (0..cast.olds.len()).filter_map(renamed).collect();
        }
        if olds.is_empty() {
            return Err(match (from, to) {
                (Target::Module(_), Target::Resource(_)) | (Target::Resource(_), Target::Module(_)) => Error::new(
                    "a module and a resource cannot be paired",
                    "Name two instances, two resources or two modules.",
                ),
                _ => {
                    unknown(from, *from.key() != Key::None, "no object is at", cast.olds.iter().map(|old| &old.source))
                }
            });
        }
        // A stored swap or shift would otherwise be made again, and undo itself.
        if *is_stored && olds.iter().all(|(old, _)| cast.olds[*old].is_untouched()) {
            return Err(Error::new(format!("the plan leaves {from} as it is"), ""));
        }
        let known = self.pairs.len() + self.homes.len();
        for (old, target) in olds {
            match (from, to) {
                (Target::Module(from), Target::Module(to))
                    if cast
                        .places
                        .iter()
                        .any(|place| place.address().module.starts_with(&target.module[..to.len()])) =>
                {
                    self.homes.push((
                        cast.olds[old].address().module.iter().take(from.len()).cloned().collect(),
                        target.module[..to.len()].into(),
                    ));
                }
                _ => self.pairs.extend(cast.find_place(&target).map(|place| (old, place, "--pair"))),
            }
        }
        if self.pairs.len() + self.homes.len() == known {
            return Err(unknown(
                to,
                *to.key() != Key::None,
                "the new code does not declare",
                cast.places.iter().map(|place| place.address()),
            ));
        }
        Ok(())
    }

    /// The target may be the old name or the new one. The other side is found by its keys.
    fn add_keys(&mut self, cast: &Cast<'_>, Keys { target, keys }: &Keys) -> Result<()> {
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

    fn check_pairs(&mut self, cast: &Cast<'_>) -> Result<()> {
        self.pairs.sort_unstable();
        self.pairs.dedup_by_key(|&mut (old, place, _)| (old, place));
        self.homes.sort_unstable();
        self.homes.dedup();
        let twice =
            |what: &dyn std::fmt::Display| Error::new(format!("the hints pair {what} twice"), "Remove one of them.");
        let (mut olds, mut places) = (FxHashSet::default(), FxHashSet::default());
        for &(old, place, flag) in &self.pairs {
            let (from, to) = (&cast.olds[old].source, cast.places[place].address());
            if !cast.are_compatible(old, place) {
                let problem = format!("{flag}: {from} and {to} have different types or provider configurations");
                return Err(Error::new(
                    problem,
                    "A move cannot change either. Import the object at its new address instead.",
                ));
            }
            if !olds.insert(old) || !places.insert(place) {
                return Err(twice(if places.len() < olds.len() { to } else { from }));
            }
        }
        let (mut olds, mut news) = (FxHashSet::default(), FxHashSet::default());
        let repeated = self.homes.iter().find(|(from, to)| !olds.insert(from) || !news.insert(to));
        repeated.map_or(Ok(()), |(from, to)| Err(twice(&format_args!("{} or {}", module_text(from), module_text(to)))))
    }
}

fn all_addresses<'c>(cast: &'c Cast<'_>) -> impl Iterator<Item = &'c Address> {
    cast.olds.iter().flat_map(|old| [&old.source, old.address()]).chain(cast.places.iter().map(|place| place.address()))
}

/// An error that suggests the nearest of `known`: an instance if `is_instance`, else a resource or a module.
pub fn unknown<'a>(
    target: &Target,
    is_instance: bool,
    problem: &str,
    known: impl Iterator<Item = &'a Address>,
) -> Error {
    let name = |address: &Address| match target {
        Target::Resource(_) if is_instance => address.to_string(),
        Target::Resource(_) => address.resource().to_string(),
        Target::Module(path) => module_text(&address.module[..path.len().min(address.module.len())]).to_string(),
    };
    let names: BTreeSet<String> = known.map(name).collect();
    Error::new(
        format!("{problem} {target}"),
        did_you_mean(&target.to_string(), names, "Copy the address from the plan."),
    )
}

/// The first of the candidate sets that lies in one resource or module call.
fn first_coherent<T, G: PartialEq>(candidates: impl IntoIterator<Item = Vec<T>>, group: impl Fn(&T) -> G) -> Vec<T> {
    let coherent = |set: &Vec<T>| set.first().is_some_and(|first| set.iter().all(|item| group(item) == group(first)));
    candidates.into_iter().find(coherent).unwrap_or_default()
}

fn old_instances(cast: &Cast<'_>, resource: &Address) -> Vec<(u64, OldId)> {
    let indexed = |is_wanted: &dyn Fn(&super::cast::Old<'_>) -> bool| -> Vec<(u64, OldId)> {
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
    let keyed = |is_wanted: &dyn Fn(&super::cast::Place<'_>) -> bool| -> Vec<(&'a Text, PlaceId)> {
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

struct Names {
    real: String,
    /// Without the keys of sensitive maps.
    shown: String,
}

/// The named attributes, for each type that has them: all of them if `needs_all`, else any.
fn attribute_paths(cast: &Cast<'_>, wanted: &Attributes, needs_all: bool) -> Result<Vec<(Text, Mask)>> {
    let olds = cast.olds.iter().map(|old| (old.address(), old.value()));
    let values = olds.chain(cast.places.iter().map(|place| (place.address(), place.value())));
    let mut types = BTreeMap::<&Text, FxHashMap<Path, Names>>::new();
    for (address, value) in values {
        let names = types.entry(&address.type_name).or_default();
        value.each_leaf(Mask::NONE, |trail, _| {
            for trail in trail.ancestors() {
                names.entry(trail.path).or_insert_with(|| Names {
                    real: trail.to_string(),
                    shown: cast.plan.secrets.name(address, trail),
                });
            }
        });
    }
    if let Some(type_name) = &wanted.type_name {
        if !types.keys().any(|known| ***known == **type_name) {
            let advice = did_you_mean(type_name, types.keys().map(|known| &***known), "Leave the type out.");
            return Err(Error::new(format!("the plan has no resource of type {}", printable(type_name)), advice));
        }
        types.retain(|known, _| ***known == **type_name);
    }
    let paths_of = |names: &FxHashMap<Path, Names>, wanted: &String| {
        names.iter().find(|(_, name)| name.real == *wanted).map(|(path, _)| *path)
    };
    if let Some(missing) = wanted.names.iter().find(|name| types.values().all(|names| paths_of(names, name).is_none()))
    {
        let advice = did_you_mean(
            missing,
            types.values().flat_map(FxHashMap::values).map(|name| &name.shown),
            "`tfrekey explain ADDRESS` lists an instance's attributes.",
        );
        return Err(Error::new(format!("no resource in the plan sets {}", printable(missing)), advice));
    }
    let found: Vec<(Text, Mask)> = (types.iter())
        .map(|(type_name, names)| {
            (*type_name, wanted.names.iter().filter_map(|name| paths_of(names, name)).collect::<Vec<_>>())
        })
        .filter(|(_, paths)| if needs_all { paths.len() == wanted.names.len() } else { !paths.is_empty() })
        .map(|(type_name, paths)| (type_name.clone(), paths.into_iter().collect()))
        .collect();
    if found.is_empty() {
        return Err(Error::new("no resource type has all of these attributes", "Give each type a --match of its own."));
    }
    Ok(found)
}
