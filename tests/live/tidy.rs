//! `tfrekey tidy`

use serde_json::json;

use crate::converting::{block, deployed, listed};
use crate::project::{Project, only_destroys};
use crate::sandbox::Run;

fn moved(from: &str, to: &str) -> String {
    format!("moved {{\n  from = {from}\n  to   = {to}\n}}\n")
}

impl Project {
    fn tidy(&self, arguments: &[&str]) -> Run {
        self.tfrekey(&[&["tidy", "--yes"], arguments].concat())
    }
}

#[test]
fn blocks_go_only_once_every_workspace_has_applied_them() {
    for program in ["terraform", "tofu"] {
        let project = deployed(program, &[("main.tf", &listed())]);
        project.terraform(&["workspace", "new", "standby"]);
        project.apply();
        project.convert(&["terraform_data.a", "--all-workspaces"]).exits(0);
        project.apply();
        let blocks = project.read("moved.tf");
        project.tidy(&[]).exits(2).says("the workspace default has objects");
        project.tidy(&["--all-workspaces"]).exits(0).says("default still needs 3 moved blocks");
        project.terraform(&["workspace", "select", "default"]);
        project.tfrekey(&["plan"]).exits(0).says("3 moves still pending in moved blocks");
        project.apply();
        project.tidy(&["--all-workspaces", "--dry-run"]).exits(0).says("3 spent moved blocks");
        assert_eq!(project.read("moved.tf"), blocks);
        project.tidy(&["--all-workspaces"]).exits(0).says("Removed moved.tf");
        assert!(!project.path("moved.tf").exists());
        assert_eq!(project.counts(), only_destroys(0));
    }
}

#[test]
fn a_chain_through_a_module_call_stays_whole_and_so_do_the_module_s_own_blocks() {
    let call = |repetition| format!("module \"m\" {{\n  source = \"./m\"\n  {repetition}\n}}\n");
    let project = deployed("terraform", &[("main.tf", &call("count = 1")), ("m/main.tf", &block("x", "  count = 1"))]);
    let module = block("x", "  for_each = toset([\"k\"])") + &moved("terraform_data.old", "terraform_data.older");
    project.write("m/main.tf", &module);
    let chain = moved("module.m[0]", "module.m[\"a\"]")
        + &moved("module.m[\"a\"].terraform_data.x[0]", "module.m[\"a\"].terraform_data.x[\"k\"]");
    let needed = call("for_each = toset([\"a\"])") + "\n" + &chain;
    project.write("main.tf", format!("{needed}\n# It was renamed.\n{}", moved("module.once", "module.twice")));
    project.tidy(&[]).exits(0).says("still needs 2 moved blocks").says("Kept 1 block in modules");
    assert_eq!([project.read("main.tf"), project.read("m/main.tf")], [needed, module]);
    project.assert_only_moves();
}

#[test]
fn spent_blocks_are_taken_out_of_a_json_array() {
    let project = deployed("terraform", &[("main.tf", &block("a", ""))]);
    project.write("main.tf", block("b", ""));
    let step = |from, to| json!({"from": format!("terraform_data.{from}"), "to": format!("terraform_data.{to}")});
    project.write(
        "moved.tf.json",
        json!({"moved": [step("p", "q"), step("a", "b"), step("r", "s"), step("t", "u")]}).to_string(),
    );
    project.tidy(&[]).exits(0).says("3 spent moved blocks");
    assert_eq!(project.json("moved.tf.json"), json!({"moved": [step("a", "b")]}));
    project.apply();
    project.tidy(&[]).exits(0).says("Removed moved.tf.json");
}

#[test]
fn a_block_that_stops_an_implicit_move_stays() {
    let project = deployed("terraform", &[("main.tf", &block("a", ""))]);
    project.write("main.tf", block("a", "  count = 1") + &moved("terraform_data.a[5]", "terraform_data.a[6]"));
    project.tidy(&[]).exits(0).says("No moved block can be removed");
}

#[test]
fn without_a_state_no_block_counts_as_spent() {
    let project = Project::new("terraform");
    project.write("main.tf", block("b", "") + &moved("terraform_data.a", "terraform_data.b"));
    project.tidy(&[]).exits(2).says("nothing shows that its moved blocks are spent");
}

#[test]
fn backups_go_only_on_request() {
    let project = Project::new("terraform");
    project.refactor_pair();
    project.tfrekey(&["apply", "--yes"]).exits(0);
    project.tidy(&[]).exits(0).says("--backups removes them");
    project.tidy(&["--backups", "--dry-run"]).exits(0);
    project.tfrekey(&["tidy", "--backups"]).exits(2);
    assert!(project.path(".tfrekey").exists());
    project.tidy(&["--backups"]).exits(0).says("Removed .tfrekey");
    assert!(!project.path(".tfrekey").exists());
}
