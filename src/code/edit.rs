//! Makes edits to a file in its own syntax, with its own line endings, and without losing a comment.

use super::block::{Argument, Block, Syntax};
use super::file::File;
use super::json;
use super::node::{Node, comments_in};
use crate::base::splice::Edit;
use crate::base::text::line_end;

impl File {
    /// Gives an argument new code, which is in native syntax.
    ///
    /// A comment of the old code is kept above the argument, unless it is in `code` or in `kept_elsewhere`.
    pub fn set(&self, argument: &Argument, code: &str, kept_elsewhere: &str) -> Vec<Edit> {
        let old = argument.value.comments();
        let is_lost = |&(nth, comment): &(usize, &&str)| {
            let kept = code.matches(*comment).count() + kept_elsewhere.matches(*comment).count();
            old[..nth].iter().filter(|earlier| *earlier == comment).count() >= kept
        };
        let lost: Vec<&str> = old.iter().enumerate().filter(is_lost).map(|(_, comment)| *comment).collect();
        if let Some(new) = Node::parse(code).filter(|_| argument.syntax != Syntax::Native) {
            return self.set_in_json(argument, &new, &lost);
        }
        let line = self.text[..argument.name_start].rfind('\n').map_or(0, |end| end + 1);
        let before = &self.text[line..argument.name_start];
        let (at, indent) = if before.trim().is_empty() { (argument.name_start, before) } else { (line, "") };
        let comments = lost.iter().map(|comment| self.insert(at, &format!("{comment}\n{indent}")));
        comments.chain([Edit { range: argument.span.clone(), text: code.into() }]).collect()
    }

    /// JSON has no comments of its own, so the lost ones go to the start of the first interpolation.
    fn set_in_json(&self, argument: &Argument, new: &Node, lost_comments: &[&str]) -> Vec<Edit> {
        let mut edits = json::edits(&self.text, argument, new);
        if let Some(first) = edits.first_mut() {
            let opening = lost_comments.iter().fold("${".to_owned(), |opening, comment| opening + comment + "\n");
            let escaped = serde_json::Value::from(opening).to_string();
            first.text = first.text.replacen("${", escaped.trim_matches('"'), 1);
        }
        edits
    }

    /// Declares local values, each given by its name and its code. They go above `block` and its comment.
    pub fn declare(&self, locals: &[(String, String)], block: &Block) -> Edit {
        if self.kind.is_json {
            return self.declare_in_json(locals);
        }
        let lines: String = locals.iter().map(|(name, code)| format!("  {name} = {code}\n")).collect();
        self.insert(self.start_with_comment(block), &format!("locals {{\n{lines}}}\n\n"))
    }

    /// Where a top-level block begins, together with the comment lines directly above it.
    fn start_with_comment(&self, block: &Block) -> usize {
        let above = &self.blocks[..self.blocks.partition_point(|earlier| earlier.span.end <= block.span.start)];
        let gap = above.last().map_or(0, |previous| previous.span.end)..block.span.start;
        let comments = comments_in(&self.text, gap.clone());
        let line_starts = self.text[gap.clone()].match_indices('\n').map(|(offset, _)| gap.start + offset + 1);
        let line_starts: Vec<_> =
            line_starts.filter(|start| !comments.iter().any(|comment| comment.contains(&(start - 1)))).collect();
        let last_blank_line = line_starts.windows(2).rfind(|line| self.text[line[0]..line[1]].trim().is_empty());
        let first_line = if gap.start == 0 { 0 } else { line_starts.first().copied().unwrap_or(gap.end) };
        last_blank_line.map_or(first_line, |line| line[1])
    }

    fn declare_in_json(&self, locals: &[(String, String)]) -> Edit {
        let entry = |(name, code): &(String, String)| {
            format!("\n    \"{name}\": {}", serde_json::Value::from(format!("${{{code}}}")))
        };
        let entries = locals.iter().map(entry).collect::<Vec<_>>().join(",");
        let start_of_file = self.text.find('{').map_or(0, |brace| brace + 1);
        match self.blocks_of("locals").find(|block| !block.arguments.is_empty()) {
            Some(block) => self.insert(block.span.start + 1, &format!("{entries},")),
            None => self.insert(start_of_file, &format!("\n  \"locals\": {{{entries}\n  }},")),
        }
    }

    fn insert(&self, at: usize, text: &str) -> Edit {
        Edit { range: at..at, text: text.replace("\r\n", "\n").replace('\n', line_end(&self.text)) }
    }
}
