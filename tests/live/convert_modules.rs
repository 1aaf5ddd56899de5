//! `convert` for a module's author, who has examples but no state, and for workspaces that disagree on the order.

use crate::converting::{NAMES, block, deployed};
use crate::project::{Project, only_destroys};
use crate::retiring::servers;

const SERVER: &str = "module.pool.terraform_data.server";

fn call(source: &str, names: &str) -> String {
    format!("module \"pool\" {{\n  source = \"{source}\"\n  names  = {names}\n}}\n")
}

/// The module of [`servers`], with an initialised example for each list.
fn repository(lists: &[&str]) -> Project {
    let project = Project::new("terraform");
    project.write("main.tf", servers());
    for (number, names) in lists.iter().enumerate() {
        project.write(&format!("examples/{number}/main.tf"), call("../..", names) + &block("other", ""));
        project.terraform(&[&format!("-chdir=examples/{number}"), "init"]);
    }
    project
}

#[test]
fn a_module_is_proved_in_its_examples_and_its_user_follows_the_note() {
    let project = repository(&[r#"["one", "two"]"#, r#"["three"]"#]);
    project.write("modules/five/main.tf", call("../..", r#"["five"]"#));
    project.write("wrappers/main.tf", call("..", "[]"));
    project.convert(&[SERVER, "-C", "examples"]).exits(2).says("has no state").says("--no-moved");
    project.convert(&[SERVER, "-C", "examples/0", "--no-moved"]).exits(2).says("-C examples/0 -C examples/1");
    let example = project.read("examples/0/main.tf");
    let run = project.convert(&[SERVER, "-C", "examples", "--no-moved"]).exits(0).says("would create the same objects");
    run.says("Removing one would destroy its 2 objects and change no other").says("note for its changelog");
    assert_eq!(project.read("examples/0/main.tf"), example);
    assert!(project.read("main.tf").starts_with(NAMES) && !project.read("main.tf").contains("\"one\""));
    assert!(project.files().iter().all(|file| !file.contains("moved") && !file.ends_with(".tfstate")));

    let user =
        deployed("terraform", &[("main.tf", &call("./pool", r#"["west", "east"]"#)), ("pool/main.tf", &servers())]);
    user.write("pool/main.tf", project.read("main.tf"));
    user.tfrekey(&["plan", "--format", "moved", "-o", "moved.tf"]).exits(0);
    user.assert_only_moves();
}

#[test]
fn an_example_that_was_never_applied_is_proved_beside_one_that_was() {
    for (names, status) in [(r#"["edge"]"#, 0), ("[terraform_data.other.id]", 2)] {
        let project = repository(&[r#"["one", "two"]"#, names]);
        project.terraform(&["-chdir=examples/0", "apply", "-auto-approve"]);
        project.convert(&[SERVER, "-C", "examples"]).exits(status);
        assert_eq!(project.path("examples/0/moved.tf").exists(), status == 0);
        assert!(!project.path("examples/1/moved.tf").exists());
        project.terraform(&["-chdir=examples/1", "plan"]);
    }
}

#[test]
fn apply_knows_the_keys_of_a_conversion_without_blocks() {
    let alike = NAMES.to_owned() + &block("a", "  count = length(var.names)");
    let project = deployed("terraform", &[("main.tf", &alike)]);
    let api = project.ids(&["terraform_data.a[1]"]);
    project.convert(&["terraform_data.a", "--no-moved"]).exits(0);
    project.tfrekey(&["plan"]).exits(0).says("given this key by `tfrekey convert`");

    // The record says nothing about an object that has been replaced since.
    let converted = project.read("main.tf");
    let state = project.read("terraform.tfstate");
    project.write("main.tf", &alike);
    project.terraform(&["apply", "-auto-approve", "-replace=terraform_data.a[0]", "-replace=terraform_data.a[2]"]);
    project.write("main.tf", converted);
    project.tfrekey(&["plan"]).exits(2);

    project.write("terraform.tfstate", state);
    project.tfrekey(&["apply", "--yes"]).exits(0);
    assert_eq!((project.ids(&["terraform_data.a[\"api\"]"]), project.counts()), (api, only_destroys(0)));
}

#[test]
fn workspaces_in_other_orders_are_offered_the_indexes_as_keys() {
    let project = Project::new("terraform");
    project.write("main.tf", servers());
    project.init();
    for (name, names) in [("dev", r#"["b", "a"]"#), ("prod", r#"["c", "a", "b"]"#)] {
        project.write(&format!("{name}.tfvars"), format!("names = {names}\n"));
        project.terraform(&["workspace", "new", name]);
        project.terraform(&["apply", "-auto-approve", &format!("-var-file={name}.tfvars")]);
    }
    let each = ["terraform_data.server", "--all-workspaces", "--", "-var-file={workspace}.tfvars"];
    project.assert_refuses(&each, "--key count.index").says("--no-moved");
    project.convert(&[&["--key", "count.index"], &each[..]].concat()).exits(0);
    for name in ["dev", "prod"] {
        project.terraform(&["workspace", "select", name]);
        project.terraform(&["plan", &format!("-var-file={name}.tfvars")]).says("0 to add, 0 to change, 0 to destroy");
    }
}
