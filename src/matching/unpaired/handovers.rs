//! Finds the counted objects that the plan hands over from one resource to another.
//!
//! Suppose that each user reads `random_password.user[index(var.users, each.key)]`, and the list is sorted. No password
//! changes, but Ann gets Bob's. A resource that switches to an object that nobody used is simply edited, and is not
//! reported.

use std::cell::LazyCell;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::base::text::{digest_without_digits, mix};
use crate::matching::labels::{Label, LabelFinder, Labels, digest_of};
use crate::matching::{Assignment, Block, BlockId, Instances, PriorId};
use crate::model::value::Value;
use crate::model::value::compare::loose_digest;

/// Returns the objects of `lists` that are handed over, each with a resource that gets another object than it had.
pub fn find<'a>(assignment: &Assignment<'a>, lists: &[&Block<'a>]) -> FxHashMap<PriorId, PriorId> {
    let instances = assignment.instances;
    let finder = LazyCell::new(|| LabelFinder::new(instances, lists));
    let mut changes = Changes::default();
    for (id, block) in instances.blocks.iter().enumerate() {
        if !lists.is_empty() && instances.is_changing(block) {
            changes.add_block(assignment, &finder, id);
        }
    }
    let (mut interchangeable_by_block, mut handed_over) = (FxHashMap::default(), FxHashMap::default());
    for (holder, old, new) in changes.swaps {
        let block = instances[old].block;
        let interchangeable =
            interchangeable_by_block.entry(block).or_insert_with(|| interchangeable(instances, &finder, block));
        let given_to_another = Some(old).filter(|old| changes.taken.contains(old));
        let taken_from_another = new.filter(|new| changes.given_up.contains(new));
        for object in
            given_to_another.into_iter().chain(taken_from_another).filter(|object| interchangeable.contains(object))
        {
            handed_over.entry(object).or_insert(holder);
        }
    }
    handed_over
}

/// How the plan changes which resource holds which object.
#[derive(Default)]
struct Changes {
    /// The objects that some resource stops holding.
    given_up: FxHashSet<PriorId>,
    /// The objects that some resource starts to hold.
    taken: FxHashSet<PriorId>,
    /// Each holder that stays, the object that it held, and the one that it gets instead, if the plan knows that.
    swaps: Vec<(PriorId, PriorId, Option<PriorId>)>,
}

impl Changes {
    /// Adds what the objects and instances of one block hold.
    fn add_block(&mut self, assignment: &Assignment<'_>, finder: &LabelFinder<'_>, id: BlockId) {
        let (instances, block) = (assignment.instances, &assignment.instances.blocks[id]);
        let held = |labels: &Labels| -> Vec<(Label, PriorId)> {
            let in_other_blocks = labels.iter().filter(|&(_, object)| instances[object].block != id);
            in_other_blocks.map(|(label, object)| (*label, object)).collect()
        };
        for &planned in block.planned.iter().filter(|&&planned| assignment.is_free(planned)) {
            self.taken.extend(held(&finder.labels(instances[planned].value())).into_iter().map(|(_, object)| object));
        }
        let labels_before = block.priors.iter().map(|&prior| finder.labels(instances[prior].value())).collect_vec();
        let holder_counts =
            labels_before.iter().flat_map(|labels| labels.objects().unique()).counts_with_hasher(FxBuildHasher);
        for (&holder, before) in block.priors.iter().zip(&labels_before) {
            if instances[holder].is_untouched() || assignment.is_moving(holder) {
                continue;
            }
            // A network that several instances of the block share belongs to none of them.
            let held_alone = held(before).into_iter().filter(|(_, object)| holder_counts[object] == 1);
            if assignment.is_unpaired(holder) {
                self.given_up.extend(held_alone.map(|(_, object)| object));
                continue;
            }
            let (after, mut unknown) = (finder.labels(&instances[holder].change.after), FxHashSet::default());
            finder.each_leaf(&instances[holder].change.after, &mut Vec::new(), &mut |words, leaf| {
                unknown.extend((*leaf == Value::Unknown).then(|| digest_of(words)));
            });
            self.taken
                .extend(held(&after).into_iter().filter(|(label, _)| !before.has(label)).map(|(_, object)| object));
            for (label @ (words, _), old) in held_alone {
                let new = after.object(&label);
                if new.map_or(unknown.contains(&words), |new| new != old) {
                    self.given_up.insert(old);
                    self.taken.extend(new);
                    self.swaps.push((holder, old, new));
                }
            }
        }
    }
}

/// The objects whose instance differs from another in the block only in digits, or in the objects that it holds. Any
/// other object has a name, so the code may well select it by that name and on purpose.
fn interchangeable(instances: &Instances<'_>, finder: &LabelFinder<'_>, block: BlockId) -> FxHashSet<PriorId> {
    let all = &instances.blocks[block].planned;
    // A created instance shows the provider's defaults, while the mask of a kept object leaves those out. So all
    // instances are compared under that one mask.
    let Some(&kept) = all.iter().find(|&&planned| instances[planned].keeps_occupant()) else {
        return FxHashSet::default();
    };
    let mut by_values = FxHashMap::<u64, Vec<Option<PriorId>>>::default();
    for &planned in all {
        let mut sum = 0_u64;
        instances[planned].value().each_leaf(&instances.mask(kept).skipped_or_unknown, |trail, leaf| {
            if *leaf != Value::Unknown && finder.owners(leaf).iter().all(|&owner| instances[owner].block == block) {
                let digest = leaf.scalar().map_or_else(|| loose_digest(leaf), |text| digest_without_digits(text));
                sum = sum.wrapping_add(mix(trail.path.0, digest));
            }
        });
        by_values.entry(sum).or_default().push(instances[planned].occupant);
    }
    // If the block has a single instance, nothing shows that it has a name. It counts as interchangeable too.
    let are_all_alike = by_values.len() == 1;
    by_values.into_values().filter(|alike| alike.len() > 1 || are_all_alike).flatten().flatten().collect()
}
