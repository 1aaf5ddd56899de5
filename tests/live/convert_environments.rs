//! `tfrekey convert` where several environments use the code.

use crate::converting::{deployed, listed};
use crate::project::{Project, only_destroys};

#[test]
fn workspaces_with_other_lists_need_their_own_moves() {
    let code = listed().replace("var.names", "local.names")
        + "locals {\n  names = terraform.workspace == \"eu\" ? reverse(var.names) : var.names\n}\n";
    let project = deployed("terraform", &[("main.tf", &code), ("prod.tfvars", "")]);
    project.terraform(&["workspace", "new", "eu"]);
    project.apply();
    project
        .convert(&["terraform_data.a", "--dry-run"])
        .exits(0)
        .says("other workspaces: default")
        .says("variable files: prod.tfvars");
    project.assert_refuses(&["terraform_data.a", "--all-workspaces"], "--no-moved");
    project.convert(&["terraform_data.a", "--all-workspaces", "--no-moved"]).exits(0).says("Proved in default, eu");
    assert!(!project.path("moved.tf").exists());
    project.tfrekey(&["apply", "--yes"]).exits(0);
    assert_eq!(project.counts(), only_destroys(0));
}

#[test]
fn each_root_that_calls_a_module_gets_its_own_moves() {
    let project = Project::new("terraform");
    project.write("shared/main.tf", listed());
    project.run("git", &["init", "-q"]).exits(0);
    for (root, names) in [("dev", r#"["a", "b"]"#), ("prod", r#"["b", "c", "a"]"#)] {
        project.write(
            &format!("{root}/main.tf"),
            format!("module \"m\" {{\n  source = \"../shared\"\n  names = {names}\n}}\n"),
        );
        project.terraform(&[&format!("-chdir={root}"), "init"]);
        project.terraform(&[&format!("-chdir={root}"), "apply", "-auto-approve"]);
    }
    let address = "module.m.terraform_data.a";
    project.convert(&[address, "-C", "dev", "--dry-run"]).exits(0).says("other directories call this code: prod");
    project.convert(&[address, "-C", "dev", "-C", "prod"]).exits(0);
    for root in ["dev", "prod"] {
        project
            .terraform(&[&format!("-chdir={root}"), "plan", "-no-color"])
            .says("0 to add, 0 to change, 0 to destroy");
    }
}
