//! Whether a commit holds all that a list is made from. Anything else has today's value, and may have had another.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hcl_edit::expr::{Expression, FuncCall, Traversal};
use hcl_edit::visit::{Visit, visit_func_call, visit_traversal};

use super::lists::{code, names};
use crate::base::text::words::contains_words;
use crate::code::references::child;
use crate::model::address::{Segment, Target};
use crate::model::sources::FileKind;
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
    pub fn outside_git(&self, module: &[Segment], expression: &Expression) -> Option<String> {
        let (mut waiting, mut seen) = (vec![(module.to_vec(), expression)], BTreeSet::new());
        let sources = &self.copy.sources;
        while let Some((module, expression)) = waiting.pop() {
            let mut used = Used::default();
            used.visit_expr(expression);
            if used.files.iter().any(|path| !self.is_committed(&module, path)) {
                return Some("a file".into());
            }
            for reference in used.references.iter().filter(|&own| seen.insert((module.clone(), own.clone()))) {
                let names: Vec<&str> = reference.iter().map(String::as_str).collect();
                let argument = |call: &[Segment], name: &str| {
                    let argument = sources.block(&Target::Module(call.into()))?.get_attribute(name)?;
                    Some((call.split_last()?.1.to_vec(), &argument.value))
                };
                match names[..] {
                    ["var" | "local", name, ..] if module.is_empty() && self.is_set_outside(names[0], name) => {
                        return Some(names[..2].join("."));
                    }
                    ["var", name, ..] => waiting.extend(argument(&module, name)),
                    ["local", name, ..] => {
                        waiting.extend(sources.local(&module, name).map(|own| (module.clone(), own)))
                    }
                    ["module", name, output, ..] => {
                        let call = child(&module, name).to_vec();
                        waiting.extend(sources.output(&call, output).map(|own| (call.clone(), own)));
                    }
                    ["module", _] | ["data" | "ephemeral", ..] => return Some(names[..names.len().min(3)].join(".")),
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

#[derive(Default)]
struct Used {
    references: Vec<Vec<String>>,
    /// The first argument of each function that reads files.
    files: Vec<String>,
}

impl Visit for Used {
    fn visit_traversal(&mut self, node: &Traversal) {
        self.references.push(names(node).into_iter().map(str::to_owned).collect());
        visit_traversal(self, node);
    }

    fn visit_func_call(&mut self, node: &FuncCall) {
        if node.name.name.as_str().starts_with("file") || node.name.name.as_str() == "templatefile" {
            self.files.extend(node.args.get(0).map(code));
        }
        visit_func_call(self, node);
    }
}
