//! Hands on a plan's resource changes as they are parsed, so that another thread can read their values meanwhile.

use std::fmt;
use std::sync::mpsc::Sender;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use super::plan_json::{RawInstance, RawPlan};
use crate::base::raw_json::Str;

const BATCH: usize = 128;

/// Parses a plan, but sends its `resource_changes` to `changes` instead of returning them.
pub fn parse<'a>(text: &'a str, changes: Sender<Vec<RawInstance<'a>>>) -> serde_json::Result<RawPlan<'a>> {
    let mut input = serde_json::Deserializer::from_str(text);
    let plan = input.deserialize_map(PlanVisitor(Changes(&changes)))?;
    input.end().map(|()| plan)
}

struct PlanVisitor<'s, 'a>(Changes<'s, 'a>);

impl<'a> Visitor<'a> for PlanVisitor<'_, 'a> {
    type Value = RawPlan<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plan")
    }

    fn visit_map<A: MapAccess<'a>>(self, all: A) -> Result<Self::Value, A::Error> {
        RawPlan::deserialize(MapAccessDeserializer::new(Fields { all, changes: self.0, is_at_changes: false }))
    }
}

/// Presents a plan's fields to [`RawPlan`], with a boolean in place of the list of changes.
struct Fields<'s, 'a, A> {
    all: A,
    changes: Changes<'s, 'a>,
    is_at_changes: bool,
}

impl<'a, A: MapAccess<'a>> MapAccess<'a> for Fields<'_, 'a, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        let Some(Str(name)) = self.all.next_key()? else { return Ok(None) };
        self.is_at_changes = name == "resource_changes";
        seed.deserialize(name.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        if self.is_at_changes {
            seed.deserialize(self.all.next_value_seed(self.changes)?.into_deserializer())
        } else {
            self.all.next_value_seed(seed)
        }
    }
}

/// Sends the list of changes on in batches. Its result is whether there was a list.
#[derive(Clone, Copy)]
struct Changes<'s, 'a>(&'s Sender<Vec<RawInstance<'a>>>);

impl<'a> DeserializeSeed<'a> for Changes<'_, 'a> {
    type Value = bool;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Changes<'_, 'a> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E>(self) -> Result<bool, E> {
        Ok(false)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<bool, A::Error> {
        let mut batch = Vec::with_capacity(BATCH);
        while let Some(change) = list.next_element()? {
            batch.push(change);
            if batch.len() == BATCH {
                // Sending fails once the receiver has met an error. Parsing goes on, since a fault in the JSON is the
                // better error to report.
                let _ = self.0.send(std::mem::replace(&mut batch, Vec::with_capacity(BATCH)));
            }
        }
        let _ = self.0.send(batch);
        Ok(true)
    }
}
