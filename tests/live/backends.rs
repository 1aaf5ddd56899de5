//! Directory mode with other backends, workspaces, wrappers and a real provider.

use serde_json::{Value, json};

use crate::pool::prepare;
use crate::project::{Project, only_destroys};
use crate::sandbox::{Case, STATE};
use crate::servers::{Moto, StateServer};
use crate::states::objects;

pub const ENCRYPTION: &str = r#"terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "a made-up passphrase"
      iterations = 200000
    }
    method "aes_gcm" "method" {
      keys = key_provider.pbkdf2.key
    }
    state {
      method = method.aes_gcm.method
    }
  }
}
"#;

/// Plans, applies, undoes and applies the pool again.
fn migrate(project: &Project, more: &[&str]) {
    let (before, files) = (project.pull(), project.files());
    let run = |arguments: &[&str]| project.tfrekey(&[arguments, more].concat()).exits(0);
    run(&["plan"]).says("4 verified");
    assert_eq!((project.pull()["serial"].clone(), project.files()), (before["serial"].clone(), files));
    run(&["apply", "--yes"]);
    run(&["undo", "--yes"]);
    assert_eq!(objects(&project.pull()), objects(&before));
    run(&["apply", "--yes"]);
    assert_eq!(project.counts(), only_destroys(2));
}

fn in_workspace(project: &Project, backend: &str) {
    project.write("backend.tf", backend);
    project.init();
    project.terraform(&["workspace", "new", "blue"]);
    prepare(project);
}

#[test]
fn local_backend_in_another_workspace() {
    for backend in ["", "terraform {\n  backend \"local\" {\n    workspace_dir = \"spaces\"\n  }\n}\n"] {
        let project = Project::new("terraform");
        in_workspace(&project, backend);
        migrate(&project, &[]);
        assert!(!project.path(STATE).exists());
    }
}

pub fn s3_backend(moto: &Moto) -> String {
    moto.create_bucket("states");
    let endpoints = ["s3", "sts", "iam", "dynamodb", "sso"]
        .map(|service| format!("{service} = \"http://{}\"", moto.host))
        .join(", ");
    format!(
        r#"terraform {{
  backend "s3" {{
    bucket                      = "states"
    key                         = "pool"
    region                      = "us-east-1"
    access_key                  = "test"
    secret_key                  = "test"
    use_lockfile                = true
    use_path_style              = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
    endpoints                   = {{ {endpoints} }}
  }}
}}
"#
    )
}

#[test]
fn s3_with_a_lock_file() {
    let (moto, project) = (Moto::start(), Project::new("terraform"));
    in_workspace(&project, &s3_backend(&moto));
    migrate(&project, &[]);
}

#[test]
fn http_is_written_once_and_a_competing_write_is_kept() {
    for program in ["terraform", "tofu"] {
        let (server, project) = (StateServer::start(), Project::new(program));
        project.write("backend.tf", server.backend());
        prepare(&project);
        let mut rival: Value = project.pull();
        rival["serial"] = json!(rival["serial"].as_u64().unwrap() + 1);
        rival["outputs"] = json!({"theirs": {"value": "kept", "type": "string"}});
        server.stored.lock().unwrap().rival = Some(rival.to_string());
        project.tfrekey(&["apply", "--yes"]).exits(1).says("their write is kept");
        assert_eq!(server.stored.lock().unwrap().state, rival.to_string());
        project.tfrekey(&["undo", "--yes"]).exits(1).says("no apply to undo");

        server.stored.lock().unwrap().writes = 0;
        migrate(&project, &[]);
        assert_eq!(server.stored.lock().unwrap().writes, 3);
    }
}

#[test]
fn opentofu_s_encryption_leaves_no_plaintext() {
    let server = StateServer::start();
    for backend in [String::new(), server.backend()] {
        let project = Project::new("tofu");
        project.write("backend.tf", backend + ENCRYPTION);
        prepare(&project);
        let id = project.pull()["resources"][0]["instances"][0]["attributes"]["id"].as_str().unwrap().to_owned();
        migrate(&project, &[]);
        let files = project.files();
        assert!(files.iter().any(|file| file.starts_with(".tfrekey") && file.ends_with(".tfstate")));
        for file in files.iter().filter(|file| *file != "plan.json" && project.path(file).is_file()) {
            assert!(!project.read(file).contains(&id), "{file}");
        }
        assert_eq!(project.temporary().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn terragrunt() {
    let server = StateServer::start();
    let mut project = Project::new("terragrunt run --");
    project.sandbox.variables.push(("TG_TF_PATH", "tofu".into()));
    let generate = format!(
        "generate \"backend\" {{\n  path = \"backend.tf\"\n  if_exists = \"overwrite\"\n  contents = <<END\n{}END\n}}\n",
        server.backend()
    );
    project.write("terragrunt.hcl", generate);
    prepare(&project);
    project.init();
    migrate(&project, &["--terraform", "terragrunt"]);
}

#[test]
fn instances_addresses_and_records_with_the_aws_provider() {
    let (moto, project, case) = (Moto::start(), Project::new("terraform"), Case::named("aws-instance-eip-dns-chain"));
    let use_code = |side: &str| {
        let code = std::fs::read_to_string(case.folder.join(side).join("main.tf")).unwrap();
        project.write("main.tf", code.replace("127.0.0.1:5104", &moto.host));
    };
    use_code("before");
    project.init();
    project.apply();
    use_code("after");
    project.tfrekey(&["apply", "--yes"]).exits(0).says("9 verified");
    assert_eq!(project.counts(), case.expected["after_moves"]);
}
