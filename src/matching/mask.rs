//! Which of a planned instance's values say which object is meant.

use rustc_hash::{FxHashMap, FxHashSet};

use super::instances::{Block, Instances, PlannedId};
use crate::base::text::Text;
use crate::model::configuration::Resource;
use crate::model::value::compare::each_difference;
use crate::model::value::{Mask, Path, Trail, Value};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ComparisonMask {
    /// Known, but the occupant's own (`id`, a stale reference), or ignored by a hint.
    pub skipped: Mask,
    /// `skipped`, and what is unknown until apply.
    pub hidden: Mask,
    pub unknowns: Vec<UnknownAttribute>,
}

/// A hidden value that may come from another resource.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct UnknownAttribute {
    pub attribute: Text,
    pub path: Path,
    /// False where the plan lists no expression: the provider computes it, or a `dynamic` block sets it.
    pub is_argument: bool,
}

impl Instances<'_> {
    /// Gives every planned instance its mask. `ignored` is by resource type.
    pub fn assign_masks(&mut self, ignored: &FxHashMap<Text, Mask>) {
        for block in 0..self.blocks.len() {
            let block = &self.blocks[block];
            let ignored = ignored.get(&block.address.type_name).unwrap_or(Mask::NONE);
            let carried = ignored.with(self.computed_paths(block).into_iter().chain(block.written.ignored.paths()));
            for &id in &block.planned {
                let planned = &mut self.planned[id];
                let skipped = if planned.keeps_occupant() { carried.clone() } else { ignored.clone() };
                let (mut unknown, mut unknowns) = (FxHashSet::default(), Vec::new());
                planned.value().each_unknown(&skipped, |trail| {
                    if unknown.insert(trail.path) {
                        unknowns.extend(unknown_attribute(block.code, trail));
                    }
                });
                planned.mask =
                    self.masks.insert_full(ComparisonMask { hidden: skipped.with(unknown), skipped, unknowns }).0;
            }
        }
    }

    /// Hides the values that will be others once the objects that they came from have moved.
    pub fn hide_stale<'u>(&mut self, planned: PlannedId, stale: impl Iterator<Item = &'u UnknownAttribute>) {
        let ComparisonMask { skipped, hidden, mut unknowns } = self.mask(planned).clone();
        let mut paths = FxHashSet::default();
        unknowns.extend(stale.filter(|own| paths.insert(own.path)).cloned());
        let (skipped, hidden) = (skipped.with(paths.iter().copied()), hidden.with(paths));
        self.planned[planned].mask = self.masks.insert_full(ComparisonMask { skipped, hidden, unknowns }).0;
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
        for planned in
            block.planned.iter().map(|&planned| &self.planned[planned]).filter(|planned| planned.keeps_occupant())
        {
            planned.value().each_leaf(&set, |trail, leaf| {
                if *leaf != Value::Unknown {
                    unset.extend(outermost_unset(trail));
                }
            });
            // What changes although no expression is listed comes from a `dynamic` block or the provider's defaults.
            each_difference(&planned.change.before, planned.value(), &set, |trail| {
                changing.extend(outermost_unset(trail))
            });
        }
        unset.difference(&changing).copied().collect()
    }
}

/// `None` where the code sets the value without referring to anything, or leaves it out of a block that it spells.
pub fn unknown_attribute(code: Option<&Resource>, trail: &Trail<'_, '_>) -> Option<UnknownAttribute> {
    let attribute = trail.attribute()?.clone();
    let Some(code) = code else {
        return Some(UnknownAttribute { attribute, path: trail.path, is_argument: false });
    };
    let mut arguments = code.arguments.iter().filter(|argument| argument.attribute == attribute).peekable();
    let is_argument = arguments.peek().is_some();
    let is_referring = arguments.filter(|argument| !argument.references.is_empty()).any(|argument| {
        argument.within.contains(&trail.path) || trail.upwards().any(|(_, path)| path == argument.path)
    });
    (is_referring || !is_argument).then_some(UnknownAttribute { attribute, path: trail.path, is_argument })
}
