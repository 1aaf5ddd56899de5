//! Every recorded case against its truth.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::sandbox::{Case, Run, STATE, Sandbox, items};
use crate::states::{address, mapping};

fn plan(case: &Case, has_code: bool) -> Run {
    let sandbox = Sandbox::new();
    if has_code {
        sandbox.copy(&case.folder.join("after"), "");
    }
    ["plan.json", STATE].iter().for_each(|file| sandbox.copy(&case.folder.join(file), file));
    sandbox.on_files("plan", &["--format", "json"])
}

#[test]
fn every_move_is_found_and_none_is_wrong() {
    for (case, has_code) in Case::all().iter().flat_map(|case| [(case, false), (case, true)]) {
        let run = plan(case, has_code);
        let (report, name) = (run.json(), &case.name);
        let (found, truth) = (mapping(&report["moves"]), mapping(&case.expected["moves"]));
        let tolerated = case.expected.get("replaced_anyway").map(mapping).unwrap_or_default();
        let mut needs_hint = BTreeSet::new();
        for expected in items(&case.expected["moves"]) {
            if expected["evidence"] == "hint" {
                needs_hint.insert(address(&expected["from"]));
            } else {
                assert_eq!(found.get(&address(&expected["from"])), Some(&address(&expected["to"])), "{name}");
            }
        }
        for proposed in items(&report["moves"]) {
            let (from, to) = (address(&proposed["from"]), address(&proposed["to"]));
            let is_fair_guess = tolerated.get(&from) == Some(&to) || (needs_hint.contains(&from) && !has_code);
            assert!(
                truth.get(&from) == Some(&to) || (is_fair_guess && proposed["confidence"] == "likely"),
                "{name}: {proposed}"
            );
            assert_ne!(proposed["because"].as_str().unwrap(), "", "{name}: {proposed}");
        }
        let groups = |list: &Value| {
            items(list).map(|group| items(&group["from"]).map(address).collect()).collect::<BTreeSet<BTreeSet<_>>>()
        };
        assert!(groups(&report["ambiguous"]).is_superset(&groups(&case.expected["undecidable"])), "{name}");
        let is_in_doubt = report["ambiguous"] != json!([])
            || report["doubts"] != json!([])
            || items(&report["moves"]).any(|found| found["confidence"] == "likely");
        if !is_in_doubt {
            assert_eq!(report["after"], case.expected["after_moves"], "{name}");
        }
        run.exits(if is_in_doubt { 2 } else { 0 });
    }
}

#[test]
fn no_confidence_or_doubt_changes_unseen() {
    crate::snapshot("confidences", &confidences(false));
    crate::snapshot("confidences-with-code", &confidences(true));
}

fn confidences(has_code: bool) -> String {
    let mut lines = Vec::new();
    for case in Case::all() {
        let report = plan(&case, has_code).json();
        let mut tally = BTreeMap::<String, usize>::new();
        let mut count = |from: &Value, grade: &str| {
            let block = from.as_str().unwrap().split('[').next().unwrap();
            *tally.entry(format!("{block} {grade}")).or_default() += 1;
        };
        items(&report["moves"]).for_each(|found| count(&found["from"], found["confidence"].as_str().unwrap()));
        items(&report["ambiguous"]).flat_map(|group| items(&group["from"])).for_each(|from| count(from, "ambiguous"));
        items(&report["doubts"]).for_each(|doubt| count(&doubt["address"], "in doubt"));
        lines.push(format!("{}:", case.name));
        lines.extend(tally.into_iter().map(|(what, count)| format!("  {count} {what}")));
    }
    lines.join("\n")
}

#[test]
fn the_plan_s_own_prior_state_serves_unless_the_plan_is_too_old() {
    for case in Case::all() {
        let sandbox = Sandbox::of(&case.name);
        let alone = sandbox.tfrekey(&["plan", "--plan", "plan.json", "--format", "json"]);
        if case.name.contains("-tf01") && !case.name.contains("count-shift") {
            alone.exits(1).says("[0]").says("--state");
        } else {
            let (alone, with_state) = (alone.json(), sandbox.on_files("plan", &["--format", "json"]).json());
            for field in ["moves", "steps"] {
                assert!(items(&alone[field]).eq(items(&with_state[field])), "{}: {alone}\n{with_state}", case.name);
            }
        }
    }
}

#[test]
fn another_workspace_s_state_is_refused() {
    let first = |state: &mut Value| state["resources"][0]["instances"][0]["attributes"].take();
    for (attribute, value) in [("id", json!("other")), ("name", json!("/Common/other"))] {
        let sandbox = Sandbox::of("f5-pool-refactor");
        sandbox.edit_json(STATE, |state| {
            let mut attributes = first(state);
            attributes[attribute] = value;
            state["resources"][0]["instances"][0]["attributes"] = attributes;
        });
        sandbox
            .on_files("plan", &[])
            .exits(1)
            .says("not made from this state")
            .says(&format!("has a different {attribute}"));
    }
}

#[test]
fn drift_is_no_error() {
    let sandbox = Sandbox::of("f5-pool-refactor");
    sandbox.edit_json(STATE, |state| {
        state["resources"][0]["instances"][0]["attributes"]["monitor"] = json!("/Common/tcp")
    });
    sandbox.on_files("plan", &[]).exits(0);

    // Drift in the deciding value is fine too, where the plan records it.
    sandbox
        .edit_json(STATE, |state| state["resources"][0]["instances"][0]["attributes"]["name"] = json!("/Common/was"));
    sandbox.edit_json("plan.json", |plan| {
        let mut drift = plan["resource_changes"][0].clone();
        drift["change"]["actions"] = json!(["update"]);
        drift["change"]["before"]["name"] = json!("/Common/was");
        plan["resource_drift"] = json!([drift]);
    });
    sandbox.on_files("plan", &[]).exits(0);
}

#[test]
fn objects_of_another_provider_configuration_are_not_paired() {
    let sandbox = Sandbox::of("resource-renamed");
    sandbox.edit_json(STATE, |state| {
        let provider = &mut state["resources"][0]["provider"];
        *provider = json!(format!("{}.west", provider.as_str().unwrap()));
    });
    assert_eq!(sandbox.on_files("plan", &["--format", "json"]).json()["moves"], json!([]));
}
