//! Parses strings and heredocs, with the `${...}` interpolations and `%{...}` directives in them.

use std::ops::Range;

use super::{Parser, Result, SyntaxError};
use crate::code::node::{Kind, Loop, Node};

/// What ends a template.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End<'t> {
    Quote,
    /// A line that holds only the heredoc's marker.
    Marker(&'t str),
    OfText,
}

impl<'t> Parser<'t> {
    /// Reads a heredoc whose `<<` has been taken.
    pub(super) fn heredoc(&mut self, start: usize) -> Result<Node> {
        self.take("-");
        let marker = self.identifier().ok_or_else(|| self.error("the marker of a heredoc is missing"))?;
        self.nested(false, |parser| parser.expect("\n", "a line break is missing after the marker of a heredoc"))?;
        self.template(start, End::Marker(marker))
    }

    /// Reads a template whose opening has been taken. `start` is where that opening begins.
    pub(super) fn template(&mut self, start: usize, end: End<'t>) -> Result<Node> {
        let (mut texts, mut children) = (Vec::new(), Vec::new());
        if self.template_parts(end, &mut texts, &mut children)?.is_some() {
            return Err(self.error("a directive ends that has not begun"));
        }
        let is_one_interpolation = texts.len() == 2 && texts.iter().all(Range::is_empty);
        let kind = if is_one_interpolation && end == End::Quote { Kind::Wrapped } else { Kind::Template(texts) };
        Ok(self.node(start, kind, children))
    }

    /// Reads up to the template's end, or else up to an `else`, `endif` or `endfor`, which it returns.
    fn template_parts(
        &mut self,
        end: End<'t>,
        texts: &mut Vec<Range<usize>>,
        children: &mut Vec<Node>,
    ) -> Result<Option<&'t str>> {
        loop {
            let (text, opening) = self.literal_text(end)?;
            let start = text.end;
            texts.push(text);
            match opening {
                None => return Ok(None),
                Some("${") => children.push(self.in_braces(Self::expression)?),
                Some(_) => match self.in_braces(Self::directive_header)? {
                    (word, None) => return Ok(Some(word)),
                    (word, Some((kind, first))) => {
                        let mut inside = vec![first];
                        self.nested(true, |parser| parser.directive_body(word, end, texts, &mut inside))?;
                        children.push(self.node(start, kind, inside));
                    }
                },
            }
        }
    }

    /// Reads a directive's word. For `if` and `for`, it also gives the kind of node and the first child.
    fn directive_header(&mut self) -> Result<(&'t str, Option<(Kind, Node)>)> {
        match self.identifier() {
            Some(word @ "if") => Ok((word, Some((Kind::IfDirective, self.expression()?)))),
            Some(word @ "for") => {
                let (names, collection) = self.loop_header()?;
                Ok((word, Some((Kind::For(names, Loop::Text), collection))))
            }
            Some(word @ ("else" | "endif" | "endfor")) => Ok((word, None)),
            _ => Err(self.error("a directive is not known")),
        }
    }

    /// Reads up to and past the `endif` or `endfor` that closes the directive `word`.
    fn directive_body(
        &mut self,
        word: &str,
        end: End<'t>,
        texts: &mut Vec<Range<usize>>,
        children: &mut Vec<Node>,
    ) -> Result<()> {
        loop {
            match (word, self.template_parts(end, texts, children)?) {
                ("if", Some("else")) => {}
                ("if", Some("endif")) | ("for", Some("endfor")) => return Ok(()),
                _ => return Err(self.error("a directive has no end")),
            }
        }
    }

    /// Parses what follows a `${` or `%{`. A `~` at either end strips the spaces next to it.
    fn in_braces<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.enclosed("}", |parser| {
            parser.take("~");
            let parsed = parse(parser)?;
            parser.take("~");
            Ok(parsed)
        })
    }

    /// Takes literal text and what ends it. That is a `${` or `%{`, which it returns, or else the template's end.
    fn literal_text(&mut self, end: End<'t>) -> Result<(Range<usize>, Option<&'t str>)> {
        let (text, start): (&'t str, _) = (self.text, self.end);
        let mut at = start;
        let (taken, opening) = loop {
            let rest = &text[at..];
            if let End::Marker(marker) = end
                && text[..at].ends_with('\n')
                && let Some(line) = rest.lines().next().filter(|line| line.trim() == marker)
            {
                break (line.trim_end().len(), None);
            }
            at += match (rest.as_bytes(), end) {
                ([], End::OfText) => break (0, None),
                ([], _) | ([b'\n', ..], End::Quote) => {
                    return Err(SyntaxError { offset: start, cause: "a string has no end" });
                }
                ([b'"', ..], End::Quote) => break (1, None),
                ([b'\\', b'"' | b'\\', ..], End::Quote) => 2,
                ([b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..], _) => 3,
                ([b'$' | b'%', b'{', ..], _) => break (2, Some(&rest[..2])),
                _ => rest.ceil_char_boundary(1),
            };
        };
        self.end = at + taken;
        Ok((start..at, opening))
    }
}
