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
        output \"first\" { value = length(terraform_data.a) > 0 ? terraform_data.a[0].input : null }\n\
        output \"each\" { value = [for i in range(length(terraform_data.a)) : terraform_data.a[i].input] }\n\
        output \"ports\" { value = terraform_data.port[*].input }\n";
    for program in ["terraform", "tofu"] {
        let follower = call("m", "count = length(var.names)\nid = element(terraform_data.a[*].id, count.index)");
        let code = listed() + &counting("port", "[443, 80]") + &follower + outputs;
        let project = deployed(program, &[("main.tf", &code), ("pool/main.tf", "variable \"id\" {}\n")]);
        project.convert(&["terraform_data.a", "terraform_data.port"]).exits(0);
        project.apply();
        project.write("terraform.tfvars", r#"names = ["bus", "web", "api", "db", "cache"]"#);
        project.terraform(&["plan", "-refresh-only"]);
        project.terraform(&["plan", r#"-target=terraform_data.a["cache"]"#]);
        project.terraform(&["import", r#"terraform_data.a["cache"]"#, "cache"]);
        project.apply();
        let output = |name| project.terraform(&["output", "-json", name]).json();
        assert_eq!(output("all"), json!(["bus", "web", "api", "db", "cache"]));
        assert_eq!((output("first"), output("each")), (json!("bus"), output("all")));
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
        if program == "tofu" {
            standby("names = [\"x\", \"x\"]\nlifecycle {\n  enabled = var.on\n}");
            project.assert_refuses(&address, "twice");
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
    let in_json = |run| format!("{:#}", json!({"run": {"r": run}}));
    let address = ["module.m.terraform_data.a"];
    for (file, text, line) in [
        ("a.tftest.hcl", "override_resource {\ntarget = module.m.terraform_data.a[0]\n}\n".into(), 2),
        ("pool/a.tftest.json", in_json(json!({"assert": {"condition": "${terraform_data.a[0].id != null}"}})), 5),
        ("pool/a.tftest.hcl", run("variables {\nnames = [\"x\", \"x\"]\n}"), 3),
        ("pool/a.tftest.json", in_json(json!({"variables": {"names": ["x", "x"]}})), 5),
        ("pool/a.tftest.hcl", run("variables {\nnames = [\"x\", \"x\"]\n}\nexpect_failures = [terraform_data.a]"), 3),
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
    let first = asserting("terraform_data.a[0].input == \"web\"");
    project.write("checks/unit/a.tftest.hcl", run(&format!("{first}\nmodule {{\nsource = \"./pool\"\n}}")));
    project.convert(&address).exits(0);
    project.terraform(&["-chdir=pool", "test"]).says("1 passed");
    assert!(!project.read("checks/unit/a.tftest.hcl").contains("terraform_data.a[0]"));
}

#[test]
fn what_a_test_passes_by_a_module_or_a_variable_file_is_judged() {
    let project = deployed("terraform", &[("main.tf", &listed())]);
    let setup = |names: &str| {
        let call = format!("module \"it\" {{\nsource = \"../..\"\nnames = {names}\n}}\n");
        project.write("tests/setup/main.tf", call + &block("suffix", ""));
    };
    project.write("tests/a.tftest.hcl", "run \"r\" {\nmodule {\nsource = \"./tests/setup\"\n}\n}\nrun \"s\" {}\n");
    setup("[terraform_data.suffix.id]");
    project.assert_refuses(&["terraform_data.a"], "keys from terraform_data.suffix.id");
    setup(r#"["x", "x"]"#);
    project.assert_refuses(&["terraform_data.a"], "setup/main.tf:3: ");
    setup(r#"["x", "y"]"#);
    project.write("tests/a.auto.tfvars", "# Twice.\nnames = [\"x\", \"x\"]\n");
    project.assert_refuses(&["terraform_data.a", "--no-other-environments"], "tests/a.auto.tfvars:2: ");
    std::fs::remove_file(project.path("tests/a.auto.tfvars")).unwrap();
    project.convert(&["terraform_data.a"]).exits(0);
}

#[test]
fn keys_that_another_run_would_change_or_mark_are_refused() {
    let code = [
        "data \"local_sensitive_file\" \"off\" {\n  count = 0\n  filename = \"main.tf\"\n}\n".into(),
        counting("marked", r#"concat(["a", "b"], data.local_sensitive_file.off[*].content)"#),
        counting("paths", r#"[abspath("a"), abspath("b")]"#),
    ];
    let project = deployed("terraform", &[("main.tf", &code.concat())]);
    project.assert_refuses(&["terraform_data.marked"], "sensitive value (data.local_sensitive_file.off.content)");
    project.assert_refuses(&["terraform_data.paths"], "from abspath()");
}

#[test]
fn counts_with_fallbacks_and_secret_switches_take_the_inputs_that_they_did() {
    let code = [
        NAMES.into(),
        "variable \"pool\" { default = { names = [\"a\", \"b\"] } }\nvariable \"size\" { default = 2 }\n".into(),
        "variable \"password\" {\n  default = \"\"\n  sensitive = true\n}\n".into(),
        block("tried", "  count = try(length(var.pool.names), 0)\n  input = var.pool.names[count.index]"),
        block("login", "  count = var.password != \"\" ? length(terraform_data.tried) : 0"),
        block("dealt", "  count = var.size\n  input = element(var.names, count.index)"),
    ];
    let project =
        deployed("terraform", &[("main.tf", &code.concat()), ("more.tofu", "locals {\n  enabled_names = 1\n}\n")]);
    project.convert(&["terraform_data.tried"]).exits(0);
    // The first choice, `enabled_names`, is taken in a file that only OpenTofu reads.
    assert!(project.read("main.tf").contains("local.tried_names"), "{}", project.read("main.tf"));
    project.convert(&["terraform_data.dealt", "--key", "var.names[count.index]"]).exits(0);
    project
        .terraform(&["plan", "-no-color", "-var=password=hunter2", "-var=size=4"])
        .says("4 to add, 0 to change, 0 to destroy");
    project.terraform(&["plan", "-no-color", "-var=pool={}"]).says("0 to add, 0 to change, 2 to destroy");
}
