//! Writes that fail half way, and the way back.

use crate::project::{Project, only_destroys, pair};
use crate::sandbox::Run;
use crate::servers::StateServer;
use crate::states::bare_objects;

const WAYS: [&str; 2] = ["rewrite", "state-mv"];

fn served() -> (StateServer, Project) {
    let (server, project) = (StateServer::start(), Project::new("terraform"));
    project.write("backend.tf", server.backend());
    project.refactor_pair();
    (server, project)
}

/// Pastes the last line of `text` into a shell in another directory, with another default program.
#[track_caller]
fn go_back(project: &Project, text: &str) -> Run {
    let command = text.lines().last().unwrap().strip_prefix("To go back: ").expect(text);
    project
        .run("sh", &["-c", &format!("cd / && unset TF_DATA_DIR && export TFREKEY_TERRAFORM=false && {command} --yes")])
}

#[test]
fn a_write_that_lands_after_it_failed_can_be_undone() {
    for via in WAYS {
        let (server, project) = served();
        let before = bare_objects(&project.pull());
        server.stored.lock().unwrap().holds_writes = true;
        let failed = project.tfrekey(&["apply", "--yes", "--via", via]).exits(1).says("may still arrive");
        assert!(!failed.stderr.contains("not changed") && !failed.stderr.contains("Nothing was changed"));
        go_back(&project, &failed.stderr).exits(1).says("has not taken effect");

        // A second try that is turned away must not take the first one's record with it.
        server.stored.lock().unwrap().refused = Some("LOCK");
        project.tfrekey(&["apply", "--yes"]).exits(1).says("not changed by this run");
        server.recover();
        assert_ne!(bare_objects(&project.pull()), before);

        server.stored.lock().unwrap().holds_writes = true;
        go_back(&project, &failed.stderr).exits(1).says("may still arrive").says("before-undo.tfstate");
        server.recover();
        go_back(&project, &failed.stderr).exits(0).says("at their old addresses");
        assert_eq!(bare_objects(&project.pull()), before);
    }
}

#[test]
fn a_lock_that_stays_is_reported() {
    let (server, project) = served();
    server.stored.lock().unwrap().refused = Some("UNLOCK");
    for via in WAYS {
        project.tfrekey(&["apply", "--yes", "--no-verify", "--via", via]).exits(0).says("force-unlock");
        project.tfrekey(&["undo", "--yes"]).exits(0).says("force-unlock");
    }
}

#[test]
fn the_way_back_carries_program_directory_workspace_and_variables_but_no_secret() {
    let mut project = Project::new("tofu");
    project.sandbox.variables.push(("TF_DATA_DIR", "it's data".into()));
    let backend = "variable \"token\" { default = \"\" }\nvariable \"spaces\" {}\nterraform {\n  backend \"local\" { workspace_dir = var.spaces }\n}\n";
    project.write("backend.tf", backend);
    project.write("custom.tfvars", "spaces = \"spaces\"\n");
    let ([old, new], file) = (pair("0"), "-var-file=custom.tfvars");
    project.write("main.tf", old);
    project.terraform(&["init", file]);
    for name in ["dev", "prod"] {
        project.terraform(&["workspace", "new", file, name]);
        project.terraform(&["apply", "-auto-approve", file]);
    }
    project.write("main.tf", new);
    let objects =
        |project: &Project, name: &str| bare_objects(&project.json(&format!("spaces/{name}/terraform.tfstate")));
    let before = objects(&project, "dev");
    project.tfrekey(&["apply", "--yes", "--no-verify", "--", file]).exits(0);
    let prod = objects(&project, "prod");

    project.sandbox.variables.push(("TF_WORKSPACE", "dev".into()));
    let applied = project.tfrekey(&[
        "apply",
        "--yes",
        "--terraform",
        "env KEY=hunter2 tofu",
        "--",
        file,
        "-var",
        "token=hunter2",
    ]);
    let applied = applied.exits(0).says("export KEY");
    assert!(!applied.transcript().contains("hunter2"));
    project.sandbox.variables.pop();
    go_back(&project, &applied.stdout).exits(0).says("Moved 2 objects back");
    assert_eq!((objects(&project, "dev"), objects(&project, "prod")), (before, prod));
    assert_eq!(project.read("it's data/environment"), "prod");

    project.tfrekey(&["undo", "--workspace", "deb", "--", file]).exits(1).says("no workspace deb");
    assert!(!project.path("spaces/deb").exists());
}

#[test]
fn options_in_the_environment_cannot_force_or_fake_a_write() {
    let (server, mut project) = served();
    server.stored.lock().unwrap().writes = 0;
    for (variable, option, via) in [
        ("TF_CLI_ARGS_plan", "-refresh-only", "rewrite"),
        ("TF_CLI_ARGS", "-destroy", "rewrite"),
        ("TF_CLI_ARGS_state_push", "-force", "rewrite"),
        ("TF_CLI_ARGS_state_push", "-lock=false", "rewrite"),
        ("TF_CLI_ARGS_state_mv", "-dry-run", "state-mv"),
    ] {
        project.sandbox.variables.push((variable, format!("'{option}'")));
        project
            .tfrekey(&["apply", "--yes", "--no-verify", "--via", via])
            .exits(1)
            .says(&format!("{variable} has {option}"));
        project.sandbox.variables.pop();
    }
    assert_eq!(server.stored.lock().unwrap().writes, 0);
    assert!(!project.path(".tfrekey").exists());
    project.sandbox.variables.push(("TF_CLI_ARGS_plan", "-lock=false -parallelism=2".into()));
    project.tfrekey(&["apply", "--yes"]).exits(0);
    assert_eq!(project.counts(), only_destroys(0));
}
