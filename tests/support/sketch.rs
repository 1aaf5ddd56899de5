//! Makes a state and a plan from a few lines, one for each block. `tests/rules/README.md` gives the notation.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tfrekey::{Address, InstanceKey};

/// An address, and each argument's name and text.
type Instance = (Address, Vec<(String, String)>);

#[derive(Default)]
pub struct Sketch {
    old: Vec<Instance>,
    new: Vec<Instance>,
    /// The blocks that are in the new code with no instance.
    off: Vec<Instance>,
    /// Each new address's further fields in the plan, such as `previous_address`.
    marks: Vec<(Address, String, String)>,
}

/// `a.b[x]` with its key in quotes.
pub fn quoted(address: &str) -> String {
    let quote = |part: &str| match part.split_once(']') {
        Some((key, rest)) if key.parse::<u64>().is_err() => format!("\"{key}\"]{rest}"),
        _ => part.to_owned(),
    };
    address.split('[').map(quote).collect::<Vec<_>>().join("[")
}

fn address(text: &str) -> Address {
    quoted(text).parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// `a.b[0,1] x=p,q y=r` is `a.b[0] x=p y=r` and `a.b[1] x=q y=r`.
fn instances(line: &str) -> Vec<Instance> {
    let mut words = line.split_whitespace();
    let first = words.next().unwrap();
    let list = first.split(['[', ']']).find(|part| part.contains(',')).unwrap_or("");
    let instance = |(position, key): (usize, &str)| {
        let argument = |word: &str| {
            let (name, values) = word.split_once('=').unwrap();
            (name.to_owned(), values.split(',').cycle().nth(position).unwrap().to_owned())
        };
        (address(&first.replacen(list, key, 1)), words.clone().map(argument).collect())
    };
    list.split(',').enumerate().map(instance).collect()
}

fn key(key: Option<InstanceKey<'_>>) -> Value {
    match key {
        Some(InstanceKey::Index(index)) => json!(index),
        Some(InstanceKey::Name(name)) => json!(name),
        _ => Value::Null,
    }
}

fn module(address: &Address) -> String {
    let step = |(name, module_key): (&str, Option<InstanceKey<'_>>)| match module_key {
        Some(_) => format!("module.{name}[{}]", key(module_key)),
        None => format!("module.{name}"),
    };
    address.modules().map(step).collect::<Vec<_>>().join(".")
}

fn id(address: &Address) -> String {
    let digest =
        address.to_string().bytes().fold(7_u64, |sum, byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("i-{digest:016x}")
}

fn block(address: &Address) -> String {
    let modules: String = address.modules().map(|(name, _)| format!("module.{name}.")).collect();
    format!("{modules}{}.{}", address.resource_type(), address.name())
}

/// The instance that `@a.b` or `~a.b[1]` means in `holder`. Without a key, it has the holder's, or none.
fn target(side: &[Instance], holder: &Address, text: &str) -> Option<Address> {
    let name = text.strip_prefix(['@', '~'])?;
    let lone = address(format!("{}.{name}", module(holder)).trim_start_matches('.'));
    let is_meant = |address: &&Address| {
        **address == lone
            || (module(address) == module(holder)
                && block(address) == block(&lone)
                && !name.contains('[')
                && address.key() == holder.key())
    };
    Some(
        side.iter()
            .map(|(address, _)| address)
            .find(is_meant)
            .unwrap_or_else(|| panic!("no {text} for {holder}"))
            .clone(),
    )
}

fn literal(text: &str) -> Value {
    match text.contains('+') {
        true => text.split('+').collect(),
        false => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
    }
}

impl Sketch {
    /// Takes one line of a rule, if it is about the state or the code.
    pub fn add(&mut self, kind: &str, line: &str) -> bool {
        match kind {
            "old" => self.old.extend(instances(line)),
            "new" => self.new.extend(instances(line)),
            "off" => self.off.extend(instances(line)),
            "both" => return self.add("old", line) && self.add("new", line),
            "mark" => {
                for (address, marks) in instances(line) {
                    self.marks.extend(marks.into_iter().map(|(name, value)| (address.clone(), name, value)));
                }
            }
            _ => return false,
        }
        true
    }

    fn mark(&self, address: &Address, name: &str) -> Option<&str> {
        self.marks.iter().find(|mark| mark.0 == *address && mark.1 == name).map(|mark| &*mark.2)
    }

    fn object(&self, (address, arguments): &Instance) -> Value {
        let mut values = json!({"id": id(address)});
        for (name, text) in arguments {
            let held = target(&self.old, address, text).map(|target| json!(id(&target)));
            values[name.trim_end_matches('!')] = held.unwrap_or_else(|| literal(text));
        }
        values
    }

    pub fn state(&self) -> Value {
        let mut resources = BTreeMap::new();
        for instance @ (address, _) in &self.old {
            let alias = self.mark(address, "alias").map_or(String::new(), |alias| format!(".{alias}"));
            let resource = resources.entry((module(address), block(address))).or_insert_with(|| {
                json!({"module": module(address), "mode": "managed",
                    "type": address.resource_type(), "name": address.name(),
                    "provider": format!(r#"provider["example.com/a/p"]{alias}"#), "instances": []})
            });
            let stored = json!({"index_key": key(address.key()), "attributes": self.object(instance)});
            resource["instances"].as_array_mut().unwrap().push(stored);
        }
        json!({"version": 4, "serial": 1, "lineage": "sketch", "resources": Value::from_iter(resources.into_values())})
    }

    pub fn plan(&self) -> Value {
        let (mut changes, mut planned) = (Vec::new(), BTreeMap::<&Address, Value>::new());
        let mut left: BTreeMap<_, _> =
            self.old.iter().map(|instance| (instance.0.clone(), self.object(instance))).collect();
        for (at, arguments) in &self.new {
            let (previous, import) = (self.mark(at, "moved").map(address), self.mark(at, "import").map(address));
            let imported = import.as_ref().map(|from| left[from].clone());
            let before = imported.or_else(|| left.remove(previous.as_ref().unwrap_or(at)));
            let (mut after, mut unknown, mut is_changed, mut is_forced) = (json!({}), json!({}), false, false);
            for (written, text) in arguments {
                let name = written.trim_end_matches('!');
                let value = target(&self.new, at, text)
                    .map_or_else(|| (text != "?").then(|| literal(text)), |target| planned[&target].get("id").cloned());
                let differs = value.as_ref() != before.as_ref().and_then(|before| before.get(name));
                (is_changed, is_forced) = (is_changed || differs, is_forced || (differs && written.ends_with('!')));
                match value {
                    Some(value) => after[name] = value,
                    None => unknown[name] = json!(true),
                }
            }
            match before.as_ref().filter(|_| !is_forced) {
                Some(before) => after["id"] = before["id"].clone(),
                None => unknown["id"] = json!(true),
            }
            let actions = match (&before, is_forced, is_changed) {
                (None, ..) => json!(["create"]),
                (_, true, _) => json!(["delete", "create"]),
                (_, _, true) => json!(["update"]),
                _ => json!(["no-op"]),
            };
            let change = json!({"actions": actions, "before": before, "after": after, "after_unknown": unknown,
                "importing": import.map(|_| json!({"id": after["id"]}))});
            changes.push(entry(at, previous, change));
            planned.insert(at, after);
        }
        for (at, before) in left {
            changes.push(entry(
                &at,
                None,
                json!({"actions": [self.mark(&at, "action").unwrap_or("delete")], "before": before}),
            ));
        }
        changes.iter_mut().for_each(|change| change["change"]["before_sensitive"] = json!({}));
        let mut providers = json!({"p": {"name": "p"}});
        for (.., alias) in self.marks.iter().filter(|mark| mark.1 == "alias") {
            providers[format!("p.{alias}")] = json!({"name": "p", "alias": alias});
        }
        json!({"format_version": "1.2", "terraform_version": "1.15.5", "resource_changes": changes,
            "prior_state": {"values": {"root_module": {"child_modules": self.dependencies()}}},
            "configuration": {"provider_config": providers, "root_module": self.code()}})
    }

    /// What the plan's prior state says that each object depends on. It has the addresses after `moved` blocks.
    fn dependencies(&self) -> Value {
        let of_instance = |(address, arguments): &Instance| {
            let held = arguments.iter().filter_map(|(_, text)| target(&self.old, address, text));
            let moved = self.marks.iter().find(|mark| mark.1 == "moved" && quoted(&mark.2) == address.to_string());
            let address = moved.map_or(address, |mark| &mark.0);
            let mut object = entry(address, None, Value::Null);
            object["depends_on"] = held.map(|target| block(&target)).collect();
            json!({"address": module(address), "resources": [object]})
        };
        self.old.iter().map(of_instance).collect()
    }

    fn code(&self) -> Value {
        let repeat = |block: &mut Value, key: Option<InstanceKey<'_>>| {
            let name =
                if matches!(key, Some(InstanceKey::Index(_))) { "count_expression" } else { "for_each_expression" };
            block[name] = json!(key.map(|_| json!({"references": ["local.members"]})));
        };
        let mut root = json!({});
        let blocks: BTreeMap<_, _> =
            self.new.iter().chain(&self.off).map(|instance| (block(&instance.0), instance)).collect();
        for (address, arguments) in blocks.into_values() {
            let mut module = &mut root;
            for (name, key) in address.modules() {
                repeat(&mut module["module_calls"][name], key);
                module = &mut module["module_calls"][name]["module"];
            }
            let item =
                address.key().map(|key| if matches!(key, InstanceKey::Index(_)) { "count.index" } else { "each.key" });
            let expression = |(name, text): &(String, String)| {
                let source = text.strip_prefix('@').map_or("local.values".into(), quoted);
                let references: Vec<&str> = [&*source].into_iter().chain(item).collect();
                (name.trim_end_matches('!').to_owned(), json!({"references": references}))
            };
            let mut resource = json!({"mode": "managed", "type": address.resource_type(), "name": address.name(),
                "provider_config_key": self.mark(address, "provider").unwrap_or("p"), "expressions": Value::from_iter(arguments.iter().map(expression))});
            repeat(&mut resource, address.key());
            module["resources"] =
                module["resources"].as_array().into_iter().flatten().cloned().chain([resource]).collect();
        }
        root
    }
}

fn entry(address: &Address, previous: Option<Address>, change: Value) -> Value {
    json!({"address": address, "previous_address": previous, "mode": "managed", "type": address.resource_type(),
        "module_address": module(address), "name": address.name(),
        "index": key(address.key()), "provider_name": "example.com/a/p", "change": change})
}
