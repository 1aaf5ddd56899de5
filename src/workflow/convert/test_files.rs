//! Checks the files that a plan does not read: tests, and the code that only the other engine reads.
//!
//! A test's assertions and variables are rewritten with the code. A conversion that would break anything else in
//! these files is refused.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::evaluate::Evaluation;
use crate::address::{ModulePath, Segment};
use crate::base::text::words::contains_words;
use crate::code::origins::{Origin, Part};
use crate::code::{Argument, Block, Code, Engine, File, FileKind, Kind, Module, Node, Position, Step, Symbol, child};
use crate::rewrite::convert::{Group, Refusal};
use crate::system::code::test_files::{entries, find_tests, is_code_file, roots_of_test};
use crate::system::code::{
    automatic_variable_files, data_folder, is_local, module_folders, read_code, read_configuration, read_values, tidy,
};
use crate::system::files::folder_of;
use crate::workflow::change_set::OpenEnvironment;

/// The arguments that take the address of a block, and not its value.
const ADDRESSES: [&str; 6] = ["depends_on", "expect_failures", "replace", "replace_triggered_by", "target", "to"];

/// A group, with the code for the list of its keys.
struct Converted<'g> {
    group: &'g Group<'g>,
    keys: Option<Node>,
}

/// The variables that a test sets, by name.
type Variables<'f> = BTreeMap<&'f str, (&'f File, &'f Argument)>;

/// A folder as the root module of a test.
struct Tested<'g> {
    code: Code,
    /// Each module's real folder.
    folders: BTreeMap<ModulePath, PathBuf>,
    /// Each group that it has or calls, with the path of the group's module.
    groups: Vec<(ModulePath, &'g Converted<'g>)>,
}

pub fn check(evaluation: &Evaluation<'_>) -> Result<()> {
    let converted = |group| Ok(Converted { group, keys: group.keys_expression(&evaluation.facts_of(group))? });
    let converted = evaluation.groups.iter().map(converted).collect::<Result<Vec<_>>>()?;
    let modules: BTreeSet<_> = evaluation.environment().folders.values().collect();
    check_code_of_other_engine(evaluation.environment().code(), &modules, &converted)?;
    let mut tests = BTreeSet::new();
    modules.iter().for_each(|folder| find_tests(folder, &mut tests));
    Ok(tests.iter().try_for_each(|path| check_test(path, evaluation.environment(), &converted))?)
}

/// The names of a module's local values in the files of both engines. A new local value must not take any of them.
pub fn local_names_in(folder: &Path) -> BTreeSet<String> {
    let files = entries(folder).into_iter().filter(|path| is_code_file(path)).filter_map(|path| read(&path).ok());
    Module::new(files.collect(), Vec::new()).names_after("local.").map(str::to_owned).collect()
}

/// The text that is neither planned nor rewritten. A variable or a local value that it names must stay as it is.
pub fn unplanned_text(environment: &OpenEnvironment) -> String {
    let files = code_of_other_engine(environment.code(), &environment.folders.values().collect());
    let texts = files.iter().filter_map(|path| fs::read(path).ok());
    texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned() + "\n").collect::<String>()
        + &environment.tests.fixed_text
}

fn code_of_other_engine(code: &Code, modules: &BTreeSet<&PathBuf>) -> Vec<PathBuf> {
    let read = code.modules().flat_map(|(_, folder)| &folder.files);
    let read: BTreeSet<_> = read.filter_map(|file| Path::new(&file.name).canonicalize().ok()).collect();
    let is_unread = |path: &PathBuf| is_code_file(path) && path.canonicalize().is_ok_and(|real| !read.contains(&real));
    modules.iter().flat_map(|folder| entries(folder)).filter(is_unread).collect()
}

fn check_code_of_other_engine(
    code: &Code,
    modules: &BTreeSet<&PathBuf>,
    converted: &[Converted<'_>],
) -> Result<(), Refusal> {
    for path in code_of_other_engine(code, modules) {
        let Some(file) = parse(&path, converted)? else { continue };
        let names = Tested::new(folder_of(&path), converted).names();
        for block in file.blocks.iter().filter(|block| !matches!(block.kind.as_str(), "moved" | "removed")) {
            let declared = block.name().filter(|name| names.contains(name)).map(|name| (block.span.start, name));
            if let Some((offset, name)) = declared.or_else(|| first_changed_use(block, &names)) {
                return Err(Refusal::at(
                    file.position(offset),
                    format!("only the other engine reads this file, and it needs {name} to keep its count"),
                    "Move what both engines need into a .tf file that has no .tofu twin, and convert again.",
                ));
            }
        }
    }
    Ok(())
}

fn check_test(path: &Path, environment: &OpenEnvironment, converted: &[Converted<'_>]) -> Result<(), Refusal> {
    let modules = &environment.folders.values().collect();
    let Some(file) = parse(path, converted)? else { return Ok(()) };
    let runs: Vec<_> = file.blocks_of("run").collect();
    let shared: Vec<_> = file.blocks.iter().filter(|block| block.kind != "run").collect();
    for root in roots_of_test(path) {
        let mut by_folder = BTreeMap::new();
        // A file of mocks has no runs.
        for run in runs.iter().copied().map(Some).chain(runs.is_empty().then_some(None)) {
            let source = run.map_or_else(|| ".".into(), Block::tested_source) + "/";
            if !is_local(&source) {
                continue;
            }
            let tested =
                by_folder.entry(source).or_insert_with_key(|source| Tested::new(&root.join(source), converted));
            let names = tested.names();
            let mut kept = run.cloned().unwrap_or_default();
            kept.blocks.retain(|block| block.kind != "assert" || !environment.tests.rewritten.contains(path));
            if let Some((offset, name)) =
                shared.iter().chain([&&kept]).find_map(|block| first_changed_use(block, &names))
            {
                return Err(Refusal::at(
                    file.position(offset),
                    format!("this test uses {name} as a list, which it would no longer be"),
                    "Take that line out, convert again, and then put it back with the instance's key.",
                ));
            }
            if let Some(run) = run.filter(|run| !expects_invalid_variable(run)) {
                let files =
                    if root == folder_of(path) { Vec::new() } else { automatic_variable_files(folder_of(path)) };
                let files: Vec<_> = files.iter().filter_map(|path| read_values(path).ok()).collect();
                let blocks = shared.iter().copied().chain(&run.blocks).filter(|block| block.kind == "variables");
                tested.check_variables(&files, &variables(&file, blocks))?;
                tested.check_setup_modules(modules, converted, &file.position(run.span.start))?;
            }
        }
    }
    Ok(())
}

/// Whether a run expects a variable's validation to fail. Its list may then be invalid on purpose, and never reaches
/// `for_each`. A precondition is no such excuse, since it is checked only after `for_each`.
fn expects_invalid_variable(run: &Block) -> bool {
    run.values_of("expect_failures").into_iter().flat_map(Node::all).any(|address| address.code().starts_with("var."))
}

impl<'g> Tested<'g> {
    fn new(folder: &Path, converted: &'g [Converted<'g>]) -> Self {
        let code = read_configuration(folder, &data_folder(folder), Engine::OpenTofu);
        let folders = module_folders(&code);
        let groups = folders.iter().flat_map(|(module, folder)| {
            converted
                .iter()
                .filter(move |converted| converted.group.folder == folder)
                .map(|converted| (module.clone(), converted))
        });
        Self { groups: groups.collect(), code, folders }
    }

    /// The address of each converted block, without keys.
    fn names(&self) -> BTreeSet<String> {
        let blocks = self.groups.iter().flat_map(|(module, converted)| {
            converted.group.blocks.iter().map(move |block| Symbol::new(module, &block.name).to_string())
        });
        blocks.collect()
    }

    /// Judges what the modules that only a test runs pass to the converted code. `run` is where the test runs them.
    fn check_setup_modules(
        &self,
        planned: &BTreeSet<&PathBuf>,
        converted: &[Converted<'_>],
        run: &Position,
    ) -> Result<(), Refusal> {
        let is_setup = |module: &[Segment]| self.folders.get(module).is_some_and(|folder| !planned.contains(folder));
        for (module, Converted { group, keys }) in self.groups.iter().filter(|_| is_setup(&[])) {
            for origin in keys.iter().flat_map(|keys| self.code.origins_of_value(module, keys)) {
                let source = match origin {
                    Origin::Computed { resource, attribute } if is_setup(&resource.module) => {
                        format!("{}.{attribute}", resource.name)
                    }
                    Origin::Run { name, is_known: false } => name,
                    Origin::Sensitive(name) => name,
                    _ => continue,
                };
                return Err(Refusal::at(
                    run.clone(),
                    format!(
                        "this test would give {} keys from {source}, which for_each does not take",
                        group.named().name
                    ),
                    "Make such values in an earlier run and pass them as variables, or choose another key, with --key.",
                ));
            }
        }
        for (path, module) in self.code.modules().filter(|(path, _)| is_setup(path)) {
            for (file, call) in module.blocks().filter(|(_, block)| block.kind == "module") {
                let Some(folder) = call.labels.first().and_then(|name| self.folders.get(&child(path, name))) else {
                    continue;
                };
                Tested::new(folder, converted).check_variables(&[], &variables(file, [call].into_iter()))?;
            }
        }
        Ok(())
    }

    /// Refuses a list in a test that would give two items the same key. `files` are the test's variable files.
    ///
    /// Only a list that is written out is judged, and only if no other list can tell its items apart.
    fn check_variables(&self, files: &[File], variables: &Variables<'_>) -> Result<(), Refusal> {
        for (module, Converted { group, keys }) in &self.groups {
            let Some(keys) = keys else { continue };
            // For each list, given by its variable and its path in that, these are the fields that make an item's key.
            let mut lists = BTreeMap::<_, Vec<_>>::new();
            for origin in self.code.origins_of_value(module, keys) {
                let Origin::Input { variable, path, may_repeat: false } = origin else { continue };
                let at = path.iter().rposition(|part| matches!(part, Part::Item | Part::NestedItem));
                let (list, field) = at.map_or((&path[..], &[][..]), |at| (&path[..at], &path[at + 1..]));
                lists.entry((variable, list.to_vec())).or_default().push(field.to_vec());
            }
            for ((variable, path), fields) in &lists {
                let symbol = Symbol::new(&[], format!("var.{variable}"));
                let in_file = || self.code.assignments(&symbol, files).pop().filter(|set| set.file.kind.holds_values);
                let in_test = variables.get(&**variable).copied();
                let Some((file, argument)) = in_test.or_else(|| in_file().map(|set| (set.file, set.argument))) else {
                    continue;
                };
                let declared = self.code.declaration(&symbol);
                let is_set =
                    declared.and_then(|block| block.value("type")).is_some_and(|kind| kind.code().contains("set("));
                let is_only_source = !group.has_key_option() || lists.len() == 1;
                if !is_set
                    && is_only_source
                    && parts_of(&argument.value, path).into_iter().any(|list| lacks_keys(list, fields))
                {
                    return Err(Refusal::at(
                        file.position(argument.name_start),
                        format!("this test sets {variable} to items that give {} no unique keys", group.named().name),
                        "If such a list is meant to work, choose a key that tells its items apart, with --key. Otherwise mend the test.",
                    ));
                }
            }
        }
        Ok(())
    }
}

/// Whether two items of a list agree in all of `fields`, or one has null there.
fn lacks_keys(list: &Node, fields: &[Vec<Part>]) -> bool {
    let mut seen = BTreeSet::new();
    list.children.iter().filter(|_| matches!(list.kind, Kind::List)).any(|item| {
        let key: Vec<_> = fields.iter().flat_map(|field| parts_of(item, field)).map(Node::spelling).collect();
        let is_spelled_out = !key.is_empty() || matches!(item.kind, Kind::Object);
        is_spelled_out && (key == ["null"] || !seen.insert(key))
    })
}

/// The parts of a value that the code spells out.
fn parts_of<'n>(value: &'n Node, path: &[Part]) -> Vec<&'n Node> {
    let Some((first, rest)) = path.split_first() else { return vec![value] };
    let inner = match (first, &value.kind) {
        (Part::Named(name), _) => Vec::from_iter(value.entry(name)),
        (Part::Keys, _) => Vec::new(),
        (_, Kind::List) => value.children.iter().collect(),
        _ => value.entries().map(|(_, value)| value).collect(),
    };
    inner.into_iter().flat_map(|inner| parts_of(inner, rest)).collect()
}

/// The arguments of these blocks. Where several set one name, the last block wins.
fn variables<'f>(file: &'f File, blocks: impl Iterator<Item = &'f Block>) -> Variables<'f> {
    blocks.flat_map(|block| &block.arguments).map(|argument| (&*argument.name, (file, argument))).collect()
}

/// The offset of the first argument that would mean something else afterwards, and the block that it names.
fn first_changed_use(block: &Block, names: &BTreeSet<String>) -> Option<(usize, String)> {
    let direct = block.arguments.iter().find_map(|argument| {
        let is_address = ADDRESSES.contains(&argument.name.as_str());
        Some((argument.span.start, changed_use(&argument.value, names, is_address)?))
    });
    direct.or_else(|| block.blocks.iter().find_map(|inner| first_changed_use(inner, names)))
}

/// The converted block that an expression uses as a list. `takes_map` says that a map works here just as well, as it
/// does in `length(...)`.
fn changed_use(node: &Node, names: &BTreeSet<String>, takes_map: bool) -> Option<String> {
    if let Some((name, rest)) = block_in(node, names) {
        return (!takes_map || !rest.is_empty()).then_some(name);
    }
    let is_order_free =
        ["length", "alltrue", "anytrue", "contains", "toset", "sum"].iter().any(|name| node.call(name).is_some());
    node.parts().enumerate().find_map(|(at, part)| {
        let takes_map = match &node.kind {
            Kind::Parentheses | Kind::Wrapped | Kind::List => takes_map,
            // `alltrue([for r in R : …])` sees the same instances in another order.
            Kind::For(bound, _) => takes_map && at == 0 && bound.len() == 1,
            _ => is_order_free && (node.call("length").is_some() || matches!(part.kind, Kind::For(..))),
        };
        changed_use(part, names, takes_map)
    })
}

/// The converted block that a reference leads to or through, and the steps that follow the block's name.
fn block_in<'n>(node: &'n Node, names: &BTreeSet<String>) -> Option<(String, &'n [Step])> {
    let mut name = node.children.first().filter(|head| matches!(head.kind, Kind::Name))?.code().to_owned();
    for (at, step) in node.steps().iter().enumerate() {
        let Some(attribute) = step.attribute() else { continue };
        name = if name == "resource" { attribute.into() } else { format!("{name}.{attribute}") };
        let rest = &node.steps()[at + 1..];
        // `module.call.a.b` is the address of a resource in every instance of the call.
        if names.contains(&name) && rest.first().is_none_or(|next| next.attribute().is_none()) {
            return Some((name, rest));
        }
    }
    None
}

/// Reads a file. One that cannot be parsed is refused only if it names a converted block, and is `None` otherwise.
fn parse(path: &Path, converted: &[Converted<'_>]) -> Result<Option<File>, Refusal> {
    let text = fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default();
    let mut blocks = converted.iter().flat_map(|converted| &converted.group.blocks);
    match (read(path), blocks.find(|block| contains_words(&text, &block.name))) {
        (Ok(file), _) => Ok(Some(file)),
        (Err(_), None) => Ok(None),
        (Err(cause), Some(block)) => Err(Refusal::new(
            format!("{} names {}, and cannot be read ({cause})", tidy(path).display(), block.name),
            "Mend it, and convert again.",
        )),
    }
}

fn read(path: &Path) -> Result<File, String> {
    read_code(path, FileKind { is_json: path.extension().is_some_and(|last| last == "json"), ..FileKind::default() })
}
