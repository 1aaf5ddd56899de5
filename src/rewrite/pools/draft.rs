//! The code and the variable files of the selected environments, with the edits that have been made so far.
//!
//! A rewrite is a row of small steps. Each step reads one draft, collects [`Edits`], and gets the next draft, in which
//! the changed files have been parsed again. Nothing is written to disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::address::ModulePath;
use crate::base::splice::{Edit, splice};
use crate::base::text::line_end;
use crate::code::{Argument, Block, Code, File, Module, Node, Symbol, leading_identifier};

#[derive(Clone)]
pub struct Draft {
    /// One for each selected environment, and then one for each run of a test.
    pub roots: Vec<Root>,
    /// Each module, by its real folder.
    modules: BTreeMap<PathBuf, Arc<Module>>,
    /// The text on disk of each file that has been edited, by the file's name.
    originals: BTreeMap<String, Arc<str>>,
    /// The words in the files that no plan reads, such as tests. A name among them must keep its meaning.
    unplanned_words: Arc<BTreeSet<String>>,
    /// Whether every variable must keep its name and its type.
    pub keeps_inputs: bool,
}

/// A root module, and where one environment gets the values of its variables.
#[derive(Clone, Default)]
pub struct Root {
    pub code: Code,
    /// The real folder of each module.
    pub folders: BTreeMap<ModulePath, PathBuf>,
    /// The folders of the modules that are for others to use too.
    pub published: BTreeSet<PathBuf>,
    /// Each has the last word over those before it.
    pub variable_files: Arc<[File]>,
    /// The names of the variable files that git ignores. Other people have their own copies of those.
    pub private_files: BTreeSet<String>,
    /// The variables that get their value from outside the files, as through `-var` or `TF_VAR_`.
    pub given: BTreeSet<String>,
    pub workspace: String,
    /// Whether it is a Terragrunt unit, whose root module other units may share.
    pub is_unit: bool,
    /// Whether it is a run of a test, which is never planned.
    pub is_test: bool,
}

/// A file before and after a change. Both texts are without a byte-order mark.
#[derive(PartialEq, Eq)]
pub struct NewText {
    pub name: String,
    pub old: String,
    pub new: String,
}

/// The edits of one step, by the name of their file.
#[derive(Default)]
pub struct Edits(BTreeMap<String, (Arc<str>, Vec<Edit>)>);

impl Draft {
    /// `unplanned` is the text of the files that no plan reads.
    pub fn new(mut roots: Vec<Root>, unplanned: &str, keeps_inputs: bool) -> Self {
        let mut modules = BTreeMap::new();
        for Root { code, folders, .. } in &mut roots {
            for (path, folder) in &*folders {
                let Some(module) = code.shared_module(path) else { continue };
                // Two roots may call one folder by different paths. Its files must have one name all the same.
                code.replace_module(path, modules.entry(folder.clone()).or_insert(module).clone());
            }
        }
        let words = unplanned.split(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter));
        let unplanned_words = Arc::new(words.map(leading_identifier).map(Into::into).collect());
        Self { roots, modules, originals: BTreeMap::new(), unplanned_words, keeps_inputs }
    }

    pub fn module(&self, folder: &Path) -> Option<&Module> {
        self.modules.get(folder).map(Arc::as_ref)
    }

    pub fn modules(&self) -> impl Iterator<Item = (&Path, &Module)> {
        self.modules.iter().map(|(folder, module)| (folder.as_path(), &**module))
    }

    /// Whether a file is one of the module in `folder`.
    pub fn declares_in(&self, folder: &Path, file: &File) -> bool {
        self.module(folder).is_some_and(|module| module.files.iter().any(|known| known.name == file.name))
    }

    /// Every call that leads to a folder: the index of its environment, its root, and the module's path there.
    pub fn calls_of<'d>(&'d self, folder: &Path) -> Vec<(usize, &'d Root, &'d ModulePath)> {
        let in_root = |(index, root): (usize, &'d Root)| {
            root.folders.iter().filter(move |(_, real)| *real == folder).map(move |(path, _)| (index, root, path))
        };
        self.roots.iter().enumerate().flat_map(in_root).collect()
    }

    /// Whether a module has callers that nobody here can see.
    pub fn is_published(&self, folder: &Path) -> bool {
        self.roots.iter().any(|root| root.published.contains(folder))
    }

    /// Whether a variable or a local value, such as `var.names`, may get another type or be removed.
    pub fn may_change(&self, folder: &Path, name: &str) -> bool {
        let is_editable = |module: &Module| {
            module.unreadable.is_empty() && module.written_block(name).is_none_or(|(file, _)| !file.kind.is_downloaded)
        };
        let is_fixed_input = name.starts_with("var.") && (self.keeps_inputs || self.is_published(folder));
        let word = name.split_once('.').map_or(name, |(_, word)| word);
        self.module(folder).is_some_and(is_editable) && !is_fixed_input && !self.unplanned_words.contains(word)
    }

    /// The names that a new variable or local value of this module must not take. `kind` is `var.` or `local.`.
    pub fn taken_names(&self, folder: &Path, kind: &str) -> BTreeSet<String> {
        let declared = self.module(folder).into_iter().flat_map(|module| module.names_after(kind));
        declared.map(Into::into).chain(self.unplanned_words.iter().cloned()).collect()
    }

    /// The next draft. `None` if two edits overlap, or if a file no longer parses.
    pub fn edited(&self, edits: Edits) -> Option<Self> {
        self.with_texts(&edits.into_texts()?)
    }

    /// The next draft, in which the files of these names have these texts. `None` if one of them has been downloaded.
    pub fn with_texts(&self, texts: &BTreeMap<String, String>) -> Option<Self> {
        let mut next = self.clone();
        let is_changed = |files: &[File]| files.iter().any(|file| texts.contains_key(&file.name));
        let mut parsed = |files: &[File]| -> Option<Vec<File>> {
            let parse = |file: &File| {
                let Some(text) = texts.get(&file.name) else { return Some(file.clone()) };
                next.originals.entry(file.name.clone()).or_insert_with(|| file.text.clone());
                File::parse(file.name.clone(), file.kind, text).ok().filter(|_| !file.kind.is_downloaded)
            };
            files.iter().map(parse).collect()
        };
        for module in next.modules.values_mut().filter(|module| is_changed(&module.files)) {
            *module = Arc::new(Module::new(parsed(&module.files)?, module.unreadable.clone()));
        }
        for root in &mut next.roots {
            if is_changed(&root.variable_files) {
                root.variable_files = parsed(&root.variable_files)?.into();
            }
            root.folders.iter().for_each(|(path, folder)| root.code.replace_module(path, next.modules[folder].clone()));
        }
        Some(next)
    }

    /// The draft with every `prevent_destroy` turned off, so that a plan of it shows all that it would destroy.
    pub fn without_prevent_destroy(&self) -> Self {
        let mut edits = Edits::default();
        for (file, block) in self.modules.values().flat_map(|module| module.blocks()) {
            edits.add(file, block.lifecycle_setting("prevent_destroy").map(|range| file.replace(range, "false")));
        }
        self.edited(edits).unwrap_or_else(|| self.clone())
    }

    /// The variables that take another kind of value than in `before`, or are gone. They may be in any module.
    pub fn changed_variables(&self, before: &Self) -> BTreeSet<Symbol> {
        let roots = before.roots.iter().zip(&self.roots).filter(|(old, _)| !old.is_test);
        roots.flat_map(|(old, new)| old.changed_variables(new)).collect()
    }

    /// The files that differ from those on disk.
    pub fn changes(&self) -> Vec<NewText> {
        let code = self.modules.values().flat_map(|module| &module.files);
        let files = code.chain(self.roots.iter().flat_map(|root| &*root.variable_files));
        let texts: BTreeMap<_, _> = files.map(|file| (&file.name, &file.text)).collect();
        let changed = self.originals.iter().filter(|(name, old)| texts[name] != *old);
        changed
            .map(|(name, old)| NewText { name: name.clone(), old: old.to_string(), new: texts[name].to_string() })
            .collect()
    }
}

impl Root {
    fn changed_variables(&self, new: &Self) -> Vec<Symbol> {
        // A variable without a type shows its kind by the first item of its value.
        let kind = |root: &Self, variable: &Symbol| {
            let first_item =
                root.value_of(&variable.module, &variable.name).and_then(|value| value.written.node.children.first());
            let fields = first_item.map(|item| item.entries().count());
            Some((root.code.declaration(variable)?.value("type").map(Node::spelling), fields))
        };
        let is_edited = |(path, module): &(&ModulePath, &Module)| {
            path.is_empty() || new.code.module(path).is_none_or(|new| !std::ptr::eq(new, *module))
        };
        let variables =
            self.code.modules().filter(is_edited).flat_map(|(path, module)| {
                module.names_after("var.").map(|name| Symbol::new(path, format!("var.{name}")))
            });
        variables.filter(|variable| kind(self, variable) != kind(new, variable)).collect()
    }
}

impl Edits {
    /// An edit that is there already is made once, since several environments may ask for the same one.
    pub fn add(&mut self, file: &File, edits: impl IntoIterator<Item = Edit>) {
        for edit in edits {
            let (_, known) = self.0.entry(file.name.clone()).or_insert_with(|| (file.text.clone(), Vec::new()));
            if !known.contains(&edit) {
                known.push(edit);
            }
        }
    }

    /// Gives an argument new code, if that differs from its old code.
    pub fn set(&mut self, file: &File, argument: &Argument, code: &str) {
        if code != argument.value.code() {
            self.add(file, file.set(argument, code, ""));
        }
    }

    /// The new text of each file, by its name. `None` if two edits overlap.
    pub fn into_texts(self) -> Option<BTreeMap<String, String>> {
        let mut texts = BTreeMap::new();
        for (name, (old, edits)) in self.0 {
            let mut new = splice(&old, with_removals_joined(edits)).ok()?;
            let blank_line = line_end(&old).repeat(2);
            while new.ends_with(&blank_line) && !old.ends_with(&blank_line) {
                new.truncate(new.len() - line_end(&old).len());
            }
            texts.insert(name, new);
        }
        Some(texts)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Two removals next to each other may both take the blank line between them.
fn with_removals_joined(mut edits: Vec<Edit>) -> Vec<Edit> {
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    edits.dedup_by(|later, earlier| {
        let overlaps = later.text.is_empty() && earlier.text.is_empty() && later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
        }
        overlaps
    });
    edits
}

/// Each argument of a module that holds a value, with its file and its top-level block.
pub fn arguments_of(module: &Module) -> impl Iterator<Item = (&File, &Block, &Argument)> {
    let blocks = module.blocks().filter(|(_, block)| !matches!(block.kind.as_str(), "moved" | "removed" | "terraform"));
    blocks.flat_map(|(file, top)| {
        top.all().into_iter().flat_map(|block| &block.arguments).map(move |argument| (file, top, argument))
    })
}

/// How often an expression refers to a variable or a local value, such as `var.names`.
pub fn uses_in(expression: &Node, name: &str) -> usize {
    expression.all().iter().filter(|node| node.named_value().is_some_and(|(used, _)| used == name)).count()
}

/// How often a whole module does so.
pub fn uses_of(module: &Module, name: &str) -> usize {
    arguments_of(module).map(|(.., argument)| uses_in(&argument.value, name)).sum()
}
