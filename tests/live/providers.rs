//! Moves to another type or provider configuration.

use crate::project::{Project, only_destroys};

const NULL: &str = "terraform {\n  required_providers {\n    null = { source = \"hashicorp/null\" }\n  }\n}\n";
const COUNTED: [&str; 2] = ["count = 2", r#"["billing", "search"][count.index]"#];
const KEYED: [&str; 2] = [r#"for_each = toset(["billing", "search"])"#, "each.key"];

fn job(type_name: &str, [repetition, queue]: [&str; 2]) -> String {
    let attribute = if type_name == "null_resource" { "triggers" } else { "triggers_replace" };
    format!("resource \"{type_name}\" \"job\" {{\n  {repetition}\n  {attribute} = {{ queue = {queue} }}\n}}\n")
}

fn changed(program: &str, before: &str, after: &str) -> Project {
    let project = Project::new(program);
    project.write("versions.tf", NULL);
    project.refactor(before, after);
    project
}

#[test]
fn a_type_changes_by_a_chain_of_blocks_and_never_in_the_state() {
    let project = changed("terraform", &job("null_resource", COUNTED), &job("terraform_data", KEYED));
    let stored = project.read("terraform.tfstate");
    project.tfrekey(&["apply", "--yes"]).exits(1).says("only its provider can change an object's type");
    project.tfrekey(&["plan", "--format", "script"]).exits(1).says("--format moved");
    assert_eq!(project.read("terraform.tfstate"), stored);
    project.tfrekey(&["plan", "--format", "moved", "-o", "moved.tf"]).exits(0).says("2 verified");
    assert_eq!(project.counts(), only_destroys(0));
}

#[test]
fn an_existing_block_across_types_stops_nothing() {
    let block = "moved {\n  from = null_resource.job\n  to = terraform_data.job\n}\n";
    let project = changed("terraform", &job("null_resource", COUNTED), &(job("terraform_data", KEYED) + block));
    project.tfrekey(&["apply", "--yes"]).exits(0);
    assert!(project.pull()["resources"][0]["type"] == "null_resource");
    assert_eq!(project.counts(), only_destroys(0));
}

#[test]
fn a_type_that_the_provider_rejects_points_to_import() {
    let project = changed("terraform", &job("terraform_data", COUNTED), &job("null_resource", KEYED));
    let run = project.tfrekey(&["plan"]).exits(2).says("the provider cannot change this type");
    run.says("import block").says("removed block");
}

#[test]
fn aliases_are_folded_into_a_provider_with_for_each() {
    let aliases = "provider \"null\" { alias = \"a\" }\nprovider \"null\" { alias = \"b\" }\n";
    let old = [("a", "billing"), ("b", "search")].map(|(alias, queue)| {
        format!("resource \"null_resource\" \"{alias}\" {{\nprovider = null.{alias}\ntriggers = {{ queue = \"{queue}\" }}\n}}\n")
    });
    let new = r#"
provider "null" {
  alias    = "zone"
  for_each = toset(["a", "b"])
}
resource "null_resource" "job" {
  for_each = { billing = "a", search = "b" }
  provider = null.zone[each.value]
  triggers = { queue = each.key }
}
"#;
    let project = changed("tofu", &(aliases.to_owned() + &old.concat()), &(aliases.to_owned() + new));
    project.tfrekey(&["apply", "--yes"]).exits(0).says("2 verified");
    assert_eq!(project.counts(), only_destroys(0));
}
