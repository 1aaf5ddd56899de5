//! The undo command that `apply` prints, and what `undo` says it cannot bring back.

use serde_json::json;

use crate::sandbox::{Run, STATE, Sandbox};
use crate::states::objects;

/// Makes one move, and returns the command on the last line.
fn apply(sandbox: &Sandbox, from: &str, to: &str) -> String {
    let state = sandbox.json(STATE);
    let stamp = json!({"lineage": state["lineage"], "serial": state["serial"]});
    sandbox.write("moves.json", json!({"state": stamp, "moves": [{"from": from, "to": to}]}).to_string());
    let run = sandbox.tfrekey(&["apply", "--yes", "--moves", "moves.json", "--state", STATE]).exits(0);
    run.stdout.lines().last().unwrap().strip_prefix("To go back: ").expect(&run.stdout).to_owned()
}

fn paste(sandbox: &Sandbox, command: &str) -> Run {
    sandbox.run("sh", &["-c", &format!("cd / && {command} --yes")])
}

#[test]
fn the_way_back_undoes_its_own_apply_and_no_other() {
    let sandbox = Sandbox::of("shift-in-place");
    let before = objects(&sandbox.json(STATE));
    let first = apply(&sandbox, "terraform_data.account[0]", "terraform_data.account[7]");
    let between = objects(&sandbox.json(STATE));
    let second = apply(&sandbox, "terraform_data.account[1]", "terraform_data.account[8]");
    paste(&sandbox, &first).exits(1).says("that is not the last apply");
    paste(&sandbox, &second).exits(0).says("fits the old code again");
    paste(&sandbox, &second).exits(0).says("undone already");
    assert_eq!(objects(&sandbox.json(STATE)), between);
    paste(&sandbox, &first).exits(0);
    assert_eq!(objects(&sandbox.json(STATE)), before);
}

#[test]
fn undo_names_what_has_gone_and_come_since() {
    let sandbox = Sandbox::of("shift-in-place");
    sandbox.on_files("apply", &["--yes"]).exits(0);
    sandbox.edit_json(STATE, |state| {
        state["serial"] = json!(99);
        let instances = state["resources"][0]["instances"].as_array_mut().unwrap();
        *instances.last_mut().unwrap() = json!({"index_key": 9, "schema_version": 0, "attributes": {"id": "new"}});
    });
    let run = sandbox.tfrekey(&["undo", "--yes", "--state", STATE]).exits(0);
    assert!(!run.stdout.contains("fits the old code"));
    run.says("create them again:\n  terraform_data.account[1]\n").says("destroy them:\n  terraform_data.account[9]\n");
}

#[test]
fn records_under_another_name_are_pointed_out() {
    let sandbox = Sandbox::of("list-to-set");
    sandbox.on_files("apply", &["--yes"]).exits(0);
    std::fs::rename(sandbox.path("terraform.tfstate"), sandbox.path("prod.tfstate")).unwrap();
    let undo = ["undo", "--yes", "--state", "prod.tfstate"];
    sandbox.tfrekey(&undo).exits(1).says("terraform.tfstate belong to this state, move them there");
    let record = sandbox.files().into_iter().find(|file| file.ends_with(".undo.json")).unwrap();
    let folder = sandbox.path(&record).parent().unwrap().to_owned();
    std::fs::rename(&folder, folder.with_file_name("prod.tfstate")).unwrap();
    sandbox.tfrekey(&undo).exits(0);
}
