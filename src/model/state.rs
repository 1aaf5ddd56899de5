//! A state: which objects it has, and where each one's text lies.

use std::fmt;
use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::value::compare::loose_digest;
use super::value::parse::Parser;
use super::value::{Mask, Value};
use crate::address::Address;
use crate::base::raw_json::RawObject;
use crate::base::text::Text;

/// A state file of format 3 or 4.
pub struct State {
    pub(crate) text: String,
    pub(crate) format: u64,
    pub(crate) version: StateVersion,
    pub(crate) objects: FxHashMap<Address, Object>,
}

/// Names one version of one state. The lineage tells states apart, and the serial rises with each write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StateVersion {
    pub lineage: String,
    pub serial: u64,
}

/// What is stored at one address. If only deposed objects are there, it has no attributes.
#[derive(Default)]
pub(crate) struct Object {
    /// The provider configuration, as in `module.m.provider["…/aws"].west`.
    pub provider: Option<Text>,
    /// Where the attributes lie in the state's text.
    pub attributes: Option<Range<usize>>,
    /// Whether the attributes have 0.11's layout: one string for each leaf, under a dotted name.
    pub is_flat: bool,
}

/// Shows no content, which may be secret.
impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").finish_non_exhaustive()
    }
}

impl State {
    pub(crate) fn has_current_object(&self, address: &Address) -> bool {
        self.objects.get(address).is_some_and(|object| object.attributes.is_some())
    }

    /// Whether both states have the same addresses, with the same attributes at each.
    pub(crate) fn has_objects_of(&self, other: &Self) -> bool {
        let mut parser = Parser::default();
        let mut is_same = |address| match (self.attributes(address), other.attributes(address)) {
            (Some(left), Some(right)) => left.json == right.json || left.value(&mut parser) == right.value(&mut parser),
            (left, right) => left.is_none() && right.is_none(),
        };
        self.objects.len() == other.objects.len()
            && self.objects.keys().all(|address| other.objects.contains_key(address) && is_same(address))
    }

    /// A digest of an object's attributes that ignores white space, so that a copy in another state has the same one.
    pub(crate) fn attributes_digest(&self, address: &Address) -> u64 {
        let text = self.objects.get(address).and_then(|object| self.text.get(object.attributes.clone()?));
        let mut hasher = FxHasher::default();
        text.unwrap_or_default()
            .bytes()
            .filter(|byte| !byte.is_ascii_whitespace())
            .for_each(|byte| hasher.write_u8(byte));
        hasher.finish()
    }

    pub(crate) fn attributes(&self, address: &Address) -> Option<StoredAttributes<'_>> {
        let object = self.objects.get(address)?;
        let json = self.text.get(object.attributes.clone()?)?;
        Some(StoredAttributes { json, fields: serde_json::from_str(json).ok()?, is_flat: object.is_flat })
    }
}

pub(crate) struct StoredAttributes<'a> {
    json: &'a str,
    fields: RawObject<'a>,
    is_flat: bool,
}

impl StoredAttributes<'_> {
    pub fn id(&self) -> Option<String> {
        let json = self.fields.get("id").map(RawValue::get).filter(|json| *json != "null")?;
        Some(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()))
    }

    pub fn value(&self, parser: &mut Parser) -> Option<Value> {
        parser.parse(self.json).ok()
    }

    /// Whether the attribute's JSON has exactly this string as a value. That is far quicker to see than its digests.
    pub fn quotes(&self, attribute: &str, text: &str) -> bool {
        let is_plain = !text.contains(['"', '\\']);
        is_plain && self.fields.get(attribute).is_some_and(|json| json.get().contains(&format!(": \"{text}\"")))
    }

    /// The loose digest of every leaf in one attribute, or `None` if the state lacks the attribute. The structure is
    /// dropped because it differs from a plan's: a state wraps dynamic values, and 0.11 flattens everything.
    pub fn digests(&self, attribute: &str, parser: &mut Parser) -> Option<FxHashSet<u64>> {
        let is_within = |name: &str| {
            name.strip_prefix(attribute).is_some_and(|rest| rest.is_empty() || (self.is_flat && rest.starts_with('.')))
        };
        let mut digests = None;
        for (_, json) in self.fields.0.iter().filter(|(name, _)| is_within(name)) {
            let digests: &mut FxHashSet<u64> = digests.get_or_insert_default();
            parser.parse(json.get()).ok()?.each_leaf(Mask::NONE, |_, leaf| digests.extend([loose_digest(leaf)]));
        }
        digests
    }
}
