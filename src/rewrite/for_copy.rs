//! Edits that are made in a private copy of the code only, so that its plan shows what is wanted.

use crate::base::splice::Edit;
use crate::base::text::escape::quoted;
use crate::code::outline::{Block, File};
use crate::code::syntax::Node;

/// What a plan of the real directory would see, where a copy would see something else.
pub struct Surroundings {
    /// The value of `path.cwd`.
    pub working_directory: String,
    /// How an absolute path begins in the copy, and how the same path really begins.
    pub path_prefixes: [String; 2],
    /// The value of `plantimestamp()`. Two plans can be compared only if they share it.
    pub timestamp: String,
}

impl Surroundings {
    /// A file without any of these words needs no edit.
    pub const WORDS: &[&str] = &["abspath", "cwd", "plantimestamp"];

    /// Makes the file's expressions independent of where the copy is, and of when it is planned.
    pub fn edits(&self, file: &File) -> Vec<Edit> {
        let arguments = file.blocks.iter().flat_map(Block::all).flat_map(|block| &block.arguments);
        let edited = arguments.map(|argument| (argument, self.code(&argument.value)));
        let changed = edited.filter(|(argument, code)| code != argument.value.code());
        changed.flat_map(|(argument, code)| file.set(argument, &code, "")).collect()
    }

    fn code(&self, node: &Node) -> String {
        if node.call("plantimestamp").is_some() {
            return quoted(&self.timestamp).to_string();
        }
        if node.dotted().is_some_and(|name| name == "path.cwd") {
            return quoted(&self.working_directory).to_string();
        }
        let code = node.with(node.span.clone(), node.parts(), |part| self.code(part));
        let [in_copy, real] = &self.path_prefixes;
        if node.call("abspath").is_some() {
            format!("replace({code}, {}, {})", quoted(in_copy), quoted(real))
        } else {
            code
        }
    }
}

/// A file without any of these words needs no edit from [`revealing_ignored_changes`].
pub const LIFECYCLE_WORDS: &[&str] = &["ignore_changes", "prevent_destroy"];

/// Empties `ignore_changes` in the blocks that `is_wanted` accepts, so that a plan shows what it hides.
///
/// A hidden change may force a replacement, so `prevent_destroy` is turned off in every block.
pub fn revealing_ignored_changes(file: &File, is_wanted: impl Fn(&Block) -> bool) -> Vec<Edit> {
    let mut edits = Vec::new();
    for block in &file.blocks {
        let ignored = block.lifecycle_setting("ignore_changes").filter(|_| is_wanted(block));
        edits.extend(ignored.map(|range| Edit { range, text: "[]".into() }));
        edits.extend(block.lifecycle_setting("prevent_destroy").map(|range| Edit { range, text: "false".into() }));
    }
    edits
}
