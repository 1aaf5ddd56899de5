//! `convert` and `retire` where HCP Terraform runs the plans, against a stand-in for the service.

use crate::converting::listed;
use crate::hcp::{BLOCKS, backend};
use crate::hcp_server::HcpServer;
use crate::project::Project;
use crate::retiring::{API, servers};

fn hosted(program: &str, block: &str, files: &[(&str, &str)]) -> (HcpServer, Project) {
    let project = Project::new(program);
    let server = HcpServer::start(&project);
    project.write("backend.tf", backend(block));
    files.iter().for_each(|(name, text)| project.write(name, text));
    project.init();
    project.apply();
    server.service().is_remote = true;
    (server, project)
}

#[test]
fn a_conversion_takes_three_runs_that_cannot_be_confirmed() {
    for (program, block) in [("terraform", BLOCKS[0]), ("tofu", BLOCKS[0]), ("terraform", BLOCKS[1])] {
        let (server, project) = hosted(program, block, &[("main.tf", &servers())]);
        let state = server.service().state.clone();
        project.convert(&["terraform_data.server"]).exits(0).says("change no other member");
        assert_eq!(server.service().runs.iter().map(|run| run.is_confirmable).collect::<Vec<_>>(), [false; 3]);
        assert_eq!(server.service().state, state);
        server.service().is_remote = false;
        project.assert_only_moves();
    }
}

#[test]
fn a_list_that_the_workspace_keeps_gives_the_keys_and_is_not_edited() {
    let tfvars = ("terraform.tfvars", "names = [\"db\", \"api\", \"web\"]\n");
    let (server, mut project) = hosted("terraform", "cloud", &[("main.tf", &servers()), tfvars]);
    // With this, Terraform would plan here, and take the default for the list.
    project.sandbox.variables.push(("TF_FORCE_LOCAL_BACKEND", "1".into()));
    std::fs::remove_file(project.path(tfvars.0)).unwrap();
    server.service().variables.push(("TF_VAR_names", r#"["db", "api", "web"]"#));
    project.retire(&["terraform_data.server[1]"]).exits(0).says("retired_names");
    assert!(project.read("moved.tf").contains("server[0]\n  to   = terraform_data.server[\"db\"]"));
    server.service().is_remote = false;
    project.write(tfvars.0, tfvars.1);
    project.assert_destroys(&project.ids(&API), &[]);
}

#[test]
fn a_run_gets_the_folder_above_its_working_directory_without_what_is_ignored() {
    let project = Project::new("terraform -chdir=envs/prod");
    let server = HcpServer::start(&project);
    let call = "module \"m\" { source = \"../../modules/m\" }\noutput \"o\" { value = file(\"../../shared.txt\") }\n";
    project.write("envs/prod/backend.tf", backend("cloud"));
    project.write("envs/prod/main.tf", call);
    project.write("modules/m/main.tf", listed());
    [("shared.txt", "text"), ("modules/m/key.pem", "secret"), (".terraformignore", "*.pem\n")]
        .iter()
        .for_each(|(name, text)| project.write(name, text));
    project.init();
    project.apply();
    server.service().is_remote = true;
    server.service().working_directory = "envs/prod";
    project.convert(&["module.m.terraform_data.a"]).exits(0);
    assert!(server.service().runs.iter().all(|run| !run.folder.path().join("modules/m/key.pem").exists()));
    server.service().is_remote = false;
    project.assert_only_moves();
}

#[test]
fn a_list_that_was_reordered_since_the_last_commit_is_refused() {
    let code = crate::converting::NAMES.to_owned() + &crate::converting::block("a", "  count = length(var.names)");
    let (_server, project) = hosted("terraform", "cloud", &[("main.tf", &code), (".gitignore", ".terraform*\n")]);
    for command in ["init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm old"] {
        project.run("git", &command.split(' ').collect::<Vec<_>>()).exits(0);
    }
    project.write("main.tf", code.replace("\"web\", \"api\"", "\"api\", \"web\""));
    project.assert_refuses(&["terraform_data.a"], "differs from the last commit's");
}
