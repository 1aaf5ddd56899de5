//! Addresses of resources and modules. They are compared as values and never as strings, because releases of Terraform
//! spell the same key differently.

mod nearest;
mod parse;
mod parts;
pub mod pattern;
mod step;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::base::error::Error;
use crate::base::text::Text;
use crate::base::text::escape::quoted;

pub(crate) use nearest::unknown;
pub(crate) use parse::{identifier, is_name_character, parse_module, parse_segments, unescape};
pub use parts::InstanceKey;
pub(crate) use step::Step;

/// An instance key. Indexes sort by number, and before names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    None,
    Index(u64),
    Name(Text),
}

impl Key {
    pub fn name(&self) -> Option<&Text> {
        match self {
            Self::Name(name) => Some(name),
            _ => None,
        }
    }

    pub fn index(&self) -> Option<u64> {
        match self {
            Self::Index(index) => Some(*index),
            _ => None,
        }
    }

    /// Whether the key is a position in a list, as `[1]` and `["1"]` are.
    pub fn is_position(&self) -> bool {
        match self {
            Self::None => false,
            Self::Index(_) => true,
            Self::Name(name) => !name.is_empty() && name.bytes().all(|b| b.is_ascii_digit()),
        }
    }
}

/// A name with its key: one module instance in a path, or one part of a reference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Segment {
    pub name: Text,
    pub key: Key,
}

pub(crate) type ModulePath = Arc<[Segment]>;

/// The address of one resource instance, such as `module.pool.bigip_ltm_node.web["a"]`.
///
/// It prints as Terraform accepts it, with every control character escaped.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub(crate) module: ModulePath,
    pub(crate) is_data: bool,
    pub(crate) type_name: Text,
    pub(crate) name: Text,
    pub(crate) key: Key,
}

impl Address {
    pub(crate) fn of_block(module: ModulePath, type_name: Text, name: Text) -> Self {
        Self { module, is_data: false, type_name, name, key: Key::None }
    }

    pub(crate) fn with_key(&self, key: Key) -> Self {
        Self { key, ..self.clone() }
    }

    /// The address that a state has for this object once it has moved to `to`. If `to` has another type, only the key
    /// changes: a new type takes a `moved` block, since only the provider can convert the object.
    pub(crate) fn stored_for(&self, to: &Self) -> Self {
        if self.type_name == to.type_name { to.clone() } else { self.with_key(to.key.clone()) }
    }

    /// Where Terraform moves this object by itself when its block gains or loses `count`: `a` to `a[0]`, or back.
    pub(crate) fn implicit_move(&self) -> Option<Self> {
        match self.key {
            Key::None => Some(self.with_key(Key::Index(0))),
            Key::Index(0) => Some(self.resource()),
            _ => None,
        }
    }

    /// Whether Terraform makes this move by itself. It stops doing so once a `moved` block names the resource.
    pub(crate) fn is_implicit_move(&self, to: &Self) -> bool {
        self.implicit_move().as_ref() == Some(to)
    }

    /// The same address with another key at one level. Levels count as in [`Self::keys`].
    pub(crate) fn with_key_at(&self, level: usize, key: Key) -> Self {
        let mut module = self.module.to_vec();
        let Some(segment) = module.get_mut(level) else { return self.with_key(key) };
        segment.key = key;
        Self { module: module.into(), ..self.clone() }
    }

    /// The resource or module call that the key at `level` belongs to.
    pub(crate) fn list_at(&self, level: usize) -> Target {
        let Some(module) = self.module.get(..=level) else { return Target::Resource(self.resource()) };
        let mut call = module.to_vec();
        call[level].key = Key::None;
        Target::Module(call.into())
    }

    /// The resource that this is an instance of.
    pub(crate) fn resource(&self) -> Self {
        self.with_key(Key::None)
    }

    pub(crate) fn is_same_resource(&self, other: &Self) -> bool {
        (&self.name, &self.type_name, self.is_data, &self.module)
            == (&other.name, &other.type_name, other.is_data, &other.module)
    }

    /// The `resource` block in the configuration: the address without any key.
    pub(crate) fn block(&self) -> Self {
        if self.module.iter().all(|segment| segment.key == Key::None) {
            return self.resource();
        }
        Self { module: without_keys(&self.module), ..self.resource() }
    }

    /// The key of each module in the path, and then the key of the resource instance. A position in this list is a
    /// level.
    pub(crate) fn keys(&self) -> impl DoubleEndedIterator<Item = &Key> {
        self.module.iter().map(|segment| &segment.key).chain([&self.key])
    }

    pub(crate) fn key_names(&self) -> impl DoubleEndedIterator<Item = &Text> {
        self.keys().filter_map(Key::name)
    }

    /// The index that the innermost `count` gives it: 2 for `module.m[2].a.b["x"]`.
    pub(crate) fn last_index(&self) -> Option<u64> {
        self.keys().rev().find_map(Key::index)
    }

    /// The module instances around it, outermost first.
    pub(crate) fn module_prefixes(&self) -> impl DoubleEndedIterator<Item = &[Segment]> {
        prefixes(&self.module)
    }

    /// Every target that [`Target::covers`] it.
    pub(crate) fn covering_targets(&self) -> impl Iterator<Item = Target> {
        let modules = self.module_prefixes().map(|path| Target::Module(path.into()));
        let lists = (0..=self.module.len()).map(|level| self.list_at(level));
        modules.chain(lists).chain([Target::Resource(self.clone())])
    }

    /// The address with the first `depth` modules of its path replaced by `module`.
    pub(crate) fn in_module(&self, depth: usize, module: &[Segment]) -> Self {
        Self { module: module.iter().chain(&self.module[depth..]).cloned().collect(), ..self.clone() }
    }
}

/// What a move or a hint names: a module, or a resource or one of its instances.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Target {
    Module(ModulePath),
    Resource(Address),
}

impl Target {
    /// The last key. Without one, the target stands for all its instances.
    pub fn key(&self) -> &Key {
        match self {
            Self::Module(path) => path.last().map_or(&Key::None, |segment| &segment.key),
            Self::Resource(address) => &address.key,
        }
    }

    /// The target with another last key.
    pub fn with_key(&self, key: Key) -> Self {
        match self {
            Self::Module(path) => {
                let call = path.last().map(|call| Segment { name: call.name.clone(), key });
                Self::Module(self.parent().iter().cloned().chain(call).collect())
            }
            Self::Resource(address) => Self::Resource(address.with_key(key)),
        }
    }

    /// The target without any keys, which names its block in the configuration.
    pub fn block(&self) -> Self {
        match self {
            Self::Module(path) => Self::Module(without_keys(path)),
            Self::Resource(address) => Self::Resource(address.block()),
        }
    }

    /// The module instance whose code declares it.
    pub fn parent(&self) -> &[Segment] {
        match self {
            Self::Module(path) => path.split_last().map_or(&[], |(_, parent)| parent),
            Self::Resource(address) => &address.module,
        }
    }

    /// Whether the address is this target or lies inside it. `module.m` covers `module.m[0].a.b`, and `a.b` covers
    /// `a.b[1]`.
    pub fn covers(&self, address: &Address) -> bool {
        let fits = |key: &Key| *self.key() == Key::None || self.key() == key;
        match self {
            Self::Resource(resource) => resource.is_same_resource(address) && fits(&address.key),
            Self::Module(path) => path.split_last().is_none_or(|(last, parents)| {
                address.module.starts_with(parents)
                    && address
                        .module
                        .get(parents.len())
                        .is_some_and(|segment| segment.name == last.name && fits(&segment.key))
            }),
        }
    }

    /// Whether `address` sorts before all that this target covers.
    pub fn comes_after(&self, address: &Address) -> bool {
        match self {
            Self::Module(path) => address.module < *path,
            Self::Resource(first) => address < first,
        }
    }

    /// The items that it covers, which lie side by side in a list that is sorted by address.
    pub fn covered<'a, T>(&self, sorted: &[T], address: impl Fn(&T) -> &'a Address) -> Range<usize> {
        let start = sorted.partition_point(|item| self.comes_after(address(item)));
        // Most targets cover few items, so the search for the end widens step by step from the start.
        let (rest, mut reach) = (&sorted[start..], 1);
        while rest.get(reach).is_some_and(|item| self.covers(address(item))) {
            reach *= 2;
        }
        start..start + rest[..reach.min(rest.len())].partition_point(|item| self.covers(address(item)))
    }

    /// The target as the code of `module` spells it, or `None` if it lies outside. `module` is a path without keys:
    /// `module.m[0].a.b` within `module.m` is `a.b`.
    pub fn within(&self, module: &[Segment]) -> Option<Self> {
        let path = match self {
            Self::Module(path) => path,
            Self::Resource(address) => &address.module,
        };
        let (outer, inner) = path.split_at_checked(module.len())?;
        outer.iter().zip(module).all(|(segment, call)| segment.name == call.name).then(|| match self {
            Self::Module(_) => Self::Module(inner.into()),
            Self::Resource(address) => Self::Resource(address.in_module(module.len(), &[])),
        })
    }

    /// Where a `moved` block from `self` to `to` takes `address`, if it applies to it.
    pub fn carry(&self, to: &Self, address: &Address) -> Option<Address> {
        let keeps_keys = *self.key() == Key::None && *to.key() == Key::None;
        match (self, to) {
            _ if !self.covers(address) => None,
            (Self::Resource(_), Self::Resource(to)) if keeps_keys => Some(to.with_key(address.key.clone())),
            (Self::Resource(from), Self::Resource(to)) => (from == address).then(|| to.clone()),
            (Self::Module(from), Self::Module(to)) if keeps_keys => {
                let mut module = to.to_vec();
                module.last_mut()?.key = address.module.get(from.len().checked_sub(1)?)?.key.clone();
                Some(address.in_module(from.len(), &module))
            }
            (Self::Module(from), Self::Module(to)) => {
                address.module.starts_with(from).then(|| address.in_module(from.len(), to))
            }
            _ => None,
        }
    }
}

pub(crate) fn without_keys(path: &[Segment]) -> ModulePath {
    path.iter().map(|segment| Segment { name: segment.name.clone(), key: Key::None }).collect()
}

/// The module call that an instance belongs to, as the path of the calling module and the call's name.
pub(crate) fn call(path: &[Segment]) -> Option<(&[Segment], &Text)> {
    path.split_last().map(|(last, parent)| (parent, &last.name))
}

pub(crate) fn prefixes(path: &[Segment]) -> impl DoubleEndedIterator<Item = &[Segment]> {
    (1..=path.len()).map(move |depth| &path[..depth])
}

pub(crate) fn module_text(path: &[Segment]) -> impl fmt::Display + '_ {
    fmt::from_fn(move |f| {
        path.iter().enumerate().try_for_each(|(depth, segment)| {
            write!(f, "{}module.{}{}", if depth == 0 { "" } else { "." }, segment.name, segment.key)
        })
    })
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Name(name) => write!(f, "[{}]", quoted(name)),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.module.is_empty() {
            write!(f, "{}.", module_text(&self.module))?;
        }
        let mode = if self.is_data { "data." } else { "" };
        [mode, &self.type_name, ".", &self.name].into_iter().try_for_each(|part| f.write_str(part))?;
        self.key.fmt(f)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(path) => module_text(path).fmt(f),
            Self::Resource(address) => address.fmt(f),
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse::parse_target(text)
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.parse()? {
            Target::Resource(address) => Ok(address),
            module @ Target::Module(_) => Err(Error::new(
                format!("{module} is a module, not a resource instance"),
                format!("Name one instance in it, as in {module}.TYPE.NAME."),
            )),
        }
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn both_look_ups_agree_with_covers() {
        let modules =
            ["", "module.m.", "module.m[0].", "module.m[0].module.n[1].", "module.m[1].", "module.mm.", "module.n."];
        let resources = ["data.t.a", "t.a", "t.a[0]", "t.a[\"x\"]", "t.aa", "u.a[0]"];
        let each = |module| resources.map(|resource| format!("{module}{resource}").parse().unwrap());
        let mut all: Vec<Address> = modules.iter().flat_map(each).collect();
        all.sort();
        for target in all.iter().flat_map(Address::covering_targets) {
            let expected: Vec<_> = all.iter().filter(|address| target.covers(address)).collect();
            let named: Vec<_> = all.iter().filter(|address| address.covering_targets().contains(&target)).collect();
            assert_eq!(named, expected, "{target}");
            let sorted: Vec<_> = all.iter().collect();
            assert_eq!(sorted[target.covered(&sorted, |address| *address)], expected, "{target}");
        }
    }
}
