//! Reads the files of `terraform test`, so that they are rewritten together with the code.
//!
//! An `assert` can use whatever its module declares, so it becomes a part of that module. A `run` gives the module its
//! variables, so it counts as one more root. No test is ever run, since a test may create real objects.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::address::ModulePath;
use crate::code::{Block, Code, Engine, File, FileKind, Module, Node, Part};
use crate::rewrite::pools::Root;
use crate::system::code::test_files::{find_tests, roots_of_test};
use crate::system::code::{
    automatic_variable_files, data_folder, is_local, module_folders, read_code, read_configuration, read_values,
};
use crate::system::files::folder_of;

#[derive(Default)]
pub struct TestRuns {
    pub roots: Vec<Root>,
    /// The test files that are rewritten.
    pub rewritten: BTreeSet<PathBuf>,
    /// A text with every name that must keep its meaning, since a test uses it where nothing is rewritten.
    pub fixed_text: String,
    /// The assertions about each module, by its real folder.
    assertions: BTreeMap<PathBuf, Vec<File>>,
}

impl TestRuns {
    /// Reads the tests of the modules in `folders`, and adds their assertions to `code`.
    pub fn add_to(code: &mut Code, folders: &BTreeMap<ModulePath, PathBuf>) -> Self {
        let (mut tests, mut paths) = (Self::default(), BTreeSet::new());
        let is_editable = |module: &Module| module.files.iter().any(|file| !file.kind.is_downloaded);
        let editable = folders.iter().filter(|(path, _)| code.module(path).is_some_and(is_editable));
        let editable: BTreeSet<_> = editable.map(|(_, folder)| folder).collect();
        editable.iter().for_each(|folder| find_tests(folder, &mut paths));
        for path in paths {
            if tests.add_file(&path).is_some() {
                tests.rewritten.insert(path);
                continue;
            }
            let variable_files = automatic_variable_files(folder_of(&path)).into_iter();
            let beside = variable_files.filter(|file| !editable.contains(&folder_of(file).to_owned()));
            for bytes in beside.chain([path.clone()]).filter_map(|file| fs::read(file).ok()) {
                tests.fixed_text += &(String::from_utf8_lossy(&bytes) + "\n");
            }
        }
        for (folder, assertions) in std::mem::take(&mut tests.assertions) {
            let calls: Vec<_> = folders.iter().filter(|(_, real)| **real == folder).map(|(path, _)| path).collect();
            let Some(module) = calls.first().and_then(|path| code.module(path)) else {
                assertions.iter().for_each(|file| tests.keep_names_in(file.blocks.iter().flat_map(Block::nodes)));
                continue;
            };
            let module = Arc::new(Module::new([module.files.clone(), assertions].concat(), module.unreadable.clone()));
            calls.into_iter().for_each(|path| code.replace_module(path, module.clone()));
        }
        tests
    }

    /// `None` if the file cannot be read, is JSON, or might be run from several folders.
    fn add_file(&mut self, path: &Path) -> Option<()> {
        let [root] = Vec::from_iter(roots_of_test(path))[..] else { return None };
        let whole = read_code(path, FileKind::default()).ok().filter(|_| path.extension() == Some("hcl".as_ref()))?;
        let part = |part| {
            let kind = FileKind { part, holds_values: matches!(part, Part::Variables(_)), ..FileKind::default() };
            File::parse(whole.name.clone(), kind, &whole.text).ok()
        };
        let folders = BTreeSet::from([root, folder_of(path)]);
        let automatic = folders.into_iter().flat_map(automatic_variable_files);
        let shared =
            automatic.map(|file| read_values(&file.canonicalize().ok()?).ok()).chain([part(Part::Variables(None))]);
        let shared: Vec<File> = shared.collect::<Option<_>>()?;

        let mut tested = BTreeMap::new();
        for (index, run) in whole.blocks_of("run").enumerate() {
            let source = run.tested_source();
            let folder = root.join(&source).canonicalize().ok().filter(|_| is_local(&format!("{source}/")));
            let is_first = !tested.contains_key(&source);
            let read = |folder: &PathBuf| read_configuration(folder, &data_folder(folder), Engine::OpenTofu);
            let code = &*tested.entry(source).or_insert_with(|| folder.as_ref().map(read));
            // The file's variables reach every module that it runs, and another module may need the old type.
            let reaches_other = |name: &&String| {
                folder.as_deref() != Some(root) && code.as_ref().is_none_or(|code| code.declares_variable(name))
            };
            let names = shared.iter().flat_map(|file| &file.arguments).map(|argument| &argument.name);
            self.fixed_text.extend(names.filter(reaches_other).map(|name| format!("{name}\n")));

            let others = run.blocks.iter().filter(|block| block.kind != "assert").flat_map(Block::nodes);
            self.keep_names_in(others.chain(run.arguments.iter().flat_map(|argument| argument.value.all())));
            let (Some(folder), Some(code)) = (folder, code) else { continue };
            if is_first {
                self.assertions.entry(folder).or_default().extend(part(Part::Assertions(index)));
            }
            let own = part(Part::Variables(Some(index))).filter(|file| !file.arguments.is_empty());
            if is_first || own.is_some() {
                let variable_files = shared.iter().cloned().chain(own).collect();
                let (folders, workspace) = (module_folders(code), "default".into());
                self.roots.push(Root {
                    code: code.clone(),
                    folders,
                    variable_files,
                    workspace,
                    is_test: true,
                    ..Root::default()
                });
            }
        }
        self.keep_names_in(whole.blocks.iter().filter(|block| block.kind != "run").flat_map(Block::nodes));
        Some(())
    }

    fn keep_names_in<'n>(&mut self, nodes: impl Iterator<Item = &'n Node>) {
        self.fixed_text.extend(nodes.filter_map(Node::named_value).map(|(name, _)| name + "\n"));
    }
}
