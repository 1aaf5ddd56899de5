//! The parts of a plan's JSON that are read. Values stay raw, so that no number is rounded.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::configuration::RawConfiguration;
use crate::base::raw_json::Str;

#[derive(Deserialize)]
pub struct RawPlan<'a> {
    pub format_version: Option<String>,
    pub terraform_version: Option<String>,
    pub planned_values: Option<IgnoredAny>,
    /// Whether the plan has a list of changes. `plan_stream` hands on its items while the rest is read.
    #[serde(default)]
    pub resource_changes: bool,
    #[serde(borrow)]
    pub resource_drift: Option<Vec<RawInstance<'a>>>,
    pub output_changes: Option<BTreeMap<String, RawChange<'a>>>,
    pub deferred_changes: Option<Vec<IgnoredAny>>,
    pub prior_state: Option<RawPriorState<'a>>,
    pub configuration: Option<RawConfiguration<'a>>,
    pub variables: Option<BTreeMap<String, RawVariable<'a>>>,
    pub errored: Option<bool>,
    pub complete: Option<bool>,
}

#[derive(Deserialize)]
pub struct RawInstance<'a> {
    #[serde(borrow, default)]
    pub module_address: Str<'a>,
    pub mode: Str<'a>,
    #[serde(rename = "type")]
    pub type_name: Str<'a>,
    pub name: Str<'a>,
    pub index: Option<&'a RawValue>,
    pub previous_address: Option<Str<'a>>,
    #[serde(default)]
    pub provider_name: Str<'a>,
    pub deposed: Option<Str<'a>>,
    pub action_reason: Option<Str<'a>>,
    pub change: RawChange<'a>,
}

#[derive(Deserialize)]
pub struct RawChange<'a> {
    #[serde(borrow)]
    pub actions: Vec<Str<'a>>,
    pub before: Option<&'a RawValue>,
    pub after: Option<&'a RawValue>,
    pub after_unknown: Option<&'a RawValue>,
    pub before_sensitive: Option<&'a RawValue>,
    pub after_sensitive: Option<&'a RawValue>,
    pub replace_paths: Option<Vec<Vec<&'a RawValue>>>,
    pub importing: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct RawVariable<'a> {
    #[serde(borrow)]
    pub value: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct RawPriorState<'a> {
    #[serde(borrow)]
    pub values: Option<RawPriorValues<'a>>,
}

#[derive(Deserialize)]
pub struct RawPriorValues<'a> {
    #[serde(borrow, default)]
    pub root_module: RawPriorModule<'a>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct RawPriorModule<'a> {
    #[serde(borrow)]
    pub address: Str<'a>,
    pub resources: Vec<RawPriorObject<'a>>,
    pub child_modules: Vec<RawPriorModule<'a>>,
}

#[derive(Deserialize)]
pub struct RawPriorObject<'a> {
    #[serde(borrow)]
    pub mode: Str<'a>,
    #[serde(rename = "type")]
    pub type_name: Str<'a>,
    pub name: Str<'a>,
    pub index: Option<&'a RawValue>,
    pub deposed_key: Option<Str<'a>>,
    pub tainted: Option<bool>,
    pub depends_on: Option<Vec<Str<'a>>>,
    pub values: Option<&'a RawValue>,
    pub sensitive_values: Option<&'a RawValue>,
}
