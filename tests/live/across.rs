//! Objects that move from one state to another.

use std::os::unix::fs::PermissionsExt;

use crate::backends::ENCRYPTION;
use crate::environments::{DIALECTS, pool, sh, way_back};
use crate::project::{Project, pair};
use crate::sandbox::items;
use crate::servers::StateServer;
use crate::states::objects;

const APPLY: [&str; 5] = ["apply", "--yes", "--across", "app", "pool"];

/// The counted pool is applied in `app`, beside an object that stays. Then its code moves, keyed, to `pool`.
fn split(program: &str, [app, other]: [&str; 2]) -> Project {
    let (project, [old, new]) = (Project::new(program), pool());
    project.write("app/main.tf", format!("resource \"terraform_data\" \"stays\" {{ input = \"app\" }}\n{app}"));
    project.write("app/pool.tf", old);
    project.write("pool/main.tf", new + other);
    sh(
        &project,
        &format!("{program} -chdir=pool init; cd app; {program} init; {program} apply -auto-approve; rm pool.tf"),
    )
    .exits(0);
    project
}

#[track_caller]
fn assert_split(project: &Project) {
    for folder in ["-chdir=app", "-chdir=pool"] {
        project.terraform(&[folder, "plan", "-detailed-exitcode"]);
    }
}

fn count(project: &Project, folder: &str) -> usize {
    project.terraform(&[&format!("-chdir={folder}"), "state", "list"]).stdout.lines().count()
}

#[test]
fn objects_move_into_an_empty_state_only_when_asked_and_come_back() {
    let project = split("terraform", ["", ""]);
    let before = project.json("app/terraform.tfstate");
    project.tfrekey(&["apply", "--yes", "app", "pool"]).exits(2).says("To resolve this, add:\n    --across");
    sh(&project, "for d in app pool; do (cd $d; terraform plan -out=p; terraform show -json p >plan.json); done")
        .exits(0);
    let verdict =
        project.tfrekey(&["guard", "--format", "json", "--allow", "destroy:*", "app/plan.json", "pool/plan.json"]);
    let kinds: Vec<_> = items(&verdict.exits(2).json()["findings"]).map(|finding| finding["kind"].clone()).collect();
    assert_eq!(kinds, ["missing-move"; 4]);

    let applied = project.tfrekey(&APPLY).exits(0);
    assert_split(&project);
    let member = &project.json("pool/terraform.tfstate")["resources"][0]["instances"][0];
    assert_eq!(member["dependencies"], serde_json::json!(["terraform_data.token"]));
    sh(&project, &way_back(&applied)).exits(0);
    assert_eq!((objects(&project.json("app/terraform.tfstate")), count(&project, "pool")), (objects(&before), 0));
}

#[test]
fn a_kill_between_the_two_writes_loses_nothing_and_a_second_run_finishes() {
    let servers = [StateServer::start(), StateServer::start()];
    let project = split("terraform", [&servers[0].backend(), &servers[1].backend()]);
    project.write(
        "killer",
        "#!/bin/sh\ncase \"$1 $2 $PWD\" in 'state push '*/app) kill -9 $PPID; exit 1;; esac\nexec terraform \"$@\"\n",
    );
    std::fs::set_permissions(project.path("killer"), PermissionsExt::from_mode(0o755)).unwrap();
    assert_eq!(project.tfrekey(&[&APPLY[..], &["--terraform", "./killer"]].concat()).code, None);
    assert_eq!([count(&project, "app"), count(&project, "pool")], [5, 4]);

    // Destroying them in the source would delete the destination's objects.
    project.tfrekey(&["plan", "app"]).exits(2).says("in pool has begun");
    let finished = project.tfrekey(&APPLY).exits(0).says("an earlier run has put it there");
    assert_split(&project);
    sh(&project, &way_back(&finished)).exits(0);
    assert_eq!([count(&project, "app"), count(&project, "pool")], [5, 0]);
}

#[test]
fn a_script_that_stops_half_way_is_finished_by_apply() {
    for (shell, file) in DIALECTS {
        let server = StateServer::start();
        let project = split("terraform", [&server.backend(), ""]);
        project
            .tfrekey(&["plan", "--across", "app", "pool", "--format", "script", "--shell", shell, "-o", file])
            .exits(0);
        if shell == "sh" {
            project.run("shellcheck", &[file]).exits(0);
        }
        server.stored.lock().unwrap().refused = Some("LOCK");
        project.run(shell, &[file]).exits(1).says("No object is lost");
        server.stored.lock().unwrap().refused = None;
        project.run(shell, &[file]).exits(1).says("has run already");
        project.tfrekey(&APPLY).exits(0).says("it is there already");
        assert_split(&project);
    }
}

#[test]
fn two_states_trade_members_beside_moves_of_their_own() {
    let (project, [old, _]) = (Project::new("terraform"), pair("0"));
    let list =
        |folder: &str, members: &str| project.write(&format!("{folder}/main.tf"), old.replace(r#""a", "b""#, members));
    list("app", r#""web-1", "web-2""#);
    list("pool", r#""db-1", "db-2""#);
    sh(&project, "for d in app pool; do (cd $d; terraform init; terraform apply -auto-approve); done").exits(0);
    let states = || ["app", "pool"].map(|folder| objects(&project.json(&format!("{folder}/terraform.tfstate"))));
    let before = states();
    let keyed = |folder: &str, members: &str| {
        project.write(&format!("{folder}/main.tf"), pair("0")[1].replace(r#""a", "b""#, members))
    };
    keyed("app", r#""web-1", "db-2""#);
    keyed("pool", r#""db-1", "web-2""#);
    let applied = project.tfrekey(&APPLY).exits(0).says("Made 4 moves");
    assert_split(&project);
    sh(&project, &way_back(&applied)).exits(0);
    assert_eq!(states(), before);
}

#[test]
fn encrypted_states_stay_encrypted() {
    let project = split("tofu", [ENCRYPTION, ENCRYPTION]);
    project.tfrekey(&APPLY).exits(0);
    assert_split(&project);
    project.tfrekey(&["undo", "--yes", "--across", "app", "pool"]).exits(0);
    assert_eq!([count(&project, "app"), count(&project, "pool")], [5, 0]);
    let states: Vec<_> = project
        .files()
        .into_iter()
        .filter(|name| name.ends_with(".tfstate") && (name.contains(".tfrekey/") || !name.contains(".terraform/")))
        .collect();
    assert!(states.len() > 3 && states.iter().all(|name| project.read(name).contains("encrypted_data")));
}

#[test]
fn provider_configurations_that_differ_are_a_doubt() {
    let project = Project::new("terraform");
    let provider = |port| format!("provider \"tls\" {{\n  proxy {{ url = \"http://127.0.0.1:{port}\" }}\n}}\n");
    let key = "resource \"tls_private_key\" \"key\" { algorithm = \"ED25519\" }\n";
    project.write("app/main.tf", provider(1) + key);
    project.write("pool/main.tf", provider(2) + key);
    sh(&project, "terraform -chdir=pool init; cd app; terraform init; terraform apply -auto-approve").exits(0);
    project.write("app/main.tf", provider(1));
    project.tfrekey(&APPLY).exits(2).says("the two provider configurations differ in proxy");
    project.write("pool/main.tf", provider(1) + key);
    project.tfrekey(&APPLY).exits(0);
    assert_split(&project);
}

#[test]
fn a_block_that_moves_as_it_was_keeps_its_addresses_unless_its_list_shifts() {
    let (project, [counted, _]) = (Project::new("terraform"), pool());
    let keyed = "resource \"terraform_data\" \"key\" { for_each = toset([\"x\", \"y\"]) }\n";
    project.write("app/main.tf", format!("{counted}{keyed}"));
    project.write("pool/main.tf", counted.replace(r#""c", "a""#, r#""a", "c""#) + keyed);
    sh(&project, "terraform -chdir=pool init; cd app; terraform init; terraform apply -auto-approve; echo >main.tf")
        .exits(0);
    let report = project.tfrekey(&["plan", "--across", "app", "pool", "--format", "json"]).exits(0).json();
    let ends = |transfer: &serde_json::Value| {
        format!("{} {}", transfer["from"].as_str().unwrap(), transfer["to"].as_str().unwrap())
    };
    let found: Vec<_> =
        items(&report["transfers"]).map(|transfer| ends(transfer).replace("terraform_data.", "")).collect();
    let keys = [r#"key["x"] key["x"]"#, r#"key["y"] key["y"]"#];
    assert_eq!(
        found,
        [&keys[..], &["member[0] member[1]", "member[1] member[0]", "token[0] token[1]", "token[1] token[0]"]].concat()
    );
}
