//! Keeps secrets out of the keys, which end up in `moved.tf` and in every plan.

use std::collections::BTreeSet;

use super::Located;
use super::pool::{Finder, Pool, SHORTEST_ID};
use super::site::Site;
use super::users::ListUsers;
use crate::code::{Code, Kind, Lookup, Node, Symbol};
use crate::model::plan::Plan;
use crate::model::value::secrets::Secrets;
use crate::model::value::{Mask, Trail, Value};
use crate::rewrite::convert::Refusal;

/// A shorter piece of a string is a separator, such as the `:` between a name and a password.
const SHORTEST_LITERAL: usize = 3;
const ADVICE: &str = "Leave it on count, or key it by names that are not secret, as in --key 'var.names[count.index]'.";

/// Refuses keys whose mark `nonsensitive()` has taken off, or that get a mark only where they are used. No plan shows either.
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
        let lists: BTreeSet<_> = keys.all().into_iter().map(Node::spelling).collect();
        let modules = site.modules_in(folder).filter_map(|module| site.code.module(module));
        let blocks = modules.flat_map(|module| group.blocks.iter().filter_map(|block| module.block(&block.name)));
        let marked = blocks.flat_map(|block| block.nodes()).filter_map(|node| node.argument_of("sensitive"));
        let is_item = |pick: Lookup<'_>| {
            pick.from.each.is_empty() && pick.from.rest.is_empty() && lists.contains(&pick.from.list.spelling())
        };
        if marked.flat_map(Node::lookups).any(is_item) {
            return Err(group.refuse("marks its items with sensitive(), and keys are shown in addresses", ADVICE));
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
    let objects: Vec<_> = users.objects_near(pool).map(|at| &plan.changes[at]).collect();
    let texts = objects.iter().flat_map(|object| object.before.scalars(Mask::NONE));
    let other_secrets =
        texts.filter(|text| text.len() >= SHORTEST_ID && pool.key_finder.find(text).is_empty() && secrets.is_in(text));
    let other_secrets = Finder::new(other_secrets.map(|text| (&**text, 0)).collect());
    for object in objects {
        let has_mark = |path| secrets.has_mark(&object.address.type_name, path);
        object.before.each_leaf(Mask::NONE, |trail, leaf| {
            let Some(text) = leaf.scalar() else { return };
            let keys = pool.key_finder.find(text);
            let is_key = keys.iter().any(|&key| pool.keys[key] == **text);
            let name = trail.upwards().next().map_or("", |(name, _)| name);
            is_secret |= is_key && is_credential(name);
            if keys.is_empty() || !trail.upwards().any(|(_, path)| has_mark(path)) || !secrets.is_in(text) {
                return shown.extend(keys);
            }
            // A mark on one item of a list is kept as a mark on all of them.
            is_secret |= is_key && has_mark(trail.path) && !is_in_list(&object.before, trail);
            // A file of `user:password` lines is secret for its passwords.
            in_secret.extend(keys.into_iter().filter(|_| other_secrets.find(text).is_empty()));
        });
        shown.extend(pool.key_finder.find_in_keys(&object.address));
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

/// Whether a leaf is directly an item of a list.
fn is_in_list(object: &Value, trail: &Trail<'_, '_>) -> bool {
    let names: Vec<_> = trail.upwards().map(|(name, _)| name).collect();
    matches!(names.iter().rev().try_fold(object, |value, name| value.get(name)), Some(Value::List(_)))
}

/// Whether an argument's name says that its value is a credential. No plan marks those of a provider or a connection.
fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    let endings = ["password", "passphrase", "token", "clientsecret", "secretkey", "accesskey", "privatekey", "apikey"];
    endings.iter().any(|ending| name.ends_with(ending))
}

/// The values in an expression that are set under a credential's name, as in `{ password = "..." }`.
fn credentials_in(expression: &Node) -> impl Iterator<Item = &Node> {
    let entries = expression.all().into_iter().flat_map(Node::entries);
    entries.filter(|(key, _)| key.string().is_some_and(|key| is_credential(&key))).map(|(_, value)| value)
}

/// The strings that an expression can end up as, without those that it only compares or looks up.
fn results_of(expression: &Node) -> Vec<&Node> {
    match expression.bare() {
        choice @ Node { kind: Kind::Conditional, .. } => choice.children[1..].iter().flat_map(results_of).collect(),
        other => vec![other],
    }
}

/// The literals that the code gives to a sensitive variable, to `sensitive()` or to a credential. A plan has only those
/// in use today.
pub fn in_code(code: &Code) -> Secrets {
    let (mut expressions, mut credentials): (Vec<&Node>, Vec<&Node>) = Default::default();
    for (path, module) in code.modules() {
        for name in module.declared_names().filter(|name| name.starts_with("var.")) {
            if module.block(name).is_some_and(|variable| variable.is_true("sensitive")) {
                expressions.extend(code.definition(&Symbol::new(path, name)).iter().map(|value| value.node));
            }
        }
        for (_, block) in module.blocks().filter(|(file, _)| !file.kind.is_downloaded) {
            expressions.extend(block.nodes().into_iter().filter_map(|node| node.argument_of("sensitive")));
            let is_credential_variable =
                block.kind == "variable" && block.labels.iter().any(|name| is_credential(name));
            for argument in block.all().into_iter().flat_map(|block| &block.arguments) {
                let is_named = is_credential(&argument.name) || (is_credential_variable && argument.name == "default");
                let values = credentials_in(&argument.value).chain(is_named.then_some(&argument.value));
                credentials.extend(values.flat_map(results_of));
            }
        }
    }
    let mut secrets = Secrets::default();
    let literals = expressions.into_iter().flat_map(Node::all).chain(credentials);
    for template in literals {
        let Kind::Template(texts) = &template.kind else { continue };
        // Each line, and each piece between interpolations, is looked for by itself.
        let pieces = texts.iter().flat_map(|text| template.slice(text.clone()).lines()).map(str::trim);
        for piece in pieces.filter(|piece| piece.len() >= SHORTEST_LITERAL) {
            secrets.add_whole(&Value::Text(piece.into()));
        }
    }
    secrets
}
