//! Keeps secrets out of the keys, which end up in `moved.tf` and in every plan.

use std::collections::BTreeSet;

use super::evaluate::{Evaluation, modules_of};
use super::finder::{Finder, SHORTEST_ID};
use super::pool::Pool;
use crate::code::{Lookup, Node};
use crate::model::change::Change;
use crate::model::value::{Mask, Trail, Value};
use crate::rewrite::convert::{Group, Refusal};
use crate::workflow::change_set::{OpenEnvironment, is_credential};

const ADVICE: &str = "Leave it on count, or give --key names that are not secret.";

/// Refuses secret keys that no plan would show as secret. Those are keys that `nonsensitive()` has unmarked, and keys
/// that a block marks only where it uses them, as in `sensitive(var.tokens[count.index])`.
pub fn check_code(environment: &OpenEnvironment, groups: &[Group<'_>]) -> Result<(), Refusal> {
    let code = environment.code();
    let unmarks = |expression: &Node| expression.all().iter().any(|node| node.call("nonsensitive").is_some());
    for (module, group) in modules_of(environment, groups) {
        let Some(keys) = group.key_texts() else { continue };
        if code.with_values_behind(module, &keys).into_iter().any(unmarks) {
            return Err(
                group.refuse_keys("would get its keys through nonsensitive(), and keys are shown in addresses", ADVICE)
            );
        }
        let lists: BTreeSet<_> = keys.all().into_iter().map(Node::spelling).collect();
        let blocks = group.blocks.iter().filter_map(|block| group.module.block(&block.name));
        let marked = blocks.flat_map(|block| block.nodes()).filter_map(|node| node.argument_of("sensitive"));
        let is_item = |lookup: Lookup<'_>| lookup.is_of_whole_item() && lists.contains(&lookup.from.list.spelling());
        if marked.flat_map(Node::lookups).any(is_item) {
            return Err(group.refuse_keys("marks its items with sensitive(), and keys are shown in addresses", ADVICE));
        }
    }
    Ok(())
}

/// Refuses keys that the plan hides as sensitive, as it does where only a provider marks an attribute.
///
/// A name that is also inside a secret, as a user's is in a connection string, is fine if the plan shows it elsewhere.
pub fn check_values(evaluation: &Evaluation<'_>, pool: &Pool<'_>) -> Result<(), Refusal> {
    let secrets = &evaluation.plan().secrets;
    let (mut in_secret, mut shown, mut is_secret) = (BTreeSet::new(), BTreeSet::<usize>::new(), false);
    let objects = evaluation.users.objects_near(pool, evaluation.plan());
    let is_applied = evaluation.environment().is_applied();
    let texts = objects.iter().flat_map(|object| values_of(object, is_applied).scalars(Mask::NONE));
    let other_secrets =
        texts.filter(|text| text.len() >= SHORTEST_ID && secrets.is_in(text) && pool.key_finder.find(text).is_empty());
    let other_secrets = Finder::new(other_secrets.map(|text| (&**text, 0)).collect());
    for object in objects {
        let has_mark = |path| secrets.has_mark(&object.address.type_name, path);
        values_of(object, is_applied).each_leaf(Mask::NONE, |trail, leaf| {
            let Some(text) = leaf.scalar() else { return };
            let keys = pool.key_finder.find(text);
            let is_key = keys.iter().any(|&key| pool.keys()[key] == **text);
            let name = trail.upwards().next().map_or("", |(name, _)| name);
            is_secret |= is_key && is_credential(name);
            if keys.is_empty() || !trail.upwards().any(|(_, path)| has_mark(path)) || !secrets.is_in(text) {
                return shown.extend(keys);
            }
            // A mark on one item of a list is kept as a mark on all of them.
            is_secret |= is_key && has_mark(trail.path) && !is_in_list(values_of(object, is_applied), trail);
            // A file of `user:password` lines is secret for its passwords.
            in_secret.extend(keys.into_iter().filter(|_| other_secrets.find(text).is_empty()));
        });
        shown.extend(pool.key_finder.find_in_keys(&object.address));
    }
    let is_hidden = |(index, key): (usize, &String)| {
        let is_number = key.parse::<u8>().is_ok();
        !is_number && !shown.contains(&index) && (in_secret.contains(&index) || secrets.is_in(&key.as_str().into()))
    };
    if is_secret || pool.keys().iter().enumerate().any(is_hidden) {
        let problem = "would get keys that the plan hides as sensitive values, and keys are shown in addresses";
        return Err(pool.group.refuse_keys(problem, ADVICE));
    }
    Ok(())
}

/// Without a state, an object has only the values that are planned for it.
fn values_of(object: &Change, is_applied: bool) -> &Value {
    if is_applied { &object.before } else { &object.after }
}

/// Whether a leaf is directly an item of a list.
fn is_in_list(object: &Value, trail: &Trail<'_, '_>) -> bool {
    let names: Vec<_> = trail.upwards().map(|(name, _)| name).collect();
    matches!(names.iter().rev().try_fold(object, |value, name| value.get(name)), Some(Value::List(_)))
}
