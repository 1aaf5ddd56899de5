//! How values are named, compared and hidden, from a plan to its report.

use serde_json::{Value, json};

use crate::sandbox::{Run, Sandbox};

/// Plans the renaming of one object.
fn rename(before: &Value, after: &Value, marks: &Value, arguments: &[&str]) -> Run {
    let change = |name: &str, change: Value| json!({"mode": "managed", "type": "job", "name": name, "change": change});
    let changes = [
        change("old", json!({"actions": ["delete"], "before": before, "before_sensitive": marks})),
        change("new", json!({"actions": ["create"], "after": after, "after_sensitive": marks})),
    ];
    let plan = json!({"format_version": "1.2", "resource_changes": changes}).to_string();
    Sandbox::new().piping(plan.as_bytes(), &[arguments, &["--plan", "-"]].concat())
}

#[test]
fn ignoring_a_key_of_digits_leaves_the_other_keys_in() {
    let tags = |name: &str, year: &str| json!({"tags": {"Name": name, "2024": year}});
    for hint in [r#"tags["2024"]"#, "tags.2024"] {
        let moves = |after: &Value| {
            let run = rename(&tags("alice", "x"), after, &json!({}), &["plan", "--format", "json", "--ignore", hint]);
            run.json()["moves"].as_array().unwrap().len()
        };
        assert_eq!((moves(&tags("alice", "y")), moves(&tags("bob", "y"))), (1, 0), "{hint}");
    }
}

#[test]
fn json_text_in_another_order_is_found_but_not_promised_to_stay() {
    let job = |steps: Value| json!({"name": "nightly-copy", "steps": steps.to_string()});
    for [a, b] in [[json!("a"), json!("b")], [json!({"run": "a"}), json!({"run": "b"})]] {
        let run = rename(&job(json!([a, b])), &job(json!([b, a])), &json!({}), &["plan", "--format", "json"]);
        let found = &run.json()["moves"][0];
        assert_eq!(found["to"], "job.new");
        assert!(found["confidence"] != "certain" || found["changes"] != json!([]), "{found}");
    }
}

#[test]
fn escaped_and_encoded_copies_of_a_secret_are_hidden() {
    let job = json!({
        "name": "nightly-copy",
        "password": "Tr0ub4dor&horse",
        "script": r#"echo '{"password":"Tr0ub4dor\u0026horse"}'"#,
        "url": "db://admin:Tr0ub4dor%26horse@db",
        "header": "Basic YWRtaW46VHIwdWI0ZG9yJmhvcnNl",
    });
    let run =
        rename(&job, &job, &json!({"password": true}), &["explain", "job.new"]).says("nightly-copy").says("header");
    assert!(!run.transcript().contains("Tr0ub4dor") && !run.transcript().contains("YWRtaW46"), "{}", run.transcript());
}
