//! Sorts what stays unpaired into ties, objects that may have a successor, and objects that are really leaving.

use rustc_hash::{FxHashMap, FxHashSet};

use super::board::Board;
use super::cast::{BlockId, OldId, PlaceId};
use super::census::Census;
use super::homes::Homes;
use super::lookalikes::{Bucket, buckets};
use super::scope::{Breadth, Group, groups};
use crate::address::Key;
use crate::text::words::spells;
use crate::value::compare::{agrees, loose_digest};
use crate::value::{Mask, Path, Value};

/// Returns the ambiguous groups, and the unpaired objects that nothing proves to be leaving.
pub fn sort<'a>(board: &Board<'a>, homes: &Homes<'a>) -> (Vec<Bucket>, FxHashSet<OldId>) {
    let groups: Vec<(Group<'_>, Bucket)> = (groups(board, homes).into_iter())
        .map(|group| {
            let open = open_members(board, &group);
            (group, open)
        })
        .filter(|(_, open)| !open.olds.is_empty() && !open.places.is_empty())
        .collect();
    let mut ties = Vec::new();
    for (_, open) in &groups {
        ties.extend(lookalike_ties(board, open, Mask::NONE));
    }
    for (group, open) in groups.iter().filter(|(group, _)| group.breadth != Breadth::Type || is_one_block(board, group))
    {
        let renumbered = renumbered_paths(board, group);
        if !renumbered.is_empty() {
            ties.extend(lookalike_ties(board, open, &renumbered));
        }
    }
    let dependent = drop_leavers_dependents(board, &mut ties);

    let (mut olds, mut places) = (FxHashSet::default(), FxHashSet::default());
    ties.retain_mut(|tie| {
        tie.olds.retain(|old| !olds.contains(old));
        tie.places.retain(|place| !places.contains(place));
        let is_tie = !tie.olds.is_empty() && !tie.places.is_empty();
        if is_tie {
            olds.extend(tie.olds.iter().copied());
            places.extend(tie.places.iter().copied());
        }
        is_tie
    });
    ties.sort_by_key(|tie| tie.olds[0]);

    let mut unproven = FxHashSet::default();
    let unrefactored = unrefactored_blocks(board);
    let mut proven = FxHashSet::default();
    for (group, open) in groups.iter().filter(|(_, open)| open.olds.iter().any(|old| !olds.contains(old))) {
        let is_refactored =
            |old: OldId| group.breadth != Breadth::Type || !unrefactored.contains(&board.cast.olds[old].block);
        let leavers = named_leavers(board, group);
        proven.extend(leavers.iter().copied().filter(|old| !unproven.contains(old)));
        unproven.extend(
            open.olds
                .iter()
                .copied()
                .filter(|&old| !olds.contains(&old) && !proven.contains(&old) && is_refactored(old)),
        );
    }
    // What hangs on a real leaver leaves with it.
    for (old, neighbours) in dependent {
        if neighbours.iter().all(|neighbour| !unproven.contains(neighbour)) {
            unproven.remove(&old);
        }
    }
    (ties, unproven)
}

fn open_members(board: &Board<'_>, group: &Group<'_>) -> Bucket {
    let cast = board.cast;
    Bucket {
        olds: group.olds.iter().copied().filter(|&old| board.is_open(old) && !cast.olds[old].is_untouched()).collect(),
        places: group
            .places
            .iter()
            .copied()
            .filter(|&place| board.is_free(place) && !cast.places[place].is_untouched())
            .collect(),
    }
}

fn is_one_block(board: &Board<'_>, group: &Group<'_>) -> bool {
    group.olds.iter().all(|&old| board.cast.olds[old].block == board.cast.olds[group.olds[0]].block)
}

/// The blocks that are still there and repeated in the same way. What they lose is plainly removed.
fn unrefactored_blocks(board: &Board<'_>) -> FxHashSet<BlockId> {
    let kept = board.cast.places.iter().filter(|place| place.occupant.is_some() && place.change.previous.is_none());
    kept.map(|place| place.block).collect()
}

/// Sets of lookalikes, split where their references already tell them apart.
fn lookalike_ties(board: &Board<'_>, open: &Bucket, extra: &Mask) -> Vec<Bucket> {
    let cast = board.cast;
    let fits = |old: OldId, place: PlaceId| {
        board.allows(old, place)
            && agrees(cast.olds[old].value(), cast.places[place].value(), &cast.skipped(place).with(extra.paths()))
            && !board.verdict(old, place).refutes()
    };
    let mut ties = Vec::new();
    for mut bucket in buckets(cast, &open.olds, &open.places, extra) {
        if !bucket.is_small() {
            ties.push(bucket);
            continue;
        }
        while let Some(first) = bucket.olds.pop() {
            let mut tie = Bucket { olds: vec![first], places: Vec::new() };
            let mut size = 0;
            while size < tie.olds.len() {
                size = tie.olds.len();
                tie.places.extend(bucket.places.extract_if(.., |place| tie.olds.iter().any(|&old| fits(old, *place))));
                tie.olds.extend(bucket.olds.extract_if(.., |old| tie.places.iter().any(|&place| fits(*old, place))));
            }
            tie.olds.sort_unstable();
            tie.places.sort_unstable();
            ties.extend((!tie.places.is_empty()).then_some(tie));
        }
    }
    ties
}

/// The attributes that change for everyone and never named anyone: `worker-0`, or the same value throughout.
fn renumbered_paths(board: &Board<'_>, group: &Group<'_>) -> Mask {
    struct Seen {
        digests: FxHashSet<u64>,
        is_numbered: bool,
    }
    let cast = board.cast;
    if group.olds.len() < 2 {
        return Mask::default();
    }
    let mut seen = FxHashMap::<Path, Seen>::default();
    for old in group.olds.iter().map(|&old| &cast.olds[old]) {
        let index = old.source.keys().rev().find_map(Key::index);
        old.value().each_leaf(Mask::NONE, |trail, leaf| {
            let seen =
                seen.entry(trail.path).or_insert_with(|| Seen { digests: FxHashSet::default(), is_numbered: true });
            seen.digests.insert(loose_digest(leaf));
            seen.is_numbered =
                seen.is_numbered && index.zip(leaf.scalar()).is_some_and(|(index, text)| is_numbered(text, index));
        });
    }
    let nameless = seen.iter().filter(|(_, seen)| seen.is_numbered || seen.digests.len() == 1);
    let mut changed: FxHashSet<Path> = nameless.map(|(path, _)| *path).collect();
    for &place in &group.places {
        cast.places[place].value().each_leaf(Mask::NONE, |trail, leaf| match seen.get(&trail.path) {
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
/// Removes such objects and places from the ties, and returns each object with the neighbours that took it along.
fn drop_leavers_dependents(board: &Board<'_>, ties: &mut [Bucket]) -> Vec<(OldId, Vec<OldId>)> {
    let (cast, links) = (board.cast, board.links);
    let decided_blocks: FxHashSet<_> = board.pairs().map(|pair| cast.olds[pair.old].block).collect();
    let has_settled_neighbours = |tie: &Bucket| decided_blocks.contains(&cast.olds[tie.olds[0]].block);
    let mut dropped = Vec::new();
    loop {
        let live = || ties.iter().filter(|tie| !tie.olds.is_empty() && !tie.places.is_empty());
        let olds: FxHashSet<OldId> = live().flat_map(|tie| tie.olds.iter().copied()).collect();
        let places: FxHashSet<PlaceId> = live().flat_map(|tie| tie.places.iter().copied()).collect();
        let is_leaver = |old: OldId| board.is_open(old) && !olds.contains(&old) && !cast.olds[old].is_untouched();
        let is_newcomer =
            |place: PlaceId| board.is_free(place) && !places.contains(&place) && !cast.places[place].is_untouched();
        let leavers_around = |old: OldId| {
            let mut sides = links.held[old].chunk_by(|a, b| a.0 == b.0).chain([links.holders[old].as_slice()]);
            sides.find(|side| !side.is_empty() && side.iter().all(|(_, other)| is_leaver(*other)))
        };
        let serves_newcomers = |place: PlaceId| {
            links.outgoing[place].iter().any(|link| link.targets.iter().all(|&target| is_newcomer(target)))
                || (!links.referrers[place].is_empty()
                    && links.referrers[place].iter().all(|&(referrer, _)| is_newcomer(referrer)))
        };
        let mut has_dropped = false;
        for tie in ties.iter_mut().filter(|tie| !tie.olds.is_empty() && has_settled_neighbours(tie)) {
            let size = tie.olds.len() + tie.places.len();
            tie.olds.retain(|&old| {
                let neighbours = leavers_around(old);
                dropped.extend(neighbours.map(|side| (old, side.iter().map(|(_, other)| *other).collect())));
                neighbours.is_none()
            });
            tie.places.retain(|&place| !serves_newcomers(place));
            has_dropped |= tie.olds.len() + tie.places.len() < size;
        }
        if !has_dropped {
            return dropped;
        }
    }
}

/// The unpaired objects whose identity, an attribute that the keys spell, no free place has.
fn named_leavers(board: &Board<'_>, group: &Group<'_>) -> Vec<OldId> {
    let cast = board.cast;
    let census = Census::new(board, group);
    let free: Vec<usize> = (0..group.places.len()).filter(|&place| board.is_free(group.places[place])).collect();
    let mut known = FxHashMap::<Path, usize>::default();
    for &place in &free {
        let paths: Mask = census.places[place].iter().filter_map(|feature| Some(feature.leaf()?.0)).collect();
        paths.paths().for_each(|path| *known.entry(path).or_default() += 1);
    }
    let is_gone = |position: usize| {
        census.olds[position].iter().any(|feature| {
            feature.leaf().is_some_and(|(path, leaf)| {
                // Under for_each, an object's own key may spell its name too.
                let is_own_name = || {
                    leaf.scalar().is_some_and(|text| {
                        cast.olds[group.olds[position]].source.key_names().any(|key| spells(text, key))
                    })
                };
                (census.is_identity(path) || (census.is_spelled(path) && is_own_name()))
                    && known.get(&path) == Some(&free.len())
                    && census.holders(feature).places.is_empty()
            })
        })
    };
    (0..group.olds.len())
        .filter(|&position| board.is_open(group.olds[position]) && is_gone(position))
        .map(|position| group.olds[position])
        .collect()
}
