//! Makes counted pools from a seed. The unit tests rewrite many of them, and the live tests retire members of a few.
//!
//! A member's objects are those at its index, so the truth is known without Terraform.

use std::collections::BTreeMap;

use fastrand::Rng;

const CITIES: [&str; 8] = ["accra", "bergen", "cusco", "derry", "essen", "fez", "graz", "hanoi"];

pub struct Generated {
    /// The text of each file, by its path.
    pub files: BTreeMap<String, String>,
    /// The folder of the pool's module. It is `pool` if the root module calls it, under that name.
    pub folder: &'static str,
    /// The key that each index should get.
    pub keys: Vec<String>,
    /// The blocks that have one object for each member. The first is the pool's own.
    pub blocks: Vec<&'static str>,
    /// Whether a value depends on the size of the pool too, so that only Terraform can work it out.
    pub has_result: bool,
}

/// The values that the pool's module is given, each with its name, its type and its code.
struct Inputs {
    kind: &'static str,
    values: Vec<(&'static str, &'static str, String)>,
    locals: Vec<String>,
}

impl Inputs {
    fn add(&mut self, name: &'static str, kind: &'static str, value: String) -> String {
        self.values.push((name, kind, value));
        format!("{}.{name}", self.kind)
    }

    fn assignments(&self, value: impl Fn(&str, &str) -> String) -> String {
        self.values.iter().map(|(name, _, code)| format!("{name} = {}\n", value(name, code))).collect()
    }

    fn variables(&self, has_defaults: bool) -> String {
        let default = |code| if has_defaults { format!("default = {code}\n") } else { String::new() };
        let block = |(name, kind, code)| format!("variable \"{name}\" {{\ntype = {kind}\n{}}}\n\n", default(code));
        self.values.iter().cloned().map(block).collect()
    }
}

fn list(items: impl Iterator<Item = String>, is_tall: bool) -> String {
    match is_tall {
        true => format!("[\n{}]", items.map(|item| format!("{item}, # since the start\n")).collect::<String>()),
        false => format!("[{}]", Vec::from_iter(items).join(", ")),
    }
}

impl Generated {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (place, is_tall, size) = (random.usize(..5), random.bool(), random.usize(3..6));
        let mut inputs =
            Inputs { kind: if place == 0 { "local" } else { "var" }, values: Vec::new(), locals: Vec::new() };
        let mut keys: Vec<String> = random.choose_multiple(CITIES.map(String::from), size);
        random.shuffle(&mut keys);
        let strings = |names: &[String]| list(names.iter().map(|name| format!("{name:?}")), is_tall);
        let shape = random.usize(..5);
        let (amount, name) = match shape {
            0 => {
                keys = (1..=size).map(|number| format!("cache-{number}")).collect();
                (inputs.add("cache_count", "number", size.to_string()), "\"cache-${count.index + 1}\"".to_owned())
            }
            1 => {
                let objects = list(keys.iter().map(|name| format!("{{ name = {name:?}, memory = 4 }}")), is_tall);
                let caches = inputs.add("caches", "list(object({ name = string, memory = number }))", objects);
                (format!("length({caches})"), format!("{caches}[count.index].name"))
            }
            2 => {
                let near = inputs.add("near_caches", "list(string)", strings(&keys[..1]));
                let far = inputs.add("far_caches", "list(string)", strings(&keys[1..]));
                inputs.locals.push(format!("all_caches = concat({near}, {far})"));
                ("length(local.all_caches)".into(), "element(local.all_caches, count.index)".into())
            }
            3 => {
                let caches = inputs.add("caches", "list(string)", strings(&keys));
                inputs.locals.push(format!("sorted_caches = sort({caches})"));
                keys.sort();
                ("length(local.sorted_caches)".into(), "local.sorted_caches[count.index]".into())
            }
            _ => {
                let caches = inputs.add("caches", "list(string)", strings(&keys));
                (format!("length({caches})"), format!("{caches}[count.index]"))
            }
        };
        let (uses, has_result) = uses_of_index(&mut random, &mut inputs, &amount, size, shape);
        let count = if random.u8(..4) == 0 {
            format!("{} ? {amount} : 0", inputs.add("is_on", "bool", "true".into()))
        } else {
            amount
        };

        let mut blocks = vec!["terraform_data.cache"];
        let locals = if inputs.locals.is_empty() {
            String::new()
        } else {
            format!("locals {{\n{}\n}}\n\n", inputs.locals.join("\n"))
        };
        let resource = |name: &str, body: String| format!("resource \"terraform_data\" \"{name}\" {{\n{body}\n}}\n\n");
        let mut code =
            locals + &resource("cache", format!("count = {count}\ntriggers_replace = {name}\ninput = {{\n{uses}}}"));
        if random.bool() {
            blocks.push("terraform_data.record");
            code += &resource(
                "record",
                format!("count = {count}\ninput = element(terraform_data.cache.*.id, count.index)"),
            );
        }
        if random.bool() {
            blocks.push("terraform_data.disk");
            let body = "count = length(terraform_data.cache)\ntriggers_replace = [terraform_data.cache[count.index].id, count.index]";
            code += &resource("disk", body.into());
        }
        code += resource("proxy", "input = terraform_data.cache[*].id".into()).trim_end();
        let folder = if place < 3 { "" } else { "pool" };
        Self { files: files(place, &inputs, code + "\n"), folder, keys, blocks, has_result }
    }
}

/// Some entries for an object, each made from the index, and whether one of them depends on the size too.
fn uses_of_index(random: &mut Rng, inputs: &mut Inputs, amount: &str, size: usize, shape: usize) -> (String, bool) {
    let mut uses = vec!["port = 6379 + count.index".to_owned(), "is_leader = count.index == 0".into()];
    uses.retain(|_| random.bool());
    if random.bool() && (shape == 1 || shape == 4) {
        let addresses = list((0..size).map(|index| format!("\"10.0.0.{}\"", 40 - index)), false);
        uses.push(format!("address = {}[count.index]", inputs.add("cache_addresses", "list(string)", addresses)));
    }
    if random.bool() {
        inputs.locals.push(format!("ranges = [for i in range({amount}) : cidrsubnet(\"10.1.0.0/16\", 8, i)]"));
        uses.push("range = local.ranges[count.index]".into());
    }
    let zones = random.usize(..4);
    if zones < 2 {
        let list = inputs.add("zones", "list(string)", "[\"left\", \"right\"]".into());
        let [in_turn, by_halves] =
            [format!("element({list}, count.index)"), format!("{list}[floor(2 * count.index / {amount})]")];
        uses.push(format!("zone = {}", if zones == 0 { in_turn } else { by_halves }));
    }
    (uses.into_iter().map(|entry| entry + "\n").collect(), zones == 1)
}

/// The inputs are local values, defaults, a variable file, a call's arguments, or a variable file that a call passes on.
fn files(place: usize, inputs: &Inputs, code: String) -> BTreeMap<String, String> {
    let (values, variables) = (inputs.assignments(|_, code| code.into()), inputs.variables(place == 1));
    let call = |arguments: &str| format!("module \"pool\" {{\nsource = \"./pool\"\n{arguments}}}\n");
    let files = match place {
        0 => vec![("main.tf", format!("locals {{\n{values}}}\n\n{code}"))],
        1 => vec![("main.tf", variables + &code)],
        2 => vec![("main.tf", variables + &code), ("terraform.tfvars", values)],
        3 => vec![("main.tf", call(&values)), ("pool/main.tf", variables + &code)],
        _ => vec![
            ("main.tf", variables.clone() + &call(&inputs.assignments(|name, _| format!("var.{name}")))),
            ("pool/main.tf", variables + &code),
            ("terraform.tfvars", values),
        ],
    };
    files.into_iter().map(|(name, text)| (name.into(), text)).collect()
}
