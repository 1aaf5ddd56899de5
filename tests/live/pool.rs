//! The promise: a pool goes from count to for_each and loses a member, and only that member is destroyed.

use crate::project::{Project, only_destroys, setting};
use crate::sandbox::{FILES, Run, STATE, TFREKEY, items};
use crate::servers::wait_until;

/// Members write each create and destroy to `log`. Each needs its node.
fn code(repetition: &str, name: &str, index: &str, members: &str) -> String {
    format!(
        r#"locals {{
  members = {members}
}}

resource "null_resource" "node" {{
  {repetition}
  triggers = {{ name = {name} }}
}}

resource "null_resource" "member" {{
  {repetition}
  triggers = {{ name = {name}, node = null_resource.node[{index}].id }}

  provisioner "local-exec" {{
    command = "echo create ${{self.triggers.name}} >> log"
  }}
  provisioner "local-exec" {{
    when    = destroy
    command = "echo destroy ${{self.triggers.name}} >> log"
  }}
}}
"#
    )
}

/// Applies the pool on count, and leaves the for_each code in its place. `web-2` is dropped.
pub fn prepare(project: &Project) {
    project.write(
        "main.tf",
        code(
            "count = 3",
            "local.members[count.index]",
            "count.index",
            r#"["/Common/web-3:80", "/Common/web-2:80", "/Common/web-1:80"]"#,
        ),
    );
    if project.program == setting("TFREKEY_TEST_TERRAFORM_0_12") {
        project.terraform(&["init", "-plugin-dir", &setting("TFREKEY_TEST_PROVIDERS_0_12")]);
    } else {
        project.init();
    }
    project.apply();
    project.write("log", "");
    project.write(
        "main.tf",
        code("for_each = toset(local.members)", "each.key", "each.key", r#"["/Common/web-1:80", "/Common/web-3:80"]"#),
    );
}

fn pool(program: &str) -> Project {
    let project = Project::new(program);
    prepare(&project);
    project
}

#[track_caller]
fn assert_only_the_dropped_member_goes(project: &Project) {
    assert_eq!(project.counts(), only_destroys(2));
    let plan = project.json("plan.json");
    let mut destroyed = items(&plan["resource_changes"]).filter(|change| change["change"]["after"].is_null());
    assert!(destroyed.all(|change| change["change"]["before"]["triggers"]["name"] == "/Common/web-2:80"));
    // 0.12 cannot give `self` to the destroy provisioner of an index that is left over under for_each.
    if project.program == setting("TFREKEY_TEST_TERRAFORM_0_12") {
        return;
    }
    project.apply();
    assert_eq!(project.read("log"), "destroy /Common/web-2:80\n");
}

#[test]
fn without_tfrekey_every_member_is_destroyed() {
    let project = pool("terraform");
    project.apply();
    assert_eq!(project.read("log").matches("destroy").count(), 3);
}

#[test]
fn after_apply_only_the_dropped_member_is_destroyed() {
    for program in
        ["terraform", "tofu", &setting("TFREKEY_TEST_TERRAFORM_1_5"), &setting("TFREKEY_TEST_TERRAFORM_0_12")]
    {
        let project = pool(program);
        project.tfrekey(&["apply", "--yes"]).exits(0).says("4 verified").says("0 to add, 0 to change, 2 to destroy");
        assert_only_the_dropped_member_goes(&project);
    }
}

#[test]
fn under_0_12_both_the_script_and_the_rewrite_work_from_files() {
    for uses_script in [true, false] {
        let project = pool(&setting("TFREKEY_TEST_TERRAFORM_0_12"));
        project.plan();
        project.tfrekey(&["plan", "--plan", "plan.json"]).exits(1).says("--state");
        if uses_script {
            project.on_files("plan", &["--format", "script", "-o", "moves.sh"]).exits(0);
            project.run("./moves.sh", &[]).exits(0);
        } else {
            project.on_files("apply", &["--yes"]).exits(0);
            assert_eq!(project.json(STATE)["resources"][0]["each"], "map");
        }
        assert_only_the_dropped_member_goes(&project);
    }
}

#[test]
fn a_terraform_that_waits_for_the_lock_during_the_rewrite_destroys_nothing() {
    let project = pool("terraform");
    project.plan();
    // strace holds tfrekey back at its first sync, under the lock, until the test lets it go on.
    let traced = [
        "-f",
        "-o",
        "../trace",
        "-e",
        "trace=fsync",
        "-e",
        "inject=fsync:signal=STOP:when=1",
        TFREKEY,
        "apply",
        "--yes",
    ];
    let rewrite = project.start("strace", &[&traced[..], &FILES].concat());
    wait_until(|| {
        std::fs::read_to_string(project.path("../trace")).is_ok_and(|trace| trace.contains("stopped by SIGSTOP"))
    });
    let waiter = project.start("terraform", &["apply", "-auto-approve", "-input=false", "-lock-timeout=2m"]);
    let state = project.path(STATE).canonicalize().unwrap();
    let has_state_open = || {
        std::fs::read_dir(format!("/proc/{}/fd", waiter.id()))
            .unwrap()
            .flatten()
            .any(|fd| fd.path().read_link().is_ok_and(|to| to == state))
    };
    wait_until(has_state_open);
    let holder = project.json(".terraform.tfstate.lock.info")["ID"].as_str().unwrap().replace("tfrekey-", "");
    project.run("kill", &["-CONT", &holder]).exits(0);

    Run::of(rewrite).exits(0);
    Run::of(waiter).exits(1);
    assert_eq!(project.read("log"), "");
    assert_only_the_dropped_member_goes(&project);
}

#[test]
fn terraform_s_own_lock_keeps_tfrekey_out() {
    let project = pool("terraform");
    project.plan();
    let mut asking = project.command("terraform", &["apply"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    wait_until(|| std::fs::read(project.path(".terraform.tfstate.lock.info")).is_ok_and(|info| !info.is_empty()));
    let refused = project.on_files("apply", &["--yes"]);
    drop(asking.stdin.take());
    Run::of(asking).exits(1);
    refused.exits(1).says("OperationTypeApply");
}
