//! Makes a loop that numbers the pool's instances go over the pool's own list, where the number is a member's position.
//!
//! In `for i, web in aws_instance.web : var.ranges[i]`, `i` would count only the members that are left. Each of them
//! would then get the range of the one before it.

use super::pool::{PoolCode, loop_with};
use crate::code::{Kind, Loop, Node, Step};

/// A loop's collection, as a list that has one value for each item of the pool's list.
struct Derived {
    list: String,
    /// The code of the value for one item. `None` for a range, whose values are the positions.
    value: Option<String>,
    /// The test that the item's instance exists.
    filter: Option<String>,
}

/// The new code of a `for`. `None` if it numbers nothing that is made from the members.
///
/// `may_miss_members` says that it may be evaluated before all instances exist, as under `-target`.
pub fn over_members(pool: &PoolCode<'_>, node: &Node, may_miss_members: bool) -> Option<String> {
    let (Kind::For(names, _), [collection, parts @ ..]) = (&node.kind, &node.children[..]) else { return None };
    let index = names.first().filter(|index| parts.iter().any(|part| part.has_name(index)))?;
    let others = parts.iter().map(|part| part.with_name_replaced(&names[names.len() - 1], index));
    let item = pool.item_name(&Vec::from_iter(others).join(" "));
    let Derived { list, value, filter } =
        if names.len() == 2 { of_values(pool, collection, &item)? } else { of_range(pool, collection, &item)? };
    let (new_names, new_list) = ([index.clone(), item], Node::parse(&list)?);
    // In a loop over a set, the first variable is no position.
    let is_set = pool.module.through_locals(pool.list).any(|list| list.call("toset").is_some());
    pool.scope_of_loop(&new_names, &new_list).list.filter(|_| !is_set)?;

    let new_code = |part: &Node| match &value {
        Some(value) => part.with_name_replaced(&names[1], value),
        None => part.code().into(),
    };
    let parts = Vec::from_iter([list].into_iter().chain(parts.iter().map(new_code)));
    let filter = filter.filter(|_| may_miss_members);
    // Terraform 1.5 evaluates both sides of `&&`.
    let both = |new: &str, old: &str| format!("({new} ? {old} : false)");
    Some(filtered_loop(node, &[&new_names[0], &new_names[1]], parts, filter, both))
}

/// As [`loop_with`], for a loop that also skips the items that fail `filter`. `both` joins that with a filter that it has.
pub fn filtered_loop(
    node: &Node,
    names: &[&str],
    mut parts: Vec<String>,
    filter: Option<String>,
    both: impl Fn(&str, &str) -> String,
) -> String {
    let (Some(filter), Kind::For(_, kind)) = (filter, &node.kind) else { return loop_with(node, names, parts) };
    let last = parts.len() - 1;
    match kind {
        _ if node.filter().is_some() => parts[last] = both(&filter, &parts[last]),
        Loop::List | Loop::Map => parts[last] += &format!(" if {filter}"),
        Loop::Groups => return with_last_replaced(&loop_with(node, names, parts), "...", &format!("... if {filter}")),
        // The body goes inside `%{ if }` and `%{ endif }`, so that a `~` stays next to the text that it trims.
        Loop::Text => {
            parts[0] += &format!(" }}%{{ if {filter}");
            return with_last_replaced(&loop_with(node, names, parts), "endfor", "endif }%{ endfor");
        }
    }
    loop_with(node, names, parts)
}

fn with_last_replaced(code: &str, old: &str, new: &str) -> String {
    code.rsplit_once(old).map_or_else(|| code.into(), |(before, after)| format!("{before}{new}{after}"))
}

/// The block in `contains(keys(BLOCK), key)`, with which a converted splat leaves out the instances that do not exist yet.
pub fn tested_block(filter: &Node) -> Option<&Node> {
    filter.call("contains")?.first()?.argument_of("keys")
}

/// For `[for name in LIST : VALUE]` and `LIST[*].name`, also in a local value.
fn of_values(pool: &PoolCode<'_>, collection: &Node, item: &str) -> Option<Derived> {
    let values = pool.module.through_locals(collection).last().filter(|_| !pool.is_its_list(collection))?;
    if let Some(splat) = values.splat().filter(|splat| splat.rest.is_empty()) {
        let steps = values.with_steps(splat.each, |index| index.code().into());
        let value = Some(format!("{item}{steps}")).filter(|_| !splat.each.iter().any(Step::is_splat))?;
        return Some(Derived { list: splat.list.code().into(), value: Some(value), filter: None });
    }
    let (Kind::For(names, Loop::List), [list, value, filter @ ..]) = (&values.kind, &values.children[..]) else {
        return None;
    };
    let [name] = &names[..] else { return None };
    let has_all = filter.iter().all(|filter| tested_block(filter).is_some_and(|block| pool.is_block(block)));
    let code = value.with_name_replaced(name, item);
    let is_reference = matches!(value.kind, Kind::Name | Kind::Path(_)) && value.splat().is_none();
    has_all.then(|| Derived {
        list: list.code().into(),
        value: Some(if is_reference { code } else { format!("({code})") }),
        filter: filter.first().map(|filter| filter.with_name_replaced(name, item)),
    })
}

/// For `range(length(BLOCK))`.
fn of_range(pool: &PoolCode<'_>, collection: &Node, item: &str) -> Option<Derived> {
    let size = pool.module.through_locals(collection.bare().argument_of("range")?).last()?;
    let block = size.argument_of("length")?;
    let walk = pool.walks.get(block.code())?;
    let filter = format!("contains(keys({}), tostring({}))", block.code(), walk.key_of(item)?);
    Some(Derived { list: walk.list.dotted()?, value: None, filter: Some(filter) })
}
