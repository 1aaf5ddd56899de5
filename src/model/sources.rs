//! The `.tf` files of a configuration: their texts, their blocks and expressions, and where each of those is.

use std::fmt;

use hcl_edit::Span;
use hcl_edit::structure::{Block, Body};
use rustc_hash::FxHashMap;

use super::address::{Address, Key, ModulePath, Segment, Target};
use super::order;
use super::plan::Plan;
use crate::base::text::escape::printable;

#[derive(Default)]
pub struct Sources {
    files: Vec<SourceFile>,
    pub moved: Vec<MovedBlock>,
    /// Of resources and module calls, without keys.
    positions: FxHashMap<Target, Position>,
}

/// One file. The spans in `body` are byte ranges of `text`.
pub struct SourceFile {
    /// The module that it belongs to, without keys.
    module: ModulePath,
    name: String,
    text: String,
    body: Body,
    line_ends: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: String,
    pub line: usize,
}

pub struct MovedBlock {
    /// The module that holds the block, without keys. Its addresses are relative to that.
    pub module: ModulePath,
    pub step: order::Step,
    pub position: Position,
}

impl Sources {
    pub fn add(&mut self, file: SourceFile) {
        for block in file.body.blocks() {
            if let Some(target) = file.declared_by(block) {
                self.positions.insert(target, file.position(block));
            }
            self.moved.extend(file.moved_block(block));
        }
        self.files.push(file);
    }

    /// Whether OpenTofu is told to encrypt.
    pub fn has_encryption(&self) -> bool {
        let mut settings = self.files.iter().flat_map(|file| file.body.get_blocks("terraform"));
        settings.any(|block| block.body.has_blocks("encryption"))
    }

    /// Whether it declares every resource and module that the plan's root module has.
    pub fn is_source_of(&self, plan: &Plan) -> bool {
        let root = &plan.configuration.root;
        let resources = root
            .resources
            .keys()
            .cloned()
            .map(|(type_name, name)| Target::Resource(Address::of_block(ModulePath::default(), type_name, name)));
        let calls =
            root.calls.keys().map(|name| Target::Module([Segment { name: name.clone(), key: Key::None }].into()));
        !self.positions.is_empty() && resources.chain(calls).all(|block| self.positions.contains_key(&block))
    }

    /// The instance's `resource` block, or else the innermost module call around it that is at hand.
    pub fn position(&self, address: &Address) -> Option<&Position> {
        let block = address.block();
        let calls = block.module_prefixes().rev().map(|path| Target::Module(path.into()));
        [Target::Resource(block.clone())].into_iter().chain(calls).find_map(|target| self.positions.get(&target))
    }

    /// The block that brought the object at `from` to where the plan has it.
    pub fn block_moving(&self, from: &Address) -> Option<&MovedBlock> {
        self.moved.iter().find(|block| block.covers(&block.step.from, from))
    }
}

impl SourceFile {
    pub fn new(module: ModulePath, name: String, text: String, body: Body) -> Self {
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Self { module, name, text, body, line_ends }
    }

    /// The path of each module that it calls, with the call's `source`.
    pub fn module_calls(&self) -> impl Iterator<Item = (ModulePath, &str)> {
        self.body.blocks().filter_map(|block| match self.declared_by(block)? {
            Target::Module(path) => Some((path, block.body.get_attribute("source")?.value.as_str()?)),
            Target::Resource(_) => None,
        })
    }

    /// As it is written. The parser does not print every escape back.
    fn text_of(&self, part: &impl Span) -> Option<&str> {
        self.text.get(part.span()?)
    }

    fn position(&self, block: &Block) -> Position {
        let start = block.ident.span().or_else(|| block.span()).map_or(0, |span| span.start);
        Position { file: self.name.clone(), line: self.line_ends.partition_point(|&end| end < start) + 1 }
    }

    fn declared_by(&self, block: &Block) -> Option<Target> {
        match (block.ident.as_str(), block.labels.as_slice()) {
            ("resource", [type_name, name]) => Some(Target::Resource(Address::of_block(
                self.module.clone(),
                type_name.as_str().into(),
                name.as_str().into(),
            ))),
            ("module", [name]) => {
                let call = Segment { name: name.as_str().into(), key: Key::None };
                Some(Target::Module(self.module.iter().cloned().chain([call]).collect()))
            }
            _ => None,
        }
    }

    fn moved_block(&self, block: &Block) -> Option<MovedBlock> {
        if !block.has_ident("moved") || block.is_labeled() {
            return None;
        }
        let end = |name| self.text_of(&block.body.get_attribute(name)?.value)?.parse().ok();
        let step = order::Step { from: end("from")?, to: end("to")? };
        Some(MovedBlock { module: self.module.clone(), step, position: self.position(block) })
    }
}

impl MovedBlock {
    /// Whether `end`, which is the block's `from` or `to`, names `address`.
    pub fn covers(&self, end: &Target, address: &Address) -> bool {
        match Target::Resource(address.clone()).within(&self.module) {
            Some(Target::Resource(relative)) => end.covers(&relative),
            _ => false,
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", printable(&self.file), self.line)
    }
}
