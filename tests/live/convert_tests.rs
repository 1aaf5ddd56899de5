//! The files of `terraform test` are rewritten with the code, and still pass.

use crate::converting::{block, deployed};

const CODE: &str = r#"variable "names" {
  type    = list(string)
  default = ["web", "api", "db"]
}
variable "ips" {
  type    = list(string)
  default = ["10.0.0.1", "10.0.0.2", "10.0.0.3"]
}
variable "worker_count" { default = 2 }
"#;
const TEST: &str = r#"# The names and the ips belong together.
variables {
  names = ["one", "two"]
  ips   = ["1.1.1.1", "2.2.2.2"]
}
run "by_the_file" {
  command = plan
  assert {
    condition     = terraform_data.server[1].input.ip == var.ips[1] && terraform_data.server[*].input.name == ["one", "two"]
    error_message = "${var.names[1]} is wrong"
  }
}
run "by_the_run" {
  command = plan
  variables {
    names        = ["solo"]
    ips          = ["3.3.3.3"]
    worker_count = 3
  }
  assert {
    condition     = terraform_data.server[0].input.ip == "3.3.3.3" && terraform_data.worker[2].input == "worker-2"
    error_message = "wrong"
  }
}
"#;

fn code() -> String {
    let server = "  count = length(var.names)\n  input = { name = var.names[count.index], ip = var.ips[count.index] }";
    CODE.to_owned()
        + &block("server", server)
        + &block("worker", "  count = var.worker_count\n  input = \"worker-${count.index}\"")
}

#[test]
fn assertions_and_variables_follow_the_code() {
    for program in ["terraform", "tofu"] {
        let project = deployed(program, &[("main.tf", &code()), ("tests/a.tftest.hcl", TEST)]);
        project.terraform(&["test"]);
        project.convert(&["terraform_data.server", "terraform_data.worker"]).exits(0).says("run `terraform test`");
        assert!(project.read("tests/a.tftest.hcl").contains("{ name = \"solo\", ip = \"3.3.3.3\" }"));
        project.terraform(&["test"]);
        project.assert_only_moves();
    }
}

#[test]
fn a_variable_that_another_module_of_the_test_reads_keeps_its_type() {
    let setup = "run \"setup\" {\n  module { source = \"./tests/setup\" }\n}\n";
    let module = "variable \"names\" { type = list(string) }\n";
    let files =
        [("main.tf", &*code()), ("tests/a.tftest.hcl", &(TEST.to_owned() + setup)), ("tests/setup/main.tf", module)];
    let project = deployed("terraform", &files);
    project.convert(&["terraform_data.server"]).exits(0).says("retired_names");
    project.terraform(&["test"]);
}

#[test]
fn a_module_that_only_a_test_runs_passes_the_new_entries() {
    let helper = "module \"it\" {\n  source = \"../..\"\n  names  = [\"x\"]\n  ips    = [\"9\"]\n}\n";
    let test = "run \"helper\" {\n  module { source = \"./tests/helper\" }\n}\n";
    let project =
        deployed("terraform", &[("main.tf", &code()), ("tests/a.tftest.hcl", test), ("tests/helper/main.tf", helper)]);
    project.convert(&["terraform_data.server"]).exits(0);
    project.terraform(&["test"]);
}
