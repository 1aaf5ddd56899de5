//! Terragrunt units with a dependency, whose state a scratch plan must neither read wrongly nor touch.

use std::os::unix::fs::PermissionsExt;

use crate::backends::ENCRYPTION;
use crate::project::{Project, pair};

const ROOT: &str = r#"remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_parent_terragrunt_dir()}/states/${path_relative_to_include()}.tfstate" }
}
"#;
const INCLUDE: &str = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n";
const DEPENDENCY: &str = r#"dependency "net" {
  config_path  = "../net"
  mock_outputs = { id = "mock" }
}
inputs = { network = dependency.net.outputs.id }
"#;

/// `net` and `app` are applied, each with separate settings. Then `app` has the new code.
fn units(net: &str, app: &str, app_code: &str) -> Project {
    let mut project = Project::new("terragrunt");
    project.write("root.hcl", ROOT);
    project.write("net/terragrunt.hcl", format!("{INCLUDE}{net}\n"));
    project.write("net/main.tf", "output \"id\" { value = \"net-1\" }\n");
    project.write("app/terragrunt.hcl", format!("{INCLUDE}{DEPENDENCY}{app}\n"));
    project.write("app/more.tf", format!("variable \"network\" {{}}\n{app_code}"));
    let [old, new] = pair("var.network");
    project.write("app/main.tf", old);
    for unit in ["net", "app"] {
        project.terraform(&["run", "--working-dir", unit, "--", "apply", "-auto-approve"]);
    }
    project.write("app/main.tf", new);
    // With this, an init of the dependency copies whatever state its data directory names, without asking.
    project.sandbox.variables.push(("TF_CLI_ARGS_init", "-force-copy".into()));
    project
}

/// Runs tfrekey while the dependency is not initialised.
fn spares_the_dependency(project: &Project, arguments: &[&str]) -> String {
    std::fs::remove_dir_all(project.path("net/.terragrunt-cache")).ok();
    let before = project.read("states/net.tfstate");
    let run = project.tfrekey(arguments).exits(0);
    assert_eq!(project.read("states/net.tfstate"), before);
    run.stdout
}

pub fn script(project: &Project, name: &str, text: &str) -> String {
    project.write(name, format!("#!/bin/sh\n{text}\n"));
    std::fs::set_permissions(project.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    project.path(name).to_str().unwrap().to_owned()
}

#[test]
fn each_unit_keeps_the_program_that_it_names() {
    // Each has a file that only the other program would read, and reject.
    let project = units("terraform_binary = \"tofu\"", "terraform_binary = \"terraform\"", "");
    project.write("net/rejected.tf", "not code\n");
    project.write("net/rejected.tofu", "");
    project.write("app/rejected.tofu", "not code\n");
    assert!(spares_the_dependency(&project, &["plan", "app"]).contains("2 verified"));
}

#[test]
fn the_workspace_that_a_unit_sets_is_the_one_that_is_written() {
    let project = Project::new("terragrunt run --");
    let unit = |commands: &str| {
        let block = format!("commands = [{commands}]\nenv_vars = {{ TF_WORKSPACE = \"prod\" }}");
        project.write("terragrunt.hcl", format!("terraform {{\nextra_arguments \"unit\" {{\n{block}\n}}\n}}\n"));
    };
    unit(r#""apply", "plan", "state""#);
    project.refactor_pair();
    project.tfrekey(&["apply", "--yes"]).exits(0).says("2 verified").says("terraform.tfstate.d/prod/");
    project.tfrekey(&["undo", "--workspace", "default"]).exits(1).says("works in workspace prod");
    unit(r#""apply", "plan""#);
    project.tfrekey(&["plan"]).exits(1).says("the same TF_WORKSPACE");
    project.terraform(&["workspace", "select", "prod"]);
    project.tfrekey(&["plan"]).exits(0);
}

#[test]
fn a_program_that_is_named_by_its_path_verifies() {
    let project = units("", "", "");
    let engine = script(&project, "engine", "echo \"$1 $TF_DATA_DIR\" >> \"$0.log\"\nexec tofu \"$@\"");
    let program = format!("env NO_COLOR=1 terragrunt run --tf-path '{engine}' --");
    assert!(spares_the_dependency(&project, &["plan", "app", "--terraform", &program]).contains("2 verified"));
    let log = project.read("engine.log");
    let redirected: Vec<_> = log.lines().filter_map(|line| Some(line.split_once(" /")?.0)).collect();
    assert_eq!(redirected, ["plan", "show"]);
}

#[test]
fn an_encrypted_unit_is_applied_and_undone() {
    let project = units("", "", ENCRYPTION);
    assert!(spares_the_dependency(&project, &["apply", "app", "--yes"]).contains("2 verified"));
    assert!(spares_the_dependency(&project, &["undo", "app", "--yes"]).contains("Moved 2 objects back"));
}

#[test]
fn a_scratch_state_is_never_pushed_to_the_real_backend() {
    let project = units("", "", ENCRYPTION);
    // This Terragrunt finds the real OpenTofu, whatever tfrekey puts on PATH.
    let text = format!("PATH='{}' exec terragrunt \"$@\"", std::env::var("PATH").unwrap());
    let (program, before) = (script(&project, "terragrunt-pinned", &text), project.read("states/app.tfstate"));
    project.tfrekey(&["plan", "app", "--terraform", &program]).says("not verified");
    assert_eq!(project.read("states/app.tfstate"), before);
}

#[test]
fn a_tree_is_migrated_in_one_run_without_being_named_terragrunt() {
    let mut project = units("", "", "");
    let [old, new] = pair("0");
    project.write("net/pair.tf", old);
    project.terraform(&["run", "--working-dir", "net", "--", "apply", "-auto-approve"]);
    project.write("net/pair.tf", new);
    project.sandbox.variables.retain(|(name, _)| *name != "TFREKEY_TERRAFORM");
    project
        .tfrekey(&["apply", "--yes", "net", "app"])
        .exits(0)
        .says("app  2 moves: 2 verified")
        .says("net  2 moves: 2 verified");
    for unit in ["net", "app"] {
        project.terraform(&["run", "--working-dir", unit, "--", "plan", "-detailed-exitcode"]);
    }
}
