//! Directory mode with the local backend.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::project::{Project, is_serverless, only_destroys};
use crate::sandbox::{Case, Run, STATE, TFREKEY, confidences};
use crate::servers::wait_until;
use crate::states::{bare_objects, objects};

fn apply_every_case(program: &str) {
    for case in
        Case::all().iter().filter(|case| is_serverless(case) && (program == "tofu" || !case.name.ends_with("-tofu")))
    {
        let project = Project::of(&case.name, program);
        let is_replaced_anyway = case.expected["replaced_anyway"].as_array().is_some_and(|moves| !moves.is_empty());
        let run = project.tfrekey(&["apply", "--yes", "--max-destroy=100"][..2 + usize::from(is_replaced_anyway)]);
        // Nothing in these two says whether a key was renamed, or one member replaced by another.
        let needs_person = matches!(case.name.as_str(), "for-each-member-swapped" | "one-key-renamed-same-disk");
        if case.expected["undecidable"] == json!([]) && !needs_person {
            run.exits(0);
            project.assert_moved_as(case);
        } else {
            run.exits(2);
            assert_eq!(project.json(STATE), case.json(STATE));
        }
    }
}

#[test]
fn every_case_ends_in_its_true_plan_with_terraform() {
    apply_every_case("terraform");
}

#[test]
fn every_case_ends_in_its_true_plan_with_opentofu() {
    apply_every_case("tofu");
}

#[test]
fn a_right_first_guess_costs_two_plans_and_leaves_nothing_behind() {
    let project = Project::of("pool-mixed-change", "terraform");
    let (files, state) = (project.files(), project.read(STATE));
    let run = project.tfrekey(&["plan", "--format", "json"]).exits(0);
    assert_eq!(run.stderr.to_lowercase().matches("planning").count(), 2);
    assert_eq!(
        (&run.json()["after"], &run.json()["replanned"]),
        (&json!({"create": 0, "update": 3, "replace": 0, "delete": 4}), &json!(true))
    );
    assert_eq!(confidences(&run.json()), ["verified"]);
    assert_eq!(
        (project.files(), project.read(STATE), project.temporary().read_dir().unwrap().count()),
        (files, state, 0)
    );
    project.tfrekey(&["plan", "--no-verify"]).exits(2).says("6 likely");
}

#[test]
fn a_pair_that_is_still_replaced_is_no_move_and_says_why() {
    let project = Project::of("trap-renamed-replacement", "terraform");
    project.tfrekey(&["plan"]).exits(0).says("No moves found").says("length forces replacement (length: ");
    project.tfrekey(&["explain", "random_password.database[0]"]).exits(0).says("length forces replacement");
}

/// Applies `before`, and leaves `after` in its place.
fn refactored(before: &str, after: &str) -> Project {
    let project = Project::new("terraform");
    project.refactor(before, after);
    project.init();
    project
}

fn data(name: &str, repetition: &str, input: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n  {repetition}\n  input = {input}\n}}\n")
}

#[test]
fn zero_destroys_do_not_bless_one_object_becoming_another() {
    let rows =
        |tenant: &str| format!(r#"[{{ tenant = "acme", host = "db-a" }}, {{ tenant = "{tenant}", host = "db-b" }}]"#);
    let project = refactored(
        &data("db", "count = 2", &format!("{}[count.index]", rows("globex"))),
        &data("db", &format!(r#"for_each = zipmap(["x", "y"], {})"#, rows("initech")), "each.value"),
    );
    let state = project.read(STATE);
    project.tfrekey(&["apply", "--yes"]).exits(2).says("input.tenant changes");
    assert_eq!(project.read(STATE), state);
}

#[test]
fn traded_numbers_may_be_an_edit_however_clean_the_second_plan_is() {
    let project = refactored(
        &data("disk", "count = 2", "[10, 20][count.index]"),
        &data("disk", "count = 2", "[20, 10][count.index]"),
    );
    project.tfrekey(&["plan"]).exits(2).says("edited in place");
}

#[test]
fn keys_in_the_wrong_order_are_a_doubt_where_the_values_show_it() {
    for attribute in ["input", "triggers_replace"] {
        let code = |repetition, name| data("host", repetition, name).replace("input", attribute);
        let project = refactored(
            &code("count = 2", r#"{ name = ["web", "api"][count.index] }"#),
            &code(r#"for_each = toset(["web", "api"])"#, "{ name = each.key }"),
        );
        let apply = |keys| project.tfrekey(&["apply", "--yes", "--keys", keys]);
        apply("terraform_data.host=api,web").exits(2).says("2 likely").says("so the hint may be wrong");
        apply("terraform_data.host=web,api").exits(0).says("2 told");
    }
}

#[test]
fn a_crossed_reference_that_updates_in_place_is_put_right() {
    let code = |repetition: &str, name: &str, peer: &str| {
        let ids = "locals {\n  ids = { for server in terraform_data.server : server.input => server.id }\n}\n";
        data("server", repetition, name) + &data("watch", repetition, &format!("local.ids[{peer}]")) + ids
    };
    let project = refactored(
        &code("count = 2", r#"["a", "b"][count.index]"#, r#"["b", "a"][count.index]"#),
        &code(r#"for_each = { a = "b", b = "a" }"#, "each.key", "each.value"),
    );
    project.tfrekey(&["apply", "--yes"]).exits(0);
    assert_eq!(project.counts(), only_destroys(0));
}

#[test]
fn dependents_follow_a_shift_that_updates_in_place() {
    let code = |users: &str| {
        let repetition = format!("count = length({users})");
        data("account", &repetition, &format!("{users}[count.index]"))
            + &data("quota", &repetition, "terraform_data.account[count.index].id")
    };
    let project = refactored(&code(r#"["ann", "bob", "cy"]"#), &code(r#"["bob", "cy"]"#));
    project.tfrekey(&["apply", "--yes", "--no-verify"]).exits(0).says("4 certain");
    assert_eq!(project.counts(), only_destroys(2));
}

#[test]
fn a_shift_that_keeps_the_length_may_be_an_edit_in_place() {
    let code = |users: &str| data("account", "count = 3", &format!("{users}[count.index]"));
    let project = refactored(&code(r#"["ann", "bob", "cy"]"#), &code(r#"["bob", "cy", "di"]"#));
    project.tfrekey(&["apply", "--yes"]).exits(2).says("2 likely").says("may also have been edited in place");
    project.tfrekey(&["apply", "--yes", "--accept-doubt"]).exits(0).says("1 to add, 0 to change, 1 to destroy");
}

#[test]
fn anonymous_objects_follow_their_module_instance_through_a_shift() {
    let project = Project::new("terraform");
    let call = |names: &str| {
        format!(
            "module \"site\" {{\n  source = \"./site\"\n  count = length({names})\n  name = {names}[count.index]\n}}\n"
        )
    };
    project.write(
        "site/main.tf",
        data("name", "", "var.name") + &data("spare", "count = 2", "null") + "variable \"name\" {}\n",
    );
    project.write("main.tf", call(r#"["a", "b", "c"]"#));
    project.init();
    project.apply();
    project.write("main.tf", call(r#"["a", "c"]"#));
    project.tfrekey(&["apply", "--yes", "--no-verify"]).exits(0).says("3 certain");
    assert_eq!(project.counts(), only_destroys(3));
}

#[test]
fn a_reference_to_a_new_object_is_never_certain() {
    let member = |repetition: &str, name: &str, hub: &str| {
        data("member", &format!("{repetition}\n  triggers_replace = {hub}"), name)
    };
    let hub = data("hub", "", "null") + "locals {\n  hub = terraform_data.hub.id\n}\n";
    for reference in ["terraform_data.hub.id", "local.hub"] {
        let project = refactored(
            &member("count = 2", r#"["a", "b"][count.index]"#, "\"fixed\""),
            &(member(r#"for_each = toset(["a", "b"])"#, "each.key", reference) + &hub),
        );
        project.tfrekey(&["plan", "--no-verify"]).exits(2).says("2 likely");
        project.tfrekey(&["plan"]).exits(0).says("No moves found");
    }
}

#[test]
fn what_prevent_destroy_hides_is_found_by_verification() {
    let code = |repetition: &str, name: &str, index: &str| {
        data("db", &format!("{repetition}\n  lifecycle {{ prevent_destroy = true }}"), name)
            + &data("user", repetition, &format!("terraform_data.db[{index}].id"))
    };
    let project = refactored(
        &code("count = 2", r#"["b", "a"][count.index]"#, "count.index"),
        &code(r#"for_each = toset(["a", "b"])"#, "each.key", "each.key"),
    );
    project.tfrekey(&["apply", "--yes"]).exits(0);
    assert_eq!(project.counts(), only_destroys(0));
}

#[test]
fn a_rename_that_a_block_makes_is_not_blocked_by_the_moves() {
    let renaming = "moved {\n  from = terraform_data.old\n  to   = terraform_data.new\n}\n";
    let project = refactored(
        &data("old", "count = 3", r#"["a", "b", "c"][count.index]"#),
        &(data("new", "count = 2", r#"["a", "c"][count.index]"#) + renaming),
    );
    project.tfrekey(&["apply", "--yes"]).exits(0);
    assert_eq!(project.counts(), only_destroys(1));
}

#[test]
fn destroy_order_survives_a_rename() {
    let logged = |name: &str, repetition: &str, input: &str, delay: u8| {
        let hook = format!(
            "provisioner \"local-exec\" {{\n    when = destroy\n    command = \"sleep {delay}; echo {name} >> log\"\n  }}"
        );
        data(name, &format!("{repetition}\n  {hook}"), input)
    };
    let project = refactored(
        &(logged("old", "", "\"base\"", 0) + &logged("user", "count = 1", "terraform_data.old.id", 1)),
        &(logged("new", "", "\"base\"", 0) + &logged("user", "count = 0", "\"none\"", 1)),
    );
    project.tfrekey(&["apply", "--yes", "--pair", "terraform_data.old", "terraform_data.new"]).exits(0);
    project.terraform(&["destroy", "-auto-approve", "-refresh=false"]);
    assert_eq!(project.read("log"), "user\nnew\n");
}

#[test]
fn the_rewrite_equals_state_mv_but_for_the_documented_differences() {
    let differences = regex::Regex::new(
        r#",\s*"(dependencies": \[[^\]]*\]|serial": \d+|terraform_version": "[^"]*"|identity_schema_version": 0)"#,
    )
    .unwrap();
    for name in [
        "hostile-keys",
        "nested-modules",
        "shift-middle-removed",
        "hand-numbered-folded",
        "reference-through-modules",
        "tainted",
    ] {
        let [rewritten, moved] = ["rewrite", "state-mv"].map(|via| {
            let project = Project::of(name, "terraform");
            project.tfrekey(&["apply", "--yes", "--no-verify", "--via", via]).exits(0);
            differences.replace_all(&project.read(STATE), "").into_owned()
        });
        assert_eq!(rewritten, moved, "{name}");
    }
}

#[test]
fn a_failed_state_mv_says_where_it_stopped_and_undo_goes_back() {
    let project = Project::of("reorder-swap-and-cycle", "terraform");
    let before = bare_objects(&project.json(STATE));
    // Real Terraform, but the third move, in the middle of a cycle, is made to fail.
    project.write("flaky", "if [ \"$2\" = mv ]; then echo >> count; [ $(wc -l < count) -ne 3 ] || set -- state mv a.b a.c; fi\nexec terraform \"$@\"\n");
    project
        .tfrekey(&["apply", "--yes", "--via", "state-mv", "--terraform", "sh flaky"])
        .exits(1)
        .says("Stopped at step 3 of 7")
        .says("tfrekey undo");
    assert_ne!(bare_objects(&project.json(STATE)), before);
    project.tfrekey(&["undo", "--yes"]).exits(0);
    assert_eq!(bare_objects(&project.json(STATE)), before);
}

#[test]
fn a_second_plan_that_did_not_read_the_scratch_state_proves_nothing() {
    for name in ["pool-mixed-change", "shift-in-place"] {
        let project = Project::of(name, "terraform");
        project.write("deaf", "for word; do shift; case $word in -state=*) ;; *) set -- \"$@\" \"$word\" ;; esac; done\nexec terraform \"$@\"\n");
        let run = project.tfrekey(&["plan", "--format", "json", "--terraform", "sh deaf"]);
        let report = run.says("did not read the scratch state").json();
        assert_eq!(report["replanned"], false, "{name}");
        let confidences = confidences(&report);
        assert!(!confidences.is_empty() && !confidences.contains(&"verified"), "{name}: {confidences:?}");
    }
}

#[test]
fn plan_arguments_reach_every_plan_and_failures_show_terraform_s_error() {
    let project = refactored(
        &data("a", "count = 1", "\"x\""),
        &(data("a", "for_each = toset([var.name])", "each.key") + "variable \"name\" {}\n"),
    );
    let state = project.read(STATE);
    project.tfrekey(&["apply", "--yes"]).exits(1).says("No value for required variable");
    project.tfrekey(&["plan", "--", "-out=x"]).exits(1).says("-out cannot be passed");
    assert_eq!(project.read(STATE), state);
    let elsewhere = project
        .command(TFREKEY, &["plan", "café work", "--", "-var", "name=x"])
        .current_dir(project.path(".."))
        .spawn()
        .unwrap();
    Run::of(elsewhere).exits(0).says("1 verified");
}

#[test]
fn an_uninitialised_directory_is_told_to_run_init() {
    let project = Project::new("terraform");
    project.copy(&Case::named("list-to-set").folder.join("after"), "");
    project.tfrekey(&["plan"]).exits(1).says("terraform init\n");
}

#[test]
fn faulty_moved_blocks_are_named_by_file_and_line() {
    let project = Project::of("wrong-moved-blocks", "terraform");
    project.tfrekey(&["plan"]).exits(0).says("main.tf:").says("this moved block sends");
    let project = Project::of("list-to-set", "terraform");
    let to = Case::named("list-to-set").expected["moves"][0]["to"].as_str().unwrap().to_owned();
    project.write("moved.tf", format!("moved {{\n  from = null_resource.typo[0]\n  to   = {to}\n}}\n"));
    project.tfrekey(&["plan"]).exits(0).says("moved.tf:1: this moved block does nothing");
}

#[test]
fn a_signal_during_verification_leaves_nothing_in_the_directory() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        let project = Project::of("list-to-set", "terraform");
        // The second plan waits for `go`, so that the signal is sure to arrive while a scratch state exists.
        let wait = "case \"$*\" in *-state=*) touch ../waiting; until [ -e ../go ]; do sleep 0.1; done ;; esac";
        project.write(
            "../slow",
            format!("{wait}\nterraform \"$@\"; status=$?\n[ ! -e ../go ] || touch ../ended\nexit $status\n"),
        );
        let (files, state) = (project.files(), objects(&project.json(STATE)));
        let child = project.start(TFREKEY, &["plan", "--terraform", "sh ../slow"]);
        wait_until(|| project.path("../waiting").exists());
        kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
        project.write("../go", "");
        let run = Run::of(child);
        if signal == Signal::SIGKILL {
            wait_until(|| project.path("../ended").exists());
        } else {
            run.exits(1).says("interrupted");
            assert!(
                project
                    .temporary()
                    .read_dir()
                    .unwrap()
                    .flatten()
                    .all(|entry| !entry.file_name().to_string_lossy().starts_with("tfrekey"))
            );
        }
        assert_eq!((project.files(), objects(&project.json(STATE))), (files, state));
    }
}

/// OpenTofu's plans do not say that they are targeted.
#[test]
fn a_targeted_plan_is_partial_with_opentofu_too() {
    let project = Project::new("tofu");
    project.refactor_pair();
    let report = |more: &[&str]| project.tfrekey(&[&["plan", "--format", "json"], more].concat()).exits(0).json();
    let targeted = report(&["--", "-target=terraform_data.n"]);
    assert_eq!((&targeted["partial"], confidences(&targeted)), (&json!(true), vec!["verified"]));
    assert_eq!(report(&[])["partial"], false);
}
