//! Reads a state file: which objects it has, and where each one's text lies.

use std::fmt;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::identify::Wanted;
use super::{Reader, Unreadable, document, edited, state_v3};
use crate::address::Address;
use crate::error::{Error, Result};
use crate::text::Text;
use crate::value::compare::loose_digest;
use crate::value::parse::Parser;
use crate::value::raw::{RawObject, Str};
use crate::value::{Mask, Value};

/// A state file of format 3 or 4.
pub struct State {
    pub(crate) text: String,
    pub(crate) format: u64,
    pub(crate) stamp: Stamp,
    pub(crate) objects: FxHashMap<Address, Object>,
}

/// Which state this is, and which write of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub lineage: String,
    pub serial: u64,
}

/// What is stored at one address. With only deposed objects there, it has no attributes.
#[derive(Default)]
pub(crate) struct Object {
    /// The provider configuration, as in `module.m.provider["…/aws"].west`.
    pub provider: Option<Text>,
    pub(super) attributes: Option<Range<usize>>,
    /// 0.11's layout: one string for each leaf, under a dotted name.
    pub(super) is_flat: bool,
}

/// Shows no content, which may be secret.
impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").finish_non_exhaustive()
    }
}

impl State {
    /// Reads a state, in any of the encodings and wrappers that the command line accepts.
    ///
    /// # Errors
    /// If the bytes are not a state, are encrypted, or have a format that this release does not know.
    pub fn from_json(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        document(bytes.into(), Wanted::State, read).map(|(state, text)| Self { text, ..state })
    }

    pub(crate) fn has_current_object(&self, address: &Address) -> bool {
        self.objects.get(address).is_some_and(|object| object.attributes.is_some())
    }

    /// Whether both have the same addresses, with the same attributes at each.
    pub(crate) fn has_objects_of(&self, other: &Self) -> bool {
        let mut parser = Parser::default();
        let mut is_same = |address| match (self.attributes(address), other.attributes(address)) {
            (Some(own), Some(other)) => own.json == other.json || own.value(&mut parser) == other.value(&mut parser),
            (own, other) => own.is_none() && other.is_none(),
        };
        self.objects.len() == other.objects.len()
            && self.objects.keys().all(|address| other.objects.contains_key(address) && is_same(address))
    }

    pub(crate) fn attributes(&self, address: &Address) -> Option<Attributes<'_>> {
        let object = self.objects.get(address)?;
        let json = self.text.get(object.attributes.clone()?)?;
        Some(Attributes { json, members: serde_json::from_str(json).ok()?, is_flat: object.is_flat })
    }
}

pub(crate) struct Attributes<'a> {
    json: &'a str,
    members: RawObject<'a>,
    is_flat: bool,
}

impl Attributes<'_> {
    pub fn id(&self) -> Option<String> {
        let json = self.members.get("id").map(RawValue::get).filter(|json| *json != "null")?;
        Some(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()))
    }

    pub fn value(&self, parser: &mut Parser) -> Option<Value> {
        parser.parse(self.json).ok()
    }

    /// Whether the attribute has this very string somewhere in it, which is far quicker to see than its [`Self::digests`].
    pub fn quotes(&self, attribute: &str, text: &str) -> bool {
        let is_plain = !text.contains(['"', '\\']);
        is_plain && self.members.get(attribute).is_some_and(|json| json.get().contains(&format!(": \"{text}\"")))
    }

    /// The loose digest of every leaf in one attribute, or `None` if the state lacks it. The layout is dropped,
    /// because a state wraps dynamic values and 0.11 flattens everything.
    pub fn digests(&self, attribute: &str, parser: &mut Parser) -> Option<FxHashSet<u64>> {
        let is_within = |name: &str| {
            name.strip_prefix(attribute).is_some_and(|rest| rest.is_empty() || (self.is_flat && rest.starts_with('.')))
        };
        let mut digests = None;
        for (_, json) in self.members.0.iter().filter(|(name, _)| is_within(name)) {
            let digests: &mut FxHashSet<u64> = digests.get_or_insert_default();
            parser.parse(json.get()).ok()?.each_leaf(Mask::NONE, |_, leaf| digests.extend([loose_digest(leaf)]));
        }
        digests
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
        stamp: Stamp { lineage: raw.lineage.unwrap_or_default(), serial },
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

/// Where `part`, which was borrowed from `text`, lies in it.
pub(crate) fn span(text: &str, part: &RawValue) -> Range<usize> {
    let start = part.get().as_ptr().addr() - text.as_ptr().addr();
    start..start + part.get().len()
}
