//! Finds the members that have been deleted from a counted list, so that a message can name them for `tfrekey retire`.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{Move, Report};
use crate::address::{Address, Key, Target};
use crate::code::Symbol;
use crate::matching::Suspicion;
use crate::model::change::{Action, Change};
use crate::model::confidence::Confidence;
use crate::model::plan::Plan;

/// Items have been deleted from a list, and the items after them shift.
pub enum Departure {
    /// One instance of each member that has left, at the index that it had before the list was edited.
    Of {
        members: Vec<Target>,
        /// Whether some of the shifts that show this are only likely.
        is_likely: bool,
    },
    /// This list is shorter, but nothing shows which member has left.
    Unclear(Target),
}

/// A destroyed instance of a block with `count` or `for_each`, with the objects that it is or holds.
type Instances<'p> = BTreeMap<Target, Vec<&'p Change>>;

impl Departure {
    /// `None` if no list has lost an item, or if `retire` would not work with the program that made the plan.
    pub fn find(report: &Report, plan: &Plan) -> Option<Self> {
        if plan.release.is_some_and(|release| release < (1, 4)) {
            return None;
        }
        let unclear: BTreeSet<Target> = unsettled(report).flat_map(lists_around).collect();
        let members = one_for_each_member(&leaving(report, plan, &unclear), plan);
        if !members.is_empty() {
            let mut shifts = report.moves.iter().filter(|found| shifted_instance(found).is_some());
            return Some(Self::Of { members, is_likely: shifts.any(|found| found.confidence == Confidence::Likely) });
        }
        let lists = one_for_each_member(&last_instances(plan, &unclear), plan);
        lists.first().map(|last| Self::Unclear(last.with_key(Key::None)))
    }
}

/// The objects that may or may not have shifted.
fn unsettled(report: &Report) -> impl Iterator<Item = &Address> {
    let doubts =
        report.doubts.iter().filter(|doubt| matches!(doubt.suspicion, Suspicion::AlikeList | Suspicion::Traded(_)));
    doubts.map(|doubt| &doubt.address).chain(report.ambiguous.iter().flat_map(|group| &group.from))
}

/// The instances that the plan destroys at the end of these lists, because the lists are shorter now.
fn last_instances<'p>(plan: &'p Plan, lists: &BTreeSet<Target>) -> Instances<'p> {
    let is_last = |instance: &Target| {
        instance.key().is_position() && lists.contains(&instance.with_key(Key::None)) && has_instances(plan, instance)
    };
    let mut instances = Instances::new();
    let deleted = plan.changes.iter().filter(|change| change.action == Action::Delete && !change.is_deposed);
    for change in deleted.filter(|change| lists_around(&change.address).any(|list| lists.contains(&list))) {
        if let Some(instance) = vanished_instance(plan, &change.address).filter(is_last) {
            instances.entry(instance).or_default().push(change);
        }
    }
    instances
}

/// The instances that an object is or is inside, the outermost first.
fn instances_around(address: &Address) -> impl Iterator<Item = Target> {
    let keys = address.keys().enumerate().filter(|(_, key)| **key != Key::None);
    keys.map(|(level, key)| address.list_at(level).with_key(key.clone()))
}

fn lists_around(address: &Address) -> impl Iterator<Item = Target> {
    instances_around(address).map(|instance| instance.with_key(Key::None))
}

/// The outermost instance around an object that the code no longer has.
fn vanished_instance(plan: &Plan, address: &Address) -> Option<Target> {
    instances_around(address).find(|instance| !plan.changes_under(instance).iter().any(Change::is_declared))
}

/// Whether the instance's block is still there, and still goes by position.
fn has_instances(plan: &Plan, instance: &Target) -> bool {
    let first = [Key::Index(0), Key::Name("0".into())].map(|key| instance.with_key(key));
    first.iter().any(|first| plan.changes_under(first).iter().any(Change::is_declared))
}

/// The instance that a move takes an object out of, if it only goes to another position in the same list.
fn shifted_instance(Move { from, to, .. }: &Move) -> Option<Target> {
    let (old, new) = instances_around(from).zip(instances_around(to)).find(|(old, new)| old != new)?;
    let are_alike = old.key().index().is_some() == new.key().index().is_some();
    let are_positions = are_alike && old.key().is_position() && new.key().is_position();
    (are_positions && old.with_key(Key::None) == new.with_key(Key::None)).then_some(old)
}

/// The instances that leave a list which shifts, and the keyed instances that leave and that those depend on.
///
/// The second kind is for a server on `for_each` whose attachment is still counted: it is the server that must retire.
fn leaving<'p>(report: &Report, plan: &'p Plan, unclear: &BTreeSet<Target>) -> Instances<'p> {
    let shifted: BTreeSet<Target> = report.moves.iter().filter_map(shifted_instance).collect();
    let lists: BTreeSet<Target> = shifted.iter().map(|instance| instance.with_key(Key::None)).collect();
    if lists.is_empty() {
        return Instances::new();
    }
    let (mut counted, mut keyed) = (Instances::new(), Instances::new());
    let destroyed = plan.changes.iter().filter(|change| report.destroyed.binary_search(change.stored_at()).is_ok());
    for change in destroyed.filter(|change| !change.is_deposed) {
        let is_in_list = |instance: &Target| {
            let list = instance.with_key(Key::None);
            lists.contains(&list) && !unclear.contains(&list) && !shifted.contains(instance)
        };
        if let Some(instance) = instances_around(change.stored_at()).find(is_in_list) {
            counted.entry(instance).or_default().push(change);
        } else if let Some(instance) = vanished_instance(plan, &change.address).filter(|it| !it.key().is_position()) {
            keyed.entry(instance).or_default().push(change);
        }
    }
    keyed.retain(|_, sources| counted.values().any(|objects| depend_on(objects, sources)));
    counted.append(&mut keyed);
    counted
}

/// Whether the state records that one of the objects depends on the resource of one of the sources.
fn depend_on(objects: &[&Change], sources: &[&Change]) -> bool {
    let mut dependencies = objects.iter().flat_map(|object| object.dependencies.iter());
    dependencies.any(|(type_name, name)| {
        sources.iter().any(|source| (&source.address.type_name, &source.address.name) == (type_name, name))
    })
}

/// Leaves out the instances that `retire` takes along with another: those that depend on it, or count the same list.
fn one_for_each_member(leaving: &Instances<'_>, plan: &Plan) -> Vec<Target> {
    let by_key = leaving.iter().into_group_map_by(|(instance, _)| Some(instance.key()).filter(|key| key.is_position()));
    let follows_another = |instance: &Target, objects: &[&Change]| {
        let mut others = [Some(instance.key()), None].into_iter().filter_map(|key| by_key.get(&key)).flatten();
        others.any(|(other, sources)| Symbol::of(other) != Symbol::of(instance) && depend_on(objects, sources))
    };
    let item = |instance: &Target| {
        let block = Symbol::of(instance);
        let amount = plan.code.repetition(&block).map_or(block.name, |repetition| repetition.amount.spelling());
        (instance.parent().to_vec(), amount, instance.key().clone())
    };
    let sources = leaving.iter().filter(|(instance, objects)| !follows_another(instance, objects));
    sources.map(|(instance, _)| instance.clone()).unique_by(item).collect()
}
