//! Finds the objects, modules and attributes that the hints name.

mod attributes;
mod keys;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::unknown;
use crate::address::{Address, Key, ModulePath, Target, module_text};
use crate::error::{Error, Result};
use crate::hints::{Hint, Hints};
use crate::matching::cast::{Cast, OldId, PlaceId};
use crate::matching::lookalikes::sole_matches;
use crate::text::Text;
use crate::text::words::did_you_mean;
use crate::value::Mask;
use attributes::attribute_paths;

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

/// A hint wins, but one that goes against an exact match is more often a slip.
pub fn contradictions(cast: &Cast<'_>, told: &Told) -> Vec<String> {
    let mut exact = FxHashMap::default();
    let mut warnings = Vec::new();
    for &(old, place, flag) in &told.pairs {
        let blocks = (cast.olds[old].block, cast.places[place].block);
        let matches: &mut FxHashMap<_, _> = exact.entry(blocks).or_insert_with(|| {
            sole_matches(cast, &cast.blocks[blocks.0].olds, &cast.blocks[blocks.1].places).into_iter().collect()
        });
        if let Some(&better) = matches.get(&old).filter(|&&better| better != place) {
            let (from, to, better) =
                (&cast.olds[old].source, cast.places[place].address(), cast.places[better].address());
            warnings.push(format!("{flag} sends {from} to {to}, but its values are exactly those of {better}"));
        }
    }
    warnings
}
