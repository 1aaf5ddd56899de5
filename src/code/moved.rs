//! The `moved` blocks that the code already has.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::block::Block;
use super::file::{File, Position};
use super::node::Node;
use super::{Code, DEEPEST_MODULE};
use crate::address::{Address, ModulePath, Step, Target, without_keys};
use crate::base::text::escape::quoted;

#[derive(Clone)]
pub struct MovedBlock {
    /// The module that holds the block, without keys. The block's addresses are relative to that module.
    pub module: ModulePath,
    pub step: Step,
    pub position: Position,
    /// Where it begins in its file. In JSON, several may be on one line.
    pub start: usize,
    pub is_downloaded: bool,
}

/// The `from` or `to` of a `moved` block, and the module that holds the block.
pub type MovedEnd = (ModulePath, Target);

/// Every `from` or `to` that would name the address, in whichever module around it the block stands.
pub fn ends_naming(address: &Address) -> impl Iterator<Item = MovedEnd> {
    (0..=address.module.len()).flat_map(|depth| {
        let (module, relative) = (without_keys(&address.module[..depth]), address.in_module(depth, &[]));
        relative.covering_targets().map(|target| (module.clone(), target)).collect::<Vec<_>>()
    })
}

impl Code {
    /// Takes in the `moved` blocks of one file of `module`.
    pub fn add_moved(&mut self, module: &ModulePath, file: &File) {
        let step =
            |block: &Block| Some(Step { from: address(block.value("from")?)?, to: address(block.value("to")?)? });
        for (block, step) in file.blocks_of("moved").filter_map(|block| Some((block, step(block)?))) {
            let (position, is_downloaded) = (file.position(block.span.start), file.kind.is_downloaded);
            self.moved_by_source.entry((module.clone(), step.from.clone())).or_insert(self.moved.len());
            self.moved.push(MovedBlock {
                module: module.clone(),
                step,
                position,
                start: block.span.start,
                is_downloaded,
            });
        }
    }

    /// The block that moves the object at `from`. Where several do, Terraform takes the first.
    pub fn block_moving(&self, from: &Address) -> Option<&MovedBlock> {
        ends_naming(from).filter_map(|end| self.moved_by_source.get(&end)).min().map(|&first| &self.moved[first])
    }

    /// The blocks that any of these objects has yet to pass, on the way from its address in the state.
    ///
    /// With blocks from `a[0]` to `a["x"]` and from `a["x"]` to `a["y"]`, an object at `a[0]` needs both.
    pub fn blocks_ahead_of<'a>(&self, objects: impl Iterator<Item = &'a Address>) -> Vec<&MovedBlock> {
        let by_source = self
            .moved
            .iter()
            .enumerate()
            .into_group_map_by(|(_, block)| (block.module.clone(), block.step.from.clone()));
        let (mut waiting, mut seen, mut ahead) = (Vec::from_iter(objects.cloned()), BTreeSet::new(), BTreeMap::new());
        while let Some(address) = waiting.pop() {
            for &(index, block) in ends_naming(&address).filter_map(|end| by_source.get(&end)).flatten() {
                let (depth, Step { from, to }) = (block.module.len(), &block.step);
                let Some(next) = from.carry(to, &address.in_module(depth, &[])) else { continue };
                let next = next.in_module(0, &address.module[..depth]);
                ahead.insert(index, block);
                // Blocks that nest a module in itself would lead on for ever.
                if next.module.len() <= DEEPEST_MODULE && seen.insert(next.clone()) {
                    waiting.push(next);
                }
            }
        }
        ahead.into_values().collect()
    }

    /// Where an object must be for a `moved` block inside its new module to change its type, if there is such a block.
    ///
    /// For a move from `module.m[0].old_type.a` to `module.m["x"].new_type.a`, that is `module.m["x"].old_type.a`.
    pub fn before_type_block(&self, from: &Address, to: &Address) -> Option<Address> {
        let start = from.with_key(to.key.clone()).in_module(from.module.len(), &to.module);
        let block = self.block_moving(&start).filter(|_| from.type_name != to.type_name && from.module != to.module)?;
        (Target::Resource(to.resource()).within(&block.module)? == block.step.to).then_some(start)
    }
}

/// The address that an expression spells, with any spaces and comments in it.
fn address(expression: &Node) -> Option<Target> {
    let mut segments = vec![(*expression.bare().leading_names().first()?).to_owned()];
    for step in expression.bare().steps() {
        if let Some(name) = step.attribute() {
            segments.push(name.into());
        } else {
            let index = step.index()?;
            let key =
                index.string().map(|key| quoted(&key).to_string()).or_else(|| Some(index.number()?.to_string()))?;
            *segments.last_mut()? += &format!("[{key}]");
        }
    }
    // Terraform allows `resource.` before the type.
    if segments.len() % 2 == 1 && segments.len() >= 3 && segments[segments.len() - 3] == "resource" {
        segments.remove(segments.len() - 3);
    }
    segments.join(".").parse().ok()
}
