//! Writes the state and the plan of an imagined refactor, laid out as Terraform 1.15 writes them.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

/// An instance, before or after the refactor. Each comes after the one that it refers to.
#[derive(Clone, Debug, Default)]
pub struct Instance {
    /// Its key in `module.site`, or null for the root module.
    pub module: Value,
    pub name: String,
    pub key: Value,
    /// Arguments that force replacement.
    pub forcing: BTreeMap<String, String>,
    /// Arguments that update in place. With these it is a `terraform_data`, and else a `null_resource`.
    pub editable: Option<BTreeMap<String, String>>,
    pub reference: Option<Reference>,
    /// Of old instances only.
    pub id: String,
}

#[derive(Clone, Debug)]
pub struct Reference {
    /// The address of the instance whose id it holds, and that instance's resource.
    pub target: String,
    pub resource: String,
    /// Through a local value, so that the plan does not show it.
    pub is_hidden: bool,
}

pub struct Refactor {
    pub old: Vec<Instance>,
    pub new: Vec<Instance>,
    /// How many arguments every instance has in common.
    pub filler: usize,
}

impl Instance {
    fn type_name(&self) -> &'static str {
        if self.editable.is_some() { "terraform_data" } else { "null_resource" }
    }

    fn provider(&self) -> &'static str {
        if self.editable.is_some() { "terraform.io/builtin/terraform" } else { "registry.terraform.io/hashicorp/null" }
    }

    fn forcing_name(&self) -> &'static str {
        if self.editable.is_some() { "triggers_replace" } else { "triggers" }
    }

    fn module_address(&self) -> String {
        if self.module.is_null() { String::new() } else { format!("module.site[{}]", self.module) }
    }

    pub fn resource(&self) -> String {
        format!("{}.{}", self.type_name(), self.name)
    }

    pub fn address(&self) -> String {
        let key = if self.key.is_null() { String::new() } else { format!("[{}]", self.key) };
        format!("{}.{}{key}", self.module_address(), self.resource()).trim_start_matches('.').to_owned()
    }

    pub fn referring_to(self, target: &Self, is_hidden: bool) -> Self {
        Self { reference: Some(Reference { target: target.address(), resource: target.resource(), is_hidden }), ..self }
    }

    fn header(&self, more: Value) -> Value {
        let mut header = json!({"address": self.address(), "mode": "managed", "type": self.type_name(), "name": self.name, "provider_name": self.provider()});
        extend(&mut header, (!self.key.is_null()).then(|| json!({"index": self.key})));
        extend(&mut header, Some(more));
        header
    }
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
    fn planner(&self) -> Planner<'_> {
        let mut planner = Planner {
            refactor: self,
            old: self.old.iter().map(|old| (old.address(), old)).collect(),
            kept: HashMap::new(),
        };
        for new in &self.new {
            if let Some(&old) = planner.old.get(&new.address())
                && planner.existing(old)[old.forcing_name()] == planner.planned(new)[new.forcing_name()]
            {
                planner.kept.insert(new.address(), &old.id);
            }
        }
        planner
    }

    pub fn write_state(&self, out: impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Resource<T> {
            #[serde(skip_serializing_if = "String::is_empty")]
            module: String,
            mode: &'static str,
            r#type: &'static str,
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
        let planner = &self.planner();
        let mut resources = BTreeMap::<_, Vec<&Instance>>::new();
        self.old.iter().for_each(|old| resources.entry((old.module_address(), old.resource())).or_default().push(old));
        let resources = Streamed(|| {
            resources.values().map(|instances| Resource {
                module: instances[0].module_address(),
                mode: "managed",
                r#type: instances[0].type_name(),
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

    /// `arrange` may reorder the addresses of `resource_changes`.
    pub fn write_plan(&self, mut out: impl Write, arrange: impl FnOnce(&mut Vec<&String>)) -> io::Result<()> {
        let planner = self.planner();
        let new: HashMap<String, &Instance> = self.new.iter().map(|new| (new.address(), new)).collect();
        let mut addresses: Vec<&String> = planner.old.keys().chain(new.keys()).collect();
        addresses.sort();
        addresses.dedup();
        arrange(&mut addresses);
        write!(out, r#"{{"format_version":"1.2","terraform_version":"1.15.5","planned_values":"#)?;
        write_values(&mut out, &self.new, |new| json!({"values": planner.planned(new)}))?;
        write!(out, r#","resource_changes":"#)?;
        let change = |address: &&String| planner.change(planner.old.get(*address).copied(), new.get(*address).copied());
        serde_json::to_writer(&mut out, &Streamed(|| addresses.iter().map(change)))?;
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
        let blocks: BTreeMap<_, _> = self.new.iter().map(|new| (&new.name, new)).collect();
        let block = |new: &&Instance| {
            let (expression, own_key) = repetition(&new.key);
            let target = new
                .reference
                .as_ref()
                .map(|reference| if reference.is_hidden { "local.ids" } else { &reference.resource });
            let references: Vec<&str> =
                target.into_iter().chain([if new.key.is_null() { "var.name" } else { own_key }]).collect();
            let mut block = json!({"mode": "managed", "type": new.type_name(), "name": new.name, "provider_config_key": "null",
                "expressions": {new.forcing_name(): {"references": references}}});
            extend(
                &mut block["expressions"],
                new.editable.as_ref().map(|_| json!({"input": {"references": ["local.inputs"]}})),
            );
            extend(&mut block, (!new.key.is_null()).then(|| json!({expression: {"references": ["local.members"]}})));
            block
        };
        let module = json!({"resources": blocks.values().map(block).collect::<Vec<_>>()});
        match self.new.first().map(|new| &new.module).filter(|key| !key.is_null()).map(repetition) {
            None => json!({"root_module": module}),
            Some((expression, own_key)) => json!({"root_module": {"module_calls": {"site": {"module": module,
                "expressions": {"name": {"references": [own_key]}}, expression: {"references": ["local.members"]}}}}}),
        }
    }
}

fn dependencies(old: &Instance) -> Vec<String> {
    let module = if old.module.is_null() { "" } else { "module.site." };
    old.reference.iter().map(|reference| format!("{module}{}", reference.resource)).collect()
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
    fn arguments(&self, instance: &Instance, target_id: Option<&str>) -> Value {
        let filler = (0..self.refactor.filler)
            .map(|number| (format!("setting_{number:02}"), format!("the-same-value-everywhere-{number:02}")));
        let target = target_id.map(|id| ("target".to_owned(), id.to_owned()));
        let forcing: Map<_, _> = instance
            .forcing
            .clone()
            .into_iter()
            .chain(filler)
            .chain(target)
            .map(|(name, value)| (name, value.into()))
            .collect();
        let mut arguments = json!({instance.forcing_name(): forcing});
        extend(&mut arguments, instance.editable.as_ref().map(|input| json!({"input": input})));
        arguments
    }

    fn existing(&self, old: &Instance) -> Value {
        let mut values =
            self.arguments(old, old.reference.as_ref().map(|reference| self.old[&reference.target].id.as_str()));
        extend(&mut values, Some(json!({"id": old.id})));
        extend(&mut values, old.editable.as_ref().map(|input| json!({"output": input})));
        values
    }

    fn planned(&self, new: &Instance) -> Value {
        self.arguments(new, new.reference.as_ref().and_then(|reference| self.kept.get(&reference.target).copied()))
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
        extend(&mut stored, old.reference.as_ref().map(|_| json!({"dependencies": dependencies(old)})));
        stored
    }

    fn change(&self, old: Option<&Instance>, new: Option<&Instance>) -> Value {
        let either = old.or(new).unwrap();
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
            extend(after, is_kept.then(|| json!({"id": either.id})));
            let is_pending = new.reference.as_ref().is_some_and(|reference| !self.kept.contains_key(&reference.target));
            unknown = json!({"id": !is_kept, new.forcing_name(): if is_pending { json!({"target": true}) } else { json!({}) }});
            extend(&mut unknown, new.editable.as_ref().map(|_| json!({"output": true})));
        }
        let marks =
            |side: Option<&Instance>| side.map_or(json!(false), |instance| json!({instance.forcing_name(): {}}));
        let mut entry = either
            .header(json!({"change": {"actions": actions, "before": before, "after": after, "after_unknown": unknown,
            "before_sensitive": marks(old), "after_sensitive": marks(new)}}));
        extend(&mut entry, (!either.module.is_null()).then(|| json!({"module_address": either.module_address()})));
        entry
    }
}
