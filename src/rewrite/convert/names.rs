//! Names for new local values and loop variables.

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

/// The name for one item of a list, such as `policy` for `policies`.
pub fn singular(list: &str) -> Option<String> {
    let stem = ["_list", "_set", "_map"].iter().find_map(|ending| list.strip_suffix(ending));
    let plural = stem.unwrap_or(list);
    let endings = [("ies", "y"), ("sses", "ss"), ("xes", "x"), ("ches", "ch"), ("shes", "sh"), ("ss", "ss"), ("s", "")];
    let one = endings.iter().find_map(|(many, one)| Some(format!("{}{one}", plural.strip_suffix(many)?)));
    one.or(stem.map(Into::into)).filter(|one| one != list && !one.is_empty())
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
