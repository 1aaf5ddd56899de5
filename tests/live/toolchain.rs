//! Programs whose name does not say which engine, directory or workspace they work in.

use std::fs;

use crate::backends::ENCRYPTION;
use crate::project::{Project, only_destroys, pair};
use crate::sandbox::STATE;
use crate::servers::StateServer;
use crate::terragrunt::script;

#[test]
fn const_variables_reach_every_command() {
    let (server, mut project, [old, new]) = (StateServer::start(), Project::new("terraform"), pair("0"));
    let root = "variable \"from\" {\n  type = string\n  const = true\n}\nmodule \"m\" { source = var.from }\n";
    project.write("main.tf", server.backend() + root);
    project.write("m/main.tf", old);
    project.terraform(&["init", "-var=from=./m"]);
    project.terraform(&["apply", "-auto-approve", "-var=from=./m"]);
    project.write("m/main.tf", new);
    project.tfrekey(&["apply", "--yes", "--", "-var", "from=./m"]).exits(0).says("2 verified");
    project.sandbox.variables.push(("TF_CLI_ARGS_plan", "-var=from=./m".into()));
    project.tfrekey(&["undo", "--yes"]).exits(0).says("Moved 2 objects back");
}

#[test]
fn opentofu_is_known_under_terraform_s_name_and_encrypts_as_json_says() {
    let (server, project) = (StateServer::start(), Project::new("tofu"));
    let encryption = serde_json::json!({"terraform": {"encryption": {
        "key_provider": {"pbkdf2": {"key": {"passphrase": "a made-up passphrase", "iterations": 200_000}}},
        "method": {"aes_gcm": {"method": {"keys": "${key_provider.pbkdf2.key}"}}},
        "state": {"method": "method.aes_gcm.method"},
    }}});
    project.write("encryption.tofu.json", encryption.to_string());
    project.write("backend.tf", server.backend());
    project.refactor_pair();
    let program = script(&project, "../terraform", "exec tofu \"$@\"");
    project.tfrekey(&["apply", "--yes", "--terraform", &program]).exits(0).says("2 verified");
    let backup = project.files().into_iter().find(|file| file.starts_with(".tfrekey") && file.ends_with(".tfstate"));
    assert!(project.read(&backup.unwrap()).contains("encrypted_data"));
}

#[test]
fn chdir_names_the_directory_and_the_workspace_that_are_written() {
    let (project, [old, new]) = (Project::new("tofu -chdir=infra"), pair("0"));
    project.write("infra/main.tf", old);
    project.write("infra/encryption.tf", ENCRYPTION);
    project.terraform(&["workspace", "new", "prod"]);
    project.apply();
    project.write("infra/main.tf", new);
    let title = format!("workspace prod of {}", project.path("infra").canonicalize().unwrap().display());
    project.tfrekey(&["apply", "--yes"]).exits(0).says("2 verified").says(&title);
    assert_eq!(project.counts(), only_destroys(0));
    // This is where tfrekey 0.1 kept the record.
    fs::rename(project.path("infra/terraform.tfstate.d/prod/.tfrekey"), project.path(".tfrekey")).unwrap();
    project.tfrekey(&["undo", "--yes"]).exits(0).says(&title);
}

#[test]
fn a_workspace_that_is_selected_during_the_plan_stops_the_run() {
    let project = Project::new("terraform");
    project.refactor_pair();
    let hook = "[ \"$1\" != plan ] || terraform workspace new other\nexec terraform \"$@\"";
    let (program, before) = (script(&project, "../tf", hook), project.read(STATE));
    let run = project.tfrekey(&["apply", "--yes", "--terraform", &program]);
    run.exits(1).says("changed from default to other");
    assert_eq!(project.read(STATE), before);
}

#[test]
fn a_wrapper_is_asked_for_its_workspace_and_its_state() {
    let mut project = Project::new("terraform");
    project.sandbox.variables.push(("TF_WORKSPACE", "prod".into()));
    project.refactor_pair();
    project.sandbox.variables.pop();
    let prod = "terraform.tfstate.d/prod/terraform.tfstate";
    let before = project.read(prod);
    project.write(STATE, &before);
    let program = script(&project, "../tf", "TF_WORKSPACE=prod exec terraform \"$@\"");
    project.tfrekey(&["apply", "--yes", "--terraform", &program]).exits(0).says(prod);
    assert_eq!((project.read(STATE) == before, project.read(prod) == before), (true, false));
    let undo = ["undo", "--yes", "--terraform", &program, "--workspace", "default"];
    project.tfrekey(&undo).exits(1).says("works in workspace prod");
}

#[test]
fn a_wrapper_that_sets_the_data_directory_gets_no_scratch_push() {
    let (server, project) = (StateServer::start(), Project::new("tofu"));
    project.write("backend.tf", server.backend() + ENCRYPTION);
    project.refactor_pair();
    server.stored.lock().unwrap().writes = 0;
    let program = script(&project, "../tf", "TF_DATA_DIR=.terraform exec tofu \"$@\"");
    project.tfrekey(&["plan", "--terraform", &program]).says("not verified");
    fs::rename(project.path(".terraform"), project.path("data")).unwrap();
    project.tfrekey(&["plan", "--terraform", "env TF_DATA_DIR=data tofu"]).exits(0).says("2 verified");
    assert_eq!(server.stored.lock().unwrap().writes, 0);
}
