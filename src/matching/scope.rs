//! Who competes with whom: the same block in the same module instance first, the whole type last.

use std::hash::BuildHasher;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::board::{Board, Reason};
use super::cast::{OldId, PlaceId};
use super::homes::{Homes, Origin};
use crate::address::{Address, Step};
use crate::report::Confidence;
use crate::text::mix;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Breadth {
    Block,
    /// Blocks of one type and name, in any module below.
    Name,
    Type,
}

/// Objects and places of one type that may be paired. Settled ones are included, since they count against uniqueness.
pub struct Group<'a> {
    pub olds: Vec<OldId>,
    pub places: Vec<PlaceId>,
    pub breadth: Breadth,
    /// The new module instance that it lies in, and how the objects are known to belong there.
    pub module: &'a [Step],
    pub origin: Origin,
    /// How many modules of the objects' own paths that instance stands for.
    pub depth: usize,
    /// Equal for groups with the same members.
    pub digest: u64,
}

impl Group<'_> {
    /// Whether all its objects come from one module instance, and not from several below it.
    pub fn is_one_instance(&self, board: &Board<'_>) -> bool {
        self.olds.iter().all(|&old| board.cast.olds[old].address().module.len() == self.depth)
    }

    /// Records that a pair holds only if the objects really belong in this module instance.
    pub fn underpin(&self, reason: &mut Reason) {
        match self.origin {
            Origin::Pair(founder) => reason.rests_on.push(founder),
            Origin::Hint if reason.confidence == Confidence::Certain => reason.confidence = Confidence::Told,
            Origin::Hint | Origin::SameAddress => {}
        }
    }
}

/// The groups in which a pair can still be made, narrowest first.
pub fn groups<'a>(board: &Board<'a>, homes: &Homes<'a>) -> Vec<Group<'a>> {
    let cast = board.cast;
    let unfinished = cast.blocks.iter().filter(|block| {
        block.olds.iter().any(|&old| board.is_open(old)) || block.places.iter().any(|&place| board.is_free(place))
    });
    let olds: Vec<OldId> = unfinished.clone().flat_map(|block| block.olds.iter().copied()).collect();
    let places: Vec<PlaceId> = unfinished.clone().flat_map(|block| block.places.iter().copied()).collect();
    let deepest = unfinished.map(|block| block.address.module.len()).max().unwrap_or(0);

    let mut groups = Vec::new();
    let mut seen = FxHashSet::default();
    for breadth in [Breadth::Block, Breadth::Name, Breadth::Type] {
        for depth in (0..=deepest).rev() {
            let mut found = IndexMap::<_, Group<'a>, FxBuildHasher>::default();
            for &old in &olds {
                let address = cast.olds[old].address();
                let Some(home) = address.module.get(..depth).and_then(|path| homes.get(path)) else { continue };
                let (module, origin) = (home.module, home.origin);
                let empty =
                    || Group { olds: Vec::new(), places: Vec::new(), breadth, module, origin, depth, digest: 0 };
                found.entry((module, kind(address, depth, breadth))).or_insert_with(empty).olds.push(old);
            }
            let lengths: FxHashSet<usize> = found.values().map(|group| group.module.len()).collect();
            for &place in &places {
                let address = cast.places[place].address();
                for module in lengths.iter().filter_map(|&length| address.module.get(..length)) {
                    if let Some(group) = found.get_mut(&(module, kind(address, module.len(), breadth))) {
                        group.places.push(place);
                    }
                }
            }
            found.values_mut().for_each(|group| group.digest = FxBuildHasher.hash_one((&group.olds, &group.places)));
            groups.extend(found.into_values().filter(|group| {
                group.olds.iter().any(|&old| board.is_open(old))
                    && group.places.iter().any(|&place| board.is_free(place))
                    && seen.insert(group.digest)
            }));
        }
    }
    groups
}

/// A digest of what addresses in one group share below its module instance.
fn kind(address: &Address, depth: usize, breadth: Breadth) -> u64 {
    let named = mix(address.type_name.digest(), address.name.digest());
    match breadth {
        Breadth::Block => address.module[depth..].iter().fold(named, |digest, step| mix(digest, step.name.digest())),
        Breadth::Name => named,
        Breadth::Type => address.type_name.digest(),
    }
}
