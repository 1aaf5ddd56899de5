//! Recognises the ways in which code takes one item, or every item, of a list.

use super::block::Block;
use super::node::{Node, Step, StepKind};

/// A splat and the steps around it, as in `list[*].each` or `list.*.each[rest]`.
pub struct Splat<'n> {
    pub list: Node,
    /// The steps that are applied to each item.
    pub each: &'n [Step],
    /// The steps that are applied to the result.
    pub rest: &'n [Step],
}

/// One item of a list, however that is spelled: `list[index]`, `list.*.each[index]` or `element(list[*].each, index)`.
pub struct Lookup<'n> {
    pub from: Splat<'n>,
    pub index: &'n Node,
    /// Whether the index starts again at the end of the list, as it does in `element()`.
    pub wraps: bool,
}

impl Lookup<'_> {
    /// Whether it takes the item at `count.index`.
    pub fn is_by_count_index(&self) -> bool {
        self.index.bare().is_count_index()
    }

    /// The steps that are applied to the item: `.name` in both `list[index].name` and `element(list[*].name, index)`.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.from.each.iter().chain(self.from.rest)
    }

    /// Whether it takes the whole item, and not a field of it.
    pub fn is_of_whole_item(&self) -> bool {
        self.steps().next().is_none()
    }
}

impl Block {
    /// Every place where the block takes an item of a list.
    pub fn lookups(&self) -> impl Iterator<Item = Lookup<'_>> {
        self.nodes().into_iter().flat_map(Node::lookups)
    }

    /// The lists of which the block takes the item at `count.index`.
    pub fn lists_by_count_index(&self) -> Vec<Node> {
        self.lookups().filter(Lookup::is_by_count_index).map(|lookup| lookup.from.list).collect()
    }
}

impl Step {
    /// Splits the steps after this splat into those for each item and those for the result.
    pub fn split_after_splat<'s>(&self, after: &'s [Self]) -> (&'s [Self], &'s [Self]) {
        let is_before_bracket = |step: &&Self| matches!(step.kind, StepKind::Attribute(_) | StepKind::LegacyIndex(_));
        after.split_at(match self.kind {
            StepKind::LegacySplat => after.iter().take_while(is_before_bracket).count(),
            _ => after.len(),
        })
    }
}

impl Node {
    /// The collection that `keys()`, `values()` or `tolist()` is called on. The result has one item for each of that
    /// collection's, in its order.
    pub fn listed_collection(&self) -> Option<&Self> {
        ["keys", "values", "tolist"].iter().find_map(|function| self.argument_of(function))
    }

    /// The first splat in a path.
    pub fn splat(&self) -> Option<Splat<'_>> {
        let at = self.steps().iter().position(Step::is_splat)?;
        let (each, rest) = self.steps()[at].split_after_splat(&self.steps()[at + 1..]);
        Some(Splat { list: self.before(at), each, rest })
    }

    /// The expression as a splat. `a[*].id` has an item for each of `a`, and any other list is a splat of itself.
    pub fn as_list(&self) -> Splat<'_> {
        let list = self.bare();
        let itself = || Splat { list: list.clone(), each: &[], rest: &[] };
        list.splat().filter(|splat| splat.rest.is_empty()).unwrap_or_else(itself)
    }

    /// Each way to read the expression as an item of a list. `a[0].b[1]` is an item of `a`, and also one of `a[0].b`.
    pub fn lookups(&self) -> Vec<Lookup<'_>> {
        if let Some([list, index]) = self.call("element") {
            return vec![Lookup { from: list.as_list(), index, wraps: true }];
        }
        let steps = self.steps();
        let before_splat = steps.iter().take_while(|step| !step.is_splat()).enumerate().filter_map(|(at, step)| {
            let (index, rest) = (step.index()?, &steps[at + 1..]);
            let from = match at {
                0 => Splat { rest, ..self.children[0].as_list() },
                _ => Splat { list: self.before(at), each: &[], rest },
            };
            Some(Lookup { from, index, wraps: false })
        });
        let after_splat = self.splat().and_then(|splat| {
            let (first, rest) = splat.rest.split_first()?;
            Some(Lookup { index: first.index()?, from: Splat { rest, ..splat }, wraps: false })
        });
        before_splat.chain(after_splat).collect()
    }
}
