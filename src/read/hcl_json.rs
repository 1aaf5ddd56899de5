//! Turns a `.tf.json` file into the syntax tree that the same code has in a `.tf` file.
//!
//! Only a provider's schema tells its nested blocks from arguments, so they become objects, unless they hold a
//! `dynamic` block.

use std::fmt;

use hcl_edit::expr::{Array, Expression, Object, ObjectKey};
use hcl_edit::parser::{parse_expr, parse_template};
use hcl_edit::structure::{Attribute, Block, BlockLabel, Body};
use hcl_edit::template::Element;
use hcl_edit::{Ident, Number};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// As for native syntax.
const DEEPEST: usize = 64;

type Result<T> = std::result::Result<T, String>;

/// The body, and the offset at which each of its blocks begins.
pub fn parse(text: &str) -> Result<(Body, Vec<usize>)> {
    let raw = serde_json::from_str(text).map_err(|error| format!("line {}: it is not JSON", error.line()))?;
    let file = File(text);
    let root = file.node(raw, 0)?;
    let (mut body, mut starts) = (Body::new(), Vec::new());
    for (name, node) in file.properties(&root)?.into_iter().filter(|(name, _)| name != "//") {
        let labels = match name.as_str() {
            "resource" | "data" | "ephemeral" | "action" => 2,
            "module" | "variable" | "output" | "provider" | "check" => 1,
            _ => 0,
        };
        for (start, block) in file.blocks(name, labels, node)? {
            starts.push(start);
            body.push(block);
        }
    }
    Ok((body, starts))
}

struct Node {
    start: usize,
    json: Json,
}

enum Json {
    /// In order. A name may repeat.
    Object(Vec<(String, Node)>),
    Array(Vec<Node>),
    String(String),
    Other(Expression),
}

/// What the strings in an argument are.
#[derive(Clone, Copy)]
enum Strings {
    Templates,
    Expressions,
    Literal,
}

fn strings_of(block: &str, argument: &str) -> Strings {
    match (block, argument) {
        ("lifecycle", "ignore_changes" | "replace_triggered_by")
        | ("moved" | "removed", "from" | "to")
        | ("import", "to" | "provider")
        | ("resource" | "data" | "ephemeral", "provider" | "depends_on")
        | ("module" | "output", "providers" | "depends_on")
        | ("provisioner", "when" | "on_failure")
        | ("dynamic", "iterator")
        | ("variable", "type") => Strings::Expressions,
        ("variable", "default") | ("variable" | "output", "description") | ("terraform" | "backend" | "cloud", _) => {
            Strings::Literal
        }
        _ => Strings::Templates,
    }
}

/// The number of labels, if a property of `block` is a nested block.
fn nested_labels(block: &str, name: &str, node: &Node) -> Option<usize> {
    match (block, name) {
        ("resource" | "data" | "ephemeral" | "removed", "lifecycle" | "connection")
        | ("lifecycle" | "output", "precondition" | "postcondition")
        | ("terraform", "encryption" | "cloud" | "required_providers")
        | ("provisioner", "connection")
        | ("variable", "validation")
        | ("dynamic", "content") => Some(0),
        ("resource" | "removed", "provisioner") | ("terraform", "backend") => Some(1),
        ("locals" | "module" | "output" | "variable" | "dynamic", _) => None,
        (_, "dynamic") if is_dynamic(node) => Some(1),
        _ => holds_dynamic(node).then_some(0),
    }
}

fn is_dynamic(node: &Node) -> bool {
    let has = |body: &Node, wanted: &str| body.properties().iter().any(|(name, _)| name == wanted);
    node.properties().iter().any(|(_, body)| has(body, "for_each") && has(body, "content"))
}

fn holds_dynamic(node: &Node) -> bool {
    node.properties().iter().any(|(name, inner)| (name == "dynamic" && is_dynamic(inner)) || holds_dynamic(inner))
}

impl Node {
    /// Of an object, or of a list of objects.
    fn properties(&self) -> Vec<&(String, Self)> {
        match &self.json {
            Json::Object(properties) => properties.iter().collect(),
            Json::Array(items) => items.iter().flat_map(Self::properties).collect(),
            _ => Vec::new(),
        }
    }
}

struct File<'a>(&'a str);

impl File<'_> {
    fn fault(&self, start: usize, cause: &str) -> String {
        format!("line {}: {cause}", self.0[..start].matches('\n').count() + 1)
    }

    fn node(&self, raw: &RawValue, depth: usize) -> Result<Node> {
        let text = raw.get();
        let start = text.as_ptr().addr() - self.0.as_ptr().addr();
        if depth > DEEPEST {
            return Err(self.fault(start, "it is nested too deeply"));
        }
        let invalid = |_| self.fault(start, "it is not JSON");
        let inner = |raw| self.node(raw, depth + 1);
        let json = match text.as_bytes().first() {
            Some(b'{') => {
                let properties =
                    serde_json::Deserializer::from_str(text).deserialize_map(Properties).map_err(invalid)?;
                Json::Object(properties.into_iter().map(|(name, raw)| Ok((name, inner(raw)?))).collect::<Result<_>>()?)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(invalid)?;
                Json::Array(items.into_iter().map(inner).collect::<Result<_>>()?)
            }
            Some(b'"') => Json::String(serde_json::from_str(text).map_err(invalid)?),
            _ => {
                let huge = || text.parse().ok().and_then(Number::from_f64).map(Expression::from);
                let value = parse_expr(text).ok().or_else(huge);
                Json::Other(value.ok_or_else(|| self.fault(start, "a number is too large"))?)
            }
        };
        Ok(Node { start, json })
    }

    fn properties<'n>(&self, node: &'n Node) -> Result<Vec<&'n (String, Node)>> {
        match &node.json {
            Json::Object(_) | Json::Array(_) | Json::Other(Expression::Null(_)) => Ok(node.properties()),
            _ => Err(self.fault(node.start, "a block must be an object")),
        }
    }

    fn name(&self, name: &str, node: &Node) -> Result<Ident> {
        Ident::try_new(name).map_err(|_| self.fault(node.start, "a name is not valid"))
    }

    /// Each label is one level of objects, and a list holds several blocks.
    fn blocks(&self, kind: &str, labels: usize, node: &Node) -> Result<Vec<(usize, Block)>> {
        let mut blocks = Vec::new();
        match &node.json {
            _ if labels > 0 => {
                for (label, inner) in self.properties(node)? {
                    for (start, mut block) in self.blocks(kind, labels - 1, inner)? {
                        block.labels.insert(0, BlockLabel::from(label.as_str()));
                        blocks.push((start, block));
                    }
                }
            }
            Json::Array(items) => {
                for item in items {
                    blocks.extend(self.blocks(kind, 0, item)?);
                }
            }
            Json::Other(Expression::Null(_)) => {}
            _ => {
                let mut block = Block::new(self.name(kind, node)?);
                block.body = self.body(kind, node)?;
                blocks.push((node.start, block));
            }
        }
        Ok(blocks)
    }

    fn body(&self, block: &str, node: &Node) -> Result<Body> {
        let mut body = Body::new();
        for (name, node) in self.properties(node)?.into_iter().filter(|(name, _)| name != "//") {
            match nested_labels(block, name, node) {
                Some(labels) => body.extend(self.blocks(name, labels, node)?.into_iter().map(|(_, block)| block)),
                None => {
                    let argument = Attribute::new(self.name(name, node)?, self.value(node, strings_of(block, name))?);
                    // Only a nested block can repeat. Its bodies make one list.
                    let Some(earlier) = body.remove_attribute(name) else {
                        body.push(argument);
                        continue;
                    };
                    let items = [earlier.value, argument.value].into_iter().flat_map(|value| match value {
                        Expression::Array(items) => items.into_iter().collect(),
                        other => vec![other],
                    });
                    body.push(Attribute::new(argument.key, items.collect::<Array>()));
                }
            }
        }
        Ok(body)
    }

    fn value(&self, node: &Node, strings: Strings) -> Result<Expression> {
        let string = |text: &str| string(text, strings).ok_or_else(|| self.fault(node.start, "invalid expression"));
        Ok(match &node.json {
            Json::Other(value) => value.clone(),
            Json::String(text) => string(text)?,
            Json::Array(items) => items.iter().map(|item| self.value(item, strings)).collect::<Result<Array>>()?.into(),
            Json::Object(properties) => {
                let entry =
                    |(key, value): &(String, Node)| Ok((ObjectKey::from(string(key)?), self.value(value, strings)?));
                properties.iter().map(entry).collect::<Result<Object>>()?.into()
            }
        })
    }
}

fn string(text: &str, strings: Strings) -> Option<Expression> {
    let is_template = text.contains("${") || text.contains("%{");
    match strings {
        Strings::Expressions if !text.starts_with("${") => parse_expr(text.trim()).ok(),
        Strings::Templates | Strings::Expressions if is_template => {
            let template = parse_template(text).ok()?;
            Some(match template.as_single_element() {
                Some(Element::Interpolation(only)) => only.expr.clone(),
                Some(Element::Literal(only)) => only.as_str().into(),
                _ => Expression::StringTemplate(template.into()),
            })
        }
        _ => Some(text.into()),
    }
}

struct Properties;

impl<'de> Visitor<'de> for Properties {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
