//! The guard on real plans, each with and without its code beside it.

use crate::project::Project;

/// Applies `code` with one value for `local.items`, and plans it with another.
fn changed(code: &str, before: &str, after: &str) -> Project {
    let with = |items: &str| format!("locals {{ items = {items} }}\n{code}");
    rewritten(&with(before), &with(after))
}

fn rewritten(old: &str, new: &str) -> Project {
    let project = Project::new("terraform");
    project.write("node/main.tf", NODE);
    project.refactor(old, new);
    project.plan();
    project
}

/// Checks the exit status with removals and replacements allowed, and returns the report.
#[track_caller]
fn guarded(project: &Project, status: i32) -> String {
    project.write("bare/plan.json", project.read("plan.json"));
    project.run("sh", &["-c", "cd bare && tfrekey guard --allow '*' plan.json"]).exits(status);
    project.tfrekey(&["guard", "--allow", "*", "plan.json"]).exits(status).stdout
}

const NODE: &str = r#"
variable "pool" {}
resource "random_id" "suffix" {
  byte_length = 4
  keepers     = { pool = var.pool }
}
resource "terraform_data" "server" { triggers_replace = "${var.pool}-${random_id.suffix.hex}" }
output "name" { value = terraform_data.server.triggers_replace }
"#;

const POOLS: &str = r#"
module "node" {
  source   = "./node"
  for_each = merge([for at, pool in local.items : { for n in range(2) : "${at}-${n}-${pool}" => pool }]...)
  pool     = each.value
}
"#;

#[test]
fn alike_nodes_whose_keys_change_are_not_leaving() {
    let output = "output \"names\" { value = { for key, node in module.node : key => node.name } }\n";
    for code in [POOLS.to_owned(), POOLS.to_owned() + output] {
        let project = changed(&code, r#"["small", "burst", "large"]"#, r#"["small", "large"]"#);
        assert!(guarded(&project, 2).contains(r#"may belong at module.node["1-0-large"]"#));
        project.tfrekey(&["apply", "--yes"]).exits(2);
    }
    guarded(&changed(POOLS, r#"["small", "large"]"#, r#"["small", "gpu"]"#), 0);
}

const ACCOUNTS: &str = r#"
resource "random_password" "user" {
  count  = length(local.items)
  length = 16
}
resource "terraform_data" "account" {
  for_each = toset(local.items)
  input    = { user = each.key, password = random_password.user[index(local.items, each.key)].result }
}
"#;

#[test]
fn accounts_keep_their_counted_passwords() {
    for (after, status) in [
        (r#"["ann", "zed"]"#, 2),
        (r#"["bob", "zed", "ann"]"#, 2),
        (r#"["zed", "bob"]"#, 2),
        (r#"["zed", "ann", "bob"]"#, 0),
    ] {
        let report = guarded(&changed(ACCOUNTS, r#"["zed", "ann"]"#, after), status);
        assert!(!report.contains("moved {"), "{report}");
    }
}

#[test]
fn a_retired_secret_is_not_meant_for_a_new_one_with_other_settings() {
    let secrets = |name: &str, algorithm: &str, is_special: bool| {
        format!(
            "resource \"tls_private_key\" \"{name}\" {{\n  algorithm = \"{algorithm}\"\n  ecdsa_curve = \"P384\"\n}}\n\
             resource \"random_password\" \"{name}\" {{\n  length = 16\n  special = {is_special}\n}}\n"
        )
    };
    let old = secrets("legacy", "ECDSA", true);
    guarded(&rewritten(&old, &secrets("bot", "ED25519", false)), 0);
    assert!(!guarded(&rewritten(&old, &secrets("bot", "ECDSA", true)), 2).contains("random_password.bot\n}"));
}

#[test]
fn the_code_shows_that_the_last_network_of_a_series_has_left() {
    let code = "resource \"terraform_data\" \"allow\" {\n  count = length(local.items)\n  \
                triggers_replace = local.items[count.index]\n}\n";
    let project =
        changed(code, r#"["10.0.0.0/24", "10.0.1.0/24", "10.0.2.0/24"]"#, r#"["10.0.0.0/24", "10.0.1.0/24"]"#);
    project.tfrekey(&["guard", "--allow", "destroy:*", "plan.json"]).exits(0);
}
