//! Keeps secrets out of the keys, which end up in `moved.tf` and in every plan.

use std::collections::BTreeSet;

use super::Located;
use super::pool::Pool;
use super::site::Site;
use super::users::ListUsers;
use crate::code::references::{Code, Symbol};
use crate::code::syntax::{Kind, Node};
use crate::model::plan::Plan;
use crate::model::value::secrets::Secrets;
use crate::model::value::{Mask, Value};
use crate::rewrite::convert::Refusal;

const ADVICE: &str = "Leave it on count, or key it by names that are not secret, as in --key 'var.names[count.index]'.";

/// Refuses keys whose mark `nonsensitive()` has taken off, since no plan shows that they had one.
pub fn check_code(site: &Site, groups: &[Located<'_>]) -> Result<(), Refusal> {
    let unmarks = |expression: &Node| expression.all().iter().any(|node| node.call("nonsensitive").is_some());
    for (folder, group) in groups {
        let Some(keys) = group.key_values() else { continue };
        let named = site.modules_in(folder).flat_map(|module| site.code.references(module, &keys));
        let origins = site.code.origins(named.collect(), Symbol::is_plain_value);
        let mut definitions = origins.iter().filter(|it| it.is_plain_value()).flat_map(|it| site.code.definition(it));
        if unmarks(&keys) || definitions.any(|definition| unmarks(definition.node)) {
            return Err(
                group.refuse("would get its keys through nonsensitive(), and keys are shown in addresses", ADVICE)
            );
        }
    }
    Ok(())
}

/// Refuses keys that the plan hides as sensitive, as it does where only a provider marks an attribute.
///
/// A name that is also inside a secret, as a user's is in a connection string, is fine if the plan shows it elsewhere.
pub fn check_values(pool: &Pool<'_>, plan: &Plan, users: &ListUsers<'_>) -> Result<(), Refusal> {
    let secrets = &plan.secrets;
    let (mut in_secret, mut shown, mut is_secret) = (BTreeSet::new(), BTreeSet::<usize>::new(), false);
    for object in users.objects_near(pool).map(|at| &plan.changes[at]) {
        let has_mark = |path| secrets.has_mark(&object.address.type_name, path);
        object.before.each_leaf(Mask::NONE, |trail, leaf| {
            let Some(text) = leaf.scalar() else { return };
            let keys = pool.key_finder.find(text);
            if keys.is_empty() || !trail.upwards().any(|(_, path)| has_mark(path)) || !secrets.is_in(text) {
                return shown.extend(keys);
            }
            is_secret |= has_mark(trail.path) && keys.iter().any(|&key| pool.keys[key] == **text);
            in_secret.extend(keys);
        });
        shown.extend(object.address.key_names().flat_map(|key| pool.key_finder.find(key)));
    }
    let is_hidden = |(index, key): (usize, &String)| {
        let is_number = key.parse::<u8>().is_ok();
        !is_number && !shown.contains(&index) && (in_secret.contains(&index) || secrets.is_in(&key.as_str().into()))
    };
    if is_secret || pool.keys.iter().enumerate().any(is_hidden) {
        let problem = "would get keys that the plan hides as sensitive values, and keys are shown in addresses";
        return Err(pool.group.refuse(problem, ADVICE));
    }
    Ok(())
}

/// The literals that the code gives to a sensitive variable or to `sensitive()`. A plan has only those in use today.
pub fn in_code(code: &Code) -> Secrets {
    let mut expressions: Vec<&Node> = Vec::new();
    for (path, module) in code.modules() {
        for name in module.declared_names().filter(|name| name.starts_with("var.")) {
            let mut flags = module.declaring(name).flat_map(|block| block.values_of("sensitive"));
            if flags.any(|flag| flag.code() == "true") {
                expressions.extend(code.definition(&Symbol::new(path, name)).iter().map(|value| value.node));
            }
        }
        let nodes = module.blocks().flat_map(|(_, block)| block.nodes());
        expressions.extend(nodes.filter_map(|node| node.argument_of("sensitive")));
    }
    let mut secrets = Secrets::default();
    let literals = expressions.into_iter().flat_map(Node::all).filter(|node| matches!(node.kind, Kind::Template));
    for literal in literals.filter(|literal| literal.children.is_empty()) {
        secrets.add_whole(&Value::Text(literal.code().trim_matches('"').into()));
    }
    secrets
}
