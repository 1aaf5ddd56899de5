//! `convert`, `retire` and `tidy` in Terragrunt units that share one module.

use serde_json::json;

use crate::converting::block;
use crate::project::Project;
use crate::sandbox::items;

const ROOT: &str = r#"remote_state {
  backend = "local"
  config  = { path = "${get_parent_terragrunt_dir()}/../states/${path_relative_to_include()}.tfstate" }
}
generate "stage" {
  path      = "stage.tf"
  if_exists = "overwrite"
  contents  = "locals { stage = \"${path_relative_to_include()}\" }"
}
"#;
const VARIABLES: &str = r#"terraform {
  backend "local" {}
}
variable "names" { type = list(string) }
variable "ips" { type = list(string) }
variable "note" { default = "set" }
variable "db_password" { default = "" }
"#;
const SERVER: &str = "terraform_data.server";

fn unit(inputs: &str) -> String {
    let include = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n";
    format!("{include}terraform {{\n  source = \"../../modules//pool\"\n}}\n{inputs}\n")
}

/// `live/dev` has `b` and `a`, and `live/prod` has what `prod` gives it. Both are applied.
fn units(prod: &str) -> Project {
    let project = Project::new("terragrunt");
    project.write("live/root.hcl", ROOT);
    let server =
        "  count = length(var.names)\n  input = [var.names[count.index], var.ips[count.index], local.stage, var.note]";
    project.write("modules/pool/main.tf", VARIABLES.to_owned() + &block("server", server));
    // The unit's file of the same name would hide this one.
    project.write("modules/pool/moved.tf", "output \"kept\" { value = 1 }\n");
    let dev = "inputs = {\n  names = [\"b\", \"a\"],\n  ips   = [\"10.0.0.2\", \"10.0.0.1\"],\n  note  = null,\n}";
    for (name, inputs) in [("dev", dev), ("prod", prod)] {
        project.write(&format!("live/{name}/terragrunt.hcl"), unit(inputs));
        project.in_unit(name, &["apply", "-auto-approve"]);
    }
    project
}

const PROD: &str = r#"inputs = {
  db_password = "hunter2-of-prod"
  names       = ["c", "a", "b"]
  ips         = ["10.1.0.3", "10.1.0.1", "10.1.0.2"]
}"#;

impl Project {
    fn in_unit(&self, name: &str, arguments: &[&str]) -> crate::sandbox::Run {
        self.terraform(&[&["run", "--working-dir", &format!("live/{name}"), "--"], arguments].concat())
    }

    /// The action and the address of each change that Terragrunt itself plans in a unit.
    fn changes_in(&self, name: &str) -> Vec<String> {
        let file = self.path("../tfplan").to_str().unwrap().to_owned();
        self.in_unit(name, &["plan", &format!("-out={file}")]);
        let plan = self.in_unit(name, &["show", "-json", &file]).json();
        assert_eq!(plan["output_changes"]["kept"]["actions"], json!(["no-op"]));
        let changes = items(&plan["resource_changes"]).filter(|change| change["change"]["actions"] != json!(["no-op"]));
        let name = |change: &serde_json::Value| {
            format!("{} {}", change["change"]["actions"][0].as_str().unwrap(), change["address"].as_str().unwrap())
        };
        changes.map(name).collect()
    }
}

#[test]
fn a_folder_of_units_is_converted_in_its_source_and_its_inputs() {
    let project = units(PROD);
    let states = [project.read("states/dev.tfstate"), project.read("states/prod.tfstate")];
    project.tfrekey(&["convert", "-C", "live", "--check"]).exits(2).says("terraform_data.server  modules/pool/main.tf");
    project.convert(&[SERVER, "-C", "live/dev"]).exits(2).says("-C live/dev -C live/prod");

    let run = project.convert(&[SERVER, "-C", "live"]).exits(0).says("Proved in live/dev, live/prod");
    assert!(!run.transcript().contains("hunter2") && !run.transcript().contains(".terragrunt-cache"));
    assert!(project.read("live/prod/terragrunt.hcl").contains("{ name = \"c\", ip = \"10.1.0.3\" }"));
    assert!(project.read("live/dev/moved_2.tf").contains("server[0]\n  to   = terraform_data.server[\"b\"]"));
    assert_eq!([project.read("states/dev.tfstate"), project.read("states/prod.tfstate")], states);
    assert_eq!([project.changes_in("dev"), project.changes_in("prod")], [[""; 0]; 2]);

    project.in_unit("dev", &["apply", "-auto-approve"]);
    project.tfrekey(&["tidy", "--yes", "-C", "live"]).exits(0).says("live/prod still needs 3 moved blocks");
    assert!(!project.path("live/dev/moved_2.tf").exists() && project.path("live/prod/moved_2.tf").exists());
    assert_eq!([project.changes_in("dev"), project.changes_in("prod")], [[""; 0]; 2]);
}

#[test]
fn a_member_leaves_one_unit_whether_its_inputs_are_written_out_or_computed() {
    let computed =
        "locals {\n  all = { names = [\"c\", \"a\", \"b\"], ips = [\"3\", \"1\", \"2\"] }\n}\ninputs = local.all";
    for (prod, edit) in [(PROD, "{ name = \"b\", ip = \"10.1.0.2\" }"), (computed, "retired_names = [\"a\"]")] {
        let project = units(prod);
        project.retire(&["terraform_data.server[1]", "-C", "live", "--in", "live/prod"]).exits(0);
        assert!(
            project.read("live/prod/terragrunt.hcl").contains(edit),
            "{}",
            project.read("live/prod/terragrunt.hcl")
        );
        assert_eq!(project.changes_in("prod"), ["delete terraform_data.server[\"a\"]"]);
        assert_eq!(project.changes_in("dev"), [""; 0]);
    }
}

#[test]
fn a_variable_file_of_extra_arguments_wins_over_the_inputs() {
    let project = Project::new("terragrunt");
    project.write("module/main.tf", crate::converting::listed() + "output \"kept\" { value = 1 }\n");
    project.write("live/dev/own.tfvars", "names = [\"y\", \"x\"]\n");
    let extra = "extra_arguments \"own\" {\ncommands = [\"plan\", \"apply\"]\narguments = [\"-var-file=${get_terragrunt_dir()}/own.tfvars\"]\n}";
    let text = format!("terraform {{\nsource = \"../../module\"\n{extra}\n}}\ninputs = {{ names = [\"x\", \"y\"] }}\n");
    project.write("live/dev/terragrunt.hcl", text);
    project.in_unit("dev", &["apply", "-auto-approve"]);
    project.retire(&["terraform_data.a[0]", "-C", "live/dev"]).exits(0);
    assert_eq!(project.read("live/dev/own.tfvars"), "names = [\"x\"]\n");
    assert_eq!(project.changes_in("dev"), ["delete terraform_data.a[\"y\"]"]);
}

#[test]
fn a_unit_without_moves_gets_no_file() {
    let project = units("inputs = { names = [], ips = [] }");
    let code = project
        .read("modules/pool/main.tf")
        .replace("count = length(var.names)", "for_each = zipmap(var.names, var.ips)");
    project.write(
        "modules/pool/main.tf",
        code.replace("var.names[count.index], var.ips[count.index]", "each.key, each.value"),
    );
    project.tfrekey(&["plan", "live", "--format", "moved", "-o", "{directory}/moves.tf"]).exits(0);
    assert!(project.path("live/dev/moves.tf").exists() && !project.path("live/prod/moves.tf").exists());
}
