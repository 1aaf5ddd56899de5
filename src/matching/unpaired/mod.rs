//! What to make of the objects that do not move. One is really leaving only where nothing suggests otherwise.

mod newcomers;
mod same_objects;
mod shifts;
mod successors;

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::assignment::Assignment;
use super::doubt::Suspicion;
use super::identity::{Role, key_contains};
use super::instances::{PlannedId, PriorId};
use super::lookalikes::{Candidates, buckets, only};
use super::modules::ModuleMapping;
use super::outputs::OutputName;
use super::scope::{Group, groups};
use crate::model::value::Path;
use newcomers::Newcomers;
pub use newcomers::is_another_secret;

#[derive(Default)]
pub struct Unpaired {
    /// Objects and addresses that nothing tells apart, and nothing shows to be different.
    pub ambiguous: Vec<Candidates>,
    pub suspicions: Vec<(PriorId, Suspicion)>,
    /// For each object without an address: the object and attribute that a person would know its member by.
    pub labels: FxHashMap<PriorId, (PriorId, Path)>,
}

/// `told` are the objects that the user says are leaving; `replaced` those that a second plan replaces wherever they go.
pub fn judge<'a>(
    assignment: &Assignment<'a>,
    mapping: &ModuleMapping<'a>,
    told: &FxHashSet<PriorId>,
    replaced: &[PriorId],
) -> Unpaired {
    let newcomers = Newcomers::new(assignment);
    let mut removed = removed(assignment, &newcomers, told);
    removed.extend(newcomers.in_unrelated_blocks());
    removed.extend(replaced);
    let groups = groups(assignment, mapping);
    let ambiguous = ambiguous(assignment, &groups, &removed);
    let mut suspicions = same_objects::find(assignment, &ambiguous);
    let mut is_explained: FxHashSet<PriorId> = ambiguous.iter().flat_map(|group| &group.priors).copied().collect();
    is_explained.extend(told.iter().chain(replaced).chain(suspicions.iter().map(|(prior, _)| prior)));
    let others = successors::find(assignment, &removed).into_iter().chain(shifts::find(assignment, &removed));
    suspicions.extend(others.filter(|(prior, _)| is_explained.insert(*prior)));
    suspicions.sort_by_key(|(prior, _)| *prior);
    Unpaired { ambiguous, suspicions, labels: labels(assignment) }
}

/// The objects whose member has left, and those that hang on nothing else.
fn removed(
    assignment: &Assignment<'_>,
    newcomers: &Newcomers<'_, '_>,
    told: &FxHashSet<PriorId>,
) -> FxHashSet<PriorId> {
    let (members, references) = (assignment.members, assignment.references);
    let open = || assignment.instances.priors.indices().filter(|&prior| assignment.is_open(prior));
    let unrelated = newcomers.with_unrelated_keys();
    let is_gone = |&prior: &PriorId| {
        told.contains(&prior)
            || unrelated.contains(&prior)
            || is_dropped_by_name(assignment, newcomers, prior)
            || has_lost_its_name(assignment, newcomers, prior)
            || is_unlike_all(assignment, prior)
    };
    let mut gone: FxHashSet<PriorId> = open().filter(is_gone).map(|own| members.of[own]).collect();
    for pair in assignment.pairs() {
        gone.remove(&members.of[pair.prior]);
    }
    let mut pending: Vec<_> = open().filter(|own| gone.contains(&members.of[*own]) || is_gone(own)).collect();
    let mut removed: FxHashSet<PriorId> = pending.iter().copied().collect();
    let mut still_held = FxHashMap::default();
    while let Some(prior) = pending.pop() {
        for (attribute, holder) in &references.holders[prior] {
            let left =
                still_held.entry((holder, attribute)).or_insert_with(|| references.held_at(*holder, attribute).count());
            *left -= 1;
            if assignment.is_open(*holder) && *left == 0 && removed.insert(*holder) {
                pending.push(*holder);
            }
        }
    }
    removed
}

/// Whether the outputs that had the object under a name drop that name, and keep others.
fn is_dropped_by_name(assignment: &Assignment<'_>, newcomers: &Newcomers<'_, '_>, prior: PriorId) -> bool {
    let (names, address) = (assignment.output_names().of(prior), &assignment.instances.priors[prior].origin);
    // An output that is keyed like the block drops the name of a member that only gets another key, too.
    let may_be_rekeyed =
        |name: &OutputName| newcomers.resemble(prior) && address.key_names().any(|key| name.words.contains(key));
    !names.is_empty() && names.iter().all(|name| name.is_dropped && !may_be_rekeyed(name))
}

/// Whether a value that identifies the object is known to be nowhere in the new code. Where a newcomer's value is
/// unknown, as with a name that ends in a random suffix, only a key that the name spells can show that it is another.
/// A name that is made from a position in the key changes with that position, and says nothing.
fn has_lost_its_name(assignment: &Assignment<'_>, newcomers: &Newcomers<'_, '_>, prior: PriorId) -> bool {
    let address = &assignment.instances.priors[prior].origin;
    let unknown = LazyCell::new(|| newcomers.unknown_attributes(prior));
    assignment.identities.lost_values(prior).any(|value| {
        let is_from_key = key_contains(address, value.leaf);
        match unknown.contains(&value.path) {
            true => is_from_key && !newcomers.resemble(prior),
            false => !(is_from_key && newcomers.may_renumber(prior)),
        }
    })
}

/// Whether a lone object's block has gone, and no new instance of its type has any of the names that it had.
fn is_unlike_all(assignment: &Assignment<'_>, prior: PriorId) -> bool {
    let block = &assignment.instances.blocks[assignment.instances.priors[prior].block];
    let names = assignment.identities.of_prior(prior).iter();
    let mut names =
        names.filter(|own| own.attribute.is_alone && own.attribute.is_compared && own.may_name()).peekable();
    block.planned.is_empty() && names.peek().is_some() && names.all(|own| !own.is_kept && !own.attribute.is_numbered())
}

/// Lookalikes first, since a hint for them is short; then whatever else competes.
fn ambiguous<'a>(assignment: &Assignment<'a>, groups: &[Group<'a>], removed: &FxHashSet<PriorId>) -> Vec<Candidates> {
    let instances = assignment.instances;
    let (mut found, mut priors, mut planned) = (Vec::new(), removed.clone(), FxHashSet::default());
    for needs_equal_values in [true, false] {
        for group in groups {
            let mut open = group.unpaired(assignment);
            // What a block loses while it keeps others is not meant for another block, unless it has the same values.
            let is_elsewhere =
                |prior: PriorId| group.is_across_names() && instances.keeps_instances(instances.priors[prior].block);
            open.priors
                .retain(|&own| !priors.contains(&own) && !instances.priors[own].is_untouched() && !is_elsewhere(own));
            open.planned.retain(|&own| !planned.contains(&own) && !instances.planned[own].is_untouched());
            let candidates =
                if needs_equal_values { buckets(instances, &open.priors, &open.planned) } else { vec![open] };
            for bucket in candidates.into_iter().flat_map(|bucket| split(assignment, bucket)) {
                priors.extend(bucket.priors.iter().copied());
                planned.extend(bucket.planned.iter().copied());
                found.push(bucket);
            }
        }
    }
    found.sort_by_key(|bucket| bucket.priors[0]);
    found
}

/// Splits a bucket where references, or anything else, already tell its instances apart.
fn split(assignment: &Assignment<'_>, mut bucket: Candidates) -> Vec<Candidates> {
    let fits = |prior: PriorId, planned: PlannedId| {
        // With another provider configuration, one that a value identifies has a successor instead.
        (assignment.instances.are_compatible(prior, planned)
            || assignment.identities.label(prior).is_none_or(|(role, _)| role < Role::Number))
            && !assignment.instances.is_toggle(prior, planned)
            && !assignment.verdict(prior, planned).refutes()
    };
    if !bucket.is_small() {
        return vec![bucket];
    }
    let mut parts = Vec::new();
    while let Some(first) = bucket.priors.pop() {
        let mut part = Candidates { priors: vec![first], planned: Vec::new() };
        let mut size = 0;
        while size < part.priors.len() {
            size = part.priors.len();
            part.planned
                .extend(bucket.planned.extract_if(.., |own| part.priors.iter().any(|&prior| fits(prior, *own))));
            part.priors
                .extend(bucket.priors.extract_if(.., |own| part.planned.iter().any(|&planned| fits(*own, planned))));
        }
        part.priors.sort_unstable();
        part.planned.sort_unstable();
        // An object whose one candidate is its own address simply stays.
        let stays = only(&part.planned)
            .is_some_and(|&own| part.priors == assignment.instances.planned[own].occupant.as_slice());
        parts.extend((!part.planned.is_empty() && !stays).then_some(part));
    }
    parts
}

fn labels(assignment: &Assignment<'_>) -> FxHashMap<PriorId, (PriorId, Path)> {
    let open = assignment.instances.priors.indices().filter(|&prior| assignment.is_open(prior));
    let own: Vec<_> = open.map(|prior| (prior, assignment.identities.label(prior))).collect();
    let mut of_member = FxHashMap::default();
    for (prior, (_, path)) in
        own.iter().filter_map(|&(prior, label)| Some((prior, label.filter(|own| own.0 >= Role::Text)?)))
    {
        of_member.entry(assignment.members.of[prior]).or_insert((prior, path));
    }
    let best = |(prior, label): (PriorId, Option<(Role, Path)>)| {
        let of_member =
            of_member.get(&assignment.members.of[prior]).filter(|_| label.is_none_or(|own| own.0 < Role::Text));
        Some((prior, of_member.copied().or(label.map(|(_, path)| (prior, path)))?))
    };
    own.into_iter().filter_map(best).collect()
}
