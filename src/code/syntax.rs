//! Expressions, reduced to what the rewrite tells apart. Each keeps its own bytes.

use std::ops::Range;
use std::rc::Rc;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl_edit::template::{Directive, Element};

#[derive(Clone)]
pub struct Node {
    text: Rc<str>,
    pub span: Range<usize>,
    pub kind: Kind,
    pub children: Vec<Node>,
}

#[derive(Clone)]
pub enum Kind {
    Name,
    Number,
    /// A string or a heredoc, with its interpolations and directives as children.
    Template,
    /// `"${a}"`, which is `a`.
    Wrapped,
    Parentheses,
    /// The one child is what the steps begin at.
    Path(Vec<Step>),
    Call(String),
    Conditional,
    Operation,
    /// The names are bound in all children but the first, which is the collection.
    For(Vec<String>),
    List,
    Object,
    Constant,
}

#[derive(Clone)]
pub struct Step {
    pub span: Range<usize>,
    pub kind: StepKind,
}

#[derive(Clone)]
pub enum StepKind {
    Attribute(String),
    Index(Node),
    /// `.0`
    LegacyIndex(Node),
    Splat,
    /// `.*`, which ends before the next bracket.
    LegacySplat,
}

/// `list[*].each`, and what is done to the result.
pub struct Splat<'n> {
    pub list: Node,
    pub each: &'n [Step],
    pub rest: &'n [Step],
}

/// One item of a list, however it is spelled: `list[index]`, `list.*.each[index]` or `element(list[*].each, index)`.
pub struct Pick<'n> {
    pub from: Splat<'n>,
    pub index: &'n Node,
    pub wraps: bool,
}

impl Step {
    pub fn index(&self) -> Option<&Node> {
        if let StepKind::Index(index) | StepKind::LegacyIndex(index) = &self.kind { Some(index) } else { None }
    }

    pub fn attribute(&self) -> Option<&str> {
        if let StepKind::Attribute(name) = &self.kind { Some(name) } else { None }
    }

    pub fn is_splat(&self) -> bool {
        matches!(self.kind, StepKind::Splat | StepKind::LegacySplat)
    }
}

impl Node {
    pub fn parse(code: &str) -> Option<Self> {
        Some(Self::of(&code.into(), &hcl_edit::parser::parse_expr(code).ok()?))
    }

    /// A template without quotes, as the strings of a JSON file are.
    pub fn parse_template(code: &str) -> Option<Self> {
        Some(Self::template(&code.into(), 0..code.len(), hcl_edit::parser::parse_template(code).ok()?.iter()))
    }

    /// `expression` was parsed from `text`.
    pub fn of(text: &Rc<str>, expression: &Expression) -> Self {
        let of = |expression| Self::of(text, expression);
        let span = expression.span();
        let (kind, children) = match expression {
            Expression::Variable(_) => (Kind::Name, vec![]),
            Expression::Number(_) => (Kind::Number, vec![]),
            Expression::Null(_) | Expression::Bool(_) => (Kind::Constant, vec![]),
            Expression::String(_) => (Kind::Template, vec![]),
            Expression::StringTemplate(string) => return Self::template(text, span.unwrap_or_default(), string.iter()),
            Expression::HeredocTemplate(heredoc) => (Kind::Template, Self::elements(text, heredoc.template.iter())),
            Expression::Parenthesis(inner) => (Kind::Parentheses, vec![of(inner.inner())]),
            Expression::Array(items) => (Kind::List, items.iter().map(of).collect()),
            Expression::Object(entries) => {
                let entries = entries.iter().flat_map(|(key, value)| match key {
                    ObjectKey::Expression(key) => vec![of(key), of(value.expr())],
                    ObjectKey::Ident(_) => vec![of(value.expr())],
                });
                (Kind::Object, entries.collect())
            }
            Expression::Conditional(choice) => {
                (Kind::Conditional, [&choice.cond_expr, &choice.true_expr, &choice.false_expr].map(of).into())
            }
            Expression::FuncCall(call) => {
                let is_plain = !call.name.is_namespaced() && !call.args.expand_final();
                (
                    Kind::Call(if is_plain { call.name.name.as_str() } else { "" }.into()),
                    call.args.iter().map(of).collect(),
                )
            }
            Expression::UnaryOp(operation) => (Kind::Operation, vec![of(&operation.expr)]),
            Expression::BinaryOp(operation) => {
                // The parser gives no span to the inner operations of a chain.
                let children = vec![of(&operation.lhs_expr), of(&operation.rhs_expr)];
                let span = children[0].span.start..children[1].span.end;
                return Self { text: text.clone(), span, kind: Kind::Operation, children };
            }
            Expression::ForExpr(each) => {
                let names = each.intro.key_var.iter().chain([&each.intro.value_var]).map(|name| name.as_str().into());
                let parts = [&each.intro.collection_expr].into_iter().chain(&each.key_expr).chain([&each.value_expr]);
                (Kind::For(names.collect()), parts.chain(each.cond.iter().map(|cond| &cond.expr)).map(of).collect())
            }
            Expression::Traversal(path) => {
                let steps = path.operators.iter().map(|step| Self::step(text, step.span().unwrap_or_default(), step));
                (Kind::Path(steps.collect()), vec![of(&path.expr)])
            }
        };
        Self { text: text.clone(), span: span.unwrap_or_default(), kind, children }
    }

    fn step(text: &Rc<str>, span: Range<usize>, operator: &TraversalOperator) -> Step {
        let kind = match operator {
            TraversalOperator::GetAttr(name) => StepKind::Attribute(name.as_str().into()),
            TraversalOperator::Index(index) => StepKind::Index(Self::of(text, index)),
            TraversalOperator::LegacyIndex(index) => {
                let span = span.end - index.value().to_string().len()..span.end;
                StepKind::LegacyIndex(Self { text: text.clone(), span, kind: Kind::Number, children: vec![] })
            }
            TraversalOperator::FullSplat(_) => StepKind::Splat,
            TraversalOperator::AttrSplat(_) => StepKind::LegacySplat,
        };
        Step { span, kind }
    }

    fn template<'e>(text: &Rc<str>, span: Range<usize>, elements: impl Iterator<Item = &'e Element>) -> Self {
        let elements: Vec<_> = elements.collect();
        let kind = if matches!(elements[..], [Element::Interpolation(_)]) { Kind::Wrapped } else { Kind::Template };
        Self { text: text.clone(), span, kind, children: Self::elements(text, elements.into_iter()) }
    }

    fn elements<'e>(text: &Rc<str>, elements: impl Iterator<Item = &'e Element>) -> Vec<Self> {
        let mut nodes = Vec::new();
        for element in elements {
            match element {
                Element::Literal(_) => {}
                Element::Interpolation(inner) => nodes.push(Self::of(text, &inner.expr)),
                Element::Directive(directive) => match &**directive {
                    Directive::If(choice) => {
                        nodes.push(Self::of(text, &choice.if_expr.cond_expr));
                        nodes.extend(Self::elements(text, choice.if_expr.template.iter()));
                        nodes.extend(choice.else_expr.iter().flat_map(|arm| Self::elements(text, arm.template.iter())));
                    }
                    Directive::For(each) => {
                        let each = &each.for_expr;
                        let names = each.key_var.iter().chain([&each.value_var]).map(|name| name.as_str().into());
                        let mut children = vec![Self::of(text, &each.collection_expr)];
                        children.extend(Self::elements(text, each.template.iter()));
                        let span = children[0].span.start..children[children.len() - 1].span.end;
                        nodes.push(Self { text: text.clone(), span, kind: Kind::For(names.collect()), children });
                    }
                },
            }
        }
        nodes
    }

    pub fn code(&self) -> &str {
        self.slice(self.span.clone())
    }

    pub fn slice(&self, range: Range<usize>) -> &str {
        &self.text[range]
    }

    pub fn steps(&self) -> &[Step] {
        if let Kind::Path(steps) = &self.kind { steps } else { &[] }
    }

    /// The children and the indexes, in order.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().chain(self.steps().iter().filter_map(Step::index))
    }

    /// Itself, and everything in it.
    pub fn all(&self) -> Vec<&Self> {
        let (mut all, mut waiting) = (Vec::new(), vec![self]);
        while let Some(node) = waiting.pop() {
            all.push(node);
            waiting.extend(node.parts());
        }
        all
    }

    /// Without the parentheses or the `"${}"` around it.
    pub fn bare(&self) -> &Self {
        if matches!(self.kind, Kind::Parentheses | Kind::Wrapped) { self.children[0].bare() } else { self }
    }

    pub fn number(&self) -> Option<usize> {
        matches!(self.bare().kind, Kind::Number).then(|| self.bare().code().parse().ok())?
    }

    /// The arguments, if it is a call of this function.
    pub fn call(&self, function: &str) -> Option<&[Self]> {
        matches!(&self.kind, Kind::Call(name) if name == function).then_some(&self.children)
    }

    /// `a` in `function(a)`.
    pub fn argument_of(&self, function: &str) -> Option<&Self> {
        if let [only] = self.call(function)? { Some(only.bare()) } else { None }
    }

    /// `a.b.c`, if it is nothing but names.
    pub fn dotted(&self) -> Option<String> {
        let head = if self.steps().is_empty() { self } else { &self.children[0] };
        let names = self.steps().iter().map(Step::attribute);
        let names: Option<Vec<_>> =
            [matches!(head.kind, Kind::Name).then(|| head.code())].into_iter().chain(names).collect();
        Some(names?.join("."))
    }

    pub fn is_count_index(&self) -> bool {
        self.dotted().is_some_and(|name| name == "count.index")
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.all().iter().any(|node| matches!(node.kind, Kind::Name) && node.code() == name)
    }

    /// A path up to one of its steps.
    pub fn before(&self, step: usize) -> Self {
        let Some(last) = self.steps()[..step].last() else { return self.children[0].bare().clone() };
        Self { span: self.span.start..last.span.end, kind: Kind::Path(self.steps()[..step].into()), ..self.clone() }
    }

    /// Its first splat.
    pub fn splat(&self) -> Option<Splat<'_>> {
        let at = self.steps().iter().position(Step::is_splat)?;
        let after = &self.steps()[at + 1..];
        let is_in_legacy = |step: &&Step| matches!(step.kind, StepKind::Attribute(_) | StepKind::LegacyIndex(_));
        let (each, rest) = after.split_at(match self.steps()[at].kind {
            StepKind::LegacySplat => after.iter().take_while(is_in_legacy).count(),
            _ => after.len(),
        });
        Some(Splat { list: self.before(at), each, rest })
    }

    /// As a list that has one item for each of another's: a splat of that one, or itself.
    pub fn as_list(&self) -> Splat<'_> {
        let list = self.bare();
        list.splat().filter(|splat| splat.rest.is_empty()).unwrap_or_else(|| Splat {
            list: list.clone(),
            each: &[],
            rest: &[],
        })
    }

    /// Each way to read it as an item of a list.
    pub fn picks(&self) -> Vec<Pick<'_>> {
        if let Some([list, index]) = self.call("element") {
            return vec![Pick { from: list.as_list(), index, wraps: true }];
        }
        let steps = self.steps();
        let plain = steps.iter().take_while(|step| !step.is_splat()).enumerate().filter_map(|(at, step)| {
            let index = step.index()?;
            let from = if at == 0 {
                self.children[0].as_list()
            } else {
                Splat { list: self.before(at), each: &[], rest: &[] }
            };
            Some(Pick { from: Splat { rest: &steps[at + 1..], ..from }, index, wraps: false })
        });
        let after_splat = self.splat().and_then(|splat| {
            let (first, rest) = splat.rest.split_first()?;
            Some(Pick { index: first.index()?, from: Splat { rest, ..splat }, wraps: false })
        });
        plain.chain(after_splat).collect()
    }

    /// The bytes of `range`, with other text for each of `parts`, which lie in it.
    pub fn with<'p>(
        &self,
        range: Range<usize>,
        parts: impl Iterator<Item = &'p Self>,
        mut text_of: impl FnMut(&'p Self) -> String,
    ) -> String {
        let (mut text, mut done) = (String::new(), range.start);
        for part in parts {
            text += self.slice(done..part.span.start);
            text += &text_of(part);
            done = part.span.end;
        }
        text + self.slice(done..range.end)
    }

    /// What it says, whatever its layout and comments.
    pub fn spelling(&self) -> String {
        let node = self.bare();
        let pieces = node.pieces().into_iter().map(|(piece, range)| match piece {
            Piece::Comment => String::new(),
            Piece::String => node.slice(range).into(),
            Piece::Code => node.slice(range).split_whitespace().collect(),
        });
        pieces.collect::<String>().replace(",)", ")").replace(",]", "]")
    }

    pub fn comments(&self) -> Vec<&str> {
        // A template has comments only in its expressions.
        let templates = self.all().into_iter().filter(|node| matches!(node.kind, Kind::Template));
        let mut ranges = Vec::new();
        // What lies between the parts of a `for` directive is text.
        let is_directive =
            |node: &&Self| matches!(node.kind, Kind::For(_)) && node.span.start == node.children[0].span.start;
        let inside = templates.chain(self.all().into_iter().filter(is_directive)).flat_map(|node| &node.children);
        for node in [self].into_iter().chain(inside.filter(|node| !is_directive(node))) {
            let comments = node.pieces().into_iter().filter(|(piece, _)| matches!(piece, Piece::Comment));
            ranges.extend(comments.map(|(_, range)| range));
        }
        ranges.into_iter().map(|range| self.slice(range)).collect()
    }

    fn pieces(&self) -> Vec<(Piece, Range<usize>)> {
        let strings = self.all().into_iter().filter(|node| matches!(node.kind, Kind::Template));
        let mut strings: Vec<_> = strings.map(|node| node.span.clone()).collect();
        strings.sort_by_key(|span| span.start);
        let (mut pieces, mut done) = (Vec::new(), self.span.start);
        for string in strings.into_iter().chain(std::iter::once(self.span.end..self.span.end)) {
            if string.start < done {
                continue;
            }
            for comment in comments_in(&self.text, done..string.start) {
                pieces.extend([(Piece::Code, done..comment.start), (Piece::Comment, comment.clone())]);
                done = comment.end;
            }
            pieces.extend([(Piece::Code, done..string.start), (Piece::String, string.clone())]);
            done = string.end;
        }
        pieces
    }
}

enum Piece {
    Code,
    String,
    Comment,
}

/// `range` holds no string.
pub fn comments_in(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let (mut found, mut at) = (Vec::new(), range.start);
    while let Some(start) = text[at..range.end].find(['#', '/']).map(|offset| at + offset) {
        let rest = &text[start..range.end];
        let length = match rest.strip_prefix("/*") {
            Some(inside) => inside.find("*/").map_or(rest.len(), |end| end + 4),
            None if rest.starts_with('#') || rest.starts_with("//") => rest.find(['\r', '\n']).unwrap_or(rest.len()),
            None => 0,
        };
        found.extend((length > 0).then_some(start..start + length));
        at = start + length.max(1);
    }
    found
}
