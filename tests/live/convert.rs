//! `tfrekey convert`, judged by what Terraform plans afterwards.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::converting::{block, deployed, listed};
use crate::project::{Project, setting};
use crate::sandbox::{TFREKEY, repository};

#[test]
fn the_pool_is_converted_and_then_loses_only_its_first_member() {
    for program in ["terraform", "tofu", &setting("TFREKEY_TEST_TERRAFORM_1_5")] {
        let project = Project::new(program);
        project.copy(&repository().join("tests/convert/pool"), ".");
        project.init();
        project.apply();
        project.write("log", "");
        let state = project.pull();
        let run = project.convert(&["terraform_data.node", "module.shop.terraform_data.member"]).exits(0);
        let walkthrough = std::fs::read_to_string(repository().join("docs/walkthrough.md")).unwrap();
        let shown = walkthrough.split("```diff\n").nth(1).unwrap().split("```").next().unwrap();
        assert!(
            shown.lines().all(|line| line == "..." || run.stdout.lines().any(|printed| printed.trim_end() == line)),
            "{}",
            run.stdout
        );
        assert_eq!(project.pull(), state);
        project.terraform(&["fmt", "-check", "-recursive"]);
        project.assert_only_moves();
        project.apply();
        project.write("terraform.tfvars", r#"nodes = ["web-1", "web-10", "web-2"]"#);
        project.apply();
        assert_eq!(project.read("log"), "destroy /Common/web-3:8080\n");
    }
}

#[test]
fn every_kind_of_collection_and_use_plans_clean() {
    let blocks = ["site", "port", "entry", "zone", "job", "maybe", "later", "user", "in_json"]
        .map(|name| format!("terraform_data.{name}"));
    let more = ["module.tenant", "module.tenant.terraform_data.disk"];
    for program in ["terraform", "tofu"] {
        let project = Project::new(program);
        project.copy(&repository().join("tests/convert/uses"), ".");
        project.init();
        project.apply();
        let run = project.convert(&blocks.iter().map(String::as_str).chain(more).collect::<Vec<_>>()).exits(0);
        let run = run.says("These inputs change").says("var.sites");
        assert!(!run.transcript().contains("hunter2"));
        project.terraform(&["fmt", "-check", "-recursive"]);
        project.assert_only_moves();
        // What was switched off, or null, works when it is not.
        project.write("terraform.tfvars", "off = true\nmaybe = [{ name = \"a\", x = [1] }, { name = \"b\" }]\n");
        assert_eq!(project.counts()["create"], 4);
    }
}

#[test]
fn keys_that_are_secret_repeated_or_made_by_an_apply_are_refused() {
    let counting =
        |name: &str, list: &str| block(name, &format!("  count = length({list})\n  input = {list}[count.index]"));
    let code = [
        "variable \"secret\" {\n  default = [\"hunter2\", \"x\"]\n  sensitive = true\n}\n".into(),
        counting("secret", "var.secret"),
        counting("partly", "[\"x\", var.secret[0]]"),
        counting("twice", "[\"a\", \"b\", \"a\"]"),
        counting("nameless", "[{ port = 1 }, { port = 2 }]"),
        counting("null", "[\"a\", null]"),
        block("server", "  count = 2"),
        counting("ids", "[for server in terraform_data.server : server.id]"),
    ];
    for program in ["terraform", "tofu"] {
        let project = deployed(program, &[("main.tf", &code.concat())]);
        for name in ["terraform_data.secret", "terraform_data.partly"] {
            assert!(!project.assert_refuses(&[name], "sensitive").transcript().contains("hunter2"));
        }
        project.assert_refuses(
            &["terraform_data.twice"],
            "main.tf:14: terraform_data.twice would have the key \"a\" twice",
        );
        project.assert_refuses(&["terraform_data.nameless"], "--key");
        project.assert_refuses(&["terraform_data.ids"], "only after an apply");
        project.assert_refuses(&["terraform_data.null"], "gives no key");
        project.assert_refuses(&["terraform_data.server", "--key", "var.nothing[count.index]"], "cannot be evaluated");
        project.assert_refuses(
            &["terraform_data.nameless", "--key", "terraform_data.server[count.index].id"],
            "only after an apply",
        );
    }
}

#[test]
fn new_code_that_would_change_something_is_refused() {
    // No rewrite can follow a value that is made from the code's own text.
    let digest = "filemd5(\"main.tf\")";
    let (object, output) = (block("b", &format!("input = {digest}")), format!("output \"o\" {{ value = {digest} }}\n"));
    let project = deployed("terraform", &[("main.tf", &listed()), ("other.tf", &(object + &output))]);
    project.assert_refuses(&["terraform_data.a"], "other.tf:1: the new code would change terraform_data.b, output.o");
}

#[test]
fn a_downloaded_module_is_refused() {
    let project = Project::new("terraform");
    project.write("upstream/main.tf", listed());
    project.write("main.tf", format!("module \"m\" {{\n  source = {}\n}}\n", json!(project.path("upstream"))));
    project.init();
    project.apply();
    project.assert_refuses(
        &["module.m.terraform_data.a"],
        "main.tf:1: module.m.terraform_data.a is in a downloaded module",
    );
}

#[test]
fn an_untidy_file_keeps_its_bytes_and_its_permissions() {
    let code = format!("\u{feff}locals {{\n\ta=1\n  bb   = \"${{2}}\"\n}}\n{}# end", listed()).replace('\n', "\r\n");
    let project = deployed("terraform", &[("main.tf", &code)]);
    std::fs::set_permissions(project.path("main.tf"), PermissionsExt::from_mode(0o640)).unwrap();
    project.convert(&["terraform_data.a"]).exits(0);
    let expected = code
        .replace("count = length(var.names)", "for_each = { for name in var.names : name => name }")
        .replace("input = var.names[count.index]", "input    = each.value");
    assert_eq!(project.read("main.tf"), expected);
    assert_eq!(project.path("main.tf").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    project.assert_only_moves();
}

#[test]
fn no_file_changes_unless_all_do() {
    let project = deployed(
        "terraform",
        &[("main.tf", &listed()), ("outputs.tf", "output \"o\" {\n  value = terraform_data.a[*].id\n}\n")],
    );
    let before = project.contents();
    project.tfrekey(&["convert", "terraform_data.a"]).exits(2).says("Add --yes");
    assert_eq!(project.contents(), before);
    // Without -f, strace leaves Terraform alone.
    for fault in ["fsync:error=ENOSPC:when=4", "fsync:signal=INT:when=4", "/^rename:error=EIO:when=3"] {
        let traced =
            ["-o", "../trace", "-e", &format!("inject={fault}"), TFREKEY, "convert", "terraform_data.a", "--yes"];
        project.run("strace", &traced).exits(1).says("no file was changed");
        assert_eq!(project.contents(), before, "{fault}");
    }
}

#[test]
fn nothing_is_proved_with_a_variable_file_that_terraform_skips() {
    let project = deployed("terraform", &[("main.tf", &listed()), ("prod.tfvars", "not variables")]);
    let before = project.contents();
    let run = project.convert(&["terraform_data.a", "--", "-var-file=prod.tfvars"]).says("prod.tfvars");
    assert_eq!(project.contents(), before, "{}", run.transcript());
}

#[test]
fn a_pool_converts_beside_code_that_is_hard_to_parse() {
    let unusual = std::fs::read_to_string(repository().join("src/code/parser/unusual.tf")).unwrap();
    let project = deployed("terraform", &[("main.tf", &listed()), ("unusual.tf", &unusual)]);
    let run = project.convert(&["terraform_data.a"]).exits(0);
    assert!(!run.stderr.contains("cannot read"), "{}", run.stderr);
    project.assert_only_moves();
}

#[test]
fn a_file_that_cannot_be_read_stops_only_the_work_that_needs_it() {
    let too_deep = format!("variable \"v\" {{}}\nlocals {{ deep = {}1{} }}\n", "(".repeat(200), ")".repeat(200));
    let with_call = |value: &str| format!("{}module \"m\" {{\n  source = \"./m\"\n  v = {value}\n}}\n", listed());
    let project = deployed("terraform", &[("main.tf", &with_call("var.names")), ("m/main.tf", &too_deep)]);
    project.assert_refuses(&["terraform_data.a"], "m/main.tf (line 2: it is nested too deeply)");

    project.write("main.tf", with_call("1"));
    project.convert(&["terraform_data.a"]).exits(0);
    project.assert_only_moves();
}

#[test]
fn a_list_in_a_json_local_value_is_converted() {
    let code = json!({
        "locals": {"hosts": [{"name": "web", "size": 1}, {"name": "db", "size": 2}]},
        "resource": {"terraform_data": {"a": {
            "count": "${length(local.hosts)}",
            "input": {"tags": ["\"${local.hosts[count.index].name}\"\n", "$${literal}"]},
        }}},
    });
    let project = deployed("terraform", &[("main.tf.json", &code.to_string())]);
    project.convert(&["terraform_data.a"]).exits(0);
    assert!(project.read("main.tf.json").contains(r#"["\"${each.value.name}\"\n","$${literal}"]"#));
    project.assert_only_moves();
}
