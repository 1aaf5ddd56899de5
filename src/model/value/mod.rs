//! Attribute values, and walks over their leaves.

pub mod compare;
pub mod name;
pub mod parse;
pub mod secrets;
mod spellings;

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::base::text::Text;
use crate::base::text::escape::printable;
use crate::base::text::words::contains_words;

/// A value from a plan or a state. A string that holds JSON, such as a policy, is stored as the parsed value.
///
/// It has no `Debug` or `Display`, so that a value reaches the user only through [`secrets::Secrets`].
#[derive(Clone, PartialEq, Eq)]
pub enum Value {
    Null,
    /// The value is known only after apply.
    Unknown,
    Bool(bool),
    /// A number is kept as its digits in one spelling, so that big numbers compare exactly.
    Number(Text),
    Text(Text),
    /// Equal lists and maps are shared. `Arc<Vec<_>>` is half the size of `Arc<[_]>`, which keeps every value small.
    List(Arc<Vec<Value>>),
    /// The entries are sorted by key.
    Map(Arc<Vec<(Text, Value)>>),
}

impl Value {
    pub fn entries(&self) -> &[(Text, Self)] {
        match self {
            Self::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let entries = self.entries();
        entries.binary_search_by(|(name, _)| (**name).cmp(key)).ok().map(|at| &entries[at].1)
    }

    /// The `id` attribute, which nearly every provider gives its objects. It need not be unique.
    pub fn id(&self) -> Option<&Text> {
        self.get("id")?.scalar()
    }

    /// Whether `leaf` is a part of the `id`, and so a part of what the object is.
    pub fn has_in_id(&self, leaf: &Self) -> bool {
        self.id().zip(leaf.scalar()).is_some_and(|(id, part)| contains_words(id, part))
    }

    /// The characters of a string or a number.
    pub fn scalar(&self) -> Option<&Text> {
        match self {
            Self::Text(text) | Self::Number(text) => Some(text),
            _ => None,
        }
    }

    /// Reads a list as a table. Plain items give one column of texts. Objects give a column for each field that all of
    /// them have.
    pub fn columns(&self) -> Vec<Vec<Text>> {
        let Self::List(items) = self else { return Vec::new() };
        let fields = items.first().map_or(&[][..], Self::entries).iter().map(|(field, _)| Some(field));
        let column = |field: Option<&Text>| {
            items.iter().map(|item| field.map_or(Some(item), |field| item.get(field))?.scalar().cloned()).collect()
        };
        std::iter::once(None).chain(fields).filter_map(column).collect()
    }

    /// Whether this is one of the ways in which providers write "not set".
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Null | Self::Bool(false) => true,
            Self::Unknown | Self::Bool(true) => false,
            Self::Number(digits) => &**digits == "0",
            Self::Text(text) => text.is_empty(),
            Self::List(items) => items.iter().all(Self::is_blank),
            Self::Map(entries) => entries.iter().all(|(_, value)| value.is_blank()),
        }
    }

    /// Visits every leaf that is not blank and not under `mask`.
    pub fn each_leaf<'a>(&'a self, mask: &Mask, mut visit: impl FnMut(&Trail<'a, '_>, &'a Self)) {
        self.walk(&Trail::ROOT, mask, &mut visit);
    }

    /// The characters of every string and number that is not under `mask`.
    pub fn scalars(&self, mask: &Mask) -> FxHashSet<&Text> {
        let mut found = FxHashSet::default();
        self.each_leaf(mask, |_, leaf| found.extend(leaf.scalar()));
        found
    }

    pub fn has_unknown(&self) -> bool {
        match self {
            Self::List(items) => items.iter().any(Self::has_unknown),
            Self::Map(entries) => entries.iter().any(|(_, value)| value.has_unknown()),
            leaf => *leaf == Self::Unknown,
        }
    }

    /// Visits the unknown leaves that are not under `mask`, far more quickly than [`Self::each_leaf`] would find them.
    pub fn each_unknown<'a>(&'a self, mask: &Mask, mut visit: impl FnMut(&Trail<'a, '_>)) {
        for (name, value) in self.entries().iter().filter(|(_, value)| value.has_unknown()) {
            let trail = Trail::ROOT.child(name);
            if !mask.contains(trail.path) {
                value.walk(&trail, mask, &mut |trail, leaf| {
                    if *leaf == Self::Unknown {
                        visit(trail);
                    }
                });
            }
        }
    }

    fn walk<'a>(&'a self, trail: &Trail<'a, '_>, mask: &Mask, visit: &mut impl FnMut(&Trail<'a, '_>, &'a Self)) {
        match self {
            Self::List(items) => items.iter().for_each(|item| item.walk(trail, mask, visit)),
            Self::Map(entries) => {
                for (name, value) in entries.iter() {
                    let child = trail.child(name);
                    if !mask.contains(child.path) {
                        value.walk(&child, mask, visit);
                    }
                }
            }
            leaf if leaf.is_blank() => {}
            leaf => visit(trail, leaf),
        }
    }
}

/// A digest of the names that lead to a value, such as `tags` and `Name`. Positions in lists are left out, since the
/// items of a set come in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub u64);

impl Path {
    pub const ROOT: Self = Self(7);

    pub fn child(self, name: &Text) -> Self {
        // This is cheaper than `mix`, because it runs for every entry of every walk. A name's digest is well mixed.
        Self((self.0.rotate_left(23) ^ name.digest()).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}

/// The names that lead to a value, during a walk.
pub struct Trail<'value, 'walk> {
    pub path: Path,
    last: Option<(&'value Text, &'walk Self)>,
}

impl<'value> Trail<'value, '_> {
    pub const ROOT: Self = Self { path: Path::ROOT, last: None };

    pub fn child<'walk>(&'walk self, name: &'value Text) -> Trail<'value, 'walk> {
        Trail { path: self.path.child(name), last: Some((name, self)) }
    }

    /// This trail, and then the trail of each value around it.
    pub fn ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |trail| trail.last.map(|(_, parent)| parent))
    }

    /// Each name of the trail with the path up to that name, innermost first.
    pub fn upwards(&self) -> impl Iterator<Item = (&'value Text, Path)> {
        self.ancestors().filter_map(|trail| trail.last.map(|(name, _)| (name, trail.path)))
    }

    /// The outermost name, which is an attribute of the resource: `tags` for `tags.Name`.
    pub fn attribute(&self) -> Option<&'value Text> {
        self.upwards().last().map(|(name, _)| name)
    }

    pub fn is_under(&self, mask: &Mask) -> bool {
        self.upwards().any(|(_, path)| mask.contains(path))
    }
}

impl fmt::Display for Trail<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.last {
            None => Ok(()),
            Some((name, parent)) if parent.last.is_none() => printable(name).fmt(f),
            Some((name, parent)) => write!(f, "{parent}.{}", printable(name)),
        }
    }
}

/// A set of paths. A value is under the mask if its path, or that of a value around it, is in the set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mask(Vec<Path>);

impl Mask {
    pub const NONE: &Self = &Self(Vec::new());

    pub fn contains(&self, path: Path) -> bool {
        self.0.binary_search(&path).is_ok()
    }

    pub fn paths(&self) -> impl Iterator<Item = Path> {
        self.0.iter().copied()
    }

    pub fn with(&self, more: impl IntoIterator<Item = Path>) -> Self {
        self.paths().chain(more).collect()
    }
}

impl FromIterator<Path> for Mask {
    fn from_iter<I: IntoIterator<Item = Path>>(paths: I) -> Self {
        let mut paths: Vec<Path> = paths.into_iter().collect();
        paths.sort_unstable();
        paths.dedup();
        Self(paths)
    }
}
