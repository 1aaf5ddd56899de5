//! The state format of Terraform 0.11, which a plan by 0.12 leaves in place.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Reader, edited};
use crate::address::{Address, Key};
use crate::base::error::Result;
use crate::base::splice::span;
use crate::base::text::escape::printable;
use crate::model::state::Object;

#[derive(Deserialize)]
pub(super) struct RawModule<'a> {
    /// The names of the modules that lead to this one. The first is always `root`.
    path: Vec<String>,
    #[serde(borrow, default)]
    resources: BTreeMap<String, RawResource<'a>>,
}

#[derive(Deserialize)]
struct RawResource<'a> {
    provider: Option<String>,
    #[serde(borrow)]
    primary: Option<RawPrimary<'a>>,
}

#[derive(Deserialize)]
struct RawPrimary<'a> {
    #[serde(borrow)]
    attributes: Option<&'a RawValue>,
}

pub(super) fn objects(text: &str, modules: Vec<RawModule<'_>>) -> Result<FxHashMap<Address, Object>> {
    let mut reader = Reader::default();
    let mut objects = FxHashMap::default();
    for module in modules {
        let path: Vec<String> = module.path.iter().skip(1).map(|name| format!("module.{name}")).collect();
        for (name, raw) in module.resources {
            let malformed = || edited(format!("`{}` is not a resource's name", printable(&name)));
            let (mode, rest) = name.strip_prefix("data.").map_or(("managed", name.as_str()), |rest| ("data", rest));
            let (type_name, resource_name, key) = match rest.split('.').collect::<Vec<_>>()[..] {
                [type_name, name] => (type_name, name, Key::None),
                [type_name, name, index] => (type_name, name, Key::Index(index.parse().map_err(|_| malformed())?)),
                _ => return Err(malformed()),
            };
            let object = Object {
                provider: raw.provider.filter(|name| !name.is_empty()).map(|name| name.as_str().into()),
                attributes: raw.primary.map(|primary| primary.attributes.map_or(0..0, |raw| span(text, raw))),
                is_flat: true,
            };
            objects.insert(reader.resource(&path.join("."), mode, type_name, resource_name)?.with_key(key), object);
        }
    }
    Ok(objects)
}
