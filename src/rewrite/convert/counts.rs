//! A module's counted blocks, and what each `count` counts.

use std::collections::BTreeSet;

use crate::code::{
    Argument, Block, CountedBlock, File, Module, Node, Position, Repetition, block_named, blocks_in_path,
};

/// A block with `count`.
#[derive(Clone)]
pub struct Counted<'m> {
    /// As a reference spells it.
    pub name: String,
    pub(super) file: &'m File,
    pub(super) block: &'m Block,
    pub(super) count: &'m Argument,
    pub(super) repetition: Repetition<'m>,
}

impl Counted<'_> {
    pub fn position(&self) -> Position {
        self.file.position(self.count.name_start)
    }

    /// Whether it takes an instance of `other` by `count.index`.
    pub(super) fn picks_from(&self, other: &Counted<'_>) -> bool {
        self.block.lists_by_count_index().iter().any(|list| block_named(list).is_some_and(|name| name == other.name))
    }

    /// Whether its count is the length of `other`.
    pub(super) fn counts(&self, other: &Counted<'_>) -> bool {
        self.repetition.counted_block.as_ref().is_some_and(|counted| counted.name == other.name)
    }

    /// The block whose instances it counts, if nothing but that count makes it wait for the block.
    pub(super) fn awaited(&self) -> Option<&CountedBlock> {
        let values = self.block.values().into_iter().filter(|value| !std::ptr::eq(*value, &self.count.value));
        let named: BTreeSet<_> = values.flat_map(Node::all).flat_map(blocks_in_path).collect();
        self.repetition.counted_block.as_ref().filter(|counted| !named.contains(&counted.name))
    }

    /// The fields of its own item that it reads.
    pub(super) fn fields(&self) -> BTreeSet<String> {
        let list = self.repetition.collection().map(Node::spelling);
        let is_item = |node: &Node| {
            let mut picks = node.bare().lookups().into_iter();
            picks.any(|pick| {
                let is_whole = pick.from.each.is_empty() && pick.from.rest.is_empty();
                is_whole && pick.index.bare().is_count_index() && Some(pick.from.list.spelling()) == list
            })
        };
        let quoted = |node: &Node| node.code().trim_matches('"').to_owned();
        let mut fields = BTreeSet::new();
        for node in self.block.nodes() {
            let own = node
                .lookups()
                .into_iter()
                .filter(|pick| pick.index.bare().is_count_index() && Some(pick.from.list.spelling()) == list);
            fields.extend(own.filter_map(|pick| Some(pick.from.each.first()?.attribute()?.to_owned())));
            if let Some([item, field, ..]) = node.call("lookup") {
                fields.extend(is_item(item).then(|| quoted(field)));
            }
            let steps = node.steps().iter().enumerate().filter(|(at, _)| is_item(&node.before(*at)));
            fields.extend(
                steps.filter_map(|(_, step)| step.attribute().map(Into::into).or_else(|| step.index().map(quoted))),
            );
        }
        fields
    }
}

impl Module {
    /// In the order of the files.
    pub fn counted(&self) -> Vec<Counted<'_>> {
        let names = self.blocks().filter(|(file, _)| !file.kind.is_override).filter_map(|(_, block)| block.name());
        let counted = |name: String| {
            let (repetition, (file, block, count)) = (self.repetition(&name)?, self.written_argument(&name, "count")?);
            Some(Counted { name, file, block, count, repetition })
        };
        names.filter_map(counted).collect()
    }
}
