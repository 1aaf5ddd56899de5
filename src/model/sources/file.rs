//! One file of code, and what its name says of it.

use std::fmt::Write;

use hcl_edit::expr::{Expression, TraversalOperator};
use hcl_edit::structure::{Block, Body};

use super::{MovedBlock, Position};
use crate::base::text::escape::quoted;
use crate::model::address::{ModulePath, Target};
use crate::model::order::Step;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Engine {
    Terraform,
    OpenTofu,
}

#[derive(Clone, Copy, Default)]
pub struct FileKind {
    pub is_json: bool,
    /// `.tofu` or `.tofu.json`.
    pub is_tofu: bool,
    pub is_override: bool,
    /// In a module that `init` has fetched, and may fetch again.
    pub is_downloaded: bool,
}

pub struct SourceFile {
    pub name: String,
    pub kind: FileKind,
    /// Without a byte-order mark.
    pub text: String,
    /// Its spans are byte ranges of `text`, unless the file is JSON.
    pub body: Body,
    /// The line that each of the body's blocks begins on.
    lines: Vec<usize>,
}

impl FileKind {
    /// The name without its extensions, and the kind. `None` if no engine reads a file of this name.
    pub fn of(name: &str) -> Option<(&str, Self)> {
        let native = name.strip_suffix(".json");
        let (stem, extension) = native.unwrap_or(name).rsplit_once('.')?;
        let kind = Self {
            is_json: native.is_some(),
            is_tofu: extension == "tofu",
            is_override: stem == "override" || stem.ends_with("_override"),
            is_downloaded: false,
        };
        (matches!(extension, "tf" | "tofu") && !name.starts_with('.')).then_some((stem, kind))
    }
}

impl SourceFile {
    /// `starts` has the offset in `text` of each of the body's blocks.
    pub fn new(name: String, kind: FileKind, text: String, body: Body, starts: &[usize]) -> Self {
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let lines = starts.iter().map(|start| line_ends.partition_point(|end| end < start) + 1).collect();
        Self { name, kind, text, body, lines }
    }

    /// Each top-level block, with its index in the body.
    pub(super) fn blocks(&self) -> impl Iterator<Item = (usize, &Block, Position)> {
        let blocks = self.body.iter().enumerate().filter_map(|(at, part)| Some((at, part.as_block()?)));
        blocks.zip(&self.lines).map(|((at, block), &line)| (at, block, Position { file: self.name.clone(), line }))
    }

    /// As if the file were in the root module.
    pub(super) fn moved_blocks(&self) -> impl Iterator<Item = MovedBlock> {
        let blocks = self.blocks().filter(|(_, block, _)| block.has_ident("moved") && !block.is_labeled());
        blocks.filter_map(|(_, block, position)| {
            let end = |name| target(&block.body.get_attribute(name)?.value);
            let step = Step { from: end("from")?, to: end("to")? };
            Some(MovedBlock { module: ModulePath::default(), step, position, is_downloaded: self.kind.is_downloaded })
        })
    }
}

/// The address that an end of a `moved` block spells.
fn target(end: &Expression) -> Option<Target> {
    let traversal = end.as_traversal()?;
    let mut parts = vec![traversal.expr.as_variable()?.as_str().to_owned()];
    for operator in &traversal.operators {
        match operator.value() {
            TraversalOperator::GetAttr(name) => parts.push(name.as_str().to_owned()),
            TraversalOperator::LegacyIndex(index) => write!(parts.last_mut()?, "[{}]", index.value()).ok()?,
            TraversalOperator::Index(Expression::String(key)) => write!(parts.last_mut()?, "[{}]", quoted(key)).ok()?,
            TraversalOperator::Index(index) => write!(parts.last_mut()?, "[{}]", index.as_number()?.as_u64()?).ok()?,
            _ => return None,
        }
    }
    // `resource.` may come before the type.
    if parts.len() % 2 == 1 && parts.len() >= 3 && parts[parts.len() - 3] == "resource" {
        parts.remove(parts.len() - 3);
    }
    parts.join(".").parse().ok()
}
