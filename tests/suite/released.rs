//! What 0.1.0 promised: its files still open, and its public Rust items still work. `tests/released/README.md`
//! describes the files.

use std::collections::{BTreeSet, HashSet};
use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::process::ExitCode;

use serde_json::json;
use tfrekey::{Address, Ambiguity, Confidence, Error, Move, Plan, Report, State, find_moves};

use crate::sandbox::{Case, STATE, Sandbox, items, repository};
use crate::states::objects;

const CASE: &str = "shift-in-place";
const HISTORY: &str = ".tfrekey/fa666d6c-076c-7ae9-61ca-e6c39dfec9af/terraform.tfstate";

fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::of(CASE);
    files.iter().for_each(|(name, to)| sandbox.copy(&repository().join("tests/released").join(name), to));
    sandbox
}

#[test]
fn its_moves_files_give_the_state_that_it_wrote() {
    for moves in ["0.1.0-first/moves.json", "0.1.0-second/moves.json"] {
        let sandbox = with_files(&[(moves, "moves.json"), ("0.1.0-first/applied.tfstate", "expected")]);
        sandbox.tfrekey(&["apply", "--yes", "--moves", "moves.json", "--state", STATE]).exits(0);
        assert_eq!(sandbox.read(STATE), sandbox.read("expected"), "{moves}");
    }
}

#[test]
fn its_apply_can_be_undone() {
    let (record, backup) = (format!("{HISTORY}/5.undo.json"), format!("{HISTORY}/5.tfstate"));
    for is_removed_object_destroyed in [false, true] {
        let sandbox = with_files(&[
            ("0.1.0-first/applied.tfstate", STATE),
            ("0.1.0-first/5.undo.json", &record),
            ("0.1.0-first/5.tfstate", &backup),
        ]);
        let mut expected = objects(&Case::named(CASE).json(STATE));
        if is_removed_object_destroyed {
            sandbox.edit_json(STATE, |state| drop(state["resources"][0]["instances"].as_array_mut().unwrap().pop()));
            expected.retain(|(address, _), _| address.to_string() != "terraform_data.account[1]");
        }
        sandbox.tfrekey(&["undo", "--yes", "--state", STATE]).exits(0);
        assert_eq!(objects(&sandbox.json(STATE)), expected);
    }
}

#[test]
fn each_of_its_settings_takes_effect() {
    let sandbox = with_files(&[("0.1.0-first/settings.toml", ".tfrekey.toml")]);
    let report = sandbox.on_files("plan", &["--format", "json"]).json();
    assert_eq!(report["moves"][0]["confidence"], "told");
    for unused in ["`match`", "`ignore`", "absent_type.listed"] {
        assert!(report["warnings"].to_string().contains(unused), "{unused}: {}", report["warnings"]);
    }
    let verdict = sandbox.tfrekey(&["guard", "--format", "json", "plan.json"]).exits(2).says("the limit is 0").json();
    let allowed: Vec<_> = items(&verdict["findings"]).filter_map(|finding| finding["reason"].as_str()).collect();
    assert_eq!(allowed, ["planned for May"; 2]);

    sandbox.edit_json("plan.json", |plan| {
        let unrelated =
            json!({"mode": "managed", "type": "a", "name": "b", "change": {"actions": ["create"], "after": {}}});
        plan["resource_changes"].as_array_mut().unwrap().push(unrelated);
    });
    assert_eq!(sandbox.on_files("plan", &["--format", "json"]).json()["created"], json!([]), "`only` leaves it out");
}

fn report_of(case: &str) -> Result<Report, Error> {
    let case = Case::named(case);
    let plan: Plan = Plan::from_json(case.json("plan.json").to_string())?;
    let state: State = State::from_json(std::fs::read(case.folder.join(STATE)).unwrap())?;
    find_moves(&plan, Some(&state))
}

#[test]
fn its_report_is_read_as_before() {
    let report = report_of(CASE).unwrap();
    let moves: &[Move] = report.moves();
    let Move { from, to, confidence, because, changes, .. } = moves[0].clone();
    let (from, to, because, changes): (Address, Address, String, Vec<String>) = (from, to, because, changes);
    assert_eq!(format!("{from} {to:?} {confidence}"), "terraform_data.account[2] terraform_data.account[1] certain");
    assert!(because.contains("neo") && changes.is_empty() && !report.is_in_doubt());
    let (destroyed, created): (&[Address], &[Address]) = (report.destroyed(), report.created());
    assert_eq!((destroyed, created), (&[to][..], &[][..]));

    let report = report_of("all-identical").unwrap();
    let groups: &[Ambiguity] = report.ambiguous();
    let Ambiguity { from, to, .. } = groups[0].clone();
    let (from, to): (Vec<Address>, Vec<Address>) = (from, to);
    assert!(from.len() > 1 && to.len() > 1 && report.is_in_doubt());
}

#[test]
fn its_values_parse_print_and_compare_as_before() {
    let address: Address = "a.b[2]".parse().unwrap();
    assert_eq!(serde_json::from_value::<Address>(json!(address)).unwrap(), address);
    assert!(address < "a.b[10]".parse().unwrap());
    assert_eq!(HashSet::from([address.clone(), address]).len(), 1);

    let all = BTreeSet::from([Confidence::Likely, Confidence::Told, Confidence::Certain, Confidence::Verified]);
    assert_eq!(json!(all), json!(["verified", "certain", "told", "likely"]));
    assert_eq!(serde_json::from_value::<Confidence>(json!("told")).unwrap(), Confidence::Told);

    let error: Error = Plan::from_json("").unwrap_err();
    assert!(error.problem().contains("empty") && error.advice().contains("terraform show -json"));
    assert_eq!(error.to_string(), format!("{}\n{}", error.problem(), error.advice()));
    assert_ne!(error, "a".parse::<Address>().unwrap_err());
}

/// Compiles only while each type keeps its traits.
const _: () = {
    const fn plain<T: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    const fn data<T: Clone + serde::Serialize>() {}
    const fn copied<T: Copy + Display>() {}
    const fn error<T: std::error::Error + Clone + Eq>() {}
    let _ = (plain::<Plan>, plain::<State>, plain::<Report>, plain::<Move>, plain::<Ambiguity>);
    let _ = (plain::<Address>, plain::<Confidence>, plain::<Error>, copied::<Confidence>, error::<Error>);
    let _ = (data::<Report>, data::<Move>, data::<Ambiguity>, data::<Address>);
    let _: fn() -> ExitCode = tfrekey::run_command_line;
};
