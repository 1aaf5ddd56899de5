//! Sets what the old code says against what the values have said. Neither overrules the other in silence.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::evaluate::Evaluated;
use super::items::is_respelled;
use super::revisions::Revision;
use super::trace::{Traced, trace};
use crate::base::text::Text;
use crate::base::text::escape::quoted;
use crate::matching::Suspicion;
use crate::model::address::Address;
use crate::model::change::{Action, Change};
use crate::model::confidence::Confidence;
use crate::model::history::{Caveat, Fate, History, OldItem};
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
    /// By address in the state.
    objects: BTreeMap<Address, &'p Change>,
    /// By block.
    instances: BTreeMap<Address, Vec<&'p Address>>,
}

impl<'p> Present<'p> {
    pub fn new(plan: &'p Plan, state: &State, report: &'p Report) -> Self {
        let mut present = Self { plan, report, objects: BTreeMap::new(), instances: BTreeMap::new() };
        present.objects.extend(plan.objects().map(|change| (plan.address_in_state(change, Some(state)), change)));
        for address in plan.declared().filter(|address| plan.change_at(address).is_some_and(|change| !change.is_import))
        {
            present.instances.entry(address.block()).or_default().push(address);
        }
        present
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
                let mut own = links.iter().filter(|(from, to)| from == block && self.instances.contains_key(to));
                let (_, to) = own.next().filter(|_| own.next().is_none())?;
                links.iter().chain(&planned).all(|(from, other)| from == block || other != to).then(|| to.clone())
            };
            Some((block.clone(), only(&planned).or_else(|| only(&links))?))
        };
        blocks.filter_map(successor).collect()
    }

    /// `rivals` are the earlier commits that fit the state too.
    pub fn findings(&self, revision: &Revision, rivals: &[Revision], today: &Evaluated) -> Findings {
        let traced = self.trace(revision, today);
        let new_blocks = self.successors(revision.blocks.keys());
        let rivals: Vec<_> = rivals.iter().map(|rival| (&rival.commit, self.trace(rival, today))).collect();
        let moves: FxHashMap<&Address, &Move> = self.report.moves.iter().map(|found| (&found.from, found)).collect();
        let arrivals: FxHashMap<&Address, &Move> = self.report.moves.iter().map(|found| (&found.to, found)).collect();
        let lists_of = |object: &Address| revision.evaluated.lists.around(&object.block()).collect::<Vec<_>>();
        let updated = self.objects.iter().filter(|(_, change)| change.action == Action::Update);
        let edited: FxHashSet<usize> = updated.flat_map(|(from, _)| lists_of(from)).collect();
        let taken: FxHashSet<&Address> = traced.values().filter_map(|own| own.to.as_ref()).collect();
        let is_shown = |label: &Text| {
            [self.plan, &revision.evaluated.plan, &today.plan].iter().all(|plan| !plan.secrets.is_in(label))
        };
        let is_strong = |found: &Move| self.outweighs_old_code(found, traced.get(&found.from));

        let (mut findings, mut dropped) = (Findings::default(), FxHashSet::default());
        for (from, own) in &traced {
            let outside = revision.blocks.get(&from.block()).and_then(Option::as_deref);
            let rival = rivals.iter().find(|(_, other)| other.get(from).is_some_and(|other| other.to != own.to));
            let caveat = outside.map(|name| Caveat::OutsideGit(name.into()));
            let caveat = caveat.or_else(|| rival.map(|(commit, _)| Caveat::OtherCommit((*commit).clone())));
            let labels: Vec<String> = own.labels.iter().map(|label| quoted(label).to_string()).collect();
            let label = (!labels.is_empty() && own.labels.iter().all(is_shown)).then(|| labels.join(" / "));
            let item = Arc::new(OldItem { commit: revision.commit.clone(), label, caveat, edited: own.edited.clone() });

            let found = moves.get(from).copied();
            let is_other = |found: &&Move| found.from != *from || Some(&found.to) != own.to.as_ref();
            let arrival = own.to.as_ref().and_then(|to| arrivals.get(to)).copied();
            let against: Vec<&Move> =
                found.into_iter().chain(arrival).filter(is_other).filter(|own| is_strong(own)).collect();
            let stays = own.to.as_ref() == Some(&self.objects[from].address);
            if !against.is_empty() || (own.may_be_edit && lists_of(from).iter().any(|list| edited.contains(list))) {
                dropped.extend(lists_of(from));
                // The user knows better, and an order that is only assumed is no evidence against values.
                if against.iter().any(|found| found.from == *from && !found.grounds.is_hinted) && outside.is_none() {
                    findings.disputed.insert(from.clone(), item);
                }
                continue;
            }
            let is_useful = match &own.to {
                // Only a move can carry a doubt.
                _ if item.caveat.is_some() && (stays || own.to.is_none()) => false,
                Some(to) => found.is_none_or(|found| found.confidence == Confidence::Likely || found.to != *to),
                None => self.has_left(from, own, new_blocks.get(&from.block()), &taken),
            };
            if is_useful {
                findings.history.insert(from.clone(), Fate { to: own.to.clone(), item });
            }
        }
        findings.history.retain(|from, _| !lists_of(from).iter().any(|list| dropped.contains(list)));
        findings
    }

    /// Whether a move that was found without the old code stands against it. It does not if the lists explain it: an
    /// item has kept its name and passed a value on to another, and the move followed that value.
    fn outweighs_old_code(&self, found: &Move, traced: Option<&Traced>) -> bool {
        let role = found.grounds.role;
        let is_explained = |traced: &Traced| {
            let is_held = |object: &Value| traced.edited.are_in(object, |_| true);
            let (object, place) = (self.objects.get(&found.from), self.plan.change_at(&found.to));
            if role.is_key() {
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
        let mut objects = BTreeMap::<Address, Vec<&Address>>::new();
        self.objects.keys().for_each(|object| objects.entry(object.block()).or_default().push(object));
        let blocks = self.successors(revision.blocks.keys());
        let traced =
            blocks.iter().map(|(old, new)| trace((&revision.evaluated, &objects[old]), (today, &self.instances[new])));
        traced.flatten().collect()
    }

    /// An item that leaves its list may have joined another, or have been edited where it stands.
    fn has_left(
        &self,
        from: &Address,
        traced: &Traced,
        new_block: Option<&Address>,
        taken: &FxHashSet<&Address>,
    ) -> bool {
        let change = self.objects[from];
        let is_edited = change.action != Action::Delete && !taken.contains(&change.address);
        // That a newcomer to the same list has its number or its index says nothing against the list.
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
