//! Files as people bring them.

use std::fs::File;
use std::process::Stdio;

use proptest::prelude::*;
use serde_json::{Value, json};
use tfrekey::{Address, Plan, State, find_moves};

use crate::sandbox::{Case, FILES, Run, STATE, Sandbox, TFREKEY};

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let windows = text.replace('\n', "\r\n");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let marked = format!("\u{feff}{windows}");
    vec![
        marked.clone().into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(text, u16::to_le_bytes),
        windows.into(),
    ]
}

fn wrappings(text: &str) -> Vec<Vec<u8>> {
    let value: Value = serde_json::from_str(text).unwrap();
    let (compact, pretty) = (value.to_string(), serde_json::to_string_pretty(&value).unwrap());
    let prefixed = |prefix: &str| pretty.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>();
    let texts = [
        format!(
            "[command]/opt/terraform-bin show -json tfplan\n{compact}\n::debug::Terraform exited with code 0.\n::debug::stdout: {compact}%0A\n"
        ),
        prefixed("\x1b[0;90m12:00:01.234\x1b[0m \x1b[0;37mSTDOUT\x1b[0m \x1b[0;36mtofu: \x1b[0m"),
        prefixed("12:00:01.234 STDOUT [envs/prod] terraform: "),
        prefixed("2026-01-02T03:04:05.6789012Z "),
        format!("Acquiring state lock. This may take a few moments...\n{pretty}\nReleasing state lock.\n"),
        format!("```json\n{pretty}\n```\n"),
        json!(compact).to_string(),
        compact,
    ];
    texts.map(String::into_bytes).into()
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_result() {
    let sandbox = Sandbox::of("hostile-keys");
    let report = || sandbox.on_files("plan", &["--format", "json"]).exits(0).stdout;
    let dry_run =
        || sandbox.tfrekey(&["apply", "--dry-run", "--moves", "moves.json", "--state", STATE]).exits(0).stdout;
    sandbox.write("moves.json", report());
    for (file, run) in [("plan.json", &report as &dyn Fn() -> String), (STATE, &report), ("moves.json", &dry_run)] {
        let (clean, expected) = (sandbox.read(file), run());
        for variant in encodings(&clean).into_iter().chain(wrappings(&clean)) {
            sandbox.write(file, variant);
            assert_eq!(run(), expected, "{file}");
        }
        sandbox.write(file, clean);
    }
    let piped = sandbox
        .piping(sandbox.read("plan.json").as_bytes(), &["plan", "--plan", "-", "--state", STATE, "--format", "json"]);
    assert_eq!(piped.stdout, report());
}

#[test]
fn settings_may_be_saved_in_any_encoding() {
    let sandbox = Sandbox::of("plain-destroy");
    for variant in encodings("[[allow]]\npattern = '*'\nreason = 'déjà vu'\n") {
        sandbox.write(".tfrekey.toml", variant);
        sandbox.tfrekey(&["guard", "plan.json"]).exits(0).says("déjà vu");
    }
}

#[test]
fn a_state_from_powershell_is_backed_up_as_it_is_and_written_as_terraform_reads_it() {
    let (sandbox, clean) = (Sandbox::of("list-to-set"), Sandbox::of("list-to-set"));
    let saved = encodings(&sandbox.read(STATE)).swap_remove(1);
    sandbox.write(STATE, &saved);
    for sandbox in [&sandbox, &clean] {
        sandbox.on_files("apply", &["--yes"]).exits(0);
    }
    assert_eq!(sandbox.read(STATE), clean.read(STATE).replace('\n', "\r\n"));
    assert_eq!(std::fs::read(sandbox.path(&sandbox.files()[1])).unwrap(), saved);
}

#[test]
fn a_wrong_file_is_named_with_what_it_is_and_how_to_make_the_right_one() {
    let sandbox = Sandbox::of("sensitive-only");
    let (plan, state) = (sandbox.read("plan.json"), sandbox.read(STATE));
    for (content, what) in [
        (state.clone(), "it is a state file"),
        (sandbox.json("plan.json")["prior_state"].to_string(), "prints for a state"),
        (r#"{"format_version":"1.0"}"#.into(), "prints for a state"),
        (
            "{\"@level\":\"info\",\"type\":\"version\"}\n{\"@level\":\"info\"}\n".into(),
            "`terraform plan -json` streams",
        ),
        ("\x1b[0mTerraform will perform the following actions:\n  + x {\n".into(), "text for people"),
        (r#"{"version":3,"serial":1,"backend":{"type":"s3"}}"#.into(), "backend record"),
        (plan.repeat(2), "more than one"),
        (plan[..plan.len() / 2].into(), "cut off"),
        (plan[plan.len() / 2..].into(), "not a plan"),
        (" \n".into(), "empty"),
        ("[]".into(), "not a plan"),
        (r#"{"format_version":"1.2","resource_changes":"do-not-print"}"#.into(), "wrong kind"),
    ] {
        sandbox.write("wrong.json", content);
        for command in [&["guard", "wrong.json"][..], &["plan", "--plan", "wrong.json"]] {
            let run = sandbox.tfrekey(command).exits(1).says("wrong.json: ").says(what).says("terraform show -json");
            assert!(!run.transcript().contains("do-not-print"));
        }
    }
    for (content, what) in [
        (plan.as_str(), "it is a plan"),
        (r#"{"version":3,"serial":1,"backend":{}}"#, "backend record"),
        (&state[..200], "cut off"),
    ] {
        sandbox.write(STATE, content);
        sandbox.on_files("plan", &[]).exits(1).says(STATE).says(what).says("terraform state pull");
    }
    sandbox.tfrekey(&["plan", "--plan", "."]).exits(1).says("it is a directory");
    sandbox.tfrekey(&["plan", "plan.json"]).exits(1).says("--plan");
    sandbox.tfrekey(&["plan", "--plan", "-", "--state", "-"]).exits(1).says("only one input");
    sandbox.tfrekey(&["plan", "--format", "yaml"]).exits(1).says("possible values");
}

#[test]
fn input_past_the_limits_is_refused_under_a_cap_on_memory_and_time() {
    let sandbox = Sandbox::new();
    File::create(sandbox.path("huge.json")).unwrap().set_len(5 << 30).unwrap();
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(20_000), close.repeat(20_000));
    let change = format!(
        r#"{{"mode":"managed","type":"t","name":"a","change":{{"actions":["delete"],"before":{}}}}}"#,
        nested("[", "]")
    );
    sandbox.write("values.json", format!(r#"{{"format_version":"1.2","resource_changes":[{change}]}}"#));
    let modules = nested(r#"{"module_calls":{"m":{"module":"#, "}}}");
    sandbox.write(
        "modules.json",
        format!(r#"{{"format_version":"1.2","planned_values":{{}},"configuration":{{"root_module":{modules}}}}}"#),
    );
    for (file, cause) in [
        ("huge.json", "larger than 4 GiB"),
        ("/dev/zero", "zero bytes"),
        ("values.json", "128 levels"),
        ("modules.json", "too deeply"),
    ] {
        sandbox
            .run("sh", &["-c", "ulimit -v 500000; ulimit -t 20; exec \"$0\" guard \"$1\"", TFREKEY, file])
            .exits(1)
            .says(cause);
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let sandbox = Sandbox::of("list-to-set");
    for (arguments, code) in
        [(&[&["plan"], &FILES[..]].concat()[..], 0), (&["guard", "plan.json"], 2), (&["completions", "zsh"], 0)]
    {
        let (_, writer) = std::io::pipe().map(|(reader, writer)| (drop(reader), writer)).unwrap();
        let child = sandbox.command(TFREKEY, arguments).stdout(Stdio::from(writer)).spawn().unwrap();
        assert_eq!(Run::of(child).exits(code).stderr, "");
    }
}

#[test]
fn control_characters_in_arguments_are_not_echoed_raw() {
    let sandbox = Sandbox::of("list-to-set");
    for arguments in [&["explain", "a.b[\"\x1b]0;x\x07\"]"][..], &["explain", "\u{9b}\x07"], &["guard", "\x1b]0;x\x07"]]
    {
        let run = sandbox.tfrekey(&[arguments, if arguments[0] == "guard" { &[] } else { &FILES }].concat()).exits(1);
        assert!(!run.stderr.contains(|c: char| c.is_control() && c != '\n'), "{}", run.stderr);
    }
}

/// Replaces the `position`th value of the tree, counting depth first.
fn corrupt(value: &mut Value, position: &mut usize, with: &Value) {
    *position = position.wrapping_sub(1);
    match value {
        _ if *position == 0 => *value = with.clone(),
        Value::Array(items) => items.iter_mut().for_each(|item| corrupt(item, position, with)),
        Value::Object(members) => members.values_mut().for_each(|member| corrupt(member, position, with)),
        _ => {}
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn addresses_round_trip(module_key in "(?s).{0,6}", key in r#"[$%{}\\"'\]\[.\n\x00-\x1f é\u{200d}\u{e0001}a0]{0,8}"#, index in any::<u64>()) {
        let spell = |key: &str| key.chars().map(|c| format!("\\U{:08x}", u32::from(c))).collect::<String>();
        let address: Address = format!("module.a[\"{}\"].module.b[{index}].t.n[\"{}\"]", spell(&module_key), spell(&key)).parse().unwrap();
        prop_assert!(!address.to_string().contains(char::is_control));
        prop_assert_eq!(address.to_string().parse::<Address>().unwrap(), address);
    }

    #[test]
    fn a_damaged_plan_gives_a_report_or_advice(position in 1..1500usize, kind in 0..6usize) {
        static CASE: std::sync::LazyLock<Case> = std::sync::LazyLock::new(|| Case::named("reference-through-modules"));
        let mut plan = CASE.json("plan.json");
        corrupt(&mut plan, &mut position.clone(), &[json!(null), json!(-1), json!(""), json!([]), json!({}), json!(true)][kind]);
        let state = State::from_json(CASE.json(STATE).to_string()).unwrap();
        match Plan::from_json(plan.to_string()).and_then(|plan| find_moves(&plan, Some(&state))) {
            Ok(report) => prop_assert!(report.moves().iter().all(|found| found.from != found.to)),
            Err(error) => prop_assert!(!error.advice().is_empty()),
        }
    }
}

#[test]
fn an_output_that_an_old_release_always_creates_is_no_change() {
    for (version, expected) in [("0.13.7", json!([])), ("0.14.11", json!(["url"]))] {
        let sandbox = Sandbox::of("list-to-set");
        sandbox.edit_json("plan.json", |plan| {
            plan["terraform_version"] = json!(version);
            plan["output_changes"] = json!({"url": {"actions": ["create"], "before": null, "after": "x"}});
        });
        let report = sandbox.on_files("plan", &["--format", "json"]).json();
        assert_eq!(report["changed_outputs"], expected, "{version}");
    }
}
