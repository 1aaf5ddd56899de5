//! Names for new variables, local values, fields and loop variables.

use std::collections::BTreeSet;

use crate::code::leading_identifier;

/// Words that mean something else at the start of an expression.
const RESERVED: &[&str] = &[
    "count",
    "data",
    "each",
    "else",
    "endfor",
    "endif",
    "ephemeral",
    "false",
    "for",
    "if",
    "in",
    "local",
    "module",
    "null",
    "path",
    "resource",
    "self",
    "terraform",
    "true",
    "var",
];

/// A member's name with more letters than this is cut to its last word.
const LONGEST_ITEM: usize = 14;
/// The labels that say nothing about what a block makes.
const EMPTY_LABELS: [&str; 3] = ["default", "main", "this"];
/// The beginnings of a list's name that say which members it has, and not what they are.
const STATES: [&str; 4] = ["active_", "all_", "enabled_", "sorted_"];
/// The words with which a name says that it is a number.
const NUMBER_WORDS: [&str; 14] =
    ["amount", "count", "desired", "how", "many", "n", "nb", "no", "num", "number", "of", "size", "total", "wanted"];
/// Words that are often counted, and whose plural ends in a plain `s`.
const NOUNS: [&str; 22] = [
    "agent",
    "attachment",
    "backend",
    "bucket",
    "card",
    "disk",
    "gateway",
    "group",
    "host",
    "instance",
    "machine",
    "node",
    "queue",
    "record",
    "replica",
    "route",
    "rule",
    "shard",
    "subnet",
    "vm",
    "volume",
    "zone",
];

/// The name for one item of a list, such as `policy` for `policies`.
pub fn singular(list: &str) -> Option<String> {
    let stem = ["_list", "_set", "_map"].iter().find_map(|ending| list.strip_suffix(ending));
    let plural = stem.unwrap_or(list);
    let endings = [
        ("indices", "index"),
        ("ies", "y"),
        ("us", "us"),
        ("dns", "dns"),
        ("sses", "ss"),
        ("xes", "x"),
        ("ches", "ch"),
        ("shes", "sh"),
        ("ss", "ss"),
        ("s", ""),
    ];
    let one = endings.iter().find_map(|(many, one)| Some(format!("{}{one}", plural.strip_suffix(many)?)));
    one.or(stem.map(Into::into)).filter(|one| one != list && !one.is_empty())
}

/// The last part of a reference: `names` for `var.names`.
fn last_word(reference: &str) -> &str {
    reference.rsplit('.').next().unwrap_or_default()
}

/// The name for one member of a pool. `list` is the reference to its list, and `label` is that of its block.
///
/// A loop repeats that name, so a long one is cut to its last word: `zone` for `var.private_subnet_zones`.
pub fn item_of(list: Option<&str>, label: &str) -> String {
    let list = list.map(last_word).map(|name| STATES.iter().find_map(|state| name.strip_prefix(state)).unwrap_or(name));
    let item = list.and_then(singular).map(|item| item.strip_suffix("_member").map_or(item.clone(), Into::into));
    let item = item.unwrap_or_else(|| if EMPTY_LABELS.contains(&label) { "member" } else { label }.into());
    let last = item.rsplit('_').next().filter(|last| item.len() > LONGEST_ITEM && !last.is_empty());
    last.filter(|last| leading_identifier(last) == *last).unwrap_or(&item).into()
}

/// The name for all the members of a pool, in the same way.
pub fn plural_of(list: Option<&str>, label: &str) -> String {
    let list = list.map(last_word).map(|name| STATES.iter().find_map(|state| name.strip_prefix(state)).unwrap_or(name));
    list.map_or_else(|| members_of(label), Into::into)
}

/// `servers` for `server`, and `web_members` for a word that has no obvious plural.
pub fn members_of(word: &str) -> String {
    match word {
        _ if EMPTY_LABELS.contains(&word) => "members".into(),
        _ if singular(word).is_some() => word.into(),
        _ if word.ends_with("er") || NOUNS.iter().any(|noun| word.ends_with(noun)) => format!("{word}s"),
        _ => format!("{word}_members"),
    }
}

/// The name for the list that takes the place of a number: `servers` for `server_count` or `num_servers`.
pub fn list_for_number(number: &str, label: &str) -> String {
    let stem = Vec::from_iter(number.split('_').filter(|word| !NUMBER_WORDS.contains(word))).join("_");
    members_of(if stem.is_empty() { label } else { &stem })
}

/// The field for the items of a list. `texts` has each item, if it is a plain string.
pub fn field_for_items(list: &str, texts: &[Option<String>]) -> String {
    let is_name = |text: &String| text.starts_with(char::is_alphabetic) && !text.contains(['/', ':', '@']);
    if texts.iter().flatten().next().is_some() && texts.iter().flatten().all(is_name) {
        return "name".into();
    }
    singular(last_word(list)).and_then(|item| Some(item.rsplit('_').next()?.into())).unwrap_or_else(|| "value".into())
}

/// The field for the items of a list that runs beside `members`: `ip` for `var.broker_ips` beside `var.brokers`.
pub fn field_for_list(list: &str, members: &str) -> String {
    let item = singular(last_word(list)).unwrap_or_else(|| last_word(list).into());
    let member = singular(last_word(members)).unwrap_or_default();
    let words = item.split('_').skip_while(|word| member.split('_').any(|shared| shared == *word));
    Some(Vec::from_iter(words).join("_"))
        .filter(|field| !field.is_empty() && leading_identifier(field) == field)
        .unwrap_or(item)
}

/// A loop variable that hides nothing that `code` refers to.
pub fn unused(wanted: &str, code: &str) -> String {
    let is_part = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let is_used = |name: &String| {
        code.match_indices(name.as_str()).any(|(at, _)| {
            let before = &code[..at];
            !before.ends_with(|c| is_part(c) || c == '.') && !code[at + name.len()..].starts_with(is_part)
        })
    };
    let others = ["item".to_owned()].into_iter().chain((2..).map(|number| format!("item{number}")));
    let mut names = (!wanted.is_empty() && leading_identifier(wanted) == wanted)
        .then(|| wanted.to_owned())
        .into_iter()
        .chain(others);
    names.find(|name| !RESERVED.contains(&name.as_str()) && !is_used(name)).unwrap_or_default()
}

/// Takes the first name in `wanted` that is free. If none is, it takes the last one with a number added.
pub fn take(wanted: &[String], taken: &mut BTreeSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{}_{number}", wanted[wanted.len() - 1]));
    wanted.iter().cloned().chain(numbered).find(|name| taken.insert(name.clone())).unwrap_or_default()
}
