//! Reads reports and states independently of the product.

use std::collections::BTreeMap;

use serde_json::Value;
use tfrekey::Address;

use crate::sandbox::items;

pub fn address(text: &Value) -> Address {
    text.as_str().unwrap().parse().unwrap()
}

/// The `from` and `to` of each item in a list of moves.
pub fn mapping(moves: &Value) -> BTreeMap<Address, Address> {
    items(moves).map(|found| (address(&found["from"]), address(&found["to"]))).collect()
}

/// Each managed object of a format 4 state, without its key but with its resource's provider.
pub fn objects(state: &Value) -> BTreeMap<(Address, Option<String>), Value> {
    let mut objects = BTreeMap::new();
    for resource in items(&state["resources"]).filter(|resource| resource["mode"] == "managed") {
        let module = resource["module"].as_str().map(|module| format!("{module}.")).unwrap_or_default();
        for instance in items(&resource["instances"]) {
            let mut object = instance.clone();
            let key = match object.as_object_mut().unwrap().remove("index_key") {
                None => String::new(),
                Some(Value::String(key)) => {
                    format!("[\"{}\"]", key.chars().map(|c| format!("\\U{:08x}", u32::from(c))).collect::<String>())
                }
                Some(index) => format!("[{index}]"),
            };
            // Older releases of Terraform drop this field.
            object["identity_schema_version"] = instance["identity_schema_version"].as_u64().unwrap_or(0).into();
            object["resource_provider"] = resource["provider"].clone();
            let text =
                format!("{module}{}.{}{key}", resource["type"].as_str().unwrap(), resource["name"].as_str().unwrap());
            let deposed = instance["deposed"].as_str().map(str::to_owned);
            assert!(objects.insert((text.parse().unwrap(), deposed), object).is_none(), "{text} is there twice");
        }
    }
    objects
}

/// As `objects`, without `dependencies`, which renames and `state mv` change.
pub fn bare_objects(state: &Value) -> BTreeMap<(Address, Option<String>), Value> {
    let mut objects = objects(state);
    objects.values_mut().for_each(|object| drop(object.as_object_mut().unwrap().remove("dependencies")));
    objects
}
