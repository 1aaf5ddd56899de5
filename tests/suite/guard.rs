//! `tfrekey guard`

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::sandbox::{Case, Run, STATE, Sandbox, items};
use crate::sketch::Sketch;
use crate::snapshot;
use crate::states::{address, mapping};

fn guard(sandbox: &Sandbox, more: &[&str]) -> Run {
    sandbox.tfrekey(&[&["guard", "plan.json"], more].concat())
}

/// How many findings of each kind reject the plan.
fn rejected(sandbox: &Sandbox, more: &[&str]) -> Value {
    let verdict = guard(sandbox, &[&["--format", "json"], more].concat()).json();
    let mut kinds = BTreeMap::<&str, usize>::new();
    for finding in items(&verdict["findings"]).filter(|finding| finding["allowed"] == false) {
        *kinds.entry(finding["kind"].as_str().unwrap()).or_default() += 1;
    }
    assert_eq!(verdict["verdict"], if kinds.is_empty() { "pass" } else { "fail" });
    json!(kinds)
}

#[test]
fn every_harmful_plan_is_rejected_with_its_exact_moves() {
    for case in Case::all() {
        let sandbox = Sandbox::of(&case.name);
        let is_harmless = ["no-op", "upsize-ladder-in-place"].contains(&case.name.as_str());
        let run = guard(&sandbox, &[]).exits(if is_harmless { 0 } else { 2 });
        assert!(run.stdout.starts_with(if is_harmless { "PASS " } else { "FAIL " }));
        let verdict = guard(&sandbox, &["--format", "json", "--state", STATE]).json();
        let fixes = mapping(&items(&verdict["findings"]).flat_map(|finding| items(&finding["fix"])).cloned().collect());
        for expected in items(&case.expected["moves"]).filter(|expected| expected["evidence"] == "attributes") {
            assert_eq!(fixes.get(&address(&expected["from"])), Some(&address(&expected["to"])), "{}", case.name);
        }
    }
}

#[test]
fn each_kind_is_told_from_the_others() {
    for (case, kinds) in [
        ("plain-destroy", json!({"destroy": 2})),
        ("pool-mixed-change", json!({"missing-move": 12, "destroy": 4})),
        ("one-removed-one-added", json!({"missing-move": 3, "destroy": 1})),
        ("trap-last-pair-left", json!({"destroy": 4})),
        ("all-identical", json!({"missing-move": 3})),
        ("gcp-multizone-groups-renamed", json!({"missing-move": 6})),
        ("shift-in-place", json!({"index-shift": 2, "destroy": 1})),
        ("moved-blocks-swap-in-place", json!({"identity-swap": 2})),
        ("prevent-destroy-errored-plan", json!({"incomplete-plan": 1, "missing-move": 3})),
    ] {
        assert_eq!(rejected(&Sandbox::of(case), &[]), kinds, "{case}");
    }
    guard(&Sandbox::of("shift-in-place"), &[])
        .says("They are destroyed:\n  terraform_data.account[1]")
        .says("tfrekey apply");
    guard(&Sandbox::of("wrong-moved-blocks"), &[]).says("A moved block is wrong").says("main.tf:");
}

#[test]
fn the_fix_comes_first_and_each_thing_is_said_once() {
    let cases = [
        "wrong-moved-blocks",
        "pool-mixed-change",
        "shift-middle-removed",
        "module-count-to-for-each",
        "all-identical",
    ];
    for case in cases {
        let sandbox = Sandbox::new();
        sandbox.copy(&Sandbox::of(case).path(""), "my env");
        let run = |format| sandbox.tfrekey(&["guard", "my env/plan.json", "--format", format]).exits(2);
        let text = run("text").stdout;
        let (_, findings) = text.split_once("\n[").unwrap();
        for finding in items(&run("json").json()["findings"]) {
            assert!(findings.contains(finding["address"].as_str().unwrap()), "{finding} is not in:\n{text}");
        }
        snapshot(&format!("guard-{case}"), &format!("{text}\n{}", run("markdown").stdout));
    }
}

#[test]
fn keys_that_go_back_to_indexes_suggest_a_stale_branch_first() {
    let (back, forth) = (Sandbox::of("for-each-to-count"), Sandbox::of("list-to-set"));
    for arguments in [
        &["guard", "plan.json"][..],
        &["guard", "plan.json", "--format", "markdown"],
        &["plan", "--plan", "plan.json"],
        &["plan", "--plan", "plan.json", "--format", "markdown"],
        &["apply", "--plan", "plan.json", "--state", STATE],
    ] {
        let text = back.tfrekey(arguments).stdout;
        assert!(text.find("may be stale").expect(&text) < text.find('[').unwrap(), "{text}");
        assert!(!forth.tfrekey(arguments).transcript().contains("stale"));
    }
    back.on_files("apply", &[]).says("only if this branch is up to date");
    back.on_files("plan", &["--format", "moved"]).exits(0).says("may be stale");
}

#[test]
fn allowing_destroys_does_not_allow_a_forgotten_move() {
    for (case, code) in [
        ("plain-destroy", 0),
        ("f5-pool-refactor", 2),
        ("all-identical", 2),
        ("shift-in-place", 2),
        ("prevent-destroy-errored-plan", 2),
    ] {
        for pattern in ["destroy:*", "*"] {
            guard(&Sandbox::of(case), &["--allow", pattern]).exits(code);
        }
    }
    let sandbox = Sandbox::of("plain-destroy");
    guard(&sandbox, &["--allow", "destroy:*", "--max-destroy", "2"]).exits(0);
    guard(&sandbox, &["--allow", "destroy:*", "--max-destroy", "1"]).exits(2).says("the limit is 1");
    guard(&sandbox, &["--allow", "destory:*"]).exits(1).says("Did you mean destroy?");
    sandbox.write(".tfrekey.toml", "[[allow]]\nkind = 'destroy'\npattern = '*'\nreason = 'retired in May'");
    let run = guard(&sandbox, &[]).exits(0).says("[destroy, allowed: retired in May]");
    assert!(!run.stdout.to_lowercase().contains("fail"));
}

#[test]
fn among_many_allowances_the_first_that_covers_gives_the_reason() {
    let sandbox = rekeyed(["ab", "b", "abc", "c"].map(String::from).into_iter());
    let patterns = ["t.a[9]", "t.a[2]", r#"*"a*"]"#, "t.*[1]", "t.a[2]", "u.*", "*"];
    let allow = patterns
        .iter()
        .enumerate()
        .map(|(at, pattern)| format!("[[allow]]\nkind = 'missing-move'\npattern = '{pattern}'\nreason = '{at}'\n"));
    sandbox.write(".tfrekey.toml", allow.collect::<String>());
    let verdict = guard(&sandbox, &["--format", "json"]).exits(0).json();
    assert_eq!(items(&verdict["findings"]).map(|found| &found["reason"]).collect::<Vec<_>>(), ["2", "3", "1", "6"]);
}

#[test]
fn a_hint_improves_a_fix_but_hides_nothing() {
    let sandbox = Sandbox::of("shift-in-place");
    for settings in ["ignore = ['input']", "only = ['terraform_data.account[0]']"] {
        sandbox.write(".tfrekey.toml", settings);
        assert_eq!(rejected(&sandbox, &["--allow", "*"]), json!({"index-shift": 2}));
    }
    let sandbox = Sandbox::of("aws-ec2-renamed-tags-need-hint");
    sandbox.write(".tfrekey.toml", "keys = ['aws_instance.worker=red,green,blue']");
    assert_eq!(guard(&sandbox, &[]).exits(2).stdout.matches("moved {").count(), 9);
}

#[test]
fn an_old_plan_s_bare_address_has_a_fix_only_with_the_state() {
    let sandbox = Sandbox::of("f5-pool-refactor-tf012");
    let fixes =
        |more| items(&guard(&sandbox, more).json()["findings"]).flat_map(|finding| items(&finding["fix"])).count();
    assert_eq!((fixes(&["--format", "json"]), fixes(&["--format", "json", "--state", STATE])), (6, 8));
    guard(&sandbox, &[]).says("Add --state");
}

fn plan_of(changes: &[Value], more: &Value) -> Sandbox {
    let mut plan = json!({"format_version": "1.2", "planned_values": {}, "resource_changes": changes});
    plan.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let sandbox = Sandbox::new();
    sandbox.write("plan.json", plan.to_string());
    sandbox
}

fn change(actions: &[&str], (field, value): (&str, &str)) -> Value {
    let body = json!({"actions": actions, "before": {"size": 1}, "after": {"size": 2}, "replace_paths": [["size"]]});
    json!({"mode": "managed", "type": "t", "name": "a", "change": body, field: value})
}

#[test]
fn harmless_plans_pass() {
    guard(&plan_of(&[], &json!({"resource_changes": null})), &[]).exits(0);
    guard(&plan_of(&[change(&["no-op"], ("previous_address", "t.b"))], &json!({})), &[]).exits(0);
    guard(&plan_of(&[change(&["delete"], ("deposed", "deadbeef"))], &json!({})), &[])
        .exits(0)
        .says("[note] a deposed object");
    guard(&plan_of(&[change(&["forget"], ("address", "t.a"))], &json!({})), &[])
        .exits(0)
        .says("[note] t.a is removed from the state");
}

#[test]
fn a_replacement_names_its_cause() {
    for (reason, heading, cause) in [
        ("replace_because_cannot_update", "An argument changed", "size forces"),
        ("replace_by_request", "was told to replace", "-replace"),
        ("replace_because_tainted", "was told to replace", "tainted"),
    ] {
        guard(&plan_of(&[change(&["create", "delete"], ("action_reason", reason))], &json!({})), &[])
            .exits(2)
            .says(heading)
            .says("t.a is replaced")
            .says(cause);
    }
}

#[test]
fn importing_what_is_destroyed_is_a_missing_move() {
    let instance = |name, change| json!({"mode": "managed", "type": "t", "name": name, "change": change});
    let delete = instance("old", json!({"actions": ["delete"], "before": {"id": "7"}}));
    let import = instance(
        "new",
        json!({"actions": ["no-op"], "before": {"id": "7"}, "after": {"id": "7"}, "importing": {"id": "7"}}),
    );
    assert_eq!(rejected(&plan_of(&[delete, import], &json!({})), &["--allow", "*"]), json!({"missing-move": 1}));
}

#[test]
fn it_fails_closed() {
    for partial in [json!({"complete": false}), json!({"errored": true}), json!({"deferred_changes": [{}]})] {
        let sandbox = plan_of(&[], &partial);
        assert_eq!(rejected(&sandbox, &["--allow", "*"]), json!({"incomplete-plan": 1}));
        guard(&sandbox, &["--allow", "incomplete-plan:*"]).exits(0);
    }
    guard(&plan_of(&[change(&["vanish"], ("address", "t.a"))], &json!({})), &[]).exits(1).says("vanish");
    guard(&plan_of(&[change(&["delete"], ("mode", "novel"))], &json!({})), &[]).exits(1).says("unknown mode");
    guard(&plan_of(&[], &json!({"format_version": "2.0"})), &[]).exits(1).says("format 2.0");
    assert_eq!(guard(&plan_of(&[], &json!({})), &["missing.json"]).exits(1).stdout, "");
}

#[test]
fn several_plans_each_have_their_own_code_and_settings() {
    let sandbox = Sandbox::new();
    for (folder, case) in [("a", "plain-destroy"), ("b", "list-to-set")] {
        sandbox.copy(&Sandbox::of(case).path(""), folder);
    }
    sandbox.write("a/.tfrekey.toml", "allow = ['destroy:*']");
    let verdict = sandbox.tfrekey(&["guard", "--format", "json", "a/plan.json", "b/plan.json"]).exits(2).json();
    let origin = |finding: &Value| json!([finding["plan"], finding["file"], finding["allowed"]]);
    let mut origins: Vec<Value> = items(&verdict["findings"]).map(origin).collect();
    origins.dedup();
    assert_eq!(origins, [json!(["a/plan.json", "a/main.tf", true]), json!(["b/plan.json", "b/main.tf", false])]);
}

#[test]
fn an_annotation_s_path_starts_at_the_repository_s_root() {
    let mut sandbox = Sandbox::new();
    sandbox.copy(&Sandbox::of("list-to-set").path(""), "clone/infra");
    sandbox.variables.push(("GITHUB_WORKSPACE", sandbox.path("").to_str().unwrap().into()));
    let annotate = || {
        let mut command = sandbox.command(crate::sandbox::TFREKEY, &["guard", "--format", "github", "plan.json"]);
        Run::of(command.current_dir(sandbox.path("clone/infra")).spawn().unwrap()).exits(2)
    };
    annotate().says("::error file=clone/infra/main.tf,");
    sandbox.write("clone/.git/HEAD", "");
    annotate().says("::error file=infra/main.tf,");
}

fn sarif_results(run: &Run) -> Vec<Value> {
    let log = run.json();
    let (run, driver) = (&log["runs"][0], &log["runs"][0]["tool"]["driver"]);
    assert_eq!(log["version"], "2.1.0");
    for result in items(&run["results"]) {
        assert!(items(&driver["rules"]).any(|rule| rule["id"] == result["ruleId"] && rule["help"]["text"].is_string()));
    }
    items(&run["results"]).cloned().collect()
}

fn sarif_position(result: &Value) -> (&str, u64) {
    let location = &result["locations"][0]["physicalLocation"];
    (location["artifactLocation"]["uri"].as_str().unwrap(), location["region"]["startLine"].as_u64().unwrap())
}

#[test]
fn sarif_places_each_finding_in_the_repository_and_knows_it_again() {
    let sandbox = Sandbox::new();
    sandbox.copy(&Sandbox::of("one-removed-one-added").path(""), "é #1");
    sandbox.write(".git/HEAD", "");
    sandbox.write("é #1/.tfrekey.toml", "allow = [{ pattern = '*', reason = 'retired' }]");
    let results = || {
        let mut command = sandbox.command(crate::sandbox::TFREKEY, &["guard", "--format", "sarif", "plan.json"]);
        sarif_results(&Run::of(command.current_dir(sandbox.path("é #1")).spawn().unwrap()).exits(2))
    };
    let before = results();
    sandbox.write("é #1/main.tf", format!("\n{}", sandbox.read("é #1/main.tf")));
    for (old, new) in before.iter().zip(results()) {
        assert_eq!(sarif_position(&new), ("%C3%A9%20%231/main.tf", sarif_position(old).1 + 1));
        assert_eq!(old["partialFingerprints"], new["partialFingerprints"]);
        assert_eq!(
            before.iter().filter(|result| result["partialFingerprints"] == old["partialFingerprints"]).count(),
            1
        );
    }
    let standing =
        |result: &Value| json!([result["ruleId"], result["level"], result["suppressions"][0]["justification"]]);
    let mut standings: Vec<Value> = before.iter().map(standing).collect();
    standings.dedup();
    assert_eq!(standings, [json!(["missing-move", "error", null]), json!(["destroy", "note", "retired"])]);
}

#[test]
fn sarif_has_a_location_without_a_block_and_keeps_keys_as_text() {
    let results = |sandbox: &Sandbox| sarif_results(&guard(sandbox, &["--format", "sarif"]));
    assert_eq!(sarif_position(&results(&Sandbox::of("prevent-destroy-errored-plan"))[0]), ("main.tf", 1));
    assert!(results(&Sandbox::of("no-op")).is_empty());
    let result = &results(&rekeyed(["[a](b) {0}".into()].into_iter()))[0];
    assert_eq!(sarif_position(result), ("plan.json", 1));
    assert!(result["message"]["text"].as_str().unwrap().contains(r#"t.a["[a]\u0028b) {{0}}"]"#), "{result}");
}

#[cfg(unix)]
#[test]
fn the_atlantis_recipe_leaves_no_rejected_plan_to_apply() {
    let page = std::fs::read_to_string(crate::sandbox::repository().join("docs/ci.md")).unwrap();
    let step = page.split("## Atlantis").nth(1).unwrap().split("- run: ").nth(1).unwrap().lines().next().unwrap();
    let step = step.replace("tfrekey", "\"$0\"");
    for (case, shown, passes) in
        [("plain-destroy", "plan.json", true), ("list-to-set", "plan.json", false), ("plain-destroy", "main.tf", false)]
    {
        let mut sandbox = Sandbox::of(case);
        sandbox.write("default.tfplan", "");
        sandbox.variables.extend([("PLANFILE", "default.tfplan".into()), ("SHOWFILE", shown.into())]);
        sandbox.run("sh", &["-c", &step, crate::sandbox::TFREKEY]).exits(i32::from(!passes));
        assert_eq!(sandbox.path("default.tfplan").exists(), passes, "{case} {shown}");
    }
}

#[test]
fn every_format_keeps_hostile_keys_as_text() {
    let mut sandbox = Sandbox::of("hostile-keys");
    sandbox.variables.push(("GITHUB_STEP_SUMMARY", "summary.md".into()));
    for format in ["text", "json", "markdown", "github", "junit"] {
        snapshot(&format!("guard-{format}"), &guard(&sandbox, &["--format", format]).exits(2).stdout);
    }
    assert_eq!(sandbox.read("summary.md").trim(), guard(&sandbox, &["--format", "markdown"]).stdout.trim());
}

fn rekeyed(keys: impl Iterator<Item = String>) -> Sandbox {
    let instance =
        |key: Value, change| json!({"mode": "managed", "type": "t", "name": "a", "index": key, "change": change});
    let pair = |(index, key): (usize, String)| {
        let (delete, create) = (
            json!({"actions": ["delete"], "before": {"name": key}}),
            json!({"actions": ["create"], "after": {"name": key}}),
        );
        [instance(json!(index), delete), instance(json!(key), create)]
    };
    plan_of(&keys.enumerate().flat_map(pair).collect::<Vec<_>>(), &json!({}))
}

#[test]
fn no_key_starts_a_command_or_leaves_its_element() {
    let keys = ["\n::error::x", "##[error]x", "]]></failure><a b=\"", "```\n<script>", "\u{1b}[2J\u{fffe}"];
    let sandbox = rekeyed(keys.map(String::from).into_iter());
    let log = guard(&sandbox, &["--format", "github"]).stdout;
    assert!(
        log.lines().filter(|line| line.trim_start().starts_with("::")).count() == 1 && !log.contains("##["),
        "{log}"
    );

    let xml = guard(&sandbox, &["--format", "junit"]).stdout;
    let document = roxmltree::Document::parse(&xml).unwrap();
    let failures: Vec<_> = document.descendants().filter(|node| node.has_tag_name("failure")).collect();
    assert_eq!((failures.len(), document.root_element().attribute("failures")), (5, Some("5")));
    assert!(failures[2].text().unwrap().contains(r#"t.a["]]></failure><a b=\""]"#));
}

#[test]
fn a_huge_comment_still_fits_and_never_shows_half_a_fix() {
    let comment = guard(&rekeyed((0..2000).map(|index| format!("member-{index}"))), &["--format", "markdown"]).stdout;
    assert!(
        comment.len() < 32_768
            && comment.contains("--format moved")
            && !comment.contains("moved {")
            && comment.contains("did not fit")
    );
}

/// The plan for some lines in the notation of `tests/rules/`.
fn sketched(lines: &str) -> Sandbox {
    let (mut sketch, sandbox) = (Sketch::default(), Sandbox::new());
    for (kind, line) in lines.lines().map(|line| line.trim().split_once(' ').unwrap()) {
        assert!(sketch.add(kind, line));
    }
    sandbox.write("plan.json", sketch.plan().to_string());
    sandbox
}

/// The indented lines after the one that has these words.
fn printed_after(run: &Run, words: &str) -> String {
    let lines = run.stdout.lines().skip_while(|line| !line.contains(words)).skip(1);
    let found: Vec<&str> = lines.take_while(|line| line.starts_with("  ")).collect();
    assert!(!found.is_empty(), "{}", run.stdout);
    found.join("\n")
}

const SWAPPED_BY_BLOCKS: &str = "old u.key[0,1]
    old t.user[ann,bob] name=ann,bob key=~u.key[1],~u.key[0]
    new u.key[ann,bob]
    mark u.key[ann,bob] moved=u.key[0],u.key[1]
    new t.user[ann,bob] name=ann,bob key=@u.key";

#[test]
fn blocks_that_swap_alike_objects_between_their_holders_are_an_identity_swap() {
    let sandbox = sketched(SWAPPED_BY_BLOCKS);
    assert_eq!(rejected(&sandbox, &["--allow", "*"]), json!({"identity-swap": 2}));
    guard(&sandbox, &[]).says(r#"u.key[0] is sent to u.key["ann"] by a moved block"#);
    guard(&sketched(&SWAPPED_BY_BLOCKS.replace("moved=u.key[0],u.key[1]", "moved=u.key[1],u.key[0]")), &[]).exits(0);
}

#[cfg(unix)]
#[test]
fn what_is_printed_lets_every_kind_of_finding_through() {
    let awkward = |key: &str| {
        let change = json!({"actions": ["delete"], "before": {"name": key}});
        json!({"mode": "managed", "type": "t", "name": "a", "index": key, "change": change})
    };
    let plans = [
        plan_of(&[], &json!({"complete": false})),
        sketched(SWAPPED_BY_BLOCKS),
        sketched("old t.db[0,1,2] size=1\nnew t.db[0,1] size=1"),
        sketched("old t.db[0,1] size=1\nnew t.db[p,q] size=1"),
        sketched("old t.db[0,1] name=ann,bob size=1\nnew t.db[ann,bob] name=ann,bob size=2"),
        sketched("old t.queue name=orders\nnew u.queue title=orders"),
        sketched("old t.a name=ann\nnew t.b name=ann\nmark t.b import=t.a"),
        sketched("old t.db size!=1\nnew t.db size!=2\nold u.gone[a,b] name=a,b"),
        plan_of(&["it's", "a\"b\\", "${x} $y", "\n\u{1b}é😀", "##[error]", "a:*"].map(awkward), &json!({})),
    ];
    let mut kinds = BTreeMap::new();
    for sandbox in plans {
        kinds.extend(rejected(&sandbox, &[]).as_object().unwrap().clone());
        let flags = printed_after(&guard(&sandbox, &[]).exits(2), "to the guard's command");
        sandbox.run("sh", &["-c", &format!("tfrekey guard plan.json {flags}")]).exits(0);
        for (start, end) in [("", ""), ("[[allow]]\npattern = 'x.y'\n", ""), ("allow = [\n'x.y',\n", "\n]")] {
            sandbox.write(".tfrekey.toml", format!("{start}{end}"));
            let place = if end.is_empty() { "the end of .tfrekey.toml" } else { "`allow` list in .tfrekey.toml" };
            let settings = printed_after(&guard(&sandbox, &[]).exits(2), place);
            sandbox.write(".tfrekey.toml", format!("{start}{settings}{end}"));
            guard(&sandbox, &[]).exits(0);
        }
    }
    let all = ["destroy", "identity-swap", "incomplete-plan", "index-shift", "missing-move", "replace"];
    assert_eq!(kinds.into_keys().collect::<Vec<_>>(), all);
}

#[test]
fn the_allowance_for_real_removals_lets_nothing_else_through() {
    let sandbox = Sandbox::of("pool-mixed-change");
    sandbox.write(".tfrekey.toml", printed_after(&guard(&sandbox, &[]), "If you intend these removals"));
    assert_eq!(rejected(&sandbox, &[]), json!({"missing-move": 12}));
    assert!(!guard(&Sandbox::of("list-to-set"), &[]).exits(2).stdout.contains("allow"));
    let sandbox = Sandbox::of("plain-destroy");
    guard(&sandbox, &["--allow=*", "--max-destroy=1"]).says("`--max-destroy 2`").says("`max-destroy = 2`");
    sandbox.write(".tfrekey.toml", "max-destroy = 2");
    guard(&sandbox, &["--allow=*"]).exits(0);
}

#[test]
fn a_lone_object_without_a_name_gets_a_block_only_from_a_hint() {
    let sandbox = sketched("old t.legacy length=16\nnew t.bot length=16");
    let run = guard(&sandbox, &["--allow=*"]).exits(2).says("t.legacy may belong at t.bot");
    assert!(!run.stdout.contains("moved {"));
    sandbox.write(".tfrekey.toml", "pair = [{ from = 't.legacy', to = 't.bot' }]");
    guard(&sandbox, &[]).exits(2).says("moved {");
}

#[test]
fn one_plan_must_not_destroy_what_another_keeps() {
    // `block` is in the code of the plan that keeps the object. The other's code has only `t.db`.
    let both = |block: &str, destroyed: Value, kept: Value, importing: Value| {
        let plan = |name: &str, change: Value| {
            let code = json!({"root_module": {"resources": [{"mode": "managed", "type": "t", "name": name}]}});
            let change = json!({"mode": "managed", "type": "t", "name": name, "index": "a", "change": change});
            plan_of(&[change], &json!({"configuration": code}))
        };
        let sandbox = plan("db", json!({"actions": ["delete"], "before": destroyed}));
        let keeper = plan(block, json!({"actions": ["no-op"], "before": kept, "after": kept, "importing": importing}));
        sandbox.write("other.json", keeper.read("plan.json"));
        guard(&sandbox, &["other.json", "--allow=*"])
    };
    let (generated, named) = (json!({"id": "i-71", "name": "shop"}), json!({"id": "shop", "name": "shop"}));
    for block in ["db", "other"] {
        both(block, generated.clone(), generated.clone(), Value::Null)
            .exits(2)
            .says("One real object has two addresses")
            .says("in other.json, so destroying it deletes that one too")
            .says(r#"terraform state rm 't.db["a"]'"#);
    }
    both("other", generated.clone(), json!({"id": "i-71"}), json!({"id": "i-71"})).exits(2);
    both("other", named.clone(), named.clone(), Value::Null).exits(2);
    // Each environment of one module has its own "shop", and every password has the id "none".
    both("db", named.clone(), named, Value::Null).exits(0);
    both("other", json!({"id": "none", "result": "x"}), json!({"id": "none", "result": "y"}), Value::Null).exits(0);
}

#[test]
fn a_list_that_has_lost_items_points_to_retire_with_one_address_for_each_member() {
    let command = |lines: &str| {
        let sandbox = sketched(lines);
        let [of_guard, of_plan] = [guard(&sandbox, &[]), sandbox.tfrekey(&["plan", "--plan", "plan.json"])]
            .map(|run| run.stdout.lines().find_map(|line| Some(line.strip_prefix("  tfrekey retire ")?.to_owned())));
        // The guard's command goes on to name the program that made the plan.
        assert_eq!(of_guard, of_plan.as_ref().map(|addresses| format!("{addresses} --terraform tofu")));
        of_plan.unwrap_or_default()
    };
    let old = "old t.web[0,1,2,3] name!=ann,bob,cy,dan";
    assert_eq!(command(&format!("{old}\nnew t.web[0,1,2] name!=ann,cy,dan")), "'t.web[1]'");
    assert_eq!(command(&format!("{old}\nnew t.web[0,1] name!=bob,dan")), "'t.web[0]' 't.web[2]'");
    // The names say that bob has left, and the ranks that dan has.
    assert_eq!(command(&format!("{old} rank=a,b,c,d\nnew t.web[0,1,2] name!=ann,cy,dan rank=a,b,c")), "'t.web[N]'");
    // Nothing has left a reordered list, and nothing shifts after the last item or under for_each.
    assert_eq!(command(&format!("{old}\nnew t.web[0,1,2,3] name!=bob,ann,cy,dan")), "");
    assert_eq!(command(&format!("{old}\nnew t.web[0,1,2] name!=ann,bob,cy")), "");
    assert_eq!(command(&format!("{old}\nnew t.web[ann,cy,dan] name!=ann,cy,dan")), "");
}

#[test]
fn a_member_that_has_only_likely_left_is_named_with_a_caution() {
    let run = guard(&Sandbox::of("shift-in-place-with-index-tag"), &[]).exits(2);
    run.says("Check that the command below names").says("\n  tfrekey retire 'terraform_data.w[0]'\n");
}
