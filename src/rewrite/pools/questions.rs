//! What the rest of the program asks about a pool's code.

use std::collections::BTreeSet;
use std::path::Path;

use super::draft::Draft;
use super::pool::{Form, Pool, PoolCode};
use super::sources::Sources;
use super::{multiples, retired};
use crate::code::{Kind, Node};

impl Pool {
    /// The names of the blocks that walk its list.
    pub fn blocks(&self, draft: &Draft) -> Vec<String> {
        PoolCode::new(draft, self).map(|code| code.walks.into_keys().collect()).unwrap_or_default()
    }

    /// The names of the blocks whose number of instances is a multiple of its size.
    pub fn multiples(&self, draft: &Draft) -> Vec<String> {
        PoolCode::new(draft, self).map(|code| multiples::blocks(&code)).unwrap_or_default()
    }

    /// The code of the list of its keys, in the order of its list. Each begins with `=`, so that none is read as JSON.
    pub fn keys_expression(&self, draft: &Draft) -> Option<String> {
        let walk = PoolCode::new(draft, self)?.walk();
        let (names, key) = match walk.form {
            Form::Loop(Node { kind: Kind::For(names, _), children, .. }) => (names.join(", "), children[1].code()),
            Form::Set => ("key".into(), "key"),
            _ => ("key, value".into(), "key"),
        };
        Some(format!("try([for {names} in (\n{}\n) : \"=${{(\n{key}\n)}}\"], [])", walk.list.code()))
    }

    /// The variable or local value that lists its retired members, such as `local.retired_servers`.
    pub fn retired_list(&self, draft: &Draft) -> Option<String> {
        retired::list_of(&PoolCode::new(draft, self)?)
    }

    /// Whether a list of the module in `folder` loses an item when one of the pool's members leaves.
    pub fn shortens(&self, draft: &Draft, folder: &Path, list: &Node) -> bool {
        PoolCode::new(draft, self)
            .is_some_and(|code| Sources::of(draft, code.folder, [code.walk().list]).shrinks(draft, folder, list))
    }

    /// Whether an expression is the pool's own list, or a part of the way to it.
    pub fn walks(&self, draft: &Draft, list: &Node) -> bool {
        PoolCode::new(draft, self).is_some_and(|code| {
            let mut values = code.locals_behind(code.walk().list.all()).into_values().flat_map(Node::all);
            values.any(|value| value.spelling() == list.spelling())
        })
    }

    /// The other lists and blocks in which a member who leaves keeps an item, such as `var.passwords`.
    pub fn left_behind(&self, draft: &Draft) -> BTreeSet<String> {
        let Some(code) = PoolCode::new(draft, self) else { return BTreeSet::new() };
        let is_position = |index: &Node| {
            index.spelling() == "each.value.index"
                || index.bare().call("index").is_some()
                || (index.spelling() == "each.value" && self.keys.contains(&"1".into()))
        };
        let lookups = code
            .nodes()
            .into_iter()
            .flat_map(Node::lookups)
            .filter(|lookup| !lookup.wraps && is_position(lookup.index));
        let lists = lookups
            .map(|lookup| lookup.from.list)
            .filter(|list| !self.shortens(draft, code.folder, list) && !code.is_its_list(list));
        let mut names: BTreeSet<_> = lists.filter_map(|list| list.dotted()).collect();
        // A retired list reaches only the blocks that walk the list in the same way.
        let inputs: BTreeSet<_> = [code.walk().list]
            .into_iter()
            .chain(code.locals_behind(code.walk().list.all()).into_values())
            .flat_map(Node::all)
            .filter_map(Node::named_value)
            .map(|(name, _)| name)
            .collect();
        let walks_same_input = |name: &&String| {
            let amount = code.module.repetition(name).and_then(|repetition| repetition.collection());
            let is_input = |node: &Node| {
                node.dotted().is_some_and(|name| {
                    inputs.contains(&name)
                        && code.module.of_variable(node, "type").is_none_or(|kind| kind.code().contains('('))
                })
            };
            let is_retired = |node: &Node| node.dotted() == retired::list_of(&code);
            amount.is_some_and(|list| {
                code.is_made_from(list, is_input) && !code.is_made_from(list, is_retired) && !code.is_of_instances(list)
            })
        };
        names.extend(
            code.module
                .declared_names()
                .filter(|_| retired::list_of(&code).is_some())
                .filter(walks_same_input)
                .cloned(),
        );
        names
    }

    /// Whether any code searches for a member's position, numbers the members, or picks a member by a computed index.
    ///
    /// A retired list can help with those where entries do not, since it leaves every index as it is.
    pub fn has_indexes(&self, draft: &Draft) -> bool {
        PoolCode::new(draft, self).is_some_and(|code| {
            let picks = |node: &Node| {
                node.lookups().iter().any(|lookup| {
                    lookup.index.number().is_none() && !lookup.wraps && code.is_its_list(&lookup.from.list)
                })
            };
            let numbers = |node: &Node| match &node.kind {
                Kind::For(names, _) => {
                    let scope = code.scope_of_loop(names, &node.children[0]);
                    scope
                        .list
                        .and(scope.index)
                        .is_some_and(|index| node.children[1..].iter().any(|part| part.has_name(&index)))
                }
                _ => false,
            };
            code.nodes().iter().any(|node| node.call("index").is_some())
                || code.module.blocks().flat_map(|(_, block)| block.nodes()).any(|node| picks(node) || numbers(node))
        })
    }
}
