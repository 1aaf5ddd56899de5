//! Reads a state file.

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::identify::Wanted;
use super::{Reader, Unreadable, document, edited, state_v3};
use crate::address::Address;
use crate::base::error::{Error, Result};
use crate::base::raw_json::Str;
use crate::base::splice::span;
use crate::model::state::{Object, State, StateVersion};

impl State {
    /// Reads a state, in any of the encodings and wrappers that the command line accepts.
    ///
    /// # Errors
    /// If the bytes are not a state, are encrypted, or have a format that this release does not know.
    pub fn from_json(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        document(bytes.into(), Wanted::State, read).map(|(state, text)| Self { text, ..state })
    }
}

#[derive(Deserialize)]
struct RawState<'a> {
    version: Option<u64>,
    serial: Option<u64>,
    lineage: Option<String>,
    backend: Option<serde::de::IgnoredAny>,
    #[serde(borrow)]
    resources: Option<Vec<RawResource<'a>>>,
    modules: Option<Vec<state_v3::RawModule<'a>>>,
}

#[derive(Deserialize)]
struct RawResource<'a> {
    #[serde(borrow, default)]
    module: Str<'a>,
    mode: Str<'a>,
    #[serde(rename = "type")]
    type_name: Str<'a>,
    name: Str<'a>,
    provider: Option<Str<'a>>,
    instances: Vec<RawInstance<'a>>,
}

#[derive(Deserialize)]
struct RawInstance<'a> {
    #[serde(borrow)]
    index_key: Option<&'a RawValue>,
    deposed: Option<Str<'a>>,
    provider: Option<Str<'a>>,
    attributes: Option<&'a RawValue>,
    attributes_flat: Option<&'a RawValue>,
}

fn read(text: &str) -> std::result::Result<State, Unreadable> {
    let raw: RawState<'_> = serde_json::from_str(text)?;
    let (Some(format), Some(serial), None) = (raw.version, raw.serial, raw.backend) else {
        return Err(Unreadable::OtherKind);
    };
    let objects = match format {
        4 => objects(text, raw.resources.unwrap_or_default())?,
        3 => state_v3::objects(text, raw.modules.unwrap_or_default())?,
        _ => {
            let advice = if format < 3 {
                "Upgrade it: run `terraform refresh` with Terraform 0.11."
            } else {
                "Upgrade tfrekey."
            };
            return Err(Error::new(format!("it has state format {format}, and tfrekey knows 3 and 4"), advice).into());
        }
    };
    Ok(State {
        text: String::new(),
        format,
        version: StateVersion { lineage: raw.lineage.unwrap_or_default(), serial },
        objects,
    })
}

fn objects(text: &str, resources: Vec<RawResource<'_>>) -> Result<FxHashMap<Address, Object>> {
    let mut reader = Reader::default();
    let mut objects = FxHashMap::<Address, Object>::default();
    for raw in resources {
        let resource = reader.resource(&raw.module.0, &raw.mode.0, &raw.type_name.0, &raw.name.0)?;
        for instance in &raw.instances {
            let address = reader.instance(resource.clone(), instance.index_key)?;
            let object = objects.entry(address.clone()).or_default();
            if instance.deposed.as_ref().is_some_and(|key| !key.0.is_empty()) {
                continue;
            }
            if object.attributes.is_some() {
                return Err(edited(format!("it has two objects at {address}")));
            }
            let provider = instance.provider.as_ref().or(raw.provider.as_ref());
            *object = Object {
                provider: provider.map(|name| reader.parser.interner.intern(&name.0)),
                attributes: Some(instance.attributes.or(instance.attributes_flat).map_or(0..0, |raw| span(text, raw))),
                is_flat: instance.attributes.is_none(),
            };
        }
    }
    Ok(objects)
}
