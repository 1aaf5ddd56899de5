//! Applies the old code and plans the new, and writes the state and the plan as Terraform 1.15 does.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::code::{Code, Instance, Place, Route, Source, text};
use super::hcl;
use super::providers::Type;

/// An object as it is, or as it is planned.
struct Object<'a> {
    code: &'a Code,
    instance: Instance<'a>,
    /// Without those that are unknown.
    values: Value,
    unknown: Value,
    sensitive: Value,
}

/// By address.
type Objects<'a> = BTreeMap<String, Object<'a>>;

fn entries(value: &Value) -> &Map<String, Value> {
    value.as_object().unwrap()
}

fn merge(into: &mut Value, from: &Value) {
    into.as_object_mut().unwrap().extend(entries(from).clone());
}

impl<'a> Object<'a> {
    /// Evaluates the arguments. A reference reads whatever is at the address, even another member's object.
    fn configured(code: &'a Code, instance: Instance<'a>, earlier: &Objects) -> Self {
        let (Instance { block, position }, r#type) = (instance, instance.block.r#type);
        let (mut values, mut unknown, mut sensitive) = (r#type.defaults(), json!({}), json!({}));
        for argument in &block.arguments {
            let (value, is_secret) = match &argument.source {
                Source::Constant(value) => (Some(value.clone()), false),
                Source::Member(name) => (Some(code.members[position].values[name].clone()), false),
                Source::Tag => (Some(code.tag_at(position)), false),
                &Source::Block(target, route) => {
                    let block = &code.blocks[target];
                    let position = if route == Route::CrossedInLocal { code.peer_at(position) } else { position };
                    let target = &earlier[&code.address(Instance { block, position })];
                    (target.values.get(block.r#type.export()).cloned(), block.r#type == Type::Password)
                }
            };
            let value = value.map(|value| match argument.template {
                Some(template) => template.replace("{}", &text(&value)).into(),
                None if argument.key.is_some() && r#type != Type::Data => text(&value).into(),
                None => value,
            });
            let set = |tree: &mut Value, leaf: Option<Value>| match (argument.key, leaf) {
                (Some(key), Some(leaf)) => tree[argument.attribute][key] = leaf,
                (Some(_), None) if tree[argument.attribute].is_null() => tree[argument.attribute] = json!({}),
                (Some(_), None) => {}
                (None, Some(leaf)) => tree[argument.attribute] = leaf,
                (None, None) => drop(tree.as_object_mut().unwrap().remove(argument.attribute)),
            };
            set(&mut unknown, value.is_none().then_some(true.into()));
            set(&mut sensitive, is_secret.then_some(true.into()));
            set(&mut values, value);
        }
        r#type.secrets().iter().for_each(|secret| sensitive[secret] = true.into());
        if r#type == Type::Data && sensitive["input"].is_object() {
            sensitive["output"] = json!({});
        }
        Self { code, instance, values, unknown, sensitive }
    }

    fn r#type(&self) -> Type {
        self.instance.block.r#type
    }

    /// The arguments that differ from the object's, or may.
    fn changes_from(&self, old: &Self) -> BTreeSet<&'static str> {
        let is_unknown = |marks: &Value| *marks == true || marks.as_object().is_some_and(|marks| !marks.is_empty());
        let attributes = self.instance.block.arguments.iter().map(|argument| argument.attribute);
        attributes.filter(|name| is_unknown(&self.unknown[name]) || self.values[name] != old.values[name]).collect()
    }

    /// The start of its entry in any of a plan's lists.
    fn entry(&self, more: &Value) -> Value {
        let mut entry = json!({"address": self.code.address(self.instance), "mode": "managed", "type": self.r#type().name(),
            "name": self.instance.block.name, "provider_name": self.r#type().provider_source()});
        if let Some(index) = self.code.index_of(self.instance) {
            entry["index"] = index;
        }
        merge(&mut entry, more);
        entry
    }
}

fn apply<'a>(code: &'a Code, rng: &mut Rng) -> Objects<'a> {
    let mut objects = Objects::new();
    for instance in code.instances() {
        let mut object = Object::configured(code, instance, &objects);
        merge(&mut object.values, &instance.block.r#type.computed(rng));
        if object.r#type() == Type::Data {
            object.values["output"] = object.values["input"].clone();
        }
        object.unknown = json!({});
        objects.insert(code.address(instance), object);
    }
    objects
}

fn plan<'a>(code: &'a Code, old: &Objects<'a>, rng: &mut Rng) -> (Objects<'a>, Vec<Value>) {
    let (mut planned, mut changes) = (Objects::new(), Vec::new());
    for instance in code.instances() {
        let (address, mut new) = (code.address(instance), Object::configured(code, instance, &planned));
        let occupant = old.get(&address);
        let changed = occupant.map(|old| new.changes_from(old)).unwrap_or_default();
        let forcing: Vec<[&str; 1]> = changed.iter().filter(|name| **name != "input").map(|name| [*name]).collect();
        let (actions, reason): (&[&str], _) = match occupant {
            Some(old) if changed.is_empty() => {
                (new.values, new.unknown) = (old.values.clone(), json!({}));
                (&["no-op"], None)
            }
            Some(old) if forcing.is_empty() => {
                (new.values["id"], new.unknown["output"]) = (old.values["id"].clone(), true.into());
                (&["update"], None)
            }
            _ => {
                entries(&new.r#type().computed(rng)).keys().for_each(|name| new.unknown[name] = true.into());
                if new.r#type() == Type::Data && new.values.get("input") == Some(&Value::Null) {
                    new.values["output"] = Value::Null;
                } else if new.r#type() == Type::Data {
                    new.unknown["output"] = true.into();
                }
                match occupant {
                    Some(_) => (&["delete", "create"], Some("replace_because_cannot_update")),
                    None => (&["create"], None),
                }
            }
        };
        let mut entry = change(occupant, Some(&new), actions, reason);
        if !forcing.is_empty() {
            entry["change"]["replace_paths"] = json!(forcing);
        }
        changes.push(entry);
        planned.insert(address, new);
    }
    for (_, gone) in old.iter().filter(|(address, _)| !planned.contains_key(*address)) {
        let reason = match gone.instance.block.place {
            Place::Module => "delete_because_no_module",
            Place::Alone => "delete_because_no_resource_config",
            Place::Switched(_) => "delete_because_count_index",
            Place::Root if gone.code.key.is_some() != code.key.is_some() => "delete_because_wrong_repetition",
            Place::Root if code.key.is_some() => "delete_because_each_key",
            Place::Root => "delete_because_count_index",
        };
        changes.push(change(Some(gone), None, &["delete"], Some(reason)));
    }
    changes.sort_by_key(|change| change["address"].to_string());
    (planned, changes)
}

fn change(old: Option<&Object>, new: Option<&Object>, actions: &[&str], reason: Option<&str>) -> Value {
    let marks = |side: Option<&Object>| side.map_or(false.into(), |object| object.sensitive.clone());
    let either = new.or(old).unwrap();
    let mut entry = either.entry(&json!({"change": {"actions": actions,
        "before": old.map(|old| &old.values), "after": new.map(|new| &new.values),
        "after_unknown": new.map_or(json!({}), |new| new.unknown.clone()),
        "before_sensitive": marks(old), "after_sensitive": marks(new)}}));
    if let Some(module) = either.code.module_of(either.instance) {
        entry["module_address"] = module.into();
    }
    if let Some(reason) = reason {
        entry["action_reason"] = reason.into();
    }
    entry
}

/// For each output, the export of each member by name, where it is known.
fn outputs(code: &Code, objects: &Objects) -> BTreeMap<&'static str, BTreeMap<String, Option<Value>>> {
    let mut outputs = BTreeMap::<_, BTreeMap<_, _>>::new();
    for instance in code.instances().filter(|_| code.has_outputs) {
        let export = objects[&code.address(instance)].values.get(instance.block.r#type.export()).cloned();
        let name = text(&code.members[instance.position].values["name"]);
        outputs.entry(instance.block.name).or_default().insert(name, export);
    }
    outputs
}

fn type_of(value: &Value) -> Value {
    match value {
        Value::Object(entries) => {
            json!(["object", Value::from_iter(entries.iter().map(|(name, value)| (name.clone(), type_of(value))))])
        }
        Value::Number(_) => "number".into(),
        Value::Bool(_) => "bool".into(),
        _ => "string".into(),
    }
}

fn stored_outputs(code: &Code, objects: &Objects) -> Value {
    let stored = |value: Value| json!({"sensitive": true, "type": type_of(&value), "value": value});
    outputs(code, objects).into_iter().map(|(name, value)| (name, stored(json!(value)))).collect()
}

fn stored(object: &Object) -> Value {
    let mut attributes = object.values.clone();
    for (name, value) in attributes.as_object_mut().unwrap() {
        if object.r#type() == Type::Data && name != "id" && !value.is_null() {
            *value = json!({"type": type_of(value), "value": value});
        }
    }
    let mut paths = Vec::new();
    for (name, marks) in entries(&object.sensitive) {
        let step = |name: &str| json!({"type": "get_attr", "value": name});
        match marks {
            Value::Object(keys) => paths.extend(keys.keys().map(|key| match object.r#type() {
                Type::Data => json!([step(name), step(key)]),
                _ => json!([step(name), {"type": "index", "value": {"value": key, "type": "string"}}]),
            })),
            _ => paths.push(json!([step(name)])),
        }
    }
    let mut stored = json!({"schema_version": object.r#type().schema_version(), "attributes": attributes,
        "sensitive_attributes": paths, "identity_schema_version": 0});
    if let Some(index) = object.code.index_of(object.instance) {
        stored["index_key"] = index;
    }
    let dependencies = object.code.dependencies(object.instance.block);
    if !dependencies.is_empty() {
        stored["dependencies"] = json!(dependencies);
    }
    stored
}

fn state(code: &Code, objects: &Objects) -> Value {
    let mut resources = BTreeMap::<_, Vec<&Object>>::new();
    for object in objects.values() {
        resources.entry((code.module_of(object.instance), object.instance.block.resource())).or_default().push(object);
    }
    let resource = |((module, _), objects): ((Option<String>, String), Vec<&Object>)| {
        let block = objects[0].instance.block;
        let mut resource = json!({"mode": "managed", "type": block.r#type.name(), "name": block.name,
            "provider": format!("provider[\"{}\"]", block.r#type.provider_source()),
            "instances": Value::from_iter(objects.into_iter().map(stored))});
        if let Some(module) = module {
            resource["module"] = module.into();
        }
        resource
    };
    json!({"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "random",
        "outputs": stored_outputs(code, objects), "resources": Value::from_iter(resources.into_iter().map(resource))})
}

/// The `root_module` of the prior state, which has dependencies, or of the planned values.
fn root_module(objects: &Objects, is_prior: bool) -> Value {
    let mut modules = BTreeMap::<_, Vec<Value>>::new();
    for object in objects.values() {
        let mut entry = object.entry(&json!({"schema_version": object.r#type().schema_version(),
            "values": object.values, "sensitive_values": object.sensitive}));
        let dependencies = object.code.dependencies(object.instance.block);
        if is_prior && !dependencies.is_empty() {
            entry["depends_on"] = json!(dependencies);
        }
        modules.entry(object.code.module_of(object.instance)).or_default().push(entry);
    }
    let mut root = modules.remove(&None).map_or(json!({}), |resources| json!({"resources": resources}));
    if !modules.is_empty() {
        let child = |(address, resources)| json!({"address": address, "resources": resources});
        root["child_modules"] = modules.into_iter().map(child).collect();
    }
    root
}

pub struct Recording {
    pub state: Value,
    pub plan: Value,
}

pub fn record(before: &Code, after: &Code, rng: &mut Rng) -> Recording {
    let old = apply(before, rng);
    let (new, changes) = plan(after, &old, rng);
    let mut plan = json!({"format_version": "1.2", "terraform_version": "1.15.5", "applyable": true, "complete": true,
        "errored": false, "prior_state": {"format_version": "1.0", "terraform_version": "1.15.5"}});
    plan["resource_changes"] = changes.into();
    plan["planned_values"]["root_module"] = root_module(&new, false);
    plan["prior_state"]["values"]["root_module"] = root_module(&old, true);
    plan["configuration"] = hcl::write(after).configuration;
    if after.list == "var.members" {
        plan["variables"]["members"]["value"] = after.list_value();
    }
    // Only conversions have outputs, so every new value is unknown.
    for (name, stored) in entries(&stored_outputs(before, &old)) {
        let unknown = Value::from_iter(outputs(after, &new)[name.as_str()].keys().map(|key| (key.clone(), true)));
        plan["output_changes"][name] = json!({"actions": ["update"], "before": stored["value"], "after": {},
            "after_unknown": unknown, "before_sensitive": true, "after_sensitive": true});
        plan["planned_values"]["outputs"][name] = json!({"sensitive": true});
        plan["prior_state"]["values"]["outputs"][name] = stored.clone();
    }
    Recording { state: state(before, &old), plan }
}
