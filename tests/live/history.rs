//! The old code in git as evidence. The objects here are alike, so nothing else can tell them apart.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::project::{Project, only_destroys};
use crate::sandbox::{confidences, items};

const COUNTED: &str = "count = length(var.tenants)";
const KEYED: &str = "for_each = toset(var.tenants)";
const THREE: &str = r#"["zeta", "acme", "mega"]"#;

fn keys(repetition: &str) -> String {
    format!("resource \"terraform_data\" \"key\" {{\n  {repetition}\n}}\n")
}

fn code(tenants: &str, repetition: &str) -> String {
    format!("variable \"tenants\" {{ default = {tenants} }}\n{}", keys(repetition))
}

impl Project {
    fn git(&self, arguments: &[&str]) -> String {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
        self.run("git", &[&identity, arguments].concat()).exits(0).stdout
    }

    /// Returns the commit's short name.
    fn commit(&self) -> String {
        self.write(".gitignore", ".terraform*\n*.tfstate*\nplan.json\nignored.*\n");
        self.git(&["init", "-q"]);
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "change"]);
        self.git(&["rev-parse", "--short", "HEAD"]).trim().into()
    }

    pub fn deploy(&self, code: &str) -> String {
        self.write("main.tf", code);
        self.init();
        self.apply();
        self.commit()
    }

    fn report(&self, more: &[&str]) -> Value {
        self.tfrekey(&[&["plan", "--format=json"], more].concat()).json()
    }
}

fn changed(old: &str, new: &str) -> (Project, String) {
    let project = Project::new("terraform");
    let commit = project.deploy(old);
    project.write("main.tf", new);
    (project, commit)
}

/// Each move by its keys alone, as in `[0]>["zeta"]`.
fn moves(report: &Value) -> String {
    let keys = |address: &Value| {
        let parts = address.as_str().unwrap().split('[').skip(1);
        parts.map(|part| format!("[{}]", part.split(']').next().unwrap())).collect::<String>()
    };
    let moves = items(&report["moves"]).map(|found| format!("{}>{}", keys(&found["from"]), keys(&found["to"])));
    moves.collect::<Vec<_>>().join(" ")
}

const CONVERTED: &str = r#"[0]>["zeta"] [1]>["acme"] [2]>["mega"]"#;

#[track_caller]
fn assert_settled(report: &Value, expected: &str) {
    assert_eq!(moves(report), expected, "{report:#}");
    assert!(confidences(report).iter().all(|confidence| *confidence == "verified"), "{report:#}");
    assert_eq!(items(&report["ambiguous"]).chain(items(&report["doubts"])).count(), 0, "{report:#}");
}

#[track_caller]
fn assert_unused(report: &Value, cause: &str) {
    assert_eq!(moves(report), "");
    let mut warnings = items(&report["warnings"]).map(|warning| warning.as_str().unwrap());
    assert!(warnings.any(|line| line.contains(cause) && !line.contains('\n')), "{report:#}");
}

#[test]
fn the_list_in_head_settles_a_conversion_and_no_file_changes() {
    let (project, commit) = changed(&code(THREE, COUNTED), &code(r#"["acme", "mega", "omega"]"#, KEYED));
    let contents = || -> BTreeMap<_, _> {
        let files = project.files().into_iter().chain([".git/index".into()]);
        files.map(|file| (std::fs::read(project.path(&file)).ok(), file)).map(|(bytes, file)| (file, bytes)).collect()
    };
    let before = contents();
    let report = project.report(&[]);
    assert_settled(&report, r#"[1]>["acme"] [2]>["mega"]"#);
    assert_eq!(report["moves"][0]["because"], format!("it was item \"acme\" in commit {commit}"));
    assert_eq!(report["destroyed_members"]["terraform_data.key[0]"], format!("item \"zeta\" in commit {commit}"));
    assert!(contents() == before);
    assert_eq!(std::fs::read_dir(project.temporary()).unwrap().count(), 0);

    assert_eq!(moves(&project.report(&["--no-history"])), "");
    project.tfrekey(&["plan", "--since", "nowhere"]).exits(1).says("git has no commit nowhere");
}

#[test]
fn a_list_that_shifts_on_count_loses_the_right_member() {
    let (project, _) = changed(&code(THREE, COUNTED), &code(r#"["acme", "mega"]"#, COUNTED));
    let ids = || -> Vec<Value> {
        items(&project.pull()["resources"][0]["instances"]).map(|object| object["attributes"]["id"].clone()).collect()
    };
    let before = ids();
    project.tfrekey(&["apply", "--yes"]).exits(0).says("item \"zeta\"");
    assert_eq!(ids()[..2], before[1..]);
    assert_eq!(project.counts(), only_destroys(1));
}

#[test]
fn edited_objects_are_followed_to_new_labels_and_from_there_to_other_keys() {
    let old = code(r#"[{ name = "zeta", gb = 1 }, { name = "acme", gb = 2 }]"#, COUNTED);
    let labelled = r#"{ red = { name = "zeta", gb = 2 }, blue = { name = "acme", gb = 1 } }"#;
    let (project, _) = changed(&old, &code(labelled, "for_each = var.tenants"));
    assert_settled(&project.report(&[]), r#"[0]>["red"] [1]>["blue"]"#);

    project.tfrekey(&["apply", "--yes"]).exits(0);
    project.commit();
    project.write("main.tf", code(labelled, "for_each = { for tenant in var.tenants : tenant.name => tenant }"));
    assert_settled(&project.report(&[]), r#"["blue"]>["acme"] ["red"]>["zeta"]"#);
}

#[test]
fn modules_beside_a_directory_with_a_backend_a_workspace_and_a_variable_file() {
    for program in ["terraform", "tofu"] {
        let project = Project::new(program);
        let write = |repetition: &str| {
            let backend = "terraform {\n  backend \"local\" { workspace_dir = \"kept.tfstate.d\" }\n}\n";
            let call =
                format!("module \"site\" {{\n source = \"../site\"\n tenants = var.tenants\n {repetition}\n}}\n");
            project.write("live/main.tf", format!("{backend}variable \"tenants\" {{}}\n{call}"));
            project.write("site/main.tf", format!("variable \"tenants\" {{}}\n{}", keys(repetition)));
        };
        write(COUNTED);
        project.write("prod.tfvars", r#"tenants = ["z", "a"]"#);
        let variables = "-var-file=../prod.tfvars";
        for command in [&["init"][..], &["workspace", "new", "prod"], &["apply", "-auto-approve", variables]] {
            project.terraform(&[&["-chdir=live"], command].concat());
        }
        project.commit();
        write(KEYED);
        project.write("prod.tfvars", r#"tenants = ["a", "z"]"#);
        project.commit();
        let expected = r#"[0][0]>["z"]["z"] [0][1]>["z"]["a"] [1][0]>["a"]["z"] [1][1]>["a"]["a"]"#;
        assert_settled(&project.report(&["live", "--", variables]), expected);
    }
}

#[test]
fn the_order_is_the_one_that_the_code_takes_its_items_in() {
    let local = "locals { sorted = sort(var.tenants) }\n";
    let named =
        "resource \"terraform_data\" \"n\" {\n count = length(var.tenants)\n input = local.sorted[count.index]\n}\n";
    let (project, _) = changed(&(code(THREE, COUNTED) + local + named), &(code(THREE, KEYED) + local + named));
    assert_settled(&project.report(&[]), r#"[0]>["acme"] [1]>["mega"] [2]>["zeta"]"#);
}

#[test]
fn a_commit_that_was_never_applied_is_passed_over_or_doubted() {
    let sorted = r#"["acme", "mega", "zeta"]"#;
    for shows_order in [true, false] {
        let output = if shows_order { "output \"order\" { value = var.tenants }\n" } else { "" };
        let (project, applied) = changed(&(code(THREE, COUNTED) + output), &(code(sorted, COUNTED) + output));
        project.commit();
        project.write("main.tf", code(sorted, KEYED));
        let report = project.report(&[]);
        if shows_order {
            assert_settled(&report, CONVERTED);
            assert_unused(&project.report(&["--since=HEAD"]), "it would change output.order");
        } else {
            assert_eq!(confidences(&report), ["likely"]);
            assert_settled(&project.report(&["--since", &applied]), CONVERTED);
        }
    }
}

#[test]
fn a_list_from_outside_git_gives_likely_moves() {
    let typed = |repetition| {
        format!("variable \"tenants\" {{\n type = list(string)\n default = {THREE}\n}}\n") + &keys(repetition)
    };
    let (project, _) = changed(&typed(COUNTED), &typed(KEYED));
    let assert_assumed = |report: Value| {
        assert_eq!((moves(&report).as_str(), confidences(&report)), (CONVERTED, vec!["likely"]));
        assert!(report["moves"][0]["because"].as_str().unwrap().contains("var.tenants comes from outside git"));
    };
    project.write("ignored.auto.tfvars", format!("tenants = {THREE}"));
    assert_assumed(project.report(&[]));
    std::fs::remove_file(project.path("ignored.auto.tfvars")).unwrap();
    assert_assumed(project.report(&["--", "-var", &format!("tenants={THREE}")]));
    project.write("ignored.tfvars", format!("tenants = {THREE}"));
    project
        .write(".tfrekey.toml", "[[environment]]\nname = 'a'\nenv = { TF_CLI_ARGS_plan = '-var-file=ignored.tfvars' }");
    assert_assumed(project.report(&[]));
}

#[test]
fn an_ignored_file_behind_a_module_gives_likely_moves() {
    let call = "module \"m\" {\n source = \"./m\"\n names = jsondecode(file(\"ignored.json\"))\n}\n";
    let root = |repetition: &str| format!("{call}{}", keys(&repetition.replace("var.tenants", "module.m.names")));
    let project = Project::new("terraform");
    project.write("m/main.tf", "variable \"names\" {}\noutput \"names\" { value = var.names }\n");
    project.write("ignored.json", THREE);
    project.deploy(&root(COUNTED));
    project.write("main.tf", root(KEYED));
    let report = project.report(&[]);
    assert_eq!((moves(&report).as_str(), confidences(&report)), (CONVERTED, vec!["likely"]));
    assert!(report["moves"][0]["because"].as_str().unwrap().contains("a file comes from outside git"), "{report:#}");
}

#[test]
fn values_that_disagree_with_the_old_code_are_a_doubt() {
    let named = |names: &str, repetition: &str, at: &str| {
        code(THREE, &format!("{repetition}\n  input = {{ name = {names}[{at}] }}"))
            + &keys(repetition).replace("\"key\"", "\"other\"")
    };
    let old = named(r#"["one", "two", "three"]"#, COUNTED, "count.index");
    let (project, _) = changed(&old, &named(r#"{ acme = "one", zeta = "two", mega = "three" }"#, KEYED, "each.key"));
    let report = project.tfrekey(&["plan", "--format=json"]).json();
    assert_eq!(report["moves"][0]["confidence"], "likely", "{report:#}");
    assert!(report["moves"][0]["because"].as_str().unwrap().contains("but it was item \"zeta\""), "{report:#}");
}

#[test]
fn a_sensitive_item_is_not_shown() {
    let secret = |tenants: &str| format!("locals {{ all = {tenants} }}\n{}", keys("count = length(local.all)"));
    let (project, _) =
        changed(&secret(r#"[sensitive("hunter2"), sensitive("swordfish")]"#), &secret(r#"[sensitive("swordfish")]"#));
    let report = project.report(&[]);
    assert_settled(&report, "[1]>[0]");
    assert!(!["hunter2", "swordfish"].iter().any(|secret| report.to_string().contains(secret)), "{report:#}");
}

#[test]
fn without_usable_old_code_one_line_says_why() {
    let (project, _) = changed(&code(THREE, COUNTED), &(code(THREE, COUNTED) + "output \"o\" { value = var.none }\n"));
    project.commit();
    project.write("main.tf", code(THREE, KEYED));
    assert_unused(&project.report(&["--since=HEAD"]), "no longer plans (Reference to undeclared input variable)");
    let head = project.commit();
    project.write(".git/shallow", project.git(&["rev-parse", &head]));
    assert_unused(&project.report(&[]), "this clone is shallow");
    std::fs::remove_dir_all(project.path(".git")).unwrap();
    project.write(".git", "");
    assert_unused(&project.report(&[]), "git finds no repository here");
}

#[test]
fn a_run_without_doubt_makes_two_plans_and_does_not_call_git() {
    let named = |repetition: &str, input: &str| code(THREE, &format!("{repetition}\n  input = {input}"));
    let (mut project, _) = changed(&named(COUNTED, "var.tenants[count.index]"), &named(KEYED, "each.key"));
    let path = std::env::var("PATH").unwrap();
    for name in ["git", "terraform"] {
        let script = format!("#!/bin/sh\necho {name} $1 >>\"${{0%/*}}/log\"\nPATH=${{PATH#*:}} exec {name} \"$@\"\n");
        project.write(&format!("../bin/{name}"), script);
        std::fs::set_permissions(project.path(&format!("../bin/{name}")), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{path}", project.path("../bin").display());
    project.sandbox.variables.push(("PATH", path));
    assert_settled(&project.report(&[]), CONVERTED);
    let log = project.read("../bin/log");
    assert_eq!((log.matches("terraform plan").count(), log.contains("git ")), (2, false), "{log}");

    project.write("main.tf", code(r#"["x", "y", "z"]"#, KEYED));
    project.report(&[]);
    assert!(project.read("../bin/log").contains("git "));
}

#[test]
fn the_old_code_runs_no_data_source_that_could_write() {
    let build = |release: &str| {
        let arguments = format!(r#"["-c", "echo {release} >>../builds"]"#);
        let json =
            format!(r#"{{"data": {{"local_command": {{"json": {{"command": "sh", "arguments": {arguments}}}}}}}}}"#);
        (format!("data \"local_command\" \"build\" {{\n  command = \"sh\"\n  arguments = {arguments}\n}}\n"), json)
    };
    let project = Project::new("terraform");
    project.write("build.tf.json", build("old").1);
    project.deploy(&(code(THREE, COUNTED) + &build("old").0));
    project.write("build.tf.json", build("new").1);
    project.write("main.tf", code(THREE, KEYED) + &build("new").0);
    project.write("../builds", "");
    project.tfrekey(&["plan"]).exits(0).says("in commit");
    assert!(!project.read("../builds").contains("old"));
}

#[test]
fn members_that_trade_a_value_while_they_get_keys_are_not_paired_by_it() {
    let code = |first: &str, second: &str, body: &str| {
        let teams = format!(r#"[{{ name = "web", medal = "{first}" }}, {{ name = "db", medal = "{second}" }}]"#);
        format!("locals {{ teams = {teams} }}\n{}", keys(body))
    };
    let counted = "count = length(local.teams)\n  input = local.teams[count.index].medal";
    let keyed = "for_each = { for team in local.teams : team.name => team }\n  input = each.value.medal";
    for (first, second) in [("gold", "silver"), ("silver", "gold")] {
        let (project, _) = changed(&code("gold", "silver", counted), &code(first, second, keyed));
        assert_settled(&project.report(&[]), r#"[0]>["web"] [1]>["db"]"#);
    }
}
