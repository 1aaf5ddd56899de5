//! Makes edits to a file in its own syntax, with its own line endings, and without losing a comment.

use std::ops::Range;

use super::block::{Argument, Block, Syntax};
use super::file::File;
use super::json;
use super::node::{Node, comments_in};
use super::part::Part;
use crate::base::splice::Edit;
use crate::base::text::escape::quoted;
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
        let mut edits = self.comment(argument.name_start, &lost);
        edits.push(self.replace(argument.span.clone(), code));
        edits
    }

    /// Puts comments on lines of their own, above the line that has `offset`. A JSON file gets none.
    pub fn comment(&self, offset: usize, comments: &[impl AsRef<str>]) -> Vec<Edit> {
        let (start, indent) = (self.start_of_line(offset), self.indent_at(offset));
        let lines = comments.iter().map(|comment| self.insert(start, &format!("{indent}{}\n", comment.as_ref())));
        lines.filter(|_| !self.kind.is_json).collect()
    }

    /// The indentation of the line that has `offset`.
    pub fn indent_at(&self, offset: usize) -> &str {
        let line = &self.text[self.start_of_line(offset)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    fn start_of_line(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |end| end + 1)
    }

    pub fn rename(&self, argument: &Argument, name: &str) -> Edit {
        let start = argument.name_start + usize::from(self.text[argument.name_start..].starts_with('"'));
        Edit { range: start..start + argument.name.len(), text: name.into() }
    }

    /// Gives a block with one label, such as a variable, another label.
    pub fn relabel(&self, block: &Block, label: &str) -> Option<Edit> {
        let old = block.labels.first()?;
        let start = match self.kind.is_json {
            true => self.text[..block.span.start].rfind(old)?,
            false => {
                block.span.start + block.kind.len() + self.text[block.span.start + block.kind.len()..].find(old)?
            }
        };
        Some(Edit { range: start..start + old.len(), text: label.into() })
    }

    /// Removes an argument with the comments above it and beside it, and returns those comments.
    pub fn remove_argument(&self, argument: &Argument) -> (Edit, Vec<&str>) {
        let has_comma = self.kind.part == Part::Inputs && self.text[argument.span.end..].starts_with(',');
        self.remove(argument.name_start - usize::from(self.kind.is_json)..argument.span.end + usize::from(has_comma))
    }

    /// Removes a top-level block with the comments above it and beside it, and returns those comments.
    pub fn remove_block(&self, block: &Block) -> (Edit, Vec<&str>) {
        let name = format!("\"{}\"", block.labels.last().unwrap_or(&block.kind));
        let key = self.text[..block.span.start].rfind(&name).filter(|_| self.kind.is_json);
        self.remove(key.unwrap_or(block.span.start)..block.span.end)
    }

    /// Removes the top-level blocks that `is_unwanted` picks. They have no labels, so JSON may have them in an array.
    pub fn remove_unlabelled(&self, is_unwanted: impl Fn(&Block) -> bool) -> Vec<Edit> {
        let (mut edits, mut items) = (Vec::new(), Vec::<Range<usize>>::new());
        for block in self.blocks.iter().filter(|block| is_unwanted(block)) {
            let is_item = self.kind.is_json && self.text[..block.span.start].trim_end().ends_with(['[', ',']);
            match items.last_mut() {
                _ if !is_item => edits.push(self.remove_block(block).0),
                // Items next to each other go as one, so that just one comma goes with them.
                Some(last) if self.text[last.end..block.span.start].trim() == "," => last.end = block.span.end,
                _ => items.push(block.span.clone()),
            }
        }
        edits.into_iter().chain(items.into_iter().map(|items| self.remove(items).0)).collect()
    }

    fn remove(&self, range: Range<usize>) -> (Edit, Vec<&str>) {
        let (before, after) = (&self.text[..range.start], &self.text[range.end..]);
        let removal = |range| Edit { range, text: String::new() };
        if self.kind.is_json {
            let range = match (after.trim_start().strip_prefix(','), before.trim_end().strip_suffix(',')) {
                (Some(rest), _) => range.start..self.text.len() - rest.trim_start().len(),
                (_, Some(earlier)) => earlier.len()..range.end,
                _ => range,
            };
            return (removal(range), Vec::new());
        }
        let mut start = self.start_of_line(range.start);
        if !self.text[start..range.start].trim().is_empty() {
            return (removal(range), Vec::new());
        }
        let is_comment = |line: &&str| line.trim_start().starts_with('#') || line.trim_start().starts_with("//");
        let mut comments = Vec::new();
        for line in self.text[..start].split_inclusive('\n').rev().take_while(is_comment) {
            start -= line.len();
            comments.insert(0, line.trim());
        }
        let mut lines = after.split_inclusive('\n');
        let rest_of_line = lines.next().unwrap_or_default();
        if !(rest_of_line.trim().is_empty() || is_comment(&rest_of_line) || rest_of_line.trim().starts_with("/*")) {
            return (removal(range), Vec::new());
        }
        comments.extend(Some(rest_of_line.trim()).filter(|comment| !comment.is_empty()));
        // Of the blank lines on both sides, one is enough. At the start or the end of a body, none is needed.
        let (above, below) = (self.text[..start].split_inclusive('\n').next_back(), lines.next());
        let mut end = range.end + rest_of_line.len();
        match (above.map(str::trim), below.map(str::trim)) {
            (above, Some("")) if above.is_none_or(|line| line.is_empty() || line.ends_with('{')) => {
                end += below.map_or(0, str::len);
            }
            (Some(""), None | Some("}")) => start -= above.map_or(0, str::len),
            _ => {}
        }
        (removal(start..end), comments)
    }

    /// Adds an argument at the end of a block. Without a block, it goes to the end of a variable file.
    pub fn add_argument(&self, block: Option<&Block>, name: &str, code: &str) -> Vec<Edit> {
        if let Some(value) = Node::parse(code).filter(|_| self.kind.is_json) {
            let syntax = if block.is_some() { Syntax::JsonTemplates } else { Syntax::JsonLiterals };
            let start = block.map_or_else(|| self.text.find('{').unwrap_or(0), |block| block.span.start);
            return vec![self.add_property(start, name, &json::value_for(&value, syntax, None))];
        }
        match block {
            Some(block) => self.add_lines(block, &format!("{name} = {code}")),
            None if self.kind.part == Part::Inputs => self.add_input(&format!("{name} = {code}")),
            None => {
                let line_break = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
                vec![self.insert(self.text.len(), &format!("{line_break}{name} = {code}\n"))]
            }
        }
    }

    /// Adds lines in native syntax at the end of a block's body. They are indented here.
    pub fn add_lines(&self, block: &Block, lines: &str) -> Vec<Edit> {
        let (indent, close) = (self.indent_at(block.span.start), block.span.end - 1);
        let indented = |line: &str| if line.is_empty() { "\n".into() } else { format!("{indent}  {line}\n") };
        let lines: String = lines.split('\n').map(indented).collect();
        if self.start_of_line(close) > block.span.start && self.text[self.start_of_line(close)..close].trim().is_empty()
        {
            return vec![self.insert(self.start_of_line(close), &lines)];
        }
        // A block on one line may have only one argument, so it gets line breaks.
        let opening = block.arguments.first().map(|first| self.insert(first.name_start, &format!("\n{indent}  ")));
        opening.into_iter().chain([self.insert(close, &format!("\n{lines}{indent}"))]).collect()
    }

    /// Declares a variable of type `list(string)` below a top-level block. `default` is in a syntax that JSON shares.
    pub fn declare_list_variable(&self, name: &str, description: &str, default: Option<&str>, below: &Block) -> Edit {
        let description = quoted(description);
        if self.kind.is_json {
            let default = default.map(|code| format!(r#", "default": {code}"#)).unwrap_or_default();
            let body = format!(r#"{{"{name}": {{"description": {description}, "type": "list(string)"{default}}}}}"#);
            return self.add_property(self.text.find('{').unwrap_or(0), "variable", &body);
        }
        let default = default.map(|code| format!("  default     = {code}\n")).unwrap_or_default();
        let body = format!("  description = {description}\n  type        = list(string)\n{default}");
        self.insert_below(below, &format!("variable \"{name}\" {{\n{body}}}"))
    }

    /// Adds a block in native syntax below a top-level block.
    pub fn insert_below(&self, block: &Block, code: &str) -> Edit {
        let rest_of_line = self.text[block.span.end..].lines().next().unwrap_or_default();
        self.insert(block.span.end + rest_of_line.len(), &format!("\n\n{code}"))
    }

    /// Adds a property at the start of the JSON object that opens at `brace`.
    fn add_property(&self, brace: usize, name: &str, value: &str) -> Edit {
        let comma = if self.text[brace + 1..].trim_start().starts_with('}') { "" } else { "," };
        self.insert(brace + 1, &format!("\n{}  \"{name}\": {value}{comma}", self.indent_at(brace)))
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
    /// The lines of `comment` stand above the first of them. If a `locals` block is there, they go at its end.
    pub fn declare(&self, locals: &[(String, String)], comment: &[String], block: &Block) -> Edit {
        if self.kind.is_json {
            return self.declare_in_json(locals);
        }
        let lines = comment.iter().cloned().chain(locals.iter().map(|(name, code)| format!("{name} = {code}")));
        let lines: String = lines.map(|line| format!("  {line}\n")).collect();
        let above = self.blocks.iter().take_while(|earlier| earlier.span.end <= block.span.start).last();
        let end_of_locals = above.filter(|above| above.kind == "locals").map(|above| above.span.end - 1);
        match end_of_locals.filter(|&end| end == self.start_of_line(end)) {
            Some(end) => self.insert(end, &format!("\n{lines}")),
            None => self.insert(self.start_with_comment(block), &format!("locals {{\n{lines}}}\n\n")),
        }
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
            let value = match Node::parse(code) {
                Some(value) => json::value_for(&value, Syntax::JsonTemplates, None),
                None => serde_json::Value::from(format!("${{{code}}}")).to_string(),
            };
            format!("\n    \"{name}\": {value}")
        };
        let entries = locals.iter().map(entry).collect::<Vec<_>>().join(",");
        let start_of_file = self.text.find('{').map_or(0, |brace| brace + 1);
        match self.blocks_of("locals").find(|block| !block.arguments.is_empty()) {
            Some(block) => self.insert(block.span.start + 1, &format!("{entries},")),
            None => self.insert(start_of_file, &format!("\n  \"locals\": {{{entries}\n  }},")),
        }
    }

    pub fn insert(&self, at: usize, text: &str) -> Edit {
        self.replace(at..at, text)
    }

    pub fn replace(&self, range: Range<usize>, text: &str) -> Edit {
        Edit { range, text: self.with_line_ends(text) }
    }

    /// The text with the line endings of this file. A heredoc keeps those that it has, since they are part of its value.
    fn with_line_ends(&self, text: &str) -> String {
        if text.contains("<<") { text.into() } else { text.replace("\r\n", "\n").replace('\n', line_end(&self.text)) }
    }
}
