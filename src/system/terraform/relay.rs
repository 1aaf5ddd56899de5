//! Gets a scratch data directory past Terragrunt, so that only the Terraform of this unit sees it.
//!
//! Terragrunt hands `TF_DATA_DIR` on to hooks and to the commands that read a dependency's outputs, which may then
//! copy the scratch state over the dependency's. An option reaches only the command that it was given to. So
//! Terragrunt runs tfrekey under Terraform's name, and tfrekey turns that option into the variable. If Terragrunt
//! finds the real Terraform instead, that rejects the option, and so never works on the real state.
//!
//! In the same way, tfrekey learns what Terragrunt gives a plan. With another option, it notes that and runs nothing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::program::Program;
use super::workspace::path_option;
use crate::system::links;
use crate::system::platform::{self, create_private_folders};

pub const OPTION: &str = "-tfrekey-data-dir";
pub const NOTING_OPTION: &str = "-tfrekey-note-call=";
/// Terragrunt passes inputs that are null in this file, which exists only while Terraform runs.
pub const NULL_INPUTS: &str = ".terragrunt-null-vars.auto.tfvars.json";
/// This variable names the folder that holds tfrekey under other names.
const LINKS: &str = "TFREKEY_RELAY";
/// This variable names the real program, if that is not found on `PATH`.
const ENGINE: &str = "TFREKEY_RELAY_TO";

/// How Terragrunt has started Terraform. Any of it may be secret.
#[derive(Serialize, Deserialize)]
pub struct Call {
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    /// The content of [`NULL_INPUTS`].
    pub null_inputs: Option<String>,
}

/// Puts a link to tfrekey into `links` for each of `engines`, and returns a `program` that runs those links instead.
pub fn install(program: &Program, engines: &[&str], links: &Path) -> Result<Program> {
    let link = |name: &Path| -> Result<PathBuf> {
        let mut link = links.join(name.file_name().unwrap_or_default());
        if !link.to_string_lossy().ends_with(env::consts::EXE_SUFFIX) {
            link.as_mut_os_string().push(env::consts::EXE_SUFFIX);
        }
        create_private_folders(links)?;
        links::link(&env::current_exe()?, &link).context("cannot make a link in the temporary folder")?;
        Ok(link)
    };
    let program = program.clone().with_variable(LINKS, links);
    if let [engine] = engines
        && Path::new(engine).components().count() > 1
    {
        return Ok(program.with_tf_path(&link(engine.as_ref())?).with_variable(ENGINE, engine));
    }
    // Unlike --tf-path, this leaves each dependency the program that it names.
    engines.iter().try_for_each(|engine| link(engine.as_ref()).map(drop))?;
    Ok(program.with_variable("PATH", env::join_paths([links.to_owned()].into_iter().chain(search_path()))?))
}

pub fn option(data_folder: &Path) -> OsString {
    path_option(&format!("{OPTION}="), data_folder)
}

/// Runs the real program, if this process was started through one of the links.
pub fn run() -> Option<Result<ExitCode>> {
    let links = PathBuf::from(env::var_os(LINKS)?);
    let mut arguments = env::args_os();
    let name = PathBuf::from(arguments.next()?).file_name()?.to_owned();
    // A hook may run `tfrekey` itself, and no link has that name.
    which::which_in(&name, Some(&links), ".").ok()?;
    let run = || {
        if let Some(file) = env::args_os().find_map(|word| Some(word.to_str()?.strip_prefix(NOTING_OPTION)?.to_owned()))
        {
            return note_call(file.as_ref());
        }
        let engine = env::var_os(ENGINE).unwrap_or(name);
        let mut command = Command::new(&engine);
        // A version manager's `terraform` may look for the next one on PATH.
        command.env("PATH", env::join_paths(search_path().into_iter().filter(|folder| *folder != links))?);
        command.env_remove(LINKS).env_remove(ENGINE);
        for argument in arguments {
            match argument.to_str().and_then(|word| word.strip_prefix(OPTION)?.strip_prefix('=')) {
                Some(data_folder) => command.env("TF_DATA_DIR", data_folder),
                None => command.arg(argument),
            };
        }
        platform::hand_over(&mut command).with_context(|| format!("cannot run {}", engine.display()))
    };
    Some(run())
}

fn note_call(file: &Path) -> Result<ExitCode> {
    let text = |word: OsString| word.into_string().ok();
    let variables = env::vars_os().filter_map(|(name, value)| text(name).zip(text(value)));
    let call = Call {
        arguments: env::args_os().filter_map(text).collect(),
        variables: variables.filter(|(name, _)| ![LINKS, ENGINE, "PATH", "PWD"].contains(&name.as_str())).collect(),
        null_inputs: fs::read_to_string(NULL_INPUTS).ok(),
    };
    serde_json::to_writer(platform::create_private(file)?, &call)?;
    Ok(ExitCode::SUCCESS)
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}
