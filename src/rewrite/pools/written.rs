//! Finds where a value is written for one instance of a module, in one environment.

use super::draft::Root;
use super::pool::Numbered;
use super::sources::Written;
use crate::address::{Key, ModulePath, Segment};
use crate::code::{Kind, Node, Step, Symbol, block_named, blocks_in_path};

/// This ends values that refer to each other in a circle.
const MAX_DEPTH: usize = 32;
/// The functions whose result has one item for each item of their arguments, or for some of those.
const PASSING: [&str; 14] = [
    "coalescelist",
    "compact",
    "concat",
    "distinct",
    "keys",
    "length",
    "merge",
    "range",
    "reverse",
    "sort",
    "tolist",
    "tomap",
    "toset",
    "values",
];

/// An expression, and the module instance in which its references are resolved.
#[derive(Clone)]
pub struct Located<'d> {
    pub module: ModulePath,
    /// If the expression is in a module call, this is the key of the call's instance and the call's `for_each`.
    each: Option<(Key, Written<'d>)>,
    pub written: Written<'d>,
}

/// A list or a map that is written out.
pub struct Collection<'d> {
    pub written: Written<'d>,
    /// If only its first items are used, this is the number that says how many.
    pub limit: Option<Written<'d>>,
}

impl Root {
    /// An argument of a block in one instance of a module.
    pub fn argument<'d>(&'d self, module: &[Segment], block: &str, name: &str) -> Option<Located<'d>> {
        let (file, _, argument) =
            self.code.module(&Symbol::new(module, block).module)?.written_argument(block, name)?;
        Some(Located { module: module.into(), each: None, written: Written { file, argument, node: &argument.value } })
    }

    /// The value that a variable or a local value has in one instance of a module.
    pub fn value_of<'d>(&'d self, module: &[Segment], name: &str) -> Option<Located<'d>> {
        let set =
            self.assignments(module, name, self.variable_files.len()).pop().filter(|_| !self.is_given(module, name))?;
        let (outer, calls) = module.split_at(set.module.len());
        let for_each = |call: &Segment| {
            Some((call.key.clone(), self.argument(outer, &format!("module.{}", call.name), "for_each")?.written))
        };
        let written = Written { file: set.file, argument: set.argument, node: &set.argument.value };
        Some(Located { module: outer.into(), each: calls.first().and_then(for_each), written })
    }

    /// Follows a reference, such as `local.by_stage[terraform.workspace].names`, to the expression that it stands for.
    fn resolved<'d>(&'d self, value: &Located<'d>, depth: usize) -> Option<Located<'d>> {
        let (node, depth) = (value.written.node.bare(), depth.checked_sub(1)?);
        let (mut found, steps) = match (node.named_value(), &value.each) {
            (Some((name, steps)), _) => (self.value_of(&value.module, &name)?, steps),
            (_, Some((key, for_each))) if node.leading_names().starts_with(&["each", "value"]) => {
                let map = self.resolved(
                    &Located { module: value.module.clone(), each: None, written: for_each.clone() },
                    depth,
                )?;
                (map.inner(map.written.node.entry(key.name()?)?), &node.steps()[1..])
            }
            _ if node.children.first().is_some_and(|head| matches!(head.bare().kind, Kind::Object))
                && !node.steps().is_empty() =>
            {
                (value.inner(&node.children[0]), node.steps())
            }
            _ => return Some(value.inner(node)),
        };
        for step in steps.iter().take_while(|step| !step.is_splat()) {
            let object = self.resolved(&found, depth)?;
            found = object.inner(object.written.node.entry(&self.name_in(value, step, depth)?)?);
        }
        self.resolved(&found, depth)
    }

    /// The name of the entry that a step takes.
    fn name_in(&self, value: &Located<'_>, step: &Step, depth: usize) -> Option<String> {
        step.field().or_else(|| match step.index()?.dotted()?.as_str() {
            "terraform.workspace" => Some(self.workspace.clone()),
            "each.key" => Some(value.each.as_ref()?.0.name()?.to_string()),
            name => self.resolved(&self.value_of(&value.module, name)?, depth)?.written.node.string(),
        })
    }

    /// The written lists and maps whose items become the items of a collection, one for one.
    pub fn collections_behind<'d>(&'d self, value: &Located<'d>) -> Vec<Collection<'d>> {
        self.collections_within(value, MAX_DEPTH)
    }

    fn collections_within<'d>(&'d self, value: &Located<'d>, depth: usize) -> Vec<Collection<'d>> {
        let Some((value, depth)) = self.resolved(value, depth).zip(depth.checked_sub(1)) else { return Vec::new() };
        let node = value.written.node;
        let behind = |nodes: &'d [Node]| {
            nodes.iter().flat_map(|node| self.collections_within(&value.inner(node), depth)).collect()
        };
        match (&node.kind, &node.children[..]) {
            (Kind::List | Kind::Object, _) => vec![Collection { written: value.written.clone(), limit: None }],
            // A key that is made from a position would pass to the next item.
            (Kind::For(..), _) if Numbered::of(node).is_some_and(|numbered| numbered.key.lookups().is_empty()) => {
                Vec::new()
            }
            (Kind::For(..), parts) => behind(&parts[..1]),
            (Kind::Conditional, parts) => behind(&parts[1..]),
            (Kind::Call(function), lists) if PASSING.contains(&function.as_str()) => behind(lists),
            (Kind::Call(function), [list, _, end]) if function == "slice" => {
                let limit = self
                    .resolved(&value.inner(end), depth)
                    .map(|end| end.written)
                    .filter(|end| end.node.number().is_some());
                let lists: Vec<_> = behind(std::slice::from_ref(list));
                lists.into_iter().map(|list| Collection { limit: limit.clone(), ..list }).collect()
            }
            _ => {
                let is_whole_block = |name: &String| block_named(&node.as_list().list).as_ref() == Some(name);
                let for_each = blocks_in_path(node)
                    .find(is_whole_block)
                    .and_then(|block| self.argument(&value.module, &block, "for_each"));
                for_each.map(|for_each| self.collections_within(&for_each, depth)).unwrap_or_default()
            }
        }
    }
}

impl<'d> Located<'d> {
    fn inner(&self, node: &'d Node) -> Self {
        Self { written: self.written.inner(node), ..self.clone() }
    }
}
