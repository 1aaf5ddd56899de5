//! Asks Terragrunt where, and with which program, it runs a unit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::program::Program;
use super::record::selected_workspace;
use crate::base::error::Error;

#[derive(Deserialize)]
struct Info {
    working_dir: PathBuf,
    terraform_binary: String,
}

#[derive(Default, Deserialize)]
struct Configuration {
    terraform_binary: Option<String>,
    terraform: Option<TerraformBlock>,
}

#[derive(Deserialize)]
struct TerraformBlock {
    source: Option<String>,
    extra_arguments: Option<BTreeMap<String, ExtraArguments>>,
}

#[derive(Deserialize)]
struct ExtraArguments {
    commands: Option<Vec<String>>,
    env_vars: Option<BTreeMap<String, String>>,
}

/// How Terragrunt runs a unit.
pub struct Unit {
    pub working_folder: PathBuf,
    /// Terraform or OpenTofu itself, with the unit's data directory.
    pub engine: Program,
    /// The workspace that the unit sets through `TF_WORKSPACE`. It wins over the selected one.
    pub workspace: Option<String>,
    /// Where its code comes from, as in `../modules//pool`.
    pub source: Option<String>,
}

pub fn ask(program: &Program, folder: &Path) -> Result<Unit> {
    let json = program.instead_of_run(&["info", "print"]).call(folder, &[]).stdout("Asking Terragrunt")?;
    let info: Info = serde_json::from_slice(&json).map_err(|error| {
        Error::new(
            format!("`terragrunt info print` does not name its working directory: {error}"),
            "Use Terragrunt 1.0 or later.",
        )
    })?;
    let configuration = render(program, folder)?;
    // `info print` overlooks the unit's `terraform_binary`, which counts unless the user has named a program.
    let configured = configuration.terraform_binary.clone().filter(|name| !name.is_empty() && !program.has_tf_path());
    let mut engine = program.at(configured.unwrap_or(info.terraform_binary));
    let working_folder = std::path::absolute(folder.join(info.working_dir))?;
    let inherited = program.variable("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into());
    let data_folder = configuration.variable("TF_DATA_DIR", &inherited, folder)?;
    if let Some(data_folder) = data_folder {
        engine = engine.with_variable("TF_DATA_DIR", data_folder);
    }
    let selected = || selected_workspace(&working_folder.join(data_folder.unwrap_or(&inherited)));
    let selected = program.variable("TF_WORKSPACE").unwrap_or_else(selected);
    let workspace = configuration.variable("TF_WORKSPACE", &selected, folder)?.map(String::from);
    let source = program.source_option().or(configuration.terraform.and_then(|block| block.source));
    Ok(Unit { working_folder, engine, workspace, source: source.filter(|source| !source.is_empty()) })
}

impl Configuration {
    /// The value that `extra_arguments` gives an environment variable. Without one, the variable is `otherwise`.
    ///
    /// It is an error if `plan` and `state` get different values, since tfrekey would plan one state and write another.
    fn variable(&self, name: &str, otherwise: &str, folder: &Path) -> Result<Option<&str>> {
        let blocks = self.terraform.iter().flat_map(|block| &block.extra_arguments).flat_map(BTreeMap::values);
        let [plan, state] = ["plan", "state"].map(|command| {
            let applying =
                blocks.clone().filter(|block| block.commands.iter().flatten().any(|listed| listed == command));
            applying.filter_map(|block| Some(block.env_vars.as_ref()?.get(name)?.as_str())).collect::<BTreeSet<_>>()
        });
        ensure!(
            (plan == state && plan.len() < 2) || plan.union(&state).all(|value| *value == otherwise),
            Error::new(
                format!("the Terragrunt unit in {} does not give `plan` and `state` the same {name}", folder.display()),
                "Set it in one extra_arguments block, and list both among that block's commands."
            )
        );
        Ok(plan.first().copied())
    }
}

/// The unit's configuration, or an empty one if it does not render. That happens if its dependencies have no outputs
/// yet, and the unit can then still be planned with mock outputs.
fn render(program: &Program, folder: &Path) -> Result<Configuration> {
    let rendered = program.instead_of_run(&["render", "--json"]).call(folder, &[]).run("")?;
    Ok(serde_json::from_slice(&rendered.stdout).unwrap_or_default())
}
