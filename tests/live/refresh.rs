//! However many plans it takes, each object is read once, and what that read found still counts.

use serde_json::{Value, json};

use crate::api::{Api, groups};
use crate::backends::ENCRYPTION;
use crate::project::{Project, only_destroys};
use crate::sandbox::{STATE, confidences};
use crate::servers::StateServer;
use crate::states::bare_objects;

fn applied(program: &str, code: &str) -> Project {
    let project = Project::new(program);
    project.write("main.tf", code);
    project.init();
    project.apply();
    project
}

#[test]
fn drift_counts_in_the_second_plan_but_is_not_written() {
    let (api, [old, new]) = (Api::start(), groups(r#"["ops", "dev", "qa"]"#));
    let project = applied("terraform", &(api.provider("") + &old));
    let rename = "moved {\n  from = aws_iam_group.team\n  to   = aws_iam_group.crew\n}\n";
    project.write("main.tf", api.provider("") + &new.replace("\"team\"", "\"crew\"") + rename);
    api.account().groups.remove("qa");
    api.account().groups.insert("dev".into(), "/edited/".into());
    api.account().reads = 0;
    let before = project.json(STATE);
    project.tfrekey(&["apply", "--yes"]).exits(0).says("2 verified").says("1 to add, 1 to change, 0 to destroy");
    assert_eq!(api.account().reads, 3);
    let attributes = |state: &Value| {
        let mut all: Vec<String> =
            bare_objects(state).values().map(|object| object["attributes"].to_string()).collect();
        all.sort();
        all
    };
    assert_eq!(attributes(&project.json(STATE)), attributes(&before));
}

#[test]
fn another_provider_configuration_reads_the_object_itself() {
    let (api, other, [old, new]) = (Api::start(), Api::start(), groups(r#"["ops"]"#));
    let providers = api.provider("") + &other.provider("alias = \"other\"");
    let project = applied("terraform", &(providers.clone() + &old));
    project.write("main.tf", providers + &new.replace("\"team\" {", "\"crew\" {\n  provider = aws.other"));
    let report = project.tfrekey(&["plan", "--format", "json"]).json();
    assert_eq!((&report["moves"], other.account().reads), (&json!([]), 1));
}

/// Three tokens, each named by its keepers. `tail` goes into the block.
fn tokens(name: &str, is_keyed: bool, tail: &str) -> String {
    let (repetition, member) = match is_keyed {
        true => (r#"for_each = toset(["b", "a", "c"])"#, "each.key"),
        false => ("count = 3", r#"["b", "a", "c"][count.index]"#),
    };
    format!(
        "resource \"null_resource\" \"{name}\" {{\n  {repetition}\n  triggers = {{ name = {member} }}\n  {tail}\n}}\n"
    )
}

/// How often `tfrekey plan` has an object read, by Terraform's own log.
fn reads_in_plan(mut project: Project, arguments: &[&str]) -> usize {
    let log = project.path("../trace").to_str().unwrap().to_owned();
    project.sandbox.variables.extend([("TF_LOG", "trace".into()), ("TF_LOG_PATH", log)]);
    let report = project.tfrekey(&[&["plan", "--format", "json"], arguments].concat()).exits(0).json();
    assert_eq!((confidences(&report), &report["after"]), (vec!["verified"], &only_destroys(0)));
    project.read("../trace").lines().filter(|line| line.ends_with("GRPCProvider: ReadResource")).count()
}

#[test]
fn a_backend_an_encrypted_state_and_terragrunt_cost_one_read() {
    let server = StateServer::start();
    for (program, file, text) in [
        ("terraform", "backend.tf", &*server.backend()),
        ("tofu", "encryption.tf", ENCRYPTION),
        ("terragrunt run --", "terragrunt.hcl", ""),
    ] {
        let project = Project::new(program);
        project.write(file, text);
        project.write("main.tf", tokens("token", false, ""));
        project.init();
        project.apply();
        project.write("main.tf", tokens("token", true, ""));
        assert_eq!(reads_in_plan(project, &[]), 3, "{program}");
    }
}

#[test]
fn a_moved_block_a_target_and_prevent_destroy_cost_one_read() {
    let rename = "moved {\n  from = null_resource.token\n  to   = null_resource.key\n}\n";
    let other = "resource \"null_resource\" \"other\" {}\n";
    for (old, new, arguments) in [
        ("", tokens("key", true, "") + rename, &[][..]),
        (other, tokens("token", true, "") + other, &["--", "-target=null_resource.token", "-refresh=true"]),
        ("", tokens("token", true, "lifecycle { prevent_destroy = true }"), &[]),
    ] {
        let project = applied("terraform", &(tokens("token", false, "") + old));
        project.write("main.tf", &new);
        assert_eq!(reads_in_plan(project, arguments), 3, "{new}");
    }
}

#[test]
fn what_a_failed_first_plan_left_unread_is_read_by_the_second() {
    let user = "resource \"null_resource\" \"user\" { depends_on = [null_resource.token] }\n";
    let project = applied("terraform", &(tokens("token", false, "") + user));
    project.write("main.tf", tokens("token", true, "lifecycle { prevent_destroy = true }") + user);
    assert_eq!(reads_in_plan(project, &[]), 3 + 4);
}

#[test]
fn an_encrypted_plan_is_verified_with_a_second_read() {
    let encryption = ENCRYPTION.replace("    state {", "    plan { method = method.aes_gcm.method }\n    state {");
    let project = applied("tofu", &(tokens("token", false, "") + &encryption));
    project.write("main.tf", tokens("token", true, "") + &encryption);
    assert_eq!(reads_in_plan(project, &[]), 3 + 3);
}
