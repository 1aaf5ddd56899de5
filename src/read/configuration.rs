//! The `configuration` part of a plan: which arguments each block sets, and what they refer to.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::reference::{Reference, parse_references};
use crate::address::{Address, Step, Target};
use crate::error::Result;
use crate::text::Text;
use crate::value::parse::Parser;
use crate::value::{Path, Value};

#[derive(Default)]
pub struct Configuration {
    pub root: Module,
    /// By `provider_config_key`.
    pub providers: BTreeMap<String, ProviderBlock>,
}

pub struct ProviderBlock {
    pub name: String,
    /// False for the entry of a module that only inherits its provider.
    pub has_arguments: bool,
}

#[derive(Default)]
pub struct Module {
    /// Managed resources, by type and name.
    pub resources: FxHashMap<(Text, Text), Resource>,
    pub calls: BTreeMap<Text, Call>,
    pub outputs: BTreeMap<Text, Vec<Reference>>,
    pub sensitive_variables: Vec<String>,
}

pub struct Resource {
    pub provider_key: String,
    /// What `count` or `for_each` refers to, if there is one.
    pub repetition: Option<Vec<Reference>>,
    /// `dynamic` blocks are missing: the plan leaves them out.
    pub arguments: Vec<Argument>,
}

pub struct Call {
    pub repetition: Option<Vec<Reference>>,
    pub arguments: Vec<Argument>,
    pub module: Module,
}

/// One expression, directly in a block or in one nested in it.
pub struct Argument {
    /// The outermost name.
    pub attribute: Text,
    pub path: Path,
    /// The nested blocks around it.
    pub within: Vec<Path>,
    pub references: Vec<Reference>,
    pub constant: Option<Value>,
}

impl Configuration {
    pub fn module(&self, path: &[Step]) -> Option<&Module> {
        path.iter().try_fold(&self.root, |module, step| Some(&module.calls.get(&step.name)?.module))
    }

    /// What the `count` or `for_each` of a resource or module call refers to. For `length(a.b)`, that of `a.b`.
    pub fn counted(&self, list: &Target) -> Option<&[Reference]> {
        let module = self.module(list.parent())?;
        let of_resource = |type_name: &Text, name: &Text| {
            module.resources.get(&(type_name.clone(), name.clone()))?.repetition.as_deref()
        };
        let of_call = |name: &Text| module.calls.get(name)?.repetition.as_deref();
        let own = match list {
            Target::Resource(address) => of_resource(&address.type_name, &address.name)?,
            Target::Module(path) => of_call(&path.last()?.name)?,
        };
        match own {
            [Reference::Resource { type_name, name, .. }] => of_resource(type_name, name),
            [Reference::Module { name, output: None, .. }] => of_call(name),
            _ => Some(own),
        }
    }

    pub fn resource(&self, address: &Address) -> Option<&Resource> {
        self.module(&address.module)?.resources.get(&(address.type_name.clone(), address.name.clone()))
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct RawConfiguration<'a> {
    #[serde(borrow)]
    root_module: RawModule<'a>,
    provider_config: BTreeMap<String, RawProvider>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct RawProvider {
    name: String,
    expressions: Option<serde::de::IgnoredAny>,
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

/// A resource or a module call.
#[derive(Deserialize, Default)]
#[serde(default)]
struct RawBlock<'a> {
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    provider_config_key: String,
    #[serde(borrow)]
    expressions: Option<&'a RawValue>,
    count_expression: Option<RawExpression>,
    for_each_expression: Option<RawExpression>,
    module: RawModule<'a>,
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
        let providers = self.provider_config.into_iter();
        Ok(Configuration {
            root: self.root_module.read(parser)?,
            providers: providers
                .map(|(key, raw)| (key, ProviderBlock { name: raw.name, has_arguments: raw.expressions.is_some() }))
                .collect(),
        })
    }
}

impl RawModule<'_> {
    fn read(self, parser: &mut Parser) -> Result<Module> {
        let mut module = Module::default();
        for block in self.resources.into_iter().filter(|block| block.mode == "managed") {
            let (repetition, arguments) = (block.repetition(), block.arguments(parser)?);
            let name = (parser.interner.intern(&block.type_name), parser.interner.intern(&block.name));
            module.resources.insert(name, Resource { provider_key: block.provider_config_key, repetition, arguments });
        }
        for (name, block) in self.module_calls {
            let (repetition, arguments) = (block.repetition(), block.arguments(parser)?);
            module
                .calls
                .insert(name.as_str().into(), Call { repetition, arguments, module: block.module.read(parser)? });
        }
        module.outputs =
            self.outputs.iter().map(|(name, raw)| (name.as_str().into(), raw.expression.parse())).collect();
        module.sensitive_variables = self.variables.into_iter().filter(|(_, raw)| raw.sensitive).map(|v| v.0).collect();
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

/// `body` is an expression, a nested block, or a list of nested blocks; `paths` lead to it.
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
