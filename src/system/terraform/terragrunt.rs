//! Asks Terragrunt where, and with which program, it runs a unit.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::program::Program;
use crate::base::error::Error;

#[derive(Deserialize)]
struct Info {
    working_dir: PathBuf,
    terraform_binary: String,
}

#[derive(Deserialize)]
struct Configuration {
    terraform_binary: String,
}

/// Terraform's working directory, and Terraform or OpenTofu itself.
pub fn ask(program: &Program, folder: &Path) -> Result<(PathBuf, Program)> {
    let json = program.instead_of_run(&["info", "print"]).call(folder, &[]).stdout("Asking Terragrunt")?;
    let info: Info = serde_json::from_slice(&json).map_err(|error| {
        Error::new(
            format!("`terragrunt info print` does not name its working directory: {error}"),
            "Use Terragrunt 1.0 or later.",
        )
    })?;
    // `info print` overlooks the unit's own choice, which counts unless the user has made one.
    let configured = if program.has_tf_path() { None } else { configured_binary(program, folder)? };
    let engine = program.at(configured.unwrap_or(info.terraform_binary));
    Ok((std::path::absolute(folder.join(info.working_dir))?, engine))
}

/// A unit whose dependencies have no outputs yet may not render, and can still be planned with mock ones.
fn configured_binary(program: &Program, folder: &Path) -> Result<Option<String>> {
    let rendered = program.instead_of_run(&["render", "--json"]).call(folder, &[]).run("")?;
    let configuration = serde_json::from_slice::<Configuration>(&rendered.stdout).ok();
    Ok(configuration.map(|unit| unit.terraform_binary).filter(|binary| !binary.is_empty()))
}
