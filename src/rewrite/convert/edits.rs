//! Goes through every block of a module, and makes the new text of its files.

use std::collections::{BTreeMap, BTreeSet};

use super::Refusal;
use super::expressions::Rewriter;
use super::facts::Facts;
use super::group::Group;
use super::members::Members;
use super::walk::Walk;
use crate::base::splice::{Edit, splice};
use crate::code::{Block, File, Kind, Module, Node, Symbol, block_named};

/// Rewrites one module, and returns the new text of each file that changes, by its name. Each group comes with its facts in every instance of the module.
///
/// `importable` has the converted blocks of the whole configuration if this is a root module, since its `import` blocks
/// may name those. `taken` has the names of the local values in files that only the other engine reads.
pub fn rewrite(
    module: &Module,
    groups: &[(&Group<'_>, Vec<Facts>)],
    importable: &BTreeSet<Symbol>,
    mut taken: BTreeSet<String>,
) -> Result<BTreeMap<String, String>, Refusal> {
    taken.extend(module.names_after("local.").map(str::to_owned));
    let mut converted = BTreeMap::new();
    for (group, facts) in groups {
        let members = Members::of(group, facts, &mut taken)?;
        converted.extend(members.into_iter().map(|members| (members.block.name.clone(), members)));
    }
    Pass::new(&converted, importable).files(module)
}

/// Rewrites a group without keeping the result. `blocks` are the group's blocks and those that refer to them.
pub(super) fn try_out(group: &Group<'_>, facts: Facts, blocks: &[(&File, &Block)]) -> Result<(), Refusal> {
    let (facts, importable) = ([facts], BTreeSet::new());
    let members = Members::of(group, &facts, &mut BTreeSet::new())?;
    let converted = members.into_iter().map(|members| (members.block.name.clone(), members)).collect();
    let mut pass = Pass::new(&converted, &importable);
    blocks.iter().try_for_each(|(file, block)| pass.block(file, block))
}

/// One pass through the code of a module.
struct Pass<'r> {
    rewriter: Rewriter<'r>,
    importable: &'r BTreeSet<Symbol>,
    /// The new local values that have been written.
    declared: BTreeSet<&'r String>,
    /// The edits of the file at hand.
    edits: Vec<Edit>,
    /// The name and the code of the new local values that are still to be written. A JSON file takes them all at once.
    locals: Vec<(String, String)>,
}

impl<'r> Pass<'r> {
    fn new(converted: &'r BTreeMap<String, Members<'r>>, importable: &'r BTreeSet<Symbol>) -> Self {
        let (declared, edits, locals) = Default::default();
        Self { rewriter: Rewriter::new(converted), importable, declared, edits, locals }
    }

    /// Rewrites every file, and returns those that change.
    fn files(&mut self, module: &Module) -> Result<BTreeMap<String, String>, Refusal> {
        let mut files = BTreeMap::new();
        for file in &module.files {
            file.blocks.iter().try_for_each(|block| self.block(file, block))?;
            let (mut edits, locals) = (std::mem::take(&mut self.edits), std::mem::take(&mut self.locals));
            edits.extend(
                file.blocks.first().filter(|_| !locals.is_empty()).map(|first| file.declare(&locals, &[], first)),
            );
            if !edits.is_empty() {
                files.insert(file.name.clone(), spliced(file, edits)?);
            }
        }
        Ok(files)
    }

    fn block(&mut self, file: &File, block: &Block) -> Result<(), Refusal> {
        if matches!(block.kind.as_str(), "moved" | "removed" | "terraform") {
            return Ok(());
        }
        let current = block.name().and_then(|name| self.rewriter.converted.get(&name));
        if let Some(members) = current.filter(|members| std::ptr::eq(members.block.block, block)) {
            self.rewriter.current = None;
            self.repeat(file, members);
        }
        self.rewriter.current = current;
        self.rewriter.is_in_resource = block.kind == "resource";
        let module = self.rewriter.converted.values().next().map(|members| members.group.module);
        let may_miss_members = !matches!(block.kind.as_str(), "resource" | "import");
        self.rewriter.measured =
            module.filter(|_| may_miss_members).map(|module| measured_in(block, module)).unwrap_or_default();
        let Self { rewriter, importable, edits, .. } = self;
        Walk { rewriter, file, top: block, importable, edits }.block(block, false)
    }

    /// Turns a block's `count` into `for_each`, with the local values that it needs.
    fn repeat(&mut self, file: &File, members: &'r Members<'r>) {
        let mut definition = String::new();
        if let Some(name) = members.local.as_ref().filter(|name| self.declared.insert(name)) {
            definition = members.definition(|node| self.rewriter.code(node));
            self.locals.push((name.clone(), definition.clone()));
        }
        if !file.kind.is_json && !self.locals.is_empty() {
            self.edits.push(file.declare(&std::mem::take(&mut self.locals), &[], members.block.block));
        }
        self.edits.extend(for_each(file, members, &definition));
    }
}

/// The blocks whose length or indexes this block takes, directly or in a local value that it uses.
fn measured_in(block: &Block, module: &Module) -> BTreeSet<String> {
    let (mut waiting, mut seen, mut measured) = (block.nodes(), BTreeSet::new(), BTreeSet::new());
    while let Some(node) = waiting.pop() {
        let has_indexes = matches!(&node.kind, Kind::For(names, _) if names.len() == 2);
        let list = node.argument_of("length").or(node.children.first().filter(|_| has_indexes));
        measured.extend(list.and_then(|list| block_named(&list.as_list().list)));
        let local = module.local(node).filter(|_| seen.insert(node.spelling()));
        waiting.extend(local.into_iter().flat_map(Node::all));
    }
    measured
}

fn spliced(file: &File, edits: Vec<Edit>) -> Result<String, Refusal> {
    let position = file.position(edits[0].range.start);
    let text = splice(&file.text, edits).map_err(|error| error.problem().to_owned());
    let parsed = text.and_then(|text| File::parse(file.name.clone(), file.kind, &text).map(|_| text));
    parsed.map_err(|cause| {
        let advice = "Put the list that is counted into a local value, and convert again.";
        Refusal::at(position, format!("the new code of this file would not parse ({cause})"), advice)
    })
}

fn for_each(file: &File, members: &Members<'_>, definition: &str) -> Vec<Edit> {
    let count = members.block.count;
    let mut edits = file.set(count, &members.for_each(), definition);
    edits.push(file.rename(count, "for_each"));
    edits
}
