//! Checks that `ignore_changes` does not hide an edit of the list.
//!
//! A block that ignores changes to its name plans clean even if the list has been reordered since the last apply. So
//! the old code is planned once more, without `ignore_changes`. Most of what that shows is harmless, such as a newer
//! image. Only a difference that suggests that an object belongs to another member is refused.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::evaluate::Evaluation;
use super::finder::{Finder, SHORTEST_ID};
use super::pool::{Instance, Pool, objects_by_index};
use super::users::ListUsers;
use crate::address::Address;
use crate::base::error::NextCommand;
use crate::base::splice::Edit;
use crate::base::text::Text;
use crate::base::text::escape::printable;
use crate::base::text::words::listed;
use crate::code::File;
use crate::model::change::{Action, Change};
use crate::model::plan::Plan;
use crate::model::value::Mask;
use crate::model::value::compare::{each_difference, equal_paths};
use crate::rewrite::convert::Refusal;
use crate::workflow::change_set::{BY_HAND, refusal_if_plan_failed};

/// How an object differs between the state and the code, in the attributes that a list decides.
struct Difference<'c> {
    object: &'c Change,
    attributes: BTreeSet<&'c Text>,
    stored: Vec<&'c Text>,
    planned: Vec<&'c Text>,
}

pub fn check(evaluation: &Evaluation<'_>) -> Result<()> {
    let (environment, users) = (evaluation.environment(), &evaluation.users);
    let ignoring = users.blocks_that_ignore_changes(evaluation.plan());
    if ignoring.is_empty() {
        return Ok(());
    }
    let files = environment.sandbox().edited_files(|file| without_ignore_changes(file, &ignoring))?;
    let plan = environment.plan(files, "Planning without ignore_changes").map_err(|error| {
        let problem = "the old code does not plan without ignore_changes, which may hide that the list has changed";
        refusal_if_plan_failed(error, Refusal::new(problem, BY_HAND).suggest(NextCommand::Apply))
    })?;
    for pool in evaluation.pools() {
        let blocks: Vec<_> = pool.group.blocks.iter().map(|block| pool.instances(&plan, block)).collect();
        let suspect = suspect_member(pool, &blocks, users).or_else(|| suspect_user(pool, &blocks, &plan, users));
        let Some(Difference { object: Change { address, .. }, attributes, .. }) = suspect else { continue };
        bail!(Refusal::at(
            environment.code().position(address),
            format!(
                "ignore_changes hides that {} of {address} is not what the list says, so the object may be another member's",
                listed(attributes.iter().map(|name| printable(name)), 3)
            ),
            "Put the list back as it was when the objects were made, or write their present values into it. \
                     Then convert again."
        ));
    }
    Ok(())
}

/// Empties `ignore_changes` in the named blocks.
///
/// A change that it hides may force a replacement, so `prevent_destroy` is turned off in every block.
fn without_ignore_changes(file: &File, names: &BTreeSet<String>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for block in &file.blocks {
        let is_named = block.name().is_some_and(|name| names.contains(&name));
        let ignored = block.lifecycle_setting("ignore_changes").filter(|_| is_named);
        edits.extend(ignored.map(|range| Edit { range, text: "[]".into() }));
        edits.extend(block.lifecycle_setting("prevent_destroy").map(|range| Edit { range, text: "false".into() }));
    }
    edits
}

/// The first object of the pool's blocks that may belong to another member. `blocks` has the instances of each block.
fn suspect_member<'c>(pool: &Pool<'_>, blocks: &[Vec<Instance<'c>>], users: &ListUsers<'_>) -> Option<Difference<'c>> {
    let holds_its_key = |index: usize| {
        blocks.iter().any(|instances| instances.get(index).is_some_and(|instance| instance.named.contains(&index)))
    };
    for instances in blocks {
        let values = objects_by_index(instances)
            .flat_map(|(index, object)| object.after.scalars(Mask::NONE).into_iter().map(move |text| (&**text, index)));
        let planned_ids = Finder::of_unshared(values.filter(|(text, _)| text.len() >= SHORTEST_ID).collect());
        for mut differences in differences_by_resource(instances, users) {
            let planned: BTreeSet<_> = differences.iter().map(|(_, difference)| &difference.planned).collect();
            let is_suspect = |(index, difference): &(usize, Difference<'_>)| {
                let has_other_name = difference.loses_name(|text| pool.key_finder.find(text).contains(index))
                    || difference.has_value_of_another(*index, &planned_ids)
                    || difference.has_value_of_another(*index, &pool.key_finder);
                // A volume that was resized by hand still belongs to the server that has the member's key, unless the
                // volume now has the size that the code gives to another member.
                let is_confirmed = pool.key_finder.find_in(&difference.object.before).contains(index)
                    || (holds_its_key(*index) && !planned.contains(&difference.stored));
                has_other_name || !is_confirmed
            };
            if let Some(position) = differences.iter().position(is_suspect) {
                return Some(differences.swap_remove(position).1);
            }
        }
    }
    None
}

/// The first object outside the pool's blocks whose stored value names one member where the code names another.
fn suspect_user<'c>(
    pool: &Pool<'_>,
    blocks: &[Vec<Instance<'_>>],
    plan: &'c Plan,
    users: &ListUsers<'_>,
) -> Option<Difference<'c>> {
    let is_user = |change: &&Change| users.has_block(&change.address) && !users.is_member(&change.address);
    let mut changed = plan.changes.iter().filter(|change| is_updated_or_replaced(change)).filter(is_user).peekable();
    // The finders are costly to build, and usually no user has changed.
    changed.peek()?;
    let id_finders: Vec<_> = blocks.iter().map(|instances| Finder::of_ids(plan, objects_by_index(instances))).collect();
    changed.map(|change| Difference::of(change, users, Mask::NONE)).find(|difference| {
        id_finders.iter().chain([&pool.key_finder]).any(|finder| difference.has_other_members(finder))
    })
}

/// For each resource in these instances: each object that differs, with the index of its instance.
fn differences_by_resource<'c>(instances: &[Instance<'c>], users: &ListUsers<'_>) -> Vec<Vec<(usize, Difference<'c>)>> {
    let mut resources = BTreeMap::<Address, Vec<_>>::new();
    for (index, object) in objects_by_index(instances) {
        resources.entry(object.address.block()).or_default().push((index, object));
    }
    let differences = |objects: Vec<(usize, &'c Change)>| {
        // What the code sets alike for all members is a setting, and says nothing about which member is which.
        let planned: Vec<_> = objects.iter().map(|(_, object)| &object.after).collect();
        let settings = if planned.len() > 1 { equal_paths(&planned) } else { Mask::default() };
        let changed = objects.into_iter().filter(|(_, object)| is_updated_or_replaced(object));
        let all = changed.map(|(index, object)| (index, Difference::of(object, users, &settings)));
        all.filter(|(_, difference)| !difference.stored.is_empty() && !difference.planned.is_empty()).collect()
    };
    resources.into_values().map(differences).collect()
}

fn is_updated_or_replaced(change: &Change) -> bool {
    matches!(change.action, Action::Update | Action::Replace | Action::CreateAndForget)
}

impl<'c> Difference<'c> {
    fn of(change: &'c Change, users: &ListUsers<'_>, skipped: &Mask) -> Self {
        let mut difference =
            Self { object: change, attributes: BTreeSet::new(), stored: Vec::new(), planned: Vec::new() };
        let mut paths = Vec::new();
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
