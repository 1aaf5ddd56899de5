//! Replaces a position with the member's key or item wherever that gives the same value. No input changes.
//!
//! | Old, where `p` is `index(var.names, each.key)` | New |
//! | --- | --- |
//! | `element(concat(var.names, [""]), p)` | `each.value` |
//! | `local.ids[p]`, with `ids` being the ids of the pool's block `R` | `R[each.key].id` |
//! | `local.ips[p]`, with `ips = [for i, name in var.names : …]` | `local.ips[each.key]`, and `ips` becomes a map |
//! | `"web-${p + 1}"`, where the keys are made in that way | `each.key` |

use std::collections::BTreeMap;

use super::draft::{Draft, Edits, uses_of};
use super::loops::{over_members, tested_block};
use super::pool::{Numbered, Pool, PoolCode, Scope, any_uses, layers, loop_with};
use super::sources::Sources;
use crate::code::{Kind, Lookup, Loop, Node, split_switch};

/// Each round may uncover more to simplify, as `R[var.names[local.positions[p]]]` does.
const MAX_ROUNDS: usize = 6;
/// A longer expression is not repeated in place of the local value that holds it.
const MAX_INLINED: usize = 50;

struct Simplifier<'s> {
    pool: &'s PoolCode<'s>,
    sources: Sources<'s>,
    /// How the keys are made from the positions, if they are.
    numbered: Option<&'s Numbered<'s>>,
    keeps_list: bool,
    /// Whether the code at hand may be evaluated before all instances exist. That of a resource is not.
    may_miss_members: bool,
    scopes: Vec<Scope>,
    /// For each local value that members index by their position: the list of each such member.
    indexed: BTreeMap<String, Vec<String>>,
    /// The local values that become maps, each with the list that gives it its keys.
    maps: BTreeMap<String, String>,
}

/// `numbered` says how the keys were made from the positions, if they were. `keeps_list` says that the list will keep
/// the items of members who leave.
pub fn simplify(draft: &Draft, pool: &Pool, numbered: Option<&Numbered<'_>>, keeps_list: bool) -> Draft {
    let mut draft = draft.clone();
    for _ in 0..MAX_ROUNDS {
        let Some(code) = PoolCode::new(&draft, pool) else { break };
        let sources = Sources::of(&draft, code.folder, [code.walk().list]);
        let (may_miss_members, scopes, indexed, maps) = Default::default();
        let mut simplifier =
            Simplifier { pool: &code, sources, numbered, keeps_list, may_miss_members, scopes, indexed, maps };
        // The first pass finds the local values that are only ever indexed by a member's position.
        let mut edits = simplifier.edits();
        if simplifier.choose_maps() {
            edits = simplifier.edits();
        }
        let Some(next) = Some(edits).filter(|edits| !edits.is_empty()).and_then(|edits| draft.edited(edits)) else {
            break;
        };
        draft = next;
    }
    draft
}

impl Simplifier<'_> {
    fn edits(&mut self) -> Edits {
        let mut edits = Edits::default();
        let holders: Vec<_> = self.sources.holders.iter().map(|(_, name)| name.clone()).collect();
        for (file, block, argument) in self.pool.arguments_near(self.pool.module, &holders) {
            // The list itself is not simplified, since it is what the positions refer to.
            if self.sources.holder_set_by(file, argument).is_some() {
                continue;
            }
            self.scopes = vec![self.pool.scope_of_block(block)];
            self.may_miss_members = block.kind != "resource";
            let list = self.maps.get(&format!("local.{}", argument.name)).filter(|_| block.kind == "locals");
            let map = list.and_then(|list| self.as_map(argument.value.bare(), list));
            edits.set(file, argument, &map.unwrap_or_else(|| self.code(&argument.value)));
        }
        edits
    }

    /// Returns whether there are any.
    fn choose_maps(&mut self) -> bool {
        for (name, lists) in std::mem::take(&mut self.indexed) {
            let is_only_indexed =
                lists.len() == uses_of(self.pool.module, &name) && lists.iter().all(|list| *list == lists[0]);
            let map = self.pool.module.local_named(&name).and_then(|value| self.as_map(value.bare(), &lists[0]));
            if is_only_indexed && map.is_some() && self.pool.draft.may_change(self.pool.folder, &name) {
                self.maps.insert(name, lists[0].clone());
            }
        }
        !self.maps.is_empty()
    }

    /// `[for i, name in LIST : VALUE]` as a map from each member's key. `list` has the members.
    fn as_map(&self, value: &Node, list: &str) -> Option<String> {
        let (Kind::For(names, _), [collection, item]) = (&value.kind, &value.children[..]) else { return None };
        let scope = self.pool.scope_of_loop(names, collection);
        let is_same_list = self.pool.last_name_of(collection).is_some_and(|name| name.code() == list);
        let name = match scope.item.filter(|name| item.has_name(name)) {
            Some(name) => is_same_list.then_some(name)?,
            None => self.pool.item_name(value.code()),
        };
        let (key, index) = (self.pool.walk().key_of(&name)?, scope.index.map(|index| index + ", ").unwrap_or_default());
        Some(format!("{{ for {index}{name} in {list} : {key} => {} }}", item.code()))
    }

    fn code(&mut self, node: &Node) -> String {
        if let Kind::For(names, _) = &node.kind {
            return over_members(self.pool, node, self.may_miss_members)
                .unwrap_or_else(|| self.code_of_loop(node, names));
        }
        let mut replacement = node.lookups().iter().find_map(|lookup| self.lookup(node, lookup));
        replacement = replacement.or_else(|| self.key_in_place_of(node));
        replacement.unwrap_or_else(|| node.with_parts(|part| self.code(part)))
    }

    /// A loop over the positions becomes one over the items, where that lets its code do without the position.
    fn code_of_loop(&mut self, node: &Node, names: &[String]) -> String {
        let collection = &node.children[0];
        let mut scope = self.pool.scope_of_loop(names, collection);
        let mut parts = vec![self.code(collection)];
        let measured = collection.argument_of("range").and_then(|size| self.pool.module.through_locals(size).last());
        if let Some(list) =
            measured.and_then(|size| size.argument_of("length")).filter(|list| self.is_list_of_items(list))
            && scope.list.is_some()
        {
            (scope.item, parts[0]) = (Some(self.pool.item_name(node.code())), list.code().into());
        }
        self.scopes.push(scope.clone());
        parts.extend(node.children[1..].iter().map(|part| self.code(part)));
        self.scopes.pop();
        if parts[1..].iter().zip(&node.children[1..]).all(|(new, old)| new == old.code()) {
            return node.with(node.span.clone(), [collection].into_iter(), |_| self.code(collection));
        }
        let index = scope.index.filter(|index| scope.item.is_none() || any_uses(&parts[1..], index));
        loop_with(node, &Vec::from_iter(index.iter().chain(&scope.item).map(String::as_str)), parts)
    }

    /// Whether a loop over this list would go over the members' items.
    fn is_list_of_items(&self, list: &Node) -> bool {
        let is_named = |list| self.pool.last_name_of(list).map(Node::spelling);
        self.pool.walk().key_of("").is_some()
            && is_named(list).is_some()
            && is_named(list) == is_named(self.pool.walk().list)
    }

    fn lookup(&mut self, node: &Node, lookup: &Lookup<'_>) -> Option<String> {
        let list = &lookup.from.list;
        let item = if self.pool.is_block(list) {
            let key = self.scopes[0].item.as_ref().and_then(|item| self.pool.walk().key_of(item))?;
            (lookup.index.spelling() == key).then(|| format!("{}[each.key]", list.code()))?
        } else {
            let scope = self.scopes[self.pool.position(lookup.index, &self.scopes)?].clone();
            match self.item_of(list, lookup.index, &scope) {
                Some(item) => item,
                // The position in a list that shrinks with the pool is not the position that the key was made from.
                None if self.shrinks(list) => {
                    return Some(node.code().into());
                }
                None => return None,
            }
        };
        Some(
            item + &[lookup.from.each, lookup.from.rest]
                .map(|steps| node.with_steps(steps, |index| self.code(index)))
                .concat(),
        )
    }

    /// Whether a list loses an item when a member leaves.
    fn shrinks(&self, list: &Node) -> bool {
        match self.keeps_list {
            true => self.pool.is_of_instances(list),
            false => self.sources.shrinks(self.pool.draft, self.pool.folder, list),
        }
    }

    /// The code of the item that `list` has at a member's position.
    fn item_of(&mut self, list: &Node, position: &Node, scope: &Scope) -> Option<String> {
        let starts: Vec<_> = self.same_start(list).into_iter().map(Node::spelling).collect();
        let has_same_start = |other: &Node| self.same_start(other).iter().any(|list| starts.contains(&list.spelling()));
        if let Some([keys, wanted]) = position.bare().call("index") {
            if has_same_start(keys) {
                return Some(wanted.code().into());
            }
            let map = self.pool.module.through_locals(list).last()?.argument_of("values");
            if let Some((map, _)) = map.zip(keys.argument_of("keys")).filter(|(a, b)| a.spelling() == b.spelling()) {
                return Some(format!("{}[{}]", map.code(), wanted.code()));
            }
        }
        let walked = Node::parse(scope.list.as_ref()?)?;
        if has_same_start(&walked) && scope.item.is_some() && self.pool.walk().key_of("").is_some() {
            return scope.item.clone();
        }
        // The keys of the pool stay as they are when a member leaves, although positions have made them.
        let mut walked_lists = self.pool.walks.values().flat_map(|walk| layers(self.pool.module, walk.list));
        let holds_keys = !self.keeps_list && walked_lists.any(|layer| layer.spelling() == list.spelling());
        (!holds_keys).then(|| self.item_of_derived(list, position, scope, &walked))?
    }

    /// The same for a list that is made from the members one by one, such as `[for name in var.names : upper(name)]`.
    fn item_of_derived(&mut self, list: &Node, position: &Node, scope: &Scope, walked: &Node) -> Option<String> {
        let value = self.pool.module.through_locals(list).last()?;
        if value.argument_of("range").is_some_and(|size| self.pool.is_its_size(size)) {
            return Some(position.code().into());
        }
        let (Kind::For(names, Loop::List), [collection, item, filter @ ..]) = (&value.kind, &value.children[..]) else {
            return None;
        };
        let is_of_instances = |filter: &Node| tested_block(filter).is_some_and(|block| self.pool.is_block(block));
        let inner = self.pool.scope_of_loop(names, collection);
        if inner.list.is_none() || !filter.iter().all(is_of_instances) {
            return None;
        }
        let is_reference = matches!(item.kind, Kind::Name | Kind::Path(_));
        if let Some(name) = list.dotted().filter(|_| scope.is_block && !is_reference) {
            self.indexed
                .entry(name.clone())
                .or_default()
                .extend(self.pool.last_name_of(walked).map(|list| list.code().into()));
            if self.maps.contains_key(&name) {
                return Some(format!("{name}[each.key]"));
            }
        }
        let mut code = item.clone();
        if let Some(name) = inner.item.filter(|name| item.has_name(name)) {
            let [inner, outer] = [collection, walked].map(|list| self.pool.last_name_of(list).map(Node::spelling));
            code = Node::parse(&code.with_name_replaced(&name, scope.item.as_ref().filter(|_| inner == outer)?))?;
        }
        let code =
            inner.index.map_or_else(|| code.code().into(), |name| code.with_name_replaced(&name, position.code()));
        let needs_parentheses = matches!(item.kind, Kind::Conditional | Kind::Operation(_));
        (is_reference || item.code().len() <= MAX_INLINED)
            .then(|| if needs_parentheses { format!("({code})") } else { code })
    }

    /// A list, and the lists that begin with the same items: `L` for `slice(L, 0, n)`, and for `concat(L, [""])`.
    fn same_start<'n>(&'n self, list: &'n Node) -> Vec<&'n Node> {
        let mut all = vec![list.bare()];
        while let Some(&list) = all.last().filter(|_| all.len() < MAX_ROUNDS * 2) {
            let padded = list.call("concat").and_then(|lists| match lists {
                [first, Node { kind: Kind::List, .. }] => Some(first),
                _ => None,
            });
            let cut = list.call("slice").filter(|arguments| arguments.get(1).and_then(Node::number) == Some(0));
            let layer = layers(self.pool.module, list).get(1).copied().filter(|_| Numbered::of(list).is_none());
            let behind = layer.or(self.pool.module.local(list)).or(padded).or(cut.and_then(<[Node]>::first));
            let Some(behind) = behind.or_else(|| Some(split_switch(list)?.1)) else { break };
            all.push(behind.bare());
        }
        all
    }

    /// The member's key in place of an expression that makes that key from the position again.
    fn key_in_place_of(&self, node: &Node) -> Option<String> {
        let numbered = self.numbered?;
        let (position, scope) = node
            .all()
            .into_iter()
            .find_map(|inner| Some((inner.bare(), &self.scopes[self.pool.position(inner, &self.scopes)?])))?;
        let is_string = matches!(numbered.key.kind, Kind::Template(_)) || numbered.key.call("format").is_some();
        let member = if scope.is_block && is_string { "each.key".into() } else { scope.item.clone()? };
        let key = Node::parse(&numbered.key.with_name_replaced(numbered.index, position.code()))?;
        if key.spelling() == node.spelling() && !matches!(node.kind, Kind::Wrapped) {
            return Some(member);
        }
        // `"${var.stage}-web-${p}"` becomes `"${var.stage}-${each.key}"`.
        let text =
            key.code().strip_prefix('"')?.strip_suffix('"').filter(|_| matches!(node.kind, Kind::Template(_)))?;
        let code = node.code().replace(text, &format!("${{{member}}}"));
        (code != node.code()).then_some(code)
    }
}
