//! Turns the bytes of plans and states into values.

mod configuration;
pub mod encoding;
pub mod identify;
mod plan;
mod plan_json;
mod plan_stream;
mod state;
mod state_v3;
mod unwrap;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::address::{Address, Key, ModulePath, identifier, parse_module};
use crate::base::error::{Error, Result};
use crate::base::raw_json::Str;
use crate::model::value::parse::Parser;
use identify::Wanted;

/// Why a text could not be read as the wanted document.
pub enum Unreadable {
    Json(serde_json::Error),
    /// The text is valid JSON, but another kind of document.
    OtherKind,
    Content(Error),
}

impl From<serde_json::Error> for Unreadable {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

impl From<Error> for Unreadable {
    fn from(error: Error) -> Self {
        Self::Content(error)
    }
}

/// Reads one JSON document, in any known encoding and wrapper. Also returns the clean text that `read` succeeded on.
pub fn document<T>(
    bytes: Vec<u8>,
    wanted: Wanted,
    read: impl Fn(&str) -> std::result::Result<T, Unreadable>,
) -> Result<(T, String)> {
    identify::refuse_binary(&bytes, wanted)?;
    let mut text = encoding::decode(bytes)?;
    // Clean files are the common case, and can be huge, so wrappers are looked for only after a failure.
    let mut result = read(&text);
    if matches!(result, Err(Unreadable::Json(_))) {
        match unwrap::documents(&text).as_mut_slice() {
            [] => {}
            [only] => {
                text = std::mem::take(only);
                result = read(&text);
            }
            [first, ..] => return Err(identify::several(first, wanted)),
        }
    }
    match result {
        Ok(value) => Ok((value, text)),
        Err(Unreadable::Content(error)) => Err(error),
        Err(Unreadable::OtherKind) => Err(identify::wrong_file(&text, wanted, None)),
        Err(Unreadable::Json(cause)) => Err(identify::wrong_file(&text, wanted, Some(&cause))),
    }
}

/// Reads a JSON file that tfrekey has stored, if it has the `known` format. `advice` says what to do if it is damaged.
pub fn stored_record<T: DeserializeOwned>(bytes: &[u8], known: u64, name: &str, advice: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format_version: u64,
    }
    let damaged = |_| Error::new(format!("{name} is damaged"), advice);
    match serde_json::from_slice::<Versioned>(bytes).map_err(damaged)?.format_version {
        format if format == known => serde_json::from_slice(bytes).map_err(damaged),
        format => Err(Error::new(format!("{name} has format {format}, and tfrekey knows {known}"), "Upgrade tfrekey.")),
    }
}

/// Builds addresses and values that share their strings.
#[derive(Default)]
pub struct Reader {
    parser: Parser,
    modules: FxHashMap<String, ModulePath>,
}

impl Reader {
    fn module(&mut self, text: &str) -> Result<ModulePath> {
        if let Some(known) = self.modules.get(text) {
            return Ok(known.clone());
        }
        let path = parse_module(text).map_err(malformed)?;
        self.modules.insert(text.to_owned(), path.clone());
        Ok(path)
    }

    pub fn resource(&mut self, module: &str, mode: &str, type_name: &str, name: &str) -> Result<Address> {
        Ok(Address {
            module: self.module(module)?,
            is_data: mode != "managed",
            type_name: self.parser.interner.intern(identifier(type_name).map_err(malformed)?),
            name: self.parser.interner.intern(identifier(name).map_err(malformed)?),
            key: Key::None,
        })
    }

    pub fn instance(&mut self, resource: Address, key: Option<&RawValue>) -> Result<Address> {
        let key = match key.map(RawValue::get) {
            None => Ok(Key::None),
            Some(json) if json.starts_with('"') => {
                serde_json::from_str(json).map(|Str(name)| Key::Name(self.parser.interner.intern(&name)))
            }
            Some(json) => serde_json::from_str(json).map(Key::Index),
        };
        match key {
            Ok(key) => Ok(Address { key, ..resource }),
            Err(_) => Err(edited(format!("{resource} has a key that is neither text nor a whole number"))),
        }
    }
}

/// Replaces the advice for a mistyped address with that for a damaged file.
fn malformed(error: Error) -> Error {
    edited(error.problem().to_owned())
}

/// An error for content that Terraform never writes.
fn edited(problem: String) -> Error {
    Error::new(problem, "Terraform does not write that. Make the file again, and do not edit it.")
}
