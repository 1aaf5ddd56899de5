//! The syntax tree of an expression. Each node knows its own text, so that new code can be spliced into old.

use std::ops::Range;
use std::sync::Arc;

use super::parser::{comment_length, parse_expression};
use crate::address::unescape;

#[derive(Clone)]
pub struct Node {
    /// The text that `span` lies in. In native syntax, that is the whole file.
    text: Arc<str>,
    pub span: Range<usize>,
    pub kind: Kind,
    pub children: Vec<Node>,
}

#[derive(Clone)]
pub enum Kind {
    /// One word of a reference, such as `var`, or a loop's variable.
    Name,
    Number,
    /// `true`, `false` or `null`.
    Constant,
    /// A string or a heredoc. The ranges are its literal texts, and the children stand between those.
    Template(Vec<Range<usize>>),
    /// `"${a}"`, which has the value of `a`.
    Wrapped,
    /// `%{ if }` in a template. The children are the condition and whatever both branches interpolate.
    IfDirective,
    Parentheses,
    /// A reference such as `var.names[0]`. The one child is where the steps begin, which is `var` here.
    Path(Vec<Step>),
    /// A call of the named function. The children are its arguments.
    Call(String),
    /// A call whose last argument is followed by `...`.
    ExpandedCall(String),
    /// The children are the condition and the two results.
    Conditional,
    /// An operator, with one or two operands.
    Operation(&'static str),
    /// A `for`, with its variables. The children are the collection, a map's key, the value, and the filter if any.
    For(Vec<String>, Loop),
    List,
    /// The children are its keys and values in turn.
    Object,
    /// An object's key that is written without quotes.
    Word,
}

/// What a `for` makes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loop {
    List,
    Map,
    /// A map of lists, as in `{ for user in users : user.team => user... }`.
    Groups,
    /// Text, as `%{ for }` makes in a template. Its children are the collection and whatever it interpolates.
    Text,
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
    /// An index that is written as `.0`.
    LegacyIndex(Node),
    /// `[*]`, which applies all the following steps to each item.
    Splat,
    /// `.*`, which applies only the steps before the next bracket to each item.
    LegacySplat,
}

impl Step {
    pub fn index(&self) -> Option<&Node> {
        if let StepKind::Index(index) | StepKind::LegacyIndex(index) = &self.kind { Some(index) } else { None }
    }

    pub fn attribute(&self) -> Option<&str> {
        if let StepKind::Attribute(name) = &self.kind { Some(name) } else { None }
    }

    /// The field that it takes, whether that is written as `.size` or as `["size"]`.
    pub fn field(&self) -> Option<String> {
        self.attribute().map(str::to_owned).or_else(|| self.index()?.string())
    }

    pub fn is_splat(&self) -> bool {
        matches!(self.kind, StepKind::Splat | StepKind::LegacySplat)
    }
}

impl Node {
    pub(super) fn new(text: &Arc<str>, span: Range<usize>, kind: Kind, children: Vec<Self>) -> Self {
        Self { text: text.clone(), span, kind, children }
    }

    pub fn parse(code: &str) -> Option<Self> {
        parse_expression(code).ok()
    }

    /// The expression as it is written.
    pub fn code(&self) -> &str {
        self.slice(self.span.clone())
    }

    pub fn slice(&self, range: Range<usize>) -> &str {
        &self.text[range]
    }

    pub fn steps(&self) -> &[Step] {
        if let Kind::Path(steps) = &self.kind { steps } else { &[] }
    }

    /// The expressions directly inside it, in order: its children, and the indexes of a path.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().chain(self.steps().iter().filter_map(Step::index))
    }

    /// The node itself, and every node inside it.
    pub fn all(&self) -> Vec<&Self> {
        let (mut all, mut waiting) = (Vec::new(), vec![self]);
        while let Some(node) = waiting.pop() {
            all.push(node);
            waiting.extend(node.parts());
        }
        all
    }

    /// The expression without the parentheses or the `"${}"` around it.
    pub fn bare(&self) -> &Self {
        if matches!(self.kind, Kind::Parentheses | Kind::Wrapped) { self.children[0].bare() } else { self }
    }

    /// The value of a whole number that is not negative.
    pub fn number(&self) -> Option<usize> {
        matches!(self.bare().kind, Kind::Number).then(|| self.bare().code().parse().ok())?
    }

    /// The value of a quoted string that interpolates nothing, or of a key that is written without quotes.
    pub fn string(&self) -> Option<String> {
        match self.kind {
            Kind::Word => Some(self.code().into()),
            _ if self.children.is_empty() => self.literal_texts()?.pop(),
            _ => None,
        }
    }

    /// The value of an expression that is written out, with no reference, call or heredoc in it.
    pub fn constant(&self) -> Option<serde_json::Value> {
        let entry = |(key, value): (&Self, &Self)| Some((key.string()?, value.constant()?));
        match &self.kind {
            Kind::List => self.children.iter().map(Self::constant).collect(),
            Kind::Object => self.entries().map(entry).collect::<Option<_>>().map(serde_json::Value::Object),
            Kind::Number | Kind::Constant | Kind::Operation("-") => serde_json::from_str(self.code()).ok(),
            _ => self.string().map(Into::into),
        }
    }

    /// The values of the literal texts in a quoted string: `web-` and `.local` in `"web-${name}.local"`.
    pub fn literal_texts(&self) -> Option<Vec<String>> {
        let Kind::Template(ranges) = &self.kind else { return None };
        let value = |range: &Range<usize>| {
            let text = unescape(self.slice(range.clone()))?;
            let (before, after) = (&self.text[..range.start], &self.text[range.end..]);
            let text = if before.ends_with("~}") { text.trim_start() } else { &text };
            Some(if after.starts_with("${~") { text.trim_end() } else { text }.to_owned())
        };
        self.code().starts_with('"').then(|| ranges.iter().map(value).collect())?
    }

    /// The arguments, if it is a call of this function.
    pub fn call(&self, function: &str) -> Option<&[Self]> {
        matches!(&self.kind, Kind::Call(name) if name == function).then_some(&self.children)
    }

    /// The only argument, if it is a call of this function.
    pub fn argument_of(&self, function: &str) -> Option<&Self> {
        if let [only] = self.call(function)? { Some(only.bare()) } else { None }
    }

    /// The keys and values, if it is an object.
    pub fn entries(&self) -> impl Iterator<Item = (&Self, &Self)> {
        let children = if matches!(self.kind, Kind::Object) { &self.children[..] } else { &[] };
        children.as_chunks().0.iter().map(|[key, value]| (key, value))
    }

    /// The value that an object has under this key.
    pub fn entry(&self, name: &str) -> Option<&Self> {
        self.entries().find(|(key, _)| key.string().is_some_and(|key| key == name)).map(|(_, value)| value)
    }

    /// The condition after `if` in a `for` expression.
    pub fn filter(&self) -> Option<&Self> {
        match self.kind {
            Kind::For(_, Loop::List) => self.children.get(2),
            Kind::For(_, Loop::Map | Loop::Groups) => self.children.get(3),
            _ => None,
        }
    }

    /// The names that a reference begins with: `var` and `names` in `var.names[0].id`.
    pub fn leading_names(&self) -> Vec<&str> {
        let head = if self.steps().is_empty() { self } else { &self.children[0] };
        let attributes = self.steps().iter().map_while(Step::attribute);
        if matches!(head.kind, Kind::Name) { [head.code()].into_iter().chain(attributes).collect() } else { Vec::new() }
    }

    /// The reference as `a.b.c`, if it consists of nothing but names.
    pub fn dotted(&self) -> Option<String> {
        let names = self.leading_names();
        (names.len() == self.steps().len() + 1).then(|| names.join("."))
    }

    /// The variable or local value that a reference begins with, and the steps after it: `var.names` and `[0]` for
    /// `var.names[0]`.
    pub fn named_value(&self) -> Option<(String, &[Step])> {
        match self.leading_names()[..] {
            [kind @ ("var" | "local"), name, ..] => Some((format!("{kind}.{name}"), &self.steps()[1..])),
            _ => None,
        }
    }

    pub fn is_count_index(&self) -> bool {
        self.steps().len() == 1 && self.leading_names() == ["count", "index"]
    }

    /// Whether a reference in it begins with this name, as `each.key` begins with `each`.
    pub fn has_name(&self, name: &str) -> bool {
        self.all().iter().any(|node| matches!(node.kind, Kind::Name) && node.code() == name)
    }

    /// The part of a path before one of its steps. `before(1)` of `var.names[0]` is `var.names`.
    pub fn before(&self, step: usize) -> Self {
        let Some(last) = self.steps()[..step].last() else { return self.children[0].bare().clone() };
        let kind = Kind::Path(self.steps()[..step].into());
        Self::new(&self.text, self.span.start..last.span.end, kind, self.children.clone())
    }

    /// The code in `range`, with the text from `text_of` in place of each of `parts`. Those lie in the range, in order.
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

    /// The whole code, with the text from `text_of` in place of each expression that is directly inside it.
    pub fn with_parts<'n>(&'n self, text_of: impl FnMut(&'n Self) -> String) -> String {
        self.with(self.span.clone(), self.parts(), text_of)
    }

    /// The code of some steps of a path, with the text from `text_of` in place of each index.
    pub fn with_steps<'s>(&self, steps: &'s [Step], text_of: impl FnMut(&'s Self) -> String) -> String {
        let Some((first, last)) = steps.first().zip(steps.last()) else { return String::new() };
        self.with(first.span.start..last.span.end, steps.iter().filter_map(Step::index), text_of)
    }

    /// The code with `code` in place of each use of the loop variable `name`.
    pub fn with_name_replaced(&self, name: &str, code: &str) -> String {
        match &self.kind {
            Kind::Name if self.code() == name => code.into(),
            Kind::For(names, _) if names.iter().any(|inner| inner == name) => {
                self.with(self.span.clone(), self.children[..1].iter(), |list| list.with_name_replaced(name, code))
            }
            _ => self.with_parts(|part| part.with_name_replaced(name, code)),
        }
    }

    /// The code without its layout and comments. Two expressions with the same spelling have the same value.
    pub fn spelling(&self) -> String {
        self.bare().without_layout().replace(",)", ")").replace(",]", "]")
    }

    /// Whether both have the same [`Self::spelling`]. For two plain names, that need not be worked out.
    pub fn is_spelled_like(&self, other: &Self) -> bool {
        let is_plain =
            |node: &Self| node.code().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte));
        if is_plain(self) && is_plain(other) {
            self.code() == other.code()
        } else {
            self.spelling() == other.spelling()
        }
    }

    fn without_layout(&self) -> String {
        if self.is_text() {
            return self.code().into();
        }
        let (mut spelling, mut parts) = (String::new(), self.parts());
        for mut gap in self.gaps() {
            for comment in comments_in(&self.text, gap.clone()) {
                spelling.extend(self.slice(gap.start..comment.start).split_whitespace());
                gap.start = comment.end;
            }
            spelling.extend(self.slice(gap).split_whitespace());
            spelling.extend(parts.next().map(Self::without_layout));
        }
        spelling
    }

    /// The comments inside the expression, in order.
    pub fn comments(&self) -> Vec<&str> {
        let gaps = self.all().into_iter().filter(|node| !node.is_text()).flat_map(Self::gaps);
        let mut comments: Vec<_> = gaps.flat_map(|gap| comments_in(&self.text, gap)).collect();
        comments.sort_by_key(|comment| comment.start);
        comments.into_iter().map(|comment| self.slice(comment)).collect()
    }

    /// Whether what stands between its parts is literal text, in which `#` begins no comment.
    fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Template(_) | Kind::IfDirective | Kind::For(_, Loop::Text))
    }

    /// The ranges before, between and after its parts.
    fn gaps(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = [self.span.start].into_iter().chain(self.parts().map(|part| part.span.end));
        let ends = self.parts().map(|part| part.span.start).chain([self.span.end]);
        starts.zip(ends).map(|(start, end)| start..end)
    }
}

/// The comments in a range of code that holds no string.
pub(super) fn comments_in(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let (mut comments, mut at) = (Vec::new(), range.start);
    while let Some(offset) = text[at..range.end].find(['#', '/']) {
        let (start, length) = (at + offset, comment_length(&text[at + offset..range.end]));
        comments.extend(length.map(|length| start..start + length));
        at = start + length.unwrap_or(1);
    }
    comments
}
