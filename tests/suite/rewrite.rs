//! What `apply` and `undo` make of a state's content.

use serde_json::{Value, json};

use crate::sandbox::{Case, STATE, Sandbox, items};
use crate::snapshot;
use crate::states::{bare_objects, mapping, objects};

const UNDO: [&str; 4] = ["undo", "--yes", "--state", STATE];

fn apply(sandbox: &Sandbox) {
    sandbox.on_files("apply", &["--yes", "--accept-doubt"]).exits(0);
}

fn with_serial(text: &str, from: u64, to: u64) -> String {
    text.replacen(&format!("\"serial\": {from}"), &format!("\"serial\": {to}"), 1).replacen(
        &format!("\"serial\":{from}"),
        &format!("\"serial\":{to}"),
        1,
    )
}

#[test]
fn apply_and_undo_keep_every_object_whole() {
    for case in Case::all().into_iter().filter(|case| case.json(STATE)["version"] == 4) {
        let sandbox = Sandbox::of(&case.name);
        let (original, before) = (sandbox.read(STATE), sandbox.json(STATE));
        let report = sandbox.on_files("plan", &["--format", "json"]).json();
        sandbox.on_files("apply", &["--yes", "--accept-doubt"]).exits(if report["ambiguous"] == json!([]) {
            0
        } else {
            2
        });
        if report["moves"] == json!([]) {
            assert_eq!(sandbox.read(STATE), original, "{}", case.name);
            continue;
        }
        let (after, serial) = (sandbox.json(STATE), before["serial"].as_u64().unwrap());
        let moves: std::collections::BTreeMap<_, _> =
            mapping(&report["moves"]).into_iter().chain(mapping(&report["supporting_moves"])).collect();
        let moved = bare_objects(&before)
            .into_iter()
            .map(|((from, deposed), object)| ((moves.get(&from).cloned().unwrap_or(from), deposed), object));
        assert_eq!(bare_objects(&after), moved.collect(), "{}", case.name);
        assert_eq!(after["serial"], serial + 1);
        for (field, value) in
            before.as_object().unwrap().iter().filter(|(field, _)| !["serial", "resources"].contains(&field.as_str()))
        {
            assert_eq!(&after[field], value, "{}", case.name);
        }
        assert_eq!(sandbox.read(STATE).lines().count() == 1, original.lines().count() == 1, "{}", case.name);

        sandbox.tfrekey(&UNDO).exits(0);
        assert_eq!(sandbox.read(STATE), with_serial(&original, serial, serial + 2), "{}", case.name);
    }
}

const ODD_STATE: &str = r#"{
  "version": 4,
  "terraform_version": "1.99.0",
  "serial": 9,
  "lineage": "odd",
  "from_the_future": [1.10, 1E3],
  "resources": [
    {
      "mode": "managed",
      "type": "t",
      "name": "user",
      "provider": "provider[\"example.com/x/t\"]",
      "instances": [
        {
          "attributes": {},
          "dependencies": [
            "t.old",
            "t.other"
          ]
        }
      ]
    },
    {
      "mode": "managed",
      "type": "t",
      "name": "old",
      "unknown": true,
      "instances": [
        {
          "index_key": 0,
          "status": "tainted",
          "provider": "provider[\"example.com/x/t\"].by[\"eu\"]",
          "attributes": {"id": "\u003c\u00e9", "big": 123456789012345678901234567890},
          "identity": {"a": 1},
          "private": "AA=="
        },
        {
          "index_key": 0,
          "deposed": "deadbeef",
          "attributes": {"id": "earlier"}
        }
      ]
    }
  ]
}
"#;

fn odd_moves(moves: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(STATE, ODD_STATE);
    sandbox.write("moves.json", json!({"state": {"lineage": "odd", "serial": 9}, "moves": moves}).to_string());
    sandbox
}

const SAVED: [&str; 6] = ["apply", "--yes", "--moves", "moves.json", "--state", STATE];

#[test]
fn only_addresses_change() {
    let sandbox = odd_moves(&json!([{"from": "t.old[0]", "to": "module.m[\"a&b\"].t.new[\"<\"]"}]));
    sandbox.tfrekey(&SAVED).exits(0).says("still has to be pushed").says("before anyone applies another branch");
    snapshot("rewritten-state", &sandbox.read(STATE));
}

#[test]
fn moves_that_would_lose_or_confuse_an_object_change_nothing() {
    for (moves, cause) in [
        (json!([{"from": "t.old[0]", "to": "t.user"}]), "another object is at t.user"),
        (json!([{"from": "t.old[0]", "to": "t.user[1]"}]), "different providers"),
        (json!([{"from": "t.old[0]", "to": "u.old"}]), "cannot become"),
        (json!([{"from": "t.olde[0]", "to": "t.new"}]), "Did you mean t.old[0]?"),
        (json!([{"from": "t.old[0]", "to": "t.a"}, {"from": "t.old[0]", "to": "t.b"}]), "moved twice"),
        (json!([{"from": "t.old[0]", "to": "t.a"}, {"from": "t.user", "to": "t.a"}]), "two objects"),
    ] {
        let sandbox = odd_moves(&moves);
        sandbox.tfrekey(&SAVED).exits(1).says(cause);
        assert_eq!((sandbox.read(STATE).as_str(), sandbox.files().len()), (ODD_STATE, 2));
    }
}

#[test]
fn a_saved_report_makes_the_same_bytes_once_and_only_on_its_state() {
    for case in ["shift-middle-removed", "reorder-swap-and-cycle", "moved-block-renames-only"] {
        let (direct, saved) = (Sandbox::of(case), Sandbox::of(case));
        apply(&direct);
        direct.on_files("apply", &["--yes"]).exits(1).says("not made from this state");
        saved.on_files("plan", &["--format", "json", "-o", "moves.json"]).exits(0);
        saved.tfrekey(&SAVED).exits(0);
        saved.tfrekey(&SAVED).exits(1).says("is for serial");
        assert_eq!(saved.read(STATE), direct.read(STATE));
    }
    let sandbox = Sandbox::of("list-to-set");
    sandbox.tfrekey(&["plan", "--plan", "plan.json", "--format", "json", "-o", "moves.json"]).exits(0);
    sandbox.tfrekey(&SAVED).exits(1).says("which state");
    sandbox.edit_json("moves.json", |file| file["state"] = json!({"lineage": "other", "serial": 1}));
    sandbox.tfrekey(&SAVED).exits(1).says("another state");
}

#[test]
fn doubt_and_silence_change_nothing() {
    for (case, flags, advice) in [
        ("pool-mixed-change", &["--yes"][..], "--accept-doubt"),
        ("some-identical", &["--yes"], "--accept-doubt"),
        ("list-to-set", &[], "--yes"),
    ] {
        let sandbox = Sandbox::of(case);
        let (state, files) = (sandbox.read(STATE), sandbox.files());
        sandbox.on_files("apply", flags).exits(2).says(advice);
        sandbox.on_files("plan", &["--format", "json", "-o", "../moves.json"]);
        sandbox.tfrekey(&[&["apply", "--moves", "../moves.json", "--state", STATE], flags].concat()).exits(2);
        assert_eq!((sandbox.read(STATE), sandbox.files()), (state, files));
    }
}

#[test]
fn a_dry_run_shows_addresses_only() {
    let sandbox = Sandbox::of("reorder-swap-and-cycle");
    let (state, files) = (sandbox.read(STATE), sandbox.files());
    snapshot("dry-run", &sandbox.on_files("apply", &["--dry-run", "--yes"]).exits(0).stdout);
    assert_eq!((sandbox.read(STATE), sandbox.files()), (state, files));
}

#[test]
fn old_and_encrypted_states_are_refused_with_the_way_that_works() {
    Sandbox::of("f5-state-v3-tf011-plan-tf012").on_files("apply", &["--yes"]).exits(1).says("--format script");
    let sandbox = Sandbox::of("list-to-set");
    sandbox.write(STATE, r#"{"serial":1,"lineage":"x","meta":{},"encrypted_data":"AA==","encryption_version":"v0"}"#);
    sandbox.on_files("apply", &["--yes"]).exits(1).says("encrypted").says("directory");
}

/// Changes the state as a later `terraform apply` would.
fn later(sandbox: &Sandbox, edit: impl FnOnce(&mut Vec<Value>)) {
    sandbox.edit_json(STATE, |state| {
        state["serial"] = json!(state["serial"].as_u64().unwrap() + 3);
        edit(state["resources"][0]["instances"].as_array_mut().unwrap());
    });
}

#[test]
fn undo_keeps_newer_attributes_and_forgives_a_destroyed_leaver() {
    let sandbox = Sandbox::of("shift-in-place");
    let mut expected = objects(&sandbox.json(STATE));
    apply(&sandbox);
    later(&sandbox, |instances| {
        instances.pop();
        instances[1]["attributes"]["newer"] = json!(true);
    });
    sandbox.tfrekey(&UNDO).exits(0);
    let at = |index| (format!("terraform_data.account[{index}]").parse().unwrap(), None);
    expected.remove(&at(1));
    expected.get_mut(&at(2)).unwrap()["attributes"]["newer"] = json!(true);
    assert_eq!(objects(&sandbox.json(STATE)), expected);
    sandbox.tfrekey(&UNDO).exits(1).says("no apply to undo");
}

#[test]
fn undo_refuses_where_another_object_has_taken_the_address() {
    // The F5 attachments share one id, so there only their attributes identify them.
    for (case, resource, attribute) in [("list-to-set", 0, "id"), ("f5-ip-members-shared-id", 1, "node")] {
        let sandbox = Sandbox::of(case);
        apply(&sandbox);
        sandbox.edit_json(STATE, |state| {
            state["serial"] = json!(99);
            state["resources"][resource]["instances"][1]["attributes"][attribute] = json!("another");
        });
        let changed = sandbox.read(STATE);
        sandbox.tfrekey(&UNDO).exits(1).says("has changed since");
        assert_eq!(sandbox.read(STATE), changed);
    }
}

#[test]
fn undo_walks_back_through_several_applies() {
    let sandbox = odd_moves(&json!([{"from": "t.old[0]", "to": "t.old[\"a\"]"}]));
    sandbox.tfrekey(&SAVED).exits(0);
    sandbox.write(
        "moves.json",
        json!({"state": {"lineage": "odd", "serial": 10}, "moves": [{"from": "t.old[\"a\"]", "to": "t.new"}]})
            .to_string(),
    );
    sandbox.tfrekey(&SAVED).exits(0);
    sandbox.tfrekey(&["undo", "--state", STATE]).exits(2);
    sandbox.tfrekey(&UNDO).exits(0);
    sandbox.tfrekey(&UNDO).exits(0);
    assert_eq!(sandbox.read(STATE), with_serial(ODD_STATE, 9, 13));
}

/// These texts are what the first release stores. Every later one must still read them.
#[test]
fn stored_files_of_format_1_are_read() {
    let sandbox = Sandbox::new();
    sandbox.write(".tfrekey/odd/terraform.tfstate/9.tfstate", ODD_STATE);
    let record = r#"{"format_version": 1, "state": {"lineage": "odd", "serial": 9},
        "moves": [{"from": "t.old[0]", "to": "t.old[5]", "set_aside": false}], "waypoints": ["t.old[6]"]}"#;
    sandbox.write(".tfrekey/odd/terraform.tfstate/9.undo.json", record);
    sandbox.write(STATE, with_serial(ODD_STATE, 9, 12).replace("\"index_key\": 0", "\"index_key\": 6"));
    sandbox.tfrekey(&UNDO).exits(0);
    assert_eq!(objects(&sandbox.json(STATE)), objects(&serde_json::from_str(ODD_STATE).unwrap()));

    let moves = r#"{"format_version": 1, "state": {"lineage": "odd", "serial": 13},
        "moves": [{"from": "t.old[0]", "to": "t.user", "confidence": "certain", "because": "", "changes": []}],
        "supporting_moves": [{"from": "t.user", "to": "t.other", "purpose": "moved-block"}],
        "steps": [], "ambiguous": [], "destroyed": [], "created": [], "replaced": []}"#;
    sandbox.write("moves.json", moves);
    sandbox.tfrekey(&SAVED).exits(0);
    assert_eq!(
        items(&sandbox.json(STATE)["resources"]).map(|resource| resource["name"].as_str().unwrap()).collect::<Vec<_>>(),
        ["other", "user"]
    );
}
