use std::collections::BTreeSet;
use std::sync::Arc;

use super::origins::Origin;
use super::*;
use crate::base::splice::splice;

fn file(name: &str, text: &str) -> File {
    let values = FileKind { is_json: name.ends_with(".json"), holds_values: true, ..FileKind::default() };
    File::parse(name.into(), FileKind::of(name).map_or(values, |(_, kind)| kind), text).unwrap()
}

/// A root module, and the module that it calls `m`.
fn code(root: &str, called: &str) -> Code {
    let mut code = Code::default();
    for (path, text) in [(ModulePath::default(), root), (child(&[], "m"), called)] {
        code.add_module(path, Arc::new(Module::new(vec![file("main.tf", text)], Vec::new())));
    }
    code
}

fn names(symbols: BTreeSet<Symbol>) -> String {
    symbols.iter().map(Symbol::to_string).collect::<Vec<_>>().join(" ")
}

fn pool() -> Code {
    let root = r#"
        variable "names" { default = ["a"] }
        variable "zone" {}
        locals { sorted = sort(var.names) }
        module "m" {
          for_each = toset(local.sorted)
          name     = each.key
          zone     = var.zone
        }
        output "ids" { value = module.m["a"].id }
        output "zones" { value = module.m["a"].zone }
    "#;
    let called = r#"
        variable "name" {}
        variable "zone" { default = "z" }
        resource "a" "b" { name = var.name }
        output "id" { value = a.b.id }
        output "zone" { value = var.zone }
    "#;
    code(root, called)
}

#[test]
fn a_value_is_followed_back_through_a_call() {
    assert_eq!(
        names(pool().origins(vec![Symbol::new(&child(&[], "m"), "output.id")], |_| true)),
        "local.sorted var.names module.m.a.b module.m.output.id module.m.var.name"
    );
}

#[test]
fn a_variable_reaches_only_the_outputs_that_use_it() {
    assert_eq!(
        names(pool().dependents(vec![Symbol::new(&[], "var.zone")])),
        "output.zones var.zone module.m.output.zone module.m.var.zone"
    );
}

#[test]
fn the_places_that_set_a_variable_come_in_terraforms_order() {
    let files = [file("a.tfvars", "\nnames = [\"b\"]\nzone = 1"), file("b.tfvars.json", r#"{"names": ["${c}"]}"#)];
    let places = |variable: Symbol| {
        let shown = |set: references::Assignment<'_>| {
            format!("{} {}", set.file.position(set.argument.span.start), set.argument.value.code())
        };
        pool().assignments(&variable, &files).into_iter().map(shown).collect::<Vec<_>>()
    };
    assert_eq!(
        places(Symbol::new(&[], "var.names")),
        [r#"main.tf:2 ["a"]"#, r#"a.tfvars:2 ["b"]"#, r#"b.tfvars.json:1 ["$${c}"]"#]
    );
    assert_eq!(places(Symbol::new(&child(&[], "m"), "var.zone")), [r#"main.tf:3 "z""#, "main.tf:8 var.zone"]);
}

#[test]
fn a_count_is_seen_through_switches_local_values_and_other_blocks() {
    for (repetition, expected) in [
        ("count = length(var.a)", "var.a"),
        ("count = var.on ? length(keys(var.a)) : 0", "var.a if var.on"),
        ("count = \"${(var.off ? 0 : local.size)}\"", "var.a if !var.off if var.on"),
        ("count = try(length(var.a.b), 0)", "var.a.b if can(length(var.a.b))"),
        ("count = length(a.other[*].id)", "var.a if var.on"),
        ("for_each = var.on ? var.a : {}", "var.a if var.on"),
        ("count = var.size", "a number"),
        ("count = local.circle", "a number"),
        ("count = var.on ? 1 : 0", "a switch if var.on"),
        ("count = signum(length(var.a))", "a switch"),
        ("count = min(length(var.a), 1) * local.flag", "a switch"),
        ("count = min(length(var.a), 2)", "a number"),
        ("count = max(length(var.a), 1)", "a number"),
    ] {
        let locals = "size = var.on ? length(var.a) : 0\ncircle = local.circle\nflag = signum(var.size)";
        let other = "resource \"a\" \"other\" { count = local.size }";
        let code = code(&format!("locals {{\n{locals}\n}}\n{other}\nresource \"a\" \"b\" {{ {repetition} }}"), "");
        let (root, found) = (code.module(&[]).unwrap(), code.repetition(&Symbol::new(&[], "a.b")).unwrap());
        let number = if root.is_zero_or_one(found.amount) { "a switch" } else { "a number" };
        let switch =
            |switch: &Switch| format!(" if {}{}", if switch.is_on_when { "" } else { "!" }, switch.condition.code());
        let switches: String = found.switches.iter().map(switch).collect();
        assert_eq!(format!("{}{switches}", found.collection().map_or(number, Node::code)), expected, "{repetition}");
    }
}

#[test]
fn an_edit_in_json_replaces_only_the_strings_that_change() {
    let text = r#"{"resource": {"a": {"b": {
      "tags": { "k-${old}" : ["\u00e9", "\"$${x}\"\n${f(\"\\\\\", old)}"], "n": "${old}" },
      "depends_on": [ "old.a" ]}}}}"#;
    let file = file("main.tf.json", text);
    let renamed = |argument: &Argument| file.set(argument, &argument.value.code().replace("old", "new"), "");
    let edits = file.blocks[0].arguments.iter().flat_map(renamed).collect();
    assert_eq!(splice(&file.text, edits).unwrap(), text.replace("old", "new"));
}

#[test]
fn only_the_part_that_is_used_is_followed() {
    let root = r#"
        variable "names" {}
        variable "token" { sensitive = true }
        resource "a" "net" {
          count = 0
          cidr  = "10.${count.index}.0.0/16"
          owner = a.one.id
          tags  = { Name = "net", /* = */ "Owner" : a.one.id }
        }
        resource "a" "one" {}
        data "a" "early" { file = abspath("list") }
        data "a" "late" { cidr = a.net[0].cidr }
        locals {
          users  = [{ name = "ann", id = a.one.id, password = var.token }]
          groups = { admins = local.users }
        }
        module "m" {
          for_each = { for user in local.users : user.name => user }
          name     = each.key
          id       = each.value.id
        }
    "#;
    let called = r#"
        variable "name" {}
        variable "id" {}
        output "user" { value = { name = var.name, id = var.id } }
    "#;
    let code = code(root, called);
    for (expression, expected) in [
        ("a.net[*].id", "a.net.id"),
        ("a.net.*.cidr", ""),
        ("a.net[*].owner", "a.one.id"),
        ("a.net[*].tags.Name", ""),
        ("[for net in a.net : net.tags[\"Owner\"]]", "a.one.id"),
        ("true ? var.names : concat([], [a.one.arn])", "a.one.arn names"),
        ("a.one.id == \"\" ? [] : range(length(a.net))", ""),
        ("[for user in flatten(values(local.groups)) : user.name]", ""),
        ("flatten([for users in local.groups : users[*].id])", "a.one.id"),
        ("local.users[*].password", "var.token token"),
        ("nonsensitive(local.users[0].password)", "token"),
        ("distinct(local.users)[*].name", "var.token"),
        ("[data.a.early.ids, data.a.late.cidr]", ""),
        ("data.a.late.ids", "data.a.late.ids"),
        ("true ? \"a\" : formatdate(\"YY\", plantimestamp())", "plantimestamp()"),
        ("[abspath(\"a\"), \"${path.cwd}/a\", uuid()]", "abspath() path.cwd uuid()"),
        ("[file(abspath(\"a\")), fileset(path.cwd, \"*\"), basename(abspath(\"${path.cwd}/a\"))]", ""),
        ("basename(abspath(path.root))", "abspath()"),
        ("concat(keys(module.m), values(module.m)[*].user.name)", ""),
        ("[for m in module.m : lookup(m.user, \"id\")]", "a.one.id"),
    ] {
        let origins = code.origins_of_value(&[], &Node::parse(expression).unwrap());
        let names = origins.into_iter().filter_map(|origin| match origin {
            Origin::Computed { resource, attribute } => Some(format!("{}.{attribute}", resource.name)),
            Origin::Sensitive(name) | Origin::Run { name, .. } | Origin::Input { variable: name, .. } => Some(name),
            Origin::Attribute { .. } => None,
        });
        assert_eq!(names.collect::<Vec<_>>().join(" "), expected, "{expression}");
    }
}
