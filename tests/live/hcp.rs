//! HCP Terraform, through the real client and a stand-in for the service.

use crate::hcp_server::HcpServer;
use crate::project::{Project, pair};
use crate::states::bare_objects;

pub const BLOCKS: [&str; 2] = ["cloud", "backend \"remote\""];

pub fn backend(block: &str) -> String {
    let settings = "hostname = \"localhost\"\norganization = \"acme\"\nworkspaces { name = \"app\" }";
    format!("terraform {{\n{block} {{\n{settings}\n}}\n}}\n")
}

/// The pair is applied locally, and has its new code.
fn hosted(program: &str, block: &str, is_remote: bool) -> (HcpServer, Project) {
    let project = Project::new(program);
    let server = HcpServer::start(&project);
    project.write("backend.tf", backend(block));
    project.refactor_pair();
    server.service().is_remote = is_remote;
    (server, project)
}

fn is_keyed(server: &HcpServer) -> bool {
    !String::from_utf8_lossy(&server.service().state).contains("\"index_key\": 0")
}

#[test]
fn local_execution_is_verified_without_a_run() {
    for block in BLOCKS {
        let (server, project) = hosted("terraform", block, false);
        let before = bare_objects(&project.pull());
        project.tfrekey(&["apply", "--yes"]).exits(0).says("2 verified").says("workspace acme/app of");
        assert!(is_keyed(&server));
        project.tfrekey(&["undo", "--yes"]).exits(0);
        assert_eq!((bare_objects(&project.pull()), server.service().runs.len()), (before, 0));
    }
}

#[test]
fn remote_execution_is_verified_by_runs_that_cannot_be_confirmed() {
    for (program, block, has_vcs) in
        [("terraform", BLOCKS[0], false), ("tofu", BLOCKS[0], true), ("terraform", BLOCKS[1], false)]
    {
        let (server, project) = hosted(program, block, true);
        project.write("main.tf", pair("var.shared")[1].clone() + "variable \"shared\" { type = number }\n");
        server.service().variables.push(("TF_VAR_shared", "0"));
        server.service().has_vcs = has_vcs;
        let files = project.files();
        project.tfrekey(&["apply", "--yes", "--", "-parallelism=10"]).exits(0).says("2 verified");
        assert!(is_keyed(&server));
        assert_eq!(server.service().runs.iter().map(|run| run.is_confirmable).collect::<Vec<_>>(), [false; 2]);
        assert_eq!(project.files().into_iter().filter(|file| !file.starts_with(".tfrekey")).collect::<Vec<_>>(), files);
    }
}

#[test]
fn a_remote_run_refutes_moves_but_cannot_try_a_shift() {
    let (server, project) = hosted("terraform", "cloud", true);
    project.write("main.tf", &pair("1")[1]);
    project.tfrekey(&["apply", "--yes"]).says("forces replacement");
    assert!(!is_keyed(&server));
    server.service().runs.clear();
    project.write("main.tf", pair("0")[0].replace(r#""a", "b""#, r#""b", "a""#));
    project.tfrekey(&["plan"]).says("not verified: plans run remotely, and moved blocks cannot make them");
    assert_eq!(server.service().runs.len(), 1);
}

#[test]
fn terragrunt_plans_speculatively_in_a_workspace_with_a_prefix() {
    let mut project = Project::new("terragrunt run --");
    let server = HcpServer::start(&project);
    project.sandbox.variables.push(("TF_WORKSPACE", "p".into()));
    project.write("terragrunt.hcl", "");
    project.write("backend.tf", backend(BLOCKS[1]).replace("name = \"app\"", "prefix = \"ap\""));
    project.refactor_pair();
    server.service().is_remote = true;
    project.tfrekey(&["apply", "--yes"]).exits(0).says("not verified").says("workspace acme/app of");
    assert!(is_keyed(&server));
    assert_eq!(server.service().runs.iter().map(|run| run.is_confirmable).collect::<Vec<_>>(), [false]);
}

#[test]
fn the_copy_is_uploaded_as_the_directory_is() {
    let (project, [old, _]) = (Project::new("terraform -chdir=live/app"), pair("0"));
    let server = HcpServer::start(&project);
    project.write("live/app/backend.tf", backend("cloud"));
    project.write("live/app/main.tf", "module \"pair\" { source = \"../../pair\" }\n");
    project.write("pair/main.tf", old);
    project.init();
    project.apply();
    project.write("pair/main.tf", &pair("tonumber(file(\"../../shared/zero\"))")[1]);
    project.write(".terraformignore", "shared/private\n");
    ["shared/zero", "shared/private"].iter().for_each(|file| project.write(file, "0"));
    server.service().is_remote = true;
    server.service().working_directory = "live/app";
    project.tfrekey(&["plan"]).exits(0).says("2 verified");
    assert!(!server.service().runs[1].folder.path().join("shared/private").exists());
}

#[test]
fn a_failed_run_shows_its_error_unless_only_a_policy_failed() {
    let (server, project) = hosted("terraform", "cloud", true);
    server.service().fails_policy = true;
    project.tfrekey(&["plan", "--no-verify"]).exits(0).says("2 certain");
    server.service().fails_policy = false;
    server.service().hides_plans = true;
    project.tfrekey(&["plan"]).exits(1).says("needs admin access");
    project.write("more.tf", "output \"o\" { value = tonumber(\"x\") }\n");
    let run = project.tfrekey(&["plan"]).exits(1).says("Invalid function argument").says("/acme/app/runs/run-2");
    assert!(!run.transcript().contains("triggers_replace"));
}

#[test]
fn the_guard_reads_a_saved_plan_s_bookmark() {
    let (_server, project) = hosted("terraform", "cloud", true);
    project.terraform(&["plan", "-out=tfplan"]);
    assert!(project.read("tfplan").contains("remote_plan_format"));
    project.tfrekey(&["guard", "tfplan"]).exits(2).says("missing-move");
}

#[test]
fn a_failed_write_says_whether_the_workspace_is_left_locked() {
    let (server, project) = hosted("terraform", "cloud", true);
    server.service().release = Some("0.14.0");
    let apply = |via| project.tfrekey(&["apply", "--yes", "--no-verify", "--via", via]).exits(1);
    let refused = apply("rewrite").says("The state was not changed").says("-ignore-remote-version");
    assert!(!refused.transcript().contains("locked") && !server.service().is_locked);
    server.service().release = None;
    server.service().refuses_state = true;
    for via in ["rewrite", "state-mv"] {
        apply(via).says("force-unlock acme/app");
        assert!(std::mem::take(&mut server.service().is_locked));
    }
}

#[test]
fn a_variable_file_that_does_not_parse_stops_a_remote_plan() {
    let (_server, project) = hosted("terraform", "cloud", true);
    project.write("main.tf", pair("var.shared")[1].clone() + "variable \"shared\" { default = 0 }\n");
    project.write("prod.tfvars", "shared = [1,\n");
    project.tfrekey(&["plan", "--", "-var-file=prod.tfvars"]).exits(1).says("prod.tfvars");
}
