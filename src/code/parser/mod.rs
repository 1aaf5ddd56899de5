//! Parses HCL's native syntax into blocks and expressions, each with its place in the text.
//!
//! The parser is written here because no crate reads all valid code. hcl-edit 0.10 rejects a line break in the value of
//! `{ for ... }`. tree-sitter-hcl 1.1 rejects `1e3` and a `(key) = ...` line after a bare name, and it groups
//! `a ? b : c ? d : e` from the left.
//!
//! The parser does not look for mistakes that Terraform will report anyway, such as an argument that is set twice.

mod expression;
mod template;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::block::{Argument, Block, Syntax};
use super::node::{Kind, Node};
use crate::address::is_name_character;
use template::End;

/// Code that is nested more deeply is rejected, so that no walk through the tree can overflow the stack.
pub const DEEPEST_NESTING: usize = 128;

/// The cause quotes nothing, since code may hold secrets.
pub struct SyntaxError {
    pub offset: usize,
    pub cause: &'static str,
}

type Result<T> = std::result::Result<T, SyntaxError>;

/// Parses a whole file. The result is a block without a name, which holds everything in the file.
pub fn parse_file(text: &Arc<str>) -> Result<Block> {
    Parser::parse_all(text, |parser| parser.body(Block::default()))
}

/// Parses one expression, which may run over several lines.
pub fn parse_expression(code: &str) -> Result<Node> {
    Parser::parse_all(&code.into(), Parser::expression)
}

/// Parses a template that has no quotes around it, such as the content of a string in a `.tf.json` file.
pub fn parse_template(code: &str) -> Result<Node> {
    Parser::parse_all(&code.into(), |parser| parser.template(0, End::OfText))
}

/// The length of the comment that `code` begins with, without the line break that ends it.
pub fn comment_length(code: &str) -> Option<usize> {
    if let Some(inside) = code.strip_prefix("/*") {
        return Some(inside.find("*/")? + "/**/".len());
    }
    let line = || code.lines().next().unwrap_or_default().len();
    (code.starts_with('#') || code.starts_with("//")).then(line)
}

/// The identifier that `code` begins with. It is empty if there is none.
pub fn leading_identifier(code: &str) -> &str {
    let can_begin = code.starts_with(|first: char| first == '_' || first.is_alphabetic());
    if can_begin { &code[..code.find(|c| !is_name_character(c)).unwrap_or(code.len())] } else { "" }
}

struct Parser<'t> {
    text: &'t Arc<str>,
    /// The end of the last token that was taken.
    end: usize,
    /// A line break ends an argument and an object's entry. Inside brackets and parentheses, it is only a space.
    skips_line_breaks: bool,
    depth: usize,
}

impl<'t> Parser<'t> {
    fn parse_all<T>(text: &'t Arc<str>, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut parser = Self { text, end: 0, skips_line_breaks: true, depth: 0 };
        let parsed = parse(&mut parser)?;
        if parser.peek().is_empty() { Ok(parsed) } else { Err(parser.error("unexpected text")) }
    }

    /// Adds arguments and nested blocks to `block`, up to the first token that is not a name.
    fn body(&mut self, mut block: Block) -> Result<Block> {
        loop {
            let start = self.next_start();
            let Some(name) = self.identifier() else { return Ok(block) };
            self.nested(false, |parser| {
                if parser.take("=") {
                    let value = parser.expression()?;
                    let span = value.span.clone();
                    let syntax = Syntax::Native;
                    block.arguments.push(Argument { name: name.into(), name_start: start, value, span, syntax });
                } else {
                    block.blocks.push(parser.block(name, start)?);
                }
                let is_ended = parser.peek().is_empty() || parser.peek().starts_with(['\n', '}']);
                if is_ended { Ok(()) } else { Err(parser.error("a line break is missing")) }
            })?;
        }
    }

    /// Reads the labels and the body of a block whose type has been read.
    fn block(&mut self, kind: &str, start: usize) -> Result<Block> {
        let mut labels = Vec::new();
        while !self.take("{") {
            let label = match self.peek().starts_with('"') {
                true => self.expression()?.string(),
                false => self.identifier().map(str::to_owned),
            };
            labels.push(label.ok_or_else(|| self.error("`=` or `{` is missing"))?);
        }
        self.enclosed("}", |parser| parser.body(Block { kind: kind.into(), labels, ..Block::default() }))
            .map(|block| Block { span: start..self.end, ..block })
    }

    /// The text from the next token on, without the spaces and comments before it.
    fn peek(&self) -> &'t str {
        let mut rest = &self.text[self.end..];
        loop {
            rest = rest.trim_start_matches(|c| matches!(c, ' ' | '\t' | '\r') || (c == '\n' && self.skips_line_breaks));
            let Some(length) = comment_length(rest) else { return rest };
            rest = &rest[length..];
        }
    }

    fn next_start(&self) -> usize {
        self.text.len() - self.peek().len()
    }

    /// Takes the token if it comes next.
    fn take(&mut self, token: &str) -> bool {
        let is_next = self.peek().starts_with(token);
        if is_next {
            self.end = self.next_start() + token.len();
        }
        is_next
    }

    fn identifier(&mut self) -> Option<&'t str> {
        let name = leading_identifier(self.peek());
        (!name.is_empty() && self.take(name)).then_some(name)
    }

    /// Takes the word if it comes next. `in` is not taken from `index`.
    fn take_word(&mut self, word: &str) -> bool {
        leading_identifier(self.peek()) == word && self.take(word)
    }

    fn expect(&mut self, token: &str, cause: &'static str) -> Result<()> {
        if self.take(token) { Ok(()) } else { Err(self.error(cause)) }
    }

    /// Runs `parse` one level deeper, with its own rule for line breaks.
    fn nested<T>(&mut self, skips_line_breaks: bool, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = (self.depth, std::mem::replace(&mut self.skips_line_breaks, skips_line_breaks));
        let parsed = self.deepen().and_then(|()| parse(self));
        (self.depth, self.skips_line_breaks) = outer;
        parsed
    }

    /// Parses what follows an opening bracket, and takes the closing one.
    fn enclosed<T>(&mut self, closing: &str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nested(true, |parser| {
            let parsed = parse(parser)?;
            parser.expect(closing, "a closing bracket is missing")?;
            Ok(parsed)
        })
    }

    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > DEEPEST_NESTING { Err(self.error("it is nested too deeply")) } else { Ok(()) }
    }

    /// A node that ends with the last token.
    fn node(&self, start: usize, kind: Kind, children: Vec<Node>) -> Node {
        Node::new(self.text, start..self.end, kind, children)
    }

    fn error(&self, cause: &'static str) -> SyntaxError {
        SyntaxError { offset: self.next_start(), cause }
    }
}
