//! Sorts what stays unpaired into ties, objects that may have a successor, and objects that are really leaving.

use rustc_hash::{FxHashMap, FxHashSet};

use super::assignment::Assignment;
use super::census::Census;
use super::instances::{BlockId, PlannedId, PriorId};
use super::lookalikes::{Bucket, buckets};
use super::modules::ModuleMapping;
use super::scope::{Breadth, Group, groups};
use crate::address::Key;
use crate::text::words::spells;
use crate::value::compare::{agrees, loose_digest};
use crate::value::{Mask, Path, Value};

/// Returns the ambiguous groups, and the unpaired objects that nothing proves to be leaving.
pub fn sort<'a>(assignment: &Assignment<'a>, mapping: &ModuleMapping<'a>) -> (Vec<Bucket>, FxHashSet<PriorId>) {
    let groups: Vec<(Group<'_>, Bucket)> = (groups(assignment, mapping).into_iter())
        .map(|group| {
            let open = open_members(assignment, &group);
            (group, open)
        })
        .filter(|(_, open)| !open.priors.is_empty() && !open.planned.is_empty())
        .collect();
    let mut ties = Vec::new();
    for (_, open) in &groups {
        ties.extend(lookalike_ties(assignment, open, Mask::NONE));
    }
    for (group, open) in
        groups.iter().filter(|(group, _)| group.breadth != Breadth::Type || is_one_block(assignment, group))
    {
        let renumbered = renumbered_paths(assignment, group);
        if !renumbered.is_empty() {
            ties.extend(lookalike_ties(assignment, open, &renumbered));
        }
    }
    let dependent = drop_leavers_dependents(assignment, &mut ties);

    let (mut priors, mut listed) = (FxHashSet::default(), FxHashSet::default());
    ties.retain_mut(|tie| {
        tie.priors.retain(|prior| !priors.contains(prior));
        tie.planned.retain(|planned| !listed.contains(planned));
        let is_tie = !tie.priors.is_empty() && !tie.planned.is_empty();
        if is_tie {
            priors.extend(tie.priors.iter().copied());
            listed.extend(tie.planned.iter().copied());
        }
        is_tie
    });
    ties.sort_by_key(|tie| tie.priors[0]);

    let mut unproven = FxHashSet::default();
    let unrefactored = unrefactored_blocks(assignment);
    let mut proven = FxHashSet::default();
    for (group, open) in groups.iter().filter(|(_, open)| open.priors.iter().any(|prior| !priors.contains(prior))) {
        let is_refactored = |prior: PriorId| {
            group.breadth != Breadth::Type || !unrefactored.contains(&assignment.instances.priors[prior].block)
        };
        let removed = named_leavers(assignment, group);
        proven.extend(removed.iter().copied().filter(|prior| !unproven.contains(prior)));
        unproven.extend(
            open.priors
                .iter()
                .copied()
                .filter(|&prior| !priors.contains(&prior) && !proven.contains(&prior) && is_refactored(prior)),
        );
    }
    // What hangs on a real leaver leaves with it.
    for (prior, neighbours) in dependent {
        if neighbours.iter().all(|neighbour| !unproven.contains(neighbour)) {
            unproven.remove(&prior);
        }
    }
    (ties, unproven)
}

fn open_members(assignment: &Assignment<'_>, group: &Group<'_>) -> Bucket {
    let instances = assignment.instances;
    Bucket {
        priors: group
            .priors
            .iter()
            .copied()
            .filter(|&prior| assignment.is_open(prior) && !instances.priors[prior].is_untouched())
            .collect(),
        planned: group
            .planned
            .iter()
            .copied()
            .filter(|&planned| assignment.is_free(planned) && !instances.planned[planned].is_untouched())
            .collect(),
    }
}

fn is_one_block(assignment: &Assignment<'_>, group: &Group<'_>) -> bool {
    group
        .priors
        .iter()
        .all(|&prior| assignment.instances.priors[prior].block == assignment.instances.priors[group.priors[0]].block)
}

/// The blocks that are still there and repeated in the same way. What they lose is plainly removed.
fn unrefactored_blocks(assignment: &Assignment<'_>) -> FxHashSet<BlockId> {
    let kept = assignment
        .instances
        .planned
        .iter()
        .filter(|planned| planned.occupant.is_some() && planned.change.previous.is_none());
    kept.map(|planned| planned.block).collect()
}

/// Sets of lookalikes, split where their references already tell them apart.
fn lookalike_ties(assignment: &Assignment<'_>, open: &Bucket, extra: &Mask) -> Vec<Bucket> {
    let instances = assignment.instances;
    let fits = |prior: PriorId, planned: PlannedId| {
        assignment.allows(prior, planned)
            && agrees(
                instances.priors[prior].value(),
                instances.planned[planned].value(),
                &instances.skipped(planned).with(extra.paths()),
            )
            && !assignment.verdict(prior, planned).refutes()
    };
    let mut ties = Vec::new();
    for mut bucket in buckets(instances, &open.priors, &open.planned, extra) {
        if !bucket.is_small() {
            ties.push(bucket);
            continue;
        }
        while let Some(first) = bucket.priors.pop() {
            let mut tie = Bucket { priors: vec![first], planned: Vec::new() };
            let mut size = 0;
            while size < tie.priors.len() {
                size = tie.priors.len();
                tie.planned.extend(
                    bucket.planned.extract_if(.., |planned| tie.priors.iter().any(|&prior| fits(prior, *planned))),
                );
                tie.priors.extend(
                    bucket.priors.extract_if(.., |prior| tie.planned.iter().any(|&planned| fits(*prior, planned))),
                );
            }
            tie.priors.sort_unstable();
            tie.planned.sort_unstable();
            ties.extend((!tie.planned.is_empty()).then_some(tie));
        }
    }
    ties
}

/// The attributes that change for everyone and never named anyone: `worker-0`, or the same value throughout.
fn renumbered_paths(assignment: &Assignment<'_>, group: &Group<'_>) -> Mask {
    struct Seen {
        digests: FxHashSet<u64>,
        is_numbered: bool,
    }
    let instances = assignment.instances;
    if group.priors.len() < 2 {
        return Mask::default();
    }
    let mut seen = FxHashMap::<Path, Seen>::default();
    for prior in group.priors.iter().map(|&prior| &instances.priors[prior]) {
        let index = prior.source.keys().rev().find_map(Key::index);
        prior.value().each_leaf(Mask::NONE, |trail, leaf| {
            let seen =
                seen.entry(trail.path).or_insert_with(|| Seen { digests: FxHashSet::default(), is_numbered: true });
            seen.digests.insert(loose_digest(leaf));
            seen.is_numbered =
                seen.is_numbered && index.zip(leaf.scalar()).is_some_and(|(index, text)| is_numbered(text, index));
        });
    }
    let nameless = seen.iter().filter(|(_, seen)| seen.is_numbered || seen.digests.len() == 1);
    let mut changed: FxHashSet<Path> = nameless.map(|(path, _)| *path).collect();
    for &planned in &group.planned {
        instances.planned[planned].value().each_leaf(Mask::NONE, |trail, leaf| match seen.get(&trail.path) {
            Some(seen) if seen.digests.contains(&loose_digest(leaf)) => {
                changed.remove(&trail.path);
            }
            None if *leaf != Value::Unknown => {
                changed.insert(trail.path);
            }
            _ => {}
        });
    }
    changed.into_iter().collect()
}

/// Whether the text counts along with the index, from 0 or from 1: `web-2`, `web03`.
fn is_numbered(text: &str, index: u64) -> bool {
    let numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse::<u64>().ok());
    numbers.into_iter().any(|number| number.checked_sub(index).is_some_and(|offset| offset <= 1))
}

/// The last password of a re-keyed set looks like the last new one, but belongs to a member that has left.
///
/// Removes such objects and planned instances from the ties, and returns each object with the neighbours that took it along.
fn drop_leavers_dependents(assignment: &Assignment<'_>, ties: &mut [Bucket]) -> Vec<(PriorId, Vec<PriorId>)> {
    let (instances, references) = (assignment.instances, assignment.references);
    let decided_blocks: FxHashSet<_> = assignment.pairs().map(|pair| instances.priors[pair.prior].block).collect();
    let has_settled_neighbours = |tie: &Bucket| decided_blocks.contains(&instances.priors[tie.priors[0]].block);
    let mut dropped = Vec::new();
    loop {
        let live = || ties.iter().filter(|tie| !tie.priors.is_empty() && !tie.planned.is_empty());
        let priors: FxHashSet<PriorId> = live().flat_map(|tie| tie.priors.iter().copied()).collect();
        let listed: FxHashSet<PlannedId> = live().flat_map(|tie| tie.planned.iter().copied()).collect();
        let is_leaver = |prior: PriorId| {
            assignment.is_open(prior) && !priors.contains(&prior) && !instances.priors[prior].is_untouched()
        };
        let is_newcomer = |planned: PlannedId| {
            assignment.is_free(planned) && !listed.contains(&planned) && !instances.planned[planned].is_untouched()
        };
        let leavers_around = |prior: PriorId| {
            let mut sides =
                references.held[prior].chunk_by(|a, b| a.0 == b.0).chain([references.holders[prior].as_slice()]);
            sides.find(|side| !side.is_empty() && side.iter().all(|(_, other)| is_leaver(*other)))
        };
        let serves_newcomers = |planned: PlannedId| {
            references.outgoing[planned].iter().any(|link| link.targets.iter().all(|&target| is_newcomer(target)))
                || (!references.referrers[planned].is_empty()
                    && references.referrers[planned].iter().all(|&(referrer, _)| is_newcomer(referrer)))
        };
        let mut has_dropped = false;
        for tie in ties.iter_mut().filter(|tie| !tie.priors.is_empty() && has_settled_neighbours(tie)) {
            let size = tie.priors.len() + tie.planned.len();
            tie.priors.retain(|&prior| {
                let neighbours = leavers_around(prior);
                dropped.extend(neighbours.map(|side| (prior, side.iter().map(|(_, other)| *other).collect())));
                neighbours.is_none()
            });
            tie.planned.retain(|&planned| !serves_newcomers(planned));
            has_dropped |= tie.priors.len() + tie.planned.len() < size;
        }
        if !has_dropped {
            return dropped;
        }
    }
}

/// The unpaired objects whose identity, an attribute that the keys spell, no free planned instance has.
fn named_leavers(assignment: &Assignment<'_>, group: &Group<'_>) -> Vec<PriorId> {
    let instances = assignment.instances;
    let census = Census::new(assignment, group);
    let free: Vec<usize> =
        (0..group.planned.len()).filter(|&planned| assignment.is_free(group.planned[planned])).collect();
    let mut known = FxHashMap::<Path, usize>::default();
    for &planned in &free {
        let paths: Mask = census.planned[planned].iter().filter_map(|feature| Some(feature.leaf()?.0)).collect();
        paths.paths().for_each(|path| *known.entry(path).or_default() += 1);
    }
    let is_gone = |position: usize| {
        census.priors[position].iter().any(|feature| {
            feature.leaf().is_some_and(|(path, leaf)| {
                // Under for_each, an object's own key may spell its name too.
                let is_own_name = || {
                    leaf.scalar().is_some_and(|text| {
                        instances.priors[group.priors[position]].source.key_names().any(|key| spells(text, key))
                    })
                };
                (census.is_identity(path) || (census.is_spelled(path) && is_own_name()))
                    && known.get(&path) == Some(&free.len())
                    && census.holders(feature).planned.is_empty()
            })
        })
    };
    (0..group.priors.len())
        .filter(|&position| assignment.is_open(group.priors[position]) && is_gone(position))
        .map(|position| group.priors[position])
        .collect()
}
