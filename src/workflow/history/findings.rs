//! Weighs what the old code says against what the objects' values have said. Where the two disagree, the user is told.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::evaluate::Evaluated;
use super::items::is_respelled;
use super::revisions::Revision;
use super::trace::{Traced, trace};
use crate::address::Address;
use crate::base::text::Text;
use crate::base::text::escape::quoted;
use crate::matching::Suspicion;
use crate::model::change::{Action, Change};
use crate::model::confidence::Confidence;
use crate::model::history::{Caveat, History, OldItem, TracedObject};
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::model::value::Value;
use crate::report::{Move, Report};

#[derive(Default)]
pub struct Findings {
    pub history: History,
    /// The objects whose values send them elsewhere than the old code does, with their old items.
    pub disputed: FxHashMap<Address, Arc<OldItem>>,
}

/// Today's plan, and what was found in it without the old code.
pub struct Present<'p> {
    plan: &'p Plan,
    report: &'p Report,
    /// The change of each object, by its address in the state.
    objects: BTreeMap<Address, &'p Change>,
    /// The instances that the new code declares, by block.
    instances: HashMap<Address, Vec<&'p Address>>,
}

impl<'p> Present<'p> {
    pub fn new(plan: &'p Plan, state: &State, report: &'p Report) -> Self {
        let objects = plan.objects().map(|change| (plan.address_in_state(change, Some(state)), change));
        let declared = plan.changes.iter().filter(|change| change.is_declared() && !change.is_import);
        let instances = declared.map(|change| &change.address).into_group_map_by(|address| address.block());
        Self { plan, report, objects: objects.collect(), instances }
    }

    /// The block of the new code that takes the place of each old one: itself, or else the only one that its objects
    /// are suspected of belonging to.
    pub fn successors<'b>(&self, blocks: impl Iterator<Item = &'b Address>) -> BTreeMap<Address, Address> {
        let report = self.report;
        let blocks_of = |addresses: &[Address]| addresses.iter().map(Address::block).collect::<BTreeSet<_>>();
        let mut links: BTreeSet<_> = report.moves.iter().map(|found| (found.from.block(), found.to.block())).collect();
        for (from, to) in report.ambiguous.iter().map(|group| (blocks_of(&group.from), blocks_of(&group.to))) {
            links.extend(from.iter().flat_map(|from| to.iter().map(|to| (from.clone(), to.clone()))));
        }
        let planned: BTreeSet<_> =
            self.objects.iter().map(|(from, change)| (from.block(), change.address.block())).collect();
        let successor = |block: &Address| {
            let only = |links: &BTreeSet<(Address, Address)>| {
                let mut found = links.iter().filter(|(from, to)| from == block && self.instances.contains_key(to));
                let (_, to) = found.next().filter(|_| found.next().is_none())?;
                links.iter().chain(&planned).all(|(from, shared)| from == block || shared != to).then(|| to.clone())
            };
            Some((block.clone(), only(&planned).or_else(|| only(&links))?))
        };
        blocks.filter_map(successor).collect()
    }

    /// `rivals` are the earlier commits that fit the state too.
    pub fn findings(&self, revision: &Revision, rivals: &[Revision], today: &Evaluated) -> Findings {
        let all_traced = self.trace(revision, today);
        let new_blocks = self.successors(revision.blocks.keys());
        let rivals: Vec<_> = rivals.iter().map(|rival| (&rival.commit, self.trace(rival, today))).collect();
        let moves: FxHashMap<&Address, &Move> = self.report.moves.iter().map(|found| (&found.from, found)).collect();
        let arrivals: FxHashMap<&Address, &Move> = self.report.moves.iter().map(|found| (&found.to, found)).collect();
        let lists_of = |object: &Address| revision.evaluated.lists.around(object).collect::<Vec<_>>();
        let updated = self.objects.iter().filter(|(_, change)| change.action == Action::Update);
        let updated_lists: FxHashSet<usize> = updated.flat_map(|(from, _)| lists_of(from)).collect();
        let taken: FxHashSet<&Address> = all_traced.values().filter_map(|traced| traced.to.as_ref()).collect();

        // If the old code cannot be trusted about one object, it is not trusted about any object of the same list.
        let (mut findings, mut distrusted_lists) = (Findings::default(), FxHashSet::default());
        for (from, traced) in &all_traced {
            let outside_git = revision.blocks.get(&from.block()).and_then(Option::as_deref);
            let rival = rivals.iter().find(|(_, earlier)| earlier.get(from).is_some_and(|then| then.to != traced.to));
            let caveat = outside_git.map(|name| Caveat::OutsideGit(name.into()));
            let item = Arc::new(OldItem {
                commit: Some(revision.commit.clone()),
                label: label(traced, [self.plan, &revision.evaluated.plan, &today.plan]),
                caveat: caveat.or_else(|| rival.map(|(commit, _)| Caveat::OtherCommit((*commit).clone()))),
                edited: traced.edited.clone(),
            });

            // A move disagrees if it takes this object elsewhere, or brings another object to this one's address.
            let found = moves.get(from).copied();
            let arrival = traced.to.as_ref().and_then(|to| arrivals.get(to)).copied();
            let disagrees = |found: &&Move| {
                (found.from != *from || Some(&found.to) != traced.to.as_ref())
                    && self.outweighs_old_code(found, all_traced.get(&found.from))
            };
            let against: Vec<&Move> = found.into_iter().chain(arrival).filter(disagrees).collect();
            let may_be_edit = traced.may_be_edit && lists_of(from).iter().any(|list| updated_lists.contains(list));
            if !against.is_empty() || may_be_edit {
                distrusted_lists.extend(lists_of(from));
                // A move from a hint is not doubted. Nor is any move if the old list itself is only assumed.
                if against.iter().any(|found| found.from == *from && !found.grounds.is_hinted) && outside_git.is_none()
                {
                    findings.disputed.insert(from.clone(), item);
                }
                continue;
            }
            let stays = traced.to.as_ref() == Some(&self.objects[from].address);
            let is_useful = match &traced.to {
                // A caveat is shown as a doubt about a move, so it would be lost for an object that does not move.
                _ if item.caveat.is_some() && (stays || traced.to.is_none()) => false,
                Some(to) => found.is_none_or(|found| found.confidence == Confidence::Likely || found.to != *to),
                None => self.is_removed(from, traced, new_blocks.get(&from.block()), &taken),
            };
            if is_useful {
                findings.history.insert(from.clone(), TracedObject { to: traced.to.clone(), item });
            }
        }
        findings.history.retain(|from, _| !lists_of(from).iter().any(|list| distrusted_lists.contains(list)));
        findings
    }

    /// Whether a move that was found without the old code stands against it. It does not if the lists explain it.
    /// If `web` and `db` have traded the values `gold` and `silver`, the move has merely followed `gold`.
    fn outweighs_old_code(&self, found: &Move, traced: Option<&Traced>) -> bool {
        let role = found.grounds.role;
        let is_explained = |traced: &Traced| {
            let is_held = |object: &Value| traced.edited.are_in(object, |_| true);
            let (object, place) = (self.objects.get(&found.from), self.plan.change_at(&found.to));
            if role.is_in_key() {
                false
            } else if role.may_be_name() {
                object.zip(place).is_some_and(|(object, place)| is_held(&object.before) && is_held(&place.after))
            } else {
                !traced.edited.0.is_empty()
            }
        };
        let is_named = found.confidence != Confidence::Likely || role.may_be_name();
        found.grounds.is_hinted || (is_named && !traced.is_some_and(is_explained))
    }

    fn trace(&self, revision: &Revision, today: &Evaluated) -> BTreeMap<Address, Traced> {
        let objects = self.objects.keys().into_group_map_by(|object| object.block());
        let blocks = self.successors(revision.blocks.keys());
        let traced =
            blocks.iter().map(|(old, new)| trace((&revision.evaluated, &objects[old]), (today, &self.instances[new])));
        traced.flatten().collect()
    }

    /// Whether an object whose item is no longer in its list is really meant to go. The item may instead have joined
    /// another list, or have been edited where it stands.
    fn is_removed(
        &self,
        from: &Address,
        traced: &Traced,
        new_block: Option<&Address>,
        taken: &FxHashSet<&Address>,
    ) -> bool {
        let change = self.objects[from];
        let is_edited = change.action != Action::Delete && !taken.contains(&change.address);
        // A new item of the same list may have this object's number or index. That does not make it the same item.
        let is_successor = |suspicion: &Suspicion| {
            matches!(suspicion, Suspicion::Successor { successor, is_by_name, .. }
                if *is_by_name || Some(&successor.block()) != new_block)
        };
        let has_successor =
            self.report.doubts.iter().any(|doubt| doubt.address == *from && is_successor(&doubt.suspicion));
        let is_candidate = |to: &Address| {
            let is_named = |label: &Text| to.key_names().any(|key| is_respelled(label, key));
            let is_elsewhere = to.resource() != change.address.resource() && to.block() != change.address.block();
            to.type_name == from.type_name
                && !taken.contains(to)
                && (traced.labels.last().is_some_and(is_named) || (is_elsewhere && to.key.is_position()))
        };
        !is_edited && !has_successor && !self.report.created.iter().any(is_candidate)
    }
}

/// The values that name an item, as in `"eu" / "web"`. `None` if any of the plans has one of them as a secret.
fn label(traced: &Traced, plans: [&Plan; 3]) -> Option<String> {
    let is_secret = |label: &Text| plans.iter().any(|plan| plan.secrets.is_in(label));
    let can_show = !traced.labels.is_empty() && !traced.labels.iter().any(is_secret);
    can_show.then(|| traced.labels.iter().map(|label| quoted(label)).join(" / "))
}
