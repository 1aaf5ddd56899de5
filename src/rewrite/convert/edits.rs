//! Goes through every argument of a module, and makes the new text of its files.

use std::collections::BTreeMap;

use super::counts::{Module, block_named};
use super::expressions::{Dependence, Rewriter};
use super::facts::{Facts, Items};
use super::group::Group;
use super::members::Members;
use super::names::{take, unused};
use super::outline::{Argument, Block, File};
use super::syntax::{Node, Step};
use super::{Moves, Refusal};
use crate::base::splice::{Edit, splice};
use crate::model::address::Address;
use crate::model::sources::Position;
use crate::read::hcl;

#[derive(Default)]
pub struct Rewritten {
    /// Those that change.
    pub files: Vec<NewText>,
    pub positional: Vec<Positional>,
}

/// Both texts are without a byte-order mark.
pub struct NewText {
    pub name: String,
    pub old: String,
    pub new: String,
}

/// An argument that still depends on the order of a list.
#[derive(Clone, PartialEq, Eq)]
pub struct Positional {
    pub position: Position,
    pub block: String,
    pub argument: String,
    pub cause: Dependence,
}

/// `facts` has, for each group, those of every instance of the module. `imports` has the moves, if it is a root module.
pub fn rewrite(
    module: &Module,
    groups: &[Group<'_>],
    facts: &[Vec<Facts>],
    imports: &Moves,
) -> Result<Rewritten, Refusal> {
    let (mut taken, mut converted) = (module.local_names(), BTreeMap::new());
    for (number, (group, facts)) in groups.iter().zip(facts).enumerate() {
        let members = Members::of(number, group, facts, &mut taken)?;
        converted.extend(members.into_iter().map(|members| (members.block.name.clone(), members)));
    }
    let (rewritten, whole) = pass(module, &converted, &BTreeMap::new(), imports)?;
    let repeated = converted.iter().filter(|(name, _)| whole.iter().filter(|used| used == name).count() > 1);
    let list = |members: &Members<'_>| format!("{}_list", members.block.block.labels.last().map_or("", String::as_str));
    let lists: BTreeMap<_, _> =
        repeated.map(|(name, members)| (name.clone(), take(&[list(members)], &mut taken))).collect();
    if lists.is_empty() { Ok(rewritten) } else { Ok(pass(module, &converted, &lists, imports)?.0) }
}

/// Also gives each use of a block as a whole.
fn pass<'r>(
    module: &Module,
    converted: &'r BTreeMap<String, Members<'r>>,
    lists: &'r BTreeMap<String, String>,
    imports: &Moves,
) -> Result<(Rewritten, Vec<String>), Refusal> {
    let mut rewriter = Rewriter {
        converted,
        lists,
        own: None,
        bound: Vec::new(),
        whole: Vec::new(),
        dependence: None,
        obstacle: None,
    };
    let (mut rewritten, mut declared) = (Rewritten::default(), Vec::new());
    for file in &module.files {
        let (mut edits, mut locals) = (Vec::new(), Vec::new());
        for block in
            file.blocks.iter().filter(|block| !matches!(block.kind.as_str(), "moved" | "removed" | "terraform"))
        {
            let own = block.name().and_then(|name| converted.get(&name));
            let mut definition = String::new();
            if let Some(members) = own.filter(|members| std::ptr::eq(members.block.block, block)) {
                rewriter.own = None;
                if let Some(name) = members.local.as_ref().filter(|name| !declared.contains(name)) {
                    definition = members.definition(|node| rewriter.code(node));
                    locals.push((name.clone(), definition.clone()));
                    declared.push(name);
                }
                locals.extend(lists.get(&members.block.name).map(|name| (name.clone(), members.in_order(""))));
                if !file.kind.is_json && !locals.is_empty() {
                    edits.push(file.declare(&std::mem::take(&mut locals), block));
                }
                edits.extend(for_each(file, members, &definition));
            }
            rewriter.own = own;
            let mut walk = Walk {
                rewriter: &mut rewriter,
                file,
                top: block,
                imports,
                edits: &mut edits,
                positional: &mut rewritten.positional,
            };
            walk.block(block, false)?;
        }
        edits.extend(file.blocks.first().filter(|_| !locals.is_empty()).map(|first| file.declare(&locals, first)));
        if !edits.is_empty() {
            rewritten.files.push(NewText {
                name: file.name.clone(),
                old: file.text.to_string(),
                new: spliced(file, edits)?,
            });
        }
    }
    Ok((rewritten, rewriter.whole))
}

fn spliced(file: &File, edits: Vec<Edit>) -> Result<String, Refusal> {
    let position = file.position(edits[0].range.start);
    let text = splice(&file.text, edits).map_err(|error| error.problem().to_owned());
    let parsed = text.and_then(|text| hcl::parse(file.name.clone(), file.kind, text));
    parsed.map(|file| file.text).map_err(|cause| {
        let advice = "Put the list that is counted into a local value, and convert again.";
        Refusal::at(position, format!("the new code of this file would not parse ({cause})"), advice)
    })
}

fn for_each(file: &File, members: &Members<'_>, definition: &str) -> Vec<Edit> {
    let count = members.block.count;
    let is_as_counted = count.value.argument_of("length").is_some_and(|list| list.code() == members.collection);
    let code = match members.for_each() {
        code if file.kind.is_json => format!("${{{code}}}"),
        // This keeps the layout and the comments in the parentheses.
        _ if is_as_counted && members.items == Items::Strings => count.value.code().replacen("length", "toset", 1),
        code => code,
    };
    let mut edits = file.set(count, &code, definition);
    edits.push(Edit { range: count.name_start..count.name_start + "count".len(), text: "for_each".into() });
    edits
}

/// Through one top-level block.
struct Walk<'w, 'r> {
    rewriter: &'w mut Rewriter<'r>,
    file: &'w File,
    top: &'w Block,
    imports: &'w Moves,
    edits: &'w mut Vec<Edit>,
    positional: &'w mut Vec<Positional>,
}

fn runs_at_destroy(block: &Block) -> bool {
    block.kind == "provisioner" && block.argument("when").is_some_and(|when| when.value.code().contains("destroy"))
}

impl Walk<'_, '_> {
    fn block(&mut self, block: &Block, is_at_destroy: bool) -> Result<(), Refusal> {
        let (is_top, depth) = (std::ptr::eq(block, self.top), self.rewriter.bound.len());
        let iterator =
            block.labels.first().filter(|_| block.kind == "dynamic").map(|label| self.iterator(block, label));
        for argument in &block.arguments {
            // Of a dynamic block's own arguments, only the labels see its iterator.
            self.rewriter.bound.extend(iterator.clone().filter(|_| argument.name == "labels"));
            match (block.kind.as_str(), argument.name.as_str()) {
                (_, "count") if is_top && self.rewriter.own.is_some() => {}
                ("lifecycle" | "ignore_changes", "ignore_changes") | ("dynamic", "iterator") => {}
                _ => self.argument(block, argument, is_at_destroy)?,
            }
            self.rewriter.bound.truncate(depth);
        }
        self.rewriter.bound.extend(iterator);
        for inner in &block.blocks {
            let serves_destroy = is_top && inner.kind == "connection" && block.blocks.iter().any(runs_at_destroy);
            self.block(inner, is_at_destroy || serves_destroy || runs_at_destroy(inner))?;
        }
        self.rewriter.bound.truncate(depth);
        Ok(())
    }

    /// Its old and its new name. One that is called `each` would hide the block's own.
    fn iterator(&mut self, block: &Block, label: &str) -> (String, String) {
        let Some(iterator) = block.argument("iterator") else { return (label.into(), label.into()) };
        let old = iterator.value.code().to_owned();
        if old != "each" || self.rewriter.own.is_none() {
            return (old.clone(), old);
        }
        let names =
            self.top.nodes().into_iter().filter(|node| node.children.is_empty()).map(|node| node.code().to_owned());
        let outer = self.rewriter.bound.iter().map(|(_, new)| new.clone());
        let new = unused(label, &names.chain(outer).collect::<Vec<_>>().join(" "));
        self.edits.extend(self.file.set(iterator, &new, ""));
        (old, new)
    }

    fn argument(&mut self, block: &Block, argument: &Argument, is_at_destroy: bool) -> Result<(), Refusal> {
        let (value, name) = (
            &argument.value,
            self.top.name().unwrap_or_else(|| [&[self.top.kind.clone()][..], &self.top.labels].concat().join(".")),
        );
        let is_meta = self.top.kind != "locals"
            && (std::ptr::eq(block, self.top)
                || block.kind == argument.name
                || matches!(block.kind.as_str(), "lifecycle" | "data"));
        self.rewriter.dependence = None;
        let code = match (self.top.kind.as_str(), argument.name.as_str()) {
            ("import", "to") => self.import_target(argument),
            (_, "depends_on") if is_meta => self.rewriter.reference(value, true),
            (_, "replace_triggered_by") if is_meta => self.rewriter.reference(value, false),
            _ => self.rewriter.code(value),
        };
        if code == value.code() && self.rewriter.obstacle.is_none() {
            return Ok(());
        }
        let position = self.file.position(argument.span.start);
        if is_at_destroy {
            let advice = "It can see only self and each.key. Keep the number in an argument of the resource, read it through self, apply, and convert again.";
            return Err(Refusal::at(position, format!("a destroy provisioner of {name} needs count.index"), advice));
        }
        if let Some((problem, advice)) = self.rewriter.obstacle.take() {
            return Err(Refusal::at(
                position,
                format!("{} of {name} cannot be rewritten: {problem}", argument.name),
                advice,
            ));
        }
        // An output that shows the first member changes no object.
        if let Some(cause) =
            self.rewriter.dependence.filter(|_| !matches!(self.top.kind.as_str(), "output" | "import" | "check"))
        {
            self.positional.push(Positional { position, block: name, argument: argument.name.clone(), cause });
        }
        self.edits.extend(self.file.set(argument, &code, ""));
        Ok(())
    }

    /// Terraform takes nothing but `each` in an import's index. That is enough where it goes through the block's own list.
    fn imported_in_step(&self, target: &Node) -> Option<String> {
        let list = self.top.argument("for_each")?.value.spelling();
        target.picks().iter().find_map(|pick| {
            let members = self.rewriter.converted.get(&block_named(&pick.from.list)?)?;
            let is_in_step = pick.index.dotted()? == "each.key" && members.group.list()?.spelling() == list;
            // Terraform takes a number there for an index.
            let is_in_step = is_in_step && members.items != Items::Scalars;
            let rest = target.slice(pick.index.span.end..target.span.end);
            is_in_step.then(|| format!("{}[{}{rest}", members.block.name, members.key_of("each.value")))
        })
    }

    fn import_target(&mut self, argument: &Argument) -> String {
        let value = &argument.value;
        let names = value
            .children
            .first()
            .map(|head| head.code())
            .into_iter()
            .chain(value.steps().iter().filter_map(Step::attribute));
        let path = names.collect::<Vec<_>>().join(".") + ".";
        let converted: Vec<_> =
            self.imports.blocks.iter().filter(|block| path.starts_with(&format!("{block}."))).collect();
        let moved =
            value.code().parse::<Address>().ok().map(|old| Some(self.imports.carry(&old)).filter(|new| *new != old));
        match moved {
            Some(Some(new)) => new.to_string(),
            Some(None) if converted.is_empty() => self.rewriter.reference(value, false),
            None if converted.iter().all(|block| self.rewriter.converted.contains_key(*block)) => {
                self.imported_in_step(value).unwrap_or_else(|| self.rewriter.code(value))
            }
            _ => {
                let advice = "If the import is done, remove the block. Otherwise apply it first.";
                self.rewriter.obstacle = Some(("no one key stands for its index".into(), advice));
                value.code().into()
            }
        }
    }
}
