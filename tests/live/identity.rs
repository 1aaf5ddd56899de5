//! Who is who, where only the `.tf` files, the variables or the old code say what a value is.

use serde_json::Value;

use crate::project::Project;
use crate::sandbox::{Run, STATE, items};

/// The old code is applied and committed, and the new code is in its place.
fn refactored(old: &str, new: &str) -> Project {
    let project = Project::new("terraform");
    project
        .write("server/main.tf", "variable \"value\" {}\nresource \"terraform_data\" \"db\" { input = var.value }\n");
    project.deploy(old);
    project.write("main.tf", new);
    project
}

/// `block` goes from `count` to `for_each`. `ITEM` in it is the item, `INDEX` its position, and `EACH` the repetition.
fn converted(block: &str, key: &str, old_items: &str, new_items: &str) -> Project {
    let code = |items: &str, repetition: &str, item: &str, index: &str| {
        let block = block.replace("EACH", repetition).replace("ITEM", item).replace("INDEX", index);
        format!("variable \"servers\" {{ default = {items} }}\n{block}\n")
    };
    let for_each = format!("for_each = {{ for server in var.servers : server.{key} => server }}");
    refactored(
        &code(old_items, "count = length(var.servers)", "var.servers[count.index]", "count.index"),
        &code(new_items, &for_each, "each.value", "index(var.servers, each.value)"),
    )
}

fn resource(arguments: &str) -> String {
    format!("resource \"terraform_data\" \"db\" {{\n EACH\n {arguments}\n}}")
}

fn plan(project: &Project, more: &[&str]) -> Run {
    project.tfrekey(&[&["plan", "--format=json"], more].concat())
}

/// Each move by its keys and its confidence, as in `0>web verified`.
fn moves(run: Run) -> Vec<String> {
    let key = |address: &Value| address.as_str().unwrap().split(['[', ']']).nth(1).unwrap().replace('"', "");
    let line = |found: &Value| {
        format!("{}>{} {}", key(&found["from"]), key(&found["to"]), found["confidence"].as_str().unwrap())
    };
    items(&run.json()["moves"]).map(line).collect()
}

const SIZES: &str = r#"[{ name = "web", size = "small" }, { name = "db", size = "large" }]"#;
const TRADED_SIZES: &str = r#"[{ name = "web", size = "large" }, { name = "db", size = "small" }]"#;

#[test]
fn a_size_is_a_setting_under_any_attribute() {
    for block in [
        resource("input = ITEM.size"),
        resource(r#"input = { machine = upper("t3.${lookup(ITEM, "size", "small")}") }"#),
        "module \"server\" {\n source = \"./server\"\n EACH\n value = ITEM[\"size\"]\n}".into(),
    ] {
        let project = converted(&block, "name", SIZES, TRADED_SIZES);
        assert_eq!(moves(plan(&project, &["--no-history"]).exits(2)), ["0>db likely", "1>web likely"], "{block}");
        assert_eq!(moves(plan(&project, &[]).exits(0)), ["0>web verified", "1>db verified"], "{block}");
    }
}

#[test]
fn a_saved_plan_shows_that_a_value_is_a_size_without_the_code() {
    let counted = |items: &str| {
        let block = resource("input = var.servers[count.index].size").replace("EACH", "count = length(var.servers)");
        format!("variable \"servers\" {{ default = {items} }}\n{block}\n")
    };
    for (project, status) in [
        (converted(&resource("input = ITEM.size"), "name", SIZES, TRADED_SIZES), 2),
        (refactored(&counted(SIZES), &counted(TRADED_SIZES)), 0),
    ] {
        project.plan();
        std::fs::remove_file(project.path("main.tf")).unwrap();
        let found = moves(plan(&project, &["--plan", "plan.json"]).exits(status));
        assert!(found.iter().all(|line| line.ends_with("likely")), "{found:?}");
    }
}

#[test]
fn a_collection_is_called_after_its_items_and_not_after_its_keys() {
    for (name, status) in [("size_by_name", 2), ("cidr_by_zone", 0)] {
        let code = |values: &str, repetition: &str, key: &str| {
            let block = resource(&format!("input = local.{name}[{key}]")).replace("EACH", repetition);
            format!("locals {{ {name} = {values} }}\n{block}\n")
        };
        let project = refactored(
            &code(r#"["one", "two"]"#, "count = 2", "count.index"),
            &code(r#"{ p = "two", q = "one" }"#, r#"for_each = toset(["p", "q"])"#, "each.key"),
        );
        plan(&project, &["--no-history"]).exits(status);
    }
}

#[test]
fn ignore_changes_does_not_hide_a_newcomer() {
    let tenants = |id: &str, owner: &str| {
        format!(
            r#"[{{ id = "t1", owner = "acme", port = 5001, ip = "10.0.0.1" }},
                {{ id = "{id}", owner = "{owner}", port = 5002, ip = "10.0.0.2" }}]"#
        )
    };
    for (kept, ignored) in [("port", "[input]"), ("ip", "all")] {
        let arguments = format!(
            "input = {{ owner = ITEM.owner }}\n triggers_replace = ITEM.{kept}\n lifecycle {{ ignore_changes = {ignored} }}"
        );
        let project = converted(&resource(&arguments), "id", &tenants("t2", "globex"), &tenants("t3", "initech"));
        let run = plan(&project, &["--no-history"]).exits(2).says("under ignore_changes");
        assert_eq!(moves(run), ["0>t1 verified", "1>t3 likely"]);
    }
}

#[test]
fn a_value_that_has_drifted_under_ignore_changes_is_no_doubt_beside_a_name() {
    let servers = |script: &str| {
        format!(r#"[{{ id = "p", name = "web", script = "a" }}, {{ id = "q", name = "db", script = "{script}" }}]"#)
    };
    let arguments = "input = { name = ITEM.name }\n triggers_replace = ITEM.script\n lifecycle { ignore_changes = [triggers_replace] }";
    let project = converted(&resource(arguments), "id", &servers("b"), &servers("c"));
    assert_eq!(moves(plan(&project, &["--no-history"]).exits(0)), ["0>p verified", "1>q verified"]);
}

#[test]
fn a_step_under_another_key_does_not_inherit_an_object_for_its_version() {
    let code = |key: &str| {
        resource("triggers_replace = each.value").replace("EACH", &format!("for_each = {{ {key} = \"v1\" }}"))
    };
    let project = refactored(&code("seed"), &code("warm"));
    assert_eq!(moves(plan(&project, &[]).exits(2)), ["seed>warm likely"]);
}

#[test]
fn a_hint_that_the_names_contradict_is_followed_only_if_the_user_insists() {
    let project = converted(&resource("input = ITEM"), "name", SIZES, SIZES);
    let apply =
        |more: &[&str]| project.tfrekey(&[&["apply", "--yes", "--keys=terraform_data.db=db,web"], more].concat());
    apply(&[]).exits(2).says("so the hint may be wrong");
    apply(&["--accept-doubt"]).exits(0);
    let state = project.json(STATE);
    let db = items(&state["resources"][0]["instances"]).find(|instance| instance["index_key"] == "db").unwrap();
    assert_eq!(db["attributes"]["input"]["value"]["name"], "web");
}

#[test]
fn the_old_list_explains_a_value_that_passes_to_another_member() {
    let medals = |first: &str, second: &str| {
        format!(r#"[{{ name = "acme", medal = "{first}" }}, {{ name = "zeta", medal = "{second}" }}]"#)
    };
    let blocks = resource("input = ITEM.medal") + "\n" + &resource("").replace("\"db\"", "\"key\"");
    for (first, second) in [("silver", "gold"), ("silver", "bronze")] {
        let project = converted(&blocks, "name", &medals("bronze", "silver"), &medals(first, second));
        assert_eq!(moves(plan(&project, &[]).exits(0)), ["0>acme verified", "1>zeta verified"].repeat(2), "{second}");
    }
}

#[test]
fn the_old_list_shows_that_a_newcomer_has_only_a_leavers_index_or_port() {
    let servers = |key: &str, name: &str| {
        format!(r#"[{{ key = "p", name = "acme", port = 80 }}, {{ key = "{key}", name = "{name}", port = 81 }}]"#)
    };
    for passed_on in [r#""db-${INDEX}""#, "ITEM.port"] {
        let block = resource(&format!("input = {{ name = ITEM.name, tag = {passed_on} }}"));
        let project = converted(&block, "key", &servers("q", "globex"), &servers("r", "initech"));
        assert_eq!(moves(plan(&project, &[]).exits(0)), ["0>p verified"], "{passed_on}");
    }
}

#[test]
fn a_tag_that_is_made_from_the_position_does_not_make_a_newcomer_the_leaver() {
    let code = |last: &str| {
        let input = r#"{ endpoint = "/Common/${each.key}", tag = "account-${index(local.names, each.key)}" }"#;
        format!(
            "locals {{ names = [\"shop\", \"billing\", \"{last}\"] }}\n\
             resource \"terraform_data\" \"account\" {{\n  for_each = toset(local.names)\n  input = {input}\n}}\n"
        )
    };
    assert!(moves(plan(&refactored(&code("users"), &code("orders")), &[]).exits(0)).is_empty());
}

#[test]
fn a_renamed_block_that_changes_is_known_by_its_referrer() {
    let code = |name: &str, label: &str| {
        format!(
            "resource \"terraform_data\" \"{name}\" {{ input = {{ run = \"v1\", size = \"{label}\" }} }}\n\
             resource \"terraform_data\" \"app\" {{ triggers_replace = terraform_data.{name}.id }}\n"
        )
    };
    let report = plan(&refactored(&code("old", "small"), &code("new", "large")), &[]).exits(0).json();
    assert_eq!(report["moves"][0]["confidence"], "verified");
}
