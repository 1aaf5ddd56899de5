//! `convert --all`, and the list that says what it would do.

use serde_json::json;

use crate::converting::{NAMES, block, deployed};
use crate::project::Project;
use crate::sandbox::items;

/// Two blocks that convert, two that need a key, one that must be refused, and a switch.
fn estate() -> Project {
    let variables = r#"variable "queues" { default = ["mail", "audit", "jobs", "logs"] }
variable "twice" { default = ["a", "a"] }
variable "rules" { default = [{ port = "80", zone = "z" }, { port = "443", zone = "z" }] }
variable "drained" { default = ["x", "y"] }
"#;
    let drain = "provisioner \"local-exec\" {\n    when    = destroy\n    command = \"echo ${count.index}\"\n  }";
    let blocks = [
        ("switch", "signum(length(var.names))", String::new()),
        ("web", "length(var.names)", "input = var.names[count.index]".into()),
        ("twice", "length(var.twice)", "input = var.twice[count.index]".into()),
        ("rule", "length(var.rules)", "input = [var.rules[count.index].zone, var.rules[count.index].port]".into()),
        ("drained", "length(var.drained)", drain.into()),
        ("queue", "length(var.queues)", "triggers_replace = var.queues[count.index]".into()),
    ];
    let blocks = blocks.map(|(name, count, body)| block(name, &format!("  count = {count}\n  {body}")));
    deployed("terraform", &[("main.tf", &(NAMES.to_owned() + variables + &blocks.concat()))])
}

#[test]
fn the_list_puts_the_worst_first_and_agrees_with_the_conversion() {
    let project = estate();
    let list = project.tfrekey(&["convert", "--format", "json"]).exits(0).json();
    let rows = items(&list["blocks"]).map(|block| json!([block["address"], block["verdict"], block["key"]]));
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [
            json!(["terraform_data.queue", "converts", null]),
            json!(["terraform_data.web", "converts", null]),
            json!(["terraform_data.rule", "needs-key", "var.rules[count.index].port"]),
            json!(["terraform_data.twice", "needs-key", "count.index"]),
            json!(["terraform_data.switch", "leave", null]),
            json!(["terraform_data.drained", "leave", null]),
        ]
    );
    assert_eq!(list["blocks"][0]["without_first_item"], json!({"replaced": 3, "updated": 0, "destroyed": 1}));

    let run = project.convert(&["--all"]).exits(0).says("2 blocks to for_each, with 7 moves");
    run.says("terraform_data.twice\n").says("destroy provisioner").says("--key 'var.rules[count.index].port'");
    project.assert_only_moves();
    project.apply();
    project.convert(&["--all"]).exits(2).says("no block converts as it is");
    for block in items(&list["blocks"]).filter(|block| block["verdict"] == "needs-key") {
        project.convert(&[block["address"].as_str().unwrap(), "--key", block["key"].as_str().unwrap()]).exits(0);
    }
    project.tfrekey(&["convert", "--check"]).exits(0);
    project.convert(&["--all"]).exits(0).says("No block is left to convert");
}

#[test]
fn a_refusal_that_names_no_block_holds_up_no_other() {
    let lists = ["a", "b", "c"].map(|name| {
        let variable = format!("variable \"{name}\" {{ default = [\"{name}1\", \"{name}2\"] }}\n");
        variable + &block(name, &format!("  count = length(var.{name})"))
    });
    let project = deployed("terraform", &[("main.tf", &(lists.concat() + "output \"b\" { value = var.b }\n"))]);
    project.write("terraform.tfvars", "b = [\"b2\", \"b1\"]\n");
    project.convert(&["--all"]).exits(0).says("2 blocks to for_each").says("already plans to change output.b");
    assert!(project.read("main.tf").contains("count = length(var.b)"));
}

#[test]
fn blocks_with_one_count_and_other_names_each_get_their_own_keys() {
    let named = |name| block(name, &format!("  count = var.size\n  input = {{ name = \"{name}-${{count.index}}\" }}"));
    let project = deployed(
        "terraform",
        &[("main.tf", &("variable \"size\" { default = 2 }\n".to_owned() + &named("web") + &named("db")))],
    );
    project.convert(&["--all"]).exits(0).says("2 blocks to for_each");
    assert!(project.read("moved.tf").contains("db[\"db-1\"]") && project.read("moved.tf").contains("web[\"web-1\"]"));
    project.assert_only_moves();
}
