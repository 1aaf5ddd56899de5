//! A file's blocks and arguments, with the place of each in its text. Native syntax and JSON look alike here.

use std::ops::Range;
use std::rc::Rc;

use hcl_edit::Span;
use hcl_edit::structure::Body;
use serde_json::value::RawValue;

use super::syntax::{Node, comments_in};
use crate::base::splice::{Edit, span};
use crate::base::text::line_end;
use crate::model::sources::{FileKind, Position, SourceFile};
use crate::model::value::raw::RawObject;

pub struct File {
    pub name: String,
    pub kind: FileKind,
    pub text: Rc<str>,
    /// In order.
    pub blocks: Vec<Block>,
    line_ends: Vec<usize>,
}

/// In JSON, every object and array is one.
#[derive(Default)]
pub struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub span: Range<usize>,
    pub arguments: Vec<Argument>,
    pub blocks: Vec<Block>,
}

pub struct Argument {
    pub name: String,
    pub name_start: usize,
    pub value: Node,
    /// Where the value is in the file. In JSON, `value` has spans of its own.
    pub span: Range<usize>,
}

impl Block {
    pub fn argument(&self, name: &str) -> Option<&Argument> {
        self.arguments.iter().find(|argument| argument.name == name)
    }

    /// As a reference spells it, if it is a resource, a data source or a module call.
    pub fn name(&self) -> Option<String> {
        match (self.kind.as_str(), self.labels.len()) {
            ("resource", 2) => Some(self.labels.join(".")),
            ("data", 2) | ("module", 1) => Some(format!("{}.{}", self.kind, self.labels.join("."))),
            _ => None,
        }
    }

    /// Itself, and the blocks in it at any depth.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.blocks.iter().flat_map(Self::all)).collect()
    }

    /// Where the value of a setting of its `lifecycle` block is in the file.
    pub fn lifecycle_setting(&self, name: &str) -> Option<Range<usize>> {
        self.blocks.iter().find(|block| block.kind == "lifecycle")?.span_of(name)
    }

    /// Where an argument's value is in the file.
    pub fn span_of(&self, name: &str) -> Option<Range<usize>> {
        let json_list = || self.blocks.iter().find(|list| list.kind == name).map(|list| list.span.clone());
        self.argument(name).map(|argument| argument.span.clone()).or_else(json_list)
    }

    /// The destroy provisioners of a resource, and its `connection` block if it has any.
    pub fn evaluated_at_destroy(&self) -> Vec<&Self> {
        let runs_at_destroy = |block: &&Self| {
            block.kind == "provisioner"
                && block.argument("when").is_some_and(|when| when.value.code().contains("destroy"))
        };
        let provisioners: Vec<_> = self.blocks.iter().filter(runs_at_destroy).collect();
        let connection = self.blocks.iter().find(|block| block.kind == "connection" && !provisioners.is_empty());
        provisioners.into_iter().chain(connection).collect()
    }

    /// The value of its `count` or `for_each`.
    pub fn repetition(&self) -> Option<&Node> {
        Some(&self.argument("count").or_else(|| self.argument("for_each"))?.value)
    }

    /// The value of each argument, also in nested blocks.
    pub fn values(&self) -> Vec<&Node> {
        let direct = self.arguments.iter().map(|argument| &argument.value);
        direct.chain(self.blocks.iter().flat_map(Self::values)).collect()
    }

    /// The expressions that set one attribute: an argument's value, or the values in nested and `dynamic` blocks.
    pub fn values_of(&self, name: &str) -> Vec<&Node> {
        let is_named = |block: &&Self| block.kind == name || (block.kind == "dynamic" && block.labels == [name]);
        let direct = self.argument(name).map(|argument| &argument.value);
        direct.into_iter().chain(self.blocks.iter().filter(is_named).flat_map(Self::values)).collect()
    }

    /// Every expression in it, at any depth.
    pub fn nodes(&self) -> Vec<&Node> {
        self.values().into_iter().flat_map(Node::all).collect()
    }
}

impl File {
    pub fn new(source: &SourceFile) -> Self {
        let text: Rc<str> = source.text.as_str().into();
        let blocks = match serde_json::from_str(&text) {
            Ok(root) if source.kind.is_json => json_body(&text, "", root).blocks,
            _ => native_blocks(&text, &source.body),
        };
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Self { name: source.name.clone(), kind: source.kind, text, blocks, line_ends }
    }

    pub fn position(&self, offset: usize) -> Position {
        Position { file: self.name.clone(), line: self.line_ends.partition_point(|end| *end < offset) + 1 }
    }

    fn in_own_line_ends(&self, text: &str) -> String {
        text.replace("\r\n", "\n").replace('\n', line_end(&self.text))
    }

    /// Gives an argument new code. A comment that the new code lacks goes on a line above it, or in JSON, to its start.
    pub fn set(&self, argument: &Argument, code: &str, kept_elsewhere: &str) -> Vec<Edit> {
        let line = self.text[..argument.name_start].rfind('\n').map_or(0, |end| end + 1);
        let before = &self.text[line..argument.name_start];
        let (at, indent) = if before.trim().is_empty() { (argument.name_start, before) } else { (line, "") };
        let old = argument.value.comments();
        let is_lost = |(nth, comment): &(usize, &&str)| {
            let kept = code.matches(**comment).count() + kept_elsewhere.matches(**comment).count();
            old[..*nth].iter().filter(|earlier| earlier == comment).count() >= kept
        };
        let lost = old.iter().enumerate().filter(is_lost);
        if self.kind.is_json {
            let opening: String =
                ["${".into()].into_iter().chain(lost.map(|(_, comment)| format!("{comment}\n"))).collect();
            let text = serde_json::Value::from(code.replacen("${", &opening, 1)).to_string();
            return vec![Edit { range: argument.span.clone(), text }];
        }
        let lost = lost
            .map(|(_, comment)| Edit { range: at..at, text: self.in_own_line_ends(&format!("{comment}\n{indent}")) });
        lost.chain([Edit { range: argument.span.clone(), text: code.into() }]).collect()
    }

    /// Declares local values above a top-level block and its comment.
    pub fn declare(&self, locals: &[(String, String)], block: &Block) -> Edit {
        let (at, text) =
            if self.kind.is_json { self.declare_in_json(locals) } else { self.declare_above(locals, block) };
        Edit { range: at..at, text: self.in_own_line_ends(&text) }
    }

    fn declare_above(&self, locals: &[(String, String)], block: &Block) -> (usize, String) {
        let above = &self.blocks[..self.blocks.partition_point(|other| other.span.end <= block.span.start)];
        let gap = above.last().map_or(0, |other| other.span.end)..block.span.start;
        let comments = comments_in(&self.text, gap.clone());
        let starts = self.text[gap.clone()].match_indices('\n').map(|(offset, _)| gap.start + offset + 1);
        let starts: Vec<_> =
            starts.filter(|start| !comments.iter().any(|comment| comment.contains(&(start - 1)))).collect();
        let after_blank = starts.windows(2).rfind(|line| self.text[line[0]..line[1]].trim().is_empty());
        let first = if gap.start == 0 { 0 } else { starts.first().copied().unwrap_or(gap.end) };
        let lines: String = locals.iter().map(|(name, code)| format!("  {name} = {code}\n")).collect();
        (after_blank.map_or(first, |line| line[1]), format!("locals {{\n{lines}}}\n\n"))
    }

    fn declare_in_json(&self, locals: &[(String, String)]) -> (usize, String) {
        let entry = |(name, code): &(String, String)| {
            format!("\n    \"{name}\": {}", serde_json::Value::from(format!("${{{code}}}")))
        };
        let entries = locals.iter().map(entry).collect::<Vec<_>>().join(",");
        let has_entries = |block: &&Block| self.text[block.span.clone()].contains('"');
        match self.blocks.iter().filter(has_entries).find(|block| block.kind == "locals") {
            Some(block) => (block.span.start + 1, entries + ","),
            None => (self.text.find('{').map_or(0, |at| at + 1), format!("\n  \"locals\": {{{entries}\n  }},")),
        }
    }
}

fn native_blocks(text: &Rc<str>, body: &Body) -> Vec<Block> {
    let blocks = body.blocks().map(|block| {
        let arguments = block.body.attributes().map(|attribute| {
            let value = Node::of(text, &attribute.value);
            let name_start = attribute.key.span().or_else(|| attribute.span()).unwrap_or_default().start;
            Argument { name: attribute.key.as_str().into(), name_start, span: value.span.clone(), value }
        });
        Block {
            kind: block.ident.as_str().into(),
            labels: block.labels.iter().map(|label| label.as_str().into()).collect(),
            span: block.span().unwrap_or_default(),
            arguments: arguments.collect(),
            blocks: native_blocks(text, &block.body),
        }
    });
    blocks.collect()
}

fn json_body(text: &str, kind: &str, object: &RawValue) -> Block {
    let mut block = Block { kind: kind.into(), span: span(text, object), ..Block::default() };
    let members = serde_json::from_str(object.get()).map(|RawObject(members)| members).unwrap_or_default();
    let mut done = block.span.start;
    for (name, value) in members {
        let place = span(text, value);
        let quotes = |find: fn(&str, char) -> Option<usize>| done + find(&text[done..place.start], '"').unwrap_or(0);
        let key = quotes(|gap, quote| gap.find(quote))..quotes(|gap, quote| gap.rfind(quote)) + 1;
        done = place.end;
        // The name of an entry is a template too.
        if let Some(value) = Node::parse_template(&name).filter(|name| !name.children.is_empty()) {
            block.arguments.push(Argument { name: String::new(), name_start: key.start, value, span: key.clone() });
        }
        let labels = match (kind, &*name) {
            (_, "//") | ("", "terraform") | ("variable", "default" | "description") | ("output", "description") => {
                continue;
            }
            ("", "resource" | "data" | "ephemeral" | "action") => 2,
            ("", "module" | "variable" | "output" | "provider" | "check") | (_, "provisioner" | "dynamic") => 1,
            _ => 0,
        };
        json_member(text, &mut block, (&name, key.start + 1), (&[], labels), value);
    }
    block
}

/// `labels` has those that were read, and the number of all.
fn json_member(text: &str, parent: &mut Block, key: (&str, usize), labels: (&[String], usize), value: &RawValue) {
    let (name, name_start) = key;
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(value.get()) {
        let mut list = Block { kind: name.into(), span: span(text, value), ..Block::default() };
        for item in items {
            json_member(text, if item.get().starts_with('{') { parent } else { &mut list }, key, labels, item);
        }
        parent
            .blocks
            .extend((!list.arguments.is_empty() || !list.blocks.is_empty() || value.get().len() == 2).then_some(list));
    } else if let Ok(RawObject(members)) = serde_json::from_str(value.get()) {
        if labels.0.len() == labels.1 {
            return parent.blocks.push(Block { labels: labels.0.into(), ..json_body(text, name, value) });
        }
        for (label, inner) in members.into_iter().filter(|(label, _)| label != "//") {
            json_member(text, parent, key, (&[labels.0, &[label.to_string()]].concat(), labels.1), inner);
        }
    } else {
        let is_expression = matches!(
            (parent.kind.as_str(), name),
            (_, "depends_on" | "replace_triggered_by")
                | ("import", "to")
                | ("provisioner", "when")
                | ("dynamic", "iterator")
                | ("variable", "type")
        );
        let node = match serde_json::from_str::<String>(value.get()) {
            Ok(code) if is_expression => Node::parse(&code),
            Ok(code) => Node::parse_template(&code),
            Err(_) => Node::parse(value.get()),
        };
        let span = span(text, value);
        parent.arguments.extend(node.map(|value| Argument { name: name.into(), name_start, value, span }));
    }
}
