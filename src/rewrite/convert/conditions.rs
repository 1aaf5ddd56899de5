//! Spells the conditions that can switch a block off, for the local value that holds its members.

use std::collections::BTreeSet;

use crate::code::{Kind, Module, Node, Switch};

/// The code of each condition, outermost first. Each is evaluated only if those before it are true.
///
/// `code_of` gives the new code of an expression of the module.
pub fn conditions_of(switches: &[Switch], module: &Module, mut code_of: impl FnMut(&Node) -> String) -> Vec<String> {
    let (mut conditions, mut known) = (Vec::<String>::new(), BTreeSet::new());
    for Switch { condition, is_on_when: on } in switches {
        // A block that counts another may repeat that block's switch, or a part of it.
        if !known.insert((condition.spelling(), *on)) {
            continue;
        }
        if *on {
            add_implied(condition, module, &mut known);
        }
        let is_loose = matches!(condition.kind, Kind::Operation(_)) && !on;
        let is_split = condition.code().contains('\n') && matches!(condition.kind, Kind::Operation(_) | Kind::Path(_));
        let code = if is_loose || is_split { format!("({})", code_of(condition)) } else { code_of(condition) };
        let code = if *on { code } else { format!("!{code}") };
        // A local value that an operator makes is never null, and Terraform evaluates it in any case.
        let needs_no_guard =
            module.local(condition).is_some_and(|value| matches!(value.bare().kind, Kind::Operation(_)));
        match conditions.last_mut().filter(|_| needs_no_guard) {
            Some(last) if Node::parse(last).is_some_and(|last| matches!(last.kind, Kind::Operation("||"))) => {
                *last = format!("({last}) && {code}");
            }
            Some(last) => *last += &format!(" && {code}"),
            None => conditions.push(code),
        }
    }
    conditions
}

/// Notes what else is true wherever `condition` is: both sides of an `&&`, and the value of a local value.
fn add_implied(condition: &Node, module: &Module, known: &mut BTreeSet<(String, bool)>) {
    let condition = condition.bare();
    let sides = condition.children.iter().filter(|_| matches!(condition.kind, Kind::Operation("&&")));
    for part in sides.chain(module.local(condition)) {
        if known.insert((part.spelling(), true)) {
            add_implied(part, module, known);
        }
    }
}

/// `a ? (b ? on : off) : off`. Terraform 1.5 evaluates both sides of `a && b`, so `a` could not guard `b` against null.
pub fn nested(conditions: &[String], on: &str, off: &str) -> String {
    match conditions {
        [] => on.into(),
        [only] => format!("{only} ? {on} : {off}"),
        [first, rest @ ..] => format!("{first} ? ({}) : {off}", nested(rest, on, off)),
    }
}
