//! Whether a commit holds all that a list is made from. Anything else has today's value, and may have had another.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::text::words::contains_words;
use crate::code::{FileKind, Kind, Node, Symbol, child};
use crate::model::address::Segment;
use crate::system::sources::normalise;
use crate::system::terraform::sandbox::Sandbox;
use crate::system::terraform::workspace::Workspace;

pub struct Inputs<'i> {
    pub workspace: &'i Workspace,
    pub copy: &'i Sandbox<'i>,
    /// The files that the commit has.
    pub committed: &'i BTreeSet<PathBuf>,
    /// Whether the copy lacks a file of today.
    pub is_removed: &'i dyn Fn(&Path) -> bool,
}

impl Inputs<'_> {
    /// The name of the first thing from outside git that the expression takes a value from.
    pub fn outside_git(&self, module: &[Segment], expression: &Node) -> Option<String> {
        let (mut waiting, mut seen) = (vec![(module.to_vec(), expression)], BTreeSet::new());
        let code = &self.copy.sources;
        while let Some((module, expression)) = waiting.pop() {
            let nodes = expression.all();
            if nodes.iter().filter_map(|node| file_read_by(node)).any(|path| !self.is_committed(&module, path.code())) {
                return Some("a file".into());
            }
            let references = nodes.into_iter().rev().map(Node::leading_names);
            for names in references.filter(|names| seen.insert((module.clone(), names.clone()))) {
                match names[..] {
                    [kind @ ("var" | "local"), name, ..] => {
                        if module.is_empty() && self.is_set_outside(kind, name) {
                            return Some(format!("{kind}.{name}"));
                        }
                        let value = code.value_behind(&module, kind, name);
                        waiting.extend(value.map(|value| (value.module.to_vec(), value.node)));
                    }
                    ["module", call, output, ..] => {
                        let values = code.definition(&Symbol::new(&child(&module, call), format!("output.{output}")));
                        waiting.extend(values.into_iter().map(|value| (value.module.to_vec(), value.node)));
                    }
                    ["module", _] | ["data" | "ephemeral", _, ..] => {
                        return Some(names[..names.len().min(3)].join("."));
                    }
                    _ => {}
                }
            }
        }
        None
    }

    /// `kind` is `var` or `local`. A file that so much as mentions the name counts.
    fn is_set_outside(&self, kind: &str, name: &str) -> bool {
        let Some(root) = self.copy.folder_of(&[]) else { return true };
        let is_read = |path: &PathBuf| {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let stem = file.trim_end_matches(".json");
            stem == "terraform.tfvars" || stem.ends_with(".auto.tfvars") || FileKind::of(&file).is_some()
        };
        let beside = std::fs::read_dir(&root).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_read);
        let is_outside = |path: &PathBuf| {
            let is_committed = self.committed.contains(&path.canonicalize().unwrap_or_else(|_| path.clone()));
            !is_committed && !self.committed.contains(path) && !(self.is_removed)(path)
        };
        let mut files: Vec<PathBuf> = beside.filter(is_outside).collect();
        for named in self.workspace.variable_files() {
            // An absolute path leads out of the copy, to today's file.
            files.extend(Some(normalise(&root.join(&named))).filter(|path| named.is_absolute() || is_outside(path)));
        }
        let mentions =
            |path| std::fs::read(path).is_ok_and(|text| contains_words(&String::from_utf8_lossy(&text), name));
        (kind == "var" && self.workspace.is_given(name)) || files.iter().any(mentions)
    }

    /// `path` is the code of a function's argument.
    fn is_committed(&self, module: &[Segment], path: &str) -> bool {
        let path = path.trim_matches('"');
        let (base, rest) = match path.strip_prefix("${path.module}/") {
            Some(rest) => (module, rest),
            None => (&[][..], path.strip_prefix("${path.root}/").unwrap_or(path)),
        };
        let is_there = |folder: PathBuf| self.committed.contains(&normalise(&folder.join(rest)));
        Path::new(rest).is_relative() && self.copy.folder_of(base).is_some_and(is_there)
    }
}

/// The path that a call such as `file()` or `templatefile()` reads.
fn file_read_by(node: &Node) -> Option<&Node> {
    let Kind::Call(function) = &node.kind else { return None };
    node.children.first().filter(|_| function.starts_with("file") || function == "templatefile")
}
