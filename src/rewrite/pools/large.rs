//! Keeps the plans of a large pool quick.
//!
//! Terraform evaluates a `for_each` again for each instance, so a loop there takes time in the square of the pool's
//! size. So does a search through the pool for each member. Each such expression moves into a local value, which is
//! evaluated once. With 1,000 members, that makes a plan about four times as quick.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::draft::{Draft, Edits, arguments_of};
use super::numbers::replaced;
use super::pool::{Form, Pool, PoolCode};
use crate::code::Node;
use crate::rewrite::names::take;

/// A smaller pool plans quickly enough, and its code is easier to read without these local values.
const FEWEST_MEMBERS: usize = 100;

pub fn with_quick_lookups(draft: &Draft, pool: &Pool) -> Option<Draft> {
    let code = PoolCode::new(draft, pool).filter(|_| pool.keys.len() >= FEWEST_MEMBERS)?;
    let locals = std::cell::RefCell::new((IndexMap::<String, String>::new(), draft.taken_names(code.folder, "local.")));
    let local = |value: String, name: String| {
        let (by_value, taken): &mut (_, BTreeSet<_>) = &mut locals.borrow_mut();
        format!("local.{}", by_value.entry(value).or_insert_with(|| take(&[name], taken)))
    };
    let mut edits = Edits::default();
    for (file, block, argument) in arguments_of(code.module) {
        let scopes = [code.scope_of_block(block)];
        let walk = block.name().and_then(|name| code.walks.get(&name)).filter(|walk| walk.is_in_block);
        let quicker = |node: &Node| match walk.map(|walk| walk.form) {
            Some(Form::Loop(for_each)) if std::ptr::eq(for_each, node) => {
                Some(local(node.code().into(), format!("{}_by_key", code.label())))
            }
            _ if code.position(node, &scopes).is_some() => {
                let positions = format!("{{ for index, key in {} : key => index }}", node.call("index")?[0].code());
                let is_key = |key: &Node| {
                    code.walk().key_of("each.value").is_some_and(|code| code == key.code()) || key.code() == "each.key"
                };
                is_key(&node.children[1])
                    .then(|| format!("{}[each.key]", local(positions, format!("{}_positions", code.label()))))
            }
            _ => {
                let [keys, key] = node.call("contains")? else { return None };
                let block = keys.argument_of("keys").filter(|block| code.is_block(block))?.code();
                let label = block.rsplit('.').next()?;
                let exists = local(format!("{{ for key in keys({block}) : key => true }}"), format!("{label}_exists"));
                Some(format!("can({exists}[{}])", key.argument_of("tostring").unwrap_or(key).code()))
            }
        };
        edits.set(file, argument, &replaced(&argument.value, &quicker));
    }
    let locals: Vec<_> = locals.into_inner().0.into_iter().map(|(value, name)| (name, value)).collect();
    let (file, first) = code.module.blocks().find(|(_, block)| code.has_block(block)).filter(|_| !locals.is_empty())?;
    edits.add(
        file,
        [file.declare(&locals, &["# These are worked out once, and not again for each member.".into()], first)],
    );
    draft.edited(edits)
}
