//! Rewrites each argument of one top-level block.

use std::collections::BTreeSet;

use super::Refusal;
use super::expressions::Rewriter;
use super::facts::Items;
use crate::address::Address;
use crate::base::splice::Edit;
use crate::code::{Argument, Block, File, Node, Step, Symbol, block_named};
use crate::rewrite::names::unused;

pub struct Walk<'w, 'r> {
    pub rewriter: &'w mut Rewriter<'r>,
    pub file: &'w File,
    pub top: &'w Block,
    pub importable: &'w BTreeSet<Symbol>,
    pub edits: &'w mut Vec<Edit>,
}

impl Walk<'_, '_> {
    pub fn block(&mut self, block: &Block, is_at_destroy: bool) -> Result<(), Refusal> {
        let (is_top, depth) = (std::ptr::eq(block, self.top), self.rewriter.bound.len());
        let iterator =
            block.labels.first().filter(|_| block.kind == "dynamic").map(|label| self.iterator(block, label));
        for argument in &block.arguments {
            // Among the direct arguments of a `dynamic` block, only `labels` sees the iterator.
            self.rewriter.bound.extend(iterator.clone().filter(|_| argument.name == "labels"));
            match (block.kind.as_str(), argument.name.as_str()) {
                (_, "count") if is_top && self.rewriter.current.is_some() => {}
                ("lifecycle", "ignore_changes") | ("dynamic", "iterator") => {}
                _ => self.argument(block, argument, is_at_destroy)?,
            }
            self.rewriter.bound.truncate(depth);
        }
        self.rewriter.bound.extend(iterator);
        let at_destroy = block.evaluated_at_destroy();
        for inner in &block.blocks {
            self.block(inner, is_at_destroy || at_destroy.iter().any(|late| std::ptr::eq(*late, inner)))?;
        }
        self.rewriter.bound.truncate(depth);
        Ok(())
    }

    /// The old and the new name of a `dynamic` block's iterator. One that is called `each` is renamed, since it would
    /// hide the `each` of the converted block.
    fn iterator(&mut self, block: &Block, label: &str) -> (String, String) {
        let Some(iterator) = block.argument("iterator") else { return (label.into(), label.into()) };
        let old = iterator.value.code().to_owned();
        if old != "each" || self.rewriter.current.is_none() {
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
            && (std::ptr::eq(block, self.top) || matches!(block.kind.as_str(), "lifecycle" | "data"));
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
        self.edits.extend(self.file.set(argument, &code, ""));
        Ok(())
    }

    /// The new `to` of an `import` block whose `for_each` is the counted list. Terraform takes nothing but `each` in
    /// the key of an import, and here that is enough.
    fn import_over_same_list(&self, target: &Node) -> Option<String> {
        let list = self.top.argument("for_each")?.value.spelling();
        target.lookups().iter().find_map(|lookup| {
            let members = self.rewriter.converted.get(&block_named(&lookup.from.list)?)?;
            let is_over_list = lookup.index.dotted()? == "each.key" && members.group.list()?.spelling() == list;
            // A key that is a number would be taken for an index.
            let is_over_list = is_over_list && members.items != Items::Scalars;
            let rest = target.slice(lookup.index.span.end..target.span.end);
            is_over_list.then(|| format!("{}[{}{rest}", members.block.name, members.key_of("each.value")))
        })
    }

    fn import_target(&mut self, argument: &Argument) -> String {
        let value = &argument.value;
        let names =
            value.children.first().map(Node::code).into_iter().chain(value.steps().iter().filter_map(Step::attribute));
        let path = names.collect::<Vec<_>>().join(".") + ".";
        let converted: Vec<_> = self
            .importable
            .iter()
            .map(Symbol::to_string)
            .filter(|block| path.starts_with(&format!("{block}.")))
            .collect();
        match value.code().parse::<Address>() {
            _ if converted.is_empty() => value.code().into(),
            Err(_) if converted.iter().all(|block| self.rewriter.converted.contains_key(block)) => {
                self.import_over_same_list(value).unwrap_or_else(|| self.rewriter.code(value))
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
