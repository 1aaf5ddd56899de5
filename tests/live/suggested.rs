//! The commands that messages suggest in a directory, pasted into a shell.

use crate::project::{Project, pair};
use crate::sandbox::{Run, repository};

fn typing(project: &Project, line: &str) -> Run {
    project.run("sh", &["-c", line])
}

fn suggested(run: &Run, words: &str) -> String {
    let mut lines = run.stdout.lines().chain(run.stderr.lines());
    let found = lines.find(|line| line.starts_with("  ") && line.contains(words));
    found.unwrap_or_else(|| panic!("{}", run.transcript())).to_owned()
}

#[test]
fn the_next_command_has_the_place_and_the_variables_but_no_secret() {
    let project = Project::new("terraform");
    let [old, new] = pair("sha1(var.key), var.size")
        .map(|code| code + "variable \"key\" { default = \"\" }\nvariable \"size\" {}\n");
    project.write("my env/main.tf", old);
    project.write("my env/prod.tfvars", "size = 1");
    let variables = "-var-file=prod.tfvars -var key=hunter2";
    let apply = format!("terraform workspace new prod && terraform apply -auto-approve {variables}");
    typing(&project, &format!("cd 'my env' && terraform init && {apply} && terraform workspace select default"))
        .exits(0);
    project.write("my env/main.tf", new);

    let program = "--terraform 'env TOKEN=hunter2 terraform'";
    let run = typing(&project, &format!("TF_WORKSPACE=prod tfrekey plan 'my env' {program} -- {variables}"));
    let run = run.exits(0).says("export TOKEN, TF_VAR_key first");
    assert!(!run.transcript().contains("hunter2"));
    let command = suggested(&run, "--format moved");
    typing(&project, &command).says("TF_VAR_key");
    assert!(!project.path("my env/moved.tf").exists());
    typing(&project, &format!("export TF_VAR_key=hunter2\n{command}")).exits(0).says("2 verified");
    assert!(project.read("my env/moved.tf").contains("terraform_data.n[\"b\"]"));
}

#[test]
fn a_failed_command_shows_no_secret_and_the_init_to_paste() {
    let project = Project::new("terraform");
    project.write("my env/main.tf", "resource \"random_id\" \"a\" {\n  byte_length = 1\n}\n");
    let plan = || project.tfrekey(&["plan", "my env", "--terraform", "env TOKEN=hunter2 terraform"]);
    let run = plan().exits(1);
    assert!(!run.stderr.contains("hunter2"));
    typing(&project, &suggested(&run, "&& env terraform init")).exits(0);
    plan().exits(0);
}

#[test]
fn state_rm_reaches_the_workspace_that_was_planned() {
    let project = Project::new("terraform");
    project.write("env/main.tf", "resource \"terraform_data\" \"old\" {}\n");
    let deploy = "terraform workspace new prod && terraform apply -auto-approve && terraform workspace select default";
    typing(&project, &format!("cd env && terraform init && {deploy}")).exits(0);
    let state = || project.json("env/terraform.tfstate.d/prod/terraform.tfstate");
    let id = state()["resources"][0]["instances"][0]["attributes"]["id"].clone();
    let import = format!("import {{\n  to = terraform_data.new\n  id = {id}\n}}\n");
    project.write("env/main.tf", import + "resource \"terraform_data\" \"new\" {}\n");
    let run = project.tfrekey(&["plan", "env", "--workspace", "prod"]).exits(2);
    typing(&project, &suggested(&run, "state rm")).exits(0);
    assert_eq!(state()["resources"], serde_json::json!([]));
}

#[test]
fn after_an_item_is_deleted_the_advice_retires_only_that_member() {
    let project = Project::new("terraform");
    project.copy(&repository().join("tests/convert/pool"), "my env");
    let terraform = |line: &str| typing(&project, &format!("cd 'my env' && {line}")).exits(0);
    terraform("terraform init && terraform apply -auto-approve");
    let applied = project.read("my env/main.tf");
    project.write("my env/main.tf", applied.replace(r#""web-1", "#, ""));
    terraform("terraform plan -out=tfplan && terraform show -json tfplan > plan.json");

    let advice = "first put the item back where it was";
    let command = suggested(&project.tfrekey(&["guard", "my env/plan.json"]).exits(2).says(advice), "retire");
    assert!(command.contains("tfrekey retire 'terraform_data.node[1]' -C 'my env'"), "{command}");
    project.tfrekey(&["plan", "my env"]).exits(0).says(advice).says("retire 'terraform_data.node[1]' -C 'my env'\n");

    project.write("my env/main.tf", applied);
    typing(&project, &format!("{command} --yes")).exits(0);
    terraform("terraform apply -auto-approve").says("0 added, 0 changed, 2 destroyed");
    assert_eq!(project.read("my env/log"), "destroy /Common/web-1:8080\n");
}
