//! The `.tf` files and the state's outputs as evidence.

use serde_json::{Value, json};

use crate::project::{Project, only_destroys};
use crate::sandbox::{FILES, items};

/// Applies `before`, and leaves `after` in its place, with its plan in `plan.json`.
fn refactored(before: &str, after: &str, module: &str) -> Project {
    let project = Project::new("terraform");
    project.write("unit/main.tf", module);
    project.refactor(before, after);
    project.init();
    project.plan();
    project
}

fn from_files(project: &Project, hints: &[&str]) -> Value {
    project.tfrekey(&[&["plan", "--format", "json"], &FILES[..], hints].concat()).json()
}

fn moves(report: &Value, resource: &str) -> Vec<String> {
    let moves = items(&report["moves"]).filter(|found| found["from"].as_str().unwrap().contains(resource));
    let key = |address: &Value| address.as_str().unwrap().split(['[', ']']).nth(1).unwrap().replace('"', "");
    moves
        .map(|found| format!("{} {} {}", key(&found["from"]), key(&found["to"]), found["confidence"].as_str().unwrap()))
        .collect()
}

const OLD_SERVERS: &str = r#"
resource "terraform_data" "server" {
  count = 3
  input = ["a", "b", "c"][count.index]
}
"#;
const NEW_SERVERS: &str = r#"
locals {
  next = { a = "b", b = "c", c = "a" }
}
resource "terraform_data" "server" {
  for_each = local.next
  input    = each.key
}
"#;

/// Each watch holds the next server's id, so that the same key is the wrong guess for all.
#[test]
fn a_reference_is_followed_however_it_is_written() {
    let watch = |head: &str, body: &str| format!("resource \"terraform_data\" \"watch\" {{\n  {head}\n  {body}\n}}\n");
    let before =
        OLD_SERVERS.to_owned() + &watch("count = 3", "input = terraform_data.server[(count.index + 1) % 3].id");
    let each = |input: &str| watch("for_each = local.next", &format!("input = {input}"));
    let local = |value: &str| format!("locals {{\n  ids = {value}\n}}\n");
    let module = "variable \"ids\" {}\nvariable \"next\" {}\noutput \"id\" { value = var.ids[var.next] }\n";
    let call = "module \"peer\" {\n  source = \"./unit\"\n  for_each = local.next\n  next = each.value\n  ids = local.ids\n}\n";
    let by_key = local("{ for key, server in terraform_data.server : key => server.id }");
    for after in [
        each("terraform_data.server[each.value].id"),
        each("local.ids[each.key]")
            + &local("{ for name, next in local.next : name => terraform_data.server[next].id }"),
        each("lookup(local.ids, \"${local.next[each.key]}\")") + &by_key,
        each("try(local.ids[each.value], null)")
            + &local("zipmap(keys(local.next), values(terraform_data.server)[*].id)"),
        each("module.peer[each.key].id") + call + &by_key,
        watch("for_each = local.ids", "input = each.value.id")
            + &local("{ for name, next in local.next : name => terraform_data.server[next] if name != \"z\" }"),
    ] {
        let project = refactored(&before, &(NEW_SERVERS.to_owned() + &after), module);
        assert_eq!(
            moves(&from_files(&project, &[]), "watch"),
            ["0 a certain", "1 b certain", "2 c certain"],
            "{after}"
        );
    }
}

#[test]
fn what_cannot_be_followed_stays_a_guess() {
    let watch = |head: &str, key: &str| {
        format!("resource \"terraform_data\" \"watch\" {{\n  {head}\n  input = local.ids[{key}]\n}}\n")
    };
    let ids = "locals {\n  ids = { for key, server in terraform_data.server : key => server.id }\n}\n";
    let project = refactored(
        &(OLD_SERVERS.to_owned() + ids + &watch("count = 3", "count.index")),
        &(NEW_SERVERS.to_owned() + ids + &watch("for_each = local.next", "lower(each.key)")),
        "",
    );
    assert_eq!(moves(&from_files(&project, &[]), "watch"), ["0 a likely", "1 b likely", "2 c likely"]);
}

fn counted(list: &str, blocks: &[(&str, &str)]) -> String {
    let block = |(name, body): &(&str, &str)| {
        format!("resource \"terraform_data\" \"{name}\" {{\n  count = length(local.names)\n  {body}\n}}\n")
    };
    format!("locals {{\n  names = {list}\n}}\n") + &blocks.iter().map(block).collect::<String>()
}

#[test]
fn a_value_from_the_index_belongs_to_the_position_whatever_it_looks_like() {
    let blocks = [(
        "subnet",
        "input = { tenant = local.names[count.index], range = cidrsubnet(\"10.0.0.0/16\", 4, count.index) }",
    )];
    let project = refactored(&counted(r#"["x", "y", "z"]"#, &blocks), &counted(r#"["y", "z"]"#, &blocks), "");
    project.tfrekey(&["apply", "--yes"]).exits(0).says("2 verified").says("input.tenant = \"x\"");
}

#[test]
fn a_reorder_shows_through_ignore_changes() {
    let blocks = [
        ("server", "input = local.names[count.index]\n  lifecycle { ignore_changes = [input] }"),
        ("record", "input = { name = local.names[count.index], to = terraform_data.server[count.index].id }"),
    ];
    let project = refactored(&counted(r#"["x", "y"]"#, &blocks), &counted(r#"["y", "x"]"#, &blocks), "");
    assert_eq!(moves(&from_files(&project, &[]), "server"), ["0 1 certain", "1 0 certain"]);
}

#[test]
fn a_trigger_that_changes_makes_the_move_uncertain() {
    let code = |head: &str, key: &str, name: &str, release: u8| {
        format!(
            "resource \"terraform_data\" \"config\" {{\n  {head}\n  input = {{ name = {name}, release = {release} }}\n}}\n\
             resource \"terraform_data\" \"app\" {{\n  {head}\n  input = {name}\n  \
             lifecycle {{ replace_triggered_by = [terraform_data.config[{key}]] }}\n}}\n"
        )
    };
    let before = code("count = 2", "count.index", r#"["a", "b"][count.index]"#, 1);
    for (release, confidence) in [(1, "certain"), (2, "likely")] {
        let project =
            refactored(&before, &code(r#"for_each = toset(["a", "b"])"#, "each.key", "each.key", release), "");
        assert_eq!(
            moves(&from_files(&project, &[]), "app"),
            [format!("0 a {confidence}"), format!("1 b {confidence}")]
        );
    }
}

#[test]
fn a_count_that_is_a_plain_number_is_no_list() {
    let code = |size: u8| {
        format!("locals {{\n  size = {size}\n}}\nresource \"terraform_data\" \"worker\" {{\n  count = local.size\n}}\n")
    };
    refactored(&code(3), &code(2), "").tfrekey(&["guard", "plan.json", "--allow", "destroy:*"]).exits(0);
    let list = |names| counted(names, &[("worker", "")]);
    let project = refactored(&list(r#"["x", "y", "z"]"#), &list(r#"["y", "z"]"#), "");
    project.tfrekey(&["guard", "plan.json", "--allow", "destroy:*"]).exits(2).says("index-shift");
}

#[test]
fn one_keys_hint_shifts_all_the_blocks_in_step() {
    let list = |names| counted(names, &[("password", ""), ("key", "")]);
    for (after, keys, expected) in [
        (r#"["y", "z"]"#, "-,y,z", &["1 0 told", "2 1 told"][..]),
        (r#"["y", "z"]"#, "-,0,1", &["1 0 told", "2 1 told"]),
        (r#"["z", "y", "x"]"#, "x,y,z", &["0 2 told", "2 0 told"]),
    ] {
        let project = refactored(&list(r#"["x", "y", "z"]"#), &list(after), "");
        let report = from_files(&project, &["--keys", &format!("terraform_data.password={keys}")]);
        assert_eq!([moves(&report, "password"), moves(&report, "key")], [expected; 2], "{keys}");
        assert_eq!((&report["ambiguous"], &report["doubts"]), (&json!([]), &json!([])));
    }
}

#[test]
fn an_output_in_the_state_says_whose_each_object_is() {
    let keys = |names| counted(names, &[("key", "")]);
    let zipped = "output \"keys\" { value = zipmap(local.names, terraform_data.key[*].id) }\n";
    let listed =
        "output \"keys\" { value = [for at, name in local.names : { name = name, id = terraform_data.key[at].id }] }\n";
    let keyed = |names: &str| format!("resource \"terraform_data\" \"key\" {{\n  for_each = toset({names})\n}}\n");
    let by_key = "output \"keys\" { value = { for name, key in terraform_data.key : name => key.id } }\n";
    for (output, after, created, destroyed) in [
        (listed, keyed(r#"["x", "y", "z"]"#), 0, 0),
        (zipped, keyed(r#"["w", "x", "z"]"#) + by_key, 1, 1),
        (zipped, keys(r#"["x", "y"]"#) + zipped, 0, 1),
    ] {
        let project = refactored(&(keys(r#"["z", "x", "y"]"#) + output), &after, "");
        let id_of_x = project.pull()["resources"][0]["instances"][1]["attributes"]["id"].clone();
        project.tfrekey(&["apply", "--yes"]).exits(0).says("verified: output keys");
        let mut expected = only_destroys(destroyed);
        expected["create"] = json!(created);
        assert_eq!(project.counts(), expected);
        // Terraform lists indexes and keys of one resource in no fixed order.
        let (state, key_of_x) = (project.pull(), if after.contains("for_each") { json!("x") } else { json!(0) });
        let mut instances = state["resources"][0]["instances"].as_array().unwrap().iter();
        assert_eq!(instances.find(|instance| instance["index_key"] == key_of_x).unwrap()["attributes"]["id"], id_of_x);
    }
}

#[test]
fn outputs_that_only_rotate_are_not_turned_back() {
    let code = |current: u8| {
        format!(
            "resource \"terraform_data\" \"key\" {{\n  count = 2\n}}\n\
             output \"keys\" {{ value = {{ current = terraform_data.key[{current}].id, previous = terraform_data.key[1 - {current}].id }} }}\n"
        )
    };
    let project = refactored(&code(0), &code(1), "");
    let state = project.pull();
    project.tfrekey(&["apply", "--yes"]);
    assert_eq!(project.pull(), state);
}
