//! A first plan that fails for want of the moves.

use crate::project::{Project, only_destroys, pair};

const KEYED_BY_ID: &str =
    "resource \"terraform_data\" \"rule\" {\n  for_each = toset([for node in terraform_data.n : node.id])\n}\n";

fn keyed_by_ids(new: &str) -> Project {
    let project = Project::new("terraform");
    project.refactor_pair();
    let [old, _] = pair("0");
    project.write("main.tf", old + KEYED_BY_ID);
    project.apply();
    project.write("main.tf", new.to_owned() + KEYED_BY_ID);
    project
}

#[test]
fn keys_that_are_made_from_the_moving_ids_are_no_obstacle() {
    let project = keyed_by_ids(&pair("0")[1]);
    project.tfrekey(&["apply", "--yes"]).exits(0);
    assert_eq!(project.counts(), only_destroys(0));
}

#[test]
fn nothing_is_written_if_the_last_plan_fails_too() {
    let project = keyed_by_ids(&pair("0")[1].replace(r#""b""#, r#""b", "newcomer""#));
    let stored = project.read("terraform.tfstate");
    project.tfrekey(&["apply", "--yes", "--accept-doubt"]).exits(1).says("Invalid for_each argument");
    assert_eq!(project.read("terraform.tfstate"), stored);
}

#[test]
fn a_module_that_lost_its_provider_block_moves_by_a_hint() {
    let project = Project::new("terraform");
    let token = |provider: &str| format!("resource \"random_id\" \"token\" {{\n{provider}\nbyte_length = 2\n}}\n");
    project.write("app/main.tf", token("provider = random.inner") + "provider \"random\" { alias = \"inner\" }\n");
    project.write("main.tf", "module \"shop\" { source = \"./app\" }\n");
    project.init();
    project.apply();
    project.write("app/main.tf", token(""));
    project.write("main.tf", "module \"app\" {\nsource = \"./app\"\nfor_each = toset([\"shop\"])\n}\n");
    project.init();
    project.tfrekey(&["plan"]).exits(1).says("Provider configuration not present").says("--pair OLD NEW");
    project.tfrekey(&["apply", "--yes", "--pair", "module.shop", "module.app[\"shop\"]"]).exits(0);
    assert_eq!(project.counts(), only_destroys(0));
}
