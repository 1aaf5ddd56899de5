//! Whether a commit holds all that a list is made from. Anything else has today's value, and may have had another.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::lists::list_of;
use crate::address::Segment;
use crate::base::text::words::contains_words;
use crate::code::{FileKind, Kind, Node, Symbol};
use crate::system::code::is_loaded_automatically;
use crate::system::code::normalise;
use crate::system::terraform::sandbox::{Content, Files, Sandbox};
use crate::system::terraform::workspace::Workspace;

pub struct Inputs<'i> {
    workspace: &'i Workspace,
    /// The sandbox that has the commit's code.
    sandbox: &'i Sandbox<'i>,
    /// The files that the commit has.
    committed: BTreeSet<PathBuf>,
    /// The text of each file that the root module reads, but that is today's and not the commit's.
    uncommitted: Vec<String>,
}

impl<'i> Inputs<'i> {
    /// `files` are those that turn the working tree into the commit.
    pub fn new(
        workspace: &'i Workspace,
        sandbox: &'i Sandbox<'i>,
        files: &Files,
        committed: BTreeSet<PathBuf>,
    ) -> Self {
        let root = sandbox.folder_of(&[]).unwrap_or_default();
        let is_read = |path: &PathBuf| {
            let is_code = FileKind::of(&path.file_name().unwrap_or_default().to_string_lossy()).is_some();
            is_code || is_loaded_automatically(path)
        };
        let is_uncommitted = |path: &PathBuf| {
            let is_committed =
                committed.contains(path) || path.canonicalize().is_ok_and(|real| committed.contains(&real));
            !is_committed && files.get(path) != Some(&Content::Removed)
        };
        let in_root = fs::read_dir(&root).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut paths: Vec<PathBuf> = in_root.filter(is_read).filter(is_uncommitted).collect();
        for named in workspace.variable_files() {
            // An absolute path leads out of the sandbox, to today's file.
            paths
                .extend(Some(normalise(&root.join(&named))).filter(|path| named.is_absolute() || is_uncommitted(path)));
        }
        let texts = paths.iter().filter_map(|path| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned()));
        Self { workspace, sandbox, uncommitted: texts.collect(), committed }
    }

    /// The name of something outside git that the list of `block` takes a value from, if there is any.
    pub fn outside_git(&self, block: &Symbol) -> Option<String> {
        let code = &self.sandbox.code;
        let list = list_of(code, block)?;
        let origins = code.origins(code.references(&block.module, &list), Symbol::is_plain_value);
        if let Some(outside) = origins.iter().find(|symbol| self.is_outside(symbol)) {
            return Some(outside.name.clone());
        }
        let mut values =
            origins.iter().filter(|symbol| symbol.is_plain_value()).flat_map(|symbol| code.definition(symbol));
        let reads_file = self.reads_uncommitted_file(&block.module, &list)
            || values.any(|value| self.reads_uncommitted_file(&value.module, value.node));
        reads_file.then(|| "a file".into())
    }

    fn is_outside(&self, symbol: &Symbol) -> bool {
        // It is enough that an uncommitted file mentions the name. An override file can set a local value too.
        let is_mentioned = |name: &str| self.uncommitted.iter().any(|text| contains_words(text, name));
        match symbol.name.split_once('.') {
            Some(("var", name)) if symbol.module.is_empty() => self.workspace.is_given(name) || is_mentioned(name),
            Some(("local", name)) if symbol.module.is_empty() => is_mentioned(name),
            Some(("data" | "ephemeral", _)) => true,
            // The order of `module.m[*].name` is that of another list, which has not been compared with the state.
            Some(("module", _)) => self.sandbox.code.repetition(symbol).is_some(),
            _ => false,
        }
    }

    /// Whether an expression calls a function such as `file()` or `templatefile()` on a file that the commit lacks.
    fn reads_uncommitted_file(&self, module: &[Segment], expression: &Node) -> bool {
        expression.all().into_iter().any(|node| {
            matches!(&node.kind, Kind::Call(function) if function.starts_with("file") || function == "templatefile")
                && node.children.first().is_some_and(|path| !self.is_committed(module, path.code()))
        })
    }

    /// `path` is the code of a function's argument, such as `"${path.module}/names.txt"`.
    fn is_committed(&self, module: &[Segment], path: &str) -> bool {
        let path = path.trim_matches('"');
        let (base, rest) = match path.strip_prefix("${path.module}/") {
            Some(rest) => (module, rest),
            None => (&[][..], path.strip_prefix("${path.root}/").unwrap_or(path)),
        };
        let is_there = |folder: PathBuf| self.committed.contains(&normalise(&folder.join(rest)));
        Path::new(rest).is_relative() && self.sandbox.folder_of(base).is_some_and(is_there)
    }
}
