//! Rewrites each argument of one top-level block.

use super::edits::Positional;
use super::expressions::Rewriter;
use super::facts::Items;
use super::names::unused;
use super::{Moves, Refusal};
use crate::base::splice::Edit;
use crate::code::{Argument, Block, File, Node, Step, block_named};
use crate::model::address::Address;

pub struct Walk<'w, 'r> {
    pub rewriter: &'w mut Rewriter<'r>,
    pub file: &'w File,
    pub top: &'w Block,
    pub imports: &'w Moves,
    pub edits: &'w mut Vec<Edit>,
    pub positional: &'w mut Vec<Positional>,
}

impl Walk<'_, '_> {
    pub fn block(&mut self, block: &Block, is_at_destroy: bool) -> Result<(), Refusal> {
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
        let at_destroy = block.evaluated_at_destroy();
        for inner in &block.blocks {
            self.block(inner, is_at_destroy || at_destroy.iter().any(|other| std::ptr::eq(*other, inner)))?;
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
            _ => self.rewriter.argument(value),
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
        target.lookups().iter().find_map(|pick| {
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
        match value.code().parse::<Address>() {
            _ if converted.is_empty() => value.code().into(),
            Err(_) if converted.iter().all(|block| self.rewriter.converted.contains_key(*block)) => {
                self.imported_in_step(value).unwrap_or_else(|| self.rewriter.code(value))
            }
            _ => {
                let problem = "it names an instance by its position, and a key would fail once that member leaves";
                let advice = "If the import is done, remove the block. Otherwise apply it first.";
                self.rewriter.obstacle = Some((problem.into(), advice));
                value.code().into()
            }
        }
    }
}
