//! What the library offers beyond its first release.

use serde_json::{Value, json};
use tfrekey::{Address, InstanceKey, Plan, find_moves};

use crate::sandbox::Case;

#[test]
fn an_address_gives_its_parts() {
    let address: Address = r#"module.a[2].module.b.pool_member.web["x\"y"]"#.parse().unwrap();
    assert_eq!(address.modules().collect::<Vec<_>>(), [("a", Some(InstanceKey::Index(2))), ("b", None)]);
    assert_eq!((address.resource_type(), address.name()), ("pool_member", "web"));
    assert_eq!(address.key(), Some(InstanceKey::Name("x\"y")));
    assert!(!address.is_data() && "data.a.b".parse::<Address>().unwrap().is_data());
}

#[test]
fn a_shift_comes_with_the_move_that_makes_room_and_an_order() {
    let case = Case::named("shift-in-place");
    let report = find_moves(&Plan::from_json(case.json("plan.json").to_string()).unwrap(), None).unwrap();
    let step = |from: u8, to: u8| [from, to].map(|index| format!("terraform_data.account[{index}]"));
    assert_eq!(json!(report.supporting_moves().collect::<Vec<_>>()), json!([step(1, 4)]));
    assert_eq!(json!(report.steps().collect::<Vec<_>>()), json!([step(1, 4), step(2, 1), step(3, 2)]));
}

#[test]
fn a_report_says_what_remains() {
    let change = |type_name: &str, actions: &[&str], before: Value, after: Value| {
        let change = json!({"actions": actions, "before": before, "after": after});
        json!({"mode": "managed", "type": type_name, "name": "x", "change": change})
    };
    let plan = json!({
        "format_version": "1.2",
        "errored": true,
        "resource_changes": [
            change("disk", &["delete", "create"], json!({"id": "1", "size": 1}), json!({"size": 2})),
            change("host", &["update"], json!({"id": "2", "size": 1}), json!({"id": "2", "size": 2})),
            change("queue", &["delete"], json!({"id": "3", "name": "orders-eu"}), Value::Null),
            change("queue_v2", &["create"], Value::Null, json!({"name": "orders-eu"})),
        ],
        "output_changes": {"url": {"actions": ["update"], "before": "a", "after": "b"}},
    });
    let report = find_moves(&Plan::from_json(plan.to_string()).unwrap(), None).unwrap();
    assert_eq!(json!([report.replaced(), report.updated()]), json!([["disk.x"], ["host.x"]]));
    assert_eq!(report.changed_outputs(), ["url"]);
    assert!(report.warnings().any(|warning| warning.contains("failed part of the way")));
    let (address, reason) = report.doubts().next().unwrap();
    assert!(address.to_string() == "queue.x" && reason.contains("queue_v2.x"), "{address} {reason}");
}
