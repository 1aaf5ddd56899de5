//! Which of a place's planned values say which object is meant.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cast::{Block, Cast, PlaceId};
use crate::read::configuration::Resource;
use crate::text::Text;
use crate::value::compare::each_difference;
use crate::value::{Mask, Path, Trail, Value};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Known, but the occupant's own (`id`, a stale reference), or ignored by a hint.
    pub skipped: Mask,
    /// `skipped`, and what is unknown until apply.
    pub hidden: Mask,
    pub gaps: Vec<Gap>,
}

/// A hidden value that may come from another resource.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Gap {
    pub attribute: Text,
    pub path: Path,
    /// False where the plan lists no expression: the provider computes it, or a `dynamic` block sets it.
    pub is_argument: bool,
}

impl Cast<'_> {
    /// Gives every place its shape. `ignored` is by resource type.
    pub fn assign_shapes(&mut self, ignored: &FxHashMap<Text, Mask>) {
        for block in 0..self.blocks.len() {
            let block = &self.blocks[block];
            let ignored = ignored.get(&block.address.type_name).unwrap_or(Mask::NONE);
            let carried = ignored.with(self.computed_paths(block));
            for &id in &block.places {
                let place = &mut self.places[id];
                let skipped = if place.keeps_occupant() { carried.clone() } else { ignored.clone() };
                let (mut unknown, mut gaps) = (Vec::new(), Vec::new());
                place.value().each_leaf(&skipped, |trail, leaf| {
                    if *leaf == Value::Unknown && !unknown.contains(&trail.path) {
                        unknown.push(trail.path);
                        gaps.extend(gap(block.code, trail));
                    }
                });
                place.shape = self.shapes.insert_full(Shape { hidden: skipped.with(unknown), skipped, gaps }).0;
            }
        }
    }

    /// Hides a value that will be another one once the object that it came from has moved.
    pub fn hide_stale(&mut self, place: PlaceId, gap: Gap) {
        let Shape { skipped, hidden, mut gaps } = self.shape(place).clone();
        let (skipped, hidden) = (skipped.with([gap.path]), hidden.with([gap.path]));
        gaps.push(gap);
        self.places[place].shape = self.shapes.insert_full(Shape { skipped, hidden, gaps }).0;
    }

    /// The attributes that the code does not set, which an update copies from the occupant.
    fn computed_paths(&self, block: &Block<'_>) -> Vec<Path> {
        let Some(code) = block.code else { return vec![Path::ROOT.child(&"id".into())] };
        let set: Mask = code.arguments.iter().map(|argument| argument.path).collect();
        let nested: Mask = code.arguments.iter().flat_map(|argument| argument.within.iter().copied()).collect();
        let outermost_unset = |trail: &Trail<'_, '_>| {
            let paths = trail.upwards().map(|(_, path)| path).take_while(|&path| !nested.contains(path));
            paths.last().filter(|&path| !set.contains(path))
        };
        let (mut unset, mut changing) = (FxHashSet::default(), FxHashSet::default());
        for place in block.places.iter().map(|&place| &self.places[place]).filter(|place| place.keeps_occupant()) {
            place.value().each_leaf(&set, |trail, leaf| {
                if *leaf != Value::Unknown {
                    unset.extend(outermost_unset(trail));
                }
            });
            // What changes although no expression is listed comes from a `dynamic` block or the provider's defaults.
            each_difference(&place.change.before, place.value(), &set, |trail| changing.extend(outermost_unset(trail)));
        }
        unset.difference(&changing).copied().collect()
    }
}

/// `None` where the code sets the value without referring to anything, or leaves it out of a block that it spells.
pub fn gap(code: Option<&Resource>, trail: &Trail<'_, '_>) -> Option<Gap> {
    let attribute = trail.attribute()?.clone();
    let Some(code) = code else {
        return Some(Gap { attribute, path: trail.path, is_argument: false });
    };
    let mut arguments = code.arguments.iter().filter(|argument| argument.attribute == attribute).peekable();
    let is_argument = arguments.peek().is_some();
    let is_referring = arguments.filter(|argument| !argument.references.is_empty()).any(|argument| {
        argument.within.contains(&trail.path) || trail.upwards().any(|(_, path)| path == argument.path)
    });
    (is_referring || !is_argument).then_some(Gap { attribute, path: trail.path, is_argument })
}
