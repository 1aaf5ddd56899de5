//! Several workspaces in one run, and blocks that several states or calls share.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::backends::s3_backend;
use crate::project::{Project, only_destroys, pair};
use crate::sandbox::{Run, TFREKEY, items, repository};
use crate::servers::{Moto, StateServer};

const EACH: [&str; 3] = ["--all-workspaces", "--", "-var-file={workspace}.tfvars"];

pub const DIALECTS: [(&str, &str); 3] = [("sh", "moves.sh"), ("fish", "moves.fish"), ("pwsh", "moves.ps1")];

/// A pool over `var.members`, on `count` and then on `for_each`. Only its member says whose a token is.
pub fn pool() -> [String; 2] {
    [
        ("count = length(var.members)", "count.index", "var.members[count.index]"),
        ("for_each = toset(var.members)", "each.key", "each.key"),
    ]
    .map(|(repetition, key, name)| {
        format!(
            r#"variable "members" {{ default = ["c", "a"] }}
resource "terraform_data" "token" {{
  {repetition}
}}
resource "terraform_data" "member" {{
  {repetition}
  input            = terraform_data.token[{key}].id
  triggers_replace = {name}
}}
"#
        )
    })
}

/// Runs a line of `sh`, in which `tfrekey` is the program under test.
pub fn sh(project: &Project, line: &str) -> Run {
    project.run("sh", &["-ec", &format!("PATH='{}':$PATH\n{line}", Path::new(TFREKEY).parent().unwrap().display())])
}

pub fn way_back(applied: &Run) -> String {
    format!("cd / && {} --yes", applied.stdout.lines().last().unwrap().strip_prefix("To go back: ").unwrap())
}

fn workspaces(backend: &str, lists: &[(&str, &str)]) -> Project {
    let (project, [old, new]) = (Project::new("terraform"), pool());
    project.write("backend.tf", backend);
    project.write("main.tf", old);
    project.init();
    for (name, members) in lists {
        project.write(&format!("{name}.tfvars"), format!("members = {members}\n"));
        project.terraform(&["workspace", "new", name]);
        project.terraform(&["apply", "-auto-approve", &format!("-var-file={name}.tfvars")]);
    }
    project.write("main.tf", new);
    project
}

fn each(project: &Project, arguments: &[&str]) -> Run {
    project.tfrekey(&[arguments, &EACH].concat())
}

#[track_caller]
fn assert_clean(project: &Project, name: &str) {
    sh(
        project,
        &format!(
            "export TF_WORKSPACE={name}; terraform plan -var-file={name}.tfvars -out=p; terraform show -json p >p.json"
        ),
    )
    .exits(0);
    assert!(
        items(&project.json("p.json")["resource_changes"]).all(|change| change["change"]["actions"][0] == "no-op"),
        "{name}"
    );
}

#[test]
fn three_workspaces_on_s3_are_migrated_and_taken_back() {
    let moto = Moto::start();
    let project = workspaces(
        &s3_backend(&moto),
        &[("dev", r#"["b", "a"]"#), ("prod", r#"["c", "a", "b"]"#), ("stage", r#"["a", "b"]"#)],
    );
    let applied = each(&project, &["apply", "--yes"]).exits(0).says("Made 14 moves in dev, prod, stage");
    ["dev", "prod", "stage"].iter().for_each(|name| assert_clean(&project, name));
    assert_eq!(project.terraform(&["workspace", "show"]).stdout, "stage\n");
    sh(&project, &way_back(&applied)).exits(0);
    sh(&project, &way_back(&applied)).exits(0).says("undone already");
    project.write("main.tf", &pool()[0]);
    ["dev", "prod", "stage"].iter().for_each(|name| assert_clean(&project, name));
}

#[test]
fn one_script_moves_in_each_environment_with_its_own_variables() {
    for (shell, file) in DIALECTS {
        let (project, [old, new]) = (Project::new("terraform"), pair("0"));
        // The second would get the first one's workspace, if that stayed set.
        let environments = [("it's [a]", "dev"), ("b", "default")];
        let terraform = |(folder, workspace), arguments: &[&str]| {
            let (variable, chdir) = (format!("TF_WORKSPACE={workspace}"), format!("-chdir={folder}"));
            project.run("env", &[&[&variable, "terraform", &chdir], arguments].concat()).exits(0)
        };
        for environment in environments {
            project.write(&format!("{}/main.tf", environment.0), &old);
            terraform(environment, &["apply", "-auto-approve"]);
            project.write(&format!("{}/main.tf", environment.0), &new);
        }
        project.write(
            ".tfrekey.toml",
            r#"environment = [{ name = "a", directory = "it's [a]", workspace = "dev" }, { name = "b", directory = "b" }]"#,
        );
        project.tfrekey(&["plan", "--format", "script", "--shell", shell, "-o", file]).exits(0);
        project.run(shell, &[file]).exits(0).says("Done.");
        for environment in environments {
            terraform(environment, &["plan", "-detailed-exitcode"]);
        }
        let backup = project.files().into_iter().find(|file| file.ends_with("/1.tfstate")).unwrap();
        assert_eq!(items(&project.json(&backup)["resources"][0]["instances"]).count(), 2);
        assert_eq!(project.path(&backup).parent().unwrap().metadata().unwrap().mode() & 0o077, 0);
        project.run(shell, &[file]).exits(1).says("Nothing was changed");
    }
}

#[test]
fn one_environment_that_fails_its_check_stops_all() {
    let project = workspaces("", &[("dev", r#"["b", "a"]"#), ("prod", r#"["c", "a", "b"]"#)]);
    let dev = project.read("terraform.tfstate.d/dev/terraform.tfstate");
    project.write("prod.tfvars", "not variables");
    each(&project, &["apply", "--yes"]).exits(1).says("in prod: ");
    project.write("prod.tfvars", project.read("dev.tfvars"));
    each(&project, &["apply", "--yes", "--max-destroy", "1"])
        .exits(2)
        .says("2 objects would still be destroyed or replaced in prod");
    project
        .write(".tfrekey.toml", "environment = [{ name = 'a', workspace = 'dev' }, { name = 'b', workspace = 'dev' }]");
    project.tfrekey(&["apply", "--yes", "--no-verify"]).exits(1).says("a and b have the same state");
    assert_eq!(project.read("terraform.tfstate.d/dev/terraform.tfstate"), dev);
    let alone = project.tfrekey(&["apply", "--yes", "--workspace", "dev", "--", "-var-file={workspace}.tfvars"]);
    alone.exits(0).says("Other workspaces have a state too: prod.");
}

#[test]
fn a_failed_write_says_what_is_done_and_a_second_run_finishes() {
    let (server, project, [old, new]) = (StateServer::start(), Project::new("terraform"), pair("0"));
    project.write("prod/backend.tf", server.backend());
    for name in ["dev", "prod"] {
        project.write(&format!("{name}/main.tf"), &old);
        sh(&project, &format!("cd {name}; terraform init; terraform apply -auto-approve")).exits(0);
        project.write(&format!("{name}/main.tf"), &new);
    }
    server.stored.lock().unwrap().refused = Some("POST");
    project.tfrekey(&["apply", "--yes", "dev", "prod"]).exits(1).says("Done: dev. Not done: prod.");
    server.stored.lock().unwrap().refused = None;
    project.tfrekey(&["apply", "--yes", "dev", "prod"]).exits(0).says("Made 2 moves in prod.");
}

#[test]
fn one_file_of_blocks_serves_lists_that_agree() {
    let project = workspaces("", &[("dev", r#"["c", "a"]"#), ("prod", r#"["c", "a", "b"]"#)]);
    each(&project, &["plan", "--format", "moved", "-o", "moved.tf"])
        .exits(0)
        .says("[dev] Verifying: planning with the blocks");
    ["dev", "prod"].iter().for_each(|name| assert_clean(&project, name));
    each(&project, &["plan", "--format", "moved", "-o", "moved.tf"]).exits(0).says("Nothing to add");
}

#[test]
fn lists_that_differ_get_a_file_each_and_the_manual_s_recipe_uses_them() {
    let project = workspaces("", &[("dev", r#"["b", "a"]"#), ("prod", r#"["a", "b"]"#)]);
    each(&project, &["plan", "--format", "moved", "-o", "moved.tf"])
        .exits(2)
        .says(r#"in dev, but to terraform_data.member["a"] in prod"#);
    assert!(!project.path("moved.tf").exists());
    let page = std::fs::read_to_string(repository().join("docs/environments.md")).unwrap();
    let recipe =
        page.split("In CI, each job").nth(1).unwrap().split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let job = |name: &str| sh(&project, &format!("export TF_WORKSPACE={name}\n{recipe}"));
    for name in ["dev", "prod"] {
        job(name).exits(2).says("moved {");
        project.write(&format!("{name}.json"), project.read("plan.json"));
    }
    let both = project.tfrekey(&["guard", "dev.json", "prod.json"]).exits(2).says("wrong for another plan");
    assert!(!both.stdout.contains("moved {"));

    each(&project, &["plan", "--format", "moved", "-o", "moves/{workspace}.tf"]).exits(0);
    for name in ["dev", "prod"] {
        job(name).exits(0).says("PASS - nothing is destroyed");
    }
}

#[test]
fn a_module_gets_blocks_only_if_they_suit_every_call() {
    for (second, status) in [(r#"["c", "a", "b"]"#, 0), (r#"["a", "c"]"#, 2)] {
        let (project, [old, new]) = (Project::new("terraform"), pool());
        project.write("main.tf", format!("module \"eu\" {{ source = \"./pool\" }}\nmodule \"us\" {{\n  source = \"./pool\"\n  members = {second}\n}}\n"));
        project.write("pool/main.tf", old);
        project.init();
        project.apply();
        project.write("pool/main.tf", new);
        // Even the call that is left out reads the file.
        let only: &[&str] = if status == 0 { &[] } else { &["--only", "module.eu"] };
        project
            .tfrekey(&[&["plan", "--format", "moved", "-o", "pool/moved.tf", "--no-other-environments"], only].concat())
            .exits(status);
        assert_eq!(project.path("pool/moved.tf").exists(), status == 0);
        assert_eq!(project.counts() == only_destroys(0), status == 0);
    }
}
