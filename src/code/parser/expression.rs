//! Parses operators, references, calls, lists, objects and `for` expressions.

use super::template::End;
use super::{Parser, Result, leading_identifier};
use crate::code::node::{Kind, Loop, Node, Step, StepKind};

/// Each binary operator with its precedence. `<=` stands before `<`, since the first that fits is taken.
const OPERATORS: [(&str, u8); 13] = [
    ("||", 1),
    ("&&", 2),
    ("==", 3),
    ("!=", 3),
    ("<=", 4),
    (">=", 4),
    ("<", 4),
    (">", 4),
    ("+", 5),
    ("-", 5),
    ("*", 6),
    ("/", 6),
    ("%", 6),
];

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Node> {
        let condition = self.operation(0)?;
        if !self.take("?") {
            return Ok(condition);
        }
        self.nested(self.skips_line_breaks, |parser| {
            let if_true = parser.expression()?;
            parser.expect(":", "the `:` of a conditional is missing")?;
            let if_false = parser.expression()?;
            Ok(parser.node(condition.span.start, Kind::Conditional, vec![condition, if_true, if_false]))
        })
    }

    /// Reads operands for as long as the operators between them have a precedence above `lowest`.
    fn operation(&mut self, lowest: u8) -> Result<Node> {
        let (mut left, outer_depth) = (self.operand()?, self.depth);
        loop {
            let rest = self.peek();
            let next = OPERATORS.into_iter().find(|(operator, _)| rest.starts_with(operator));
            let Some((operator, precedence)) = next.filter(|(_, precedence)| *precedence > lowest) else { break };
            // In `a + b + c`, each operator puts `a` one level deeper in the tree.
            self.deepen()?;
            self.take(operator);
            let right = self.operation(precedence)?;
            left = self.node(left.span.start, Kind::Operation(operator), vec![left, right]);
        }
        self.depth = outer_depth;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node> {
        let start = self.next_start();
        if number_length(self.peek()) == 0
            && let Some(operator) = ["!", "-"].into_iter().find(|operator| self.take(operator))
        {
            let operand = self.nested(self.skips_line_breaks, Self::operand)?;
            return Ok(self.node(start, Kind::Operation(operator), vec![operand]));
        }
        let (head, mut steps) = (self.term()?, Vec::new());
        while let Some(step) = self.step()? {
            steps.push(step);
        }
        Ok(if steps.is_empty() { head } else { self.node(start, Kind::Path(steps), vec![head]) })
    }

    /// Reads `.name`, `[index]` or a splat, if one comes next.
    fn step(&mut self) -> Result<Option<Step>> {
        let start = self.next_start();
        let kind = if self.take("[") {
            self.enclosed("]", |parser| {
                Ok(if parser.take("*") { StepKind::Splat } else { StepKind::Index(parser.expression()?) })
            })?
        } else if self.peek().starts_with("...") || !self.take(".") {
            return Ok(None);
        } else if self.take("*") {
            StepKind::LegacySplat
        } else if let Some(name) = self.identifier() {
            StepKind::Attribute(name.into())
        } else {
            let digits = leading_digits(self.peek());
            if digits.is_empty() || !self.take(digits) {
                return Err(self.error("a name is missing after a dot"));
            }
            StepKind::LegacyIndex(self.node(self.end - digits.len(), Kind::Number, Vec::new()))
        };
        Ok(Some(Step { span: start..self.end, kind }))
    }

    /// Reads an expression without operators and steps.
    fn term(&mut self) -> Result<Node> {
        let (start, number) = (self.next_start(), number_length(self.peek()));
        let (kind, children) = if number > 0 {
            self.end = start + number;
            (Kind::Number, Vec::new())
        } else if self.take("\"") {
            return self.template(start, End::Quote);
        } else if self.take("<<") {
            return self.heredoc(start);
        } else if self.take("(") {
            (Kind::Parentheses, vec![self.enclosed(")", Self::expression)?])
        } else if self.take("[") {
            self.enclosed("]", Self::list)?
        } else if self.take("{") {
            self.enclosed("}", Self::object)?
        } else {
            self.name_or_call()?
        };
        Ok(self.node(start, kind, children))
    }

    fn name_or_call(&mut self) -> Result<(Kind, Vec<Node>)> {
        let mut name = self.identifier().ok_or_else(|| self.error("an expression is missing"))?.to_owned();
        while self.take("::") {
            name += "::";
            name += self.identifier().ok_or_else(|| self.error("a name is missing after `::`"))?;
        }
        if !self.take("(") {
            let is_constant = matches!(&*name, "true" | "false" | "null");
            return Ok((if is_constant { Kind::Constant } else { Kind::Name }, Vec::new()));
        }
        self.enclosed(")", |parser| {
            let arguments = parser.items()?;
            Ok((if parser.take("...") { Kind::ExpandedCall(name) } else { Kind::Call(name) }, arguments))
        })
    }

    /// Reads the expressions of a list or a call. The last may be followed by a comma too.
    fn items(&mut self) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        while !self.peek().starts_with([')', ']']) {
            items.push(self.expression()?);
            if !self.take(",") {
                break;
            }
        }
        Ok(items)
    }

    fn list(&mut self) -> Result<(Kind, Vec<Node>)> {
        if self.take_word("for") { self.for_expression(Loop::List) } else { Ok((Kind::List, self.items()?)) }
    }

    fn object(&mut self) -> Result<(Kind, Vec<Node>)> {
        if self.take_word("for") {
            return self.for_expression(Loop::Map);
        }
        let mut children = Vec::new();
        while !self.peek().starts_with('}') {
            self.end = self.next_start();
            self.nested(false, |parser| {
                let mut key = parser.expression()?;
                if leading_identifier(key.code()) == key.code() {
                    key.kind = Kind::Word;
                }
                if !parser.take(":") {
                    parser.expect("=", "the `=` of an object's entry is missing")?;
                }
                children.extend([key, parser.expression()?]);
                let is_ended = parser.take(",") || parser.peek().starts_with(['\n', '}']);
                if is_ended { Ok(()) } else { Err(parser.error("a comma or a line break is missing")) }
            })?;
        }
        Ok((Kind::Object, children))
    }

    /// Reads what follows the word `for` in brackets or braces.
    fn for_expression(&mut self, mut result: Loop) -> Result<(Kind, Vec<Node>)> {
        let (names, collection) = self.loop_header()?;
        self.expect(":", "the `:` of a `for` is missing")?;
        let mut children = vec![collection, self.expression()?];
        if result == Loop::Map {
            self.expect("=>", "the `=>` of a `for` is missing")?;
            children.push(self.expression()?);
            if self.take("...") {
                result = Loop::Groups;
            }
        }
        if self.take_word("if") {
            children.push(self.expression()?);
        }
        Ok((Kind::For(names, result), children))
    }

    /// Reads `key, value in collection`.
    pub(super) fn loop_header(&mut self) -> Result<(Vec<String>, Node)> {
        let mut names = Vec::new();
        while names.is_empty() || self.take(",") {
            names.push(self.identifier().ok_or_else(|| self.error("the variable of a `for` is missing"))?.to_owned());
        }
        self.expect("in", "the `in` of a `for` is missing")?;
        Ok((names, self.expression()?))
    }
}

fn leading_digits(code: &str) -> &str {
    &code[..code.bytes().take_while(u8::is_ascii_digit).count()]
}

/// The length of the number that `code` begins with, such as `-1.5e3`. It is 0 if there is none.
fn number_length(code: &str) -> usize {
    // Each part is one of these prefixes with digits after it.
    let part = |code: &str, prefixes: &[&str]| {
        let lengths = prefixes.iter().filter_map(|prefix| Some((prefix, leading_digits(code.strip_prefix(prefix)?))));
        lengths.filter(|(_, digits)| !digits.is_empty()).map(|(prefix, digits)| prefix.len() + digits.len()).next()
    };
    let Some(mut length) = part(code, &["", "-"]) else { return 0 };
    length += part(&code[length..], &["."]).unwrap_or(0);
    length + part(&code[length..], &["e", "E", "e+", "E+", "e-", "E-"]).unwrap_or(0)
}
