//! Hints on the command line and in `.tfrekey.toml`.

use serde_json::json;

use crate::sandbox::{Case, Run, Sandbox, confidences, items};
use crate::states::mapping;

const NEEDS_HINT: &str = "aws-ec2-renamed-tags-need-hint";

fn plan(sandbox: &Sandbox, hints: &[&str]) -> Run {
    sandbox.on_files("plan", &[&["--format", "json"], hints].concat())
}

#[track_caller]
fn assert_settles(case: &str, run: Run) {
    assert_eq!(mapping(&run.exits(0).json()["moves"]), mapping(&Case::named(case).expected["moves"]));
}

#[test]
fn keys_for_instances_settle_their_volumes_and_attachments() {
    let sandbox = Sandbox::of(NEEDS_HINT);
    for keys in ["aws_instance.worker=red,blue,green", r#"aws_instance.worker=["red","blue","green"]"#] {
        let run = plan(&sandbox, &["--keys", keys]);
        assert_eq!(confidences(&run.json()), ["told"]);
        assert_settles(NEEDS_HINT, run);
    }
}

#[test]
fn the_settings_file_takes_the_same_hints() {
    let pairs = r#"pair = [['aws_instance.worker[0]', 'aws_instance.worker["red"]'], ['aws_instance.worker[1]', 'aws_instance.worker["blue"]'],
        { from = 'aws_instance.worker[2]', to = 'aws_instance.worker["green"]' }]"#;
    for settings in [
        "keys = ['aws_instance.worker=red,blue,green']",
        "[keys]\n'aws_instance.worker' = ['red', 'blue', 'green']",
        pairs,
    ] {
        let sandbox = Sandbox::of(NEEDS_HINT);
        sandbox.write(".tfrekey.toml", settings);
        assert_settles(NEEDS_HINT, plan(&sandbox, &[]));
    }
}

#[test]
fn the_suggested_flag_settles_its_group() {
    for case in ["all-identical", "some-identical", "frostmoln-driver-trap-and-spare-ips", NEEDS_HINT] {
        let sandbox = Sandbox::of(case);
        let report = plan(&sandbox, &[]).exits(2).json();
        let flag: Vec<&str> =
            items(&report["ambiguous"][0]["hint"]["arguments"]).map(|word| word.as_str().unwrap()).collect();
        assert_eq!(plan(&sandbox, &flag).json()["ambiguous"], json!([]), "{case}");
    }
}

#[test]
fn a_list_in_the_plan_is_suggested_but_not_assumed() {
    let sandbox = Sandbox::of(NEEDS_HINT);
    sandbox.edit_json("plan.json", |plan| {
        plan["variables"] = json!({"workers": {"value": [{"name": "red"}, {"name": "blue"}, {"name": "green"}]}})
    });
    let run = plan(&sandbox, &[]).exits(2).says("aws_instance.worker=red,blue,green").says("the order of var.workers");
    assert_eq!(run.json()["moves"], json!([]));
}

#[test]
fn keys_name_a_module_or_either_name_of_a_renamed_resource() {
    for case in ["module-carries-anonymous", "resource-renamed"] {
        let truth = mapping(&Case::named(case).expected["moves"]);
        let split = |address: String| {
            address
                .split_once('[')
                .map(|(name, rest)| (name.to_owned(), rest.split('"').nth(1).unwrap_or("").to_owned()))
                .unwrap()
        };
        let mut keys: Vec<String> = truth.values().map(|to| split(to.to_string()).1).collect();
        keys.dedup();
        let (from, to) = truth.first_key_value().unwrap();
        for name in [split(from.to_string()).0, split(to.to_string()).0] {
            let run = plan(&Sandbox::of(case), &["--keys", &format!("{name}={}", keys.join(","))]);
            assert_eq!(confidences(&run.json()), ["told"], "{}", run.stdout);
            assert_settles(case, run);
        }
    }
}

#[test]
fn match_and_ignore_settle_changed_values() {
    let sandbox = Sandbox::of("pool-mixed-change");
    for hint in [["--match", "terraform_data:input.name"], ["--ignore", "input.tier"]] {
        let run = plan(&sandbox, &hint);
        let node =
            items(&run.json()["moves"]).find(|found| found["from"] == "terraform_data.node[0]").cloned().unwrap();
        assert_eq!((&node["confidence"], &node["changes"]), (&json!("told"), &json!(["input.tier"])));
        assert_settles("pool-mixed-change", run);
    }
}

#[test]
fn only_narrows_the_moves_but_never_breaks_a_chain() {
    let report = plan(&Sandbox::of("f5-pool-refactor"), &["--only", "module.shop"]).exits(0).json();
    assert_eq!((items(&report["moves"]).count(), &report["destroyed"]), (4, &json!([])));
    let first = Case::named("reorder-swap-and-cycle").expected["moves"][3]["from"].as_str().unwrap().to_owned();
    plan(&Sandbox::of("reorder-swap-and-cycle"), &["--only", &first]).exits(1).says("make room");
}

#[test]
fn a_hint_that_the_names_contradict_is_a_doubt() {
    let run = plan(
        &Sandbox::of("pool-mixed-change"),
        &["--pair", "null_resource.login[0]", "null_resource.login[\"bravo\"]"],
    );
    run.exits(2).says("has the triggers.user of null_resource.login[\\\"delta\\\"], so the hint may be wrong");
}

#[test]
fn a_hint_that_matches_nothing_is_an_error_but_only_a_warning_in_the_file() {
    let sandbox = Sandbox::of(NEEDS_HINT);
    for (hint, advice) in [
        (&["--match", "tags.Nmae"][..], "Did you mean tags.Name?"),
        (&["--ignore", "aws_instanse:tags"], "Did you mean aws_instance?"),
        (&["--keys", "aws_instance.wroker=a,b,c"], "Did you mean aws_instance.worker?"),
        (&["--keys", "aws_instance.worker=red,green"], "had 3 instances"),
        (&["--keys", "aws_instance.worker=a,b,c"], "none of these keys"),
        (&["--only", "aws_instance.workers"], "Did you mean aws_instance.worker?"),
        (
            &["--pair", "aws_instance.worker[0]", "aws_instance.worker[\"rde\"]"],
            "Did you mean aws_instance.worker[\"red\"]?",
        ),
        (&["--pair", "aws_instance.worker[0]", "aws_ebs_volume.data[\"red\"]"], "different types"),
        (&["--pair", "aws_instance.worker[0]", "aws_instance.worker[red]"], "double quotes"),
    ] {
        plan(&sandbox, hint).exits(1).says(advice);
    }
    let sandbox = Sandbox::of("list-to-set");
    sandbox.write(".tfrekey.toml", "match = 'gone'\nonly = ['gone.too']\nkeys = ['gone.too=a']");
    assert_settles("list-to-set", plan(&sandbox, &[]).says("the setting `match` is not used"));
}

#[test]
fn a_stored_swap_is_not_made_again() {
    let sandbox = Sandbox::of("f5-count-shift-member-removed");
    sandbox.write(".tfrekey.toml", "pair = [['bigip_ltm_node.web[0]', 'bigip_ltm_node.web[1]'], ['bigip_ltm_node.web[1]', 'bigip_ltm_node.web[0]']]");
    assert_settles("f5-count-shift-member-removed", plan(&sandbox, &[]).says("as it is"));
}

#[test]
fn a_mistyped_setting_gets_the_nearest_name() {
    let sandbox = Sandbox::of("list-to-set");
    for (settings, advice) in [
        ("ignroe = []", "Did you mean ignore?"),
        ("allow = [{ patern = '*' }]", "Did you mean pattern?"),
        ("\nmatch = [", "line 2"),
        ("match = 3", "text in quotes"),
        ("format-version = 2", "Upgrade"),
    ] {
        sandbox.write("custom.toml", settings);
        plan(&sandbox, &["--config", "custom.toml"]).exits(1).says("custom.toml").says(advice);
    }
}
