//! The matcher's rules, each on the smallest plan that needs it. They are listed in `tests/rules/`.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use tfrekey::{Plan, State, find_moves};

use crate::sandbox::{STATE, Sandbox, items, repository};
use crate::sketch::{Sketch, quoted};

#[derive(Default)]
struct Rule {
    name: String,
    sketch: Sketch,
    hints: Vec<String>,
    files: BTreeMap<String, String>,
    expected: Vec<String>,
}

impl Rule {
    fn all() -> Vec<Self> {
        let read = |name| fs::read_to_string(repository().join(format!("tests/rules/{name}.txt"))).unwrap();
        let files = ["passes", "roles", "doubts", "unpaired", "hints"].map(read);
        files.iter().flat_map(|text| text.split("\n\n")).map(Self::parse).collect()
    }

    fn parse(text: &str) -> Self {
        let (name, lines) = text.split_once('\n').unwrap();
        let mut rule = Self { name: name.into(), ..Self::default() };
        for (kind, line) in lines.lines().map(|line| line.split_once(' ').unwrap()) {
            match kind {
                "hint" => rule.hints.extend(line.split_whitespace().map(quoted)),
                "file" => {
                    let (file, text) = line.split_once(' ').unwrap();
                    *rule.files.entry(file.into()).or_default() += &format!("{text}\n");
                }
                "then" => rule.expected.push(line.into()),
                _ => assert!(rule.sketch.add(kind, line), "{name}: {kind}"),
            }
        }
        rule
    }

    fn sandbox(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("plan.json", self.sketch.plan().to_string());
        sandbox.write(STATE, self.sketch.state().to_string());
        self.files.iter().for_each(|(file, text)| sandbox.write(file, text));
        sandbox
    }

    fn report_with(&self, more: &[&str]) -> Value {
        let arguments: Vec<&str> = self.hints.iter().map(String::as_str).chain(more.iter().copied()).collect();
        if !arguments.is_empty() || !self.files.is_empty() {
            return self.sandbox().on_files("plan", &[&["--format", "json"], &*arguments].concat()).json();
        }
        let plan = Plan::from_json(self.sketch.plan().to_string()).unwrap();
        let state = State::from_json(self.sketch.state().to_string()).unwrap();
        serde_json::to_value(find_moves(&plan, Some(&state)).unwrap()).unwrap()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The report, as a rule's `then` lines have it.
fn outcome(report: &Value) -> Vec<String> {
    let list = |list: &Value| items(list).map(text).collect::<Vec<_>>().join(" ");
    let moves = items(&report["moves"]).map(|found| {
        format!("{} -> {} {}: {}", found["from"], found["to"], found["confidence"], text(&found["because"]))
    });
    let groups = items(&report["ambiguous"]).map(|group| format!("{} ? {}", list(&group["from"]), list(&group["to"])));
    let doubts = items(&report["doubts"]).map(|doubt| format!("{} {}", doubt["address"], text(&doubt["reason"])));
    let lines: Vec<_> = moves.chain(groups).chain(doubts).map(|line| line.replace(['"', '\\'], "")).collect();
    if lines.is_empty() { vec!["nothing moves, and nothing is in doubt".into()] } else { lines }
}

#[test]
fn each_rule_holds() {
    let broken = |rule: Rule| {
        let found = outcome(&rule.report_with(&[]));
        (found != rule.expected).then(|| format!("{}\nthen {}\n\n", rule.name, found.join("\nthen ")))
    };
    let broken: String = Rule::all().into_iter().filter_map(broken).collect();
    assert!(broken.is_empty(), "these rules now end otherwise:\n\n{broken}");
}

#[test]
fn every_printed_hint_is_accepted_and_settles_something() {
    let mut pasted = 0;
    for rule in Rule::all().into_iter().filter(|rule| rule.hints.is_empty()) {
        let report = rule.report_with(&[]);
        for open in items(&report["ambiguous"]).chain(items(&report["doubts"])).filter(|open| !open["hint"].is_null()) {
            let flag: Vec<&str> = items(&open["hint"]["arguments"]).map(text).collect();
            let next = rule.report_with(&flag);
            assert!(
                !items(&next["ambiguous"]).chain(items(&next["doubts"])).any(|still_open| still_open == open),
                "{}",
                rule.name
            );
            pasted += 1;
        }
    }
    assert!(pasted > 20);
}

#[test]
fn the_guard_passes_just_the_plans_with_nothing_to_move_or_to_doubt() {
    let differs = |rule: &Rule| {
        let passes =
            rule.sandbox().tfrekey(&["guard", "plan.json", "--state", STATE, "--allow=destroy:*", "--allow=replace:*"]);
        (passes.code == Some(0)) != rule.expected[0].starts_with("nothing moves")
    };
    let rules = Rule::all().into_iter().filter(|rule| rule.hints.is_empty());
    assert_eq!(rules.filter(differs).map(|rule| rule.name).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn what_remains_is_named() {
    let rule = Rule::parse(
        "A leaver is named by its member
old t.db[0,1,2] name=ann,bob,cy size=1
old u.key[0,1,2] db=@t.db
new t.db[ann,cy] name=ann,cy size=1,2
new u.key[ann,cy] db=@t.db",
    );
    let report = rule.report_with(&[]);
    assert_eq!(items(&report["updated"]).map(text).collect::<Vec<_>>(), [r#"t.db["cy"]"#]);
    for leaver in ["t.db[1]", "u.key[1]"] {
        assert!(text(&report["destroyed_members"][leaver]).contains(r#"name = "bob""#), "{report}");
    }
}

fn outcome_of(lines: &str) -> Vec<String> {
    outcome(&Rule::parse(&format!("A rule that is too long to write out\n{lines}")).report_with(&[]))
}

#[test]
fn an_id_is_traced_to_its_object_among_many_holders() {
    let holders = |target| (0..70).map(|number| format!("t.host{number} net=@t.net[{target}]\n")).collect::<Vec<_>>();
    let (old, new) = (holders("1").join("old "), holders("p").join("new "));
    let found = outcome_of(&format!("old t.net[0,1]\nold {old}new t.net[p,q]\nnew {new}"));
    assert_eq!(found[0], "t.net[1] -> t.net[p] certain: t.host0 refers to it in net");
}

#[test]
fn a_long_chain_is_followed_to_its_end() {
    let side = |kind: &str, keys: &str, names: &str| {
        // Against the order of the names, so that each link needs a round of its own.
        let links = (10..40).rev().map(|link| format!("{kind} t.n{link}[{keys}] up=@t.n{}\n", link + 1));
        format!("{kind} t.n40[{keys}] name={names}\n{}", links.collect::<String>())
    };
    let found = outcome_of(&(side("old", "0,1", "ann,bob") + &side("new", "p,q", "bob,ann")));
    assert_eq!(found.iter().filter(|line| line.contains("[q] certain") && line.contains("[0] ->")).count(), 31);
    assert_eq!(found.len(), 62);
}
