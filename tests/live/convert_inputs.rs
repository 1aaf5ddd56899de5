//! After `tfrekey convert`, the code still does what it did with inputs other than today's.

use serde_json::json;

use crate::converting::{NAMES, block, deployed, listed};
use crate::project::{Project, setting};

fn counting(name: &str, list: &str) -> String {
    block(name, &format!("  count = length({list})\n  input = {list}[count.index]"))
}

fn call(name: &str, arguments: &str) -> String {
    format!("module \"{name}\" {{\n  source = \"./pool\"\n{arguments}\n}}\n")
}

#[test]
fn a_repeated_item_fails_and_does_not_vanish() {
    let project = deployed("terraform", &[("main.tf", &listed())]);
    project.convert(&["terraform_data.a"]).exits(0);
    project.try_terraform(&["plan", "-no-color", r#"-var=names=["a", "a"]"#]).exits(1).says("Duplicate object key");
}

#[test]
fn splats_survive_a_missing_member_and_keep_their_order() {
    let outputs = "output \"all\" { value = terraform_data.a[*].input }\n\
        output \"whole\" { value = [for a in terraform_data.a : a.input] }\n\
        output \"dealt\" { value = element(terraform_data.a[*].input, 4) }\n\
        output \"ports\" { value = terraform_data.port[*].input }\n";
    for program in ["terraform", "tofu"] {
        let follower = call("m", "count = length(var.names)\nid = element(terraform_data.a[*].id, count.index)");
        let code = listed() + &counting("port", "[443, 80]") + &follower + outputs;
        let project = deployed(program, &[("main.tf", &code), ("pool/main.tf", "variable \"id\" {}\n")]);
        project.convert(&["terraform_data.a", "terraform_data.port"]).exits(0);
        project.apply();
        project.write("terraform.tfvars", r#"names = ["web", "api", "db", "cache", "bus"]"#);
        project.terraform(&["plan", "-refresh-only"]);
        project.terraform(&["plan", r#"-target=terraform_data.a["cache"]"#]);
        project.terraform(&["import", r#"terraform_data.a["cache"]"#, "cache"]);
        project.apply();
        let output = |name| project.terraform(&["output", "-json", name]).json();
        assert_eq!(output("all"), json!(["web", "api", "db", "cache", "bus"]));
        assert_eq!(output("ports"), json!([443, 80]));
    }
}

#[test]
fn a_switch_still_guards_against_null() {
    let code = r#"
        variable "backup" { default = null }
        variable "on" { default = true }
        variable "jobs" { default = [{ name = "a", retries = 1 }, { name = "b" }] }
        data "terraform_remote_state" "vault" {
          count   = var.backup != null ? (var.backup.enabled ? length(var.backup.vaults) : 0) : 0
          backend = "local"
          config  = { path = "${var.backup.vaults[count.index]}.json" }
        }
        data "terraform_remote_state" "job" {
          count   = var.on ? length(var.jobs) : 0
          backend = "local"
          config  = { path = "${var.jobs[count.index].name}.json" }
        }
    "#;
    let state = r#"{"version": 4, "terraform_version": "0.12.0", "serial": 1, "lineage": "x", "resources": []}"#;
    let on = r#"backup = { enabled = true, vaults = ["a", "b"] }"#;
    let project =
        deployed("terraform", &[("main.tf", code), ("a.json", state), ("b.json", state), ("terraform.tfvars", on)]);
    project.convert(&["data.terraform_remote_state.vault", "data.terraform_remote_state.job"]).exits(0);
    // Like Terraform 1.5, this release evaluates both sides of `&&`.
    let mut older = Project::new(&setting("TFREKEY_TEST_TERRAFORM_0_12"));
    older.sandbox.variables.retain(|(name, _)| *name != "TF_CLI_CONFIG_FILE");
    older.write("main.tf", project.read("main.tf"));
    older.write("terraform.tfvars", "on = false\njobs = null\n");
    older.init();
    older.terraform(&["plan"]);
}

#[test]
fn no_reference_gets_a_key_that_would_outlive_its_member() {
    let project = deployed("terraform", &[("main.tf", &listed())]);
    project.write("other.tf", block("b", "lifecycle {\n  replace_triggered_by = [terraform_data.a[0]]\n}"));
    project.assert_refuses(&["terraform_data.a"], "other.tf:3: replace_triggered_by");
    project.write("other.tf", "import {\n  to = terraform_data.a[0]\n  id = \"web\"\n}\n");
    project.assert_refuses(&["terraform_data.a"], "other.tf:2: to of import");
    project.write("other.tf", block("b", "depends_on = [terraform_data.a[0]]"));
    project.convert(&["terraform_data.a"]).exits(0);
    assert!(project.read("other.tf").contains("depends_on = [terraform_data.a]"));
}

#[test]
fn a_call_that_is_switched_off_must_have_good_keys_too() {
    let main = "variable \"on\" { default = false }\n".to_owned() + &call("main", "");
    for program in ["terraform", "tofu"] {
        let project = deployed(program, &[("main.tf", &main), ("pool/main.tf", &listed())]);
        let standby = |arguments: &str| {
            project.write("standby.tf", call("standby", arguments));
            project.init();
        };
        let address = ["module.main.terraform_data.a"];
        for (arguments, cause) in [
            ("count = var.on ? 1 : 0\nnames = [\"x\", \"x\"]", "once module.standby is switched on"),
            ("for_each = var.on ? { eu = [\"x\", \"x\"] } : {}\nnames = each.value", "twice"),
            ("count = 0\nnames = [sensitive(\"x\")]", "sensitive"),
        ] {
            standby(arguments);
            project.assert_refuses(&address, cause);
        }
        // This one cannot be switched on without other inputs, which is no reason to refuse.
        standby("count = length([])\nnames = [][count.index]");
        project.convert(&address).exits(0);
    }
}

#[test]
fn ids_are_refused_in_what_is_off_or_not_taken_today() {
    let code = [
        NAMES.into(),
        "variable \"on\" { default = false }\n".into(),
        block("one", ""),
        block("net", "  count = var.on ? 2 : 0\n  input = \"10.${count.index}.0.0/16\""),
        "locals {\n  users = [{ name = \"ann\", id = terraform_data.one.id }]\n}\n".into(),
        counting("ids", "concat(terraform_data.net[*].id, [])"),
        counting("branch", "(var.on ? [terraform_data.one.id] : var.names)"),
        counting("ranges", "concat(terraform_data.net[*].input, [])"),
        counting("users", "local.users"),
    ];
    let project = deployed("terraform", &[("main.tf", &code.concat())]);
    project.assert_refuses(&["terraform_data.ids"], "terraform_data.net.id");
    project.assert_refuses(&["terraform_data.branch"], "terraform_data.one.id");
    project.convert(&["terraform_data.ranges", "terraform_data.users"]).exits(0);
    project.terraform(&["plan", "-var=on=true"]);
}

#[test]
fn a_conversion_that_would_break_an_unplanned_file_is_refused() {
    let project = deployed("terraform", &[("main.tf", &call("m", "")), ("pool/main.tf", &listed())]);
    let run = |body: &str| format!("run \"r\" {{\n{body}\n}}\n");
    let asserting = |condition: &str| format!("assert {{\ncondition = {condition}\nerror_message = \"no\"\n}}");
    let first = asserting("terraform_data.a[0].input == \"web\"");
    let in_json = |run| format!("{:#}", json!({"run": {"r": run}}));
    let address = ["module.m.terraform_data.a"];
    for (file, text, line) in [
        ("pool/tests/a.tftest.hcl", run(&first), 3),
        ("pool/a.tofutest.hcl", run(&asserting("length(terraform_data.a[*].id) == 3")), 3),
        ("checks/unit/a.tftest.hcl", run(&format!("{first}\nmodule {{\nsource = \"./pool\"\n}}")), 3),
        ("a.tftest.hcl", "override_resource {\ntarget = module.m.terraform_data.a[0]\n}\n".into(), 2),
        ("pool/a.tftest.json", in_json(json!({"assert": {"condition": "${terraform_data.a[0].id != null}"}})), 5),
        ("pool/a.tftest.hcl", run("variables {\nnames = [\"x\", \"x\"]\n}"), 3),
        ("pool/a.tftest.json", in_json(json!({"variables": {"names": ["x", "x"]}})), 5),
        ("pool/main.tofu", listed(), 5),
        ("pool/more.tofu", "output \"o\" {\nvalue = terraform_data.a[*].id\n}\n".into(), 2),
    ] {
        project.write(file, text);
        project.assert_refuses(&address, &format!("{file}:{line}: "));
        std::fs::remove_file(project.path(file)).unwrap();
    }
    let unchanged =
        asserting("length(terraform_data.a) == 2 && alltrue([for a in terraform_data.a : a.input != \"\"])");
    project.write("pool/tests/a.tftest.hcl", run(&format!("variables {{\nnames = [\"x\", \"y\"]\n}}\n{unchanged}")));
    project.convert(&address).exits(0);
    project.terraform(&["-chdir=pool", "test"]).says("1 passed");
}
