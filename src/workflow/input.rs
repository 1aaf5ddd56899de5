//! Loads the files that the arguments name. Every error names its file.

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Ui;
use super::settings::Settings;
use crate::base::error::{Error, ErrorKind};
use crate::model::plan::Plan;
use crate::model::state::State;
use crate::read::identify::{is_bookmark, is_saved_plan};
use crate::system::code::data_folder;
use crate::system::files::{folder_of, input_name, is_stdin, read_file};
use crate::system::platform::create_private;
use crate::system::temp::PrivateFolder;
use crate::system::terraform::program::Program;

pub const SETTINGS_FILE: &str = ".tfrekey.toml";

pub fn plan(path: &Path, program: Option<&str>, ui: &Arc<dyn Ui>) -> Result<Plan> {
    let mut bytes = read_file(path)?;
    if is_saved_plan(&bytes) {
        let kind = match is_bookmark(&bytes) {
            true => "it refers to a remote run whose plan could not be fetched (that needs admin access)",
            false => "it is a binary plan, and turning it into JSON failed",
        };
        let program = Program::new(program, ui.clone())?;
        bytes = show(path, &bytes, &program)
            .map_err(|error| by_hand(path, &program, format_args!("{kind}: {error:#}")))
            .with_context(|| input_name(path))?;
    }
    Plan::from_json(bytes).with_context(|| input_name(path))
}

/// An error that says how to make the plan's JSON by hand.
fn by_hand(path: &Path, program: &Program, problem: impl Display) -> Error {
    let error = Error::of_kind(ErrorKind::CommandFailed, problem);
    let Some(path) = std::path::absolute(path).ok().filter(|_| !is_stdin(path)) else {
        return error.advise("Give its JSON instead, from `show -json` in the directory where it was made.");
    };
    let show = program.pasted(Path::new("."), &["show", "-json", &path.to_string_lossy()]);
    error.advise(format!("Make its JSON in the directory where it was made:\n  {show} > plan.json"))
}

/// Turns a binary plan into JSON. That needs the providers, so it runs in the plan's folder if that is initialised, and
/// otherwise in the current one.
fn show(path: &Path, bytes: &[u8], program: &Program) -> Result<Vec<u8>> {
    let scratch = PrivateFolder::new()?;
    let copy = scratch.path().join("plan");
    create_private(&copy)?.write_all(bytes)?;
    let is_initialised = |folder: &&Path| program.chdir().is_none() && data_folder(folder).is_dir();
    let folder = Some(folder_of(path)).filter(is_initialised).unwrap_or(Path::new("."));
    program.call(folder, &["show", "-json"]).args([copy]).stdout("Turning the plan into JSON")
}

pub fn state(path: &Path) -> Result<State> {
    State::from_json(read_file(path)?).with_context(|| input_name(path))
}

/// The named file, or else the folder's `.tfrekey.toml` if it has one.
pub fn settings(named: Option<&Path>, folder: &Path) -> Result<Settings> {
    let mut settings = Settings::default();
    if let Some(path) = named.map(Path::to_owned).or_else(|| settings_file(folder)) {
        add_settings(&mut settings, &path)?;
    }
    Ok(settings)
}

pub fn settings_file(folder: &Path) -> Option<PathBuf> {
    Some(folder.strip_prefix(".").unwrap_or(folder).join(SETTINGS_FILE)).filter(|path| path.exists())
}

pub fn add_settings(settings: &mut Settings, path: &Path) -> Result<()> {
    settings.read(read_file(path)?).with_context(|| input_name(path))
}

pub fn check_stdin<'a>(inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    ensure!(
        inputs.into_iter().filter(|path| is_stdin(path)).count() < 2,
        Error::new("only one input can be `-`", "Save the others to files.")
    );
    Ok(())
}
