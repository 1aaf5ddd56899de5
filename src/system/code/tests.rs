use std::fs;

use super::read_configuration;
use crate::address::{Address, parse_module};
use crate::code::{Block, Code, Engine, Node, Symbol};

fn read_as(engine: Engine, files: &[(&str, &str)]) -> Code {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    read_configuration(root.path(), &root.path().join("data"), engine)
}

fn read(files: &[(&str, &str)]) -> Code {
    read_as(Engine::Terraform, files)
}

/// The arguments and then the nested blocks, without any layout.
fn spelling(block: &Block) -> String {
    let arguments = block.arguments.iter().map(|argument| format!("{}={} ", argument.name, argument.value.spelling()));
    let blocks =
        block.blocks.iter().map(|nested| format!("{}{:?} {{ {}}} ", nested.kind, nested.labels, spelling(nested)));
    arguments.chain(blocks).collect()
}

fn native(body: &str) -> String {
    spelling(block(&read(&[("main.tf", &format!("resource a b {{\n{body}\n}}"))]), "a.b").unwrap())
}

fn block<'a>(code: &'a Code, address: &str) -> Option<&'a Block> {
    code.block(&address.parse().unwrap())
}

fn local(code: &Code, name: &str) -> Option<String> {
    code.value_behind(&[], "local", name).map(|value| value.node.spelling())
}

fn output(code: &Code, name: &str) -> Option<String> {
    code.declaration(&Symbol::new(&[], format!("output.{name}")))?.value("value").map(Node::spelling)
}

fn place(code: &Code, address: &str) -> String {
    let position = code.position(&address.parse::<Address>().unwrap()).unwrap();
    format!("{}:{}", position.file.rsplit(['/', '\\']).next().unwrap(), position.line)
}

#[test]
fn json_reads_as_the_same_code_in_native_syntax() {
    let json = r#"{
      "//": "a comment",
      "resource": {"a_b": [{
        "c": {
          "//": "another",
          "for_each": "${var.m}",
          "id": "${a_b.d[each.key].id}",
          "name": "x-${each.key}",
          "tags": {"${each.key}": [1, -2.5, true, null]},
          "depends_on": ["a_b.d"],
          "outer": {"dynamic": {"rule": {"for_each": "${var.r}", "iterator": "r", "content": {"port": "${r.value}"}}}},
          "lifecycle": {"ignore_changes": ["tags[\"k\"]"], "replace_triggered_by": ["a_b.d[each.key]"]}
        }}]},
      "locals": {"plain": "$${a} \\n"},
      "locals": [{"again": 1}],
      "output": {"o": {"value": "${a_b.c}"}},
      "moved": [
        {"from": "a_b.c[0]", "to": "a_b.c[\"k\"]"}]
    }"#;
    let body = r#"
      for_each = var.m
      id = a_b.d[each.key].id
      name = "x-${each.key}"
      tags = { "${each.key}" = [1, -2.5, true, null] }
      depends_on = [a_b.d]
      outer {
        dynamic "rule" {
          for_each = var.r
          iterator = r
          content { port = r.value }
        }
      }
      lifecycle {
        ignore_changes = [tags["k"]]
        replace_triggered_by = [a_b.d[each.key]]
      }"#;
    let code = read(&[("main.tf.json", json)]);
    assert_eq!(code.warnings, [""; 0]);
    assert_eq!(spelling(block(&code, "a_b.c").unwrap()), native(body));
    assert_eq!(code.value_behind(&[], "local", "plain").unwrap().node.string().unwrap(), r"${a} \n");
    assert_eq!(local(&code, "again").unwrap(), "1");
    assert_eq!(output(&code, "o").unwrap(), "a_b.c");
    assert_eq!(place(&code, "a_b.c[0]"), "main.tf.json:4");
    let moved = &code.moved[0];
    assert_eq!((moved.step.to.to_string().as_str(), moved.position.line), ("a_b.c[\"k\"]", 18));
}

#[test]
fn overrides_apply_last_and_in_order() {
    let main = r#"
      resource "a_b" "c" {
        kept = 1
        x = 1
        rule { n = 1 }
        dynamic "rule" { for_each = [] }
        lifecycle {
          ignore_changes = [x]
          prevent_destroy = true
        }
      }
      locals { l = 1 }
      output "o" { value = 1 }"#;
    let first = r#"{"resource": {"a_b": {"c": {"x": 2, "rule": {"n": 2}}}}, "output": {"o": {"value": 2}}}"#;
    let second = r#"
      resource "a_b" "c" {
        x = 3
        lifecycle {
          ignore_changes = [kept]
          replace_triggered_by = [a_b.d]
        }
      }
      locals { l = 3 }"#;
    let code = read(&[("z.tf", main), ("a_override.tf.json", first), ("override.tf", second)]);
    let merged =
        "kept = 1\nrule = { \"n\" = 2 }\nx = 3\nlifecycle {\nprevent_destroy = true\nignore_changes = [kept]\n}";
    assert_eq!(spelling(block(&code, "a_b.c").unwrap()), native(merged));
    assert_eq!(local(&code, "l").unwrap(), "3");
    assert_eq!(output(&code, "o").unwrap(), "2");
    assert_eq!(place(&code, "a_b.c"), "z.tf:2");

    let code = read(&[("z.tf", main), ("override.tf", "{")]);
    assert!(block(&code, "a_b.c").is_none() && local(&code, "l").is_none());
}

#[test]
fn only_opentofu_reads_tofu_files_and_they_hide_their_namesakes() {
    let files = [
        ("a.tf", "locals {\n a = 1\n hidden = 1\n}"),
        ("a.tofu", "locals { a = 2 }"),
        ("a.tf.json", r#"{"locals": {"b": 1}}"#),
        ("c.tf.json", r#"{"locals": {"c": 1}}"#),
        ("c.tofu.json", r#"{"locals": {"c": 2}}"#),
        (".d.tf", "locals { d = 1 }"),
    ];
    let values = |engine| {
        let code = read_as(engine, &files);
        ["a", "hidden", "b", "c", "d"].map(|name| local(&code, name).unwrap_or_default())
    };
    assert_eq!(values(Engine::Terraform), ["1", "1", "1", "1", ""]);
    assert_eq!(values(Engine::OpenTofu), ["2", "", "1", "2", ""]);
}

#[test]
fn downloaded_modules_are_read_but_positions_stay_in_the_users_code() {
    let code = read(&[
        ("main.tf", "module \"far\" { source = \"x/y/z\" }\nmodule \"absent\" { source = \"x/y/z\" }"),
        ("data/modules/modules.json", r#"{"Modules": [{"Key": "far", "Source": "x/y/z", "Dir": "data/modules/far"}]}"#),
        ("data/modules/far/main.tf", "module \"a\" { source = \"./in\" }\nmodule \"b\" { source = \"./in/../in\" }"),
        ("data/modules/far/in/main.tf", "resource \"a_b\" \"c\" {}\nlocals { l = 1 }"),
    ]);
    assert_eq!(code.warnings, [""; 0]);
    let [a, b] = ["a", "b"].map(|call| block(&code, &format!("module.far.module.{call}.a_b.c")).unwrap());
    assert!(std::ptr::eq(a, b), "the folder is parsed once");
    assert!(code.value_behind(&parse_module("module.far.module.a").unwrap(), "local", "l").is_some());
    assert_eq!(place(&code, "module.far.module.a.a_b.c"), "main.tf:1");
}

#[test]
fn moved_blocks_are_read_in_every_spelling() {
    let code = "moved {\n from = module.m.0.resource.a_b.c[ 0 ]\n to = a_b.c[ /* k */ \"$${a}\\\"\\u00e9\" ]\n}";
    let step = &read(&[("main.tf", code)]).moved[0].step;
    assert_eq!(step.from.to_string(), "module.m[0].a_b.c[0]");
    assert_eq!(step.to.key().name().map(|name| &**name), Some("${a}\"é"));
}

#[test]
fn only_real_nesting_makes_a_file_unreadable() {
    let open = "([{".repeat(100);
    let code = format!("# {open}\n/* {open} */\nlocals {{\n a = \"{open}\"\n b = <<E\n{open}\nE\n}}");
    assert!(local(&read(&[("main.tf", &code)]), "b").is_some());

    for start in ["(", "[", "{a=", "\"${", "!", "f(", "a?b:", "1+", "a[", "[for a in ", "\"%{if "] {
        let deep = start.repeat(20_000);
        let json = serde_json::json!({"locals": {"a": format!("${{{deep}")}}).to_string();
        let code = read(&[("a.tf", &format!("a = {deep}")), ("b.tf.json", &json)]);
        assert_eq!(code.warnings.len(), 2, "{start}");
    }
    let json = format!("{}1{}", "{\"a\":".repeat(20_000), "}".repeat(20_000));
    assert_eq!(read(&[("a.tf", &"a {\n".repeat(20_000)), ("b.tf.json", &json)]).warnings.len(), 2);
}

#[test]
fn whatever_cannot_be_read_is_named() {
    let warnings = |files: &[(&str, &str)]| read(files).warnings.join("\n");
    assert!(warnings(&[("bad.tf", "\na = = \"hunter2\"")]).contains("bad.tf (line 2: "));
    assert!(!warnings(&[("bad.tf", "a = = \"hunter2\"")]).contains("hunter2"));
    assert!(warnings(&[("bad.tf.json", "{\n\"locals\": 1}")]).contains("bad.tf.json (line 2: "));
    assert!(warnings(&[("data/modules/modules.json", "{")]).contains("modules.json ("));
    assert!(warnings(&[("main.tf", "module \"m\" { source = \"./gone\" }")]).contains("gone ("));
    let endless = "module \"a\" { source = \"./\" }\nmodule \"b\" { source = \"./\" }";
    assert!(warnings(&[("main.tf", endless)]).contains("no end"));
}
