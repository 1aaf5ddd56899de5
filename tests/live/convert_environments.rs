//! `tfrekey convert` and `plan --format moved` where several environments use the code.

use std::os::unix::fs::symlink;

use crate::converting::{NAMES, block, deployed, listed};
use crate::project::{Project, only_destroys};
use crate::sandbox::Run;

const BLOCK: &str = "terraform_data.a";
const FIXED: &str = "locals {\n  names = [\"web\", \"api\"]\n}\n";
const LOCAL_BACKEND: &str = "terraform {\n  backend \"local\" {}\n}\n";

impl Project {
    #[track_caller]
    fn shell(&self, script: &str) -> Run {
        self.run("sh", &["-ec", script]).exits(0)
    }

    /// Runs the commands that a refusal gives for including the other environments.
    #[track_caller]
    fn paste(&self, refusal: &Run) -> Run {
        let lines = refusal.stderr.lines().skip_while(|line| !line.starts_with("This includes")).skip(1);
        let commands: Vec<_> = lines.take_while(|line| line.starts_with("  ")).collect();
        assert!(!commands.is_empty(), "{}", refusal.transcript());
        self.shell(&commands.join("\n"))
    }

    fn apply_in(&self, folder: &str) {
        self.shell(&format!("cd {folder}; terraform init; terraform apply -auto-approve"));
    }

    #[track_caller]
    fn assert_unchanged_in(&self, folder: &str) {
        self.shell(&format!("cd {folder}; terraform plan -no-color")).says("0 to add, 0 to change, 0 to destroy");
    }
}

fn call(source: &str, names: &str) -> String {
    format!("module \"m\" {{\n  source = \"{source}\"\n  names = {names}\n}}\n")
}

/// The code, applied in the workspaces `default` and `eu`.
fn in_two_workspaces(files: &[(&str, &str)]) -> Project {
    let project = deployed("terraform", files);
    project.shell("terraform workspace new eu; terraform apply -auto-approve");
    project
}

#[test]
fn workspaces_with_other_lists_need_their_own_moves() {
    let code = listed().replace("var.names", "local.names")
        + "locals {\n  names = terraform.workspace == \"eu\" ? [\"a\", \"b\"] : [\"b\", \"a\"]\n}\n";
    let project = in_two_workspaces(&[("main.tf", &code)]);
    for flag in ["--dry-run", "--no-moved"] {
        project.assert_refuses(&[BLOCK, flag], "the workspace default");
    }
    project.convert(&[BLOCK, "--dry-run", "--no-other-environments"]).exits(0);
    project.assert_refuses(&[BLOCK, "--all-workspaces"], "--no-moved");
    project.convert(&[BLOCK, "--all-workspaces", "--no-moved"]).exits(0).says("Proved in default, eu");
    assert!(!project.path("moved.tf").exists());
    project.tfrekey(&["apply", "--yes"]).exits(0);
    assert_eq!(project.counts(), only_destroys(0));
}

#[test]
fn the_suggested_command_gives_each_workspace_its_variable_file() {
    let project = Project::new("terraform");
    project.write("app/main.tf", listed());
    project.write("vars/dev/terraform.tfvars.json", r#"{"names": ["a", "b"]}"#);
    project.write("vars/prod/terraform.tfvars.json", r#"{"names": ["a", "b", "c"]}"#);
    project.write("vars/unused/terraform.tfvars.json", r#"{"names": ["z"]}"#);
    project.shell(
        "cd app; terraform init; terraform workspace new unused
         for name in prod dev; do
           terraform workspace new $name; terraform apply -auto-approve -var-file=../vars/$name/terraform.tfvars.json
         done",
    );
    let arguments = [BLOCK, "-C", "app", "--", "-var-file", "../vars/dev/terraform.tfvars.json"];
    let refusal = project.assert_refuses(&arguments, "vars/prod/terraform.tfvars.json");
    assert!(!refusal.transcript().contains("unused"));
    project.paste(&refusal).says("Proved in dev, prod");
}

#[test]
fn keys_that_the_code_fixes_suit_every_workspace() {
    let switches = "variable \"on\" { default = true }\nvariable \"off\" { default = false }\n";
    let counting = |name: &str, count: &str| block(name, &format!("count = {count}\ninput = local.names[count.index]"));
    let objects = "locals {\n  objects = [{ name = \"x\", on = var.on }, { name = \"y\", on = var.off }]\n}\n";
    let code = [
        NAMES.into(),
        switches.into(),
        FIXED.into(),
        objects.into(),
        counting("on", "var.on ? length(local.names) : 0"),
        block("objects", "count = length(local.objects)\ninput = local.objects[count.index]"),
        "module \"each\" {\n  source = \"./m\"\n  for_each = toset(var.names)\n}\n".into(),
        "module \"switched\" {\n  source = \"./n\"\n  count = var.on ? 1 : 0\n}\n".into(),
        "module \"off\" {\n  source = \"./o\"\n  on = var.off\n}\n".into(),
    ];
    let module = FIXED.to_owned() + &counting("a", "length(local.names)");
    let off = switches.to_owned() + FIXED + &counting("a", "var.on ? length(local.names) : 0");
    let project = in_two_workspaces(&[
        ("main.tf", &code.concat()),
        ("m/main.tf", &module),
        ("n/main.tf", &module),
        ("o/main.tf", &off),
        ("prod.tfvars", "on = false"),
    ]);
    for address in ["module.each.terraform_data.a", "module.off.terraform_data.a"] {
        project.assert_refuses(&[address], "the workspace default");
    }
    project.assert_refuses(&["terraform_data.on", "--no-moved"], "the workspace default");
    project.convert(&["terraform_data.on", "terraform_data.objects", "module.switched.terraform_data.a"]).exits(0);
    project.terraform(&["workspace", "select", "default"]);
    project.assert_only_moves();
}

#[test]
fn only_a_variable_file_that_could_change_the_keys_is_a_sign() {
    let other = r#"names = ["z"]"#;
    let project = deployed(
        "terraform",
        &[
            ("main.tf", &(listed() + "variable \"size\" { default = 1 }\n")),
            ("terraform.tfvars", r#"names = ["a", "b"]"#),
            ("large.tfvars", "size = 9"),
            ("terraform.tfvars.example", other),
            ("example.tfvars", other),
            ("tests/small.tfvars", other),
            ("tests/setup/main.tf", &call("../..", "[]")),
            ("other/main.tf", NAMES),
            ("other/envs/prod.tfvars", other),
            ("vars/network.tfvars", "cidr = 1"),
        ],
    );
    project.convert(&[BLOCK, "--dry-run"]).exits(0);
    let signs = ["envs/test/terraform.tfvars", ".env/prod.auto.tfvars", "../beside/prod.tfvars", "a/b/c/d/e/f.tfvars"];
    signs.iter().for_each(|file| project.write(file, other));
    signs.iter().fold(project.assert_refuses(&[BLOCK], "[[environment]]"), |run, file| run.says(file));
    project.write("in/dev.json", r#"{"names": ["a", "b"]}"#);
    project.write("in/prod.json", r#"{"names": ["b", "a"]}"#);
    project.assert_refuses(&[BLOCK, "--", "-var-file=in/dev.json"], "in/prod.json");
}

#[test]
fn each_backend_file_is_included_through_a_data_directory_of_its_own() {
    let project = Project::new("terraform");
    project.write("main.tf", listed() + LOCAL_BACKEND);
    for (name, names) in [("prod", r#"["a", "b", "c"]"#), ("dev", r#"["a", "b"]"#)] {
        project.write(&format!("envs/{name}/backend.hcl"), format!("path = \"{name}.tfstate\""));
        project.write(&format!("envs/{name}/terraform.tfvars"), format!("names = {names}"));
        project.shell(&format!(
            "terraform init -reconfigure -backend-config=envs/{name}/backend.hcl
             terraform apply -auto-approve -var-file=envs/{name}/terraform.tfvars"
        ));
    }
    let refusal = project.assert_refuses(&[BLOCK, "--", "-var-file=envs/dev/terraform.tfvars"], "prod/backend.hcl");
    project.paste(&refusal).says("Proved in current, prod");
    assert!(project.read("moved.tf").contains(r#"terraform_data.a["c"]"#));
}

#[test]
fn a_backend_that_the_code_leaves_open_is_a_sign() {
    let project = deployed("terraform", &[("main.tf", &(listed() + LOCAL_BACKEND))]);
    project.convert(&[BLOCK, "--dry-run"]).exits(0);
    project.terraform(&["init", "-force-copy", "-backend-config=path=dev.tfstate"]);
    project.assert_refuses(&[BLOCK], "is partial");

    let backend = "variable \"env\" { default = \"dev\" }\n".to_owned()
        + &LOCAL_BACKEND.replace("{}", "{\n    path = \"${var.env}.tfstate\"\n  }");
    let project = deployed("tofu", &[("main.tf", &(listed() + &backend))]);
    project.assert_refuses(&[BLOCK], "is made from a variable");
}

#[test]
fn an_environment_of_the_settings_is_a_sign_until_it_is_selected() {
    let settings = r#"environment = [{ name = "us", workspace = "default" }, { name = "eu", workspace = "eu" }]"#;
    let project = in_two_workspaces(&[("main.tf", &listed()), (".tfrekey.toml", settings)]);
    let refusal = project.assert_refuses(&[BLOCK, "--environment", "eu"], "has the environment us");
    project.paste(&refusal).says("Proved in eu, us");
}

#[test]
fn workspaces_that_cannot_be_listed_or_read_are_a_sign() {
    let project = deployed("terraform", &[("main.tf", &listed()), ("terraform.tfstate.d/eu/terraform.tfstate", "{")]);
    project.assert_refuses(&[BLOCK], "the workspace eu");
    project.write("../no-list", "[ \"$1 $2\" != 'workspace list' ] && exec terraform \"$@\"\n");
    let program = format!("sh '{}'", project.path("../no-list").display());
    project.assert_refuses(&[BLOCK, "--terraform", &program], "cannot be listed");
}

#[test]
fn each_root_that_calls_a_module_gets_its_own_moves() {
    let project = Project::new("terraform");
    project.write("shared/main.tf", listed());
    project.write("between/main.tf", call("../shared", r#"["b", "c", "a"]"#));
    project.write("dev/main.tf", call("../shared", r#"["a", "b"]"#));
    project.write("prod/main.tf", "module \"between\" { source = \"../between\" }\n");
    ["dev", "prod"].iter().for_each(|root| project.apply_in(root));
    project.shell("rm -r prod/.terraform");
    let refusal = project.assert_refuses(&["module.m.terraform_data.a", "-C", "dev"], "the directory prod");
    project.paste(&refusal);
    ["dev", "prod"].iter().for_each(|root| project.assert_unchanged_in(root));
}

#[test]
fn a_directory_that_links_the_file_needs_its_own_moves() {
    let project = Project::new("terraform");
    project.write("shared/main.tf", listed() + LOCAL_BACKEND);
    for root in ["dev", "prod"] {
        project.write(&format!("{root}/terraform.tfvars"), format!("names = [\"{root}\", \"b\"]"));
        symlink("../shared/main.tf", project.path(&format!("{root}/main.tf"))).unwrap();
        project.apply_in(root);
    }
    project.paste(&project.assert_refuses(&[BLOCK, "-C", "dev"], "the directory prod"));
    ["dev", "prod"].iter().for_each(|root| project.assert_unchanged_in(root));
}

#[test]
fn the_caller_of_a_root_is_a_sign_unless_the_keys_are_fixed() {
    let project = Project::new("terraform");
    project.write("pool/main.tf", listed() + FIXED + &block("fixed", "count = length(local.names)"));
    project.write("site/main.tf", call("../pool", r#"["db", "web"]"#));
    ["pool", "site"].iter().for_each(|root| project.apply_in(root));
    project.convert(&["terraform_data.fixed", "-C", "pool"]).exits(0);
    project.assert_unchanged_in("site");
    project.assert_refuses(&["module.m.terraform_data.a", "-C", "site"], "the directory pool");
    project.assert_refuses(&[BLOCK, "-C", "pool"], "the directory site");
    project.assert_refuses(&[BLOCK, "-C", "pool", "-C", "site"], "-C pool -C site --no-moved");
}

#[test]
fn a_terragrunt_unit_that_sources_the_code_is_a_sign() {
    let project = Project::new("terraform");
    project.write("modules/pool/main.tf", listed());
    project.apply_in("modules/pool");
    let unit = |source: &str| format!("terraform {{\n  source = \"{source}\"\n}}\n");
    project.write("live/other/terragrunt.hcl", unit("${get_repo_root()}/modules//other"));
    project.write("live/pinned/terragrunt.hcl", unit("${local.repository}//modules/pool?ref=v1"));
    project.convert(&[BLOCK, "-C", "modules/pool", "--dry-run"]).exits(0);
    project.write("live/dev/terragrunt.hcl", unit("../../modules//pool"));
    project.write("live/common.hcl", unit("${get_repo_root()}/modules//pool"));
    project.assert_refuses(&[BLOCK, "-C", "modules/pool"], "for live/dev").says("live/common.hcl");
}

/// The code of `listed`, converted by hand.
fn keyed() -> String {
    NAMES.to_owned() + &block("a", "  for_each = toset(var.names)\n  input = each.key")
}

#[test]
fn a_module_never_gets_one_callers_keys() {
    let project = deployed("terraform", &[("main.tf", &call("./pool", r#"["a", "b"]"#)), ("pool/main.tf", &listed())]);
    let plan = ["plan", "--format", "moved", "-o", "pool/moved.tf"];
    project.write("pool/main.tf", keyed());
    project.tfrekey(&plan).exits(2).says("comes from var.names");
    assert!(!project.path("pool/moved.tf").exists());
    project.write("pool/main.tf", keyed().replace("var.names", r#"["a", "b"]"#));
    project.tfrekey(&plan).exits(0);
    project.assert_only_moves();
}

#[test]
fn blocks_in_a_root_module_must_suit_its_other_workspaces() {
    let project = in_two_workspaces(&[("main.tf", &listed())]);
    project.write("main.tf", keyed());
    project.tfrekey(&["plan", "--format", "moved", "-o", "../eu.tf"]).exits(0);
    let refusal = project.tfrekey(&["plan", "--format", "moved", "-o", "moved.tf"]).exits(2).says("workspace default");
    assert!(!project.path("moved.tf").exists());
    project.paste(&refusal);
    project.assert_only_moves();
}

#[test]
fn a_workspace_that_lags_behind_a_fixed_list_is_a_sign() {
    for edited in [r#"["b", "c"]"#, r#"["b", "a", "c"]"#] {
        let code = |names: &str| {
            format!("locals {{ names = {names} }}\n")
                + &block("a", "count = length(local.names)\ninput = local.names[count.index]")
        };
        let project = in_two_workspaces(&[("main.tf", &code(r#"["a", "b", "c"]"#))]);
        project.write("main.tf", code(edited));
        project.apply();
        project.assert_refuses(&[BLOCK], "the workspace default");
    }
}

#[test]
fn a_variable_file_or_a_caller_is_a_sign_under_any_name() {
    let call = "module \"m\" { source = \"git::https://localhost/infra.git//pool?ref=main\" }";
    for (file, text) in [
        ("pool/config/prod.json", r#"{"names": ["b", "a"]}"#),
        ("pool/prod.example.com.tfvars", r#"names = ["b", "a"]"#),
        ("prod/main.tf", call),
        ("stack/main.tfcomponent.hcl", "component \"pool\" { source = \"../pool\" }"),
    ] {
        let project = Project::new("terraform");
        project.write("pool/main.tf", listed());
        project.write(file, text);
        project.shell("git init -q; cd pool; terraform init; terraform apply -auto-approve");
        project.assert_refuses(&[BLOCK, "-C", "pool"], file);
    }
}

#[test]
fn a_call_that_is_not_enabled_here_may_be_so_in_another_workspace() {
    let calls = "module \"on\" { source = \"./m\" }\nmodule \"off\" {\n  source = \"./m\"\n  \
                 lifecycle { enabled = terraform.workspace == \"default\" }\n}\n";
    let module = FIXED.to_owned() + &block("a", "count = length(local.names)\ninput = local.names[count.index]");
    let project = deployed("tofu", &[("main.tf", calls), ("m/main.tf", &module)]);
    project.shell("tofu workspace new eu; tofu apply -auto-approve");
    project.assert_refuses(&["module.on.terraform_data.a"], "the workspace default");
}
