//! `moved` blocks that the engine obeys.

use serde_json::json;

use crate::project::{Project, only_destroys, pair};
use crate::sandbox::Run;

fn write_blocks(project: &Project, file: &str) -> Run {
    project.tfrekey(&["plan", "--format", "moved", "-o", file])
}

#[test]
fn a_json_file_gets_json() {
    let project = Project::new("terraform");
    project.refactor_pair();
    project.write("extra.tf.json", "{\n  \"locals\": {\"kept\": 1}\n}\n");
    write_blocks(&project, "extra.tf.json").exits(0);
    assert_eq!(project.counts(), only_destroys(0));
    assert!(project.read("extra.tf.json").starts_with("{\n  \"locals\": {\"kept\": 1},\n"));
    write_blocks(&project, "extra.tf.json").exits(0).says("Nothing to add");
}

#[test]
fn no_file_is_written_that_the_engine_would_not_obey() {
    for (program, file, cause) in [
        ("terraform", "moved.tofu", "Terraform ignores .tofu files"),
        ("terraform", ".moved.tf", "begins with a dot"),
        ("terraform", "moved_override.tf", "an override file cannot hold"),
        ("tofu", "twin.tf", "OpenTofu reads twin.tofu in its place"),
        ("tofu", "main.tofu", "it would hide main.tf"),
    ] {
        let project = Project::new(program);
        project.refactor_pair();
        project.write("twin.tofu", "");
        write_blocks(&project, file).exits(1).says(cause);
        assert!(!project.path(file).exists(), "{file}");
    }
}

#[test]
fn no_file_hides_one_of_a_terragrunt_source_module() {
    let (project, [old, new]) = (Project::new("terragrunt run --"), pair("0"));
    project.write("terragrunt.hcl", "terraform { source = \"./module\" }\n");
    project.write("module/main.tf", old);
    project.apply();
    project.write("module/main.tf", new);
    project.write("module/moved.tf", "");
    project.init();
    write_blocks(&project, "moved.tf").exits(1).says("in the unit's source module");
    write_blocks(&project, "unit_moves.tf").exits(0);
    assert_eq!(project.counts(), only_destroys(0));
}

#[test]
fn a_block_starts_from_index_zero_where_a_count_was_dropped() {
    let project = Project::new("terraform");
    let member = |rest: &str| format!("variable \"of\" {{}}\nresource \"terraform_data\" \"node\" {{\n{rest}\n}}\n");
    project.write("tier/main.tf", member("count = 2\ntriggers_replace = var.of[count.index]"));
    project.write("main.tf", "module \"tier\" {\nsource = \"./tier\"\nof = [\"web\", \"api\"]\n}\n");
    project.init();
    project.apply();
    project.write("tier/main.tf", member("triggers_replace = var.of"));
    project.write(
        "main.tf",
        "module \"tier\" {\nsource = \"./tier\"\nfor_each = toset([\"web\", \"api\"])\nof = each.key\n}\n",
    );
    write_blocks(&project, "moved.tf").exits(0);
    assert!(project.read("moved.tf").contains("from = module.tier.terraform_data.node[0]"));
    assert_eq!(project.counts(), only_destroys(0));
}

#[test]
fn a_block_starts_from_the_lone_object_where_a_count_was_added() {
    let project = Project::new("terraform");
    let node = |rest: &str| format!("resource \"terraform_data\" \"node\" {{\n{rest}\n}}\n");
    project.write("main.tf", node("triggers_replace = \"web\""));
    project.apply();
    project.write("main.tf", node("count = 2\ntriggers_replace = [\"api\", \"web\"][count.index]"));
    write_blocks(&project, "moved.tf").exits(0);
    assert_eq!(project.counts(), json!({"create": 1, "update": 0, "replace": 0, "delete": 0}));
}
