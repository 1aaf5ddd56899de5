//! Rewrites one expression so that it keeps its value after the conversion.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::Items;
use super::members::Members;
use crate::code::{Kind, Lookup, Node, Step, block_named};

/// Why an expression cannot be rewritten, and what the user can do about it.
pub type Obstacle = (String, &'static str);

pub struct Rewriter<'r> {
    pub converted: &'r BTreeMap<String, Members<'r>>,
    /// The block that the expression is in, if that is converted.
    pub current: Option<&'r Members<'r>>,
    /// Only a resource is sure to be evaluated after all the members that it refers to have been planned.
    pub is_in_resource: bool,
    /// The blocks whose length the expression's block takes. An index into such a block counts only existing instances.
    pub measured: BTreeSet<String>,
    /// The variables of the loops around the expression, each with its new name.
    pub bound: Vec<(String, String)>,
    pub obstacle: Option<Obstacle>,
}

impl<'r> Rewriter<'r> {
    pub fn new(converted: &'r BTreeMap<String, Members<'r>>) -> Self {
        let (measured, bound) = Default::default();
        Self { converted, current: None, is_in_resource: false, measured, bound, obstacle: None }
    }

    /// The code of a whole argument, which needs none of the parentheses that a part would.
    pub fn argument(&mut self, value: &Node) -> String {
        let code = self.code(value);
        match Node::parse(&code).filter(|_| value.call("element").is_some()) {
            Some(new) if matches!(new.kind, Kind::Parentheses) => new.children[0].code().into(),
            _ => code,
        }
    }

    pub fn code(&mut self, node: &Node) -> String {
        if let Some(code) = self.replacement(node) {
            self.check_visible(node, &code);
            return code;
        }
        let (depth, mut is_first) = (self.bound.len(), true);
        let code = node.with(node.span.clone(), node.parts(), |part| {
            let code = self.code(part);
            if let (Kind::For(names, _), true) = (&node.kind, std::mem::take(&mut is_first)) {
                self.bound.extend(names.iter().map(|name| (name.clone(), name.clone())));
            }
            code
        });
        self.bound.truncate(depth);
        match node.kind {
            Kind::Name => self.bound.iter().rfind(|(old, _)| *old == code).map_or(code, |(_, new)| new.clone()),
            _ => code,
        }
    }

    /// The new code of a node that uses a converted block or `count.index`. `None` if only its parts may change.
    fn replacement(&mut self, node: &Node) -> Option<String> {
        if let Some(members) = node.argument_of("length").and_then(|list| self.members(&list.as_list().list)) {
            let is_whole = node.children[0].bare().splat().is_none();
            return Some(if is_whole { node.code().into() } else { format!("length({})", members.block.name) });
        }
        if let Some(code) = node.lookups().iter().find_map(|lookup| self.rewritten_lookup(node, lookup)) {
            return Some(code);
        }
        if let Some((members, splat)) = node.splat().and_then(|splat| Some((self.members(&splat.list)?, splat))) {
            return Some(members.in_order(&self.steps(node, splat.each)) + &self.steps(node, splat.rest));
        }
        if let Some(members) = self.members(node) {
            return Some(members.in_order(""));
        }
        let current = self.current?;
        if let Some([map, key]) = node.call("lookup") {
            return self.is_current_entry(map, key).then(|| "each.value".into());
        }
        self.is_current_index(node).then(|| current.position())
    }

    /// The new code of `list[index]`, where the list is a converted block or the index is `count.index`.
    fn rewritten_lookup(&mut self, node: &Node, lookup: &Lookup<'_>) -> Option<String> {
        let (list, is_current_index) = (&lookup.from.list, self.is_current_index(lookup.index.bare()));
        let mut may_be_missing = None;
        let item = match (self.members(list), self.current) {
            (Some(members), Some(current)) if is_current_index && members.group.number == current.group.number => {
                // `element()` did not fail on a member that `import` has not planned. It did on a block that is off.
                if lookup.wraps && !self.is_in_resource && members.is_on_whenever(current) {
                    may_be_missing = Some(&members.block.name);
                }
                format!("{}[each.key]", members.block.name)
            }
            (Some(members), _) => {
                // `element()` wraps around the members that exist, so it must go on taking a list of those.
                if lookup.wraps && !self.is_in_resource {
                    return None;
                }
                let index = self.code(lookup.index);
                // In `length(R) > 0 ? R[0] : null`, the test shows only that some member exists. The list's first
                // member may still be new, so the index must go on counting the existing ones.
                if self.measured.contains(&members.block.name) {
                    format!("{}[{index}]", members.in_order(""))
                } else {
                    format!("{}[{}]", members.block.name, members.key_at(&index, lookup.wraps))
                }
            }
            (None, Some(_))
                if !lookup.wraps && lookup.from.each.is_empty() && self.is_current_entry(list, lookup.index) =>
            {
                "each.value".into()
            }
            (None, Some(current)) if is_current_index => {
                current.current_item(list).filter(|_| self.is_unbound(list))?.into()
            }
            _ => return None,
        };
        let item = item + &self.steps(node, lookup.from.each);
        if let Some(name) = may_be_missing {
            return Some(format!("(contains(keys({name}), each.key) ? {item} : null)"));
        }
        // A splat would reach over whatever follows it.
        let item = if lookup.from.each.iter().any(Step::is_splat) { format!("({item})") } else { item };
        Some(item + &self.steps(node, lookup.from.rest))
    }

    /// Whether `map[key]` is the entry that the instance was made for.
    fn is_current_entry(&self, map: &Node, key: &Node) -> bool {
        let Some(current) = self.current.filter(|current| current.items == Items::Entries) else { return false };
        let is_current_key = |lookup: &Lookup<'_>| {
            lookup.is_of_whole_item()
                && self.is_current_index(lookup.index.bare())
                && current.current_item(&lookup.from.list) == Some("each.key")
        };
        current.group.list().is_some_and(|list| list.spelling() == map.spelling())
            && self.is_unbound(map)
            && key.bare().lookups().iter().any(is_current_key)
    }

    /// The code of an entry of `depends_on` or `replace_triggered_by`, where a key is a constant or `each.key`.
    /// A constant key is never written, since it would fail once that member has left.
    pub fn reference(&mut self, node: &Node, is_dependency: bool) -> String {
        if matches!(node.kind, Kind::List) {
            return node.with(node.span.clone(), node.parts(), |entry| self.reference(entry, is_dependency));
        }
        let lookups = node.lookups();
        let Some((members, lookup)) =
            lookups.iter().find_map(|lookup| Some((self.members(&lookup.from.list)?, lookup)))
        else {
            if self.current.is_some() && node.has_name("count") {
                self.obstruct("it picks an instance by count.index from a block that keeps its count", TRIGGER);
            }
            return node.code().into();
        };
        let name = &members.block.name;
        // Terraform waits for all instances of a block in any case.
        if is_dependency {
            return name.clone();
        }
        if self.is_current_index(lookup.index)
            && self.current.is_some_and(|current| current.group.number == members.group.number)
        {
            return format!("{name}[each.key]{}", self.steps(node, lookup.from.rest));
        }
        let problem =
            format!("it picks an instance of {name} by its position, and a key would fail once that member leaves");
        self.obstruct(&problem, TRIGGER);
        node.code().into()
    }

    fn steps(&mut self, node: &Node, steps: &[Step]) -> String {
        node.with_steps(steps, |index| self.code(index))
    }

    fn members(&self, node: &Node) -> Option<&'r Members<'r>> {
        self.converted.get(&block_named(node)?).filter(|_| self.is_unbound(node))
    }

    fn is_current_index(&self, node: &Node) -> bool {
        self.current.is_some() && node.is_count_index() && self.is_unbound(node)
    }

    fn is_unbound(&self, node: &Node) -> bool {
        !self.bound.iter().any(|(name, _)| node.has_name(name))
    }

    /// New code must not use a name, such as `each`, that a loop around it has taken.
    fn check_visible(&mut self, old: &Node, code: &str) {
        let is_hiding = |(name, new): &&(String, String)| {
            let roots =
                |code: &str| code.matches(&format!("{name}.")).count() + code.matches(&format!("{name}[")).count();
            name == new
                && matches!(name.as_str(), "each" | "local" | "var" | "data" | "module")
                && roots(code) > roots(old.code())
        };
        if let Some((name, _)) = self.bound.iter().find(is_hiding) {
            self.obstruct(
                &format!("its loop variable hides `{name}`, which the new code needs"),
                "Rename the variable, and convert again.",
            );
        }
    }

    fn obstruct(&mut self, problem: &str, advice: &'static str) {
        self.obstacle.get_or_insert((problem.into(), advice));
    }
}

const TRIGGER: &str = "replace_triggered_by takes no key but a constant or each.key. Name the whole block there, or a terraform_data whose input is the value to watch. Apply that, and convert again.";
