//! One file of code or of variable values, and what its name says about it.

use std::fmt;
use std::sync::Arc;

use super::block::{Argument, Block};
use super::part::Part;
use super::{json, parser};
use crate::base::text::escape::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Engine {
    Terraform,
    OpenTofu,
}

#[derive(Clone, Copy, Default)]
pub struct FileKind {
    pub is_json: bool,
    /// Whether it ends in `.tofu` or `.tofu.json`, which only OpenTofu reads.
    pub is_tofu: bool,
    pub is_override: bool,
    /// Whether `init` has fetched it or Terragrunt has generated it, so that an edit of it would be lost.
    pub is_downloaded: bool,
    /// Whether it holds values and no blocks, as a `.tfvars` file does.
    pub holds_values: bool,
    pub part: Part,
}

#[derive(Clone)]
pub struct File {
    /// The path as it is shown to the user.
    pub name: String,
    pub kind: FileKind,
    /// The content, without a byte-order mark.
    pub text: Arc<str>,
    pub blocks: Vec<Block>,
    /// The arguments outside any block, which a variable file consists of.
    pub arguments: Vec<Argument>,
    /// The `inputs` of a Terragrunt unit, with the computed ones too.
    pub inputs: Option<Block>,
    line_ends: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Position {
    pub file: String,
    pub line: usize,
}

impl FileKind {
    /// The name without its extensions, and the kind. `None` if no engine reads code from a file of this name.
    pub fn of(name: &str) -> Option<(&str, Self)> {
        let native = name.strip_suffix(".json");
        let (stem, extension) = native.unwrap_or(name).rsplit_once('.')?;
        let kind = Self {
            is_json: native.is_some(),
            is_tofu: extension == "tofu",
            is_override: stem == "override" || stem.ends_with("_override"),
            ..Self::default()
        };
        (matches!(extension, "tf" | "tofu") && !name.starts_with('.')).then_some((stem, kind))
    }
}

impl File {
    /// The error gives the line and the cause. It quotes nothing, since code may hold secrets.
    pub fn parse(name: String, kind: FileKind, text: &str) -> Result<Self, String> {
        let text: Arc<str> = text.into();
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let body = if kind.is_json { json::parse_file(&text, kind) } else { parser::parse_file(&text) };
        let file = Self { name, kind, text, blocks: Vec::new(), arguments: Vec::new(), inputs: None, line_ends };
        match body {
            Ok(Block { blocks, arguments, .. }) => Ok(Self { blocks, arguments, ..file }.narrowed()),
            Err(error) => Err(format!("line {}: {}", file.position(error.offset).line, error.cause)),
        }
    }

    pub fn position(&self, offset: usize) -> Position {
        Position { file: self.name.clone(), line: self.line_ends.partition_point(|end| *end < offset) + 1 }
    }

    /// The top-level blocks of one type.
    pub fn blocks_of<'f>(&'f self, kind: &'f str) -> impl Iterator<Item = &'f Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    /// Its `backend` or `cloud` block.
    pub fn backend(&self) -> Option<&Block> {
        self.blocks_of("terraform").find_map(|settings| settings.nested("backend").or(settings.nested("cloud")))
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", printable(&self.file), self.line)
    }
}
