//! `tfrekey convert` frees the code from positions, and its last line says what a removal would do.

use crate::converting::{NAMES, block, deployed};
use crate::project::Project;
use crate::retiring::{WEB, servers};

#[test]
fn deleting_an_entry_by_hand_does_what_the_last_line_says() {
    let names = "names = [\n  \"web\",\n  \"api\",\n  \"db\",\n]\n";
    let project = deployed("terraform", &[("main.tf", &servers()), ("terraform.tfvars", names)]);
    let ids = project.ids(&WEB);
    let run = project.convert(&["terraform_data.server"]).exits(0);
    assert_eq!(run.stdout.lines().last(), Some("Removing web would destroy its 2 objects and change no other member."));
    project.assert_only_moves();
    project.apply();

    let entries = project.read("terraform.tfvars");
    let others: String = entries.split_inclusive('\n').filter(|line| !line.contains("\"web\"")).collect();
    project.write("terraform.tfvars", others);
    project.assert_destroys(&ids, &[]);
}

#[test]
fn the_drop_test_names_a_side_effect_in_another_module() {
    let call = "module \"jobs\" {\n  source     = \"./jobs\"\n  server_ids = terraform_data.server[*].id\n}\n";
    let jobs =
        block("job", "  count = 5\n  input = element(var.server_ids, count.index)") + "variable \"server_ids\" {}\n";
    let project = deployed("terraform", &[("main.tf", &(servers() + call)), ("jobs/main.tf", &jobs)]);
    let run = project.convert(&["terraform_data.server"]).exits(0).says("Removing web would also change");
    let run = run.says("update module.jobs.terraform_data.job[1] (jobs/main.tf:1)");
    assert!(!run.stdout.contains("no other member"), "{}", run.stdout);
    project.assert_only_moves();
}

impl Project {
    /// A plan with this value fails, and its error has these words.
    #[track_caller]
    fn assert_rejects(&self, assignment: &str, error: &str) {
        // Terraform only warns of an undeclared variable in a file, so a file is where a value could go unnoticed.
        self.write("../old.tfvars", assignment);
        self.try_terraform(&["plan", "-no-color", "-var-file=../old.tfvars"]).exits(1).says(error);
    }
}

#[test]
fn an_old_value_of_a_changed_variable_makes_the_plan_fail() {
    let code = [
        NAMES.into(),
        "variable \"ips\" {\n  type    = list(string)\n  default = [\"10.0.0.7\", \"10.0.0.5\", \"10.0.0.9\"]\n}\n"
            .into(),
        "variable \"worker_count\" {\n  type    = number\n  default = 2\n}\n".into(),
        block(
            "server",
            "  count = length(var.names)\n  input = { name = var.names[count.index], ip = var.ips[count.index] }",
        ),
        block("worker", "  count = var.worker_count\n  input = { name = \"worker-${count.index + 1}\" }"),
    ];
    let project = deployed("terraform", &[("main.tf", &code.concat())]);
    project.convert(&["terraform_data.server", "terraform_data.worker"]).exits(0).says("These inputs change");
    project.assert_only_moves();
    project.assert_rejects(r#"names = ["web", "api"]"#, "Invalid value for input variable");
    project.assert_rejects(r#"ips = ["10.0.0.1", "10.0.0.2", "10.0.0.3"]"#, "Set ip in each entry of var.names");
    project.assert_rejects("worker_count = 3", "List the members in var.worker");
}

#[test]
fn keep_inputs_takes_the_values_that_the_old_code_took() {
    let project = deployed("terraform", &[("main.tf", &servers())]);
    project.convert(&["terraform_data.server", "--keep-inputs"]).exits(0).says("change no other member");
    assert!(project.read("main.tf").starts_with(NAMES));
    project.assert_only_moves();
    let longer = r#"-var=names=["web", "api", "db", "mail"]"#;
    project.terraform(&["plan", "-no-color", longer]).says("2 to add, 0 to change, 0 to destroy");
}

#[test]
fn code_with_for_each_that_goes_by_position_is_freed() {
    let body =
        "  for_each = toset(var.names)\n  input    = { name = each.key, port = 8000 + index(var.names, each.key) }";
    let project = deployed("terraform", &[("main.tf", &(NAMES.to_owned() + &block("server", body)))]);
    project.convert(&["terraform_data.server"]).exits(0).says("destroy its one object and change no other member");
    assert!(!project.read("main.tf").contains("index("), "{}", project.read("main.tf"));
    project.assert_destroys(&[].into(), &[]);
    project.assert_refuses(&["terraform_data.server"], "has for_each already");
}

#[test]
fn a_position_that_many_arguments_need_is_worked_out_once() {
    let body = "  count = length(var.names)\n  input = [8000 + count.index, 9000 + count.index, \"n${count.index}\"]";
    let project = deployed("terraform", &[("main.tf", &(NAMES.to_owned() + &block("a", body)))]);
    project.convert(&["terraform_data.a", "--keep-inputs"]).exits(0).says("change no other member");
    assert_eq!(project.read("main.tf").matches("index(var.names").count(), 1, "{}", project.read("main.tf"));
    project.apply();
    project.assert_retires(&["terraform_data.a[\"web\"]", "--keep-inputs"], &["terraform_data.a[\"web\"]"]);
}

#[test]
fn an_output_that_only_numbers_the_members_changes_no_input() {
    let server = block("a", "  count = length(var.names)\n  input = var.names[count.index]");
    let lines = "output \"lines\" { value = [for i, a in terraform_data.a : \"${i + 1}: ${a.output}\"] }\n";
    let project = deployed("terraform", &[("main.tf", &format!("{NAMES}{server}{lines}"))]);
    project.convert(&["terraform_data.a"]).exits(0).says("change no other member");
    assert!(project.read("main.tf").starts_with(NAMES) && !project.read("main.tf").contains("retired"));
}
