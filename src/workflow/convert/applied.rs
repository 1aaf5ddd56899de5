//! Checks that the list is still the one that was applied.
//!
//! The keys come from today's list. If someone has edited it since the last apply, index 0 may be another member than
//! it is in the state. Alike objects, such as passwords, plan clean all the same, so their users must be looked at too.

use std::collections::{BTreeMap, BTreeSet};

use super::pool::{Finder, Instance, Pool, SHORTEST_ID, objects_by_index};
use super::site::Site;
use super::users::ListUsers;
use crate::base::text::Text;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::model::address::Address;
use crate::model::change::{Action, Change};
use crate::model::plan::Plan;
use crate::model::value::compare::{agrees, each_difference, equal_paths, same_order};
use crate::model::value::{Mask, Value};
use crate::rewrite::convert::Refusal;
use crate::rewrite::probe::is_probe;

/// The values of an object that differ between the state and the code, in the attributes that a list decides.
#[derive(Default)]
struct Difference<'c> {
    attributes: BTreeSet<&'c Text>,
    stored: Vec<&'c Text>,
    planned: Vec<&'c Text>,
}

/// Refuses a pending change that an edit of the list could have caused. Any other may stay pending.
pub fn check_pending(site: &Site, plan: &Plan, users: &ListUsers<'_>) -> Result<(), Refusal> {
    let stored_blocks: BTreeSet<_> =
        plan.changes.iter().filter(|change| change.has_object()).map(|change| change.address.block()).collect();
    let is_suspect = |change: &&Change| match change.action {
        _ if is_probe(&change.address) => false,
        Action::NoOp => false,
        Action::Update | Action::Replace | Action::CreateAndForget => differs_by_list(change, users),
        _ if users.is_member(&change.address) => true,
        // A block that is new as a whole says nothing about the old list.
        Action::Create | Action::Delete | Action::Forget => {
            stored_blocks.contains(&change.address.block()) && users.decides_instances_of(&change.address)
        }
    };
    let objects: Vec<_> = plan.changes.iter().filter(is_suspect).map(|change| &change.address).collect();
    let outputs = plan.outputs.iter().filter(|(name, output)| {
        let is_new_or_removed = output.before == Value::Null || output.after == Value::Null;
        output.is_changed && !is_new_or_removed && users.has_output(name) && differs(&output.before, &output.after)
    });
    let outputs = outputs.map(|(name, _)| format!("the output {}", printable(name)));
    let names: Vec<_> = objects.iter().map(|address| address.to_string()).chain(outputs).collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(Refusal {
        position: objects.first().and_then(|address| site.workspace.sources.position(address)).cloned(),
        problem: format!(
            "the old code already plans to change {}, so the list may not be the one that was applied",
            listed(names, 3)
        ),
        advice:
            "Take that change back, or give the same variables as to apply, after --. Convert first, and change the \
                 list afterwards. If the change has nothing to do with the list, apply it first."
                .into(),
    })
}

/// Refuses a difference that `ignore_changes` hides, if it suggests that an object is another member's.
///
/// `plan` was made with `ignore_changes` taken out. Most of what that shows is harmless, such as a newer image.
pub fn check_ignored(site: &Site, pool: &Pool<'_>, plan: &Plan, users: &ListUsers<'_>) -> Result<(), Refusal> {
    let blocks: Vec<_> = pool.group.blocks.iter().map(|block| pool.instances(plan, block)).collect();
    let refusal = |address: &Address, difference: &Difference<'_>| Refusal {
        position: site.workspace.sources.position(address).cloned(),
        problem: format!(
            "ignore_changes hides that {} of {address} is not what the list says, so the object may be another member's",
            listed(difference.attributes.iter().map(|name| printable(name)), 3)
        ),
        advice: "Put the list back as it was when the objects were made, or write their present values into it. Then \
                 convert again."
            .into(),
    };
    for instances in &blocks {
        let differences = differences_by_resource(instances, users);
        let values = objects_by_index(instances)
            .flat_map(|(index, object)| object.after.scalars(Mask::NONE).into_iter().map(move |text| (&**text, index)));
        let planned_ids = Finder::of_unshared(values.filter(|(text, _)| text.len() >= SHORTEST_ID).collect());
        for differences in differences.values() {
            let planned: BTreeSet<_> = differences.iter().map(|(_, _, difference)| &difference.planned).collect();
            for (index, address, difference) in differences {
                let has_other_name = difference.loses_name(|text| pool.key_finder.find(text).contains(index))
                    || [&planned_ids, &pool.key_finder]
                        .iter()
                        .any(|finder| difference.has_value_of_another(*index, finder));
                let is_named = |instances: &[Instance<'_>]| {
                    instances.get(*index).is_some_and(|instance| instance.named.contains(index))
                };
                // A volume that was resized by hand is still its server's, unless it now has another member's size.
                let is_vouched_for = plan
                    .change_at(address)
                    .is_some_and(|object| pool.key_finder.find_in(&object.before).contains(index))
                    || (blocks.iter().any(|block| is_named(block)) && !planned.contains(&difference.stored));
                if has_other_name || !is_vouched_for {
                    return Err(refusal(address, difference));
                }
            }
        }
    }
    let is_user = |change: &&Change| users.has_block(&change.address) && !users.is_member(&change.address);
    let mut changed_users =
        plan.changes.iter().filter(|change| is_updated_or_replaced(change)).filter(is_user).peekable();
    let id_finders: Vec<_> = match changed_users.peek() {
        Some(_) => blocks.iter().map(|instances| Finder::of_ids(plan, instances)).collect(),
        None => Vec::new(),
    };
    for change in changed_users {
        let difference = Difference::of(change, users, Mask::NONE);
        if id_finders.iter().chain([&pool.key_finder]).any(|finder| difference.has_other_members(finder)) {
            return Err(refusal(&change.address, &difference));
        }
    }
    Ok(())
}

/// For each resource in these instances: each object that differs, with its instance's index.
fn differences_by_resource<'c>(
    instances: &[Instance<'c>],
    users: &ListUsers<'_>,
) -> BTreeMap<Address, Vec<(usize, &'c Address, Difference<'c>)>> {
    let mut resources = BTreeMap::<_, Vec<_>>::new();
    for (index, object) in objects_by_index(instances) {
        resources.entry(object.address.block()).or_default().push((index, object));
    }
    let differences = |objects: Vec<(usize, &'c Change)>| {
        // What the code sets alike for all members is a setting, and says nothing about who is who.
        let planned: Vec<_> = objects.iter().map(|(_, object)| &object.after).collect();
        let settings = if planned.len() > 1 { equal_paths(&planned) } else { Mask::default() };
        let changed = objects.into_iter().filter(|(_, object)| is_updated_or_replaced(object));
        let all = changed.map(|(index, object)| (index, &object.address, Difference::of(object, users, &settings)));
        all.filter(|(_, _, difference)| !difference.stored.is_empty() && !difference.planned.is_empty()).collect()
    };
    resources.into_iter().map(|(resource, objects)| (resource, differences(objects))).collect()
}

fn is_updated_or_replaced(change: &Change) -> bool {
    matches!(change.action, Action::Update | Action::Replace | Action::CreateAndForget)
}

fn differs_by_list(change: &Change, users: &ListUsers<'_>) -> bool {
    change.after.entries().iter().any(|(name, planned)| {
        differs(change.before.get(name).unwrap_or(&Value::Null), planned)
            && users.decides_attribute(&change.address, name)
    })
}

/// A value that is unknown until apply, such as `timestamp()`, says nothing either way.
fn differs(stored: &Value, planned: &Value) -> bool {
    !agrees(stored, planned, Mask::NONE) || (!planned.has_unknown() && !same_order(stored, planned, Mask::NONE))
}

impl<'c> Difference<'c> {
    fn of(change: &'c Change, users: &ListUsers<'_>, skipped: &Mask) -> Self {
        let (mut difference, mut paths) = (Self::default(), Vec::new());
        each_difference(&change.before, &change.after, skipped, |trail| {
            if let Some(name) = trail.attribute().filter(|name| users.decides_attribute(&change.address, name)) {
                difference.attributes.insert(name);
                paths.push(trail.path);
            }
        });
        let paths: Mask = paths.into_iter().collect();
        for (value, texts) in [(&change.before, &mut difference.stored), (&change.after, &mut difference.planned)] {
            value.each_leaf(skipped, |trail, leaf| texts.extend(leaf.scalar().filter(|_| trail.is_under(&paths))));
        }
        difference
    }

    /// Whether the code has a name with the member's key in it, and the state has none of those names.
    ///
    /// A name is taken whole, so a stored `prod-api-v2` does not count as `prod-api`.
    fn loses_name(&self, has_key: impl Fn(&str) -> bool) -> bool {
        let names = |texts: &[&'c Text]| -> BTreeSet<&'c str> {
            let is_separator = |character: char| !character.is_alphanumeric() && !"-_.".contains(character);
            let names_in = |text: &'c str| {
                let names: Vec<_> = text.split(is_separator).filter(|name| has_key(name)).collect();
                if names.is_empty() && has_key(text) { vec![text] } else { names }
            };
            texts.iter().flat_map(|&text| names_in(text)).collect()
        };
        let planned = names(&self.planned);
        !planned.is_empty() && planned.is_disjoint(&names(&self.stored))
    }

    /// Whether the state has a value of one other member, which the code does not give to the member at `index`.
    fn has_value_of_another(&self, index: usize, finder: &Finder) -> bool {
        let members = |texts: &[&Text]| texts.iter().flat_map(|text| finder.find(text)).collect::<BTreeSet<_>>();
        members(&self.stored).difference(&members(&self.planned)).any(|member| *member != index)
    }

    /// Whether the state has a member where the code has another.
    ///
    /// A list of peers that only lacks the members who came later is no such sign.
    fn has_other_members(&self, finder: &Finder) -> bool {
        let members = |texts: &[&Text]| texts.iter().flat_map(|text| finder.find(text)).collect::<Vec<_>>();
        let mut planned = members(&self.planned).into_iter().peekable();
        planned.peek().is_some() && !members(&self.stored).iter().all(|stored| planned.any(|member| member == *stored))
    }
}
