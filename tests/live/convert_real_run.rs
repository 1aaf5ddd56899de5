//! The plans that `tfrekey convert` judges are of the right code, with what a real run has.

use std::os::unix::fs::PermissionsExt;

use crate::converting::{block, deployed, listed};
use crate::project::Project;
use crate::terminal::Terminal;

/// Writes a shell script that ends by running Terraform, and returns its path.
fn wrapper(project: &Project, first: &str) -> String {
    project.write("../tf", format!("#!/bin/sh\n{first}\nexec terraform \"$@\"\n"));
    std::fs::set_permissions(project.path("../tf"), PermissionsExt::from_mode(0o755)).unwrap();
    project.path("../tf").to_str().unwrap().into()
}

#[test]
fn a_wrapper_that_plans_something_else_is_refused() {
    let project = deployed("terraform", &[("main.tf", &listed())]);
    let real = project.path(".").canonicalize().unwrap();
    let real = real.to_str().unwrap();
    for (first, cause) in [
        (format!("cd \"{real}\""), "did not plan the private copy"),
        (format!("[ \"$(pwd -P)\" != \"{real}\" ] || export TF_VAR_names='[\"db\", \"web\", \"api\"]'"), "var.names"),
    ] {
        project.assert_refuses(&["terraform_data.a", "--terraform", &wrapper(&project, &first)], cause);
    }
    project.convert(&["terraform_data.a", "--terraform", &wrapper(&project, "")]).exits(0);
}

#[test]
fn variables_that_the_proof_would_not_get_stop_it() {
    let mut project = deployed("terraform", &[("main.tf", &listed())]);
    project.convert(&["terraform_data.a", "--", "-var-file=missing.tfvars"]).exits(1).says("missing.tfvars");
    project.convert(&["terraform_data.a", "--", "-var=nmaes=[]"]).exits(1).says("nmaes");
    project.sandbox.variables.push(("TF_CLI_ARGS_apply", "-var=names=[]".into()));
    project.assert_refuses(&["terraform_data.a"], "TF_CLI_ARGS_apply");
}

#[test]
fn the_place_and_the_time_of_the_copy_make_no_difference() {
    let member = "[var.names[count.index], abspath(path.module), path.cwd]";
    let code = listed().replace("var.names[count.index]", member) + &block("stamp", "  input = plantimestamp()");
    let project = deployed("terraform", &[("main.tf", &code)]);
    // The delay gives the plans different times.
    project.convert(&["terraform_data.a", "--terraform", &wrapper(&project, "[ \"$1\" != plan ] || sleep 1")]).exits(0);
    assert_eq!(project.counts()["update"], 1);
}

#[test]
fn nothing_is_written_if_an_input_changes_while_the_question_is_open() {
    type Edit = fn(&Project);
    let edits: [(Edit, &str); 3] = [
        (|project| project.write("more.tf", "output \"o\" { value = terraform_data.a[0].id }"), "more.tf has changed"),
        (|project| project.write("b.auto.tfvars", "names = []"), "b.auto.tfvars has changed"),
        (|project| drop(project.terraform(&["apply", "-auto-approve", "-var=names=[]"])), "the state has changed"),
    ];
    for (edit, cause) in edits {
        let project = deployed("terraform", &[("main.tf", &listed())]);
        let mut terminal = Terminal::start(&project, &["convert", "terraform_data.a"]);
        terminal.shows("Proved");
        edit(&project);
        terminal.confirms("yes").ends().exits(1).says(cause);
        assert_eq!((project.read("main.tf"), project.path("moved.tf").exists()), (listed(), false));
    }
}
