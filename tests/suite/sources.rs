//! Which code counts as a plan file's.

use serde_json::json;

use crate::sandbox::{Case, Sandbox, items};

const CASE: &str = "all-identical";

/// The file that the guard points to.
fn blamed(sandbox: &Sandbox) -> Option<String> {
    let report = sandbox.tfrekey(&["guard", "plan.json", "--format", "json"]).exits(2).json();
    items(&report["findings"]).next().unwrap()["file"].as_str().map(str::to_owned)
}

#[test]
fn the_code_from_before_the_change_is_not_the_plans() {
    let sandbox = Sandbox::of(CASE);
    assert_eq!(blamed(&sandbox).as_deref(), Some("main.tf"));
    sandbox.copy(&Case::named(CASE).folder.join("before"), "");
    assert_eq!(blamed(&sandbox), None);
}

#[test]
fn the_plan_tells_whether_tofu_files_count() {
    for (provider, is_complete, file) in [
        ("registry.terraform.io/hashicorp/random", json!(true), "main.tf"),
        ("registry.opentofu.org/hashicorp/random", json!(null), "main.tofu"),
        ("example.com/acme/random", json!(true), "main.tf"),
        ("example.com/acme/random", json!(null), "main.tofu"),
    ] {
        let sandbox = Sandbox::of(CASE);
        sandbox.write("main.tofu", sandbox.read("main.tf"));
        sandbox.edit_json("plan.json", |plan| {
            (plan["terraform_version"], plan["complete"]) = (json!("1.11.5"), is_complete);
            for change in plan["resource_changes"].as_array_mut().unwrap() {
                change["provider_name"] = json!(provider);
            }
        });
        assert_eq!(blamed(&sandbox).as_deref(), Some(file), "{provider}");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_even_if_it_has_the_plans_blocks() {
    for name in ["other.tf", "main.tf"] {
        let sandbox = Sandbox::of(CASE);
        sandbox.write(name, "\nresource {{");
        let warning = format!("cannot read {name} (line 2: ");
        sandbox.on_files("plan", &[]).says(&warning);
        sandbox.tfrekey(&["guard", "plan.json"]).says(&warning);
    }
}
