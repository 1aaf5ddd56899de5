//! `apply` on a terminal, in files mode.

use serde_json::json;

use crate::sandbox::{FILES, Run, STATE, Sandbox, items};
use crate::sketch::Sketch;
use crate::terminal::{Terminal, repeating_flags};

/// The case without its code, which could settle what these tests ask about.
fn files_of(case: &str) -> Sandbox {
    let sandbox = Sandbox::of(case);
    std::fs::remove_file(sandbox.path("main.tf")).unwrap();
    sandbox
}

fn apply(sandbox: &Sandbox, more: &[&str]) -> Terminal {
    Terminal::start(sandbox, &[&["apply"], &FILES[..], more].concat())
}

/// The printed flags must make the same state with no question.
#[track_caller]
fn assert_repeats(case: &str, answered: &Sandbox, run: &Run) {
    let (again, flags) = (files_of(case), repeating_flags(run));
    again.on_files("apply", &flags.iter().map(String::as_str).chain(["--yes"]).collect::<Vec<_>>()).exits(0);
    assert_eq!(again.read(STATE), answered.read(STATE));
}

fn id_at(sandbox: &Sandbox, key: &serde_json::Value) -> String {
    let state = sandbox.json(STATE);
    let instance = items(&state["resources"][0]["instances"]).find(|instance| instance["index_key"] == *key);
    instance.unwrap()["attributes"]["id"].as_str().unwrap().to_owned()
}

fn new_keys(sandbox: &Sandbox) -> Vec<serde_json::Value> {
    let plan = sandbox.json("plan.json");
    items(&plan["resource_changes"]).map(|change| change["index"].clone()).filter(|key| key.is_string()).collect()
}

#[test]
fn answers_move_the_objects_and_become_one_flag() {
    let sandbox = files_of("all-identical");
    let (ids, keys) = ([0, 1, 2].map(|index| id_at(&sandbox, &json!(index))), new_keys(&sandbox));
    let mut terminal = apply(&sandbox, &[]);
    terminal.shows(&ids[2]).chooses("Where does random_id.worker[0]", 3);
    // The second member was removed. An address that is taken is not offered again.
    terminal.chooses("Where does random_id.worker[1]", 3).chooses("Where does random_id.worker[2]", 1);
    let run = terminal.confirms("yes").ends().exits(0);
    assert_eq!([&keys[2], &json!(1), &keys[0]].map(|key| id_at(&sandbox, key)), ids);
    let list = format!("random_id.worker={},-,{}", keys[2].as_str().unwrap(), keys[0].as_str().unwrap());
    assert_eq!(repeating_flags(&run), ["--keys", &list]);
    assert_repeats("all-identical", &sandbox, &run);
}

#[test]
fn what_follows_from_an_answer_is_not_asked() {
    let case = "aws-ec2-renamed-tags-need-hint";
    let sandbox = files_of(case);
    let mut terminal = apply(&sandbox, &[]);
    for _ in 0..3 {
        terminal.chooses("Where does aws_ebs_volume.data", 1);
    }
    let run = terminal.confirms("yes").ends().exits(0).says("Made 9 moves");
    assert_eq!(run.stdout.matches("Where does").count(), 3);
    assert_repeats(case, &sandbox, &run);
}

#[test]
fn likely_moves_are_confirmed_together_or_one_by_one() {
    let sandbox = files_of("key-only");
    let run = apply(&sandbox, &[]).chooses("Are they all right?", 1).confirms("yes").ends().exits(0);
    assert_repeats("key-only", &sandbox, &run);

    let single = files_of("key-only");
    let mut terminal = apply(&single, &[]);
    terminal.chooses("Are they all right?", 2).chooses("Where", 2).chooses("Where", 1).chooses("Where", 1);
    let run = terminal.confirms("yes").ends().exits(0);
    assert_ne!(single.read(STATE), sandbox.read(STATE));
    assert_repeats("key-only", &single, &run);
}

fn sketched(lines: &[(&str, &str)]) -> Sandbox {
    let (mut sketch, sandbox) = (Sketch::default(), Sandbox::new());
    lines.iter().for_each(|(kind, line)| assert!(sketch.add(kind, line)));
    sandbox.write("plan.json", sketch.plan().to_string());
    sandbox.write(STATE, sketch.state().to_string());
    sandbox
}

#[test]
fn an_object_goes_to_its_successor_or_leaves() {
    let lines = [("old", "t.blue[0] name=app"), ("off", "t.blue[0]"), ("new", "t.green[0] name=app")];
    let sandbox = sketched(&lines);
    let run = apply(&sandbox, &[]).chooses("Where does t.blue[0]", 1).confirms("yes").ends().exits(0);
    assert_eq!(repeating_flags(&run), ["--pair", "t.blue[0]", "t.green[0]"]);
    assert_eq!(sandbox.json(STATE)["resources"][0]["name"], "green");

    let run = apply(&sketched(&lines), &[]).chooses("Where does t.blue[0]", 2).ends().exits(0).says("Nothing to move");
    assert_eq!(repeating_flags(&run), ["--removed", "t.blue[0]"]);
}

#[test]
fn a_successor_of_another_type_is_not_offered() {
    let sandbox = sketched(&[("old", "t.queue name=orders"), ("new", "u.queue title=orders")]);
    let run = apply(&sandbox, &[]).chooses("Where does t.queue", 1).ends().exits(0);
    assert_eq!(repeating_flags(&run), ["--removed", "t.queue"]);
}

#[test]
fn objects_that_trade_a_value_swap_or_stay() {
    let lines = [("old", "t.db[0,1] name=ann,bob email=a@x,b@x"), ("new", "t.db[0,1] name=bob,ann email=a@x,b@x")];
    let sandbox = sketched(&lines);
    let (ids, before) = ([0, 1].map(|index| id_at(&sandbox, &json!(index))), sandbox.read(STATE));
    // If one stays, nothing is traded.
    apply(&sandbox, &[]).chooses("Where does t.db[0]", 1).ends().exits(0).says("Nothing to move");
    assert_eq!(sandbox.read(STATE), before);

    let mut terminal = apply(&sandbox, &[]);
    terminal.chooses("Where does t.db[0]", 2).chooses("Where does t.db[1]", 1).confirms("yes").ends().exits(0);
    assert_eq!([1, 0].map(|index| id_at(&sandbox, &json!(index))), ids);
}

#[test]
fn skipping_and_cancelling_change_nothing_and_keep_the_answers() {
    let skip_all = format!("{}\r", "\x1b[B".repeat(5));
    for (keys, code) in [("\x1b", 2), ("\x03", 1), (&skip_all, 2)] {
        let sandbox = files_of("all-identical");
        let before = (sandbox.files(), sandbox.read(STATE));
        // The extra Enter chooses nothing.
        let run = apply(&sandbox, &[]).presses("\r\x1b[B\x1b[B\r").shows("Where does").presses(keys).ends().exits(code);
        let second = format!("random_id.worker[{}]", new_keys(&sandbox)[1]);
        assert_eq!(repeating_flags(&run), ["--pair", "random_id.worker[0]", &second]);
        assert_eq!((sandbox.files(), sandbox.read(STATE)), before);
    }
}

#[test]
fn flags_that_decide_leave_nothing_to_ask() {
    for flag in ["--yes", "--dry-run", "--accept-doubt"] {
        let run = apply(&files_of("all-identical"), &[flag]).ends().exits(2).says("Ambiguous");
        assert!(!run.stdout.contains("Where does"));
    }
}

#[test]
fn questions_show_no_secret() {
    let sandbox = files_of("all-identical");
    let id = id_at(&sandbox, &json!(0));
    let shows_id = || apply(&sandbox, &[]).presses("\x1b").ends().exits(2).stdout.contains(&id);
    assert!(shows_id());
    // `id` is an unmarked copy.
    sandbox.edit_json("plan.json", |plan| {
        for change in plan["resource_changes"].as_array_mut().unwrap() {
            change["change"]["before_sensitive"] = json!({"b64_url": true});
        }
    });
    assert!(!shows_id());
}
