//! Reads the `configuration` part of a plan.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::base::error::Result;
use crate::base::text::Text;
use crate::model::configuration::{Argument, Call, Configuration, Module, ProviderBlock, Resource};
use crate::model::reference::{Reference, parse_references};
use crate::model::value::parse::Parser;
use crate::model::value::{Path, Value};

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct RawConfiguration<'a> {
    #[serde(borrow)]
    root_module: RawModule<'a>,
    provider_config: BTreeMap<String, RawBlock<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct RawModule<'a> {
    #[serde(borrow)]
    resources: Vec<RawBlock<'a>>,
    module_calls: BTreeMap<String, RawBlock<'a>>,
    outputs: BTreeMap<String, RawOutput>,
    variables: BTreeMap<String, RawVariable>,
}

/// A resource, a module call, a provider or a provisioner.
#[derive(Deserialize, Default)]
#[serde(default)]
struct RawBlock<'a> {
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    provider_config_key: String,
    source: String,
    #[serde(borrow)]
    expressions: Option<&'a RawValue>,
    count_expression: Option<RawExpression>,
    for_each_expression: Option<RawExpression>,
    module: RawModule<'a>,
    provisioners: Vec<RawBlock<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct RawOutput {
    expression: RawExpression,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct RawVariable {
    sensitive: bool,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct RawExpression {
    references: Vec<String>,
}

impl RawExpression {
    fn parse(&self) -> Vec<Reference> {
        parse_references(self.references.iter().map(String::as_str))
    }
}

impl RawConfiguration<'_> {
    pub fn read(self, parser: &mut Parser) -> Result<Configuration> {
        let mut providers = BTreeMap::new();
        for (key, raw) in self.provider_config {
            let (has_arguments, arguments) = (raw.expressions.is_some(), raw.arguments(parser)?);
            providers.insert(key, ProviderBlock { name: raw.name, has_arguments, arguments });
        }
        Ok(Configuration::new(self.root_module.read(parser)?, providers))
    }
}

impl RawModule<'_> {
    fn read(self, parser: &mut Parser) -> Result<Module> {
        let mut module = Module::default();
        for block in self.resources.into_iter().filter(|block| block.mode == "managed") {
            let (repetition, arguments) = (block.repetition(), block.arguments(parser)?);
            let name = (parser.interner.intern(&block.type_name), parser.interner.intern(&block.name));
            let mut may_use_key_at_destroy = false;
            for provisioner in &block.provisioners {
                let used: Vec<_> =
                    provisioner.arguments(parser)?.into_iter().flat_map(|argument| argument.references).collect();
                may_use_key_at_destroy |=
                    !used.is_empty() && used.iter().all(|reference| *reference == Reference::EachKey);
            }
            let provider_key = block.provider_config_key;
            module.resources.insert(name, Resource { provider_key, repetition, may_use_key_at_destroy, arguments });
        }
        for (name, block) in self.module_calls {
            let (repetition, arguments) = (block.repetition(), block.arguments(parser)?);
            module.calls.insert(
                name.as_str().into(),
                Call {
                    is_downloaded: !block.source.is_empty() && !block.source.starts_with('.'),
                    repetition,
                    arguments,
                    module: block.module.read(parser)?,
                },
            );
        }
        module.outputs =
            self.outputs.iter().map(|(name, raw)| (name.as_str().into(), raw.expression.parse())).collect();
        module.sensitive_variables =
            self.variables.into_iter().filter(|(_, raw)| raw.sensitive).map(|(name, _)| name).collect();
        Ok(module)
    }
}

impl RawBlock<'_> {
    fn repetition(&self) -> Option<Vec<Reference>> {
        self.for_each_expression.as_ref().or(self.count_expression.as_ref()).map(RawExpression::parse)
    }

    fn arguments(&self, parser: &mut Parser) -> Result<Vec<Argument>> {
        let mut arguments = Vec::new();
        if let Some(expressions) = self.expressions {
            for (attribute, body) in parser.parse(expressions.get())?.entries() {
                collect_arguments(attribute, &[Path::ROOT.child(attribute)], body, &mut arguments);
            }
        }
        Ok(arguments)
    }
}

/// Adds each expression in `body` to `arguments`. `body` is an expression, a nested block, or a list of nested blocks.
/// `paths` has the path of each block around it, and then the path of `body` itself.
fn collect_arguments(attribute: &Text, paths: &[Path], body: &Value, arguments: &mut Vec<Argument>) {
    let Some((&path, within)) = paths.split_last() else { return };
    if let Value::List(blocks) = body {
        return blocks.iter().for_each(|block| collect_arguments(attribute, paths, block, arguments));
    }
    let references = match body.get("references") {
        Some(Value::List(names)) => parse_references(names.iter().filter_map(Value::scalar).map(|name| &**name)),
        _ => Vec::new(),
    };
    let constant = body.get("constant_value").cloned();
    if constant.is_some() || matches!(body.get("references"), Some(Value::List(_))) || body.entries().is_empty() {
        arguments.push(Argument { attribute: attribute.clone(), path, within: within.to_vec(), references, constant });
    } else {
        for (name, inner) in body.entries() {
            collect_arguments(attribute, &[paths, &[path.child(name)]].concat(), inner, arguments);
        }
    }
}
