//! `tfrekey apply` stops where going on would do harm, and says how to get past.

use crate::project::{Project, only_destroys, pair, setting};
use crate::sandbox::STATE;
use crate::terminal::Terminal;

/// `old` is applied, and `new` is in its place.
fn changed(program: &str, old: &str, new: &str) -> Project {
    let project = Project::new(program);
    project.refactor(old, new);
    project
}

/// A list that stays on `count`, with more lines in its block.
fn nodes(list: &str, more: &str) -> String {
    format!(
        "locals {{ nodes = {list} }}\nresource \"terraform_data\" \"node\" {{\n  count = length(local.nodes)\n  \
         triggers_replace = local.nodes[count.index]\n  {more}\n}}\n"
    )
}

#[test]
fn members_that_are_replaced_anyway_need_a_person() {
    let project = changed("terraform", &pair("\"eu-1\"")[0], &pair("\"eu1\"")[1]);
    project.tfrekey(&["apply", "--yes"]).exits(2).says("triggers_replace forces replacement").says("--max-destroy 2");
    project.tfrekey(&["apply", "--yes", "--keys", "terraform_data.n=a,b"]).exits(2).says("--max-destroy 2");
    project.tfrekey(&["plan", "--format", "moved", "-o", "moved.tf"]).exits(2).says("replaced even after a move");
    project.tfrekey(&["apply", "--yes", "--max-destroy", "1"]).exits(2);
    project.tfrekey(&["apply", "--yes", "--max-destroy", "2"]).exits(0);
    for (answer, status) in [("no", 2), ("yes", 0)] {
        Terminal::start(&project, &["apply"]).shows("A yes below accepts").confirms(answer).ends().exits(status);
    }
}

#[test]
fn a_shift_does_not_give_a_destroy_provisioner_another_index() {
    for (when, status) in [("when = destroy", 2), ("", 0)] {
        let provisioner = format!("provisioner \"local-exec\" {{\n{when}\ncommand = \"echo ${{count.index}}\"\n}}");
        let [old, new] = [r#"["ann", "bob", "cy"]"#, r#"["bob", "cy"]"#].map(|list| nodes(list, &provisioner));
        let project = changed("terraform", &old, &new);
        project.write("../elsewhere/plan.json", project.plan().to_string());
        let run = project.tfrekey(&["apply", "--yes"]).exits(status);
        assert_eq!(run.transcript().contains("destroy provisioner would get another count.index"), status == 2);
        // Without the code, the plan does not say when a provisioner runs.
        project.write("main.tf", "");
        project.tfrekey(&["plan", "--plan", "../elsewhere/plan.json"]).exits(2).says("destroy provisioner");
    }
}

#[test]
fn protected_objects_move_though_terraform_1_5_leaves_them_out_of_its_plan() {
    let [old, new] = pair("0").map(|code| code.replace("\n}", "\n  lifecycle { prevent_destroy = true }\n}"));
    let project = changed(&setting("TFREKEY_TEST_TERRAFORM_1_5"), &old, &new);
    project.tfrekey(&["apply", "--yes"]).exits(0).says("2 verified");
    assert_eq!(project.counts(), only_destroys(0));
}

#[test]
fn objects_that_a_failed_plan_never_reached_are_in_doubt() {
    let protected = "lifecycle { prevent_destroy = true }";
    let [old, new] = [r#"["ann", "bob", "cy"]"#, r#"["bob", "cy"]"#].map(|list| nodes(list, protected));
    let project = changed(&setting("TFREKEY_TEST_TERRAFORM_1_5"), &old, &new);
    project.tfrekey(&["apply", "--yes"]).exits(2).says("failed before it reached terraform_data.node");
    project.try_terraform(&["plan", "-out=tfplan"]).exits(1);
    project.tfrekey(&["guard", "tfplan"]).exits(2).says("incomplete-plan");
}

#[test]
fn nothing_is_written_if_the_code_changes_while_the_question_is_open() {
    let [old, new] = pair("0");
    let project = changed("terraform", &old, &new);
    let stored = project.read(STATE);
    let mut terminal = Terminal::start(&project, &["apply"]);
    terminal.shows("from a second plan");
    project.write("main.tf", old);
    terminal.confirms("yes").ends().exits(1).says("main.tf has changed");
    assert_eq!(project.read(STATE), stored);
}
