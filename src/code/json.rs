//! Reads JSON files as blocks and arguments, and writes changed arguments back to them.
//!
//! Each value is translated to native syntax, so the rest of the program needs to know only that. Only a provider's
//! schema tells its nested blocks from objects, so they are read as objects, unless they hold a `dynamic` block.

use std::ops::Range;

use serde_json::value::RawValue;

use super::block::{Argument, Block, Syntax};
use super::file::FileKind;
use super::node::{Kind, Node};
use super::parser::{DEEPEST_NESTING, SyntaxError, parse_expression, parse_template};
use crate::address::unescape;
use crate::base::raw_json::RawObject;
use crate::base::splice::{Edit, span};
use crate::base::text::escape::quoted;
use crate::base::text::line_end;

type Result<T> = std::result::Result<T, SyntaxError>;

/// The type that is given to the block around everything in a file of code.
const CODE_FILE: &str = "";
/// The same for a variable file.
const VARIABLE_FILE: &str = ".tfvars";

/// A JSON value and its place in the file.
struct Json<'t> {
    span: Range<usize>,
    code: &'t str,
    /// An array's items, or an object's keys and values in turn.
    children: Vec<Json<'t>>,
}

pub fn parse_file(text: &str, kind: FileKind) -> Result<Block> {
    let root = serde_json::from_str(text).map_err(|error| {
        let offset = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        SyntaxError { offset, cause: "it is not JSON" }
    })?;
    Json::new(text, span(text, root), 0)?.body(if kind.holds_values { VARIABLE_FILE } else { CODE_FILE })
}

/// The edits that give an argument new code. Only the values that differ are replaced, so the layout stays.
pub fn edits(text: &str, argument: &Argument, new: &Node) -> Vec<Edit> {
    let json = Json::new(text, argument.span.clone(), 0);
    json.map(|json| json.edits(text, &argument.value, new, argument.syntax)).unwrap_or_default()
}

/// The number of labels that a property has, if it is a nested block and not an argument.
fn labels_of(block: &str, property: &str, value: &Json<'_>) -> Option<usize> {
    match (block, property) {
        (CODE_FILE, "resource" | "data" | "ephemeral" | "action") | ("check", "data") => Some(2),
        (CODE_FILE, "module" | "variable" | "output" | "provider" | "check" | "run" | "mock_provider")
        | ("resource" | "removed", "provisioner")
        | ("terraform", "backend") => Some(1),
        (CODE_FILE, _)
        | ("resource" | "data" | "ephemeral" | "removed", "lifecycle" | "connection")
        | ("module", "lifecycle")
        | ("lifecycle" | "output", "precondition" | "postcondition")
        | ("terraform", "encryption" | "cloud" | "required_providers")
        | ("run", "module" | "variables" | "assert" | "plan_options")
        | ("run" | "mock_provider", "override_resource" | "override_data" | "override_module")
        | ("provisioner", "connection")
        | ("variable", "validation")
        | ("dynamic", "content") => Some(0),
        (VARIABLE_FILE | "locals" | "module" | "output" | "variable" | "variables" | "dynamic", _) => None,
        (_, "dynamic") if value.is_dynamic() => Some(1),
        _ => value.holds_dynamic().then_some(0),
    }
}

/// What the strings in an argument mean.
fn syntax_of(block: &str, argument: &str) -> Syntax {
    match (block, argument) {
        ("lifecycle", "ignore_changes" | "replace_triggered_by")
        | ("moved" | "removed", "from" | "to")
        | ("import", "to" | "provider")
        | ("resource" | "data" | "ephemeral", "provider" | "depends_on")
        | ("module" | "output", "providers" | "depends_on")
        | ("provisioner", "when" | "on_failure")
        | ("run", "expect_failures")
        | ("plan_options" | "override_resource" | "override_data" | "override_module", "target" | "replace")
        | ("dynamic", "iterator")
        | ("variable", "type") => Syntax::JsonExpressions,
        (VARIABLE_FILE | "terraform" | "backend" | "cloud" | "required_providers", _)
        | ("variable", "default")
        | ("variable" | "output", "description") => Syntax::JsonLiterals,
        _ => Syntax::JsonTemplates,
    }
}

impl<'t> Json<'t> {
    /// `place` is where a valid JSON value is in `text`.
    fn new(text: &'t str, place: Range<usize>, depth: usize) -> Result<Self> {
        let mut json = Self { code: &text[place.clone()], span: place, children: Vec::new() };
        if depth > DEEPEST_NESTING {
            return Err(json.error("it is nested too deeply"));
        }
        let mut places = Vec::new();
        if json.code.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(json.code).unwrap_or_default();
            places.extend(items.into_iter().map(|item| span(text, item)));
        } else if json.code.starts_with('{') {
            let RawObject(properties) = serde_json::from_str(json.code).map_err(|_| json.error("it is not JSON"))?;
            for (_, value) in properties {
                // A key is all that stands in quotes between two values.
                let (start, value) = (places.last().map_or(json.span.start, |last| last.end), span(text, value));
                let quotes = text[start..value.start].find('"').zip(text[start..value.start].rfind('"'));
                places.extend(quotes.map(|(first, last)| start + first..start + last + 1));
                places.push(value);
            }
        }
        json.children = places.into_iter().map(|place| Self::new(text, place, depth + 1)).collect::<Result<_>>()?;
        Ok(json)
    }

    fn error(&self, cause: &'static str) -> SyntaxError {
        SyntaxError { offset: self.span.start, cause }
    }

    fn string(&self) -> Option<String> {
        serde_json::from_str(self.code).ok()
    }

    /// The name, the key and the value of each property of an object, or of a list of objects. `"//"` is a comment.
    fn properties(&self) -> Vec<(String, &Self, &Self)> {
        if self.code.starts_with('[') {
            return self.children.iter().flat_map(Self::properties).collect();
        }
        let properties = self.children.as_chunks().0.iter();
        properties.filter_map(|[key, value]| Some((key.string().filter(|name| name != "//")?, key, value))).collect()
    }

    /// Whether it is the value of a `dynamic` property that declares dynamic blocks.
    fn is_dynamic(&self) -> bool {
        let has = |body: &Self, wanted: &str| body.properties().iter().any(|(name, ..)| name == wanted);
        self.properties().iter().any(|(_, _, body)| has(body, "for_each") && has(body, "content"))
    }

    fn holds_dynamic(&self) -> bool {
        let mut properties = self.properties().into_iter();
        properties.any(|(name, _, value)| (name == "dynamic" && value.is_dynamic()) || value.holds_dynamic())
    }

    fn body(&self, kind: &str) -> Result<Block> {
        if !self.code.starts_with(['{', '[']) {
            return Err(self.error("a block must be an object"));
        }
        let mut block = Block { kind: kind.into(), span: self.span.clone(), ..Block::default() };
        for (name, key, json) in self.properties() {
            if let Some(labels) = labels_of(kind, &name, json) {
                json.add_blocks(&name, Vec::new(), labels, &mut block.blocks)?;
                continue;
            }
            let syntax = syntax_of(kind, &name);
            let value = parse_expression(&json.native(syntax)?).map_err(|error| json.error(error.cause))?;
            let name_start = key.span.start + '"'.len_utf8();
            block.arguments.push(Argument { name, name_start, value, span: json.span.clone(), syntax });
        }
        Ok(block)
    }

    /// Each label is one level of objects, and a list holds several blocks. `labels` has those that were read so far.
    fn add_blocks(&self, kind: &str, labels: Vec<String>, wanted: usize, blocks: &mut Vec<Block>) -> Result<()> {
        if self.code.starts_with('[') {
            self.children.iter().try_for_each(|item| item.add_blocks(kind, labels.clone(), wanted, blocks))?;
        } else if labels.len() < wanted && self.code.starts_with('{') {
            for (label, _, value) in self.properties() {
                value.add_blocks(kind, [&labels[..], &[label]].concat(), wanted, blocks)?;
            }
        } else if self.code != "null" {
            blocks.push(Block { labels, ..self.body(kind)? });
        }
        Ok(())
    }

    /// The same value in native syntax.
    fn native(&self, syntax: Syntax) -> Result<String> {
        let children = self.children.iter().map(|child| child.native(syntax)).collect::<Result<Vec<_>>>()?;
        let invalid = |error: SyntaxError| self.error(error.cause);
        Ok(match (self.code.as_bytes()[0], self.string()) {
            (b'[', _) => format!("[{}]", children.join(", ")),
            (b'{', _) => {
                let entries: Vec<_> = children.chunks(2).map(|entry| entry.join(" = ")).collect();
                format!("{{ {} }}", entries.join(", "))
            }
            (_, None) => self.code.into(),
            (_, Some(text)) if syntax == Syntax::JsonLiterals => quoted(&text).to_string(),
            (_, Some(text)) if syntax == Syntax::JsonExpressions && !text.starts_with("${") => {
                parse_expression(&text).map_err(invalid)?.code().into()
            }
            (_, Some(text)) => {
                let escape = |text: &str| {
                    text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n").replace('\r', r"\r")
                };
                format!("\"{}\"", with_literal_texts(&parse_template(&text).map_err(invalid)?, escape))
            }
        })
    }

    /// `old` is the translation of this value.
    fn edits(&self, text: &str, old: &Node, new: &Node, syntax: Syntax) -> Vec<Edit> {
        let has_same_shape = matches!((&old.kind, &new.kind), (Kind::List, Kind::List) | (Kind::Object, Kind::Object))
            && [old.children.len(), new.children.len()] == [self.children.len(); 2];
        if has_same_shape {
            let children = self.children.iter().zip(&old.children).zip(&new.children);
            children.flat_map(|((json, old), new)| json.edits(text, old, new, syntax)).collect()
        } else if old.code() == new.code() {
            Vec::new()
        } else {
            let line = text[..self.span.start].rsplit('\n').next().unwrap_or_default();
            let indent = format!("{}{}", line_end(text), &line[..line.len() - line.trim_start().len()]);
            let is_tall = self.code.contains('\n') || (new.code().contains('\n') && text.trim().contains('\n'));
            vec![Edit { range: self.span.clone(), text: value_for(new, syntax, is_tall.then_some(&indent)) }]
        }
    }
}

/// The JSON value for an expression. With `new_line`, which ends in the indentation, each item gets a line.
pub fn value_for(expression: &Node, syntax: Syntax, new_line: Option<&str>) -> String {
    let inner = |node| value_for(node, syntax, None);
    let (open, close, items): (_, _, Vec<_>) = match &expression.kind {
        Kind::Number | Kind::Constant => return expression.code().into(),
        Kind::List => ("[", "]", expression.children.iter().map(inner).collect()),
        Kind::Object => {
            ("{", "}", expression.entries().map(|(key, value)| format!("{}: {}", inner(key), inner(value))).collect())
        }
        Kind::Word => return serde_json::Value::from(expression.code()).to_string(),
        _ if syntax != Syntax::JsonLiterals => return string_for(expression, syntax),
        // A literal that is no string is a negative number.
        _ => {
            return expression
                .string()
                .map_or(expression.code().into(), |text| serde_json::Value::from(text).to_string());
        }
    };
    match new_line.filter(|_| !items.is_empty()) {
        Some(new_line) => format!("{open}{new_line}  {}{new_line}{close}", items.join(&format!(",{new_line}  "))),
        None => format!("{open}{}{close}", items.join(", ")),
    }
}

/// The JSON string that holds an expression.
fn string_for(expression: &Node, syntax: Syntax) -> String {
    let is_quoted = matches!(expression.kind, Kind::Template(_) | Kind::Wrapped) && expression.code().starts_with('"');
    let text = if is_quoted {
        // A template in JSON has no backslash escapes of its own, but it still needs `$${` for a literal `${`.
        let plain = |text: &str| unescape(text).unwrap_or_default().replace("${", "$${").replace("%{", "%%{");
        let template = with_literal_texts(expression, plain);
        template[1..template.len() - 1].to_owned()
    } else if syntax == Syntax::JsonExpressions {
        expression.code().to_owned()
    } else {
        format!("${{{}}}", expression.code())
    };
    serde_json::Value::from(text).to_string()
}

/// The code of a template, with `change` applied to each literal text. What it interpolates stays as it is.
fn with_literal_texts(template: &Node, change: impl Fn(&str) -> String) -> String {
    let ranges = if let Kind::Template(ranges) = &template.kind { &ranges[..] } else { &[] };
    let (mut code, mut done) = (String::new(), template.span.start);
    for range in ranges {
        code += template.slice(done..range.start);
        code += &change(template.slice(range.clone()));
        done = range.end;
    }
    code + template.slice(done..template.span.end)
}
