//! What `plan` and `explain` print.

use crate::sandbox::{Case, STATE, Sandbox, items};
use crate::snapshot;

#[test]
fn text_reports() {
    for case in [
        "f5-pool-refactor-member-removed",
        "pool-mixed-change",
        "some-identical",
        "shift-middle-removed",
        "nested-modules",
    ] {
        snapshot(&format!("text-{case}"), &Sandbox::of(case).on_files("plan", &[]).transcript());
    }
}

#[test]
fn every_format_keeps_hostile_keys_as_text() {
    let sandbox = Sandbox::of("hostile-keys");
    let formats = ["text", "json", "markdown", "moved"].map(|format| (format, vec!["--format", format]));
    let scripts = ["sh", "fish", "powershell"].map(|shell| (shell, vec!["--format", "script", "--shell", shell]));
    for (name, arguments) in formats.into_iter().chain(scripts) {
        let run = sandbox.on_files("plan", &arguments).exits(0);
        assert!(!run.stdout.contains(|c: char| c.is_control() && c != '\n'), "{name}");
        snapshot(&format!("hostile-keys-{name}"), &run.stdout);
    }
}

#[test]
fn long_lists_are_folded_unless_all_are_asked_for() {
    let sandbox = Sandbox::of("hostile-keys");
    sandbox.on_files("plan", &[]).says("... and 17 more");
    assert_eq!(sandbox.on_files("plan", &["--all"]).stdout.matches(" certain: ").count(), 30);
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let mut sandbox = Sandbox::of("list-to-set");
    assert!(!sandbox.on_files("plan", &[]).stdout.contains('\x1b'));
    sandbox.variables.push(("CLICOLOR_FORCE", "1".into()));
    assert!(sandbox.on_files("plan", &[]).stdout.contains('\x1b'));
    sandbox.variables.push(("NO_COLOR", "1".into()));
    assert!(!sandbox.on_files("plan", &[]).stdout.contains('\x1b'));
}

#[test]
fn a_script_warns_where_destroy_order_is_lost() {
    let script = |case| Sandbox::of(case).on_files("plan", &["--format", "script"]);
    script("f5-pool-refactor-member-removed").says("destroy order is lost").says("# WARNING");
    assert!(!script("f5-pool-refactor").transcript().contains("destroy order"));
}

#[test]
fn a_script_is_refused_where_state_mv_cannot_name_the_source() {
    let run = Sandbox::of("f5-refreshed-index-zero-lost-tf012").on_files("plan", &["--format", "script"]);
    assert_eq!(run.exits(1).says("tfrekey apply").stdout, "");
}

#[test]
fn blocks_are_refused_with_the_reason_and_the_way_that_works() {
    for (case, cause) in [
        ("shift-middle-removed", "still declares"),
        ("reorder-swap-and-cycle", "still declares"),
        ("wrong-moved-blocks", "existing moved block"),
        ("f5-pool-refactor-tf013", "Terraform 1.1"),
    ] {
        let run = Sandbox::of(case).on_files("plan", &["--format", "moved"]);
        assert_eq!(run.exits(1).says(cause).says("tfrekey apply").stdout, "", "{case}");
    }
}

#[test]
fn a_whole_module_instance_is_one_block() {
    let run = Sandbox::of("module-count-to-for-each").on_files("plan", &["--format", "moved"]);
    snapshot("moved-modules", &run.exits(0).stdout);
}

#[test]
fn blocks_are_added_to_a_file_once() {
    let sandbox = Sandbox::of("hostile-keys");
    let existing = "# mine\r\nlocals { a = \"\\u00e9\" }";
    sandbox.write("moved.tf", existing);
    let add = || sandbox.on_files("plan", &["--format", "moved", "-o", "moved.tf"]).exits(0);
    add();
    let once = sandbox.read("moved.tf");
    assert!(once.starts_with(&format!("{existing}\r\n\r\nmoved {{\r\n")));
    add().says("Nothing to add");
    assert_eq!(sandbox.read("moved.tf"), once);
}

#[test]
fn a_block_that_conflicts_with_an_existing_one_is_not_written() {
    let sandbox = Sandbox::of("list-to-set");
    let to = sandbox.on_files("plan", &["--format", "json"]).json()["moves"][0]["to"].as_str().unwrap().to_owned();
    sandbox.write("other.tf", format!("\nmoved {{\n  from = null_resource.typo[0]\n  to   = {to}\n}}\n"));
    sandbox.on_files("plan", &["--format", "moved", "-o", "moved.tf"]).exits(1).says("other.tf:2");
    assert!(!sandbox.path("moved.tf").exists());
}

#[test]
fn output_never_lands_on_a_state_a_plan_or_code() {
    let sandbox = Sandbox::of("list-to-set");
    for (file, format) in [(STATE, "json"), (STATE, "moved"), ("plan.json", "json"), ("main.tf", "script")] {
        let before = sandbox.read(file);
        sandbox.on_files("plan", &["--format", format, "-o", file]).exits(1).says(file);
        assert_eq!(sandbox.read(file), before);
    }
}

#[test]
fn explanations() {
    for (name, case, address, code) in [
        ("changed", "pool-mixed-change", "terraform_data.node[0]", 2),
        ("sensitive", "pool-mixed-change", "null_resource.login[\"delta\"]", 0),
        ("secret-decides", "sensitive-only", "null_resource.credential[0]", 0),
        ("shift", "shift-in-place", "terraform_data.account[1]", 0),
        (
            "ambiguous",
            "all-identical",
            Case::named("all-identical").expected["undecidable"][0]["from"][0].as_str().unwrap(),
            2,
        ),
    ] {
        snapshot(&format!("explain-{name}"), &Sandbox::of(case).on_files("explain", &[address]).exits(code).stdout);
    }
    Sandbox::of("pool-mixed-change")
        .on_files("explain", &["terraform_data.nod[0]"])
        .exits(1)
        .says("Did you mean terraform_data.node[0]?");
}

/// Everything that any command prints for the case.
fn all_output(sandbox: &Sandbox) -> String {
    let plans =
        ["text", "json", "markdown", "moved", "script"].map(|format| sandbox.on_files("plan", &["--format", format]));
    let guards = ["text", "json", "markdown", "github", "junit"]
        .map(|format| sandbox.tfrekey(&["guard", "plan.json", "--format", format]));
    let others = [
        sandbox.on_files("apply", &["--dry-run"]),
        sandbox.tfrekey(&["plan", "--plan", "plan.json", "--format", "script"]),
    ];
    let plan = sandbox.json("plan.json");
    let explanations = items(&plan["resource_changes"])
        .map(|change| sandbox.on_files("explain", &[change["address"].as_str().unwrap()]));
    plans.into_iter().chain(guards).chain(others).chain(explanations).map(|run| run.transcript()).collect()
}

#[test]
fn sensitive_values_decide_but_are_never_shown() {
    let sandbox = Sandbox::of("sensitive-only");
    assert!(sandbox.read("plan.json").contains("do-not-print"));
    let output = all_output(&sandbox);
    assert!(output.contains("same triggers") && !output.contains("do-not-print"), "{output}");

    let sandbox = Sandbox::of("pool-mixed-change");
    let output = all_output(&sandbox);
    let plan = sandbox.json("plan.json");
    let passwords: Vec<&str> =
        items(&plan["resource_changes"]).filter_map(|change| change["change"]["before"]["result"].as_str()).collect();
    assert_eq!(passwords.len(), 4);
    assert!(passwords.iter().all(|password| !output.contains(password)));
}

#[test]
fn a_plan_without_marks_shows_only_what_the_key_spells() {
    let sandbox = Sandbox::of("f5-pool-refactor-tf012");
    let output = all_output(&sandbox);
    assert!(output.contains("node = \"/Common/web-1.example.com:8080\""));
    for value in ["10.20.0.", "/Common/icmp"] {
        assert!(sandbox.read("plan.json").contains(value) && !output.contains(value), "{value}: {output}");
    }
}

#[test]
fn a_folded_list_of_warnings_points_to_all() {
    let sandbox = Sandbox::of("shift-in-place");
    let unused: Vec<String> = (0..12).map(|n| format!("absent_{n}:name")).collect();
    sandbox.write(".tfrekey.toml", format!("match = {unused:?}"));
    sandbox.on_files("plan", &[]).says("... and 2 more").says("Add --all to see everything");
    assert!(!sandbox.on_files("plan", &["--all"]).stdout.contains("Add --all"));
}
