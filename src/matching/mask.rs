//! Decides which of an instance's planned values say which object is meant.
//!
//! Two kinds of value do not. One is unknown until apply. The other is known, but only copied from the occupant: when
//! the plan updates `web[0]` from Ann's server to Bob's, the planned `id` is still that of Ann's.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Instances, PlannedId};
use crate::base::text::Text;
use crate::model::configuration::Resource;
use crate::model::value::compare::each_difference;
use crate::model::value::{Mask, Path, Trail, Value};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ComparisonMask {
    /// The values that are known but do not count, because they are the occupant's or `--ignore` names them.
    pub skipped: Mask,
    /// The skipped values, and those that are unknown until apply.
    pub skipped_or_unknown: Mask,
    /// The unknown values that may come from another resource, and the stale ones that do (see `references/stale.rs`).
    pub possible_references: Vec<UnknownAttribute>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct UnknownAttribute {
    /// The top-level attribute that `path` lies in.
    pub attribute: Text,
    pub path: Path,
    /// Whether the plan lists an expression for it. If not, the provider computes it or a `dynamic` block sets it.
    pub is_argument: bool,
}

impl Instances<'_> {
    pub fn mask(&self, planned: PlannedId) -> &ComparisonMask {
        &self.masks[self[planned].mask]
    }

    pub fn skipped(&self, planned: PlannedId) -> &Mask {
        &self.mask(planned).skipped
    }

    /// Gives every instance its mask. `ignored` has the attributes that `--ignore` names, by resource type.
    pub fn assign_masks(&mut self, ignored: &FxHashMap<Text, Mask>) {
        for block in &self.blocks {
            let ignored = ignored.get(&block.address.type_name).unwrap_or(Mask::NONE);
            let copied = self.computed_paths(block).into_iter().chain(block.tf_code.ignored.paths());
            let ignored_or_copied = ignored.with(copied);
            for &id in &block.planned {
                let planned = &mut self.planned[id];
                let skipped = if planned.keeps_occupant() { ignored_or_copied.clone() } else { ignored.clone() };
                let (mut unknown_paths, mut possible_references) = (FxHashSet::default(), Vec::new());
                planned.value().each_unknown(&skipped, |trail| {
                    if unknown_paths.insert(trail.path) {
                        possible_references.extend(may_be_reference(block.configuration, trail));
                    }
                });
                let mask =
                    ComparisonMask { skipped_or_unknown: skipped.with(unknown_paths), skipped, possible_references };
                planned.mask = self.masks.insert_full(mask).0;
            }
        }
    }

    /// Treats these known values as unknown. `references/stale.rs` explains why.
    pub fn skip_stale<'u>(&mut self, planned: PlannedId, stale: impl Iterator<Item = &'u UnknownAttribute>) {
        let ComparisonMask { skipped, skipped_or_unknown, mut possible_references } = self.mask(planned).clone();
        let mut paths = FxHashSet::default();
        possible_references.extend(stale.filter(|value| paths.insert(value.path)).cloned());
        let (skipped, skipped_or_unknown) = (skipped.with(paths.iter().copied()), skipped_or_unknown.with(paths));
        self.planned[planned].mask =
            self.masks.insert_full(ComparisonMask { skipped, skipped_or_unknown, possible_references }).0;
    }

    /// The attributes that the block's code does not set. An update copies these from the occupant.
    fn computed_paths(&self, block: &Block<'_>) -> Vec<Path> {
        let Some(Resource { arguments, .. }) = block.configuration else { return vec![Path::ROOT.child(&"id".into())] };
        let set: Mask = arguments.iter().map(|argument| argument.path).collect();
        let nested_blocks: Mask = arguments.iter().flat_map(|argument| argument.within.iter().copied()).collect();
        // Finds the outermost attribute around a value that is no nested block, if the code does not set it. For
        // `disk.tags.name`, that is `disk.tags` if the code writes a `disk` block, and `disk` otherwise.
        let unset_attribute = |trail: &Trail<'_, '_>| {
            let paths = trail.upwards().map(|(_, path)| path).take_while(|&path| !nested_blocks.contains(path));
            paths.last().filter(|&path| !set.contains(path))
        };
        let (mut unset, mut changing) = (FxHashSet::default(), FxHashSet::default());
        for planned in block.planned.iter().map(|&planned| &self[planned]).filter(|planned| planned.keeps_occupant()) {
            planned.value().each_leaf(&set, |trail, leaf| {
                if *leaf != Value::Unknown {
                    unset.extend(unset_attribute(trail));
                }
            });
            // A value that changes is not copied. It comes from a `dynamic` block, which the plan does not list, or
            // from the provider's defaults.
            each_difference(&planned.change.before, planned.value(), &set, |trail| {
                changing.extend(unset_attribute(trail))
            });
        }
        unset.difference(&changing).copied().collect()
    }
}

/// Describes the value if it may come from another resource. It may if its expression refers to something, or if the
/// plan lists no expression for its attribute.
pub fn may_be_reference(configuration: Option<&Resource>, trail: &Trail<'_, '_>) -> Option<UnknownAttribute> {
    let attribute = trail.attribute()?.clone();
    let all_arguments = configuration.into_iter().flat_map(|resource| &resource.arguments);
    let mut arguments = all_arguments.filter(|argument| argument.attribute == attribute).peekable();
    let is_argument = arguments.peek().is_some();
    let is_referring = arguments.filter(|argument| !argument.references.is_empty()).any(|argument| {
        argument.within.contains(&trail.path) || trail.upwards().any(|(_, path)| path == argument.path)
    });
    (is_referring || !is_argument).then_some(UnknownAttribute { attribute, path: trail.path, is_argument })
}
