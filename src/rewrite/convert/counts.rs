//! A module's blocks that have a `count`, and how they use `count.index`.

use std::collections::BTreeSet;

use super::Refusal;
use crate::address::{Key, Segment, Target};
use crate::code::{
    Argument, Block, CountedBlock, File, Lookup, Module, Node, Position, Repetition, Step, block_named, blocks_in_path,
};

/// A block with `count`.
#[derive(Clone)]
pub struct Counted<'m> {
    /// The name as a reference spells it, such as `aws_instance.web`.
    pub name: String,
    module: &'m Module,
    /// The file and the block that set the count. If an override file sets it, these are the override's.
    pub(super) file: &'m File,
    pub block: &'m Block,
    pub count: &'m Argument,
    pub(super) repetition: Repetition<'m>,
}

impl Module {
    /// Its counted blocks, in the order of the files.
    pub fn counted(&self) -> Vec<Counted<'_>> {
        let names = self.blocks().filter(|(file, _)| !file.kind.is_override).filter_map(|(_, block)| block.name());
        let counted = |name: String| {
            let (repetition, (file, block, count)) = (self.repetition(&name)?, self.written_argument(&name, "count")?);
            Some(Counted { name, module: self, file, block, count, repetition })
        };
        names.filter_map(counted).collect()
    }
}

impl Counted<'_> {
    /// The number that it counts, without switches, and as the last local value on the way spells it.
    pub(super) fn amount(&self) -> &Node {
        self.module.through_locals(self.repetition.amount).last().unwrap_or(self.repetition.amount)
    }

    pub fn position(&self) -> Position {
        self.file.position(self.count.name_start)
    }

    /// The address of one of its instances, in one instance of its module.
    pub fn address(&self, module: &[Segment], key: Key) -> Target {
        self.block.address(module, key).expect("a counted block has a name")
    }

    /// `problem` goes on from the block's name, as in "has no count".
    pub(super) fn refuse(&self, problem: &str, advice: &str) -> Refusal {
        Refusal { block: Some(self.name.clone()), ..Refusal::at(self.position(), problem, advice) }
    }

    /// Whether it takes the instance of `other` at `count.index`.
    pub(super) fn takes_from(&self, other: &Counted<'_>) -> bool {
        self.block.lists_by_count_index().iter().any(|list| block_named(list).is_some_and(|name| name == other.name))
    }

    /// Whether its count is the length of `other`.
    pub(super) fn counts(&self, other: &Counted<'_>) -> bool {
        self.repetition.counted_block.as_ref().is_some_and(|counted| counted.name == other.name)
    }

    /// The block whose instances it counts, if nothing but that count makes Terraform create that block first.
    pub(super) fn awaited(&self) -> Option<&CountedBlock> {
        let values = self.block.values().into_iter().filter(|value| !std::ptr::eq(*value, &self.count.value));
        let named: BTreeSet<_> = values.flat_map(Node::all).flat_map(blocks_in_path).collect();
        self.repetition.counted_block.as_ref().filter(|counted| !named.contains(&counted.name))
    }

    /// The fields that it reads of its item in the counted list: `name` for `var.users[count.index].name`.
    pub(super) fn fields(&self) -> BTreeSet<String> {
        let list = self.repetition.collection().map(Node::spelling);
        let is_of_list = |lookup: &Lookup<'_>| lookup.is_by_count_index() && Some(lookup.from.list.spelling()) == list;
        let is_item =
            |node: &Node| node.bare().lookups().iter().any(|lookup| is_of_list(lookup) && lookup.is_of_whole_item());
        let mut fields = BTreeSet::new();
        for node in self.block.nodes() {
            fields.extend(
                node.lookups().into_iter().filter(is_of_list).filter_map(|lookup| lookup.steps().next()?.field()),
            );
            match (node.call("lookup"), &node.children[..]) {
                (Some([item, field, ..]), _) if is_item(item) => fields.extend(field.string()),
                // This is `element(list, count.index).name`.
                (None, [item]) if is_item(item) => fields.extend(node.steps().first().and_then(Step::field)),
                _ => {}
            }
        }
        fields
    }
}
