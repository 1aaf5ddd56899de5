//! The files that an earlier release stored for several environments still work. `tests/released/README.md` describes them.

use serde_json::Value;

use crate::project::Project;
use crate::sandbox::{confidences, items, repository};
use crate::states::objects;

const APP_STATE: &str = "app/terraform.tfstate";
const POOL_STATE: &str = "pool/terraform.tfstate";
const APP_RECORDS: &str = "app/.tfrekey/6616ee0b-f038-83fb-4b73-2b1110cfb007/terraform.tfstate";

/// A project with the files of these folders. A later folder's files replace those of an earlier one.
fn project_with(folders: &[&str]) -> Project {
    let project = Project::new("terraform");
    for folder in folders {
        project.copy(&repository().join("tests/released/0.1.0-second").join(folder), "");
    }
    project
}

/// Each move of a report, or each transfer, as its old address and its new one.
fn addresses(moves: &Value) -> Vec<[&Value; 2]> {
    items(moves).map(|moved| [&moved["from"], &moved["to"]]).collect()
}

#[test]
fn each_setting_of_an_environment_takes_effect() {
    let project = project_with(&["environments"]);
    project.write("pool/extra.tf", r#"resource "random_id" "extra" { byte_length = 1 }"#);
    project.terraform(&["-chdir=pool", "init"]);
    // `app` cannot plan without the variables that `arguments` and `env` give it.
    let report = project.tfrekey(&["plan", "--across", "--format", "json"]).exits(0).json();
    let released = project.json("report.json");
    assert_eq!(addresses(&report["transfers"]), addresses(&released["transfers"]));

    let [app, pool] = [0, 1].map(|index| &report["environments"][index]["report"]);
    assert_eq!(addresses(&app["moves"]), addresses(&released["environments"][0]["report"]["moves"]));
    assert_eq!(confidences(app), ["told"]);
    for unused in ["`match`", "`ignore`", "`pair`"] {
        assert!(pool["warnings"].to_string().contains(unused), "{unused}: {}", pool["warnings"]);
    }
    assert_eq!(items(&pool["created"]).count(), 0, "`only` leaves random_id.extra out");
}

#[test]
fn the_report_of_one_environment_among_several_is_a_moves_file() {
    let project = project_with(&["environments"]);
    project.write("moves.json", project.json("report.json")["environments"][0]["report"].to_string());
    project.tfrekey(&["apply", "--yes", "--moves", "moves.json", "--environment", "app"]).exits(0);

    // That release saved this backup after the same moves, and before the transfer.
    let expected = project_with(&["transferred"]).read(&format!("{APP_RECORDS}/6.before-transfer.tfstate"));
    assert_eq!(project.read(APP_STATE), expected);
}

#[test]
fn a_transfer_can_be_undone_by_the_command_that_it_printed() {
    let project = project_with(&["environments", "transferred"]);
    project.tfrekey(&["undo", "--across", "--serial", "app=6", "--yes"]).exits(0);
    assert_eq!(objects(&project.json(APP_STATE)), objects(&project_with(&["environments"]).json(APP_STATE)));
    assert!(objects(&project.json(POOL_STATE)).is_empty());
}

#[test]
fn a_transfer_that_stopped_before_its_last_write_is_noticed_and_finished() {
    let project = project_with(&["environments", "transferred"]);
    let finished = [APP_STATE, POOL_STATE].map(|state| objects(&project.json(state)));
    project.write(APP_STATE, project.read(&format!("{APP_RECORDS}/6.before-transfer.tfstate")));

    // With `app` alone selected, only the journal can show that its members are not simply removed.
    project.tfrekey(&["plan", "--environment", "app"]).exits(2).says("--across");
    project.tfrekey(&["apply", "--yes", "--across"]).exits(0);
    assert_eq!([APP_STATE, POOL_STATE].map(|state| objects(&project.json(state))), finished);
}
