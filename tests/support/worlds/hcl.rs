//! Writes code as a person types it, and as a plan describes it.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::code::{Block, Code, Place, Route, Source, Tag, text};

pub fn write(code: &Code) -> Written {
    let mut writer = Writer { code, root: Module::default(), site: Module::default(), inputs: Body::new() };
    code.blocks.iter().for_each(|block| writer.resource(block));
    writer.finish()
}

/// The code as files, and as a plan's `configuration`.
pub struct Written {
    pub files: Vec<(&'static str, String)>,
    pub configuration: Value,
}

/// An expression as it is typed, and what a plan says of it.
#[derive(Clone)]
struct Expression {
    text: String,
    references: Vec<String>,
    constant: Value,
}

fn expression(text: impl Into<String>, references: &[&str]) -> Expression {
    let references = references.iter().map(ToString::to_string).collect();
    Expression { text: text.into(), references, constant: Value::Null }
}

impl Expression {
    fn name(name: &str) -> Self {
        expression(name, &[name])
    }

    fn attribute(object: &str, name: &str) -> Self {
        let text = format!("{object}.{name}");
        expression(&text, &[&text, object])
    }

    fn object(entries: &[(&str, Self)]) -> Self {
        let pairs: Vec<String> = entries.iter().map(|(key, value)| format!("{key} = {}", value.text)).collect();
        Self {
            text: format!("{{ {} }}", pairs.join(", ")),
            references: entries.iter().flat_map(|(_, value)| value.references.clone()).collect(),
            constant: entries.iter().map(|(key, value)| (*key, value.constant.clone())).collect(),
        }
    }

    fn json(&self) -> Value {
        if self.references.is_empty() {
            json!({"constant_value": self.constant})
        } else {
            json!({"references": self.references})
        }
    }
}

type Body = BTreeMap<&'static str, Expression>;

fn block_text(head: &str, body: &Body) -> String {
    let lines = body.iter().fold(String::new(), |mut lines, (name, value)| {
        writeln!(lines, "  {name} = {}", value.text).unwrap();
        lines
    });
    format!("{head} {{\n{lines}}}\n")
}

/// Adds the body to a resource or module call of the plan's `configuration`.
fn describe(mut entry: Value, body: &Body) -> Value {
    for (&name, value) in body {
        match name {
            "count" | "for_each" => entry[format!("{name}_expression")] = value.json(),
            "source" => entry[name] = value.constant.clone(),
            _ => entry["expressions"][name] = value.json(),
        }
    }
    entry
}

fn constant(value: Value) -> Expression {
    Expression { text: value.to_string(), references: Vec::new(), constant: value }
}

#[derive(Default)]
struct Module {
    text: String,
    locals: Body,
    outputs: Body,
    resources: Vec<Value>,
}

impl Module {
    fn finish(mut self, are_outputs_sensitive: bool) -> (String, Value) {
        let mut json = json!({});
        if !self.locals.is_empty() {
            self.text += &block_text("locals", &self.locals);
        }
        for (name, value) in self.outputs {
            json["outputs"][name] = json!({"expression": value.json()});
            let mut body = Body::from([("value", value)]);
            if are_outputs_sensitive {
                json["outputs"][name]["sensitive"] = true.into();
                body.insert("sensitive", constant(true.into()));
            }
            self.text += &block_text(&format!("output \"{name}\""), &body);
        }
        if !self.resources.is_empty() {
            self.resources.sort_by_key(|resource| resource["address"].to_string());
            json["resources"] = self.resources.into();
        }
        (self.text, json)
    }
}

struct Writer<'a> {
    code: &'a Code,
    root: Module,
    site: Module,
    /// The arguments of the module call.
    inputs: Body,
}

impl Writer<'_> {
    fn own_key(&self) -> &'static str {
        if self.code.key.is_some() { "each.key" } else { "count.index" }
    }

    fn repetition(&self) -> (&'static str, Expression) {
        let list = self.code.list;
        match self.code.key {
            Some(key) => ("for_each", expression(format!("{{ for m in {list} : m.{key} => m }}"), &[list])),
            None => ("count", expression(format!("length({list})"), &[list])),
        }
    }

    /// The repeated thing, and its attribute, by which the root module reads a block's export.
    fn exported(&mut self, block: &Block) -> (String, &'static str) {
        if block.place != Place::Module {
            return (block.resource(), block.r#type.export());
        }
        self.site.outputs.insert(block.name, Expression::attribute(&block.resource(), block.r#type.export()));
        ("module.site".into(), block.name)
    }

    fn in_root(&mut self, source: &Source) -> Expression {
        let (code, list, own_key) = (self.code, self.code.list, self.own_key());
        match (source, code.key) {
            (Source::Constant(value), _) => constant(value.clone()),
            (Source::Member(name), None) => expression(format!("{list}[count.index].{name}"), &[list, own_key]),
            (Source::Member(name), Some(key)) if *name == key && code.members[0].values[key].is_string() => {
                Expression::name(own_key)
            }
            (Source::Member(name), Some(_)) => Expression::attribute("each.value", name),
            (Source::Tag, None) => Expression::name(own_key),
            (Source::Tag, Some(_)) => match code.tag {
                Tag::Position => expression(format!("index({list}, each.value)"), &[list, "each.value"]),
                Tag::Index => Expression::attribute("each.value", "index"),
                Tag::Key => Expression::name(own_key),
            },
            (&Source::Block(target, route), _) => {
                let target = &code.blocks[target];
                let (repeated, attribute) = self.exported(target);
                let all = match route {
                    Route::Direct => {
                        return expression(format!("{repeated}[{own_key}].{attribute}"), &[&repeated, own_key]);
                    }
                    Route::Local => format!("{{ for k, r in {repeated} : k => r.{attribute} }}"),
                    Route::CrossedInLocal => {
                        let peers =
                            (0..code.members.len()).map(|at| (text(&code.key_at(at)), code.key_at(code.peer_at(at))));
                        format!("{{ for k, peer in {} : k => {repeated}[peer].{attribute} }}", Value::from_iter(peers))
                    }
                };
                self.root.locals.insert(target.name, expression(all, &[]));
                let local = format!("local.{}", target.name);
                expression(format!("{local}[{own_key}]"), &[&local, own_key])
            }
        }
    }

    fn in_site(&mut self, source: &Source) -> Expression {
        let variable = match *source {
            Source::Constant(_) => return self.in_root(source),
            Source::Member(name) => name,
            Source::Tag => "tag",
            Source::Block(target, route) => {
                let target = &self.code.blocks[target];
                if target.place == Place::Module {
                    let direct = Expression::attribute(&target.resource(), target.r#type.export());
                    if route == Route::Direct {
                        return direct;
                    }
                    self.site.locals.insert(target.name, direct);
                    return Expression::name(&format!("local.{}", target.name));
                }
                target.name
            }
        };
        let value = self.in_root(source);
        self.inputs.insert(variable, value);
        Expression::name(&format!("var.{variable}"))
    }

    fn resource(&mut self, block: &Block) {
        let is_in_site = block.place == Place::Module;
        let (mut body, mut maps) = (Body::new(), BTreeMap::<_, Vec<_>>::new());
        for argument in &block.arguments {
            let mut value = if is_in_site { self.in_site(&argument.source) } else { self.in_root(&argument.source) };
            if let Some(template) = argument.template {
                value.text = format!("\"{}\"", template.replace("{}", &format!("${{{}}}", value.text)));
            }
            match argument.key {
                Some(key) => maps.entry(argument.attribute).or_default().push((key, value)),
                None => drop(body.insert(argument.attribute, value)),
            }
        }
        body.extend(maps.iter().map(|(attribute, entries)| (*attribute, Expression::object(entries))));
        match block.place {
            Place::Root => body.extend([self.repetition()]),
            Place::Switched(is_on) => {
                if is_on {
                    self.root.locals.insert("engine", constant(block.name.into()));
                }
                let count = format!("local.engine == \"{}\" ? 1 : 0", block.name);
                body.insert("count", expression(count, &["local.engine"]));
            }
            Place::Module | Place::Alone => {}
        }
        if self.code.has_outputs {
            let (list, (repeated, attribute)) = (self.code.list, self.exported(block));
            let value = match self.code.key {
                Some(_) => expression(format!("{{ for k, r in {repeated} : k => r.{attribute} }}"), &[&repeated]),
                None => expression(format!("zipmap({list}[*].name, {repeated}[*].{attribute})"), &[list, &repeated]),
            };
            self.root.outputs.insert(block.name, value);
        }
        let entry = json!({"address": block.resource(), "mode": "managed", "type": block.r#type.name(),
            "name": block.name, "provider_config_key": provider_key(self.code, block), "schema_version": block.r#type.schema_version()});
        let module = if is_in_site { &mut self.site } else { &mut self.root };
        module.text += &block_text(&format!("resource \"{}\" \"{}\"", block.r#type.name(), block.name), &body);
        module.resources.push(describe(entry, &body));
    }

    fn finish(self) -> Written {
        let (code, repetition) = (self.code, self.repetition());
        let items: Vec<String> =
            code.list_value().as_array().unwrap().iter().map(|item| format!("    {item},\n")).collect();
        let list = expression(format!("[\n{}  ]", items.concat()), &[]);
        let (root_text, mut root) = self.root.finish(true);
        let mut main = if code.list == "var.members" {
            root["variables"] = json!({"members": {"default": code.list_value()}});
            block_text("variable \"members\"", &Body::from([("default", list)]))
        } else {
            block_text("locals", &Body::from([("members", list)]))
        };
        let mut files = Vec::new();
        if !self.site.resources.is_empty() {
            let (mut site_text, mut site) = self.site.finish(false);
            for name in self.inputs.keys() {
                writeln!(site_text, "variable \"{name}\" {{}}").unwrap();
                site["variables"][name] = json!({});
            }
            let mut call = self.inputs;
            call.extend([repetition, ("source", constant("./site".into()))]);
            main += &block_text("module \"site\"", &call);
            root["module_calls"]["site"] = describe(json!({"module": site}), &call);
            files.push(("site/main.tf", site_text));
        }
        files.insert(0, ("main.tf", main + &root_text));
        let provider = |block: &Block| {
            let mut provider = json!({"name": block.r#type.provider(), "full_name": block.r#type.provider_source()});
            let key = provider_key(code, block);
            if key.contains(':') {
                provider["module_address"] = "module.site".into();
            }
            (key, provider)
        };
        let providers: Map<_, _> = code.blocks.iter().map(provider).collect();
        Written { files, configuration: json!({"provider_config": providers, "root_module": root}) }
    }
}

/// The module has a provider configuration of its own only where the root module has none to pass down.
fn provider_key(code: &Code, block: &Block) -> String {
    let name = block.r#type.provider();
    let is_in_root = code.blocks.iter().any(|other| other.place != Place::Module && other.r#type.provider() == name);
    if is_in_root { name.into() } else { format!("module.site:{name}") }
}
