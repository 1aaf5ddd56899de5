//! Replays the plans that Terraform made for the cases in `tests/cases/second-plans`.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::*;
use crate::model::hints::Hint;

/// `replan` is given a case's plans in the order in which they were made, and the first plan again.
fn verify_with(case: &str, mut replan: impl FnMut(Option<Plan>, Plan) -> Result<Plan>) -> Result<Report> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/second-plans").join(case);
    let read = |name: &str| fs::read_to_string(folder.join(name)).ok();
    let plan = |number: usize| read(&format!("plan-{number}.json")).map(|text| Plan::from_json(text).unwrap());
    let (first, state) = (plan(1).unwrap(), State::from_json(read("terraform.tfstate").unwrap())?);
    let keys = read("keys").map(|keys| Hint { value: keys.trim().parse().unwrap(), is_stored: false });
    let hints = Hints { keys: keys.into_iter().collect(), ..Hints::default() };
    let (_, found) = crate::report::find(&first, Some(&state), &hints)?;
    let mut later = (2..).map(plan);
    verify((&first, &state), None, found, &hints, |_| replan(later.next().flatten(), plan(1).unwrap()))
}

/// A plan that was recorded for other moves shows as a warning, since it did not read this scratch state.
#[track_caller]
fn assert_replays(case: &str, expected: &[&str]) -> Report {
    let report = verify_with(case, |next, _| Ok(next.expect("no more plans are needed than were recorded"))).unwrap();
    assert_eq!(outcome(&report), expected);
    report
}

fn outcome(report: &Report) -> Vec<String> {
    let moves = report.moves.iter().map(|found| match found.confidence {
        Confidence::Likely => format!("{} -> {} Likely: {}", found.from, found.to, found.because),
        confidence => format!("{} -> {} {confidence:?}", found.from, found.to),
    });
    let groups = report.ambiguous.iter().map(|group| format!("{} is ambiguous", group.from[0]));
    let doubts = report.doubts().map(|(address, reason)| format!("{address} {reason}"));
    let lines = moves.chain(groups).chain(doubts).chain(report.warnings());
    lines.map(|line| line.replace("terraform_data.", "").replace('"', "")).collect()
}

#[test]
fn a_right_first_guess_is_verified() {
    let report = assert_replays(
        "verified",
        &["k[0] -> k[ann] Verified", "k[2] -> k[cy] Verified", "u[0] -> u[ann] Verified", "u[2] -> u[cy] Verified"],
    );
    assert!(report.replanned && report.destroyed.len() == 2);
}

#[test]
fn a_wrong_guess_is_corrected() {
    let report = assert_replays(
        "corrected",
        &["k[0] -> k[ann] Verified", "k[1] -> k[bob] Verified", "u[0] -> u[ann] Verified", "u[1] -> u[bob] Verified"],
    );
    assert_eq!(report.refusals.iter().map(|refusal| &refusal.cause).collect::<Vec<_>>(), [&Refutation::Overturned; 2]);
}

#[test]
fn an_object_that_is_replaced_anyway_is_not_moved() {
    assert_replays(
        "replaced-anyway",
        &[
            "u[0] is not moved to u[ann]: triggers_replace forces replacement (triggers_replace: v1 -> v2)",
            "u[1] is not moved to u[bob]: triggers_replace forces replacement (triggers_replace: v1 -> v2)",
        ],
    );
}

#[test]
fn a_move_falls_with_its_support() {
    assert_replays(
        "support-falls",
        &[
            "k[0] is ambiguous",
            "k[0] is not moved to k[ann]: it depended on the dropped move of u[0]",
            "k[1] is not moved to k[bob]: it depended on the dropped move of u[1]",
            "u[0] is not moved to u[ann]: triggers_replace forces replacement (triggers_replace: v1 -> v2)",
            "u[1] is not moved to u[bob]: triggers_replace forces replacement (triggers_replace: v1 -> v2)",
        ],
    );
}

#[test]
fn outputs_refute_a_guess() {
    assert_replays(
        "outputs-refute",
        &[
            "d[0] -> d[ann] Likely: output ids has its value under this name; the values may also have been edited in place",
            "d[1] -> d[bob] Likely: output ids has its value under this name; the values may also have been edited in place",
        ],
    );
}

#[test]
fn outputs_cast_doubt_on_a_wrong_hint() {
    assert_replays(
        "wrong-hint",
        &[
            "k[0] -> k[bob] Likely: --keys; in a second plan, output.ids gets the value of a different object",
            "k[1] -> k[ann] Likely: --keys; in a second plan, output.ids gets the value of a different object",
        ],
    );
}

#[test]
fn a_lone_candidate_that_would_be_replaced_is_no_doubt() {
    assert_replays(
        "lone-candidate",
        &["u[ann] is not moved to u[ann-lee]: triggers_replace forces replacement (triggers_replace.size: 1 -> 2)"],
    );
}

#[test]
fn a_plan_that_did_not_read_the_scratch_state_verifies_nothing() {
    let report = verify_with("verified", |_, first| Ok(first)).unwrap();
    assert_eq!(report.warnings, ["the moves are not verified: the second plan did not read the scratch state"]);
    assert_eq!(report.moves.iter().map(|found| found.confidence).collect::<Vec<_>>(), [Confidence::Certain; 4]);
    assert!(!report.replanned);
}

#[test]
fn a_second_plan_that_fails_is_an_error() {
    let failed = verify_with("verified", |_, _| bail!("no credentials"));
    assert_eq!(failed.unwrap_err().to_string(), "no credentials");
}

#[test]
fn moves_that_no_plan_agrees_with_are_only_likely() {
    // Each plan wants the names one index further on, wherever they are.
    let plan_of = |state: &str| {
        let state: serde_json::Value = serde_json::from_str(state).unwrap();
        let object = |index: usize| &state["resources"][0]["instances"][index % 26]["attributes"];
        let change = |index| {
            let change = json!({"actions": ["delete", "create"], "before": object(index), "after": object(index + 1)});
            json!({"mode": "managed", "type": "t", "name": "a", "index": index, "change": change})
        };
        let changes: Vec<_> = (0..26).map(change).collect();
        Plan::from_json(json!({"format_version": "1.2", "resource_changes": changes}).to_string()).unwrap()
    };
    let names = ('a'..='z').map(|letter| format!("web-{letter}")).enumerate();
    let instances: Vec<_> =
        names.map(|(index, name)| json!({"index_key": index, "attributes": {"name": name}})).collect();
    let resource = json!({"mode": "managed", "type": "t", "name": "a", "instances": instances});
    let text = json!({"version": 4, "serial": 1, "resources": [resource]}).to_string();
    let (first, state, hints) = (plan_of(&text), State::from_json(text).unwrap(), Hints::default());
    let (_, found) = crate::report::find(&first, Some(&state), &hints).unwrap();
    let report = verify((&first, &state), None, found, &hints, |changes| Ok(plan_of(changes.state))).unwrap();
    assert_eq!(report.warnings, ["the moves are not verified: 12 plans did not settle them"]);
    assert!(!report.moves.is_empty());
    for found in &report.moves {
        assert_eq!((found.confidence, &found.grounds.doubts[..]), (Confidence::Likely, &[Doubt::Unsettled][..]));
    }
}
