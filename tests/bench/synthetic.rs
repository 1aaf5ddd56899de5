//! Writes the state and the plan of an imagined refactor, laid out as Terraform 1.15 writes them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

/// An instance, before or after the refactor. Each comes after the one that it refers to.
#[derive(Clone, Debug, Default)]
pub struct Instance {
    /// The call that it lies in, and its key there, which may be null.
    pub module: Option<(String, Value)>,
    /// A type to use in place of `null_resource` or `terraform_data`.
    pub type_name: Option<String>,
    pub name: String,
    pub key: Value,
    /// Arguments that force replacement.
    pub forcing: BTreeMap<String, String>,
    /// Arguments that update in place. With these it is a `terraform_data`, and else a `null_resource`.
    pub editable: Option<BTreeMap<String, String>>,
    /// The items of one more forcing argument.
    pub list: Vec<String>,
    pub references: Vec<Reference>,
    /// The address that a `moved` block brings an object from. Only a new instance has one.
    pub previous: Option<String>,
    /// Only an old instance has an id.
    pub id: String,
}

#[derive(Clone, Debug)]
pub struct Reference {
    /// The address of the instance whose id it holds, and that instance's resource.
    pub target: String,
    pub resource: String,
}

#[derive(Default)]
pub struct Refactor {
    pub old: Vec<Instance>,
    pub new: Vec<Instance>,
    /// How many arguments every instance has in common.
    pub filler: usize,
    /// Each is a map of ids: a key, and the old and the new address that it names. The new one is empty if the key goes.
    pub outputs: BTreeMap<String, Vec<[String; 3]>>,
}

impl Instance {
    pub fn new(name: &str, key: impl Into<Value>, values: &[(&str, &str)]) -> Self {
        let forcing = values.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Self { name: name.into(), key: key.into(), forcing, ..Self::default() }
    }

    pub fn in_module(self, call: &str, key: impl Into<Value>) -> Self {
        Self { module: Some((call.into(), key.into())), ..self }
    }

    fn type_name(&self) -> &str {
        self.type_name.as_deref().unwrap_or(if self.editable.is_some() { "terraform_data" } else { "null_resource" })
    }

    fn provider(&self) -> &'static str {
        if self.editable.is_some() { "terraform.io/builtin/terraform" } else { "registry.terraform.io/hashicorp/null" }
    }

    fn forcing_name(&self) -> &'static str {
        if self.editable.is_some() { "triggers_replace" } else { "triggers" }
    }

    fn module_address(&self) -> String {
        self.module.as_ref().map(|(call, key)| format!("module.{call}{}", bracketed(key))).unwrap_or_default()
    }

    pub fn resource(&self) -> String {
        format!("{}.{}", self.type_name(), self.name)
    }

    pub fn address(&self) -> String {
        let address = format!("{}.{}{}", self.module_address(), self.resource(), bracketed(&self.key));
        address.trim_start_matches('.').to_owned()
    }

    pub fn referring_to(mut self, target: &Self) -> Self {
        self.references.push(Reference { target: target.address(), resource: target.resource() });
        self
    }

    fn source(&self) -> String {
        self.previous.clone().unwrap_or_else(|| self.address())
    }

    fn header(&self, more: Value) -> Value {
        let mut header = json!({"address": self.address(), "mode": "managed", "type": self.type_name(), "name": self.name, "provider_name": self.provider()});
        extend(&mut header, (!self.key.is_null()).then(|| json!({"index": self.key})));
        extend(&mut header, Some(more));
        header
    }
}

fn bracketed(key: &Value) -> String {
    if key.is_null() { String::new() } else { format!("[{key}]") }
}

fn extend(object: &mut Value, more: Option<Value>) {
    if let (Value::Object(object), Some(Value::Object(more))) = (object, more) {
        object.extend(more);
    }
}

/// Serialises a list item by item, so that a huge plan is never in memory.
struct Streamed<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Streamed<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((self.0)())
    }
}

struct Planner<'a> {
    refactor: &'a Refactor,
    old: HashMap<String, &'a Instance>,
    /// The ids that the plan knows: those of the objects that it keeps.
    kept: HashMap<String, &'a str>,
}

impl Refactor {
    /// Gives the object its id.
    pub fn add(&mut self, mut old: Instance, new: Option<Instance>) {
        old.id = (0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(self.old.len() as u64 + 1) >> 2).to_string();
        self.old.push(old);
        self.new.extend(new);
    }

    /// Writes `plan.json` and `terraform.tfstate`, and returns their size in megabytes.
    pub fn write(&self, folder: &Path) -> io::Result<f64> {
        let planner = &self.planner();
        let write = |name, body: &dyn Fn(&mut BufWriter<File>) -> io::Result<()>| {
            let mut out = BufWriter::new(File::create(folder.join(name))?);
            body(&mut out)?;
            // Otherwise the system would write it out during a measurement.
            let file = out.into_inner()?;
            file.sync_all()?;
            io::Result::Ok(file.metadata()?.len() as f64 / 1e6)
        };
        std::thread::scope(|scope| {
            let state = scope.spawn(|| write("terraform.tfstate", &|out| self.write_state(planner, out)));
            Ok(write("plan.json", &|out| self.write_plan(planner, out))? + state.join().unwrap()?)
        })
    }

    fn planner(&self) -> Planner<'_> {
        let mut planner = Planner {
            refactor: self,
            old: self.old.iter().map(|old| (old.address(), old)).collect(),
            kept: HashMap::new(),
        };
        for new in &self.new {
            if let Some(&old) = planner.old.get(&new.source())
                && planner.existing(old)[old.forcing_name()] == planner.planned(new)[new.forcing_name()]
            {
                planner.kept.insert(new.address(), &old.id);
            }
        }
        planner
    }

    fn write_state(&self, planner: &Planner<'_>, out: impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Resource<T> {
            #[serde(skip_serializing_if = "String::is_empty")]
            module: String,
            mode: &'static str,
            r#type: String,
            name: String,
            provider: String,
            instances: T,
        }
        #[derive(Serialize)]
        struct State<T> {
            version: u8,
            terraform_version: &'static str,
            serial: u8,
            lineage: &'static str,
            resources: T,
        }
        let mut resources = BTreeMap::<_, Vec<&Instance>>::new();
        self.old.iter().for_each(|old| resources.entry((old.module_address(), old.resource())).or_default().push(old));
        let resources = Streamed(|| {
            resources.values().map(|instances| Resource {
                module: instances[0].module_address(),
                mode: "managed",
                r#type: instances[0].type_name().into(),
                name: instances[0].name.clone(),
                provider: format!("provider[\"{}\"]", instances[0].provider()),
                instances: Streamed(move || instances.iter().map(|old| planner.stored(old))),
            })
        });
        Ok(serde_json::to_writer_pretty(
            out,
            &State { version: 4, terraform_version: "1.15.5", serial: 1, lineage: "synthetic", resources },
        )?)
    }

    fn write_plan(&self, planner: &Planner<'_>, mut out: impl Write) -> io::Result<()> {
        let mut sides: BTreeMap<_, _> = self.old.iter().map(|old| (old.address(), (Some(old), None))).collect();
        let arrived: Vec<_> = self
            .new
            .iter()
            .map(|new| (new.address(), (sides.remove(&new.source()).and_then(|(old, _)| old), Some(new))))
            .collect();
        sides.extend(arrived);
        write!(out, r#"{{"format_version":"1.2","terraform_version":"1.15.5","planned_values":"#)?;
        write_values(&mut out, &self.new, |new| json!({"values": planner.planned(new)}))?;
        write!(out, r#","resource_changes":"#)?;
        serde_json::to_writer(&mut out, &Streamed(|| sides.values().map(|&(old, new)| planner.change(old, new))))?;
        let outputs: Map<_, _> = self.outputs.iter().map(|(name, ids)| (name.clone(), planner.output(ids))).collect();
        write!(out, r#","output_changes":{}"#, Value::from(outputs))?;
        write!(out, r#","prior_state":{{"format_version":"1.0","values":"#)?;
        write_values(
            &mut out,
            &self.old,
            |old| json!({"values": planner.existing(old), "depends_on": dependencies(old)}),
        )?;
        write!(out, r#"}},"configuration":{},"applyable":true,"complete":true,"errored":false}}"#, self.configuration())
    }

    fn configuration(&self) -> Value {
        let repetition = |key: &Value| {
            if key.is_number() { ("count_expression", "count.index") } else { ("for_each_expression", "each.key") }
        };
        let block = |new: &&Instance| {
            let (expression, own_key) = repetition(&new.key);
            let mut references: Vec<&str> = new.references.iter().map(|reference| &*reference.resource).collect();
            references.dedup();
            references.push(if new.key.is_null() { "var.name" } else { own_key });
            let mut block = json!({"mode": "managed", "type": new.type_name(), "name": new.name, "provider_config_key": "null",
                "expressions": {new.forcing_name(): {"references": references}}});
            extend(
                &mut block["expressions"],
                new.editable.as_ref().map(|_| json!({"input": {"references": ["local.inputs"]}})),
            );
            extend(&mut block, (!new.key.is_null()).then(|| json!({expression: {"references": ["local.members"]}})));
            block
        };
        let mut root = json!({"module_calls": {}});
        for blocks in self.blocks().values() {
            let module = json!({"resources": blocks.values().map(block).collect::<Vec<_>>()});
            let Some((name, key)) = blocks.values().find_map(|new| new.module.as_ref()) else {
                extend(&mut root, Some(module));
                continue;
            };
            let (expression, own_key) = repetition(key);
            let mut call = json!({"module": module, "expressions": {"name": {"references": [own_key]}}});
            extend(&mut call, (!key.is_null()).then(|| json!({expression: {"references": ["local.members"]}})));
            root["module_calls"][name] = call;
        }
        json!({"root_module": root})
    }

    /// One new instance of each block, by module call and by name.
    fn blocks(&self) -> BTreeMap<Option<&String>, BTreeMap<&String, &Instance>> {
        let mut modules = BTreeMap::<_, BTreeMap<_, _>>::new();
        for new in &self.new {
            modules.entry(new.module.as_ref().map(|(call, _)| call)).or_default().insert(&new.name, new);
        }
        modules
    }

    /// The root module's new code. Each block has a local value of its own.
    pub fn code(&self) -> String {
        let (mut locals, mut code) = (String::new(), String::new());
        for (name, new) in self.blocks().remove(&None).unwrap_or_default() {
            let (repetition, item, key) = match new.key {
                Value::Null => (String::new(), format!("local.{name}"), ""),
                Value::Number(_) => {
                    (format!("count = length(local.{name})"), format!("local.{name}[count.index]"), "[count.index]")
                }
                _ => (format!("for_each = toset(local.{name})"), "each.key".into(), "[each.key]"),
            };
            let target = new.references.first().map(|reference| format!(", target = {}{key}.id", reference.resource));
            let (type_name, forcing, target) = (new.type_name(), new.forcing_name(), target.unwrap_or_default());
            locals += &format!("  {name} = [\"a\", \"b\"]\n");
            code += &format!(
                "resource \"{type_name}\" \"{name}\" {{\n  {repetition}\n  {forcing} = {{ node = {item}{target} }}\n}}\n"
            );
        }
        for (from, new) in self.new.iter().filter_map(|new| Some((new.previous.as_ref()?, new))) {
            code += &format!("moved {{\n  from = {from}\n  to = {}\n}}\n", new.address());
        }
        format!("locals {{\n{locals}}}\n{code}")
    }
}

fn dependencies(old: &Instance) -> BTreeSet<String> {
    let module = old.module.as_ref().map(|(call, _)| format!("module.{call}.")).unwrap_or_default();
    old.references.iter().map(|reference| format!("{module}{}", reference.resource)).collect()
}

/// The argument that holds each reference.
fn targets(instance: &Instance) -> impl Iterator<Item = (String, &String)> {
    instance.references.iter().enumerate().map(|(number, reference)| (format!("target_{number}"), &reference.target))
}

fn write_values(mut out: impl Write, instances: &[Instance], body: impl Fn(&Instance) -> Value) -> io::Result<()> {
    let entry = |instance: &Instance| {
        let mut entry = instance.header(body(instance));
        extend(&mut entry, Some(json!({"schema_version": 0, "sensitive_values": {instance.forcing_name(): {}}})));
        entry
    };
    let mut modules = BTreeMap::<String, Vec<&Instance>>::new();
    instances.iter().for_each(|instance| modules.entry(instance.module_address()).or_default().push(instance));
    let root = modules.remove("").unwrap_or_default();
    write!(out, r#"{{"root_module":{{"resources":"#)?;
    serde_json::to_writer(&mut out, &Streamed(|| root.iter().copied().map(entry)))?;
    write!(out, r#","child_modules":"#)?;
    let child = |(address, members): (&String, &Vec<&Instance>)| json!({"address": address, "resources": members.iter().copied().map(entry).collect::<Vec<_>>()});
    serde_json::to_writer(&mut out, &Streamed(|| modules.iter().map(child)))?;
    write!(out, "}}}}")
}

impl Planner<'_> {
    fn arguments<'i>(&self, instance: &Instance, id_of: impl Fn(&String) -> Option<&'i str>) -> Value {
        let filler = (0..self.refactor.filler)
            .map(|number| (format!("setting_{number:02}"), format!("the-same-value-everywhere-{number:02}")));
        let ids = targets(instance).filter_map(|(name, target)| Some((name, id_of(target)?.to_owned())));
        let texts = instance.forcing.clone().into_iter().chain(filler).chain(ids);
        let mut forcing: Map<_, _> = texts.map(|(name, value)| (name, value.into())).collect();
        forcing.extend((!instance.list.is_empty()).then(|| ("list".into(), json!(instance.list))));
        let mut arguments = Value::from_iter([(instance.forcing_name(), forcing)]);
        extend(&mut arguments, instance.editable.as_ref().map(|input| json!({"input": input})));
        arguments
    }

    fn existing(&self, old: &Instance) -> Value {
        let mut values = self.arguments(old, |target| Some(&self.old[target].id));
        extend(&mut values, Some(json!({"id": old.id})));
        extend(&mut values, old.editable.as_ref().map(|input| json!({"output": input})));
        values
    }

    fn planned(&self, new: &Instance) -> Value {
        self.arguments(new, |target| self.kept.get(target).copied())
    }

    fn output(&self, ids: &[[String; 3]]) -> Value {
        let before = ids.iter().map(|[key, old, _]| (key, json!(self.old[old].id)));
        let after = ids.iter().filter_map(|[key, _, new]| Some((key, json!(self.kept.get(new)?))));
        let unknown = ids.iter().map(|[key, _, new]| (key, !new.is_empty() && !self.kept.contains_key(new)));
        json!({"actions": ["update"], "before": Value::from_iter(before), "after": Value::from_iter(after),
            "after_unknown": Value::from_iter(unknown)})
    }

    fn stored(&self, old: &Instance) -> Value {
        let mut attributes = self.existing(old);
        for (_, value) in
            attributes.as_object_mut().unwrap().iter_mut().filter(|(name, _)| old.editable.is_some() && *name != "id")
        {
            let types: Map<_, _> =
                value.as_object().unwrap().keys().map(|name| (name.clone(), "string".into())).collect();
            *value = json!({"value": value, "type": ["object", types]});
        }
        let mut stored = json!({"schema_version": 0, "attributes": attributes, "sensitive_attributes": [], "identity_schema_version": 0});
        extend(&mut stored, (!old.key.is_null()).then(|| json!({"index_key": old.key})));
        extend(&mut stored, old.references.first().map(|_| json!({"dependencies": dependencies(old)})));
        stored
    }

    fn change(&self, old: Option<&Instance>, new: Option<&Instance>) -> Value {
        let either = new.or(old).unwrap();
        let (before, mut after) = (old.map(|old| self.existing(old)), new.map(|new| self.planned(new)));
        let is_kept = self.kept.contains_key(&either.address());
        let actions: &[&str] = match (old, new) {
            (Some(old), Some(new)) if is_kept && old.editable == new.editable => &["no-op"],
            (Some(_), Some(_)) if is_kept => &["update"],
            (Some(_), Some(_)) => &["delete", "create"],
            (Some(_), None) => &["delete"],
            (None, _) => &["create"],
        };
        let mut unknown = json!({});
        if actions == ["no-op"] {
            after.clone_from(&before);
        } else if let Some((new, after)) = new.zip(after.as_mut()) {
            extend(after, self.kept.get(&new.address()).map(|id| json!({"id": id})));
            let pending = targets(new).filter(|(_, target)| !self.kept.contains_key(*target));
            unknown =
                json!({"id": !is_kept, new.forcing_name(): Value::from_iter(pending.map(|(name, _)| (name, true)))});
            extend(&mut unknown, new.editable.as_ref().map(|_| json!({"output": true})));
        }
        let marks =
            |side: Option<&Instance>| side.map_or(json!(false), |instance| json!({instance.forcing_name(): {}}));
        let mut entry = either
            .header(json!({"change": {"actions": actions, "before": before, "after": after, "after_unknown": unknown,
            "before_sensitive": marks(old), "after_sensitive": marks(new)}}));
        extend(&mut entry, either.module.as_ref().map(|_| json!({"module_address": either.module_address()})));
        extend(&mut entry, either.previous.as_ref().map(|from| json!({"previous_address": from})));
        entry
    }
}
