//! What the providers say about their resources and data sources, even those that have no instance in a plan.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::workspace::Workspace;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Schemas {
    provider_schemas: BTreeMap<String, Provider>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Provider {
    resource_schemas: BTreeMap<String, Schema>,
    data_source_schemas: BTreeMap<String, Schema>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Schema {
    block: Block,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    attributes: BTreeMap<String, Attribute>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attribute {
    sensitive: bool,
}

impl Schemas {
    pub fn of(workspace: &Workspace) -> Result<Self> {
        let json = workspace.call(&["providers", "schema", "-json"]).stdout("Reading the providers' schemas")?;
        serde_json::from_slice(&json).context("the output of `providers schema`")
    }

    /// `block` is spelled as in a reference, such as `data.local_file.list`.
    pub fn is_sensitive(&self, block: &str, attribute: &str) -> bool {
        let data_source = block.strip_prefix("data.");
        let type_name = data_source.unwrap_or(block).split('.').next().unwrap_or_default();
        self.provider_schemas.values().any(|provider| {
            let schemas =
                if data_source.is_some() { &provider.data_source_schemas } else { &provider.resource_schemas };
            let attribute = schemas.get(type_name).and_then(|schema| schema.block.attributes.get(attribute));
            attribute.is_some_and(|attribute| attribute.sensitive)
        })
    }
}
