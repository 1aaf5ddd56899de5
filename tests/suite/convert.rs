//! What `convert` does without Terraform: the list of counted blocks, and the other commands' pointers to it.

use crate::sandbox::Sandbox;

const CODE: &str = r#"variable "names" { type = list(string) }
variable "rules" { type = list(object({ port = number })) }
variable "disks" { type = list(object({ name = string })) }
variable "keys" { sensitive = true }

resource "a" "server" {
  count = var.on ? length(var.names) : 0
  rank  = count.index
}
module "record" {
  count = length(a.server)
}
resource "a" "disk" { count = length(var.disks) }
resource "a" "rule" { count = length(var.rules) }
resource "a" "worker" { count = 3 }
resource "a" "gateway" { count = var.on ? 1 : 0 }
resource "a" "key" { count = length(var.keys) }
data "a" "other" { count = length(var.anything) }
resource "a" "single" {}
"#;

#[test]
fn alone_it_lists_the_counted_blocks() {
    let sandbox = Sandbox::new();
    sandbox.tfrekey(&["convert"]).exits(1).says("no .tf files");
    sandbox.write("live/main.tf", CODE);
    crate::snapshot("convert-list", &sandbox.tfrekey(&["convert", "-C", "live"]).exits(0).stdout);
}

#[test]
fn a_plan_with_nothing_to_move_points_to_it() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.json", r#"{"format_version": "1.2", "resource_changes": []}"#);
    let plan = || sandbox.tfrekey(&["plan", "--plan", "plan.json"]).exits(0);
    sandbox.write("main.tf", "resource \"a\" \"gateway\" { count = var.on ? 1 : 0 }\n");
    assert!(!plan().stdout.contains("convert"));
    sandbox.write("main.tf", CODE);
    plan().says("for you, in a.server, module.record, a.disk and 2 more.").says("\n  tfrekey convert a.server\n");
}

#[test]
fn the_guard_points_to_it_for_an_index_shift_only() {
    let guard = |case| Sandbox::of(case).tfrekey(&["guard", "plan.json"]).exits(2);
    guard("shift-in-place").says("\n  tfrekey convert terraform_data.account\n");
    assert!(!guard("key-only").stdout.contains("convert"));
}

#[test]
fn the_list_names_what_it_could_not_read() {
    let sandbox = Sandbox::new();
    sandbox.write("main.tf", "module \"near\" { source = \"./near\" }\n");
    sandbox.write("near/main.tf", "module \"far\" { source = \"acme/pool/aws\" }\n");
    sandbox.write("broken.tf", "resource {");
    let run = sandbox.tfrekey(&["convert"]).exits(0).says("module.near.module.far").says("broken.tf");
    assert!(!run.stdout.contains("No block has a count"));
}
