//! `tfrekey retire` takes a member out of one environment, and the others that use the code keep theirs.

use std::collections::BTreeSet;

use crate::converting::deployed;
use crate::project::Project;
use crate::retiring::{API, WEB, servers};

impl Project {
    /// Has the plans and the applies that follow run in this workspace, with its variable file.
    fn enter(&mut self, workspace: &str) {
        self.terraform(&["workspace", "select", "-or-create", workspace]);
        let file = format!("-var-file={workspace}.tfvars");
        self.sandbox.variables.extend([("TF_CLI_ARGS_plan", file.clone()), ("TF_CLI_ARGS_apply", file)]);
    }

    /// Takes back the variable file of [`Self::enter`].
    fn leave(&mut self) {
        self.sandbox.variables.retain(|(name, _)| !name.starts_with("TF_CLI_ARGS"));
    }
}

#[test]
fn only_the_named_workspace_loses_the_member() {
    let mut project = Project::new("terraform");
    project.write("main.tf", servers());
    project.write("dev.tfvars", "names = [\"web\", \"api\"]\n");
    project.write("prod.tfvars", "names = [\"web\", \"api\", \"db\"]\n");
    project.init();
    for workspace in ["dev", "prod"] {
        project.enter(workspace);
        project.apply();
    }
    project.leave();
    let ids = project.ids(&WEB);
    let selection = ["--workspace=dev", "--workspace=prod", "--", "-var-file={workspace}.tfvars"];
    let arguments = |more: &[&'static str]| [&[WEB[0]], more, &selection].concat();

    project.assert_keeps(&arguments(&[]), 1, "--in").says("dev, prod");
    project.assert_keeps(&arguments(&["--in=prd"]), 1, "no selected environment is called prd").says("prod");
    project.retire(&arguments(&["--in=prod"])).exits(0).says("Proved in dev, prod");
    project.enter("prod");
    project.assert_destroys(&ids, &[]);
    project.enter("dev");
    project.assert_destroys(&BTreeSet::new(), &[]);
}

#[test]
fn a_workspace_that_shares_the_default_keeps_the_member() {
    let project = deployed("terraform", &[("main.tf", &servers())]);
    project.terraform(&["workspace", "new", "eu"]);
    project.apply();
    project.assert_keeps(&[API[0]], 2, "the workspace default");
    project.assert_retires(&[API[0], "--all-workspaces", "--in=eu"], &API);
    project.terraform(&["workspace", "select", "default"]);
    project.assert_destroys(&BTreeSet::new(), &[]);
}

#[test]
fn a_root_that_shares_the_module_keeps_its_members() {
    let mut project = Project::new("terraform");
    project.write("shared/main.tf", servers());
    for (root, names) in [("dev", r#"["api", "web"]"#), ("prod", r#"["web", "api", "db"]"#)] {
        let call = format!("module \"m\" {{\n  source = \"../shared\"\n  names  = {names}\n}}\n");
        project.write(&format!("{root}/main.tf"), call);
        project.program = format!("terraform -chdir={root}");
        project.init();
        project.apply();
    }
    let web = WEB.map(|object| format!("module.m.{object}"));
    project.assert_keeps(&[&web[0], "-C", "prod"], 2, "the directory dev");
    project.assert_retires(&[&web[0], "-C", "dev", "-C", "prod", "--in=prod"], &web.each_ref().map(String::as_str));
    project.program = "terraform -chdir=dev".into();
    project.assert_destroys(&BTreeSet::new(), &[]);
}
